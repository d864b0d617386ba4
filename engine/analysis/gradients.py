"""The margin's gradients on one side of a trace, and their sizes."""

from dataclasses import dataclass

import numpy as np

from engine.inference.gradients import BackwardPass
from engine.inference.model import Model
from engine.inference.trace import Side, Trace


@dataclass(frozen=True, eq=False)
class GradientTrace:
    model: Model
    side: Side
    backward: BackwardPass
    gradients: np.ndarray  # (layers, positions, width)
    sizes: np.ndarray  # (layers, positions): their norms


def trace_gradients(trace: Trace, index: int) -> GradientTrace:
    side = trace.sides[index]
    gradients = side.backward.margin_gradients
    sizes = np.linalg.norm(gradients, axis=-1)
    return GradientTrace(trace.model, side, side.backward, gradients, sizes)
