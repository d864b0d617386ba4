"""How far a tree that a model found agrees with the true one.

Both are compared as spans of words. Only whole parts of the true tree count, such as subformulas,
since `( ( a or ) b )` is as good a way to build one as `( a ( or b ) )`.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from engine.trees.tree import Span, Tree, covering


class Agreement(NamedTuple):
    """Lists of nodes. A single word and the whole input cannot be got wrong, and are left out."""

    found: list[int]  # of the true tree: the model has a node with the same words
    missed: list[int]  # of the true tree: it has none
    crossing: list[int]  # of the model's tree: it overlaps a true part, and neither holds the other


def f1(found: int, missed: int, crossing: int) -> float | None:
    """Return the harmonic mean of precision and recall, or None if there was nothing to find."""
    if found + missed == 0:
        return None
    return 2 * found / (2 * found + missed + crossing)


def without_leaves(tree: Tree, unwanted: Collection[str]) -> Tree:
    """Take these words out of the tree. A node that is left with one child becomes that child."""
    words: list[str | None] = []
    has_words: list[bool] = []  # a stack, with an entry for each finished subtree
    for word in tree.words:
        if word is not None:
            has_words.append(word not in unwanted)
            if has_words[-1]:
                words.append(word)
            continue
        right = has_words.pop()
        left = has_words.pop()
        has_words.append(left or right)
        if left and right:
            words.append(None)
    return Tree(tuple(words))


def word_spans(tree: Tree, ignored: Collection[str] = ()) -> list[Span]:
    """Give each node's first word, and the one after its last."""
    spans: list[Span] = []
    words = 0
    for node, word in enumerate(tree.words):
        if word is None:
            start, _ = spans[tree.first[node]]
        else:
            start = words
            if word not in ignored:
                words += 1
        spans.append((start, words))
    return spans


def compare(
    own: Tree, true: Tree, is_whole: Callable[[Tree, int], bool], ignored: Collection[str]
) -> Agreement:
    """`ignored` are leaves of the model's `own` tree that the `true` one does not have."""
    true_spans = word_spans(true)
    found_spans = word_spans(own, ignored)
    parts = [node for node in true.inner if node != true.root and is_whole(true, node)]
    made = set(found_spans)
    found = [node for node in parts if true_spans[node] in made]
    missed = [node for node in parts if true_spans[node] not in made]
    _, words = true_spans[true.root]
    crossing = _crossing(own, found_spans, [true_spans[node] for node in parts], words)
    return Agreement(found, missed, crossing)


def _crossing(own: Tree, found_spans: list[Span], parts: list[Span], words: int) -> list[int]:
    """Find the nodes of `own` that cross one of the true `parts`, found in linear time."""
    # For each gap between words: how far the parts that start or stop there reach, each way.
    reach = [(gap, gap) for gap in range(words + 1)]
    for start, stop in parts:
        reach[start] = covering(reach[start], (start, stop))
        reach[stop] = covering(reach[stop], (start, stop))

    # A node crosses a part if one of the gaps inside it reaches beyond it.
    reach_of_node = list(found_spans)
    crossing = []
    for node in own.inner:
        left, right = own.children(node)
        start, stop = found_spans[node]
        gap = found_spans[right][0]
        reach_of_node[node] = covering(reach_of_node[left], reach_of_node[right])
        joins_words = start < gap < stop  # or else one child is ignored, and the span is not new
        if joins_words:
            reach_of_node[node] = covering(reach_of_node[node], reach[gap])
            if reach_of_node[node] != (start, stop):
                crossing.append(node)
    return crossing
