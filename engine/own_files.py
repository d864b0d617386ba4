"""A person's own Python files. This is the only place where a file is ever executed."""

import hashlib
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import InputError, is_out_of_memory

_executed: set[str] = set()  # their paths, by which a traceback is known to pass through one


class OwnFault(InputError):
    """An error in such a file, which says where."""


def _place(error: BaseException) -> str | None:
    """The last line of a person's file that the error passed through."""
    if isinstance(error, SyntaxError) and error.filename in _executed:
        return f"{error.filename}, line {error.lineno}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _executed]
    return f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else None


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Round a call of a person's code: a fault becomes an InputError, with its line if it has one.

    A call with the wrong arguments has none, so it is put down to `what`.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error) or isinstance(error, OwnFault):
            raise
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise OwnFault(f"{_place(error) or what}: {kind}{reason}") from error


def execute(path: Path) -> tuple[dict[str, Any], str]:
    """The names that the file defines, and a digest of its text. It may import its neighbours."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    source = path.read_bytes().replace(b"\r\n", b"\n")  # so that every system has one digest
    digest = hashlib.sha256(source).hexdigest()[:16]
    module = types.ModuleType(f"own_code_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where a dataclass looks for it
    _executed.add(str(path))
    folder = str(path.resolve().parent)
    sys.path.append(folder)
    try:
        with blaming(str(path)):
            exec(compile(source, str(path), "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    return vars(module), digest
