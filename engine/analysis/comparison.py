"""Runs side by side: curves averaged over seeds, and what differs between two configs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from engine.runs.config import Config
from engine.runs.results import Results, Score
from engine.tasks import get_task

_NOT_CHOSEN = (
    "settings command package words labels sides largest_size convention fingerprint file_checksum"
).split()
_MOST_SETTINGS_NAMED = 2

Confusion = Counter[tuple[str, str]]  # by true label and prediction


def choices(config: Config) -> dict[str, Any]:
    """All that a person chose."""
    fields = msgspec.structs.asdict(config)
    chosen = {name: value for name, value in fields.items() if name not in _NOT_CHOSEN}
    return chosen | config.settings.as_dict()


def differences(first: Config, second: Config) -> dict[str, tuple[Any, Any]]:
    """A setting that only one of the two presets has is None for the other."""
    a = choices(first)
    b = choices(second)
    pairs = {name: (a.get(name), b.get(name)) for name in a | b}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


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
            choices(config),
            overall=results.score(),
            beyond=results.score(config.largest_size + 1),
            by_size=results.by_size(config.find_task().benchmark.last_size),
        )

    @cached_property
    def confusion(self) -> Confusion:
        confusion = Confusion()
        for (_, truth, prediction), count in self.results.counts.items():
            confusion[truth, prediction] += count
        return confusion


class Point(NamedTuple):
    size: int
    mean: float
    spread: float  # the standard deviation over runs
    majority: float
    examples: int  # in each run
    runs: int


class Curve(NamedTuple):
    """Runs that differ only in their seed."""

    name: str
    runs: list[TestedRun]
    points: list[Point]

    @property
    def config(self) -> Config:
        return self.runs[0].config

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
    return [
        Curve(_name(group, varying[group[0].config.preset]), group, _points(group))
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
    details = [f"{name}={first.choices.get(name)}" for name in varying[:_MOST_SETTINGS_NAMED]]
    if len(group) > 1:
        details.append(f"{len(group)} seeds")
    if not details:
        return first.config.preset
    return f"{first.config.preset} ({', '.join(details)})"


def _points(group: list[TestedRun]) -> list[Point]:
    scores_by_size: dict[int, list[Score]] = {}
    for run in group:
        for size, score in run.by_size.items():
            scores_by_size.setdefault(size, []).append(score)
    points = []
    for size, scores in sorted(scores_by_size.items()):
        runs = len(scores)
        accuracies = [score.accuracy for score in scores]
        spread = float(np.std(accuracies, ddof=1)) if runs > 1 else 0.0
        majority = sum(score.majority for score in scores) / runs
        examples = round(sum(score.n for score in scores) / runs)
        points.append(Point(size, sum(accuracies) / runs, spread, majority, examples, runs))
    return points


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
