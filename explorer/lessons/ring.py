"""A ring around the part of the window that a page talks about."""

from PySide6.QtCore import QPoint, QRectF
from PySide6.QtWidgets import QWidget

from explorer.draw.export import panels_of
from explorer.draw.painter import Painter
from explorer.ui.canvas import Canvas
from explorer.ui.overlay import Overlay
from explorer.views.tab import SteppedTab, TraceTab
from explorer.workspace.header import Header
from explorer.workspace.pages import Pages


class Ring(Overlay):
    def __init__(self, parent: QWidget, header: Header, pages: Pages) -> None:
        super().__init__(parent, pages.document)
        self.header = header
        self.pages = pages
        self.part = ""

    def _controls(self) -> dict[str, list[QWidget]]:
        tab = self.pages.tab
        controls: dict[str, list[QWidget]] = {
            "fields": [field for field in self.header.fields if field.isVisible()],
            "buttons": [self.header.suggestions],
            "verdict": [self.header.verdict],
            "tabs": [self.pages.tab_bar],
            "model box": [self.pages.model_bar],
        }
        if isinstance(tab, SteppedTab):
            controls["player"] = [tab.player]
        return controls

    def parts(self) -> list[str]:
        """The names of the controls and panels on show, any of which can get a ring."""
        tab = self.pages.tab
        parts = list(self._controls())
        if isinstance(tab, TraceTab) and (figure := tab.figure()):
            parts += [panel.name for panel in panels_of(figure)]
        return parts

    def point_at(self, part: str) -> None:
        self.part = part
        self.setVisible(bool(part))
        self.raise_()
        self.update()

    def _place_of(self, widget: QWidget) -> QRectF:
        return QRectF(self.mapFromGlobal(widget.mapToGlobal(QPoint())), widget.size())

    def area(self) -> QRectF:
        """Return the rectangle to ring, which is null if the part is not on show."""
        whole = QRectF()
        for widget in self._controls().get(self.part, ()):
            whole |= self._place_of(widget)
        for canvas in self.pages.tab.findChildren(Canvas):
            if canvas.painter is None:  # not painted yet
                continue
            for panel, place in canvas.painter.panels.items():
                if panel.name == self.part:
                    scaled = QRectF(place.topLeft() * canvas.scale, place.size() * canvas.scale)
                    whole |= scaled.translated(self._place_of(canvas).topLeft())
        return whole

    def paint_ring(self, painter: Painter, area: QRectF) -> None:
        painter.box(area.adjusted(-2, -2, 2, 2), None, painter.theme.orange, 9, 3)
