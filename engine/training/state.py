"""A model with its optimiser: one step at a time, and the state that a resume needs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from engine import nn
from engine.data.datasets import Dataset
from engine.data.word_vector_files import fitted_to
from engine.errors import InputError
from engine.nn.optimisers import Muon
from engine.runs.config import Config
from engine.training.distributed import ProcessGroup
from engine.training.sampler import DROPOUT, BatchSampler

MODEL_PREFIX = "model/"  # of the keys in state.safetensors
OPTIMISER_PREFIX = "optimiser/"
_MAX_WEIGHTS = 500_000_000


class Diverged(Exception):
    """The loss, a gradient or a weight is infinite or NaN."""


def _hidden_matrices(network: nn.Module) -> list[Any]:
    """What Muon trains. Lookup tables, vectors and thin matrices are left to AdamW."""
    matrices = []
    for name, parameter in network.named_parameters():
        is_table = "embedding" in name or "positions" in name
        is_stacked = name.startswith("scouts.")  # its first axis runs over the scouts
        is_matrix = parameter.ndim == (3 if is_stacked else 2)
        if is_matrix and min(parameter.shape[-2:]) >= 32 and not is_table:
            matrices.append(parameter)
    return matrices


def _start_words_from(vectors: Mapping[str, np.ndarray], network: Any, config: Config) -> None:
    """Words that have no vector, and any units left over, keep their random start."""
    table = network.encoder.embedding.weight.data
    fitted = fitted_to(np.stack(list(vectors.values())), table.shape[1], float(table.std()))
    vocabulary = config.vocabulary()
    table[[vocabulary[word] for word in vectors], : fitted.shape[1]] = fitted


class TrainState:
    def __init__(
        self,
        config: Config,
        data: Dataset,
        backend: str,
        device: str,
        group: ProcessGroup,
        vectors: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.settings = settings = config.settings
        self.objective = config.objective
        with nn.seeded(config.seed, _MAX_WEIGHTS):
            network = config.build()
        if vectors:
            _start_words_from(vectors, network, config)
        self.network = network.to(backend, device)
        self.sampler = BatchSampler(data, settings, config.seed)
        self.group = group
        self.has_torch_code = config.needs_torch
        self.parameters = self.network.parameters()
        self.dropouts = [m for m in self.network.modules() if isinstance(m, nn.Dropout)]
        options = {"lr": settings.lr, "betas": (0.9, 0.98), "weight_decay": settings.weight_decay}
        matrices = _hidden_matrices(self.network) if settings.optimiser == "muon" else []
        self.optimiser = Muon(self.parameters, matrices, **options)  # with none, it is AdamW

    def train_step(self, step: int) -> float:
        """Take step number `step`, from 0, and return its loss."""
        settings = self.settings
        group = self.group
        rows = self.sampler.rows(step)
        if len(rows) < group.world_size:
            raise InputError(
                f"a batch of {len(rows)} is too small for {group.world_size} processes"
            )
        batch = self.sampler.batch(step, rows[group.rank :: group.world_size])
        rng = self.sampler.rng(DROPOUT, step, group.rank)
        for dropout in self.dropouts:
            dropout.rng = rng
        if self.has_torch_code:  # its dropout draws from torch's own generator
            self.network.ops.seed(int(rng.integers(2**62)))
        self.network.begin_step(step, rng)

        self.optimiser.zero_grad()
        with np.errstate(all="ignore"):  # an overflow is caught below, as `Diverged`
            own_loss, answers = self.objective.loss(self.network, batch)  # of this process's rows
            own_loss.backward()
            if (extra_loss := self.network.extra_loss(batch)) is not None:
                extra_loss.backward()
            loss = group.average_gradients(self.parameters, own_loss.item(), answers)
            gradient_norm = nn.clip_grad_norm_(self.parameters, settings.clip)
            if not math.isfinite(loss) or not math.isfinite(gradient_norm):
                raise Diverged(f"the loss stopped being finite at step {step + 1}")
            self.optimiser.lr = settings.lr * nn.one_cycle(step, settings.steps, settings.warmup)
            self.optimiser.step()
        self.network.ops.trim_cache(own_loss)
        return loss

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
    """The entries whose keys have this prefix, without it."""
    return {
        key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)
    }
