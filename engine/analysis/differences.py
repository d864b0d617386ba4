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

from engine.analysis.comparison import Curve, Point, TestedRun, default_grouping
from engine.runs.measures import Fit, Score

_ANGLES = np.linspace(0, math.pi / 2, 20_001)
_AS_GOOD_AS_NORMAL = 5000  # degrees of freedom
Wanted = Callable[[Any], bool] | None  # is given a size or a group; None wants all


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
    def of_mean(cls, values: Any, clusters: Any = None) -> "Variance":
        """Values of one cluster, such as the rows that repeat an input, are one observation."""
        deviations = np.asarray(values) - np.mean(values)
        if clusters is not None:
            deviations = np.bincount(np.unique(clusters, return_inverse=True)[1], deviations)
        count = len(deviations)
        squares = float(deviations @ deviations) * count / max(1, count - 1)
        return cls(squares / len(values) ** 2, count - 1)

    def with_surprises(self, count: int) -> "Variance":
        """Add examples that went the other way, as Agresti does: a few that agree prove little."""
        return Variance(self.value + count / (self.degrees + 1) ** 2, self.degrees)


def half_width(variances: Sequence[Variance]) -> float:
    """Give half the width of the 95% interval of a sum of independent means."""
    total = sum(each.value for each in variances)
    if total == 0:
        return 0.0
    degrees = 1 / sum((each.value / total) ** 2 / each.degrees for each in variances)
    return t_quantile(degrees) * math.sqrt(total)


class Outcomes(NamedTuple):
    """How one model did on a test, or on a part of one."""

    mean: float
    n: int
    is_accuracy: bool
    tested_on: str
    by_seed: list[float]
    over_items: Variance  # of one run's figure
    test: Hashable | None = None  # which examples, if that is known and all its runs share them
    by_item: np.ndarray | None = None  # then each one's mean outcome over the runs
    inputs: np.ndarray | None = None  # and which of them repeat an input, if that is known

    def has_test_of(self, other: "Outcomes") -> bool:
        """Say whether both took the same test, as far as is known."""
        is_unknown = self.test is None or other.test is None
        return self.tested_on == other.tested_on and (is_unknown or self.test == other.test)


def _from_totals(measure: Score | Fit) -> Variance:
    """Give the variance over the items, for results that do not list them."""
    if isinstance(measure, Score):
        of_one = measure.accuracy * (1 - measure.accuracy)
    else:
        unevenness = math.sqrt(2) if math.isnan(measure.unevenness) else measure.unevenness
        of_one = (unevenness * measure.mse) ** 2
    return Variance(of_one / max(1, measure.n - 1), measure.n - 1)


def outcomes(runs: Sequence[TestedRun], by: str = "", wanted: Wanted = None) -> Outcomes | None:
    """Gather the runs' outcomes on the `wanted` sizes, or groups of `by`, that training lacked."""
    measures, variances, by_item = [], [], []
    by_seed = defaultdict(list)
    tests: set[Hashable | None] = set()
    inputs = None
    for run in runs:
        measure, rows = run.results.measure_where(by, wanted)
        if not measure or not measure.n:
            return None
        measures.append(measure)
        by_seed[run.config.seed].append(measure.value)  # a seed that is repeated counts once
        items = run.results.items
        tests.add((items.digest, tuple(rows)) if items else None)
        if items:
            by_item.append(np.array(items.outcomes)[rows])
            inputs = np.array(items.inputs)[rows] if items.inputs else None
        variances.append(Variance.of_mean(by_item[-1], inputs) if items else _from_totals(measure))
    found = Outcomes(
        mean=float(np.mean([measure.value for measure in measures])),
        n=measures[0].n,
        is_accuracy=isinstance(measures[0], Score),
        tested_on=runs[0].results.tested_on,
        by_seed=[float(np.mean(each)) for each in by_seed.values()],
        over_items=Variance(
            float(np.mean([each.value for each in variances])),
            min(each.degrees for each in variances),
        ),
    )
    if len(tests) > 1 or None in tests:
        return found
    return found._replace(test=tests.pop(), by_item=np.mean(by_item, 0), inputs=inputs)


class Difference(NamedTuple):
    """One model's figure less another's."""

    difference: float
    interval: tuple[float, float] | None  # None with only one seed, or only one input
    paired: bool  # were they set side by side on each example?

    @classmethod
    def of(cls, a: Outcomes | None, b: Outcomes | None) -> "Difference | None":
        """There is none across two tests: it would compare them as much as the models."""
        if a is None or b is None or not a.has_test_of(b):
            return None
        over_items = [a.over_items, b.over_items]
        if a.by_item is not None and b.by_item is not None:
            inputs = b.inputs if a.inputs is None else a.inputs
            over_items = [Variance.of_mean(a.by_item - b.by_item, inputs)]
        difference, is_paired = a.mean - b.mean, len(over_items) == 1
        if a.is_accuracy:  # one surprise for each model
            over_items = [each.with_surprises(2 if is_paired else 1) for each in over_items]
        variances = [Variance.of_mean(a.by_seed), Variance.of_mean(b.by_seed), *over_items]
        if not all(each.degrees for each in variances):
            return cls(difference, None, is_paired)
        half, limit = half_width(variances), 1.0 if a.is_accuracy else math.inf
        interval = max(difference - half, -limit), min(difference + half, limit)
        return cls(difference, interval, is_paired)


def beyond_cut_off(a: Curve, b: Curve) -> Difference | None:
    """Compare on what neither was trained on, if that is only a part of the test."""
    by = a.by if a.has_order else default_grouping([*a.runs, *b.runs])
    first, second = (curve.runs[0].cut_off(by) for curve in (a, b))
    if first is None or second is None:
        return None
    beyond = [outcomes(c.runs, by, lambda place: int(place) > max(first, second)) for c in (a, b)]
    whole = outcomes(a.runs)
    return Difference.of(*beyond) if whole and beyond[0] and beyond[0].n < whole.n else None


def at_point(curve: Curve, point: Point) -> Outcomes | None:
    """Gather a curve's outcomes on the group, or the bin of sizes, that this point stands for."""
    if curve.by:
        return outcomes(curve.runs, curve.by, lambda group: group == point.name)
    is_open = point.largest == curve.config.find_task().benchmark.last_size
    largest = math.inf if is_open else point.largest
    return outcomes(curve.runs, "", lambda size: point.size <= size <= largest)
