"""Runs side by side: curves averaged over seeds, and what differs between two configs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from engine.runs.config import Config
from engine.runs.results import Results
from engine.tasks import get_task

_DERIVED = (
    "settings",
    "command",
    "package",
    "words",
    "labels",
    "sides",
    "largest_size",
    "fingerprint",
    "file_checksum",
)


class Point(NamedTuple):
    size: int
    mean: float
    spread: float  # the standard deviation over runs
    majority: float
    examples: int  # in each run
    runs: int


class Curve(NamedTuple):
    name: str
    config: Config
    results: list[Results]
    points: list[Point]


def choices(config: Config) -> dict[str, Any]:
    """All that a person chose."""
    own = {
        name: value
        for name, value in msgspec.structs.asdict(config).items()
        if name not in _DERIVED
    }
    return own | config.settings.as_dict()


def differences(first: Config, second: Config) -> dict[str, tuple[Any, Any]]:
    a, b = choices(first), choices(second)
    # A setting that only one of their presets has is None for the other.
    return {name: (a.get(name), b.get(name)) for name in a | b if a.get(name) != b.get(name)}


def _points(config: Config, results: list[Results]) -> list[Point]:
    scores = [each.by_size(get_task(config.task).benchmark.last_size) for each in results]
    points = []
    for size in sorted(set().union(*scores)):
        n, accuracy, majority = np.array([s[size] for s in scores if size in s]).T
        spread = float(accuracy.std(ddof=1)) if len(n) > 1 else 0.0
        points.append(
            Point(size, accuracy.mean(), spread, majority.mean(), round(n.mean()), len(n))
        )
    return points


def curves(runs: Sequence[tuple[Config, Results]]) -> list[Curve]:
    """One for each set of runs that differ only in their seed."""
    groups: dict[tuple[Any, ...], list[tuple[Config, Results]]] = {}
    for config, results in runs:
        key = (results.tested_on, *(choices(config) | {"seed": 0}).values())
        groups.setdefault(key, []).append((config, results))
    firsts, found = [group[0][0] for group in groups.values()], []
    for config, group in zip(firsts, groups.values(), strict=True):
        siblings = [other for other in firsts if other.preset == config.preset]
        apart = {k: v[0] for other in siblings for k, v in differences(config, other).items()}
        shown = [f"{k}={v}" for k, v in apart.items() if k != "seed"][:2]
        shown += [f"{len(group)} seeds"] * (len(group) > 1)
        name = config.preset + (f" ({', '.join(shown)})" if shown else "")
        results_ = [results for _, results in group]
        found.append(Curve(name, config, results_, _points(config, results_)))
    return found
