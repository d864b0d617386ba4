"""A person's own composition cell. This is the only place where a file is ever executed."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine import autograd, nn
from engine.errors import InputError


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error


def load_cell(path: Path, width: int, dropout: float) -> nn.Module:
    """Build the file's `Cell`, and try it once."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    with _blaming(path):
        defined = runpy.run_path(str(path), run_name="own_cell")
    kind = defined.get("Cell")
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{path} must define a class Cell(engine.nn.Module)")
    children = autograd.ones(3, width)
    with _blaming(path):
        cell = kind(width, dropout=dropout)  # type: ignore[call-arg]
        parent = cell(children, children)
    if not isinstance(parent, autograd.Tensor) or parent.shape != children.shape:
        got = parent.shape if isinstance(parent, autograd.Tensor) else type(parent).__name__
        raise InputError(
            f"{path}: the cell must return its inputs' shape {children.shape}, not {got}"
        )
    return cell
