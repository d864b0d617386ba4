"""The inputs that a run trained on, kept as digests so that a test can tell which are not new."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from engine.errors import DamagedFile
from engine.runs import storage


def digest(of_input: Hashable) -> int:
    """Turn what `Source.input_of` gives into 8 bytes. Stored runs depend on how this is done."""
    hashed = hashlib.blake2b(json.dumps(of_input).encode(), digest_size=8)
    return int.from_bytes(hashed.digest(), "little", signed=True)


def save_seen(path: Path, digests: Iterable[int]) -> None:
    storage.write_tensors(path, {"inputs": np.array(sorted(digests), np.int64)})


def load_seen(path: Path) -> set[int]:
    with storage.mended_by("Delete it, and the training data is read again in its place"):
        tensors, _ = storage.read_tensors(path)
        if "inputs" not in tensors or tensors["inputs"].ndim != 1:
            raise DamagedFile(f"{path} is damaged: it holds no list of inputs")
    return set(tensors["inputs"].tolist())
