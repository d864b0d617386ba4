"""A widget that shows a scene, and reports what the mouse does on it."""

import html
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QCursor, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from explorer.draw.focus import Camera
from explorer.draw.painter import Ink, Panel, Scene, Spot
from explorer.state.document import Document

_MOST_ZOOM = 2000
_LEAST_DRAG = 4  # pixels; a hand shakes a little in a click


def as_plain(text: str, wrap: bool = True) -> str:
    """For a tooltip, which would otherwise read typed text as HTML."""
    if not text:
        return ""
    white_space = "pre-wrap" if wrap else "pre"
    return f"<p style='white-space:{white_space}'>{html.escape(text)}</p>"


class PanelOnShow(NamedTuple):
    panel: Panel
    canvas: "Canvas | None"  # None if it is made of widgets


class Canvas(QWidget):
    updated = Signal()  # even while it is covered, and so is not painted
    pointed = Signal(object)  # a Spot, or None
    clicked = Signal(object)
    dragged = Signal(object)

    def __init__(self, document: Document, name: str, scene: Scene) -> None:
        super().__init__()
        self.document = document
        self.scene = scene
        self.camera = Camera()
        self.dimmed = False
        self.offers_help = True
        self.ink: Ink | None = None  # of the last painting
        self._pressed: QPointF | None = None
        self._has_dragged = False
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        document.look_changed.connect(self.update)

    @property
    def scale(self) -> float:
        return self.document.scale

    def update(self) -> None:  # type: ignore[override]
        super().update()
        self.updated.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        scale = self.scale
        theme = self.document.theme
        with QPainter(self) as painter:
            painter.scale(scale, scale)
            self.ink = Ink(painter, theme, on_screen=True)
            self.ink.offers_help = self.offers_help
            self.ink.hides_answers = self.document.hides_answers
            area = QRectF(0, 0, self.width() / scale, self.height() / scale)
            self.scene(self.ink, QRectF(area))
            if self.dimmed:
                painter.setOpacity(0.6)
                self.ink.box(area, theme.page, radius=8)

    def spot_at(self, position: QPointF) -> Spot | None:
        return self.ink.spot_at(position / self.scale) if self.ink else None

    def panel_under_mouse(self) -> Panel | None:
        if not (self.ink and self.isVisible() and self.underMouse()):
            return None
        point = QPointF(self.mapFromGlobal(QCursor.pos())) / self.scale
        return next((each for each, area in self.ink.panels.items() if area.contains(point)), None)

    def zoom(self, factor: float, at: QPointF | None = None) -> None:
        """A factor of 0 shows everything. The point under `at` stays where it is."""
        if not (self.ink and self.ink.zoomable):
            return
        view, frame = self.ink.zoomable  # what is in sight, and where the whole picture lies
        zoom = min(max(self.camera.zoom * factor, 1), _MOST_ZOOM)
        if at is None or not view.contains(at):
            at = view.center()
        # Distances from `at` grow with the zoom, so this point is what lands in the middle.
        middle = at + (view.center() - at) * (self.camera.zoom / zoom)
        self._centre_on(middle, frame)
        self.camera.zoom = zoom

    def _centre_on(self, point: QPointF, frame: QRectF) -> None:
        self.camera.x = (point.x() - frame.left()) / frame.width()
        self.camera.y = (point.y() - frame.top()) / frame.height()
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / 120
        self.zoom(1.25**notches, event.position() / self.scale)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        self._has_dragged = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        spot = self.spot_at(event.position())
        if self._pressed is None:
            return self._hover(spot, event)
        moved = event.position() - self._pressed
        if not self._has_dragged and moved.manhattanLength() <= _LEAST_DRAG:
            return
        self._pressed = event.position()
        self._has_dragged = True
        if self.ink and self.ink.zoomable:
            view, frame = self.ink.zoomable
            self._centre_on(view.center() - moved / self.scale, frame)
        self.dragged.emit(spot)

    def _hover(self, spot: Spot | None, event: QMouseEvent) -> None:
        self.pointed.emit(spot)
        if spot and spot.action:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor)
        tip = as_plain(spot.tip if spot else "", wrap=False)
        QToolTip.showText(event.globalPosition().toPoint(), tip, self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None
        spot = self.spot_at(event.position())
        action = spot.action if spot else ()
        if action and action[0] == "zoom":
            self.zoom(action[1])
        elif action and action[0] == "help":
            QToolTip.hideText()
            shown = PanelOnShow(action[1], self)
            self.document.help_wanted.emit(shown, event.globalPosition().toPoint())
        elif not self._has_dragged:
            self.clicked.emit(spot)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)
