"""One table drives every operation against torch and against finite differences."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes

from engine import autograd
from engine.autograd.tensors import apply
from tests.support import close

few = settings(max_examples=12)
shapes = array_shapes(min_dims=1, max_dims=3, max_side=4)


def library(x):
    return torch if isinstance(x, torch.Tensor) else autograd


def activation(name):
    return lambda x: (
        getattr(torch.nn.functional, name)(x) if library(x) is torch else getattr(x, name)()
    )


def check(function, *shapes):
    rng = np.random.default_rng(0)
    arrays = [np.asarray(rng.standard_normal(shape)) for shape in shapes]
    ours = [autograd.tensor(a, requires_grad=True) for a in arrays]
    theirs = [torch.tensor(a, requires_grad=True) for a in arrays]
    found, expected = function(*ours), function(*theirs)
    close(found, expected)
    assert found.dtype == np.float64
    direction = np.asarray(rng.standard_normal(found.shape))
    found.backward(direction)
    expected.backward(torch.tensor(direction))
    for a, b in zip(ours, theirs, strict=True):
        close(a.grad, b.grad)
    assert autograd.gradcheck(function, ours)
    narrow = [autograd.tensor(a, requires_grad=True, dtype=np.float32) for a in arrays]
    result = function(*narrow)
    result.backward(direction)
    assert {result.dtype, *(x.grad.dtype for x in narrow)} == {np.dtype(np.float32)}


UNARY = {
    **{name: activation(name) for name in ("tanh", "sigmoid", "relu", "gelu", "elu")},
    "exp": lambda x: x.exp(),
    "log": lambda x: (x.abs() + 0.1).log(),
    "sqrt": lambda x: (abs(x) + 0.1).sqrt(),
    "negate": lambda x: -x,
    "numbers": lambda x: (2 + x) * 3 - (1 - x) / 4 + 0.5 * x - 1,
    "reciprocal": lambda x: 1 / (x * x + 1),
    "powers": lambda x: 2**x + x**3 + x**0,
    "reshape": lambda x: x.reshape(-1, 1).reshape((1, -1)),
    "transpose": lambda x: x.transpose(0, -1),
    "slices": lambda x: x[::2] * x[..., None, -1:].sum() + x[0],
    "repeated rows": lambda x: x[[0, -1, 0, 0]],
    "index matrix": lambda x: x[np.zeros((2, 3), int)],
    "paired indexes": lambda x: x[None][[0, 0], [0, 0]],
    "boolean index": lambda x: x[x > -5],
    "masked_fill": lambda x: x.masked_fill(x > 0, 3.0),
    "whole reductions": lambda x: x.sum() + x.mean() * x.max(),
    "used twice": lambda x: x * x + x,
}
BINARY = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / (b * b + 1),
    "power": lambda a, b: (a * a + 1) ** b,
    "where": lambda a, b: library(a).where(a > b, a, b * 2),
    "comparisons": lambda a, b: a * (a <= b) + b * (a != b) - a * (a == b) + b * (a >= b) + (a < b),
}
ALONG_ONE = {
    "softmax": lambda x, d: x.softmax(d),
    "log_softmax": lambda x, d: x.log_softmax(d),
    "cumsum": lambda x, d: x.cumsum(d),
    "max": lambda x, d: x.max(d).values * x.max(d).indices + x.argmax(d),
    "cat": lambda x, d: library(x).cat([x, x * 2, x.sum(d, keepdim=True)], d),
    "stack": lambda x, d: library(x).stack([x, x * 2], d),
    "chunk": lambda x, d: library(x).cat(x.chunk(3, d)[::-1], d),
}


@pytest.mark.parametrize("name", UNARY)
@few
@given(shapes)
def test_unary(name, shape):
    check(UNARY[name], shape)


@pytest.mark.parametrize("name", BINARY)
@few
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3))
def test_binary_with_broadcasting(name, both):
    check(BINARY[name], *both.input_shapes)


@given(mutually_broadcastable_shapes(signature="(m?,k),(k,n?)->(m?,n?)", max_dims=2, max_side=3))
def test_matmul(both):
    check(lambda a, b: a @ b, *both.input_shapes)


@pytest.mark.parametrize("name", ALONG_ONE)
@few
@given(shapes, st.data())
def test_along_one_axis(name, shape, data):
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    check(lambda x: ALONG_ONE[name](x, dim), shape)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "amax"])
@few
@given(array_shapes(max_dims=3, min_side=2, max_side=3), st.booleans(), st.data())
def test_reductions_over_any_axes(name, shape, keepdim, data):
    dims = tuple(data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
    check(lambda x: getattr(x, name)(dims, keepdim=keepdim), shape)


def test_max_and_argmax_over_several_axes():
    x = autograd.randn(2, 3, 4, rng=np.random.default_rng(0))
    values, indices = x.max((1, 2))
    close(values, x.numpy().max((1, 2)))
    close(indices, x.numpy().reshape(2, -1).argmax(1))


@few
@given(array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=4))
def test_normalise_columns(shape):
    from engine import backends

    check(lambda x: backends.of(x).normalise_columns(x), shape)


def test_gradcheck_finds_a_wrong_derivative():
    def wrong(x):
        return x * x, (lambda g: g * x,)

    with pytest.raises(AssertionError, match="finite differences"):
        autograd.gradcheck(lambda x: apply(wrong, x), [autograd.tensor([1.0, 2.0], True)])


def test_making_tensors():
    source = np.ones((2, 3))
    copy = autograd.tensor(source)
    source[0, 0] = 5
    assert copy.sum().item() == 6
    assert autograd.tensor([1.5]).dtype == np.float32
    assert (autograd.tensor([1.0]) * np.float64(2) * np.array([3])).dtype == np.float32
    assert autograd.zeros((2, 3)).tolist() == autograd.zeros_like(copy).tolist() == [[0] * 3] * 2
    assert autograd.ones(2, requires_grad=True).requires_grad
    assert autograd.ones_like(copy).dtype == autograd.rand_like(copy).dtype == np.float64
    rng = np.random.default_rng(0)
    assert abs(autograd.randn(5000, rng=rng).var().item() - 1) < 0.1
    assert abs(autograd.rand(5000, rng=rng).mean().item() - 0.5) < 0.02
    assert set(autograd.randint(2, 4, (50,), rng=rng).tolist()) == {2, 3}
    assert set(autograd.randint(2, (50,), rng=rng).tolist()) == {0, 1}
    assert autograd.randint_like(copy, 3).shape == autograd.randn_like(copy).shape == (2, 3)
