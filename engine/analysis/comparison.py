"""Runs side by side as curves of accuracy, or of squared error, by size, averaged over seeds."""

import itertools
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from engine.errors import option
from engine.runs.code import TASK
from engine.runs.config import Config
from engine.runs.measures import Confusion, Fit, Score
from engine.runs.results import SHARED_MARK, Results

_MAX_SIZES = 14  # beyond that they are put in bins
_MAX_BINS = 11


@dataclass(frozen=True, eq=False)
class TestedRun:
    """A run with its totals worked out once, so that hundreds can be compared in a moment."""

    config: Config
    results: Results
    choices: dict[str, Any]
    overall: Score | Fit
    beyond: Score | Fit | None  # on sizes above any in training
    by_size: dict[int, Score | Fit]

    @classmethod
    def of(cls, config: Config, results: Results) -> "TestedRun":
        def is_beyond(size: int) -> bool:
            return size > config.largest_size and size not in results.shared_sizes

        return cls(
            config,
            results,
            config.choices(),
            overall=results.overall(),
            beyond=results.grouped(is_beyond).get(True),
            by_size=results.by_size(config.find_task().benchmark.last_size),
        )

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


class Curve(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    key: str  # all that they have in common, which is the same whatever else is on show
    runs: list[TestedRun]
    points: list[Point]

    @property
    def config(self) -> Config:
        return self.runs[0].config

    @property
    def tested_on(self) -> str:
        return self.runs[0].results.tested_on

    @property
    def total(self) -> Point | None:
        """Give the figures of the whole test, if any of it was kept from training."""
        measures = [run.overall for run in self.runs if run.overall.n]
        return Point.of(measures, 0, 0, "all", is_shared=False) if measures else None

    @property
    def tests_differ(self) -> bool:
        """Were its runs tested on different examples?"""
        return any(run.truths != self.runs[0].truths for run in self.runs[1:])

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


def curves(
    runs: Sequence[TestedRun], folders: Mapping[TestedRun, Path] | None = None
) -> list[Curve]:
    """Make one for each set of runs that differ only in their seed.

    A curve of one run takes the name of its folder, and no two curves have the same name.
    """
    groups: dict[str, list[TestedRun]] = {}
    for run in runs:
        # A run may have been resumed on another device, which makes it no other experiment.
        aside = "seed", "backend", "device"
        all_but_seed = {name: value for name, value in run.choices.items() if name not in aside}
        config = run.config
        given = run.results.tested_on, config.reads, config.file_checksum, config.convention.rules
        groups.setdefault(f"{given} {all_but_seed}", []).append(run)
    bins = _bins(runs)
    names = _names(list(groups.values()), folders or {})
    return [
        Curve(name, key, group, _points(group, bins))
        for name, (key, group) in zip(names, groups.items(), strict=True)
    ]


def _names(groups: Sequence[list[TestedRun]], folders: Mapping[TestedRun, Path]) -> list[str]:
    varying = _varying_choices([group[0] for group in groups])
    names = [
        folders[group[0]].name
        if len(group) == 1 and folders
        else _name(group, varying[group[0].config.preset])
        for group in groups
    ]
    if folders:  # two sweeps each have a run called seed=0
        names = [
            f"{folders[group[0]].parent.name}/{name}" if names.count(name) > 1 else name
            for name, group in zip(names, groups, strict=True)
        ]
    return [
        f"{name}, no. {names[: number + 1].count(name)}" if names.count(name) > 1 else name
        for number, name in enumerate(names)
    ]


def _varying_choices(runs: Sequence[TestedRun]) -> dict[str, list[str]]:
    """For each preset, the choices in which its runs differ, the seed aside."""
    first_of_preset: dict[str, TestedRun] = {}
    varying: dict[str, list[str]] = {}
    for run in runs:
        first = first_of_preset.setdefault(run.config.preset, run)
        names = varying.setdefault(run.config.preset, [])
        for name, value in run.choices.items():
            if value != first.choices.get(name) and name != "seed" and name not in names:
                names.append(name)
    return varying


def _name(group: list[TestedRun], varying: list[str]) -> str:
    first = group[0]
    details = [f"{name}={first.choices.get(name)}" for name in varying]
    if first.config.cell and "code" not in varying:
        details.insert(0, first.config.cell)
    seeds = len({run.config.seed for run in group})
    if seeds < len(group):
        details.append(f"{len(group)} runs that repeat a seed")
    elif seeds > 1:
        details.append(f"{seeds} seeds")
    if not details:
        return first.config.preset
    return f"{first.config.preset} ({', '.join(details)})"


def _bins(runs: Sequence[TestedRun]) -> list[tuple[int, int]]:
    """The smallest and largest size of each. None straddles a cut-off or the shared sizes."""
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
        if not benchmark.published:
            return "none is known for this task"
        if curve.config.split:
            return f"{curve.name} was trained with a pattern held out"
        if any(run.config.largest_size != benchmark.max_size for run in curve.runs):
            return f"they were trained up to size {benchmark.max_size}, and {curve.name} was not"
        # A file's name proves nothing, but the number of examples of each size is telling.
        examples = {point.size: point.examples for point in curve.points}
        if any(examples.get(size) != count for size, count in benchmark.test_counts.items()):
            return f"they are for the public test files, and {curve.name} was tested on other data"
    return None
