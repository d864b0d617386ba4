"""The transformer: an encoder of trees as tokens or, if causal, the body of a language model.

Like the stack, it skips opening brackets, which say nothing that the closing ones do not. So its
n-th token is the tree's n-th node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.batch import CLOSE_ID, OPEN_ID, PADDING_ID, Batch
from engine.models.settings import Settings
from engine.nn.attention import Stages
from engine.nn.layers import check_length
from engine.nn.module import weights
from engine.trees.forest import Ints
from engine.trees.tree import Tree

_REACH = 12  # offsets beyond this share one bias, so that length itself is never new
_BIAS_GAIN = 5.0  # biases must move by whole units, which takes an optimiser many small steps
_GROUP_COST = 250  # another group costs about as much as this many tokens of padding
_GROUP_CELLS = 2**21  # bounds the memory of one group's attention maps


class Groups(NamedTuple):
    """A batch's different sequences, padded in groups of similar length."""

    matrices: list[Ints]
    rows: Ints  # of each sequence, counting through the groups


class Pass(NamedTuple):
    states: AnyTensor  # (batch, time, width), after the final norm
    attention: list[Stages]  # only if inspected


def _outside_subtree(ids: Ints) -> np.ndarray:
    """(batch, 1, query, key): a closing bracket sees its own subtree, and a word sees itself."""
    trees = (Tree(tuple(None if token == CLOSE_ID else "w" for token in row)) for row in ids)
    first, places = np.array([tree.first for tree in trees]), np.arange(ids.shape[1])
    return ((places < first[..., None]) | (places > places[:, None]))[:, None]


class Transformer(nn.Module):
    def __init__(self, words: int, settings: Settings, causal: bool = False) -> None:
        width, heads, self.settings = settings.width, settings.heads, settings
        count = 1 if settings.shared_layers else settings.layers
        self.embedding = nn.Embedding(words, width, std=0.3 if causal else 1.0)
        self.blocks = [
            nn.Block(width, width, heads, settings.context, settings.dropout, causal=causal)
            for _ in range(count)
        ]
        for block in self.blocks:  # so that depth does not swamp the embeddings at the start
            block.attention.output.weight.data *= (2 * settings.layers) ** -0.5
            block.feed.contract.weight.data *= (2 * settings.layers) ** -0.5
        self.norm = nn.LayerNorm(width)
        if settings.positions == "absolute":
            self.positions = nn.PositionalEmbedding(settings.context, width, std=0.3)
        else:  # every head starts local, each at a range of its own
            self.offsets = [weights(2 * _REACH + 1, heads) for _ in range(count)]
            distance = np.abs(np.arange(-_REACH, _REACH + 1))[:, None]
            for table in self.offsets:
                table.data -= distance * 2.0 ** (-4 * np.arange(heads) / heads) / _BIAS_GAIN
        if settings.positions == "counted":
            self.strides = nn.Embedding(words, heads, std=0.1)

    def _biases(self, ids: Ints) -> list[AnyTensor]:
        """For each block, what position adds to the scores: (batch or 1, heads, query, key)."""
        if self.settings.positions == "absolute":
            return [None] * len(self.blocks)
        ops, places = backends.of(self.embedding.weight), np.arange(ids.shape[1])
        offsets = np.clip(places[:, None] - places, -_REACH, _REACH) + _REACH
        index = ops.constant(offsets, self.embedding.weight)
        biases = [ops.take(table, index).transpose(0, 2)[None] for table in self.offsets]
        if self.settings.positions == "counted":
            # Each word moves each head's counter by a learned stride; equal counts attract.
            counts = self.strides(ids).cumsum(1).transpose(1, 2)
            apart = (counts[..., None] - counts[..., None, :]).abs()
            biases = [bias - apart for bias in biases]
        return [bias * _BIAS_GAIN for bias in biases]

    def run(
        self,
        ids: Ints,
        inspect: bool = False,
        head_scales: np.ndarray | None = None,
        between: Callable[[int, AnyTensor], AnyTensor] = lambda _, x: x,
    ) -> Pass:
        """`head_scales` is (layers, heads). `between` may alter the states after each depth."""
        check_length(ids.shape[1], self.settings.context)
        x = self.embedding(ids)
        if self.settings.positions == "absolute":
            x = x + self.positions(ids)
        hidden = (ids == PADDING_ID)[:, None, None, :]
        if self.settings.tree_attention:
            hidden = hidden | _outside_subtree(ids)
        elif not hidden.any():
            hidden = hidden[:1]
        biases, attention, x = self._biases(ids), [], between(0, x)
        for layer in range(self.settings.layers):
            block, bias = self.blocks[layer % len(self.blocks)], biases[layer % len(biases)]
            scales = None if head_scales is None else head_scales[layer]
            y, stages = block.attention.attend(
                block.attention_norm(x), hidden, bias, scales, inspect
            )
            x = between(layer + 1, block.feed_forward(x + y))
            attention += [stages] if stages and inspect else []
        return Pass(self.norm(x), attention)

    def plan(self, batch: Batch) -> Groups:
        kept = batch.ids != OPEN_ID
        batch = Batch(batch.ids[kept], np.add.reduceat(kept.astype(np.int64), batch.starts))
        keys = [part.tobytes() for part in np.split(batch.ids, batch.starts[1:])]
        twins = {key: sequence for sequence, key in enumerate(keys)}
        order = sorted(twins.values(), key=lambda sequence: -len(keys[sequence]))
        lengths, starts = batch.lengths[order].tolist(), [0]
        for row, length in enumerate(lengths):
            longest = lengths[starts[-1]]
            wasteful = (longest - length) * min(len(lengths) - row, 30) > _GROUP_COST
            if wasteful or (row - starts[-1]) * longest**2 > _GROUP_CELLS:
                starts.append(row)
        rows = {sequence: row for row, sequence in enumerate(order)}
        matrices = [batch.padded(group) for group in np.split(np.array(order), starts[1:])]
        return Groups(matrices, np.array([rows[twins[key]] for key in keys]))

    def forward(self, groups: Groups, head_scales: np.ndarray | None = None) -> AnyTensor:
        """A sequence's vector is the state at its last token."""
        ops, last = backends.of(self.embedding.weight), []
        for ids in groups.matrices:
            states = self.run(ids, False, head_scales).states.reshape(-1, self.settings.width)
            ends = np.arange(len(ids)) * ids.shape[1] + (ids != PADDING_ID).sum(1) - 1
            last.append(ops.take(states, ops.constant(ends, states)))
        return ops.take(ops.cat(last), ops.constant(groups.rows, last[0]))
