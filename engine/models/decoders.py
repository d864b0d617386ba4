"""Sequence to sequence: a decoder writes word by word, and looks at the encoder's states.

In training it is given the true words so far, all at once (teacher forcing). In use it is given
its own, one at a time, with a state that holds what it has computed for the earlier ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine import backends, cancellation, nn
from engine.backends import AnyTensor, take_rows
from engine.models.batch import Batch, by_similar_output
from engine.models.encoder import Capability, Encoder
from engine.models.sites import UNWATCHED, Site, Sites
from engine.models.writer import MAX_OUTPUT, Output, Writer
from engine.trees.forest import Ints, inverse_permutation

State = list[AnyTensor]  # each has a row for each input
# These rest on one vector that gives one answer, which a decoder does not have.
_NEEDS_ONE_ANSWER = {Capability.VECTORS, Capability.PATCHING, Capability.STEPS}


class Memory(NamedTuple):
    """The encoder's states, padded."""

    states: AnyTensor  # (inputs, positions, width)
    is_padding: np.ndarray  # (inputs, positions)

    def of(self, rows: Ints) -> "Memory":
        return Memory(take_rows(self.states, rows), self.is_padding[rows])


class Attention(nn.Module):
    """Multi-head attention whose queries may come from another sequence than its keys."""

    def __init__(self, width: int, source_width: int, heads: int) -> None:
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(source_width, width, bias=False)
        self.value = nn.Linear(source_width, width, bias=False)
        self.output = nn.Linear(width, width)

    def _split(self, x: AnyTensor) -> AnyTensor:
        """Split (rows, time, width) into (rows, heads, time, head width)."""
        return x.reshape(*x.shape[:2], self.heads, -1).transpose(1, 2)

    def keys_and_values(self, source: AnyTensor) -> State:
        return [self._split(self.key(source)), self._split(self.value(source))]

    def forward(
        self, x: AnyTensor, k: AnyTensor, v: AnyTensor, mask: np.ndarray, sites: Sites = UNWATCHED
    ) -> AnyTensor:
        """`mask` is true where a key is hidden, and broadcasts to (rows, heads, query, key)."""
        ops = backends.of(x)
        q = self._split(self.query(x))
        bias = ops.constant(np.where(mask, -np.inf, 0.0), x)
        if sites.records(Site.CROSS_ATTENTION):
            weights = (q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5 + bias).softmax(-1)
            sites.record(Site.CROSS_ATTENTION, weights)
            heads = weights @ v
        else:  # the same, as one quick operation
            heads = ops.attention(q, k, v, bias)
        return self.output(heads.transpose(1, 2).reshape(*x.shape))


class Decoder(nn.Module, ABC):
    """Its last class ends an output. As an input, that class begins one."""

    attention_shape: tuple[int, int]  # the layers and the heads with which it looks at the input

    @abstractmethod
    def start(self, memory: Memory) -> State:
        """Make the state before the first word."""

    @abstractmethod
    def forward(
        self, previous: Ints, state: State, memory: Memory, sites: Sites
    ) -> tuple[AnyTensor, State]:
        """From (rows, time) words, give the (rows, time, classes) logits of those that follow."""


class LSTMDecoder(Decoder):
    """An LSTM that starts from the encoder's last state, with attention (Luong et al., 2015)."""

    def __init__(self, classes: int, width: int) -> None:
        size = width // 2  # an encoder's state is h and c, side by side
        self.embedding = nn.Embedding(classes, size)
        self.from_word = nn.Linear(size, 4 * size)
        assert self.from_word.bias is not None
        self.from_word.bias.data[size : 2 * size] = 1  # the forget gate starts open
        self.from_h = nn.Linear(size, 4 * size, bias=False)
        self.attention = Attention(size, width, heads=1)
        self.attention_shape = 1, 1
        self.mix = nn.Linear(2 * size, size)
        self.output = nn.Linear(size, classes)

    def start(self, memory: Memory) -> State:
        rows, positions, width = memory.states.shape
        last = np.arange(rows) * positions + (~memory.is_padding).sum(1) - 1
        h, c = take_rows(memory.states.reshape(-1, width), last).chunk(2, -1)
        return [h, c, *self.attention.keys_and_values(memory.states)]

    def forward(
        self, previous: Ints, state: State, memory: Memory, sites: Sites
    ) -> tuple[AnyTensor, State]:
        h, c, k, v = state
        rows, time = previous.shape
        every_h = []
        for from_word in self.from_word(self.embedding(previous.T.ravel())).split(rows):
            write, keep, show, new = (from_word + self.from_h(h)).chunk(4, -1)
            c = keep.sigmoid() * c + write.sigmoid() * new.tanh()
            h = show.sigmoid() * c.tanh()
            every_h.append(h)
        x = nn.cat(every_h).reshape(time, rows, -1).transpose(0, 1)  # (rows, time, size)
        seen = self.attention(x, k, v, memory.is_padding[:, None, None], sites)
        return self.output(self.mix(nn.cat([x, seen], -1)).tanh()), [h, c, k, v]


class DecoderBlock(nn.Module):
    """Looks at the output so far, then at the input, and then applies an MLP."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        self.norms = [nn.LayerNorm(width) for _ in range(3)]
        self.at_output = Attention(width, width, heads)
        self.at_input = Attention(width, width, heads)
        self.feed = nn.FullyConnected(width, width, dropout)
        self.dropout = nn.Dropout(dropout)

    def start(self, memory: Memory) -> State:
        """Give the keys and values of the input, and those of an output with no words yet."""
        k, v = self.at_input.keys_and_values(memory.states)
        return [k, v, k[:, :, :0], v[:, :, :0]]

    def forward(
        self, x: AnyTensor, state: State, memory: Memory, sites: Sites
    ) -> tuple[AnyTensor, State]:
        input_k, input_v, earlier_k, earlier_v = state
        normed = self.norms[0](x)
        k, v = self.at_output.keys_and_values(normed)
        k, v = nn.cat([earlier_k, k], 2), nn.cat([earlier_v, v], 2)
        is_future = ~np.tri(x.shape[1], k.shape[2], earlier_k.shape[2], bool)  # (query, key)
        x = x + self.dropout(self.at_output(normed, k, v, is_future[None, None]))
        is_padding = memory.is_padding[:, None, None]
        x = x + self.dropout(self.at_input(self.norms[1](x), input_k, input_v, is_padding, sites))
        return x + self.feed(self.norms[2](x)), [input_k, input_v, k, v]


class TransformerDecoder(Decoder):
    """The decoder of Vaswani et al. (2017), with the norms first."""

    def __init__(self, classes: int, width: int, layers: int, heads: int, dropout: float) -> None:
        self.embedding = nn.Embedding(classes, width)
        self.blocks = [DecoderBlock(width, heads, dropout) for _ in range(layers)]
        self.attention_shape = layers, heads
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, classes)

    def start(self, memory: Memory) -> State:
        return [part for block in self.blocks for part in block.start(memory)]

    def forward(
        self, previous: Ints, state: State, memory: Memory, sites: Sites
    ) -> tuple[AnyTensor, State]:
        x = self.embedding(previous)  # (rows, time, width)
        written = state[-1].shape[2]
        times = np.arange(written, written + previous.shape[1])
        x = x + backends.of(x).constant(_sinusoids(times, x.shape[-1]), x)
        new_state = []
        for layer, block in enumerate(self.blocks):
            x, of_block = block(x, state[4 * layer : 4 * layer + 4], memory, sites)
            new_state += of_block
        return self.output(self.norm(x)), new_state


def _sinusoids(times: Ints, width: int) -> np.ndarray:
    """Encode positions as (time, width). Unlike learned ones, they exist beyond training's."""
    units = np.arange(width)
    angles = times[:, None] / MAX_OUTPUT ** (units // 2 * 2 / width)
    return np.where(units % 2, np.cos(angles), np.sin(angles))


class EncoderDecoder(Writer):
    head: Decoder

    def __init__(self, encoder: Encoder, decoder: Decoder, words: int) -> None:
        super().__init__(encoder, decoder, sides=1)
        self.end = words  # the class after those of the output's words
        encoder.offers = encoder.offers - _NEEDS_ONE_ANSWER | {Capability.CROSS_ATTENTION}

    def _read(self, batch: Batch, sites: Sites) -> Memory:
        read = batch.keeping(self.encoder.reads(batch.ids))
        states = self.encode(batch, sites, np.arange(len(read.ids)))  # (positions, width)
        places = read.places(np.arange(len(read.lengths)))  # (inputs, positions)
        return Memory(take_rows(states, places.clip(0)), places < 0)

    def surprisal(self, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        memory = self._read(batch, sites)
        groups = by_similar_output(batch.outputs)
        parts = [
            self._surprisal([batch.outputs[row] for row in rows], memory.of(rows), sites)
            for rows in groups
        ]
        return take_rows(nn.cat(parts), inverse_permutation(np.concatenate(groups)))

    def _surprisal(self, outputs: Sequence[Ints], memory: Memory, sites: Sites) -> AnyTensor:
        end = self.end
        lengths = np.array([len(output) for output in outputs])
        targets = np.full((len(outputs), lengths.max() + 1), end)  # (rows, time)
        for row, output in zip(targets, outputs, strict=True):
            row[: len(output)] = output
        previous = np.roll(np.where(targets < 0, end, targets), 1, 1)  # it begins with `end`
        logits, _ = self.head(previous, self.head.start(memory), memory, sites)
        if (targets < 0).any():  # a word that training never saw costs as much as the least likely
            targets = np.where(targets < 0, backends.to_numpy(logits).argmin(-1), targets)
        chosen = np.arange(targets.size) * (end + 1) + targets.ravel()
        of_words = take_rows(logits.log_softmax(-1).reshape(-1), chosen).reshape(*targets.shape)
        is_counted = np.arange(targets.shape[1]) <= lengths[:, None]  # the words, and one `end`
        return -(of_words * self.ops.constant(is_counted * 1.0, logits)).sum(1)

    def write(
        self, batch: Batch, sites: Sites = UNWATCHED, limit: int = MAX_OUTPUT
    ) -> list[Output]:
        memory = self._read(batch, sites)
        state = self.head.start(memory)
        inputs = len(batch.lengths)
        words: list[list[int]] = [[] for _ in range(inputs)]
        log_probabilities = np.zeros(inputs)
        rows = np.arange(inputs)  # those that have not ended
        latest = np.full(inputs, self.end)
        for _ in range(limit + 1):  # an output of `limit` words takes one more step to end
            cancellation.check()
            logits, state = self.head(latest[:, None], state, memory, sites)
            options = backends.to_numpy(logits[:, 0].log_softmax(-1))  # (rows, classes)
            log_probabilities[rows] += options.max(1)
            latest = options.argmax(1)
            going = np.flatnonzero(latest != self.end)
            if len(going) < len(rows):
                rows, latest, memory = rows[going], latest[going], memory.of(going)
                state = [take_rows(part, going) for part in state]
            if len(rows) == 0:
                break
            for row, word in zip(rows.tolist(), latest.tolist(), strict=True):
                words[row].append(word)
        return [
            Output(tuple(written[:limit]), probability, is_cut=len(written) > limit)
            for written, probability in zip(words, np.exp(log_probabilities).tolist(), strict=True)
        ]
