"""Giving up on work whose result nobody wants any more.

Python cannot stop a thread from outside. So long loops call `check`, which costs next to nothing
and does nothing unless the work runs inside `when`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[int, int], None]  # long work calls it: so many of so many are done
_unwanted: ContextVar[threading.Event | None] = ContextVar("unwanted", default=None)


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes through `except Exception`."""


@contextmanager
def when(unwanted: threading.Event) -> Iterator[None]:
    """Once `unwanted` is set, the next `check` inside this block raises `Cancelled`."""
    token = _unwanted.set(unwanted)
    try:
        yield
    finally:
        _unwanted.reset(token)


def check() -> None:
    unwanted = _unwanted.get()
    if unwanted is not None and unwanted.is_set():
        raise Cancelled
