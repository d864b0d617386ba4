"""A transformer's attention on one side of a question.

At 1,000 tokens the maps of all the layers take over half a gigabyte. So they are summed up as the
forward pass makes them, and of a long input only one layer is kept whole.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.analysis.controls import by_distance_alone
from engine.analysis.extents import subtree_extents
from engine.analysis.words import by_word, word_positions
from engine.inference.edits import ablated_heads
from engine.inference.model import Model
from engine.inference.trace import LayerMaps, Side, Trace
from engine.inference.verdict import Verdict, ask
from engine.trees.forest import Ints
from engine.trees.tree import Tree

MOST_KEPT_WEIGHTS = 5_000_000  # if all the layers have more, only one is kept
_THUMBNAIL_CELLS = 64  # along each edge


class Outline(NamedTuple):
    """A subtree's positions."""

    start: int
    size: int
    spare: int  # how many more positions its parent has


@dataclass(frozen=True, eq=False)
class AttentionTrace:
    model: Model
    side: Side
    tree: Tree | None  # the typed parse
    extents: Ints  # (positions, 2): the start and stop of the subtree that each belongs to
    outlines: list[Outline]
    arcs: list[tuple[int, int]]  # of a dependency tree: each word's position, and its head word's
    maps: dict[int, LayerMaps]  # by layer: all of them, or only the one that was asked for
    thumbnails: np.ndarray  # (layers, heads, rows, columns): the largest weight in each block
    typical_score: float  # few scores are larger, either side of zero
    heads_off: frozenset[tuple[int, int]]
    subtree_scores: np.ndarray | None  # (layers, heads): the weight inside subtrees, or on arcs
    uniform_score: float  # the same for attention that is spread evenly
    verdict: Verdict
    unedited_verdict: Verdict


def _outlines(side: Side, tree: Tree, extents: Ints) -> list[Outline]:
    """Of every subtree but the whole, if it has a meaning or the model reads a bracket of it."""
    is_whole = side.model.task.notation.is_whole
    read = set(side.nodes.tolist())
    starts = extents[:, 0].tolist()
    sizes = (extents[:, 1] - extents[:, 0]).tolist()
    return [
        Outline(starts[node], sizes[node], sizes[tree.parents[node]] - sizes[node])
        for node in tree.inner[:-1]
        if node in read or is_whole(tree, node)
    ]


def subtree_shares(tree: Tree, nodes: Ints, extents: Ints) -> np.ndarray | None:
    """(query, key): times a head's weights and summed, it gives that head's subtree score.

    A bracket belongs to its own subtree and a word to its parent's. The root holds every token,
    so its queries prove nothing and are left out.
    """
    is_word = np.array(tree.first)[nodes] == nodes
    owners = np.where(is_word, np.array(tree.parents)[nodes], nodes)  # (query,)
    is_counted = (owners != tree.root) & (owners >= 0)
    if not is_counted.any():
        return None
    keys = np.arange(len(nodes))
    starts = extents[owners, :1]  # (query, 1)
    stops = extents[owners, 1:]
    is_inside = (starts <= keys) & (keys < stops)  # (query, key)
    return (is_inside & is_counted[:, None]) / np.float32(is_counted.sum())


def _arcs(side: Side) -> list[tuple[int, int]]:
    if not side.syntax or not side.syntax.is_dependency:
        return []
    positions = word_positions(side).tolist()
    heads = enumerate(side.syntax.parents)
    arcs = [(positions[word], positions[head]) for word, head in heads if head >= 0]
    return [arc for arc in arcs if -1 not in arc]


def arc_shares(arcs: list[tuple[int, int]], positions: int) -> np.ndarray:
    """As `subtree_shares`, for the weight that a word gives to its head word."""
    shares = np.zeros((positions, positions), np.float32)
    for word, head_word in arcs:
        shares[word, head_word] = 1 / len(arcs)
    return shares


def distance_score(trace: AttentionTrace, weights: np.ndarray) -> float:
    """Return the subtree score that a head's liking for near or far tokens would earn."""
    side = trace.side
    assert trace.tree
    if trace.arcs:
        shares: np.ndarray | None = arc_shares(trace.arcs, len(side))
    else:
        shares = subtree_shares(trace.tree, side.nodes, subtree_extents(side))
    return float((by_distance_alone(weights) * shares).sum())


def at_temperature(verdict: Verdict, temperature: float) -> dict[str, float]:
    """Return the probabilities that a sample is drawn from: softmax(logits / temperature)."""
    if temperature == 1:  # a pretrained model lists only its likeliest, which must not be scaled up
        return verdict.probabilities
    probabilities = np.array(list(verdict.probabilities.values()))
    powers = (probabilities / probabilities.max()) ** (1 / temperature)
    return dict(zip(verdict.probabilities, (powers / powers.sum()).tolist(), strict=True))


def _thumbnails(weights: np.ndarray) -> np.ndarray:
    """(heads, query, key) -> (heads, rows, columns)"""
    tokens = weights.shape[-1]
    block_starts = np.arange(0, tokens, math.ceil(tokens / _THUMBNAIL_CELLS))
    rows = np.maximum.reduceat(weights, block_starts, axis=1)
    return np.maximum.reduceat(rows, block_starts, axis=2)


def trace_attention(
    trace: Trace, index: int, layer: int = 0, words: bool = False
) -> AttentionTrace:
    """`layer` is the one whose maps are kept, however long the input."""
    side = by_word(trace.sides[index]) if words else trace.sides[index]
    encoder = trace.model.network.encoder
    keeps_all = encoder.attention_layers * encoder.heads * len(side) ** 2 <= MOST_KEPT_WEIGHTS
    tree = side.typed_parse
    node_extents = subtree_extents(side)
    shares = subtree_shares(tree, side.nodes, node_extents) if tree else None
    if arcs := _arcs(side):
        shares = arc_shares(arcs, len(side))
    kept = {}
    thumbnails = []
    some_scores = []
    subtree_scores = []

    def sum_up(number: int, maps: LayerMaps) -> None:
        if keeps_all or number == layer:
            kept[number] = maps
        thumbnails.append(_thumbnails(maps.weights))
        corner = maps.scores[:, :_THUMBNAIL_CELLS, :_THUMBNAIL_CELLS]
        some_scores.append(np.abs(np.nan_to_num(corner, neginf=0)))
        if shares is not None:
            subtree_scores.append(np.einsum("hqk,qk->h", maps.weights, shares))

    side.each_attention_layer(sum_up)
    uniform_score = 0.0
    if shares is not None:
        is_seen = ~kept[layer].mask
        uniform = is_seen / is_seen.sum(1, keepdims=True).clip(min=1)  # a first token may see none
        uniform_score = float((uniform * shares).sum())
    return AttentionTrace(
        model=trace.model,
        side=side,
        tree=tree,
        extents=node_extents[side.nodes],
        outlines=_outlines(side, tree, node_extents) if tree and not arcs else [],
        arcs=arcs,
        maps=kept,
        thumbnails=np.stack(thumbnails),
        typical_score=float(np.percentile(some_scores, 95)),
        heads_off=ablated_heads(trace.edits),
        subtree_scores=np.stack(subtree_scores) if subtree_scores else None,
        uniform_score=uniform_score,
        verdict=trace.verdict,
        unedited_verdict=ask(trace.model, trace.question) if trace.edits else trace.verdict,
    )


def maps_of_layer(side: Side, layer: int) -> LayerMaps:
    """One layer's maps, from another forward pass."""
    kept = []

    def keep(number: int, maps: LayerMaps) -> None:
        if number == layer:
            kept.append(maps)

    side.each_attention_layer(keep)
    return kept[0]
