"""`events.jsonl`: what a run has done, one JSON object a line, only ever appended to."""

import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Event = dict[str, Any]
_NUMBERS = {
    "start": ("step", "majority"),
    "step": ("step", "loss", "seconds"),
    "validation": ("step", "loss", "accuracy"),
    "note": (),
    "claim": (),
    "end": ("step",),
}
_TAIL_BYTES = 8192


def append(path: Path, kind: str, **facts: Any) -> Event:
    event = {"kind": kind, **facts}
    try:
        with path.open("ab+") as file:
            torn = file.tell() > 0 and file.seek(-1, os.SEEK_END) >= 0 and file.read(1) != b"\n"
            file.write(b"\n" * torn + json.dumps(event).encode() + b"\n")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    return event


def _parse(line: bytes) -> Event | None:
    try:
        event: Event = json.loads(line)
        return event if all(math.isfinite(event[key]) for key in _NUMBERS[event["kind"]]) else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def latest(path: Path) -> list[Event]:
    """The last few events, however long the file is."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return [event for line in file.read().split(b"\n")[:-1] if (event := _parse(line))]


@dataclass
class History:
    """A run's curves, brought up to date by reading only what is new."""

    path: Path
    steps: list[tuple[int, float, float]] = field(default_factory=list)  # step, loss, seconds
    validations: list[tuple[int, float, float]] = field(
        default_factory=list
    )  # step, loss, accuracy
    notes: list[str] = field(default_factory=list)
    majority: float | None = None
    _read: int = 0

    def refresh(self, most_bytes: int = -1) -> bool:
        """Was there anything new? An unfinished last line is left for the next call."""
        if not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            file.seek(self._read)
            lines = [line for line in file.readlines(most_bytes) if line.endswith(b"\n")]
        for line in lines:
            self._read += len(line)
            self._take(
                _parse(line) or {"kind": "note", "text": "A half-written event was skipped."}
            )
        return bool(lines)

    def _take(self, event: Event) -> None:
        kind = event["kind"]
        if kind == "step":
            self.steps.append((event["step"], event["loss"], event["seconds"]))
        elif kind == "validation":
            self.validations = [point for point in self.validations if point[0] < event["step"]]
            self.validations.append((event["step"], event["loss"], event["accuracy"]))
        elif kind == "start":  # a resumed run does again whatever came after its last save
            self.majority = event["majority"]
            self.steps = [point for point in self.steps if point[0] <= event["step"]]
            self.validations = [point for point in self.validations if point[0] <= event["step"]]
        elif kind == "note" and (text := str(event.get("text"))) not in self.notes:
            self.notes.append(text)
