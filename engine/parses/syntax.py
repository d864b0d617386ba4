"""A tree as it was written: a node may have any number of children, and a category.

Models compute on binary trees. `brackets.py` makes one by leaning right and dropping categories.
`curried` makes one that loses nothing, as `(NP the big cat)` becomes `(((‹NP› the) big) cat)`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from engine.errors import ParseError
from engine.parses.brackets import read_nodes
from engine.parses.spans import word_spans
from engine.trees.tree import Span, Tree, covering

_MARKER = re.compile(r"‹\S*›")  # not <NP>, since treebanks have words such as <unk>


@dataclass(frozen=True)
class Syntax:
    """Phrases and words in post-order or, for a dependency tree, words in the sentence's order."""

    words: tuple[str | None, ...]  # None for a phrase
    categories: tuple[str | None, ...]  # for a dependency tree, each word's relation to its head
    parents: tuple[int, ...]  # the root's is -1
    spans: tuple[Span, ...]  # in the typed text
    nodes: tuple[int, ...] = ()  # of the binary tree: the one that completes each
    is_formula: bool = False  # then a node's category is its operator, which has no leaf

    def __len__(self) -> int:
        return len(self.words)

    @property
    def is_dependency(self) -> bool:
        return None not in self.words and any(self.categories)

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.words]
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(node)
        return children

    def is_tag(self, node: int) -> bool:
        """Is it a bracket round one word, as in (DT the)?"""
        children = self.children[node]
        return self.words[node] is None and len(children) == 1 and bool(self.words[children[0]])

    @property
    def depth(self) -> int:
        """Count the most phrases that hold one word or, in a dependency tree, arcs above one."""
        depth = 0
        level = [self.parents.index(-1)]
        while level := [
            child for node in level if not self.is_tag(node) for child in self.children[node]
        ]:
            depth += 1
        return depth

    @property
    def is_binary(self) -> bool:
        phrases = [node for node, word in enumerate(self.words) if word is None]
        return all(len(self.children[node]) == 2 or self.is_tag(node) for node in phrases)


def read_syntax(text: str, labelled: bool, max_nodes: int) -> Syntax:
    """Read a tree as written. If `labelled`, a bracket's first word is a category, unless alone."""
    words: list[str | None] = []
    categories: list[str | None] = []
    parents: list[int] = []
    spans: list[Span] = []
    stack: list[int] = []  # the nodes that have no parent yet
    written = read_nodes(text, labelled, allow_lone_label=True)
    for node, (word, span, category, children) in enumerate(written):
        if node >= max_nodes:
            raise ParseError(f"the limit is {max_nodes:,} nodes", span[0] + 1)
        for _ in range(children):
            parents[stack.pop()] = node
        stack.append(node)
        words.append(word)
        categories.append(category)
        parents.append(-1)
        spans.append(span)
    return Syntax(tuple(words), tuple(categories), tuple(parents), tuple(spans))


def flat(tree: Tree) -> Syntax:
    """Put all the tree's words under one phrase."""
    leaves = [node for node in range(len(tree)) if tree.is_leaf(node)]
    if len(leaves) == 1:
        nodes = leaves
        parents = [-1]
    else:
        nodes = [*leaves, tree.root]
        phrase = len(leaves)
        parents = [phrase] * len(leaves) + [-1]
    return Syntax(
        words=tuple(tree.words[node] for node in nodes),
        categories=(None,) * len(nodes),
        parents=tuple(parents),
        spans=tuple(tree.spans[node] for node in nodes),
    )


class Operation(NamedTuple):
    operator: str
    operands: tuple[int, ...]  # nodes of the binary tree


def of_formula(tree: Tree, operation_at: Callable[[int], Operation | None]) -> Syntax | None:
    """Build the tree of a textbook: `( a ( and b ) )` is one node, ∧, above a and b.

    It is None if `tree` is no formula, so that some part of it is neither a word nor an operation.
    """
    # Each node is listed before its operands, the last of them first: post-order, backwards.
    listed: list[tuple[int, str | None, int]] = []  # a node, its operator, and its parent's place
    waiting = [(tree.root, -1)]
    while waiting:
        node, parent = waiting.pop()
        operation = operation_at(node)
        if operation:
            waiting += [(operand, len(listed)) for operand in operation.operands]
        elif not tree.is_leaf(node):
            return None
        listed.append((node, operation.operator if operation else None, parent))
    nodes, operators, parents = zip(*reversed(listed), strict=True)
    return Syntax(
        words=tuple(tree.words[node] for node in nodes),
        categories=operators,
        parents=tuple(-1 if parent < 0 else len(nodes) - 1 - parent for parent in parents),
        spans=tuple(tree.spans[node] for node in nodes) if tree.spans else (),
        nodes=nodes,
        is_formula=True,
    )


def placed_in(syntax: Syntax, tree: Tree) -> Syntax:
    """Pair each phrase with the node that has the same words, in a binary tree of that text."""
    node_of = {span: node for node, span in enumerate(word_spans(tree))}
    spans: list[Span] = []
    words = 0
    for word, children in zip(syntax.words, syntax.children, strict=True):
        start = spans[children[0]][0] if children else words
        if word is not None:
            words += 1
        spans.append((start, words))
    return replace(syntax, nodes=tuple(node_of[span] for span in spans))


def marker_of(category: str) -> str:
    return f"‹{category}›"


def is_marker(word: str | None) -> bool:
    """Is it the leaf with which `curried` begins a phrase?"""
    return word is not None and bool(_MARKER.fullmatch(word))


class _Visit(NamedTuple):
    """A node that `curried` has yet to begin, or to come back to after one of its children."""

    node: int
    children_done: int = 0
    span: Span = (0, 0)  # of the node so far


def curried(syntax: Syntax, shown: tuple[str | None, ...]) -> tuple[Tree, Syntax]:
    """Each node starts as its word or as a marker, and takes in its children one by one.

    `shown` holds the categories that the model may see. A word takes in its own category first.
    """
    words: list[str | None] = []
    spans: list[Span] = []
    nodes = [0] * len(syntax)

    def add(word: str | None, span: Span) -> None:
        words.append(word)
        spans.append(span)

    root = syntax.parents.index(-1)
    to_do = [_Visit(root)]
    while to_do:
        node, children_done, span = to_do.pop()
        word = syntax.words[node]
        children = syntax.children[node]
        is_complete = children_done == len(children)
        marker = marker_of(shown[node] or "")

        if syntax.is_tag(node) and not shown[node]:
            pass  # (DT the) without its category is just the word
        elif children_done > 0:  # join the child that was just made
            span = covering(span, spans[-1])
            if is_complete and not word:
                span = syntax.spans[node]  # with its closing bracket
            add(None, span)
        elif word:
            span = syntax.spans[node]
            add(word, span)
            if shown[node]:
                add(marker, span)
                add(None, span)
        else:
            start, _ = syntax.spans[node]
            span = start, start + 1  # the opening bracket
            add(marker, span)

        if is_complete:
            nodes[node] = len(words) - 1
        else:
            to_do.append(_Visit(node, children_done + 1, span))
            to_do.append(_Visit(children[children_done]))
    return Tree(tuple(words), tuple(spans)), replace(syntax, nodes=tuple(nodes))
