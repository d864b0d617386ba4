"""The graph of a computation, and the backward pass through it. It knows no operation.

An operation returns its value and one *pullback* for each input: a function from the gradient of
the value to the gradient of that input.
"""

import functools
import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine import cancellation

Array = NDArray[Any]


class Part(NamedTuple):
    """A gradient that is zero outside `index`, so that a slice costs its own size and no more."""

    index_: Any  # `index` is a method of every tuple
    values: Array


Pullback = Callable[[Array], Any]
Result = tuple[Array, Iterable[Pullback]]

recording: ContextVar[bool] = ContextVar("recording", default=True)
_serial_numbers = itertools.count()
_WIDE_ROW = 256  # from this many elements a row, a Python loop beats np.add.at


@contextmanager
def no_grad() -> Iterator[None]:
    """Record nothing inside this block, in this thread."""
    token = recording.set(False)
    try:
        yield
    finally:
        recording.reset(token)


class Node:
    """A value's place in the graph. It holds no data, so what no pullback needs is freed."""

    __slots__ = ("dtype", "edges", "grad", "is_leaf", "keeps_grad", "serial", "shape")

    def __init__(self, value: Array, edges: Sequence[tuple["Node", Pullback]] = ()) -> None:
        self.shape = value.shape
        self.dtype = value.dtype
        # The inputs that want a gradient, each with its pullback. None once they are freed.
        self.edges: Sequence[tuple[Node, Pullback]] | None = edges
        self.is_leaf = not edges
        self.keeps_grad = self.is_leaf
        self.grad: Array | None = None
        self.serial = next(_serial_numbers)  # higher than those of its inputs


def joint_pullbacks(backward: Callable[[Array], Sequence[Any]], count: int) -> list[Pullback]:
    """Make the pullbacks of an operation whose `backward` gives all `count` gradients at once."""
    last_gradient: Array | None = None
    input_gradients: Sequence[Any] = ()

    def pull(position: int, gradient: Array) -> Any:
        nonlocal last_gradient, input_gradients
        if gradient is not last_gradient:
            input_gradients = backward(gradient)
            last_gradient = gradient
        return input_gradients[position]

    return [functools.partial(pull, position) for position in range(count)]


def add_rows(target: Array, rows: Array, values: Array) -> None:
    """Do `target[rows] += values`, where a row may be named more than once."""
    if rows.size == 0:
        return
    rows = rows.ravel() % len(target)  # -1 and the last row are the same row
    values = values.reshape(len(rows), *target.shape[1:])
    width = target[0].size
    if len(set(rows.tolist())) == len(rows):
        target[rows] += values
    elif width >= _WIDE_ROW or not target.flags.c_contiguous:
        for row, value in zip(rows.tolist(), values, strict=True):
            target[row] += value
    else:  # ufunc.at is quick in one dimension only
        flat_positions = rows[:, None] * width + np.arange(width)  # (rows, width)
        np.add.at(target.reshape(-1), flat_positions.ravel(), values.ravel())


def _add_part(target: Array, part: Part) -> None:
    index = part.index_
    if isinstance(index, np.ndarray) and index.dtype.kind == "i":
        add_rows(target, index, part.values)
    elif isinstance(index, tuple) and any(isinstance(item, np.ndarray) for item in index):
        np.add.at(target, index, part.values)  # arrays may name an element twice
    else:
        target[index] += part.values


def _unbroadcast(gradient: Array, node: Node) -> Array:
    """Sum over the axes that broadcasting added or stretched, and take the node's dtype."""
    if gradient.shape != node.shape:
        if gradient.dtype == np.float16:  # too coarse to sum in
            gradient = gradient.astype(np.float64)
        added = tuple(range(gradient.ndim - len(node.shape)))
        if added:
            gradient = gradient.sum(added)
        stretched = tuple(i for i, size in enumerate(node.shape) if size != gradient.shape[i])
        if stretched:
            gradient = gradient.sum(stretched, keepdims=True)
    return np.asarray(gradient, node.dtype)


class _Totals:
    """Holds the gradient that each waiting node has received so far."""

    def __init__(self) -> None:
        self.gradients: dict[Node, Array] = {}
        # A pullback may hand one array to several nodes, so we add in place only to our own.
        self.owned: set[Node] = set()

    def add(self, node: Node, gradient: Array | Part) -> None:
        total = self.gradients.get(node)
        if isinstance(gradient, Part):
            if total is None:
                total = np.zeros(node.shape, node.dtype)
            elif node not in self.owned:
                total = np.array(total, order="C")
            self.owned.add(node)
            _add_part(total, gradient)
        elif total is None:
            total = _unbroadcast(gradient, node)
        elif node in self.owned:
            total += _unbroadcast(gradient, node)
        else:
            total = np.asarray(total + _unbroadcast(gradient, node))
            self.owned.add(node)
        self.gradients[node] = total


def backward(root: Node, gradient: Array, retain_graph: bool = False) -> None:
    """Backpropagate from `root`, newest node first, so that each gradient is whole by its turn."""
    totals = _Totals()
    totals.add(root, gradient)
    waiting = [(-root.serial, root)]  # a heap gives its smallest entry first
    while waiting:
        cancellation.check()
        _, node = heapq.heappop(waiting)
        gradient = totals.gradients.pop(node)
        if node.edges is None:
            raise RuntimeError(
                "this graph was freed by an earlier backward(); compute it again, "
                "or pass retain_graph=True to the first call"
            )
        if node.keeps_grad:
            if node.grad is None:
                node.grad = np.array(gradient)  # a copy, which clipping may change in place
            else:
                node.grad = np.asarray(node.grad + gradient)
        for source, pullback in node.edges:
            if source not in totals.gradients:
                heapq.heappush(waiting, (-source.serial, source))
            totals.add(source, pullback(gradient))
        if not (node.is_leaf or retain_graph):
            node.edges = None
