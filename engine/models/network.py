"""A whole model: an encoder, and a head that turns its vectors into logits."""

import copy
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor, take_rows
from engine.models.batch import Batch
from engine.models.encoder import Encoder
from engine.models.sites import UNWATCHED, Sites
from engine.nn.module import count_weights
from engine.trees.forest import Ints

if TYPE_CHECKING:
    from engine.models.ladder import Ladder
    from engine.models.parser import Parser
    from engine.objectives import Objective


class Loss(NamedTuple):
    total: AnyTensor  # what a step minimises
    of_answers: AnyTensor  # the objective's part of that, which is what is reported
    answers: int  # how many that is the mean of


class Network(nn.Module):
    parser: "Parser | None" = None  # it makes the trees for the encoder, once it has learned to
    ladder: "Ladder | None" = None  # its words' strengths, if its trees depend on nothing else
    review_step: int | None = None  # before which it is to `review` many examples at once
    id_of: Callable[[str], int]  # for an edit that names a word; the model itself never asks

    def __init__(self, encoder: Encoder, head: nn.Module, sides: int) -> None:
        self.encoder = encoder
        self.head = head
        self.sides = sides

    @property
    def ops(self) -> ModuleType:
        """Return the backend that its logits are on."""
        return backends.of(self.parameters()[0])

    def encode(
        self, batch: Batch, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        """Compute a vector for each sequence, or for each of these positions."""
        return self.encoder(self.encoder.plan(batch, sites), sites, positions)

    def forward(self, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """Compute the logits, (inputs, classes). Both sides of a pair share the one encoder."""
        vectors = self.encode(batch, sites)  # (inputs * sides, width)
        if batch.pairs is not None:
            return self.head(*(take_rows(vectors, side) for side in batch.pairs.T))
        return self.head(*(vectors[side :: self.sides] for side in range(self.sides)))

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        """Prepare for a training step. Draw only from `rng`, so that a resume is exact."""
        self.encoder.begin_step(step, rng)

    def review(self, batch: Batch) -> None:
        """Change the weights in a way that no gradient could, given many training examples."""

    def weight_count(self) -> int:
        """Count the weights, without buffers or any that serve only in training."""
        buffers = sum(getattr(module, "buffer_size", 0) for module in self.modules())
        return count_weights(self) - buffers

    def in_float64(self) -> "Network":
        """Return a copy for exact gradients of its states. Its weights get none."""
        precise = copy.deepcopy(self).to("numpy", dtype=float)
        precise.encoder.is_precise = True
        for parameter in precise.parameters():
            parameter.requires_grad = False
        return precise

    def hidden_matrices(self) -> list[AnyTensor]:
        """List the parameters that Muon may train. The others are left to AdamW."""
        tables = {id(table) for module in self.modules() for table in module.lookup_tables()}
        return [p for p in self.parameters() if p.ndim == 2 and id(p) not in tables]

    def loss(self, objective: "Objective", batch: Batch) -> Loss:
        """Compute the loss of one training step."""
        of_answers, answers = objective.loss(self, batch)
        extra = self.extra_loss(batch)
        return Loss(of_answers if extra is None else of_answers + extra, of_answers, answers)

    def extra_loss(self, batch: Batch) -> AnyTensor | None:
        """Return what this step minimises beside the loss of its answers, if anything."""
        return self.parser.loss(batch) if self.parser else None

    def logits_at(self, batch: Batch, positions: Ints, sites: Sites = UNWATCHED) -> AnyTensor:
        """Compute the logits, (positions, classes), with a head that reads one vector."""
        return self.head(self.encode(batch, sites, positions))
