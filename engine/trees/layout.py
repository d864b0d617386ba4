"""Where each node of a tree is drawn."""

import numpy as np

from engine.trees.tree import Tree


def layout(tree: Tree) -> np.ndarray:
    """(nodes, 2): leaves at x = 0, 1, 2 and y = 0; a parent midway above its children."""
    across, leaves = [0.0] * len(tree), 0
    for node, word in enumerate(tree.words):
        if word is None:
            across[node] = sum(across[child] for child in tree.children(node)) / 2
        else:
            across[node], leaves = leaves, leaves + 1
    return np.array([across, tree.heights]).T
