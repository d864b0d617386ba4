"""What a reader needs beside a table of figures: budgets, the best settings, and differences."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from engine.analysis.comparison import Curve, Point, by_value
from engine.analysis.differences import Difference, Sample, sample
from engine.analysis.naming import spelt
from engine.metrics import ACCURACY, Metric

UNEQUAL = 1.25  # a budget that is larger than another by more than this is pointed out
_MAX_CURVES_IN_PAIRS = 4  # more are compared only with the best


def validation(curve: Curve) -> float | None:
    """Give the mean figure of its checkpoints on validation data: the accuracy, or Pearson's r."""
    return curve.validation(curve.config.metric.validation_keys[0])


def facts(curve: Curve) -> dict[str, Any]:
    """Describe a model, as `report --json` does."""
    metric, total = curve.config.metric, curve.total
    described = {
        "name": curve.short,
        "model": curve.model,
        "settings": curve.varied,
        "seeds": sorted(run.config.seed for run in curve.runs),
        "reads": curve.config.reads,
        "parameters": curve.budget("parameters"),
        "examples_seen": curve.budget("examples_seen"),
        "validation": validation(curve),
        "tested_on": curve.tested_on,
        "n": total.examples if total else 0,
    }
    keys = metric.key, *metric.companion_keys, metric.baseline_key
    return described | {key: total.figure(key) if total else None for key in keys}


def best(curves: Sequence[Curve]) -> Curve | None:
    """Choose by validation data, and never by the test."""
    known = [curve for curve in curves if validation(curve) is not None]
    return max(known, key=lambda curve: validation(curve) or 0, default=None)


def sweeps(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Gather, for each model, the curves that differ in their settings but learn the same data."""
    found: dict[object, list[Curve]] = {}
    for curve in curves:
        config = curve.config
        data = config.data, config.split, config.hold_out, config.max_size, config.max_depth
        if curve.settings:
            found.setdefault((curve.model, data), []).append(curve)
    return [each for each in found.values() if len(each) > 1]


def _assignments(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={spelt(value)}" for key, value in settings.items())


def validation_text(curve: Curve) -> str:
    figure = validation(curve)
    if figure is None:
        return "–"
    return f"{figure:.1%}" if curve.config.metric is ACCURACY else f"r {figure:.3f}"


def best_settings(curves: Sequence[Curve]) -> list[str]:
    return [
        f"Best of {len(sweep)} for {winner.model}, by validation ({validation_text(winner)}): "
        f"{_assignments(winner.settings)}."
        for sweep in sweeps(curves)
        if (winner := best(sweep))
    ]


def unequal_budgets(curves: Sequence[Curve]) -> list[str]:
    warnings = []
    for key, what in (("parameters", "has {} parameters"), ("examples_seen", "saw {} examples")):
        known = sorted((count, c.short) for c in curves if (count := c.budget(key)))
        if known and known[-1][0] > UNEQUAL * known[0][0]:
            (least, poorest), (most, richest) = known[0], known[-1]
            warnings.append(
                f"Warning: the budgets differ. {richest} {what.format(f'{most:,}')}, "
                f"{most / least:.1f} times the {least:,} of {poorest}."
            )
    return warnings


Differ = Callable[[int, int], Difference | None]  # given the numbers of two curves


def _differ(curves: Sequence[Curve], wanted: Callable[[Any], bool] | None = None) -> Differ:
    """Make a function that compares two curves on the `wanted` sizes or groups."""

    @cache
    def sample_of(number: int) -> Sample | None:
        return sample(curves[number].runs, curves[number].by, wanted)

    def differ(a: int, b: int) -> Difference | None:
        first, second = sample_of(a), sample_of(b)
        return Difference.of(first, second) if first and second else None

    return differ


def _differ_beyond_cut_off(curves: Sequence[Curve]) -> Differ:
    """Compare on what no model was trained on, if that is only a part of the test."""
    cut_off = max((curve.cut_off or 0 for curve in curves), default=0)
    sizes = [point.size for curve in curves for point in curve.points if not point.is_shared]
    if any(curve.cut_off is None for curve in curves) or min(sizes, default=0) > cut_off:
        return lambda a, b: None
    return _differ(curves, lambda size: int(size) > cut_off)


def _signed(value: float, metric: Metric) -> str:
    return f"{100 * value:+.1f}" if metric is ACCURACY else f"{value:+.3g}"


def _difference_text(found: Difference, curve: Curve) -> str:
    metric = curve.config.metric
    text = f"{_signed(found.difference, metric)} {'points' if metric is ACCURACY else 'in MSE'}"
    if found.interval is None:
        return text
    low, high = found.interval
    doubt = ", which holds 0" if low <= 0 <= high else ""
    return f"{text} (95% interval {_signed(low, metric)} to {_signed(high, metric)}{doubt})"


def _pairs_to_print(curves: Sequence[Curve]) -> list[tuple[int, int]]:
    """Of many curves, set each model's best against the others', and against its own others."""

    def best_of(numbers: list[int]) -> int:
        return max(numbers, key=lambda number: validation(curves[number]) or -1)

    def pairs(numbers: list[int]) -> list[tuple[int, int]]:
        if len(numbers) <= _MAX_CURVES_IN_PAIRS:
            return list(itertools.combinations(numbers, 2))
        return against_best(numbers)

    def against_best(numbers: list[int]) -> list[tuple[int, int]]:
        first = best_of(numbers)
        return [(first, other) for other in numbers if other != first]

    by_model: dict[str, list[int]] = {}
    for number, curve in enumerate(curves):
        by_model.setdefault(curve.model, []).append(number)
    if len(curves) <= _MAX_CURVES_IN_PAIRS:
        return pairs(list(range(len(curves))))
    within = itertools.chain.from_iterable(map(against_best, by_model.values()))
    return [*pairs(list(map(best_of, by_model.values()))), *within]


def difference_lines(curves: Sequence[Curve]) -> list[str]:
    """Put the differences into words, with what has to be said about their intervals."""
    whole, beyond = _differ(curves), _differ_beyond_cut_off(curves)
    lines, with_intervals = [], []
    for a, b in _pairs_to_print(curves):
        if found := whole(a, b):
            line = f"{curves[a].short} minus {curves[b].short}: "
            line += _difference_text(found, curves[a])
            if further := beyond(a, b):
                line += f"; beyond the cut-off, {_difference_text(further, curves[a])}"
            lines.append(f"{line}.")
            with_intervals += [found] if found.interval else []
    if with_intervals:
        lines.append("An interval counts both the seeds and the test's examples.")
    if not all(found.paired for found in with_intervals):
        lines.append("Where runs are not known to share their examples, those are not paired.")
    if len(with_intervals) > 1:
        lines.append(f"They are not corrected for making {len(with_intervals)} comparisons.")
    alone = [curve.short for curve in curves if len({run.config.seed for run in curve.runs}) == 1]
    if alone:
        which = "" if len(alone) == len(curves) else f" of {', '.join(alone)}"
        lines.append(
            f"Note: there is only one seed{which}. One seed supports no claim about a kind of "
            "model, and gives no interval; train three or more."
        )
    return lines


def findings(curves: Sequence[Curve]) -> list[str]:
    return [*best_settings(curves), *difference_lines(curves), *unequal_budgets(curves)]


def _holds(curve: Curve, point: Point) -> Callable[[Any], bool]:
    """Make the test of whether a size, or a group, belongs to this point."""
    if curve.by:
        return lambda group: group == point.name
    is_open = point.largest == curve.config.find_task().benchmark.last_size
    return lambda size: point.size <= size and (is_open or size <= point.largest)


def difference_cells(curves: Sequence[Curve]) -> dict[int, str]:
    """For a table of two models with several seeds: the difference at each point, by its `size`."""
    cells = {}
    metric = curves[0].config.metric
    for point in curves[0].points if len(curves) == 2 else ():
        found = _differ(curves, _holds(curves[0], point))(0, 1)
        if found and found.interval:
            difference, low, high = (
                _signed(x, metric) for x in (found.difference, *found.interval)
            )
            cells[point.size] = f"{difference} ({low} to {high})"
    return cells


def _differences(curves: Sequence[Curve]) -> Iterator[dict[str, Any]]:
    whole, beyond = _differ(curves), _differ_beyond_cut_off(curves)
    tests = {point.name: _holds(curve, point) for curve in curves for point in curve.points}
    by_group = {name: _differ(curves, holds) for name, holds in tests.items()}
    for a, b in itertools.combinations(range(len(curves)), 2):
        if found := whole(a, b):
            further = beyond(a, b)
            groups = {name: differ(a, b) for name, differ in by_group.items()}
            yield {"a": curves[a].short, "b": curves[b].short, **found._asdict()} | {
                "beyond_cut_off": further._asdict() if further else None,
                "groups": {name: each._asdict() for name, each in groups.items() if each},
            }


def summary(curves: Sequence[Curve]) -> dict[str, Any]:
    """Give what `report --json` prints, but for the notes."""
    models = []
    for curve in curves:
        keys = "n", curve.config.metric.key, *curve.config.metric.companion_keys
        groups = {
            point.name: {key: point.figure(key) for key in keys} | {"shared": point.is_shared}
            for point in curve.points
        }
        models.append(facts(curve) | {"groups": groups})
    winners = filter(None, map(best, sweeps(curves)))
    return {
        "models": models,
        "differences": list(_differences(curves)),
        "best": [{"name": curve.short, "settings": curve.settings} for curve in winners],
    }


def swept_settings(curves: Sequence[Curve]) -> list[str]:
    """List the settings that a sweep varied, the one with the most values first."""
    values: dict[str, set[Any]] = {}
    for curve in itertools.chain.from_iterable(sweeps(curves)):
        for key, value in curve.settings.items():
            values.setdefault(key, set()).add(value)
    return sorted(values, key=lambda key: -len(values[key]))


def along(curves: Sequence[Curve], setting: str) -> list[Curve]:
    """Redraw the curves with a point for each value of a setting. A model without it is level."""
    known = {curve.runs[0].choices.get(setting) for curve in curves} - {None}
    values = sorted(known, key=by_value)
    lines: dict[str, Curve] = {}
    for curve in curves:
        others = {key: value for key, value in curve.varied.items() if key != setting}
        name = ", ".join(filter(None, [curve.model, _assignments(others)]))
        line = curve._replace(name=name, short=name, runs=[], points=[], by=setting, is_sweep=True)
        line = lines.setdefault(name, line)
        line.runs.extend(curve.runs)
        if (total := curve.total) is None:
            continue
        if (figure := curve.validation(curve.config.metric.key)) is not None:
            total.means["validation"] = figure
        own = curve.runs[0].choices.get(setting)
        line.points.extend(
            total._replace(size=place, largest=place, label=spelt(value))
            for place, value in enumerate(values)
            if own is None or own == value
        )
        line.points.sort(key=lambda point: point.size)
    return list(lines.values())


def tidy(curves: Sequence[Curve], heading: str) -> list[list[Any]]:
    """Give a row for each run and group, under a row of headings. `heading` names the group."""
    settings = dict.fromkeys(key for curve in curves for key in curve.varied)
    rows = []
    for curve in curves:
        for run in curve.runs:
            training = run.results.training
            measures, shared = run.results.measures_by(curve.by)
            for group, measure in measures.items():
                figures = measure.as_json() | {
                    "shared": group in shared,
                    "validation": validation(curve._replace(runs=[run])),
                    "parameters": training.parameters if training else None,
                    "examples_seen": training.examples_seen if training else None,
                    "reads": run.config.reads,
                    "run": run.name,
                }
                chosen = [run.choices.get(key) for key in settings]
                rows.append([curve.model, run.config.seed, *chosen, group, *figures.values()])
    if not rows:
        return []
    taken = {"model", "seed", *figures}
    heading = f"by_{heading}" if heading in taken else heading
    columns = [f"set_{key}" if key in {*taken, heading} else key for key in settings]
    return [["model", "seed", *columns, heading, *figures], *rows]
