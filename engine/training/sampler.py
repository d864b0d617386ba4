"""Which examples each step sees. It depends on the seed and step alone, so a resume is exact."""

import dataclasses

import numpy as np

from engine.data.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch
from engine.data.datasets import Dataset
from engine.models.settings import Settings
from engine.trees.forest import Ints

_EPOCH, _STEP, _WORDS, DROPOUT = range(4)  # separate random streams, all from one seed


class BatchSampler:
    def __init__(self, data: Dataset, settings: Settings, seed: int) -> None:
        self.data = data
        self.settings = settings
        self.seed = seed
        self._epoch: int | None = None
        if settings.curriculum:
            self._by_size = np.argsort(data.sizes, kind="stable")
            _, counts = np.unique(data.sizes, return_counts=True)
            up_to_size = np.cumsum(counts)  # each stage allows so many of the smallest examples
            fewest = min(len(data), 4 * settings.batch_size)
            self._stages = up_to_size[up_to_size >= fewest]

    def rows(self, step: int) -> Ints:
        """Drawn from the short examples during the curriculum, and then in shuffled epochs."""
        total = len(self.data)
        batch_size = self.settings.batch_size
        if not self.data.has_epochs:
            return self.rng(_STEP, step).integers(total, size=batch_size)
        curriculum_steps = self.settings.curriculum * self.settings.steps
        if step < curriculum_steps:
            stage = int(step / curriculum_steps * len(self._stages))
            drawn = self.rng(_STEP, step).integers(self._stages[stage], size=batch_size)
            return self._by_size[drawn]
        steps_per_epoch = max(1, total // batch_size)
        epoch, place = divmod(step, steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self.rng(_EPOCH, epoch).permutation(total)
        start = place * batch_size
        return self._order[start : start + batch_size]

    def batch(self, step: int, rows: Ints) -> Batch:
        """With word dropout, some of its words are replaced by the unknown word."""
        batch = self.data.batch(rows)
        if not self.settings.word_dropout:
            return batch
        dropped = self.rng(_WORDS, step).random(len(batch.ids)) < self.settings.word_dropout
        ids = np.where(dropped & (batch.ids >= FIRST_WORD_ID), UNKNOWN_ID, batch.ids)
        return dataclasses.replace(batch, ids=ids)

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])
