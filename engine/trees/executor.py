"""Runs a cell over any schedule, in time and memory linear in its nodes.

Writing into one buffer under an autograd would copy the whole buffer's gradient at each call.
`run` avoids that for any cell by handing each call only the rows that it reads. `fused.run` keeps
the one buffer and brings its own backward pass, for cells that supply their derivative.

A *source* is a block of vectors: source 0 is the table of words, and k + 1 is the result of call k.
The *readers* are the calls, and after them whoever wants the results. As soon as a source exists
it is cut into chunks, one for each reader of it. A reader joins its chunks and sorts their
rows; a call puts its left children first, and then its right ones.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.forest import Ints, inverse_permutation, read_padded, stable_order
from engine.trees.indexes import Indexes
from engine.trees.schedule import Schedule, plan

Cell = Callable[[AnyTensor, AnyTensor], AnyTensor]


def encode(
    trees: Sequence[Sequence[int]], table: AnyTensor, cell: Cell, *, share_subtrees: bool = False
) -> AnyTensor:
    """Compute a vector for each tree, written as ids in which 0 and 1 are the brackets.

    A word is its row of `table`, and a pair in brackets is `cell(left, right)`. One call of the
    cell takes all the nodes of one height. With `share_subtrees`, equal subtrees are computed once.

        encode([[0, 2, 3, 1], [3]], table, lambda a, b: a + b)  # table[2] + table[3], and table[3]
    """
    if len(trees) == 0:
        return table[:0]
    padding = np.iinfo(np.int64).min
    columns = np.full((max(map(len, trees)), len(trees)), padding)  # (time, trees)
    for column, ids in enumerate(trees):
        columns[: len(ids), column] = ids
    forest = read_padded(columns, len(table), padding, parens=(0, 1))
    schedule = plan(forest, "level", share_subtrees)
    return run(schedule, table, cell, schedule.roots)


def run(schedule: Schedule, table: AnyTensor, cell: Cell, wanted: Ints) -> AnyTensor:
    """Run any `cell` over the schedule, with leaves from `table`, and return the `wanted` rows."""
    return follow(find_routes(schedule, wanted), table, cell)


def follow(routes: "Routes", table: AnyTensor, cell: Cell) -> AnyTensor:
    """Do the part of `run` that needs the weights."""
    ops = backends.of(table)
    outgoing, arrangement = routes.indexes.upload(table)
    outgoing = outgoing.split(routes.outgoing_sizes)  # for each source
    arrangement = arrangement.split(routes.arrangement_sizes)  # for each reader
    inboxes: list[list[AnyTensor]] = [[] for _ in arrangement]

    def send(source: int, vectors: AnyTensor) -> None:
        """Give each later reader the rows of this source that it will read."""
        sizes = routes.chunk_sizes[source]
        if sizes:
            chunks = ops.take(vectors, outgoing[source]).split(list(sizes.values()))
            for reader, chunk in zip(sizes, chunks, strict=True):
                inboxes[reader].append(chunk)

    def receive(reader: int) -> AnyTensor:
        chunks = inboxes[reader] or [table[:0]]
        received = ops.cat(chunks) if len(chunks) > 1 else chunks[0]
        inboxes[reader].clear()
        return ops.take(received, arrangement[reader])

    send(0, table)
    n_calls = len(arrangement) - 1
    for call in range(n_calls):
        cancellation.check()
        left, right = receive(call).chunk(2)  # each (nodes, width)
        parents = cell(left, right)
        _check_shape(parents, left)
        send(call + 1, parents)
    return receive(n_calls)


def _check_shape(parents: Any, left: AnyTensor) -> None:
    if getattr(parents, "shape", None) != left.shape:
        got = tuple(parents.shape) if hasattr(parents, "shape") else type(parents).__name__
        raise InputError(f"the cell must return its inputs' shape {tuple(left.shape)}, not {got}")


class Routes(NamedTuple):
    """Its indexes are two, each (reads,).

    *Outgoing* has, source by source, the rows of its own that it sends. *Arrangement* has, reader
    by reader, where each row is in its joined chunks.
    """

    indexes: Indexes
    outgoing_sizes: list[int]  # for each source
    chunk_sizes: list[dict[int, int]]  # for each source, {reader: number of rows}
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

    # Sending: the same reads, source by source. A stable sort keeps each chunk together.
    by_source = stable_order(source_of_read)
    outgoing = place_of_row[row_of_read[by_source]]
    outgoing_sizes = np.bincount(source_of_read, minlength=n_sources)

    # A chunk is all the reads of one (source, reader), which we count as one number.
    pairs, sizes = np.unique(source_of_read * n_readers + reader_of_read, return_counts=True)
    chunk_sizes: list[dict[int, int]] = [{} for _ in range(n_sources)]
    for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
        source, reader = divmod(pair, n_readers)
        chunk_sizes[source][reader] = size

    # Receiving: a reader's chunks arrive in the order of their sources.
    by_arrival = by_source[stable_order(reader_of_read[by_source])]
    arrival_of_read = inverse_permutation(by_arrival)
    arrangement = arrival_of_read - 2 * bounds[reader_of_read]  # from the reader's first read

    indexes = Indexes.of([outgoing, arrangement])
    return Routes(indexes, outgoing_sizes.tolist(), chunk_sizes, reads_of_reader.tolist())
