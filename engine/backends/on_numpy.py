"""The backend functions on our own autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.autograd import Parameter, Tensor, cat, fused, graph, no_grad
from engine.autograd.graph import Array, Result
from engine.autograd.tensors import apply

__all__ = ["cat", "no_grad"]


def parameter(values: Array, device: str = "cpu") -> Tensor:
    return Parameter(values)


def constant(values: Any, like: Tensor) -> Tensor:
    """`values` beside `like`: on its device and, if they are floats, in its precision."""
    values = np.asarray(values)
    return Tensor(values, dtype=like.dtype if values.dtype.kind == "f" else None)


def zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    return Tensor(np.zeros(shape, like.dtype))


def to_numpy(x: Any) -> Array:
    return np.asarray(x)


def storage(x: Tensor) -> Array:
    """The tensor's own memory, to be changed in place without a record."""
    return x.data


def take(x: Tensor, rows: Tensor) -> Tensor:
    return x[rows]


def add_rows(target: Tensor, rows: Tensor, values: Tensor) -> None:
    graph.add_rows(target.data, rows.data, values.data)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return apply(fused.linear, x, weight, *([] if bias is None else [bias]))


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return apply(fused.layer_norm, x, weight, bias, eps=eps)


def normalise_columns(x: Tensor, eps: float = 1e-6) -> Tensor:
    return apply(fused.normalise_columns, x, eps=eps)


def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    return apply(fused.attention, q, k, v, bias)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return apply(fused.cross_entropy, logits, targets=targets.data)


def elu(x: Tensor) -> Tensor:
    return x.elu()


def dropout(x: Tensor, chance: float, rng: np.random.Generator) -> Tensor:
    return x * ((rng.random(x.shape, np.float32) >= chance) * x.dtype.type(1 / (1 - chance)))


def through_tanh(gradient: Tensor, y: Tensor) -> Tensor:
    return Tensor(gradient.data * (1 - y.data * y.data))


def through_sigmoid(gradient: Tensor, y: Tensor) -> Tensor:
    return Tensor(gradient.data * y.data * (1 - y.data))


def with_own_backward(
    fast: Callable[..., Any], plain: Callable[..., Tensor], *inputs: Tensor
) -> Tensor:
    """Record `fast(*inputs)`, which returns a value and its backward function, as one operation.

    `plain` is the same function in ordinary operations, which only torch has a use for.
    """

    def operation(*arrays: Array) -> Result:
        value, backward = fast(*map(Tensor, arrays))
        pull = graph.jointly(lambda g: [x.data for x in backward(Tensor(g))], len(arrays))
        return value.data, pull

    return apply(operation, *inputs)
