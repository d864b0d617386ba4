"""What a model is given."""

from dataclasses import dataclass, field

import numpy as np

from engine.trees.forest import Ints

OPEN_ID, CLOSE_ID, PADDING_ID, UNKNOWN_ID = range(4)
FIRST_WORD_ID = 4


@dataclass(frozen=True)
class Batch:
    """Sequences of ids, end to end. The two sides of a pair are neighbours."""

    ids: Ints
    lengths: Ints
    labels: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    node_labels: Ints | None = None  # for each node of the forest; -1 where there is none

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def padded(self, sequences: Ints) -> Ints:
        """These sequences as the rows of a matrix."""
        lengths = self.lengths[sequences, None]
        places = np.arange(lengths.max())
        picked = self.ids[self.starts[sequences, None] + np.minimum(places, lengths - 1)]
        return np.where(places < lengths, picked, PADDING_ID)
