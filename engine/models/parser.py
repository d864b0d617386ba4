"""A shift/reduce parser (after Cross and Huang, 2016).

Two LSTMs read the sentence, one in each direction, and give a vector to every gap between words.
The top two phrases on the stack have three edges. A small network reads the vectors of those three
gaps, and says how likely it is that the two phrases belong together.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from engine import backends, cancellation, nn
from engine.backends import AnyTensor, take_rows
from engine.data.batch import CLOSE_ID, OPEN_ID, Batch
from engine.models.cells import TreeLSTMCell
from engine.models.word_vectors import Words, WordVectors
from engine.trees import fused
from engine.trees.forest import Ints, chains
from engine.trees.schedule import plan

_HIDDEN = 192
_BEAM = 8
SHIFT, REDUCE = range(2)
Step = tuple[int, float | None]  # an action, and its probability unless it was forced
Steps = list[Step]


class _Gaps:
    """The index work for reading sentences both ways. A sentence of n words has n + 1 gaps."""

    def __init__(self, lengths: Ints) -> None:
        words = int(lengths.sum())
        forest = chains(np.arange(words), lengths, start=words)
        self.schedule = plan(forest, "stack")
        self.rows = self.schedule.rows[(forest.words < 0) | (forest.words == words)]  # of each gap
        self.first = np.cumsum(lengths + 1) - lengths - 1  # of each sentence
        self.before_word = np.arange(words) + np.repeat(np.arange(len(lengths)), lengths)
        self.words_reversed = _reversed_within(lengths)
        self.gaps_reversed = _reversed_within(lengths + 1)


def _reversed_within(lengths: Ints) -> Ints:
    """For sequences laid end to end: the order that turns each one round."""
    ends = np.cumsum(lengths)
    return np.repeat(2 * ends - lengths - 1, lengths) - np.arange(ends[-1])


class _LSTM(nn.Module):
    """As the `lstm` preset, it is a Tree-LSTM on a chain."""

    def __init__(self, width: int) -> None:
        self.start = nn.Embedding(1, width, std=0.3)
        self.cell = TreeLSTMCell(2 * width)
        self.cell.bias.data[width : 2 * width] = 1  # start by remembering

    def forward(self, x: AnyTensor, gaps: _Gaps) -> AnyTensor:
        """(words, width) -> (gaps, width): h, after all the words before each gap."""
        h = nn.cat([x, self.start.weight])
        leaves = nn.cat([h, backends.of(h).zeros(h.shape, h)], -1)  # a word has no memory cell
        cell = self.cell
        states = fused.run(gaps.schedule, leaves, cell.rule, cell.weight, cell.bias, gaps.rows)
        return states.chunk(2, -1)[0]


class Parser(nn.Module):
    def __init__(self, words: int, width: int, dropout: float) -> None:
        self.words = WordVectors(words, 2 * width, dropout, endings=True)
        self.rightward = [_LSTM(width), _LSTM(width)]
        self.leftward = [_LSTM(width), _LSTM(width)]
        self.between = nn.Linear(2 * width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.edges = nn.Linear(2 * width, 3 * _HIDDEN)
        self.output = nn.Linear(_HIDDEN, 2)

    def _read(self, layer: int, x: AnyTensor, gaps: _Gaps) -> tuple[AnyTensor, AnyTensor]:
        """What each gap knows of the words to its left, and of those to its right."""
        for_rightward, for_leftward = x.chunk(2, -1)
        left = self.rightward[layer](for_rightward, gaps)
        right = self.leftward[layer](take_rows(for_leftward, gaps.words_reversed), gaps)
        return self.dropout(left), self.dropout(take_rows(right, gaps.gaps_reversed))

    def _edges(self, words: Batch) -> tuple[Sequence[AnyTensor], Ints]:
        """What each gap adds as the left, the middle or the right edge; each sentence's first."""
        gaps = _Gaps(words.lengths)
        left, right = self._read(0, self.words(Words.of(words.ids, words)), gaps)
        # A word is known to the gap after it from the left, and to the one before from the right.
        x = nn.cat([take_rows(left, gaps.before_word + 1), take_rows(right, gaps.before_word)], -1)
        left, right = self._read(1, self.between(x), gaps)
        return self.edges(nn.cat([left, right], -1)).chunk(3, -1), gaps.first

    def loss(self, trees: Batch) -> AnyTensor | None:
        """Of every step of these trees at which there was a choice."""
        words = trees.keeping((trees.ids != OPEN_ID) & (trees.ids != CLOSE_ID))
        edges, first_gaps = self._edges(words)
        choices = []
        for ids, first, length in zip(
            np.split(trees.ids, trees.starts[1:]),
            first_gaps.tolist(),
            words.lengths.tolist(),
            strict=True,
        ):
            stack: tuple[int, ...] = (first,)  # the edges of its phrases
            for token in ids[ids != OPEN_ID].tolist():
                action = REDUCE if token == CLOSE_ID else SHIFT
                if _has_choice(stack, first + length):
                    choices.append((*stack[-3:], action))
                stack = _after(stack, action)
        if not choices:
            return None
        *gaps, actions = np.array(choices).T
        hidden = sum(take_rows(edge, at) for edge, at in zip(edges, gaps, strict=True))
        return nn.CrossEntropyLoss()(self.output(hidden.relu()), actions)  # type: ignore[union-attr]

    def parse(self, words: Batch) -> list[Steps]:
        with backends.of(self.output.weight).no_grad():
            edges, first_gaps = self._edges(words)
        left, middle, right = map(backends.to_numpy, edges)
        weight, bias = (backends.to_numpy(each) for each in (self.output.weight, self.output.bias))

        def reduce_logits(tops: Ints) -> np.ndarray:
            """(stacks, 3): the last three edges of each -> the logit of a reduce."""
            hidden = left[tops[:, 0]] + middle[tops[:, 1]] + right[tops[:, 2]]
            logits = hidden.clip(min=0) @ weight + bias
            return logits[:, REDUCE] - logits[:, SHIFT]

        return [
            _beam_search(first, first + length, reduce_logits)
            for first, length in zip(first_gaps.tolist(), words.lengths.tolist(), strict=True)
        ]


class _Attempt(NamedTuple):
    """A parse in the making."""

    log_probability: float
    stack: tuple[int, ...]  # the edges of its phrases
    history: "tuple[_Attempt, Step] | None" = None  # the attempt before, and the step from it

    def after(self, action: int, probability: float | None) -> "_Attempt":
        cost = 0.0 if probability is None else math.log(probability)
        history = self, (action, probability)
        return _Attempt(self.log_probability + cost, _after(self.stack, action), history)

    def steps(self) -> Steps:
        attempt, backwards = self, []
        while attempt.history:
            attempt, step = attempt.history
            backwards.append(step)
        return backwards[::-1]


def _beam_search(first: int, last: int, reduce_logits: Callable[[Ints], np.ndarray]) -> Steps:
    """Several attempts are kept, so a step that looks second best can still win in the end."""
    beam = [_Attempt(0.0, (first,))]
    for _ in range(2 * (last - first) - 1):
        cancellation.check()
        free = [attempt for attempt in beam if _has_choice(attempt.stack, last)]
        longer = [
            attempt.after(REDUCE if attempt.stack[-1] == last else SHIFT, None)
            for attempt in beam
            if not _has_choice(attempt.stack, last)
        ]
        if free:
            logits = reduce_logits(np.array([attempt.stack[-3:] for attempt in free]))
            reduces = 1 / (1 + np.exp(-logits.astype(float).clip(-30, 30)))
            for attempt, reduce in zip(free, reduces.tolist(), strict=True):
                longer += [attempt.after(SHIFT, 1 - reduce), attempt.after(REDUCE, reduce)]
        beam = heapq.nlargest(_BEAM, longer, key=lambda attempt: attempt.log_probability)
    return beam[0].steps()


def _has_choice(stack: tuple[int, ...], last: int) -> bool:
    """There are two phrases to reduce, and a word to shift."""
    return len(stack) >= 3 and stack[-1] < last


def _after(stack: tuple[int, ...], action: int) -> tuple[int, ...]:
    """A shift adds an edge after the next word. A reduce removes that between the top two."""
    if action == SHIFT:
        return (*stack, stack[-1] + 1)
    return (*stack[:-2], stack[-1])
