"""A whole schedule as one operation with its own backward pass, for cells that are a `Rule`.

Such a cell starts with a linear map of both children, which is a sum of two *projections*:

    z = [h_left, h_right] @ weight + bias = h_left @ top half + h_right @ bottom half + bias

So a vector is projected once for each side on which it stands, however many parents read it. Words
and small subtrees have many parents, and roots have none, which spares over half of the products.

The buffer's rows come in blocks: the different words, and then the results of each call. Inside a
block they are sorted by the sides on which they stand, so that either side's are one slice:

    | left only | both | right only | neither |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.trees import executor
from engine.trees.forest import Ints, inverse_permutation, stable_order
from engine.trees.schedule import Schedule

Tensors = Sequence[AnyTensor]
LEFT, RIGHT = SIDES = 0, 1
_PLACE_IN_BLOCK = np.array([[3, 2], [0, 1]])  # by [is a left child, is a right child]


class Rule(Protocol):
    """A vector is h, which the linear map reads, and then any memory c of the same size."""

    parts: int  # 1 for h alone, and 2 for h and c

    def forward(self, left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> Any:
        """Compute the parent, in ordinary operations."""

    def activate(self, z: AnyTensor, memories: Tensors) -> tuple[Tensors, Any]:
        """Compute the parent's [h] or [h, c], and whatever `backward` needs saved.

        `memories` is [] or [c_left, c_right].
        """

    def backward(self, gradients: Tensors, saved: Any) -> tuple[AnyTensor, Tensors]:
        """Turn the gradients of `activate`'s results into those of its arguments."""


def run(
    schedule: Schedule,
    table: AnyTensor,
    rule: Rule,
    weight: AnyTensor,
    bias: AnyTensor,
    wanted: Ints,
) -> AnyTensor:
    """Do what `executor.run` does with the cell `rule.forward`, but faster."""
    ops = backends.of(table)
    for_backward = ops.is_recording()  # asked here, since torch turns it off inside `fast`

    def plain(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
        def cell(left: AnyTensor, right: AnyTensor) -> AnyTensor:
            return rule.forward(left, right, weight, bias)

        return executor.run(schedule, table, cell, wanted)

    def fast(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[AnyTensor, Any]:
        fused = _FusedPass(lay_out(schedule, wanted), table, rule, weight, bias)
        return fused.forward(for_backward), fused.backward

    if len(schedule.children) == 0:  # only bare words
        return plain(table, weight, bias)
    return ops.with_custom_backward(fast, plain, table, weight, bias)


class Span(NamedTuple):
    """The rows of one block that stand on this side, and where their projections go."""

    side: int
    rows: slice
    targets: slice


@dataclass(frozen=True)
class Layout:
    block_sizes: list[int]
    words: Ints  # of the first block
    wanted: Ints  # rows of the buffer
    children: Ints  # (sides, inner): rows of the buffer
    terms: Ints  # (sides, inner): the projections of those rows, which add up to each z
    projected: list[Ints]  # for each side, the row behind each projection; the left ones come first
    spans: list[list[Span]]  # for each block


def _spans(counts: Ints) -> list[list[Span]]:
    """Find each block's spans, from the (blocks, 4) numbers of rows in each of its places."""
    spans = []
    first_row = 0
    next_target = [0, int(counts[:, :2].sum())]  # for each side
    for left_only, both, right_only, neither in counts.tolist():
        of_block = []
        for side, start, size in (
            (LEFT, first_row, left_only + both),
            (RIGHT, first_row + left_only, both + right_only),
        ):
            if size:
                targets = slice(next_target[side], next_target[side] + size)
                of_block.append(Span(side, slice(start, start + size), targets))
                next_target[side] += size
        spans.append(of_block)
        first_row += left_only + both + right_only + neither
    return spans


def lay_out(schedule: Schedule, wanted: Ints) -> Layout:
    # Equal words share a row, even if the schedule keeps them apart.
    words, word_of_leaf = np.unique(schedule.words, return_inverse=True)
    n_words = len(words)
    n_rows = n_words + len(schedule.children)
    merged_row = np.concatenate([word_of_leaf, np.arange(n_words, n_rows)])
    children = merged_row[schedule.children.T]  # (sides, inner)

    # Sort the rows inside each block.
    is_child = np.zeros((2, n_rows), np.int64)  # (sides, rows)
    is_child[LEFT, children[LEFT]] = 1
    is_child[RIGHT, children[RIGHT]] = 1
    block_sizes = [n_words, *(stop - start for start, stop in schedule.calls)]
    block_of_row = np.repeat(np.arange(len(block_sizes)), block_sizes)
    keys = 4 * block_of_row + _PLACE_IN_BLOCK[is_child[LEFT], is_child[RIGHT]]
    order = stable_order(keys)
    sorted_row = inverse_permutation(order)
    inner_order = order[n_words:] - n_words  # the same order, counting only the inner rows
    children = sorted_row[children[:, inner_order]]
    is_child = is_child[:, order]

    # Number the projections: all the left ones, and then all the right ones.
    projection_of_row = np.cumsum(is_child).reshape(2, n_rows) - 1  # (sides, rows)
    counts = np.bincount(keys, minlength=4 * len(block_sizes)).reshape(-1, 4)  # (blocks, places)
    return Layout(
        block_sizes=block_sizes,
        words=words[order[:n_words]],
        wanted=sorted_row[merged_row[wanted]],
        children=children,
        terms=np.stack([projection_of_row[side, children[side]] for side in SIDES]),
        projected=[np.flatnonzero(is_child[side]) for side in SIDES],
        spans=_spans(counts),
    )


class _FusedPass:
    """A forward pass that fills its buffers in place, and its backward pass."""

    def __init__(
        self, layout: Layout, table: AnyTensor, rule: Rule, weight: AnyTensor, bias: AnyTensor
    ) -> None:
        self.ops = backends.of(table)
        self.layout = layout
        self.table = table
        self.rule = rule
        self.weights = weight.chunk(2)  # for each side: (size, out)
        self.half_bias = bias / 2  # which each side adds
        self.size = len(weight) // 2  # of h
        n_projections = sum(len(rows) for rows in layout.projected)
        self.projections_shape = n_projections, len(bias)

        self.words, self.wanted, *by_side = executor.upload(
            table, layout.words, layout.wanted, *layout.projected, *layout.children, *layout.terms
        )
        self.projected = by_side[0:2]
        self.children = self._by_call(by_side[2:4])  # [call][side]
        self.terms = self._by_call(by_side[4:6])  # likewise
        self.buffers = self._new_buffers(self.ops.empty)  # [h] or [h, c]
        self.saved: list[Any] = []  # by each call, for its backward pass

    def _new_buffers(self, make: Callable[..., AnyTensor]) -> list[AnyTensor]:
        shape = sum(self.layout.block_sizes), self.size
        return [make(shape, self.table) for _ in range(self.rule.parts)]

    def _by_call(self, indexes: list[AnyTensor]) -> list[tuple[AnyTensor, ...]]:
        """Cut up each side's indexes as [call][side]."""
        call_sizes = self.layout.block_sizes[1:]
        pieces = [of_side.split(call_sizes) for of_side in indexes]
        return list(zip(*pieces, strict=True))

    def _by_block(self, buffers: list[AnyTensor]) -> list[tuple[AnyTensor, ...]]:
        """Return views of the buffers, as [block][part]. Block 0 is the words, and k + 1 call k."""
        pieces = [buffer.split(self.layout.block_sizes) for buffer in buffers]
        return list(zip(*pieces, strict=True))

    def forward(self, for_backward: bool) -> AnyTensor:
        ops = self.ops
        h, *memories = self.buffers
        blocks = self._by_block(self.buffers)
        projections = ops.empty(self.projections_shape, self.table)

        def store_and_project(block: int, parts: Tensors) -> None:
            for target, part in zip(blocks[block], parts, strict=True):
                ops.copy_into(target, part)
            for side, rows, targets in self.layout.spans[block]:
                ops.linear_into(projections[targets], h[rows], self.weights[side], self.half_bias)

        word_vectors = ops.take(self.table, self.words)  # (words, parts * size)
        store_and_project(0, word_vectors.chunk(self.rule.parts, -1))
        for call, (left_terms, right_terms) in enumerate(self.terms):
            cancellation.check()
            z = ops.take(projections, left_terms) + ops.take(projections, right_terms)
            child_memories = [ops.take(c, rows) for c in memories for rows in self.children[call]]
            parents, saved = self.rule.activate(z, child_memories)
            if for_backward:
                self.saved.append(saved)
            store_and_project(call + 1, parents)
        return ops.cat([ops.take(buffer, self.wanted) for buffer in self.buffers], -1)

    def backward(self, gradient: AnyTensor) -> tuple[AnyTensor, AnyTensor, AnyTensor]:
        """Compute the gradients of the table, weight and bias, given that of the wanted rows."""
        ops = self.ops
        grad_buffers = self._new_buffers(ops.zeros)
        grad_h, *grad_memories = grad_buffers
        for buffer, part in zip(grad_buffers, gradient.chunk(self.rule.parts, -1), strict=True):
            ops.add_rows(buffer, self.wanted, part)
        grad_blocks = self._by_block(grad_buffers)
        grad_projections = ops.zeros(self.projections_shape, self.table)
        transposed = [weight.transpose(0, 1) for weight in self.weights]

        def gradients_of(block: int) -> Tensors:
            """Complete a block's gradients with what comes back through its projections."""
            for side, rows, targets in self.layout.spans[block]:
                ops.add_product(grad_h[rows], grad_projections[targets], transposed[side])
            return grad_blocks[block]

        # Last call first, so that all of a node's parents have added to its gradient by its turn.
        for call in reversed(range(len(self.terms))):
            cancellation.check()
            grad_z, grad_children = self.rule.backward(gradients_of(call + 1), self.saved[call])
            for side in SIDES:
                ops.add_rows(grad_projections, self.terms[call][side], grad_z)
                for grad_c in grad_memories:
                    ops.add_rows(grad_c, self.children[call][side], grad_children[side])

        grad_table = ops.zeros(self.table.shape, self.table)
        ops.add_rows(grad_table, self.words, ops.cat(gradients_of(0), -1))
        return grad_table, *self._grad_weight_and_bias(grad_projections)

    def _grad_weight_and_bias(self, grad_projections: AnyTensor) -> tuple[AnyTensor, AnyTensor]:
        """Compute the gradients of the weight and the bias, with one product for each side."""
        h = self.buffers[0]
        grad_by_side = grad_projections.split([len(rows) for rows in self.projected])
        grad_weight = self.ops.zeros((2 * self.size, len(self.half_bias)), self.table)
        for side, half in enumerate(grad_weight.chunk(2)):
            x = self.ops.take(h, self.projected[side])  # (projections, size)
            self.ops.add_product(half, x.transpose(0, 1), grad_by_side[side])
        grad_bias = grad_by_side[LEFT].sum(0)  # every z has exactly one left term
        return grad_weight, grad_bias
