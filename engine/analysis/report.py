"""The table of a comparison, for the Results tab and for `treelens report`."""

import math
from collections.abc import Iterable, Sequence

from engine.analysis.best_setting import validation_text
from engine.analysis.comparison import TOTAL, Curve, Point
from engine.analysis.findings import difference_cells, findings
from engine.analysis.records import numbers
from engine.data.writing import Rows, csv_text, latex_text
from engine.runs.results import SHARED_MARK, SHARED_REMARK


def _is_beyond_cut_off(curve: Curve, point: Point) -> bool:
    return curve.cut_off is not None and point.size > curve.cut_off


def _lacks_runs(curve: Curve, point: Point) -> bool:
    return point.runs < len(curve.runs)


def figures(curve: Curve, point: Point) -> dict[str, str]:
    """Write a point's figures by their names, each with its spread over the runs."""
    return curve.config.metric.cells(point.means, point.spreads if point.runs > 1 else None)


def _marks(curve: Curve, point: Point) -> set[str]:
    marks = {"†": _is_beyond_cut_off(curve, point), SHARED_MARK: point.is_shared}
    return {mark for mark, holds in marks.items() if holds}


def _place(point: Point) -> float:
    return math.inf if point.size == TOTAL else point.size


def printed(curves: Sequence[Curve]) -> Rows:
    """Give a column for each size. What all curves have in common there is said only once."""
    labels: dict[float, str] = {}
    common_marks: dict[float, set[str]] = {}
    for curve in curves:
        for point in curve.columns:
            place, marks = _place(point), _marks(curve, point)
            common_marks[place] = common_marks.get(place, marks) & marks
            labels[place] = point.name + "".join(sorted(common_marks[place]))

    def row(name: str, cells: dict[float, str]) -> list[str]:
        return [name, *(cells.get(place, "") for place in sorted(labels))]

    metric = curves[0].config.metric
    scores, facts = [], []
    for curve in curves:
        points = {_place(point): point for point in curve.columns}
        by_figure: dict[str, dict[float, str]] = {}
        for place, point in points.items():
            own = "".join(sorted(_marks(curve, point) - common_marks[place]))
            for name, text in figures(curve, point).items():
                heading = f"{curve.name}: {name}" if metric.companion_keys else curve.name
                by_figure.setdefault(heading, {})[place] = (
                    text + "*" * _lacks_runs(curve, point) + own
                )
        scores.append([row(heading, cells) for heading, cells in by_figure.items()])
        baselines = {at: metric.baseline_cell(p.baseline) for at, p in points.items()}
        baseline = row(metric.baseline_key.capitalize(), baselines)
        examples = row("Examples", {at: f"{p.examples:,}" for at, p in points.items()})
        # Among the examples of one label, the majority is always right.
        facts.append([examples] if curve.by == "label" else [baseline, examples])

    axis = curves[0].axis
    rows = [row(axis[0].upper() + axis[1:], labels)]
    is_one_test = all(each == facts[0] for each in facts)
    for own_scores, own_facts in zip(scores, facts, strict=True):
        rows += own_scores if is_one_test else own_scores + own_facts
    if len(curves) == 2 and (cells := difference_cells(*curves)):
        heading = f"{curves[0].short} minus {curves[1].short} (95% interval)"
        rows.append(row(heading, {float(at): cells[at] for at in cells}))
    return rows + facts[0] if is_one_test else rows


def _by_curve(curves: Sequence[Curve], facts: Iterable[str]) -> str:
    """Give a fact once if it holds for all, and otherwise name the models that each holds for."""
    pairs = list(zip(curves, facts, strict=True))
    names: dict[str, dict[str, None]] = {}
    for curve, fact in pairs:
        is_of_model = all(its == fact for other, its in pairs if other.model == curve.model)
        names.setdefault(fact, {})[curve.model if is_of_model else curve.short] = None
    if len(names) == 1:
        return next(iter(names))
    return "; ".join(f"{fact} for {', '.join(each)}" for fact, each in names.items() if fact)


def _mean_percent(shares: Iterable[float | None]) -> str:
    known = [share for share in shares if share is not None]
    return f"{sum(known) / len(known):.1%}" if known else ""


def _both_cut_offs(curve: Curve) -> str:
    config, task = curve.config, curve.config.find_task()
    if config.max_depth is None or config.max_size is None or task.size_is_depth:
        return ""
    return f"depth {config.max_depth} and {config.max_size} {task.size_name}"


def about(curves: Sequence[Curve]) -> list[str]:
    """Say what the models were tested on and what they read, for every form of a report."""
    lines = [
        f"Tested on {_by_curve(curves, (curve.tested_on for curve in curves))}.",
        f"Given as input: {_by_curve(curves, (curve.config.reads for curve in curves))}.",
    ]
    if any(cut_offs := list(map(_both_cut_offs, curves))):  # an axis can mark only one of them
        lines.append(f"Training had two cut-offs: {_by_curve(curves, cut_offs)}.")
    unknown = [_mean_percent(run.results.unknown_words for run in c.runs) for c in curves]
    parse_f1 = [_mean_percent(run.results.parse_f1 for run in c.runs) for c in curves]
    by_heading = {"Unknown words": unknown, "Match with the true trees (parse F1)": parse_f1}
    for heading, shares in by_heading.items():
        if any(shares):
            lines.append(f"{heading}: {_by_curve(curves, shares)}.")
    if any(point.is_shared for curve in curves for point in curve.points):
        lines.append(SHARED_REMARK)
    if only_totals := [curve.name for curve in curves if not curve.points]:
        lines.append(
            f"Only totals are stored for {', '.join(only_totals)}: `report --data` tests by size."
        )
    return lines


def remark(curves: Sequence[Curve]) -> str:
    """Say how to read the printed table."""
    metric = curves[0].config.metric
    text = metric.caption
    if any(len(curve.runs) > 1 for curve in curves):
        text += ", mean ± standard deviation"
    if any(_is_beyond_cut_off(curve, point) for curve in curves for point in curve.points):
        cut_offs = {curve.cut_off for curve in curves}
        text += ". † Beyond the cut-off"
        if len(cut_offs) == 1:
            text += f" of {cut_offs.pop()}"
    lines = [f"{text}."]
    if metric.baseline_remark:
        lines.append(metric.baseline_remark)
    if any(curve.tests_differ for curve in curves):
        baseline = metric.baseline_key.capitalize()
        lines.append(f"The seeds' test sets differ, so {baseline} and Examples are rounded means.")
    if any(_lacks_runs(curve, point) for curve in curves for point in curve.points):
        lines.append("* From only some of the runs: the others had no such test.")
    return "\n".join([*lines, *about(curves)])


def models(curves: Sequence[Curve]) -> Rows:
    """Give a row for each model: what went into it, and its figures on validation and test."""
    rows = [["Model", "Seeds", "Reads", "Parameters", "Examples seen", "Validation", "Test"]]
    for curve in curves:
        counts = len(curve.seeds), curve.budget("parameters"), curve.budget("examples_seen")
        seeds, *budgets = ("–" if count is None else f"{count:,}" for count in counts)
        test = curve.config.metric.brief(curve.total.means) if curve.total else "–"
        validation = validation_text(curve)
        rows.append([curve.short, seeds, curve.config.reads, *budgets, validation, test])
    return rows


def _budgets(curves: Sequence[Curve]) -> list[str]:
    """Put the columns of `models` that the remark lacks into sentences."""
    _, _, _, *columns = zip(*models(curves), strict=True)
    return [
        f"{heading}: {_by_curve(curves, cells)}."
        for heading, *cells in columns
        if set(cells) != {"–"}
    ]


def notes(curves: Sequence[Curve]) -> list[str]:
    """Gather the notes of the runs' tests. One that holds for only some curves names them."""
    names: dict[str, list[str]] = {}
    for curve in curves:
        for note in dict.fromkeys(note for run in curve.runs for note in run.results.notes):
            names.setdefault(note, []).append(curve.name)
    return [
        note if len(each) == len(curves) else f"{note} (For {', '.join(each)}.)"
        for note, each in names.items()
    ]


def table_bytes(curves: Sequence[Curve], suffix: str) -> bytes:
    """Write the table as .tex, or else as .csv."""
    if suffix != ".tex":
        return csv_text(numbers(curves)).encode("utf-8", "replace")
    lines = [remark(curves), *_budgets(curves), *notes(curves)]
    # The findings on many pairs would bury the table, so they are comments, to quote from.
    footnote, comments = (
        (lines + findings(curves), []) if len(curves) < 3 else (lines, findings(curves))
    )
    return latex_text(printed(curves), "\n".join(footnote), comments).encode("utf-8", "replace")
