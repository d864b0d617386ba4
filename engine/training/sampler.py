"""Which examples each step sees. It depends on the seed and step alone, so a resume is exact."""

import dataclasses

import numpy as np

from engine.data.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch
from engine.data.datasets import Dataset
from engine.models.settings import Settings
from engine.trees.forest import Ints

_EPOCH, _STEP, _WORDS, DROPOUT = range(4)  # separate streams of one seed


class BatchSampler:
    def __init__(self, data: Dataset, settings: Settings, seed: int) -> None:
        self.data, self.settings, self.seed = data, settings, seed
        self._epoch: tuple[int, Ints] | None = None
        if settings.curriculum:
            self._by_size = np.argsort(data.sizes, kind="stable")
            self._stages = np.cumsum(np.unique(data.sizes, return_counts=True)[1])
            self._stages = self._stages[self._stages >= min(len(data), 4 * settings.batch_size)]

    def rows(self, step: int) -> Ints:
        settings, total = self.settings, len(self.data)
        if not self.data.has_epochs:
            return self.rng(_STEP, step).integers(total, size=settings.batch_size)
        if step < (until := settings.curriculum * settings.steps):
            allowed = self._stages[int(step / until * len(self._stages))]
            return self._by_size[self.rng(_STEP, step).integers(allowed, size=settings.batch_size)]
        epoch, place = divmod(step, max(1, total // settings.batch_size))
        if self._epoch is None or self._epoch[0] != epoch:
            self._epoch = epoch, self.rng(_EPOCH, epoch).permutation(total)
        return self._epoch[1][place * settings.batch_size :][: settings.batch_size]

    def batch(self, step: int, rows: Ints) -> Batch:
        batch = self.data.batch(rows)
        if not self.settings.word_dropout:
            return batch
        dropped = self.rng(_WORDS, step).random(len(batch.ids)) < self.settings.word_dropout
        ids = np.where(dropped & (batch.ids >= FIRST_WORD_ID), UNKNOWN_ID, batch.ids)
        return dataclasses.replace(batch, ids=ids)

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])
