"""How far apart a model puts A and B, in a unit that suits every model.

One model's vectors may be longer than another's, or have more numbers. So the distance is divided
by the usual distance between two inputs, which the same model gives.
"""

from functools import lru_cache
from random import Random

import numpy as np

from engine.analysis.meanings import population_for, variables_for
from engine.analysis.reruns import encode_all
from engine.errors import InputError
from engine.inference.edits import Edits, Patch
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Capability

_SAMPLE = 200  # inputs


@lru_cache(maxsize=16)
def usual_distance(model: Model, variables: tuple[str, ...], edits: Edits) -> float:
    """Return the root mean square distance between the vectors of two inputs drawn at random."""
    inputs = population_for(model, variables).inputs
    vectors = encode_all(model, Random(0).sample(inputs, min(_SAMPLE, len(inputs))), edits)
    return float(np.sqrt(2 * vectors.var(0, dtype=float, ddof=1).sum()))


def relative_distance(trace: Trace) -> float | None:
    """Return 0 if A and B get the same vector, and about 1 if they are as far apart as any two.

    Return None if there is no such figure: of one input, or of a model that makes no one vector.
    """
    model, sides = trace.model, trace.question.sides
    if len(sides) != 2 or Capability.VECTORS not in model.offers or model.objective.causal:
        return None
    for_any_input = tuple(edit for edit in trace.edits if not isinstance(edit, Patch))
    try:
        usual = usual_distance(model, variables_for(model.task, trace.question), for_any_input)
    except InputError:  # its data has gone, so there is nothing to measure by
        return None
    a, b = (encode_all(model, [side], trace.edits, index)[0] for index, side in enumerate(sides))
    return float(np.linalg.norm(a - b)) / usual if usual else None
