"""The order in which Tab goes through the window, and the ring that shows where it is."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QLayout, QScrollArea, QWidget

from explorer.draw.painter import Painter
from explorer.state.document import Document
from explorer.ui.canvas import Canvas
from explorer.ui.overlay import Overlay


class Stop(NamedTuple):
    widget: QWidget
    button: int | None = None  # among those that a canvas has painted


def _widgets_in(layout: QLayout) -> Iterator[QWidget]:
    for index in range(layout.count()):
        item = layout.itemAt(index)
        if item and (widget := item.widget()):
            yield widget
        elif item and (inner := item.layout()):
            yield from _widgets_in(inner)


def stops_in(widget: QWidget) -> Iterator[Stop]:
    """Yield all that Tab reaches, in the order of the layouts. Qt's own is that of creation."""
    if not (widget.isVisible() and widget.isEnabled()):
        return
    if isinstance(widget, Canvas):
        if widget.focusPolicy() == Qt.FocusPolicy.StrongFocus:
            yield Stop(widget)
        yield from (Stop(widget, number) for number in range(len(widget.buttons)))
    elif isinstance(widget, QScrollArea) and (inside := widget.widget()):
        yield from stops_in(inside)
    # Qt takes Tab away from all the buttons of a group but one.
    elif widget.focusPolicy() & Qt.FocusPolicy.TabFocus or isinstance(widget, QAbstractButton):
        yield Stop(widget)
    elif layout := widget.layout():
        for child in _widgets_in(layout):
            yield from stops_in(child)


class FocusRing(Overlay):
    """It shows from the first Tab until the mouse moves the focus."""

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent, document)
        self.page = parent
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow)

    def _follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self.hide()
        self.update()

    @property
    def stop(self) -> Stop | None:
        widget = self.window().focusWidget()
        if widget is None or not self.page.isAncestorOf(widget):
            return None
        return Stop(widget, widget.focused_button if isinstance(widget, Canvas) else None)

    def advance(self, direction: int) -> None:
        """Move the focus to the next stop (1) or the one before (-1)."""
        stops = list(stops_in(self.page))
        index = stops.index(self.stop) + direction if self.stop in stops else 0
        widget, button = stops[index % len(stops)]
        widget.setFocus(Qt.FocusReason.TabFocusReason)
        if isinstance(widget, Canvas):
            widget.focused_button = button
        for area in self.page.findChildren(QScrollArea):
            if area.isAncestorOf(widget):
                area.ensureWidgetVisible(widget)
        self.show()
        self.raise_()
        self.update()

    def area(self) -> QRectF:
        """Return the rectangle that has the focus, which is null if none on show has."""
        if self.stop is None or not self.stop.widget.isVisible():
            return QRectF()
        widget, button = self.stop
        place = QRectF(widget.rect())
        if isinstance(widget, Canvas) and button is not None and button < len(widget.buttons):
            place = widget.buttons[button][0]
        return place.translated(widget.mapTo(self.page, QPoint()))

    def paint_ring(self, painter: Painter, area: QRectF) -> None:
        painter.box(area.adjusted(-1.5, -1.5, 1.5, 1.5), None, painter.theme.text, 7, 2)
