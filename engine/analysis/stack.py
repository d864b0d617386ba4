"""Every vector that a tree model makes for one question."""

from dataclasses import dataclass

import numpy as np

from engine import autograd
from engine.analysis.verdict import as_batch
from engine.models.batch import UNKNOWN_ID
from engine.models.cells import WorldsCell
from engine.models.encoders import TreeEncoder
from engine.runs.trained import Model
from engine.tasks.base import Question
from engine.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class StackTrace:
    """One side of the question. Each array has a row for each node."""

    model: Model
    question: Question
    side: int
    states: np.ndarray
    gates: dict[str, np.ndarray]  # zero at leaves
    unknown: np.ndarray
    odds: np.ndarray | None  # of each label at each node, if the head reads a single tree
    limit: float  # of the colour scale, either side of zero

    @property
    def tree(self) -> Tree:
        return self.question.trees[self.side]


def tree_encoder(model: Model) -> TreeEncoder:
    encoder = model.network.encoder
    assert isinstance(encoder, TreeEncoder)
    return encoder


def as_grid(model: Model, vector: np.ndarray) -> np.ndarray:
    """A state in the shape in which it is best seen: channels by slots, or one row."""
    op = getattr(model.network.encoder, "op", None)
    return vector.reshape(op.channels if isinstance(op, WorldsCell) else 1, -1)


def trace_stack(model: Model, question: Question, side: int) -> StackTrace:
    as_batch(model, question)
    encoder, tree = tree_encoder(model), question.trees[side]
    batch = model.vocabulary.encode([question.sides[side]])
    gates: dict[str, np.ndarray] = {}
    with autograd.no_grad():
        schedule = encoder.plan(batch, "level")
        states = encoder(schedule, schedule.rows)
        if tree.inner and hasattr(encoder.op, "gates"):
            left, right = np.array([tree.children(node) for node in tree.inner]).T
            for name, values in encoder.op.gates(states[left], states[right]).items():
                gates[name] = np.zeros((len(tree), values.shape[-1]), np.float32)
                gates[name][tree.inner] = values.numpy()
        single = model.config.sides == 1
        odds = model.network.head(states).softmax(-1).numpy() if single else None
    unknown = encoder.forest(batch).words == UNKNOWN_ID
    limit = float(2 ** np.round(np.log2(np.percentile(np.abs(states.numpy()[-50:]), 95) + 1e-6)))
    return StackTrace(model, question, side, states.numpy(), gates, unknown, odds, limit)
