"""`events.jsonl`: what a run has done, one JSON object a line, only ever appended to."""

import json
import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from engine.metrics import Figures, number_text

_TAIL_BYTES = 16_384

StepNumber = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Ending = Literal["finished", "stopped", "failed"]


class _Tagged(msgspec.Struct, frozen=True, tag_field="kind", tag=str.lower):
    """An event's `kind` is the name of its class, in lower case."""


class Claim(_Tagged, frozen=True):
    """A trainer has the folder. If no `End` follows, it was killed."""


class Start(_Tagged, frozen=True):
    step: StepNumber
    majority: Share  # of the validation data
    examples: int = 0
    backend: str = ""
    device: str = ""
    data: str = ""  # how the files were read, for people


class Step(_Tagged, frozen=True):
    step: StepNumber
    loss: Finite  # the mean since the last such event
    seconds: Finite


class Validation(_Tagged, frozen=True, omit_defaults=True):
    step: StepNumber
    loss: Finite
    accuracy: Share
    parse_f1: Share | None = None  # of a model with a parser
    pearson: Finite | None = None  # of one that predicts numbers, unless they never vary
    mse: Finite | None = None  # the mean squared error of such a model

    @property
    def score(self) -> float:
        """Return the figure by which checkpoints are chosen."""
        if self.pearson is not None or self.mse is not None:
            return (1 + (self.pearson or 0)) / 2  # from 0 to 1, as an accuracy is
        return self.accuracy if self.parse_f1 is None else (self.accuracy + self.parse_f1) / 2

    @property
    def figures(self) -> Figures:
        """Give what a `Metric` may want of it, with NaN for what was not measured."""
        measured = {"accuracy": self.accuracy, "pearson": self.pearson, "mse": self.mse}
        return {key: math.nan if value is None else value for key, value in measured.items()}

    def __str__(self) -> str:
        text = f"validation loss {self.loss:.4f}"
        if self.mse is None:
            text += f"   accuracy {self.accuracy:.2%}"
        else:
            r = "–" if self.pearson is None else f"{self.pearson:.3f}"
            text += f"   Pearson's r {r}   MSE {number_text(self.mse)}"
        if self.parse_f1 is not None:
            text += f"   parse F1 {self.parse_f1:.2%}"
        return text


class Note(_Tagged, frozen=True):
    text: str


class End(_Tagged, frozen=True):
    step: StepNumber
    state: Ending
    message: str = ""


Event = Claim | Start | Step | Validation | Note | End


class _Unreadable(msgspec.Struct):
    complaint: str


def append(path: Path, event: Event) -> None:
    line = json.dumps(msgspec.to_builtins(event)).encode() + b"\n"
    try:
        with path.open("ab+") as file:
            if file.tell() > 0:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # the last trainer died in the middle of a line
                    line = b"\n" + line
            file.write(line)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _parse(line: bytes) -> Event | _Unreadable:
    try:
        content = json.loads(line)
    except (ValueError, RecursionError):
        return _Unreadable("A half-written event was skipped.")
    try:
        return msgspec.convert(content, Event)
    except (msgspec.ValidationError, UnicodeError) as error:
        return _Unreadable(f"A damaged line of events.jsonl was skipped: {error}")


def latest(path: Path) -> list[Event]:
    """Return the last few events, however long the file is."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _TAIL_BYTES))
        *lines, _unfinished = file.read().split(b"\n")
    parsed = [_parse(line) for line in lines]
    return [event for event in parsed if not isinstance(event, _Unreadable)]


@dataclass
class History:
    """A run's curves, brought up to date by reading only what is new."""

    path: Path
    # (step, loss, seconds) and (step, loss, accuracy)
    steps: list[tuple[int, float, float]] = field(default_factory=list)
    validations: list[tuple[int, float, float]] = field(default_factory=list)
    validated: dict[int, Validation] = field(default_factory=dict)  # those events, by step
    notes: list[str] = field(default_factory=list)
    majority: float | None = None
    examples: int = 0  # to train on
    finished_at: int | None = None  # the step
    _bytes_read: int = 0
    _has_complained: bool = False

    @property
    def scores(self) -> dict[int, float]:
        return {step: event.score for step, event in self.validated.items()}

    @property
    def figures(self) -> dict[int, Figures]:
        return {step: event.figures for step, event in self.validated.items()}

    def refresh(self) -> bool:
        """Read what is new, and say whether anything was. An unfinished line is left for later."""
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            lines = [line for line in file if line.endswith(b"\n")]
        for line in lines:
            self._bytes_read += len(line)
            self._take(_parse(line))
        return bool(lines)

    def _take(self, event: Event | _Unreadable) -> None:
        match event:
            case Step(step, loss, seconds):
                self.steps.append((step, loss, seconds))
            case Validation(step, loss, accuracy):
                self.validations = [point for point in self.validations if point[0] < step]
                self.validations.append((step, loss, accuracy))
                self.validated[step] = event
            case Start(step, majority):  # a resumed run does again what came after its last save
                self.majority = majority
                self.examples = event.examples
                self.steps = [point for point in self.steps if point[0] <= step]
                self.validations = [point for point in self.validations if point[0] <= step]
                if step != self.finished_at:
                    self.finished_at = None
            case End(step, "finished"):
                self.finished_at = step
            case Note(text) if text not in self.notes:
                self.notes.append(text)
            case _Unreadable(complaint) if not self._has_complained:
                self._has_complained = True
                self.notes.append(complaint)
