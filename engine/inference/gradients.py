"""Our autograd's backward pass on one side of a question, in float64.

A zero is added to every state. Its gradient is the state's, and moving it gives finite differences.

What is differentiated is the margin, log(p / (1 - p)) for the target's probability p. The loss is
a function of it, -log(sigmoid(margin)), whose slope rounds to nothing when the model is sure.
"""

import copy
from functools import lru_cache, partial

import numpy as np

from engine import autograd
from engine.autograd import Tensor
from engine.errors import InputError
from engine.inference.edits import Edits, hooks_for, position_counts
from engine.inference.trained import Trained
from engine.models.network import Network
from engine.models.sites import Hook, Site, Sites
from engine.tasks.base import Question
from engine.trees.forest import Ints

MAX_GRADIENT_POSITIONS = 2000  # each holds several float64 copies of its state
_STEP = 1e-5


@lru_cache(maxsize=4)
def _in_float64(network: Network) -> Network:
    precise = copy.deepcopy(network).to("numpy", dtype=float)
    for parameter in precise.parameters():
        parameter.requires_grad = False
    return precise


def _nudged(nudges: Tensor, states: Tensor, positions: Ints) -> Tensor:
    """`nudges` is (positions, width)."""
    if (positions < 0).any():
        return states + nudges[positions].masked_fill(positions[..., None] < 0, 0.0)
    return states + nudges[positions]


class BackwardPass:
    """`target` is the truth or, where there is none, the model's own answer."""

    def __init__(self, model: Trained, question: Question, side: int, edits: Edits = ()) -> None:
        self._network = network = _in_float64(model.network)
        self._side = side
        self._edits = edits
        self._batches = [model.vocabulary.encode([tokens]) for tokens in question.sides]
        counts = [int(position_counts(network, batch)[0]) for batch in self._batches]
        if max(counts) > MAX_GRADIENT_POSITIONS:
            raise InputError(
                f"gradients are computed for at most {MAX_GRADIENT_POSITIONS:,} positions a side, "
                f"not {max(counts):,}"
            )
        if len(model.labels) < 2:
            raise InputError(f"{model.name} knows only one answer, so nothing can change it")
        self._other_vectors = {
            other: self._vector(other, []) for other in range(len(counts)) if other != side
        }

        shape = counts[side], network.encoder.width
        layers = range(network.encoder.state_layers)
        nudges = [autograd.zeros(shape, requires_grad=True, dtype=float) for _ in layers]
        logits = self._logits(dict(enumerate(nudges)))
        if question.truth in model.labels:
            self._target_class = model.labels.index(question.truth)
        else:
            self._target_class = int(logits.argmax())
        margin = self._margin(logits)
        margin.backward()

        self.target = model.labels[self._target_class]
        self.margin = float(margin)
        self.loss = float(np.logaddexp(0, -self.margin))
        # (layers, positions, width)
        self.margin_gradients = np.stack([np.asarray(nudge.grad) for nudge in nudges])

    @property
    def loss_gradients(self) -> np.ndarray:
        """By the chain rule: the loss's slope in the margin is p - 1."""
        return self.margin_gradients * np.expm1(-self.loss)

    def finite_difference(self, layer: int, position: int, step: float = _STEP) -> float:
        """The margin's slope along this state's gradient, which should be the gradient's norm."""
        direction = self.margin_gradients[layer, position]
        if not direction.any():  # the claim is then that no direction matters, so try any
            direction = np.random.default_rng(0).standard_normal(len(direction))
        direction = direction / np.abs(direction).max()  # or a tiny norm could underflow
        nudge = np.zeros(self.margin_gradients.shape[1:])
        nudge[position] = step * direction / np.linalg.norm(direction)
        with autograd.no_grad():
            above = self._margin(self._logits({layer: Tensor(nudge)}))
            below = self._margin(self._logits({layer: Tensor(-nudge)}))
        return (float(above) - float(below)) / (2 * step)

    def _vector(self, side: int, nudging: list[Hook]) -> Tensor:
        """(1, width). Edits come first, so a patched state's gradient is that of its new value."""
        batch = self._batches[side]
        hooks = hooks_for(self._network, self._edits, batch, [side]) + nudging
        return self._network.encode(batch, Sites(hooks))

    def _logits(self, nudges: dict[int, Tensor]) -> Tensor:
        """(classes,), with these nudges, by layer, added to the side's states."""
        hooks = [Hook(Site.STATES, layer, partial(_nudged, nudges[layer])) for layer in nudges]
        vectors = {**self._other_vectors, self._side: self._vector(self._side, hooks)}
        return self._network.head(*(vectors[side] for side in sorted(vectors)))[0]

    def _margin(self, logits: Tensor) -> Tensor:
        rivals = logits[np.delete(np.arange(len(logits)), self._target_class)]
        peak = rivals.amax().detach()
        return logits[self._target_class] - peak - (rivals - peak).exp().sum().log()
