"""Tree models: a cell applied over the given parse. `engine.recursive` is the same for PyTorch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np

from engine import autograd, nn
from engine.models.batch import Batch
from engine.models.cells import GatedCell, RNNCell, TreeLSTMCell
from engine.models.encoder import EDITABLE_STATES, Capability, TreeFinder
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.preset import LISTOPS_RECIPE, LOGIC_RECIPE, TREEBANK_RECIPE, Preset, Problem
from engine.models.recursive import RecursiveEncoder
from engine.models.settings import about
from engine.models.sites import UNWATCHED, Sites
from engine.models.worked.equations import Equations, Line, with_children
from engine.trees.forest import Forest, Ints, read_forest
from engine.trees.schedule import ScheduleName

ScheduleSetting = Annotated[
    ScheduleName, about("Which nodes are computed together; it changes only the speed")
]


class TreeSettings(HeadSettings, frozen=True, kw_only=True):
    dropout: Annotated[
        float, about("Share of the model's numbers that training sets to zero at random", 0, 1)
    ] = 0.0
    schedule: ScheduleSetting = "level"


class TreeLSTMSettings(TreeSettings, frozen=True, kw_only=True):
    forget_bias: Annotated[float, about("Where the forget gates' bias starts", -20, 20)] = 0.0


class TreeEncoder(RecursiveEncoder):
    """Position n is node n of the parse: the given one, or that which its controller finds."""

    def __init__(
        self, embedding: nn.Embedding, op: nn.Module, schedule: str, built_in: bool = True
    ) -> None:
        super().__init__(embedding, op, schedule, built_in)
        self.width = embedding.weight.shape[1]
        self.offers = EDITABLE_STATES | {Capability.STEPS, Capability.STACK}
        if hasattr(op, "gates"):
            self.offers |= {Capability.GATES}

    def follow(self, controller: TreeFinder) -> None:
        """Take the trees from this controller from now on, in place of the given parse."""
        self.controller = controller
        self.offers |= {Capability.FOUND_TREE}

    def reads(self, ids: Ints) -> np.ndarray:
        return self.controller.reads(ids) if self.controller else super().reads(ids)

    def position_counts(self, batch: Batch) -> Ints:
        tokens = super().position_counts(batch)
        if self.controller:  # each token is a leaf, and the nodes that join them are positions too
            return 2 * tokens - 1
        return tokens

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        if self.controller:
            return self.controller.forest(batch, sites)
        return read_forest(batch.ids, batch.lengths)

    def step_equations(self, word: int, earlier: Sequence[np.ndarray]) -> Equations:
        if self.built_in:
            return self.op.equations(*earlier)
        # Of a person's own cell, only what goes in, its gates and what comes out can be seen.
        equations = with_children(*earlier)
        equations.is_independent = False
        left, right = (autograd.tensor(state[None]) for state in earlier)
        children = "left", "right"
        gates = self.gates(left, right) if Capability.GATES in self.offers else {}
        for name, gate in gates.items():
            line = Line(f"{name} gate", "gates(left, right)", gate.numpy().ravel(), children)
            equations.add(line._replace(is_share=True))
        parent = self.op(left, right).numpy()[0]
        equations.add(Line("parent", "cell(left, right)", parent, tuple(equations.lines)))
        return equations


def _rnn_cell(settings: TreeSettings) -> nn.Module:
    return RNNCell(settings.width, settings.dropout)


def _lstm_cell(settings: TreeLSTMSettings) -> nn.Module:
    cell = TreeLSTMCell(settings.width, settings.dropout)
    gate_width = settings.width // 2
    cell.bias.data[gate_width : 3 * gate_width] = settings.forget_bias  # one gate for each child
    return cell


def _gated_cell(settings: TreeSettings) -> nn.Module:
    return GatedCell(settings.width, settings.dropout)


def _build(
    make_cell: Callable[[Any], nn.Module], settings: TreeSettings, problem: Problem
) -> Network:
    if problem.user_cell:
        cell = problem.user_cell(settings.width, settings.dropout)
    else:
        cell = make_cell(settings)
    embedding = nn.Embedding(problem.words, settings.width, std=0.3)
    encoder = TreeEncoder(embedding, cell, settings.schedule, built_in=not problem.user_cell)
    return with_head(encoder, settings, problem)


TREE_RNN = Preset(
    "tree-rnn",
    "Is told the tree, and joins two vectors with one simple layer",
    TreeSettings,
    partial(_build, _rnn_cell),
    title="Tree RNN",
    tuned={
        "logic": dict(LOGIC_RECIPE, steps=10_000),
        "listops": LISTOPS_RECIPE,
        "trees": dict(TREEBANK_RECIPE, width=64),
    },
    takes_user_cell=True,
    follows_tree=True,
)
TREE_LSTM = Preset(
    "tree-lstm",
    "Is told the tree, and joins two vectors with an LSTM's gates",
    TreeLSTMSettings,
    partial(_build, _lstm_cell),
    title="Tree LSTM",
    tuned={
        # With its forget gates open at the start, c grows with depth and long formulas fail.
        "logic": dict(LOGIC_RECIPE, width=160, steps=12_000, forget_bias=-4),
        "listops": LISTOPS_RECIPE,
        "trees": TREEBANK_RECIPE,
    },
    takes_user_cell=True,
    follows_tree=True,
)
TREE_GATED = Preset(
    "tree-gated",
    "Is told the tree, and joins two vectors with two gated layers",
    TreeSettings,
    partial(_build, _gated_cell),
    title="Gated tree",
    tuned={
        "logic": dict(LOGIC_RECIPE, width=64, steps=8000),
        "listops": dict(LISTOPS_RECIPE, width=64),
        "trees": dict(TREEBANK_RECIPE, width=64),
    },
    takes_user_cell=True,
    follows_tree=True,
)
