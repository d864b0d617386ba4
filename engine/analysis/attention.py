"""A transformer's attention on one side of a question.

At 1,000 tokens the maps of all the layers take over half a gigabyte. So they are summed up as the
forward pass makes them, and of a long input only one layer is kept whole.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.analysis.words import by_word, word_positions
from engine.inference.edits import silent_heads
from engine.inference.model import Model
from engine.inference.trace import LayerMaps, Side, Trace
from engine.inference.verdict import Verdict, ask
from engine.trees.forest import Ints
from engine.trees.tree import Tree

MAX_KEPT_WEIGHTS = 5_000_000  # if all the layers have more, only one is kept
_THUMBNAIL_CELLS = 64  # along each edge


def subtree_extents(side: Side) -> Ints:
    """Return the (nodes, 2) start and stop of each subtree's positions, or of each character."""
    tree = side.typed_parse
    nodes = side.nodes
    positions = np.arange(len(side))
    if tree is None:
        return np.stack([positions, positions + 1], 1)
    starts = np.full(len(tree), len(side))
    stops = np.zeros(len(tree), int)
    np.minimum.at(starts, nodes, positions)
    np.maximum.at(stops, nodes, positions + 1)
    for node in tree.inner:  # children first; the model may read neither of the node's brackets
        left, right = tree.children(node)
        starts[node] = min(starts[node], starts[left])
        stops[node] = max(stops[node], stops[right])
    return np.stack([starts, stops], 1)


def by_distance_alone(weights: np.ndarray) -> np.ndarray:
    """Give each cell of a (query, key) map the mean weight at its offset; rows keep their sums.

    This is a control. Most of a token's subtree lies near it, so a head that looks at its
    neighbours keeps much of its weight inside subtrees, and yet knows nothing of the tree.
    """
    positions = np.arange(len(weights))
    offsets = positions - positions[:, None] + len(weights) - 1  # (query, key), from 0
    means = np.bincount(offsets.ravel(), weights.ravel()) / np.bincount(offsets.ravel())
    smoothed = means[offsets]
    return smoothed * (weights.sum(1) / smoothed.sum(1).clip(min=1e-30))[:, None]


def arcs_between_neighbours(heads: Sequence[int]) -> int:
    """Count the dependency arcs that a head follows by always looking at the next word."""
    return sum(head >= 0 and abs(head - word) == 1 for word, head in enumerate(heads))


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
    """Outline each proper subtree that has a meaning, or of which the model reads a bracket."""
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
    """Return (query, key) shares. A head's weights times these, summed, are its subtree score.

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
    """Return shares as `subtree_shares` does, for the weight from a word to its head word."""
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
    """Shrink (heads, query, key) to (heads, rows, columns), keeping each block's maximum."""
    tokens = weights.shape[-1]
    block_starts = np.arange(0, tokens, math.ceil(tokens / _THUMBNAIL_CELLS))
    rows = np.maximum.reduceat(weights, block_starts, axis=1)
    return np.maximum.reduceat(rows, block_starts, axis=2)


def trace_attention(
    trace: Trace, index: int, layer: int = 0, words: bool = False
) -> AttentionTrace:
    """Sum up one side's attention. The maps of `layer` are kept, however long the input."""
    side = by_word(trace.sides[index]) if words else trace.sides[index]
    encoder = trace.model.network.encoder
    keeps_all = encoder.attention_layers * encoder.heads * len(side) ** 2 <= MAX_KEPT_WEIGHTS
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
        heads_off=silent_heads(trace.edits, trace.model.network.encoder.heads),
        subtree_scores=np.stack(subtree_scores) if subtree_scores else None,
        uniform_score=uniform_score,
        verdict=trace.verdict,
        unedited_verdict=ask(trace.model, trace.question) if trace.edits else trace.verdict,
    )


def maps_of_layer(side: Side, layer: int) -> LayerMaps:
    """Return one layer's maps, from another forward pass."""
    kept = []

    def keep(number: int, maps: LayerMaps) -> None:
        if number == layer:
            kept.append(maps)

    side.each_attention_layer(keep)
    return kept[0]
