"""What a reader needs beside a table, in words: differences, and what would make them mislead."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from engine.analysis.best_setting import best, best_settings
from engine.analysis.comparison import Curve, TestedRun
from engine.analysis.differences import Difference, at_point, beyond_cut_off, outcomes
from engine.errors import option, quoted
from engine.metrics import ACCURACY, Metric
from engine.objectives import COLLAPSED_SHARE

UNEQUAL = 1.25  # a budget that is larger than another by more than this is pointed out
_MAX_CURVES_IN_PAIRS = 4  # more are compared only with the best


def findings(curves: Sequence[Curve]) -> list[str]:
    return [*best_settings(curves), *_differences(curves), *_one_seed(curves), *_collapses(curves)]


def _signed(value: float, metric: Metric) -> str:
    return f"{100 * value:+.1f}" if metric is ACCURACY else f"{value:+.3g}"


def _in_words(found: Difference, metric: Metric) -> str:
    text = f"{_signed(found.difference, metric)} {'points' if metric is ACCURACY else 'in MSE'}"
    if found.interval is None:
        return text
    low, high = found.interval
    doubt = ", which includes 0" if low <= 0 <= high else ""
    return f"{text} (95% interval {_signed(low, metric)} to {_signed(high, metric)}{doubt})"


def difference_cells(a: Curve, b: Curve) -> dict[int, str]:
    """Write the difference at each point that has an interval, by the point's `size`."""
    cells = {}
    for point in a.points:
        found = Difference.of(at_point(a, point), at_point(b, point))
        if found and found.interval:
            figures = (_signed(x, a.config.metric) for x in (found.difference, *found.interval))
            cells[point.size] = "{} ({} to {})".format(*figures)
    return cells


def _pairs(curves: Sequence[Curve]) -> list[tuple[Curve, Curve]]:
    """Of many curves, set each model's best against the others', and against its own others."""

    def against_best(some: Sequence[Curve]) -> list[tuple[Curve, Curve]]:
        first = best(some) or some[0]
        return [(first, other) for other in some if other is not first]

    if len(curves) <= _MAX_CURVES_IN_PAIRS:
        return list(itertools.combinations(curves, 2))
    by_model: dict[str, list[Curve]] = {}
    for curve in curves:
        by_model.setdefault(curve.model, []).append(curve)
    bests = [best(each) or each[0] for each in by_model.values()]
    between = _pairs(bests) if len(bests) <= _MAX_CURVES_IN_PAIRS else against_best(bests)
    return [*between, *itertools.chain.from_iterable(map(against_best, by_model.values()))]


def _differences(curves: Sequence[Curve]) -> Iterator[str]:
    with_intervals = []
    for a, b in _pairs(curves):
        first, second, metric = outcomes(a.runs), outcomes(b.runs), a.config.metric
        if found := Difference.of(first, second):
            line = f"{a.short} minus {b.short}: {_in_words(found, metric)}"
            if further := beyond_cut_off(a, b):
                line += f"; beyond the cut-off, {_in_words(further, metric)}"
            yield f"{line}."
            with_intervals += [found] if found.interval else []
        elif first and second:
            yield (
                f"Warning: {a.short} and {b.short} took different tests, so no difference is "
                f"given. {option('data')} tests both on one file."
            )
        yield from _unequal_budgets(a, b)
    if with_intervals:
        yield "An interval counts both the seeds and the test's examples."
    if not all(found.paired for found in with_intervals):
        yield "Where runs are not known to share their examples, those are not paired."
    if len(with_intervals) > 1:
        yield f"They are not corrected for making {len(with_intervals)} comparisons."


def _unequal_budgets(a: Curve, b: Curve) -> Iterator[str]:
    for key, what in (("parameters", "has {} parameters"), ("examples_seen", "saw {} examples")):
        (fewer, smaller), (more, larger) = sorted((c.budget(key) or 0, c.short) for c in (a, b))
        if fewer and more > UNEQUAL * fewer:
            yield (
                f"Warning: the budgets differ. {larger} {what.format(f'{more:,}')}, "
                f"{more / fewer:.1f} times the {fewer:,} of {smaller}."
            )


def _one_seed(curves: Sequence[Curve]) -> Iterator[str]:
    if alone := [curve.short for curve in curves if len(curve.seeds) == 1]:
        which = "" if len(alone) == len(curves) else f" of {', '.join(alone)}"
        yield (
            f"Note: there is only one seed{which}. One seed supports no claim about a kind of "
            "model, and gives no interval; train three or more."
        )


def _only_answer(run: TestedRun) -> str | None:
    """Find the label that it nearly always gives, though the true labels vary."""
    given, true = Counter[str](), Counter[str]()
    for (truth, prediction), count in run.confusion.items():
        given[prediction] += count
        true[truth] += count
    nearly_all = COLLAPSED_SHARE * given.total()
    return next((label for label in given if given[label] > nearly_all > true[label]), None)


def _collapses(curves: Sequence[Curve]) -> Iterator[str]:
    for curve in curves:
        if curve.config.metric is not ACCURACY or curve.config.writes:
            continue
        if answers := [answer for run in curve.runs if (answer := _only_answer(run))]:
            which = f", in {len(answers)} of its {len(curve.runs)} runs" * (len(curve.runs) > 1)
            labels = " or ".join(map(quoted, dict.fromkeys(answers)))
            yield f"Warning: {curve.short} answers {labels} to nearly every example{which}."
