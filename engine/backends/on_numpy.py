"""The backend functions on our own autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.autograd import Parameter, Tensor, cat, fused, graph, no_grad, shapes
from engine.autograd.graph import Array, Result
from engine.autograd.tensors import apply, widens_float16, wrap

__all__ = ["cat", "no_grad"]


def parameter(values: Array, device: str = "cpu", requires_grad: bool = True) -> Tensor:
    return Parameter(values, requires_grad)


def is_declared_parameter(x: Tensor) -> bool:
    """Was it made as a parameter? Then it stays one when it is frozen."""
    return isinstance(x, Parameter)


def constant(values: Any, like: Tensor) -> Tensor:
    """Make a tensor on the device of `like` and, if `values` are floats, in its precision."""
    values = np.asarray(values)
    return Tensor(values, dtype=like.dtype if values.dtype.kind == "f" else None)


def indexes(values: Array, like: Tensor) -> Tensor:
    """Make a tensor of indexes for `take` and `add_rows`, on the device of `like`."""
    return wrap(values)


def zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    return wrap(np.zeros(shape, like.dtype))


def empty(shape: Sequence[int], like: Tensor) -> Tensor:
    return wrap(np.empty(shape, like.dtype))


def to_numpy(x: Any) -> Array:
    return np.asarray(x)


def storage(x: Tensor) -> Array:
    """Return the tensor's own memory, to be changed in place unseen by the autograd."""
    return x.data


def trim_cache(like: Tensor) -> None:
    """Do nothing: unlike torch on some devices, numpy keeps no cache between batches."""


def squared_norm(memory: Array) -> Any:
    """Sum the squares of a tensor's `storage`."""
    if memory.dtype == np.float16:  # 256 squared would overflow
        memory = memory.astype(np.float32)
    return (memory * memory).sum()


def take(x: Tensor, rows: Tensor) -> Tensor:
    return apply(shapes.select, x, index=rows.data)


def sum_rows(x: Tensor, pairs: Tensor) -> Tensor:
    """Add the two rows of `x` that each of (n, 2) `pairs` names, unseen by the autograd."""
    return wrap(x.data[pairs.data[:, 0]] + x.data[pairs.data[:, 1]])


# These four write into `target`, unseen by the autograd. They are for `trees.fused`.


def add_rows(target: Tensor, rows: Tensor, values: Tensor) -> None:
    graph.add_rows(target.data, rows.data, values.data)


def copy_into(target: Tensor, values: Tensor) -> None:
    target.data[...] = values.data


def linear_into(target: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    np.matmul(x.data, weight.data, out=target.data)
    target.data += bias.data


def add_product(target: Tensor, a: Tensor, b: Tensor) -> None:
    target.data += a.data @ b.data


# Layers


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if bias is None:
        return apply(fused.linear, x, weight)
    return apply(fused.linear, x, weight, bias)


@widens_float16
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return apply(fused.layer_norm, x, weight, bias, eps=eps)


@widens_float16
def normalise_columns(x: Tensor, eps: float = 1e-6) -> Tensor:
    return apply(fused.normalise_columns, x, eps=eps)


@widens_float16
def attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    return apply(fused.attention, q, k, v, bias)


@widens_float16
def stick_breaking(scores: Tensor) -> Tensor:
    return apply(fused.stick_breaking, scores)


@widens_float16
def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return apply(fused.cross_entropy, logits, targets=targets.data)


def elu(x: Tensor) -> Tensor:
    return x.elu()


def dropout(x: Tensor, probability: float, rng: np.random.Generator) -> Tensor:
    kept = rng.random(x.shape, np.float32) >= probability
    scale = x.dtype.type(1 / (1 - probability))
    return x * wrap(np.asarray(kept * scale))


# For a backward pass that is written by hand


def tanh_backward(gradient: Tensor, y: Tensor) -> Tensor:
    """Compute the gradient of x, given that of y = tanh(x)."""
    return wrap(gradient.data * (1 - y.data * y.data))


def sigmoid_backward(gradient: Tensor, y: Tensor) -> Tensor:
    """Compute the gradient of x, given that of y = sigmoid(x)."""
    return wrap(gradient.data * y.data * (1 - y.data))


def is_recording() -> bool:
    """Say whether operations are being recorded. Under `no_grad` they are not."""
    return graph.recording.get()


def with_custom_backward(
    fast: Callable[..., Any], plain: Callable[..., Tensor], *inputs: Tensor
) -> Tensor:
    """Record `fast(*inputs)`, which returns a value and its backward function, as one operation.

    `plain` is the same function in ordinary operations. Torch needs it for second derivatives.
    """

    def operation(*arrays: Array) -> Result:
        value, backward = fast(*[wrap(array) for array in arrays])

        def backward_on_arrays(gradient: Array) -> list[Array]:
            return [x.data for x in backward(wrap(gradient))]

        return value.data, graph.joint_pullbacks(backward_on_arrays, len(arrays))

    return apply(operation, *inputs)
