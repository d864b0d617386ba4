"""Optimisers, gradient clipping and a learning-rate schedule, with torch's defaults."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.nn.module import assign, fits


def _storage(tensor: AnyTensor) -> Any:
    """Return the tensor's values, to be changed in place unseen by the autograd."""
    return backends.of(tensor).storage(tensor)


def _as_list(params: Iterable[AnyTensor]) -> list[AnyTensor]:
    """List the parameters. A lone tensor is a list of one, since iterating would give its rows."""
    if hasattr(params, "requires_grad"):
        return [params]
    return list(params)


def _first_positions(params: list[AnyTensor]) -> list[int]:
    """Find where each parameter is first listed. A tied weight is easily listed twice."""
    by_identity: dict[int, int] = {}
    for position, parameter in enumerate(params):
        by_identity.setdefault(id(parameter), position)
    return list(by_identity.values())


class Optimiser:
    """Keeps a count of steps and some running averages for each parameter."""

    def __init__(self, params: Iterable[AnyTensor], lr: float, averages: int) -> None:
        self.params = _as_list(params)
        self.lr = lr
        if not self.params:
            raise InputError("the optimiser was given no parameters")
        if not all(parameter.is_leaf for parameter in self.params):
            raise InputError("the optimiser was given a computed tensor; only a leaf can learn")
        if lr < 0:
            raise InputError(f"the learning rate must not be negative, but is {lr}")
        # The saved state goes by position in `params`, so a repeat keeps its place but never steps.
        self._distinct = _first_positions(self.params)
        self.counts = np.zeros(len(self.params), np.int64)
        self.averages = [
            [backends.of(p).zeros(p.shape, p) for _ in range(averages)] for p in self.params
        ]

    def zero_grad(self) -> None:
        for parameter in self.params:
            parameter.grad = None

    def step(self) -> None:
        for i in self._distinct:
            parameter = self.params[i]
            gradient = parameter.grad
            if gradient is None:  # frozen, or not used in this step
                continue
            self.counts[i] += 1
            self._update(i, _storage(parameter), _storage(gradient))

    def _update(self, i: int, values: Any, gradient: Any) -> None:
        """Change `values`, those of parameter `i`, in place."""
        raise NotImplementedError

    def _named_averages(self, positions: Iterable[int]) -> dict[str, AnyTensor]:
        """Name the averages: "3.1" is average 1 of parameter 3, counting those at `positions`."""
        named = {}
        for number, position in enumerate(positions):
            for which, average in enumerate(self.averages[position]):
                named[f"{number}.{which}"] = average
        return named

    def state_dict(self) -> dict[str, np.ndarray]:
        state = {"counts": self.counts.copy()}
        for key, average in self._named_averages(range(len(self.params))).items():
            state[key] = backends.to_numpy(average).copy()
        return state

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        counts = state.get("counts", np.zeros(0))
        positions = list(range(len(self.params)))
        if counts.size < len(positions):  # older states leave out what was frozen on torch
            positions = [i for i in positions if self.params[i].requires_grad]
        averages = self._named_averages(positions)
        same_entries = state.keys() == {"counts", *averages} and counts.shape == (len(positions),)
        if not (same_entries and all(fits(averages[key], state[key]) for key in averages)):
            raise InputError("the optimiser's state belongs to other parameters")
        self.counts[positions] = counts
        for key, average in averages.items():
            assign(average, state[key])


class SGD(Optimiser):
    """Does stochastic gradient descent, with momentum."""

    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, averages=1)
        self.momentum = momentum
        self.weight_decay = weight_decay

    def _update(self, i: int, values: Any, gradient: Any) -> None:
        velocity = _storage(self.averages[i][0])
        velocity *= self.momentum
        velocity += gradient + self.weight_decay * values
        values -= self.lr * velocity


class Adam(Optimiser):
    """Steps along the mean gradient, divided by its root mean square (Kingma and Ba, 2015)."""

    decoupled_weight_decay = False

    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, averages=2)
        self.betas = betas
        self.eps = eps
        self.weight_decay = weight_decay

    def _update(self, i: int, values: Any, gradient: Any) -> None:
        if self.weight_decay and self.decoupled_weight_decay:
            values *= 1 - self.lr * self.weight_decay
        elif self.weight_decay:
            gradient = gradient + self.weight_decay * values
        values -= self.lr * self._direction(i, gradient)

    def _direction(self, i: int, gradient: Any) -> Any:
        beta1, beta2 = self.betas
        first_moment = _storage(self.averages[i][0])
        first_moment *= beta1
        first_moment += (1 - beta1) * gradient
        second_moment = _storage(self.averages[i][1])
        second_moment *= beta2
        second_moment += (1 - beta2) * gradient * gradient

        # Both moments start at zero, so early on they are too small by these factors.
        steps = int(self.counts[i])
        first_correction = 1 - beta1**steps
        root_correction = math.sqrt(1 - beta2**steps)
        # first_correction * (sqrt(second_moment) / root_correction + eps), in one new array
        denominator = second_moment**0.5
        denominator += self.eps * root_correction
        denominator *= first_correction / root_correction
        return first_moment / denominator


class AdamW(Adam):
    """Adam whose weight decay acts on the weights directly (Loshchilov and Hutter, 2019)."""

    decoupled_weight_decay = True

    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)


class Muon(AdamW):
    """AdamW, except that each of `matrices` steps along its orthogonalised momentum.

    After Jordan et al. (2024), with the step scaled to AdamW's size so that one rate serves both.
    """

    momentum = 0.95

    def __init__(
        self, params: Iterable[AnyTensor], matrices: Iterable[AnyTensor], **options: Any
    ) -> None:
        super().__init__(params, **options)
        self.matrices = {id(matrix) for matrix in matrices}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        super().load_state_dict(state)
        for i, averages in enumerate(self.averages):
            first, second = map(_storage, averages)
            # Saved as one of the matrices, it has a velocity: AdamW would take a huge step by it.
            if id(self.params[i]) not in self.matrices and first.any() and not second.any():
                first *= 0
                self.counts[i] = 0

    def _direction(self, i: int, gradient: Any) -> Any:
        if id(self.params[i]) not in self.matrices:
            return super()._direction(i, gradient)
        velocity = _storage(self.averages[i][0])
        velocity *= self.momentum
        velocity += gradient
        nesterov = gradient + self.momentum * velocity
        adamw_size = 0.2 * math.sqrt(max(gradient.shape[-2:]))  # for a root mean square of 0.2
        return _orthogonalised(nesterov) * adamw_size


def _orthogonalised(matrix: Any) -> Any:
    """Take five Newton-Schulz steps, which drive every singular value towards 1."""
    if matrix.ndim == 3:  # a stack of matrices
        result = matrix * 0
        for index in range(len(matrix)):
            result[index] = _orthogonalised(matrix[index])
        return result
    norm = (matrix * matrix).sum() ** 0.5
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if is_tall else matrix  # (short, long), which keeps `gram` small
    x = x / (norm + 1e-7)
    for _ in range(5):
        gram = x @ x.T  # (short, short)
        x = 3.4445 * x + (2.0315 * (gram @ gram) - 4.775 * gram) @ x
    return x.T if is_tall else x


def clip_grad_norm_(params: Iterable[AnyTensor], max_norm: float) -> float:
    """Scale the gradients down to a joint norm of at most `max_norm`; return the norm they had."""
    params = _as_list(params)
    gradients = [params[i].grad for i in _first_positions(params)]
    gradients = [gradient for gradient in gradients if gradient is not None]
    squares = [backends.of(gradient).squared_norm(_storage(gradient)) for gradient in gradients]
    norm = math.sqrt(float(sum(squares)))
    if norm > max_norm:
        for gradient in gradients:
            values = _storage(gradient)
            values *= max_norm / (norm + 1e-6)
    return norm


def one_cycle(step: int, steps: int, warmup: float = 0.1) -> float:
    """Return the share of the full rate at `step`, from 0: a straight rise, then half a cosine."""
    warmup_steps = max(1, round(warmup * steps))
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    decay_steps = max(1, steps - warmup_steps)
    decayed_steps = min(step - warmup_steps, decay_steps)  # past the end, the rate stays at zero
    return 0.5 + 0.5 * math.cos(math.pi * decayed_steps / decay_steps)
