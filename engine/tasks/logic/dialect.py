"""The notation of a whole question or file, decided from all the spellings in it."""

import itertools
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from engine.tasks.logic import names as rules
from engine.tasks.logic.lexer import BINDING, LETTER, Token, as_connective, kind_of
from engine.tasks.logic.names import Meanings

_ALGEBRA = {"+", "*", "·", "⋅", "∙", "•", ".", "×", r"\cdot", r"\bar", r"\overline"}
_XORS = {"⊕", r"\oplus"}  # algebra and textbooks share them
_EQUALITIES = {"==", "!=", "===", "!=="}
_LOGICAL = {"&&", "||"}
_BITWISE = {"&": 9, "^": 8, "|": 7}  # how tightly each binds in C, beside && and ||
_EQUALITY_IN_C = 10


class Dialect(NamedTuple):
    """One way to read the spellings that people use differently."""

    meanings: Meanings
    is_algebra: bool = False  # factors may stand side by side
    is_code: bool = False  # == binds more tightly than "and"

    def meaning_of(self, spelling: str) -> str:
        """Say in a few words how this is read."""
        if spelling in _EQUALITIES:
            return f"{spelling} binds {'first, as in C' if self.is_code else 'last, as ↔ does'}"
        as_name = "one variable" if len(spelling) > 1 else "a variable"
        usual = {"^": "“and”", "~": "“not”"}.get(spelling, as_name)
        meant = " ".join(self.meanings.get(spelling, [usual])).replace("¬ ", "¬")
        meant = meant.replace(" . ", " ∧ ")
        in_words = {"⊕": "xor", "⊤": "true", "⊥": "false", "": "a space"}
        return f"{spelling} is {in_words.get(meant, meant)}"


def _beside(signs: Set[str], texts: Sequence[Set[str]]) -> set[str]:
    """Collect all that is in the texts that have one of these signs."""
    return {spelling for text in texts if text & signs for spelling in text}


def _connectives(spellings: Set[str]) -> set[str]:
    return {each for each in spellings if kind_of(each) in BINDING or each in ("v", "V")}


def _has_algebra(spellings: Set[str]) -> bool:
    """Is there a sign that only Boolean algebra uses?"""
    names = {each.strip('"') for each in spellings if kind_of(each) == "name"}
    return bool(spellings & _ALGEBRA or rules.barred(names)) or "prime" in map(kind_of, spellings)


def _is_other_notation(spellings: Set[str]) -> bool:
    has_signs = bool(_connectives(spellings) - _XORS) or "not" in map(kind_of, spellings)
    return has_signs and not _has_algebra(spellings)


def _carets(texts: Sequence[Set[str]], is_algebra: bool) -> list[Meanings]:
    """^ is xor beside the & of code, and "and" beside a textbook's v or arrow."""
    as_xor: Meanings = {"^": ("⊕",)}
    beside = _connectives(_beside({"^"}, texts))
    if not beside:
        return [{}]
    signs = beside - {"^"} or _connectives(set().union(*texts)) - {"^"}
    if signs & {"&", "&&", "|", "||"}:
        is_sure = signs & {"&", "&&"} and not signs & {"v", "V", "∨"}
        return [as_xor] if is_sure else [as_xor, {}]
    has_other_and = any(kind_of(sign) in ("and", "xor") for sign in signs)
    is_textbook = signs - _EQUALITIES - {"or", "+"}
    if is_textbook and not has_other_and:
        return [{}]
    return [as_xor, {}] if is_algebra else [{}, as_xor]


def _tildes(texts: Sequence[Set[str]]) -> list[Meanings]:
    is_in_latex = any(re.fullmatch(r"\\[A-Za-z]+", each) for each in _beside({"~"}, texts))
    return [{}, {"~": ()}] if is_in_latex else [{}]


def _is_code(texts: Sequence[Set[str]]) -> list[bool]:
    """Decide whether == binds as in C, as it does beside &&.

    Python and C disagree about &, and people state laws with "and" and ==.
    """
    signs = _connectives(_beside(_EQUALITIES, texts)) - _EQUALITIES
    if signs & _LOGICAL:
        return [True] if signs <= {*_LOGICAL, *_BITWISE} else [True, False]
    if signs & {"and", "or"}:
        return [True, False]
    return [False, True] if signs and signs <= _BITWISE.keys() else [False]


def dialects(texts: Sequence[Set[str]]) -> list[Dialect]:
    """List those that the evidence leaves, likeliest first. A text is given as its spellings."""
    spellings: set[str] = set().union(*texts)
    dotted = {each: re.split(r"(\.)", each) for each in spellings if re.match(r"\w.*\.", each)}
    found = []
    for are_names in rules.dots_join_names(dotted.keys(), spellings, _has_algebra(spellings)):
        cuts = {} if are_names else dotted
        cut = [{part for each in text for part in cuts.get(each, [each])} for text in texts]
        for dialect in _dialects_of_parts(cut):
            meant = dialect.meanings
            joined = {
                name: tuple(piece for part in parts for piece in meant.get(part, [part]))
                for name, parts in cuts.items()
            }
            found.append(dialect._replace(meanings=meant | joined))
    return found


def _dialects_of_parts(texts: Sequence[Set[str]]) -> list[Dialect]:
    """Do as `dialects`, once it is settled what a dot between names means."""
    spellings: set[str] = set().union(*texts)
    kinds = {spelling: kind_of(spelling) for spelling in spellings}
    names = {spelling.strip('"') for spelling in spellings if kinds[spelling] == "name"}
    names -= {"v", "V"}
    quoted = {spelling.strip('"') for spelling in spellings if spelling.startswith('"')}
    alone = names.difference(*(text for text in texts if len(text) > 1))
    whole: set[str] = set().union(*filter(_is_other_notation, texts))
    is_algebra = _has_algebra(spellings) or bool(spellings & _XORS)

    def unquoted(readings: list[Meanings]) -> list[Meanings]:
        """List the different readings, once names in quotes are left as they are."""
        kept = [{key: each[key] for key in each.keys() - quoted} for each in readings]
        return [each for at, each in enumerate(kept) if each not in kept[:at]]

    def with_variables_settled(splits: Meanings) -> Iterator[Meanings]:
        """The pieces of a split name may be constants, or differ only in case."""
        pieces = {piece for name in names for piece in splits.get(name, [name])}
        variables = pieces - {"v", "V", '"v"', '"V"', "∧", "¬"}
        for constants in unquoted(rules.constants(variables, alone)):
            for cases in unquoted(rules.cases(variables - constants.keys() - quoted)):
                same = constants | cases
                yield same | {
                    name: tuple(same.get(piece, [piece])[0] for piece in split)
                    for name, split in splits.items()
                }

    splittings = itertools.product(
        unquoted(rules.products(names, whole, is_algebra, "and" in kinds.values())),
        unquoted(rules.negations(names)),
        unquoted(rules.disjunctions(names, is_algebra)),
    )
    of_names = [each for a, b, c in splittings for each in with_variables_settled(a | b | c)]
    carets = _carets(texts, is_algebra)
    choices = itertools.product(of_names, carets, _tildes(texts), _is_code(texts))
    return [Dialect(a | b | c, is_algebra, is_code) for a, b, c, is_code in choices]


def respell(tokens: Sequence[Token], dialect: Dialect) -> list[Token]:
    """Spell the tokens as the dialect means them."""
    bindings = dict.fromkeys(_EQUALITIES, _EQUALITY_IN_C) if dialect.is_code else {}
    if any(token.text in _LOGICAL for token in tokens):
        bindings |= _BITWISE
    meant: list[Token] = []
    for token in tokens:
        pieces = [token]
        if token.text in dialect.meanings:
            pieces = _pieces(token, dialect.meanings[token.text])
        if token.text in bindings:
            pieces = [pieces[0]._replace(binding=bindings[token.text])]
        meant += pieces
    return meant


def _pieces(token: Token, spellings: Sequence[str]) -> list[Token]:
    """Each has the place where it was typed, or if that is not known, the whole token's."""
    start, stop = token.span
    pieces = []
    at = 0
    for spelling in spellings:
        span, typed = token.span, spelling.strip('"')
        if stop - start == len(token.text) and token.text.startswith(typed, at):
            span = start + at, start + at + len(typed)
            at += len(typed)
        elif spelling == "∧" and at:  # never typed, so it stands for both sides of the join
            span = start + at - 1, start + at + 1
        pieces.append(Token(kind_of(spelling), spelling, span))
    return pieces


def with_products(tokens: list[Token]) -> list[Token]:
    """Put an "and" between factors that stand side by side."""
    written_out = tokens[:1]
    for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], tokens[-1]], strict=False):
        if token.kind == "open":
            is_factor = as_connective(after) is None  # a ( + b ) is Bowman's
        else:
            is_factor = _is_letter(token) or (token.kind == "not" and token.text != "-")
        if is_factor and (before.kind in ("close", "prime") or _is_letter(before)):
            ends = before.span[1] - 1, token.span[0]
            written_out.append(Token("and", "*", (min(ends), max(ends) + 1)))
        written_out.append(token)
    return written_out


def _is_letter(token: Token) -> bool:
    is_variable = token.kind == "name" and not as_connective(token)
    return is_variable and bool(re.fullmatch(rf"{LETTER}(?:_.+)?", token.text.strip('"')))
