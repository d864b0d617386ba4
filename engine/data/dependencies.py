"""Dependency trees: how one is typed on a line, and the binary tree that stands for it."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from engine import cancellation
from engine.errors import InputError
from engine.parses.brackets import with_spans
from engine.parses.syntax import Syntax
from engine.trees.escapes import BRACKET_WORDS
from engine.trees.tree import CLOSE, OPEN, Span, Tree

_TYPED_WORD = re.compile(r"(\S+)/([0-9]{1,9})/([^\W\d][^\s/]*)")  # word, head, relation


@dataclass
class Sentence:
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)  # from 1, with 0 for the root; empty if unparsed
    relations: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)  # from lines such as `# label = x`
    spans: list[Span] = field(default_factory=list)  # of the words, if it was typed

    def __str__(self) -> str:
        if not self.heads:
            return " ".join(map(_as_leaf, self.words))
        parts = zip(self.words, self.heads, self.relations, strict=True)
        return " ".join(
            f"{_as_leaf(word)}/{head}/{relation or '_'}" for word, head, relation in parts
        )


def read_line(text: str) -> Sentence | None:
    """Read a line like `The/2/det cat/3/nsubj sat/0/root`. Return None for any other text."""
    sentence = Sentence()
    for token in re.finditer(r"\S+", text):
        match = _TYPED_WORD.fullmatch(token[0])
        if match is None:
            return None
        sentence.words.append(match[1])
        sentence.heads.append(int(match[2]))
        sentence.relations.append(match[3])
        sentence.spans.append(token.span())
    return sentence if sentence.words else None


def _as_leaf(word: str) -> str:
    """A leaf may hold no bracket and no space."""
    for bracket, spelling in BRACKET_WORDS.items():
        word = word.replace(bracket, spelling)
    return "_".join(word.split())


class _Subtree(NamedTuple):
    head: int


def _dependents(heads: list[int]) -> list[list[int]]:
    """List each word's dependents, counting from 1. Entry 0 holds the root."""
    dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads, 1):
        dependents[head].append(word)
    return dependents


def binary_order(sentence: Sentence) -> list[str | int]:
    """Brackets, and words by their numbers, in the order of the binary tree.

    A head joins its dependents one by one: those on its right, then its left, nearest first.
    """
    count = len(sentence.words)
    if sentence.heads.count(0) != 1 or max(sentence.heads) > count:
        raise InputError("the sentence needs one root, and every other head must be a word of it")
    dependents = _dependents(sentence.heads)
    order: list[str | int] = []
    to_do: list[str | int | _Subtree] = [_Subtree(dependents[0][0])]
    while to_do:
        item = to_do.pop()
        if not isinstance(item, _Subtree):
            order.append(item)
            continue
        head = item.head
        left = [word for word in dependents[head] if word < head]
        right = [word for word in dependents[head] if word > head]
        subtree: list[str | int | _Subtree] = []
        for word in left:
            subtree += [OPEN, _Subtree(word)]
        subtree += [OPEN] * len(right)
        subtree.append(head)
        for word in right:
            subtree += [_Subtree(word), CLOSE]
        subtree += [CLOSE] * len(left)
        to_do += reversed(subtree)
    if len(order) != 3 * count - 2:  # the words, and two brackets for each join
        raise InputError("the sentence's heads form a circle")
    return order


def has_crossing_arcs(sentence: Sentence) -> bool:
    """If so, its binary tree has the words in another order."""
    numbers = [item for item in binary_order(sentence) if isinstance(item, int)]
    return numbers != sorted(numbers)


def _crossing_words(heads: list[int]) -> list[int]:
    """Find the words whose arc passes over a word that does not hang under its head."""
    dependents = _dependents(heads)
    top_down, to_do = [], [0]
    while to_do:
        top_down.append(to_do.pop())
        to_do += dependents[top_down[-1]]
    # In that order a subtree is a run of places, which starts with its head.
    places = {word: place for place, word in enumerate(top_down)}
    sizes = [1] * len(top_down)
    for word in reversed(top_down[1:]):
        sizes[heads[word - 1]] += sizes[word]
    crossing = []
    for word, head in enumerate(heads, 1):
        cancellation.check()
        under_head = range(places[head], places[head] + sizes[head])
        between = range(min(word, head) + 1, max(word, head))
        if any(places[other] not in under_head for other in between):
            crossing.append(word)
    return crossing


def projective(sentence: Sentence) -> Sentence:
    """Each crossing arc is lifted to the head's head, until none is left (Nivre and Nilsson, 2005).

    `binary_order` must have accepted the sentence.
    """
    heads = list(sentence.heads)
    while crossing := _crossing_words(heads):
        before = list(heads)
        for word in crossing:
            head = before[word - 1]
            heads[word - 1] = before[head - 1]
    return replace(sentence, heads=heads)


def _as_syntax(sentence: Sentence) -> Syntax:
    # A file's sentence was never typed, so each word counts as one character, to show their order.
    spans = sentence.spans or [(at, at + 1) for at in range(len(sentence.words))]
    parents = tuple(head - 1 for head in sentence.heads)
    relations = tuple(relation or "_" for relation in sentence.relations)
    return Syntax(tuple(map(_as_leaf, sentence.words)), relations, parents, tuple(spans))


def joined(sentence: Sentence) -> tuple[Tree, Syntax]:
    """Build the binary tree of `binary_order`, and where each word's subtree ends in it."""
    order = [item for item in binary_order(sentence) if item != OPEN]
    syntax = _as_syntax(sentence)
    # For each node in post-order: its word's number from 0, or None for an inner node.
    numbers = [item - 1 if isinstance(item, int) else None for item in order]
    words = [None if number is None else syntax.words[number] for number in numbers]
    tree = with_spans(words, [syntax.spans[number] for number in numbers if number is not None])
    nodes = [0] * len(syntax)
    for node, number in enumerate(numbers):
        if number is not None:
            for _ in syntax.children[number]:  # each dependent adds a node above its head
                node = tree.parents[node]
            nodes[number] = node
    return tree, replace(syntax, nodes=tuple(nodes))
