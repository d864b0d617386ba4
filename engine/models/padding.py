"""A batch of sequences padded in groups of similar length, for encoders that read all at once."""

from typing import NamedTuple

import numpy as np

from engine.models.batch import PADDING_ID, Batch
from engine.trees.forest import Ints

_GROUP_COST = 250  # another group costs about as much as this many tokens of padding
_ROWS_AHEAD = 30  # the padding of at most so many later rows counts towards a new group
_MAX_SCORES = 2**21  # bounds the memory of one group's attention maps


class Group(NamedTuple):
    ids: Ints  # (rows, time)
    positions: Ints  # as ids: counting through the batch, and -1 at padding


class Padded(NamedTuple):
    """A *flat index* counts through all the groups, row by row, padding included."""

    groups: list[Group]
    starts: Ints  # the flat index at which each sequence of the batch starts
    batch: Batch

    def flat_indexes(self, positions: Ints | None) -> Ints:
        """Find the flat indexes of these positions or, by default, of each sequence's last."""
        lengths = self.batch.lengths
        if positions is None:
            return self.starts + lengths - 1
        ends = np.cumsum(lengths)
        sequences = np.searchsorted(ends, positions, side="right")
        times = positions - (ends - lengths)[sequences]
        return self.starts[sequences] + times


def _representatives(batch: Batch) -> Ints:
    """For each sequence, choose one that stands for all those equal to it."""
    keys = [ids.tobytes() for ids in np.split(batch.ids, batch.starts[1:])]
    sequence_of_key = {key: sequence for sequence, key in enumerate(keys)}
    return np.array([sequence_of_key[key] for key in keys])


def _group_starts(lengths: list[int]) -> list[int]:
    """Start a new group wherever padding would cost too much. `lengths` come longest first."""
    starts = [0]
    for row, length in enumerate(lengths):
        longest = lengths[starts[-1]]
        padding = (longest - length) * min(len(lengths) - row, _ROWS_AHEAD)
        scores = (row - starts[-1]) * longest**2
        if padding > _GROUP_COST or scores > _MAX_SCORES:
            starts.append(row)
    return starts


def pad_in_groups(batch: Batch, share: bool) -> Padded:
    """Pad the batch in groups of similar length. With `share`, equal sequences get one row."""
    representatives = _representatives(batch) if share else np.arange(len(batch.lengths))
    computed = np.array(list(dict.fromkeys(representatives.tolist())))
    longest_first = computed[np.argsort(-batch.lengths[computed], kind="stable")]
    cuts = _group_starts(batch.lengths[longest_first].tolist())[1:]
    groups = []
    starts = np.zeros_like(representatives)
    size_so_far = 0
    for sequences in np.split(longest_first, cuts):
        positions = batch.places(sequences)
        ids = np.where(positions >= 0, batch.ids[positions], PADDING_ID)
        groups.append(Group(ids, positions))
        rows, time = ids.shape
        starts[sequences] = size_so_far + time * np.arange(rows)
        size_so_far += ids.size
    return Padded(groups, starts[representatives], batch)
