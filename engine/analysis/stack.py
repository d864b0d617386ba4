"""The state that each step makes, on one side of a trace."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine import autograd
from engine.data.batch import UNKNOWN_ID
from engine.data.scores import numbers_of
from engine.inference import parses
from engine.inference.model import Model
from engine.inference.trace import Side, Trace
from engine.models.encoder import Offer
from engine.trees.spans import Agreement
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
        """If the labels run from bad (-1) to good (1): the mean of that under `probabilities`."""
        by_label = self.model.task.notation.valences
        if not by_label or self.probabilities is None:
            return None
        return self.probabilities @ [by_label[label] for label in self.model.labels]

    @cached_property
    def values(self) -> np.ndarray | None:
        """Of a model that predicts numbers."""
        if not self.model.config.is_numeric or self.probabilities is None:
            return None
        return self.probabilities @ numbers_of(self.model.labels)

    @property
    def tree(self) -> Tree:
        """For a model with a stack, its nodes are the positions."""
        assert self.side.parse is not None
        return self.side.parse


def colour_limit(states: np.ndarray) -> float:
    """A power of two, so that the scale seldom changes while a person types."""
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
            probabilities = model.network.head(autograd.tensor(states)).softmax(-1).numpy()
    agreement = None
    if Offer.OWN_TREE in model.offers and side.parse and side.typed_parse:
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
