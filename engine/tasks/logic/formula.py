"""A formula as it was typed, and its reading."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.tasks.logic.dialect import dialects
from engine.tasks.logic.lexer import kind_of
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
    text: str  # beside another formula, it may be read otherwise

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms if term.kind == "name"))

    def renamed(self, names: Mapping[str, str]) -> "Formula":
        terms = tuple(term._replace(name=names.get(term.name, term.name)) for term in self.terms)
        return Formula(terms, str(Formula(terms, "")))

    @cached_property
    def _reading(self) -> str:
        return write([self])[0]

    def in_symbols(self, quoted: Collection[str] = ()) -> str:
        """Write it with every binary operand in brackets. A stack avoids recursion."""
        pieces: list[str] = []
        waiting: list[int | str] = [len(self.terms) - 1]  # terms and signs, the next one last
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                pieces.append(f'"{item}"' if item in quoted else item)
            else:
                waiting += reversed(self._parts(self.terms[item]))
        return "".join(pieces)

    def _parts(self, term: Term) -> list[int | str]:
        """List its signs and its operands, from left to right."""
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


def write(formulas: Sequence[Formula]) -> tuple[str, ...]:
    """Texts that together have only this reading: a name that could have another is in quotes."""
    names = {name for formula in formulas for name in formula.names}
    quoted = {name for name in names if kind_of(name) != "name"}
    while True:  # quoting one name changes the evidence about the rest
        spellings = [
            {
                f'"{term.name}"' if term.name in quoted else term.name or SYMBOLS[term.kind]
                for term in each.terms
            }
            for each in formulas
        ]
        doubtful = {name for each in dialects(spellings) for name in each.meanings} & names
        if doubtful <= quoted:
            return tuple(formula.in_symbols(quoted) for formula in formulas)
        quoted |= doubtful
