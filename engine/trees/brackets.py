"""A tree from bracketed text: `( ( a b ) c )`, or with labels, `(S (NP a) (VP b))`."""

import re
from dataclasses import dataclass

from engine.errors import ParseError
from engine.trees.tree import CLOSE, OPEN, Span, Tree

_TOKEN = re.compile(r"[()]|[^()\s]+")
# A no-break space inside a treebank's leaf is part of the word.
_LABELLED_TOKEN = re.compile(r"[()]|(?<=\()[^()\s]+|[^()\s]+(?:\u00a0[^()\s]+)*")
_TAG = re.compile(r"\d|S|[A-Z][A-Z$-]+")
_SIBLINGS = re.compile(r"\)\s*\(")
_UNLABELLED = re.compile(r"\(\s+[^(\s]|\)\s*[^()\s]|[^\s(]\s*\(\s*\(")


@dataclass
class _Group:
    start: int
    label: str | None = None
    items: int = 0


def looks_labelled(text: str) -> bool:
    """Treebank style: a label touches each bracket, and words have brackets to themselves."""
    headed = re.match(r"\s*(\(\s+)?\([^()\s]+\s*\(", text)
    heads = re.findall(r"\(([^()\s]+)", text)
    like_tags = heads and all(map(_TAG.fullmatch, heads))  # then even (2 good) has a label
    return bool(like_tags or (headed and _SIBLINGS.search(text))) and not _UNLABELLED.search(text)


def read_tree(text: str, labelled: bool, max_nodes: int) -> tuple[Tree, tuple[str | None, ...]]:
    """The tree, and a label or None for each node.

    A node with more than two children leans right, and the new nodes have no label. A chain of
    nodes with one child becomes one node, with the topmost label.
    """
    words: list[str | None] = []
    spans: list[Span] = []
    labels: list[str | None] = []
    starts: list[int] = []  # of the items on the stack
    groups = [_Group(0)]

    def close(group: _Group, stop: int) -> None:
        for _ in range(group.items - 1):
            starts.pop()
            words.append(None)
            spans.append((starts[-1], spans[-1][1]))
            labels.append(None)
        starts[-1] = group.start
        spans[-1], labels[-1] = (group.start, stop), group.label or labels[-1]

    for match in (_LABELLED_TOKEN if labelled else _TOKEN).finditer(text):
        token, group = match[0], groups[-1]
        if token == OPEN:
            groups.append(_Group(match.start()))
        elif token == CLOSE:
            if len(groups) == 1:
                raise ParseError("this bracket closes nothing", match.end())
            if not group.items:
                raise ParseError("expected a word before this bracket", match.end())
            close(groups.pop(), match.end())
            groups[-1].items += 1
        elif labelled and len(groups) > 1 and not group.items and group.label is None:
            group.label = token
        else:
            if len(words) + len(starts) + 1 > max_nodes:
                raise ParseError(f"the limit is {max_nodes:,} nodes", match.start() + 1)
            words.append(token)
            spans.append(match.span())
            labels.append(None)
            starts.append(match.start())
            group.items += 1
    if len(groups) > 1:
        raise ParseError("this bracket is never closed; expected ')'", groups[-1].start + 1)
    if not words:
        raise ParseError("expected a word or a bracketed tree", len(text) + 1)
    if groups[0].items > 1:
        close(groups[0], len(text))
    return Tree(tuple(words), tuple(spans)), tuple(labels)
