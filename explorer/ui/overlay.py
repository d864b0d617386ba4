"""A ring that is drawn over other widgets."""

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from explorer.draw.painter import Painter
from explorer.state.document import Document


class Overlay(QWidget):
    """It lies over all of its parent, and lets the mouse through."""

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.document = document
        self._drawn = QRectF()
        parent.installEventFilter(self)
        self.hide()

    def area(self) -> QRectF:
        """Return the rectangle to ring, which is null if there is none."""
        raise NotImplementedError

    def paint_ring(self, painter: Painter, area: QRectF) -> None:
        raise NotImplementedError

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.setGeometry(watched.rect())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.area()
        if area != self._drawn:  # it has moved, and this event may cover only a part of it
            self._drawn = area
            self.update()
        if not area.isNull():
            with QPainter(self) as qpainter:
                self.paint_ring(Painter(qpainter, self.document.theme), area)
