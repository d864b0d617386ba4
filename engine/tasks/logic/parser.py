"""Tokens to a formula, with explicit stacks, so that depth is no limit."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from engine.errors import ParseError
from engine.tasks.base import MAX_NODES, check_characters
from engine.tasks.logic.dialect import Dialect, dialects, respell, with_products
from engine.tasks.logic.formula import Formula, Term
from engine.tasks.logic.lexer import BINDING, Token, as_connective, closing_bracket, tokenise
from engine.tasks.logic.lowering import lowered_size
from engine.trees.tree import Span

_NOT = math.inf  # it binds tightest
_AFTER_A_COMMA = 0.5  # and a connective there binds loosest
_IMPLICATION = BINDING["implies"]
_ATOMS = ("name", "true", "false")
_SYNONYMS = {"differs": "xor", "but": "and", "unless": "or", "only if": "implies", "if": "implied"}
_CONDITIONS = {"if": "implies", "only if": "implied", "unless": "or"}  # when they open a sentence
_PARTNERS = {"either": "or", "neither": "nor", "both": "and"}
_PIECE = re.compile(r'"[\w.]+"|\\?\w[\w.]*|[^\w\s()"]+')  # much quicker to find than a token


class _Value(NamedTuple):
    term: int
    span: Span  # with any brackets round it


class _Reader:
    """What the two grammars share: a place in the tokens, and the terms made so far."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.at = 0
        self.terms: list[Term] = []
        self.sizes: list[int] = []  # of each term, once rewritten with and, or and not

    @property
    def characters_read(self) -> float:
        last = self.tokens[self.at - 1]
        return math.inf if last.kind == "end" else last.span[1]

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def make(self, kind: str, mark: Token, *operands: _Value) -> _Value:
        """Add a term. `mark` is its variable or its connective."""
        kind = _SYNONYMS.get(kind, kind)
        spans = [mark.span, *(operand.span for operand in operands)]
        span = min(start for start, _ in spans), max(stop for _, stop in spans)
        indexes = tuple(operand.term for operand in operands)
        self.sizes.append(lowered_size(kind, [self.sizes[index] for index in indexes]))
        if self.sizes[-1] > MAX_NODES:
            raise ParseError(
                f"the limit is {MAX_NODES:,} nodes, once rewritten with and, or and not",
                mark.span[0] + 1,
            )
        name = mark.text.strip('"') if kind == "name" else ""
        self.terms.append(Term(kind, indexes, name, span, mark.span))
        return _Value(len(self.terms) - 1, span)

    def call(self, head: Token, arguments: list[_Value]) -> _Value:
        """Read a connective with any number of arguments."""
        kind = head.kind
        count = len(arguments)
        if kind == "not" and count == 1:
            return self.make(kind, head, *arguments)
        if kind in ("nand", "nor") and count != 2:
            positive = head._replace(kind="and" if kind == "nand" else "or")
            return self.make("not", head, self.call(positive, arguments))
        if kind == "not" or (count < 2 and kind not in ("and", "or", "xor")):
            needed = "one argument" if kind == "not" else "at least two arguments"
            raise ParseError(f"expected {needed} for {head}, not {count}", head.span[0] + 1)
        if not arguments:
            return self.make("true" if kind == "and" else "false", head)
        if count > 2 and head.text.lower() in ("equivalent", "=", "=="):  # all alike, as in SymPy
            pairs = [self.make(kind, head, arguments[0], other) for other in arguments[1:]]
            return self.call(head._replace(kind="and", text="and"), pairs)
        if BINDING[kind] == _IMPLICATION:  # groups to the right
            value = arguments[-1]
            for left in reversed(arguments[:-1]):
                value = self.make(kind, head, left, value)
        else:
            value = arguments[0]
            for right in arguments[1:]:
                value = self.make(kind, head, value, right)
        return value

    def enclose(self, value: _Value, opening: Token, closing: Token, start: int) -> _Value:
        """Check that the brackets match, and widen the value's span to take them in."""
        if closing.kind == "end":
            raise ParseError(
                f"this bracket is never closed; expected {closing_bracket(opening)!r}",
                opening.span[0] + 1,
            )
        if closing.kind != "close" or closing_bracket(closing) != closing_bracket(opening):
            raise _expected(repr(closing_bracket(opening)), closing)
        return _Value(value.term, (min(start, value.span[0]), closing.span[1]))


def _expected(what: str, found: Token) -> ParseError:
    return ParseError(f"expected {what}, but found {found}", found.span[0] + 1)


def _ambiguous(what: str, token: Token) -> ParseError:
    return ParseError(f"expected brackets{what} is ambiguous", token.span[0] + 1)


def _binding(operator: Token) -> float:
    return operator.binding or BINDING.get(operator.kind, _NOT)


class _Lisp(_Reader):
    """As in `(or (not a) b)`."""

    def read(self) -> None:
        lists: list[tuple[Token, Token, list[_Value]]] = []  # still open: bracket, head, arguments
        while True:
            token = self.take()
            if token.kind == "open":
                first = self.take()
                head = first if first.kind == "not" else as_connective(first)
                if head is None:
                    raise _expected("a connective", first)
                lists.append((token, head, []))
                continue
            if token.kind in _ATOMS:
                value = self.make(token.kind, token)
            elif lists and token.kind in ("close", "end"):
                opening, head, arguments = lists.pop()
                if head.text in ("v", "V") and len(arguments) < 2:  # ( v ( or a ) ) is Bowman's
                    raise _expected("another argument", token)
                value = self.enclose(self.call(head, arguments), opening, token, opening.span[0])
            else:
                raise _expected("a variable or a bracket", token)
            if not lists:
                break
            lists[-1][2].append(value)
        if (token := self.take()).kind != "end":
            raise _expected("the end", token)


@dataclass
class _Group:
    """The whole text, a bracket, a call's arguments, a condition, or either…or and its kin."""

    opening: Token | None
    head: Token | None = None
    values: list[_Value] = field(default_factory=list)
    operators: list[Token] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.opening.kind if self.opening else ""


class _Infix(_Reader):
    """By shunting yard. Bowman's `a ( or b )` is `a or ( b )` with two tokens swapped."""

    def read(self) -> None:
        self.groups = [_Group(None)]
        while True:
            self._operand()
            if not self._operator():
                return

    def _operand(self) -> None:
        """Read up to a variable or a constant, past any negations and opening brackets."""
        while True:
            token = self.take()
            group = self.groups[-1]
            if head := self._head_of_call(token):
                self.groups.append(_Group(self.take(), head))
                if self.peek().kind == "close":
                    return
            elif token.kind in _ATOMS:
                group.values.append(self.make(token.kind, token))
                return
            elif token.kind == "not":
                group.operators.append(token)
            elif token.kind == "open" or token.kind in _CONDITIONS or token.kind in _PARTNERS:
                waiting = [operator.kind for operator in group.operators[-2:]]
                if token.kind == "if" and waiting in (["implies", "and"], ["implies", "but"]):
                    raise _ambiguous(" or a comma: a second condition", token)
                self.groups.append(_Group(token))
            else:
                raise _expected("a variable, 'not' or an opening bracket", token)

    def _head_of_call(self, token: Token) -> Token | None:
        """Return the connective, if this token begins something like Or(a, b)."""
        if self.peek().kind != "open" or token.kind in _CONDITIONS:
            return None
        if token.kind == "name" and self.peek(1).kind in BINDING:  # v ( or a ) is Bowman's
            return None
        return as_connective(token)

    def _operator(self) -> bool:
        """Read up to the next operand; False at the end."""
        while True:
            token = self.take()
            if token.kind == "prime":
                values = self.groups[-1].values
                values.append(self.make("not", token, values.pop()))
                continue
            if token.kind == "comma" and self._is_pause():
                token = self.take()._replace(binding=_AFTER_A_COMMA)
            if self._goes_on_with_pair(token):
                return True
            group = self.groups[-1]
            opening = group.opening
            if token.kind == "but" and self._is_not_both():
                self._exclude_both(token)
                continue
            if token.kind == "open" and (connective := as_connective(self.peek())):
                self.take()
                self._push(connective)
                self.groups.append(_Group(token))
                return True
            if token.kind == "if":  # as in q if p
                token = token._replace(binding=token.binding or _IMPLICATION)
            if connective := token if token.kind == "if" else as_connective(token):
                self._push(connective)
                return True
            self._reduce(0)
            if group.kind in _CONDITIONS:
                if token.kind not in ("then", "comma"):
                    raise _expected("a connective, a comma or 'then'", token)
                self.groups.pop()
                self.groups[-1].values += group.values
                kind = _CONDITIONS[group.kind]
                self.groups[-1].operators.append(Token(kind, token.text, token.span, _IMPLICATION))
                return True
            if group.kind in _PARTNERS:
                raise _expected(f"{_PARTNERS[group.kind]!r} after {opening}", token)
            if token.kind == "comma" and group.head:
                return True
            if opening and token.kind in ("close", "end"):
                self.groups.pop()
                value = self.call(group.head, group.values) if group.head else group.values[0]
                start = (group.head or opening).span[0]
                self.groups[-1].values.append(self.enclose(value, opening, token, start))
            elif token.kind == "end":
                return False
            elif token.kind == "close":
                raise ParseError(
                    "this bracket closes nothing; expected a connective", token.span[0] + 1
                )
            else:
                raise _expected("a connective such as 'and'", token)

    def _is_pause(self) -> bool:
        """Does the comma just read stand before a connective, and not between two parts?"""
        group = next(each for each in reversed(self.groups) if each.kind not in _PARTNERS)
        kind = self.peek().kind
        if group.kind == "open" and group.head:
            return False
        return kind in BINDING or kind == "then" or (kind == "if" and group.kind not in _CONDITIONS)

    def _goes_on_with_pair(self, token: Token) -> bool:
        """Is this the "or" of an "either", or the like? Any other token ends a finished pair."""
        while (group := self.groups[-1]).opening and group.kind in _PARTNERS:
            is_partner = token.kind == _PARTNERS[group.kind]
            if is_partner and not (group.head and token.binding):
                self._reduce(0)
                group.head = token
                return True
            if not group.head:
                break
            if group.kind == "either" and token.kind == "and" and not token.binding:
                raise _ambiguous(" or a comma: 'and' after either…or", token)
            self._reduce(0)
            self.groups.pop()
            value = self.call(group.head, group.values)
            self.groups[-1].values.append(
                _Value(value.term, (group.opening.span[0], value.span[1]))
            )
        return False

    def _is_not_both(self) -> bool:
        first, second, third = (self.peek(ahead).kind for ahead in range(3))
        return (first, second) == ("not", "both") and third in ("end", "close", "comma", "then")

    def _exclude_both(self, but: Token) -> None:
        """Turn the "or" before "but not both" into xor."""
        self._reduce(BINDING["or"])
        values = self.groups[-1].values
        term = self.terms[values[-1].term]
        if term.kind != "or":
            raise ParseError("expected an 'or' before 'but not both'", but.span[0] + 1)
        self.at += 2
        self.terms.pop()
        self.sizes.pop()
        operands = [_Value(operand, values[-1].span) for operand in term.operands]
        values[-1] = self.make("xor", but, *operands)

    def _push(self, connective: Token) -> None:
        binding = _binding(connective)
        operators = self.groups[-1].operators
        self._reduce(binding + 0.1)
        before = operators[-1].kind if operators and _binding(operators[-1]) == binding else ""
        if before == connective.kind and before in ("nand", "nor"):
            raise _ambiguous(f": a chain of {before}", connective)
        if before in _CONDITIONS and connective.kind in _CONDITIONS:
            raise _ambiguous(" or a comma: a second condition", connective)
        if binding != _IMPLICATION:
            self._reduce(binding)
        operators.append(connective)

    def _reduce(self, binding: float) -> None:
        """Apply the waiting operators that bind at least this tightly."""
        values = self.groups[-1].values
        operators = self.groups[-1].operators
        while operators and _binding(operators[-1]) >= binding:
            operator = operators.pop()
            count = 1 if operator.kind == "not" else 2
            values[-count:] = [self.make(operator.kind, operator, *values[-count:])]


@lru_cache(maxsize=4)  # a question's texts are looked at for evidence, and then parsed
def _tokens(text: str) -> list[Token]:
    check_characters(text)
    tokens = tokenise(text)
    if len(tokens) > 2 and tokens[-2].text == ".":  # it ends a sentence, and joins nothing
        del tokens[-2]
    return tokens


def _spellings(text: str) -> set[str]:
    return {token.text for token in _tokens(text)[:-1]}


def _parse_as(text: str, dialect: Dialect) -> Formula:
    tokens = respell(_tokens(text), dialect)
    lisp = _Lisp(tokens)
    try:
        lisp.read()
    except ParseError as error:
        lisp_error = error
    else:
        return Formula(tuple(lisp.terms), text)

    infix = _Infix(with_products(tokens) if dialect.is_algebra else tokens)
    try:
        infix.read()
    except ParseError:
        if lisp.characters_read > infix.characters_read:  # then that is the grammar that was meant
            raise lisp_error from None
        raise
    return Formula(tuple(infix.terms), text)


def parses(
    texts: Sequence[str], possible: Sequence[Dialect]
) -> Iterator[tuple[tuple[Formula, ...], Dialect]]:
    """Find each different way to read all the texts, with the first dialect that reads them so."""
    seen = []
    errors = []
    for dialect in possible:
        try:
            formulas = tuple(_parse_as(text, dialect) for text in texts)
        except ParseError as error:
            errors.append(error)
            continue
        if (terms := [formula.terms for formula in formulas]) not in seen:
            seen.append(terms)
            yield formulas, dialect
    if not seen:
        raise errors[0]


def parse_in_first(text: str, possible: Sequence[Dialect]) -> Formula:
    """Read the text in the first of these dialects that can."""
    (formula,), _ = next(parses([text], possible))
    return formula


def parse(text: str) -> Formula:
    """Read a formula in its likeliest notation, or raise a ParseError with a position."""
    return parse_in_first(text, dialects([_spellings(text)]))


def dialects_of_question(texts: Iterable[str]) -> list[Dialect]:
    """A text with a slip in it still counts, so that the other is not read anew meanwhile."""
    evidence = []
    for text in texts:
        with suppress(ParseError):
            evidence.append(_spellings(text))
    return dialects(evidence)


def dialects_of_file(texts: Iterable[str]) -> list[Dialect]:
    """Only a text with something new in it is parsed, and one that cannot be read is ignored."""
    evidence = []
    seen: defaultdict[tuple[bool, ...], set[str]] = defaultdict(set)
    for text in texts:
        pieces = set(_PIECE.findall(text))
        # It matters what stands beside these signs, and whether a name stands alone.
        known = seen["^" in text, "==" in text or "!=" in text, "~" in text, len(pieces) == 1]
        if not pieces <= known:
            with suppress(ParseError):
                spellings = _spellings(text)
                parse_in_first(text, dialects([spellings]) + dialects([spellings, {"+"}]))
                evidence.append(spellings)
                known |= pieces
    return dialects(evidence)
