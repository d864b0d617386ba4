"""Rows of a logic data file."""

import re
import sys
from functools import lru_cache, partial

from engine.data.columns import Kind, Schema, sample
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions
from engine.data.tables import Table, open_table
from engine.errors import InputError, ParseError, quoted
from engine.tasks.base import MAX_NODES
from engine.tasks.logic.dialect import Dialect
from engine.tasks.logic.generator import Side, pair
from engine.tasks.logic.lowering import ALPHABET, choose_letters, lower
from engine.tasks.logic.parser import dialects_of_file, parse
from engine.tasks.logic.readings import read_pair
from engine.tasks.logic.subformulas import count_operators
from engine.tasks.logic.truth import RELATIONS, canonical_table

_OTHER_NAMES = {
    "=": "≡, equivalence",
    "<": "⊏, entails, entailment, forward entailment",
    ">": "⊐, reverse entailment",
    "^": "∧, negation, opposites",
    "|": "alternation",
    "v": "⌣, ∨, cover",
    "#": "independence",
}
_LABELS = {
    name.lower(): symbol
    for symbol, words in RELATIONS.items()
    for name in (symbol, words, *_OTHER_NAMES[symbol].split(", "))
}


def _label(cell: str) -> str | None:
    # A spreadsheet puts an apostrophe before "=".
    return _LABELS.get(cell) or _LABELS.get(re.sub(r"[\s_]+", " ", cell.lower().lstrip("'")))


def _kind(cell: str) -> Kind:
    try:
        formula = parse(cell)
    except ParseError:
        return Kind.NONE
    return Kind.TREE if len(formula.terms) > 1 else Kind.WORD


@lru_cache(maxsize=2**14)
def canonical(text: str) -> Side | None:
    """Quickly read a formula that is in exactly Bowman's form. Return None for any other."""
    if len(text) > MAX_NODES:
        return None
    tokens = tuple(map(sys.intern, text.split()))  # all rows share one string for each word
    table = canonical_table(tokens)
    return None if table is None else (tokens, table, count_operators(tokens))


def _in_any_notation(
    texts: list[str], dialects: list[Dialect] | None, max_variables: int | None
) -> Example:
    formulas, truth, _ = read_pair(texts, dialects or dialects_of_file(texts))
    letters = choose_letters(formulas)
    if max_variables and len(letters) > max_variables:
        raise InputError(
            f"the model knows {max_variables} variables, but this row has {len(letters)} "
            f"(worlds, learned-stack and precedence know {len(ALPHABET)})"
        )
    sides = tuple(lower(formula, letters).tokens for formula in formulas)
    return Example(sides, truth, max(map(count_operators, sides)))


def _example(
    dialects: list[Dialect] | None, max_variables: int | None, label: str | None, texts: list[str]
) -> Example:
    a, b = map(canonical, texts)
    example = pair(a, b) if a and b else _in_any_notation(texts, dialects, max_variables)
    if label:
        _check_label(label, example.label)
    return example


def _check_label(label: str, truth: str) -> None:
    given = _label(label)
    if given is None:
        raise InputError(f"{quoted(label)} is not a relation; use one of {' '.join(RELATIONS)}")
    if given != truth:
        raise InputError(
            f"the label says {RELATIONS[given]!r}, but the truth is {RELATIONS[truth]!r}"
        )


def _is_label(cell: str) -> bool:
    return _label(cell) is not None


def _count_true(table: Table, dialect: Dialect) -> int:
    return table.layout.count_readable(sample(table.body, 200), partial(_example, [dialect], None))


def read_rows(file: DataFile, options: ReadOptions) -> Reading:
    """The notation is decided once, from all the formulas of the file."""
    table = open_table(file, Schema((2,), _kind, _is_label, partial(_example, None, None)), options)
    dialects = dialects_of_file(cell for column in table.layout.inputs for cell in column.cells)
    if options.follows_old_rules:  # it was given the likeliest reading
        dialects = dialects[:1]
    elif len(dialects) > 1 and table.layout.label:  # the labels are evidence too
        fits = [_count_true(table, dialect) for dialect in dialects]
        dialects = [each for each, fit in zip(dialects, fits, strict=True) if fit == max(fits)]
    return table.read(partial(_example, dialects, options.max_variables))
