"""Dependency trees: how one is typed on a line, and the binary tree that stands for it."""

import re
from dataclasses import dataclass, field, replace

from engine.errors import InputError
from engine.trees.brackets import BRACKET_WORDS, with_spans
from engine.trees.syntax import Syntax
from engine.trees.tree import CLOSE, OPEN, Span, Tree

_TYPED_WORD = re.compile(r"(\S+)/([0-9]{1,9})/([^\s/]+)")  # the word, its head and its relation


@dataclass
class Sentence:
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)  # counting words from 1; the root's is 0
    relations: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)  # from lines such as `# label = x`
    spans: list[Span] = field(default_factory=list)  # of the words, if it was typed

    def __str__(self) -> str:
        parts = zip(self.words, self.heads, self.relations, strict=True)
        return " ".join(f"{leaf(word)}/{head}/{relation or '_'}" for word, head, relation in parts)


def read_line(text: str) -> Sentence | None:
    """As in `The/2/det cat/3/nsubj sat/0/root`. None for any other kind of text."""
    sentence = Sentence()
    for token in re.finditer(r"\S+", text):
        match = _TYPED_WORD.fullmatch(token[0])
        if match is None:
            return None
        sentence.words.append(match[1])
        sentence.heads.append(int(match[2]))
        sentence.relations.append(match[3])
        sentence.spans.append(token.span())
    is_dates = all(relation.isdecimal() for relation in sentence.relations)
    return None if is_dates else sentence


def leaf(word: str) -> str:
    for bracket, spelling in BRACKET_WORDS.items():
        word = word.replace(bracket, spelling)
    return "_".join(word.split())


def binary_order(sentence: Sentence) -> list[str | int]:
    """Brackets, and words by their numbers, in the order of the binary tree.

    A head joins its dependents one by one: those on its right, then its left, nearest first.
    """
    count = len(sentence.words)
    if sentence.heads.count(0) != 1 or max(sentence.heads) > count:
        raise InputError("the sentence needs one root, and every other head must be a word of it")
    dependents: list[list[int]] = [[] for _ in range(count + 1)]
    for word, head in enumerate(sentence.heads, 1):
        dependents[head].append(word)
    order: list[str | int] = []
    to_do: list[str | int] = [-dependents[0][0]]  # a negative number stands for a whole subtree
    while to_do:
        item = to_do.pop()
        if isinstance(item, str) or item > 0:
            order.append(item)
            continue
        head = -item
        left = [word for word in dependents[head] if word < head]
        right = [word for word in dependents[head] if word > head]
        subtree: list[str | int] = []
        for word in left:
            subtree += [OPEN, -word]
        subtree += [OPEN] * len(right)
        subtree.append(head)
        for word in right:
            subtree += [-word, CLOSE]
        subtree += [CLOSE] * len(left)
        to_do += reversed(subtree)
    if len(order) != 3 * count - 2:  # the words, and two brackets for each join
        raise InputError("the sentence's heads form a circle")
    return order


def as_syntax(sentence: Sentence) -> Syntax:
    """Its heads have been checked."""
    spans = sentence.spans or [(0, 0)] * len(sentence.words)
    parents = tuple(head - 1 for head in sentence.heads)
    relations = tuple(relation or "_" for relation in sentence.relations)
    return Syntax(tuple(map(leaf, sentence.words)), relations, parents, tuple(spans))


def joined(sentence: Sentence) -> tuple[Tree, Syntax]:
    """The binary tree of `binary_order`, and where each word's subtree ends in it."""
    order = [item for item in binary_order(sentence) if item != OPEN]
    syntax = as_syntax(sentence)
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
