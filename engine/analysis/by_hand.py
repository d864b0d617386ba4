"""A tree that a person builds by shifts and reduces, and what a model makes of it."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from engine.analysis.stack import StackTrace, trace_side
from engine.errors import InputError, counted, quoted
from engine.inference.model import Model
from engine.inference.positions import is_guess
from engine.inference.trace import Side, Trace
from engine.inference.verdict import Verdict, ask
from engine.models.encoder import Capability
from engine.parses.spans import word_spans
from engine.tasks.base import Question
from engine.trees.tree import CLOSE, OPEN, Tree

SHIFT, REDUCE = "S", "R"
_LEVELS_IN_A_NAME = 6
_GAPS = re.compile("^… | …$")


def can_build(model: Model) -> bool:
    """Say whether the model composes whatever tree it is given."""
    return Capability.STACK in model.offers and Capability.FOUND_TREE not in model.offers


def words_of(tree: Tree) -> list[str]:
    return [word for word in tree.words if word is not None]


def moves_of(tokens: Sequence[str]) -> str:
    """Return the shifts and reduces that build the tree with these bracketed tokens."""
    return "".join(REDUCE if token == CLOSE else SHIFT for token in tokens if token != OPEN)


def is_tree_over(tokens: Sequence[str], words: list[str]) -> bool:
    """Say whether the bracketed tokens are a binary tree over just these words."""
    try:
        return _completed(words, moves_of(tokens)).tokens == tuple(tokens)
    except InputError:
        return False


def refusal(move: str, moves: str, words: int) -> str:
    """Say why this move cannot follow those. The answer is empty if it can."""
    shifts = moves.count(SHIFT)
    if move == SHIFT:
        return "there is no word left to shift" if shifts == words else ""
    if move == REDUCE:
        cards = shifts - moves.count(REDUCE)
        return "a reduce needs two cards on the stack" if cards < 2 else ""
    return f"a move is {SHIFT} or {REDUCE}, and not {quoted(move)}"


def _completed(words: list[str], moves: str) -> Tree:
    """Make the moves, and then any that finish a tree. No node depends on later ones."""
    if len(moves) > 2 * len(words) - 1:
        most = counted(2 * len(words) - 1, "move")
        raise InputError(f"a tree over these words takes {most}, not {len(moves):,}")
    for number, move in enumerate(moves):
        if reason := refusal(move, moves[:number], len(words)):
            raise InputError(f"move {number + 1}: {reason}")
    moves += SHIFT * (len(words) - moves.count(SHIFT))
    moves += REDUCE * (len(words) - 1 - moves.count(REDUCE))
    unread = iter(words)
    return Tree(tuple(next(unread) if move == SHIFT else None for move in moves))


def _replaced(values: tuple, index: int, value: object) -> tuple:
    return (*values[:index], value, *values[index + 1 :])


class BuiltSide(Side):
    """A side with a person's own tree in place of the true one.

    `twins` has, for each node, the true node over the same words, or None. Twins ought to mean the
    same, however they were built.
    """

    def __init__(self, typed: Side, tree: Tree, true_tree: Tree) -> None:
        self.tree_built = tree
        self.true_tree = true_tree
        true_node_over = {span: node for node, span in enumerate(word_spans(self.true_tree))}
        self.twins = [true_node_over.get(span) for span in word_spans(tree)]
        super().__init__(typed.model, self._rebuilt(typed), typed.index, typed.edits)

    def _rebuilt(self, typed: Side) -> Question:
        question, index = typed.question, typed.index
        node_truths = question.node_truths
        if node_truths:
            truth_of = dict(zip(word_spans(question.trees[index]), node_truths[index], strict=True))
            truths = [truth_of.get(span) for span in word_spans(self.tree_built)]
            node_truths = _replaced(node_truths, index, truths)
        return dataclasses.replace(
            question,
            sides=_replaced(question.sides, index, self.tree_built.tokens),
            trees=_replaced(question.trees, index, self.tree_built),
            node_truths=node_truths,
            syntaxes=(),
            decisions=(),
        )

    @property
    def has_typed_tree(self) -> bool:
        return False

    def is_typed_node(self, position: int) -> bool:
        return self.twins[position] is not None

    def is_whole(self, position: int) -> bool:
        twin = self.twins[position]
        return twin is not None and self.model.task.notation.is_whole(self.true_tree, twin)

    @cached_property
    def is_true(self) -> list[bool]:
        """Say for each node whether it is in the true tree, with all that is below it."""
        tree = self.tree_built
        found: list[bool] = []
        for node, twin in enumerate(self.twins):
            below = () if tree.is_leaf(node) else tree.children(node)
            found.append(twin is not None and all(found[child] for child in below))
        return found

    def _name_in_letters(self, position: int) -> str:
        """A part that is built wrongly is written with the brackets that it was given."""
        return self._text(position, _LEVELS_IN_A_NAME)

    def _text(self, node: int, levels: int) -> str:
        notation, tree = self.model.task.notation, self.tree_built
        twin = self.twins[node]
        if twin is not None and self.is_true[node]:
            return notation.node_text(self.true_tree, twin)
        if levels == 0:
            return "(…)"
        left, right = tree.children(node)
        first, second = (self._text(child, levels - 1) for child in (left, right))
        words = [word for word in tree.words[tree.first[node] : node] if word]
        is_prefix = tree.is_leaf(left) and first != words[0] and words[0] not in notation.infix
        # A part fills its neighbour's gap, as "a" does in "… ∧ b". Any other keeps its brackets.
        has_gaps = first.endswith(" …"), second.startswith("… ")
        first, second = (
            _GAPS.sub("", text) if has_gap or " " not in text else f"({_GAPS.sub('', text)})"
            for text, has_gap in zip((first, second), has_gaps, strict=True)
        )
        joint = "" if is_prefix and notation.infix and not has_gaps[1] else " "  # as in ¬a
        return notation.with_gaps(first + joint + second, words[0], words[-1])


class Built:
    """The state of a person's parse after `moves`, such as "SSR".

    It is compared with a lesson's `key`, if that is a tree over the same words, and else with the
    side's own parse.
    """

    def __init__(self, trace: Trace, index: int, moves: str, key: Sequence[str] = ()) -> None:
        if not can_build(trace.model):
            raise InputError(f"{trace.model.name} is not told a tree, so it cannot take yours")
        typed = trace.sides[index]
        assert typed.typed_parse
        self.trace = trace
        self.moves = moves
        self.words = words_of(typed.typed_parse)
        self.is_guess = is_guess(trace.model.task, trace.question, index)
        self.has_key = is_tree_over(key, self.words)
        self.is_beside_guess = self.is_guess and not self.has_key
        true_tree = Tree.from_tokens(key) if self.has_key else typed.typed_parse
        self.side = BuiltSide(typed, _completed(self.words, moves), true_tree)
        self.states: StackTrace = trace_side(self.side)
        self.is_finished = len(moves) == len(self.side.tree_built)
        self.is_true_tree = self.is_finished and self.side.is_true[-1]
        self.verdict: Verdict | None = None  # with this tree in place of the true one
        self.other_reading: Question | None = None  # the input that has this tree, if any does
        if self.is_finished:
            self.verdict = ask(trace.model, self.side.question, trace.edits)
        if self.is_finished and not self.is_true_tree and trace.model.task.meaning:
            self.other_reading = self._read_as_input()

    def _read_as_input(self) -> Question | None:
        question, index = self.trace.question, self.side.index
        with suppress(InputError):  # most wrong trees are no formula at all
            other = self.trace.model.reader.with_side(question, index, self.side.tree_built)
            if other.sides == self.side.question.sides:
                return other
        return None
