"""Runs side by side as curves of accuracy or squared error, by size or by group, over seeds."""

import itertools
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from engine.analysis.naming import model_names, named
from engine.errors import option
from engine.runs.code import TASK
from engine.runs.config import Config
from engine.runs.items import in_order
from engine.runs.measures import Confusion, Fit, Score
from engine.runs.results import SHARED_MARK, Results

TOTAL = -1  # the size of the point that stands for a whole test
_MAX_SIZES = 14  # beyond that they are put in bins
_MAX_BINS = 11
# A run may have been resumed on another device, which makes it no other experiment.
_ASIDE = "seed", "backend", "device"


@dataclass(frozen=True, eq=False)
class TestedRun:
    """A run with its totals worked out once, so that hundreds can be compared in a moment."""

    config: Config
    results: Results
    choices: dict[str, Any]
    overall: Score | Fit
    beyond: Score | Fit | None  # on sizes above any in training
    by_size: dict[int, Score | Fit]
    name: str = ""  # of its folder

    @classmethod
    def of(cls, config: Config, results: Results, name: str = "") -> "TestedRun":
        def is_beyond(size: int) -> bool:
            return size > config.largest_size and size not in results.shared_sizes

        return cls(
            config,
            results,
            config.choices(),
            overall=results.overall(),
            beyond=results.grouped(is_beyond).get(True),
            by_size=results.by_size(config.find_task().benchmark.last_size),
            name=name,
        )

    def cut_off(self, by: str) -> int | None:
        """Give the last depth that training reached, or with no `by` the last size."""
        return {"": self.config.max_size, "depth": self.config.max_depth}.get(by)

    @cached_property
    def confusion(self) -> Confusion:
        return self.results.confusion()

    @cached_property
    def truths(self) -> Counter[tuple[int, str | float]]:
        """Count the true answers of each size. Two tests that differ in these are not the same."""
        if self.results.numbers:
            return Counter((size, true) for size, true, _ in self.results.numbers)
        truths: Counter[tuple[int, str | float]] = Counter()
        for (size, truth, _), count in self.results.counts.items():
            truths[size, truth] += count
        return truths


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _spread(values: Sequence[float]) -> float:
    """Give the sample's standard deviation, which is 0 for one value."""
    mean = _mean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))


class Point(NamedTuple):
    """The figures on one size, or on a bin of sizes, over the runs of a curve."""

    size: int  # the smallest of its bin
    mean: float  # the accuracy, or for numbers the mean squared error
    spread: float  # its standard deviation over runs
    baseline: float  # the majority rate, or for numbers their variance
    examples: int  # in each run; the rounded mean, if their tests differ
    runs: int
    largest: int  # the largest size of its bin
    label: str  # such as 7, 12+ or 11–15
    interval: tuple[float, float]  # how far one run's figure could be off, with so few examples
    is_shared: bool  # may training hold these examples too?
    means: dict[str, float]  # of every figure, by its key
    spreads: dict[str, float]

    @classmethod
    def of(
        cls, measures: Sequence[Score | Fit], low: int, high: int, label: str, is_shared: bool
    ) -> "Point":
        values = [measure.value for measure in measures]
        lows, highs = zip(*(measure.interval for measure in measures), strict=True)
        figures = dict(zip(measures[0]._fields, zip(*measures, strict=True), strict=True))
        return cls(
            size=low,
            mean=_mean(values),
            spread=_spread(values),
            baseline=_mean([measure.baseline for measure in measures]),
            examples=round(_mean([measure.n for measure in measures])),
            runs=len(measures),
            largest=high,
            label=label + SHARED_MARK * is_shared,
            interval=(_mean(lows), _mean(highs)),
            is_shared=is_shared,
            means={key: _mean(each) for key, each in figures.items()},
            spreads={key: _spread(each) for key, each in figures.items()},
        )

    @property
    def middle(self) -> float:
        return (self.size + self.largest) / 2

    @property
    def name(self) -> str:
        """Give its label without the mark."""
        return self.label.removesuffix(SHARED_MARK) if self.is_shared else self.label

    def figure(self, key: str) -> float | None:
        """Give one of its means, for JSON."""
        if key == "n":
            return self.examples
        return None if math.isnan(self.means[key]) else self.means[key]


class Curve(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    key: str  # all that they have in common, which is the same whatever else is on show
    runs: list[TestedRun]
    points: list[Point]
    short: str  # its name without the number of seeds
    model: str  # the name that it shares with the curves that differ from it only in `varied`
    varied: dict[str, Any]  # its own value of each choice in which those differ
    by: str = ""  # what its points stand for, if not sizes: "depth", "label" or a column
    is_sweep: bool = False  # then `by` is a setting
    best: int | None = None  # and this is the `size` of the point that validation chose

    @property
    def config(self) -> Config:
        return self.runs[0].config

    @property
    def seeds(self) -> list[int]:
        return sorted({run.config.seed for run in self.runs})

    @property
    def settings(self) -> dict[str, Any]:
        """Give those of `varied` that are settings, and not options such as the data."""
        settings = self.config.all_settings()
        return {key: value for key, value in self.varied.items() if key in settings}

    @property
    def axis(self) -> str:
        task = self.config.find_task()
        return self.by or task.size_heading or task.size_name

    @property
    def has_order(self) -> bool:
        """Say whether a line from one point to the next means anything."""
        return self.is_sweep or self.by in ("", "depth")

    @property
    def cut_off(self) -> int | None:
        """Give the last place on its axis that training reached."""
        return None if self.is_sweep else self.runs[0].cut_off(self.by)

    def budget(self, key: str) -> int | None:
        """Give the mean of its runs' "parameters" or "examples_seen", if all are known."""
        counts = [getattr(run.results.training, key, None) for run in self.runs]
        return None if None in counts else round(_mean([count or 0 for count in counts]))

    def validation(self, key: str) -> float | None:
        """Give the mean of a figure of its runs on validation data, if all are known."""
        known = [run.results.training.validation for run in self.runs if run.results.training]
        figures = [each[key] for each in known if key in each]
        return _mean(figures) if len(figures) == len(self.runs) else None

    @property
    def tested_on(self) -> str:
        return self.runs[0].results.tested_on

    @property
    def total(self) -> Point | None:
        """Give the figures of the whole test, if any of it was kept from training."""
        measures = [run.overall for run in self.runs if run.overall.n]
        return Point.of(measures, TOTAL, TOTAL, "all", is_shared=False) if measures else None

    @property
    def columns(self) -> list[Point]:
        """Add the whole test if it has a figure, such as r, that does not follow from its sizes."""
        total = self.total if self.config.metric.companion_keys else None
        return [*self.points, total] if total else self.points

    @property
    def tests_differ(self) -> bool:
        """Were its runs tested on different examples?"""
        digests = {run.results.items.digest for run in self.runs if run.results.items}
        return len(digests) > 1 or any(run.truths != self.runs[0].truths for run in self.runs)

    def by_length(self) -> dict[int, tuple[int, int]]:
        """Count the right outputs of each length, and all the outputs, over its runs."""
        counts: dict[int, tuple[int, int]] = {}
        for run in self.runs:
            for length, (n, accuracy, _) in run.results.by_length.items():
                right, total = counts.get(length, (0, 0))
                counts[length] = right + round(n * accuracy), total + n
        return counts

    def confusion(self) -> Confusion:
        total = Confusion()
        for run in self.runs:
            total.update(run.confusion)
        return total


def by_value(value: Any) -> tuple[bool, Any]:
    """Sort the values of a setting by this key."""
    is_number = isinstance(value, int | float)
    return not is_number, value if is_number else str(value)


def curves(
    runs: Sequence[TestedRun],
    folders: Mapping[TestedRun, Path] | None = None,
    by: str | None = None,
) -> list[Curve]:
    """Make one for each set of runs that differ only in their seed, with settings in order.

    A curve of one run takes the name of its folder, and no two curves have the same name.
    The points are sizes, or groups of `by`; by default depths, if the runs were cut off at one.
    """
    groups: dict[str, list[TestedRun]] = {}
    for run in runs:
        all_but_seed = {name: value for name, value in run.choices.items() if name not in _ASIDE}
        config = run.config
        given = run.results.tested_on, config.reads, config.file_checksum, config.convention.rules
        groups.setdefault(f"{given} {all_but_seed}", []).append(run)
    firsts = {key: group[0] for key, group in groups.items()}
    models = model_names(firsts)
    varied = _varied(firsts, models)
    in_turn = list(models.values())

    def place(key: str) -> tuple[int, list[tuple[bool, Any]]]:
        return in_turn.index(models[key]), list(map(by_value, varied[key].values()))

    by = _grouping(runs, by)
    points = _points_by_group(runs, by) if by else partial(_points, bins=_bins(runs))
    found = [
        Curve("", key, groups[key], points(groups[key]), "", models[key], varied[key], by)
        for key in sorted(groups, key=place)
    ]
    return named(found, folders or {})


def default_grouping(runs: Sequence[TestedRun]) -> str:
    """Group by depth if that was the cut-off, and otherwise by size, which is ""."""
    has_depths = all(run.results.has_groups("depth") for run in runs)
    is_cut_off = any(run.config.max_depth is not None for run in runs)
    return _grouping(runs, "depth") if has_depths and is_cut_off else ""


def _grouping(runs: Sequence[TestedRun], by: str | None) -> str:
    if by is None:
        return default_grouping(runs)
    if not runs or by == "size" or (by == "depth" and runs[0].config.find_task().size_is_depth):
        return ""
    return by


def _varied(runs: Mapping[str, TestedRun], models: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Give each run's values of the choices in which the runs of its model differ."""
    values: dict[str, dict[str, set[Any]]] = {}  # by model and choice
    names = dict.fromkeys(key for run in runs.values() for key in run.choices if key not in _ASIDE)
    for key, run in runs.items():
        of_model = values.setdefault(models[key], {name: set() for name in names})
        for name, seen in of_model.items():
            seen.add(run.choices.get(name))
    return {
        key: {
            name: run.choices.get(name)
            for name, seen in values[models[key]].items()
            if len(seen) > 1
        }
        for key, run in runs.items()
    }


def _points_by_group(
    runs: Sequence[TestedRun], by: str
) -> Callable[[list[TestedRun]], list[Point]]:
    """Make the function that gives a curve's points. A group has one place in every curve."""
    measured = {run: run.results.measures_by(by) for run in runs}
    names = sorted({name for measures, _ in measured.values() for name in measures}, key=in_order)
    are_depths = by == "depth" and all(name.isdecimal() for name in names)
    places = {name: int(name) if are_depths else place for place, name in enumerate(names)}

    def points(group: list[TestedRun]) -> list[Point]:
        shared = {name for run in group for name in measured[run][1]}
        return [
            Point.of(measures, place, place, name, name in shared)
            for name, place in places.items()
            if (measures := [measured[run][0][name] for run in group if name in measured[run][0]])
        ]

    return points


def _bins(runs: Sequence[TestedRun]) -> list[tuple[int, int]]:
    """Give the smallest and largest size of each. None straddles a cut-off or the shared sizes."""
    sizes = sorted({size for run in runs for size in run.by_size})
    if len(sizes) <= _MAX_SIZES:
        return [(size, size) for size in sizes]
    cut_offs = sorted({run.config.max_size for run in runs if run.config.max_size is not None})
    round_widths = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    for width in round_widths:
        if len({(size - 1) // width for size in sizes}) <= _MAX_BINS:
            break

    def bin_of(size: int) -> tuple[object, ...]:
        is_shared = [size in run.results.shared_sizes for run in runs]
        return (size - 1) // width, bisect_left(cut_offs, size), is_shared

    members = [list(each) for _, each in itertools.groupby(sizes, bin_of)]
    return [(each[0], each[-1]) for each in members]


def _bin_label(low: int, high: int, last_size: int | None) -> str:
    if high == last_size:
        return f"{low}+"
    return str(low) if low == high else f"{low}–{high}"


def _points(group: list[TestedRun], bins: list[tuple[int, int]]) -> list[Point]:
    last_size = group[0].config.find_task().benchmark.last_size
    highs = [high for _, high in bins]

    def smallest_in_bin(size: int) -> int:
        return bins[bisect_left(highs, min(size, last_size or size))][0]

    is_binned = any(low < high for low, high in bins)
    of_runs = [run.results.grouped(smallest_in_bin) if is_binned else run.by_size for run in group]
    shared = {min(size, last_size or size) for run in group for size in run.results.shared_sizes}
    return [
        Point.of(measures, low, high, _bin_label(low, high, last_size), low in shared)
        for low, high in bins
        if (measures := [by_bin[low] for by_bin in of_runs if low in by_bin])
    ]


def why_not_comparable(first: TestedRun, second: TestedRun) -> str | None:
    """Say why the two cannot stand in one table or figure, if they cannot."""
    a, b = first.config, second.config
    if a.task != b.task:
        return f"a report is of one task, and these runs are of {a.task} and {b.task}"
    if a.metric is not b.metric:
        return "some of these runs predict numbers, and others labels; report on each kind alone"
    # An edit elsewhere in the task's file, such as to a cell, leaves the test as it was.
    if a.origin(TASK) != b.origin(TASK) and first.truths != second.truths:
        return (
            f"these runs were tested on different versions of the task's code ({a.origin(TASK)}, "
            f"{b.origin(TASK)}); give {option('code', 'FILE')} to test them all on one"
        )
    return None


def unlike_published(shown: Sequence[Curve]) -> str | None:
    """Why the task's published accuracies cannot stand beside these curves, if they cannot."""
    for curve in shown:
        benchmark = curve.config.find_task().benchmark
        if curve.by:
            return "they are by size"
        if not benchmark.published:
            return "none is known for this task"
        if curve.config.split or curve.config.hold_out or curve.config.max_depth is not None:
            return f"{curve.name} was trained with a pattern held out"
        if any(run.config.largest_size != benchmark.max_size for run in curve.runs):
            return f"they were trained up to size {benchmark.max_size}, and {curve.name} was not"
        # A file's name proves nothing, but the number of examples of each size is telling.
        examples = {point.size: point.examples for point in curve.points}
        if any(examples.get(size) != count for size, count in benchmark.test_counts.items()):
            return f"they are for the public test files, and {curve.name} was tested on other data"
    return None
