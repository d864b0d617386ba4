"""The state that each step makes on one side of a trace, and two sides played together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine import autograd
from engine.inference import parses
from engine.inference.model import Model
from engine.inference.trace import Side, Trace
from engine.models.batch import UNKNOWN_ID
from engine.models.encoder import Capability
from engine.parses.spans import Agreement
from engine.tasks.parts import JOINED
from engine.trees.forest import Ints
from engine.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class StackTrace:
    """Each array has a row for each position."""

    model: Model
    side: Side
    states: np.ndarray
    gates: dict[str, np.ndarray]  # zero at leaves
    unknown: np.ndarray
    truths: list[Any]  # the exact meaning, or None
    probabilities: np.ndarray | None  # of each label, if the head reads a single state
    limit: float  # of the colour scale, either side of zero
    agreement: Agreement | None  # of a tree that the model found with the true one

    @cached_property
    def valences(self) -> np.ndarray | None:
        """Return each state's expected valence, if the labels run from bad (-1) to good (1)."""
        by_label = self.model.task.notation.valences
        if not by_label or self.probabilities is None:
            return None
        return self.probabilities @ [by_label[label] for label in self.model.labels]

    @cached_property
    def values(self) -> np.ndarray | None:
        """Return the number that each state gives, if the model predicts numbers."""
        if self.probabilities is None:
            return None
        return self.model.objective.value(self.probabilities)

    @property
    def tree(self) -> Tree:
        """Return the parse. For a model with a stack, its nodes are the positions."""
        assert self.side.parse is not None
        return self.side.parse


def colour_limit(states: np.ndarray) -> float:
    """Choose a power of two, so that the scale seldom changes while a person types."""
    typical = np.percentile(np.abs(states[-50:]), 95)
    return float(2 ** np.round(np.log2(typical + 1e-6)))


def trace_stack(trace: Trace, index: int) -> StackTrace:
    return trace_side(trace.sides[index])


def trace_side(side: Side) -> StackTrace:
    model = side.model
    states = side.states[0]
    probabilities = None
    if model.config.sides == 1:
        with autograd.no_grad():
            probabilities = model.logits_from(autograd.tensor(states)).softmax(-1).numpy()
    agreement = None
    if Capability.FOUND_TREE in model.offers and side.parse and side.typed_parse:
        agreement = parses.agreement(model, side.parse, side.typed_parse)
    return StackTrace(
        model=model,
        side=side,
        states=states,
        gates=side.gates,
        unknown=side.ids == UNKNOWN_ID,
        truths=side.truths,
        probabilities=probabilities,
        limit=colour_limit(states),
        agreement=agreement,
    )


def reduce_in_words(side: Side, node: int, name: Callable[[int], str]) -> str:
    """Say what the reduce that makes this node does, as in "“a” is joined with “b”"."""
    assert side.parse
    sentence = JOINED
    if side.has_typed_tree:
        sentence = side.model.task.notation.reduce_in_words(side.parse, node)
    left, right = (f"“{name(child)}”" for child in side.parse.children(node))
    return sentence.format(left=left, right=right)


def clocks(first: Side, second: Side) -> Ints:
    """Count how many steps each has done at each tick of one playhead, as (2, ticks + 1).

    Two models read one input token by token, and one that needs fewer steps for a token waits.
    Two inputs start together, and the shorter waits at its end.
    """
    if first.index == second.index:
        tokens = len(first.question.sides[first.index])
        counts = np.array([np.bincount(side.written, minlength=tokens) for side in (first, second)])
    else:
        counts = np.array([[len(first)], [len(second)]])
    ticks = counts.max(0)  # (tokens,): each takes as long as the slower of the two needs
    first_tick = np.cumsum(ticks) - ticks  # (tokens,)
    token_of_tick = np.repeat(np.arange(len(ticks)), ticks)  # (ticks,)
    tick_in_token = np.arange(ticks.sum()) - first_tick[token_of_tick]
    is_moving = tick_in_token < counts[:, token_of_tick]  # (2, ticks)
    return np.pad(is_moving.cumsum(1), ((0, 0), (1, 0)))  # both start at 0 steps
