"""The table of a comparison, for the Results tab and for `treelens report`."""

import statistics
from collections.abc import Sequence

from engine.analysis.comparison import Curve, Point
from engine.data.writing import Rows, csv_text, latex_text

_HEADINGS = "model size accuracy spread majority examples runs largest_size cut_off".split()


def numbers(curves: Sequence[Curve]) -> Rows:
    """A row for each point. A bin runs from `size` to `largest_size`."""
    rows: list[Sequence[object]] = [_HEADINGS]
    for curve in curves:
        for point in curve.points:
            scores = point.mean, point.spread, point.majority, point.examples, point.runs
            rows.append([curve.name, point.size, *scores, point.largest, curve.config.max_size])
    return rows


def _is_beyond_cut_off(curve: Curve, point: Point) -> bool:
    return curve.config.max_size is not None and point.size > curve.config.max_size


def _lacks_runs(curve: Curve, point: Point) -> bool:
    return point.runs < len(curve.runs)


def _accuracy(curve: Curve, point: Point) -> str:
    spread = f" ± {100 * point.spread:.1f}" if point.runs > 1 else ""
    mark = "*" if _lacks_runs(curve, point) else ""
    return f"{100 * point.mean:.1f}{spread}{mark}"


def printed(curves: Sequence[Curve]) -> Rows:
    """A column for each size. Counts and majorities are given once if every curve shares them."""
    labels = {point.size: point.label for curve in curves for point in curve.points}
    sizes = sorted(labels)

    def row(name: str, cells: dict[int, str]) -> list[str]:
        return [name, *(cells.get(size, "") for size in sizes)]

    has_one_cut_off = len({curve.config.max_size for curve in curves}) == 1
    accuracies, facts = [], []
    for curve in curves:
        cells = {point.size: _accuracy(curve, point) for point in curve.points}
        for point in curve.points:
            if not _is_beyond_cut_off(curve, point):
                continue
            if has_one_cut_off:  # mark the column's heading, and not each cell
                labels[point.size] = point.label + "†"
            else:
                cells[point.size] += "†"
        accuracies.append(row(curve.name, cells))
        majority = row("Majority", {p.size: f"{100 * p.majority:.1f}" for p in curve.points})
        examples = row("Examples", {p.size: f"{p.examples:,}" for p in curve.points})
        facts.append([majority, examples])

    task = curves[0].config.find_task()
    rows = [row((task.size_heading or task.size_name).capitalize(), labels)]
    if all(each == facts[0] for each in facts):
        return [*rows, *accuracies, *facts[0]]
    for accuracy, own_facts in zip(accuracies, facts, strict=True):
        rows += [accuracy, *own_facts]
    return rows


def _mean_and_spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "undefined"
    spread = f" ± {statistics.stdev(known):.2g}" if len(known) > 1 else ""
    return f"{statistics.mean(known):.4g}{spread}"


def _numeric_scores(curve: Curve) -> str:
    """Of a model that predicts numbers, over all sizes."""
    pearson = _mean_and_spread([run.results.pearson for run in curve.runs])
    error = _mean_and_spread([run.results.squared_error for run in curve.runs])
    return f"{curve.name}: Pearson's r {pearson}; MSE {error}."


def remark(curves: Sequence[Curve]) -> str:
    """How to read the printed table, and the scores that have no place in it."""
    text = "Accuracy in %"
    if any(len(curve.runs) > 1 for curve in curves):
        text += ", mean ± standard deviation"
    if any(_is_beyond_cut_off(curve, point) for curve in curves for point in curve.points):
        cut_offs = {curve.config.max_size for curve in curves}
        text += ". † Beyond the cut-off"
        if len(cut_offs) == 1:
            text += f" of {cut_offs.pop()}"
    lines = [f"{text}."]
    if any(curve.tests_differ for curve in curves):
        lines.append("The seeds' test sets differ, so Majority and Examples are rounded means.")
    if any(_lacks_runs(curve, point) for curve in curves for point in curve.points):
        lines.append("* From only some of the runs: the others had no test of this size.")
    lines += [_numeric_scores(curve) for curve in curves if curve.config.is_numeric]
    return "\n".join(lines)


def table_bytes(curves: Sequence[Curve], suffix: str) -> bytes:
    """As .tex, or else as .csv."""
    if suffix == ".tex":
        return latex_text(printed(curves), remark(curves)).encode("utf-8", "replace")
    return csv_text(numbers(curves)).encode("utf-8", "replace")
