"""`Tensor`: an array that records the operations applied to it.

Start with `apply`, which does the recording. A method of `Tensor` only casts its operands and names
an operation. The derivatives are in `pointwise`, `reductions` and `shapes`, the rules for dtypes in
`promotion`, and the backward pass in `graph`.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, NamedTuple, ParamSpec

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from engine.autograd import graph, indexing, pointwise, promotion, reductions, shapes
from engine.autograd.graph import Array, Node, Result
from engine.autograd.promotion import NUMBERS, DType

Dims = int | Sequence[int] | None
Operation = Callable[..., Result]
Rest = ParamSpec("Rest")

_FLOAT16 = np.dtype(np.float16)
_FLOAT32 = np.dtype(np.float32)


def wrap(array: Array) -> "Tensor":
    """Wrap this very array in a tensor, with none of the constructor's checks."""
    tensor = Tensor.__new__(Tensor)
    tensor.data = array
    tensor.node = None
    return tensor


def apply(operation: Operation, *inputs: "Tensor", **options: Any) -> "Tensor":
    """Run an operation on the inputs' arrays and, if any input wants a gradient, record it."""
    value, pullbacks = operation(*[x.data for x in inputs], **options)
    result = wrap(np.asarray(value))
    if graph.recording.get():
        # An optional input, such as a bias, may leave its pullback unused.
        edges = [(x.node, pull) for x, pull in zip(inputs, pullbacks, strict=False) if x.node]
        if edges:
            result.node = Node(result.data, edges)
    return result


def _cast(x: Any, dtype: Any) -> "Tensor":
    """Convert a tensor, array, list or number to a tensor of this dtype. Gradients flow through."""
    if not isinstance(x, Tensor):
        return wrap(np.asarray(x).astype(dtype, copy=False))
    if x.data.dtype == dtype:
        return x
    return apply(pointwise.cast, x, dtype=dtype)


def _unwrap(x: Any) -> Any:
    """Convert an operand to what `promotion` takes: an array, or a plain number."""
    if isinstance(x, Tensor):
        return x.data
    return x if isinstance(x, NUMBERS) else Tensor(x).data


def _promote(a: Any, b: Any) -> tuple["Tensor", "Tensor"]:
    dtype = promotion.pair_type(_unwrap(a), _unwrap(b))
    return _cast(a, dtype), _cast(b, dtype)


def _arithmetic(operation: Operation, a: Any, b: Any) -> "Tensor":
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a.data.dtype == b.data.dtype == _FLOAT32:
        return apply(operation, a, b)  # by far the commonest case
    dtype = promotion.pair_type(_unwrap(a), _unwrap(b))
    if operation is pointwise.divide and dtype.kind != "f":
        dtype = _FLOAT32
    if dtype == _FLOAT16:  # the other operand may not fit, as in x / 70_000
        return _cast(apply(operation, _cast(a, _FLOAT32), _cast(b, _FLOAT32)), _FLOAT16)
    return apply(operation, _cast(a, dtype), _cast(b, dtype))


def _compare(comparison: np.ufunc, a: Any, b: Any) -> "Tensor":
    dtype = promotion.pair_type(_unwrap(a), _unwrap(b))
    if dtype.kind == "f":  # so that a float32 0.1 equals 0.1; integers compare exactly as they are
        a = _cast(a, dtype)
        b = _cast(b, dtype)
    return wrap(np.asarray(comparison(np.asarray(a), np.asarray(b))))


def _is_numeric(x: Any) -> bool:
    """Can `==` compare it element by element? Anything else, such as None, is simply unequal."""
    try:
        promotion.check_real(np.asarray(x).dtype)
    except (TypeError, ValueError):  # a ragged list is a ValueError
        return False
    return True


def _elementwise(operation: Operation, x: "Tensor") -> "Tensor":
    if x.data.dtype == _FLOAT16:
        return _cast(apply(operation, _cast(x, _FLOAT32)), _FLOAT16)
    return apply(operation, x._as_float())


def widens_float16(
    function: "Callable[Concatenate[Tensor, Rest], Tensor]",
) -> "Callable[Concatenate[Tensor, Rest], Tensor]":
    """Run `function` in float64 if its input is float16, in which 2048 + 1 is still 2048."""

    @functools.wraps(function)
    def widened(x: "Tensor", /, *args: Rest.args, **kwargs: Rest.kwargs) -> "Tensor":
        if x.data.dtype != _FLOAT16:
            return function(x, *args, **kwargs)
        result = function(_cast(x, np.float64), *args, **kwargs)
        return _cast(result, _FLOAT16)

    return widened


def _is_size(x: Any) -> bool:
    return isinstance(x, int | np.integer) and not isinstance(x, bool)


class Maximum(NamedTuple):
    values: "Tensor"
    indices: "Tensor"


class Tensor:
    """`Tensor(data, requires_grad=False, dtype=None)` shares the memory of an array it is given.

    Two or more integers are a shape, as in torch: `Tensor(2, 3)` is a float32 matrix of zeros.
    """

    __slots__ = ("data", "node")
    __array_ufunc__ = None  # so that `ndarray * Tensor` comes to __rmul__
    __hash__ = object.__hash__  # by identity, since == compares elements
    data: Array
    node: Node | None  # None if no gradient is wanted

    def __init__(self, data: Any, *args: Any, **options: Any) -> None:
        if args and all(_is_size(x) for x in (data, *args)):
            self._set_data(np.zeros((data, *args), np.float32), **options)
        else:
            self._set_data(data, *args, **options)

    def _set_data(self, data: Any, requires_grad: bool = False, dtype: Any = None) -> None:
        if requires_grad not in (True, False, None):
            raise TypeError(f"requires_grad is True or False, not {requires_grad!r}")
        self.data = np.asarray(data, dtype)
        self.node = None
        promotion.check_real(self.data.dtype)
        has_own_dtype = dtype is not None or isinstance(data, np.ndarray | np.generic | Tensor)
        if not has_own_dtype and (self.dtype.kind == "f" or requires_grad):
            self.data = self.data.astype(np.float32)
        self.requires_grad = requires_grad

    # Gradients

    @property
    def requires_grad(self) -> bool:
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not wanted:
            self.node = None
        elif self.dtype.kind != "f":
            raise TypeError(f"only floating-point tensors have gradients, not {self.dtype}")
        elif self.node is None:
            self.node = Node(self.data)

    @property
    def is_leaf(self) -> bool:
        return self.node is None or self.node.is_leaf

    @property
    def grad(self) -> "Tensor | None":
        if self.node is None or self.node.grad is None:
            return None
        return wrap(self.node.grad)

    @grad.setter
    def grad(self, value: Any) -> None:
        if self.node is None:
            return
        if value is not None:  # `x.grad = 0` fills it
            value = np.broadcast_to(np.asarray(value, self.dtype), self.shape).copy()
        self.node.grad = value

    def backward(self, gradient: Any = None, retain_graph: bool = False) -> None:
        """Add to the `grad` of every leaf that this tensor was computed from."""
        if self.node is None:
            raise RuntimeError("this tensor depends on nothing that requires a gradient")
        if gradient is None:
            if self.data.size != 1:
                raise RuntimeError(
                    f"backward() on shape {self.shape} needs a gradient of that shape"
                )
            gradient = np.ones_like(self.data)
        gradient = np.array(gradient, self.dtype)
        if gradient.shape != self.shape:
            raise ValueError(f"the gradient has shape {gradient.shape}, the tensor {self.shape}")
        graph.backward(self.node, gradient, retain_graph)

    def retain_grad(self) -> None:
        """Keep the gradient of a tensor that is not a leaf."""
        if self.node is not None:
            self.node.keeps_grad = True

    def detach(self) -> "Tensor":
        return wrap(self.data)

    # Reading the values

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    def item(self) -> Any:
        return self.data.item()

    def numpy(self) -> Array:
        return self.data

    def tolist(self) -> Any:
        return self.data.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data, self.requires_grad)  # a copy is a new leaf

    def __repr__(self) -> str:
        values = np.array2string(self.data, separator=", ", prefix="tensor(")
        if self.requires_grad:
            return f"tensor({values}, requires_grad=True)"
        return f"tensor({values})"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        return self.data.__index__()

    # Arithmetic

    def __add__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.add, self, other)

    def __radd__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.add, other, self)

    def __sub__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.subtract, self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.subtract, other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.multiply, self, other)

    def __rmul__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.multiply, other, self)

    def __truediv__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.divide, self, other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.divide, other, self)

    def __pow__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.power, self, other)

    def __rpow__(self, other: Any) -> "Tensor":
        return _arithmetic(pointwise.power, other, self)

    def __matmul__(self, other: Any) -> "Tensor":
        return _matmul(self, other)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return _matmul(other, self)

    def __neg__(self) -> "Tensor":
        return apply(pointwise.negate, self)

    # Comparisons and masks, which have no gradient

    def __lt__(self, other: Any) -> "Tensor":
        return _compare(np.less, self, other)

    def __le__(self, other: Any) -> "Tensor":
        return _compare(np.less_equal, self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return _compare(np.greater, self, other)

    def __ge__(self, other: Any) -> "Tensor":
        return _compare(np.greater_equal, self, other)

    def __eq__(self, other: Any) -> Any:
        return _compare(np.equal, self, other) if _is_numeric(other) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return _compare(np.not_equal, self, other) if _is_numeric(other) else NotImplemented

    def __and__(self, other: Any) -> "Tensor":
        a, b = _promote(self, other)
        return Tensor(a.data & b.data)

    def __or__(self, other: Any) -> "Tensor":
        a, b = _promote(self, other)
        return Tensor(a.data | b.data)

    def __invert__(self) -> "Tensor":
        return Tensor(~self.data)

    # Functions of each element

    def _as_float(self) -> "Tensor":
        return self if self.data.dtype.kind == "f" else _cast(self, _FLOAT32)

    def exp(self) -> "Tensor":
        return _elementwise(pointwise.exp, self)

    def log(self) -> "Tensor":
        return _elementwise(pointwise.log, self)

    def sqrt(self) -> "Tensor":
        return _elementwise(pointwise.sqrt, self)

    def sin(self) -> "Tensor":
        return _elementwise(pointwise.sin, self)

    def cos(self) -> "Tensor":
        return _elementwise(pointwise.cos, self)

    def tanh(self) -> "Tensor":
        return _elementwise(pointwise.tanh, self)

    def sigmoid(self) -> "Tensor":
        return _elementwise(pointwise.sigmoid, self)

    def gelu(self) -> "Tensor":
        return _elementwise(pointwise.gelu, self)

    def elu(self) -> "Tensor":
        return _elementwise(pointwise.elu, self)

    def relu(self) -> "Tensor":
        return apply(pointwise.relu, self)

    def abs(self) -> "Tensor":
        return apply(pointwise.absolute, self)

    __abs__ = abs

    def masked_fill(self, mask: Any, value: float) -> "Tensor":
        return where(mask, value, self)

    # Along axes

    def _axes(self, dim: Dims) -> tuple[int, ...]:
        if dim is None:
            return tuple(range(self.ndim))
        return normalize_axis_tuple(dim, self.ndim)

    def _as_summable(self) -> "Tensor":
        return self if self.data.dtype.kind == "f" else _cast(self, np.int64)

    @widens_float16
    def sum(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        axes = self._axes(dim)
        total = apply(reductions.total, self._as_summable(), axes=axes)
        return total.reshape(reductions.reduced_shape(self.shape, axes, keepdim))

    @widens_float16
    def mean(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        count = reductions.group_size(self.shape, self._axes(dim))
        return self.sum(dim, keepdim) / count

    @widens_float16
    def var(self, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> "Tensor":
        count = reductions.group_size(self.shape, self._axes(dim))
        centred = self - self.mean(dim, keepdim=True)
        return (centred * centred).sum(dim, keepdim) / (count - correction)

    @widens_float16
    def amax(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        axes = self._axes(dim)
        largest = apply(reductions.largest, self, axes=axes)
        return largest.reshape(reductions.reduced_shape(self.shape, axes, keepdim))

    def argmax(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        """Find the index of the largest value. Several axes are flattened into one first."""
        axes = self._axes(dim)
        indices = reductions.in_groups(self.data, axes).argmax(-1)  # (results,)
        return wrap(indices.reshape(reductions.reduced_shape(self.shape, axes, keepdim)))

    def max(self, dim: Dims = None, keepdim: bool = False) -> "Tensor | Maximum":
        """Return the largest value or, given `dim`, the values and their first indices."""
        if dim is None:
            return self.amax(None, keepdim)
        indices = self.argmax(dim, keepdim)
        winners = reductions.flat_positions(self.shape, self._axes(dim), indices.data)
        return Maximum(self.reshape(-1)[winners], indices)

    @widens_float16
    def cumsum(self, dim: int) -> "Tensor":
        return apply(reductions.running_total, self._as_summable(), axis=dim)

    @widens_float16
    def softmax(self, dim: int = -1) -> "Tensor":
        return apply(reductions.softmax, self._as_float(), axis=dim)

    @widens_float16
    def log_softmax(self, dim: int = -1) -> "Tensor":
        return apply(reductions.log_softmax, self._as_float(), axis=dim)

    # Shape

    def reshape(self, *shape: Any) -> "Tensor":
        if len(shape) == 1 and isinstance(shape[0], Sequence):
            shape = tuple(shape[0])
        return apply(shapes.reshape, self, shape=shape)

    def transpose(self, dim0: int, dim1: int) -> "Tensor":
        return apply(shapes.transpose, self, first=dim0, second=dim1)

    @property
    def T(self) -> "Tensor":
        """Reverse the order of the axes."""
        return apply(shapes.reverse_axes, self)

    def __getitem__(self, index: Any) -> "Tensor":
        result = self
        for step in indexing.numpy_steps(index, self.data.ndim):
            result = result._select(step)
        return result

    def _select(self, index: Any) -> "Tensor":
        if self.node is None:  # the commonest operation of all, so it is worth a short cut
            return wrap(np.asarray(self.data[index]))
        return apply(shapes.select, self, index=index)

    def split(self, sizes: int | Sequence[int], dim: int = 0) -> tuple["Tensor", ...]:
        """Split into pieces of these sizes or, given one size, into as many such as there are."""
        axis = normalize_axis_index(dim, self.ndim)
        bounds = shapes.piece_bounds(self.shape[axis], sizes)
        return tuple([self._select(shapes.along(axis, start, stop)) for start, stop in bounds])

    def chunk(self, chunks: int, dim: int = 0) -> tuple["Tensor", ...]:
        """Split into at most `chunks` pieces, all of one size except perhaps the last."""
        length = self.shape[dim]
        if length == 0:
            return self.split([0] * chunks, dim)
        return self.split(math.ceil(length / chunks), dim)


class Parameter(Tensor):
    """A tensor that a module holds as a weight. It learns unless `requires_grad` is false."""

    __slots__ = ()

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad=requires_grad)
        self.data = self.data.copy()


def _matmul(left: Any, right: Any) -> Tensor:
    a, b = _promote(left, right)
    rows_axis = -2 if b.ndim > 1 else 0
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[rows_axis]:
        raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}")
    if b.ndim == 1:
        return (a @ b[:, None])[..., 0]  # (..., n, k) @ (k, 1) -> (..., n)
    if a.ndim == 1:
        return (a[None] @ b)[..., 0, :]  # (1, k) @ (..., k, m) -> (..., m)
    return apply(reductions.matmul, a, b)


def where(condition: Any, a: Any, b: Any) -> Tensor:
    """Take `a` where the condition holds, and `b` elsewhere."""
    mask = np.asarray(condition, bool).copy()  # the backward pass reads it later
    return apply(pointwise.where, *_promote(a, b), condition=mask)


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they already have."""
    if len({x.dtype for x in tensors}) > 1:
        dtype = promotion.result_type([_unwrap(x) for x in tensors])
        tensors = [_cast(x, dtype) for x in tensors]
    return apply(shapes.concatenate, *tensors, axis=dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    with_new_axis = [x.reshape(np.expand_dims(x.data, dim).shape) for x in tensors]
    return cat(with_new_axis, dim)
