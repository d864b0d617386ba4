"""The parts that a person's own files define: a `TASK`, a `Cell` or an `Encoder`.

A run records which file each of its parts came from, but never opens one. A part can be found only
once a person has named its file in this process.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from engine import nn, user_code
from engine.errors import InputError
from engine.models.presets import PRESETS
from engine.tasks import all_tasks, get_task
from engine.tasks.base import Task
from engine.tasks.exact.task import ExactTask
from engine.user.building import is_torch_class

TASK, CELL, ENCODER = "TASK", "Cell", "Encoder"
Files = Sequence[Path]


class Origin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which file a part came from. The part is open once that file has been executed."""

    part: str  # TASK, CELL or ENCODER
    file: str  # a name to show; it is never opened
    digest: str = ""  # of the file's text

    def __str__(self) -> str:
        """Name the file and its version, as in arithmetic.py@3fa9c1."""
        return f"{self.file}@{self.digest[:6]}" if self.digest else self.file

    @property
    def is_open(self) -> bool:
        return (self.part, self.digest) in _opened

    @property
    def value(self) -> Any:
        return _opened[self.part, self.digest]


_opened: dict[tuple[str, str], Any] = {}  # by part and digest


def _check(part: str, value: Any, path: Path) -> None:
    is_ours = isinstance(value, type) and issubclass(value, nn.Module)
    if part == CELL and not (is_ours or is_torch_class(value)):
        raise InputError(f"{path}: Cell must be a subclass of engine.nn.Module or torch.nn.Module")
    if part == ENCODER and not is_torch_class(value):
        raise InputError(f"{path}: Encoder must be a subclass of torch.nn.Module")
    if part == TASK and not (isinstance(value, ExactTask) and hasattr(value, "grammar")):
        raise InputError(f"{path}: TASK must be an instance of a subclass of engine.ExactTask")
    if part == TASK and value.name in all_tasks():
        raise InputError(f"{path}: Treelens has a task named {value.name} already")


def _is_something_else(part: str, value: Any) -> bool:
    """A file with a Cell may use the names TASK and Encoder for purposes of its own."""
    if part == TASK:
        kind = value if isinstance(value, type) else type(value)
        return not issubclass(kind, Task)
    return part == ENCODER and not is_torch_class(value)


def _open_file(path: Path) -> list[Origin]:
    defined, digest = user_code.execute(path)
    parts = [part for part in (TASK, CELL, ENCODER) if part in defined]
    if CELL in parts:
        parts = [part for part in parts if not _is_something_else(part, defined[part])]
    origins = [Origin(part, path.name, digest) for part in parts]
    if not origins:
        raise InputError(f"{path} must define a class Cell, a class Encoder or a TASK")
    for origin in origins:
        _check(origin.part, defined[origin.part], path)
        if origin.part == TASK and origin.is_open:
            continue  # the models of one task share one object
        _opened[origin.part, digest] = defined[origin.part]
    return origins


def _encoder_name(origin: Origin) -> str:
    """Take its class's `name`, or else its file's, in a form that suits `--model` and a folder."""
    given = getattr(origin.value, "name", None)
    name = given if given and isinstance(given, str) else Path(origin.file).stem
    name = re.sub(r"[^\w-]", "-", name)
    return f"own-{name}" if name in PRESETS else name


@dataclass(frozen=True)
class Code:
    """Files that a person has named, and that have been executed."""

    parts: dict[str, Origin]
    paths: dict[str, Path]  # by digest
    encoders: dict[str, Origin] = field(default_factory=dict)  # by name; the first is in `parts`

    @classmethod
    def open(cls, files: Files) -> "Code":
        code = cls({}, {})
        for path in files:
            for origin in _open_file(path):
                first = code.parts.setdefault(origin.part, origin)
                what = origin.part
                if origin.part == ENCODER:
                    name = _encoder_name(origin)
                    first = code.encoders.setdefault(name, origin)
                    what = f"an Encoder named {name}; give one of the classes another `name`"
                if first.digest != origin.digest:
                    raise InputError(f"{first.file} and {origin.file} both define {what}")
                code.paths[origin.digest] = path
        return code

    def updated(self, newer: "Code") -> "Code":
        return Code(
            self.parts | newer.parts, self.paths | newer.paths, newer.encoders or self.encoders
        )

    def with_encoder(self, name: str) -> "Code":
        """Make this one of its encoders the one that a run takes."""
        return replace(self, parts=self.parts | {ENCODER: self.encoders[name]})

    def for_run(self, encoder: Origin | None, name: str) -> "Code":
        """Choose the encoder that a run was trained with: by its text, its name or its file's."""
        if encoder is None or not self.encoders:
            return self
        same_text = [key for key, each in self.encoders.items() if each.digest == encoder.digest]
        same_file = [key for key, each in self.encoders.items() if each.file == encoder.file]
        only = list(self.encoders) if len(self.encoders) == 1 and not name else []
        for key in (*same_text, name, *same_file, *only):
            if key in self.encoders:
                return self.with_encoder(key)
        return replace(self, parts={k: v for k, v in self.parts.items() if k != ENCODER})

    @property
    def task(self) -> Task | None:
        return self.parts[TASK].value if TASK in self.parts else None

    def find_task(self, name: str) -> Task:
        if self.task and name not in all_tasks():
            if name != self.task.name:
                raise InputError(f"unknown task {name!r}; that of your code is {self.task.name}")
            return self.task
        return get_task(name)

    def only(self, part: str) -> "Code":
        return Code({part: self.parts[part]} if part in self.parts else {}, self.paths)

    def files_for(self, origins: Iterable[Origin]) -> list[Path]:
        return list(dict.fromkeys(self.paths[origin.digest] for origin in origins))


NO_CODE = Code({}, {})
