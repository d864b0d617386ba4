"""Settings of the whole process that make training quicker."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import threadpoolctl

_M_TRIM_THRESHOLD = -1  # from glibc's malloc.h
_M_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """By default glibc hands each step's arrays back to the system, then faults them in again.

    This cannot be undone, so it is for a process that does nothing but train.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)


class _ThreadLimits:
    """Trainings on several threads share the libraries, so the last to end puts them back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._trainings = 0
        self._limits = ExitStack()

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        """0 leaves the choice to the libraries."""
        with self._lock:
            if threads:
                self._limits.enter_context(threadpoolctl.threadpool_limits(threads))
            self._trainings += 1
        try:
            yield
        finally:
            with self._lock:
                self._trainings -= 1
                if self._trainings == 0:
                    self._limits.close()


limit_threads = _ThreadLimits()
