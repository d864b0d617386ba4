"""Operations that combine elements along axes."""

import math

import numpy as np

from engine.autograd.graph import Array, Result

Axes = tuple[int, ...]
Shape = tuple[int, ...]


def total(x: Array, *, axes: Axes) -> Result:
    shape = x.shape
    return x.sum(axes, keepdims=True), (lambda g: np.broadcast_to(g, shape),)


def largest(x: Array, *, axes: Axes) -> Result:
    y = x.max(axes, keepdims=True)

    def pullback(g: Array) -> Array:  # ties share the gradient
        winners = (x == y).astype(g.dtype)
        return winners * (g / winners.sum(axes, keepdims=True))

    return y, (pullback,)


def running_total(x: Array, *, axis: int) -> Result:
    return x.cumsum(axis), (lambda g: np.flip(np.flip(g, axis).cumsum(axis), axis),)


def softmax(x: Array, *, axis: int) -> Result:
    y = np.exp(x - x.max(axis, keepdims=True))
    y /= y.sum(axis, keepdims=True)
    return y, (lambda g: y * (g - (g * y).sum(axis, keepdims=True)),)


def log_softmax(x: Array, *, axis: int) -> Result:
    y = x - x.max(axis, keepdims=True)
    y -= np.log(np.exp(y).sum(axis, keepdims=True))
    return y, (lambda g: g - np.exp(y) * g.sum(axis, keepdims=True),)


def matmul(a: Array, b: Array) -> Result:
    """Multiply matrices. Both sides have at least two axes; `Tensor` lifts vectors first."""
    return a @ b, (lambda g: g @ b.mT, lambda g: a.mT @ g)


# The shapes of a reduction. A *group* is the elements that go into one result.


def reduced_shape(shape: Shape, axes: Axes, keepdim: bool) -> list[int]:
    if keepdim:
        return [1 if axis in axes else size for axis, size in enumerate(shape)]
    return [size for axis, size in enumerate(shape) if axis not in axes]


def group_size(shape: Shape, axes: Axes) -> int:
    return math.prod(shape[axis] for axis in axes)


def in_groups(x: Array, axes: Axes) -> Array:
    """Reshape `x` to (results, group size)."""
    with_axes_last = np.moveaxis(x, axes, range(-len(axes), 0))
    return with_axes_last.reshape(-1, group_size(x.shape, axes))


def flat_positions(shape: Shape, axes: Axes, indices: Array) -> Array:
    """Turn an index into each group into that element's position in the flattened array."""
    positions = in_groups(np.arange(math.prod(shape)).reshape(shape), axes)
    chosen = positions[np.arange(len(positions)), indices.ravel()]  # (results,)
    return chosen.reshape(indices.shape)
