"""New tensors. A shape is separate numbers or one tuple; floats are float32 unless asked.

All take the same options, so that one can stand in for another. Only the random ones use `rng`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from engine.autograd.tensors import Tensor


def tensor(data: Any, requires_grad: bool = False, dtype: Any = None) -> Tensor:
    """Make a tensor with its own copy of `data`."""
    made = Tensor(data, requires_grad=requires_grad, dtype=dtype)
    made.data = made.data.copy()
    return made


def _size(shape: tuple[Any, ...]) -> Any:
    return shape[0] if len(shape) == 1 else shape


def zeros(
    *shape: Any, requires_grad: bool = False, dtype: Any = np.float32, rng: Generator | None = None
) -> Tensor:
    values = np.zeros(_size(shape))
    return Tensor(values, requires_grad=requires_grad, dtype=dtype)


def ones(
    *shape: Any, requires_grad: bool = False, dtype: Any = np.float32, rng: Generator | None = None
) -> Tensor:
    values = np.ones(_size(shape))
    return Tensor(values, requires_grad=requires_grad, dtype=dtype)


def rand(
    *shape: Any, requires_grad: bool = False, dtype: Any = np.float32, rng: Generator | None = None
) -> Tensor:
    """Draw values uniformly between 0 and 1."""
    values = default_rng(rng).random(_size(shape), np.float32)
    return Tensor(values, requires_grad=requires_grad, dtype=dtype)


def randn(
    *shape: Any, requires_grad: bool = False, dtype: Any = np.float32, rng: Generator | None = None
) -> Tensor:
    """Draw values from the normal distribution with mean 0 and variance 1."""
    values = default_rng(rng).standard_normal(_size(shape))
    return Tensor(values, requires_grad=requires_grad, dtype=dtype)


def zeros_like(other: Tensor, **options: Any) -> Tensor:
    options.setdefault("dtype", other.dtype)
    return zeros(other.shape, **options)


def ones_like(other: Tensor, **options: Any) -> Tensor:
    options.setdefault("dtype", other.dtype)
    return ones(other.shape, **options)


def rand_like(other: Tensor, **options: Any) -> Tensor:
    options.setdefault("dtype", other.dtype)
    return rand(other.shape, **options)


def randn_like(other: Tensor, **options: Any) -> Tensor:
    options.setdefault("dtype", other.dtype)
    return randn(other.shape, **options)


def randint(
    low: int, high: Any, size: Sequence[int] | None = None, *, rng: Generator | None = None
) -> Tensor:
    """Draw integers below `high`, as `randint(high, size)` or `randint(low, high, size)`."""
    if size is None:
        return randint(0, low, high, rng=rng)
    return Tensor(default_rng(rng).integers(low, high, size))


def randint_like(
    other: Tensor, low: int, high: int | None = None, *, rng: Generator | None = None
) -> Tensor:
    return Tensor(default_rng(rng).integers(low, high, other.shape), dtype=other.dtype)
