"""How answers are measured, and how that measure is named, plotted and printed.

The methods that write figures take them by their keys, as `eval --json` gives them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

Figures = Mapping[str, float]


class Metric(ABC):
    """A measure of a test, beside the baseline of a model that ignores its input.

    ACCURACY.brief({"accuracy": 0.93})  # '93.0%'
    """

    key: str  # in JSON and CSV
    name: str  # for a title
    axis: str  # for the axis of a plot
    caption: str  # for a table
    higher_is_better: bool
    scale: int  # what a value is multiplied by when it is shown
    ceiling: float | None  # the highest possible value
    interval_name: str
    baseline_key: str
    baseline_name: str
    baseline_remark: str = ""  # says what the baseline is, unless its name does
    companion_keys: tuple[str, ...] = ()  # of the figures that are reported beside it
    unanswered: str  # completes "an example that gets no answer is ..."

    # The curve that is watched during training. It rises to 1, and is shown times `scale`.
    validation_title: str
    validation_keys: tuple[str, str]  # that of the curve, then another for its table
    validation_has_majority: bool  # is the majority's share its baseline?

    @abstractmethod
    def brief(self, figures: Figures) -> str:
        """Write the figures in a few characters, for a status line."""

    @abstractmethod
    def statement(self, figures: Figures) -> str:
        """Write the value as part of a sentence."""

    @abstractmethod
    def cells(self, means: Figures, spreads: Figures | None) -> dict[str, str]:
        """Write each figure for a table, by its heading, with any spread over runs."""

    @abstractmethod
    def baseline_cell(self, baseline: float) -> str:
        """Write the baseline for a table."""


class Accuracy(Metric):
    """The share of answers that are right."""

    key = "accuracy"
    name = "Accuracy"
    axis = "accuracy, %"
    caption = "Accuracy in %"
    higher_is_better = True
    scale = 100
    ceiling = 1
    interval_name = "95% interval"
    baseline_key = "majority"
    baseline_name = "majority"
    unanswered = "counted as wrong"
    validation_title = "Validation accuracy, %"
    validation_keys = "accuracy", "majority"
    validation_has_majority = True

    def brief(self, figures: Figures) -> str:
        return f"{figures['accuracy']:.1%}"

    def statement(self, figures: Figures) -> str:
        return f"accuracy is {figures['accuracy']:.2%}"

    def cells(self, means: Figures, spreads: Figures | None) -> dict[str, str]:
        spread = None if spreads is None else 100 * spreads["accuracy"]
        return {"accuracy": _with_spread(100 * means["accuracy"], spread, ".1f", ".1f")}

    def baseline_cell(self, baseline: float) -> str:
        return f"{100 * baseline:.1f}"


class SquaredError(Metric):
    """The mean squared error of predicted numbers, with Pearson's r beside it."""

    key = "mse"
    name = "Error"
    axis = "mean squared error"
    caption = "Pearson's r and mean squared error (MSE)"
    higher_is_better = False
    scale = 1
    ceiling = None
    interval_name = "rough 95% interval"
    baseline_key = "variance"
    baseline_name = "always the mean"
    baseline_remark = "Variance is the MSE of always giving the mean."
    companion_keys = ("pearson",)
    unanswered = "given the mean of the other answers"
    validation_title = "Validation, Pearson's r"
    validation_keys = "pearson", "mse"
    validation_has_majority = False

    def brief(self, figures: Figures) -> str:
        return f"r {number_text(figures['pearson'], '.3f')}, MSE {number_text(figures['mse'])}"

    def statement(self, figures: Figures) -> str:
        return f"MSE is {figures['mse']:.4g}"

    def cells(self, means: Figures, spreads: Figures | None) -> dict[str, str]:
        spreads = spreads or {}
        return {
            "r": _with_spread(means["pearson"], spreads.get("pearson"), ".3f", ".3f"),
            "MSE": _with_spread(means["mse"], spreads.get("mse"), ".4g", ".3g"),
        }

    def baseline_cell(self, baseline: float) -> str:
        return number_text(baseline)


ACCURACY = Accuracy()
SQUARED_ERROR = SquaredError()


def pearson(a: np.ndarray, b: np.ndarray) -> float | None:
    """Give Pearson's correlation, or None if either series never varies."""
    if len(a) < 2 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return None
    return float(np.corrcoef(a, b)[0, 1])


def number_text(number: float, spec: str = ".4g") -> str:
    """Write a number for people, with a dash for NaN and with no exponent in the thousands."""
    if math.isnan(number):
        return "–"
    return format(number, ",.0f" if 999.5 <= abs(number) < 1e9 else spec)


def _with_spread(mean: float, spread: float | None, spec: str, spread_spec: str) -> str:
    if spread is None or math.isnan(mean):
        return number_text(mean, spec)
    return f"{number_text(mean, spec)} ± {number_text(spread, spread_spec)}"
