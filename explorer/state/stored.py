"""What the window keeps on disk: saved documents, and its own settings."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from engine import paths
from engine.errors import InputError
from engine.runs import storage
from engine.runs.folder import Run, bundled_runs

SUFFIX = ".treelens"
FORMAT = 1


@dataclass(frozen=True)
class _Stored:
    def save(self, path: Path) -> None:
        storage.write_json(path, dataclasses.asdict(self), FORMAT)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored: dict[str, Any] = storage.read_json(path, FORMAT)
        with storage.damage_in(path):
            loaded = cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()})
            for field in dataclasses.fields(cls):
                if type(getattr(loaded, field.name)) is not type(field.default):
                    raise InputError(f"{field.name} has the wrong type")
            loaded.check()
        return loaded

    def check(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, tuple) and not all(isinstance(item, str) for item in value):
                raise InputError(f"{name} must be a list of texts")


@dataclass(frozen=True)
class Saved(_Stored):
    """A document."""

    task: str = "logic"
    texts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # bundled names or run folders; the last is the chosen one
    tab: str = "Stack"
    step: int = 0
    side: int = 0
    batch: tuple[str, ...] = ()
    schedule: str = "stack"
    layer: int = 0
    head: int = 0


@dataclass(frozen=True)
class Preferences(_Stored):
    geometry: str = ""
    theme: str = "light"
    text_percent: int = 100
    task: str = "logic"
    texts: tuple[str, ...] = ()


def preferences_file() -> Path:
    return paths.home() / "settings.json"


def name_of(run: Run, beside: Path) -> str:
    """A run next to the document is named relative to it, so that the two can travel together."""
    if run.is_bundled:
        return run.name
    if run.path.is_relative_to(beside):
        return f"./{run.path.relative_to(beside).as_posix()}"
    return os.fspath(run.path)


def run_named(name: str, beside: Path) -> Run:
    bundled = name in [run.name for run in bundled_runs()]
    return Run.find((paths.BUNDLED_MODELS if bundled else beside) / name)
