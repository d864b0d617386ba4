"""Names that may have been meant as something else. They stay variables, and a note says so."""

import re
import unicodedata
from collections.abc import Sequence

from engine.tasks.logic.algebra import letters_of, looks_like_a_product
from engine.tasks.logic.formula import Formula

_CONSTANTS = {
    "T": "true or 1",
    "tt": "true or 1",
    "F": "false or 0",
    "ff": "false or 0",
}
_USUAL_NAMES = set("abcdpqr")  # not e, since "note" is a word
_MACRON = "\u0304"
_MOST_NOTES = 3


def notes_on_names(formulas: Sequence[Formula]) -> list[str]:
    names = dict.fromkeys(name for formula in formulas for name in formula.names)
    variables = set(names)
    notes = []
    for name in names:
        if note := _note_on(name, variables):
            notes.append(note)
    return [*_notes_on_case(list(names)), *notes][:_MOST_NOTES]


def _notes_on_case(names: Sequence[str]) -> list[str]:
    """A sentence begins with a capital, so `Rain` may well mean `rain`."""
    first_spellings: dict[str, str] = {}
    notes = []
    for name in names:
        first = first_spellings.setdefault(name.lower(), name)
        if first != name:
            notes.append(f"{first} and {name} are two variables here, because case matters.")
    return notes


def _note_on(name: str, variables: set[str]) -> str | None:
    if name in _CONSTANTS:
        return f"{name} is a variable here; for the constant, write {_CONSTANTS[name]}."

    negated = name[len("not") :]
    is_variable = negated in variables or negated in _USUAL_NAMES
    if name.lower().startswith("not") and is_variable:
        return f"{name} is one variable here; for a negation, write not {negated}."

    letters = letters_of(name)
    unbarred = _without_bars(name)
    if letters and unbarred != name and (len(letters) == 1 or looks_like_a_product(unbarred)):
        meant = "*".join(_bar_as_not(letter) for letter in letters)
        return f"{name} is a variable of its own here; if a bar means not, write {meant}."

    operands = re.split("[vV]", name)
    if len(set(operands)) > 1 and all(len(letters_of(operand)) == 1 for operand in operands):
        return f"{name} is one variable here; for or, write {' v '.join(operands)}."

    is_spelt_by_others = len(letters) > 1 and variables.issuperset(letters)
    if is_spelt_by_others or looks_like_a_product(name):
        meant = " and ".join(letters)
        return f"{name} is one variable here; for {meant}, write {'*'.join(letters)}."
    return None


def _without_bars(name: str) -> str:
    decomposed = unicodedata.normalize("NFD", name)
    return unicodedata.normalize("NFC", decomposed.replace(_MACRON, ""))


def _bar_as_not(letter: str) -> str:
    unbarred = _without_bars(letter)
    return letter if unbarred == letter else f"~{unbarred}"
