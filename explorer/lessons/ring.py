"""A ring around the part of the window that a page talks about."""

from functools import reduce

from PySide6.QtCore import QPoint, QRectF
from PySide6.QtWidgets import QPushButton, QWidget

from explorer.draw.export import panels_of
from explorer.draw.painter import Painter
from explorer.ui.canvas import Canvas
from explorer.ui.overlay import Overlay
from explorer.views.stepped_tab import SteppedTab
from explorer.views.tab import TraceTab
from explorer.workspace.header import Header
from explorer.workspace.pages import Pages

_WIDTH = 3
_UNFRAMED = "tabs", "model box"  # their text reaches their edge, with room outside it
_PLAIN_NAMES = {
    "fields": "the input",
    "buttons": "the buttons for examples",
    "verdict": "the models' answers",
    "model box": "the choice of model",
    "player": "the play buttons",
    "tabs": "the tabs",
    "node": "the top of the stack",
    "latest states": "the newest vectors",
}


def plain_name(part: str) -> str:
    """Say what a part is. Its own name is stored in lessons, so that cannot change."""
    return _PLAIN_NAMES.get(part, f"the panel “{part}”")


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
            "buttons": [*self.header.suggestions.findChildren(QPushButton)],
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

    def _outlines(self) -> list[QRectF]:
        """List what to ring. One ring round two fields would cut through the caption between."""
        widgets = [each for each in self._controls().get(self.part, ()) if each.isVisible()]
        outlines = [self._place_of(widget) for widget in widgets]
        if self.part in _UNFRAMED:
            return [outline.adjusted(-8, -_WIDTH, 8, _WIDTH) for outline in outlines]
        for canvas in self.pages.tab.findChildren(Canvas):
            if canvas.painter is None:  # not painted yet
                continue
            for panel, place in canvas.painter.panels.items():
                if panel.name == self.part:
                    scaled = QRectF(place.topLeft() * canvas.scale, place.size() * canvas.scale)
                    outlines.append(scaled.translated(self._place_of(canvas).topLeft()))
        return outlines

    def area(self) -> QRectF:
        """Return the rectangle round all the rings, which is null if the part is not on show."""
        return reduce(QRectF.united, self._outlines(), QRectF())

    def paint_ring(self, painter: Painter, area: QRectF) -> None:
        half = _WIDTH / 2  # so the line lies on the part's own frame, and on nothing beside it
        for outline in self._outlines():
            ring = outline.adjusted(half, half, -half, -half)
            painter.box(ring, None, painter.theme.orange, 6, _WIDTH)
