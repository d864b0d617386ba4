"""Boolean algebra as engineers write it, where factors stand side by side: A'B + AB'."""

import itertools
import re

from engine.tasks.logic.lexer import Token, as_connective

_ALGEBRA_SIGNS = {"+", "*", "·", "⋅", "∙", "•", ".", "×", r"\cdot", r"\bar", r"\overline"}
_LETTER = re.compile(r"[^\W\d_](?:_?\d+|_.+)?")  # with its index: x, x1, x_1, x_max
_NEIGHBOURHOOD = 6  # letters of the alphabet


def letters_of(name: str) -> list[str]:
    """The different one-letter variables that would spell this name, or [] if there are none."""
    letters = _LETTER.findall(name)
    if "".join(letters) != name or len(set(letters)) < len(letters):
        return []
    return letters


def looks_like_a_product(name: str) -> bool:
    """As km, abd, CBA and x1x2x3 do, and rain and WET do not."""
    letters = letters_of(name)
    if len(letters) <= 2:
        return len(letters) == 2
    places = [ord(letter[0]) for letter in letters]
    are_neighbours = max(places) - min(places) < _NEIGHBOURHOOD
    return are_neighbours and (name.isupper() or places == sorted(places))


def with_products(tokens: list[Token]) -> tuple[list[Token], list[str]]:
    """The tokens with an "and" between factors, and a note if one was needed.

    Elsewhere two operands in a row mean that a connective was forgotten, so it takes a sign of
    algebra to read them as a product. Only a prime or such a product makes AB two variables.
    """
    has_prime = any(token.kind == "prime" for token in tokens)
    if not has_prime and not any(token.text in _ALGEBRA_SIGNS for token in tokens):
        return tokens, []
    second_factors = {at for at in range(1, len(tokens) - 1) if _is_second_factor(tokens, at)}
    if not has_prime and not second_factors:
        return tokens, []

    written_out: list[Token] = []
    for at, token in enumerate(tokens):
        first, *others = _split(token)
        if at in second_factors:
            written_out.append(_and_between(written_out[-1], first))
        written_out.append(first)
        for left, right in itertools.pairwise([first, *others]):
            written_out += [_and_between(left, right), right]
    if len(written_out) == len(tokens):
        return tokens, []
    return written_out, ["Letters and brackets that stand side by side are read as and."]


def _is_product(name: str) -> bool:
    return looks_like_a_product(name) and "v" not in name.lower()  # Kv(M + N) may mean "or"


def _is_factor(token: Token) -> bool:
    if token.kind != "name" or as_connective(token):
        return False
    return len(letters_of(token.text)) == 1 or _is_product(token.text)


def _is_second_factor(tokens: list[Token], at: int) -> bool:
    before, token, after = tokens[at - 1 : at + 2]
    if before.kind not in ("close", "prime") and not _is_factor(before):
        return False
    if token.kind == "open":
        return as_connective(after) is None  # a ( + b ) is Bowman's
    if token.kind == "not":
        return token.text != "-"  # a - b is no product
    return _is_factor(token)


def _split(token: Token) -> list[Token]:
    if token.kind != "name" or not _is_product(token.text):
        return [token]
    letters = letters_of(token.text)
    start, stop = token.span
    if stop - start != len(token.text):  # typed otherwise, so the letters' places are not known
        return [Token("name", letter, token.span) for letter in letters]
    pieces = []
    for letter in letters:
        pieces.append(Token("name", letter, (start, start + len(letter))))
        start += len(letter)
    return pieces


def _and_between(left: Token, right: Token) -> Token:
    """It was never typed, so it stands for the characters on both sides of the join."""
    ends = left.span[1] - 1, right.span[0]
    return Token("and", "*", (min(ends), max(ends) + 1))
