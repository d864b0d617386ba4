"""The parts of the block of `feedback`, for its picture. It has gates in place of a plain sum."""

from typing import Any

import numpy as np

from engine.models.sites import Site
from engine.models.worked import block
from engine.models.worked.block import (
    ATTENTION,
    FEED_FORWARD,
    Affine,
    Part,
    Stage,
    Token,
    Worked,
    affine,
)


def _sigmoid(z: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(z / 2)


def _weights(encoder: Any, bias_gain: float) -> Part:
    def redo(token: Token) -> Worked:
        assert token.counters is not None
        at, to_key, offsets = token.position, encoder.key.numpy(), encoder.offsets.numpy()
        q = token.own["q"].reshape(to_key.shape[:2])  # (heads, key width)
        match = np.einsum("hd,hdw,kw->hk", q, to_key, token.everyone["x′"]) / np.sqrt(q.shape[1])
        counts = token.counters.cumsum(0)  # (keys, heads)
        distances = np.clip(at - 1 - np.arange(len(counts)), 0, len(offsets) - 1)
        scores = match + (offsets[distances] - np.abs(counts[at] - counts)).T * bias_gain
        scores = np.where(token.is_hidden, -np.inf, scores.astype(float))
        spent = np.logaddexp(0, scores)  # -log(1 - σ(score))
        left_over = np.exp(spent.cumsum(1) - spent.sum(1, keepdims=True))
        return Worked(_sigmoid(scores) * left_over, "σ({}) × {}", (scores, left_over))

    formula = "σ(q·Kᵀ / √d + position) × what nearer tokens left"
    return Part("α", "weights", formula, (Site.ATTENTION, 0), ("q",), redo, ATTENTION)


def _weighted_states() -> Part:
    def redo(token: Token) -> Worked:
        return Worked((token.own["α"] @ token.everyone["x′"]).ravel(), "Σ weight × state")

    formula = "Σⱼ αⱼ·x′ⱼ in each head, side by side"
    return Part("z", "heads", formula, (Site.HEADS, 0), ("α",), redo, ATTENTION)


def _joined() -> Part:
    def redo(token: Token) -> Worked:
        return Worked(token.own["z"])

    place = Site.ATTENTION_OUTPUT, 0
    return Part("a", "joined", "z, with no matrix", place, ("z",), redo, ATTENTION)


def _gated_sum(to_gates: Affine) -> Part:
    def redo(token: Token) -> Worked:
        x, f = token.own["x"], token.own["f"]
        gates = _sigmoid(token.own["u"] @ to_gates.weight + to_gates.bias)
        kept = (gates * np.concatenate([x, token.own["a"]])).reshape(-1, len(x))
        return Worked(kept.sum(0) + f, "{} + {} + {}", (kept[0], kept[1:].sum(0), f))

    formula = "g₀·x + Σ gₕ·aₕ + f, where g is σ(Wg·u + b)"
    return Part("s", "gated", formula, (Site.FEED_SUM, 0), ("x", "a", "f"), redo, is_sum=True)


def stages(encoder: Any, bias_gain: float) -> list[Stage]:
    width = encoder.width
    weight, bias = encoder.output.weight.numpy(), encoder.output.bias.numpy()
    to_gates = Affine(weight[:, :-width], bias[:-width])
    to_output = Affine(weight[:, -width:], bias[-width:])
    to_query, to_hidden = affine(encoder.query), affine(encoder.hidden)
    parts = [
        block.incoming(0),
        block.linear("q", "query", (Site.QUERIES, 0), ("x",), "q", to_query, ATTENTION),
        _weights(encoder, bias_gain),
        _weighted_states(),
        _joined(),
        block.linear(
            "u", "hidden", (Site.HIDDEN, 0), ("x", "a"), "₁", to_hidden, FEED_FORWARD, "ReLU"
        ),
        block.linear("f", "output", (Site.FEED_OUTPUT, 0), ("u",), "₂", to_output, FEED_FORWARD),
        _gated_sum(to_gates),
        block.layer_norm("x′", (Site.STATES, 1), "s", encoder.norm)._replace(is_looked_at=True),
    ]
    return [
        block.embedding(has_position=False),
        Stage("Block 1", "keys and values are the earlier tokens' finished x′", parts, 0),
        block.output((Site.STATES, 1), block.LAST_TOKEN),
    ]
