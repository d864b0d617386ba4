"""All the indexes of a pass in one array, so that they reach a device in one transfer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.trees.forest import Ints


class Indexes(NamedTuple):
    values: Any  # a numpy array or, once it is pinned, a torch tensor
    sizes: list[int]

    @classmethod
    def of(cls, parts: Sequence[Ints]) -> "Indexes":
        # With 64 bits, torch sorts them before it adds rows, which takes longer than the adding.
        return cls(np.concatenate(parts, dtype=np.int32), [len(part) for part in parts])

    def upload(self, like: AnyTensor) -> tuple[AnyTensor, ...]:
        """Give the parts as tensors on the device of `like`."""
        return backends.of(like).indexes(self.values, like).split(self.sizes)
