"""The index work for `fused`: where each vector and each of its projections lies.

The rows come in blocks: the different words, and then the results of each call. Inside a block
they are sorted by the sides on which they stand, so that either side's are one slice:

    | left only | both | right only | neither |
"""

from typing import NamedTuple

import numpy as np

from engine.trees.forest import Ints, inverse_permutation, stable_order
from engine.trees.indexes import Indexes
from engine.trees.schedule import Schedule

LEFT, RIGHT = SIDES = 0, 1
_PLACE_IN_BLOCK = np.array([[3, 2], [0, 1]])  # by [is a left child, is a right child]


class Layout(NamedTuple):
    """Its indexes are these, in this order.

    words        of the first block
    wanted       rows
    pairs        (inner * 2,): node by node, the two projections that add up to its z
    projected    two, for the sides: the row behind each projection. The left ones come first
    terms        two, for the sides, each (inner,): the projections of `pairs` again
    children     likewise: the rows behind those
    """

    indexes: Indexes
    block_sizes: list[int]
    spans: list[tuple[slice, slice]]  # for each block and side: its rows that stand there
    span_sizes: list[int]  # the left ones of all the blocks, and then the right ones


def lay_out(schedule: Schedule, wanted: Ints) -> Layout:
    # Equal words share a row, even if the schedule keeps them apart.
    words, word_of_leaf = np.unique(schedule.words, return_inverse=True)
    n_words = len(words)
    n_rows = n_words + len(schedule.children)
    merged_row = np.concatenate([word_of_leaf, np.arange(n_words, n_rows)])
    children = merged_row[schedule.children.T]  # (sides, inner)

    # Sort the rows inside each block.
    is_child = np.zeros((2, n_rows), np.int64)  # (sides, rows)
    is_child[LEFT, children[LEFT]] = 1
    is_child[RIGHT, children[RIGHT]] = 1
    block_sizes = [n_words, *(stop - start for start, stop in schedule.calls)]
    block_of_row = np.repeat(np.arange(len(block_sizes)), block_sizes)
    keys = 4 * block_of_row + _PLACE_IN_BLOCK[is_child[LEFT], is_child[RIGHT]]
    order = stable_order(keys)
    sorted_row = inverse_permutation(order)
    inner_order = order[n_words:] - n_words  # the same order, counting only the inner rows
    children = sorted_row[children[:, inner_order]]
    is_child = is_child[:, order]

    # Number the projections: all the left ones, and then all the right ones.
    projection_of_row = np.cumsum(is_child).reshape(2, n_rows) - 1  # (sides, rows)
    terms = np.stack([projection_of_row[side, children[side]] for side in SIDES])
    projected = [np.flatnonzero(is_child[side]) for side in SIDES]
    wanted = sorted_row[merged_row[wanted]]
    indexes = words[order[:n_words]], wanted, terms.T.ravel(), *projected, *terms, *children

    counts = np.bincount(keys, minlength=4 * len(block_sizes)).reshape(-1, 4)  # (blocks, places)
    spans = [
        (slice(0, left_only + both), slice(left_only, left_only + both + right_only))
        for left_only, both, right_only, _ in counts.tolist()
    ]
    span_sizes = [span[side].stop - span[side].start for side in SIDES for span in spans]
    return Layout(Indexes.of(indexes), block_sizes, spans, span_sizes)
