"""Whether a formula can be written with only some connectives, decided by Post's lattice.

Some properties of a truth table survive however formulas are put together. Post (1941) showed
that these are the only obstacles: a table can be written with some connectives exactly when it has
every such property that all of them have. Connectives of at most two operands need only nine.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from engine.errors import InputError
from engine.tasks.logic.formula import SYMBOLS, Formula
from engine.tasks.logic.lowering import LETTERS, choose_letters, lower
from engine.tasks.logic.parser import parse
from engine.tasks.logic.truth import node_tables
from engine.trees.tree import Tree

ALL = tuple(SYMBOLS)
_CONSTANTS = "true", "false"
_NAMES = {"implied": "if", "iff": "if and only if"}  # as a person would type them
_ROWS = np.arange(2 ** len(LETTERS))
_VARIABLES = (_ROWS >> np.arange(len(LETTERS))[:, None] & 1).astype(bool)  # (variables, rows)


def in_words(names: Iterable[str]) -> str:
    """Write connectives for a person, as in "¬ (not), ∧ (and)"."""
    words = [f"{SYMBOLS[name]}\N{NO-BREAK SPACE}({_NAMES.get(name, name)})" for name in names]
    return ", ".join(words) or "letters"


def used_in(formula: Formula) -> list[str]:
    kinds = {term.kind for term in formula.terms}
    return [name for name in ALL if name in kinds]


@cache
def _example(name: str) -> Formula:
    sign = SYMBOLS[name]
    return parse(sign if name in _CONSTANTS else f"{sign}a" if name == "not" else f"a {sign} b")


def _lowered(formula: Formula) -> Tree:
    return lower(formula, choose_letters([formula]))


@cache
def spelt_with(name: str) -> frozenset[str]:
    """Give those of not, and, or that a model reads in place of this connective."""
    return frozenset(word for word in _lowered(_example(name)).words if word in SYMBOLS)


def _table(formula: Formula) -> np.ndarray:
    """Return its truth in each row. It has at most six variables."""
    bits = node_tables(_lowered(formula))[-1]
    assert bits is not None
    return np.array([bits >> int(row) & 1 for row in _ROWS], bool)


def _flipped(table: np.ndarray) -> np.ndarray:
    """(variables, rows): the table with each variable negated in turn."""
    return table[_ROWS ^ (1 << np.arange(len(LETTERS))[:, None])]


def _mattering(table: np.ndarray) -> np.ndarray:
    """Return the tables of the variables that it depends on."""
    return _VARIABLES[(_flipped(table) != table).any(1)]


def _is_monotone(table: np.ndarray) -> bool:
    return bool((_VARIABLES | (_flipped(table) >= table)).all())


def _is_affine(table: np.ndarray) -> bool:
    parity = _mattering(table).sum(0) % 2
    return bool((table == table[0] ^ parity).all())


def _is_constant_or(table: np.ndarray, other: np.ndarray | np.bool_) -> bool:
    return bool((table == table[0]).all() or (table == other).all())


# Each property, by the words that end "Every formula made of these…".
_PROPERTIES: dict[str, Callable[[np.ndarray], object]] = {
    "is true when all its letters are true": lambda table: table[-1],
    "is false when all its letters are false": lambda table: not table[0],
    "stays true when a false letter is made true": _is_monotone,
    "depends on one letter at most": lambda table: len(_mattering(table)) <= 1,
    "changes its value when all its letters do": lambda table: (table != table[::-1]).all(),
    "changes its value whenever a letter that matters does": _is_affine,
    "means “all of these letters”, or is constant": (
        lambda table: _is_constant_or(table, _mattering(table).all(0))
    ),
    "means “any of these letters”, or is constant": (
        lambda table: _is_constant_or(table, _mattering(table).any(0))
    ),
    "has a letter that alone makes it true": lambda table: (table >= _VARIABLES).all(1).any(),
}


def obstacle(table: np.ndarray, allowed: Sequence[str]) -> str:
    """Name a property that all these connectives have and the table lacks; "" if there is none."""
    tables = [_table(_example(name)) for name in allowed]
    for words, has in _PROPERTIES.items():
        if not has(table) and all(map(has, tables)):
            return words
    return ""


def check_expressible(formula: Formula, allowed: Sequence[str]) -> str:
    """Raise an InputError unless these connectives can write the formula in another way.

    If it has too many variables to decide that, return a message that says so.
    """
    if len(formula.names) > len(LETTERS):
        return f"Treelens can tell whether there is an answer only up to {len(LETTERS)} letters"
    if reason := obstacle(_table(formula), allowed):
        raise InputError(
            f"no answer exists. Every formula made of the allowed connectives {reason}, "
            "and that is not so of this one"
        )
    if len(formula.terms) == 1 and set(allowed) <= set(_CONSTANTS):
        raise InputError("no answer exists but the formula itself")
    return ""
