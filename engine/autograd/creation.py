"""New tensors. A shape is separate numbers or one tuple; floats are float32 unless asked."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from engine.autograd.graph import Array
from engine.autograd.tensors import Tensor

Maker = Callable[..., Tensor]


def tensor(data: Any, requires_grad: bool = False, dtype: Any = None) -> Tensor:
    """A tensor with its own copy of `data`."""
    made = Tensor(data, requires_grad, dtype)
    made.data = made.data.copy()
    return made


def _maker(fill: Callable[[Any, Generator | None], Array]) -> Maker:
    def make(
        *shape: Any,
        requires_grad: bool = False,
        dtype: Any = np.float32,
        rng: Generator | None = None,
    ) -> Tensor:
        size = shape[0] if len(shape) == 1 else shape
        return Tensor(fill(size, rng), requires_grad, dtype)

    return make


def _like(make: Maker) -> Maker:
    return lambda other, **options: make(other.shape, **{"dtype": other.dtype, **options})


zeros = _maker(lambda shape, _: np.zeros(shape))
ones = _maker(lambda shape, _: np.ones(shape))
rand = _maker(lambda shape, rng: default_rng(rng).random(shape, np.float32))
randn = _maker(lambda shape, rng: default_rng(rng).standard_normal(shape))
zeros_like, ones_like, rand_like, randn_like = map(_like, (zeros, ones, rand, randn))


def randint(
    low: int, high: Any, size: Sequence[int] | None = None, *, rng: Generator | None = None
) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`; `high` is left out."""
    if size is None:
        low, high, size = 0, low, high
    return Tensor(default_rng(rng).integers(low, high, size))


def randint_like(
    other: Tensor, low: int, high: int | None = None, *, rng: Generator | None = None
) -> Tensor:
    return Tensor(default_rng(rng).integers(low, high, other.shape), dtype=other.dtype)
