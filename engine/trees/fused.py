"""A whole schedule as one operation with its own backward pass, for cells that are a `Rule`.

Such a cell starts with a linear map of both children, which is a sum of two *projections*:

    z = [h_left, h_right] @ weight + bias = h_left @ top half + h_right @ bottom half + bias

So a vector is projected once for each side on which it stands, however many parents read it. Words
and small subtrees have many parents, and roots have none, which spares over half of the products.
`layout` says where the vectors and their projections lie.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from engine import backends, cancellation
from engine.backends import AnyTensor
from engine.trees import executor
from engine.trees.forest import Ints
from engine.trees.layout import LEFT, SIDES, Layout, lay_out
from engine.trees.schedule import Schedule

Tensors = Sequence[AnyTensor]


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
    layout: Layout | None = None,
) -> AnyTensor:
    """Do what `executor.run` does with the cell `rule.forward`, but faster.

    `layout` is `lay_out(schedule, wanted)`, if that has been done already.
    """
    ops = backends.of(table)
    for_backward = ops.is_recording()  # asked here, since torch turns it off inside `fast`

    def plain(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
        def cell(left: AnyTensor, right: AnyTensor) -> AnyTensor:
            return rule.forward(left, right, weight, bias)

        return executor.run(schedule, table, cell, wanted)

    def fast(table: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[AnyTensor, Any]:
        fused = _FusedPass(layout or lay_out(schedule, wanted), table, rule, weight, bias)
        return fused.forward(for_backward), fused.backward

    if len(schedule.children) == 0:  # only bare words
        return plain(table, weight, bias)
    return ops.with_custom_backward(fast, plain, table, weight, bias)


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
        self.buffer_shape = sum(layout.block_sizes), len(weight) // 2  # of h, and of c
        self.projections_shape = sum(layout.span_sizes), len(bias)

        self.words, self.wanted, pairs, *by_side = layout.indexes.upload(table)
        left_projected, right_projected, left_terms, right_terms, lefts, rights = by_side
        self.projected = left_projected, right_projected
        self.pairs = pairs.reshape(-1, 2).split(layout.block_sizes[1:])  # [call]
        self.terms = self._by_call(left_terms, right_terms)  # [call][side]
        self.children = self._by_call(lefts, rights) if rule.parts > 1 else []  # likewise
        self.saved: list[Any] = []  # by each call, for its backward pass

    def _by_call(self, *indexes: AnyTensor) -> list[tuple[AnyTensor, ...]]:
        """Cut up each side's indexes as [call][side]."""
        pieces = [of_side.split(self.layout.block_sizes[1:]) for of_side in indexes]
        return list(zip(*pieces, strict=True))

    def _spans(self, block: int, h: AnyTensor, pieces: Tensors) -> Iterator[tuple[Any, ...]]:
        """Yield each side on which some of a block's `h` stand, those, and their projections."""
        for side, rows in enumerate(self.layout.spans[block]):
            if rows.start < rows.stop:
                yield side, h[rows], pieces[side * len(self.layout.spans) + block]

    def forward(self, for_backward: bool) -> AnyTensor:
        ops, layout = self.ops, self.layout
        projections = ops.empty(self.projections_shape, self.table)
        pieces = projections.split(layout.span_sizes)
        memories = [ops.empty(self.buffer_shape, self.table) for _ in range(self.rule.parts - 1)]
        memory_blocks = [c.split(layout.block_sizes) for c in memories]
        h_blocks = []

        def store_and_project(block: int, h: AnyTensor, *new_memories: AnyTensor) -> None:
            """Block 0 is the words, and k + 1 the result of call k."""
            h_blocks.append(h)
            for blocks, c in zip(memory_blocks, new_memories, strict=True):
                ops.copy_into(blocks[block], c)
            for side, x, target in self._spans(block, h, pieces):
                ops.linear_into(target, x, self.weights[side], self.half_bias)

        store_and_project(0, *ops.take(self.table, self.words).chunk(self.rule.parts, -1))
        for call, pairs in enumerate(self.pairs):
            cancellation.check()
            z = ops.sum_rows(projections, pairs)
            child_memories = [ops.take(c, rows) for c in memories for rows in self.children[call]]
            parents, saved = self.rule.activate(z, child_memories)
            if for_backward:
                self.saved.append(saved)
            store_and_project(call + 1, *parents)
        self.h = ops.cat(h_blocks)
        return ops.cat([ops.take(buffer, self.wanted) for buffer in (self.h, *memories)], -1)

    def backward(self, gradient: AnyTensor) -> tuple[AnyTensor, AnyTensor, AnyTensor]:
        """Compute the gradients of the table, weight and bias, given that of the wanted rows."""
        ops, layout = self.ops, self.layout
        grad_buffers = [ops.zeros(self.buffer_shape, self.table) for _ in range(self.rule.parts)]
        for buffer, part in zip(grad_buffers, gradient.chunk(self.rule.parts, -1), strict=True):
            ops.add_rows(buffer, self.wanted, part)
        by_part = [buffer.split(layout.block_sizes) for buffer in grad_buffers]
        grad_blocks = list(zip(*by_part, strict=True))  # [block][part]
        grad_projections = ops.zeros(self.projections_shape, self.table)
        pieces = grad_projections.split(layout.span_sizes)
        transposed = [weight.transpose(0, 1) for weight in self.weights]

        def gradients_of(block: int) -> Tensors:
            """Complete a block's gradients with what comes back through its projections."""
            for side, grad_h, source in self._spans(block, grad_blocks[block][0], pieces):
                ops.add_product(grad_h, source, transposed[side])
            return grad_blocks[block]

        # Last call first, so that all of a node's parents have added to its gradient by its turn.
        for call in reversed(range(len(self.terms))):
            cancellation.check()
            grad_z, grad_children = self.rule.backward(gradients_of(call + 1), self.saved[call])
            for side in SIDES:
                ops.add_rows(grad_projections, self.terms[call][side], grad_z)
                for grad_c in grad_buffers[1:]:
                    ops.add_rows(grad_c, self.children[call][side], grad_children[side])

        grad_table = ops.zeros(self.table.shape, self.table)
        ops.add_rows(grad_table, self.words, ops.cat(gradients_of(0), -1))
        return grad_table, *self._grad_weight_and_bias(grad_projections)

    def _grad_weight_and_bias(self, grad_projections: AnyTensor) -> tuple[AnyTensor, AnyTensor]:
        """Compute the gradients of the weight and the bias, with one product for each side."""
        ops = self.ops
        grad_by_side = grad_projections.split([len(rows) for rows in self.projected])
        halves = [
            ops.take(self.h, rows).transpose(0, 1) @ grad
            for rows, grad in zip(self.projected, grad_by_side, strict=True)
        ]
        grad_bias = grad_by_side[LEFT].sum(0)  # every z has exactly one left term
        return ops.cat(halves), grad_bias
