"""The playhead of an animation, and the bar that plays, steps and scrubs it."""

import math
from collections.abc import Callable

from PySide6.QtCore import QElapsedTimer, QObject, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from explorer.draw.painter import Hotspot, Painter
from explorer.draw.timeline import Stepped, paint_timeline
from explorer.state.document import Document
from explorer.ui.canvas import Canvas
from explorer.ui.controls import button, label, row, slider

Polygon = list[tuple[int, int]]  # in a square of 32
_PLAY = [(8, 5), (27, 16), (8, 27)]

# Open chevrons, so that a step is not taken for the solid triangle of play.
STEP_ON = [(9, 7), (13, 3), (26, 16), (13, 29), (9, 25), (18, 16)]
STEP_BACK = [(32 - x, y) for x, y in STEP_ON]

_STEPS_A_SECOND = 1.1
_SINGLE_STEP_SPEED_UP = 2.0

_ROOM_FOR_SPEED = 1100  # beside a lesson, the step's caption needs it more
_HOW_TO_PLAY = "Press play, or step with the arrow keys."


def bar(x: int) -> Polygon:
    return [(x, 5), (x + 5, 5), (x + 5, 27), (x, 27)]


def icon(colour: str, *polygons: Polygon) -> QIcon:
    image = QPixmap(32, 32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        for polygon in polygons:
            painter.drawPolygon([QPointF(*corner) for corner in polygon])
    return QIcon(image)


def play_or_pause(colour: str, is_playing: bool) -> QIcon:
    return icon(colour, bar(8), bar(19)) if is_playing else icon(colour, _PLAY)


class Playhead(QObject):
    """A position between 0 and the number of steps. 2.5 is half way through the third."""

    moved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.steps = 0
        self.position = 0.0
        self.target = 0.0  # where it is gliding to
        self.playing = False
        self.speed = 1.0
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)

    @property
    def moving(self) -> bool:
        return self._timer.isActive()

    @property
    def current(self) -> int:
        """The step under way, or the last one done; -1 at the start."""
        return math.ceil(self.position) - 1

    def reset(self, steps: int, position: float) -> None:
        self.steps = steps
        self.seek(position)

    def seek(self, position: float) -> None:
        self.position = self.target = min(max(position, 0), self.steps)
        self.playing = False
        self._timer.stop()
        self.moved.emit()

    def toggle(self) -> None:
        if self.playing:
            return self.seek(self.position)
        self.play_to(self.steps)

    def play_to(self, end: float) -> None:
        if self.position >= end:
            self.position = 0
        self._glide(end, playing=True)

    def step(self, direction: int) -> None:
        """Glide one step on (1) or back (-1). A step that is still gliding is finished at once."""
        if not self.playing:
            self.position = self.target
        nearest = math.floor(self.position) if direction > 0 else math.ceil(self.position)
        self._glide(min(max(nearest + direction, 0), self.steps), playing=False)

    def _glide(self, target: float, playing: bool) -> None:
        self.target = target
        self.playing = playing
        self._clock.start()
        self._timer.start()
        self.moved.emit()

    def _advance(self) -> None:
        seconds = self._clock.restart() / 1000
        stride = seconds * _STEPS_A_SECOND * self.speed
        if not self.playing:
            stride *= _SINGLE_STEP_SPEED_UP
        remaining = self.target - self.position
        if abs(remaining) <= stride:
            return self.seek(self.target)
        self.position += math.copysign(stride, remaining)
        self.moved.emit()


class PlayerBar(QFrame):
    def __init__(self, document: Document, playhead: Playhead) -> None:
        super().__init__()
        self.document = document
        self.playhead = playhead
        self.picture: Stepped | None = None
        self.to_start = button("", "To the start (Home)", lambda: playhead.seek(0))
        self.back = button("", "Step back (Left)", lambda: playhead.step(-1))
        self.play = button("", "Play or pause (Space)", playhead.toggle, "primary")
        self.forward = button("", "Step on (Right)", lambda: playhead.step(1))
        self.to_end = button("", "To the end (End)", lambda: playhead.seek(playhead.steps))
        self._buttons_by_key: dict[int, QPushButton] = {
            Qt.Key.Key_Home: self.to_start,
            Qt.Key.Key_Left: self.back,
            Qt.Key.Key_Space: self.play,
            Qt.Key.Key_Right: self.forward,
            Qt.Key.Key_End: self.to_end,
        }
        self.buttons = list(self._buttons_by_key.values())
        self.timeline = Canvas(document, "Timeline", self._paint)
        self.timeline.clicked.connect(lambda hotspot: self._scrub(hotspot, math.ceil))
        self.timeline.dragged.connect(lambda hotspot: self._scrub(hotspot, float))
        self.speed = slider("Speed", -4, 10, 100)
        self.speed.valueChanged.connect(self._set_speed)

        self._left = row(*self.buttons, spacing=5)
        self._speed_name = label("Speed")
        self._has_player = True
        self._advice = _HOW_TO_PLAY
        self._row = row(self._left, (self.timeline, 1), self._speed_name, self.speed, spacing=14)
        self._row.setContentsMargins(13, 5, 13, 6)
        self.setLayout(self._row)
        self.setObjectName("card")
        self._shows_pause = False
        playhead.moved.connect(self._follow)
        document.appearance_changed.connect(self._restyle)
        self._restyle()

    def add(self, control: QPushButton) -> None:
        """Put a button of the tab's own just after the timeline."""
        self._row.insertWidget(2, control)

    def swap_player(self, controls: QWidget, are_shown: bool, advice: str) -> None:
        """Show other controls in the player's place, with their own advice on how to begin."""
        if controls.parent() is not self:
            self._left.addWidget(controls)
        controls.setVisible(are_shown)
        self._has_player = not are_shown
        self._advice = advice if are_shown else _HOW_TO_PLAY
        self._show_player()

    def _show_player(self) -> None:
        for each in self.buttons:
            each.setVisible(self._has_player)
        has_room = self.width() >= _ROOM_FOR_SPEED * self.document.scale
        for widget in (self._speed_name, self.speed):
            widget.setVisible(self._has_player and has_room)

    def resizeEvent(self, event: object) -> None:
        self._show_player()

    def handle(self, event: QKeyEvent) -> bool:
        """Press the button of this key. False if it has none."""
        if event.key() not in self._buttons_by_key:
            return False
        self._buttons_by_key[event.key()].click()
        return True

    def _set_speed(self, notch: int) -> None:
        self.playhead.speed = 2 ** (notch / 2)

    def _restyle(self) -> None:
        theme = self.document.theme
        scale = self.document.scale
        self.to_start.setIcon(icon(theme.text, bar(0), STEP_BACK))
        self.back.setIcon(icon(theme.text, STEP_BACK))
        self.play.setIcon(play_or_pause(theme.card, self._shows_pause))
        self.forward.setIcon(icon(theme.text, STEP_ON))
        self.to_end.setIcon(icon(theme.text, STEP_ON, bar(27)))
        for each in self.buttons:
            each.setFixedSize(round(36 * scale), round(34 * scale))
        self.timeline.setFixedHeight(round(44 * scale))

    def _follow(self) -> None:
        if self._shows_pause != self.playhead.playing:
            self._shows_pause = self.playhead.playing
            self._restyle()
        self.timeline.update()

    def _scrub(self, hotspot: Hotspot | None, snap: Callable[[float], float]) -> None:
        if hotspot:
            self.playhead.seek(snap(hotspot.action[1]))

    def _paint(self, painter: Painter, area: QRectF) -> None:
        if self.picture is not None:
            paint_timeline(painter, area, self.picture, self.playhead.position, self._advice)
