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


# A word, or None for a phrase; its span in the text; its label; and its number of children.
WrittenNode = tuple[str | None, Span, str | None, int]


def read_nodes(text: str, labelled: bool, allow_lone_label: bool = False) -> Iterator[WrittenNode]:
    """Yield the words and phrases of a bracketed text in post-order. The last is the root.

    If `labelled`, the first word in each bracket is its label. With `allow_lone_label`, a label
    that stands alone in its bracket is a word, and not an error.
    """
    outside = _Group(0)
    groups = [outside]
    for match in (_LABELLED_TOKEN if labelled else _TOKEN).finditer(text):
        token = match[0]
        group = groups[-1]
        if token == OPEN:
            groups.append(_Group(match.start()))
        elif token == CLOSE:
            if group is outside:
                raise ParseError("this bracket closes nothing", match.end())
            if group.children:
                yield None, (group.start, match.end()), group.label, group.children
            elif group.label and allow_lone_label:
                yield group.label, (group.start, match.end()), None, 0
            else:
                raise ParseError("expected a word before this bracket", match.end())
            groups.pop()
            groups[-1].children += 1
        elif labelled and group is not outside and not group.children and group.label is None:
            group.label = token
        else:
            yield spell_escapes(token), match.span(), None, 0
            group.children += 1
    if groups[-1] is not outside:
        raise ParseError("this bracket is never closed; expected ')'", groups[-1].start + 1)
    yield from _root_over(outside.children, text)


def _root_over(count: int, text: str) -> Iterator[WrittenNode]:
    """Yield a root for the `count` subtrees that no bracket encloses, if they need one."""
    if count == 0:
        raise ParseError("expected a word or a bracketed tree", len(text) + 1)
    if count > 1:
        yield None, (0, len(text)), None, count


def _binarised(nodes: Iterable[WrittenNode], max_nodes: int) -> LabelledTree:
    """Join each phrase's children from the right. The top node takes its span and its label."""
    words: list[str | None] = []
    spans: list[Span] = []
    labels: list[str | None] = []
    starts: list[int] = []  # in the text, of each subtree on the stack
    for word, span, label, children in nodes:
        if word is not None:
            reduces_to_come = len(starts)
            if len(words) + 1 + reduces_to_come > max_nodes:
                raise ParseError(f"the limit is {max_nodes:,} nodes", span[0] + 1)
            words.append(word)
            spans.append(span)
            labels.append(None)
            starts.append(span[0])
            continue
        for _ in range(children - 1):
            starts.pop()
            words.append(None)
            spans.append((starts[-1], spans[-1][1]))
            labels.append(None)
        starts[-1] = span[0]
        spans[-1] = span
        if label:
            labels[-1] = label
    return LabelledTree(Tree(tuple(words), tuple(spans)), tuple(labels))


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
    return _binarised(read_nodes(text, labelled), max_nodes)


def read_sentence(text: str, max_nodes: int) -> LabelledTree:
    """Read plain words as a tree that leans right. A bracket is only punctuation."""

    def nodes() -> Iterator[WrittenNode]:
        count = 0
        for match in _TOKEN.finditer(text):
            yield BRACKET_WORDS.get(match[0], match[0]), match.span(), None, 0
            count += 1
        yield from _root_over(count, text)

    return _binarised(nodes(), max_nodes)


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
