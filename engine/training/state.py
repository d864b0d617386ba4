"""`TrainState` gives `engine.fit` what it needs for a run, and holds what a resume needs."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.data.datasets import Dataset
from engine.data.word_vector_files import fitted_to
from engine.errors import InputError
from engine.fit import fit
from engine.models.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch
from engine.models.network import Network
from engine.models.settings import Settings
from engine.nn.optimisers import Muon
from engine.runs.config import Config
from engine.training.distributed import ProcessGroup
from engine.training.extra_pairs import ExtraPairs
from engine.trees.forest import Ints

_EPOCH, _STEP, _WORDS, DROPOUT, _REVIEW = range(5)  # separate random streams, all from one seed
MODEL_PREFIX = "model/"  # of the keys in state.safetensors
OPTIMISER_PREFIX = "optimiser/"
_REVIEWED = 400  # examples
_THINNEST = 32  # thinner matrices are left to AdamW
_SEEDS_APART = 2**64  # so that a later start is not the first of another seed
_MAX_WEIGHTS = 500_000_000


class BatchSampler:
    """Chooses a step's examples from the seed and the step alone, so that a resume is exact."""

    def __init__(self, data: Dataset, settings: Settings, seed: int) -> None:
        self.data = data
        self.settings = settings
        self.seed = seed
        self._epoch: int | None = None
        self._chances = settings.chances(data.sizes, data.output_lengths)
        if settings.curriculum:
            self._sizes = data.longest_sides if settings.learns_by_length else data.sizes
            self._by_size = np.argsort(self._sizes, kind="stable")
            _, counts = np.unique(self._sizes, return_counts=True)
            up_to_size = np.cumsum(counts)  # each stage allows so many of the smallest examples
            fewest = min(len(data), 4 * settings.batch_size)
            self._stages = up_to_size[up_to_size >= fewest]

    def rows(self, step: int) -> Ints:
        """Choose a step's rows: short examples during the curriculum, then shuffled epochs."""
        total = len(self.data)
        batch_size = self.settings.batch_size
        if self._chances is not None:
            return self.rng(_STEP, step).choice(total, batch_size, p=self._chances)
        if not self.data.has_epochs:
            return self.rng(_STEP, step).integers(total, size=batch_size)
        curriculum_steps = self.settings.curriculum * self.settings.steps
        into_curriculum = step % self.settings.steps - self.settings.lead_steps
        if 0 <= into_curriculum < curriculum_steps:
            return self._curriculum_rows(step, into_curriculum / curriculum_steps)
        steps_per_epoch = max(1, total // batch_size)
        epoch, place = divmod(step, steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self.rng(_EPOCH, epoch).permutation(total)
        start = place * batch_size
        return self._order[start : start + batch_size]

    def _curriculum_rows(self, step: int, progress: float) -> Ints:
        allowed = self._by_size[: self._stages[int(progress * len(self._stages))]]
        rng, batch_size = self.rng(_STEP, step), self.settings.batch_size
        if not self.settings.balance:
            return allowed[rng.integers(len(allowed), size=batch_size)]
        labels = self.data.labels[allowed]
        kinds = self._sizes[allowed] * (labels.max() + 1) + labels
        odds = np.bincount(kinds)[kinds] ** (-self.settings.balance * (1 - progress))
        return rng.choice(allowed, batch_size, p=odds / odds.sum())

    def sample(self, step: int) -> Batch:
        """Draw many examples for a network to review. Every process gets the same."""
        rows = self.rng(_REVIEW, step).choice(len(self.data), _REVIEWED, p=self._chances)
        return self.data.batch(np.unique(rows))

    def batch(self, step: int, rows: Ints) -> Batch:
        """Make the batch of these rows. Word dropout replaces some words by the unknown word."""
        batch = self.data.batch(rows)
        if not self.settings.word_dropout:
            return batch
        dropped = self.rng(_WORDS, step).random(len(batch.ids)) < self.settings.word_dropout
        ids = np.where(dropped & (batch.ids >= FIRST_WORD_ID), UNKNOWN_ID, batch.ids)
        return dataclasses.replace(batch, ids=ids)

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])


class Diverged(Exception):
    """The loss, a gradient or a weight is infinite or NaN."""


def _start_words_from(vectors: Mapping[str, np.ndarray], network: Any, config: Config) -> None:
    """Copy vectors into the embedding. Other words, and spare units, keep their random start."""
    table = network.encoder.embedding.weight.data
    fitted = fitted_to(np.stack(list(vectors.values())), table.shape[1], float(table.std()))
    vocabulary = config.vocabulary()
    table[[vocabulary[word] for word in vectors], : fitted.shape[1]] = fitted


class TrainState:
    """Gives `fit` a run's network, batches and loss, and stands in for its optimiser."""

    def __init__(
        self,
        config: Config,
        data: Dataset,
        backend: str,
        device: str,
        group: ProcessGroup,
        vectors: Mapping[str, np.ndarray] | None = None,
        extra_pairs: ExtraPairs | None = None,
    ) -> None:
        self.config = config
        self.extra_pairs = extra_pairs
        self.vectors = vectors
        self.settings = config.settings
        self.objective = config.objective
        self.network = self._new_network(start=0).to(backend, device)
        self.optimiser = self._new_optimiser()
        self.sampler = BatchSampler(data, self.settings, config.seed)
        self.group = group
        self.has_torch_code = config.needs_torch
        self.parameters = self.network.parameters()
        self.dropouts = [m for m in self.network.modules() if isinstance(m, nn.Dropout)]

    def _new_network(self, start: int) -> Network:
        with nn.seeded(self.config.seed + start * _SEEDS_APART, _MAX_WEIGHTS):
            network = self.config.build()
        if self.vectors:
            _start_words_from(self.vectors, network, self.config)
        return network

    def _new_optimiser(self) -> Muon:
        settings = self.settings
        options = {"lr": settings.lr, "betas": (0.9, 0.98), "weight_decay": settings.weight_decay}
        matrices = self.network.hidden_matrices() if settings.optimiser == "muon" else []
        matrices = [matrix for matrix in matrices if min(matrix.shape[-2:]) >= _THINNEST]
        return Muon(self.network.parameters(), matrices, **options)  # with none, it is AdamW

    def train(self, first_step: int = 0) -> Iterator[float]:
        """Run `fit` from this step to the last of the last start, and yield each step's loss."""
        batches = map(self.begin_step, range(first_step, self.settings.max_steps))
        steps = fit(self.network, batches, self._loss_of, optimiser=self)
        while True:
            with np.errstate(all="ignore"):  # `step` catches an overflow, as `Diverged`
                if next(steps, None) is None:
                    return
            yield self._mean_loss

    def begin_step(self, step: int) -> Batch:
        """Seed all that is random in this step, and return this process's share of its batch."""
        group = self.group
        start, step_in_start = divmod(step, self.settings.steps)
        if start > 0 and step_in_start == 0:
            self.network.load_state_dict(self._new_network(start).state_dict())
            self.optimiser = self._new_optimiser()
        rows = self.sampler.rows(step)
        if len(rows) < group.world_size:
            raise InputError(
                f"a batch of {len(rows)} is too small for {group.world_size} processes"
            )
        rng = self.sampler.rng(DROPOUT, step, group.rank)
        for dropout in self.dropouts:
            dropout.rng = rng
        if self.has_torch_code:  # its dropout draws from torch's own generator
            self.network.ops.seed(int(rng.integers(2**62)))
        self.network.begin_step(step_in_start, rng)
        if step_in_start == self.network.review_step:
            self.network.review(self.sampler.sample(step))
        self._step = step
        rows = rows[group.rank :: group.world_size]
        batch = self.sampler.batch(step, rows)
        if self.extra_pairs is None:
            return batch
        count = self.settings.extra_pairs // group.world_size
        return self.extra_pairs.added_to(batch, rows, count, rng)

    def _loss_of(self, network: Network, batch: Batch) -> AnyTensor:
        self._loss = network.loss(self.objective, batch)
        return self._loss.total

    def zero_grad(self) -> None:
        self.optimiser.zero_grad()

    def step(self) -> None:
        """Average the processes' gradients, clip them, and update at the scheduled rate."""
        settings = self.settings
        _, loss, answers = self._loss
        self._mean_loss = self.group.average_gradients(self.parameters, loss.item(), answers)
        gradient_norm = nn.clip_grad_norm_(self.parameters, settings.clip)
        if not math.isfinite(self._mean_loss) or not math.isfinite(gradient_norm):
            raise Diverged(f"the loss stopped being finite at step {self._step + 1}")
        share = nn.one_cycle(self._step % settings.steps, settings.steps, settings.warmup)
        self.optimiser.lr = settings.lr * share
        self.optimiser.step()
        backends.of(loss).trim_cache(loss)

    def state_dict(self) -> dict[str, np.ndarray]:
        state = {}
        for key, array in self.network.state_dict().items():
            state[MODEL_PREFIX + key] = array
        for key, array in self.optimiser.state_dict().items():
            state[OPTIMISER_PREFIX + key] = array
        return state

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        self.network.load_state_dict(part_of(state, MODEL_PREFIX))
        self.optimiser.load_state_dict(part_of(state, OPTIMISER_PREFIX))


def part_of(state: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Return the entries whose keys have this prefix, with the prefix removed."""
    return {
        key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)
    }
