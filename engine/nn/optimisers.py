"""Optimisers, gradient clipping and a learning-rate schedule, with torch's defaults."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.nn.module import assign


def _memory(tensor: AnyTensor) -> Any:
    return backends.of(tensor).storage(tensor)


class Optimiser:
    def __init__(self, params: Iterable[AnyTensor], lr: float, averages: int) -> None:
        self.params, self.lr = list(params), lr
        if not self.params:
            raise InputError("the optimiser was given no parameters")
        if lr < 0:
            raise InputError(f"the learning rate must not be negative, but is {lr}")
        self.counts = np.zeros(len(self.params), np.int64)
        self.averages = [
            [backends.of(p).zeros(p.shape, p) for _ in range(averages)] for p in self.params
        ]

    def zero_grad(self) -> None:
        for parameter in self.params:
            parameter.grad = None

    def _updates(self) -> Iterator[tuple[int, Any, Any, list[Any]]]:
        """For each parameter with a gradient: its index, values, gradient and averages."""
        for i, parameter in enumerate(self.params):
            if (gradient := parameter.grad) is not None:
                self.counts[i] += 1
                averages = [_memory(average) for average in self.averages[i]]
                yield i, _memory(parameter), _memory(gradient), averages

    def _named_averages(self) -> dict[str, AnyTensor]:
        return {f"{i}.{j}": a for i, row in enumerate(self.averages) for j, a in enumerate(row)}

    def state_dict(self) -> dict[str, np.ndarray]:
        averages = {key: backends.to_numpy(a).copy() for key, a in self._named_averages().items()}
        return {"counts": self.counts.copy(), **averages}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        needed = {key: value.shape for key, value in self.state_dict().items()}
        if needed != {key: value.shape for key, value in state.items()}:
            raise InputError("the optimiser's state belongs to other parameters")
        self.counts = state["counts"].copy()
        for key, average in self._named_averages().items():
            assign(average, state[key])


class SGD(Optimiser):
    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        momentum: float = 0,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, averages=1)
        self.momentum, self.weight_decay = momentum, weight_decay

    def step(self) -> None:
        for _, values, gradient, (velocity,) in self._updates():
            velocity *= self.momentum
            velocity += gradient + self.weight_decay * values
            values -= self.lr * velocity


class Adam(Optimiser):
    decoupled = False

    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, averages=2)
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay

    def step(self) -> None:
        for i, values, gradient, averages in self._updates():
            if self.weight_decay and self.decoupled:
                values *= 1 - self.lr * self.weight_decay
            elif self.weight_decay:
                gradient = gradient + self.weight_decay * values
            values -= self.lr * self._direction(i, gradient, averages)

    def _direction(self, i: int, gradient: Any, averages: list[Any]) -> Any:
        (beta1, beta2), (mean, square), count = self.betas, averages, int(self.counts[i])
        mean *= beta1
        mean += (1 - beta1) * gradient
        square *= beta2
        square += (1 - beta2) * gradient * gradient
        correction = math.sqrt(1 - beta2**count)
        size = square**0.5
        size += self.eps * correction
        size *= (1 - beta1**count) / correction
        return mean / size


class AdamW(Adam):
    decoupled = True

    def __init__(
        self,
        params: Iterable[AnyTensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay)


def clip_grad_norm_(params: Iterable[AnyTensor], max_norm: float) -> float:
    """Scale the gradients down to a joint norm of at most `max_norm`; return the norm they had."""
    gradients = [_memory(gradient) for p in params if (gradient := p.grad) is not None]
    norm = math.sqrt(float(sum((gradient * gradient).sum() for gradient in gradients)))
    if norm > max_norm:
        for gradient in gradients:
            gradient *= max_norm / (norm + 1e-6)
    return norm


def one_cycle(step: int, steps: int, warmup: float = 0.1) -> float:
    """The share of the full rate at `step`, from 0: a straight rise, then half a cosine down."""
    rising = max(1, round(warmup * steps))
    if step < rising:
        return (step + 1) / rising
    return 0.5 + 0.5 * math.cos(math.pi * (step - rising) / max(1, steps - rising))


class Muon(AdamW):
    """AdamW, except that each of `matrices` steps along its orthogonalised momentum.

    After Jordan et al. (2024), with the step scaled to AdamW's size so that one rate serves both.
    """

    def __init__(
        self, params: Iterable[AnyTensor], matrices: Iterable[AnyTensor], **options: Any
    ) -> None:
        super().__init__(params, **options)
        self.matrices = {id(matrix) for matrix in matrices}

    def _direction(self, i: int, gradient: Any, averages: list[Any]) -> Any:
        if id(self.params[i]) not in self.matrices:
            return super()._direction(i, gradient, averages)
        momentum = averages[0]
        momentum *= 0.95
        momentum += gradient
        x = gradient + 0.95 * momentum
        tall = x.shape[0] > x.shape[1]
        x = (x.T if tall else x) / ((x * x).sum() ** 0.5 + 1e-7)
        for _ in range(5):  # Newton-Schulz: drives every singular value towards 1
            gram = x @ x.T
            x = 3.4445 * x + (2.0315 * (gram @ gram) - 4.775 * gram) @ x
        return (x.T if tall else x) * (0.2 * math.sqrt(max(x.shape)))
