"""Decides which nodes of a forest share each call of the cell."""

import itertools
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from engine.errors import InputError
from engine.trees.forest import Forest, Ints, stable_order

ScheduleName = Literal["sequential", "stack", "level"]
SCHEDULES: tuple[str, ...] = get_args(ScheduleName)


@dataclass(frozen=True)
class Schedule:
    """Rows of one buffer of vectors: first the leaves, then each call's results side by side."""

    words: Ints  # the word of each leaf row
    children: Ints  # (inner rows, 2): the rows that each is made from
    bounds: list[int]  # call k fills inner rows bounds[k] to bounds[k + 1]
    rows: Ints  # the row of each node of the forest
    roots: Ints  # the row of each tree

    @property
    def calls(self) -> list[tuple[int, int]]:
        """List the (start, stop) of each call, among the inner rows."""
        return list(itertools.pairwise(self.bounds))

    def with_separate_leaves(self) -> "Schedule":
        """Adapt the schedule to a table that has a row for each leaf, not for each word."""
        return replace(self, words=np.arange(len(self.words)))


def check_schedule(name: str) -> None:
    if name not in SCHEDULES:
        raise InputError(f"unknown schedule {name!r}; choose from {', '.join(SCHEDULES)}")


def _heights(forest: Forest, inner: Ints) -> Ints:
    """Find each node's height: 0 for a leaf, and for a parent one more than its taller child's."""
    heights = [0] * len(forest.words)  # a list, which a Python loop reads faster than an array
    for node, left in zip(inner.tolist(), forest.left[inner].tolist(), strict=True):
        left_height = heights[left]
        right_height = heights[node - 1]
        # Quicker than calling max(), in a loop over every node of the batch.
        heights[node] = 1 + (left_height if left_height > right_height else right_height)
    return np.fromiter(heights, np.int64, len(heights))


def _shared_heights(forest: Forest, inner: Ints) -> tuple[Ints, Ints]:
    """Find each node's representative, which stands for all equal subtrees, and their heights.

    Two leaves are equal if their words are, and two inner nodes if their children are.
    """
    n_nodes = len(forest.words)
    # One entry is spare: inner nodes, whose word is -1, write to the last.
    leaf_of_word = np.zeros(forest.words.max(initial=0) + 2, np.int64)
    leaf_of_word[forest.words] = np.arange(n_nodes)
    representatives = leaf_of_word[forest.words].tolist()  # the loop fills in inner nodes
    heights = [0] * n_nodes
    node_of_children: dict[int, int] = {}
    for node, left_child in zip(inner.tolist(), forest.left[inner].tolist(), strict=True):
        left = representatives[left_child]
        right = representatives[node - 1]
        children = left * n_nodes + right  # the pair as one number, which hashes faster
        representative = node_of_children.setdefault(children, node)
        representatives[node] = representative
        if representative == node:
            left_height = heights[left]
            right_height = heights[right]
            heights[node] = 1 + (left_height if left_height > right_height else right_height)
    return np.fromiter(representatives, np.int64, n_nodes), np.fromiter(heights, np.int64, n_nodes)


def plan(forest: Forest, name: str = "level", share: bool = False) -> Schedule:
    """Group the nodes into calls. With `share`, "level" computes equal subtrees once.

    That needs a deterministic cell.
    """
    check_schedule(name)
    nodes = np.arange(len(forest.words))
    is_inner = forest.words < 0

    # Give each node a time. The inner nodes of one time share a call.
    representatives = nodes
    if name == "sequential":
        times = nodes
    elif name == "stack":  # in lock step, every tree makes its n-th node at time n
        times = forest.positions
    elif share:
        representatives, times = _shared_heights(forest, nodes[is_inner])
    else:
        times = _heights(forest, nodes[is_inner])

    # Only representatives get a row: first the leaves, then the inner nodes in order of time.
    is_computed = representatives == nodes
    leaves = nodes[is_computed & ~is_inner]
    inner = nodes[is_computed & is_inner]
    inner = inner[stable_order(times[inner])]
    node_of_row = np.concatenate([leaves, inner])
    rows = np.empty_like(nodes)
    rows[node_of_row] = np.arange(len(node_of_row))
    rows = rows[representatives]  # (nodes,): equal subtrees have the same row

    left_rows = rows[forest.left[inner]]
    right_rows = rows[inner - 1]
    call_starts = np.flatnonzero(np.diff(times[inner], prepend=-1))  # wherever the time changes
    return Schedule(
        words=forest.words[leaves],
        children=np.stack([left_rows, right_rows], 1),
        bounds=[*call_starts.tolist(), len(inner)],
        rows=rows,
        roots=rows[forest.roots],
    )
