"""Files that are either whole or absent, and that say which format they are in."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from engine import inputs
from engine.errors import DamagedFile, FileInUse, InputError
from engine.runs import guard

FORMAT = 1
MAX_JSON_BYTES = 10**8
_NUMBER_TYPES = ("F16", "F32", "F64", "BOOL", "U8", "I8", "I16", "I32", "I64")
_SECONDS_TO_WAIT_FOR_A_READER = 2.0


def _once_unused(path: Path, action: Callable[[], object]) -> None:
    """On Windows a file cannot be replaced or removed while it is being read, so wait a little."""
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_A_READER
    while True:
        try:
            action()
            return
        except PermissionError as error:
            if time.monotonic() > deadline:
                reason = f"{error.strerror}; another program may have it open"
                raise FileInUse(error.errno, reason, str(path)) from error
        time.sleep(0.02)


def remove(path: Path) -> None:
    """Remove the file, if it is there."""
    _once_unused(path, lambda: path.unlink(missing_ok=True))


def write_output(path: Path, data: bytes) -> None:
    """Write an output whose path a person chose, unless that is an input or a run's own file."""
    guard.check_output(path)
    replace_file(path, data)


def replace_file(path: Path, data: bytes) -> None:
    """Write a file so that a crash leaves the old one whole. Links and modes are kept."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name}.part")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(data)
            return
        temporary.unlink(missing_ok=True)  # left by a crash
        with temporary.open("xb") as file:
            if target.exists():
                with suppress(OSError):  # a FAT stick has no modes
                    shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _once_unused(path, lambda: temporary.replace(target))
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise type(error)(error.errno, error.strerror, str(path)) from error


def check_format(path: Path, version: Any, known: int = FORMAT) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{path} was not written by Treelens: it has no format version")
    if version > known:
        raise InputError(
            f"{path} has format {version}, newer than this program's {known}; update Treelens"
        )


@contextmanager
def damage_in(path: Path) -> Iterator[None]:
    """Name the file in what a validator finds wrong with it. Any other error is a fault of ours."""
    try:
        yield
    except (msgspec.ValidationError, safetensors.SafetensorError, UnicodeEncodeError) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from None


@contextmanager
def mended_by(advice: str) -> Iterator[None]:
    """Add to the message about a damaged file what a person can do about it."""
    try:
        yield
    except DamagedFile as error:
        raise DamagedFile(f"{error}. {advice}") from error


def _read_object(path: Path, text: str | bytes, known: int) -> tuple[dict[str, Any], int]:
    """Return a JSON object whose format this program knows, and that format."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise DamagedFile(f"{path} is damaged: it holds no JSON object")
    version = content.pop("format", None)
    check_format(path, version, known)
    return content, version


def json_bytes(content: Mapping[str, Any], version: int) -> bytes:
    """Give each key one line, however long its value."""
    content = {"format": version, **content}
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    return text.encode()


def write_json(path: Path, content: Mapping[str, Any], version: int = FORMAT) -> None:
    replace_file(path, json_bytes(content, version))


def read_json(path: Path, known: int = FORMAT) -> dict[str, Any]:
    return read_versioned_json(path, known)[0]


def read_versioned_json(path: Path, known: int) -> tuple[dict[str, Any], int]:
    inputs.note(path)
    if path.stat().st_size > MAX_JSON_BYTES:
        raise DamagedFile(f"{path} is damaged or too large: the limit is 100 MB")
    return _read_object(path, path.read_bytes(), known)


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], **facts: Any) -> None:
    metadata = {"treelens": json.dumps({"format": FORMAT, **facts})}
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    replace_file(path, safetensors.numpy.save(arrays, metadata))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with damage_in(path), safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        facts, _ = _read_object(path, metadata.get("treelens", "{}"), FORMAT)
        tensors = {}
        for name in file.keys():  # noqa: SIM118  # it is not a dict
            kind = file.get_slice(name).get_dtype()
            if kind not in _NUMBER_TYPES:
                raise InputError(f"{name} is of type {kind}, which Treelens never writes")
            tensors[name] = file.get_tensor(name)
    return tensors, facts
