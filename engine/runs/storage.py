"""Files that are either whole or absent, and that say which format they are in."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from engine.errors import InputError

FORMAT = 1
_MAX_JSON_BYTES = 10**8
_NUMBER_TYPES = ("F16", "F32", "F64", "I32", "I64")


def write_atomically(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{path.name}.part")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if temporary.is_file():
            temporary.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error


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
    except (msgspec.ValidationError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from None


def _read_object(path: Path, text: str | bytes, known: int) -> dict[str, Any]:
    """A JSON object whose format this program knows."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object")
    check_format(path, content.pop("format", None), known)
    return content


def write_json(path: Path, content: Mapping[str, Any], version: int = FORMAT) -> None:
    lines = [
        f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in {"format": version, **content}.items()
    ]
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_json(path: Path, known: int = FORMAT) -> dict[str, Any]:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise InputError(f"{path} is damaged: it is over 100 MB")
    return _read_object(path, path.read_bytes(), known)


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], **facts: Any) -> None:
    metadata = {"treelens": json.dumps({"format": FORMAT, **facts})}
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with damage_in(path), safetensors.safe_open(path, "numpy") as file:
        facts = _read_object(path, (file.metadata() or {}).get("treelens", "{}"), FORMAT)
        for name in file.keys():  # noqa: SIM118
            if (kind := file.get_slice(name).get_dtype()) not in _NUMBER_TYPES:
                raise InputError(
                    f"{name} holds numbers of type {kind}, which Treelens never writes"
                )
        return {name: file.get_tensor(name) for name in file.keys()}, facts  # noqa: SIM118
