"""Sequences of many lengths as a few padded matrices."""

from typing import NamedTuple

import numpy as np

from engine.data.batch import PADDING_ID, Batch
from engine.trees.forest import Ints

_GROUP_COST = 250  # another group costs about as much as this many tokens of padding
_ROWS_AHEAD = 30  # that are counted when the padding is weighed
_GROUP_CELLS = 2**21  # bounds the memory of one group's attention maps


class Group(NamedTuple):
    ids: Ints  # (rows, time)
    positions: Ints  # as ids: counting through the batch, and -1 at padding


class Padded(NamedTuple):
    """Laid end to end and flattened, the groups make one long column of cells."""

    groups: list[Group]
    first_cells: Ints  # of each sequence of the batch
    batch: Batch

    def cells(self, positions: Ints | None) -> Ints:
        """Where these positions are; by default, the last of each sequence."""
        lengths = self.batch.lengths
        if positions is None:
            return self.first_cells + lengths - 1
        ends = np.cumsum(lengths)
        sequences = np.searchsorted(ends, positions, side="right")
        times = positions - (ends - lengths)[sequences]
        return self.first_cells[sequences] + times


def _twins(batch: Batch) -> Ints:
    """For each sequence, one that stands for all those equal to it."""
    keys = [ids.tobytes() for ids in np.split(batch.ids, batch.starts[1:])]
    twin_of_key = {key: sequence for sequence, key in enumerate(keys)}
    return np.array([twin_of_key[key] for key in keys])


def _group_starts(lengths: list[int]) -> list[int]:
    """`lengths` fall. A new group starts where padding to the longest would cost too much."""
    starts = [0]
    for row, length in enumerate(lengths):
        longest = lengths[starts[-1]]
        padding = (longest - length) * min(len(lengths) - row, _ROWS_AHEAD)
        cells = (row - starts[-1]) * longest**2
        if padding > _GROUP_COST or cells > _GROUP_CELLS:
            starts.append(row)
    return starts


def pad_in_groups(batch: Batch, share: bool) -> Padded:
    """With `share`, equal sequences get one row."""
    twins = _twins(batch) if share else np.arange(len(batch.lengths))
    computed = np.array(list(dict.fromkeys(twins.tolist())))
    longest_first = computed[np.argsort(-batch.lengths[computed], kind="stable")]
    cuts = _group_starts(batch.lengths[longest_first].tolist())[1:]
    groups = []
    first_cells = np.zeros_like(twins)
    cells_so_far = 0
    for sequences in np.split(longest_first, cuts):
        positions = batch.places(sequences)
        ids = np.where(positions >= 0, batch.ids[positions], PADDING_ID)
        groups.append(Group(ids, positions))
        rows, time = ids.shape
        first_cells[sequences] = cells_so_far + time * np.arange(rows)
        cells_so_far += ids.size
    return Padded(groups, first_cells[twins], batch)
