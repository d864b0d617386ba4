"""A tree from bracketed text: `( ( a b ) c )`, or with labels, `(S (NP a) (VP b))`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.errors import ParseError
from engine.trees.escapes import BRACKET_WORDS
from engine.trees.tree import CLOSE, OPEN, Span, Tree, covering

_TOKEN = re.compile(r"[()]|[^()\s]+")
# A no-break space inside a treebank's leaf is part of the word.
_LABELLED_TOKEN = re.compile(r"[()]|(?<=\()[^()\s]+|[^()\s]+(?:\u00a0[^()\s]+)*")
# NLTK writes a bracket inside a word as \). While a text is read, a look-alike stands for that.
_HIDDEN = {"\\(": "\\⦅", "\\)": "\\⦆"}


def hide_escapes(text: str) -> str:
    """Keep escaped brackets from counting, unless they are needed, as in `(SYM \\)`."""
    if "\\" not in text:
        return text
    hidden = text
    for escape, stand_in in _HIDDEN.items():
        hidden = hidden.replace(escape, stand_in)
    return min(hidden, text, key=lambda each: abs(each.count(OPEN) - each.count(CLOSE)))


def spell_escapes(text: str) -> str:
    """Spell the brackets that `hide_escapes` hid as a treebank does."""
    for escape, stand_in in _HIDDEN.items():
        text = text.replace(stand_in, BRACKET_WORDS[escape[1]])
    return text


class LabelledTree(NamedTuple):
    tree: Tree
    labels: tuple[str | None, ...]  # for each node, in post-order


@dataclass
class _Group:
    """A bracket that is still open."""

    start: int
    label: str | None = None
    children: int = 0


class _Builder:
    """Shift and reduce, making the nodes in post-order."""

    def __init__(self, max_nodes: int) -> None:
        self.max_nodes = max_nodes
        self.words: list[str | None] = []
        self.spans: list[Span] = []
        self.labels: list[str | None] = []
        self.starts: list[int] = []  # in the text, of each subtree on the stack

    def shift(self, word: str, span: Span) -> None:
        reduces_to_come = len(self.starts)
        if len(self.words) + 1 + reduces_to_come > self.max_nodes:
            raise ParseError(f"the limit is {self.max_nodes:,} nodes", span[0] + 1)
        self._add(word, span)
        self.starts.append(span[0])

    def reduce(self, group: _Group, stop: int) -> None:
        """Join the group's children from the right. The top node takes its span and its label."""
        for _ in range(group.children - 1):
            self.starts.pop()
            _, right_stop = self.spans[-1]
            self._add(None, (self.starts[-1], right_stop))
        self.starts[-1] = group.start
        self.spans[-1] = (group.start, stop)
        if group.label:
            self.labels[-1] = group.label

    def _add(self, word: str | None, span: Span) -> None:
        self.words.append(word)
        self.spans.append(span)
        self.labels.append(None)

    def finish(self, outside: _Group, text: str) -> LabelledTree:
        """`outside` counts the subtrees that no bracket encloses."""
        if not self.words:
            raise ParseError("expected a word or a bracketed tree", len(text) + 1)
        if outside.children > 1:
            self.reduce(outside, len(text))
        return LabelledTree(Tree(tuple(self.words), tuple(self.spans)), tuple(self.labels))


def tokens_of(text: str, labelled: bool) -> Iterator[re.Match[str]]:
    return (_LABELLED_TOKEN if labelled else _TOKEN).finditer(text)


def with_spans(words: Sequence[str | None], of_leaves: Iterable[Span]) -> Tree:
    """Build a tree from its post-order words, and from where each of them was typed."""
    leaves = iter(of_leaves)
    spans: list[Span] = []
    stack: list[Span] = []
    for word in words:
        if word is None:
            right = stack.pop()
            left = stack.pop()
            stack.append(covering(left, right))
        else:
            stack.append(next(leaves))
        spans.append(stack[-1])
    return Tree(tuple(words), tuple(spans))


def read_brackets(text: str, labelled: bool, max_nodes: int) -> LabelledTree:
    """Read a binary tree. If `labelled`, the first word in each bracket is its label.

    A node with more than two children leans right, and the new nodes have no label. A chain of
    nodes with one child becomes one node, with the topmost label.
    """
    builder = _Builder(max_nodes)
    outside = _Group(0)
    groups = [outside]
    for match in tokens_of(text, labelled):
        token = match[0]
        group = groups[-1]
        if token == OPEN:
            groups.append(_Group(match.start()))
        elif token == CLOSE:
            if group is outside:
                raise ParseError("this bracket closes nothing", match.end())
            if not group.children:
                raise ParseError("expected a word before this bracket", match.end())
            builder.reduce(groups.pop(), match.end())
            groups[-1].children += 1
        elif labelled and group is not outside and not group.children and group.label is None:
            group.label = token
        else:
            builder.shift(spell_escapes(token), match.span())
            group.children += 1
    if groups[-1] is not outside:
        raise ParseError("this bracket is never closed; expected ')'", groups[-1].start + 1)
    return builder.finish(outside, text)


def read_sentence(text: str, max_nodes: int) -> LabelledTree:
    """Words with no parse lean right. A bracket is punctuation, and need not be closed."""
    builder = _Builder(max_nodes)
    outside = _Group(0)
    for match in _TOKEN.finditer(text):
        builder.shift(BRACKET_WORDS.get(match[0], match[0]), match.span())
        outside.children += 1
    return builder.finish(outside, text)


def outermost_pieces(text: str) -> list[Span]:
    """Find the words and the bracketed trees that no bracket encloses."""
    pieces = []
    depth = 0
    start = 0
    for match in _TOKEN.finditer(text):
        if depth == 0:
            start = match.start()
        if match[0] == OPEN:
            depth += 1
        elif match[0] == CLOSE and depth > 0:
            depth -= 1
        if depth == 0:
            pieces.append((start, match.end()))
    if depth > 0:
        pieces.append((start, len(text)))
    return pieces


def is_one_bracket(text: str) -> bool:
    """Does the first bracket close at the very end?"""
    text = text.strip()
    balanced = text.count(OPEN) == text.count(CLOSE)
    return text.startswith(OPEN) and balanced and len(outermost_pieces(text)) == 1
