"""Whole layers as single operations, where that is quicker or more stable than their parts."""

import numpy as np

from engine.autograd.graph import Array, Result, jointly
from engine.autograd.reductions import log_softmax


def _column_sums(rows: Array) -> Array:
    return np.ones(len(rows), rows.dtype) @ rows  # BLAS beats ndarray.sum several times over


def linear(x: Array, weight: Array, bias: Array | None = None) -> Result:
    shape, width = x.shape, weight.shape[1]
    rows = x.reshape(-1, shape[-1])  # one large product, not one for each batch entry
    y = rows @ weight
    if bias is not None:
        y += bias
    return y.reshape(*shape[:-1], width), (
        lambda g: (g.reshape(-1, width) @ weight.T).reshape(shape),
        lambda g: rows.T @ g.reshape(-1, width),
        lambda g: _column_sums(g.reshape(-1, width)),
    )


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float) -> Result:
    shape, width = x.shape, x.shape[-1]
    rows = x.reshape(-1, width)
    unit = rows - (np.einsum("nc->n", rows) / width)[:, None]
    scale = (np.einsum("nc,nc->n", unit, unit)[:, None] / width + eps) ** -0.5
    unit *= scale
    y = unit * weight
    y += bias

    def pull_x(g: Array) -> Array:
        d = g.reshape(-1, width) * weight
        along_unit = np.einsum("nc,nc->n", d, unit)[:, None] / width
        d -= (np.einsum("nc->n", d) / width)[:, None]
        d -= unit * along_unit
        d *= scale
        return d.reshape(shape)

    return y.reshape(shape), (
        pull_x,
        lambda g: np.einsum("nc,nc->c", g.reshape(-1, width), unit),
        lambda g: _column_sums(g.reshape(-1, width)),
    )


def normalise_columns(x: Array, *, eps: float) -> Result:
    """Scale each column of (..., rows, columns) to a root mean square of one."""
    height = x.shape[-2]
    scale = (np.einsum("...rc,...rc->...c", x, x)[..., None, :] / height + eps) ** -0.5
    y = x * scale

    def pullback(g: Array) -> Array:
        d = y * (np.einsum("...rc,...rc->...c", g, y)[..., None, :] / -height)
        d += g
        d *= scale
        return d

    return y, (pullback,)


def attention(q: Array, k: Array, v: Array, bias: Array) -> Result:
    """softmax(q k' / sqrt(d) + bias) v. A bias of -inf hides a key."""
    scale = q.shape[-1] ** -0.5
    q = q * scale
    # Held as (key, query): numpy reduces over rows much faster than along them.
    weights = k @ q.mT
    weights += np.ascontiguousarray(bias.mT)
    limits = np.finfo(weights.dtype)
    weights -= np.maximum(weights.max(-2, keepdims=True), limits.min)
    np.exp(weights, out=weights)
    sums = np.ones((1, weights.shape[-2]), weights.dtype) @ weights
    weights /= np.maximum(sums, limits.tiny)  # a query that sees no key gets zeros
    y = weights.mT @ v

    def backward(g: Array) -> tuple[Array, ...]:
        scores = v @ g.mT
        scores -= np.einsum("...qd,...qd->...q", g, y)[..., None, :]
        scores *= weights
        return (scores.mT @ k) * scale, scores @ q, weights @ g, scores.mT

    return y, jointly(backward, 4)


def cross_entropy(logits: Array, *, targets: Array) -> Result:
    shape = logits.shape
    log_odds, _ = log_softmax(logits.reshape(-1, shape[-1]), axis=-1)
    chosen = np.arange(len(log_odds)), targets.ravel()

    def pullback(g: Array) -> Array:
        d = np.exp(log_odds)
        d[chosen] -= 1
        return (d * (g / len(d))).reshape(shape)

    return -log_odds[chosen].mean(), (pullback,)
