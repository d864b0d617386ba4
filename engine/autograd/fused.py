"""Whole layers as single operations, where that is quicker or more stable than their parts."""

import numpy as np

from engine.autograd.graph import Array, Result, joint_pullbacks
from engine.autograd.reductions import log_softmax


def _column_sums(rows: Array) -> Array:
    return np.ones(len(rows), rows.dtype) @ rows  # BLAS beats ndarray.sum several times over


def linear(x: Array, weight: Array, bias: Array | None = None) -> Result:
    shape = x.shape
    out_size = weight.shape[1]
    rows = x.reshape(-1, shape[-1])  # (N, in): one large product, not one for each batch entry
    y = rows @ weight  # (N, out)
    if bias is not None:
        y += bias
    return y.reshape(*shape[:-1], out_size), (
        lambda g: (g.reshape(-1, out_size) @ weight.T).reshape(shape),
        lambda g: rows.T @ g.reshape(-1, out_size),
        lambda g: _column_sums(g.reshape(-1, out_size)),
    )


def layer_norm(x: Array, weight: Array, bias: Array, *, eps: float) -> Result:
    shape = x.shape
    width = shape[-1]
    rows = x.reshape(-1, width)  # (N, C)
    mean = np.einsum("nc->n", rows)[:, None] / width  # (N, 1); einsum is quicker than mean
    normed = rows - mean
    variance = np.einsum("nc,nc->n", normed, normed)[:, None] / width
    inverse_std = (variance + eps) ** -0.5
    normed *= inverse_std
    y = normed * weight
    y += bias

    def pull_x(g: Array) -> Array:
        # Normalising ignores a shift or a stretch of x, so those two directions are taken out.
        grad = g.reshape(-1, width) * weight
        stretch = np.einsum("nc,nc->n", grad, normed)[:, None] / width
        shift = np.einsum("nc->n", grad)[:, None] / width
        grad -= shift
        grad -= normed * stretch
        grad *= inverse_std
        return grad.reshape(shape)

    return y.reshape(shape), (
        pull_x,
        lambda g: np.einsum("nc,nc->c", g.reshape(-1, width), normed),
        lambda g: _column_sums(g.reshape(-1, width)),
    )


def normalise_columns(x: Array, *, eps: float) -> Result:
    """Scale each column of (..., rows, columns) to a root mean square of one."""
    height = x.shape[-2]
    mean_square = np.einsum("...rc,...rc->...c", x, x)[..., None, :] / height  # (..., 1, columns)
    inverse_rms = (mean_square + eps) ** -0.5
    y = x * inverse_rms

    def pullback(g: Array) -> Array:
        stretch = np.einsum("...rc,...rc->...c", g, y)[..., None, :] / height
        grad = y * -stretch
        grad += g
        grad *= inverse_rms
        return grad

    return y, (pullback,)


def attention(q: Array, k: Array, v: Array, bias: Array) -> Result:
    """Compute softmax(q @ k.T / sqrt(d) + bias) @ v. A bias of -inf masks a key.

    `q`, `k` and `v` are (..., time, d), and `bias` broadcasts to (..., query, key).
    """
    scale = q.shape[-1] ** -0.5
    q = q * scale
    # Held as (..., key, query): numpy reduces over rows much faster than along them.
    weights = k @ q.mT
    weights += np.ascontiguousarray(bias.mT)

    # A softmax over the keys, in place. The limits give zeros to a query that sees no key.
    limits = np.finfo(weights.dtype)
    weights -= np.maximum(weights.max(-2, keepdims=True), limits.min)
    np.exp(weights, out=weights)
    sums = np.ones((1, weights.shape[-2]), weights.dtype) @ weights  # (..., 1, query)
    weights /= np.maximum(sums, limits.tiny)
    y = weights.mT @ v  # (..., query, d)

    def backward(g: Array) -> tuple[Array, ...]:
        grad_scores = v @ g.mT  # (..., key, query); so far, the gradient of the weights
        grad_scores -= np.einsum("...qd,...qd->...q", g, y)[..., None, :]
        grad_scores *= weights
        grad_q = (grad_scores.mT @ k) * scale
        grad_k = grad_scores @ q
        grad_v = weights @ g
        return grad_q, grad_k, grad_v, grad_scores.mT

    return y, joint_pullbacks(backward, 4)


def stick_breaking(scores: Array) -> Result:
    """Give each of (..., keys) the share sigmoid(score) of what the keys before it have left."""
    softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))  # -log(1 - sigmoid)
    weights = np.exp(scores - softplus.cumsum(-1))

    def pullback(g: Array) -> Array:
        # A score raises its own log-weight, and its softplus lowers that and all later ones.
        grad_logs = g * weights
        from_here_on = grad_logs[..., ::-1].cumsum(-1)[..., ::-1]
        return grad_logs - np.exp(scores - softplus) * from_here_on

    return weights, (pullback,)


def cross_entropy(logits: Array, *, targets: Array) -> Result:
    """Compute the mean of -log p(target), for logits (..., classes) and targets (...)."""
    shape = logits.shape
    log_probabilities, _ = log_softmax(logits.reshape(-1, shape[-1]), axis=-1)  # (N, classes)
    count = len(log_probabilities)
    at_targets = np.arange(count), targets.ravel()  # one entry of each row

    def pullback(g: Array) -> Array:
        grad = np.exp(log_probabilities)
        grad[at_targets] -= 1
        return (grad * (g / count)).reshape(shape)

    return -log_probabilities[at_targets].mean(), (pullback,)
