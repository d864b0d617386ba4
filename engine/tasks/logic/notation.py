"""Formulas and relations as people read them."""

from collections.abc import Sequence

from engine.parses.syntax import Operation
from engine.tasks.logic.formula import SYMBOLS
from engine.tasks.logic.parser import parse
from engine.tasks.logic.subformulas import DUAL, OPERATORS, is_formula, parts
from engine.tasks.logic.truth import RELATIONS
from engine.tasks.parts import Notation
from engine.trees.tree import CLOSE, OPEN, Tree

_NODES_IN_A_FULL_NAME = 60


class LogicNotation(Notation):
    punctuation = (OPEN, CLOSE)
    infix = ("and", "or")

    def __init__(self, tighter_word: str = "and") -> None:
        self.levels = {DUAL[tighter_word]: 0, tighter_word: 1, "not": 2}

    def with_tighter(self, tighter_word: str) -> Notation:
        return LogicNotation(tighter_word) if tighter_word else self

    def as_written(self, side: Sequence[str]) -> Sequence[str]:
        """Write a formula with only the brackets that its tree needs: `a or not b and c`."""
        tree = Tree.from_tokens(side)
        tokens = []
        waiting: list[str | tuple[int, int]] = [(tree.root, 0)]  # the next one last
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                tokens.append(item)
            else:
                waiting += reversed(self._written_parts(tree, *item))
        return tokens

    def _written_parts(self, tree: Tree, node: int, level: int) -> list[str | tuple[int, int]]:
        """List a node's words, and its operands with the level below which each needs brackets."""
        connective, operands = parts(tree, node)
        if connective is None:
            return [str(tree.words[node])]
        own = self.levels[connective]
        if connective == "not":
            return [connective, (operands[0], own)]
        inside: list[str | tuple[int, int]] = [
            (operands[0], own),
            connective,
            (operands[1], own + 1),
        ]
        return inside if own >= level else [OPEN, *inside, CLOSE]

    def describe(self, label: str) -> str:
        return RELATIONS[label]

    def relate(self, label: str) -> str:
        return {"<": "follows from it", ">": "entails it"}.get(label, RELATIONS[label])

    def write(self, tokens: Sequence[str]) -> str:
        return str(parse(" ".join(tokens)))

    def symbol(self, token: str) -> str:
        return SYMBOLS[token] if token in OPERATORS else token

    def is_whole(self, tree: Tree, node: int) -> bool:
        return is_formula(tree, node)

    def operation(self, tree: Tree, node: int) -> Operation | None:
        if tree.is_leaf(node) or not is_formula(tree, node):
            return None
        connective, operands = parts(tree, node)
        return Operation(self.symbol(str(connective)), tuple(operands))

    def node_text(self, tree: Tree, node: int) -> str:
        is_short = node - tree.first[node] < _NODES_IN_A_FULL_NAME
        return self._text(tree, node, depth=20 if is_short else 3, bracketed=False)

    def _text(self, tree: Tree, node: int, depth: int, bracketed: bool) -> str:
        """Operands more than `depth` levels down become an ellipsis."""
        if word := tree.words[node]:
            return self.symbol(word)
        if depth == 0:
            return "…"
        if not self.is_whole(tree, node):  # a connective with its right operand
            left, right = tree.children(node)
            sign = self.symbol(str(tree.words[left]))
            return f"… {sign} {self._text(tree, right, depth, bracketed=True)}"
        connective, operands = parts(tree, node)
        texts = [self._text(tree, operand, depth - 1, bracketed=True) for operand in operands]
        if connective == "not":
            return f"¬{texts[0]}"
        joined = f" {self.symbol(connective or '')} ".join(texts)
        return f"({joined})" if bracketed else joined
