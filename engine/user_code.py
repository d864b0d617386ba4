"""A person's own Python files. This is the only place where a file is ever executed."""

import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any

from engine import inputs, optional
from engine.errors import InputError, is_out_of_memory

_executed: set[str] = set()  # their paths, by which a traceback is known to pass through one


class UserCodeError(InputError):
    """An error in a person's own file. Its message says where."""


def _place(error: BaseException) -> str | None:
    """Return the last line of a person's file that the error passed through."""
    if isinstance(error, SyntaxError) and error.filename in _executed:
        return f"{error.filename}, line {error.lineno}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _executed]
    return f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else None


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Wrap a call of a person's code, so that an error in it becomes a `UserCodeError`.

    The message names the line. A call with the wrong arguments has no line, so it names `what`.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error) or isinstance(error, UserCodeError):
            raise
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise UserCodeError(f"{_place(error) or what}: {kind}{reason}") from error


@contextmanager
def _importing_from(folder: Path) -> Iterator[list[Path]]:
    """Let the block import from `folder`, and yield a list that ends up with the files imported.

    Their modules are then forgotten, since they may be edited, or share a name with others.
    """
    known = set(sys.modules)
    neighbours: list[Path] = []
    sys.path.append(str(folder))
    try:
        yield neighbours
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - known:
            package = name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            is_neighbour = file == folder / f"{name}.py" or file.is_relative_to(folder / package)
            if is_neighbour and package not in known:
                del sys.modules[name]
                neighbours.append(file)


def _digest(files: list[Path]) -> str:
    text = b"".join(file.read_bytes() for file in files)
    text = text.replace(b"\r\n", b"\n")  # so that it is the same on Windows
    return hashlib.sha256(text).hexdigest()[:16]


def execute(path: Path) -> tuple[dict[str, Any], str]:
    """Execute a file. Return its names, and a digest of it and the neighbours that it imports."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    try:
        return _execute(path)
    except UserCodeError as fault:
        cause = fault.__cause__
        lacks_torch = isinstance(cause, ModuleNotFoundError) and cause.name == "torch"
        if not lacks_torch:
            raise
    optional.require("torch")  # installs it, or says how to
    return _execute(path)


def _execute(path: Path) -> tuple[dict[str, Any], str]:
    name = f"user_code_{_digest([path])}"
    loader = SourceFileLoader(name, str(path))  # a traceback asks for one
    module = importlib.util.module_from_spec(ModuleSpec(name, loader))
    module.__file__ = str(path)
    sys.modules[name] = module  # where a dataclass looks for it
    _executed.add(str(path))
    with _importing_from(path.resolve().parent) as neighbours, blaming(str(path)):
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    files = [path, *sorted(neighbours)]
    for file in files:
        inputs.note(file)
    return vars(module), _digest(files)
