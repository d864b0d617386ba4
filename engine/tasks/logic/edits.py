"""Changes to a formula: those that keep its meaning, and those that make it smaller."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from random import Random
from typing import Any

from engine.errors import InputError
from engine.tasks.logic.generator import formulas_over
from engine.tasks.logic.lowering import ALPHABET, LETTERS, joined, lower, negation
from engine.tasks.logic.parser import parse
from engine.tasks.logic.refutation import refutation
from engine.tasks.logic.shortest import shorter_equivalents, swapped_operands
from engine.tasks.logic.subformulas import OPERATORS, is_formula, parts
from engine.tasks.logic.truth import node_tables
from engine.tasks.parts import Meaning
from engine.trees.tree import Tree


def _formulas(tree: Tree) -> list[int]:
    return [node for node in reversed(range(len(tree))) if is_formula(tree, node)]


def smaller(tree: Tree) -> Iterator[Tree]:
    """Each subformula replaced by one of its operands or variables, the largest first."""
    for node in _formulas(tree):
        operands = parts(tree, node)[1]
        words = tree.subtree(node).words if operands else ()
        for operand in operands:
            yield tree.replace(node, tree.subtree(operand).words)
        for letter in sorted({word for word in words if word and word not in OPERATORS}):
            yield tree.replace(node, [letter])


def _rewriter(change: Callable[..., Any], binary: bool) -> Callable[[str, Random], str]:
    def rewrite(text: str, rng: Random) -> str:
        formula = parse(text)
        tree = lower(formula, {name: name for name in formula.names})
        places = [n for n in _formulas(tree) if not binary or len(parts(tree, n)[1]) == 2]
        if not places:
            raise InputError("this rewrite needs an and or an or")
        node = rng.choice(places)
        connective, operands = parts(tree, node) if binary else (None, [node])
        words = change(connective, *(tree.subtree(operand).words for operand in operands))
        return str(parse(str(tree.replace(node, words))))

    return rewrite


def _de_morgan(connective: str, x: Any, y: Any) -> Any:
    return negation(joined(negation(x), "or" if connective == "and" else "and", negation(y)))


class LogicMeaning(Meaning):
    variables = ALPHABET
    table_variables = LETTERS
    rewrites = {
        "De Morgan": _rewriter(_de_morgan, binary=True),
        "Double negation": _rewriter(lambda _, x: negation(negation(x)), binary=False),
        "Swap operands": _rewriter(lambda connective, x, y: joined(y, connective, x), binary=True),
    }

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        return smaller(tree)

    def shorter(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        return shorter_equivalents(tree)

    def reordered(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        return swapped_operands(tree)

    def refutation(self, trees: Sequence[Tree], wrong: str, names: Mapping[str, str]) -> str:
        words = {word for tree in trees for word in tree.words if word}
        if not words <= {*OPERATORS, *LETTERS}:
            return ""
        a, b = (node_tables(tree)[-1] or 0 for tree in trees)
        return refutation(a, b, {v: names.get(v, v) for v in LETTERS if v in words}, wrong)

    def substitutes(self, word: str, in_use: Collection[str]) -> Sequence[str]:
        """Another connective; or another variable, of the input or new to it."""
        if word in OPERATORS:
            return {"not": [], "and": ["or"], "or": ["and"]}[word]
        used = [letter for letter in ALPHABET if letter in in_use]
        unused = [letter for letter in LETTERS if letter not in in_use]
        return [letter for letter in used + unused[:1] if letter != word]

    def formulas(
        self, variables: Sequence[str], rng: Random
    ) -> Iterator[tuple[Sequence[str], int]]:
        return formulas_over(variables, rng)

    def node_tables(self, tree: Tree) -> list[int | None]:
        return node_tables(tree)
