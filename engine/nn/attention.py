"""Self-attention and the transformer block (Vaswani et al., 2017)."""

from typing import Any, NamedTuple

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.nn.layers import Dropout, FullyConnected, LayerNorm, Linear, check_length
from engine.nn.module import Module


class Stages(NamedTuple):
    """One layer's attention, each part (batch, heads, query, key) or broadcast to that."""

    scores: AnyTensor
    hidden: np.ndarray
    weights: AnyTensor


class MultiHeadSelfAttention(Module):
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
        self.n_heads, self.n_timesteps, self.causal = n_heads, n_timesteps, causal
        self.query, self.key, self.value = (Linear(in_size, in_size, bias=False) for _ in range(3))
        self.output = Linear(in_size, out_size)
        self.dropout = Dropout(dropout_prob)

    def forward(
        self, x: AnyTensor, padding_mask: Any = None, *, return_weights: bool = False
    ) -> Any:
        """`x` is (batch, time, in_size); `padding_mask` is (batch, time), true at padding."""
        hidden = None
        if padding_mask is not None:
            hidden = backends.to_numpy(padding_mask).astype(bool)[:, None, None, :]
        y, stages = self.attend(x, hidden, inspect=return_weights)
        return (y, stages.weights) if stages and return_weights else y

    def attend(
        self,
        x: AnyTensor,
        hidden: np.ndarray | None = None,
        bias: AnyTensor = None,
        head_scales: np.ndarray | None = None,
        inspect: bool = False,
    ) -> tuple[AnyTensor, Stages | None]:
        """With any mask, a bias on the scores, and a factor on each head's result."""
        if x.ndim != 3:
            raise InputError(f"attention takes (batch, time, features), not {tuple(x.shape)}")
        ops, (batch, time, width) = backends.of(x), x.shape
        check_length(time, self.n_timesteps)
        q, k, v = (
            layer(x).reshape(batch, time, self.n_heads, -1).transpose(1, 2)  # (B, heads, T, d)
            for layer in (self.query, self.key, self.value)
        )
        hidden = np.zeros((1, 1, 1, time), bool) if hidden is None else hidden
        if self.causal:
            hidden = hidden | ~np.tri(time, dtype=bool)
        stages = None
        if inspect or self.dropout.active:
            scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
            scores = scores if bias is None else scores + bias
            mask = ops.constant(hidden, x)
            # A finite fill and a second mask give zeros, not NaN, where every key is hidden.
            weights = scores.masked_fill(mask, -1e30).softmax(-1).masked_fill(mask, 0.0)
            stages, y = Stages(scores, hidden, weights), self.dropout(weights) @ v
        else:
            barred = ops.constant(np.where(hidden, -np.inf, 0.0), x)
            y = ops.attention(q, k, v, barred if bias is None else barred + bias)
        if head_scales is not None:
            y = y * ops.constant(head_scales[:, None, None], x)
        return self.dropout(self.output(y.transpose(1, 2).reshape(batch, time, width))), stages


class Block(Module):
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
        self.attention_norm, self.feed_norm = LayerNorm(in_size), LayerNorm(in_size)
        self.attention = MultiHeadSelfAttention(
            in_size, in_size, n_heads, n_timesteps, dropout_prob, causal=causal
        )
        self.feed = FullyConnected(in_size, out_size, dropout_prob)
        self.projection = Linear(in_size, out_size, bias=False) if in_size != out_size else None

    def forward(
        self, x: AnyTensor, padding_mask: Any = None, *, return_weights: bool = False
    ) -> Any:
        y = self.attention(self.attention_norm(x), padding_mask, return_weights=return_weights)
        return (self.feed_forward(x + y[0]), y[1]) if return_weights else self.feed_forward(x + y)

    def feed_forward(self, x: AnyTensor) -> AnyTensor:
        residual = x if self.projection is None else self.projection(x)
        return residual + self.feed(self.feed_norm(x))
