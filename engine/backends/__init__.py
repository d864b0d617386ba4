"""The few functions that a layer needs beyond a tensor's own methods.

`on_numpy` and `on_torch` are modules with the same names in them. A layer asks for the one that
fits its input, so it is written once.
"""

import ctypes
import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from engine import optional
from engine.autograd import Tensor
from engine.backends import on_numpy
from engine.errors import BrokenTorch, InputError

AnyTensor = Any  # ours or torch's
_OURS = (Tensor, np.ndarray, list, tuple)


def _load_torch_libraries() -> None:
    """Load torch's largest library on Linux, while other threads go on.

    An import holds the GIL for the second that this takes, so the window would freeze. A call
    through ctypes lets go of it. Any failure is left for the import to mend or report.
    """
    if sys.platform != "linux" or "torch" in sys.modules:
        return
    spec = importlib.util.find_spec("torch")
    dlopen = getattr(ctypes.CDLL(None), "dlopen", None)
    if spec and spec.origin and dlopen:
        folder = Path(spec.origin).parent / "lib"
        dlopen.restype = ctypes.c_void_p
        # These are the order and the modes in which torch itself loads them.
        if dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):
            dlopen(bytes(folder / "libtorch_cpu.so"), os.RTLD_NOW)


def import_torch() -> ModuleType:
    optional.require("torch")
    _load_torch_libraries()
    try:
        import torch
    except Exception as error:  # a missing library is an OSError, and a wrong one may be anything
        reason = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise BrokenTorch(f"torch could not be loaded ({reason}); install it again") from error
    return torch


@cache
def named(name: str) -> ModuleType:
    """Return the backend called "numpy" or "torch"."""
    if name == "numpy":
        return on_numpy
    if name != "torch":
        raise InputError(f"unknown backend {name!r}; choose numpy or torch")
    import_torch()  # late: it takes seconds, and the window never needs it
    from engine.backends import on_torch

    return on_torch


def of(tensor: AnyTensor) -> ModuleType:
    """Return the backend that this tensor belongs to. Callers name it `ops`."""
    return on_numpy if isinstance(tensor, _OURS) else named("torch")


def to_numpy(tensor: AnyTensor) -> np.ndarray:
    return of(tensor).to_numpy(tensor)


def take_rows(table: AnyTensor, rows: np.ndarray) -> AnyTensor:
    """Return `table[rows]`, with the indices moved to the table's own device."""
    ops = of(table)
    return ops.take(table, ops.indexes(np.asarray(rows), table))
