"""A tree model that composes many imagined worlds, each by itself (after Evans et al., 2018).

A state is a grid of channels by slots, and a slot is one world. In each world a coin gives each
variable one of two learned vectors. No weight belongs to a variable or to a slot, so the model
can answer with more of both than it was trained on.
"""

from typing import Annotated

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.network import Network
from engine.models.preset import Preset, Problem
from engine.models.recursive import ForestPlan
from engine.models.settings import Settings, about
from engine.models.sites import UNWATCHED, Sites
from engine.models.tree import ScheduleSetting, TreeEncoder
from engine.models.worked.equations import Equations, Line, with_children
from engine.nn.module import weights
from engine.trees.forest import Ints

MAX_SLOTS = 4096
_EPS = 1e-6
Slots = Annotated[
    int, about("How many possible worlds the model imagines in training", 1, MAX_SLOTS)
]
TestSlots = Annotated[int, about("How many possible worlds it draws to answer", 1, MAX_SLOTS)]
Channels = Annotated[int, about("Size of each world's vector", 1, 256)]
Centring = Annotated[
    float, about("Share of the steps that hide from the classifier what all worlds share", 0, 1)
]


class WorldsSettings(Settings, frozen=True, kw_only=True):
    slots: Slots = 64
    test_slots: TestSlots = 320
    draws: Annotated[
        bool, about("Draw each variable's slots afresh at each step; false learns those of a to f")
    ] = False
    channels: Channels = 8
    centring: Centring = 0.0
    schedule: ScheduleSetting = "level"

    @property
    def drawn_worlds(self) -> int:
        return self.test_slots if self.draws else 0

    @property
    def unused(self) -> tuple[str, ...]:
        return () if self.draws else ("test_slots", "centring")


class SlotMLP(nn.Module):
    """Applies the same two layers to each column of (batch, channels, slots)."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        # The biases start at zero. Random ones drown the differences between slots, which are all
        # that the head can learn from, and some runs then stay at the majority rate.
        self.first = weights(hidden, inputs, std=inputs**-0.5)
        self.first_bias = weights(hidden, 1)
        self.second = weights(outputs, hidden, std=hidden**-0.5)
        self.second_bias = weights(outputs, 1)

    def forward(self, x: AnyTensor) -> AnyTensor:
        x = (self.first @ x + self.first_bias).relu()  # (batch, hidden, slots)
        return self.second @ x + self.second_bias

    def write_equations(
        self, equations: Equations, sources: list[str], hidden: str, result: str
    ) -> None:
        equations.layer(hidden, "relu", sources, self.first.numpy().T, self.first_bias)
        equations.layer(result, "", [hidden], self.second.numpy().T, self.second_bias)


class WorldsCell(nn.Module):
    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.mlp = SlotMLP(2 * channels, 4 * channels, channels)

    def normalise(self, x: AnyTensor) -> AnyTensor:
        """Scale each slot to a root mean square of one."""
        grid = x.reshape(len(x), self.channels, -1)  # (batch, channels, slots)
        return backends.of(x).normalise_columns(grid, _EPS).reshape(len(x), -1)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        both = nn.cat([left, right], -1)
        both = both.reshape(len(both), 2 * self.channels, -1)  # (batch, 2 * channels, slots)
        return self.normalise(self.mlp(both))

    def equations(self, left: np.ndarray, right: np.ndarray) -> Equations:
        left = left.reshape(self.channels, -1).T  # (slots, channels)
        right = right.reshape(self.channels, -1).T
        equations = with_children(left, right)
        self.mlp.write_equations(equations, ["left", "right"], "hidden", "new")
        new = equations["new"]  # (slots, channels)
        size = np.sqrt((new**2).mean(1, keepdims=True) + _EPS)
        equation = "new / its root mean square in the slot"
        equations.add(Line("parent", equation, new / size, ("new",), "{} / {}", (new, size)))
        return equations


def toss_coins(rng: np.random.Generator, variables: int, slots: int) -> np.ndarray:
    """Draw (variables, slots) of 0 and 1. From one seed, more slots only add to the same worlds."""
    return (rng.random((slots, variables)) < 0.5).T.astype(np.float32)


class DrawnWorldsEncoder(TreeEncoder):
    """Training draws new worlds for each step. Every answer uses the same ones."""

    def __init__(self, settings: WorldsSettings, problem: Problem) -> None:
        channels = settings.channels
        embedding = nn.Embedding(problem.words, channels, std=0.5)  # for words alike in all worlds
        super().__init__(embedding, WorldsCell(channels), settings.schedule)
        self.values = weights(2, channels, 1, std=0.5)  # a variable's two vectors
        self.width = channels * settings.test_slots
        self.state_rows = channels
        self.slots = settings.slots
        self.is_variable = np.isin(np.arange(problem.words), problem.variable_ids)
        self.test_coins = toss_coins(np.random.default_rng(0), problem.words, settings.test_slots)
        self.coins = self.test_coins
        self.centring_steps = settings.centring * settings.steps
        self.centring = 0.0

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        self.coins = toss_coins(rng, len(self.is_variable), self.slots)
        self.centring = 1 - step / self.centring_steps if step < self.centring_steps else 0.0

    def forward(
        self, plan: ForestPlan, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        """Early in training, take away from each vector what is the same in all of its worlds.

        Else "not" may only mark its result and leave the negating to the classifier, which can
        never work deep inside a formula.
        """
        vectors = super().forward(plan, sites, positions)
        if not (self.training and self.centring):
            return vectors
        grids = vectors.reshape(len(vectors), self.state_rows, -1)  # (batch, channels, slots)
        return (grids - self.centring * grids.mean(-1, keepdim=True)).reshape(len(vectors), -1)

    def assignments_tried(self, ids: Ints) -> int:
        variables = np.unique(ids[self.is_variable[ids]])
        place_values = 2 ** np.arange(len(variables))
        assignments = place_values @ self.test_coins[variables]  # (slots,): each as a binary number
        return len(np.unique(assignments))

    def leaves(self) -> AnyTensor:
        ops = backends.of(self.values)
        coins = self.coins if self.training else self.test_coins  # (words, slots)
        coin = ops.constant(coins[:, None], self.values)  # (words, 1, slots)
        drawn = coin * self.values[1] + (1 - coin) * self.values[0]  # (words, channels, slots)
        alike = self.embedding.weight[:, :, None]  # (words, channels, 1)
        is_variable = ops.constant(self.is_variable[:, None, None], self.values)
        grids = drawn.masked_fill(~is_variable, 0.0) + alike.masked_fill(is_variable, 0.0)
        return self.op.normalise(grids)


class LearnedWorldsEncoder(TreeEncoder):
    """Gives each word its own weights for each slot. `draws=false` chooses it."""

    def __init__(self, settings: WorldsSettings, problem: Problem) -> None:
        channels, slots = settings.channels, settings.slots
        cell = WorldsCell(channels)
        embedding = nn.Embedding(problem.words, channels * slots, std=0.5)
        # A variable starts with another value in each world. All else starts alike in all.
        grids = embedding.weight.data.reshape(problem.words, channels, slots)
        alike = [word for word in range(problem.words) if word not in problem.variable_ids]
        grids[alike] = grids[alike, :, :1]
        super().__init__(embedding, cell, settings.schedule)
        self.state_rows = channels

    def leaves(self) -> AnyTensor:
        return self.op.normalise(self.embedding.weight)


class WorldsHead(nn.Module):
    """Compares the two sides in each slot, then asks what holds in some slot.

    If it `counts`, it also asks in what share of them. That share shrinks as variables are added.
    """

    def __init__(self, channels: int, classes: int, counts: bool) -> None:
        self.channels = channels
        self.counts = counts
        self.compare = SlotMLP(3 * channels, 16, 8 if counts else 16)
        self.hidden = nn.Linear(16, 32)
        self.output = nn.Linear(32, classes)

    def forward(self, a: AnyTensor, b: AnyTensor) -> AnyTensor:
        a = a.reshape(len(a), self.channels, -1)  # (batch, channels, slots)
        b = b.reshape(len(b), self.channels, -1)
        # Checkpoints have weights for a * b, so it has to stay.
        found = self.compare(nn.cat([a, b, a * b], 1))  # (batch, features, slots)
        pooled = found.amax(-1)
        if self.counts:
            pooled = nn.cat([pooled, found.mean(-1)], -1)
        return self.output(backends.of(a).elu(self.hidden(pooled)))

    def write_equations(self, equations: Equations, roots: list[str]) -> None:
        """Add the lines that lead from those of the roots to one named "logits"."""
        equations.pointwise("both", "{} × {}", np.multiply, *roots)
        self.compare.write_equations(equations, [*roots, "both"], "pairs", "found")
        found = equations["found"]  # (slots, features)
        equations.add(Line("any", "the most that was found in any slot", found.max(0), ("found",)))
        pooled = ["any"]
        if self.counts:
            equations.add(Line("mean", "the mean over the slots", found.mean(0), ("found",)))
            pooled.append("mean")
        equations.layer("hidden", "elu", pooled, self.hidden.weight, self.hidden.bias)
        equations.layer("logits", "", ["hidden"], self.output.weight, self.output.bias)


def _build(settings: WorldsSettings, problem: Problem) -> Network:
    kind = DrawnWorldsEncoder if settings.draws else LearnedWorldsEncoder
    encoder = kind(settings, problem)
    head = WorldsHead(settings.channels, problem.classes, counts=not settings.draws)
    return Network(encoder, head, problem.sides)


WORLDS = Preset(
    "worlds",
    "Is told the tree, and works it out in many imagined worlds at once",
    WorldsSettings,
    _build,
    title="Possible worlds",
    tuned={
        "logic": dict(
            draws=True,
            steps=1200,
            lr=2e-2,
            clip=0.05,
            slots=128,
            examples=30_000,
            validation_size=500,
        )
    },
    needs_truth_tables=True,
    follows_tree=True,
)
