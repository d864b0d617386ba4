"""Choosing a sweep's best setting by validation, and drawing a setting along an axis."""

import itertools
from collections.abc import Sequence
from typing import Any

from engine.analysis.comparison import Curve, by_value
from engine.analysis.naming import assignments, spelt
from engine.metrics import ACCURACY


def validation(curve: Curve) -> float | None:
    """Give the mean figure of its checkpoints on validation data: the accuracy, or Pearson's r."""
    return curve.validation(curve.config.metric.validation_keys[0])


def validation_text(curve: Curve) -> str:
    figure = validation(curve)
    if figure is None:
        return "–"
    return f"{figure:.1%}" if curve.config.metric is ACCURACY else f"r {figure:.3f}"


def _ranks(curves: Sequence[Curve]) -> list[tuple[float, float]]:
    """Rank them as a run's checkpoints are ranked. Older results hold only the one figure."""
    ranks = []
    for curve in curves:
        score, loss = curve.validation("score"), curve.validation("loss")
        if score is None or loss is None:
            return [(validation(each) or 0, 0) for each in curves]
        ranks.append(curve.config.objective.rank(score, loss))
    return ranks


def best(curves: Sequence[Curve]) -> Curve | None:
    """Choose by validation data, and never by the test."""
    known = [curve for curve in curves if validation(curve) is not None]
    ranks = _ranks(known)
    return known[ranks.index(max(ranks))] if known else None


def sweeps(curves: Sequence[Curve]) -> list[list[Curve]]:
    """Gather, for each model, the curves that differ in their settings but learn the same data."""
    found: dict[object, list[Curve]] = {}
    for curve in curves:
        config = curve.config
        data = config.data, config.split, config.hold_out, config.max_size, config.max_depth
        if curve.settings:
            found.setdefault((curve.model, data), []).append(curve)
    return [each for each in found.values() if len(each) > 1]


def _tie(sweep: Sequence[Curve], winner: Curve) -> str:
    tied = [curve for curve in sweep if validation(curve) == validation(winner)]
    if len(tied) == 1:
        return ""
    ranks = _ranks(tied)
    how = "the first is named" if ranks.count(max(ranks)) > 1 else "ranked as checkpoints are"
    return f"; a tie of {len(tied)}, {how}"


def best_settings(curves: Sequence[Curve]) -> list[str]:
    return [
        f"Best of {len(sweep)} for {winner.model}, by validation "
        f"({validation_text(winner)}{_tie(sweep, winner)}): {assignments(winner.settings)}."
        for sweep in sweeps(curves)
        if (winner := best(sweep))
    ]


def swept_settings(curves: Sequence[Curve]) -> list[str]:
    """List the settings that a sweep varied, the one with the most values first."""
    values: dict[str, set[Any]] = {}
    for curve in itertools.chain.from_iterable(sweeps(curves)):
        for key, value in curve.settings.items():
            values.setdefault(key, set()).add(value)
    return sorted(values, key=lambda key: -len(values[key]))


def by_setting(curves: Sequence[Curve], setting: str) -> list[Curve]:
    """Redraw the curves with a point for each value of a setting. A model without it is level."""
    all_settings = [curve.config.all_settings() for curve in curves]
    values = sorted({each[setting] for each in all_settings if setting in each}, key=by_value)
    winners = list(map(best, sweeps(curves)))
    lines: dict[str, Curve] = {}
    for curve, settings in zip(curves, all_settings, strict=True):
        others = {key: value for key, value in curve.varied.items() if key != setting}
        name = ", ".join(filter(None, [curve.model, assignments(others)]))
        line = curve._replace(name=name, short=name, runs=[], points=[], by=setting, is_sweep=True)
        line = lines.setdefault(name, line)
        line.runs.extend(curve.runs)
        if (total := curve.total) is None:
            continue
        if (figure := curve.validation(curve.config.metric.key)) is not None:
            total.means["validation"] = figure
        line.points.extend(
            total._replace(size=place, largest=place, label=spelt(value))
            for place, value in enumerate(values)
            if settings.get(setting, value) == value
        )
        line.points.sort(key=lambda point: point.size)
        if setting in settings and any(curve is winner for winner in winners):
            lines[name] = line._replace(best=values.index(settings[setting]))
    return list(lines.values())
