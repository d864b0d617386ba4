"""Runs a cell over any schedule, in time and memory linear in its nodes.

Writing into one buffer under an autograd would copy the whole buffer's gradient at each call.
`run` avoids that for any cell by handing each call only the rows that it reads. `fused.run` keeps
the one buffer and brings its own backward pass, for cells that supply their derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.forest import Ints, read_padded
from engine.trees.routes import find_routes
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


def upload(like: AnyTensor, *indexes: Ints) -> tuple[AnyTensor, ...]:
    """These indexes on the device of `like`, moved there in one transfer."""
    joined = backends.of(like).indexes(np.concatenate(indexes), like)
    return joined.split([len(index) for index in indexes])


def run(schedule: Schedule, table: AnyTensor, cell: Cell, wanted: Ints) -> AnyTensor:
    """The `wanted` rows of the buffer, with leaves taken from `table`. `cell` may be anything."""
    ops = backends.of(table)
    routes = find_routes(schedule, wanted)
    outgoing, arrangement = upload(table, routes.outgoing, routes.arrangement)
    outgoing = outgoing.split(routes.outgoing_sizes)  # for each source
    arrangement = arrangement.split(routes.arrangement_sizes)  # for each reader
    inboxes: list[list[AnyTensor]] = [[] for _ in arrangement]

    def send(source: int, vectors: AnyTensor) -> None:
        """Give each later reader the rows of this source that it will read."""
        sizes = routes.parcel_sizes[source]
        if sizes:
            parcels = ops.take(vectors, outgoing[source]).split(list(sizes.values()))
            for reader, parcel in zip(sizes, parcels, strict=True):
                inboxes[reader].append(parcel)

    def receive(reader: int) -> AnyTensor:
        received = ops.cat(inboxes[reader] or [table[:0]])
        inboxes[reader].clear()
        return ops.take(received, arrangement[reader])

    send(0, table)
    n_calls = len(schedule.calls)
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
