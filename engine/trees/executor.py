"""Computing: run any schedule, in time and memory linear in its nodes.

Writing into one buffer under an autograd would copy the whole buffer's gradient at each call.
`run` avoids that for any cell by handing each call only the rows that it reads. `run_fused` keeps
the one buffer and brings its own backward pass, for cells that supply their derivative.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.forest import Ints
from engine.trees.routes import find_routes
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


def run(schedule: Schedule, table: AnyTensor, cell: Cell, wanted: Ints) -> AnyTensor:
    """The `wanted` rows of the buffer, with leaves taken from `table`. `cell` may be anything."""
    ops = backends.of(table)
    routes = find_routes(schedule)
    words, outgoing, arrangement, wanted = _upload(
        table, schedule.words, routes.outgoing, routes.arrangement, wanted
    )
    calls = schedule.calls
    sources: list[AnyTensor] = []  # the leaves, then each call's result: the buffer, in pieces
    inboxes: list[list[AnyTensor]] = [[] for _ in calls]

    def send(vectors: AnyTensor) -> None:
        """Keep a new source, and give each later call the rows of it that it will read."""
        source = len(sources)
        sources.append(vectors)
        sizes = routes.parcel_sizes[source]
        if not sizes:
            return
        start, stop = routes.outgoing_bounds[source : source + 2]
        parcels = ops.take(vectors, outgoing[start:stop]).split(list(sizes.values()))
        for call, parcel in zip(sizes, parcels, strict=True):
            inboxes[call].append(parcel)

    send(ops.take(table, words))
    for inbox, (start, stop) in zip(inboxes, calls, strict=True):
        cancellation.check()
        received = ops.cat(inbox)  # (2 * nodes, width)
        inbox.clear()
        children = ops.take(received, arrangement[2 * start : 2 * stop])
        left, right = children.chunk(2)  # each (nodes, width)
        parents = cell(left, right)
        _check_shape(parents, left)
        send(parents)
    return ops.take(ops.cat(sources), wanted)


def _check_shape(parents: Any, left: AnyTensor) -> None:
    if getattr(parents, "shape", None) != left.shape:
        got = tuple(parents.shape) if hasattr(parents, "shape") else type(parents).__name__
        raise InputError(f"the cell must return its inputs' shape {tuple(left.shape)}, not {got}")


def run_fused(
    schedule: Schedule,
    table: AnyTensor,
    rule: Rule,
    weight: AnyTensor,
    bias: AnyTensor,
    wanted: Ints,
) -> AnyTensor:
    """The same as `run`, as one operation whose weight gradient is one matrix product."""
    ops = backends.of(table)

    def plain(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
        def cell(left: AnyTensor, right: AnyTensor) -> AnyTensor:
            return rule.forward(ops.cat([left, right], -1), weight, bias)[0]

        return run(schedule, table, cell, wanted)

    def fast(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[AnyTensor, Any]:
        fused = _FusedPass(schedule, table, rule, weight, bias, wanted)
        return fused.forward(), fused.backward

    if len(schedule.children) == 0:  # only bare words
        return plain(table, weight, bias)
    return ops.with_own_backward(fast, plain, table, weight, bias)


class _FusedPass:
    """A forward pass that fills one buffer in place, and its backward pass. Nothing is recorded."""

    def __init__(
        self,
        schedule: Schedule,
        table: AnyTensor,
        rule: Rule,
        weight: AnyTensor,
        bias: AnyTensor,
        wanted: Ints,
    ) -> None:
        self.ops = backends.of(table)
        self.table = table
        self.rule = rule
        self.weight = weight
        self.bias = bias
        self.calls = schedule.calls
        self.n_leaves = len(schedule.words)
        self.n_inner = len(schedule.children)
        self.width = table.shape[1]
        # The children's rows are flat: left, right, left, right.
        self.words, self.children, self.wanted = _upload(
            table, schedule.words, schedule.children.ravel(), wanted
        )
        self.buffer = self.ops.zeros((self.n_leaves + self.n_inner, self.width), table)
        self.memos: list[list[AnyTensor]] = []  # for each call, what the rule keeps for backward

    def _side_by_side(self, children: AnyTensor) -> AnyTensor:
        vectors = self.ops.take(self.buffer, children)  # (2 * nodes, width)
        return vectors.reshape(-1, 2 * self.width)  # (nodes, 2 * width)

    def forward(self) -> AnyTensor:
        ops = self.ops
        memory = ops.storage(self.buffer)
        memory[: self.n_leaves] = ops.storage(ops.take(self.table, self.words))
        for start, stop in self.calls:
            cancellation.check()
            both = self._side_by_side(self.children[2 * start : 2 * stop])
            parents, *memo = self.rule.forward(both, self.weight, self.bias)
            memory[self.n_leaves + start : self.n_leaves + stop] = ops.storage(parents)
            self.memos.append(memo)
        return ops.take(self.buffer, self.wanted)

    def backward(self, gradient: AnyTensor) -> tuple[AnyTensor, AnyTensor, AnyTensor]:
        """The gradients of the table, the weight and the bias, given that of the wanted rows."""
        ops = self.ops
        grad_buffer = ops.zeros(self.buffer.shape, self.table)
        ops.add_rows(grad_buffer, self.wanted, gradient)
        grad_linear = ops.zeros((self.n_inner, len(self.bias)), self.table)  # of x @ weight + bias
        grad_linear_memory = ops.storage(grad_linear)
        transposed = self.weight.transpose(0, 1)

        # Last call first, so that a node has heard from all its parents before its own turn.
        for (start, stop), memo in zip(reversed(self.calls), reversed(self.memos), strict=True):
            cancellation.check()
            rows = slice(self.n_leaves + start, self.n_leaves + stop)
            grad_call, grad_both = self.rule.backward(
                grad_buffer[rows], (self.buffer[rows], *memo), transposed
            )
            grad_children = grad_both.reshape(-1, self.width)  # (2 * nodes, width)
            ops.add_rows(grad_buffer, self.children[2 * start : 2 * stop], grad_children)
            grad_linear_memory[start:stop] = ops.storage(grad_call)

        grad_table = ops.zeros(self.table.shape, self.table)
        ops.add_rows(grad_table, self.words, grad_buffer[: self.n_leaves])
        # Gathering every call's x again is cheaper than keeping it.
        x = self.rule.inputs(self._side_by_side(self.children))  # (inner, in)
        grad_weight = x.transpose(0, 1) @ grad_linear  # (in, inner) @ (inner, out)
        grad_bias = grad_linear.sum(0)
        return grad_table, grad_weight, grad_bias
