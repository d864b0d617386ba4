"""The difference between two models, with a 95% interval that counts both seeds and items.

Three things could have come out otherwise: the seeds of one model, the seeds of the other, and the
examples of the test. The interval is Student's t on the sum of those three variances, with Welch's
degrees of freedom. With three seeds, an interval over the items alone is far too narrow.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.comparison import TestedRun
from engine.runs.measures import Fit, Score

_ANGLES = np.linspace(0, math.pi / 2, 20_001)
_AS_GOOD_AS_NORMAL = 5000  # degrees of freedom


def t_quantile(degrees: float) -> float:
    """Find the t within which 95% of Student's distribution lies, either side of 0."""
    degrees = min(degrees, _AS_GOOD_AS_NORMAL)
    # With t = sqrt(degrees) tan(angle), the density of the angle is cos(angle) ** (degrees - 1).
    density = np.cos((_ANGLES[1:] + _ANGLES[:-1]) / 2) ** (degrees - 1)
    angle = np.interp(0.95, density.cumsum() / density.sum(), _ANGLES[1:])
    return math.sqrt(degrees) * math.tan(angle)


class Variance(NamedTuple):
    """The variance of a mean, and the degrees of freedom with which it was estimated."""

    value: float
    degrees: int

    @classmethod
    def of_mean(cls, values: Any) -> "Variance":
        count = len(values)
        return cls(float(np.var(values, ddof=1)) / count if count > 1 else 0.0, max(1, count - 1))


def reach(variances: Sequence[Variance]) -> float:
    """Give half the width of the 95% interval of a sum of independent means."""
    total = sum(each.value for each in variances)
    if total == 0:
        return 0.0
    degrees = 1 / sum((each.value / total) ** 2 / each.degrees for each in variances)
    return t_quantile(degrees) * math.sqrt(total)


class Sample(NamedTuple):
    """How one model did on a test, or on a part of one."""

    mean: float
    by_seed: list[float]
    over_items: Variance  # of one run's figure
    test: Hashable | None = None  # which examples, if that is known and all its runs share them
    by_item: np.ndarray | None = None  # then each one's mean outcome over the runs


def _over_items(measure: Score | Fit) -> float:
    if isinstance(measure, Score):
        return measure.accuracy * (1 - measure.accuracy) / max(1, measure.n - 1)
    unevenness = math.sqrt(2) if math.isnan(measure.unevenness) else measure.unevenness
    return (unevenness * measure.mse) ** 2 / max(1, measure.n - 1)


def sample(
    runs: Sequence[TestedRun], by: str = "", wanted: Callable[[Any], bool] | None = None
) -> Sample | None:
    """Gather the runs' outcomes on the `wanted` sizes, or groups of `by`, that training lacked."""
    measures = []
    by_seed = defaultdict(list)
    tests: set[Hashable | None] = set()
    outcomes = []
    for run in runs:
        measure, rows = run.results.part(by, wanted)
        if not measure or not measure.n:
            return None
        measures.append(measure)
        by_seed[run.config.seed].append(measure.value)  # a seed that is repeated counts once
        items = run.results.items
        tests.add((items.digest, tuple(rows)) if items else None)
        if items:
            outcomes.append(np.array(items.outcomes)[rows])
    found = Sample(
        float(np.mean([measure.value for measure in measures])),
        [float(np.mean(each)) for each in by_seed.values()],
        Variance(float(np.mean(list(map(_over_items, measures)))), max(1, measures[0].n - 1)),
    )
    if len(tests) > 1 or None in tests:
        return found
    return found._replace(test=tests.pop(), by_item=np.mean(outcomes, 0))


class Difference(NamedTuple):
    """One model's figure less another's."""

    difference: float
    interval: tuple[float, float] | None  # None if either has only one seed
    paired: bool  # were they set side by side on each example?

    @classmethod
    def of(cls, a: Sample, b: Sample) -> "Difference":
        difference = a.mean - b.mean
        is_paired = a.test is not None and a.test == b.test
        if min(len(a.by_seed), len(b.by_seed)) < 2:
            return cls(difference, None, is_paired)
        over_items = [a.over_items, b.over_items]
        if is_paired and a.by_item is not None and b.by_item is not None:
            over_items = [Variance.of_mean(a.by_item - b.by_item)]
        half = reach([Variance.of_mean(a.by_seed), Variance.of_mean(b.by_seed), *over_items])
        return cls(difference, (difference - half, difference + half), is_paired)
