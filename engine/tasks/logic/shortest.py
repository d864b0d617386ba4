"""Shorter ways to write a subformula.

Up to four variables, the shortest formula for a truth table is looked up among all short formulas.
Beyond that, a formula is put together again from the shortest forms of its operands, with as few
negations as De Morgan's laws allow.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from engine.tasks.logic.lowering import LETTERS
from engine.tasks.logic.subformulas import (
    DUAL,
    OPERATORS,
    Words,
    count_operators,
    is_formula,
    joined,
    negation,
    parts,
)
from engine.tasks.logic.truth import LETTER_TABLES, node_tables
from engine.trees.tree import Tree

_LISTED_VARIABLES = 4
_LISTED_OPERATORS = 9
_ROWS = 2**_LISTED_VARIABLES
_TRUE = 2**_ROWS - 1
_UNKNOWN, _VARIABLE, _NOT, _AND, _OR = range(5)


@cache
def _recipes() -> np.ndarray:
    """(tables, 3): for each table over a to d, the last operator and the operands that make it.

    All formulas of one size are made from the shortest of the smaller sizes, so the first recipe
    that is found for a table is a shortest one.
    """
    recipes = np.zeros((_TRUE + 1, 3), np.int32)

    def keep_new(kind: int, tables: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Record those of `tables` that have no recipe yet, and return them."""
        is_new = recipes[tables, 0] == _UNKNOWN
        left, right = (np.broadcast_to(side, tables.shape)[is_new] for side in (left, right))
        new, first = np.unique(tables[is_new], return_index=True)
        recipes[new] = np.stack([np.full(len(new), kind), left[first], right[first]], 1)
        return new

    numbers = np.arange(_LISTED_VARIABLES)
    variables = np.array([LETTER_TABLES[LETTERS[number]] & _TRUE for number in numbers], np.int32)
    by_size = [keep_new(_VARIABLE, variables, numbers, numbers)]
    for size in range(1, _LISTED_OPERATORS + 1):
        found = []
        for left_size in range((size + 1) // 2):  # the right operand is never the smaller
            left = by_size[left_size][:, None]  # (lefts, 1)
            right = by_size[size - 1 - left_size][None, :]  # (1, rights)
            found.append(keep_new(_AND, left & right, left, right))
            found.append(keep_new(_OR, left | right, left, right))
        found.append(keep_new(_NOT, _TRUE ^ by_size[-1], by_size[-1], by_size[-1]))
        by_size.append(np.concatenate(found))
    return recipes


def _spell(table: int, names: Sequence[str]) -> Words:
    kind, left, right = _recipes()[table].tolist()
    if kind == _VARIABLE:
        return (names[left],)
    if kind == _NOT:
        return negation(_spell(left, names))
    return joined(_spell(left, names), "and" if kind == _AND else "or", _spell(right, names))


def _looked_up(words: Words) -> Words | None:
    """Find a shortest equivalent, if few variables matter and it is short."""
    names = list(dict.fromkeys(word for word in words if word and word not in OPERATORS))
    if len(names) > len(LETTERS):
        return None
    letter_of: dict[str | None, str] = dict(zip(names, LETTERS, strict=False))
    table = node_tables(Tree(tuple(letter_of.get(word, word) for word in words)))[-1]
    assert table is not None

    def matters(variable: int) -> bool:
        """Do the rows where it is true differ from those where it is false?"""
        where_true = LETTER_TABLES[LETTERS[variable]]
        return (table & where_true) >> (1 << variable) != table & ~where_true

    kept = [variable for variable in range(len(names)) if matters(variable)]
    if len(kept) > _LISTED_VARIABLES:
        return None
    small_table = 0  # over the kept variables alone
    for row in range(_ROWS):
        full_row = sum((row >> bit & 1) << variable for bit, variable in enumerate(kept))
        small_table |= (table >> full_row & 1) << row
    if _recipes()[small_table, 0] == _UNKNOWN:
        return None
    # A constant is spelt with some variable, although none matters.
    spares = [names[0]] * _LISTED_VARIABLES
    return _spell(small_table, [names[variable] for variable in kept] + spares)


def _swapped(words: Words) -> Words:
    """Swap the operands of its last "and" or "or"."""
    tree = Tree(words)
    connective, operands = parts(tree, tree.root)
    if connective is None:
        return words
    texts = [tree.subtree(operand).words for operand in operands]
    if connective == "not":
        return negation(_swapped(texts[0]))
    return joined(texts[1], connective, texts[0])


def _shortest_forms(tree: Tree) -> Iterator[tuple[int, list[Words]]]:
    """List the short forms that were found for each subformula, operands before their parent."""
    plain: dict[int, Words] = {}
    negated: dict[int, Words] = {}
    for node in range(len(tree)):
        if not is_formula(tree, node):
            continue
        words = tree.subtree(node).words
        connective, operands = parts(tree, node)
        if connective is None:
            forms, negations = [words], [negation(words)]
        elif connective == "not":
            forms, negations = [negated[operands[0]]], [plain[operands[0]]]
        else:
            x, y = operands
            direct = joined(plain[x], connective, plain[y])
            dual = joined(negated[x], DUAL[connective], negated[y])
            forms, negations = [direct, negation(dual)], [dual, negation(direct)]
        if shortest := _looked_up(words):
            forms.append(shortest)
        if shortest := _looked_up(negation(words)):
            negations.append(shortest)
        plain[node] = min(forms, key=count_operators)
        negated[node] = min(negations, key=count_operators)
        yield node, forms


def shorter_equivalents(tree: Tree) -> Iterator[tuple[int, Tree]]:
    """Yield a subformula, and one of the same meaning with fewer operators and fewer tokens."""
    for node, forms in _shortest_forms(tree):
        words = tree.subtree(node).words
        for form in dict.fromkeys([*forms, *map(_swapped, forms)]):
            if count_operators(form) < count_operators(words) and len(form) < len(words):
                yield node, Tree(form)


def swapped_operands(tree: Tree) -> Iterator[tuple[int, Tree]]:
    """Yield each "and" and "or", and the same with its operands the other way round."""
    for node in tree.inner:
        if is_formula(tree, node) and parts(tree, node)[0] != "not":
            words = tree.subtree(node).words
            if _swapped(words) != words:
                yield node, Tree(_swapped(words))
