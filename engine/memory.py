"""Keeping glibc from giving a step's arrays back to the system, only to fault them in again."""

import ctypes
import platform

import numpy as np

_M_TRIM_THRESHOLD = -1  # from glibc's malloc.h
_M_MMAP_THRESHOLD = -3


def keep_some_freed_memory() -> None:
    """Free one large block, after which glibc keeps twice as much. This suits any program."""
    np.empty(31 * 2**20, np.uint8)


def keep_freed_memory() -> None:
    """Keep up to a gigabyte. This cannot be undone, so it is for a process that only trains."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
