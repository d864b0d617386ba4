"""A stack that takes all three actions at once, each in proportion to its probability.

The result is smooth in the probabilities, so a gradient can say which action would have been
better. With x the token's vector and S the stack, top first:

    c0 = x      c1 = cell(S[0], c0)      c2 = cell(S[1], c1)
    new top = sum_k p_k c_k              new S[1 + i] = sum_k p_k S[i + k]
"""

from engine import backends, nn
from engine.backends import AnyTensor, take_rows
from engine.models.controller import ACTIONS
from engine.models.prefixes import Prefixes
from engine.trees.executor import Cell

_DEPTH = 8  # what sinks below this is forgotten; the search reads only short inputs


def soft_tops(
    prefixes: Prefixes, vectors: AnyTensor, probabilities: AnyTensor, cell: Cell
) -> AnyTensor:
    """The top of the stack after each row of `prefixes`.

    `vectors` is (rows, width) and `probabilities` is (rows, ACTIONS), for each row's last token.
    """
    ops = backends.of(vectors)
    width = vectors.shape[1]
    sizes = [len(step.ids) for step in prefixes.steps]

    def reduce(entry: AnyTensor, top: AnyTensor) -> AnyTensor:
        """Weighted by the probability that the entry exists. Without one, the top stays."""
        below, presence = entry.split([width, 1], -1)
        return top + presence * (cell(below, top) - top)

    # An entry is a vector, and one more number: the probability that the stack is this deep.
    stack = ops.zeros((1, ACTIONS - 1, width + 1), vectors)  # (rows, depth, width + 1)
    tops = []
    for step, c0, p in zip(
        prefixes.steps, vectors.split(sizes), probabilities.split(sizes), strict=True
    ):
        rows = len(step.ids)
        stack = take_rows(stack, step.earlier_rows)
        c1 = reduce(stack[:, 0], c0)
        c2 = reduce(stack[:, 1], c1)
        p0, p1, p2 = p.chunk(ACTIONS, -1)  # each (rows, 1)
        top = p0 * c0 + p1 * c1 + p2 * c2
        tops.append(top)

        # Each reduce takes one entry away, so that all below it rise by one.
        depth = min(stack.shape[1], _DEPTH - 1)
        padded = nn.cat([stack, ops.zeros((rows, ACTIONS - 1, width + 1), vectors)], 1)
        rest = (
            p0[:, None] * padded[:, :depth]
            + p1[:, None] * padded[:, 1 : depth + 1]
            + p2[:, None] * padded[:, 2 : depth + 2]
        )
        surely_there = ops.zeros((rows, 1), vectors) + 1
        top_entry = nn.cat([top, surely_there], -1)  # (rows, width + 1)
        stack = nn.cat([top_entry[:, None], rest], 1)
    return nn.cat(tops)
