"""Checks on the paths and columns that a person gives to the Python API."""

import numbers
import os
from pathlib import Path
from typing import Any

from engine.errors import InputError

PathName = str | os.PathLike[str]


def as_column(name: Any) -> str | None:
    """Return a column as the command line gives it: a heading, or a number from 1, as text."""
    if name is None or isinstance(name, str):
        return name
    if not isinstance(name, numbers.Integral) or isinstance(name, bool) or int(name) < 1:
        raise InputError(f"the label column is a heading, or a number from 1, not {name!r}")
    return str(name)


def as_paths(names: Any, what: str) -> list[Path]:
    """Return a list of paths, given None, one path or a list of them."""
    if names is None:
        return []
    return [as_path(name, what) for name in (names if isinstance(names, list | tuple) else [names])]


def as_path(name: Any, what: str) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"{what} must be a name or a path, not {type(name).__name__}")
    return Path(os.path.expanduser(name))  # noqa: PTH111  # Path's own raises on an unknown ~name
