"""A formula as it was typed, and its reading."""

from dataclasses import dataclass, field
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
    name: str
    span: Span
    mark: Span  # of the connective itself


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    terms: tuple[Term, ...]  # the last is the whole
    notes: tuple[str, ...] = field(default=())

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms if term.kind == "name"))

    @cached_property
    def _reading(self) -> str:
        pieces: list[str] = []
        waiting: list[int | str] = [len(self.terms) - 1]

        def operand(index: int) -> list[int | str]:
            return [")", index, "("] if len(self.terms[index].operands) == 2 else [index]

        while waiting:
            if isinstance(item := waiting.pop(), str):
                pieces.append(item)
                continue
            kind, operands, name, *_ = self.terms[item]
            if len(operands) == 2:
                waiting += [*operand(operands[1]), f" {SYMBOLS[kind]} ", *operand(operands[0])]
            else:
                pieces.append(name or SYMBOLS[kind])
                waiting += operand(operands[0]) if operands else []
        return "".join(pieces)

    def __str__(self) -> str:
        return self._reading

    def __repr__(self) -> str:
        return f"parse({self._reading!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self._reading == other._reading

    def __hash__(self) -> int:
        return hash(self._reading)
