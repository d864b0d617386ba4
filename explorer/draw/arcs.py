"""Words in a row, with arcs between them: a dependency tree, or a head's choices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPolygonF

from explorer.draw.focus import Camera
from explorer.draw.painter import CENTRE, Hotspot, Painter

_TALLEST_LEVEL = 38
_MAX_ARCS = 600  # in sight; beyond that, the longest


class Arc(NamedTuple):
    start: int  # a word; -1 for the arrow that marks the root
    end: int  # the word with the arrowhead
    colour: str
    label: str = ""
    is_dashed: bool = False
    width: float = 1.3


def arc_levels(ends: Sequence[tuple[int, int]]) -> list[int]:
    """Give each arc a level, one above all the shorter arcs that it passes over."""
    levels = [0] * len(ends)
    last_word = max(map(max, ends), default=0)
    over_gap = np.zeros(last_word + 1, int)  # the highest level so far, after each word
    lengths = [abs(start - end) for start, end in ends]
    for index in np.argsort(lengths, kind="stable"):
        left, right = sorted(ends[index])
        if left >= 0:
            levels[index] = int(over_gap[left:right].max()) + 1
            over_gap[left:right] = levels[index]
    return levels


class WordRow:
    """A row of words, each with room in proportion to its length."""

    def __init__(
        self, painter: Painter, area: QRectF, camera: Camera, words: Sequence[str]
    ) -> None:
        self.area = area
        self.words = words
        frame = camera.frame(area, 1)
        painter.zoomable = area, frame
        wanted = np.array([min(max(len(word), 4), 24) * 7.4 + 18 for word in words])
        self.scale = min(frame.width() / wanted.sum(), 1.6)
        self.widths = wanted * self.scale
        left = frame.center().x() - self.widths.sum() / 2
        self.xs = left + np.cumsum(self.widths) - self.widths / 2
        is_seen = abs(self.xs - area.center().x()) < area.width() / 2 + self.widths
        self.in_sight: list[int] = np.flatnonzero(is_seen).tolist()
        self.has_room = self.scale >= 0.72  # else the words are turned on their sides

    def turned_height(self, painter: Painter) -> float:
        """Return the height that the longest word in sight needs, on its side."""
        return max(painter.width_of(self.words[word], 11) for word in self.in_sight) + 6

    def box(self, word: int, top: float, height: float) -> QRectF:
        width = self.widths[word] - (6 if self.has_room else 1)
        return QRectF(self.xs[word] - width / 2, top, width, height)

    def paint_word(self, painter: Painter, word: int, box: QRectF) -> None:
        if self.has_room:
            size = 13 if self.scale >= 0.95 else 11
            painter.phrase(box.adjusted(-3, 0, 3, 0), self.words[word], None, size, CENTRE)
        elif box.width() >= 8:
            with painter.turned(box.center(), -90):
                turned = QRectF(-box.height() / 2, -8, box.height(), 16)
                painter.text(turned, self.words[word], None, 11, CENTRE)

    def paint_arcs(
        self, painter: Painter, arcs: Sequence[Arc], levels: Sequence[int], base: float, room: float
    ) -> None:
        """They rise from `base` by at most `room`, and hang from it if that is negative."""
        step = np.sign(room) * min(_TALLEST_LEVEL, abs(room) / (max(levels, default=0) + 1))
        left, right = self.in_sight[0], self.in_sight[-1]
        seen = [
            (arc, level)
            for arc, level in zip(arcs, levels, strict=True)
            if min(arc.start, arc.end) <= right and max(arc.start, arc.end) >= left
        ]
        seen = sorted(seen, key=lambda pair: -pair[1])[:_MAX_ARCS]
        highest = max(levels, default=0) + 0.8  # for the root's arrow, whose level is 0
        labels = [self._arc(painter, arc, base, step * (level or highest)) for arc, level in seen]
        for (arc, _), place in zip(seen, labels, strict=True):  # last, so that no arc crosses one
            width = painter.width_of(arc.label, 10) + 6
            if arc.label and width <= place.width() + 8 and abs(step) >= 11:
                pill = QRectF(place.center().x() - width / 2, place.top(), width, place.height())
                painter.box(pill, painter.theme.card, radius=3)
                painter.text(pill, arc.label, arc.colour, 10, CENTRE)
            elif arc.label and place.width() >= 14 and abs(step) >= 22:  # between neighbours
                upright = QRectF(-abs(step) / 2 - 9, -6, abs(step) + 18, 12)
                with painter.turned(place.center(), -90):
                    painter.box(upright.adjusted(9, 0, -9, 0), painter.theme.card, radius=3)
                    painter.text(upright, arc.label, arc.colour, 10, CENTRE)
            start = "the root is" if arc.start < 0 else f"{self.words[arc.start]} →"
            painter.add_hotspot(place, Hotspot(tip=f"{start} {self.words[arc.end]}   {arc.label}"))

    def _arc(self, painter: Painter, arc: Arc, base: float, rise: float) -> QRectF:
        """Returns the room for its label."""
        end = self.xs[arc.end]
        top = base - rise
        up = np.sign(rise)
        path = QPainterPath(QPointF(end, base - 4 * up))
        if arc.start < 0:
            path.lineTo(end, top)
            room = QRectF(end - 30, top - 6, 60, 13)
        else:
            towards = np.sign(end - self.xs[arc.start])
            start = self.xs[arc.start] + towards * min(9, self.widths[arc.start] / 5)
            bend = towards * min(abs(end - start) / 2, 8 + abs(rise) / 4)
            path.quadTo(end, top, end - bend, top)
            path.lineTo(start + bend, top)
            path.quadTo(start, top, start, base)
            room = QRectF(min(start, end), top - 6.5, abs(end - start), 13)
        painter.pen(arc.colour, arc.width, arc.is_dashed)
        painter.qt.setBrush(Qt.BrushStyle.NoBrush)
        painter.qt.drawPath(path)
        painter.pen(None)
        painter.qt.setBrush(QColor(arc.colour))
        corners = (end, base), (end - 3.5, base - 7 * up), (end + 3.5, base - 7 * up)
        painter.qt.drawPolygon(QPolygonF([QPointF(*corner) for corner in corners]))
        return room
