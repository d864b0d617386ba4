"""Small models that solve the task on soft stacks, so that a gradient reaches the controller.

They learn independently, but are computed together: every array holds the first scout's rows,
then as many of the second's, and so on. A scout answers from the top of its stack alone, which
favours tables that leave nothing below it.
"""

from functools import partial

import numpy as np

from engine import nn
from engine.backends import AnyTensor, take_rows
from engine.data.batch import Batch
from engine.models.cells import GatedCell
from engine.models.heads import MLPHead
from engine.models.prefixes import by_time
from engine.models.preset import Problem
from engine.models.soft_stack import soft_tops
from engine.nn.module import weights

_WIDTH = 24  # narrower ones use the blur of a soft stack to tell variables apart


class PerScoutLinear(nn.Module):
    """A linear layer with other weights for each scout's share of the rows."""

    def __init__(self, scouts: int, in_size: int, out_size: int) -> None:
        self.weight = weights(scouts, in_size, out_size, std=in_size**-0.5)
        self.bias = weights(scouts, 1, out_size)

    def forward(self, x: AnyTensor) -> AnyTensor:
        scouts, in_size, out_size = self.weight.shape
        x = x.reshape(scouts, -1, in_size)  # (scouts * rows, in) -> (scouts, rows, in)
        y = x @ self.weight + self.bias
        return y.reshape(-1, out_size)


class Scouts(nn.Module):
    def __init__(self, count: int, problem: Problem) -> None:
        self.count = count
        self.words = problem.words
        self.sides = problem.sides
        self.embedding = nn.Embedding(count * problem.words, _WIDTH)
        linear = partial(PerScoutLinear, count)
        self.cell = GatedCell(_WIDTH, linear=linear)
        self.head = MLPHead(_WIDTH, problem.sides, 4 * _WIDTH, problem.classes, 0.0, linear)

    def forward(self, batch: Batch, tables: AnyTensor) -> AnyTensor:
        """(scouts, inputs, classes), from each scout's probabilities: (scouts, words, actions)."""
        # Each scout gets a copy of the batch, in a range of ids of its own.
        copies = np.concatenate([batch.ids + scout * self.words for scout in range(self.count)])
        prefixes = by_time(Batch(copies, np.tile(batch.lengths, self.count)), share=True)
        ids = np.concatenate([step.ids for step in prefixes.steps])
        probabilities = take_rows(tables.reshape(self.count * self.words, -1), ids)
        tops = soft_tops(prefixes, self.embedding(ids), probabilities, self.cell)
        vectors = take_rows(tops, prefixes.rows_at(None))
        logits = self.head(*(vectors[side :: self.sides] for side in range(self.sides)))
        return logits.reshape(self.count, -1, logits.shape[-1])
