"""Formulas that were stored when each was read by itself, and every spelling had one meaning."""

import re
from collections.abc import Sequence
from contextlib import suppress

from engine.errors import InputError, ParseError
from engine.tasks.logic.dialect import Dialect
from engine.tasks.logic.formula import Formula, write
from engine.tasks.logic.lexer import LETTER, tokenise
from engine.tasks.logic.names import Meanings, looks_like_a_product
from engine.tasks.logic.parser import dialects_of_question, parse, parse_in_first
from engine.tasks.logic.readings import readings

_NAMES_THEN = re.compile(r"\b(but|unless|either|neither|both)\b", re.IGNORECASE)


def _factors(name: str, has_products: bool) -> tuple[str, ...]:
    """Spell a name as a product. A dot was always "and"."""
    factors: list[str] = []
    for part in name.split("."):
        letters = re.findall(LETTER, part)
        are_different = len(set(letters)) == len(letters) and "v" not in part.lower()
        is_product = has_products and are_different and looks_like_a_product(part)
        factors += letters if is_product else [part]
    return tuple(" ∧ ".join(factors).split())


def _as_read_then(text: str) -> Formula:
    text = _NAMES_THEN.sub(r'"\1"', text)
    text = text.replace("&&", "&").replace("||", "|")  # which bound alike
    tokens = tokenise(text)
    carets: Meanings = {"^": ("⊕",)} if any(token.text in ("&", "|") for token in tokens) else {}

    def dialect(has_products: bool) -> Dialect:
        names = {t.text: _factors(t.text, has_products) for t in tokens if t.kind == "name"}
        return Dialect(carets | names, is_algebra=has_products)

    has_prime = any(token.kind == "prime" for token in tokens)
    return parse_in_first(text, [dialect(has_prime), dialect(True)])


def respelt(texts: Sequence[str]) -> tuple[str, ...]:
    """Write a formula, or a pair, so that it means what it did. Most stay as they were typed."""
    try:
        then = tuple(map(_as_read_then, texts))
    except InputError:
        return tuple(texts)
    with suppress(ParseError):
        if len(texts) == 2:
            now = [each.formulas for each in readings(texts, dialects_of_question(texts))]
        else:
            now = [tuple(map(parse, texts))]
        if now == [then]:
            return tuple(texts)
    return write(then)
