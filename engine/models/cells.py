"""Composition cells: from two children's vectors to their parent's."""

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.models.rules import LSTMRule, RNNRule
from engine.nn.module import weights


class RuleCell(nn.Module):
    """`RNNOp` or `LSTMOp`, with the same weights under the same names."""

    def __init__(self, rule: RNNRule | LSTMRule, hidden_size: int, dropout: float = 0.0) -> None:
        inputs, outputs = rule.weight_shape(hidden_size)
        self.rule = rule
        self.weight, self.bias = weights(inputs, outputs, std=inputs**-0.5), weights(outputs)
        self.dropout = nn.Dropout(dropout)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        return self.dropout(self.rule.forward(nn.cat([left, right], -1), self.weight, self.bias)[0])

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        return self.rule.gates(self.rule.forward(nn.cat([left, right], -1), self.weight, self.bias))


class GatedCell(nn.Module):
    """The cell of Ordered Memory (Shen et al., 2019)."""

    def __init__(self, hidden_size: int, dropout: float = 0.0) -> None:
        self.hidden = nn.Linear(2 * hidden_size, 4 * hidden_size)
        self.output = nn.Linear(4 * hidden_size, 4 * hidden_size)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(hidden_size)

    def _parts(self, left: AnyTensor, right: AnyTensor) -> tuple[AnyTensor, ...]:
        z = self.output(self.dropout(self.hidden(nn.cat([left, right], -1)).relu()))
        gates, candidate = z.split([3 * left.shape[-1], left.shape[-1]], -1)
        return *gates.sigmoid().chunk(3, -1), candidate

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        keep_left, keep_right, write, candidate = self._parts(left, right)
        return self.norm(keep_left * left + keep_right * right + write * candidate)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        return dict(
            zip(("keep left", "keep right", "input"), self._parts(left, right), strict=False)
        )


class SlotMLP(nn.Module):
    """Two layers on each column of (batch, channels, slots), with the same weights for all."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        self.first, self.first_bias = weights(hidden, inputs, std=inputs**-0.5), weights(hidden, 1)
        self.second, self.second_bias = (
            weights(outputs, hidden, std=hidden**-0.5),
            weights(outputs, 1),
        )

    def forward(self, x: AnyTensor) -> AnyTensor:
        return self.second @ (self.first @ x + self.first_bias).relu() + self.second_bias


class WorldsCell(nn.Module):
    """Composes each slot, or imagined world, by itself (after Evans et al., 2018)."""

    def __init__(self, channels: int, slots: int) -> None:
        self.channels, self.slots = channels, slots
        self.mlp = SlotMLP(2 * channels, 4 * channels, channels)

    def normalise(self, x: AnyTensor) -> AnyTensor:
        grid = x.reshape(-1, self.channels, self.slots)
        return backends.of(x).normalise_columns(grid).reshape(-1, self.channels * self.slots)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        both = nn.cat([left, right], -1).reshape(-1, 2 * self.channels, self.slots)
        return self.normalise(self.mlp(both))

    def start_alike_in_all_slots(self, table: np.ndarray, rows: slice) -> None:
        grid = table.reshape(-1, self.channels, self.slots)
        grid[rows] = grid[rows, :, :1]
