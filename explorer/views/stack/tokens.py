"""The input of a stack, as a strip of tokens that scrolls along with the reading."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.inference.trace import Side
from engine.models.encoder import Capability
from engine.trees.tree import OPEN
from explorer.draw.painter import CENTRE, Hotspot, Painter
from explorer.draw.timeline import ease

_EACH_WAY = 45  # tokens either side of the one being read; more could not be on screen
_CHIP_HEIGHT = 40  # at most, as when the strip has the screen to itself
_DECISION_HEIGHT = 24
_PROBABILITY_HEIGHT = 11
_ELLIPSIS_WIDTH = 24


class Input:
    """The tokens in the strip, and the step that takes each in."""

    def __init__(self, side: Side) -> None:
        assert side.parse
        self.tree = tree = side.parse
        in_typed_names = side.question.in_typed_names
        unescaped = side.model.task.notation.unescaped
        self.decisions = side.decisions
        self.step_probabilities = side.step_probabilities if tree is side.typed_parse else None
        if Capability.FOUND_TREE in side.model.offers:
            self.hint = "the model shifts every token onto the stack, and chooses when to reduce"
            if self.decisions is not None:
                self.hint = (
                    "the bars under a token are the chances that the model reduces 0, 1 or 2 "
                    "times after it"
                )
            self.nodes = [node for node in range(len(tree)) if tree.is_leaf(node)]
            self.tokens = [in_typed_names(unescaped(side.tokens[node])) for node in self.nodes]
            self.is_skipped = [False] * len(self.nodes)
        elif self.step_probabilities:
            self.hint = (
                "a parser shifts a word onto the stack, or reduces (R) the top two cards; "
                "underneath is how sure it was (· if it had no choice)"
            )
            self.nodes = list(range(len(tree)))
            self.tokens = [
                "R" if word is None else symbol
                for word, symbol in zip(tree.words, side.symbols, strict=True)
            ]
            self.is_skipped = [False] * len(tree)
        else:
            self.hint = (
                "a word is put on the stack (shift), a “)” joins the top two cards (reduce), "
                "and a “(” is skipped"
            )
            self.nodes = tree.token_nodes
            self.tokens = [in_typed_names(unescaped(token)) for token in tree.tokens]
            self.is_skipped = [token == OPEN for token in tree.tokens]
        self._taken = [index for index, skipped in enumerate(self.is_skipped) if not skipped]

    def keep_words_alone(self, hint: str) -> None:
        """Drop the brackets, which would give the tree away."""
        kept = [index for index in self._taken if self.tree.is_leaf(self.nodes[index])]
        self.hint = hint
        self.nodes = [self.nodes[index] for index in kept]
        self.tokens = [self.tokens[index] for index in kept]
        self.is_skipped = [False] * len(kept)
        self._taken = list(range(len(kept)))

    @property
    def height(self) -> float:
        return 68 + self.below

    @property
    def below(self) -> float:
        """The room for what the model has decided at each token."""
        if self.decisions is not None:
            return _DECISION_HEIGHT
        return _PROBABILITY_HEIGHT if self.step_probabilities else 0

    def confidence_text(self, step: int) -> str:
        """Say how sure the parser was of a step."""
        assert self.step_probabilities
        probability = self.step_probabilities[step]
        if probability is None:
            return "the only possible move"
        if probability < 0.5:
            return f"only {probability:.0%} sure, but best for the whole tree"
        return f"{probability:.0%} sure"

    def decision_text(self, token: int) -> str:
        """The model's probabilities for the number of reduces after a token."""
        assert self.decisions is not None
        none, once, twice = self.decisions[token]
        return f"chance of no reduce {none:.0%}, one {once:.0%}, two {twice:.0%}"

    def token_of(self, step: int) -> int:
        """The last token that has been taken in by the end of this step."""
        taken = bisect.bisect_right(self._taken, step, key=lambda index: self.nodes[index])
        return self._taken[taken - 1] if taken else 0


@dataclass
class TokenStrip:
    input: Input
    unknown: np.ndarray  # by node
    playhead: float
    highlight: int | None

    def __post_init__(self) -> None:
        self.done = math.floor(self.playhead)
        self.phase = self.playhead - self.done

    def paint(self, painter: Painter, area: QRectF) -> QRectF:
        """Returns the place of the token that is being read."""
        current = self.input.token_of(self.done)
        spare = max(0, area.height() - _CHIP_HEIGHT - self.input.below)
        area = area.adjusted(0, spare / 2, 0, -spare / 2)
        chips = self._lay_out(painter, area.adjusted(0, 0, 0, -self.input.below), current)
        with painter.within(area.adjusted(-3, -4, 3, 4)):
            if self.highlight is not None:
                self._light(painter, chips, self.highlight)
            clear = self._mark_cut_ends(painter, area, chips)
            for index, chip in chips.items():
                if clear.left() <= chip.left() and chip.right() <= clear.right():
                    self._chip(painter, chip, index)
                    self._decision(painter, chip, index)
                    self._probability(painter, chip, index)
        return chips[current]

    def _mark_cut_ends(self, painter: Painter, area: QRectF, chips: dict[int, QRectF]) -> QRectF:
        """Put an ellipsis at each end past which the input goes on. Return the room between."""
        clear = area.adjusted(-1, 0, 1, 0)
        first = chips.get(0)
        last = chips.get(len(self.input.tokens) - 1)
        ends = []
        if first is None or first.left() < area.left() - 1:
            ends.append(area.left() - 3)
            clear.setLeft(ends[-1] + _ELLIPSIS_WIDTH)
        if last is None or last.right() > area.right() + 1:
            ends.append(area.right() + 3 - _ELLIPSIS_WIDTH)
            clear.setRight(ends[-1])
        for left in ends:
            cover = QRectF(left, area.top() - 4, _ELLIPSIS_WIDTH, area.height() + 8)
            painter.box(cover, painter.theme.card, radius=0)
            painter.text(
                cover.adjusted(0, 0, 0, -self.input.below), "…", painter.theme.muted, 14, CENTRE
            )
        return clear

    def _lay_out(self, painter: Painter, area: QRectF, current: int) -> dict[int, QRectF]:
        count = len(self.input.tokens)
        start = max(0, min(current - _EACH_WAY, count - 2 * _EACH_WAY))
        shown = range(start, min(count, start + 2 * _EACH_WAY))
        widths = [self._width(painter, index) for index in shown]
        lefts = np.cumsum([0, *widths])

        # The middle of the strip glides from the token before to this one.
        before = max(self.input.token_of(self.done - 1), start)
        x_before = lefts[before - start]
        middle = x_before + (lefts[current - start] - x_before) * ease(3 * self.phase)
        scroll = max(0, min(middle - area.width() / 2, lefts[-1] - area.width()))
        chips = {}
        for index, left, width in zip(shown, lefts[:-1], widths, strict=True):
            chips[index] = QRectF(area.left() + left - scroll, area.top(), width - 4, area.height())
        return chips

    def _width(self, painter: Painter, index: int) -> float:
        if self.input.is_skipped[index]:
            return 16
        least = 36 if self.input.step_probabilities else 0
        return max(least, min(painter.width_of(self.input.tokens[index], 14, mono=True), 220) + 22)

    def _light(self, painter: Painter, chips: dict[int, QRectF], highlight: int) -> None:
        subtree = range(self.input.tree.first[highlight], highlight + 1)
        inside = [chip for index, chip in chips.items() if self.input.nodes[index] in subtree]
        if inside:
            around = inside[0].united(inside[-1]).adjusted(-2, -3, 2, 3)
            painter.box(around, painter.theme.blue_wash, painter.theme.blue, 7)

    def _decision(self, painter: Painter, chip: QRectF, index: int) -> None:
        if self.input.decisions is None:
            return
        theme = painter.theme
        probabilities = self.input.decisions[index]
        place = QRectF(chip.center().x() - 13, chip.bottom() + 4, 26, _DECISION_HEIGHT - 1)
        for reduces, probability in enumerate(probabilities.tolist()):
            track = QRectF(place.left() + 9 * reduces, place.top(), 8, 13)
            colour = theme.faint
            if reduces == probabilities.argmax():
                colour = theme.orange if reduces else theme.blue
            painter.box(track, theme.well, radius=0)
            painter.box(
                track.adjusted(0, track.height() * (1 - probability), 0, 0), colour, radius=0
            )
            digit = QRectF(track.left() - 2, track.bottom(), 12, 11)
            painter.text(digit, str(reduces), theme.muted, 9, CENTRE)
        painter.add_hotspot(
            place, Hotspot(self.input.nodes[index], self.input.decision_text(index))
        )

    def _probability(self, painter: Painter, chip: QRectF, step: int) -> None:
        if not self.input.step_probabilities:
            return
        probability = self.input.step_probabilities[step]
        place = QRectF(chip.left() - 2, chip.bottom() + 1, chip.width() + 4, 14)
        is_close = probability is not None and probability < 0.75
        colour = painter.theme.text if is_close else painter.theme.muted
        text = "·" if probability is None else f"{probability:.0%}"
        painter.text(place, text, colour, 10, CENTRE, bold=is_close)
        painter.add_hotspot(place, Hotspot(step, self.input.confidence_text(step).capitalize()))

    def _chip(self, painter: Painter, chip: QRectF, index: int) -> None:
        theme = painter.theme
        node = self.input.nodes[index]
        is_unknown = bool(self.unknown[node])
        accent = theme.blue if self.input.tree.is_leaf(node) else theme.orange
        if self.input.is_skipped[index]:
            colour = theme.faint
        elif node < self.done:
            painter.box(chip, theme.well, theme.line, 5, dashed=is_unknown)
            colour = theme.muted
        elif node == self.done and self.phase:
            painter.box(chip, accent, accent, 5, dashed=is_unknown)
            colour = theme.card
        else:
            painter.box(chip, theme.card, accent, 5, dashed=is_unknown)
            colour = accent
        painter.text(chip, self.input.tokens[index], colour, 14, CENTRE, mono=True)
        painter.add_hotspot(
            chip, Hotspot(node, "The model does not know this word" if is_unknown else "")
        )
