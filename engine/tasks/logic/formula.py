"""A formula as it was typed, and its reading."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.trees.tree import Span

SYMBOLS = {
    "not": "¬", "and": "∧", "or": "∨", "xor": "⊕", "nand": "↑", "nor": "↓",
    "implies": "→", "implied": "←", "iff": "↔", "true": "⊤", "false": "⊥",
}  # fmt: skip


class Term(NamedTuple):
    kind: str  # "name", or a key of SYMBOLS
    operands: tuple[int, ...]  # earlier terms
    name: str  # empty unless it is a variable
    span: Span
    mark: Span  # of the connective itself


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    terms: tuple[Term, ...]  # the last is the whole
    notes: tuple[str, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms if term.kind == "name"))

    @cached_property
    def _reading(self) -> str:
        """In symbols, with every binary operand in brackets. A stack avoids recursion."""
        pieces: list[str] = []
        waiting: list[int | str] = [len(self.terms) - 1]  # terms and signs, the next one last
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                pieces.append(item)
            else:
                waiting += reversed(self._parts(self.terms[item]))
        return "".join(pieces)

    def _parts(self, term: Term) -> list[int | str]:
        """Its signs and its operands, from left to right."""
        if not term.operands:
            return [term.name or SYMBOLS[term.kind]]
        if len(term.operands) == 1:
            return [SYMBOLS[term.kind], *self._as_operand(term.operands[0])]
        left, right = term.operands
        return [*self._as_operand(left), f" {SYMBOLS[term.kind]} ", *self._as_operand(right)]

    def _as_operand(self, index: int) -> list[int | str]:
        is_binary = len(self.terms[index].operands) == 2
        return ["(", index, ")"] if is_binary else [index]

    def __str__(self) -> str:
        return self._reading

    def __repr__(self) -> str:
        return f"parse({self._reading!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._reading == other._reading

    def __hash__(self) -> int:
        return hash(self._reading)
