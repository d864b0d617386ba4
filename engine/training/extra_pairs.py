"""More labelled pairs for a step, made from the sides that it encodes anyway.

Encoding costs far more than classifying, and a pair's label says little about either side. So each
side is also paired with others of its batch. The task's generator labels them, as it did the rest.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from engine.data.examples import Example
from engine.models.batch import Batch
from engine.tasks.parts import Generator
from engine.trees.forest import Ints

_MOST_ROWS = 128  # of a batch, since all pairs of their sides are labelled


class ExtraPairs:
    """Adds pairs to batches of `train`. None of them is ever one of `held_out`."""

    def __init__(
        self,
        generator: Generator,
        train: Sequence[Example],
        labels: Ints,
        classes: int,
        held_out: Iterable[Example],
    ) -> None:
        self.generator = generator
        self.train = train
        self.label_counts = np.bincount(labels, minlength=classes)
        self.forbidden_partners: dict[Sequence[str], set[Sequence[str]]] = defaultdict(set)
        for example in held_out:
            a, b = example.sides
            self.forbidden_partners[a].add(b)
            self.forbidden_partners[b].add(a)

    def added_to(self, batch: Batch, rows: Ints, count: int, rng: np.random.Generator) -> Batch:
        """`rows` are the batch's, in `train`."""
        every_side = (side for row in rows[:_MOST_ROWS].tolist() for side in self.train[row].sides)
        sequence_of_side = {side: sequence for sequence, side in enumerate(every_side)}
        sides = list(sequence_of_side)
        labels = self.generator.labels_of_all_pairs(sides).ravel()

        # Nearly all of them have one label. Draw each label as often as the training data has it.
        allowed = np.flatnonzero(self._allowed(sides).ravel() & (labels >= 0))
        labels = labels[allowed]
        odds = self.label_counts[labels] / np.bincount(labels)[labels]
        if not odds.any():
            return batch
        drawn = rng.choice(len(allowed), count, p=odds / odds.sum())

        sequences = np.array(list(sequence_of_side.values()))
        extra = sequences[np.stack(np.divmod(allowed[drawn], len(sides)), 1)]  # (count, 2)
        given = np.arange(len(batch.lengths)).reshape(-1, 2)
        labels = np.concatenate([batch.labels, labels[drawn]])
        return replace(batch, pairs=np.concatenate([given, extra]), labels=labels)

    def _allowed(self, sides: list[Sequence[str]]) -> np.ndarray:
        """Mark the pairs of different sides that are not held out, as (sides, sides)."""
        allowed = ~np.eye(len(sides), dtype=bool)
        number = {side: n for n, side in enumerate(sides)}
        present = set(sides)
        for side in present & self.forbidden_partners.keys():
            for partner in present & self.forbidden_partners[side]:
                allowed[number[side], number[partner]] = False
        return allowed
