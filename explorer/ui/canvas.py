"""A widget that shows a scene, and reports what the mouse does on it."""

import html
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QCursor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from explorer.draw.focus import Camera
from explorer.draw.painter import Hotspot, Painter, Panel, Scene
from explorer.state.document import Document

_MAX_ZOOM = 2000
_MIN_DRAG = 4  # pixels; a hand shakes a little in a click
_PRESSING_KEYS = Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter
_BRIEFLY = Qt.FocusReason.PopupFocusReason, Qt.FocusReason.ActiveWindowFocusReason


def as_plain(text: str, wrap: bool = True) -> str:
    """Escape text for a tooltip, which would otherwise read it as HTML."""
    if not text:
        return ""
    white_space = "pre-wrap" if wrap else "pre"
    return f"<p style='white-space:{white_space}'>{html.escape(text)}</p>"


class VisiblePanel(NamedTuple):
    panel: Panel
    canvas: "Canvas | None"  # None if it is made of widgets


class Canvas(QWidget):
    updated = Signal()  # even while it is covered, and so is not painted
    pointed = Signal(object)  # a Hotspot, or None
    clicked = Signal(object)
    dragged = Signal(object)

    def __init__(self, document: Document, name: str, scene: Scene) -> None:
        super().__init__()
        self.document = document
        self.scene = scene
        self.camera = Camera()
        self.dimmed = False
        self.shows_help = True
        self.painter: Painter | None = None  # of the last painting
        self.focused_button: int | None = None  # among `buttons`, if Tab has gone to one
        self._pressed: QPointF | None = None
        self._held: Hotspot | None = None  # what the button was pressed on
        self._has_dragged = False
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        document.appearance_changed.connect(self.update)

    @property
    def scale(self) -> float:
        return self.document.scale

    def update(self) -> None:  # type: ignore[override]
        super().update()
        self.updated.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        scale = self.scale
        theme = self.document.theme
        with QPainter(self) as qpainter:
            qpainter.scale(scale, scale)
            self.painter = Painter(qpainter, theme, on_screen=True)
            self.painter.shows_help = self.shows_help
            self.painter.hides_answers = self.document.hides_answers
            area = QRectF(0, 0, self.width() / scale, self.height() / scale)
            self.scene(self.painter, QRectF(area))
            if self.dimmed:
                qpainter.setOpacity(0.6)
                self.painter.box(area, theme.page, radius=8)

    @property
    def buttons(self) -> list[tuple[QRectF, Hotspot]]:
        """List what is painted as a button, such as each "?", with its place on the widget."""
        found = []
        for area, hotspot in self.painter.hotspots if self.painter else ():
            if isinstance(hotspot, Hotspot) and hotspot.is_button:
                found.append(
                    (QRectF(area.topLeft() * self.scale, area.size() * self.scale), hotspot)
                )
        return found

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() not in _BRIEFLY:
            self.focused_button = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        number, buttons = self.focused_button, self.buttons
        if number is None or number >= len(buttons) or event.key() not in _PRESSING_KEYS:
            return super().keyPressEvent(event)
        area, hotspot = buttons[number]
        self._press(hotspot, self.mapToGlobal(area.bottomRight().toPoint()))

    def hotspot_at(self, position: QPointF) -> Hotspot | None:
        return self.painter.hotspot_at(position / self.scale) if self.painter else None

    def panel_under_mouse(self) -> Panel | None:
        if not (self.painter and self.isVisible() and self.underMouse()):
            return None
        point = QPointF(self.mapFromGlobal(QCursor.pos())) / self.scale
        return next(
            (each for each, area in self.painter.panels.items() if area.contains(point)), None
        )

    def zoom(self, factor: float, at: QPointF | None = None) -> None:
        """Zoom about the point `at`. A factor of 0 shows everything."""
        if not (self.painter and self.painter.zoomable):
            return
        view, frame = self.painter.zoomable  # what is in sight, and where the whole picture lies
        zoom = min(max(self.camera.zoom * factor, 1), _MAX_ZOOM)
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
        self.focused_button = None
        self._pressed = event.position()
        self._held = self.hotspot_at(event.position())
        self._has_dragged = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hotspot = self.hotspot_at(event.position())
        if self._pressed is None:
            return self._hover(hotspot, event)
        moved = event.position() - self._pressed
        if not self._has_dragged and moved.manhattanLength() <= _MIN_DRAG:
            return
        self._pressed = event.position()
        self._has_dragged = True
        if self._held and self._held.drag:
            return self.clicked.emit(Hotspot(action=self._held.drag(event.position() / self.scale)))
        if self.painter and self.painter.zoomable:
            view, frame = self.painter.zoomable
            self._centre_on(view.center() - moved / self.scale, frame)
        self.dragged.emit(hotspot)

    def _hover(self, hotspot: Hotspot | None, event: QMouseEvent) -> None:
        self.pointed.emit(hotspot)
        if hotspot and hotspot.drag:
            self.setCursor(Qt.CursorShape.OpenHandCursor)
        elif hotspot and hotspot.action:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor)
        tip = as_plain(hotspot.tip if hotspot else "", wrap=False)
        QToolTip.showText(event.globalPosition().toPoint(), tip, self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pressed = None
        hotspot = self.hotspot_at(event.position())
        if not self._has_dragged or (hotspot and hotspot.action[:1] in (("zoom",), ("help",))):
            self._press(hotspot, event.globalPosition().toPoint())

    def _press(self, hotspot: Hotspot | None, on_screen: QPoint) -> None:
        action = hotspot.action if hotspot else ()
        if action and action[0] == "zoom":
            self.zoom(action[1])
        elif action and action[0] == "help":
            QToolTip.hideText()
            self.document.help_wanted.emit(VisiblePanel(action[1], self), on_screen)
        else:
            self.clicked.emit(hotspot)

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)
