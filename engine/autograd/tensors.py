"""`Tensor`: an array that records the operations applied to it."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from engine.autograd import graph, pointwise, reductions, shapes
from engine.autograd.graph import Array, Node, Result

Dims = int | Sequence[int] | None
Operation = Callable[..., Result]


def apply(operation: Operation, *inputs: "Tensor", **options: Any) -> "Tensor":
    """Run an operation on the inputs' arrays and, if any input wants a gradient, record it."""
    value, pullbacks = operation(*[x.data for x in inputs], **options)
    result = Tensor.__new__(Tensor)
    result.data, result.node = np.asarray(value), None
    if graph.recording.get():
        edges = [(x.node, pull) for x, pull in zip(inputs, pullbacks, strict=False) if x.node]
        if edges:
            result.node = Node(result.data, edges)
    return result


def _promote(a: Any, b: Any) -> tuple["Tensor", "Tensor"]:
    """As in torch, numbers and integer arrays never widen the floats that they meet."""
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a.data.dtype == b.data.dtype:
        return a, b
    sides = [x if isinstance(x, Tensor) else Tensor(x, dtype=_number_type(x)) for x in (a, b)]
    floats = [
        side.dtype
        for side, x in zip(sides, (a, b), strict=True)
        if side.dtype.kind == "f" and not _number_type(x)
    ]
    if floats or any(side.dtype.kind == "f" for side in sides):
        dtype = np.result_type(*floats) if floats else np.float32
        sides = [x if x.node or x.dtype == dtype else Tensor(x.data, dtype=dtype) for x in sides]
    return sides[0], sides[1]


def _number_type(x: Any) -> type | None:
    return type(x) if isinstance(x, int | float | np.generic) else None


def _binary(operation: Operation, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def method(self: "Tensor", other: Any) -> "Tensor":
        a, b = _promote(other, self) if reflected else _promote(self, other)
        if operation is pointwise.divide:
            a, b = a._as_float(), b._as_float()
        return apply(operation, a, b)

    return method


def _unary(operation: Operation) -> Callable[["Tensor"], "Tensor"]:
    return lambda self: apply(operation, self._as_float())


def _untracked(compare: np.ufunc) -> Callable[["Tensor", Any], Any]:
    return lambda self, other: Tensor(np.asarray(compare(*(x.data for x in _promote(self, other)))))


def _plain(index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(map(_plain, index))
    if isinstance(index, Tensor | np.ndarray | list):  # copied: the backward pass reads it later
        return np.array(index, None if np.size(index) else int)
    return index


class Maximum(NamedTuple):
    values: "Tensor"
    indices: "Tensor"


class Tensor:
    __slots__ = ("data", "node")
    __array_ufunc__ = None  # so that `ndarray * Tensor` comes to __rmul__
    data: Array
    node: Node | None

    def __init__(self, data: Any, requires_grad: bool = False, dtype: Any = None) -> None:
        self.data, self.node = np.asarray(data, dtype), None
        typed = dtype is not None or isinstance(data, np.ndarray | np.generic | Tensor)
        if not typed and (self.dtype.kind == "f" or requires_grad):
            self.data = self.data.astype(np.float32)
        if self.dtype.kind not in "biuf":
            raise TypeError(f"a tensor holds real numbers, not {self.dtype}")
        self.requires_grad = requires_grad

    @property
    def requires_grad(self) -> bool:
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and self.dtype.kind != "f":
            raise TypeError(f"only floating-point tensors have gradients, not {self.dtype}")
        self.node = (self.node or Node(self.data)) if wanted else None

    @property
    def is_leaf(self) -> bool:
        return self.node is None or self.node.is_leaf

    @property
    def grad(self) -> "Tensor | None":
        return None if self.node is None or self.node.grad is None else Tensor(self.node.grad)

    @grad.setter
    def grad(self, value: Any) -> None:
        if self.node is not None:
            self.node.grad = None if value is None else np.asarray(value, self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    def backward(self, gradient: Any = None, retain_graph: bool = False) -> None:
        if self.node is None:
            raise RuntimeError("this tensor depends on nothing that requires a gradient")
        if gradient is None and self.data.size != 1:
            raise RuntimeError(f"backward() on shape {self.shape} needs a gradient of that shape")
        seed = np.ones_like(self.data) if gradient is None else np.array(gradient, self.dtype)
        if seed.shape != self.shape:
            raise ValueError(f"the gradient has shape {seed.shape}, the tensor {self.shape}")
        graph.backward(self.node, seed, retain_graph)

    def retain_grad(self) -> None:
        """Keep the gradient of a tensor that is not a leaf."""
        if self.node is not None:
            self.node.keeps_grad = True

    def detach(self) -> "Tensor":
        return Tensor(self.data)

    def item(self) -> Any:
        return self.data.item()

    def numpy(self) -> Array:
        return self.data

    def tolist(self) -> Any:
        return self.data.tolist()

    def _as_float(self) -> "Tensor":
        return self if self.data.dtype.kind == "f" else Tensor(self.data, dtype=np.float32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data, self.requires_grad)  # a copy is a new leaf

    def __repr__(self) -> str:
        values = np.array2string(self.data, separator=", ", prefix="tensor(")
        return f"tensor({values}{', requires_grad=True' if self.node else ''})"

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

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    __hash__ = object.__hash__
    __add__, __radd__ = _binary(pointwise.add), _binary(pointwise.add, True)
    __sub__, __rsub__ = _binary(pointwise.subtract), _binary(pointwise.subtract, True)
    __mul__, __rmul__ = _binary(pointwise.multiply), _binary(pointwise.multiply, True)
    __truediv__, __rtruediv__ = _binary(pointwise.divide), _binary(pointwise.divide, True)
    __pow__, __rpow__ = _binary(pointwise.power), _binary(pointwise.power, True)
    __lt__, __le__ = _untracked(np.less), _untracked(np.less_equal)
    __gt__, __ge__ = _untracked(np.greater), _untracked(np.greater_equal)
    __eq__: Any = _untracked(np.equal)
    __ne__: Any = _untracked(np.not_equal)
    __and__, __or__ = _untracked(np.bitwise_and), _untracked(np.bitwise_or)
    exp, log, sqrt = _unary(pointwise.exp), _unary(pointwise.log), _unary(pointwise.sqrt)
    sin, cos = _unary(pointwise.sin), _unary(pointwise.cos)
    tanh, sigmoid = _unary(pointwise.tanh), _unary(pointwise.sigmoid)
    relu, gelu, elu = _unary(pointwise.relu), _unary(pointwise.gelu), _unary(pointwise.elu)

    def __invert__(self) -> "Tensor":
        return Tensor(~self.data)

    def __neg__(self) -> "Tensor":
        return apply(pointwise.negate, self)

    def abs(self) -> "Tensor":
        return apply(pointwise.absolute, self)

    __abs__ = abs

    def __matmul__(self, other: Any) -> "Tensor":
        a, b = _promote(self, other)
        if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
            raise ValueError(f"cannot multiply shapes {a.shape} and {b.shape}")
        if b.ndim == 1:
            return (a @ b[:, None])[..., 0]
        if a.ndim == 1:
            return (a[None] @ b)[..., 0, :]
        return apply(reductions.matmul, a, b)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return Tensor(other) @ self

    def _axes(self, dim: Dims) -> tuple[int, ...]:
        return tuple(range(self.ndim)) if dim is None else normalize_axis_tuple(dim, self.ndim)

    def _reduced_shape(self, dim: Dims, keepdim: bool) -> list[int]:
        axes = self._axes(dim)
        return [1 if i in axes else n for i, n in enumerate(self.shape) if keepdim or i not in axes]

    def _count(self, dim: Dims) -> int:
        return math.prod(self.shape[axis] for axis in self._axes(dim))

    def sum(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        kept = apply(reductions.total, self, axes=self._axes(dim))
        return kept.reshape(self._reduced_shape(dim, keepdim))

    def mean(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        return self.sum(dim, keepdim) / self._count(dim)

    def var(self, dim: Dims = None, *, correction: int = 1, keepdim: bool = False) -> "Tensor":
        centred = self - self.mean(dim, keepdim=True)
        return (centred * centred).sum(dim, keepdim) / (self._count(dim) - correction)

    def amax(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        kept = apply(reductions.largest, self, axes=self._axes(dim))
        return kept.reshape(self._reduced_shape(dim, keepdim))

    def _positions(self, dim: Dims) -> Array:
        """Flat positions as a table: a row for each result of reducing over `dim`."""
        axes = self._axes(dim)
        positions = np.arange(self.data.size).reshape(self.shape)
        return np.moveaxis(positions, axes, range(-len(axes), 0)).reshape(-1, self._count(dim))

    def argmax(self, dim: Dims = None, keepdim: bool = False) -> "Tensor":
        """Over several axes, the index is into those axes flattened."""
        winners = self.data.ravel()[self._positions(dim)].argmax(-1)
        return Tensor(winners.reshape(self._reduced_shape(dim, keepdim)))

    def max(self, dim: Dims = None, keepdim: bool = False) -> "Tensor | Maximum":
        if dim is None:
            return self.amax(None, keepdim)
        indices = self.argmax(dim, keepdim)
        winners = np.take_along_axis(self._positions(dim), indices.data.reshape(-1, 1), -1)
        return Maximum(self.reshape(-1)[winners.reshape(indices.shape)], indices)

    def cumsum(self, dim: int) -> "Tensor":
        return apply(reductions.running_total, self, axis=dim)

    def softmax(self, dim: int = -1) -> "Tensor":
        return apply(reductions.softmax, self._as_float(), axis=dim)

    def log_softmax(self, dim: int = -1) -> "Tensor":
        return apply(reductions.log_softmax, self._as_float(), axis=dim)

    def reshape(self, *shape: Any) -> "Tensor":
        if len(shape) == 1 and isinstance(shape[0], Sequence):
            shape = tuple(shape[0])
        return apply(shapes.reshape, self, shape=shape)

    def transpose(self, dim0: int, dim1: int) -> "Tensor":
        return apply(shapes.transpose, self, first=dim0, second=dim1)

    @property
    def T(self) -> "Tensor":
        return self.transpose(0, -1)

    def __getitem__(self, index: Any) -> "Tensor":
        return apply(shapes.select, self, index=_plain(index))

    def split(self, sizes: int | Sequence[int], dim: int = 0) -> tuple["Tensor", ...]:
        axis = normalize_axis_index(dim, self.ndim)
        length = self.shape[axis]
        if isinstance(sizes, int):
            ends = [*range(0, length, sizes), length]
        elif (ends := list(itertools.accumulate(sizes, initial=0)))[-1] != length:
            raise ValueError(f"the sizes add up to {ends[-1]}, but the axis has {length}")
        return tuple(self[shapes.along(axis, a, b)] for a, b in itertools.pairwise(ends))

    def chunk(self, chunks: int, dim: int = 0) -> tuple["Tensor", ...]:
        return self.split(math.ceil(self.shape[dim] / chunks), dim)

    def masked_fill(self, mask: Any, value: float) -> "Tensor":
        return where(mask, value, self)


class Parameter(Tensor):
    """A tensor that a module learns."""

    __slots__ = ()

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)
        self.data = self.data.copy()


def where(condition: Any, a: Any, b: Any) -> Tensor:
    return apply(pointwise.where, *_promote(a, b), condition=np.asarray(condition, bool))


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if (first := next((x for x in tensors if x.dtype.kind == "f"), None)) is not None:
        tensors = [x if x.dtype.kind == "f" else _promote(x, first)[0] for x in tensors]
    return apply(shapes.concatenate, *tensors, axis=dim)


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([x.reshape(np.expand_dims(x.data, dim).shape) for x in tensors], dim)
