"""Where a changed word's effect flows: on the tree, or as layers by tokens."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor

from engine.analysis.attention import subtree_extents
from engine.analysis.patching import Flow, word_nodes, words_of
from engine.inference.positions import is_guess
from engine.metrics import number_text
from engine.models.encoder import Capability
from explorer.draw.axis import TokenAxis, bracket_note, label_room
from explorer.draw.focus import Camera
from explorer.draw.heat import colour_of, paint_heat, paint_number, paint_scale
from explorer.draw.layout import cell_at, cut
from explorer.draw.painter import RIGHT, Hotspot, Painter, signed
from explorer.draw.tree import TreePicture
from explorer.draw.tree_layout import REWRITTEN, Shape

TITLE = "Where a change flows"
_MARGIN = 50  # for the names of the rows
_TALLEST_ROW = 64
_WIDEST_COLUMN = 90
_OUTLINES = 40  # the greatest height of all of them
_OUTLINE_STEP = 7


class FlowPicture:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.side = side = flow.side
        self.shape = Shape(side) if Capability.STACK in side.model.offers else None
        self.symbols = side.symbols
        shares = flow.shares
        self.is_in_shares = shares is not None
        self.values = flow.effects if shares is None else shares
        nodes = word_nodes(side.question, side.index)
        self.word_of_node = {node: word for word, node in enumerate(nodes)}
        self.outlines = self._outlines()

    def _outlines(self) -> list[tuple[int, int, int]]:
        """Each whole subtree's first position, its size, and how many levels lie within it."""
        tree = self.side.typed_parse
        if tree is None:
            return []
        extents = subtree_extents(self.side).tolist()
        levels = [0] * len(tree)
        outlines = []
        for node in tree.inner:
            levels[node] = max(levels[child] for child in tree.children(node))
            if self.side.model.task.notation.is_whole(tree, node):
                start, stop = extents[node]
                outlines.append((start, stop - start, levels[node]))
                levels[node] += 1
        return outlines

    def symbol(self, word: str) -> str:
        return self.side.question.in_typed_names(self.side.model.task.notation.symbol(word))

    @property
    def story(self) -> str:
        """The change, and what it does to the truth and to the model."""
        model = self.side.model
        question = self.side.question
        outcome = self.flow.outcome
        side, word, becomes = outcome.change
        was = self.symbol(words_of(question, side)[word])
        new = self.symbol(becomes)
        where = f" in {model.task.fields[side]}" if len(question.sides) == 2 else ""
        change = f"If the marked “{was}”{where} becomes “{new}”,"
        if outcome.value is not None:
            return f"{change} the model says {number_text(outcome.value)}."
        still = "still " if outcome.prediction == outcome.old_prediction else ""
        says = f"the model {still}says “{model.describe(outcome.prediction)}”"
        truth = outcome.question.truth
        if truth is None:
            return f"{change} {says}."
        verb = "stays" if truth == question.truth else "becomes"
        if outcome.prediction == truth:
            says = "the model says that either way" if still else "the model agrees"
        return f"{change} the truth {verb} “{model.describe(truth)}”; {says}."

    @property
    def _contrast(self) -> str:
        describe = self.side.model.describe
        labels = self.side.model.labels
        outcome = self.flow.outcome
        towards, away = describe(labels[outcome.towards]), describe(labels[outcome.away])
        return f"{self.side.model.objective.mention(towards)} against “{away}”"

    @property
    def measure(self) -> str:
        """Say exactly what moves."""
        shift = self.flow.outcome.shift
        return f"The change moves the log-odds of {self._contrast} by {shift:+.2g}."

    @property
    def legend(self) -> str:
        """Say what the colours mean."""
        flow = self.flow
        legend = "Colour: how much of the change one vector carries, in %."
        if not self.is_in_shares:
            legend = "The answer hardly moves. Colour: how far one vector alone moves it."
        if self.shape and self.shape.is_rewriting:
            legend += f" {REWRITTEN}"
        if note := "" if self.shape else bracket_note(self.side):
            legend += f" {note}"
        if is_guess(self.side.model.task, self.side.question, self.side.index):
            legend += " The phrases are a parser's guess."
        if flow.measured_positions < len(self.side):
            sample = f"{flow.measured_positions} of {len(self.side)} positions"
            return f"{legend} Only {sample} were tried; the others are grey."
        return legend

    def tip(self, row: int, position: int) -> str:
        flow = self.flow
        place = f"{flow.rows[row].name} at {self.side.name(position)}"
        effect = flow.effects[row, position]
        if np.isnan(effect):
            return f"{place}: not in the sample"
        moved = f"the log-odds of {self._contrast} by {effect:+.3g}"
        return f"{place}, taken from the changed input,\nmoves {moved}."

    def hotspot(self, row: int, position: int) -> Hotspot:
        node = int(self.side.nodes[position])
        hotspot = Hotspot(position, self.tip(row, position))
        if node in self.word_of_node and (self.shape is None or self.shape.is_leaf[position]):
            return hotspot._replace(action=("word", self.side.index, self.word_of_node[node]))
        return hotspot


@dataclass
class FlowPanel:
    picture: FlowPicture
    camera: Camera
    highlight: int | None
    owner: str = ""  # the model, if there are two

    def paint(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        area = painter.card(card, TITLE, self.owner, spare=90)
        painter.zoom_buttons(card)
        painter.paragraph(area, picture.story, size=12, gap=6)
        # A file has no tooltips.
        legend = picture.legend if painter.on_screen else f"{picture.legend} {picture.measure}"
        main = cut(area, area.height() - painter.height_of(legend, area.width() - 140, 11) - 4, 4)
        painter.add_hotspot(QRectF(area), Hotspot(tip=picture.measure))
        with painter.mapping_hotspots(picture.side.index, picture.side.nodes):
            if picture.shape:
                self._tree(painter, main, picture.shape)
            else:
                self._grid(painter, main)
        names = ("−100%", "100%") if picture.is_in_shares else ("−1", "+1")
        paint_scale(painter, QRectF(area.right() - 130, area.bottom() - 14, 130, 14), -1, 1, names)
        painter.paragraph(area.adjusted(0, 0, -140, 0), legend, painter.theme.muted, 11)

    def _tree(self, painter: Painter, area: QRectF, shape: Shape) -> None:
        picture = self.picture
        values = picture.values[0]

        def tint(node: int) -> QColor:
            if np.isnan(values[node]) or abs(values[node]) < 0.05:  # too pale to see
                return QColor(painter.theme.faint)
            return colour_of(painter, values[node], -1, 1)

        def paint_share(painter: Painter, strip: QRectF, node: int) -> None:
            if np.isnan(values[node]):
                return painter.box(strip, None, painter.theme.faint, 0, dashed=True)
            painter.qt.fillRect(strip, colour_of(painter, values[node], -1, 1))

        def badge(node: int) -> str:
            if node != picture.flow.position:
                return ""
            return f"becomes {picture.symbol(picture.flow.outcome.change.becomes)}"

        def with_effect(hotspot: Hotspot) -> Hotspot:
            return hotspot if hotspot.node is None else picture.hotspot(0, hotspot.node)

        tree = TreePicture(
            shape,
            made=np.ones(len(values), bool),
            decorate=paint_share,
            camera=self.camera,
            highlight=self.highlight,
            badge=badge,
            tint=tint,
            path=frozenset(np.flatnonzero(np.abs(values) > 0.5).tolist()),
            picks_operators=True,
        )
        with painter.changing_hotspots(with_effect):
            tree.paint(painter, area)

    def _grid(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        theme = painter.theme
        rows = len(picture.values)
        width = min(area.width() - _MARGIN, len(picture.symbols) * _WIDEST_COLUMN)
        labels = min(label_room(painter, picture.symbols, width), max(22, area.height() / 3))
        levels = max((level + 1 for _, _, level in picture.outlines), default=0)
        step = min(_OUTLINE_STEP, min(_OUTLINES, area.height() / 8) / max(1, levels))
        below = labels + levels * step + 2
        height = min(area.height() - below, rows * _TALLEST_ROW)
        top = area.top() + (area.height() - below - height) / 2
        view = QRectF(area.left() + _MARGIN, top, width, height)
        axis = TokenAxis(painter, view, self.camera, picture.symbols, labels)
        grid = picture.values[::-1]  # the input at the bottom, as in a tree
        pitch = height / rows

        with painter.within(view.adjusted(-1, -1, 1, below)):
            paint_heat(
                painter, axis.cell(view, 0, len(picture.symbols)), np.nan_to_num(grid), -1, 1
            )
            for row, position in np.argwhere(np.isnan(grid) | (np.abs(grid) >= 0.1)).tolist():
                band = QRectF(view.left(), view.top() + row * pitch, view.width(), pitch)
                self._cell(painter, axis.cell(band, position), grid[row, position])
            painter.box(
                axis.cell(view, picture.flow.position), None, theme.text, 0, 1.2, dashed=True
            )
            if self.highlight is not None:
                painter.box(axis.cell(view, self.highlight), None, theme.blue, 0, 1.8)
            self._outlines(painter, axis, view.bottom() + labels, step)
        painter.box(view, None, theme.line, 0)
        axis.paint_labels(painter, picture.flow.position)
        stride = int(1 + 12 // pitch)  # so that the names of the rows do not overlap
        for number, row_name in enumerate(reversed(picture.flow.rows)):
            if number % stride == 0:
                band = QRectF(area.left() - 4, view.top() + number * pitch, _MARGIN - 2, pitch)
                painter.caption(band, row_name.name, RIGHT)
                if row_name.name == "counters":
                    tip = "What each token adds to the counts by which this model tells position"
                    painter.add_hotspot(band, Hotspot(tip=tip))

        def hotspot(point: QPointF) -> Hotspot:
            row, _ = cell_at(view, grid.shape, point)
            return picture.hotspot(rows - 1 - row, axis.position_at(point))

        painter.add_hotspot(view.adjusted(0, 0, 0, labels), hotspot)

    def _cell(self, painter: Painter, cell: QRectF, value: float) -> None:
        if np.isnan(value):
            painter.qt.fillRect(cell.adjusted(0, 0, 0.5, 0), QColor(painter.theme.faint))
        elif cell.width() >= 21 and cell.height() >= 12 and self.picture.is_in_shares:
            ground = colour_of(painter, value, -1, 1)
            figure = signed(100 * value, ".0f")
            paint_number(painter, cell.adjusted(-4, 0, 4, 0), figure, ground)

    def _outlines(self, painter: Painter, axis: TokenAxis, top: float, step: float) -> None:
        """A bracket under each subtree of the parse."""
        painter.pen(painter.theme.muted)
        for start, size, level in self.picture.outlines:
            span = axis.cell(axis.view, start, size).adjusted(1.5, 0, -1.5, 0)
            y = top + 3 + level * step
            painter.qt.drawLine(QLineF(span.left(), y, span.right(), y))
            for x in (span.left(), span.right()):
                painter.qt.drawLine(QLineF(x, y - 3, x, y))
