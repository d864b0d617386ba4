"""Operations that move elements without changing them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.autograd.graph import Array, Part, Pullback, Result


def reshape(x: Array, *, shape: tuple[int, ...]) -> Result:
    original = x.shape
    return x.reshape(shape), (lambda g: g.reshape(original),)


def transpose(x: Array, *, first: int, second: int) -> Result:
    return x.swapaxes(first, second), (lambda g: g.swapaxes(first, second),)


def reverse_axes(x: Array) -> Result:
    return x.T, (lambda g: g.T,)


def select(x: Array, *, index: Any) -> Result:
    return x[index], (lambda g: Part(index, g),)


def along(axis: int, start: int, stop: int) -> tuple[slice, ...]:
    """Build the index [:, :, start:stop], with the range at `axis`."""
    return (slice(None),) * axis + (slice(start, stop),)


def piece_bounds(length: int, sizes: int | Sequence[int]) -> list[tuple[int, int]]:
    """Return the (start, stop) of each piece, when an axis of this length is split."""
    if isinstance(sizes, int):
        if sizes < 1:
            raise ValueError(f"the size of a piece must be positive, not {sizes}")
        cuts = [0, *range(sizes, length, sizes), length]
    else:
        if min(sizes, default=0) < 0:
            raise ValueError(f"the size of a piece must not be negative, but one is {min(sizes)}")
        cuts = list(itertools.accumulate(sizes, initial=0))
    if cuts[-1] != length:
        raise ValueError(f"the sizes add up to {cuts[-1]}, but the axis has {length}")
    return list(itertools.pairwise(cuts))


def concatenate(*parts: Array, axis: int) -> Result:
    def piece(start: int, stop: int) -> Pullback:
        index = along(axis % parts[0].ndim, start, stop)
        return lambda g: g[index]

    bounds = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    return np.concatenate(parts, axis), itertools.starmap(piece, itertools.pairwise(bounds))
