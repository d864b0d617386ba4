"""pyqtgraph plots in the theme's colours."""

from typing import Any

import pyqtgraph as pg
import PySide6  # noqa: F401  # before pyqtgraph, which takes whichever Qt is loaded
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont

from explorer.scenes.ink import Ink
from explorer.state.document import Document

pg.setConfigOptions(antialias=True)


def pen(colour: str, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> Any:
    return pg.mkPen(colour, width=width, style=style)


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

    def start_again(self, across: str, up: str) -> None:
        """Empty, in the current theme."""
        theme, font = self.document.theme, QFont()
        font.setPixelSize(size := round(11 * self.document.scale))
        self.plotItem.clear()
        self.setBackground(theme.card)
        for side, text in (("bottom", across), ("left", up)):
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme.faint)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=font, maxTickLevel=1)
            axis.setLabel(text, **{"color": theme.muted, "font-size": f"{size}px"})

    def paint_into(self, ink: Ink, area: QRectF) -> None:
        """As vectors: pyqtgraph's own SVG exporter fails on a plain plot."""
        items = [item for item in self.scene().items() if hasattr(item, "setExportMode")]
        for item in items:
            item.setExportMode(True, {"antialias": True, "resolutionScale": 1})
        self.scene().prepareForPaint()
        ink.painter.setBrush(Qt.BrushStyle.NoBrush)  # curves would be filled with the last one
        self.scene().render(ink.painter, area, QRectF(QPointF(), self.size().toSizeF()))
        for item in items:
            item.setExportMode(False)
