"""A tree, with as much detail as there is room for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath

from explorer.draw.focus import Camera
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter
from explorer.draw.patches import paint_patch_sign
from explorer.draw.tree_layout import SMALL_TEXT, Shape

_MAX_EDGES = 800
_MAX_DOTS = 400
_NEUTRAL = 0.1  # a valence within this of 0 gets no sign, and has hardly any colour
_WIDEST_COLUMN = 110  # on average
_WIDEST_BOX = 240
_NARROWEST_COLUMN = 9  # that can have a word under it


class _Layout(NamedTuple):
    """Where the nodes are in one frame, in pixels."""

    xs: list[float]  # (nodes,)
    ys: list[float]
    lefts: list[float]  # of the room that each has, which is that of the leaves under it
    rights: list[float]
    across: float  # from one leaf to the next, on average
    up: float  # from one level to the next
    box_height: float = 0  # 0 if there is only room for dots
    text_size: int = SMALL_TEXT
    turn: float = 0  # in degrees, of the words under dots
    word_room: float = 0  # the length that a turned word may have


class _Edge(IntEnum):
    """How an edge is drawn. The later kinds go on top."""

    PLANNED = 0
    MADE = 1
    HIGHLIGHTED = 2
    ACTIVE = 3


def _badge_width(painter: Painter, text: str) -> float:
    return min(painter.width_of(text, 10, bold=True), 130) + 10


def paint_badge(painter: Painter, x: float, y: float, text: str) -> None:
    if text:
        pill = QRectF(0, 0, _badge_width(painter, text), 14)
        pill.moveCenter(QPointF(x, y))
        painter.box(pill, painter.theme.solid, radius=7)
        painter.text(pill, text, painter.theme.card, 10, CENTRE, bold=True)


def paint_valence_sign(painter: Painter, at: QPointF, valence: float, arm: float = 4) -> None:
    """Draw + or − in strokes, which stay sharp where a letter would be too small."""
    if abs(valence) < _NEUTRAL:
        return
    painter.pen(painter.theme.text, 1.3 if arm > 2.5 else 1)
    painter.qt.drawLine(at - QPointF(arm, 0), at + QPointF(arm, 0))
    if valence > 0:
        painter.qt.drawLine(at - QPointF(0, arm), at + QPointF(0, arm))


@dataclass
class TreePicture:
    """Nodes are boxes with names if there is room, and otherwise dots.

    The fields and the hotspots count the nodes of the binary tree, which are the model's steps.
    A node that is drawn stands for all the steps that go into it: a connective for three.
    """

    shape: Shape
    made: np.ndarray  # which steps are done
    decorate: Callable[[Painter, QRectF, int], None] | None  # the strip under a node's name
    camera: Camera
    active: int | None = None  # the step that is under way
    highlight: int | None = None
    flagged: int | None = None  # the node that gets a warning sign
    is_flag_sure: bool = True  # not if a weak probe put it there
    flag_tip: str = "The smallest part that the model gets wrong"
    badge: Callable[[int], str] = lambda _: ""
    tint: Callable[[int], QColor] | None = None  # for nodes too small for a strip
    valences: np.ndarray | None = None  # from -1 to 1: they colour and sign the nodes that are made
    patched: frozenset[int] = frozenset()
    wrong: frozenset[int] = frozenset()  # nodes that cut across the true tree, or are at fault
    path: frozenset[int] = frozenset()  # nodes whose edge to their parent stands out
    shows_plan: bool = True  # the inner nodes that are still to be made
    is_binary: bool = False  # even if the tree was written otherwise
    picks_operators: bool = False  # an operator's hotspot is its own word, and not its subtree

    def paint(self, painter: Painter, area: QRectF) -> None:
        self._find_roles()
        layout = self._lay_out(painter, area)
        is_near_x = abs(np.array(layout.xs) - area.center().x()) < area.width() / 2 + _WIDEST_BOX
        is_near_y = abs(np.array(layout.ys) - area.center().y()) < area.height() / 2 + 30
        in_sight = np.flatnonzero(is_near_x & is_near_y & self._is_shown).tolist()
        with painter.within(area.adjusted(-8, -2, 8, 6)):
            self._edges(painter, area, layout)
            if layout.box_height:
                self._boxes(painter, layout, in_sight)
            else:
                self._dots(painter, area, layout, in_sight)
            self._patch_signs(painter, layout, in_sight)

    def _find_roles(self) -> None:
        """Go from the steps to the nodes that are drawn, which all that follows counts."""
        self._drawn = drawn = self.shape.binary if self.is_binary else self.shape.written
        self._steps: list[int] = drawn.steps.tolist()
        self._is_made = self.made[drawn.steps]
        self._active = None if self.active is None else drawn.node_of_step[self.active]
        self._highlight, self._flagged = (
            None if step is None else drawn.node_showing(step)
            for step in (self.highlight, self.flagged)
        )
        self._involved = set()  # the active node, and the children that it is taking in
        if self._active is not None:
            joined = np.flatnonzero(drawn.joins == self.active).tolist()
            self._involved = {self._active, *joined}
        self._is_begun = self._is_made.copy()  # or its operator is on the stack
        self._is_begun[list(drawn.operator_steps)] |= self.made[list(drawn.operator_steps.values())]
        # A phrase is a ring until its step begins. An operator is known from the start.
        is_active = np.arange(len(self._steps)) == self._active
        self._is_ring = ~(self._is_made | drawn.is_leaf | is_active | drawn.is_formula)
        self._is_shown = ~self._is_ring | self.shows_plan

    def _step_colours(self, painter: Painter) -> tuple[str, str]:
        """A stroke and a fill: blue during a shift, and orange during a reduce."""
        if self.active is not None and self.shape.is_leaf[self.active]:
            return painter.theme.blue, painter.theme.blue_wash
        return painter.theme.orange, painter.theme.orange_wash

    def _hotspot(self, node: int) -> Hotspot:
        step = self._steps[node]
        if self.picks_operators:
            step = self._drawn.operator_steps.get(node, step)
        return Hotspot(step, self.shape.name(step))

    def _badge(self, node: int) -> str:
        """Of the nodes that share a step, the highest has it. An operator has its word's too."""
        if self._drawn.shares_step[node] or not self._is_made[node]:
            return ""
        sign = self._drawn.operator_steps.get(node)
        return self.badge(self._steps[node]) or ("" if sign is None else self.badge(sign))

    # The layout

    def _lay_out(self, painter: Painter, area: QRectF) -> _Layout:
        levels = self._drawn.ys.max() + 1
        # Grow taller only until the levels have room, so that zooming spreads the leaves first.
        zoom_y = min(self.camera.zoom, max(1, 64 * levels / area.height()))
        frame = self.camera.frame(area, zoom_y)
        painter.zoomable = area, frame
        return self._lay_out_boxes(painter, frame) or self._lay_out_dots(painter, frame)

    def _rows(self, frame: QRectF) -> tuple[list[float], float]:
        """Return each node's y, and the distance between levels."""
        levels = self._drawn.ys.max() + 1
        up = min((frame.height() - 8) / levels, 84)
        return (frame.center().y() - (self._drawn.ys - (levels - 1) / 2) * up).tolist(), up

    def _lay_out_boxes(self, painter: Painter, frame: QRectF) -> _Layout | None:
        """Each word gets the width that it needs, and an equal share of what is left."""
        drawn = self._drawn
        leaves = len(drawn.leaves)
        ys, up = self._rows(frame)
        if up < 19 or frame.width() < _NARROWEST_COLUMN * leaves:
            return None
        columns = drawn.columns(painter)
        needed = columns.rights[-1]
        if needed > frame.width():
            return None
        width = min(frame.width(), max(_WIDEST_COLUMN * leaves, needed + 40 * leaves))
        spare = (width - needed) / leaves
        start = frame.center().x() - width / 2
        xs = (start + columns.xs + spare * drawn.xs).tolist()
        lefts = (start + columns.lefts + spare * drawn.lefts).tolist()
        rights = (start + columns.rights + spare * drawn.rights).tolist()
        height = min(max(16, up * (0.66 if drawn.is_formula else 0.74)), 42)
        size = 13 if height >= 26 and spare >= 0.2 * columns.widest else SMALL_TEXT
        return _Layout(xs, ys, lefts, rights, width / leaves, up, height, size)

    def _lay_out_dots(self, painter: Painter, frame: QRectF) -> _Layout:
        """The words go under their dots, turned if they are too long to stand side by side."""
        drawn = self._drawn
        leaves = len(drawn.leaves)
        across = min(frame.width() / leaves, _WIDEST_COLUMN)
        turn = word_room = 0.0
        if across >= _NARROWEST_COLUMN:
            columns = drawn.columns(painter)
            below = 12.0
            before = 0.0
            if columns.widest - 8 > max(across, 12):
                turn = 55 if across >= 15 and not drawn.is_formula else 90
                rise, run = math.sin(math.radians(turn)), math.cos(math.radians(turn))
                word_room = min(columns.widest, 0.4 * frame.height() / rise)
                below = word_room * rise - 4
                lengths = np.minimum((columns.rights - columns.lefts)[drawn.leaves], word_room)
                before = max(0, (lengths * run - drawn.xs[drawn.leaves] * across).max())
            frame = frame.adjusted(before, 0, 0, -below)
            across = min(across, frame.width() / leaves)
        start = frame.center().x() - leaves * across / 2
        xs, lefts, rights = (
            (start + across * places).tolist() for places in (drawn.xs, drawn.lefts, drawn.rights)
        )
        ys, up = self._rows(frame)
        return _Layout(xs, ys, lefts, rights, across, up, turn=turn, word_room=word_room)

    # Edges. Each is known by its child, so the root, which is last, has none.

    def _edges(self, painter: Painter, area: QRectF, layout: _Layout) -> None:
        theme = painter.theme
        ends = self._edge_ends(layout)
        children = self._edges_in_sight(area, ends)
        kinds = self._edge_kinds(children)
        pens = {
            _Edge.PLANNED: (theme.faint, 1.0),
            _Edge.MADE: (theme.muted, 1.2),
            _Edge.HIGHLIGHTED: (theme.blue, 1.6),
            _Edge.ACTIVE: (theme.orange, 2.0),
        }
        with painter.within():
            painter.qt.setBrush(Qt.BrushStyle.NoBrush)
            painter.qt.setRenderHint(QPainter.RenderHint.Antialiasing, len(children) < 500)
            for kind, (colour, width) in pens.items():
                edges = ends[children[kinds == kind]].tolist()
                if layout.box_height:
                    painter.pen(colour, width, dashed=kind == _Edge.PLANNED)
                else:  # hairlines draw many times faster
                    painter.pen(colour, 2 if kind == _Edge.ACTIVE else 1)
                if self._drawn.is_formula:
                    painter.qt.drawLines([QLineF(*edge) for edge in edges])
                elif layout.box_height:
                    _paint_curves(painter, edges)
                else:
                    _paint_elbows(painter, edges, layout.up)

    def _edge_ends(self, layout: _Layout) -> np.ndarray:
        """(edges, 4): x and y at the top of the child, then at the bottom of its parent."""
        parents = self._drawn.parents[:-1]
        xs, ys = np.array(layout.xs), np.array(layout.ys)
        ring_radius = min(7, layout.box_height)
        half_heights = np.where(self._is_ring, ring_radius, layout.box_height / 2)
        tops, bottoms = ys - half_heights, ys + half_heights
        return np.stack([xs[:-1], tops[:-1], xs[parents], bottoms[parents]], 1)

    def _edges_in_sight(self, area: QRectF, ends: np.ndarray) -> np.ndarray:
        """Choose the edges to draw. Of too many, keep the longest and a sample of the rest."""
        x0, y0, x1, y1 = ends.T
        is_seen = (np.maximum(x0, x1) > area.left()) & (np.minimum(x0, x1) < area.right())
        is_seen &= (y0 > area.top()) & (y1 < area.bottom())
        children = np.flatnonzero(is_seen & self._is_shown[self._drawn.parents[:-1]])
        if len(children) <= _MAX_EDGES:
            return children
        lengths = (abs(x0 - x1) + abs(y0 - y1))[children]
        longest = children[np.argsort(-lengths)[: _MAX_EDGES // 4]]
        sample = children[:: 2 * len(children) // _MAX_EDGES + 1]
        return np.union1d(sample, longest)

    def _edge_kinds(self, children: np.ndarray) -> np.ndarray:
        steps, joins = self._drawn.steps[children], self._drawn.joins[children]
        is_made = self.made[joins] & self.made[steps]
        kinds = np.where(is_made, _Edge.MADE, _Edge.PLANNED)
        if self.highlight is not None:
            is_under = (joins >= self.shape.tree.first[self.highlight]) & (joins <= self.highlight)
            kinds[is_under & is_made] = _Edge.HIGHLIGHTED
        kinds[(joins == self.active) | np.isin(steps, list(self.path))] = _Edge.ACTIVE
        return kinds

    # Nodes as boxes

    def _boxes(self, painter: Painter, layout: _Layout, nodes: list[int]) -> None:
        boxes = []
        for node in nodes:
            if self._is_ring[node]:
                self._ring(painter, layout, node)
            else:
                badge = self._badge(node)
                boxes.append((node, self._box(painter, layout, node, badge), badge))
        for node, box, badge in boxes:  # last, so that no box covers a badge or the flag
            if self._drawn.is_leaf[node]:  # words stand close together, but have room below
                paint_badge(painter, box.center().x(), box.bottom() + 5, badge)
            elif self._drawn.is_formula and badge:  # beside it, since it would cover the operator
                x = box.right() - 5 + _badge_width(painter, badge) / 2
                paint_badge(painter, x, box.top() + 2, badge)
            else:
                paint_badge(painter, box.right() - 4, box.top() - 3, badge)
            if node == self._flagged and self._is_made[node]:
                self._flag(painter, box.topLeft() - QPointF(3, 0))

    def _ring(self, painter: Painter, layout: _Layout, node: int) -> None:
        theme = painter.theme
        colour = theme.faint
        if node == self._highlight:
            colour = theme.blue
        elif self._steps[node] in self.wrong:
            colour = theme.bad
        ring = QRectF(layout.xs[node] - 7, layout.ys[node] - 7, 14, 14)
        painter.box(ring, theme.card, colour, 7, dashed=True)
        painter.add_hotspot(ring, self._hotspot(node))

    def _box_style(self, painter: Painter, node: int) -> tuple[str, str, float]:
        """Return a node's fill, its stroke, and the stroke's width."""
        theme = painter.theme
        fill = theme.card
        stroke = theme.faint if self._is_begun[node] else theme.line
        weight = 1.0
        if node == self._highlight:
            fill, stroke, weight = theme.blue_wash, theme.blue, 1.8
        elif node in self._involved:
            stroke, fill = self._step_colours(painter)
            weight = 1.8
        elif self._steps[node] in self.wrong:
            stroke, weight = theme.bad, 1.6
        if self.valences is not None and self._is_made[node]:
            fill = theme.valence(self.valences[self._steps[node]])
        return fill, stroke, weight

    def _box(self, painter: Painter, layout: _Layout, node: int, badge: str) -> QRectF:
        drawn, step = self._drawn, self._steps[node]
        is_made = self._is_made[node]
        name, size, height = drawn.label(node), layout.text_size, layout.box_height
        left, right = layout.lefts[node] + 2, layout.rights[node] - 2
        room = min(right - left, _WIDEST_BOX)
        badge_room = 0.0
        if drawn.is_phrase(node):
            if badge and height < 32:  # it reaches down to the name
                badge_room = _badge_width(painter, badge) / 2 + 2
            name = painter.shortened(name, room - 6 - badge_room, size)
        elif drawn.is_formula and len(name) == 1 and not name.isalnum():
            size += 4  # the sign of a connective is small for its font
        least = min(54, 1.7 * height) if drawn.is_formula else 54
        width = min(max(painter.width_of(name, size) + 14 + badge_room, least), room)
        x = min(max(layout.xs[node] - width / 2, left), right - width)
        box = QRectF(x, layout.ys[node] - height / 2, width, height)
        fill, stroke, weight = self._box_style(painter, node)
        painter.box(box, fill, stroke, 6, weight, dashed=not is_made)

        label = box.adjusted(1, 0, -1 - badge_room, 0)
        if self.decorate and height >= 26:
            label.setBottom(box.bottom() - height * 0.36)
            if is_made:
                strip = QRectF(box.left() + 5, label.bottom() + 1, width - 10, height * 0.36 - 5)
                self.decorate(painter, strip, step)
        elif self.decorate and self.tint and is_made:
            underline = QRectF(box.left() + 4, box.bottom() - 3, width - 8, 3)
            painter.qt.fillRect(underline, self.tint(step))
        colour = painter.theme.text if self._is_begun[node] else painter.theme.muted
        painter.text(label, name, colour, size, CENTRE)
        painter.add_hotspot(box, Hotspot(step, self.shape.name(step)))
        if self.picks_operators:
            painter.add_hotspot(label, self._hotspot(node))
        return box

    def _flag(self, painter: Painter, at: QPointF) -> None:
        disc = QRectF(at.x() - 8, at.y() - 8, 16, 16)
        painter.box(
            disc, painter.theme.bad if self.is_flag_sure else painter.theme.orange, radius=8
        )
        painter.text(disc, "!" if self.is_flag_sure else "≠", painter.theme.card, 12, CENTRE, True)
        tip = self.flag_tip if self.is_flag_sure else f"{self.flag_key}. The probe may be at fault"
        painter.add_hotspot(disc, Hotspot(self.flagged, tip))

    @property
    def flag_key(self) -> str:
        if self.is_flag_sure:
            return "! marks the smallest part that the model gets wrong"
        return "≠ marks the smallest part whose truth tables differ"

    def _patch_signs(self, painter: Painter, layout: _Layout, in_sight: list[int]) -> None:
        for step in self.patched:
            node = self._drawn.node_of_step[step]
            if node in in_sight and not (layout.box_height and self._is_ring[node]):
                left = min(20, (layout.rights[node] - layout.lefts[node]) / 2 + 4)
                down = max(0, layout.box_height / 2 - 4)
                at = QPointF(layout.xs[node] - left, layout.ys[node] + down)
                paint_patch_sign(painter, at, step)

    # Nodes as dots

    def _dots(self, painter: Painter, area: QRectF, layout: _Layout, nodes: list[int]) -> None:
        xs, ys = layout.xs, layout.ys
        radius = min(4.5, max(1.8, min(layout.across, 2 * layout.up) * 0.3))
        if self.valences is not None:  # the colour is then what there is to see
            radius = max(radius, min(8, layout.across * 0.36, layout.up * 0.5))
        has_words = layout.across >= _NARROWEST_COLUMN or layout.turn
        if len(nodes) <= _MAX_DOTS:
            for node in nodes:
                is_operator = self._drawn.is_formula and not self._drawn.is_leaf[node]
                if is_operator and has_words and layout.up >= 12:
                    self._small_operator(painter, layout, node)
                else:
                    self._dot(painter, QPointF(xs[node], ys[node]), radius, node)
            for node in nodes:
                if self._drawn.is_leaf[node] and has_words:
                    self._word_under_dot(painter, layout, node, radius)

        def nearest(point: QPointF) -> Hotspot | None:
            distances = np.hypot(np.array(xs) - point.x(), np.array(ys) - point.y())
            node = int(np.where(self._is_shown, distances, np.inf).argmin())
            return self._hotspot(node) if distances[node] < 14 else None

        painter.add_hotspot(area, nearest)
        if self._flagged is not None and self._is_made[self._flagged]:
            self._flag(painter, QPointF(xs[self._flagged] - 11, ys[self._flagged] - 8))
        active_colour, _ = self._step_colours(painter)
        rings = (self._active, active_colour), (self._highlight, painter.theme.blue)
        for ringed, colour in rings:
            if ringed is not None:
                painter.box(QRectF(xs[ringed] - 7, ys[ringed] - 7, 14, 14), None, colour, 7, 2)

    def _dot(self, painter: Painter, middle: QPointF, radius: float, node: int) -> None:
        painter.pen(painter.theme.muted if self.valences is not None and radius > 3 else None)
        painter.qt.setBrush(self._dot_colour(painter, node))
        painter.qt.drawEllipse(middle, radius, radius)
        if self.valences is not None and self._is_made[node]:
            valence = self.valences[self._steps[node]]
            paint_valence_sign(painter, middle, valence, max(1.8, radius * 0.55))

    def _dot_colour(self, painter: Painter, node: int) -> QColor:
        step = self._steps[node]
        if step in self.wrong:
            return QColor(painter.theme.bad)
        if not self._is_made[node]:
            return QColor(painter.theme.faint)
        if self.valences is not None:
            return QColor(painter.theme.valence(self.valences[step]))
        return self.tint(step) if self.tint else QColor(painter.theme.solid)

    def _small_operator(self, painter: Painter, layout: _Layout, node: int) -> None:
        """In place of a dot, and outlined in the dot's colour."""
        name = self._drawn.label(node)
        size = 12 if len(name) == 1 else 9
        pill = QRectF(0, 0, painter.width_of(name, size) + 4, 12)
        pill.moveCenter(QPointF(layout.xs[node], layout.ys[node]))
        painter.box(pill, painter.theme.card, self._dot_colour(painter, node).name(), 4)
        painter.text(pill, name, size=size, align=CENTRE)

    def _word_under_dot(self, painter: Painter, layout: _Layout, leaf: int, radius: float) -> None:
        word = self._drawn.label(leaf)
        x, y = layout.xs[leaf], layout.ys[leaf] + radius
        if layout.turn and (len(word) > 1 or layout.turn < 90):
            with painter.turned(QPointF(x, y), -layout.turn):
                place = QRectF(-4 - layout.word_room, -6, layout.word_room, 13)
                painter.text(place, word, size=SMALL_TEXT, align=RIGHT)
        else:
            place = QRectF(x - layout.across, y, 2 * layout.across, 13)
            painter.text(place, word, size=SMALL_TEXT, align=CENTRE)


def _paint_curves(painter: Painter, edges: list[list[float]]) -> None:
    for x0, y0, x1, y1 in edges:
        bend = min((y0 - y1) / 2, 24)
        path = QPainterPath(QPointF(x1, y1))
        path.cubicTo(x1, y1 + bend, x0, y1 + bend, x0, y0)
        painter.qt.drawPath(path)


def _paint_elbows(painter: Painter, edges: list[list[float]], up: float) -> None:
    """Out from the parent, then straight down: a direct line could cross another subtree."""
    painter.qt.drawLines([QLineF(x0, y1 + up, x1, y1) for x0, _, x1, y1 in edges])
    painter.qt.drawLines([QLineF(x0, y0, x0, y1 + up) for x0, y0, _, y1 in edges])
