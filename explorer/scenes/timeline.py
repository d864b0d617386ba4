"""The strip of steps under an animation."""

import math
from typing import Protocol

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from explorer.scenes.ink import CENTRE, GAP, Ink, Scene, Spot, cut


class Stepped(Protocol):
    steps: int
    is_reduce: np.ndarray

    def caption(self, step: int) -> str: ...


def paint_timeline(
    ink: Ink, area: QRectF, picture: Stepped, position: float, letters: str = "SR"
) -> None:
    theme, area, current = ink.theme, QRectF(area), math.ceil(position) - 1
    ink.text(cut(area, area.height() - 22), picture.caption(current))
    strip = area.adjusted(2, 3, -2, -3)
    width = strip.width() / picture.steps
    for step in range(0, picture.steps, math.ceil(4 / width)):
        reduces = bool(picture.is_reduce[step])
        colour, done = theme.orange if reduces else theme.blue, step <= current
        box = QRectF(
            strip.left() + step * width, strip.top(), width * math.ceil(4 / width), strip.height()
        )
        box = box.intersected(strip).adjusted(0, 0, -3 if width > 12 else -1, 0)
        ink.painter.setOpacity(1 if done else 0.25)
        if width > 12:
            ink.box(box, colour, radius=3)
        else:  # reduces stand taller, so that colour is not the only sign
            ink.painter.fillRect(box.adjusted(0, 0 if reduces else 5, 0, 0), QColor(colour))
        ink.painter.setOpacity(1)
        if width > 16:
            ink.text(
                box, letters[reduces], theme.card if done else theme.text, 10, CENTRE, bold=True
            )
    if current >= 0:
        ring = QRectF(
            strip.left() + current * width - 2,
            strip.top() - 2,
            max(width + 1, 5),
            strip.height() + 4,
        )
        ink.box(ring, None, theme.text, 4, 1.4)

    def spot(point: QPointF) -> Spot:
        return Spot(action=("seek", (point.x() - strip.left()) / width))

    ink.mark(area, spot)


def captioned(scene: Scene, picture: Stepped, position: float, letters: str = "SR") -> Scene:
    """For export, where there is no transport bar."""

    def paint(ink: Ink, area: QRectF) -> None:
        area = QRectF(area)
        scene(ink, cut(area, area.height() - 60 - GAP, GAP))
        paint_timeline(ink, ink.card(area).adjusted(0, -3, 0, 3), picture, position, letters)

    return paint
