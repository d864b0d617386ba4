"""Accuracy by size: means, bands, the cut-off, the majority line and published rows."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QCoreApplication, QEvent, QLineF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QTransform
from PySide6.QtWidgets import QWidget

from engine.analysis.comparison import Curve, unlike_published
from engine.errors import counted
from engine.tasks.base import Task
from explorer.figures.export import Drawing, picture_bytes
from explorer.scenes.ink import Ink
from explorer.scenes.layout import columns, cut
from explorer.state.document import Document
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import row
from explorer.widgets.plots import Plot, pen

_SYMBOLS = "o", "s", "t1", "d", "t", "p", "x"  # so that colour is not the only sign
_LEGEND_WIDTH = 176
_PAPER_SIZE = QSize(720, 420)  # of the plot in an export, whatever the window's shape


class _Key(NamedTuple):
    """How a line looks, on the plot and in the legend."""

    name: str
    colour: str
    style: Qt.PenStyle
    symbol: str | None = None


def _initials(name: str) -> str:
    words = name.split()
    return name if len(words) == 1 else "".join(word[0] for word in words)


def _majority_by_size(curve: Curve) -> dict[float, float]:
    """Rounded, so that a mean over several runs equals the share in one."""
    return {point.middle: round(point.majority, 9) for point in curve.points}


class Chart(QWidget):
    point_clicked = Signal(int, int)  # the curve's number, and the point's

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.curves: list[Curve] = []
        self.with_published = False
        self._keys: list[_Key] = []
        self.plot = Plot(document, "Accuracy by size")
        self.legend = Canvas(document, "Legend", self._paint_legend)
        self.setLayout(row((self.plot, 1), self.legend))
        document.look_changed.connect(self.draw)

    def draw(self) -> None:
        task = self.curves[0].config.find_task() if self.curves else self.document.task
        self._keys = []
        self.plot.start_again(task.size_heading or task.size_name, "accuracy, %")
        if self.curves:
            self._set_axes()
            for number, curve in enumerate(self.curves):
                self._add_curve(number, curve)
            self._add_majority()
            if self.with_published:
                self._add_published(task)
            self._add_cut_offs()
        self.legend.setFixedWidth(round(_LEGEND_WIDTH * self.document.scale))
        self.legend.update()

    def _set_axes(self) -> None:
        points = [point for curve in self.curves for point in curve.points]
        ticks = sorted({(point.middle, point.label) for point in points})
        self.plot.getAxis("bottom").setTicks([ticks])
        margin = max(0.3, (ticks[-1][0] - ticks[0][0]) / 25)
        self.plot.setXRange(ticks[0][0] - margin, ticks[-1][0] + margin, padding=0.01)
        lowest = min(min(point.mean - point.spread, point.majority) for point in points)
        self.plot.setYRange(max(0, 100 * lowest - 6), 101)

    def _add_line(self, key: _Key, accuracies: Mapping[Any, float]) -> Any:
        self._keys.append(key)
        is_ours = key.style == Qt.PenStyle.SolidLine
        return self.plot.add_curve(
            list(accuracies),
            [100 * accuracy for accuracy in accuracies.values()],
            pen=pen(key.colour, 2 if is_ours else 1.3, key.style),
            symbol=key.symbol,
            symbolSize=8 if is_ours else 6,
            symbolPen=None,
            symbolBrush=key.colour,
        )

    def _add_curve(self, number: int, curve: Curve) -> None:
        colours = self.document.theme.series
        lap, place = divmod(number, len(colours))
        symbol = _SYMBOLS[(number + lap) % len(_SYMBOLS)]  # a colour used again gets a new symbol
        key = _Key(curve.name, colours[place], Qt.PenStyle.SolidLine, symbol)
        points = {point.middle: point for point in curve.points}

        def clicked(_: Any, spots: Any, __: Any) -> None:
            self.point_clicked.emit(number, spots[0].index())

        def tip(x: float, y: float, data: Any) -> str:
            point = points[x]
            counts = f"{counted(point.examples, 'example')}, {counted(point.runs, 'run')}"
            return f"{y:.1f}% ± {100 * point.spread:.1f} on {counts}"

        if len(curve.runs) > 1:
            self._add_band(curve, key.colour)
        line = self._add_line(key, {size: point.mean for size, point in points.items()})
        line.sigPointsClicked.connect(clicked)
        line.scatter.opts.update(hoverable=True, tip=tip)

    def _add_band(self, curve: Curve, colour: str) -> None:
        sizes = np.array([point.middle for point in curve.points])
        means = np.array([point.mean for point in curve.points])
        spreads = np.array([point.spread for point in curve.points])
        lower = pg.PlotCurveItem(sizes, 100 * (means - spreads).clip(0, 1))
        upper = pg.PlotCurveItem(sizes, 100 * (means + spreads).clip(0, 1))
        wash = QColor(colour)
        wash.setAlpha(55)
        self.plot.addItem(pg.FillBetweenItem(lower, upper, brush=wash))

    def _add_majority(self) -> None:
        """The accuracy of always giving the commonest label, if all curves share their data."""
        majorities = [_majority_by_size(curve) for curve in self.curves]
        if all(other == majorities[0] for other in majorities):
            key = _Key("majority", self.document.theme.muted, Qt.PenStyle.DashLine)
            self._add_line(key, majorities[0])

    def _add_published(self, task: Task) -> None:
        colour = self.document.theme.faint
        symbols = itertools.cycle(_SYMBOLS)
        for name, accuracies in task.benchmark.published.items():
            key = _Key(f"{_initials(name)}, published", colour, Qt.PenStyle.DotLine, next(symbols))
            self._add_line(key, accuracies)

    def _add_cut_offs(self) -> None:
        theme = self.document.theme
        placing = dict(color=theme.muted, position=0.07, anchors=[(1, 0.5), (1, 0.5)])
        largest_tested = max(curve.points[-1].largest for curve in self.curves)
        for cut_off in {curve.config.max_size for curve in self.curves}:
            if cut_off is not None and cut_off < largest_tested:
                self.plot.addLine(
                    x=cut_off + 0.5, pen=pen(theme.faint), label="cut-off", labelOpts=placing
                )

    def _paint_legend(self, ink: Ink, area: QRectF) -> None:
        pitch = max(13, min(19, area.height() / max(1, len(self._keys))))
        for name, colour, style, symbol in self._keys:
            band = cut(area, pitch)
            middle = band.center().y()
            ink.painter.setPen(pen(colour, 1.6, style))
            ink.painter.drawLine(QLineF(band.left(), middle, band.left() + 22, middle))
            if symbol:
                unit_shape = pg.graphicsItems.ScatterPlotItem.Symbols[symbol]
                into_place = QTransform().translate(band.left() + 11, middle).scale(8, 8)
                ink.painter.fillPath(into_place.map(unit_shape), QColor(colour))
            ink.text(band.adjusted(27, 0, 0, 0), name, size=11)

    def figure(self) -> Drawing:
        legend_width = max((7 * len(key.name) + 30 for key in self._keys), default=0)
        has_bands = any(len(curve.runs) > 1 for curve in self.curves)
        hint = "bands: one standard deviation over seeds" if has_bands else ""

        def paint_card(ink: Ink, card: QRectF) -> None:
            plot, legend = columns(ink.card(card, "Accuracy by size", hint), 0, legend_width)
            self.plot.paint_into(ink, plot, _PAPER_SIZE)
            self._paint_legend(ink, legend)

        def paint(ink: Ink, area: QRectF) -> None:
            ink.panel("accuracy by size", area, paint_card)

        return Drawing(paint, _PAPER_SIZE + QSize(58 + legend_width, 60), self.document.theme)


def chart_bytes(curves: Sequence[Curve], suffix: str) -> bytes:
    """The exported figure, with no window."""
    owner = QWidget()
    chart = Chart(Document(owner))
    chart.setParent(owner)
    chart.curves = list(curves)
    chart.with_published = unlike_published(curves) is None
    chart.draw()
    owner.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    owner.show()  # a plot is only laid out once it is shown
    try:
        return picture_bytes(chart.figure(), suffix)
    finally:
        owner.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
