"""Where each node of a tree is drawn."""

import numpy as np

from engine.trees.tree import Tree


def layout(tree: Tree) -> np.ndarray:
    """(nodes, 2): leaves at x = 0, 1, 2 and y = 0; a parent midway above its children."""
    x = [0.0] * len(tree)
    leaves_so_far = 0
    for node in range(len(tree)):
        if tree.is_leaf(node):
            x[node] = leaves_so_far
            leaves_so_far += 1
        else:
            left, right = tree.children(node)
            x[node] = (x[left] + x[right]) / 2
    return np.array([x, tree.heights]).T
