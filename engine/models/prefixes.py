"""A batch of sequences laid out by time, for encoders that read from left to right."""

from typing import NamedTuple

import numpy as np

from engine.models.batch import Batch
from engine.trees.forest import Ints


class Step(NamedTuple):
    """Holds a row for each prefix of this length. Sequences that have ended have no row."""

    ids: Ints  # the last token of each
    earlier_rows: Ints  # in the step before: the same prefix without that token
    positions: Ints  # of that token, counting through the batch


class Prefixes(NamedTuple):
    steps: list[Step]
    rows: Ints  # for each position: its row, counting through the steps
    ends: Ints  # the last position of each sequence

    def rows_at(self, positions: Ints | None) -> Ints:
        """Find the rows of these positions or, by default, of the end of each sequence."""
        return self.rows[self.ends if positions is None else positions]


def by_time(batch: Batch, share: bool) -> Prefixes:
    """Lay a batch out as a step for each time. With `share`, equal prefixes get one row."""
    starts = batch.starts
    id_count = int(batch.ids.max()) + 1
    sequences = np.arange(len(starts))
    row_of_sequence = np.zeros_like(sequences) if share else sequences.copy()
    rows = np.zeros(len(batch.ids), np.int64)
    steps = []
    rows_so_far = 0
    for time in range(batch.lengths.max()):
        sequences = sequences[batch.lengths[sequences] > time]
        positions = starts[sequences] + time
        earlier_rows = row_of_sequence[sequences]
        prefixes = earlier_rows * id_count + batch.ids[positions]  # one number for each
        _, firsts, row_in_step = np.unique(prefixes, return_index=True, return_inverse=True)
        ids = batch.ids[positions[firsts]].astype(np.int64)
        steps.append(Step(ids, earlier_rows[firsts], positions[firsts]))
        row_of_sequence[sequences] = row_in_step
        rows[positions] = rows_so_far + row_in_step
        rows_so_far += len(firsts)
    return Prefixes(steps, rows, starts + batch.lengths - 1)
