"""One tree. A node's post-order index is its step, its row of vectors and its identity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

OPEN, CLOSE = "(", ")"
Span = tuple[int, int]


def covering(first: Span, second: Span) -> Span:
    """Return the shortest span that includes both."""
    return min(first[0], second[0]), max(first[1], second[1])


def first_leaves(is_leaf: Iterable[bool]) -> list[int]:
    """Find each node's leftmost leaf, for binary trees in post-order."""
    first: list[int] = []
    for node, leaf in enumerate(is_leaf):
        if leaf:
            first.append(node)
        else:
            left_child = first[node - 1] - 1  # just before the right child's subtree
            first.append(first[left_child])
    return first


@dataclass(frozen=True)
class Tree:
    """`words` is the tree in post-order: a word for each leaf, None for each inner node."""

    words: tuple[str | None, ...]
    spans: tuple[Span, ...] = ()  # of each node in the typed text, where there is one

    @classmethod
    def from_tokens(cls, tokens: Iterable[str]) -> "Tree":
        """Build a tree from bracketed tokens that are known to be well formed."""
        return cls(tuple(None if t == CLOSE else t for t in tokens if t != OPEN))

    def __len__(self) -> int:
        return len(self.words)

    def __str__(self) -> str:
        return " ".join(self.tokens)

    @property
    def root(self) -> int:
        return len(self.words) - 1

    def is_leaf(self, node: int) -> bool:
        return self.words[node] is not None

    @cached_property
    def first(self) -> list[int]:
        """List each node's leftmost leaf. Its subtree is the nodes from there to itself."""
        return first_leaves(word is not None for word in self.words)

    def children(self, node: int) -> tuple[int, int]:
        right = node - 1
        left = self.first[right] - 1  # just before the right child's subtree
        return left, right

    @cached_property
    def inner(self) -> list[int]:
        return [node for node, word in enumerate(self.words) if word is None]

    @cached_property
    def parents(self) -> list[int]:
        """List each node's parent. The root's is -1."""
        parents = [-1] * len(self)
        for node in self.inner:
            left, right = self.children(node)
            parents[left] = parents[right] = node
        return parents

    @cached_property
    def heights(self) -> list[int]:
        heights = [0] * len(self)
        for node in self.inner:
            left, right = self.children(node)
            heights[node] = 1 + max(heights[left], heights[right])
        return heights

    @cached_property
    def token_nodes(self) -> list[int]:
        """List the node of each bracketed token. Both brackets of an inner node name it."""
        opened_before: list[list[int]] = [[] for _ in self.words]  # each leaf, outermost first
        for node in reversed(self.inner):
            opened_before[self.first[node]].append(node)
        token_nodes = []
        for node in range(len(self)):
            token_nodes.extend(opened_before[node])
            token_nodes.append(node)  # a word or a closing bracket
        return token_nodes

    @cached_property
    def token_spans(self) -> list[Span]:
        """List each node's range of tokens, as (start, stop)."""
        starts: dict[int, int] = {}
        stops: dict[int, int] = {}
        for position, node in enumerate(self.token_nodes):
            starts.setdefault(node, position)
            stops[node] = position + 1
        return [(starts[node], stops[node]) for node in range(len(self))]

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        tokens = [CLOSE] * len(self.token_nodes)
        for word, (start, _) in zip(self.words, self.token_spans, strict=True):
            tokens[start] = OPEN if word is None else word
        return tuple(tokens)

    def subtree(self, node: int) -> "Tree":
        return Tree(self.words[self.first[node] : node + 1])

    def replace(self, node: int, words: Sequence[str | None]) -> "Tree":
        """Return this tree with the subtree at `node` exchanged for one given in post-order."""
        before = self.words[: self.first[node]]
        after = self.words[node + 1 :]
        return Tree((*before, *words, *after))

    def stack_after(self, steps: int) -> list[int]:
        """List the nodes on the stack, bottom first, once `steps` of them have been made."""
        stack = []
        node = steps - 1
        while node >= 0:
            stack.append(node)
            node = self.first[node] - 1  # below it lies what was made just before its subtree
        return stack[::-1]

    def node_at(self, character: int) -> int | None:
        """Find the smallest node whose typed text includes this character."""
        lengths = {
            node: stop - start
            for node, (start, stop) in enumerate(self.spans)
            if start <= character < stop
        }
        if not lengths:
            return None
        shortest = min(lengths.values())
        # Of nodes with the same text, take the outermost, which is the last.
        return max(node for node, length in lengths.items() if length == shortest)
