"""The figures of a test: accuracy for labels, and Pearson's r and the squared error for numbers.

Both kinds have a `value` to plot, the `baseline` of a model that ignores its input, and an
`interval` that says how far the value could be off with so few examples.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.metrics import number_text, pearson

Confusion = Counter[tuple[str, str]]  # by true label and prediction
_Z = 1.96  # 95% of a normal distribution lies within this many standard deviations


class Score(NamedTuple):
    """How often a model gave the right label."""

    n: int
    accuracy: float
    majority: float  # the accuracy of always giving the commonest true label

    @classmethod
    def of(cls, confusion: Confusion) -> "Score":
        n = confusion.total()
        if n == 0:
            return cls(0, 0.0, 0.0)
        truths = Counter[str]()
        right = 0
        for (truth, prediction), count in confusion.items():
            truths[truth] += count
            if prediction == truth:
                right += count
        return cls(n, accuracy=right / n, majority=max(truths.values()) / n)

    @property
    def value(self) -> float:
        return self.accuracy

    @property
    def baseline(self) -> float:
        return self.majority

    @property
    def interval(self) -> tuple[float, float]:
        """Return Wilson's 95% interval, which also suits a few examples that are all right."""
        p, pull = self.accuracy, _Z**2 / self.n
        middle = (p + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
        return max(0.0, middle - reach), min(1.0, middle + reach)

    def as_json(self) -> dict[str, float | None]:
        return self._asdict() if self.n else {"n": 0, "accuracy": None, "majority": None}

    def printed(self) -> dict[str, str]:
        return {"Accuracy": f"{self.accuracy:.2%}", "Majority": f"{self.majority:.1%}"}


class Fit(NamedTuple):
    """How close a model's numbers came to the true ones. What is not known is NaN."""

    n: int
    pearson: float  # NaN too if the true or the predicted numbers never vary
    mse: float
    variance: float = math.nan  # the MSE of always giving the mean of the true numbers
    unevenness: float = math.nan  # the standard deviation of the squared errors, over their mean

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]]) -> "Fit":
        """Measure pairs of a true number and a predicted one."""
        if not pairs:
            return cls(0, math.nan, math.nan)
        true, predicted = np.array(pairs).T
        squares = (predicted - true) ** 2
        mse = float(squares.mean())
        r = pearson(true, predicted)
        unevenness = float(squares.std()) / mse if mse else 0.0
        return cls(len(pairs), math.nan if r is None else r, mse, float(true.var()), unevenness)

    @property
    def value(self) -> float:
        return self.mse

    @property
    def baseline(self) -> float:
        return self.variance

    @property
    def interval(self) -> tuple[float, float]:
        """Return a rough 95% interval, from the standard error of the logarithm of the MSE."""
        # A few errors understate their unevenness, so take at least that of normal ones.
        factor = math.exp(_Z * max(math.sqrt(2), self.unevenness) / math.sqrt(self.n))
        return self.mse / factor, self.mse * factor

    def as_json(self) -> dict[str, float | None]:
        figures = {"n": self.n, "pearson": self.pearson, "mse": self.mse, "variance": self.variance}
        return {name: None if math.isnan(value) else value for name, value in figures.items()}

    def printed(self) -> dict[str, str]:
        return {
            "Pearson's r": number_text(self.pearson, ".4f"),
            "MSE": number_text(self.mse),
            "Variance": number_text(self.variance),
        }
