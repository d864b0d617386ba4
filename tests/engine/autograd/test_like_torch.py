"""Indexing, promotion and half precision, with torch as the oracle for values and gradients."""

import itertools
import operator
import warnings

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from engine import autograd, backends, nn
from tests.support import close

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
TOLERANCES = {"float16": 4e-3, "float32": 1e-5}


def twins(values):
    """The same values as our tensor and as torch's. Floats want a gradient."""
    values = np.asarray(values)
    learns = values.dtype.kind == "f"
    return autograd.tensor(values, learns), torch.tensor(values, requires_grad=learns)


def agree(found, expected, inputs):
    """In dtype, shape and values, and in the gradient of each of the `inputs`' twins."""
    assert found.dtype == expected.detach().numpy().dtype
    tolerance = TOLERANCES.get(found.dtype.name, 1e-12)
    close(found, expected, tolerance)
    assert found.requires_grad == expected.requires_grad
    if not found.requires_grad:
        return
    direction = np.random.default_rng(1).uniform(0.5, 1, found.shape).astype(found.dtype)
    found.backward(direction)
    expected.backward(torch.tensor(direction))
    for ours, theirs in inputs:
        if getattr(theirs, "requires_grad", False):
            assert ours.grad.dtype == ours.dtype
            close(ours.grad, theirs.grad, max(tolerance, TOLERANCES.get(ours.dtype.name, 0)))


@st.composite
def shapes_and_indexes(draw):
    shape = draw(array_shapes(min_dims=1, max_dims=5, max_side=4))
    count = draw(st.integers(0, 3))  # index arrays all end in this length, so that they broadcast
    items = []
    axis = 0
    has_ellipsis = False
    while axis < len(shape):
        size = shape[axis]
        places = st.integers(-size, size - 1)
        kind = draw(
            st.sampled_from(["int", "array", "slice", "list", "0-d", "mask", "new", "...", "true"])
        )
        axes_used = 1
        if kind == "int":
            items.append(draw(places))
        elif kind == "0-d":
            items.append(np.array(draw(places)))
        elif kind == "slice":
            ends = st.none() | st.integers(-5, 5)
            items.append(slice(draw(ends), draw(ends), draw(st.integers(1, 2))))
        elif kind == "list":
            items.append(draw(st.lists(places, min_size=count, max_size=count)))
        elif kind == "array":
            array_shape = draw(st.sampled_from([(count,), (2, count), (2, 1)]))
            items.append(draw(arrays(np.int32, array_shape, elements=places)))
        elif kind == "mask":
            axes_used = draw(st.integers(1, min(2, len(shape) - axis)))
            mask = np.zeros(shape[axis : axis + axes_used], bool)
            order = draw(st.permutations(range(mask.size)))
            mask.flat[order[: count if count <= mask.size else 1]] = True
            items.append(mask)
        elif kind == "..." and not has_ellipsis:
            has_ellipsis = True
            axes_used = draw(st.integers(0, len(shape) - axis))
            items.append(...)
        else:
            axes_used = 0
            items.append(True if kind == "true" else None)
        axis += axes_used
        if not has_ellipsis and draw(st.integers(0, 9)) == 9:
            break
    return shape, tuple(items)


def with_tensors(index, make):
    return tuple(make(item) if isinstance(item, np.ndarray) else item for item in index)


@pytest.mark.skipif(
    torch.__version__ < "2.13", reason="torch 2.8 misreads a mask before an integer"
)
@settings(max_examples=600)
@given(shapes_and_indexes(), st.sampled_from([np.array, autograd.tensor]))
@example(((2, 3, 4), (0, slice(None), [0, 1, 2])), np.array)
@example(((2, 3, 4), (slice(None), [0, 1], ..., [1, 2])), np.array)
@example(((2, 3, 4, 2), (slice(None), [0, 1], 1, [1, 1])), np.array)
@example(((2, 3), (range(2), [1, 1])), np.array)
@example(((0, 3), (np.zeros((0, 3), bool),)), np.array)
def test_indexing(case, make):
    shape, index = case
    ours, theirs = twins(np.random.default_rng(0).normal(size=shape))
    agree(
        ours[with_tensors(index, make)], theirs[with_tensors(index, torch.tensor)], [(ours, theirs)]
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint64"])
def test_narrow_indexes_send_the_gradient_to_the_right_rows(dtype):
    x = autograd.zeros(400, 200, requires_grad=True)
    x[np.array([120, 120, 3], dtype)].sum().backward()
    expected = np.zeros((400, 200))
    expected[120] = 2
    expected[3] = 1
    close(x.grad, expected)


@pytest.mark.parametrize("index", [1.0, [0.5], (0, 0, [0]), (..., [0], ...), (5, [0]), "a"])
def test_bad_indexes_are_refused(index):
    with pytest.raises(IndexError):
        autograd.ones(2, 3)[index]


@pytest.mark.parametrize("ndim", range(6))
def test_T_reverses_every_axis(ndim):
    ours, theirs = twins(np.random.default_rng(0).normal(size=(2, 3, 4, 5, 2)[:ndim]))
    with warnings.catch_warnings(action="ignore"):  # torch deprecates it beyond two axes
        agree(ours.T, theirs.T, [(ours, theirs)])


def library(*operands):
    return torch if any(isinstance(x, torch.Tensor) for x in operands) else autograd


def where(a, b):
    return library(a, b).where(library(a, b).tensor([True, False, True]), a, b)


OPERATIONS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "less": operator.lt,
    "equal": operator.eq,
    "where": where,
}
NUMBERS = [True, 2, 1.5, np.float64(1.5), np.int64(2)]
FORMS = [*itertools.product(DTYPES, [(), (3,)]), *NUMBERS]


def operand(form, rng):
    if not isinstance(form, tuple):
        return form, form.item() if isinstance(form, np.generic) else form
    dtype, shape = form
    return twins(rng.uniform(1, 3.9, shape).astype(dtype))


def is_boolean(form):
    return form is True or (isinstance(form, tuple) and form[0] == "bool")


@pytest.mark.parametrize("name", OPERATIONS)
def test_promotion_of_every_pair(name):
    rng = np.random.default_rng(0)
    for first, second in itertools.product(FORMS, FORMS):
        if not isinstance(first, tuple) and not isinstance(second, tuple):
            continue
        if name in ("subtract", "power") and (is_boolean(first) or is_boolean(second)):
            continue  # torch refuses many of these
        a = operand(first, rng)
        b = operand(second, rng)
        try:
            agree(OPERATIONS[name](a[0], b[0]), OPERATIONS[name](a[1], b[1]), [a, b])
        except AssertionError as error:
            error.add_note(f"{first} with {second}")
            raise


@settings(max_examples=100)
@given(st.lists(st.sampled_from(DTYPES), min_size=1, max_size=4), st.sampled_from(["cat", "stack"]))
def test_promotion_in_joining(dtypes, name):
    rng = np.random.default_rng(0)
    parts = [operand((dtype, (3,)), rng) for dtype in dtypes]
    ours, theirs = zip(*parts, strict=True)
    agree(getattr(autograd, name)(ours), getattr(torch, name)(theirs), parts)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_methods_give_the_dtype_that_torch_gives(dtype):
    for function in [
        *map(operator.methodcaller, ["exp", "sqrt", "tanh", "sigmoid", "relu", "abs", "sum"]),
        lambda x: x.cumsum(0),
        lambda x: x.amax(0),
        lambda x: x.masked_fill(x > 2, 1),
    ]:
        ours, theirs = operand((dtype, (3,)), np.random.default_rng(0))
        agree(function(ours), function(theirs), [(ours, theirs)])


def test_numbers_are_not_squeezed_into_a_narrow_tensor():
    small = autograd.tensor([44, 200], dtype=np.uint8)
    assert (small < 300).tolist() == [True, True]
    close(small / 400, [0.11, 0.5], 1e-6)
    close(autograd.tensor([1000], dtype=np.float16) / 100_000, [0.01], 1e-5)
    assert (autograd.tensor([1], dtype=np.float64) * [0.1]).item() == 0.1


def test_gradcheck_stays_in_float64_beside_float32_constants():
    constant = autograd.tensor([1.1, 2.2])
    x = autograd.tensor([0.3, 0.4], requires_grad=True)
    assert autograd.gradcheck(lambda x: x.sum() * constant, x)
    assert (autograd.tensor(np.float64(2)) * constant).dtype == np.float32


LONG = 70_000  # more than the largest float16
ALONG_A_LONG_AXIS = {
    "max": lambda x: x.max(),
    "amax": lambda x: x.amax(0),
    "sum": lambda x: x.sum(0),
    "mean": lambda x: x.mean(0),
    "var": lambda x: library(x).cat([x, x * 16]).var(0),
    "cumsum": lambda x: x.cumsum(0)[-1],
    "softmax": lambda x: x.softmax(0)[0],
    "log_softmax": lambda x: x.log_softmax(0)[0],
    "broadcast": lambda x: library(x).where(x > 0, x[0], x) / 4,
    "cross entropy": lambda x: nn.CrossEntropyLoss()(x.T, [0, 1]),
}


@pytest.mark.parametrize("name", ALONG_A_LONG_AXIS)
def test_float16_over_a_long_axis_is_float64_rounded(name):
    values = np.full((LONG, 2), 0.25)
    ours = autograd.tensor(values, requires_grad=True, dtype=np.float16)
    theirs = torch.tensor(values, requires_grad=True)
    found = ALONG_A_LONG_AXIS[name](ours)
    expected = ALONG_A_LONG_AXIS[name](theirs)
    found.backward(np.ones(found.shape))
    expected.backward(torch.ones_like(expected))
    assert found.dtype == ours.grad.dtype == np.float16
    for a, b in [(found, expected), (ours.grad, theirs.grad)]:
        # The smallest step of a float16 is 6e-8.
        np.testing.assert_allclose(a.numpy().astype(float), b.detach(), rtol=2e-3, atol=3e-7)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_float16_squares_do_not_overflow(backend):
    layer = nn.LayerNorm(2).to(backend, dtype=np.float16)
    result = layer([[-300, 300]])
    close(result, [[-1, 1]], 1e-3)
    (result * 300).sum().backward()
    assert nn.clip_grad_norm_(layer.parameters(), 1.0) == pytest.approx(600, rel=1e-3)
    close(backends.to_numpy(layer.bias.grad), [0.5, 0.5], 1e-3)


@pytest.mark.parametrize("sizes", [(2, 3), (2, 1), (3, 0), (2, 3, 4), (1, 2, 3, np.int64(4))])
def test_several_integers_are_a_shape(sizes):
    made = autograd.Tensor(*sizes)
    assert made.shape == torch.Tensor(*sizes).shape
    assert made.dtype == np.float32
    assert not made.requires_grad and not made.numpy().any()


def test_the_constructor_still_takes_data():
    assert autograd.Tensor(2).item() == 2
    assert autograd.Tensor(2, True).requires_grad
    assert autograd.Tensor([1, 2], True, np.float64).dtype == np.float64
    assert autograd.Tensor(data=[1.0], requires_grad=True).requires_grad


@pytest.mark.parametrize("make", [autograd.tensor, autograd.Tensor, autograd.Parameter])
@pytest.mark.parametrize("second", [3, [3, 4], np.float64])
def test_a_second_argument_is_not_mistaken_for_requires_grad(make, second):
    with pytest.raises(TypeError, match="requires_grad is True or False"):
        make(2.0, second)


@pytest.mark.parametrize("method", ["split", "chunk"])
def test_an_empty_axis_is_split_as_in_torch(method):
    ours, theirs = (getattr(library.ones(0, 3), method)(2) for library in (autograd, torch))
    assert [piece.shape for piece in ours] == [piece.shape for piece in theirs]


@pytest.mark.parametrize("sizes", [-1, 0, [5, -1]])
def test_impossible_sizes_of_pieces_are_refused(sizes):
    with pytest.raises(ValueError, match="size of a piece"):
        autograd.ones(4).split(sizes)


def test_an_assigned_gradient_takes_the_shape_of_its_tensor():
    x = autograd.tensor([1.0, 2.0], requires_grad=True)
    x.grad = 0
    assert x.grad.tolist() == [0, 0]
    (x * x).sum().backward()
    assert x.grad.tolist() == [2, 4]
    with pytest.raises(ValueError, match="broadcast"):
        x.grad = autograd.ones(3)


@pytest.mark.parametrize("other", [None, "a", {}, object(), [None], [1, [2]], len])
def test_what_is_no_number_is_unequal(other):
    for x in (autograd.ones(2), torch.ones(2)):
        assert (x == other) is (other == x) is False
        assert (x != other) is True
        assert [other, x].index(x) == 1
        with pytest.raises((TypeError, ValueError)):
            _ = x < other
