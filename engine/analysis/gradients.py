"""The sizes of the gradients on one side of a trace."""

from dataclasses import dataclass

import numpy as np

from engine.inference.gradients import BackwardPass
from engine.inference.trace import Trace
from engine.inference.trained import Trained
from engine.models.encoder import Offer
from engine.tasks.base import Question
from engine.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class GradientTrace:
    model: Trained
    question: Question
    side: int
    tree: Tree | None  # if the gradient flows down one
    tokens: tuple[str, ...]
    backward: BackwardPass
    gradients: np.ndarray  # (layers, positions, width)
    sizes: np.ndarray  # their norms


def trace_gradients(trace: Trace, index: int) -> GradientTrace:
    side = trace.sides[index]
    tree = side.parse if Offer.STACK in trace.model.offers else None
    gradients = side.backward.margin_gradients
    sizes = np.linalg.norm(gradients, axis=-1)
    return GradientTrace(
        trace.model, trace.question, index, tree, side.tokens, side.backward, gradients, sizes
    )
