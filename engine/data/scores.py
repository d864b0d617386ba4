"""Numbers as targets, after Tai et al. (2015).

The model gives probabilities to a few evenly spaced grades, and its answer is their mean. It
learns from a target that shares its weight between the two grades either side of the true number.
"""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from engine.data.examples import Example
from engine.data.labels import meaning
from engine.errors import InputError, quoted

_MOST_WHOLE_GRADES = 11
_GRADES = 7


def numbers_of(labels: Sequence[str]) -> np.ndarray:
    for label in set(labels):
        number = meaning(label)
        if not isinstance(number, Decimal) or abs(number) > 1e30:
            raise InputError(
                f"with numeric=true every label is a number, and {quoted(label)} is not. "
                "--label-column names another column"
            )
    return np.array([float(meaning(label)) for label in labels])


def grades_for(examples: Sequence[Example]) -> tuple[str, ...]:
    """Whole numbers if a few of them span the scores, as 1 to 5 do for SICK."""
    numbers = numbers_of([example.label for example in examples])
    low, high = numbers.min(), numbers.max()
    if low == high:
        raise InputError(f"every training row has the score {low:g}, so there is nothing to learn")
    if high - low >= 2 and math.ceil(high) - math.floor(low) < _MOST_WHOLE_GRADES:
        return tuple(map(str, range(math.floor(low), math.ceil(high) + 1)))
    decimals = 2 - math.floor(math.log10(high - low))
    return tuple(f"{round(grade, decimals):.15g}" for grade in np.linspace(low, high, _GRADES))


def shares(numbers: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """(numbers, grades): probabilities whose mean is each number, as far as the grades reach."""
    # A grade's share is 1 at that grade, and falls in a straight line to 0 at its neighbours.
    peaks = np.eye(len(grades))
    return np.stack([np.interp(numbers, grades, peak) for peak in peaks], 1)


def pearson(a: np.ndarray, b: np.ndarray) -> float | None:
    """None if either never varies."""
    if len(a) < 2 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return None
    return float(np.corrcoef(a, b)[0, 1])
