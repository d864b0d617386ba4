"""A tree, with as much detail as there is room for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath

from engine.inference.trace import Side
from engine.trees.layout import place_nodes
from explorer.scenes.ink import CENTRE, RIGHT, Camera, Ink, Spot

_MOST_LINES = 800
_SLANTED_ROOM = 50  # under a tree whose words are too long to stand side by side


class Skeleton:
    """What drawing needs to know of any tree in post-order, worked out off the event loop."""

    def __init__(self, parents: Sequence[int], name_of: Callable[[int], str]) -> None:
        self.parents = np.array(parents)
        self.places, self.first = place_nodes(parents)
        self.is_leaf = self.first == np.arange(len(parents))
        heights = self.places[:, 1].astype(int)
        # Alone at its height, and far enough from the sides, a node has room for a longer name.
        inland = np.minimum(self.places[:, 0], self.places[:, 0].max() - self.places[:, 0]) >= 2
        self.alone = (np.bincount(heights)[heights] == 1) & inland
        self.is_narrow = self.first >= np.arange(len(parents)) - 1  # a word, or a tag above one
        self._name_of = name_of
        self._names: dict[int, str] = {}
        some_leaves = np.flatnonzero(self.is_leaf)[:50].tolist()
        lengths = [len(self.name(leaf)) for leaf in some_leaves]
        self.word_length = np.percentile(lengths, 70)
        self.has_long_words = (
            max(lengths) > 4
        )  # logic's and ListOps' can be cut, and still be known

    def name(self, node: int) -> str:
        if node not in self._names:
            self._names[node] = self._name_of(node)
        return self._names[node]


class Shape(Skeleton):
    """Of a side's binary tree."""

    def __init__(self, side: Side, typed: bool = False) -> None:
        """With `typed` it is the typed parse, whose nodes need not be the model's positions."""
        tree = side.typed_parse if typed else side.parse
        assert tree
        self.side = side
        self.tree = tree
        super().__init__(tree.parents, side.node_name if typed else side.name)
        self.depths = np.cumsum(2 * self.is_leaf - 1)  # of the stack, after each step
        self.tokens = tree.tokens


def paint_badge(ink: Ink, x: float, y: float, text: str) -> None:
    if text:
        pill = QRectF(0, 0, min(ink.width_of(text, 10, True), 90) + 10, 14)
        pill.moveCenter(QPointF(x, y))
        ink.box(pill, ink.theme.solid, radius=7)
        ink.text(pill, text, ink.theme.card, 10, CENTRE, bold=True)


@dataclass
class TreePicture:
    shape: Skeleton
    made: np.ndarray  # which nodes are solid
    decorate: Callable[[Ink, QRectF, int], None] | None  # the strip under a node's name
    camera: Camera
    active: int | None = None
    lit: int | None = None
    flagged: int | None = None
    is_flag_sure: bool = True  # not if a weak probe put it there
    flag_tip: str = "The lowest node where the model and the truth part"
    badge: Callable[[int], str] = lambda _: ""
    tint: Callable[[int], QColor] | None = None  # for nodes too small for a strip
    wash: Callable[[int], str] | None = None  # the colour of a whole node, once it is made
    wrong: frozenset[int] = frozenset()  # nodes that cut across the true tree, or are at fault
    path: frozenset[int] = frozenset()  # nodes whose edge to their parent stands out
    shows_plan: bool = True  # the inner nodes that are still to be made

    @cached_property
    def _is_shown(self) -> np.ndarray:
        is_active = np.arange(len(self.made)) == self.active
        return self.made | self.shape.is_leaf | is_active | self.shows_plan

    @cached_property
    def _involved(self) -> set[int]:
        if self.active is None:
            return set()
        return {self.active, *np.flatnonzero(self.shape.parents == self.active).tolist()}

    def _accent(self, ink: Ink) -> tuple[str, str]:
        theme, shifting = ink.theme, self.active is not None and self.shape.is_leaf[self.active]
        return (theme.blue, theme.blue_wash) if shifting else (theme.orange, theme.orange_wash)

    def paint(self, ink: Ink, area: QRectF) -> None:
        leaves, levels = self.shape.places.max(0) + 1
        # Grow taller only until the levels have room, so that zooming spreads the leaves first.
        frame = self.camera.frame(area, min(self.camera.zoom, max(1, 64 * levels / area.height())))
        ink.zoomable = area, frame
        across = min(frame.width() / leaves, 110)
        words_fit = across >= 6 * self.shape.word_length + 4 or not self.shape.has_long_words
        below = _SLANTED_ROOM if not words_fit and across >= 9 else 0
        if below:
            frame = frame.adjusted(below / 2, 0, 0, -below)
            across = min(across, frame.width() / leaves)
        up = min((frame.height() - 8) / levels, 84)
        xs = frame.center().x() + (self.shape.places[:, 0] - (leaves - 1) / 2) * across
        ys = frame.center().y() - (self.shape.places[:, 1] - (levels - 1) / 2) * up
        roomy = across >= 20 and up >= 19 and words_fit
        height = min(max(16, up * 0.74), 42) if roomy else 0
        near = (abs(xs - area.center().x()) < area.width() / 2 + 90) & (
            abs(ys - area.center().y()) < area.height() / 2 + 30
        )
        near &= self._is_shown
        with ink.within(area.adjusted(-8, -2, 8, 6)):
            self._edges(ink, area, xs, ys, height, up)
            if roomy:
                for node in np.flatnonzero(near).tolist():
                    self._box(ink, node, QPointF(xs[node], ys[node]), across, height)
            else:
                self._dots(ink, area, xs, ys, near, across, up, is_slanted=bool(below))

    def _edges(
        self, ink: Ink, area: QRectF, xs: np.ndarray, ys: np.ndarray, height: float, up: float
    ) -> None:
        theme, parents = ink.theme, self.shape.parents[:-1]
        boxed = self.made | self.shape.is_leaf | (np.arange(len(xs)) == self.active)
        reach = np.where(boxed, height / 2, min(7, height))  # the rest are rings
        ends = np.stack([xs[:-1], (ys - reach)[:-1], xs[parents], (ys + reach)[parents]], 1)
        seen = (ends[:, ::2].max(1) > area.left()) & (ends[:, ::2].min(1) < area.right())
        seen &= (ends[:, 1] > area.top()) & (ends[:, 3] < area.bottom())
        nodes = np.flatnonzero(seen & self._is_shown[parents])
        if len(nodes) > _MOST_LINES:  # the longest edges, and an even sample of the rest
            lengths = np.abs(ends[nodes, :2] - ends[nodes, 2:]).sum(1)
            sample = nodes[:: 2 * len(nodes) // _MOST_LINES + 1]
            nodes = np.union1d(sample, nodes[np.argsort(-lengths)[: _MOST_LINES // 4]])
        kinds = (self.made[parents[nodes]] & self.made[nodes]).astype(int)
        if self.lit is not None:
            kinds[(nodes >= self.shape.first[self.lit]) & (nodes < self.lit) & (kinds == 1)] = 2
        kinds[(parents[nodes] == self.active) | np.isin(nodes, list(self.path))] = 3
        pens = [(theme.faint, 1.0), (theme.muted, 1.2), (theme.blue, 1.6), (theme.orange, 2)]
        with ink.within():
            ink.painter.setBrush(Qt.BrushStyle.NoBrush)
            ink.painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(nodes) < 500)
            for kind, (colour, width) in enumerate(pens):
                lines = ends[nodes[kinds == kind]].tolist()
                if not height:  # hairlines draw many times faster than curves
                    ink.pen(colour, 2 if kind == 3 else 1)
                    # Out, then straight down: a direct line could cross another subtree.
                    ink.painter.drawLines([QLineF(x0, y1 + up, x1, y1) for x0, _, x1, y1 in lines])
                    ink.painter.drawLines([QLineF(x0, y0, x0, y1 + up) for x0, y0, _, y1 in lines])
                    continue
                ink.pen(colour, width, dashed=kind == 0)
                for x0, y0, x1, y1 in lines:
                    path, bend = QPainterPath(QPointF(x1, y1)), min((y0 - y1) / 2, 24)
                    path.cubicTo(x1, y1 + bend, x0, y1 + bend, x0, y0)
                    ink.painter.drawPath(path)

    def _box(self, ink: Ink, node: int, at: QPointF, across: float, height: float) -> None:
        theme, name, is_leaf = ink.theme, self.shape.name(node), self.shape.is_leaf[node]
        if not self.made[node] and node != self.active and not is_leaf:
            ring = QRectF(at.x() - 7, at.y() - 7, 14, 14)
            colour = theme.bad if node in self.wrong else theme.faint
            ink.box(ring, theme.card, theme.blue if node == self.lit else colour, 7, dashed=True)
            return ink.mark(ring, Spot(node, name))
        size = 13 if height >= 32 and across >= 44 else 11
        alone = self.shape.alone[node]
        most = min(across - 4, 100) if self.shape.is_narrow[node] else (2 + 3 * alone) * across - 8
        width = min(max(ink.width_of(name, size) + 14, 54), most)
        box = QRectF(at.x() - width / 2, at.y() - height / 2, width, height)
        stroke, fill, weight = theme.faint if self.made[node] else theme.line, theme.card, 1.0
        if node in self.wrong:
            stroke, weight = theme.bad, 1.6
        if node in self._involved or node == self.lit:
            stroke, fill = self._accent(ink) if node != self.lit else (theme.blue, theme.blue_wash)
            weight = 1.8
        if self.wash and self.made[node]:
            fill = self.wash(node)
        ink.box(box, fill, stroke, 6, weight, dashed=not self.made[node])
        label, has_strip = box.adjusted(2, 0, -2, 0), height >= 26 and self.decorate is not None
        if has_strip:
            label.setBottom(box.bottom() - height * 0.36)
        if self.made[node]:
            strip = QRectF(box.left() + 5, label.bottom() + 1, width - 10, height * 0.36 - 5)
            if has_strip and self.decorate:
                self.decorate(ink, strip, node)
            elif self.tint and self.decorate:
                ink.painter.fillRect(
                    QRectF(box.left() + 4, box.bottom() - 3, width - 8, 3), self.tint(node)
                )
        ink.text(label, name, theme.text if self.made[node] else theme.muted, size, CENTRE)
        ink.mark(box, Spot(node, name))
        if self.made[node]:
            paint_badge(ink, box.right() - 4, box.top() - 2, self.badge(node))
        if node == self.flagged and self.made[node]:
            self._flag(ink, box.topLeft())

    def _flag(self, ink: Ink, at: QPointF) -> None:
        disc = QRectF(at.x() - 8, at.y() - 8, 16, 16)
        if self.is_flag_sure:
            colour, sign = ink.theme.bad, "!"
            tip = self.flag_tip
        else:
            colour, sign = ink.theme.orange, "?"
            tip = "The lowest node that is read wrongly. The probe is weak, and may be at fault"
        ink.box(disc, colour, radius=8)
        ink.text(disc, sign, ink.theme.card, 12, CENTRE, bold=True)
        ink.mark(disc, Spot(self.flagged, tip))

    def _dots(
        self,
        ink: Ink,
        area: QRectF,
        xs: np.ndarray,
        ys: np.ndarray,
        near: np.ndarray,
        across: float,
        up: float,
        is_slanted: bool,
    ) -> None:
        theme, radius = ink.theme, min(4.5, max(1.8, min(across, 2 * up) * 0.3))
        if self.wash:  # the colour is then what there is to see
            radius = max(radius, min(8, across * 0.36, up * 0.5))
        if near.sum() <= _MOST_LINES / 2:
            ink.pen(theme.muted if self.wash and radius > 3 else None)
            solid, faint = QColor(theme.solid), QColor(theme.faint)
            for node in np.flatnonzero(near).tolist():
                if node in self.wrong:
                    ink.painter.setBrush(QColor(theme.bad))
                elif self.made[node] and self.wash:
                    ink.painter.setBrush(QColor(self.wash(node)))
                elif self.made[node]:
                    ink.painter.setBrush(self.tint(node) if self.tint else solid)
                else:
                    ink.painter.setBrush(faint)
                ink.painter.drawEllipse(QPointF(xs[node], ys[node]), radius, radius)
            for node in np.flatnonzero(near & self.shape.is_leaf).tolist() if across >= 9 else ():
                with ink.within():
                    ink.painter.translate(xs[node], ys[node] + radius)
                    if is_slanted:
                        ink.painter.rotate(-55)
                        ink.text(QRectF(-70, -5, 66, 13), self.shape.name(node), None, 11, RIGHT)
                    else:
                        label = QRectF(-across / 2, 0, across, 13)
                        ink.caption(label, self.shape.name(node), CENTRE)

        def nearest(point: QPointF) -> Spot | None:
            distances = np.where(self._is_shown, np.hypot(xs - point.x(), ys - point.y()), np.inf)
            node = int(distances.argmin())
            return Spot(node, self.shape.name(node)) if distances[node] < 14 else None

        ink.mark(area, nearest)
        if self.flagged is not None and self.made[self.flagged]:
            self._flag(ink, QPointF(xs[self.flagged] - 8, ys[self.flagged] - 8))
        for shown, colour in ((self.active, self._accent(ink)[0]), (self.lit, theme.blue)):
            if shown is not None:
                ink.box(QRectF(xs[shown] - 6, ys[shown] - 6, 12, 12), None, colour, 6, 2)
