"""Reading a site, or adding to it, whatever shape the encoder gives its vectors there."""

from collections.abc import Callable

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.models.sites import Hook
from engine.models.worked.block import Place
from engine.trees.forest import Ints


def reading(place: Place, receive: Callable[[Ints, np.ndarray], None]) -> Hook:
    """Hand on the positions that pass, and their vectors, with any heads side by side."""

    def read(value: AnyTensor, positions: Ints) -> AnyTensor:
        vectors = backends.to_numpy(value)
        if vectors.ndim == 4:  # (rows, heads, time, head width)
            vectors = vectors.transpose(0, 2, 1, 3)
        receive(positions.ravel(), vectors.reshape(positions.size, -1))
        return value

    return Hook(*place, read)


def adding(place: Place, position: int, make: Callable[[int, AnyTensor], AnyTensor]) -> Hook:
    """Add `make(width, like)` to the vector of one position, as `reading` gives that."""

    def add(value: AnyTensor, positions: Ints) -> AnyTensor:
        is_wanted = (positions == position)[..., None] * 1.0
        if not is_wanted.any():
            return value
        ops = backends.of(value)
        if value.ndim < 4:
            return value + ops.constant(is_wanted, value) * make(value.shape[-1], value)
        _, heads, _, head_width = value.shape
        by_head = make(heads * head_width, value).reshape(heads, 1, head_width)
        return value + ops.constant(is_wanted[:, None], value) * by_head

    return Hook(*place, add)
