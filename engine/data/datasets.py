"""Many examples as arrays of ids, from which batches are cut."""

import dataclasses
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from engine.data.examples import Example
from engine.data.labels import numbers_of
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError
from engine.models.batch import FIRST_WORD_ID, Batch, by_similar_length
from engine.models.writer import MAX_OUTPUT
from engine.trees.forest import Ints

_CHARACTERS_AT_ONCE = 2048


class Dataset(ABC):
    ids: Ints
    labels: Ints
    sizes: Ints  # of each row
    output_lengths: Ints = np.zeros(0, np.int64)  # of each row, if its label is an output
    longest_sides: Ints  # of each row, in tokens
    has_epochs: bool  # is it worth going through the rows in turn?

    def __len__(self) -> int:
        return len(self.sizes)

    @abstractmethod
    def batch(self, rows: Ints) -> Batch: ...

    @abstractmethod
    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        """Batches of rows that cover the data once, leaving out sides over `longest` tokens."""

    def fingerprint(self) -> int:
        """Compute a checksum, by which a resumed run knows that its data is the same."""
        of_ids = zlib.crc32(self.ids.astype("<i4").tobytes())
        return zlib.crc32(self.labels.astype("<i4").tobytes(), of_ids)


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    """range(start, start + length) for each, end to end."""
    starts_in_result = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - starts_in_result, lengths)


class Labelled(Dataset):
    """Examples with labels. A label that the model has never seen gets -1."""

    has_epochs = True

    def __init__(
        self, examples: Sequence[Example], vocabulary: Vocabulary, labels: Sequence[str], sides: int
    ) -> None:
        for example in examples:
            if len(example.sides) != sides:
                raise InputError(f"the model takes {sides} tree(s) a row, not {len(example.sides)}")
        whole = vocabulary.encode([side for example in examples for side in example.sides])
        self.ids = whole.ids
        self.spellings = whole.spellings
        self.segments = whole.segments
        self.lengths = whole.lengths.reshape(len(examples), sides)
        self.longest_sides = self.lengths.max(1)
        self.tokens = self.lengths.sum(1)  # (rows,)
        self.starts = np.cumsum(self.tokens) - self.tokens  # of each row, in `ids`
        self.sizes = np.array([example.size for example in examples])
        self._classes: dict[str | None, int] = {label: n for n, label in enumerate(labels)}
        self.labels = self._class_ids([example.label for example in examples])
        self.node_labels = None
        if any(example.node_labels for example in examples):
            self.node_labels = [self._node_labels(example) for example in examples]

    def _class_ids(self, labels: Sequence[str | None]) -> Ints:
        return np.array([self._classes.get(label, -1) for label in labels])

    def _node_labels(self, example: Example) -> Ints:
        tokens = sum(map(len, example.sides))
        nodes = (2 * tokens + 1) // 3  # an inner node has two brackets
        below_root = example.node_labels[:-1] or [None] * (nodes - 1)
        return self._class_ids([*below_root, example.label])

    def batch(self, rows: Ints) -> Batch:
        places = _ranges(self.starts[rows], self.tokens[rows])
        ids = self.ids[places].astype(np.int64)
        node_labels = None
        if self.node_labels:
            node_labels = np.concatenate([self.node_labels[row] for row in rows])
        return Batch(
            ids=ids,
            lengths=self.lengths[rows].ravel(),  # (rows * sides,)
            labels=self.labels[rows],
            node_labels=node_labels,
            spellings=self.spellings,
            segments=None if self.segments is None else self.segments[places],
        )

    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        rows = np.flatnonzero(self.longest_sides <= longest)
        return by_similar_length(rows, self.tokens[rows])


def nearest_grades(numbers: np.ndarray, grades: Sequence[str]) -> Ints:
    """Give the index of the grade that is nearest to each number."""
    return np.abs(numbers[:, None] - numbers_of(grades)).argmin(1)


class Scored(Labelled):
    """Examples whose labels are numbers. Each counts as of the class of its nearest grade."""

    def __init__(
        self, examples: Sequence[Example], vocabulary: Vocabulary, grades: Sequence[str], sides: int
    ) -> None:
        super().__init__(examples, vocabulary, grades, sides)
        self.scores = numbers_of([example.label for example in examples])
        self.labels = nearest_grades(self.scores, grades)
        self.node_labels = None

    def batch(self, rows: Ints) -> Batch:
        return dataclasses.replace(super().batch(rows), scores=self.scores[rows])

    def fingerprint(self) -> int:
        return zlib.crc32(self.scores.astype("<f8").tobytes(), super().fingerprint())


class Written(Labelled):
    """Examples whose labels are outputs. A word that is not among `words` gets the class -1."""

    def __init__(
        self, examples: Sequence[Example], vocabulary: Vocabulary, words: Sequence[str]
    ) -> None:
        different = list(dict.fromkeys(example.label for example in examples))
        super().__init__(examples, vocabulary, different, sides=1)
        classes = {word: number for number, word in enumerate(words)}
        self.outputs = [  # by label
            np.array([classes.get(word, -1) for word in output.split()], np.int64)
            for output in different
        ]
        self.output_lengths = np.array([len(output) for output in self.outputs])[self.labels]

    def batch(self, rows: Ints) -> Batch:
        outputs = [self.outputs[label] for label in self.labels[rows].tolist()]
        return dataclasses.replace(super().batch(rows), outputs=outputs)

    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        rows = np.flatnonzero((self.tokens <= longest) & (self.output_lengths <= MAX_OUTPUT))
        return by_similar_length(rows, (self.tokens + self.output_lengths)[rows])

    def fingerprint(self) -> int:
        words = np.concatenate([np.append(output, -2) for output in self.outputs])
        return zlib.crc32(words.astype("<i4").tobytes(), super().fingerprint())


class Passages(Dataset):
    """Running text. Row r is the passage that starts at character r."""

    has_epochs = False  # neighbouring rows are nearly the same passage

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary, context: int) -> None:
        self.ids = vocabulary.encode([example.sides[0] for example in examples]).ids
        self.length = min(context, len(self.ids) - 1)
        if self.length < 1:
            raise InputError(
                "the text is too short: each part that is trained or tested on, which may be "
                "a tenth of it, needs two characters or more"
            )
        self.labels = self.ids[1:] - FIRST_WORD_ID  # of each character: the next one
        self.sizes = np.broadcast_to(0, len(self.ids) - self.length)  # zeros that take no memory

    def batch(self, rows: Ints) -> Batch:
        lengths = np.minimum(self.length, len(self.labels) - rows)  # the text may end first
        places = _ranges(rows, lengths)
        ids = self.ids[places].astype(np.int64)
        labels = self.labels[places].astype(np.int64)
        return Batch(ids, lengths, labels)

    def sweep(self, longest: float = np.inf) -> Iterator[Ints]:
        """Passages end to end, so that every character after the first is predicted once."""
        rows = np.arange(0, len(self), self.length)
        batches = min(len(rows), 1 + len(self) // _CHARACTERS_AT_ONCE)
        yield from np.array_split(rows, batches)
        covered = len(rows) * self.length
        if covered < len(self.labels):
            yield np.array([covered])  # a shorter passage, in a batch of its own
