"""For `executor.run`: which results each call of the cell reads, and from where.

A *source* is a block of vectors: source 0 is the table of words, and k + 1 is the result of call k.
The *readers* are the calls, and after them whoever wants the results. As soon as a source exists
it is cut into *parcels*, one for each reader of it. A reader joins its parcels and sorts their
rows; a call puts its left children first, and then its right ones.
"""

from dataclasses import dataclass

import numpy as np

from engine.trees.forest import Ints, inverse_permutation, stable_order
from engine.trees.schedule import Schedule


@dataclass(frozen=True)
class Routes:
    outgoing: Ints  # (reads,): source by source, the rows of its own that it sends
    outgoing_sizes: list[int]  # for each source
    parcel_sizes: list[dict[int, int]]  # for each source, {reader: number of rows}
    arrangement: Ints  # (reads,): reader by reader, where each row is in its joined parcels
    arrangement_sizes: list[int]  # for each reader


def find_routes(schedule: Schedule, wanted: Ints) -> Routes:
    bounds = np.array(schedule.bounds)
    n_calls = len(bounds) - 1
    n_sources = n_readers = n_calls + 1

    # Every inner node makes two reads. List them call by call; in a call, lefts before rights.
    call_of_node = np.repeat(np.arange(n_calls), np.diff(bounds))  # (inner,)
    lefts_then_rights = schedule.children.T.ravel()  # (inner, 2) -> (2 * inner,)
    by_call = np.argsort(np.tile(call_of_node, 2), kind="stable")
    row_of_read = np.concatenate([lefts_then_rights[by_call], wanted])
    reads_of_reader = np.append(2 * np.diff(bounds), len(wanted))
    reader_of_read = np.repeat(np.arange(n_readers), reads_of_reader)

    # Find the source that holds each row, and its place there.
    source_of_row = np.concatenate([np.zeros_like(schedule.words), call_of_node + 1])
    place_in_call = np.arange(len(call_of_node)) - bounds[call_of_node]
    place_of_row = np.concatenate([schedule.words, place_in_call])
    source_of_read = source_of_row[row_of_read]

    # Sending: the same reads, source by source. A stable sort keeps each parcel together.
    by_source = stable_order(source_of_read)
    outgoing = place_of_row[row_of_read[by_source]]
    outgoing_sizes = np.bincount(source_of_read, minlength=n_sources)

    # A parcel is all the reads of one (source, reader), which we count as one number.
    pairs, sizes = np.unique(source_of_read * n_readers + reader_of_read, return_counts=True)
    parcel_sizes: list[dict[int, int]] = [{} for _ in range(n_sources)]
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        source, reader = divmod(pair, n_readers)
        parcel_sizes[source][reader] = size

    # Receiving: a reader's parcels arrive in the order of their sources.
    by_arrival = by_source[stable_order(reader_of_read[by_source])]
    arrival_of_read = inverse_permutation(by_arrival)
    arrangement = arrival_of_read - 2 * bounds[reader_of_read]  # from the reader's first read

    return Routes(
        outgoing, outgoing_sizes.tolist(), parcel_sizes, arrangement, reads_of_reader.tolist()
    )
