"""Runs side by side as curves of accuracy by size, averaged over seeds."""

import itertools
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from engine.runs.code import TASK
from engine.runs.config import Config
from engine.runs.results import Confusion, Results, Score
from engine.tasks.sources import SEEDED_TEST_NOTES

_MOST_SIZES = 14  # beyond that they are put in bins
_MOST_BINS = 11


@dataclass(frozen=True, eq=False)
class TestedRun:
    """A run with its totals worked out once, so that hundreds can be compared in a moment."""

    config: Config
    results: Results
    choices: dict[str, Any]
    overall: Score
    beyond: Score  # on sizes above any in training
    by_size: dict[int, Score]

    @classmethod
    def of(cls, config: Config, results: Results) -> "TestedRun":
        return cls(
            config,
            results,
            config.choices(),
            overall=results.score(),
            beyond=results.score(config.largest_size + 1),
            by_size=results.by_size(config.find_task().benchmark.last_size),
        )

    @cached_property
    def confusion(self) -> Confusion:
        return self.results.confusion()


class Point(NamedTuple):
    """The accuracy on one size, or on a bin of sizes, over the runs of a curve."""

    size: int  # the smallest of its bin
    mean: float
    spread: float  # the standard deviation over runs
    majority: float
    examples: int  # in each run; the rounded mean, if their tests differ
    runs: int
    largest: int  # the largest size of its bin
    label: str  # such as 7, 12+ or 11–15

    @property
    def middle(self) -> float:
        return (self.size + self.largest) / 2


class Curve(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    runs: list[TestedRun]
    points: list[Point]

    @property
    def config(self) -> Config:
        return self.runs[0].config

    @property
    def tests_differ(self) -> bool:
        """Were its runs tested on different examples?"""
        seeds = {run.config.seed for run in self.runs}
        if len(seeds) > 1 and SEEDED_TEST_NOTES.intersection(self.runs[0].results.notes):
            return True
        counts = [{size: score.n for size, score in run.by_size.items()} for run in self.runs]
        return any(each != counts[0] for each in counts)

    def confusion(self) -> Confusion:
        total = Confusion()
        for run in self.runs:
            total.update(run.confusion)
        return total


def curves(runs: Sequence[TestedRun]) -> list[Curve]:
    """One for each set of runs that differ only in their seed."""
    groups: dict[str, list[TestedRun]] = {}
    for run in runs:
        all_but_seed = {name: value for name, value in run.choices.items() if name != "seed"}
        groups.setdefault(f"{run.results.tested_on} {all_but_seed}", []).append(run)
    varying = _varying_choices([group[0] for group in groups.values()])
    bins = _bins(runs)
    return [
        Curve(_name(group, varying[group[0].config.preset]), group, _points(group, bins))
        for group in groups.values()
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
    """The smallest and largest size of each. None straddles a cut-off."""
    sizes = sorted({size for run in runs for size in run.by_size})
    if len(sizes) <= _MOST_SIZES:
        return [(size, size) for size in sizes]
    cut_offs = sorted({run.config.max_size for run in runs if run.config.max_size is not None})
    round_widths = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    for width in round_widths:
        if len({(size - 1) // width for size in sizes}) <= _MOST_BINS:
            break
    members: dict[tuple[int, int], list[int]] = {}
    for size in sizes:
        cut_offs_below = bisect_left(cut_offs, size)
        members.setdefault(((size - 1) // width, cut_offs_below), []).append(size)
    return [(each[0], each[-1]) for each in members.values()]


def _bin_label(low: int, high: int, last_size: int | None) -> str:
    if high == last_size:
        return f"{low}+"
    return str(low) if low == high else f"{low}–{high}"


def _points(group: list[TestedRun], bins: list[tuple[int, int]]) -> list[Point]:
    last_size = group[0].config.find_task().benchmark.last_size
    points = []
    for low, high in bins:
        if low == high:
            scores = [run.by_size[low] for run in group if low in run.by_size]
        else:
            scores = [score for run in group if (score := run.results.score(low, high)).n]
        if not scores:
            continue
        label = _bin_label(low, high, last_size)
        runs = len(scores)
        accuracies = [score.accuracy for score in scores]
        spread = float(np.std(accuracies, ddof=1)) if runs > 1 else 0.0
        majority = sum(score.majority for score in scores) / runs
        examples = round(sum(score.n for score in scores) / runs)
        mean = sum(accuracies) / runs
        points.append(Point(low, mean, spread, majority, examples, runs, high, label))
    return points


def task_version_warning(configs: Iterable[Config]) -> str | None:
    """If the runs took their task from files whose text differs, though its name is the same."""
    origins = [origin for config in configs if (origin := config.origin(TASK))]
    versions = {origin.digest: str(origin) for origin in origins}
    if len(versions) < 2:
        return None
    return (
        f"Warning: these runs were trained with {len(versions)} versions of the task's code "
        f"({', '.join(versions.values())}), so their accuracies may not be comparable."
    )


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
