"""Exact truth. A truth table is an integer with one bit for each assignment."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from engine.errors import ParseError
from engine.tasks.logic.formula import Formula
from engine.tasks.logic.lowering import LETTERS
from engine.tasks.logic.parser import parse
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
_CONNECTIVES: dict[str, Callable[..., int]] = {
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


@cache
def _columns(count: int) -> list[int]:
    """Variable i is true in assignment w when bit i of w is set."""
    everything = (1 << (1 << count)) - 1
    return [everything // ((1 << (1 << i)) + 1) << (1 << i) for i in range(count)]


ALWAYS = 2**64 - 1
LETTER_TABLES = dict(zip(LETTERS, _columns(len(LETTERS)), strict=True))


def _name_relation(both: int, only_a: int, only_b: int, neither: int) -> str:
    if not (only_a and only_b):
        return ">" if only_a else "<" if only_b else "="
    if not both:
        return "|" if neither else "^"
    return "#" if neither else "v"


def table_relation(a: int, b: int) -> str:
    """For tables over a to f."""
    return _name_relation(a & b, a & ~b, b & ~a, (a | b) ^ ALWAYS)


def _evaluate(formula: Formula, tables: dict[str, int]) -> int:
    values: list[int] = []
    for kind, operands, name, *_ in formula.terms:
        values.append(tables[name] if name else _CONNECTIVES[kind](*[values[i] for i in operands]))
    return values[-1]


def relation(left: Formula | str, right: Formula | str) -> str:
    """The first that holds of = < > ^ | v #."""
    formulas = [parse(side) if isinstance(side, str) else side for side in (left, right)]
    names = list(dict.fromkeys(formulas[0].names + formulas[1].names))
    if len(names) > MAX_VARIABLES:
        extra = next(t for f in formulas for t in f.terms if t.name == names[MAX_VARIABLES])
        reason = f"exact truth is limited to {MAX_VARIABLES} variables, and there are {len(names)}"
        raise ParseError(reason, extra.span[0] + 1)
    most_terms = _TERMS_AT_ANY_SIZE >> max(0, len(names) - _VARIABLES_AT_ANY_SIZE)
    if len(names) > _VARIABLES_AT_ANY_SIZE and sum(len(f.terms) for f in formulas) > most_terms:
        limit = f"{most_terms:,} names and operators"
        raise ParseError(f"with {len(names)} variables, exact truth is limited to {limit}", 1)
    inner, outer = names[:_VARIABLES_AT_ONCE], names[_VARIABLES_AT_ONCE:]
    tables = dict(zip(inner, _columns(len(inner)), strict=True))
    everything, regions = (1 << (1 << len(inner))) - 1, [0, 0, 0, 0]
    for fixed in range(1 << len(outer)):
        tables |= {name: -(fixed >> i & 1) for i, name in enumerate(outer)}
        a, b = (_evaluate(formula, tables) for formula in formulas)
        for i, region in enumerate((a & b, a & ~b, b & ~a, ~(a | b))):
            regions[i] |= region & everything
        if all(regions):  # independent, whatever the other assignments say
            break
    return _name_relation(*regions)


def node_tables(tree: Tree) -> list[int | None]:
    """Each node's table over a to f; None for an operator, bare or half applied."""
    tables: list[int | None] = []
    for node, word in enumerate(tree.words):
        table = LETTER_TABLES.get(word or "")
        if word is None:
            left, right = tree.children(node)
            if tree.words[left] == "not":
                table = ALWAYS ^ (tables[right] or 0)
            elif tables[left] is not None:
                connective, operand = tree.children(right)
                table = _CONNECTIVES[tree.words[connective] or ""](tables[left], tables[operand])
        tables.append(table)
    return tables


def canonical_table(tokens: Sequence[str]) -> int | None:
    """The table of tokens in exactly Bowman's form, else None: the quick way to read his files."""
    stack: list[Any] = []
    for token in tokens:
        if token != CLOSE:
            stack.append(LETTER_TABLES.get(token, token))
            continue
        if len(stack) < 3 or stack[-3] != OPEN:
            return None
        right, left = stack.pop(), stack.pop()
        if type(right) is tuple and type(left) is int:
            stack[-1] = left & right[1] if right[0] == "and" else left | right[1]
        elif type(right) is int and left in ("not", "and", "or"):
            stack[-1] = ALWAYS ^ right if left == "not" else (left, right)
        else:
            return None
    return stack[0] if len(stack) == 1 and type(stack[0]) is int else None
