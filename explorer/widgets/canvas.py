"""A widget that shows a scene, and reports what the mouse does on it."""

import html

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from explorer.scenes.ink import Camera, Ink, Scene, Spot
from explorer.state.document import Document

_MOST_ZOOM = 2000


def as_plain(text: str) -> str:
    """For a tooltip, which would otherwise read typed text as HTML."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


class Canvas(QWidget):
    pointed = Signal(object)  # a Spot, or None
    clicked = Signal(object)
    dragged = Signal(object)

    def __init__(self, document: Document, name: str, scene: Scene) -> None:
        super().__init__()
        self.document, self.scene, self.camera = document, scene, Camera()
        self.dimmed = False
        self.ink: Ink | None = None  # of the last painting
        self._pressed: QPointF | None = None
        self._has_dragged = False
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        document.look_changed.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        scale, theme = self.document.scale, self.document.theme
        with QPainter(self) as painter:
            painter.scale(scale, scale)
            self.ink = Ink(painter, theme, on_screen=True)
            area = QRectF(0, 0, self.width() / scale, self.height() / scale)
            self.scene(self.ink, QRectF(area))
            if self.dimmed:
                painter.setOpacity(0.6)
                self.ink.box(area, theme.page, radius=8)

    def spot_at(self, position: QPointF) -> Spot | None:
        return self.ink.spot_at(position / self.document.scale) if self.ink else None

    def zoom(self, factor: float, at: QPointF | None = None) -> None:
        """A factor of 0 shows everything. The point under `at` stays where it is."""
        if not (self.ink and self.ink.zoomable):
            return
        view, frame = self.ink.zoomable
        zoom = min(max(self.camera.zoom * factor, 1), _MOST_ZOOM)
        at = at if at is not None and view.contains(at) else view.center()
        self._centre_on(at + (view.center() - at) * (self.camera.zoom / zoom), frame)
        self.camera.zoom = zoom

    def _centre_on(self, point: QPointF, frame: QRectF) -> None:
        self.camera.x = (point.x() - frame.left()) / frame.width()
        self.camera.y = (point.y() - frame.top()) / frame.height()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(1.25 ** (event.angleDelta().y() / 120), event.position() / self.document.scale)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._has_dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        spot = self.spot_at(event.position())
        if self._pressed is None:
            self.pointed.emit(spot)
            self.setCursor(
                Qt.CursorShape.PointingHandCursor
                if spot and spot.action
                else Qt.CursorShape.ArrowCursor
            )
            tip = html.escape(spot.tip) if spot else ""
            QToolTip.showText(
                event.globalPosition().toPoint(),
                tip and f"<p style='white-space:pre'>{tip}</p>",
                self,
            )
        elif self._has_dragged or (event.position() - self._pressed).manhattanLength() > 4:
            moved = (event.position() - self._pressed) / self.document.scale
            self._pressed, self._has_dragged = event.position(), True
            if self.ink and self.ink.zoomable:
                self._centre_on(self.ink.zoomable[0].center() - moved, self.ink.zoomable[1])
            self.dragged.emit(spot)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        spot, self._pressed = self.spot_at(event.position()), None
        if spot and spot.action[:1] == ("zoom",):
            self.zoom(spot.action[1])
        elif not self._has_dragged:
            self.clicked.emit(spot)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)
