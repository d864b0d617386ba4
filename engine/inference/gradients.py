"""Our autograd's backward pass on one side of a question, in float64, and a check of it.

A zero is added to every state. Its gradient is the state's, and moving it gives finite differences.

What is differentiated is the margin, log(p / (1 - p)) for the target's probability p. The loss is
a function of it, -log(sigmoid(margin)), whose slope rounds to nothing when the model is sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine import autograd, backends
from engine.autograd import Tensor
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.inference.activations import adding
from engine.inference.edits import Edits, hooks_for
from engine.inference.model import Model
from engine.models.sites import Hook, Site, Sites
from engine.models.worked.block import Place
from engine.tasks.base import Question
from engine.trees.forest import Ints

if TYPE_CHECKING:
    from engine.inference.trace import Side, Trace

MAX_GRADIENT_POSITIONS = 2000  # each holds several float64 copies of its state
TOLERANCE = 1e-3  # two slopes agree if they differ by no more than this share of the larger
_STEP = 1e-5
_ROUNDING = 20 * np.finfo(float).eps  # of a margin, relative to the largest logit


class Outcome(StrEnum):
    AGREE = "agree"
    DIFFER = "differ"
    TOO_SMALL = "too small"  # for a finite difference to tell a right slope from a wrong one


class Check(NamedTuple):
    """One slope of the margin, found in two ways."""

    backward: float
    finite_difference: float
    noise: float  # how far rounding alone can move the finite difference

    @property
    def gap(self) -> float:
        """Return their difference as a share of the larger slope."""
        larger = max(abs(self.backward), abs(self.finite_difference))
        return abs(self.backward - self.finite_difference) / larger if larger else 0.0

    @property
    def outcome(self) -> Outcome:
        allowed = TOLERANCE * max(abs(self.backward), abs(self.finite_difference))
        difference = abs(self.backward - self.finite_difference)
        if self.noise < allowed and difference <= allowed:
            return Outcome.AGREE
        if difference <= allowed + self.noise:
            return Outcome.TOO_SMALL
        return Outcome.DIFFER  # NaN ends here too


@lru_cache(maxsize=4)
def _in_float64(model: Model) -> Model:
    return replace(model, network=model.network.in_float64())


def _unit(vector: np.ndarray) -> np.ndarray:
    if not vector.any():
        return vector
    vector = vector / np.abs(vector).max()  # or the squares of tiny numbers could underflow
    return vector / np.linalg.norm(vector)


def _test_direction(gradient: np.ndarray) -> np.ndarray:
    """Return one unit along the gradient, plus one at random across it.

    If the gradient is right, the slope this way is its norm. Along the gradient alone, that
    would also hold for a wrong one that merely lacks some of its entries.

    Equal entries other than zero move together. Slots that hold the same world tie in a maximum,
    and parting them would step over a corner, where there is no one slope.
    """
    along = _unit(gradient)
    _, first, inverse = np.unique(gradient, return_index=True, return_inverse=True)
    first_equal = first[inverse]  # (width,): for each entry, the first that has the same value
    noise = np.random.default_rng(0).standard_normal(len(gradient))
    across = np.where(gradient == 0, noise, noise[first_equal])
    across -= (across @ along) * along
    return along + _unit(across)


class BackwardPass:
    """`target` is the truth or, where there is none, the model's own answer.

    `at_places` holds the margin's gradient at each of `places`, for the vector of `position` there.
    """

    def __init__(
        self,
        model: Model,
        question: Question,
        side: int,
        edits: Edits = (),
        places: Sequence[Place] = (),
        position: int = 0,
    ) -> None:
        is_joined = len(question.sides) == 1  # then a pair's own answer does not come from it
        model.check_answerable(replace(question, minimal_pair=()) if is_joined else question)
        self._model = _in_float64(model)
        network = self._model.network
        self._side = side
        self._edits = edits
        self._encode = model.vocabulary.encode
        self._tokens = question.sides
        counts = network.encoder.position_counts(self._encode(question.sides)).tolist()
        if max(counts) > MAX_GRADIENT_POSITIONS:
            raise InputError(
                f"gradients are computed for at most {MAX_GRADIENT_POSITIONS:,} positions a side, "
                f"not {max(counts):,}"
            )
        if len(model.labels) < 2:
            raise InputError(f"{model.name} knows only one answer, so nothing can change it")
        self._positions = counts[side]
        # The two sentences of a minimal pair have an answer each, and never meet.
        others = [1 - side] if model.config.sides == 2 else []
        self._other_vectors = {other: self._vectors(other, []) for other in others}

        zeros: list[tuple[int, Ints, AnyTensor]] = []  # each with its layer and its positions

        def add_zero(layer: int, states: AnyTensor, positions: Ints) -> AnyTensor:
            zero = backends.of(states).constant(np.zeros(states.shape), states)
            zero.requires_grad = True
            zeros.append((layer, positions, zero))
            return states + zero

        zero_at: dict[Place, AnyTensor] = {}

        def new_zero(place: Place, width: int, like: AnyTensor) -> AnyTensor:
            zero_at[place] = backends.of(like).constant(np.zeros(width), like)
            zero_at[place].requires_grad = True
            return zero_at[place]

        layers = network.encoder.state_layers
        hooks = [Hook(Site.STATES, layer, partial(add_zero, layer)) for layer in range(layers)]
        hooks += [adding(place, position, partial(new_zero, place)) for place in places]
        logits = self._logits(self._vectors(side, hooks))
        if question.truth in model.labels:
            self._target_class = model.labels.index(question.truth)
        else:
            self._target_class = int(logits.argmax())
        margin = self._margin(logits)
        margin.backward()

        self.target = model.labels[self._target_class]
        self.margin = float(margin.detach())
        self.loss = float(np.logaddexp(0, -self.margin))
        self._largest_logit = float(np.abs(backends.to_numpy(logits)).max())
        self.at_places = {
            place: np.zeros(zero.shape) if zero.grad is None else backends.to_numpy(zero.grad)
            for place, zero in zero_at.items()
        }
        self.margin_gradients = np.zeros((layers, self._positions, network.encoder.width))
        for layer, positions, zero in zeros:
            if zero.grad is not None:
                gradient = backends.to_numpy(zero.grad)
                is_position = positions >= 0
                self.margin_gradients[layer, positions[is_position]] = gradient[is_position]

    @property
    def loss_gradients(self) -> np.ndarray:
        """Return the loss's gradients, by the chain rule: its slope in the margin is p - 1."""
        return self.margin_gradients * np.expm1(-self.loss)

    def check(self, layer: int, position: int) -> Check:
        """Return the norm of this state's gradient, against a finite difference."""
        norm = float(np.linalg.norm(self.margin_gradients[layer, position]))
        noise = _ROUNDING * max(self._largest_logit, 1.0) / _STEP
        return Check(norm, self.finite_difference(layer, position), noise)

    def finite_difference(self, layer: int, position: int) -> float:
        """Measure a slope of the margin by forward passes. It should be the gradient's norm."""
        nudge = _STEP * _test_direction(self.margin_gradients[layer, position])
        # The side runs twice in one batch: nudged up, and then nudged down.
        up = position
        down = position + self._positions

        def add_nudge(states: AnyTensor, positions: Ints) -> AnyTensor:
            signs = np.select([positions == up, positions == down], [1.0, -1.0], default=0.0)
            if not signs.any():
                return states
            return states + backends.of(states).constant(signs[..., None] * nudge, states)

        with autograd.no_grad():
            vectors = self._vectors(self._side, [Hook(Site.STATES, layer, add_nudge)], copies=2)
            above = self._margin(self._logits(vectors[:1]))
            below = self._margin(self._logits(vectors[1:]))
        return (float(above) - float(below)) / (2 * _STEP)

    def _vectors(self, side: int, hooks: list[Hook], copies: int = 1) -> Tensor:
        """Run one side. Edits come first, so a patched state's gradient is at its new value."""
        batch = self._encode([self._tokens[side]] * copies)
        edits = hooks_for(self._model.network, self._edits, batch, [side] * copies)
        return self._model.run_side(batch, Sites(edits + hooks))

    def _logits(self, vector: Tensor) -> Tensor:
        """Return the (classes,) logits, with this (1, width) vector for the side."""
        vectors = {**self._other_vectors, self._side: vector}
        return self._model.logits_from(*(vectors[side] for side in sorted(vectors)))[0]

    def _margin(self, logits: Tensor) -> Tensor:
        """Return log(p / (1 - p)): the target's logit, less the log-sum-exp of the others."""
        rivals = logits[np.delete(np.arange(len(logits)), self._target_class)]
        peak = rivals.amax().detach()
        return logits[self._target_class] - peak - (rivals - peak).exp().sum().log()


@dataclass(frozen=True, eq=False)
class GradientTrace:
    """The margin's gradients on one side of a trace, and their sizes."""

    model: Model
    side: "Side"
    backward: BackwardPass
    gradients: np.ndarray  # (layers, positions, width)
    sizes: np.ndarray  # (layers, positions): their norms


def trace_gradients(trace: "Trace", index: int) -> GradientTrace:
    side = trace.sides[index]
    gradients = side.backward.margin_gradients
    sizes = np.linalg.norm(gradients, axis=-1)
    return GradientTrace(trace.model, side, side.backward, gradients, sizes)
