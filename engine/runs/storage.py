"""Files that are either whole or absent, and that say which format they are in."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from engine.errors import InputError

FORMAT = 1
_MAX_JSON_BYTES = 10**8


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
    """Turn whatever a malformed file makes a reader raise into one clear message."""
    try:
        yield
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        safetensors.SafetensorError,
    ) as error:
        if isinstance(error, InputError):
            raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


def write_json(path: Path, content: Mapping[str, Any], version: int = FORMAT) -> None:
    lines = [
        f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in {"format": version, **content}.items()
    ]
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_json(path: Path, known: int = FORMAT) -> dict[str, Any]:
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise InputError(f"{path} is damaged: it is over 100 MB")
    with damage_in(path):
        content: dict[str, Any] = json.loads(path.read_bytes())
        check_format(path, content.pop("format", None), known)
    return content


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], **facts: Any) -> None:
    metadata = {"treelens": json.dumps({"format": FORMAT, **facts})}
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with damage_in(path), safetensors.safe_open(path, "numpy") as file:
        facts = json.loads((file.metadata() or {}).get("treelens", "{}"))
        check_format(path, facts.pop("format", None))
        return {name: file.get_tensor(name) for name in file.keys()}, facts  # noqa: SIM118
