"""Attention between words, from a model that reads pieces of words (Clark et al., 2019).

Attention to a word is the sum over its pieces, and attention from it is their mean.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from engine.errors import InputError
from engine.inference.trace import LayerMaps, Side
from engine.models.sites import Hook
from engine.tasks.base import Pieces
from engine.trees.forest import Ints


class WordSide(Side):
    """A position for each word, and for each special token. It has attention, and no states."""

    def __init__(self, side: Side) -> None:
        pieces = side.pieces
        assert pieces
        self.by_piece = side
        is_special = np.array(pieces.is_special)
        is_first = np.diff(pieces.nodes, prepend=-1) != 0  # (pieces,): a new word begins
        is_first |= is_special | np.roll(is_special, 1)  # a special token, or the piece after one
        self.firsts = np.flatnonzero(is_first)  # (words,): the first piece of each
        self.word_of = np.cumsum(is_first) - 1  # (pieces,)

        groups = [group.tolist() for group in np.split(np.arange(len(side)), self.firsts[1:])]
        words = tuple(_spelling(pieces, group) for group in groups)
        merged = Pieces(
            nodes=tuple(pieces.nodes[group[0]] for group in groups),
            spans=tuple((pieces.spans[g[0]][0], pieces.spans[g[-1]][1]) for g in groups),
            is_special=tuple(pieces.is_special[group[0]] for group in groups),
            symbols=tuple(map(partial(_marked, pieces), words, groups)),
            covered=words,
        )
        sides, all_pieces = list(side.question.sides), list(side.question.pieces)
        sides[side.index], all_pieces[side.index] = words, merged
        question = dataclasses.replace(side.question, sides=tuple(sides), pieces=tuple(all_pieces))
        super().__init__(side.model, question, side.index, side.edits)

    def _merged(self, weights: np.ndarray) -> np.ndarray:
        """Merge (..., pieces, pieces) weights into (..., words, words)."""
        to_words = np.add.reduceat(weights, self.firsts, -1)
        counts = np.bincount(self.word_of).astype(weights.dtype)
        return np.add.reduceat(to_words, self.firsts, -2) / counts[:, None]

    def each_attention_layer(
        self, receive: Callable[[int, LayerMaps], None], hooks: Sequence[Hook] = ()
    ) -> None:
        """Hand on each layer's maps by word. Scores do not add up, so a word has none."""

        def merge(layer: int, maps: LayerMaps) -> None:
            weights = self._merged(maps.weights)
            is_hidden = self._merged((~maps.mask).astype(float)) == 0
            receive(layer, LayerMaps(np.zeros_like(weights), is_hidden, weights))

        self.by_piece.each_attention_layer(merge, hooks)

    @property
    def attention(self) -> np.ndarray:
        """Return the weights by word, as (layers, heads, query, key)."""
        assert self.by_piece.attention is not None
        return self._merged(self.by_piece.attention)

    def _record(self, site: object) -> list[object]:
        raise InputError("only attention is summed up by word; the rest is in `by_piece`")


def _spelling(pieces: Pieces, group: list[int]) -> str:
    typed = "".join(pieces.covered[piece] for piece in group).strip()
    return typed or pieces.symbols[group[0]]


def _marked(pieces: Pieces, word: str, group: list[int]) -> str:
    """Keep the mark of an unknown piece, as in ❤→[UNK], on its word."""
    marks = (pieces.symbols[at].partition(f"{pieces.covered[at]}→")[2] for at in group)
    mark = next(filter(None, marks), "")
    return f"{word}→{mark}" if mark else word


def by_word(side: Side) -> Side:
    """Return the side with one position for each word: its `tokens`, `spans` and `attention`.

    side = engine.load("english-transformer").trace("A fine film.").sides[0]
    engine.by_word(side).attention
    """
    if not isinstance(side, Side):
        raise InputError(f"this takes one of a trace's `sides`, not {type(side).__name__}")
    return WordSide(side) if side.question.pieces and not isinstance(side, WordSide) else side


def word_positions(side: Side) -> Ints:
    """Find where each word of a dependency tree is in `side`, with -1 for nowhere."""
    syntax, tree = side.syntax, side.typed_parse
    assert syntax and tree
    leaves = {tree.spans[node]: node for node in range(len(tree)) if tree.is_leaf(node)}
    positions: dict[int, int] = {}
    for position, node in enumerate(side.nodes.tolist()):
        if side.is_typed_node(position):
            positions.setdefault(node, position)
    return np.array([positions.get(leaves[span], -1) for span in syntax.spans])


def choices(weights: np.ndarray, positions: Ints) -> Ints:
    """Find in (..., query, key) maps the other word that each word looks at most, or -1.

    Special tokens are no words, so they are never chosen.
    """
    between = weights[..., positions[:, None], positions]  # (..., words, words)
    is_absent = positions < 0
    is_barred = np.eye(len(positions), dtype=bool) | is_absent | is_absent[:, None]
    between = np.where(is_barred, 0, between)
    return np.where(between.max(-1) > 0, between.argmax(-1), -1)
