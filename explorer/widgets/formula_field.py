"""A line of input that can light a span, underline an error, and say what the mouse is over."""

from PySide6.QtCore import QEvent, QPoint, QRectF, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLineEdit

from engine.tasks.base import MAX_CHARACTERS
from engine.trees.tree import Span
from explorer.state.document import Document

_IN_SIGHT = 500  # characters either side of the cursor that could be on screen


class FormulaField(QLineEdit):
    pointed = Signal(object)  # a character's index, or None

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.lit_span: Span | None = None
        self.error_at: int | None = None
        self.setObjectName("formula")
        self.setMaxLength(2 * MAX_CHARACTERS + 2)  # long enough for the parser to refuse it

    def _characters(self, units: int) -> int:
        """Qt counts UTF-16 units, and Python counts characters."""
        encoded = self.text().encode("utf-16-le", "surrogatepass")
        return len(encoded[: 2 * units].decode("utf-16-le", "surrogatepass"))

    def x_of(self, character: int) -> float:
        """Measured from the cursor, since Qt does not say how far the text is scrolled."""
        cursor = self._characters(self.cursorPosition())
        cursor_x = self.cursorRect().center().x() + 1
        start, stop = sorted((cursor, character))
        between = (self.text() + " ")[start:stop]  # an error may lie just past the end
        width = QFontMetricsF(self.font()).horizontalAdvance(between[:_IN_SIGHT])
        return cursor_x + width if character > cursor else cursor_x - width

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        theme = self.document.theme
        with QPainter(self) as painter:
            painter.setClipRect(self.rect().adjusted(6, 2, -6, -2))
            if self.lit_span:
                left, right = map(self.x_of, self.lit_span)
                wash = QColor(theme.blue)
                wash.setAlpha(55)
                painter.fillRect(QRectF(left, 5, right - left, self.height() - 10), wash)
            if self.error_at is not None:
                left = self.x_of(self.error_at)
                width = max(9, self.x_of(self.error_at + 1) - left)
                painter.fillRect(QRectF(left, self.height() - 8, width, 3), QColor(theme.bad))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        # The nearest cursor place to half a character left of the mouse is that character's start.
        half = self.fontMetrics().averageCharWidth() // 2
        at = event.position().toPoint() - QPoint(half, 0)
        self.pointed.emit(self._characters(self.cursorPositionAt(at)))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)
