"""The parts that a token passes in a transformer, in the textbooks' notation.

Each part names its site, which has its real numbers. It can also be worked out a second time, in
numpy, from the weights and the parts that it reads, so that the two can be compared.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from engine.backends import to_numpy
from engine.models.sites import Site
from engine.trees.forest import Ints

ATTENTION = "attention"
FEED_FORWARD = "feed_forward"
BRANCH_OUTPUTS = {ATTENTION: Site.ATTENTION_OUTPUT, FEED_FORWARD: Site.FEED_OUTPUT}

_erf = np.vectorize(math.erf)
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "": lambda z: z,
    "ReLU": lambda z: np.maximum(z, 0),
    "GELU": lambda z: z * (1 + _erf(z / math.sqrt(2))) / 2,
    "GELU by tanh": lambda z: z * (1 + np.tanh((2 / math.pi) ** 0.5 * (z + 0.044715 * z**3))) / 2,
}

Place = tuple[Site, int]  # a site, and its layer


class Token(NamedTuple):
    """What the forward pass had at one position, by the symbols of one stage's parts."""

    position: int
    own: Mapping[str, np.ndarray]  # (width,); the attention weights are (heads, keys)
    everyone: Mapping[str, np.ndarray]  # (positions, width), of the parts that others look at
    is_hidden: np.ndarray  # (keys,): its row of the mask
    ids: Ints  # (positions,)
    counters: np.ndarray | None  # (positions, heads)


class Worked(NamedTuple):
    """A part's value, and its arithmetic for one unit, with {} for each of the operands."""

    value: np.ndarray
    arithmetic: str = ""
    operands: tuple[Any, ...] = ()  # each broadcasts to the value


class Part(NamedTuple):
    symbol: str
    name: str
    formula: str  # what the symbol equals
    place: Place
    sources: tuple[str, ...] = ()  # the symbols of the parts that it reads
    redo: Callable[[Token], Worked] | None = None  # None if it comes from outside its stage
    branch: str = ""  # ATTENTION or FEED_FORWARD, or empty on the residual stream
    is_looked_at: bool = False  # by the other tokens, as a key or a value is
    is_sum: bool = False


class Readout(NamedTuple):
    """Whose vectors the answer is made from."""

    note: str
    reads: Callable[[Token], bool]


LAST_TOKEN = Readout(
    "the answer is made from the last token's vector",
    lambda token: token.position == len(token.ids) - 1,
)


class Stage(NamedTuple):
    """The embedding, one block, or what follows the last block."""

    title: str
    note: str
    parts: list[Part]  # each after those that it reads
    layer: int | None = None  # of a block
    readout: Readout | None = None  # of the last stage


class Affine(NamedTuple):
    """Maps x to x @ weight + bias."""

    weight: Any
    bias: Any = None


class BlockWeights(NamedTuple):
    """Those of the usual block. A norm has a `weight`, a `bias` and an `eps`."""

    heads: int
    attention_norm: Any
    query: Affine
    key: Affine
    value: Affine
    join: Affine
    feed_norm: Any
    expand: Affine
    activation: str  # a key of ACTIVATIONS
    contract: Affine
    position_bias: Callable[[Token], np.ndarray] | None = None  # gives (heads, keys)


def affine(layer: Any) -> Affine:
    return Affine(layer.weight, layer.bias)


def linear(
    symbol: str,
    name: str,
    place: Place,
    sources: tuple[str, ...],
    subscript: str,
    weights: Affine,
    branch: str,
    activation: str = "",
) -> Part:
    """Make the part that is activation(W·x + b), where x is the sources side by side."""
    x = sources[0] if len(sources) == 1 else f"[{', '.join(sources)}]"
    formula, arithmetic = f"W{subscript}·{x}", "Σ weight × input"
    if weights.bias is not None:
        formula, arithmetic = f"{formula} + b", "{} + {}"
    if function := activation.partition(" ")[0]:
        formula, arithmetic = f"{function}({formula})", f"{function}({arithmetic})"

    def redo(token: Token) -> Worked:
        weighted = np.concatenate([token.own[each] for each in sources]) @ to_numpy(weights.weight)
        bias = 0.0 if weights.bias is None else to_numpy(weights.bias)
        return Worked(ACTIVATIONS[activation](weighted + bias), arithmetic, (weighted, bias))

    return Part(symbol, name, formula, place, sources, redo, branch)


def layer_norm(symbol: str, place: Place, source: str, norm: Any, branch: str = "") -> Part:
    def redo(token: Token) -> Worked:
        x = token.own[source].astype(float)
        mean, spread = x.mean(), np.sqrt(x.var() + norm.eps)
        gain, bias = to_numpy(norm.weight), to_numpy(norm.bias)
        value = (x - mean) / spread * gain + bias
        return Worked(value, "({} − {}) / {} × {} + {}", (x, mean, spread, gain, bias))

    formula = f"LayerNorm({source}) = ({source} − μ) / σ × γ + β"
    return Part(symbol, "norm", formula, place, (source,), redo, branch)


def total(symbol: str, place: Place, first: str, second: str) -> Part:
    def redo(token: Token) -> Worked:
        a, b = token.own[first], token.own[second]
        return Worked(a + b, "{} + {}", (a, b))

    return Part(symbol, "sum", f"{first} + {second}", place, (first, second), redo, is_sum=True)


def _weighted_values(layer: int) -> Part:
    def redo(token: Token) -> Worked:
        weights, values = token.own["α"], token.everyone["v"]  # (heads, keys), (keys, width)
        by_head = values.reshape(len(values), len(weights), -1)
        return Worked(np.einsum("hk,khd->hd", weights, by_head).ravel(), "Σ weight × value")

    formula = "Σⱼ αⱼ·vⱼ in each head, side by side"
    return Part("z", "heads", formula, (Site.HEADS, layer), ("α", "v"), redo, ATTENTION)


def _softmax_weights(layer: int, w: BlockWeights) -> Part:
    def redo(token: Token) -> Worked:
        q = token.own["q"].reshape(w.heads, -1)
        keys = token.everyone["k"].reshape(-1, *q.shape)
        match = np.einsum("hd,khd->hk", q, keys).astype(float) / math.sqrt(q.shape[1])
        terms = [np.where(token.is_hidden, -np.inf, match)]
        if w.position_bias:
            terms.append(w.position_bias(token))
        scores = np.sum(np.broadcast_arrays(*terms), 0)
        log_sums = np.logaddexp.reduce(scores, 1, keepdims=True)
        with np.errstate(over="ignore"):  # the sums are only shown
            sums = np.exp(log_sums)
        arithmetic = "exp({} + {}) / {}" if w.position_bias else "exp({}) / {}"
        return Worked(np.exp(scores - log_sums), arithmetic, (*terms, sums))

    formula = f"softmax(q·Kᵀ / √d{' + position' if w.position_bias else ''})"
    return Part("α", "weights", formula, (Site.ATTENTION, layer), ("q", "k"), redo, ATTENTION)


def _attention(layer: int, source: str, w: BlockWeights) -> list[Part]:
    def projection(symbol: str, name: str, site: Site, weights: Affine) -> Part:
        part = linear(symbol, name, (site, layer), (source,), symbol, weights, ATTENTION)
        return part._replace(is_looked_at=symbol != "q")

    return [
        projection("q", "query", Site.QUERIES, w.query),
        projection("k", "key", Site.KEYS, w.key),
        projection("v", "value", Site.VALUES, w.value),
        _softmax_weights(layer, w),
        _weighted_values(layer),
        linear("a", "joined", (Site.ATTENTION_OUTPUT, layer), ("z",), "o", w.join, ATTENTION),
    ]


def _feed_forward(layer: int, source: str, w: BlockWeights) -> list[Part]:
    hidden, output = (Site.HIDDEN, layer), (Site.FEED_OUTPUT, layer)
    return [
        linear("u", "hidden", hidden, (source,), "₁", w.expand, FEED_FORWARD, w.activation),
        linear("f", "output", output, ("u",), "₂", w.contract, FEED_FORWARD),
    ]


def incoming(layer: int) -> Part:
    origin = f"what block {layer} left" if layer else "the embedding"
    return Part("x", "stream", origin, (Site.STATES, layer))


def norms_first(layer: int, w: BlockWeights, note: str = "") -> Stage:
    """Describe a block as GPT-2 has it: each branch reads a normalised copy of the stream."""
    parts = [
        incoming(layer),
        layer_norm("h", (Site.ATTENTION_NORM, layer), "x", w.attention_norm, ATTENTION),
        *_attention(layer, "h", w),
        total("x′", (Site.ATTENTION_SUM, layer), "x", "a"),
        layer_norm("h′", (Site.FEED_NORM, layer), "x′", w.feed_norm, FEED_FORWARD),
        *_feed_forward(layer, "h′", w),
        total("x″", (Site.FEED_SUM, layer), "x′", "f"),
    ]
    return Stage(f"Block {layer + 1}", note, parts, layer)


def norms_last(layer: int, w: BlockWeights) -> Stage:
    """Describe a block as BERT has it: the stream itself is normalised after each sum."""
    parts = [
        incoming(layer),
        *_attention(layer, "x", w),
        total("s", (Site.ATTENTION_SUM, layer), "x", "a"),
        layer_norm("x′", (Site.ATTENTION_NORM, layer), "s", w.attention_norm),
        *_feed_forward(layer, "x′", w),
        total("s′", (Site.FEED_SUM, layer), "x′", "f"),
        layer_norm("x″", (Site.FEED_NORM, layer), "s′", w.feed_norm),
    ]
    return Stage(f"Block {layer + 1}", "each norm comes after its sum", parts, layer)


def embedding(has_position: bool) -> Stage:
    """Describe how a token becomes a vector. A position has one too, or else biases attention."""
    word = "the token's own learned vector"
    if not has_position:
        note = "no vector for the place: that is added to each head's scores"
        return Stage("Embedding", note, [Part("x", "token", word, (Site.STATES, 0))])
    parts = [
        Part("e", "token", word, (Site.EMBEDDING, 0)),
        Part("p", "position", "the learned vector of its place", (Site.POSITION, 0)),
        total("x", (Site.STATES, 0), "e", "p"),
    ]
    return Stage("Embedding", "", parts)


def output(last: Place, readout: Readout, norm: Any = None, normed: Place | None = None) -> Stage:
    """Describe what follows the last block."""
    parts = [Part("x", "stream", "what the last block left", last)]
    if normed:
        parts.append(layer_norm("y", normed, "x", norm))
    return Stage("Output", readout.note, parts, readout=readout)
