"""Formulas in Bowman's shape, where `x and y` is the tree `( x ( and y ) )`."""

from collections.abc import Sequence
from typing import TypeVar

from engine.trees.tree import Tree

T = TypeVar("T")
Words = tuple[str | None, ...]  # a formula in post-order, as in `Tree.words`
OPERATORS = ("not", "and", "or")
DUAL = {"and": "or", "or": "and"}


def negation(x: tuple[T, ...]) -> tuple[T | str | None, ...]:
    """`( not x )`, in post-order."""
    return "not", *x, None


def joined(x: tuple[T, ...], connective: str, y: tuple[T, ...]) -> tuple[T | str | None, ...]:
    """`( x ( connective y ) )`, in post-order."""
    return *x, connective, *y, None, None


def count_operators(words: Sequence[str | None]) -> int:
    return words.count("not") + words.count("and") + words.count("or")


def has_double_negation(tokens: Sequence[str]) -> bool:
    return "not ( not" in " ".join(tokens)


def is_formula(tree: Tree, node: int) -> bool:
    """False for an operator, bare or half applied."""
    if tree.is_leaf(node):
        return tree.words[node] not in OPERATORS
    return tree.words[tree.children(node)[0]] not in ("and", "or")


def parts(tree: Tree, node: int) -> tuple[str | None, list[int]]:
    """Give a subformula's connective and operands."""
    if tree.is_leaf(node):
        return None, []
    left, right = tree.children(node)
    if tree.words[left] == "not":
        return "not", [right]
    connective, operand = tree.children(right)
    return tree.words[connective], [left, operand]
