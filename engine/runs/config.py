"""What a run is: everything needed to build its model and to train it again."""

import dataclasses
import math
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import engine
from engine.errors import InputError
from engine.models import presets
from engine.models.batch import FIRST_WORD_ID
from engine.models.networks import Network
from engine.models.settings import Settings
from engine.runs import storage
from engine.tasks import get_task
from engine.tasks.sources import Source

BACKENDS = ("auto", "numpy", "torch")


def check_backend(backend: str, device: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}; choose from {', '.join(BACKENDS)}")
    if backend == "numpy" and device not in ("cpu", "auto"):
        raise InputError(f"the numpy backend has no device {device!r}; use --backend torch")


@dataclass(frozen=True)
class Config:
    preset: str
    task: str
    settings: Settings
    seed: int = 0
    data: str | None = None
    max_size: int | None = None
    split: str | None = None
    backend: str = "auto"
    device: str = "cpu"
    cell: str | None = None  # a name to show; it is never opened
    command: str = ""
    package: str = engine.__version__
    # Known once the data has been read:
    words: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    sides: int = 0
    largest_size: int = 0
    fingerprint: int = 0  # of the training examples
    file_checksum: int = 0  # of the data, if that is one file

    def __post_init__(self) -> None:
        task = get_task(self.task)
        if self.preset not in task.presets:
            raise InputError(
                f"{task.name} has no preset {self.preset!r}; choose from {', '.join(task.presets)}"
            )
        check_backend(self.backend, self.device)
        if self.split is not None and self.split not in task.splits:
            choices = ", ".join(task.splits) or "none"
            raise InputError(f"{task.name} has no split {self.split!r}; its splits are: {choices}")
        if self.cell and self.preset not in presets.TAKES_OWN_CELL:
            raise InputError(f"your own cell needs one of {', '.join(presets.TAKES_OWN_CELL)}")
        if task.continues_text and self.settings.tree_attention:
            raise InputError("running text has no tree to limit attention to")
        for name in ("seed", "max_size", "sides", "largest_size"):
            value = getattr(self, name)
            if not (type(value) is int and value >= 0) and (name, value) != ("max_size", None):
                raise InputError(f"{name} must be a whole number from 0 up, not {value!r}")
        possible = range(len(task.fields) - task.optional_fields, len(task.fields) + 1)
        if self.words and self.sides not in ([0] if task.continues_text else possible):
            raise InputError(f"{task.name} cannot have {self.sides} sides")
        texts = (
            *self.words,
            *self.labels,
            self.command,
            self.device,
            self.data or "",
            self.cell or "",
        )
        if not all(isinstance(text, str) for text in texts):
            raise InputError("words, labels and names must be text")

    @property
    def longest_input(self) -> float:
        """In tokens as they are written; the transformer does not count opening brackets."""
        if self.preset != "transformer":
            return math.inf
        context = self.settings.context
        return context if get_task(self.task).continues_text else (3 * context - 1) // 2

    def source(self, data: Path | None, skip_bad_rows: bool = False) -> Source:
        skip = skip_bad_rows or self.settings.skip_bad_rows
        return Source(get_task(self.task), data, self.seed, self.max_size, self.split, skip)

    def check_cell(self, cell: Path | None) -> None:
        if cell and not self.cell:
            raise InputError("this run has a built-in cell, so it takes no --cell")
        if self.cell and not cell:
            raise InputError(
                f"this run uses a cell from {self.cell}. A run never executes code by itself: "
                "name that file again with --cell FILE"
            )

    def build(self, cell: Path | None) -> Network:
        self.check_cell(cell)
        words = FIRST_WORD_ID + len(self.words)
        return presets.build(self.preset, self.settings, words, len(self.labels), self.sides, cell)

    def save(self, path: Path) -> None:
        storage.write_json(path, dataclasses.asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Config":
        stored = storage.read_json(path)
        with storage.damage_in(path):
            settings = Settings().changed(stored["settings"])
            words, labels = tuple(stored["words"]), tuple(stored["labels"])
            return cls(**{**stored, "settings": settings, "words": words, "labels": labels})


def default_settings(task: str, preset: str) -> Settings:
    return Settings().changed(get_task(task).presets.get(preset, {}))


def configure(
    preset: str,
    task: str = "logic",
    changes: Mapping[str, Any] | None = None,
    data: Path | None = None,
    cell: Path | None = None,
    **options: Any,
) -> Config:
    """A checked request, with the command that makes it. `options` are `Config`'s own fields."""
    defaults = default_settings(task, preset)
    settings = defaults.changed(changes or {})
    plain = Config(preset, task, defaults, max_size=get_task(task).default_max_size)
    options = {name: value for name, value in options.items() if value is not None}
    if data is not None and not data.exists():
        raise InputError(f"{data}: there is no such file or folder")
    if data is None and not get_task(task).test_sizes:
        raise InputError(f"the {task} task needs data: give --data PATH")
    flags = {"model": preset, "task": None if task == "logic" else task, "data": data, "cell": cell}
    flags |= {name: value for name, value in options.items() if value != getattr(plain, name)}
    words = ["treelens", "train"]
    for name, value in flags.items():
        words += [] if value is None else [f"--{name.replace('_', '-')}", str(value)]
    for name, value in dataclasses.asdict(settings).items():
        if value != getattr(defaults, name):
            words += ["--steps", str(value)] if name == "steps" else ["--set", f"{name}={value}"]
    return dataclasses.replace(
        plain,
        settings=settings,
        data=str(data.resolve()) if data else None,
        cell=cell.name if cell else None,
        command=subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words),
        **options,
    )
