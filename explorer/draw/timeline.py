"""Animation: the steps of a picture, movement between them, and the strip that shows them."""

import math
from typing import Protocol

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from explorer.draw.layout import GAP, cut
from explorer.draw.painter import CENTRE, Hotspot, Painter, Scene

HEIGHT_IN_EXPORT = 60 + GAP
_MIN_MARK = 4  # pixels; where steps are narrower, one mark stands for several


class Stepped(Protocol):
    """A picture that is made in steps."""

    steps: int
    is_reduce: np.ndarray  # (steps,): true where the strip is orange, as it is for a reduce
    letters: str  # on the strip: for a blue step, an orange one, and the verdict if there is one

    def caption(self, step: int) -> str:
        """Say what the step does. It never names the answer, which a lesson may be asking for."""


def step_at(playhead: float) -> int:
    """Return the step under way, or the last one done; -1 at the start."""
    return math.ceil(playhead) - 1


def ease(t: float) -> float:
    """Go from 0 to 1 as `t` does, but start and stop gently."""
    t = min(1.0, max(0.0, t))
    return t * t * (3 - 2 * t)


def between(start: QRectF, end: QRectF, t: float) -> QRectF:
    """Return the rectangle that is a fraction `t` of the way from one to the other."""
    corner = start.topLeft() + (end.topLeft() - start.topLeft()) * t
    size = start.size() + (end.size() - start.size()) * t
    return QRectF(corner, size)


def step_number(step: int, steps: int) -> str:
    """Write the start of a caption, such as "Step 3 of 9:"."""
    return f"Step {step + 1:,} of {steps:,}:"


def paint_timeline(
    painter: Painter, area: QRectF, picture: Stepped, playhead: float, advice: str = ""
) -> None:
    """Paint the caption and the strip of steps. `advice` says how to begin."""
    area = QRectF(area)
    current = step_at(playhead)
    caption = picture.caption(current)
    if current < 0 and advice:
        caption += f" {advice}"
    painter.phrase(cut(area, area.height() - 22), caption)
    if picture.steps == 0:
        return
    strip = area.adjusted(2, 3, -2, -3)
    width = strip.width() / max(picture.steps, len(picture.is_reduce) - 1)  # some may be to come
    stride = math.ceil(_MIN_MARK / width)
    for step in range(0, picture.steps, stride):
        box = QRectF(strip.left() + step * width, strip.top(), width * stride, strip.height())
        _mark(painter, box.intersected(strip), picture, step, is_done=step <= current)
    if current >= 0:
        left = strip.left() + current * width - 2
        ring = QRectF(left, strip.top() - 2, max(width + 1, 5), strip.height() + 4)
        painter.box(ring, None, painter.theme.text, 4, 1.4)

    def hotspot(point: QPointF) -> Hotspot:
        place = (point.x() - strip.left()) / width
        tip = picture.caption(int(place)) if 0 <= place < picture.steps else ""
        return Hotspot(tip=tip, action=("seek", place))

    painter.add_hotspot(area, hotspot)


def _verdict_label(painter: Painter, room: float) -> str:
    """A lone V would be taken for ∨."""
    fitting = (word for word in ("verdict", "end") if painter.width_of(word, 10, True) <= room)
    return next(fitting, "")


def _mark(painter: Painter, place: QRectF, picture: Stepped, step: int, is_done: bool) -> None:
    theme = painter.theme
    is_reduce = bool(picture.is_reduce[step])
    colour = theme.orange if is_reduce else theme.blue
    letter = picture.letters[1 if is_reduce else 0]
    if step == picture.steps - 1 and len(picture.letters) > 2:
        colour, letter = theme.solid, _verdict_label(painter, place.width() - 4)
    is_wide = place.width() > 12
    box = place.adjusted(0, 0, -3 if is_wide else -1, 0)
    painter.qt.setOpacity(1 if is_done else 0.25)
    if is_wide:
        painter.box(box, colour, radius=3)
    else:  # reduces stand taller, so that colour is not the only sign
        painter.qt.fillRect(box.adjusted(0, 0 if is_reduce else 5, 0, 0), QColor(colour))
    painter.qt.setOpacity(1)
    if place.width() > 16:
        painter.text(box, letter, theme.card if is_done else theme.text, 10, CENTRE, bold=True)


def captioned(scene: Scene, picture: Stepped, playhead: float) -> Scene:
    """Add the timeline below a scene, for a file, which has no player bar."""

    def paint(painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        scene(painter, cut(area, area.height() - HEIGHT_IN_EXPORT, GAP))
        if not painter.is_alone:
            paint_timeline(painter, painter.card(area).adjusted(0, -3, 0, 3), picture, playhead)

    return paint
