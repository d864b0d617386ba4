"""Fixed vectors for any word: those of its WordPieces, from the input table of BERT.

A rare word is cut into pieces, as "unwatchable" into un ##watch ##able, so none is unknown.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import safetensors.numpy

from engine.paths import ASSETS
from engine.trees.escapes import as_typed

PIECES_FILE = ASSETS / "words" / "pieces-1.txt"
VECTORS_FILE = ASSETS / "words" / "vectors-1.safetensors"
WIDTH = 448
LEVELS = 16  # of each number; a byte holds two
_NO_PIECE = "[UNK]"


@cache
def _tokenizer() -> Any:
    from tokenizers import BertWordPieceTokenizer  # late: only English needs it

    return BertWordPieceTokenizer.from_file(str(PIECES_FILE), lowercase=True)


@cache
def _table() -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(VECTORS_FILE)


@lru_cache(maxsize=200_000)
def _rows(word: str) -> tuple[int, ...]:
    text = as_typed(word).encode(errors="replace").decode()  # the library takes no lone surrogate
    rows = _tokenizer().encode(text, add_special_tokens=False).ids
    return tuple(rows) or (_tokenizer().token_to_id(_NO_PIECE),)


def has_no_pieces(word: str) -> bool:
    """Is the word unknown even in pieces, as an emoji is?"""
    return set(_rows(word)) == {_tokenizer().token_to_id(_NO_PIECE)}


def vectors(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each word's pieces, and the last of them. Each is (words, WIDTH)."""
    rows = [_rows(word) for word in words]
    counts = np.array([len(each) for each in rows])
    ends = np.cumsum(counts)
    packed = _table()["packed"][np.concatenate(rows)]  # (pieces, WIDTH / 2)
    levels = np.concatenate([packed >> 4, packed & 15], 1).astype(np.float32)  # (pieces, WIDTH)
    pieces = (levels - np.float32((LEVELS - 1) / 2)) * _table()["steps"]
    means = np.add.reduceat(pieces, ends - counts) / counts[:, None].astype(np.float32)
    return means, pieces[ends - 1]
