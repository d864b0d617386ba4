"""A comparison as data for other programs: the CSV of means, the tidy CSV, and the JSON."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from engine.analysis.best_setting import best, sweeps, validation
from engine.analysis.comparison import TOTAL, Curve, Point
from engine.analysis.differences import Difference, at_point, beyond_cut_off, outcomes
from engine.data.writing import Rows

_SPLITS = "data", "max_size", "max_depth", "split", "hold_out"


def _record(curve: Curve, point: Point) -> dict[str, object]:
    is_total = point.size == TOTAL
    record: dict[str, object] = {"model": curve.name}
    if curve.by:
        record["group"] = point.name
    else:
        record["size"] = "all" if is_total else point.size
    metric = curve.config.metric
    for key in metric.companion_keys:
        record |= {key: point.means[key], f"{key}_spread": point.spreads[key]}
    record |= {metric.key: point.mean, "spread": point.spread, metric.baseline_key: point.baseline}
    return record | {
        "examples": point.examples,
        "runs": point.runs,
        "largest_size": None if is_total or curve.by else point.largest,
        "cut_off": curve.cut_off,
        "interval_low": point.interval[0],
        "interval_high": point.interval[1],
        "shared": point.is_shared,
        "preset": curve.config.preset,
        "reads": curve.config.reads,
        "tested_on": curve.tested_on,
        "parameters": curve.budget("parameters"),
        "examples_seen": curve.budget("examples_seen"),
        "validation": validation(curve),
    }


def numbers(curves: Sequence[Curve]) -> Rows:
    """Give a row for each point. A bin runs from `size` to `largest_size`."""
    records = [_record(curve, point) for curve in curves for point in curve.columns]
    rows = [
        [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in record.values()]
        for record in records
    ]
    return [list(records[0]), *rows] if records else []


def _varied(curves: Sequence[Curve]) -> list[str]:
    """List the choices that differ within a model, then those that differ between models."""
    values: dict[str, set[Any]] = {}
    for curve in curves:
        splits = {key: getattr(curve.config, key) for key in _SPLITS}
        for key, value in (splits | curve.config.all_settings()).items():
            values.setdefault(key, set()).add(value)
    within = [key for curve in curves for key in curve.varied]
    return list(dict.fromkeys([*within, *(key for key in values if len(values[key]) > 1)]))


def tidy(curves: Sequence[Curve], heading: str) -> list[list[Any]]:
    """Give a row for each run and group, under a row of headings. `heading` names the group."""
    settings = _varied(curves)
    rows = []
    for curve in curves:
        # An empty cell is for a model that lacks the setting.
        nones = {key: "none" for key, value in curve.config.all_settings().items() if value is None}
        for run in curve.runs:
            training = run.results.training
            measures, shared = run.results.measures_by(curve.by)
            chosen = list(map((run.choices | nones).get, settings))
            for group, measure in measures.items():
                figures = measure.as_json() | {
                    "shared": group in shared,
                    "validation": validation(curve._replace(runs=[run])),
                    "parameters": training.parameters if training else None,
                    "examples_seen": training.examples_seen if training else None,
                    "reads": run.config.reads,
                    "run": run.name,
                }
                rows.append([curve.model, run.config.seed, *chosen, group, *figures.values()])
    if not rows:
        return []
    taken = {"model", "seed", *figures}
    heading = f"by_{heading}" if heading in taken else heading
    columns = [f"set_{key}" if key in {*taken, heading} else key for key in settings]
    return [["model", "seed", *columns, heading, *figures], *rows]


def _model(curve: Curve) -> dict[str, Any]:
    metric, total = curve.config.metric, curve.total
    keys = metric.key, *metric.companion_keys
    return {
        "name": curve.short,
        "model": curve.model,
        "settings": curve.varied,
        "seeds": curve.seeds,
        "reads": curve.config.reads,
        "parameters": curve.budget("parameters"),
        "examples_seen": curve.budget("examples_seen"),
        "validation": validation(curve),
        "tested_on": curve.tested_on,
        "n": total.examples if total else 0,
        **{key: total.figure(key) if total else None for key in (*keys, metric.baseline_key)},
        "groups": {
            point.name: {key: point.figure(key) for key in ("n", *keys)}
            | {"shared": point.is_shared}
            for point in curve.points
        },
    }


def _differences(curves: Sequence[Curve]) -> Iterator[dict[str, Any]]:
    gathered = [
        (curve, outcomes(curve.runs), {p.name: at_point(curve, p) for p in curve.points})
        for curve in curves
    ]
    for (a, whole_a, groups_a), (b, whole_b, groups_b) in itertools.combinations(gathered, 2):
        if found := Difference.of(whole_a, whole_b):
            further = beyond_cut_off(a, b)
            groups = {name: Difference.of(groups_a[name], groups_b.get(name)) for name in groups_a}
            yield {"a": a.short, "b": b.short, **found._asdict()} | {
                "beyond_cut_off": further._asdict() if further else None,
                "groups": {name: each._asdict() for name, each in groups.items() if each},
            }


def summary(curves: Sequence[Curve]) -> dict[str, Any]:
    """Give what `report --json` prints, but for the notes."""
    winners = filter(None, map(best, sweeps(curves)))
    return {
        "models": list(map(_model, curves)),
        "differences": list(_differences(curves)),
        "best": [{"name": curve.short, "settings": curve.settings} for curve in winners],
    }
