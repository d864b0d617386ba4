"""Which nodes a tree is drawn with, and where: as the model computes it, or as it was written."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from engine.inference.trace import Side
from engine.parses.syntax import Syntax, of_formula
from engine.trees.tree import Tree
from explorer.draw.painter import Painter

SMALL_TEXT = 11
REWRITTEN = "Drawn as the model gets it: rewritten with ¬, ∧ and ∨."
_AROUND_A_WORD = 10  # pixels: the margins in its box, and the gap to the next
_NARROWEST, _WIDEST = 20, 200  # a word's column


class Columns(NamedTuple):
    """A column for each leaf, as narrow as its word allows. The arrays have a row for each node."""

    xs: np.ndarray
    lefts: np.ndarray  # of all the columns under the node
    rights: np.ndarray
    widest: float


class TreeLayout:
    """The nodes that are drawn, in post-order. It is made once, and not for each frame.

    A *step* is a node of the binary tree. Without a `syntax`, each step is drawn as a node.
    """

    def __init__(self, tree: Tree, name: Callable[[int], str], syntax: Syntax | None) -> None:
        self.is_formula = bool(syntax and syntax.is_formula)
        self.parents = np.array(syntax.parents if syntax else tree.parents)
        self.steps = np.array(syntax.nodes if syntax else range(len(tree)))  # that complete them
        self._categories = syntax.categories if syntax else (None,) * len(tree)
        self._name = name
        self._tree = tree
        self._columns: dict[int, Columns] = {}

        self.children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[:-1].tolist()):
            self.children[parent].append(node)
        self.is_leaf = np.array([not children for children in self.children])
        self.leaves: list[int] = np.flatnonzero(self.is_leaf).tolist()
        # In columns of width 1: each node's middle, and the ends of all that is under it.
        self.xs, self.lefts, self.rights = self._place([1] * len(self.leaves))
        self.ys = self._levels()

        # A word and the tags above it are all completed by one step.
        self.shares_step = self.steps[self.parents] == self.steps  # with its parent
        self.shares_step[-1] = False
        # The step at which each node is joined to its parent.
        self.joins = np.where(self.shares_step, self.steps, np.array(tree.parents)[self.steps])
        self.node_of_step, self.operator_steps = self._match_steps(tree)

    def label(self, node: int) -> str:
        return self._categories[node] or self._name(int(self.steps[node]))

    def node_showing(self, step: int) -> int:
        """Find the node to light for a step. Rewriting ↔ makes copies, which are drawn once."""
        node, tree = self.node_of_step[step], self._tree
        if not self.is_formula or not tree.spans or self.steps[node] == step:
            return node
        under = range(tree.first[self.steps[node]], self.steps[node])
        originals = (
            other
            for other, made_by in enumerate(self.steps.tolist())
            if made_by in under and tree.spans[made_by] == tree.spans[step]
            if self._name(made_by) == self._name(step)
        )
        return next(originals, node)

    def is_phrase(self, node: int) -> bool:
        """Say whether its label is all the words under it, and not one word or an operator."""
        return bool(self.children[node]) and not self._categories[node]

    def _place(self, widths: Sequence[float]) -> np.ndarray:
        """Return (3, nodes): middles, lefts and rights, if the leaves have these widths."""
        places: list[tuple[float, float, float]] = []
        unplaced = iter(widths)
        right = 0.0
        for children in self.children:
            if children:
                first, last = places[children[0]], places[children[-1]]
                places.append(((first[0] + last[0]) / 2, first[1], last[2]))
            else:
                left, right = right, right + next(unplaced)
                places.append(((left + right) / 2, left, right))
        return np.array(places).T

    def _levels(self) -> np.ndarray:
        """A sentence's words stand in one line. A formula hangs from its root, as in a textbook."""
        levels = [0] * len(self.children)
        if self.is_formula:
            for node in reversed(range(len(levels))):
                for child in self.children[node]:
                    levels[child] = levels[node] - 1
        else:
            for node, children in enumerate(self.children):
                levels[node] = 1 + max((levels[child] for child in children), default=-1)
        return np.array(levels) - min(levels)

    def _match_steps(self, tree: Tree) -> tuple[list[int], dict[int, int]]:
        """Find the node that each step completes or brings nearer, and each operator's own step."""
        lowest = {step: node for node, step in reversed(list(enumerate(self.steps.tolist())))}
        node_of_step = [0] * len(tree)
        operator_steps = {}
        for step in reversed(range(len(tree))):
            node_of_step[step] = (
                lowest[step] if step in lowest else node_of_step[tree.parents[step]]
            )
            if self.is_formula and tree.is_leaf(step) and step not in lowest:
                operator_steps[node_of_step[step]] = step
        return node_of_step, operator_steps

    def columns(self, painter: Painter) -> Columns:
        if painter.smallest_text not in self._columns:
            widths = [_NARROWEST] * len(self.leaves)
            for node in np.flatnonzero(self.rights - self.lefts == 1).tolist():  # words and tags
                column = int(self.lefts[node])
                width = round(painter.width_of(self.label(node), SMALL_TEXT)) + _AROUND_A_WORD
                widths[column] = max(widths[column], min(width, _WIDEST))
            xs, lefts, rights = self._place(widths)
            self._columns[painter.smallest_text] = Columns(xs, lefts, rights, max(widths))
        return self._columns[painter.smallest_text]


class Shape:
    """A side's binary tree, with the names of its nodes and the two ways to draw it."""

    def __init__(self, side: Side, typed: bool = False, own_operators: bool = False) -> None:
        """With `typed` it is the typed parse, whose nodes need not be the model's positions.

        A formula is drawn with the operators that the model gets or, with `own_operators`, with
        those that were typed and then rewritten for it, such as →.
        """
        tree = side.typed_parse if typed else side.parse
        assert tree
        self.side = side
        self.tree = tree
        self.name: Callable[[int], str] = cache(side.node_name if typed else side.name)
        self.parents = np.array(tree.parents)
        self.is_leaf = np.array([word is not None for word in tree.words])
        self.depths = np.cumsum(np.where(self.is_leaf, 1, -1))  # of the stack, after each step
        self.syntax = None  # the tree as it was written, if that is not the binary one
        if typed or side.has_typed_tree:
            self.syntax = side.syntax
            if self.syntax is None or (self.syntax.is_formula and not own_operators):
                operation = partial(side.model.task.notation.operation, tree)
                self.syntax = of_formula(tree, operation) if tree.inner else None

    @property
    def is_rewriting(self) -> bool:
        """Is a typed operator, such as →, drawn as those that the model gets in its place?"""
        typed = self.side.syntax
        return bool(typed and typed.is_formula and self.syntax is not typed)

    @cached_property
    def binary(self) -> TreeLayout:
        return TreeLayout(self.tree, self.name, None)

    @cached_property
    def written(self) -> TreeLayout:
        if self.syntax is None or self.syntax.is_dependency:  # arcs need a drawing of their own
            return self.binary
        return TreeLayout(self.tree, self.name, self.syntax)
