"""The plain layers."""

from typing import Any

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.nn.module import Module, generator, weights


def checked_ids(ids: Any, count: int, what: str) -> np.ndarray:
    """Return the ids as int64, checked to lie in 0 to `count` - 1. Indexing would accept -1."""
    ids = backends.to_numpy(ids)
    if ids.dtype.kind not in "iu":
        raise InputError(f"each {what} must be an integer, not {ids.dtype}")
    outside = (ids < 0) | (ids >= count)
    if outside.any():
        raise InputError(f"{what} {ids[outside][0]} is outside 0 to {count - 1}")
    return ids.astype(np.int64, copy=False)


def check_length(tokens: int, limit: int) -> None:
    if tokens > limit:
        raise InputError(f"{tokens:,} tokens are more than the {limit:,} that this model reads")


def _as_input(x: Any, weight: AnyTensor, width: int) -> AnyTensor:
    """Convert `x` to a tensor like `weight`, and check that it has `width` features."""
    if isinstance(x, np.ndarray | list):
        x = backends.of(weight).constant(np.asarray(x, float), weight)
    if tuple(x.shape[-1:]) != (width,):
        raise InputError(f"this layer takes {width} features, but got shape {tuple(x.shape)}")
    return x


class Linear(Module):
    """Computes x @ weight + bias, from (..., in_size) to (..., out_size)."""

    def __init__(self, in_size: int, out_size: int, bias: bool = True) -> None:
        # torch starts with smaller weights and random biases, which can stall `worlds`.
        self.weight = weights(in_size, out_size, std=in_size**-0.5)
        self.bias = weights(out_size) if bias else None

    def forward(self, x: AnyTensor) -> AnyTensor:
        x = _as_input(x, self.weight, self.weight.shape[0])
        return backends.of(x).linear(x, self.weight, self.bias)


class Embedding(Module):
    """Looks up a learned vector for each of `in_size` ids, from (...) to (..., embed_size)."""

    def __init__(self, in_size: int, embed_size: int, *, std: float = 1.0) -> None:
        self.weight = weights(in_size, embed_size, std=std)

    def lookup_tables(self) -> list[AnyTensor]:
        return [self.weight]

    def forward(self, ids: Any) -> AnyTensor:
        return backends.take_rows(self.weight, checked_ids(ids, len(self.weight), "id"))


class PositionalEmbedding(Module):
    """Gives a learned vector to each position. Of its input it reads only the length."""

    def __init__(self, n_timesteps: int, embed_size: int, *, std: float = 1.0) -> None:
        self.weight = weights(n_timesteps, embed_size, std=std)

    def lookup_tables(self) -> list[AnyTensor]:
        return [self.weight]

    def forward(self, ids: Any) -> AnyTensor:
        length = np.shape(ids)[-1]
        check_length(length, len(self.weight))
        return self.weight[:length]  # (time, embed_size), which broadcasts over the batch


class LayerNorm(Module):
    """Normalises each vector to mean 0 and variance 1, and applies a learned scale and shift."""

    def __init__(self, n_embed: int, eps: float = 1e-5) -> None:
        self.weight = weights(n_embed, mean=1.0)
        self.bias = weights(n_embed)
        self.eps = eps

    def forward(self, x: AnyTensor) -> AnyTensor:
        x = _as_input(x, self.weight, len(self.weight))
        return backends.of(x).layer_norm(x, self.weight, self.bias, self.eps)


class Dropout(Module):
    """In training, zeroes elements at random, and scales up the rest to keep the mean."""

    def __init__(self, drop_prob: float = 0.5) -> None:
        if not 0 <= drop_prob <= 1:
            raise InputError(f"dropout must be between 0 and 1, not {drop_prob}")
        self.drop_prob = drop_prob
        self.rng = generator().spawn(1)[0]

    @property
    def active(self) -> bool:
        return self.training and self.drop_prob > 0

    def forward(self, x: AnyTensor) -> AnyTensor:
        if not self.active:
            return x
        if self.drop_prob == 1:
            return x * 0
        return backends.of(x).dropout(x, self.drop_prob, self.rng)


class ReLU(Module):
    def forward(self, x: AnyTensor) -> AnyTensor:
        return x.relu()


class Tanh(Module):
    def forward(self, x: AnyTensor) -> AnyTensor:
        return x.tanh()


class Softmax(Module):
    def forward(self, x: AnyTensor, dim: int = -1) -> AnyTensor:
        return x.softmax(dim)


class FullyConnected(Module):
    """Applies the two-layer MLP of a transformer block."""

    def __init__(self, in_size: int, out_size: int, dropout_prob: float = 0) -> None:
        self.expand = Linear(in_size, 4 * in_size)
        self.contract = Linear(4 * in_size, out_size)
        self.dropout = Dropout(dropout_prob)

    def forward(self, x: AnyTensor) -> AnyTensor:
        hidden = self.expand(x).relu()  # (..., 4 * in_size)
        return self.dropout(self.contract(hidden))


class CrossEntropyLoss(Module):
    """Computes the mean of -log p(target), for logits (..., classes) and targets (...)."""

    def forward(self, logits: AnyTensor, targets: Any) -> AnyTensor:
        targets = checked_ids(targets, logits.shape[-1], "class")
        if targets.shape != tuple(logits.shape[:-1]):
            raise InputError(f"logits {tuple(logits.shape)} do not match classes {targets.shape}")
        ops = backends.of(logits)
        return ops.cross_entropy(logits, ops.constant(targets, logits))
