"""Which positions of a side each subtree of the typed parse covers."""

import numpy as np

from engine.inference.trace import Side
from engine.trees.forest import Ints


def subtree_extents(side: Side) -> Ints:
    """(nodes, 2): the start and stop of each subtree's positions. A character is its own."""
    tree = side.typed_parse
    nodes = side.nodes
    positions = np.arange(len(side))
    if tree is None:
        return np.stack([positions, positions + 1], 1)
    starts = np.full(len(tree), len(side))
    stops = np.zeros(len(tree), int)
    np.minimum.at(starts, nodes, positions)
    np.maximum.at(stops, nodes, positions + 1)
    for node in tree.inner:  # children first; the model may read neither of the node's brackets
        left, right = tree.children(node)
        starts[node] = min(starts[node], starts[left])
        stops[node] = max(stops[node], stops[right])
    return np.stack([starts, stops], 1)
