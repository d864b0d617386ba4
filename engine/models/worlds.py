"""A tree model that composes many imagined worlds, each by itself (after Evans et al., 2018).

A state is a grid of channels by slots, and a slot is one world.
"""

from typing import Annotated

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.network import Network
from engine.models.preset import Preset, Problem
from engine.models.settings import Settings, about
from engine.models.tree import ScheduleName, TreeEncoder
from engine.nn.module import weights


class WorldsSettings(Settings, frozen=True, kw_only=True):
    slots: Annotated[int, about("Number of imagined worlds", 1, 4096)] = 64
    channels: Annotated[int, about("Size of each world's vector", 1, 256)] = 8
    schedule: ScheduleName = "level"


class SlotMLP(nn.Module):
    """Two layers on each column of (batch, channels, slots), with the same weights for all."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        self.first = weights(hidden, inputs, std=inputs**-0.5)
        self.first_bias = weights(hidden, 1)
        self.second = weights(outputs, hidden, std=hidden**-0.5)
        self.second_bias = weights(outputs, 1)

    def forward(self, x: AnyTensor) -> AnyTensor:
        x = (self.first @ x + self.first_bias).relu()  # (batch, hidden, slots)
        return self.second @ x + self.second_bias


class WorldsCell(nn.Module):
    def __init__(self, channels: int, slots: int) -> None:
        self.channels = channels
        self.slots = slots
        self.mlp = SlotMLP(2 * channels, 4 * channels, channels)

    def normalise(self, x: AnyTensor) -> AnyTensor:
        """Each slot to a root mean square of one."""
        grid = x.reshape(-1, self.channels, self.slots)
        grid = backends.of(x).normalise_columns(grid)
        return grid.reshape(-1, self.channels * self.slots)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        both = nn.cat([left, right], -1).reshape(-1, 2 * self.channels, self.slots)
        return self.normalise(self.mlp(both))


class WorldsEncoder(TreeEncoder):
    def __init__(self, settings: WorldsSettings, problem: Problem) -> None:
        channels, slots = settings.channels, settings.slots
        cell = WorldsCell(channels, slots)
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
    """Compares the two sides in each slot, then asks what holds in some slot, and in how many."""

    def __init__(self, channels: int, slots: int, classes: int) -> None:
        self.channels = channels
        self.slots = slots
        self.compare = SlotMLP(3 * channels, 16, 8)
        self.hidden = nn.Linear(16, 32)
        self.output = nn.Linear(32, classes)

    def forward(self, a: AnyTensor, b: AnyTensor) -> AnyTensor:
        a = a.reshape(-1, self.channels, self.slots)
        b = b.reshape(-1, self.channels, self.slots)
        found = self.compare(nn.cat([a, b, a * b], 1))  # (batch, 8, slots)
        pooled = nn.cat([found.amax(-1), found.mean(-1)], -1)  # (batch, 16)
        return self.output(backends.of(a).elu(self.hidden(pooled)))


def _build(settings: WorldsSettings, problem: Problem) -> Network:
    encoder = WorldsEncoder(settings, problem)
    head = WorldsHead(settings.channels, settings.slots, problem.classes)
    return Network(encoder, head, problem.sides)


WORLDS = Preset(
    "worlds",
    "A small cell applied in many imagined worlds; given the parse",
    WorldsSettings,
    _build,
    tuned={"logic": dict(steps=1200, lr=1e-2, slots=128, examples=30_000, validation_size=500)},
    needs_truth_tables=True,
)
