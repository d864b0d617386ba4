"""A vector for any word: fixed ones from its pieces, beside a learned one if training saw it."""

from typing import NamedTuple

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models import word_pieces
from engine.models.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch
from engine.trees.forest import Ints

_LEARNED_WIDTH = 24


class Words(NamedTuple):
    ids: Ints
    spellings: list[str]

    @classmethod
    def of(cls, ids: Ints, batch: Batch) -> "Words":
        """Look up the spellings. Padding, and a word that training dropped, are spelt as ""."""
        spelling = batch.spellings
        return cls(ids, [spelling[id_] if id_ >= FIRST_WORD_ID else "" for id_ in ids.tolist()])


class WordVectors(nn.Module):
    def __init__(self, words: int, width: int, dropout: float, endings: bool = False) -> None:
        """With `endings` it also reads each word's last piece, such as ##ing."""
        self.endings = endings
        self.embedding = nn.Embedding(words, _LEARNED_WIDTH, std=0.2)
        self.word_dropout = nn.Dropout(0.7 * dropout)  # of the learned vector, which new words lack
        self.dropout = nn.Dropout(dropout)
        fixed_width = word_pieces.WIDTH * (2 if endings else 1)
        self.projection = nn.Linear(fixed_width + _LEARNED_WIDTH, width)

    def forward(self, words: Words) -> AnyTensor:
        """Compute a vector for each word, as (words, width)."""
        table = self.embedding.weight
        ops = backends.of(table)
        means, last_pieces = word_pieces.vectors(words.spellings)
        fixed = np.concatenate([means, last_pieces], 1) if self.endings else means
        is_known = words.ids < len(table)
        learned = self.embedding(np.where(is_known, words.ids, UNKNOWN_ID))
        is_kept = self.word_dropout(ops.constant(is_known[:, None].astype(np.float32), table))
        both = nn.cat([ops.constant(fixed, table), learned * is_kept], -1)
        return self.projection(self.dropout(both))
