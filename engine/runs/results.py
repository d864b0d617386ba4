"""How a model did on a test set: totals from which every table and plot is made."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec

from engine.errors import InputError
from engine.runs import storage
from engine.runs.items import Items, in_order
from engine.runs.measures import Confusion, Fit, Score
from engine.runs.migration import current_notes, last_shared_size
from engine.tasks.labelling import Answered

FORMAT = 3
SHARED_MARK = "‡"
SHARED_REMARK = f"{SHARED_MARK} Training may hold these examples too, so they are not in the total."

Size = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**15)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Number = Annotated[float, msgspec.Meta(ge=-1e31, le=1e31)]
Group = TypeVar("Group", bound=Hashable)


class Mistake(NamedTuple):
    size: Size
    truth: str
    prediction: str
    texts: tuple[str, ...]
    numbers: tuple[Number, Number] | None = None  # the true one and the predicted one


class Breakdown(NamedTuple):
    """A test's examples in groups, such as by their depth."""

    groups: list[str]  # of each example
    measures: dict[str, Score | Fit]  # of each group
    shared: set[str]  # the groups all of whose examples training may also hold


class Training(msgspec.Struct, frozen=True):
    """What went into the weights that were tested."""

    parameters: Annotated[int, msgspec.Meta(ge=0)]
    examples_seen: Annotated[int, msgspec.Meta(ge=0)]  # in all its steps, counting repeats
    validation: dict[str, Number]  # the figures by which the weights were chosen, if known


class _Stored(msgspec.Struct):
    """What `results.json` holds. `Results`, below, says what each key means."""

    counts: list[tuple[Size, str, str, Count]]  # size, truth, prediction, and how many
    loss: float
    tested_on: str
    mistakes: list[Mistake]
    mistakes_from: str
    notes: list[str]
    parse_f1: Share | None = None
    pearson: float | None = None
    squared_error: float | None = None
    # Since format 2:
    numbers: list[tuple[Size, Number, Number]] = []  # size, true number, predicted number
    shared_sizes: list[Size] = []
    reads: str = ""
    unknown_words: Share | None = None
    by_length: list[tuple[Size, Count, Share, Share]] = []  # length, n, accuracy, majority
    # Since format 3:
    items: Items | None = None
    training: Training | None = None


@dataclass(frozen=True)
class Results:
    counts: Counter[tuple[int, str, str]]  # by size, true label and prediction
    loss: float
    tested_on: str = ""  # the test's data, in words
    mistakes: list[Mistake] = field(default_factory=list)  # a few of each kind
    mistakes_from: str = ""  # their data: a bundled model lists generated ones
    notes: list[str] = field(default_factory=list)
    parse_f1: float | None = None  # of a model that finds its own tree
    pearson: float | None = None  # of one that predicts numbers, unless they never vary
    squared_error: float | None = None  # the mean, for such a model
    # Each size, true number and predicted number. Format 1 and lessons keep only the two totals.
    numbers: list[tuple[int, float, float]] = field(default_factory=list, repr=False)
    # Sizes whose test examples training may also hold. Only figures by size count them.
    shared_sizes: list[int] = field(default_factory=list)
    reads: str = ""  # what the model was given of each example
    unknown_words: float | None = None  # their share, where the model's words came from data
    by_length: dict[int, Score] = field(default_factory=dict)  # of the true output, if it has one
    items: Items | None = field(default=None, repr=False)
    training: Training | None = None
    # These are not stored:
    answered: Sequence[Answered] = field(default=(), compare=False, repr=False)
    breakdowns: dict[str, Breakdown] = field(default_factory=dict, repr=False)

    def confusion(self, low: float = 0, high: float = math.inf) -> Confusion:
        """Count the answers over the sizes from `low` to `high`, the shared sizes aside."""
        confusion = Confusion()
        for (size, truth, prediction), count in self.counts.items():
            if low <= size <= high and size not in self.shared_sizes:
                confusion[truth, prediction] += count
        return confusion

    def score(self, low: float = 0, high: float = math.inf) -> Score:
        return Score.of(self.confusion(low, high))

    def overall(self) -> Score | Fit:
        """Measure the whole test, the shared sizes aside."""
        if self.squared_error is None:
            return self.score()
        if self.numbers:
            return Fit.of([row[1:] for row in self.numbers if row[0] not in self.shared_sizes])
        pearson = math.nan if self.pearson is None else self.pearson
        return Fit(self.score().n, pearson, self.squared_error)

    def grouped(self, group_of: Callable[[int], Group]) -> dict[Group, Score | Fit]:
        """Measure each group of sizes, from the smallest up. `group_of` is given a size."""
        if self.squared_error is not None:
            pairs: dict[Group, list[tuple[float, float]]] = defaultdict(list)
            for size, true, predicted in sorted(self.numbers):
                pairs[group_of(size)].append((true, predicted))
            return {group: Fit.of(each) for group, each in pairs.items()}
        confusions: dict[Group, Confusion] = defaultdict(Counter)
        for (size, truth, prediction), count in sorted(self.counts.items()):
            confusions[group_of(size)][truth, prediction] += count
        return {group: Score.of(each) for group, each in confusions.items()}

    def by_size(self, last: int | None = None) -> dict[int, Score | Fit]:
        """Measure each size. Those above `last` are counted with it."""
        return self.grouped(lambda size: min(size, last) if last else size)

    def _measure_rows(self, rows: Sequence[int]) -> Score | Fit:
        assert self.items
        if self.numbers:
            return Fit.of([self.numbers[row][1:] for row in rows])
        right = sum(self.items.outcomes[row] for row in rows)
        commonest = max(Counter(self.items.classes[row] for row in rows).values())
        return Score(len(rows), right / len(rows), commonest / len(rows))

    def has_groups(self, by: str) -> bool:
        return self.items is not None and by in self.items.groups

    def measures_by(self, by: str) -> tuple[dict[str, Score | Fit], set[str]]:
        """Measure each group, or with no `by` each size. Also name those that are shared.

        Shared examples count only in a group that has no others.
        """
        if not by:
            by_size = {str(size): measure for size, measure in self.by_size().items()}
            return by_size, set(map(str, self.shared_sizes))
        assert self.items
        held_out: dict[str, list[int]] = defaultdict(list)
        shared: dict[str, list[int]] = defaultdict(list)
        for row, group in enumerate(self.items.groups[by]):
            (shared if self.items.sizes[row] in self.shared_sizes else held_out)[group].append(row)
        rows = shared | held_out
        measures = {group: self._measure_rows(rows[group]) for group in sorted(rows, key=in_order)}
        return measures, shared.keys() - held_out.keys()

    def measure_where(
        self, by: str, wanted: Callable[[Any], bool] | None
    ) -> tuple[Score | Fit | None, list[int]]:
        """Measure the `wanted` groups or sizes, the shared ones aside. Also list their `items`."""
        if self.items is None and wanted:
            return self.grouped(lambda n: wanted(n) and n not in self.shared_sizes).get(True), []
        if self.items is None:
            return self.overall(), []
        pairs = zip(
            self.items.sizes, self.items.groups[by] if by else self.items.sizes, strict=True
        )
        rows = [
            row
            for row, (size, group) in enumerate(pairs)
            if size not in self.shared_sizes and (wanted is None or wanted(group))
        ]
        return self._measure_rows(rows) if rows else None, rows

    def summary(self) -> dict[str, Any]:
        """Give what `eval --json` prints."""
        overall = self.overall()
        summary: dict[str, Any] = overall.as_json()
        if self.parse_f1 is not None:
            summary["parse_f1"] = self.parse_f1
        summary["loss"] = self.loss if overall.n else None
        summary["reads"] = self.reads
        if self.unknown_words is not None:
            summary["unknown_words"] = self.unknown_words
        sizes = {str(size): measure for size, measure in self.by_size().items()}
        summary["by_size"] = _as_json(sizes, set(map(str, self.shared_sizes)))
        if self.by_length:
            lengths = self.by_length.items()
            summary["by_output_length"] = {str(n): score.as_json() for n, score in lengths}
        elif isinstance(overall, Score):
            summary["confusion"] = {}
            for (truth, prediction), count in sorted(self.confusion().items()):
                summary["confusion"].setdefault(truth, {})[prediction] = count
        for by, breakdown in self.breakdowns.items():
            summary[f"by_{by}"] = _as_json(breakdown.measures, breakdown.shared)
        return summary

    def save(self, path: Path) -> None:
        stored = {name: getattr(self, name) for name in _Stored.__struct_fields__}
        stored["counts"] = [[*kind, count] for kind, count in sorted(self.counts.items())]
        stored["by_length"] = [[length, *score] for length, score in self.by_length.items()]
        stored["items"], stored["training"] = msgspec.to_builtins((self.items, self.training))
        storage.write_json(path, stored, FORMAT)

    @classmethod
    def load(cls, path: Path) -> "Results":
        stored = storage.read_json(path, FORMAT)
        with storage.damage_in(path):
            found = msgspec.convert(stored, _Stored)
            if found.items and len(found.numbers) not in (0, len(found.items.sizes)):
                raise InputError("its numbers and its items differ in length")
        counts: Counter[tuple[int, str, str]] = Counter()
        for size, truth, prediction, count in found.counts:
            counts[size, truth, prediction] += count
        notes = current_notes(found.notes)
        fields: dict[str, Any] = msgspec.structs.asdict(found) | {"counts": counts, "notes": notes}
        fields["by_length"] = {row[0]: Score(*row[1:]) for row in found.by_length}
        last = last_shared_size(notes)
        fields["shared_sizes"] = found.shared_sizes or sorted({s for s, *_ in counts if s <= last})
        return cls(**fields)


def scores_by_length(counts: Counter[tuple[int, str, str]] | None) -> dict[int, Score]:
    """Measure each length of output, given counts by length, truth and prediction."""
    confusions: dict[int, Confusion] = defaultdict(Counter)
    for (length, truth, prediction), count in sorted((counts or {}).items()):
        confusions[length][truth, prediction] = count
    return {length: Score.of(confusion) for length, confusion in confusions.items()}


def _as_json(measures: dict[str, Score | Fit], shared: set[str]) -> dict[str, Any]:
    return {
        group: measure.as_json() | ({"shared": True} if group in shared else {})
        for group, measure in measures.items()
    }
