"""How a model did on a test set: totals from which every table and plot is made."""

import dataclasses
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from engine.runs import storage

NO_ANSWER = "(none)"


class Mistake(NamedTuple):
    size: int
    truth: str
    prediction: str
    texts: tuple[str, ...]


class Score(NamedTuple):
    n: int
    accuracy: float
    majority: float  # the accuracy of always giving the commonest true label


class _Stored(msgspec.Struct):
    counts: list[tuple[int, str, str, int]]  # size, truth, prediction, and how many
    loss: float
    tested_on: str
    mistakes: list[Mistake]
    mistakes_from: str
    notes: list[str]


@dataclass(frozen=True)
class Results:
    counts: Counter[tuple[int, str, str]]  # by size, true label and prediction
    loss: float
    tested_on: str = ""
    mistakes: list[Mistake] = field(default_factory=list)  # a few of each kind
    mistakes_from: str = ""
    notes: list[str] = field(default_factory=list)

    def score(self, low: float = 0, high: float = float("inf")) -> Score:
        truths: Counter[str] = Counter()
        right = 0
        for (size, truth, prediction), count in self.counts.items():
            if low <= size <= high:
                truths[truth] += count
                right += count * (truth == prediction)
        n = truths.total()
        return Score(n, right / max(n, 1), max(truths.values(), default=0) / max(n, 1))

    def by_size(self, last: int | None = None) -> dict[int, Score]:
        """Sizes above `last` are counted with it."""
        sizes = sorted({min(size, last or size) for size, _, _ in self.counts})
        return {s: self.score(s, float("inf") if s == last else s) for s in sizes}

    def confusion(self) -> dict[str, dict[str, int]]:
        table: dict[str, Counter[str]] = {}
        for (_, truth, prediction), count in sorted(self.counts.items(), key=lambda c: c[0][1:]):
            table.setdefault(truth, Counter())[prediction] += count
        return {truth: dict(row) for truth, row in table.items()}

    def summary(self) -> dict[str, Any]:
        """What `eval --json` prints."""
        by_size = {
            str(size): {"n": s.n, "accuracy": s.accuracy} for size, s in self.by_size().items()
        }
        whole = self.score()._asdict()
        return {**whole, "loss": self.loss, "by_size": by_size, "confusion": self.confusion()}

    def save(self, path: Path) -> None:
        stored = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        storage.write_json(
            path, {**stored, "counts": [[*k, n] for k, n in sorted(self.counts.items())]}
        )

    @classmethod
    def load(cls, path: Path) -> "Results":
        stored = storage.read_json(path)
        with storage.damage_in(path):
            found = msgspec.convert(stored, _Stored)
        counts = Counter({(size, truth, given): n for size, truth, given, n in found.counts})
        return cls(
            counts, found.loss, found.tested_on, found.mistakes, found.mistakes_from, found.notes
        )
