"""A model is given a `Batch`: sequences of ids, and in training their targets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.trees.forest import Forest, Ints

OPEN_ID, CLOSE_ID, PADDING_ID, UNKNOWN_ID = range(4)
FIRST_WORD_ID = 4
_TOKENS_AT_ONCE = 6000
_PADDING_A_GROUP = 120  # another group of outputs costs about as much as so many words of padding


@dataclass(frozen=True)
class Batch:
    """Sequences of ids, end to end. The two sides of a pair are neighbours."""

    ids: Ints
    lengths: Ints
    labels: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    outputs: Sequence[Ints] = ()  # the classes of each one's words, if words are what is predicted
    node_labels: Ints | None = None  # for each node of the forest; -1 where there is none
    scores: np.ndarray | None = None  # the true numbers, if those are what is predicted
    spellings: Mapping[int, str] = field(default_factory=dict)  # by id, if any word can be read
    forest: Forest | None = None  # trees for a model to try, in place of those that it would find
    pairs: Ints | None = None  # (inputs, 2): the sequences of each input, if not just neighbours
    segments: Ints | None = None  # for each id: 1 in the second text of a pair that is read as one

    @staticmethod
    def of(sequences: Sequence[Ints | Sequence[int]]) -> "Batch":
        """Put sequences of ids end to end."""
        return Batch(np.concatenate(sequences), np.array([len(each) for each in sequences]))

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def keeping(self, kept: np.ndarray) -> "Batch":
        """Return the same sequences with only the ids where `kept` is true."""
        lengths = np.add.reduceat(kept.astype(np.int64), self.starts)
        return Batch(self.ids[kept], lengths, spellings=self.spellings)

    def repeated(self, times: int) -> "Batch":
        """Return so many copies of the batch, end to end, with the targets of whole inputs."""
        return replace(
            self,
            ids=np.tile(self.ids, times),
            lengths=np.tile(self.lengths, times),
            labels=np.tile(self.labels, times),
            outputs=list(self.outputs) * times,
            node_labels=None,
            scores=None if self.scores is None else np.tile(self.scores, times),
        )

    def rows(self, rows: Ints) -> "Batch":
        """Return only these inputs of one side each, with their outputs."""
        places = self.places(rows)
        outputs = [self.outputs[row] for row in rows.tolist()]
        return Batch(self.ids[places[places >= 0]], self.lengths[rows], outputs=outputs)

    def places(self, sequences: Ints) -> Ints:
        """Find where their tokens are in `ids`, as (sequences, time), with -1 past their ends."""
        lengths = self.lengths[sequences, None]  # (sequences, 1)
        time = np.arange(lengths.max())
        return np.where(time < lengths, self.starts[sequences, None] + time, -1)


def by_similar_output(outputs: Sequence[Ints]) -> list[Ints]:
    """Sort the rows of a batch into groups whose outputs need little padding."""
    lengths = np.array([len(output) for output in outputs])
    order = np.argsort(-lengths, kind="stable")
    cuts, longest, padding = [], lengths.max(), 0
    for place, length in enumerate(lengths[order].tolist()):
        padding += longest - length
        if padding > _PADDING_A_GROUP:
            cuts.append(place)
            longest, padding = length, 0
    return np.split(order, cuts)


def by_similar_length(rows: Ints, tokens: Ints) -> Iterator[Ints]:
    """Cut `rows`, which have so many `tokens` each, into batches that waste little padding."""
    order = np.argsort(tokens, kind="stable")
    batch_of_row = np.cumsum(tokens[order]) // _TOKENS_AT_ONCE
    cuts = np.flatnonzero(np.diff(batch_of_row)) + 1
    return (batch for batch in np.split(rows[order], cuts) if len(batch))
