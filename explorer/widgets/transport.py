"""Play, step, scrub and speed."""

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import QFrame

from explorer.scenes.ink import Ink, Spot
from explorer.scenes.timeline import Stepped, paint_timeline
from explorer.state.document import Document
from explorer.state.playback import Playhead
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import button, label, row, slider

_RIGHT, _LEFT = [(8, 5), (27, 16), (8, 27)], [(24, 5), (5, 16), (24, 27)]


def _bar(x: int) -> list[tuple[int, int]]:
    return [(x, 5), (x + 5, 5), (x + 5, 27), (x, 27)]


def _icon(colour: str, *polygons: list[tuple[int, int]]) -> QIcon:
    """Drawn, since fonts turn the media signs into emoji or lack them."""
    image = QPixmap(32, 32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        for polygon in polygons:
            painter.drawPolygon([QPointF(*corner) for corner in polygon])
    return QIcon(image)


class Transport(QFrame):
    def __init__(self, document: Document, playhead: Playhead, letters: str) -> None:
        super().__init__()
        self.document, self.playhead, self.letters = document, playhead, letters
        self.picture: Stepped | None = None
        self._keys: dict[int, Callable[[], None]] = {
            Qt.Key.Key_Home: lambda: playhead.seek(0),
            Qt.Key.Key_Left: lambda: playhead.step(-1),
            Qt.Key.Key_Space: playhead.toggle,
            Qt.Key.Key_Right: lambda: playhead.step(1),
            Qt.Key.Key_End: lambda: playhead.seek(playhead.steps),
        }
        tips = (
            "To the start (Home)",
            "Step back (Left)",
            "Play or pause (Space)",
            "Step on (Right)",
            "To the end (End)",
        )
        self.buttons = [
            button("", tip, act) for tip, act in zip(tips, self._keys.values(), strict=True)
        ]
        self.buttons[2].setProperty("role", "primary")
        self.timeline = Canvas(document, "Timeline", self._paint)
        self.timeline.clicked.connect(lambda spot: self._scrub(spot, math.ceil))
        self.timeline.dragged.connect(lambda spot: self._scrub(spot, float))
        self.speed = slider("Speed", -4, 10, 100)
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.speed.valueChanged.connect(lambda notch: setattr(playhead, "speed", 2 ** (notch / 2)))
        self.setObjectName("card")
        self.setLayout(
            layout := row(
                row(*self.buttons, spacing=5),
                (self.timeline, 1),
                label("Speed"),
                self.speed,
                spacing=14,
            )
        )
        layout.setContentsMargins(13, 5, 13, 6)
        self._shows_pause = False
        playhead.moved.connect(self._follow)
        document.look_changed.connect(self._restyle)
        self._restyle()

    def handle(self, event: QKeyEvent) -> bool:
        if action := self._keys.get(event.key()):
            action()
        return action is not None

    def _restyle(self) -> None:
        theme, scale = self.document.theme, self.document.scale
        middle = (_bar(8), _bar(19)) if self._shows_pause else (_RIGHT,)
        shapes = (_bar(1), _LEFT), (_LEFT,), middle, (_RIGHT,), (_RIGHT, _bar(26))
        for each, polygons in zip(self.buttons, shapes, strict=True):
            each.setIcon(_icon(theme.card if polygons is middle else theme.text, *polygons))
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
        if self.picture:
            paint_timeline(ink, area, self.picture, self.playhead.position, self.letters)
