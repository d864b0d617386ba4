"""A tree, with as much detail as there is room for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath

from engine.inference.trace import Side
from engine.trees.forest import Ints
from explorer.draw.focus import Camera
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter
from explorer.draw.patches import paint_patch_sign

_MAX_EDGES = 800
_MAX_DOTS = 400
_NEUTRAL = 0.1  # a valence within this of 0 gets no sign, and has hardly any colour
_SLANTED_ROOM = 50  # under a tree whose words are too long to stand side by side
_LONGEST_SYMBOL = 4  # characters; words of logic and ListOps can be cut and still be known


def _place_nodes(parents: Sequence[int]) -> tuple[np.ndarray, Ints]:
    """Return the (nodes, 2) places of a tree in post-order, and each node's leftmost leaf.

    Leaves are at x = 0, 1, 2 and y = 0, and a parent is midway above its outermost children.
    """
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]  # the root's list is last
    x = [0.0] * len(parents)
    y = [0] * len(parents)
    first = list(range(len(parents)))
    leaves_so_far = 0
    for node, parent in enumerate(parents):
        children[parent].append(node)
        below = children[node]
        if below:
            x[node] = (x[below[0]] + x[below[-1]]) / 2
            y[node] = 1 + max(y[child] for child in below)
            first[node] = first[below[0]]
        else:
            x[node] = leaves_so_far
            leaves_so_far += 1
    return np.array([x, y]).T, np.array(first)


class Skeleton:
    """The layout and names of any tree in post-order. It is made once, and not for each frame."""

    def __init__(self, parents: Sequence[int], name_of: Callable[[int], str]) -> None:
        self.parents = np.array(parents)
        self.places, self.first = _place_nodes(parents)  # (nodes, 2), and each one's first leaf
        nodes = np.arange(len(parents))
        self.is_leaf = self.first == nodes
        self.is_narrow = self.first >= nodes - 1  # a word, or a tag above one

        # Alone at its height, and far enough from the sides, a node has room for a longer name.
        x = self.places[:, 0]
        heights = self.places[:, 1].astype(int)
        is_alone = np.bincount(heights)[heights] == 1
        self.can_be_wide = is_alone & (x >= 2) & (x <= x.max() - 2)

        self._name_of = name_of
        self._names: dict[int, str] = {}
        some_leaves = np.flatnonzero(self.is_leaf)[:50].tolist()
        lengths = [len(self.name(leaf)) for leaf in some_leaves]
        self.word_length = np.percentile(lengths, 70)
        self.has_long_words = max(lengths) > _LONGEST_SYMBOL

    def name(self, node: int) -> str:
        if node not in self._names:
            self._names[node] = self._name_of(node)
        return self._names[node]


class Shape(Skeleton):
    """The skeleton of a side's binary tree."""

    def __init__(self, side: Side, typed: bool = False) -> None:
        """With `typed` it is the typed parse, whose nodes need not be the model's positions."""
        tree = side.typed_parse if typed else side.parse
        assert tree
        self.side = side
        self.tree = tree
        super().__init__(tree.parents, side.node_name if typed else side.name)
        self.depths = np.cumsum(np.where(self.is_leaf, 1, -1))  # of the stack, after each step


class _Layout(NamedTuple):
    """Where the nodes are in one frame, in pixels."""

    xs: np.ndarray  # (nodes,)
    ys: np.ndarray
    across: float  # from one leaf to the next
    up: float  # from one level to the next
    box_height: float  # 0 if there is only room for dots
    has_slanted_words: bool


class _Edge(IntEnum):
    """How an edge is drawn. The later kinds go on top."""

    PLANNED = 0
    MADE = 1
    HIGHLIGHTED = 2
    ACTIVE = 3


def _badge_width(painter: Painter, text: str) -> float:
    return min(painter.width_of(text, 10, bold=True), 90) + 10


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
    """Nodes are boxes with names if there is room, and otherwise dots."""

    shape: Skeleton
    made: np.ndarray  # which nodes are solid
    decorate: Callable[[Painter, QRectF, int], None] | None  # the strip under a node's name
    camera: Camera
    active: int | None = None  # the node that is being made
    highlight: int | None = None
    flagged: int | None = None  # the node that gets a warning sign
    is_flag_sure: bool = True  # not if a weak probe put it there
    flag_tip: str = "The lowest node where the model and the truth part"
    badge: Callable[[int], str] = lambda _: ""
    tint: Callable[[int], QColor] | None = None  # for nodes too small for a strip
    valences: np.ndarray | None = None  # from -1 to 1: they colour and sign the nodes that are made
    patched: frozenset[int] = frozenset()
    wrong: frozenset[int] = frozenset()  # nodes that cut across the true tree, or are at fault
    path: frozenset[int] = frozenset()  # nodes whose edge to their parent stands out
    shows_plan: bool = True  # the inner nodes that are still to be made

    @cached_property
    def _is_planned(self) -> np.ndarray:
        """(nodes,): the inner nodes whose step has not begun. They are drawn as rings."""
        is_active = np.arange(len(self.made)) == self.active
        return ~(self.made | self.shape.is_leaf | is_active)

    @cached_property
    def _is_shown(self) -> np.ndarray:
        return ~self._is_planned | self.shows_plan

    @cached_property
    def _involved(self) -> set[int]:
        """Return the active node and its children."""
        if self.active is None:
            return set()
        return {self.active, *np.flatnonzero(self.shape.parents == self.active).tolist()}

    def _step_colours(self, painter: Painter) -> tuple[str, str]:
        """A stroke and a fill: blue during a shift, and orange during a reduce."""
        if self.active is not None and self.shape.is_leaf[self.active]:
            return painter.theme.blue, painter.theme.blue_wash
        return painter.theme.orange, painter.theme.orange_wash

    def paint(self, painter: Painter, area: QRectF) -> None:
        layout = self._lay_out(painter, area)
        is_near_x = abs(layout.xs - area.center().x()) < area.width() / 2 + 90
        is_near_y = abs(layout.ys - area.center().y()) < area.height() / 2 + 30
        in_sight = np.flatnonzero(is_near_x & is_near_y & self._is_shown).tolist()
        with painter.within(area.adjusted(-8, -2, 8, 6)):
            self._edges(painter, area, layout)
            if layout.box_height:
                self._boxes(painter, layout, in_sight)
            else:
                self._dots(painter, area, layout, in_sight)

    def _lay_out(self, painter: Painter, area: QRectF) -> _Layout:
        shape = self.shape
        leaves, levels = shape.places.max(0) + 1
        # Grow taller only until the levels have room, so that zooming spreads the leaves first.
        zoom_y = min(self.camera.zoom, max(1, 64 * levels / area.height()))
        frame = self.camera.frame(area, zoom_y)
        painter.zoomable = area, frame

        across = min(frame.width() / leaves, 110)
        words_fit = across >= 6 * shape.word_length + 4 or not shape.has_long_words
        has_slanted_words = not words_fit and across >= 9
        if has_slanted_words:
            frame = frame.adjusted(_SLANTED_ROOM / 2, 0, 0, -_SLANTED_ROOM)
            across = min(across, frame.width() / leaves)
        up = min((frame.height() - 8) / levels, 84)
        xs = frame.center().x() + (shape.places[:, 0] - (leaves - 1) / 2) * across
        ys = frame.center().y() - (shape.places[:, 1] - (levels - 1) / 2) * up
        boxes_fit = across >= 20 and up >= 19 and words_fit
        box_height = min(max(16, up * 0.74), 42) if boxes_fit else 0
        return _Layout(xs, ys, across, up, box_height, has_slanted_words)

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
                    _paint_curves(painter, edges)
                else:  # hairlines draw many times faster than curves
                    painter.pen(colour, 2 if kind == _Edge.ACTIVE else 1)
                    _paint_elbows(painter, edges, layout.up)

    def _edge_ends(self, layout: _Layout) -> np.ndarray:
        """(edges, 4): x and y at the top of the child, then at the bottom of its parent."""
        parents = self.shape.parents[:-1]
        ring_radius = min(7, layout.box_height)
        half_heights = np.where(self._is_planned, ring_radius, layout.box_height / 2)
        tops = layout.ys - half_heights
        bottoms = layout.ys + half_heights
        return np.stack([layout.xs[:-1], tops[:-1], layout.xs[parents], bottoms[parents]], 1)

    def _edges_in_sight(self, area: QRectF, ends: np.ndarray) -> np.ndarray:
        """Choose the edges to draw. Of too many, keep the longest and a sample of the rest."""
        x0, y0, x1, y1 = ends.T
        is_seen = (np.maximum(x0, x1) > area.left()) & (np.minimum(x0, x1) < area.right())
        is_seen &= (y0 > area.top()) & (y1 < area.bottom())
        children = np.flatnonzero(is_seen & self._is_shown[self.shape.parents[:-1]])
        if len(children) <= _MAX_EDGES:
            return children
        lengths = (abs(x0 - x1) + abs(y0 - y1))[children]
        longest = children[np.argsort(-lengths)[: _MAX_EDGES // 4]]
        sample = children[:: 2 * len(children) // _MAX_EDGES + 1]
        return np.union1d(sample, longest)

    def _edge_kinds(self, children: np.ndarray) -> np.ndarray:
        parents = self.shape.parents[children]
        is_made = self.made[parents] & self.made[children]
        kinds = np.where(is_made, _Edge.MADE, _Edge.PLANNED)
        if self.highlight is not None:
            is_under_highlight = (children >= self.shape.first[self.highlight]) & (
                children < self.highlight
            )
            kinds[is_under_highlight & is_made] = _Edge.HIGHLIGHTED
        kinds[(parents == self.active) | np.isin(children, list(self.path))] = _Edge.ACTIVE
        return kinds

    # Nodes as boxes

    def _boxes(self, painter: Painter, layout: _Layout, nodes: list[int]) -> None:
        made = []
        patched = []
        for node in nodes:
            if self._is_planned[node]:
                self._ring(painter, layout, node)
                continue
            badge = self.badge(node)
            box = self._box(painter, layout, node, badge)
            if self.made[node]:
                made.append((node, box, badge))
            if node in self.patched:
                patched.append((node, box))
        for node, box, badge in made:  # last, so that no box covers a badge or the flag
            if self.shape.is_leaf[node]:  # words stand close together, but have room below
                paint_badge(painter, box.center().x(), box.bottom() + 5, badge)
            else:
                paint_badge(painter, box.right() - 4, box.top() - 3, badge)
            if node == self.flagged:
                self._flag(painter, box.topLeft())
        for node, box in patched:
            paint_patch_sign(painter, box.bottomLeft() + QPointF(7, -4), node)

    def _ring(self, painter: Painter, layout: _Layout, node: int) -> None:
        theme = painter.theme
        colour = theme.faint
        if node == self.highlight:
            colour = theme.blue
        elif node in self.wrong:
            colour = theme.bad
        ring = QRectF(layout.xs[node] - 7, layout.ys[node] - 7, 14, 14)
        painter.box(ring, theme.card, colour, 7, dashed=True)
        painter.add_hotspot(ring, Hotspot(node, self.shape.name(node)))

    def _widest_box(self, node: int, across: float) -> float:
        if self.shape.is_narrow[node]:
            return min(across - 4, 100)
        leaves_covered = 5 if self.shape.can_be_wide[node] else 2
        return leaves_covered * across - 8

    def _box_style(self, painter: Painter, node: int) -> tuple[str, str, float]:
        """Return a node's fill, its stroke, and the stroke's width."""
        theme = painter.theme
        fill = theme.card
        stroke = theme.faint if self.made[node] else theme.line
        weight = 1.0
        if node == self.highlight:
            fill, stroke, weight = theme.blue_wash, theme.blue, 1.8
        elif node in self._involved:
            stroke, fill = self._step_colours(painter)
            weight = 1.8
        elif node in self.wrong:
            stroke, weight = theme.bad, 1.6
        if self.valences is not None and self.made[node]:
            fill = theme.valence(self.valences[node])
        return fill, stroke, weight

    def _box(self, painter: Painter, layout: _Layout, node: int, badge: str) -> QRectF:
        name = self.shape.name(node)
        is_made = self.made[node]
        height = layout.box_height
        size = 13 if height >= 32 and layout.across >= 44 else 11
        badge_room = 0.0
        if badge and height < 32 and not self.shape.is_leaf[node]:  # it reaches down to the name
            badge_room = _badge_width(painter, badge) / 2 + 2
        width = max(painter.width_of(name, size) + 14 + badge_room, 54)
        width = min(width, self._widest_box(node, layout.across))
        box = QRectF(layout.xs[node] - width / 2, layout.ys[node] - height / 2, width, height)
        fill, stroke, weight = self._box_style(painter, node)
        painter.box(box, fill, stroke, 6, weight, dashed=not is_made)

        label = box.adjusted(2, 0, -2 - badge_room, 0)
        if self.decorate and height >= 26:
            label.setBottom(box.bottom() - height * 0.36)
            if is_made:
                strip = QRectF(box.left() + 5, label.bottom() + 1, width - 10, height * 0.36 - 5)
                self.decorate(painter, strip, node)
        elif self.decorate and self.tint and is_made:
            underline = QRectF(box.left() + 4, box.bottom() - 3, width - 8, 3)
            painter.qt.fillRect(underline, self.tint(node))
        painter.text(
            label, name, painter.theme.text if is_made else painter.theme.muted, size, CENTRE
        )
        painter.add_hotspot(box, Hotspot(node, name))
        return box

    def _flag(self, painter: Painter, at: QPointF) -> None:
        disc = QRectF(at.x() - 8, at.y() - 8, 16, 16)
        if self.is_flag_sure:
            colour, sign = painter.theme.bad, "!"
            tip = self.flag_tip
        else:
            colour, sign = painter.theme.orange, "?"
            tip = "The lowest node that is read wrongly. The probe is weak, and may be at fault"
        painter.box(disc, colour, radius=8)
        painter.text(disc, sign, painter.theme.card, 12, CENTRE, bold=True)
        painter.add_hotspot(disc, Hotspot(self.flagged, tip))

    # Nodes as dots

    def _dots(self, painter: Painter, area: QRectF, layout: _Layout, nodes: list[int]) -> None:
        theme = painter.theme
        xs, ys = layout.xs, layout.ys
        radius = min(4.5, max(1.8, min(layout.across, 2 * layout.up) * 0.3))
        if self.valences is not None:  # the colour is then what there is to see
            radius = max(radius, min(8, layout.across * 0.36, layout.up * 0.5))
        if len(nodes) <= _MAX_DOTS:
            for node in nodes:
                painter.pen(theme.muted if self.valences is not None and radius > 3 else None)
                painter.qt.setBrush(self._dot_colour(painter, node))
                painter.qt.drawEllipse(QPointF(xs[node], ys[node]), radius, radius)
                if self.valences is not None and self.made[node]:
                    middle = QPointF(xs[node], ys[node])
                    paint_valence_sign(
                        painter, middle, self.valences[node], max(1.8, radius * 0.55)
                    )
            for node in nodes:
                if self.shape.is_leaf[node] and layout.across >= 9:
                    self._word_under_dot(painter, layout, node, radius)

        def nearest(point: QPointF) -> Hotspot | None:
            distances = np.where(self._is_shown, np.hypot(xs - point.x(), ys - point.y()), np.inf)
            node = int(distances.argmin())
            return Hotspot(node, self.shape.name(node)) if distances[node] < 14 else None

        painter.add_hotspot(area, nearest)
        for node in self.patched.intersection(nodes):
            paint_patch_sign(painter, QPointF(xs[node] - radius - 5, ys[node]), node)
        if self.flagged is not None and self.made[self.flagged]:
            self._flag(painter, QPointF(xs[self.flagged] - 8, ys[self.flagged] - 8))
        active_colour, _ = self._step_colours(painter)
        for ringed, colour in ((self.active, active_colour), (self.highlight, theme.blue)):
            if ringed is not None:
                painter.box(QRectF(xs[ringed] - 6, ys[ringed] - 6, 12, 12), None, colour, 6, 2)

    def _dot_colour(self, painter: Painter, node: int) -> QColor:
        if node in self.wrong:
            return QColor(painter.theme.bad)
        if not self.made[node]:
            return QColor(painter.theme.faint)
        if self.valences is not None:
            return QColor(painter.theme.valence(self.valences[node]))
        return self.tint(node) if self.tint else QColor(painter.theme.solid)

    def _word_under_dot(self, painter: Painter, layout: _Layout, leaf: int, radius: float) -> None:
        word = self.shape.name(leaf)
        under = QPointF(layout.xs[leaf], layout.ys[leaf] + radius)
        with painter.turned(under, -55 if layout.has_slanted_words else 0):
            if layout.has_slanted_words:
                painter.text(QRectF(-70, -5, 66, 13), word, size=11, align=RIGHT)
            else:
                painter.caption(QRectF(-layout.across / 2, 0, layout.across, 13), word, CENTRE)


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
