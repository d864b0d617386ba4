"""Formulas in Bowman's shape, where `x and y` is the tree `( x ( and y ) )`."""

from engine.trees.tree import Tree

OPERATORS = ("not", "and", "or")


def is_formula(tree: Tree, node: int) -> bool:
    """False for an operator, bare or half applied."""
    if tree.is_leaf(node):
        return tree.words[node] not in OPERATORS
    return tree.words[tree.children(node)[0]] not in ("and", "or")


def parts(tree: Tree, node: int) -> tuple[str | None, list[int]]:
    """A subformula's connective and operands."""
    if tree.is_leaf(node):
        return None, []
    left, right = tree.children(node)
    if tree.words[left] == "not":
        return "not", [right]
    connective, operand = tree.children(right)
    return tree.words[connective], [left, operand]
