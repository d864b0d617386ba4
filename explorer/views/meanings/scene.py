"""The Meanings tab's picture: a map of states, its key, and one input's nearest neighbours."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen, QPolygonF

from engine.analysis.meanings import Mark, Meanings
from engine.trees.tree import Tree
from explorer.draw.focus import Focus
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, LEFT_WRAPPED, RIGHT, Hotspot, Painter, Panel, titled
from explorer.views.meanings.labels import Labels

KEY_PANEL = Panel(
    "key",
    "Each colour and shape is one meaning, with its number of points. The first figure says how "
    "often an input's nearest neighbour means the same; only the lead over untrained weights was "
    "learned. The second says how much of the differences between the vectors (their variance) "
    "survives on a flat map.",
)
MAP_PANEL = Panel(
    "map",
    "Each point is the vector of one input, flattened to two dimensions (its first two principal "
    "components). If the model has learned meaning, points of one colour are close. Click a point "
    "to load it.",
    is_main=True,
)
NEAREST_PANEL = Panel(
    "nearest",
    "The inputs whose vectors are closest to the ringed one, and how they really relate to it. "
    "Distances are between the whole vectors, and not on the flat map. Point at a part of your "
    "input on the map to choose it.",
    tells_answer=True,
)

_MAX_LABELS = 12
_NAMED_PARTS = 10  # on the map, the shortest; the others have their tooltips
_COMMON_MEANINGS = 6  # two more colours are kept for those of A and B
_LONGEST_NAME = 300  # characters
_REACH = 10  # pixels, within which the mouse finds a point
_MARKERS = (  # so that colour is not the only sign
    ((-1, -1), (1, -1), (1, 1), (-1, 1)),
    ((0, -1.4), (1.3, 1), (-1.3, 1)),
    ((0, -1.4), (1.4, 0), (0, 1.4), (-1.4, 0)),
    ((0, 1.4), (1.3, -1), (-1.3, -1)),
    ((1.4, 0), (-1, 1.3), (-1, -1.3)),
)


class Group(NamedTuple):
    """The points of one meaning or label."""

    name: str
    rows: list[int]
    style: int  # picks its colour and its marker
    valence: float | None  # if the labels run from bad to good


class MeaningsPicture:
    def __init__(self, meanings: Meanings, side: int, variables: tuple[str, ...]) -> None:
        self.meanings = meanings
        self.map = meanings.map
        self.population = meanings.map.population
        self.side = side
        self.variables = variables
        self.is_untrained = meanings.trace.model.step == 0
        self.task = meanings.trace.model.task
        trees = meanings.trace.question.trees
        self.roots = [mark for mark in meanings.marks if mark.node == trees[mark.side].root]
        self.rows_meaning: dict[Hashable, list[int]] = {}
        for row, meaning in enumerate(self.population.meanings):
            self.rows_meaning.setdefault(meaning, []).append(row)
        self.groups = self._groups()
        self.is_grouped = np.zeros(len(self.map.points), bool)
        for group in self.groups:
            self.is_grouped[group.rows] = True
        self._relations: dict[tuple[Mark, int], str] = {}
        for row, _ in self.roots[side].neighbours:  # on the thread, as a long formula's are slow
            self.relation(self.roots[side], row)

    def _groups(self) -> list[Group]:
        counts = Counter(self.population.meanings)
        styles: dict[Hashable, int] = {}
        if self.variables:
            commonest = [meaning for meaning, _ in counts.most_common(_COMMON_MEANINGS)]
            styles = {meaning: style for style, meaning in enumerate(commonest, 2)}
            for root in self.roots:
                if root.meaning in counts:
                    styles.setdefault(root.meaning, root.side)
        else:
            labels = sorted((label for label, _ in counts.most_common(_MAX_LABELS)), key=str)
            styles = {label: number for number, label in enumerate(labels)}
        groups = []
        for meaning in sorted(styles, key=styles.__getitem__):
            rows = self.rows_meaning[meaning]
            valence = self.task.notation.valences.get(str(meaning))
            groups.append(Group(self.meaning_name(rows[0]), rows, styles[meaning], valence))
        return groups

    def name(self, row: int) -> str:
        tree = Tree.from_tokens(self.population.inputs[row])
        text = self.task.notation.node_text(tree, tree.root)
        return self.meanings.trace.question.in_typed_names(text)

    def meaning_name(self, row: int) -> str:
        """A label, or the shortest formula on the map that means the same."""
        meaning = self.population.meanings[row]
        if not self.variables:
            return self.task.notation.describe(str(meaning))
        inputs = self.population.inputs
        return self.name(min(self.rows_meaning[meaning], key=lambda other: len(inputs[other])))

    def mark_name(self, mark: Mark) -> str:
        return self.meanings.trace.sides[mark.side].node_name(mark.node)

    def relation(self, mark: Mark, row: int) -> str:
        if (mark, row) not in self._relations:
            self._relations[mark, row] = self.meanings.relation(mark, row)
        return self._relations[mark, row]

    def table(self) -> list[list[object]]:
        rows: list[list[object]] = [["kind", "input", self.population.kind, "x", "y"]]
        for mark in self.meanings.marks:
            field = self.task.fields[mark.side]
            kind = field if mark in self.roots else f"part of {field}"
            rows.append([kind, self.task.notation.write(mark.tokens), "", *mark.point])
        names: dict[Hashable, str] = {}
        for row, meaning in enumerate(self.population.meanings):
            if meaning not in names:
                names[meaning] = self.meaning_name(row)
            text = self.task.notation.write(self.population.inputs[row])
            rows.append(["point", text, names[meaning], *self.map.points[row]])
        return rows


def _marker(painter: Painter, x: float, y: float, style: int, size: float) -> None:
    shape = _MARKERS[style % len(_MARKERS)]
    corners = [QPointF(x + dx * size, y + dy * size) for dx, dy in shape]
    painter.qt.drawPolygon(QPolygonF(corners))


def _group_colour(painter: Painter, group: Group) -> str:
    if group.valence is None:
        return _colour(painter, group.style)
    return painter.theme.strong_valence(group.valence)


def _colour(painter: Painter, style: int) -> str:
    return painter.theme.series[style % len(painter.theme.series)]


@dataclass
class MeaningsScene:
    picture: MeaningsPicture
    focus: Focus
    pointed: int | None = None  # a row

    def __post_init__(self) -> None:
        highlight = self.focus.highlight_side, self.focus.highlight_node
        marks = [
            mark for mark in self.picture.meanings.marks if (mark.side, mark.node) == highlight
        ]
        self.chosen = marks[0] if marks else self.picture.roots[self.picture.side]

    def __call__(self, painter: Painter, area: QRectF) -> None:
        key, main, neighbours = columns(area, max(190, area.width() * 0.18), 0, area.width() * 0.3)
        hint = "untrained weights" if self.picture.is_untrained else ""
        painter.panel(KEY_PANEL, key, titled("Key", hint, self._key))
        painter.panel(MAP_PANEL, main, self._map_card)
        painter.panel(
            NEAREST_PANEL,
            neighbours,
            titled("Nearest", hint or "inputs with the closest vectors", self._neighbours),
        )

    # The map

    def _map_card(self, painter: Painter, card: QRectF) -> None:
        population = self.picture.population
        hint = f"{len(population.inputs):,} {population.described}"
        if variables := ", ".join(self.picture.variables):
            hint += f" made of {self.picture.meanings.trace.question.in_typed_names(variables)}"
        title = "Map of untrained weights" if self.picture.is_untrained else "Map"
        inside = painter.card(card, title, hint, spare=90)
        painter.zoom_buttons(card)
        self._map(painter, inside)

    def _map(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        frame = self.focus.camera.frame(area)
        painter.zoomable = area, frame
        marks = picture.meanings.marks
        everything = np.concatenate([picture.map.points, [mark.point for mark in marks]])
        low, high = everything.min(0), everything.max(0)
        room = np.array([frame.width() - 60, frame.height() - 36])
        scale = (room / np.maximum(high - low, 1e-12)).min()  # the same both ways
        middle = np.array([frame.center().x(), frame.center().y()])
        placed = middle + (everything - (low + high) / 2) * scale
        points, mark_points = np.split(placed, [len(picture.map.points)])

        def nearest(at: QPointF) -> Hotspot | None:
            distances = np.hypot(*(points - (at.x(), at.y())).T)
            row = int(distances.argmin())
            return self._hotspot(row) if distances[row] < _REACH else None

        with painter.within(area):
            painter.add_hotspot(area, nearest)
            self._points(painter, points)
            self._rings(painter, points, mark_points[marks.index(self.chosen)])
            labels = Labels(painter, area, points, self._marks(painter, mark_points))
            for group in picture.groups:
                x, y = np.median(points[group.rows], 0)
                labels.add(x, y, group.name, _group_colour(painter, group))
            parts = [
                (picture.mark_name(mark), point)
                for mark, point in zip(marks, mark_points.tolist(), strict=True)
                if mark not in picture.roots
            ]
            for name, (x, y) in sorted(parts, key=lambda part: len(part[0]))[:_NAMED_PARTS]:
                labels.add(x, y, name)

    def _hotspot(self, row: int) -> Hotspot:
        picture = self.picture
        kind = "means" if picture.variables else f"{picture.population.kind}:"
        field = picture.task.fields[picture.side]
        lines = picture.name(row)[:200], f"{kind} {picture.meaning_name(row)}"
        return Hotspot(
            tip="\n".join([*lines, f"A click loads it as {field}."]), action=("load", row)
        )

    def _points(self, painter: Painter, points: np.ndarray) -> None:
        grey = QColor(painter.theme.faint)
        grey.setAlphaF(0.75)
        painter.qt.setPen(QPen(grey, 4, c=Qt.PenCapStyle.RoundCap))
        # Points that fall on one pixel are drawn once.
        others = np.unique(points[~self.picture.is_grouped].round(), axis=0)
        painter.qt.drawPoints(QPolygonF([QPointF(x, y) for x, y in others.tolist()]))
        painter.pen(None)
        for group in self.picture.groups:
            painter.qt.setBrush(QColor(_group_colour(painter, group)))
            for x, y in np.unique(points[group.rows].round(), axis=0).tolist():
                _marker(painter, x, y, group.style, 2.8)

    def _rings(self, painter: Painter, points: np.ndarray, chosen: np.ndarray) -> None:
        """A line to each neighbour, and a ring round all that mean what is pointed at."""
        painter.pen(painter.theme.muted, 0.8)
        for row, _ in self.chosen.neighbours:
            painter.qt.drawLine(QPointF(*chosen), QPointF(*points[row]))
        if self.pointed is None or self.pointed >= len(points):
            return
        alike = self.picture.rows_meaning[self.picture.population.meanings[self.pointed]]
        for x, y in np.unique(points[alike].round(), axis=0).tolist():
            painter.box(QRectF(x - 4, y - 4, 8, 8), None, painter.theme.text, 4, 0.8)
        x, y = points[self.pointed]
        painter.box(QRectF(x - 7, y - 7, 14, 14), None, painter.theme.blue, 7, 2)

    def _marks(self, painter: Painter, points: np.ndarray) -> list[QRectF]:
        """The typed inputs and their parts. Returns the places that they take."""
        picture = self.picture
        theme = painter.theme
        placed = list(zip(picture.meanings.marks, points.tolist(), strict=True))
        placed.sort(key=lambda each: each[0] in picture.roots)  # whole inputs go on top
        taken: list[QRectF] = []
        for mark, (x, y) in placed:
            colour = _colour(painter, mark.side)
            is_root = mark in picture.roots
            if is_root and mark.side and taken[-1].contains(x, y):  # B would hide A
                x = taken[-1].right() + 6
            radius = 10 if is_root else 5
            disc = QRectF(x - radius, y - radius, 2 * radius, 2 * radius)
            if is_root:
                painter.box(disc, colour, theme.card, radius, 2)
                painter.text(disc, picture.task.fields[mark.side][:1], theme.card, 12, CENTRE, True)
            else:
                painter.box(disc, theme.card, colour, radius, 2)
            if mark is self.chosen:
                painter.box(
                    disc.adjusted(-2.5, -2.5, 2.5, 2.5), None, theme.text, radius + 2.5, 1.4
                )
            painter.add_hotspot(
                disc, Hotspot(mark.node, picture.mark_name(mark), side=mark.side, is_typed=True)
            )
            taken.append(disc)
        return taken

    # The panels

    def _key(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        found = picture.map
        kind = picture.population.kind
        facts = []
        if found.alike_nearest is not None:
            about = f"of the inputs have the same {kind} as their nearest neighbour"
            if picture.is_untrained:
                about += ", with no training"
            elif (control := picture.meanings.alike_untrained) is not None:
                about += f" ({control:.0%} before training)"
            facts.append((f"{found.alike_nearest:.0%}", about))
        kept = "of how the vectors vary is kept by this flat map"
        facts.append((f"{found.variance_held:.0%}", kept))
        for figure, about in facts:
            painter.text(cut(area, 22), figure, size=17, bold=True)
            painter.paragraph(area, about, painter.theme.muted, 11, gap=6)

        heading = f"By true {kind}" if picture.population.is_true else f"By {kind}"
        band = cut(area, 20)
        painter.caption(band, heading)
        if painter.width_of(f"{heading}  points", 11) < band.width():
            painter.caption(band, "points", RIGHT)
        others = int((~picture.is_grouped).sum())
        pitch = min(19, area.height() / (len(picture.groups) + 3))
        names = [group.name for group in picture.groups]
        heights = _heights(painter, names, area.width() - 54, pitch, area.height() - 3 * pitch)
        for group, height in zip(picture.groups, heights, strict=True):
            band = cut(area, height)
            painter.pen(None)
            painter.qt.setBrush(QColor(_group_colour(painter, group)))
            _marker(painter, band.left() + 6, band.center().y(), group.style, 4)
            _write(painter, band.adjusted(20, 0, -34, 0), group.name)
            painter.caption(band, f"{len(group.rows):,}", RIGHT)
        if others:
            band = cut(area, pitch)
            painter.box(
                QRectF(band.left() + 3, band.center().y() - 3, 6, 6), painter.theme.faint, radius=3
            )
            painter.text(band.adjusted(20, 0, 0, 0), "others", size=12)
            painter.caption(band, f"{others:,}", RIGHT)
        band = cut(area, pitch)
        disc = QRectF(band.left() - 1, band.center().y() - 7, 14, 14)
        painter.box(disc, _colour(painter, picture.side), radius=7)
        painter.text(disc, picture.task.fields[picture.side][:1], painter.theme.card, 10, CENTRE)
        painter.text(band.adjusted(20, 0, 0, 0), "your input", size=12)
        band = cut(area, pitch)
        painter.box(
            QRectF(band.left() + 2, band.center().y() - 4, 8, 8),
            None,
            _colour(painter, picture.side),
            4,
            2,
        )
        parts = "some parts of it" if picture.meanings.parts_left_out else "parts of it"
        painter.text(band.adjusted(20, 0, 0, 0), parts, size=12)

    def _neighbours(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        theme = painter.theme
        title = f"to  {picture.mark_name(self.chosen)}"
        is_long = painter.height_of(title, area.width(), 14, True) > area.height() / 5
        if is_long and self.chosen in picture.roots:
            title = "to your whole input"
        height = min(painter.height_of(title, area.width(), 14, True), area.height() / 5)
        _write(painter, cut(area, max(22, height), 2), title, 14, bold=True)
        heading = cut(area, 18)
        truth = "true relation" if picture.variables else picture.population.kind
        painter.caption(heading, f"Input, and its {truth}")
        painter.caption(heading, "distance", RIGHT)
        room = area.height() - 18
        pitch = max(18, min(32, room / max(1, len(self.chosen.neighbours))))
        for row, distance in self.chosen.neighbours:
            relation = picture.relation(self.chosen, row)
            width = min(120, painter.width_of(relation, 11)) + 46
            needed = painter.height_of(picture.name(row), area.width() - width - 6, 12) + 9
            height = max(pitch, min(needed, room / 3))  # fewer neighbours, rather than cut ones
            if height > area.height() - 18 + 1e-6:
                break
            band = cut(area, height)
            if row == self.pointed:
                painter.box(band.adjusted(-6, 0, 6, 0), theme.blue_wash, radius=5)
            is_alike = picture.population.meanings[row] == self.chosen.meaning
            _write(painter, band.adjusted(0, 0, -width - 6, 0), picture.name(row))
            place = band.adjusted(band.width() - width, 0, -42, 0)
            painter.text(place, relation, theme.good if is_alike else theme.muted, 11, RIGHT)
            painter.caption(band, f"{distance:.2f}", RIGHT)
            painter.add_hotspot(band, self._hotspot(row))
        footer = "Two inputs picked at random are about 1 apart."
        if picture.variables and picture.meanings.trace.question.variables > len(picture.variables):
            footer = "The input has variables that the map lacks."
        painter.caption(cut(area, 18), footer)


def _heights(
    painter: Painter, names: list[str], width: float, pitch: float, room: float
) -> list[float]:
    """Give each name the lines that it needs, if all then fit in the room."""
    heights = [max(pitch, painter.height_of(name, width, 12) + 2) for name in names]
    return heights if sum(heights) <= room else [pitch] * len(names)


def _write(painter: Painter, area: QRectF, text: str, size: int = 12, bold: bool = False) -> None:
    text = text if len(text) <= _LONGEST_NAME else f"{text[:_LONGEST_NAME]}…"
    painter.fitted(area, text, range(size, 10, -1), LEFT_WRAPPED, bold)
