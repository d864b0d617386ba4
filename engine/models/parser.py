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
from engine.models.batch import CLOSE_ID, OPEN_ID, Batch
from engine.models.cells import TreeLSTMCell
from engine.models.word_vectors import Words, WordVectors
from engine.trees import fused
from engine.trees.forest import Ints, chains
from engine.trees.schedule import plan

_HIDDEN = 192
_BEAM_SIZE = 8
SHIFT, REDUCE = range(2)
Step = tuple[int, float | None]  # an action, and its probability unless it was forced
Steps = list[Step]


class _Gaps:
    """Holds the indexes for reading sentences both ways. A sentence of n words has n + 1 gaps."""

    def __init__(self, lengths: Ints) -> None:
        words = int(lengths.sum())
        start = words  # the id of the LSTM's start vector, which follows those of the words
        forest = chains(np.arange(words), lengths, start)
        self.schedule = plan(forest, "stack")
        is_state = (forest.words == start) | (forest.words < 0)
        self.rows = self.schedule.rows[is_state]  # the buffer's row for each gap
        self.first = np.cumsum(lengths + 1) - lengths - 1  # each sentence's first gap
        sentence_of_word = np.repeat(np.arange(len(lengths)), lengths)
        self.before_word = np.arange(words) + sentence_of_word  # the gap before each word
        self.words_reversed = _reversed_within(lengths)
        self.gaps_reversed = _reversed_within(lengths + 1)


def _reversed_within(lengths: Ints) -> Ints:
    """Return the order that reverses each of some sequences that are laid end to end."""
    ends = np.cumsum(lengths)
    return np.repeat(2 * ends - lengths - 1, lengths) - np.arange(ends[-1])


class _LSTM(nn.Module):
    """Runs an LSTM as the `lstm` preset does: as a Tree-LSTM on a chain."""

    def __init__(self, width: int) -> None:
        self.start = nn.Embedding(1, width, std=0.3)
        self.cell = TreeLSTMCell(2 * width)
        self.cell.bias.data[width : 2 * width] = 1  # the forget gate starts open

    def forward(self, x: AnyTensor, gaps: _Gaps) -> AnyTensor:
        """Map (words, width) to (gaps, width): the h after all the words before each gap."""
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
        """Compute what each gap knows of the words to its left, and of those to its right."""
        for_rightward, for_leftward = x.chunk(2, -1)
        left = self.rightward[layer](for_rightward, gaps)
        right = self.leftward[layer](take_rows(for_leftward, gaps.words_reversed), gaps)
        return self.dropout(left), self.dropout(take_rows(right, gaps.gaps_reversed))

    def _edges(self, words: Batch) -> tuple[Sequence[AnyTensor], Ints]:
        """Compute what each gap adds to the hidden layer as the left, middle and right edge.

        Each of the three is (gaps, hidden). With them comes the first gap of each sentence.
        """
        gaps = _Gaps(words.lengths)
        left, right = self._read(0, self.words(Words.of(words.ids, words)), gaps)
        # A word is known to the gap after it from the left, and to the one before from the right.
        x = nn.cat([take_rows(left, gaps.before_word + 1), take_rows(right, gaps.before_word)], -1)
        left, right = self._read(1, self.between(x), gaps)
        return self.edges(nn.cat([left, right], -1)).chunk(3, -1), gaps.first

    def loss(self, trees: Batch) -> AnyTensor | None:
        """Compute the cross-entropy of the true action, at every step that offers a choice."""
        words = trees.keeping((trees.ids != OPEN_ID) & (trees.ids != CLOSE_ID))
        (left, middle, right), first_gaps = self._edges(words)
        choices = []
        tree_ids = np.split(trees.ids, trees.starts[1:])
        for ids, first in zip(tree_ids, first_gaps.tolist(), strict=True):
            choices += _true_choices(ids, first)
        if not choices:
            return None
        left_gaps, middle_gaps, right_gaps, actions = np.array(choices).T
        hidden = take_rows(left, left_gaps)
        hidden = hidden + take_rows(middle, middle_gaps)
        hidden = hidden + take_rows(right, right_gaps)
        return nn.CrossEntropyLoss()(self.output(hidden.relu()), actions)

    def parse(self, words: Batch) -> list[Steps]:
        with backends.of(self.output.weight).no_grad():
            edges, first_gaps = self._edges(words)
        left, middle, right = map(backends.to_numpy, edges)
        weight = backends.to_numpy(self.output.weight)
        bias = backends.to_numpy(self.output.bias)

        def reduce_logits(tops: Ints) -> np.ndarray:
            """Score a reduce for each stack, from its last three edges: `tops` is (stacks, 3)."""
            hidden = left[tops[:, 0]] + middle[tops[:, 1]] + right[tops[:, 2]]
            logits = hidden.clip(min=0) @ weight + bias
            return logits[:, REDUCE] - logits[:, SHIFT]

        return [
            _beam_search(first, first + length, reduce_logits)
            for first, length in zip(first_gaps.tolist(), words.lengths.tolist(), strict=True)
        ]


def _true_choices(ids: Ints, first: int) -> list[tuple[int, ...]]:
    """List the top three edges and the true action, at each step of a tree that has a choice."""
    actions = [REDUCE if token == CLOSE_ID else SHIFT for token in ids[ids != OPEN_ID].tolist()]
    last = first + actions.count(SHIFT)
    choices = []
    stack: tuple[int, ...] = (first,)  # the edges of its phrases
    for action in actions:
        if _has_choice(stack, last):
            choices.append((*stack[-3:], action))
        stack = _after(stack, action)
    return choices


class _Hypothesis(NamedTuple):
    """A partial parse."""

    log_probability: float
    stack: tuple[int, ...]  # the edges of its phrases
    history: "tuple[_Hypothesis, Step] | None" = None  # the one before, and the step from it

    def after(self, action: int, probability: float | None) -> "_Hypothesis":
        log_probability = self.log_probability
        if probability is not None:
            log_probability += math.log(probability)
        history = self, (action, probability)
        return _Hypothesis(log_probability, _after(self.stack, action), history)

    def steps(self) -> Steps:
        backwards = []
        hypothesis = self
        while hypothesis.history:
            hypothesis, step = hypothesis.history
            backwards.append(step)
        return backwards[::-1]


def _beam_search(first: int, last: int, reduce_logits: Callable[[Ints], np.ndarray]) -> Steps:
    """Find the likeliest steps by beam search, so one that looks second best can still win."""
    beam = [_Hypothesis(0.0, (first,))]
    for _ in range(2 * (last - first) - 1):
        cancellation.check()
        free = []
        longer = []
        for hypothesis in beam:
            if _has_choice(hypothesis.stack, last):
                free.append(hypothesis)
            elif hypothesis.stack[-1] == last:  # no word is left to shift
                longer.append(hypothesis.after(REDUCE, None))
            else:
                longer.append(hypothesis.after(SHIFT, None))
        if free:
            logits = reduce_logits(np.array([hypothesis.stack[-3:] for hypothesis in free]))
            probabilities = 1 / (1 + np.exp(-logits.astype(float).clip(-30, 30)))
            for hypothesis, p_reduce in zip(free, probabilities.tolist(), strict=True):
                longer.append(hypothesis.after(SHIFT, 1 - p_reduce))
                longer.append(hypothesis.after(REDUCE, p_reduce))
        beam = heapq.nlargest(_BEAM_SIZE, longer, key=lambda hypothesis: hypothesis.log_probability)
    return beam[0].steps()


def _has_choice(stack: tuple[int, ...], last: int) -> bool:
    """Are there two phrases to reduce, and also a word to shift?"""
    return len(stack) >= 3 and stack[-1] < last


def _after(stack: tuple[int, ...], action: int) -> tuple[int, ...]:
    """Apply an action: a shift adds the next edge; a reduce drops that between the top two."""
    if action == SHIFT:
        return (*stack, stack[-1] + 1)
    return (*stack[:-2], stack[-1])
