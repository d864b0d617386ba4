"""The Gradients tab's picture: the backward pass, from the margin down to the words."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from engine.inference.gradients import Check, GradientTrace, Outcome
from engine.models.encoder import Capability
from explorer.draw.axis import TokenAxis, bracket_note, label_room
from explorer.draw.focus import Camera
from explorer.draw.heat import (
    colour_of,
    paint_heat,
    paint_number,
    paint_scale,
    paint_values,
    panel_width,
    state_grid,
)
from explorer.draw.layout import cell_at, columns, cut
from explorer.draw.painter import CENTRE, RIGHT, WRAPPED, Hotspot, Painter, Panel, titled
from explorer.draw.patches import edits_with_key, paint_patch_sign, patched_states
from explorer.draw.timeline import ease, step_number
from explorer.draw.tree import TreePicture
from explorer.draw.tree_layout import REWRITTEN, Shape

BACKWARD_PASS_PANEL = Panel(
    "backward pass",
    "A gradient says how much the answer's log odds would move if a vector were nudged. It is "
    "worked out backwards, from the answer to the words, and training uses it to change the "
    "weights. A stronger colour is a larger gradient, and 2.0e-04 means 0.0002.",
    tells_answer=True,
    is_main=True,
    partner="gradient",
)
GRADIENT_PANEL = Panel(
    "gradient",
    "One vector's gradient in full. Its size is found twice: by the backward pass, and by "
    "really nudging the vector and running the model again. The two should agree.",
)

_DECADES = 4  # the most that the colour scale spans, below the largest gradient
_ROOM_FOR_A_NUMBER = 44
_MARGIN = 78  # for the names of the layers
_METHOD = (
    "To check it, the vector is nudged each way and the model is run again. The gradient is how "
    "fast its belief in the answer (the log odds) then changes."
)


class State(NamedTuple):
    layer: int
    position: int


class Route(Enum):
    """The way that the gradient goes back."""

    DOWN_A_TREE = auto()  # a step is a node
    ALONG_THE_TOKENS = auto()  # a step is a token
    THROUGH_LAYERS = auto()  # a step is a layer


def _size_text(size: float) -> str:
    """Two figures, with a power of ten only where the zeros would not fit."""
    if size == 0 or 0.001 <= size < 100_000:
        return f"{float(f'{size:.2g}'):g}"
    return f"{size:.1e}"


def _digits(relative_gap: float) -> int:
    return int(-math.log10(max(relative_gap, 1e-15)))


def _layer_name(layer: int) -> str:
    return f"layer {layer}" if layer else "embedding"


def _label_beside(painter: Painter, band: QRectF, text: str) -> None:
    painter.caption(
        QRectF(band.left() - _MARGIN, band.center().y() - 8, _MARGIN - 8, 16), text, RIGHT
    )


class GradientPicture:
    letters = "  "

    def __init__(self, trace: GradientTrace) -> None:
        self.trace = trace
        self.layers, self.positions = trace.sizes.shape
        self.symbols = trace.side.symbols
        self.patched = patched_states(trace.side)
        self.checks: dict[State, Check] = {}  # those that have been made so far
        self.shape: Shape | None = None
        if Capability.STACK in trace.model.offers:
            self.route = Route.DOWN_A_TREE
            self.shape = Shape(trace.side)
            self.is_reduce = ~self.shape.is_leaf[::-1]
        elif self.layers == 1:
            self.route = Route.ALONG_THE_TOKENS
            self.is_reduce = np.zeros(self.positions, bool)
        else:
            self.route = Route.THROUGH_LAYERS
            self.is_reduce = np.arange(self.layers)[::-1] > 0  # all but the embedding
        self.steps = len(self.is_reduce)

        # A logarithmic scale, of at least one decade.
        self.largest = float(trace.sizes.max()) or 1.0
        self.smallest = np.clip(trace.sizes.min(), self.largest / 10**_DECADES, self.largest / 10)
        sizes = trace.sizes.clip(self.smallest, self.largest)
        self.levels = np.log(sizes / self.smallest) / np.log(self.largest / self.smallest)

    def check(self, state: State) -> Check:
        """It takes a forward pass, so the window asks for it on a thread."""
        if state not in self.checks:
            self.checks[state] = self.trace.backward.check(*state)
        return self.checks[state]

    def name(self, state: State) -> str:
        if self.shape:
            return self.shape.name(state.position)
        token = f"token {state.position + 1:,}, “{self.symbols[state.position]}”"
        if self.route == Route.ALONG_THE_TOKENS:
            return token
        return f"{_layer_name(state.layer)}, {token}"

    def reached_at(self, step: int) -> State:
        """Return the state that a step ends on."""
        from_the_end = self.steps - 1 - max(step, 0)
        if self.route == Route.THROUGH_LAYERS:
            return State(from_the_end, self.positions - 1)
        return State(0, from_the_end)

    def caption(self, step: int) -> str:
        if step < 0:
            return "The gradient goes back from the answer."
        state = self.reached_at(step)
        if self.route != Route.THROUGH_LAYERS:
            where = self.name(state)
            if self.shape:
                where = f"“{where}”"
        elif state.layer:
            where = f"every token at layer {state.layer}"
        else:
            where = "every token at the embedding"
        return f"{step_number(step, self.steps)}  the gradient reaches {where}"

    def table(self) -> list[list[object]]:
        rows: list[list[object]] = [["layer", "node", "text", "gradient size"]]
        for (layer, position), size in np.ndenumerate(self.trace.sizes):
            rows.append([layer, position + 1, self.name(State(layer, position)), size])
        return rows


@dataclass
class GradientScene:
    picture: GradientPicture
    playhead: float
    chosen: State
    camera: Camera = field(default_factory=Camera)
    is_binary: bool = False  # even if the tree was written otherwise

    def __call__(self, painter: Painter, area: QRectF) -> None:
        main, detail = columns(area, 0, panel_width(area))
        painter.panel(BACKWARD_PASS_PANEL, main, self._backward_pass)
        painter.panel(GRADIENT_PANEL, detail, titled("Selected gradient", "", self._detail))

    def _backward_pass(self, painter: Painter, card: QRectF) -> None:
        picture = self.picture
        inside = painter.card(card, "Backward pass", self._hint(), spare=90)
        painter.zoom_buttons(card)
        legend = QRectF(inside.left(), inside.bottom() - 14, 330, 16)
        painter.caption(legend, "gradient size")
        ends = _size_text(picture.smallest), _size_text(picture.largest)
        paint_scale(painter, legend.adjusted(84, 0, 0, 0), 0, 1, ends)
        inside.setBottom(inside.bottom() - 22)
        if picture.shape and picture.shape.is_rewriting:
            painter.caption(cut(inside, 18), REWRITTEN)
        if picture.shape:
            self._tree(painter, inside, picture.shape)
        else:
            if note := bracket_note(picture.trace.side):
                painter.paragraph(inside, note, painter.theme.muted, 11)
            self._by_token(painter, inside)

    def _hint(self) -> str:
        trace = self.picture.trace
        backward = trace.backward
        is_truth = backward.target == trace.side.question.truth
        kind = "the true answer" if is_truth else "the model's answer"
        target = trace.model.describe(backward.target)
        hint = f"how much each vector sways {kind}, “{target}”"
        if trace.side.edits:
            hint = f"with {edits_with_key(trace.side)}; {hint}"
        return hint

    def _tint(self, painter: Painter, position: int) -> QColor:
        return colour_of(painter, self.picture.levels[0, position], 0, 1)

    def _tree(self, painter: Painter, area: QRectF, shape: Shape) -> None:
        picture = self.picture

        def paint_size(painter: Painter, strip: QRectF, node: int) -> None:
            strip = strip.adjusted(0, -1, 0, 2)
            painter.qt.fillRect(strip, self._tint(painter, node))
            if strip.width() >= 40 and strip.height() >= 8:
                size = picture.trace.sizes[0, node]
                paint_number(painter, strip, _size_text(size), self._tint(painter, node), 9)

        done = math.floor(self.playhead)
        next_node = picture.positions - 1 - done  # the nodes are reached from last to first
        is_under_way = self.playhead > done and next_node != shape.tree.root
        tree = TreePicture(
            shape,
            made=np.arange(picture.positions) > next_node,
            decorate=paint_size,
            camera=self.camera,
            active=shape.tree.parents[next_node] if is_under_way else None,
            highlight=self.chosen.position,
            tint=lambda node: self._tint(painter, node),
            patched=frozenset(position for _, position in picture.patched),
            is_binary=self.is_binary,
        )
        tree.paint(painter, area)

    def _by_token(self, painter: Painter, area: QRectF) -> None:
        """A column for each token: a bar or, for a model with layers, a cell in each."""
        picture = self.picture
        below = label_room(painter, picture.symbols, area.width() - _MARGIN)
        view = area.adjusted(_MARGIN, 4, 0, -below)
        axis = TokenAxis(painter, view, self.camera, picture.symbols, below)
        if picture.route == Route.THROUGH_LAYERS:
            for layer in range(picture.layers):
                self._layer(painter, axis, layer)
        else:
            self._bars(painter, axis)
        axis.paint_labels(painter, self.chosen.position)
        with painter.within(view.adjusted(-2, -2, 2, 2)):
            cell = axis.cell(self._band(view, self.chosen.layer), self.chosen.position)
            painter.box(cell, None, painter.theme.orange, 2, 2.2)

        def hotspot(point: QPointF) -> Hotspot:
            row, position = cell_at(axis.frame, picture.levels.shape, point)
            state = State(picture.layers - 1 - row, position)
            tip = f"{picture.name(state)}  ·  {picture.trace.sizes[state]:.6g}"
            return Hotspot(position, tip, ("layer", state.layer))

        painter.add_hotspot(view, hotspot)
        for site, position in picture.patched:
            if position not in axis.in_sight:
                continue
            if isinstance(site, str):  # counters have no row, so the sign goes by their token
                paint_patch_sign(
                    painter,
                    QPointF(axis.cell(view, position).center().x(), view.bottom()),
                    position,
                )
            else:
                cell = axis.cell(self._band(view, site), position)
                inset = QPointF(min(7, cell.width() / 2), min(7, cell.height() / 2))
                paint_patch_sign(painter, cell.topLeft() + inset, position)

    def _band(self, view: QRectF, layer: int) -> QRectF:
        height = view.height() / self.picture.layers
        return QRectF(view.left(), view.bottom() - (layer + 1) * height, view.width(), height - 3)

    def _layer(self, painter: Painter, axis: TokenAxis, layer: int) -> None:
        picture = self.picture
        theme = painter.theme
        band = self._band(axis.view, layer)
        _label_beside(painter, band, _layer_name(layer))
        painter.box(band, None, theme.line, 0, dashed=True)
        step = picture.layers - 1 - layer
        with painter.within(band, opacity=ease(self.playhead - step)):
            paint_heat(
                painter, axis.cell(band, 0, picture.positions), picture.levels[layer, None], 0, 1
            )
            if axis.pitch < _ROOM_FOR_A_NUMBER or band.height() < 13:
                return
            for position in axis.in_sight:
                size = picture.trace.sizes[layer, position]
                ground = colour_of(painter, picture.levels[layer, position], 0, 1)
                paint_number(painter, axis.cell(band, position), _size_text(size), ground)

    def _bars(self, painter: Painter, axis: TokenAxis) -> None:
        picture = self.picture
        levels = picture.levels[0]
        band = self._band(axis.view, 0)
        floor = band.bottom() - 6  # the smallest bar still shows

        def y_of(level: float) -> float:
            return floor - level * (floor - band.top() - 18)

        for level in (0, 0.5, 1):
            line = QRectF(band.left(), y_of(level), band.width(), 1)
            size = picture.smallest * (picture.largest / picture.smallest) ** level
            painter.box(line, painter.theme.line, radius=0)
            _label_beside(painter, line, _size_text(size))

        gap = axis.pitch * 0.12 if axis.stride == 1 else 0
        with painter.within(axis.view):
            for first in axis.in_sight[:: axis.stride]:
                position = first + int(levels[first : first + axis.stride].argmax())  # the tallest
                cell = axis.cell(band, first, axis.stride)
                bar = cell.adjusted(gap, 0, -gap, 0)
                bar.setTop(y_of(levels[position]))
                step = picture.positions - 1 - position
                painter.qt.setOpacity(ease(self.playhead - step))
                painter.qt.fillRect(bar, self._tint(painter, position))
                if axis.pitch > 8:
                    painter.box(bar, None, painter.theme.faint, 0)
                else:  # a pale bar would not show
                    cap = QRectF(bar.left(), bar.top(), bar.width(), 2)
                    painter.box(cap, painter.theme.muted, radius=0)
                if axis.pitch >= _ROOM_FOR_A_NUMBER:
                    above = QRectF(cell.left(), bar.top() - 15, cell.width(), 14)
                    size = picture.trace.sizes[0, position]
                    painter.text(above, _size_text(size), painter.theme.muted, 10, CENTRE)

    def _detail(self, painter: Painter, area: QRectF) -> None:
        trace = self.picture.trace
        gradient = trace.gradients[self.chosen]
        painter.phrase(cut(area, 24), self.picture.name(self.chosen), size=16, bold=True)
        kind = "patched (◆) vector" if self.chosen in self.picture.patched else "vector"
        painter.caption(cut(area, 18, 4), f"The gradient of this {kind}, as colours")
        limit = float(np.abs(gradient).max()) or 1.0
        grid = state_grid(trace.model, gradient)
        paint_values(painter, cut(area, 56 if len(grid) > 1 else 30, 2), grid, -limit, limit)
        paint_scale(painter, cut(area, 16, 10), -limit, limit)

        check = self.picture.checks.get(self.chosen)
        painter.caption(cut(area, 18), "Its size, found in two ways")
        slopes = {
            "by the backward pass": f"{trace.sizes[self.chosen]:.7g}",
            "by nudging it": f"{check.finite_difference:.7g}" if check else "…",
        }
        for name, slope in slopes.items():
            band = cut(area, 21)
            painter.text(band, name, size=12)
            painter.text(band, slope, size=12, align=RIGHT, mono=True)
        band = cut(area, 24, 4)
        if check:
            self._outcome(painter, band, check)
        if area.height() >= painter.height_of(_METHOD, area.width(), 11):
            painter.text(area, _METHOD, painter.theme.muted, 11, WRAPPED)

    def _outcome(self, painter: Painter, band: QRectF, check: Check) -> None:
        if check.outcome == Outcome.AGREE:
            painter.text(band, "✓  they agree", painter.theme.good, 12, bold=True)
            painter.caption(band, f"to {_digits(check.gap)} digits", RIGHT)
        elif check.outcome == Outcome.DIFFER:
            painter.text(
                band, "✗  they differ, as at a sharp bend", painter.theme.bad, 12, bold=True
            )
        elif check.backward == check.finite_difference == 0:
            painter.text(band, "the answer does not depend on it", painter.theme.muted, 12)
        else:
            painter.text(band, "too small to tell from rounding errors", painter.theme.muted, 12)
