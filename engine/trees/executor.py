"""Computing: run any schedule, in time and memory linear in its nodes.

Writing into one buffer under an autograd would copy the whole buffer's gradient at each call.
`run` avoids that for any cell by handing each call only the rows that it reads. `run_fused` keeps
the one buffer and brings its own backward pass, for cells that supply their derivative.
"""

import itertools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.forest import Ints
from engine.trees.schedule import Schedule

Cell = Callable[[AnyTensor, AnyTensor], AnyTensor]


class Rule(Protocol):
    """A cell that is one linear map, x @ weight + bias, between pointwise steps."""

    def inputs(self, both: AnyTensor) -> AnyTensor:
        """x, from the children side by side."""

    def forward(self, both: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[Any, ...]:
        """From the children side by side: the parent, then whatever `backward` needs."""

    def backward(self, gradient: AnyTensor, memo: Any, transposed: AnyTensor) -> tuple[Any, Any]:
        """The gradients of the linear map's result and of the children, given weight.T."""


def _upload(like: AnyTensor, *indexes: Ints) -> tuple[AnyTensor, ...]:
    """One transfer for all of a batch's indexes."""
    joined = backends.of(like).constant(np.concatenate(indexes), like)
    return joined.split([len(index) for index in indexes])


class _Routes:
    """Which rows each source (the leaves, then each call) sends to each later call."""

    def __init__(self, schedule: Schedule) -> None:
        bounds = np.array(schedule.bounds)
        calls = len(bounds) - 1
        readers = np.repeat(np.arange(calls), np.diff(bounds))
        order = np.argsort(np.tile(readers, 2), kind="stable")  # in a call: lefts, then rights
        rows, readers = schedule.children.T.ravel()[order], np.repeat(readers, 2)
        starts = np.concatenate([[0], len(schedule.words) + bounds[:-1]])
        sources = np.searchsorted(starts, rows, side="right") - 1
        sending = np.argsort(sources, kind="stable")
        self.send: Ints = (rows - starts[sources])[sending]
        self.sent = np.searchsorted(sources[sending], np.arange(calls + 2)).tolist()
        arriving = np.lexsort((sources, readers))
        self.arrange: Ints = np.argsort(arriving) - 2 * bounds[readers]
        self.parcels: list[dict[int, int]] = [{} for _ in starts]  # source: {reader: rows}
        routes, sizes = np.unique(sources * calls + readers, return_counts=True)
        for route, size in zip(routes.tolist(), sizes.tolist(), strict=True):
            self.parcels[route // calls][route % calls] = size


def run(schedule: Schedule, table: AnyTensor, cell: Cell, wanted: Ints) -> AnyTensor:
    """The `wanted` rows of the buffer, with leaves taken from `table`. `cell` may be anything."""
    ops, routes = backends.of(table), _Routes(schedule)
    words, send, arrange, wanted = _upload(
        table, schedule.words, routes.send, routes.arrange, wanted
    )
    results: list[AnyTensor] = []
    inboxes: list[list[AnyTensor]] = [[] for _ in schedule.calls]

    def post(result: AnyTensor) -> None:
        source = len(results)
        results.append(result)
        if parcels := routes.parcels[source]:
            outgoing = ops.take(result, send[routes.sent[source] : routes.sent[source + 1]])
            for reader, parcel in zip(parcels, outgoing.split([*parcels.values()]), strict=True):
                inboxes[reader].append(parcel)

    post(ops.take(table, words))
    for inbox, (start, stop) in zip(inboxes, schedule.calls, strict=True):
        left, right = ops.take(ops.cat(inbox), arrange[2 * start : 2 * stop]).chunk(2)
        inbox.clear()
        parent = cell(left, right)
        if getattr(parent, "shape", None) != left.shape:
            got = tuple(parent.shape) if hasattr(parent, "shape") else type(parent).__name__
            raise InputError(
                f"the cell must return its inputs' shape {tuple(left.shape)}, not {got}"
            )
        post(parent)
    return ops.take(ops.cat(results), wanted)


def run_fused(
    schedule: Schedule,
    table: AnyTensor,
    rule: Rule,
    weight: AnyTensor,
    bias: AnyTensor,
    wanted: Ints,
) -> AnyTensor:
    """The same as `run`, as one operation whose weight gradient is one matrix product."""
    ops, first, width = backends.of(table), len(schedule.words), table.shape[1]
    shape = first + len(schedule.children), width

    def plain(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
        def cell(left: AnyTensor, right: AnyTensor) -> AnyTensor:
            return rule.forward(ops.cat([left, right], -1), weight, bias)[0]

        return run(schedule, table, cell, wanted)

    def fast(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[AnyTensor, Any]:
        words, children, picked = _upload(table, schedule.words, schedule.children.ravel(), wanted)
        buffer, memos = ops.zeros(shape, table), []
        memory = ops.storage(buffer)
        memory[:first] = ops.storage(ops.take(table, words))
        for start, stop in itertools.pairwise(schedule.bounds):
            both = ops.take(buffer, children[2 * start : 2 * stop]).reshape(-1, 2 * width)
            parents, *memo = rule.forward(both, weight, bias)
            memory[first + start : first + stop] = ops.storage(parents)
            memos.append(tuple(memo))

        def backward(gradient: AnyTensor) -> tuple[AnyTensor, ...]:
            totals, table_total = ops.zeros(shape, table), ops.zeros(table.shape, table)
            at_linear = ops.zeros((len(schedule.children), len(bias)), table)
            ops.add_rows(totals, picked, gradient)
            transposed, linear_memory = weight.transpose(0, 1), ops.storage(at_linear)
            for call in reversed(range(len(memos))):
                start, stop = schedule.bounds[call : call + 2]
                rows = slice(first + start, first + stop)
                own, at_children = rule.backward(
                    totals[rows], (buffer[rows], *memos[call]), transposed
                )
                ops.add_rows(totals, children[2 * start : 2 * stop], at_children.reshape(-1, width))
                linear_memory[start:stop] = ops.storage(own)
            ops.add_rows(table_total, words, totals[:first])
            x = rule.inputs(ops.take(buffer, children).reshape(-1, 2 * width))  # cheaper than kept
            return table_total, x.transpose(0, 1) @ at_linear, at_linear.sum(0)

        return ops.take(buffer, picked), backward

    if not schedule.calls:
        return plain(table, weight, bias)
    return ops.with_own_backward(fast, plain, table, weight, bias)
