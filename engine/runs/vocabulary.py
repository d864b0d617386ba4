"""Examples as arrays of ids, and batches of them."""

import itertools
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from engine.errors import InputError
from engine.models.batch import CLOSE_ID, FIRST_WORD_ID, OPEN_ID, UNKNOWN_ID, Batch
from engine.runs.config import Config
from engine.tasks import get_task
from engine.tasks.base import Example, Task
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN

_MAX_WORDS = 50_000
_MAX_LABELS = 1000
_TOKENS_AT_ONCE = 6000


def learn_names(task: Task, examples: Sequence[Example]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words and the labels of a training set."""
    if task.words:
        return task.words, task.labels
    tokens = itertools.chain.from_iterable(side for example in examples for side in example.sides)
    counts = Counter(map(task.fold, tokens))
    if task.continues_text:
        return (characters := tuple(sorted(counts))), characters
    del counts[OPEN], counts[CLOSE]
    # In a large set, words seen once become "unknown", which teaches what that means.
    words = [word for word, n in counts.most_common(_MAX_WORDS) if n > 1 or len(counts) < 5000]
    labels = {label for e in examples for label in (e.label, *e.node_labels) if label is not None}
    if not 2 <= len(labels) <= _MAX_LABELS:
        raise InputError(
            f"training needs 2 to {_MAX_LABELS:,} different labels, not {len(labels):,}"
        )
    return tuple(words), tuple(sorted(labels))


class Vocabulary(dict[str, int]):
    def __init__(self, config: Config) -> None:
        self.task = get_task(config.task)
        super().__init__({} if self.task.continues_text else {OPEN: OPEN_ID, CLOSE: CLOSE_ID})
        self.update((word, number) for number, word in enumerate(config.words, FIRST_WORD_ID))

    def __missing__(self, word: str) -> int:
        return self.get(self.task.fold(word), UNKNOWN_ID)

    def encode(self, sides: Sequence[Sequence[str]]) -> Batch:
        ids = np.fromiter(map(self.__getitem__, itertools.chain.from_iterable(sides)), np.int32)
        return Batch(ids, np.array([len(side) for side in sides], np.int64))  # type: ignore[arg-type]


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


class Labelled:
    """Examples with labels. A label that the model has never seen gets -1."""

    def __init__(self, config: Config, examples: Sequence[Example]) -> None:
        if odd := next((e for e in examples if len(e.sides) != config.sides), None):
            raise InputError(f"the model takes {config.sides} tree(s) a row, not {len(odd.sides)}")
        whole = Vocabulary(config).encode([side for example in examples for side in example.sides])
        numbers: dict[str | None, int] = {label: n for n, label in enumerate(config.labels)}
        self.ids, self.lengths = whole.ids, whole.lengths.reshape(len(examples), -1)
        self.tokens = self.lengths.sum(1)
        self.starts = np.cumsum(self.tokens) - self.tokens
        self.labels = np.array([numbers.get(example.label, -1) for example in examples])
        self.sizes = np.array([example.size for example in examples])
        self.node_labels = None
        if any(example.node_labels for example in examples):
            nodes = (2 * self.tokens + 1) // 3
            self.node_labels = [
                np.array(
                    [numbers.get(x, -1) for x in e.node_labels[:-1] or [None] * (n - 1)] + [label]
                )
                for e, n, label in zip(examples, nodes, self.labels, strict=True)
            ]

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, rows: Ints) -> Batch:
        ids = self.ids[_ranges(self.starts[rows], self.tokens[rows])].astype(np.int64)
        nodes = np.concatenate([self.node_labels[r] for r in rows]) if self.node_labels else None
        return Batch(ids, self.lengths[rows].ravel(), self.labels[rows], nodes)

    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        """Every row with no side over `longest` tokens, in batches of similar length."""
        order = np.argsort(self.tokens, kind="stable")
        order = order[self.lengths[order].max(1) <= longest]
        cuts = np.flatnonzero(np.diff(np.cumsum(self.tokens[order]) // _TOKENS_AT_ONCE)) + 1
        return (rows for rows in np.split(order, cuts) if len(rows))


class Passages:
    """Running text. Row r is the passage that starts at character r."""

    def __init__(self, config: Config, examples: Sequence[Example]) -> None:
        self.ids = Vocabulary(config).encode([example.sides[0] for example in examples]).ids
        self.length = min(config.settings.context, len(self.ids) - 1)
        if self.length < 1:
            raise InputError("the text is too short: a tenth of it must be two characters or more")
        self.labels = self.ids[1:] - FIRST_WORD_ID
        self.sizes = np.broadcast_to(0, len(self))

    def __len__(self) -> int:
        return len(self.ids) - self.length

    def batch(self, rows: Ints) -> Batch:
        places = (rows[:, None] + np.arange(self.length)).ravel()
        ids, labels = self.ids[places].astype(np.int64), self.labels[places].astype(np.int64)
        return Batch(ids, np.full(len(rows), self.length), labels)

    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        rows = np.arange(0, len(self), self.length)
        return iter(np.array_split(rows, min(len(rows), 1 + len(self) // 2048)))


Encoded = Labelled | Passages


def encode(config: Config, examples: Sequence[Example]) -> Encoded:
    return (Labelled if config.sides else Passages)(config, examples)


def fingerprint(data: Encoded) -> int:
    return zlib.crc32(
        data.labels.astype("<i4").tobytes(), zlib.crc32(data.ids.astype("<i4").tobytes())
    )
