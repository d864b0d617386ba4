"""Sequences merged where they begin alike, so that a causal model reads each beginning once.

    the cat sleeps        the ─ cat ─ sleeps
    the cat sleep    →            └── sleep

The nodes run as one sequence. A node's position is its depth, and it sees only its ancestors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass
class PrefixTree:
    """`ids`, `depths` and `parents` have an entry for each node. A root's parent is -1."""

    ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # each sequence's nodes, by number

    def visible(self) -> np.ndarray:
        """Return a (query, key) mask, which is true for the node itself and its ancestors."""
        visible = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                visible[node] |= visible[parent]
        return visible


def shared_length(a: Sequence[object], b: Sequence[object]) -> int:
    """Count the items with which both sequences begin."""
    differing = (at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


def prefix_trees(sequences: Sequence[Sequence[int]], max_nodes: int) -> Iterator[PrefixTree]:
    """Merge the sequences into trees. Only a longer sequence makes one of over `max_nodes`."""
    tree = PrefixTree()
    previous: Sequence[int] = ()
    path: list[int] = []
    # In sorted order, a sequence shares most with the one before it.
    for number in sorted(range(len(sequences)), key=lambda number: tuple(sequences[number])):
        ids = sequences[number]
        shared = shared_length(previous, ids)
        if tree.paths and shared < len(ids) and len(tree.ids) + len(ids) - shared > max_nodes:
            yield tree
            tree, shared = PrefixTree(), 0
        path = path[:shared]
        for depth in range(shared, len(ids)):
            tree.parents.append(path[-1] if path else -1)
            path.append(len(tree.ids))
            tree.ids.append(ids[depth])
            tree.depths.append(depth)
        tree.paths[number] = path
        previous = ids
    if tree.paths:
        yield tree
