"""Runs a cell over any schedule, in time and memory linear in its nodes.

Writing into one buffer under an autograd would copy the whole buffer's gradient at each call.
`run` avoids that for any cell by handing each call only the rows that it reads. `fused.run` keeps
the one buffer and brings its own backward pass, for cells that supply their derivative.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.forest import Ints
from engine.trees.routes import find_routes
from engine.trees.schedule import Schedule

Cell = Callable[[AnyTensor, AnyTensor], AnyTensor]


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
