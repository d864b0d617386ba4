"""Expressions of atoms, infix operators and functions: from text to a binary tree, and back.

`a + b` is the tree `( a ( + b ) )`, as in logic, and `max(a, b)` is `( ( max a ) b )`.
"""

import re
import sys
from collections.abc import Mapping, Sequence

from engine.data.examples import TypedTokens
from engine.errors import InputError, ParseError, quoted
from engine.parses.syntax import Operation
from engine.tasks.base import MAX_NODES
from engine.tasks.parts import Notation
from engine.trees.tree import Span, Tree

MAX_NESTING = 100
_NODES_IN_A_NAME = 60
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "×": "*", "÷": "/", "（": "(", "）": ")"})


class Grammar(Notation):
    """`infix` has a list of operators for each level of precedence, the loosest first."""

    punctuation = ("(", ")", ",")

    def __init__(
        self, atoms: Sequence[str], infix: Sequence[Sequence[str]], functions: Mapping[str, int]
    ) -> None:
        self.atoms = tuple(atoms)
        self.levels = {word: level for level, words in enumerate(infix) for word in words}
        self.infix = tuple(self.levels)
        self.functions = dict(functions)
        self.words = (*atoms, *(word for words in infix for word in words), *functions)
        for word in self.words:
            if not isinstance(word, str) or not re.fullmatch(r"[^\s(),]+", word):
                raise InputError(f"{word!r} is no word: a string with no space, bracket or comma")
            if self.words.count(word) > 1:
                raise InputError(f"the word {word!r} is listed twice")
        if not self.atoms or len(self.atoms) == len(self.words):
            raise InputError("a task needs `atoms`, and `infix` operators or `functions`")
        if not all(isinstance(count, int) and count >= 1 for count in self.functions.values()):
            raise InputError("`functions` gives each one's number of arguments, from 1 up")
        signs = sorted((w for w in self.words if not w.isalnum()), key=len, reverse=True)
        self.token = re.compile("|".join([*map(re.escape, signs), r"\w+", r"\S"]))

    def parse(self, text: str) -> tuple[Tree, TypedTokens]:
        parser = _Parser(self, text)
        tree = parser.whole()
        return tree, TypedTokens.of(tree.tokens, (token for token, _ in parser.tokens[:-1]))

    def tokenise(self, text: str) -> list[tuple[str, Span]]:
        """Give each word and each sign of punctuation, with its place in the text."""
        return [(self._spelling(match[0]), match.span()) for match in self.token.finditer(text)]

    def _spelling(self, token: str) -> str:
        if token in self.words or token in self.punctuation:
            return sys.intern(token)  # all the examples share one string for each word
        plain = token.translate(_TYPOGRAPHY)
        alike = [word for word in self.words if word.lower() == plain.lower()]
        return alike[0] if len(alike) == 1 else plain

    def as_written(self, side: Sequence[str]) -> Sequence[str]:
        """A tree that nobody typed is written with no more brackets than it needs."""
        if isinstance(side, TypedTokens):
            return side.typed
        return [token for token, _ in self.tokenise(self.write(side))]

    def _is_half(self, tree: Tree, node: int) -> bool:
        """Is it `( + b )`, which still lacks its left operand?"""
        return not tree.is_leaf(node) and tree.words[tree.children(node)[0]] in self.levels

    def operation(self, tree: Tree, node: int) -> Operation | None:
        """Find the operation that this node completes, if any."""
        if tree.is_leaf(node) or self._is_half(tree, node):
            return None
        left, right = tree.children(node)
        if self._is_half(tree, right):
            sign, second = tree.children(right)
            return Operation(str(tree.words[sign]), (left, second))
        arguments = [right]
        while not tree.is_leaf(left):
            left, right = tree.children(left)
            arguments.insert(0, right)
        function = str(tree.words[left])
        is_complete = len(arguments) == self.functions[function]
        return Operation(function, tuple(arguments)) if is_complete else None

    def is_whole(self, tree: Tree, node: int) -> bool:
        return tree.words[node] in self.atoms or self.operation(tree, node) is not None

    def write(self, tokens: Sequence[str]) -> str:
        """With no more brackets than it needs."""
        tree = Tree.from_tokens(tokens)
        tightest = len(self.levels)
        written: dict[int, tuple[str, int]] = {}  # by node: its text, and how tightly that holds

        def take(node: int, level: int = 0) -> str:
            """Take the node's text, in brackets if it holds less tightly than `level`."""
            text, own_level = written.pop(node)
            return text if own_level >= level else f"({text})"

        for node, word in enumerate(tree.words):
            if word is not None:
                written[node] = word, tightest
            elif operation := self.operation(tree, node):
                operator, operands = operation
                if operator in self.levels:
                    level = self.levels[operator]
                    left, right = take(operands[0], level), take(operands[1], level + 1)
                    written[node] = f"{left} {operator} {right}", level
                else:
                    written[node] = f"{operator}({', '.join(map(take, operands))})", tightest
        return " ".join(take(node) for node in sorted(written) if self._is_top(tree, node))

    def _is_top(self, tree: Tree, node: int) -> bool:
        """A finished expression is one text. One that is not shows its operator and its parts."""
        if self.is_whole(tree, tree.root):
            return node == tree.root
        return node == 0 or self.is_whole(tree, node)

    def node_text(self, tree: Tree, node: int) -> str:
        if node - tree.first[node] >= _NODES_IN_A_NAME:
            return "… " * self._is_half(tree, node) + super().node_text(tree, node)
        if tree.is_leaf(node) or self.is_whole(tree, node):
            return self.write(tree.subtree(node).tokens)
        left, right = tree.children(node)
        operand = self.node_text(tree, right)
        if self._is_half(tree, node):
            inner = self.operation(tree, right)
            needs_brackets = inner and inner.operator in self.infix
            return f"… {tree.words[left]} " + (f"({operand})" if needs_brackets else operand)
        if tree.is_leaf(left):  # a function, with its first argument
            return f"{tree.words[left]}({operand}, …)"
        return f"{self.node_text(tree, left).removesuffix('…)')}{operand}, …)"


class _Parser:
    """Recursive descent. It writes the nodes down in post-order as it reads."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        self.grammar = grammar
        self.tokens = grammar.tokenise(text)
        self.tokens.append(("", (len(text), len(text))))
        self.at = 0
        self.words: list[str | None] = []
        self.spans: list[Span] = []

    @property
    def next(self) -> str:
        return self.tokens[self.at][0]

    @property
    def start(self) -> int:
        """Return where the next token starts."""
        return self.tokens[self.at][1][0]

    def _expected(self, what: str) -> ParseError:
        found = quoted(self.next) if self.next else "the end"
        return ParseError(f"expected {what}, but found {found}", self.start + 1)

    def _skip(self, sign: str) -> None:
        if self.next != sign:
            raise self._expected(repr(sign))
        self.at += 1

    def _add(self, word: str | None, start: int) -> None:
        """Add a node that ends with the last token read."""
        if len(self.words) >= MAX_NODES:
            raise ParseError(f"the limit is {MAX_NODES:,} nodes", self.start + 1)
        self.words.append(word)
        self.spans.append((start, self.tokens[self.at - 1][1][1]))

    def _shift(self) -> None:
        word, start = self.next, self.start
        self.at += 1
        self._add(word, start)

    def whole(self) -> Tree:
        self._expression(0, 0)
        if self.next:
            raise self._expected("an operator or the end")
        return Tree(tuple(self.words), tuple(self.spans))

    def _expression(self, loosest: int, nesting: int) -> None:
        """Read on while the operators are of the level `loosest`, or tighter."""
        start = self.start
        self._operand(nesting)
        while (level := self.grammar.levels.get(self.next, -1)) >= loosest:
            sign_start = self.start
            self._shift()
            self._expression(level + 1, nesting)
            self._add(None, sign_start)  # ( + b )
            self._add(None, start)  # ( a ( + b ) )

    def _operand(self, nesting: int) -> None:
        if nesting > MAX_NESTING:
            raise ParseError(f"the limit is {MAX_NESTING} brackets deep", self.start + 1)
        if self.next in self.grammar.atoms:
            self._shift()
        elif self.next in self.grammar.functions:
            self._call(nesting + 1)
        elif self.next == "(":
            self._skip("(")
            self._expression(0, nesting + 1)
            self._skip(")")
        else:
            choices = [*self.grammar.atoms, *self.grammar.functions]
            listed = ", ".join(choices[:12]) + (", …" if len(choices) > 12 else "")
            raise self._expected(f"'(' or one of {listed}")

    def _call(self, nesting: int) -> None:
        start, count = self.start, self.grammar.functions[self.next]
        self._shift()
        if count == 1 and self.next != "(":  # as in `not a`
            self._operand(nesting)
            self._add(None, start)
            return
        self._skip("(")
        for argument in range(count):
            self._expression(0, nesting)
            self._skip(")" if argument == count - 1 else ",")
            self._add(None, start)
