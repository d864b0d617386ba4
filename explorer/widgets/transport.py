"""Play, step, scrub and speed."""

import math
from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from explorer.scenes.ink import Ink, Spot
from explorer.scenes.timeline import Stepped, paint_timeline
from explorer.state.document import Document
from explorer.state.playback import Playhead
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import button, label, row, slider
from explorer.widgets.icons import STEP_BACK, STEP_ON, bar, icon, play_or_pause

_ROOM_FOR_SPEED = 960  # beside a lesson, the step's caption needs it more
_HOW_TO_PLAY = "Press play, or step with the arrow keys."


class Transport(QFrame):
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
        self.timeline.clicked.connect(lambda spot: self._scrub(spot, math.ceil))
        self.timeline.dragged.connect(lambda spot: self._scrub(spot, float))
        self.speed = slider("Speed", -4, 10, 100)
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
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
        document.look_changed.connect(self._restyle)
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

    def _scrub(self, spot: Spot | None, snap: Callable[[float], float]) -> None:
        if spot:
            self.playhead.seek(snap(spot.action[1]))

    def _paint(self, ink: Ink, area: QRectF) -> None:
        if self.picture is not None:
            paint_timeline(ink, area, self.picture, self.playhead.position, self._advice)
