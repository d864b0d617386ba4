"""For `executor.run`: which results each call of the cell reads, and from where.

A *source* is a block of vectors. Source 0 is the leaves, and source k + 1 is the result of call k.
As soon as a source exists it is cut into *parcels*, one for each later call that reads from it.
A call joins its parcels, and sorts their rows into its left children and then its right ones.
"""

from dataclasses import dataclass

import numpy as np

from engine.trees.forest import Ints
from engine.trees.schedule import Schedule


@dataclass(frozen=True)
class Routes:
    outgoing: Ints  # (reads,): source by source, the rows of its own that it sends
    outgoing_bounds: list[int]  # source s has outgoing[bounds[s] : bounds[s + 1]]
    parcel_sizes: list[dict[int, int]]  # for each source, {call that reads it: number of rows}
    arrangement: Ints  # (reads,): call by call, where each child is in its joined parcels


def find_routes(schedule: Schedule) -> Routes:
    bounds = np.array(schedule.bounds)
    n_calls = len(bounds) - 1
    n_sources = n_calls + 1

    # Every inner node makes two reads. List them call by call; in a call, lefts before rights.
    call_of_node = np.repeat(np.arange(n_calls), np.diff(bounds))  # (inner,)
    lefts_then_rights = schedule.children.T.ravel()  # (inner, 2) -> (reads,)
    by_call = np.argsort(np.tile(call_of_node, 2), kind="stable")
    row_of_read = lefts_then_rights[by_call]
    call_of_read = np.repeat(call_of_node, 2)

    # Find the source that holds each row.
    source_starts = np.concatenate([[0], len(schedule.words) + bounds[:-1]])  # (sources,)
    source_of_read = np.searchsorted(source_starts, row_of_read, side="right") - 1
    row_in_source = row_of_read - source_starts[source_of_read]

    # Sending: the same reads, source by source. A stable sort keeps each parcel together.
    by_source = np.argsort(source_of_read, kind="stable")
    outgoing = row_in_source[by_source]
    outgoing_bounds = np.searchsorted(source_of_read[by_source], np.arange(n_sources + 1))

    # A parcel is all the reads of one (source, call), which we count as one number.
    pairs, sizes = np.unique(source_of_read * n_calls + call_of_read, return_counts=True)
    parcel_sizes: list[dict[int, int]] = [{} for _ in range(n_sources)]
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        source, call = divmod(pair, n_calls)
        parcel_sizes[source][call] = size

    # Receiving: a call's parcels arrive in the order of their sources.
    by_arrival = np.lexsort((source_of_read, call_of_read))  # by call, then by source
    arrival_of_read = np.argsort(by_arrival)  # the inverse permutation
    first_read_of_call = 2 * bounds[call_of_read]
    arrangement = arrival_of_read - first_read_of_call

    return Routes(outgoing, outgoing_bounds.tolist(), parcel_sizes, arrangement)
