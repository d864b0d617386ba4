"""A pair of formulas in each dialect that remains, and whether the answer depends on which."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.errors import InputError, ParseError
from engine.tasks.base import Choice
from engine.tasks.logic.dialect import Dialect
from engine.tasks.logic.formula import Formula, write
from engine.tasks.logic.parser import dialects_of_question, parse_in_first, parses
from engine.tasks.logic.truth import RELATIONS
from engine.tasks.logic.truth import relation as formula_relation

_LONGEST_SHOWN = 80  # characters of a formula, in a message


class PairReading(NamedTuple):
    formulas: tuple[Formula, ...]
    truth: str
    dialect: Dialect


def readings(texts: Sequence[str], possible: Sequence[Dialect]) -> list[PairReading]:
    """Find the likeliest reading for each answer that the pair can have."""
    by_truth: dict[str, PairReading] = {}
    for formulas, dialect in parses(texts, possible):
        try:
            truth = formula_relation(*formulas)
        except ParseError:  # past a limit, as when words are taken for products of 27 letters
            if by_truth:
                continue
            raise
        by_truth.setdefault(truth, PairReading(formulas, truth, dialect))
    return list(by_truth.values())


def choices(found: Sequence[PairReading]) -> tuple[Choice, ...]:
    """List each reading, under a title that says what sets it apart."""
    texts = " ".join(formula.text for formula in found[0].formulas)
    spellings = {spelling for reading in found for spelling in reading.dialect.meanings}
    spellings.add("!=" if "!=" in texts else "==")
    disputed = [
        spelling
        for spelling in sorted(spellings, key=lambda each: (texts.find(each), each))
        if spelling in texts and len({each.dialect.meaning_of(spelling) for each in found}) > 1
    ]
    return tuple(
        Choice(
            ", ".join(map(dialect.meaning_of, disputed[:2])) or f"it is reading {number}",
            write(formulas),
            truth,
        )
        for number, (formulas, truth, dialect) in enumerate(found, 1)
    )


def in_words(offered: Sequence[Choice]) -> str:
    """Say each reading with its answer, in a form that can be typed to choose it."""
    sentences = ["the answer depends on the notation."]
    for title, texts, truth in offered:
        a, b = (text if len(text) <= _LONGEST_SHOWN else "…" for text in texts)
        sentences.append(f"If {title}, then A is {a} and B is {b}: {RELATIONS[truth]}.")
    return " ".join(sentences).removesuffix(".")


def read_pair(texts: Sequence[str], possible: Sequence[Dialect]) -> PairReading:
    """Read a row of a file, or raise an InputError that names the formula or the two readings."""
    try:
        found = readings(texts, possible)
    except ParseError:
        for name, text in zip("AB", texts, strict=True):
            try:
                parse_in_first(text, possible)
            except ParseError as error:
                raise InputError(f"formula {name}, {error}") from error
        raise
    return _only(found)


def _only(found: Sequence[PairReading]) -> PairReading:
    if len(found) > 1:
        raise InputError(in_words(choices(found)))
    return found[0]


def relation(left: Formula | str, right: Formula | str) -> str:
    """Return the first that holds of = < > ^ | v #, with both sides read in one notation."""
    texts = [side if isinstance(side, str) else side.text for side in (left, right)]
    return _only(readings(texts, dialects_of_question(texts))).truth
