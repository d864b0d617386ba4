"""For `fused.run`: where each vector and each of its projections is kept.

The buffer's rows come in blocks: the different words, and then the results of each call. Inside a
block they are sorted by the sides on which they stand, so that either side's are one slice:

    | left only | both | right only | neither |
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.trees.forest import Ints, inverse_permutation, stable_order
from engine.trees.schedule import Schedule

LEFT, RIGHT = SIDES = 0, 1
_PLACE_IN_BLOCK = np.array([[3, 2], [0, 1]])  # by [is a left child, is a right child]


class Span(NamedTuple):
    """The rows of one block that stand on this side, and where their projections go."""

    side: int
    rows: slice
    targets: slice


@dataclass(frozen=True)
class Layout:
    block_sizes: list[int]
    words: Ints  # of the first block
    wanted: Ints  # rows of the buffer
    children: Ints  # (sides, inner): rows of the buffer
    terms: Ints  # (sides, inner): the projections of those rows, which add up to each z
    projected: list[Ints]  # for each side, the row behind each projection; the left ones come first
    spans: list[list[Span]]  # for each block


def _spans(counts: Ints) -> list[list[Span]]:
    """From the (blocks, 4) numbers of rows in each place of each block."""
    spans = []
    first_row = 0
    next_target = [0, int(counts[:, :2].sum())]  # for each side
    for left_only, both, right_only, neither in counts.tolist():
        of_block = []
        for side, start, size in (
            (LEFT, first_row, left_only + both),
            (RIGHT, first_row + left_only, both + right_only),
        ):
            if size:
                targets = slice(next_target[side], next_target[side] + size)
                of_block.append(Span(side, slice(start, start + size), targets))
                next_target[side] += size
        spans.append(of_block)
        first_row += left_only + both + right_only + neither
    return spans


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
    counts = np.bincount(keys, minlength=4 * len(block_sizes)).reshape(-1, 4)  # (blocks, places)
    return Layout(
        block_sizes=block_sizes,
        words=words[order[:n_words]],
        wanted=sorted_row[merged_row[wanted]],
        children=children,
        terms=np.stack([projection_of_row[side, children[side]] for side in SIDES]),
        projected=[np.flatnonzero(is_child[side]) for side in SIDES],
        spans=_spans(counts),
    )
