"""The Stack tab's picture: tokens, stack cards, the growing tree and one node in full."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from engine.analysis.class_probe import ClassProbe
from engine.analysis.equations import WorkedStep, open_step, open_verdict
from engine.analysis.precedence import trace_ladder
from engine.analysis.probe import Probe, lowest_wrong, read_tables
from engine.analysis.stack import StackTrace, reduce_in_words
from engine.errors import counted
from engine.inference.positions import is_guess
from engine.inference.verdict import ask
from engine.parses.spans import Agreement
from explorer.draw.focus import Camera
from explorer.draw.heat import paint_heat, paint_values, panel_width, state_grid
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import (
    CENTRE,
    HELP_ROOM,
    RIGHT,
    Hotspot,
    Painter,
    Panel,
    shortened,
    titled,
)
from explorer.draw.patches import edits_with_key, paint_patch_sign, patched_positions
from explorer.draw.timeline import between, ease, step_at, step_number
from explorer.draw.tree import TreePicture, paint_valence_sign
from explorer.draw.tree_layout import Shape
from explorer.views.stack.dependencies import Dependencies
from explorer.views.stack.ladder import LADDER_PANEL, LadderPanel, reason
from explorer.views.stack.node import NodePanel
from explorer.views.stack.tokens import Input, TokenStrip

INPUT_PANEL = Panel(
    "input",
    "The input as the model receives it, read from left to right. The model joins only two "
    "things at a time, so in logic a connective first takes its right side and then its left: "
    "a and b becomes ( a ( and b ) ). The filled token is the one that is being read.",
)
STACK_PANEL = Panel(
    "stack",
    "The model's working memory: a pile of cards, each holding a vector (a list of numbers, "
    "drawn as colours). A shift puts a word's card on top. A reduce replaces the top two "
    "cards by one, which a small network called the cell computes from them.",
)
TREE_PANEL = Panel(
    "tree",
    "The parts of the input, which are filled in as the model makes a vector for each. The "
    "coloured strip in a node is the start of its vector. A connective with two sides takes three "
    "steps, and Binary tree shows each as a node: “… ∧ b” is one that still lacks its left side.",
    is_main=True,
    partner="stack",
)
NODE_PANEL = Panel(
    "node",
    "The whole vector of one node: orange is positive and blue negative. For logic, the left "
    "table says when this part is really true, and the right one is read out of the vector by a "
    "probe (weighted sums, fitted on other formulas). If they agree, the vector holds the meaning.",
)

_PAUSE = 0.4  # the share of a reduce in which the two cards wait to be seen
_LADDER_WIDTH = 216
_MISSED_LISTED = 8
_NAME_IN_A_CAPTION = 28  # characters


class StepsPicture(ABC):
    letters: str

    def __init__(self, trace: StackTrace, is_reduce: np.ndarray) -> None:
        self.trace = trace
        self.positions = len(is_reduce)
        self.steps = self.positions + 1
        self.is_reduce = np.append(is_reduce, False)
        self.verdict: WorkedStep | None = None  # until `open_verdict` is called
        self._opened: dict[int, WorkedStep | None] = {}  # one step at most

    @abstractmethod
    def doing(self, step: int) -> str:
        """Say what a step does, as in "shifts a"."""

    @abstractmethod
    def step_caption(self, step: int) -> str: ...

    def caption(self, step: int) -> str:
        if step < self.positions:
            return self.step_caption(step)
        if self.trace.model.config.sides == 2:
            return "Last step:  the model compares the vectors of A and B, and gives its verdict"
        return "Last step:  the model turns the final vector into its verdict"

    def opened(self, position: int) -> WorkedStep | None:
        opened = self._opened
        if position not in opened:
            opened = self._opened = {position: open_step(self.trace.side, position)}
        return opened[position]

    def open_verdict(self) -> None:
        """Done only when asked: it takes forward passes, and few pictures are played to the end."""
        if self.verdict is None:
            side = self.trace.side
            verdict = ask(side.model, side.question, side.edits)
            self.verdict = open_verdict(side, verdict.probabilities)


class StackPicture(StepsPicture):
    """A trace with all that is worked out from it once."""

    letters = "SRV"

    def __init__(self, trace: StackTrace, probe: Probe | ClassProbe | None) -> None:
        self.shape = Shape(trace.side, own_operators=True)
        super().__init__(trace, ~self.shape.is_leaf)
        self.probe = probe
        self.input = Input(trace.side)
        self.ladder = trace_ladder(trace.side)
        self.tables = None
        if isinstance(probe, Probe) and trace.side.question.node_truths:
            self.tables = read_tables(probe, trace)
        self.flagged = lowest_wrong(trace, self.tables)
        self.syntax = self.shape.syntax  # None if the binary tree is the only one
        self.dependencies = None
        if self.syntax and self.syntax.is_dependency:
            self.dependencies = Dependencies(trace.side, self.syntax)
        self.patched = patched_positions(trace.side)
        self.is_guess = is_guess(trace.model.task, trace.side.question, trace.side.index)

    def doing(self, step: int) -> str:
        return f"{'shifts' if self.shape.is_leaf[step] else 'makes'} “{self._short_name(step)}”"

    def _short_name(self, node: int) -> str:
        """Leave room on the line for two names, and for the model's reasons if it has any."""
        most = _NAME_IN_A_CAPTION // 2 if self.input.below else _NAME_IN_A_CAPTION
        return shortened(self.shape.name(node), lambda name: len(name) <= most)

    def step_caption(self, step: int) -> str:
        if step < 0:
            return "The stack is empty."
        start = step_number(step, self.positions)
        if self.ladder:
            move = "shift" if self.shape.is_leaf[step] else "reduce"
            if move == "shift" and self.ladder.takes_left_part(step):
                move = "shift (a reduce will follow)"
            return f"{start}  {move}, as {reason(self.ladder, step)}"
        if self.shape.is_leaf[step]:
            move = f"shift “{self._short_name(step)}” onto the stack"
        else:
            move = f"reduce — {reduce_in_words(self.trace.side, step, self._short_name)}"
        return f"{start}  {move}{self._reason(step)}"

    def _reason(self, step: int) -> str:
        """Say what a model that finds its own tree has decided at this step."""
        if self.input.step_probabilities:
            return f"  ({self.input.confidence_text(step)})"
        if self.input.decisions is None:
            return ""
        token = self.input.token_of(step)
        reduces_so_far = step - self.input.nodes[token]
        reduces_chosen = self.input.decisions[token].argmax()
        if reduces_so_far > reduces_chosen:
            return ", as the input has ended"
        decision = self.input.decision_text(token)
        is_last = step + 1 == self.positions or self.shape.is_leaf[step + 1]
        if is_last and reduces_so_far < reduces_chosen:
            return f"  ({decision}, but nothing is left to join)"
        return f"  ({decision})"

    @property
    def finding(self) -> str:
        """Say how a found tree compares with the true one."""
        agreement = self.trace.agreement
        assert agreement
        parts = len(agreement.found) + len(agreement.missed)
        if parts == 0:
            return "There is nothing to compare it with: the input has no bracketed parts."
        if self.is_guess:
            return f"It has {len(agreement.found):,} of the {parts:,} parts of the guessed tree"
        if not agreement.missed:
            return f"✓  It finds every part of the true tree ({parts:,} of {parts:,})"
        missed = [self.trace.side.node_name(node) for node in agreement.missed[:_MISSED_LISTED]]
        count = f"{len(agreement.missed):,} of the true tree's {counted(parts, 'part')}"
        return f"✗  It misses {count}:   " + ",   ".join(missed)

    def badge(self, node: int) -> str:
        """The model's answer at a node, in brief, with the true one if that differs."""
        trace = self.trace
        if trace.unknown[node]:
            return "?"
        if trace.probabilities is None or not trace.side.is_whole(node):
            return ""
        if trace.model.task.generator and trace.truths[node] is None:
            return ""  # the model never learned to answer for such a part
        if trace.values is not None:
            return f"{trace.values[node]:.2g}"
        predicted = trace.model.labels[trace.probabilities[node].argmax()]
        truth = trace.truths[node]
        short = trace.model.task.notation.badge
        if truth in (None, predicted):
            return short(predicted)
        return f"{short(predicted) or '0'} ≠ {short(truth) or '0'}"

    def table(self) -> list[list[object]]:
        states = self.trace.states
        units = [f"state {unit}" for unit in range(states.shape[1])]
        facts: dict[str, Any] = {}
        if self.input.step_probabilities:
            probabilities = self.input.step_probabilities  # None where a step was forced
            facts["probability of the step"] = [1.0 if p is None else p for p in probabilities]
        if self.trace.valences is not None:
            facts["sentiment"] = self.trace.valences
        rows: list[list[object]] = [["step", "action", "node", *facts, *units]]
        for node, action in enumerate(self.trace.side.steps or ()):
            known = [column[node] for column in facts.values()]
            rows.append([node + 1, action, self.shape.name(node), *known, *states[node]])
        return rows


def _lower_half(card: QRectF) -> QRectF:
    height = card.height()
    return QRectF(card.left() + 10, card.top() + height * 0.56, card.width() - 20, height * 0.3)


def _upper_half(card: QRectF) -> QRectF:
    return QRectF(card.left() + 10, card.top() + 1, card.width() - 20, card.height() * 0.52)


@dataclass
class StackScene:
    picture: StackPicture
    playhead: float
    highlight: int | None = None
    camera: Camera = field(default_factory=Camera)
    is_binary: bool = False  # even if the tree was written otherwise

    def __post_init__(self) -> None:
        self.trace = self.picture.trace
        self.shape = self.picture.shape
        self.done = math.floor(self.playhead)
        self.phase = self.playhead - self.done
        self.active = self.done if self.phase else None  # the node that is being made
        self.stack = self.trace.tree.stack_after(self.done)
        self._token: QRectF | None = None  # where the one that is being read was painted

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        self._tokens(painter, area, "Input", self.picture.input.hint)
        stack_width, detail_width = min(270, area.width() * 0.235), panel_width(area)
        if self.picture.ladder:
            stack_width *= 0.63
            ladder, area = columns(area, _LADDER_WIDTH, 0)
            painter.panel(
                LADDER_PANEL, ladder, LadderPanel(self.picture.ladder, step_at(self.playhead))
            )
        stack, tree, detail = columns(area, stack_width, 0, detail_width)
        self.overview(painter, tree)
        title = "Top of the stack" if self.highlight is None else "Selected node"
        painter.panel(NODE_PANEL, detail, titled(title, "", self._node))
        painter.panel(STACK_PANEL, stack, self._stack)

    def _node(self, painter: Painter, area: QRectF) -> None:
        panel = NodePanel(self.trace, self.picture.probe, self.picture.tables)
        panel.paint(painter, area, self.done - 1 if self.highlight is None else self.highlight)

    def pane(self, painter: Painter, area: QRectF, title: str) -> None:
        """The tokens and the tree alone, to stand beside another's."""
        area = QRectF(area)
        self._tokens(painter, area, title, "")
        self.overview(painter, area)

    def _tokens(self, painter: Painter, area: QRectF, title: str, hint: str) -> None:
        """Paint the input in a band that is cut off the top of `area`."""

        def paint(painter: Painter, inside: QRectF) -> None:
            strip = TokenStrip(
                self.picture.input, self.trace.unknown, self.playhead, self.highlight
            )
            self._token = strip.paint(painter, inside)

        painter.panel(
            INPUT_PANEL, cut(area, self.picture.input.height, GAP), titled(title, hint, paint)
        )

    def overview(self, painter: Painter, card: QRectF) -> None:
        painter.panel(TREE_PANEL, card, self._tree)

    def _tree(self, painter: Painter, card: QRectF) -> None:
        trace = self.trace
        written = None if self.is_binary else self.picture.syntax
        hints = []
        if trace.side.edits:  # first, as a long hint is cut short
            hints.append(f"with {edits_with_key(trace.side)}")
        if self.picture.is_guess and not trace.agreement:
            hints.append("as the parser guesses it" if trace.side.step_probabilities else "a guess")
        if self.picture.syntax and not written:
            hints.append("as the model computes it: each step joins two parts")
        elif written and written.is_formula and trace.side.syntax:
            hints.append("as typed; the model gets it rewritten with ¬, ∧ and ∨")
        elif written and painter.on_screen and card.width() >= 520:
            hints.append("point at a part to see the model's vector for it")
        elif written:
            hints.append("as written")
        if trace.agreement:
            hints.append("as the model found it")
        if trace.agreement and trace.agreement.crossing:
            kind = "guessed" if self.picture.is_guess else "true"
            hints.append(f"red parts conflict with the {kind} tree")
        inside = painter.card(card, "Tree", ", ".join(hints), spare=90)
        painter.zoom_buttons(card)
        if trace.valences is not None:
            painter.caption(
                cut(inside, 16),
                "Red (−) is rated negative, green (+) positive",
            )
        if trace.agreement:
            self._finding(painter, cut(inside, 18), trace.agreement)
        tree = self._tree_picture(painter)
        if tree.flagged is not None:
            inside.setBottom(inside.bottom() - 14)
            key = QRectF(inside.left(), inside.bottom() + 4, inside.width(), 14)
            if tree.made[tree.flagged]:
                painter.phrase(key, tree.flag_key, painter.theme.muted, 11)
        if written and self.picture.dependencies:
            self.picture.dependencies.paint(painter, inside, tree)
        else:
            tree.paint(painter, inside)

    def _tree_picture(self, painter: Painter) -> TreePicture:
        trace = self.trace

        def paint_state(painter: Painter, strip: QRectF, node: int) -> None:
            paint_heat(
                painter, strip, trace.states[node : node + 1, :16], -trace.limit, trace.limit
            )

        return TreePicture(
            self.shape,
            made=np.arange(len(trace.tree)) < self.done,
            decorate=paint_state,
            camera=self.camera,
            active=self.active,
            highlight=self.highlight,
            flagged=self.picture.flagged,
            is_flag_sure=self.picture.tables is None or self.picture.tables.is_reliable,
            badge=(lambda _: "") if painter.hides_answers else self.picture.badge,
            valences=None if painter.hides_answers else trace.valences,
            patched=self.picture.patched,
            wrong=frozenset(trace.agreement.crossing if trace.agreement else ()),
            is_binary=self.is_binary,
        )

    def _wash(self, painter: Painter, node: int) -> str:
        valences = self.trace.valences
        if valences is None or painter.hides_answers:
            return painter.theme.card
        return painter.theme.valence(valences[node])

    def _finding(self, painter: Painter, band: QRectF, agreement: Agreement) -> None:
        colour = painter.theme.muted
        if not self.picture.is_guess and (agreement.missed or agreement.found):
            colour = painter.theme.bad if agreement.missed else painter.theme.good
        painter.phrase(band, self.picture.finding, colour, 12)

    def _state_on_card(self, node: int) -> np.ndarray:
        """Return as much of a state as a card can show clearly."""
        grid = state_grid(self.trace.model, self.trace.states[node])
        return grid[:2, :32] if len(grid) > 1 else grid[:, :64]

    def _hint(self) -> str:
        if len(self.stack) >= 5:  # then the room is needed for "more below"
            return ""
        return "the model's memory"

    def _stack(self, painter: Painter, card: QRectF) -> None:
        """The pile of cards. One that is being shifted flies in from its token."""
        area = painter.card(card, "Stack", self._hint() if card.width() >= 250 else "")
        top = len(self.stack)
        is_reducing = self.active is not None and not self.shape.is_leaf[self.active]
        if is_reducing:
            progress = ease((self.phase - _PAUSE) / (1 - _PAUSE))
            depth = top - progress
        else:
            progress = ease(self.phase)
            depth = top + progress
        pitch = max(36, min(68, area.height() / (self.shape.depths.max() + 1)))
        room = max(3, int(area.height() / pitch + 1e-6))
        sunk = max(0.0, depth + 1 - room)  # a deep stack slides down out of sight

        def slot(index: int) -> QRectF:
            y = area.bottom() - (index - sunk + 1) * pitch + 6
            return QRectF(area.left(), y, area.width(), pitch - 6)

        if self.playhead == 0:
            painter.caption(area, "empty", CENTRE)
        if sunk >= 1:
            heading = QRectF(area.left(), area.top() - 22, area.width() - HELP_ROOM, 18)
            painter.caption(heading, f"{int(sunk):,} more below", RIGHT)
        at_rest = top - 2 if is_reducing else top
        with painter.within(area.adjusted(-2, -2, 2, 2)):
            for index in range(int(sunk), at_rest):
                self._card(painter, slot(index), self.stack[index])
            if is_reducing:
                self._reduce(painter, slot, progress)
        if self.active is not None and not is_reducing:
            start = self._token or slot(top).translated(0, -pitch / 2)
            self._card(painter, between(start, slot(top), progress), self.active, is_flying=True)

    def _reduce(self, painter: Painter, slot: Callable[[int], QRectF], progress: float) -> None:
        """The top two cards fade into one slot, and their parent comes down on them."""
        theme = painter.theme
        top = len(self.stack)
        target = slot(top - 2)
        with painter.within(opacity=1 - progress**2):
            self._card(painter, target, self.stack[-2], role="left")
            self._card(
                painter, between(slot(top - 1), target, progress), self.stack[-1], role="right"
            )
        place = between(slot(top), target, progress)
        painter.box(place, theme.card, theme.orange, width=1.5, dashed=True)
        self._name(painter, place, self.done, theme.orange)
        painter.add_hotspot(
            place, Hotspot(tip="See the arithmetic of this step", action=("inside",))
        )
        formula = "made from left and right"
        painter.text(_lower_half(place).adjusted(0, -3, 0, 3), formula, theme.orange, 11)
        with painter.within(opacity=ease(2 * progress - 1)):
            self._card(painter, place, self.done)

    def _name(
        self, painter: Painter, place: QRectF, node: int, colour: str, margin: float = 0
    ) -> None:
        line = _upper_half(place).adjusted(0, 0, -margin, 0)
        painter.phrase(line, self.shape.name(node), colour, 13 if place.height() > 36 else 11)

    def _card(
        self, painter: Painter, place: QRectF, node: int, role: str = "", is_flying: bool = False
    ) -> None:
        theme = painter.theme
        if is_flying or node == self.highlight:
            painter.box(place, theme.blue_wash, theme.blue, width=1.6)
        elif role:
            painter.box(place, theme.orange_wash, theme.orange, width=1.6)
        else:
            painter.box(place, self._wash(painter, node), theme.line)
        painter.add_hotspot(place, Hotspot(node, self.shape.name(node)))
        valences = None if painter.hides_answers else self.trace.valences
        margin = 40 if role else 0 if valences is None else 14
        self._name(painter, place, node, theme.text, margin)
        painter.text(_upper_half(place), role, theme.orange, 11, RIGHT)
        limit = self.trace.limit
        paint_values(painter, _lower_half(place), self._state_on_card(node), -limit, limit, node)
        if valences is not None and not role:
            corner = QPointF(place.right() - 14, _upper_half(place).center().y())
            paint_valence_sign(painter, corner, valences[node])
        if node in self.picture.patched:
            paint_patch_sign(painter, QPointF(place.left(), _upper_half(place).center().y()), node)
