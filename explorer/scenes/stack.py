"""The Stack tab's picture: tokens, stack cards, the growing tree and one node in full."""

import math
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.probe import Probe, Tables, lowest_wrong, read_tables
from engine.analysis.stack import StackTrace
from engine.trees.tree import OPEN
from explorer.scenes.ink import CENTRE, GAP, RIGHT, Camera, Ink, Spot, between, columns, cut, ease
from explorer.scenes.node import NodePanel, state_grid
from explorer.scenes.tree import Shape, TreePicture

_TOKENS_EACH_WAY = 45
_PAUSE = 0.4  # the share of a reduce in which the two cards wait to be seen


class StackPicture:
    """A trace with all that is worked out from it once."""

    letters = "SR"

    def __init__(self, trace: StackTrace, probe: Probe | None) -> None:
        self.trace, self.probe = trace, probe
        self.shape = Shape(trace.side)
        self.tables: Tables | None = read_tables(probe, trace) if probe else None
        self.flagged = lowest_wrong(trace, self.tables)
        self.steps = len(trace.tree)
        self.is_reduce = ~self.shape.is_leaf

    def caption(self, step: int) -> str:
        if step < 0:
            return "The stack is empty. Press play, or step with the arrow keys."
        name, start = self.shape.name, f"Step {step + 1:,} of {self.steps:,}:"
        if self.shape.is_leaf[step]:
            return f"{start}  shift  {name(step)}  onto the stack"
        left, right = self.trace.tree.children(step)
        return f"{start}  reduce  {name(left)}  and  {name(right)}  into one node"

    def badge(self, node: int) -> str:
        trace = self.trace
        if trace.unknown[node]:
            return "?"
        if trace.probabilities is None or not trace.side.is_whole(node):
            return ""
        given = trace.model.config.labels[trace.probabilities[node].argmax()]
        truth = trace.truths[node]
        return given if truth in (None, given) else f"{given} ≠ {truth}"

    def table(self) -> list[list[object]]:
        states, kinds = self.trace.states, ("shift", "reduce")
        rows = [
            [node + 1, kinds[int(self.is_reduce[node])], self.shape.name(node), *states[node]]
            for node in range(self.steps)
        ]
        return [["step", "action", "node", *(f"state {i}" for i in range(states.shape[1]))], *rows]


@dataclass
class StackScene:
    picture: StackPicture
    position: float
    lit: int | None = None
    camera: Camera = field(default_factory=Camera)

    def __post_init__(self) -> None:
        self.trace, self.shape, self.tree = (
            self.picture.trace,
            self.picture.shape,
            self.picture.trace.tree,
        )
        self.done = math.floor(self.position)
        self.phase = self.position - self.done
        self.active = self.done if self.phase else None
        self.stack = self.tree.stack_after(self.done)

    def __call__(self, ink: Ink, area: QRectF) -> None:
        area = QRectF(area)
        chip = self._tokens(ink, cut(area, 68, GAP))
        wide = area.width()
        stack, tree, detail = columns(
            area, min(300, wide * 0.21), 0, max(270, min(340, wide * 0.255))
        )
        inside = ink.card(tree, "Tree")
        ink.zoom_buttons(tree)
        made = np.arange(len(self.tree)) < self.done
        TreePicture(
            self.shape,
            made,
            self._strip,
            self.camera,
            self.active,
            self.lit,
            self.picture.flagged,
            self.picture.badge,
        ).paint(ink, inside)
        shown = self.lit if self.lit is not None else self.done - 1
        title = "Selected node" if self.lit is not None else "Top of the stack"
        panel = NodePanel(self.trace, self.picture.probe, self.picture.tables)
        panel.paint(ink, ink.card(detail, title), shown)
        self._cards(ink, ink.card(stack, "Stack", self._hint()), chip)

    def _strip(self, ink: Ink, area: QRectF, node: int) -> None:
        ink.heat(area, self.trace.states[node : node + 1, :16], -self.trace.limit, self.trace.limit)

    def _glimpse(self, node: int) -> np.ndarray:
        """As much of a state as a card can show clearly."""
        grid = state_grid(self.trace.model, self.trace.states[node])
        return grid[:2, :32] if len(grid) > 1 else grid[:, :64]

    def _hint(self) -> str:
        shown, size = self._glimpse(0).size, self.trace.states.shape[1]
        return f"{shown} of {size:,} shown" if shown < size and len(self.stack) < 6 else ""

    def _tokens(self, ink: Ink, card: QRectF) -> QRectF:
        """Returns the place of the token that is being read."""
        area = ink.card(
            card, "Input", "an opening bracket is skipped, a word shifts, a closing bracket reduces"
        )
        tokens, spans = self.shape.tokens, self.tree.token_spans
        current = spans[min(self.done, self.tree.root)][1] - 1
        start = max(0, min(current - _TOKENS_EACH_WAY, len(tokens) - 2 * _TOKENS_EACH_WAY))
        shown = range(start, min(len(tokens), start + 2 * _TOKENS_EACH_WAY))
        widths = [
            16 if tokens[i] == OPEN else min(ink.width_of(tokens[i], 14, mono=True), 110) + 22
            for i in shown
        ]
        lefts = np.cumsum([0, *widths])
        before = spans[self.done - 1][1] - 1 if self.done else 0
        ends = [lefts[min(max(i - start, 0), len(widths))] for i in (before, current)]
        anchor = ends[0] + (ends[1] - ends[0]) * ease(3 * self.phase)  # scroll with the reading
        scroll = max(0, min(anchor - area.width() / 2, lefts[-1] - area.width()))
        chips = {
            i: QRectF(area.left() + x - scroll, area.top(), w - 4, area.height())
            for i, x, w in zip(shown, lefts, widths, strict=False)
        }
        with ink.within(area.adjusted(-3, -4, 3, 4)):
            if self.lit is not None and (
                lit := [c for i, c in chips.items() if spans[self.lit][0] <= i < spans[self.lit][1]]
            ):
                ink.box(
                    lit[0].united(lit[-1]).adjusted(-2, -3, 2, 3),
                    ink.theme.blue_wash,
                    ink.theme.blue,
                    7,
                )
            for i, chip in chips.items():
                if chip.intersects(area):
                    self._chip(ink, chip, tokens[i], self.tree.token_nodes[i])
        return chips[current]

    def _chip(self, ink: Ink, chip: QRectF, token: str, node: int) -> None:
        theme = ink.theme
        accent = theme.blue if self.shape.is_leaf[node] else theme.orange
        colour = theme.faint
        if token != OPEN:
            fill, stroke, colour = theme.card, accent, accent
            if node == self.active:
                fill, colour = accent, theme.card
            elif node < self.done:
                fill, stroke, colour = theme.well, theme.line, theme.muted
            ink.box(chip, fill, stroke, 5, dashed=bool(self.trace.unknown[node]))
        ink.text(chip, token, colour, 14, CENTRE, mono=True)
        ink.mark(
            chip, Spot(node, "The model does not know this word" * bool(self.trace.unknown[node]))
        )

    def _cards(self, ink: Ink, area: QRectF, chip: QRectF) -> None:
        theme, stack = ink.theme, self.stack
        pitch = max(36, min(68, area.height() / (self.shape.depths.max() + 1)))
        room = max(3, int(area.height() / pitch + 1e-6))
        reducing = self.active is not None and not self.shape.is_leaf[self.active]
        t = ease((self.phase - _PAUSE) / (1 - _PAUSE)) if reducing else ease(self.phase)
        depth = len(stack) + (-t if reducing else t)
        sunk = max(0.0, depth + 1 - room)  # a deep stack slides down out of sight

        def slot(index: float) -> QRectF:
            top = area.bottom() - (index - sunk + 1) * pitch + 6
            return QRectF(area.left() + 22, top, area.width() - 22, pitch - 6)

        if not stack and self.active is None:
            ink.caption(area, "empty", CENTRE)
        if sunk >= 1:
            ink.caption(
                QRectF(area.left(), area.top() - 22, area.width(), 18),
                f"{int(sunk):,} more below",
                RIGHT,
            )
        top = len(stack)
        with ink.within(area.adjusted(-2, -2, 2, 2)):
            for index in range(int(sunk), top):
                place = slot(index)
                ink.caption(
                    QRectF(area.left() - 2, place.top(), 24, place.height()), f"{index % 1000}"
                )
                if not reducing or index < top - 2:
                    self._card(ink, place, stack[index])
                    continue
                with ink.within(opacity=1 - t * t):
                    self._card(
                        ink,
                        between(place, slot(top - 2), t),
                        stack[index],
                        ("left", "right")[index - top + 2],
                    )
            if reducing:
                place = between(slot(top), slot(top - 2), t)
                ink.box(place, theme.card, theme.orange, width=1.5, dashed=True)
                self._name(ink, place, self.done, theme.orange)
                ink.text(
                    self._lower(place).adjusted(0, -3, 0, 3),
                    f"cell(left, right) → slot {top - 2}",
                    theme.orange,
                    11,
                )
                with ink.within(opacity=ease(2 * t - 1)):
                    self._card(ink, place, self.done)
        if self.active is not None and not reducing:
            self._card(ink, between(chip, slot(top), t), self.done, flying=True)

    @staticmethod
    def _lower(place: QRectF) -> QRectF:
        height = place.height()
        return QRectF(
            place.left() + 10, place.top() + height * 0.56, place.width() - 20, height * 0.3
        )

    def _name(self, ink: Ink, place: QRectF, node: int, colour: str, margin: float = 10) -> QRectF:
        line = QRectF(place.left() + 10, place.top() + 1, place.width() - 20, place.height() * 0.52)
        ink.text(
            line.adjusted(0, 0, 10 - margin, 0),
            self.shape.name(node),
            colour,
            13 if place.height() > 36 else 11,
        )
        return line

    def _card(
        self, ink: Ink, place: QRectF, node: int, role: str = "", flying: bool = False
    ) -> None:
        theme, limit = ink.theme, self.trace.limit
        fill, stroke = (theme.orange_wash, theme.orange) if role else (theme.card, theme.line)
        if flying or node == self.lit:
            fill, stroke = theme.blue_wash, theme.blue
        ink.box(place, fill, stroke, width=1 if stroke == theme.line else 1.6)
        ink.mark(place, Spot(node))
        line = self._name(ink, place, node, theme.text, 50 if role else 10)
        ink.text(line, role, theme.orange, 11, RIGHT)
        ink.values(
            self._lower(place),
            self._glimpse(node),
            -limit,
            limit,
            node,
        )
