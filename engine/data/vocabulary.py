"""Words as ids."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from engine.data.examples import Example
from engine.models.batch import CLOSE_ID, FIRST_WORD_ID, OPEN_ID, UNKNOWN_ID, Batch
from engine.trees.tree import CLOSE, OPEN

MAX_WORDS = 50_000
_MANY_WORDS = 5000


def common_words(examples: Iterable[Example], fold: Callable[[str], str]) -> tuple[str, ...]:
    """Choose a model's words from its training examples, the commonest first."""
    sides = (side for example in examples for side in example.sides)
    counts = Counter(map(fold, itertools.chain.from_iterable(sides)))
    del counts[OPEN], counts[CLOSE]
    # In a large set, words seen once become "unknown", so that its vector is trained too.
    fewest = 2 if len(counts) >= _MANY_WORDS else 1
    return tuple(word for word, count in counts.most_common(MAX_WORDS) if count >= fewest)


class Vocabulary(dict[str, int]):
    """`fold` gives a word's spelling in `words`. A bracket that is in `words` is just a word.

    `tokens` turns a side of an input into the tokens that the model is given.
    """

    def __init__(
        self,
        words: Sequence[str],
        fold: Callable[[str], str],
        bracketed: bool,
        tokens: Callable[[Sequence[str]], Sequence[str]] = lambda side: side,
    ) -> None:
        super().__init__()
        self.fold = fold
        self.tokens = tokens
        self.spellings: dict[int, str] = {}
        if bracketed:
            self.update({OPEN: OPEN_ID, CLOSE: CLOSE_ID})
        self.update((word, number) for number, word in enumerate(words, FIRST_WORD_ID))

    def __missing__(self, word: str) -> int:
        return self.get(self.fold(word), UNKNOWN_ID)

    def encode(self, sides: Sequence[Sequence[str]]) -> Batch:
        sequences = list(map(self.tokens, sides))
        tokens = itertools.chain.from_iterable(sequences)
        ids = np.fromiter(map(self.__getitem__, tokens), np.int32)  # a training set is large
        lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        return Batch(ids, lengths, spellings=self.spellings)  # type: ignore[arg-type]


_adding = threading.Lock()  # the window asks one model from several threads


class OpenVocabulary(Vocabulary):
    """A new word gets a new id, and the model reads it by its spelling."""

    def __init__(self, words: Sequence[str], fold: Callable[[str], str]) -> None:
        super().__init__(words, fold, bracketed=True)
        self.spellings.update(enumerate(words, FIRST_WORD_ID))

    def __missing__(self, word: str) -> int:
        word = self.fold(word)
        with _adding:
            if word not in self:
                new_id = FIRST_WORD_ID + len(self.spellings)
                self.spellings[new_id] = word
                self[word] = new_id
        return self[word]
