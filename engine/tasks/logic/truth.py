"""Exact truth. A truth table is an integer with one bit for each assignment."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from engine.errors import ParseError
from engine.tasks.logic.formula import Formula
from engine.tasks.logic.lowering import LETTERS
from engine.trees.tree import CLOSE, OPEN, Tree

MAX_VARIABLES = 26
_VARIABLES_AT_ANY_SIZE = 20  # each one more doubles the work, so it halves the size allowed
_TERMS_AT_ANY_SIZE = 100_000
RELATIONS = {
    "=": "equivalent",
    "<": "A entails B",
    ">": "B entails A",
    "^": "exact opposites",
    "|": "never both true",
    "v": "never both false",
    "#": "independent",
}
_VARIABLES_AT_ONCE = 14  # so that a long formula's tables stay small
# Python's integers behave as endless two's complement, so -1 is "always" at any table size.
TRUTH_FUNCTIONS: dict[str, Callable[..., int]] = {
    "true": lambda: -1,
    "false": lambda: 0,
    "not": lambda a: ~a,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "implies": lambda a, b: ~a | b,
    "implied": lambda a, b: a | ~b,
    "iff": lambda a, b: ~(a ^ b),
}


def _always(variables: int) -> int:
    """Make the table that is true in every assignment of so many variables."""
    return (1 << 2**variables) - 1


@cache
def _variable_tables(count: int) -> list[int]:
    """Variable i is true in assignment w when bit i of w is set: ...1010, ...1100 and so on."""
    tables = []
    for variable in range(count):
        run = 2**variable  # it is false in so many assignments, then true in as many
        false_where = _always(count) // (2**run + 1)  # in binary, 11111111 / 101 = 00110011
        tables.append(false_where << run)
    return tables


ALWAYS = _always(len(LETTERS))
LETTER_TABLES = dict(zip(LETTERS, _variable_tables(len(LETTERS)), strict=True))


def _name_relation(both: int, only_a: int, only_b: int, neither: int) -> str:
    """Each argument is the table of the assignments in which just those sides are true."""
    if not only_a:
        return "<" if only_b else "="
    if not only_b:
        return ">"
    if not both:
        return "|" if neither else "^"
    return "#" if neither else "v"


def table_relation(a: int, b: int) -> str:
    """Name the relation between two tables over a to f."""
    return _name_relation(a & b, a & ~b, b & ~a, (a | b) ^ ALWAYS)


def table_relations(tables: Sequence[int | None]) -> np.ndarray:
    """Relate each table over a to f to each, as (A, B) indexes into `RELATIONS`."""
    b = np.array(tables, np.uint64)
    a = b[:, None]
    regions = a & b, a & ~b, b & ~a, ~(a | b)
    cases = itertools.product((0, 1), repeat=len(regions))
    by_case = np.array([list(RELATIONS).index(_name_relation(*case)) for case in cases])
    return by_case.reshape(2, 2, 2, 2)[tuple((region != 0).view(np.int8) for region in regions)]


def _evaluate(formula: Formula, tables: dict[str, int]) -> int:
    values: list[int] = []
    for kind, operands, name, _, _ in formula.terms:
        if name:
            values.append(tables[name])
        else:
            values.append(TRUTH_FUNCTIONS[kind](*[values[operand] for operand in operands]))
    return values[-1]


def _check_limits(formulas: Sequence[Formula], names: Sequence[str]) -> None:
    if len(names) <= _VARIABLES_AT_ANY_SIZE:
        return
    terms = [term for formula in formulas for term in formula.terms]
    if len(names) > MAX_VARIABLES:
        extra = next(term for term in terms if term.name == names[MAX_VARIABLES])
        reason = f"exact truth is limited to {MAX_VARIABLES} variables, and there are {len(names)}"
        raise ParseError(reason, extra.span[0] + 1)
    max_terms = _TERMS_AT_ANY_SIZE // 2 ** (len(names) - _VARIABLES_AT_ANY_SIZE)
    if len(terms) > max_terms:
        limit = f"{max_terms:,} names and operators"
        raise ParseError(f"with {len(names)} variables, exact truth is limited to {limit}", 1)


def relation(*formulas: Formula) -> str:
    """Return the first of = < > ^ | v # that holds between two formulas."""
    names = list(dict.fromkeys(formulas[0].names + formulas[1].names))
    _check_limits(formulas, names)

    # The first variables have tables. Any others are fixed, to each of their assignments in turn.
    tabled, fixed = names[:_VARIABLES_AT_ONCE], names[_VARIABLES_AT_ONCE:]
    tables = dict(zip(tabled, _variable_tables(len(tabled)), strict=True))
    always = _always(len(tabled))
    both = only_a = only_b = neither = 0
    for assignment in range(2 ** len(fixed)):
        for bit, name in enumerate(fixed):
            tables[name] = -1 if assignment >> bit & 1 else 0
        a, b = (_evaluate(formula, tables) & always for formula in formulas)
        both |= a & b
        only_a |= a & ~b
        only_b |= b & ~a
        neither |= always ^ (a | b)
        if both and only_a and only_b and neither:  # independent, whatever the rest say
            break
    return _name_relation(both, only_a, only_b, neither)


def node_tables(tree: Tree) -> list[int | None]:
    """Compute each node's table over a to f, or None for an operator, bare or half applied."""
    tables: list[int | None] = []
    for node, word in enumerate(tree.words):
        table = LETTER_TABLES.get(word or "")
        if word is None:
            left, right = tree.children(node)
            if tree.words[left] == "not":
                table = ALWAYS ^ (tables[right] or 0)
            elif tables[left] is not None:
                connective, operand = tree.children(right)
                table = TRUTH_FUNCTIONS[tree.words[connective] or ""](tables[left], tables[operand])
        tables.append(table)
    return tables


def canonical_table(tokens: Sequence[str]) -> int | None:
    """Quickly compute the table of tokens in exactly Bowman's form. Return None for any others."""
    stack: list[Any] = []  # tokens, tables, and for `( and y )` the connective with y's table
    for token in tokens:
        if token != CLOSE:
            stack.append(LETTER_TABLES.get(token, token))
            continue
        if len(stack) < 3 or stack[-3] != OPEN:
            return None
        right, left = stack.pop(), stack.pop()
        # The result takes the place of the opening bracket.
        if type(right) is tuple and type(left) is int:
            connective, operand = right
            stack[-1] = left & operand if connective == "and" else left | operand
        elif type(right) is int and left == "not":
            stack[-1] = ALWAYS ^ right
        elif type(right) is int and left in ("and", "or"):
            stack[-1] = (left, right)
        else:
            return None
    return stack[0] if len(stack) == 1 and type(stack[0]) is int else None
