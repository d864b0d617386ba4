"""One attention head, large: as a map, as lines, or as arcs against a dependency tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPen

from engine.analysis.attention import Outline, arcs_between_neighbours
from engine.analysis.words import choices, word_positions
from engine.inference.trace import Side
from explorer.draw.arcs import Arc, WordRow, arc_levels
from explorer.draw.axis import MIN_PITCH, paint_token
from explorer.draw.focus import Camera
from explorer.draw.heat import paint_heat, paint_scale
from explorer.draw.layout import cell_at, cut
from explorer.draw.painter import CENTRE, LEFT, RIGHT, Hotspot, Painter
from explorer.draw.patches import paint_patch_sign

_MAX_LINES = 700
_FAINTEST_LINE = 0.02  # of weight
_WIDEST_LABEL = 90
_LINE_HEIGHT = 14  # that a label needs, so as not to touch the one below it


@dataclass
class HeadPicture:
    matrix: np.ndarray  # (query, key); minus infinity where the mask is to be shown
    labels: Sequence[str]
    camera: Camera
    highlight: int | None
    highlighted_subtree: range
    opened: tuple[int, int] | None = None  # the cell whose inside is on show
    arcs: Sequence[tuple[int, int]] = ()  # cells to ring
    patched: frozenset[int] = frozenset()
    is_running_text: bool = False  # the labels are letters that spell it
    _pitch: float = 0.0  # between tokens, as drawn

    def _label_width(self, painter: Painter) -> float:
        return min(max(painter.width_of(label, 12) for label in set(self.labels)), _WIDEST_LABEL)

    def _label(self, painter: Painter, area: QRectF, position: int, align: int) -> None:
        is_highlighted = position in self.highlighted_subtree
        # A slide's text has a least size, so there the tokens are too dense to name sooner.
        is_spelt_out = self.is_running_text and align == CENTRE  # side by side, not in rows
        needed = painter.smallest_text * (0.6 if is_spelt_out else 1)
        pitch = self._pitch if self._pitch >= needed else min(self._pitch, MIN_PITCH - 1)
        paint_token(painter, area, self.labels[position], position, pitch, align, is_highlighted)

    def _turned_label(
        self, painter: Painter, at: QPointF, length: float, position: int, align: int
    ) -> None:
        """It reads upward, and starts or ends at `at`."""
        with painter.turned(at, -90):
            start = 0 if align == LEFT else -length
            self._label(painter, QRectF(start, -8, length, 16), position, align)

    # As a map

    def paint_map(
        self, painter: Painter, area: QRectF, low: float, high: float, outlines: Sequence[Outline]
    ) -> None:
        """Paint scores on the same ramp as weights, since the softmax keeps their order."""
        outline_colour = painter.theme.orange
        stroke = 2 if low else 1  # a map of scores is darker
        margin = self._label_width(painter) + 10
        line = max(_LINE_HEIGHT, painter.smallest_text)
        is_upright = self._label_width(painter) < line + 2  # the labels of the columns
        above = 18 if is_upright else margin
        height = min(area.width() - margin, area.height() - above - 22)
        count = len(self.labels)
        edge = height * self.camera.zoom  # of the whole map, which is square unless it is crowded
        across = edge
        # Rows that are too close for their words get them in two columns, and wider cells.
        is_staggered = not is_upright and 5 <= edge / count < 10 and not painter.smallest_text
        is_staggered &= area.width() - 2 * margin >= 9 * count
        if is_staggered:
            margin *= 2
            across = min(area.width() - margin, 13 * count, 2 * edge)
        width = min(area.width() - margin, across)
        view = QRectF(area.center().x() - (width - margin) / 2, area.top() + above, width, height)
        frame = Camera(across / width, self.camera.x, self.camera.y).frame(view, self.camera.zoom)
        painter.zoomable = view, frame
        self._pitch = across / count

        top, left = cell_at(frame, self.matrix.shape, view.topLeft())
        bottom, right = cell_at(frame, self.matrix.shape, view.bottomRight())
        with painter.within(view):
            in_sight = self.matrix[top : bottom + 1, left : right + 1]
            place = self._block(frame, top, left, *in_sight.shape)
            is_hidden = np.isinf(in_sight)
            paint_heat(painter, place, (in_sight - low) / (high - low), 0, 1)
            if is_hidden.any():
                _hatch(painter, place, is_hidden)
            for start, size, spare in outlines:
                if size * self._pitch >= 10 and spare * self._pitch >= 7:  # else they would merge
                    painter.box(
                        self._block(frame, start, start, size, size),
                        None,
                        outline_colour,
                        0,
                        stroke,
                    )
            if self._pitch >= 4:
                for query, key in self.arcs:
                    ring = self._block(frame, query, key).adjusted(1, 1, -1, -1)
                    painter.box(ring, None, outline_colour, self._pitch, 1.6)
            if self.highlight is not None:
                row = self._block(frame, self.highlight, 0, 1, len(self.labels))
                painter.box(row, None, painter.theme.text, 0, 1.6)
            if self.opened:
                painter.box(self._block(frame, *self.opened), None, painter.theme.bad, 0, 2.4)
        painter.box(view, None, painter.theme.line, 0)

        # A letter is taller than it is wide, so on close rows the text runs down the side.
        is_close = MIN_PITCH <= self._pitch < line
        runs_down = self.is_running_text and is_upright and is_close
        for query in range(top, bottom + 1):
            cell = self._block(frame, query, 0)
            if not view.top() <= cell.center().y() <= view.bottom():
                continue
            label = QRectF(view.left() - margin, cell.top(), margin - 5, cell.height())
            if runs_down:
                with painter.turned(QPointF(view.left() - 10, cell.center().y()), 90):
                    self._label(painter, QRectF(-10, -8, 20, 16), query, CENTRE)
            elif is_staggered and query % 2:
                label.setRight(view.left() - margin / 2)
                self._label(painter, label, query, RIGHT)
            else:
                self._label(painter, label, query, RIGHT)
            painter.add_hotspot(label, Hotspot(query))
        for key in range(left, right + 1):
            x = self._block(frame, 0, key).center().x()
            if not view.left() <= x <= view.right():
                continue
            if is_upright:
                label = QRectF(x - 10, view.top() - 18, 20, 16)
                self._label(painter, label, key, CENTRE)
                painter.add_hotspot(label, Hotspot(key))
            else:
                self._turned_label(painter, QPointF(x, view.top() - 4), margin - 5, key, LEFT)

        painter.add_hotspot(
            view, lambda point: self._hotspot(*cell_at(frame, self.matrix.shape, point))
        )
        ends = (f"−{-low:g}", f"+{high:g}") if low else None
        paint_scale(painter, QRectF(view.left(), view.bottom() + 6, view.width(), 16), 0, 1, ends)
        for position in self.patched:  # at the far end of its row, and of its column
            middle = self._block(frame, position, position).center()
            if top <= position <= bottom:
                paint_patch_sign(painter, QPointF(view.right(), middle.y()), position)
            if left <= position <= right:
                paint_patch_sign(painter, QPointF(middle.x(), view.bottom()), position)

    def _block(
        self, frame: QRectF, row: int, column: int, down: int = 1, across: int = 1
    ) -> QRectF:
        """The place of a cell of the map, or of a block of cells that starts there."""
        width, height = frame.width() / len(self.labels), frame.height() / len(self.labels)
        left = frame.left() + column * width
        return QRectF(left, frame.top() + row * height, across * width, down * height)

    def _hotspot(self, query: int, key: int) -> Hotspot:
        pair = f"{self.labels[query]} ({query + 1}) → {self.labels[key]} ({key + 1})"
        return Hotspot(query, f"{pair}: {self.matrix[query, key]:.6f}", ("cell", query, key))

    # As lines

    def paint_lines(self, painter: Painter, area: QRectF) -> None:
        count = len(self.labels)
        frame = self.camera.frame(area, 1)
        painter.zoomable = area, frame
        self._pitch = frame.width() / count
        label_width = self._label_width(painter)
        is_upright = label_width < max(self._pitch, 14)
        margin = 24 if is_upright else label_width + 10
        top = area.top() + margin
        bottom = area.bottom() - margin
        xs = frame.left() + (np.arange(count) + 0.5) * self._pitch
        in_sight = np.flatnonzero((xs >= area.left()) & (xs <= area.right()))

        with painter.within(area):
            queries = in_sight if self.highlight is None else np.array([self.highlight])
            for query, key in self._strongest(queries):
                weight = float(self.matrix[query, key])
                colour = QColor(painter.theme.blue)
                colour.setAlphaF(min(1.0, 0.06 + weight))
                width = max(1, painter.thinnest_line) + (2 * weight if self._pitch > 8 else 0)
                painter.qt.setPen(QPen(colour, width))
                painter.qt.drawLine(QLineF(xs[query], top, xs[key], bottom))
            for position in in_sight.tolist():
                x = xs[position]
                if is_upright:
                    self._label(painter, QRectF(x - 32, area.top(), 64, 20), position, CENTRE)
                    self._label(painter, QRectF(x - 32, bottom + 4, 64, 20), position, CENTRE)
                else:
                    self._turned_label(painter, QPointF(x, top - 4), margin - 6, position, LEFT)
                    self._turned_label(painter, QPointF(x, bottom + 4), margin - 6, position, RIGHT)
        painter.add_hotspot(area, lambda point: Hotspot(cell_at(frame, (1, count), point)[1]))
        for position in self.patched.intersection(in_sight.tolist()):
            for y in (top + 4, bottom - 4):
                paint_patch_sign(painter, QPointF(xs[position], y), position)

    def _strongest(self, queries: np.ndarray) -> np.ndarray:
        """(lines, 2): a query and a key for each, with the strongest last so that it is on top."""
        rows, keys = np.nonzero(self.matrix[queries] > _FAINTEST_LINE)
        pairs = np.stack([queries[rows], keys], 1)
        order = np.argsort(self.matrix[queries[rows], keys])
        return pairs[order[-_MAX_LINES:]]


def _hatch(painter: Painter, area: QRectF, is_hidden: np.ndarray) -> None:
    """Hatch the masked keys, with one rectangle for each run of them in a row."""
    height = area.height() / is_hidden.shape[0]
    width = area.width() / is_hidden.shape[1]
    # A row changes twice for each run: at its start, and at its stop.
    rows, changes = np.diff(is_hidden, prepend=False, append=False).nonzero()
    for row, start, stop in zip(rows[::2], changes[::2], changes[1::2], strict=True):
        left = area.left() + start * width
        run = QRectF(left, area.top() + row * height, (stop - start) * width, height + 1)
        painter.qt.fillRect(run, QColor(painter.theme.card))
        painter.qt.fillRect(run, QBrush(QColor(painter.theme.faint), Qt.BrushStyle.BDiagPattern))


@dataclass
class HeadArcs:
    side: Side
    weights: np.ndarray  # (query, key)
    camera: Camera
    highlight: int | None
    patched: frozenset[int]

    def paint(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        syntax = self.side.syntax
        assert syntax
        heads = syntax.parents
        positions = word_positions(self.side)
        chosen = choices(self.weights, positions).tolist()
        followed = [
            head >= 0 and (chosen[word] == head or chosen[head] == word)
            for word, head in enumerate(heads)
        ]
        true_arcs = [
            Arc(head, word, theme.good if followed[word] else theme.muted, relation or "")
            for word, (head, relation) in enumerate(zip(heads, syntax.categories, strict=True))
        ]
        head_arcs = []
        for word, other in enumerate(chosen):
            if other < 0 or self.highlight not in (None, positions[word]):
                continue
            is_arc = heads[word] == other or heads[other] == word
            weight = f"{self.weights[positions[word], positions[other]]:.0%}"
            colour = theme.good if is_arc else theme.muted
            head_arcs.append(Arc(word, other, colour, weight, is_dashed=not is_arc))

        heading = cut(area, 16)
        painter.caption(heading, "The true arcs")
        control = arcs_between_neighbours(heads)
        score = (
            f"it follows {sum(followed)} of {len(heads) - 1}; looking next door would get {control}"
        )
        painter.text(
            heading, score, theme.good if sum(followed) > control else theme.muted, 12, RIGHT
        )
        footing = QRectF(area.left(), area.bottom() - 14, area.width(), 16)
        painter.caption(footing, "The other word that each looks at most")
        area.setBottom(footing.top())
        symbol = self.side.model.task.notation.symbol
        row = WordRow(painter, area, self.camera, [symbol(word or "") for word in syntax.words])
        height = 26 if row.has_room else 64
        room = (area.height() - height) / 2
        with painter.within(area.adjusted(-8, -2, 8, 2)):
            for arcs, base, rise in (
                (true_arcs, area.top() + room, room),
                (head_arcs, area.bottom() - room, -room),
            ):
                levels = arc_levels([(arc.start, arc.end) for arc in arcs])
                row.paint_arcs(painter, arcs, levels, base, rise)
            for word in row.in_sight:
                box = row.box(word, area.top() + room + 1, height - 2)
                position = int(positions[word])
                painter.box(
                    box, theme.blue_wash if position == self.highlight else theme.well, radius=4
                )
                row.paint_word(painter, word, box)
                if position >= 0:
                    painter.add_hotspot(box, Hotspot(position))
                if position in self.patched:
                    paint_patch_sign(painter, box.topLeft(), position)
