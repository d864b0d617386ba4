"""Accuracy by size: means, bands, the cut-off, the majority line and published rows."""

import itertools
import math
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QTransform
from PySide6.QtWidgets import QWidget

from engine.analysis.comparison import Curve
from engine.tasks import get_task
from explorer.figures.export import Figure
from explorer.scenes.ink import Ink, columns, cut
from explorer.state.document import Document
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import row
from explorer.widgets.plots import Plot, pen, pg

_SYMBOLS = "o", "s", "t1", "d", "t", "p", "x"  # so that colour is not the only sign
_LEGEND_WIDTH = 176
Key = tuple[str, str, Qt.PenStyle, str | None]  # name, colour, line and symbol


class Chart(QWidget):
    point_clicked = Signal(int, int)  # the curve's number, and the size

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document, self.plot = document, Plot(document, "Accuracy by size")
        self.curves: list[Curve] = []
        self.with_published = True
        self._keys: list[Key] = []
        self.legend = Canvas(document, "Legend", self._paint_legend)
        self.setLayout(row((self.plot, 1), self.legend))
        document.look_changed.connect(self.draw)

    def draw(self) -> None:
        theme, plot, self._keys = self.document.theme, self.plot, []
        task = get_task(self.curves[0].config.task) if self.curves else self.document.task
        plot.start_again(task.size_name, "accuracy, %")
        self.legend.setFixedWidth(round(_LEGEND_WIDTH * self.document.scale))
        for number, curve in enumerate(self.curves):
            self._curve(number, curve)
        points = [point for curve in self.curves for point in curve.points]
        if points:
            first = self.curves[0].points
            self._line(
                "majority", theme.muted, Qt.PenStyle.DashLine, {p.size: p.majority for p in first}
            )
            comparable = self.with_published and not any(
                curve.config.split for curve in self.curves
            )
            for (name, published), symbol in zip(
                task.benchmark.published.items() if comparable else (), itertools.cycle(_SYMBOLS)
            ):
                short = "".join(word[0] for word in name.split()) if " " in name else name
                self._line(
                    f"{short}, published", theme.faint, Qt.PenStyle.DotLine, published, symbol
                )
            for cut_off in {
                c.config.max_size for c in self.curves if c.config.max_size is not None
            }:
                words = {"color": theme.muted, "position": 0.07, "anchors": [(1, 0.5)] * 2}
                plot.addLine(
                    x=cut_off + 0.5, pen=pen(theme.faint), label="cut-off", labelOpts=words
                )
            sizes = sorted({point.size for point in points})
            ticks = [
                (s, f"{s}{'+' * (s == task.benchmark.last_size)}")
                for s in sizes[:: math.ceil(len(sizes) / 14)]
            ]
            plot.getAxis("bottom").setTicks([ticks])
            plot.setXRange(sizes[0] - 0.3, sizes[-1] + 0.3, padding=0.01)
            plot.setYRange(
                max(0, 100 * min(min(p.mean - p.spread, p.majority) for p in points) - 6), 101
            )
        self.legend.update()

    def _line(
        self, name: str, colour: str, style: Qt.PenStyle, shares: Any, symbol: str | None = None
    ) -> Any:
        self._keys.append((name, colour, style, symbol))
        solid = style == Qt.PenStyle.SolidLine
        marks = {
            "symbol": symbol,
            "symbolSize": 8 if solid else 6,
            "symbolPen": None,
            "symbolBrush": colour,
        }
        return self.plot.plot(
            list(shares),
            [100 * v for v in shares.values()],
            pen=pen(colour, 2 if solid else 1.3, style),
            **marks,
        )

    def _curve(self, number: int, curve: Curve) -> None:
        series = self.document.theme.series
        colour = series[number % len(series)]
        sizes, means, spreads = np.array([point[:3] for point in curve.points]).T
        if spreads.any():
            wash = QColor(colour)
            wash.setAlpha(55)
            edges = (
                pg.PlotCurveItem(sizes, 100 * (means + sign * spreads).clip(0, 1))
                for sign in (-1, 1)
            )
            self.plot.addItem(pg.FillBetweenItem(*edges, brush=wash))
        symbol = _SYMBOLS[(number + number // len(series)) % len(_SYMBOLS)]
        line = self._line(
            curve.name, colour, Qt.PenStyle.SolidLine, dict(zip(sizes, means, strict=True)), symbol
        )
        line.sigPointsClicked.connect(
            lambda _, spots, __: self.point_clicked.emit(number, round(spots[0].pos().x()))
        )

        def tip(x: float, y: float, data: Any) -> str:
            point = next(point for point in curve.points if point.size == round(x))
            counts = f"{point.examples:,} examples, {point.runs} run(s)"
            return f"{y:.1f}% ± {100 * point.spread:.1f} on {counts}"

        line.scatter.opts.update(hoverable=True, tip=tip)

    def _paint_legend(self, ink: Ink, area: QRectF) -> None:
        pitch = max(13, min(19, area.height() / max(1, len(self._keys))))
        for name, colour, style, symbol in self._keys:
            band = cut(area, pitch)
            middle = band.center().y()
            ink.painter.setPen(pen(colour, 1.6, style))
            ink.painter.drawLine(QLineF(band.left(), middle, band.left() + 22, middle))
            if symbol:
                place = QTransform(8, 0, 0, 8, band.left() + 11, middle)
                ink.painter.fillPath(
                    place.map(pg.graphicsItems.ScatterPlotItem.Symbols[symbol]), QColor(colour)
                )
            ink.text(band.adjusted(27, 0, 0, 0), name, size=11)

    def figure(self) -> Figure:
        widest = max((7 * len(key[0]) + 30 for key in self._keys), default=0)
        shown, size = self.plot.size(), QSize(720, 420)

        def paint(ink: Ink, area: QRectF) -> None:
            hint = "bands: one standard deviation over seeds" * any(
                len(c.results) > 1 for c in self.curves
            )
            plot, legend = columns(ink.card(area, "Accuracy by size", hint), 0, widest)
            self.plot.resize(size)  # a figure for a paper, whatever the window's shape
            self.plot.paint_into(ink, plot)
            self.plot.resize(shown)
            self._paint_legend(ink, legend)

        return Figure(paint, size + QSize(58 + widest, 60), self.document.theme)
