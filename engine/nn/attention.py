"""Self-attention and the transformer block (Vaswani et al., 2017)."""

from typing import Any, NamedTuple

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.nn.layers import Dropout, FullyConnected, LayerNorm, Linear, check_length
from engine.nn.module import Module


class Maps(NamedTuple):
    """One layer's attention, each part (batch, heads, query, key) or broadcast to that."""

    scores: AnyTensor
    mask: np.ndarray  # true where a query may not see a key
    weights: AnyTensor


def _key_mask(padding_mask: Any, x: AnyTensor) -> np.ndarray:
    """Reshape a (batch, time) mask to (batch, 1, 1, key). One row may serve the whole batch."""
    is_padding = backends.to_numpy(padding_mask).astype(bool)
    batch_and_time = tuple(x.shape[:2])
    if is_padding.shape not in (batch_and_time, (1, *batch_and_time[1:])):
        raise InputError(
            f"padding_mask must be (batch, time) = {batch_and_time}, not {is_padding.shape}"
        )
    return is_padding[:, None, None, :]


class MultiHeadSelfAttention(Module):
    """Each token takes a weighted mean of the tokens' values. If `causal`, it sees no later one."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        n_heads: int,
        n_timesteps: int,
        dropout_prob: float = 0,
        *,
        causal: bool = True,
    ) -> None:
        if n_heads < 1 or in_size % n_heads:
            raise InputError(f"{n_heads} heads do not divide a width of {in_size}")
        self.n_heads = n_heads
        self.n_timesteps = n_timesteps
        self.causal = causal
        self.query = Linear(in_size, in_size, bias=False)
        self.key = Linear(in_size, in_size, bias=False)
        self.value = Linear(in_size, in_size, bias=False)
        self.output = Linear(in_size, out_size)
        self.dropout = Dropout(dropout_prob)

    def forward(
        self, x: AnyTensor, padding_mask: Any = None, *, return_weights: bool = False
    ) -> Any:
        """Attend over (batch, time, in_size). `padding_mask` is (batch, time), true at padding."""
        mask = None if padding_mask is None else _key_mask(padding_mask, x)
        q, k, v = self.project(x)
        heads, maps = self.attend(q, k, v, mask, return_maps=return_weights)
        y = self.mix(heads)
        return (y, maps.weights) if maps else y

    def project(self, x: AnyTensor) -> list[AnyTensor]:
        """Compute the queries, the keys and the values, each (batch, heads, time, head width)."""
        if x.ndim != 3:
            raise InputError(f"attention takes (batch, time, features), not {tuple(x.shape)}")
        check_length(x.shape[1], self.n_timesteps)
        return [self._split_heads(linear(x)) for linear in (self.query, self.key, self.value)]

    def attend(
        self,
        q: AnyTensor,
        k: AnyTensor,
        v: AnyTensor,
        mask: np.ndarray | None = None,
        bias: AnyTensor = None,
        return_maps: bool = False,
    ) -> tuple[AnyTensor, Maps | None]:
        """Compute each head's result, (batch, heads, time, head width), and if asked the maps.

        `mask` is as in `Maps`, and `bias` is added to the scores.
        """
        ops = backends.of(q)
        time = q.shape[2]
        if mask is None:
            mask = np.zeros((1, 1, 1, time), bool)
        if self.causal:
            is_future = ~np.tri(time, dtype=bool)  # (query, key)
            mask = mask | is_future

        if not (return_maps or self.dropout.active):  # the same as below, as one quick operation
            mask_and_bias = ops.constant(np.where(mask, -np.inf, 0.0), q)
            if bias is not None:
                mask_and_bias = mask_and_bias + bias
            return ops.attention(q, k, v, mask_and_bias), None

        scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5  # (batch, heads, query, key)
        if bias is not None:
            scores = scores + bias
        is_masked = ops.constant(mask, q)
        # A finite fill and a second one give zeros, not NaN, where every key is masked.
        weights = scores.masked_fill(is_masked, -1e30).softmax(-1)
        weights = weights.masked_fill(is_masked, 0.0)
        heads = self.dropout(weights) @ v
        maps = Maps(scores, mask, weights) if return_maps else None
        return heads, maps

    def _split_heads(self, x: AnyTensor) -> AnyTensor:
        """Split (batch, time, width) into (batch, heads, time, head width)."""
        batch, time, _ = x.shape
        return x.reshape(batch, time, self.n_heads, -1).transpose(1, 2)

    def mix(self, heads: AnyTensor) -> AnyTensor:
        """Mix the heads, (batch, heads, time, head width), into (batch, time, out_size)."""
        batch, n_heads, time, head_width = heads.shape
        side_by_side = heads.transpose(1, 2).reshape(batch, time, n_heads * head_width)
        return self.dropout(self.output(side_by_side))


class Block(Module):
    """Applies attention and then an MLP, each after a LayerNorm and with a residual connection."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        n_heads: int,
        n_timesteps: int,
        dropout_prob: float = 0,
        *,
        causal: bool = True,
    ) -> None:
        self.attention_norm = LayerNorm(in_size)
        self.feed_norm = LayerNorm(in_size)
        self.attention = MultiHeadSelfAttention(
            in_size, in_size, n_heads, n_timesteps, dropout_prob, causal=causal
        )
        self.feed = FullyConnected(in_size, out_size, dropout_prob)
        self.projection = Linear(in_size, out_size, bias=False) if in_size != out_size else None

    def forward(
        self, x: AnyTensor, padding_mask: Any = None, *, return_weights: bool = False
    ) -> Any:
        normed = self.attention_norm(x)
        if return_weights:
            y, weights = self.attention(normed, padding_mask, return_weights=True)
            return self.feed_forward(x + y), weights
        return self.feed_forward(x + self.attention(normed, padding_mask))

    def feed_forward(self, x: AnyTensor) -> AnyTensor:
        residual = x if self.projection is None else self.projection(x)
        return residual + self.feed(self.feed_norm(x))
