"""What a head would score against a tree if it knew only how far apart two tokens are.

Most of a token's subtree lies near it. So a head that looks at its neighbours keeps far more weight
inside subtrees than an even spread does, and yet knows nothing of the tree.
"""

from collections.abc import Sequence

import numpy as np


def by_distance_alone(weights: np.ndarray) -> np.ndarray:
    """Give each cell of a (query, key) map the mean weight at its offset; rows keep their sums."""
    positions = np.arange(len(weights))
    offsets = positions - positions[:, None] + len(weights) - 1  # (query, key), from 0
    means = np.bincount(offsets.ravel(), weights.ravel()) / np.bincount(offsets.ravel())
    smoothed = means[offsets]
    return smoothed * (weights.sum(1) / smoothed.sum(1).clip(min=1e-30))[:, None]


def arcs_between_neighbours(heads: Sequence[int]) -> int:
    """Count the dependency arcs that a head follows by always looking at the next word."""
    return sum(head >= 0 and abs(head - word) == 1 for word, head in enumerate(heads))
