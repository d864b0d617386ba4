"""Rows of a logic data file."""

import re
import sys
from functools import lru_cache, partial

from engine.data.examples import Example, count_with_any
from engine.data.schema import SURE, Schema
from engine.errors import InputError, ParseError, quoted
from engine.tasks.base import MAX_NODES
from engine.tasks.logic.generator import Side, pair
from engine.tasks.logic.lowering import ALPHABET, LETTERS, choose_letters, lower
from engine.tasks.logic.parser import parse
from engine.tasks.logic.subformulas import count_operators
from engine.tasks.logic.truth import RELATIONS, canonical_table, relation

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


def _input_score(cell: str) -> float:
    try:
        formula = parse(cell)
    except ParseError:
        return 0
    if len(formula.terms) > 1:
        return SURE
    return 1.5 if len(cell) == 1 and cell.isalpha() else 1


@lru_cache(maxsize=2**14)
def canonical(text: str) -> Side | None:
    """The quick way to read a formula that is in exactly Bowman's form; None for any other."""
    if len(text) > MAX_NODES:
        return None
    tokens = tuple(map(sys.intern, text.split()))  # all rows share one string for each word
    table = canonical_table(tokens)
    return None if table is None else (tokens, table, count_operators(tokens))


def _in_any_notation(texts: list[str], most_variables: int | None) -> Example:
    formulas = []
    for name, text in zip("AB", texts, strict=True):
        try:
            formulas.append(parse(text))
        except ParseError as error:
            raise InputError(f"formula {name}, {error}") from error
    letters = choose_letters(formulas)
    if most_variables and len(letters) > most_variables:
        raise InputError(
            f"the model knows {most_variables} variables, but this row has {len(letters)} "
            f"(the bundled worlds and learned-stack know {len(ALPHABET)})"
        )
    truth = relation(*formulas)
    sides = tuple(lower(formula, letters).tokens for formula in formulas)
    return Example(sides, truth, max(map(count_operators, sides)))


def _example(most_variables: int | None, label: str | None, texts: list[str]) -> Example:
    a, b = map(canonical, texts)
    example = pair(a, b) if a and b else _in_any_notation(texts, most_variables)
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


def schema(most_variables: int | None) -> Schema:
    make = partial(_example, most_variables)
    return Schema(
        fewest_inputs=2,
        most_inputs=2,
        input_score=_input_score,
        is_label=_is_label,
        maker=lambda style: make,
    )


def count_with_many_variables(examples: list[Example]) -> int:
    """Only a pair of more than six variables keeps a letter past f."""
    return count_with_any(examples, set(ALPHABET) - set(LETTERS))
