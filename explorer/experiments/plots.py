"""pyqtgraph plots in the theme's colours."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QObject, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QFontMetricsF, QPen, QTransform
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem

from explorer.draw.painter import WRAPPED, Painter
from explorer.state.document import Document


def pen(colour: str, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> Any:
    return pg.mkPen(colour, width=width, style=style)


def caption_metrics() -> QFontMetricsF:
    font = QFont()
    font.setPixelSize(11)
    return QFontMetricsF(font)


def caption_height(text: str, width: float) -> int:
    """Measure the room that `paint_caption` takes."""
    height = caption_metrics().boundingRect(QRectF(0, 0, width, 0), WRAPPED, text).height()
    return math.ceil(height) + 6


def paint_caption(painter: Painter, area: QRectF, text: str) -> None:
    """Write wrapped text in a band that is cut off the bottom of `area`."""
    band = QRectF(area)
    area.setBottom(area.bottom() - caption_height(text, area.width()))
    band.setTop(area.bottom() + 6)
    painter.paragraph(band, text, painter.theme.muted, 11)


class Plot(pg.PlotWidget):
    def __init__(self, document: Document, name: str) -> None:
        super().__init__(enableMenu=False)
        self.document = document
        self.setAccessibleName(name)
        self.setAntialiasing(True)
        self.setMouseEnabled(False, False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hideButtons()
        self.showGrid(x=False, y=True, alpha=0.12)
        self.setMinimumSize(120, 80)
        for side in ("bottom", "left"):  # only now: each call picks a prefix for the range on show
            self.getAxis(side).enableAutoSIPrefix(False)
        # pyqtgraph builds these for its menu even when that is off, and gives them no owner.
        self.plotItem.ctrlMenu.setParent(self, Qt.WindowType.Popup)
        self.plotItem.stateGroup.setParent(self)

    def add_curve(self, x: Any, y: Any, **style: Any) -> Any:
        return self.plotItem.plot(x, y, antialias=True, **style)

    def _empty(self) -> None:
        """`clear` only takes items off the plot. A line's label would still listen to the scene."""
        items = list(self.plotItem.items)
        self.plotItem.clear()
        for item in items:
            if isinstance(item, QObject):
                item.deleteLater()

    def start_again(self, x_label: str, y_label: str) -> None:
        """Empty the plot, and style it in the current theme."""
        self._empty()
        theme = self.document.theme
        size = round(11 * self.document.scale)
        font = QFont()
        font.setPixelSize(size)
        self.setBackground(theme.card)
        for side, text in (("bottom", x_label), ("left", y_label)):
            axis = self.getAxis(side)
            axis.setPen(theme.faint)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=font, maxTickLevel=1)
            axis.setLabel(text, **{"color": theme.muted, "font-size": f"{size}px"})

    def paint_into(self, painter: Painter, area: QRectF, size: QSize | None = None) -> None:
        """Laid out at `size`, or as on screen. A panel that stands alone fills its area."""
        size_on_screen = self.size()
        self.resize(area.size().toSize() if painter.is_alone else size or size_on_screen)
        self.grab()  # an axis only learns how wide its numbers are by painting them
        self.plotItem.layout.activate()
        self._paint_items(painter, area)
        self.resize(size_on_screen)

    def _paint_items(self, painter: Painter, area: QRectF) -> None:
        """Paint the items as vectors, since pyqtgraph's SVG exporter fails on a plain plot."""
        zoom = min(area.width() / self.width(), area.height() / self.height())
        into_area = QTransform().translate(area.left(), area.top()).scale(zoom, zoom)
        view = self.plotItem.vb
        data_area = into_area.mapRect(view.sceneBoundingRect())
        items = self.scene().items(Qt.SortOrder.AscendingOrder)
        exportable = [item for item in items if hasattr(item, "setExportMode")]
        symbol_scale = painter.qt.transform().m11() if painter.thinnest_line else 1
        for item in exportable:
            item.setExportMode(True, {"antialias": True, "resolutionScale": symbol_scale})
        self.scene().prepareForPaint()
        # Not `scene.render`, which nests clips: Qt's SVG writer never leaves an inner one.
        for item in items:
            if item.isVisible():
                is_data = view.isAncestorOf(item)
                _paint_item(painter, item, into_area, data_area if is_data else None)
        for item in exportable:
            item.setExportMode(False)


@contextmanager
def _thickened(painter: Painter, item: Any) -> Iterator[None]:
    """Widen a curve's pen on a slide. It is in the device's pixels, so no scale enlarges it."""
    usual = item.pen if isinstance(item, pg.InfiniteLine) else None
    if isinstance(item, pg.PlotCurveItem | pg.ScatterPlotItem):
        usual = item.opts["pen"]
    if usual is None or not painter.thinnest_line:
        yield
        return
    thick = QPen(usual)
    thick.setWidthF(max(usual.widthF(), painter.thinnest_line) * painter.qt.deviceTransform().m11())
    item.setPen(thick)
    try:
        yield
    finally:
        item.setPen(usual)


def _paint_item(
    painter: Painter, item: QGraphicsItem, into_area: QTransform, data_area: QRectF | None
) -> None:
    qpainter = painter.qt
    option = QStyleOptionGraphicsItem()
    option.exposedRect = item.boundingRect()
    with painter.within(opacity=item.effectiveOpacity()), _thickened(painter, item):
        qpainter.setBrush(Qt.BrushStyle.NoBrush)  # a curve would be filled with the last one
        if data_area is not None:
            qpainter.setClipRect(data_area)
        qpainter.setTransform(item.sceneTransform() * into_area, combine=True)
        item.paint(qpainter, option, None)
