"""These rules choose the result's dtype when the operands differ. They are torch's, not numpy's.

The highest kind wins: float over integer over Boolean. Among operands of that kind, those with
axes choose the precision; failing that, those without axes; failing that, it is the default.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

DType = np.dtype[Any]
NUMBERS = (int, float, np.generic)

_BOOLEAN, _INTEGER, _FLOAT = range(3)
_KINDS = {"b": _BOOLEAN, "u": _INTEGER, "i": _INTEGER, "f": _FLOAT}
_DEFAULTS = {_BOOLEAN: np.bool_, _INTEGER: np.int64, _FLOAT: np.float32}

_widest_wins: ContextVar[bool] = ContextVar("widest_wins", default=False)


@contextmanager
def widest_precision() -> Iterator[None]:
    """In this block a float64 is never narrowed, even if it has no axes."""
    token = _widest_wins.set(True)
    try:
        yield
    finally:
        _widest_wins.reset(token)


def check_real(dtype: DType) -> None:
    if dtype.kind not in _KINDS:
        raise TypeError(f"a tensor holds real numbers, not {dtype}")


def _kind(operand: Any) -> int:
    dtype = np.asarray(operand).dtype
    check_real(dtype)
    return _KINDS[dtype.kind]


def result_type(operands: Sequence[Any]) -> DType:
    """Find the common dtype of arrays and plain numbers."""
    kind = max(_kind(x) for x in operands)
    arrays = [x for x in operands if isinstance(x, np.ndarray) and _kind(x) == kind]
    if not arrays:
        return np.dtype(_DEFAULTS[kind])
    with_axes = [x for x in arrays if x.ndim > 0]
    if with_axes and not (kind == _FLOAT and _widest_wins.get()):
        arrays = with_axes
    return np.result_type(*[x.dtype for x in arrays])


def pair_type(a: Any, b: Any) -> DType:
    """Return `result_type([a, b])`, quickly for equal dtypes and for floats with a number."""
    array, other = (a, b) if isinstance(a, np.ndarray) else (b, a)
    if isinstance(array, np.ndarray):
        dtype = array.dtype
        if isinstance(other, np.ndarray) and other.dtype == dtype:
            return dtype
        if type(other) in (int, float) and dtype.kind == "f":
            return dtype
    return result_type([a, b])
