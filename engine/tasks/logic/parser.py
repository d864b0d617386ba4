"""Tokens to a formula, with explicit stacks, so that depth is no limit."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from engine.errors import ParseError
from engine.tasks.base import MAX_NODES, check_characters
from engine.tasks.logic.algebra import with_products
from engine.tasks.logic.formula import Formula, Term
from engine.tasks.logic.lexer import BINDING, Token, as_connective, closing_bracket, tokenise
from engine.tasks.logic.lowering import lowered_size
from engine.trees.tree import Span

_NOT = max(BINDING.values()) + 1  # it binds tightest
_IMPLICATION = BINDING["implies"]
_ATOMS = ("name", "true", "false")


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
        kind = "xor" if kind == "differs" else kind
        spans = [mark.span, *(operand.span for operand in operands)]
        span = min(start for start, _ in spans), max(stop for _, stop in spans)
        indexes = tuple(operand.term for operand in operands)
        self.sizes.append(lowered_size(kind, [self.sizes[index] for index in indexes]))
        if self.sizes[-1] > MAX_NODES:
            raise ParseError(
                f"the limit is {MAX_NODES:,} nodes, once rewritten with and, or and not",
                mark.span[0] + 1,
            )
        self.terms.append(Term(kind, indexes, mark.text if kind == "name" else "", span, mark.span))
        return _Value(len(self.terms) - 1, span)

    def call(self, head: Token, arguments: list[_Value]) -> _Value:
        """A connective with any number of arguments."""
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
    """The whole text, a bracket, a call's arguments, or the condition of an `if`."""

    opening: Token | None
    head: Token | None = None
    values: list[_Value] = field(default_factory=list)
    operators: list[Token] = field(default_factory=list)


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
            elif token.kind in ("open", "if"):
                self.groups.append(_Group(token))
            elif token.kind == "end" and group.operators and group.operators[-1].text == ".":
                raise _expected("more after the full stop, which is read as and", token)
            else:
                raise _expected("a variable, 'not' or an opening bracket", token)

    def _head_of_call(self, token: Token) -> Token | None:
        """The connective, if this token begins something like Or(a, b)."""
        if self.peek().kind != "open":
            return None
        if token.kind == "name" and self.peek(1).kind in BINDING:  # v ( or a ) is Bowman's
            return None
        return as_connective(token)

    def _operator(self) -> bool:
        """Read up to the next operand; False at the end."""
        while True:
            token = self.take()
            group = self.groups[-1]
            opening = group.opening
            if token.kind == "prime":
                group.values.append(self.make("not", token, group.values.pop()))
                continue
            if token.kind == "open" and (connective := as_connective(self.peek())):
                self.take()
                self._push(connective)
                self.groups.append(_Group(token))
                return True
            if connective := as_connective(token):
                self._push(connective)
                return True
            if token.kind == "comma" and self.peek().kind == "then":
                continue
            self._reduce(0)
            if opening and opening.kind == "if":
                if token.kind != "then":
                    raise _expected("a connective or 'then'", token)
                self.groups.pop()
                self.groups[-1].values += group.values
                self.groups[-1].operators.append(token._replace(kind="implies"))
                return True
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
                raise self._missing_connective(token)

    def _missing_connective(self, found: Token) -> ParseError:
        error = _expected("a connective such as 'and'", found)
        before = self.tokens[self.at - 2]
        if before.kind == "name" and len(before.text) > 1 and before.text[-1] in "vV":
            name = before
        elif found.kind == "name" and found.text[0] in "vV":
            name = found
        else:
            return error
        hint = f"if the v in {name} means or, put a space on each side of it"
        return ParseError(f"{error.reason}; {hint}", error.position)

    def _push(self, connective: Token) -> None:
        binding = BINDING[connective.kind]
        operators = self.groups[-1].operators
        self._reduce(binding + 1)
        is_chain = bool(operators) and operators[-1].kind == connective.kind
        if is_chain and connective.kind in ("nand", "nor"):
            raise ParseError(
                f"expected brackets: a chain of {connective.kind} is ambiguous",
                connective.span[0] + 1,
            )
        if binding != _IMPLICATION:
            self._reduce(binding)
        operators.append(connective)

    def _reduce(self, binding: int) -> None:
        """Apply the waiting operators that bind at least this tightly."""
        values = self.groups[-1].values
        operators = self.groups[-1].operators
        while operators and BINDING.get(operators[-1].kind, _NOT) >= binding:
            operator = operators.pop()
            count = 1 if operator.kind == "not" else 2
            values[-count:] = [self.make(operator.kind, operator, *values[-count:])]


def parse(text: str) -> Formula:
    """Read a formula in any notation, or raise a ParseError that points at a character."""
    check_characters(text)
    tokens, notes = tokenise(text)
    lisp = _Lisp(tokens)
    try:
        lisp.read()
    except ParseError as error:
        lisp_error = error
    else:
        return Formula(tuple(lisp.terms), tuple(notes))

    tokens, notes_on_products = with_products(tokens)
    infix = _Infix(tokens)
    try:
        infix.read()
    except ParseError:
        if lisp.characters_read > infix.characters_read:  # then that is the grammar that was meant
            raise lisp_error from None
        raise
    return Formula(tuple(infix.terms), (*notes, *notes_on_products))
