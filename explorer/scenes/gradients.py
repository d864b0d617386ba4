"""The Gradients tab's picture: the backward pass, from the margin down to the words."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from engine.analysis.gradients import GradientTrace
from engine.inference.edits import summary
from engine.inference.gradients import Check, Outcome
from engine.models.encoder import Offer
from explorer.scenes.ink import (
    CENTRE,
    RIGHT,
    WRAPPED,
    Camera,
    Ink,
    Spot,
    cell_at,
    columns,
    cut,
    ease,
)
from explorer.scenes.node import panel_width, state_grid
from explorer.scenes.timeline import step_number
from explorer.scenes.tree import Shape, TreePicture

_DECADES = 4  # the most that the colour scale spans, below the largest gradient
_DARK = 0.4  # on the colour scale: beyond it, text needs the card's colour
_ROOM_FOR_A_NUMBER = 44
_MOST_BARS = 400
_METHOD = (
    "The state moves a little each way and the margin is found again. The margin is the answer's "
    "log odds; the loss would be flat where the model is sure."
)


class State(NamedTuple):
    layer: int
    position: int


class Flow(Enum):
    """The way that the gradient goes back."""

    DOWN_A_TREE = auto()  # a step is a node
    ALONG_THE_TOKENS = auto()  # a step is a token
    THROUGH_LAYERS = auto()  # a step is a layer


def _layer_name(layer: int) -> str:
    return f"layer {layer}" if layer else "embedding"


class GradientPicture:
    letters = "←←"

    def __init__(self, trace: GradientTrace) -> None:
        self.trace = trace
        self.layers, self.positions = trace.sizes.shape
        self.symbols = trace.side.symbols
        self.checks: dict[State, Check] = {}  # those that have been made so far
        self.shape: Shape | None = None
        if Offer.STACK in trace.model.offers:
            self.flow = Flow.DOWN_A_TREE
            self.shape = Shape(trace.side)
            self.is_reduce = ~self.shape.is_leaf[::-1]
        elif self.layers == 1:
            self.flow = Flow.ALONG_THE_TOKENS
            self.is_reduce = np.zeros(self.positions, bool)
        else:
            self.flow = Flow.THROUGH_LAYERS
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
        token = f"token {state.position + 1:,}:  {self.symbols[state.position]}"
        if self.flow == Flow.ALONG_THE_TOKENS:
            return token
        return f"{_layer_name(state.layer)}, {token}"

    def reached_at(self, step: int) -> State:
        """The state that a step ends on."""
        from_the_end = self.steps - 1 - max(step, 0)
        if self.flow == Flow.THROUGH_LAYERS:
            return State(from_the_end, self.positions - 1)
        return State(0, from_the_end)

    def caption(self, step: int) -> str:
        if step < 0:
            return "The forward pass is done. Step to send the margin's gradient back."
        state = self.reached_at(step)
        if self.flow != Flow.THROUGH_LAYERS:
            where = self.name(state)
        elif state.layer:
            where = f"every token at layer {state.layer}"
        else:
            where = "every token at the embedding"
        return f"{step_number(step, self.steps)}  the gradient reaches  {where}"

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

    def __call__(self, ink: Ink, area: QRectF) -> None:
        picture = self.picture
        main, detail = columns(area, 0, panel_width(area))
        inside = ink.card(main, "Backward pass", self._hint())
        ink.zoom_buttons(main)
        legend = QRectF(inside.left(), inside.bottom() - 14, 330, 16)
        ink.caption(legend, "gradient size")
        ends = f"{picture.smallest:.1e}", f"{picture.largest:.1e}"
        ink.scale(legend.adjusted(84, 0, 0, 0), 0, 1, ends)
        inside.setBottom(inside.bottom() - 22)
        if picture.shape:
            self._tree(ink, inside, picture.shape)
        else:
            self._by_token(ink, inside)
        with ink.within(detail):
            self._detail(ink, ink.card(detail, "Selected gradient"))

    def _hint(self) -> str:
        trace = self.picture.trace
        backward = trace.backward
        is_truth = backward.target == trace.side.question.truth
        kind = "the truth" if is_truth else "the model's own answer"
        target = trace.model.task.notation.describe(backward.target)
        hint = f"margin {backward.margin:.3g} for {kind}, {target}"
        if edits := trace.side.edits:
            hint += f"; with {summary(edits)}"
        return hint

    def _tint(self, ink: Ink, position: int) -> QColor:
        return QColor(int(ink.theme.sequential[int(255 * self.picture.levels[0, position])]))

    def _tree(self, ink: Ink, area: QRectF, shape: Shape) -> None:
        picture = self.picture

        def paint_size(ink: Ink, strip: QRectF, node: int) -> None:
            strip = strip.adjusted(0, -1, 0, 2)
            ink.painter.fillRect(strip, self._tint(ink, node))
            if strip.width() >= 40 and strip.height() >= 8:
                colour = ink.theme.card if picture.levels[0, node] > _DARK else ink.theme.text
                ink.text(strip, f"{picture.trace.sizes[0, node]:.1e}", colour, 9, CENTRE)

        done = math.floor(self.playhead)
        next_node = picture.positions - 1 - done  # the nodes are reached from last to first
        is_under_way = self.playhead > done and next_node != shape.tree.root
        tree = TreePicture(
            shape,
            made=np.arange(picture.positions) > next_node,
            decorate=paint_size,
            camera=self.camera,
            active=shape.tree.parents[next_node] if is_under_way else None,
            lit=self.chosen.position,
            tint=lambda node: self._tint(ink, node),
        )
        tree.paint(ink, area)

    def _by_token(self, ink: Ink, area: QRectF) -> None:
        """A column for each token: a bar or, for a model with layers, a cell in each."""
        picture = self.picture
        view = area.adjusted(78, 4, 0, -22)
        frame = self.camera.frame(view, 1)
        ink.zoomable = view, frame
        margin = QRectF(area.left(), view.top(), 70, view.height())
        if picture.flow == Flow.THROUGH_LAYERS:
            for layer in range(picture.layers):
                self._layer(ink, margin, view, frame, layer)
        else:
            self._bars(ink, margin, view, frame)

        with ink.within(view.adjusted(-2, -2, 2, 22)):
            for position in self._in_sight(view, frame):
                cell = self._cell(frame, State(0, position))
                label = QRectF(cell.left(), view.bottom(), cell.width(), 20)
                ink.token(label, picture.symbols[position], position + 1, cell.width(), CENTRE)
            ink.box(self._cell(frame, self.chosen), None, ink.theme.orange, 2, 2.2)

        def spot(point: QPointF) -> Spot:
            row, position = cell_at(frame, picture.levels.shape, point)
            state = State(picture.layers - 1 - row, position)
            tip = f"{picture.name(state)}  ·  {picture.trace.sizes[state]:.6g}"
            return Spot(position, tip, ("layer", state.layer))

        ink.mark(view, spot)

    def _cell(self, frame: QRectF, state: State) -> QRectF:
        width = frame.width() / self.picture.positions
        height = frame.height() / self.picture.layers
        top = frame.bottom() - (state.layer + 1) * height
        return QRectF(frame.left() + state.position * width, top, width, height - 3)

    def _in_sight(self, view: QRectF, frame: QRectF) -> range:
        _, first = cell_at(frame, self.picture.levels.shape, view.topLeft())
        _, last = cell_at(frame, self.picture.levels.shape, view.topRight())
        return range(first, last + 1)

    def _layer(self, ink: Ink, margin: QRectF, view: QRectF, frame: QRectF, layer: int) -> None:
        picture = self.picture
        theme = ink.theme
        first_cell = self._cell(frame, State(layer, 0))
        band = QRectF(frame.left(), first_cell.top(), frame.width(), first_cell.height())
        label = QRectF(margin.left(), band.top(), margin.width(), band.height())
        ink.caption(label, _layer_name(layer), RIGHT)
        step = picture.layers - 1 - layer
        with ink.within(view):
            ink.box(band, None, theme.line, 0, dashed=True)
            with ink.within(opacity=ease(self.playhead - step)):
                ink.heat(band, picture.levels[layer : layer + 1], 0, 1)
                if first_cell.width() < _ROOM_FOR_A_NUMBER or first_cell.height() < 13:
                    return
                for position in self._in_sight(view, frame):
                    state = State(layer, position)
                    size = picture.trace.sizes[state]
                    colour = theme.card if picture.levels[state] > _DARK else theme.muted
                    text = f"{size:.1e}" if size else "0"
                    ink.text(self._cell(frame, state), text, colour, 10, CENTRE)

    def _bars(self, ink: Ink, margin: QRectF, view: QRectF, frame: QRectF) -> None:
        picture = self.picture
        floor = view.bottom() - 9  # the smallest bar still shows

        def y_of(level: float) -> float:
            return floor - level * (floor - view.top() - 18)

        decades = math.log10(picture.largest / picture.smallest)
        for level in (0, 0.5, 1):
            label = QRectF(margin.left(), y_of(level) - 8, margin.width(), 16)
            ink.caption(label, f"{picture.smallest * 10 ** (level * decades):.1e}", RIGHT)
            ink.box(QRectF(view.left(), y_of(level), view.width(), 1), ink.theme.line, radius=0)

        in_sight = self._in_sight(view, frame)
        stride = math.ceil(len(in_sight) / _MOST_BARS)
        with ink.within(view):
            for first in in_sight[::stride]:  # where bars merge, the tallest stands for them
                position = first + int(picture.levels[0, first : first + stride].argmax())
                cell = self._cell(frame, State(0, first))
                gap = cell.width() * 0.12 if stride == 1 else 0
                bar = cell.adjusted(gap, 0, cell.width() * (stride - 1) - gap, 0)
                bar.setTop(y_of(picture.levels[0, position]))
                step = picture.positions - 1 - position
                ink.painter.setOpacity(ease(self.playhead - step))
                ink.painter.fillRect(bar, self._tint(ink, position))
                ink.box(bar, None, ink.theme.faint if cell.width() > 8 else None, 0)
                if cell.width() >= _ROOM_FOR_A_NUMBER:
                    above = QRectF(cell.left(), bar.top() - 15, cell.width(), 14)
                    size = picture.trace.sizes[0, position]
                    ink.text(above, f"{size:.1e}", ink.theme.muted, 10, CENTRE)

    def _detail(self, ink: Ink, area: QRectF) -> None:
        trace = self.picture.trace
        gradient = trace.gradients[self.chosen]
        ink.text(cut(area, 24), self.picture.name(self.chosen), size=16, bold=True)
        ink.caption(cut(area, 18, 4), "the margin's gradient at this state")
        limit = float(np.abs(gradient).max()) or 1.0
        grid = state_grid(trace.model, gradient)
        ink.values(cut(area, 56 if len(grid) > 1 else 30, 2), grid, -limit, limit)
        ink.scale(cut(area, 16, 10), -limit, limit)

        check = self.picture.checks.get(self.chosen)
        ink.caption(cut(area, 18), "Its size, found in two ways")
        slopes = {
            "backward pass": f"{trace.sizes[self.chosen]:.6e}",
            "finite difference": f"{check.finite_difference:.6e}" if check else "…",
        }
        for name, slope in slopes.items():
            band = cut(area, 21)
            ink.text(band, name, size=12)
            ink.text(band, slope, size=12, align=RIGHT, mono=True)
        band = cut(area, 24, 4)
        if check:
            self._outcome(ink, band, check)
        if area.height() >= 56:
            ink.text(area, _METHOD, ink.theme.muted, 11, WRAPPED)

    def _outcome(self, ink: Ink, band: QRectF, check: Check) -> None:
        if check.outcome == Outcome.AGREE:
            ink.text(band, "✓  they agree", ink.theme.good, 12, bold=True)
            ink.caption(band, f"relative gap {check.gap:.0e}", RIGHT)
        elif check.outcome == Outcome.DIFFER:
            ink.text(band, "✗  they differ, as they may at a kink", ink.theme.bad, 12, bold=True)
        elif check.backward == check.finite_difference == 0:
            ink.text(band, "the answer does not depend on this state", ink.theme.muted, 12)
        else:
            ink.text(band, "too small to check: rounding is larger", ink.theme.muted, 12)
