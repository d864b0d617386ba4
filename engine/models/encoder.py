"""The one interface between a model and the rest of the program."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from engine import nn
from engine.backends import AnyTensor
from engine.models.batch import OPEN_ID, Batch
from engine.models.sites import UNWATCHED, Sites
from engine.models.worked.block import Stage
from engine.models.worked.equations import Equations
from engine.trees.forest import Forest, Ints


class Capability(StrEnum):
    """Names something that an encoder can show. A view lists those that it needs."""

    VECTORS = "vectors"  # one for each side, from which our head makes the answer
    STATES = "states"  # a vector at each position
    PATCHING = "patching"  # those can be replaced, differentiated and worked through
    GATES = "gates"
    ATTENTION = "attention"  # its maps
    HEADS = "heads"  # their scores too, and each head can be switched off
    RESIDUAL = "residual"  # what attention and the feed-forward layer add to the stream
    BLOCK = "block"  # every part of its blocks, and either branch can be switched off
    CROSS_ATTENTION = "cross-attention"  # the maps of a decoder, from its output to the input
    TEMPLATES = "templates"  # each word has a rule that can be read
    STEPS = "steps"  # the states are made one after another, so they can be played
    STACK = "stack"  # a RecursiveEncoder, which shifts and reduces: position n is node n of a tree
    FOUND_TREE = "own tree"  # it chooses those steps itself, and is not told the parse

    def __repr__(self) -> str:
        return repr(self.value)  # to a user of `Model.offers` it is just a string


EDITABLE_STATES = frozenset({Capability.VECTORS, Capability.STATES, Capability.PATCHING})
EDITABLE_ATTENTION = frozenset({Capability.ATTENTION, Capability.HEADS})
WITH_EQUATIONS = EDITABLE_STATES | EDITABLE_ATTENTION  # so that attention can be worked through


class AttentionCell(NamedTuple):
    """One entry of an attention map."""

    layer: int
    head: int
    query: int
    key: int


class TreeFinder(nn.Module, ABC):
    """Chooses the shifts and reduces of a model that is not told the tree."""

    def reads(self, ids: Ints) -> np.ndarray:
        """Mark the tokens that it shifts."""
        return np.ones(len(ids), bool)

    def decisions(self, ids: Ints) -> np.ndarray | None:
        """Give each shifted token's probabilities of 0, 1 and 2 reduces, if it has such things."""
        return None

    @abstractmethod
    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        """Find a tree for each sequence, with a leaf for each token that it reads."""


class Encoder(nn.Module, ABC):
    """Gives a state to each position of each sequence. The last stands for the whole sequence.

    Positions "count through the batch": they number its sequences' positions end to end.
    """

    offers: frozenset[Capability]
    width: int  # of a state
    embedding: nn.Embedding  # its table of words, which the setting `vectors` fills
    state_layers = 1
    state_rows = 1  # a state is best seen as a grid with this many rows
    state_parts: tuple[str, ...] = ("state",)  # the names of its equal parts, side by side
    attention_layers = 0
    heads = 0  # in each attention layer
    has_counters = False  # one for each head, which bypass the states: see `Site.COUNTERS`
    weighting = "softmax"  # how attention's scores become its weights
    controller: TreeFinder | None = None  # with FOUND_TREE
    pools = False  # the vector of a sequence is not made from its last state alone
    is_precise = False  # it is a copy in float64, for exact gradients
    faults: tuple[str, ...] = ()  # these keep a run from starting, but not from going on

    @property
    def learns_from_nodes(self) -> bool:
        """Does each node of the true tree get a vector, so that its label can be learned?"""
        return Capability.STACK in self.offers and Capability.FOUND_TREE not in self.offers

    @property
    def drops_out(self) -> bool:
        """Is any dropout at work in it? Then equal inputs each need a mask of their own."""
        return any(isinstance(module, nn.Dropout) and module.active for module in self.modules())

    def node_vectors(self, batch: Batch, nodes: Ints) -> AnyTensor:
        """If it `learns_from_nodes`, encode these nodes of the whole batch as (nodes, width)."""
        return self(self.plan(batch), UNWATCHED, nodes)

    def reads(self, ids: Ints) -> np.ndarray:
        """Mark the tokens that are positions. An opening bracket adds nothing to its partner."""
        return ids != OPEN_ID

    def position_counts(self, batch: Batch) -> Ints:
        """Count the positions of each sequence, as (sequences,)."""
        return batch.keeping(self.reads(batch.ids)).lengths

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        """With STACK or FOUND_TREE, give the trees along which it computes."""
        raise NotImplementedError

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        """Prepare for a training step. Draw only from `rng`, so that a resume is exact."""

    def assignments_tried(self, ids: Ints) -> int | None:
        """Count the different assignments that its drawn worlds, if any, give these variables."""
        return None

    def step_equations(self, word: int, earlier: Sequence[np.ndarray]) -> Equations | None:
        """With STEPS, write out how a state is made from its token's id and earlier states."""
        return None

    def stages(self) -> list[Stage]:
        """With BLOCK, describe the embedding, each block and the output, part by part."""
        return []

    def attention_equations(
        self,
        ids: Ints,
        states: np.ndarray,
        scores: np.ndarray,
        cell: AttentionCell,
        counters: np.ndarray | None = None,
    ) -> Equations | None:
        """With ATTENTION, write out how one weight is made, as a line named "weight".

        `states` is (layers, positions, width), and `scores` the query's row, masked.
        `counters` is (positions, heads), in place of the words' own.
        """
        return None

    @abstractmethod
    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Any:
        """Do all the index work, in numpy. Equal parts may be shared unless `sites` edits."""

    @abstractmethod
    def forward(
        self, plan: Any, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        """Encode as (sequences, width) or, given `positions` in the whole batch, a row each."""
