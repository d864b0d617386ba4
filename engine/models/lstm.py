"""An LSTM along the tokens.

That is a Tree-LSTM on a chain whose words have no memory cell, so it runs on the same executor,
and equal prefixes are computed once.
"""

from collections.abc import Sequence

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.batch import PADDING_ID, Batch
from engine.models.cells import TreeLSTMCell
from engine.models.decoders import EncoderDecoder, LSTMDecoder
from engine.models.encoder import EDITABLE_STATES, Capability
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.preset import (
    EXTRA_PAIRS_RECIPE,
    FEW_RECIPE,
    LISTOPS_RECIPE,
    LOGIC_RECIPE,
    SEQUENCES_RECIPE,
    TREEBANK_RECIPE,
    Preset,
    Problem,
)
from engine.models.recursive import RecursiveEncoder
from engine.models.sites import UNWATCHED, Sites
from engine.models.worked.equations import Equations
from engine.trees.forest import Forest, Ints, chains


class SequenceEncoder(RecursiveEncoder):
    """Position n holds h and c, side by side, after the n-th token."""

    offers = EDITABLE_STATES | {Capability.GATES, Capability.STEPS}
    state_parts = ("h", "c")

    def __init__(self, words: int, width: int) -> None:
        cell = TreeLSTMCell(width)
        cell.bias.data[width // 2 : width] = 1  # the forget gate starts open
        super().__init__(nn.Embedding(words, width // 2), cell, "level")
        self.width = width

    def reads(self, ids: Ints) -> np.ndarray:
        return np.ones(len(ids), bool)

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        return chains(batch.ids, batch.lengths, start=PADDING_ID)

    def position_nodes(self, forest: Forest) -> Ints:
        return np.flatnonzero(forest.words < 0)

    def leaves(self) -> AnyTensor:
        h = self.embedding.weight
        c = backends.of(h).zeros(h.shape, h)
        return nn.cat([h, c], -1)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        gates = self.op.gates(left, right)  # "keep right" has no memory cell to keep
        return {"input": gates["input"], "forget": gates["keep left"], "output": gates["output"]}

    def step_equations(self, word: int, earlier: Sequence[np.ndarray]) -> Equations:
        leaves = self.leaves().numpy()
        h, c = np.split(earlier[0] if earlier else leaves[PADDING_ID], 2)
        equations = Equations()
        equations.given("c before", c, "the memory so far")
        equations.given("h before", h, "what the state showed after the token before")
        equations.given("token", leaves[word, : len(h)], "the token's own vector")
        self.op.write_equations(equations, ["h before", "token"], {"forget": "c before"})
        return equations


def _build(settings: HeadSettings, problem: Problem) -> Network:
    encoder = SequenceEncoder(problem.words, settings.width)
    if problem.writes:
        decoder = LSTMDecoder(problem.classes + 1, settings.width)
        return EncoderDecoder(encoder, decoder, problem.classes)
    return with_head(encoder, settings, problem)


LSTM = Preset(
    "lstm",
    "Has no tree: it goes from left to right, with one running memory",
    HeadSettings,
    _build,
    title="Sequence LSTM",
    tuned={
        "logic": dict(LOGIC_RECIPE, width=192, steps=14_000, curriculum=0.1),
        "generated logic": dict(
            EXTRA_PAIRS_RECIPE, extra_pairs=1000, steps=3600, lr=2e-2, curriculum=0.3
        ),
        "listops": dict(LISTOPS_RECIPE, width=256),
        "trees": TREEBANK_RECIPE,
        "sequences": dict(SEQUENCES_RECIPE, width=128, lr=1e-2),
        "few": dict(FEW_RECIPE, width=64),
    },
    can_write=True,
)
