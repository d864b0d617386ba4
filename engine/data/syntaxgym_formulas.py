"""The formulas in which a SyntaxGym suite makes its predictions. They are parsed, and never run.

    [(6;%match%) < (6;%mismatch%)] & [(5;%a%) - (5;%b%) > 0]

`(6;%match%)` is the surprisal of region 6 in the condition "match", and `*` is the whole sentence.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from engine.errors import InputError, quoted

_MAX_TOKENS = 300  # so that no formula nests deeper than Python can follow
_TOKEN = re.compile(
    r"\(\s*(?P<region>[0-9]{1,9}|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)"
    r"|(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)|\S"
)
_CLOSERS = {"[": "]", "(": ")"}
_COMPARISONS = ("<", ">", "=")
_LEVELS = (("|",), ("&",), _COMPARISONS, ("+", "-"))  # the loosest first


class Region(NamedTuple):
    condition: str
    number: int | None  # None for the whole sentence


class Operation(NamedTuple):
    sign: str
    left: "Formula"
    right: "Formula"


Formula = Operation | Region | float
Surprisal = Callable[[Region], float]


def _is_claim(formula: Formula) -> bool:
    """Say whether it is true or false, and not a number."""
    return isinstance(formula, Operation) and formula.sign not in ("+", "-")


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = list(_TOKEN.finditer(text))[::-1]  # the next is last
        if len(self.tokens) > _MAX_TOKENS:
            raise InputError(f"the limit for a formula is {_MAX_TOKENS} parts")

    def expected(self, what: str) -> InputError:
        where = f"at character {self.tokens[-1].start() + 1}" if self.tokens else "at the end"
        return InputError(f"expected {what} {where}")

    def take(self, *signs: str) -> str | None:
        return self.tokens.pop()[0] if self.tokens and self.tokens[-1][0] in signs else None

    def formula(self, level: int = 0) -> Formula:
        if level == len(_LEVELS):
            return self.operand()
        left = self.formula(level + 1)
        while sign := self.take(*_LEVELS[level]):
            right = self.formula(level + 1)
            joins_claims = sign in ("&", "|")
            if _is_claim(left) != joins_claims or _is_claim(right) != joins_claims:
                kind = "comparisons" if joins_claims else "numbers"
                raise InputError(f"{sign} must stand between two {kind}")
            left = Operation(sign, left, right)
        return left

    def operand(self) -> Formula:
        if opener := self.take(*_CLOSERS):
            inside = self.formula()
            if not self.take(_CLOSERS[opener]):
                raise self.expected(_CLOSERS[opener])
            return inside
        minus = self.take("-")
        if self.tokens and self.tokens[-1]["number"]:
            return float((minus or "") + self.tokens.pop()[0])
        if minus or not (self.tokens and self.tokens[-1]["region"]):
            raise self.expected("a number, a bracket, or a region such as (6;%name%)")
        token = self.tokens.pop()
        return Region(token["condition"], None if token["region"] == "*" else int(token["region"]))


def parse_prediction(text: str) -> Operation:
    """Read a formula that is true or false of an item."""
    try:
        parser = _Parser(text)
        formula = parser.formula()
        if parser.tokens:
            raise parser.expected("an operator")
        if not (isinstance(formula, Operation) and _is_claim(formula)):
            raise InputError("it compares nothing")
        if not all(any(regions_in(each)) for each in comparisons_in(formula)):
            raise InputError("a comparison names no region")
    except (InputError, RecursionError) as error:
        reason = error if isinstance(error, InputError) else "it is nested too deeply"
        raise InputError(f"the formula {quoted(text, 80)} cannot be read: {reason}") from None
    return formula


def regions_in(formula: Formula) -> Iterator[Region]:
    if isinstance(formula, Region):
        yield formula
    elif isinstance(formula, Operation):
        yield from regions_in(formula.left)
        yield from regions_in(formula.right)


def comparisons_in(formula: Formula) -> Iterator[Operation]:
    if isinstance(formula, Operation) and formula.sign in _COMPARISONS:
        yield formula
    elif isinstance(formula, Operation):
        yield from comparisons_in(formula.left)
        yield from comparisons_in(formula.right)


def value_of(formula: Formula, surprisal: Surprisal) -> float:
    """Work a formula out, given each region's surprisal. A claim gives True or False."""
    if isinstance(formula, Region):
        return surprisal(formula)
    if not isinstance(formula, Operation):
        return formula
    left, right = value_of(formula.left, surprisal), value_of(formula.right, surprisal)
    return {
        "+": left + right,
        "-": left - right,
        "<": left < right,
        ">": left > right,
        "=": math.isclose(left, right, rel_tol=1e-5, abs_tol=1e-3),
        "&": left and right,
        "|": left or right,
    }[formula.sign]
