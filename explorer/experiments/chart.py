"""Accuracy or error by size, with its uncertainty, the baseline, the cut-off and published rows."""

import html
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPen, QTransform
from PySide6.QtWidgets import QWidget

from engine.analysis import report
from engine.analysis.comparison import Curve, Point
from engine.errors import counted
from engine.metrics import ACCURACY, Metric, number_text
from engine.runs.task_presets import presets_for
from engine.tasks.base import Task
from explorer.draw.export import Drawing
from explorer.draw.layout import columns, cut
from explorer.draw.painter import Painter, Panel
from explorer.draw.theme import Theme
from explorer.experiments import losses
from explorer.experiments.plots import Plot, caption_height, caption_metrics, paint_caption, pen
from explorer.state.document import Document
from explorer.ui.canvas import Canvas
from explorer.ui.controls import row

# One for each colour, so that colour is not the only sign.
SYMBOLS = "o", "s", "t1", "d", "t", "p", "x", "star", "t2", "h", "t3", "+"
_MORE_COLOURS = "#a8674d", "#e0218a", "#7a9a01", "#0f9fb5"  # which suit both themes
_FIRST = "tree-rnn", "lstm", "transformer"  # compared most often, so they differ most in colour

ACCURACY_BY_SIZE_PANEL = Panel(
    "accuracy by size",
    "The share of test examples that each model gets right as they grow or, for numbers, its mean "
    "squared error; no model was trained to the right of the cut-off. A bar is where the true "
    "figure probably lies, and a hollow point means that training may hold those examples. "
    "Running text has no sizes, so it gets its loss, and its perplexity: among how many "
    "characters the model seems to guess.",
)

_NARROWEST_LEGEND = 120
_WIDEST_LEGEND = 270  # on screen; a file has room for any name
_PAPER_SIZE = QSize(720, 420)  # of the plot in an export, whatever the window's shape


def colours(theme: Theme) -> tuple[str, ...]:
    return *theme.series, *_MORE_COLOURS


class Slots:
    """Gives each curve a number among the colours, which it keeps from chart to chart.

    Only when a task has had more curves than there are colours can two with one number meet.
    One of them then moves.
    """

    def __init__(self) -> None:
        self._by_task: dict[str, dict[str, int]] = defaultdict(dict)  # by the curve's key

    def of(self, curves: Sequence[Curve]) -> list[int]:
        shown: dict[str, int] = {}
        for curve in sorted(curves, key=lambda each: each.key not in self._known(each)):
            known = self._known(curve)
            if curve.key not in known or known[curve.key] in shown.values():
                known[curve.key] = self._free_slot(curve, list(shown.values()))
            shown[curve.key] = known[curve.key]
        return [shown[curve.key] for curve in curves]

    def _known(self, curve: Curve) -> dict[str, int]:
        return self._by_task[curve.config.task]

    def _free_slot(self, curve: Curve, shown: list[int]) -> int:
        """Pick the preset's usual colour if it is free, so that separate reports agree."""
        presets = sorted(presets_for(curve.config.find_task()), key=lambda name: name not in _FIRST)
        usual = presets.index(curve.config.preset)
        uses = Counter(self._known(curve).values())
        slots = [(usual + step) % len(SYMBOLS) for step in range(len(SYMBOLS))]
        return min(slots, key=lambda slot: (shown.count(slot), uses[slot]))


class _Key(NamedTuple):
    """How a line looks, on the plot and in the legend."""

    name: str
    colour: str
    style: Qt.PenStyle
    symbol: str | None = None
    total: str = ""  # the figures of its whole test


def initials(name: str) -> str:
    words = name.split()
    return name if len(words) == 1 else "".join(word[0] for word in words)


def _baseline_by_size(curve: Curve) -> dict[float, float]:
    """Rounded, so that a mean over several runs equals the figure of one."""
    return {point.middle: float(f"{point.baseline:.9g}") for point in curve.points}


def _figures(curve: Curve, point: Point) -> str:
    figures = report.figures(curve, point)
    if "accuracy" in figures:
        return f"{figures['accuracy']}%"
    return ", ".join(f"{name} {text}" for name, text in figures.items())


class Chart(QWidget):
    point_clicked = Signal(int, int)  # the curve's number, and the point's

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.curves: list[Curve] = []
        self.with_published = False
        self._keys: list[_Key] = []
        self._slots = Slots()
        self.plot = Plot(document, "Accuracy by size")
        self.legend = Canvas(document, "Legend", self._paint_legend)
        self.losses = Canvas(document, "Losses", self._paint_losses)
        self.losses.hide()
        self.setLayout(row((self.plot, 1), self.legend, (self.losses, 1)))
        document.appearance_changed.connect(self.draw)

    @property
    def measure(self) -> Metric:
        """Give the metric of the curves. Runs with different ones are never drawn together."""
        return self.curves[0].config.metric if self.curves else ACCURACY

    @property
    def is_of_text(self) -> bool:
        return bool(self.curves) and self.curves[0].config.objective.causal

    @property
    def title(self) -> str:
        if self.is_of_text:
            return losses.TITLE
        return f"{self.measure.name} by {(self.curves and self.curves[0].by) or 'size'}"

    @property
    def hint(self) -> str:
        """Say what the marks round a point mean."""
        if self.is_of_text:
            return losses.HINT
        has_bands = any(len(curve.runs) > 1 for curve in self.curves)
        bars = f"bars: {self.measure.interval_name}"
        return bars + has_bands * "; bands: spread over seeds (1 SD)"

    @property
    def caption(self) -> str:
        """Say all that belongs with the figures, on screen and in a file alike."""
        if not self.curves:
            return ""
        lines = [*report.about(self.curves), *report.notes(self.curves)]
        return " ".join(sorted(lines, key=lambda line: not line.startswith("Warning")))

    def _paint_losses(self, painter: Painter, area: QRectF) -> None:
        if self.is_of_text:
            of_curves = [key.colour for key in self._keys[: len(self.curves)]]
            losses.paint_losses(painter, area, losses.losses_of(self.curves), of_curves)

    def draw(self) -> None:
        self.plot.setVisible(not self.is_of_text)
        self.legend.setVisible(not self.is_of_text)
        self.losses.setVisible(self.is_of_text)
        self.losses.update()
        task = self.curves[0].config.find_task() if self.curves else self.document.task
        by = self.curves[0].by if self.curves else ""
        axis = self.curves[0].axis if by else f"size of the input ({task.size_name})"
        self._keys = []
        self.plot.start_again(html.escape(axis), self.measure.axis)
        for number, slot in enumerate(self._slots.of(self.curves)):
            self._add_curve(number, slot)
        points = [point for curve in self.curves for point in curve.points]
        for side in ("left", "bottom"):  # or an empty plot would keep the last one's numbers
            self.plot.getAxis(side).setTicks(None if points else [])
        if points:
            self._set_axes(points)
            self._add_baseline()
            if self.with_published:
                self._add_published(task)
            self._add_cut_offs(max(point.largest for point in points))
        self.legend.setFixedWidth(
            round(min(self._legend_width, _WIDEST_LEGEND) * self.document.scale)
        )
        self.legend.update()

    def _set_axes(self, points: list[Point]) -> None:
        # Sorted, a label with a mark comes after the same one without, and so wins.
        ticks = list(dict(sorted((point.middle, point.label) for point in points)).items())
        self.plot.getAxis("bottom").setTicks([ticks])
        margin = max(0.3, (ticks[-1][0] - ticks[0][0]) / 25)
        self.plot.setXRange(ticks[0][0] - margin, ticks[-1][0] + margin, padding=0.01)
        if self.measure.ceiling is None:  # a wide bar would flatten the rest, so it may run off
            highest = max(max(point.mean + point.spread, point.baseline) for point in points)
            self.plot.setYRange(0, 1.15 * highest or 1)
        else:
            lowest = min(min(p.mean - p.spread, p.baseline, p.interval[0]) for p in points)
            self.plot.setYRange(max(0, 100 * lowest - 6), 101)

    def _add_line(self, key: _Key, values: Mapping[Any, float], **dots: Any) -> Any:
        self._keys.append(key)
        is_ours = key.style == Qt.PenStyle.SolidLine
        return self.plot.add_curve(
            list(values),
            [self.measure.scale * value for value in values.values()],
            pen=pen(key.colour, 2 if is_ours else 1.3, key.style),
            symbol=key.symbol,
            symbolSize=8 if is_ours else 6,
            **(dots or dict(symbolPen=None, symbolBrush=key.colour)),
        )

    def _add_curve(self, number: int, slot: int) -> None:
        curve, theme = self.curves[number], self.document.theme
        total = f"{_figures(curve, curve.total)} in all" if curve.total else ""
        key = _Key(curve.name, colours(theme)[slot], Qt.PenStyle.SolidLine, SYMBOLS[slot], total)
        points = {point.middle: point for point in curve.points}
        if not points:
            return self._keys.append(key)

        def clicked(_: Any, hotspots: Any, __: Any) -> None:
            self.point_clicked.emit(number, hotspots[0].index())

        def tip(x: float, y: float, data: Any) -> str:
            point = points[x]
            low, high = (number_text(self.measure.scale * end, ".3g") for end in point.interval)
            counts = f"{counted(point.examples, 'example')}, {counted(point.runs, 'run')}"
            return f"{_figures(curve, point)} on {counts}; 95% interval {low} to {high}"

        self._add_uncertainty(curve, key.colour)
        fills = [theme.card if point.is_shared else key.colour for point in curve.points]
        means = {size: point.mean for size, point in points.items()}
        line = self._add_line(key, means, symbolPen=pen(key.colour), symbolBrush=fills)
        line.sigPointsClicked.connect(clicked)
        line.scatter.opts.update(hoverable=True, tip=tip)

    def _add_uncertainty(self, curve: Curve, colour: str) -> None:
        """Draw a bar for the luck of the test's examples, and a band for that of the seeds."""
        sizes = np.array([point.middle for point in curve.points])
        ends = self.measure.scale * np.array(
            [point.interval for point in curve.points]
        )  # (points, 2)
        wash = QColor(colour)
        wash.setAlpha(150)
        bars = dict(pen=pg.mkPen(wash, width=1.3), connect="pairs", antialias=True)
        self.plot.addItem(pg.PlotCurveItem(sizes.repeat(2), ends.ravel(), **bars))
        if len(curve.runs) > 1:
            means = np.array([point.mean for point in curve.points])
            spreads = np.array([point.spread for point in curve.points])
            ceiling = self.measure.ceiling
            lower = pg.PlotCurveItem(sizes, self.measure.scale * (means - spreads).clip(0, ceiling))
            upper = pg.PlotCurveItem(sizes, self.measure.scale * (means + spreads).clip(0, ceiling))
            wash.setAlpha(55)
            self.plot.addItem(pg.FillBetweenItem(lower, upper, brush=wash))

    def _add_baseline(self) -> None:
        """Draw how a model that ignores its input would do, if all curves share their data."""
        baselines = [_baseline_by_size(curve) for curve in self.curves]
        if all(other == baselines[0] for other in baselines):
            name = "commonest answer" if self.measure is ACCURACY else self.measure.baseline_name
            values = baselines[0]
            if len(values) == 1:  # a line needs two ends
                values = {size + end: y for size, y in values.items() for end in (-0.25, 0.25)}
            self._add_line(_Key(name, self.document.theme.muted, Qt.PenStyle.DashLine), values)

    def _add_published(self, task: Task) -> None:
        colour = self.document.theme.faint
        symbols = itertools.cycle(SYMBOLS)
        for name, accuracies in task.benchmark.published.items():
            key = _Key(f"{initials(name)}, published", colour, Qt.PenStyle.DotLine, next(symbols))
            self._add_line(key, accuracies)

    def _add_cut_offs(self, largest_tested: int) -> None:
        theme = self.document.theme
        placing = dict(color=theme.muted, position=0.07, anchors=[(1, 0.5), (1, 0.5)])
        for cut_off in {curve.cut_off for curve in self.curves}:
            if cut_off is not None and cut_off < largest_tested:
                self.plot.addLine(
                    x=cut_off + 0.5,
                    pen=pen(theme.faint),
                    label="training cut-off",
                    labelOpts=placing,
                )

    @property
    def _legend_width(self) -> int:
        texts = [text for key in self._keys for text in (key.name, key.total)]
        widest = max(map(caption_metrics().horizontalAdvance, texts), default=0)
        return max(_NARROWEST_LEGEND, 30 + math.ceil(widest))

    def _paint_legend(self, painter: Painter, area: QRectF) -> None:
        # On screen, the table of runs has the accuracy.
        has_totals = self.measure is not ACCURACY or not painter.on_screen
        lines = sum(2 if key.total and has_totals else 1 for key in self._keys)
        pitch = max(12, min(19, area.height() / max(1, lines)))
        for name, colour, style, symbol, total in self._keys:
            band = cut(area, pitch)
            middle = band.center().y()
            painter.qt.setPen(QPen(QColor(colour), max(1.6, painter.thinnest_line), style))
            painter.qt.drawLine(QLineF(band.left(), middle, band.left() + 22, middle))
            if symbol:
                unit_shape = pg.graphicsItems.ScatterPlotItem.Symbols[symbol]
                into_place = QTransform().translate(band.left() + 11, middle).scale(8, 8)
                painter.qt.fillPath(into_place.map(unit_shape), QColor(colour))
            # The names of a sweep's runs differ at their ends.
            name = caption_metrics().elidedText(
                name, Qt.TextElideMode.ElideMiddle, band.width() - 27
            )
            painter.text(band.adjusted(27, 0, 0, 0), name, size=11)
            if total and has_totals:
                painter.caption(cut(area, pitch).adjusted(27, -3, 0, -3), total)

    def figure(self) -> Drawing:
        legend_width, caption = self._legend_width, self.caption
        size = _PAPER_SIZE + QSize(58 + legend_width, 60)
        if self.is_of_text:
            size.setHeight(60 + 34 * (len(self.curves) + 2))

        def paint_card(painter: Painter, card: QRectF) -> None:
            inside = painter.card(card, self.title, self.hint)
            paint_caption(painter, inside, caption)
            if self.is_of_text:
                return self._paint_losses(painter, inside)
            plot, legend = columns(inside, 0, legend_width)
            self.plot.paint_into(painter, plot, _PAPER_SIZE)
            self._paint_legend(painter, legend)

        def paint(painter: Painter, area: QRectF) -> None:
            painter.panel(ACCURACY_BY_SIZE_PANEL, area, paint_card)

        size += QSize(0, caption_height(caption, size.width() - 48))
        return Drawing(paint, size, self.document.theme)
