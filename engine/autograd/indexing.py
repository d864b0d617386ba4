"""Turns the index of `x[...]` into numpy indexes that select what torch would select.

The two differ where an index holds both integers and arrays. numpy treats an integer as one more
array, and moves the arrays' axis to the front if anything stands between them. torch applies the
integers first. So for a (2, 5, 4) `x`, `x[0, :, [0, 1, 2]]` is (3, 5) in numpy and (5, 3) here.
"""

from typing import Any

import numpy as np

_WHOLE_AXIS = slice(None)


def numpy_steps(index: Any, ndim: int) -> list[Any]:
    """Return one or two numpy indexes, to apply in turn to an array with `ndim` axes."""
    if not isinstance(index, tuple):
        return [_plain(index)]
    items = [_plain(item) for item in index]
    if not any(isinstance(item, np.ndarray) for item in items):
        return [tuple(items)]

    items = _without_ellipsis(items, ndim)
    if not any(isinstance(item, int) for item in items):
        return [tuple(items)]

    integers: list[Any] = []  # leaves every other axis whole
    for item in items:
        if isinstance(item, int):
            integers.append(item)
        else:
            integers.extend([_WHOLE_AXIS] * _axes_used(item))
    the_rest = [item for item in items if not isinstance(item, int)]
    return [tuple(integers), tuple(the_rest)]


def _plain(item: Any) -> Any:
    """Convert an item to a slice, None, an ellipsis, an int, an int64 array or a Boolean mask."""
    if item is None or item is Ellipsis or type(item) in (slice, int):
        return item
    array = np.array(item)  # a copy, because the backward pass reads it later
    if array.dtype.kind == "b":
        return array
    if array.dtype.kind not in "iu" and array.size > 0:  # numpy reads [] as floats
        raise IndexError(f"an index holds integers or Booleans, not {array.dtype}")
    if array.ndim == 0:
        return int(array)
    return array.astype(np.int64, copy=False)


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return 1


def _without_ellipsis(items: list[Any], ndim: int) -> list[Any]:
    """Expand the ellipsis, which in numpy keeps two arrays apart even if it stands for no axes."""
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index can hold only one ellipsis")
    skipped = ndim - sum(_axes_used(item) for item in items)
    expanded: list[Any] = []
    for item in items:
        if item is Ellipsis:
            expanded.extend([_WHOLE_AXIS] * skipped)
        else:
            expanded.append(item)
    return expanded
