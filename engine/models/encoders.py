"""Encoders that run on the executor: over the parse, or along the tokens."""

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.batch import PADDING_ID, Batch
from engine.models.cells import RuleCell, WorldsCell
from engine.models.rules import LSTMRule
from engine.trees import executor
from engine.trees.forest import Forest, Ints, read_forest
from engine.trees.schedule import Schedule, plan


class TreeEncoder(nn.Module):
    """`engine.recursive.Recursive` on either backend. `trusted` cells may share equal subtrees."""

    def __init__(
        self, embedding: nn.Embedding, op: nn.Module, schedule: str, trusted: bool
    ) -> None:
        self.embedding, self.op = embedding, op
        self.schedule, self.trusted = schedule, trusted

    def _is_deterministic(self) -> bool:
        dropout = getattr(self.op, "dropout", None)
        return self.trusted and not (dropout and dropout.active)

    def forest(self, batch: Batch) -> Forest:
        return read_forest(batch.ids, batch.lengths)

    def plan(self, batch: Batch, schedule: str | None = None) -> Schedule:
        return plan(self.forest(batch), schedule or self.schedule, self._is_deterministic())

    def leaves(self) -> AnyTensor:
        """A row for each word."""
        table = self.embedding.weight
        return self.op.normalise(table) if isinstance(self.op, WorldsCell) else table

    def forward(self, schedule: Schedule, rows: Ints | None = None) -> AnyTensor:
        """The vectors at these rows of the schedule; by default, of the roots."""
        op, rows = self.op, schedule.roots if rows is None else rows
        if isinstance(op, RuleCell) and self._is_deterministic() and self.schedule != "sequential":
            return executor.run_fused(schedule, self.leaves(), op.rule, op.weight, op.bias, rows)
        return executor.run(schedule, self.leaves(), op, rows)


class SequenceEncoder(TreeEncoder):
    """An LSTM along the bracketed tokens.

    That is a Tree-LSTM on a chain whose words have no memory cell, so it runs on the same
    executor, and equal prefixes are computed once.
    """

    def __init__(self, words: int, width: int) -> None:
        op = RuleCell(LSTMRule(), width)
        op.bias.data[width // 2 : width] = 1  # start by remembering
        super().__init__(nn.Embedding(words, width // 2), op, "level", trusted=True)

    def forest(self, batch: Batch) -> Forest:
        """Each chain is a start word, then for each token a leaf and a reduce."""
        sizes = 2 * batch.lengths + 1
        roots = np.cumsum(sizes) - 1
        tokens = 2 * np.arange(len(batch.ids)) + np.repeat(np.arange(len(sizes)), batch.lengths) + 1
        words, left = np.full((2, roots[-1] + 1), -1)
        words[roots + 1 - sizes], words[tokens], left[tokens + 1] = (
            PADDING_ID,
            batch.ids,
            tokens - 1,
        )
        return Forest(words, left, roots)

    def leaves(self) -> AnyTensor:
        table = self.embedding.weight
        return nn.cat([table, backends.of(table).zeros(table.shape, table)], -1)
