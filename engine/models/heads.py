"""A head turns the vectors of one side, or of two, into the logits of the labels."""

from typing import Annotated

import numpy as np

from engine import nn
from engine.backends import AnyTensor
from engine.models.cells import MakeLinear
from engine.models.encoder import Encoder
from engine.models.network import Network
from engine.models.preset import Problem
from engine.models.settings import Settings, about
from engine.models.worked.equations import Equations


class HeadSettings(Settings, frozen=True, kw_only=True):
    """Holds the settings of a preset that uses `with_head`."""

    width: Annotated[
        int, about("How many numbers the model has for each word or phrase", 2, 4096)
    ] = 128
    head_width: Annotated[
        int, about("Size of the hidden layer that turns the last vectors into an answer", 1, 4096)
    ] = 128
    head_dropout: Annotated[
        float,
        about("Share of the last vectors' numbers that training sets to zero at random", 0, 1),
    ] = 0.0


class MLPHead(nn.Module):
    def __init__(
        self,
        width: int,
        sides: int,
        hidden: int,
        classes: int,
        dropout: float,
        linear: MakeLinear = nn.Linear,
    ) -> None:
        features = 4 * width if sides == 2 else width
        self.dropout = nn.Dropout(dropout)
        self.hidden = linear(features, hidden)
        self.output = linear(hidden, classes)

    def forward(self, a: AnyTensor, b: AnyTensor = None) -> AnyTensor:
        x = a if b is None else nn.cat([a, b, a * b, (a - b).abs()], -1)
        x = self.hidden(self.dropout(x)).relu()
        return self.output(x)

    def write_equations(self, equations: Equations, roots: list[str]) -> None:
        """Add the lines that lead from those of the roots to one named "logits"."""
        if len(roots) == 2:
            equations.pointwise("both", "{} × {}", np.multiply, *roots)
            equations.pointwise("apart", "|{} − {}|", lambda a, b: abs(a - b), *roots)
            roots = [*roots, "both", "apart"]
        equations.layer("hidden", "relu", roots, self.hidden.weight, self.hidden.bias)
        equations.layer("logits", "", ["hidden"], self.output.weight, self.output.bias)


def with_head(encoder: Encoder, settings: HeadSettings, problem: Problem) -> Network:
    """Put a head on the encoder: a linear one for the next token, or two layers for a label."""
    head: nn.Module
    if problem.causal:
        head = nn.Linear(encoder.width, problem.classes)
    else:
        hidden, dropout = settings.head_width, settings.head_dropout
        head = MLPHead(encoder.width, problem.sides, hidden, problem.classes, dropout)
    return Network(encoder, head, problem.sides)
