"""A stack that learns when to reduce, from the final labels alone.

A hard choice has no gradient. So in the first steps a few small models, the scouts, solve the same
task on soft stacks, and the gradient of each trains one of the controller's tables. A scout can
get stuck on a wrong table, which is why there are several. The model itself always takes the
likeliest actions of the best table, so the batched executor computes its tree like any other.
"""

from typing import Annotated, Literal

import numpy as np

from engine import nn
from engine.backends import AnyTensor
from engine.data.batch import Batch
from engine.errors import InputError
from engine.models import tree, worlds
from engine.models.controller import Controller
from engine.models.network import Network
from engine.models.preset import LISTOPS_RECIPE, LOGIC_RECIPE, TREEBANK_RECIPE, Preset, Problem
from engine.models.scouts import Scouts
from engine.models.settings import about
from engine.nn.module import count_weights

_SOFT_SHARE = 0.65  # of the search steps use soft actions; the rest use the likeliest
# The scouts read the shortest inputs of a batch, as a soft stack blurs more with each token.
_SCOUT_ROWS = 64
_SCOUT_TOKENS = 30


class LearnedStackSettings(tree.TreeSettings, frozen=True, kw_only=True):
    search_steps: Annotated[int, about("Steps in which a stack looks for its tree", 0, 10**9)] = 400
    scouts: Annotated[int, about("Independent searches for the tree", 1, 64)] = 6
    composer: Annotated[
        Literal["gated", "worlds"], about("The cell and head: of tree-gated, or of worlds")
    ] = "gated"
    slots: worlds.Slots = 64
    test_slots: worlds.TestSlots = 320
    channels: worlds.Channels = 8

    @property
    def drawn_worlds(self) -> int:
        return self.test_slots if self.composer == "worlds" else 0

    @property
    def unused(self) -> tuple[str, ...]:
        if self.composer == "worlds":
            return "width", "head_width", "head_dropout", "dropout"
        return "slots", "test_slots", "channels"


class LearnedStack(Network):
    def __init__(self, composer: Network, settings: LearnedStackSettings, problem: Problem) -> None:
        super().__init__(composer.encoder, composer.head, composer.sides)
        assert isinstance(self.encoder, tree.TreeEncoder)
        alike = problem.variable_ids if settings.drawn_worlds else ()
        self.controller = Controller(settings.scouts, problem.words, problem.parse_ids, alike)
        self.encoder.follow(self.controller)
        self.scouts = Scouts(settings.scouts, problem)
        self.search_steps = min(settings.search_steps, settings.steps)
        self.step = 0

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        super().begin_step(step, rng)
        self.step = step

    def weight_count(self) -> int:
        return super().weight_count() - count_weights(self.scouts)

    def extra_loss(self, batch: Batch) -> AnyTensor | None:
        if self.step >= self.search_steps:
            return None
        controller = self.controller
        if self.step < _SOFT_SHARE * self.search_steps:
            tables = controller.probabilities()
        else:  # a wrong table can do well with soft actions, but not with hard ones
            tables = controller.choices()
        short = _shortest_rows(batch.keeping(controller.reads(batch.ids)), batch.labels)
        cross_entropy = nn.CrossEntropyLoss()
        losses = [cross_entropy(logits, short.labels) for logits in self.scouts(short, tables)]
        return sum(losses) + controller.tracking_error([loss.item() for loss in losses])


def _shortest_rows(batch: Batch, labels: np.ndarray) -> Batch:
    """The inputs that the scouts read. There is always at least one."""
    lengths = batch.lengths.reshape(len(labels), -1)  # (rows, sides)
    longest_side = lengths.max(1)
    rows = np.argsort(longest_side, kind="stable")[:_SCOUT_ROWS]
    limit = max(_SCOUT_TOKENS, longest_side.min())
    rows = rows[longest_side[rows] <= limit]
    sequences_of_row = np.arange(lengths.size).reshape(lengths.shape)  # (rows, sides)
    sequences = sequences_of_row[rows].ravel()
    places = batch.places(sequences)
    return Batch(batch.ids[places[places >= 0]], batch.lengths[sequences], labels[rows])


def _build(settings: LearnedStackSettings, problem: Problem) -> Network:
    if settings.composer == "gated":
        composer = tree.TREE_GATED.build(settings, problem)
    elif problem.variable_ids:
        own = worlds.WorldsSettings(draws=True).changed(settings.as_dict())
        composer = worlds.WORLDS.build(own, problem)
    else:
        raise InputError("composer=worlds needs a task with variables, such as logic")
    return LearnedStack(composer, settings, problem)


LEARNED_STACK = Preset(
    "learned-stack",
    "Is not told the tree: it learns by itself when to reduce",
    LearnedStackSettings,
    _build,
    tuned={
        "logic": dict(
            LOGIC_RECIPE,
            width=64,
            steps=1500,
            warmup=0.02,
            examples=100_000,
            validation_size=500,
        ),
        "listops": dict(
            LISTOPS_RECIPE, width=64, warmup=0.01, curriculum=0, search_steps=1200, scouts=4
        ),
        "trees": dict(TREEBANK_RECIPE, width=64, scouts=3),
    },
)
