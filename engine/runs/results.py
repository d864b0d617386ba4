"""How a model did on a test set: totals from which every table and plot is made."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from engine.data.examples import Example
from engine.runs import storage

FORMAT = 2
NO_ANSWER = "(none)"

Size = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**15)]
Confusion = Counter[tuple[str, str]]  # by true label and prediction


class Mistake(NamedTuple):
    size: Size
    truth: str
    prediction: str
    texts: tuple[str, ...]


class Answered(NamedTuple):
    example: Example
    truth: str  # the example's label, as the model names it
    prediction: str
    probability: float | None
    value: float | None  # from a model that predicts a number


class Score(NamedTuple):
    n: int
    accuracy: float
    majority: float  # the accuracy of always giving the commonest true label

    @classmethod
    def of(cls, confusion: Confusion) -> "Score":
        n = confusion.total()
        if n == 0:
            return cls(0, 0.0, 0.0)
        truths: dict[str, int] = defaultdict(int)
        right = 0
        for (truth, prediction), count in confusion.items():
            truths[truth] += count
            if prediction == truth:
                right += count
        return cls(n, accuracy=right / n, majority=max(truths.values()) / n)


class _Stored(msgspec.Struct):
    counts: list[tuple[Size, str, str, Count]]  # size, truth, prediction, and how many
    loss: float
    tested_on: str
    mistakes: list[Mistake]
    mistakes_from: str
    notes: list[str]
    parse_f1: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    pearson: float | None = None
    squared_error: float | None = None
    shared_sizes: list[Size] = []


@dataclass(frozen=True)
class Results:
    counts: Counter[tuple[int, str, str]]  # by size, true label and prediction
    loss: float
    tested_on: str = ""
    mistakes: list[Mistake] = field(default_factory=list)  # a few of each kind
    mistakes_from: str = ""
    notes: list[str] = field(default_factory=list)
    parse_f1: float | None = None  # of a model that finds its own tree
    pearson: float | None = None  # of one that predicts numbers, unless they never vary
    squared_error: float | None = None  # the mean, for such a model
    # Sizes whose test examples training may also hold. Only `by_size` counts them.
    shared_sizes: list[int] = field(default_factory=list)
    # These are not stored:
    answered: list[Answered] = field(default_factory=list, compare=False, repr=False)
    by: str = ""  # what `groups` are of, such as depth
    groups: dict[str, Score] = field(default_factory=dict)

    def confusion(self, low: float = 0, high: float = math.inf) -> Confusion:
        """Count the answers over the sizes from `low` to `high`, the shared sizes aside."""
        confusion = Confusion()
        for (size, truth, prediction), count in self.counts.items():
            if low <= size <= high and size not in self.shared_sizes:
                confusion[truth, prediction] += count
        return confusion

    def score(self, low: float = 0, high: float = math.inf) -> Score:
        return Score.of(self.confusion(low, high))

    def by_size(self, last: int | None = None) -> dict[int, Score]:
        """Sizes above `last` are counted with it."""
        confusions: dict[int, Confusion] = defaultdict(Counter)
        for (size, truth, prediction), count in self.counts.items():
            counted_as = min(size, last) if last else size
            confusions[counted_as][truth, prediction] += count
        return {size: Score.of(confusions[size]) for size in sorted(confusions)}

    def summary(self) -> dict[str, Any]:
        """What `eval --json` prints."""
        summary = self.score()._asdict()
        if self.parse_f1 is not None:
            summary["parse_f1"] = self.parse_f1
        if self.squared_error is not None:
            summary["pearson"] = self.pearson
            summary["mse"] = self.squared_error
        summary["loss"] = self.loss
        summary["by_size"] = {
            str(size): {"n": score.n, "accuracy": score.accuracy}
            for size, score in self.by_size().items()
        }
        summary["confusion"] = {}
        for (truth, prediction), count in sorted(self.confusion().items()):
            summary["confusion"].setdefault(truth, {})[prediction] = count
        if self.by:
            summary[f"by_{self.by}"] = {
                name: score._asdict() for name, score in self.groups.items()
            }
        return summary

    def save(self, path: Path) -> None:
        stored = {name: getattr(self, name) for name in _Stored.__struct_fields__}
        stored["counts"] = [[*kind, count] for kind, count in sorted(self.counts.items())]
        storage.write_json(path, stored, FORMAT)

    @classmethod
    def load(cls, path: Path) -> "Results":
        stored = storage.read_json(path, FORMAT)
        with storage.damage_in(path):
            found = msgspec.convert(stored, _Stored)
        counts: Counter[tuple[int, str, str]] = Counter()
        for size, truth, prediction, count in found.counts:
            counts[size, truth, prediction] += count
        fields: dict[str, Any] = msgspec.structs.asdict(found) | {"counts": counts}
        return cls(**fields)
