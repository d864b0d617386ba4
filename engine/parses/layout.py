"""Where each node of a tree is drawn."""

from collections.abc import Sequence

import numpy as np

from engine.trees.forest import Ints


def place_nodes(parents: Sequence[int]) -> tuple[np.ndarray, Ints]:
    """For a tree in post-order: (nodes, 2) places, and each node's leftmost leaf.

    Leaves are at x = 0, 1, 2 and y = 0, and a parent is midway above its outermost children.
    """
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]  # the root's list is last
    x = [0.0] * len(parents)
    y = [0] * len(parents)
    first = list(range(len(parents)))
    leaves_so_far = 0
    for node, parent in enumerate(parents):
        children[parent].append(node)
        below = children[node]
        if below:
            x[node] = (x[below[0]] + x[below[-1]]) / 2
            y[node] = 1 + max(y[child] for child in below)
            first[node] = first[below[0]]
        else:
            x[node] = leaves_so_far
            leaves_so_far += 1
    return np.array([x, y]).T, np.array(first)
