"""The figure of `treelens report`, for a printed page: white, of a given size, with no frame."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPen, QPolygonF, QTransform

from engine.analysis import report
from engine.analysis.comparison import Curve, Point, unlike_published
from engine.errors import InputError, option
from engine.metrics import number_text
from explorer.draw.export import Drawing, picture_bytes
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Painter
from explorer.draw.theme import PAPER
from explorer.experiments.chart import SYMBOLS, colours, initials

_DPI = 96  # of the units that are drawn in, so that the text is of about 8 points
_PNG_DPI = 150  # which is then doubled
_TEXT, _LINE = 11, 15
_SAMPLE = 28  # the width of a line's sample in the legend
_SMALLEST_PLOT = 50
_STAR = "star"
_SOLID, _DASHED, _DOTTED = Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine


class Series(NamedTuple):
    """A line and its entry in the legend."""

    name: str
    colour: str
    style: Qt.PenStyle
    values: dict[float, float]  # by place on the axis
    symbol: str | None = None
    points: Sequence[Point] = ()  # if it is a model's, whose uncertainty is drawn too

    @property
    def pen(self) -> QPen:
        return QPen(QColor(self.colour), 1.4 if self.points else 1, self.style)


def _series(curves: Sequence[Curve]) -> list[Series]:
    found = []
    looks = itertools.cycle(zip(colours(PAPER), SYMBOLS, strict=True))
    for curve, (colour, symbol) in zip(curves, looks, strict=False):
        means = {point.middle: point.mean for point in curve.points}
        validation = {
            p.middle: p.means["validation"] for p in curve.points if "validation" in p.means
        }
        name = f"{curve.short}, test" if validation else curve.short
        if curve.is_sweep and curve.by not in curve.config.all_settings():
            # It was run once, and not at each value, so it is a plain level.
            found.append(Series(name, colour, _SOLID, means))
        else:
            found.append(Series(name, colour, _SOLID, means, symbol, curve.points))
        if validation:
            found.append(Series(f"{curve.short}, validation", colour, _DASHED, validation))
        if curve.best is not None and curve.best in validation:
            best = {float(curve.best): validation[curve.best]}
            found.append(Series(f"{curve.short}, best", colour, Qt.PenStyle.NoPen, best, _STAR))
    baselines = {(p.middle, float(f"{p.baseline:.9g}")) for curve in curves for p in curve.points}
    if len(baselines) == len(dict(baselines)):  # all were tested on the same data
        name = curves[0].config.metric.baseline_name
        found.append(Series(name, PAPER.muted, _DOTTED, dict(sorted(baselines))))
    if unlike_published(curves) is None:
        published = curves[0].config.find_task().benchmark.published
        for (name, by_size), symbol in zip(
            published.items(), itertools.cycle(SYMBOLS), strict=False
        ):
            values = {float(size): value for size, value in by_size.items()}
            found.append(
                Series(f"{initials(name)}, published", PAPER.faint, _DASHED, values, symbol)
            )
    return found


def _ticks(low: float, high: float) -> list[float]:
    """Choose about five round numbers that span the range."""
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(digit * power for digit in (1, 2, 5, 10) if (high - low) / (digit * power) <= 5.5)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


def _symbol(painter: Painter, series: Series, at: QPointF, is_hollow: bool = False) -> None:
    if series.symbol:
        painter.pen(series.colour)
        painter.qt.setBrush(QColor(PAPER.card if is_hollow else series.colour))
        size = 11 if series.style == Qt.PenStyle.NoPen else 6  # a mark by itself must stand out
        into_place = QTransform().translate(at.x(), at.y()).scale(size, size)
        painter.qt.drawPath(into_place.map(Symbols[series.symbol]))


class PaperFigure:
    """Bars are the 95% interval of one run, and bands one standard deviation over the seeds."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        points = [point for curve in curves for point in curve.points]
        if not points:
            raise InputError(f"only totals are stored, so give {option('data')} for a figure")
        self.curves = curves
        self.metric = curves[0].config.metric
        self.has_order = curves[0].has_order
        self.series = _series(curves)
        # Sorted, a label with a mark comes after the same one without, and so wins.
        self.labels = dict(sorted((point.middle, point.label) for point in points))
        first, last = min(self.labels), max(self.labels)
        margin = max(0.5, (last - first) / 25)
        self.left, self.right = first - margin, last + margin
        values = [value for series in self.series for value in series.values.values()]
        if self.metric.ceiling is None:  # a wide bar would flatten the rest, so it may run off
            self.ticks = _ticks(0, max(*values, *(p.mean + p.spread for p in points)) or 1)
        else:
            lowest = min(*values, *(min(p.mean - p.spread, p.interval[0]) for p in points))
            self.ticks = _ticks(min(max(0, lowest), 0.95), self.metric.ceiling)
        self.plot = QRectF()

    def at(self, x: float, y: float) -> QPointF:
        low, high = self.ticks[0], self.ticks[-1]
        across = (x - self.left) / (self.right - self.left)
        up = (y - low) / (high - low) * (self.plot.height() - 5)  # with room for a symbol on top
        return QPointF(self.plot.left() + across * self.plot.width(), self.plot.bottom() - up)

    def paint(self, painter: Painter, area: QRectF) -> None:
        self._legend(painter, area)
        key = f"Bar: {self.metric.interval_name} of one run."
        if any(point.runs > 1 for series in self.series for point in series.points):
            key += " Band: ± 1 SD over seeds."
        painter.paragraph(area, key, size=_TEXT - 1, gap=3)
        for note in report.notes(self.curves):
            if note.startswith("Warning"):  # without it the figure would mislead
                painter.paragraph(area, note, size=_TEXT - 1, gap=3)
        numbers = [number_text(round(self.metric.scale * tick, 12)) for tick in self.ticks]
        area.setLeft(area.left() + _LINE + 8 + max(painter.width_of(n, _TEXT) for n in numbers))
        longest = max(painter.width_of(label, _TEXT) for label in self.labels.values())
        is_turned = longest + 5 > area.width() / (len(self.labels) + 0.5)
        below = min(longest + 2, area.height() / 3) if is_turned else _LINE
        self.plot = area.adjusted(0, 2, 0, -below - _LINE - 5)
        if min(self.plot.width(), self.plot.height()) < _SMALLEST_PLOT:
            raise InputError(f"the legend leaves no room; give a larger {option('size')}")
        self._y_axis(painter, numbers)
        self._x_axis(painter, below if is_turned else 0)
        bottom = QRectF(area.left(), area.bottom() - _LINE, area.width(), _LINE)
        painter.text(bottom, self.curves[0].axis, size=_TEXT, align=CENTRE)
        self._cut_offs(painter)
        models = [series for series in self.series if series.points]
        with painter.within(self.plot):
            for series in reversed(self.series):
                # Models of one group stand side by side, so that none hides another.
                place = (models.index(series) + 0.5) / len(models) - 0.5 if series.points else 0
                self._line(painter, series, shift=(0.16 if self.has_order else 0.6) * place)

    def _legend(self, painter: Painter, area: QRectF) -> None:
        """Fill lines off the top of `area`."""
        band = cut(area, _LINE)
        for series in self.series:
            width = min(_SAMPLE + painter.width_of(series.name, _TEXT) + 2, area.width())
            if width > band.width():
                band = cut(area, _LINE)
            x, y = band.left(), band.center().y()
            if self.has_order or not series.symbol:
                painter.qt.setPen(series.pen)
                painter.qt.drawLine(QLineF(x, y, x + _SAMPLE - 6, y))
            _symbol(painter, series, QPointF(x + _SAMPLE / 2 - 3, y))
            painter.text(band.adjusted(_SAMPLE, 0, 0, 0), series.name, size=_TEXT)
            band.setLeft(x + width + 12)
        cut(area, 2)

    def _y_axis(self, painter: Painter, numbers: list[str]) -> None:
        plot = self.plot
        width = max(painter.width_of(number, _TEXT) for number in numbers) + 1
        for tick, number in zip(self.ticks, numbers, strict=True):
            y = self.at(0, tick).y()
            painter.pen(PAPER.line, 0.6)
            painter.qt.drawLine(QLineF(plot.left(), y, plot.right(), y))
            place = QRectF(plot.left() - 4 - width, y - 8, width, 16)
            painter.text(place, number, size=_TEXT, align=RIGHT)
        with painter.turned(QPointF(plot.left() - 7 - width, plot.center().y()), -90):
            painter.text(QRectF(-99, -_LINE, 198, _LINE), self.metric.axis, None, _TEXT, CENTRE)
        painter.pen(PAPER.text, 0.8)
        painter.qt.drawPolyline([plot.topLeft(), plot.bottomLeft(), plot.bottomRight()])

    def _x_axis(self, painter: Painter, turned_room: float) -> None:
        y, free_from = self.plot.bottom(), -math.inf
        for place, label in self.labels.items():
            x = self.at(place, 0).x()
            painter.pen(PAPER.text, 0.8)
            painter.qt.drawLine(QLineF(x, y, x, y + 3))
            half = _TEXT / 2 if turned_room else painter.width_of(label, _TEXT) / 2 + 1
            if x - half < free_from:
                continue
            free_from = x + half
            if turned_room:
                with painter.turned(QPointF(x, y + 5), -90):
                    painter.text(
                        QRectF(-turned_room, -8, turned_room, 16), label, None, _TEXT, RIGHT
                    )
            else:
                painter.text(QRectF(x - half, y + 3, 2 * half, _LINE), label, None, _TEXT, CENTRE)

    def _cut_offs(self, painter: Painter) -> None:
        largest = max(point.largest for curve in self.curves for point in curve.points)
        for cut_off in {curve.cut_off for curve in self.curves}:
            if cut_off is not None and self.left < cut_off + 0.5 < largest:
                x = self.at(cut_off + 0.5, 0).x()
                painter.pen(PAPER.muted, 0.8, dashed=True)
                painter.qt.drawLine(QLineF(x, self.plot.top(), x, self.plot.bottom()))
                painter.caption(QRectF(x + 3, self.plot.bottom() - _LINE, 60, _LINE), "cut-off")

    def _line(self, painter: Painter, series: Series, shift: float) -> None:
        self._uncertainty(painter, series, shift)
        places = [self.at(x + shift, y) for x, y in series.values.items()]
        painter.qt.setPen(series.pen)
        if self.has_order and len(places) > 1:
            painter.qt.drawPolyline(places)
        elif not series.symbol:  # a level for each group
            for x, y in series.values.items():
                painter.qt.drawLine(self.at(x - 0.4, y), self.at(x + 0.4, y))
        shared = {point.middle for point in series.points if point.is_shared}
        for x, place in zip(series.values, places, strict=True):
            _symbol(painter, series, place, is_hollow=x in shared)

    def _uncertainty(self, painter: Painter, series: Series, shift: float) -> None:
        def spread(point: Point, sign: int, aside: float = 0) -> QPointF:
            y = min(point.mean + sign * point.spread, self.metric.ceiling or math.inf)
            return self.at(point.middle + shift, y) + QPointF(aside, 0)

        points = series.points
        bands = [[spread(p, 1) for p in points] + [spread(p, -1) for p in reversed(points)]]
        if not self.has_order or len(points) == 1:
            corners = (1, -4), (1, 4), (-1, 4), (-1, -4)
            bands = [[spread(point, *corner) for corner in corners] for point in points]
        wash = QColor(series.colour)
        wash.setAlpha(55)
        painter.pen(None)
        painter.qt.setBrush(wash)
        for band in filter(None, bands):
            painter.qt.drawPolygon(QPolygonF(band))
        painter.pen(series.colour, 0.8)
        for point in points:
            painter.qt.drawLine(QLineF(*(self.at(point.middle + shift, y) for y in point.interval)))


def figure_bytes(curves: Sequence[Curve], suffix: str, inches: tuple[float, float]) -> bytes:
    """Draw the curves into a file's bytes, with no window."""
    figure = PaperFigure(curves)
    dpi = _PNG_DPI if suffix == ".png" else QGuiApplication.primaryScreen().logicalDotsPerInch()

    def paint(painter: Painter, _area: QRectF) -> None:
        painter.qt.scale(dpi / _DPI, dpi / _DPI)
        figure.paint(painter, QRectF(3, 3, _DPI * inches[0] - 8, _DPI * inches[1] - 6))

    size = QSize(*(round(dpi * side) for side in inches))
    return picture_bytes(Drawing(paint, size, PAPER), suffix)
