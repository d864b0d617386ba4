"""The record of a computation, and the walk back through it. It knows no operation.

An operation returns its value and one *pullback* for each input: a function from the gradient of
the value to the gradient of that input.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Part(NamedTuple):
    """A gradient that is zero outside `index`, so that a slice costs its own size and no more."""

    index_: Any
    values: Array


Pullback = Callable[[Array], Any]
Result = tuple[Array, Sequence[Pullback]]

recording: ContextVar[bool] = ContextVar("recording", default=True)
_clock = itertools.count()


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

    __slots__ = ("age", "dtype", "edges", "grad", "is_leaf", "keeps_grad", "shape")

    def __init__(self, value: Array, edges: Sequence[tuple["Node", Pullback]] = ()) -> None:
        self.shape, self.dtype = value.shape, value.dtype
        self.edges: Sequence[tuple[Node, Pullback]] | None = edges
        self.is_leaf = self.keeps_grad = not edges
        self.grad: Array | None = None
        self.age = -next(_clock)


def jointly(backward: Callable[[Array], Sequence[Any]], count: int) -> list[Pullback]:
    """Pullbacks for an operation whose gradients share their work."""
    last: list[Any] = [None, None]

    def pull(gradient: Array, position: int) -> Any:
        if last[0] is not gradient:
            last[:] = gradient, backward(gradient)
        return last[1][position]

    return [lambda g, position=position: pull(g, position) for position in range(count)]  # type: ignore[misc]


def add_rows(target: Array, rows: Array, values: Array) -> None:
    """`target[rows] += values`, where a row may be named more than once."""
    if rows.size == 0:
        return
    rows = rows.ravel() % len(target)
    values = values.reshape(len(rows), *target.shape[1:])
    if len(set(rows.tolist())) == len(rows):
        target[rows] += values
    elif target[0].size >= 256 or not target.flags.c_contiguous:
        for row, value in zip(rows.tolist(), values, strict=True):
            target[row] += value
    else:  # ufunc.at is quick in one dimension only
        width = target[0].size
        cells = rows[:, None] * width + np.arange(width)
        np.add.at(target.reshape(-1), cells.ravel(), values.ravel())


def _add_part(target: Array, part: Part) -> None:
    index = part.index_
    if isinstance(index, np.ndarray) and index.dtype.kind in "iu":
        add_rows(target, index, part.values)
    elif any(
        isinstance(i, np.ndarray | list | tuple)
        for i in (index if type(index) is tuple else [index])
    ):
        np.add.at(target, index, part.values)
    else:
        target[index] += part.values


def _unbroadcast(gradient: Array, node: Node) -> Array:
    if gradient.shape != node.shape:
        if added := gradient.ndim - len(node.shape):
            gradient = gradient.sum(tuple(range(added)))
        stretched = tuple(i for i, size in enumerate(node.shape) if size != gradient.shape[i])
        if stretched:
            gradient = gradient.sum(stretched, keepdims=True)
    return np.asarray(gradient, node.dtype)


def backward(root: Node, gradient: Array, retain_graph: bool = False) -> None:
    """Visit nodes youngest first: by then, everything that used a node has reported to it."""
    totals = {root: gradient}
    ours: set[Node] = set()  # totals that nothing else refers to, so we may add in place
    waiting = [(root.age, root)]
    while waiting:
        _, node = heapq.heappop(waiting)
        total = totals.pop(node)
        if node.edges is None:
            raise RuntimeError(
                "this graph was freed by an earlier backward(); compute it again, "
                "or pass retain_graph=True to the first call"
            )
        if node.keeps_grad:
            node.grad = np.array(total) if node.grad is None else np.asarray(node.grad + total)
        for source, pullback in node.edges:
            share = pullback(total)
            known = totals.get(source)
            if known is None:
                heapq.heappush(waiting, (source.age, source))
            if type(share) is Part:
                if known is None:
                    totals[source] = np.zeros(source.shape, source.dtype)
                elif source not in ours:
                    totals[source] = np.array(known, order="C")
                ours.add(source)
                _add_part(totals[source], share)
            elif known is None:
                totals[source] = _unbroadcast(share, source)
            elif source in ours:
                known += _unbroadcast(share, source)
            else:
                totals[source] = np.asarray(known + _unbroadcast(share, source))
                ours.add(source)
        if not (node.is_leaf or retain_graph):
            node.edges = None
