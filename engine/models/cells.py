"""Composition cells: from two children's vectors to their parent's.

A cell may have `gates(left, right)`, which names the gates that it would use.
"""

from collections.abc import Callable

from engine import nn
from engine.backends import AnyTensor
from engine.models.rules import LSTMRule, RNNRule
from engine.nn.module import weights

MakeLinear = Callable[[int, int], nn.Module]  # from the sizes in and out


class RuleCell(nn.Module):
    """A cell that knows its own derivative, with the weights of `RNNOp` or `LSTMOp`."""

    def __init__(self, rule: RNNRule | LSTMRule, hidden_size: int, dropout: float = 0.0) -> None:
        inputs, outputs = rule.weight_shape(hidden_size)
        self.rule = rule
        self.weight = weights(inputs, outputs, std=inputs**-0.5)
        self.bias = weights(outputs)
        self.dropout = nn.Dropout(dropout)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        parent, *_ = self.rule.forward(nn.cat([left, right], -1), self.weight, self.bias)
        return self.dropout(parent)


class TreeLSTMCell(RuleCell):
    def __init__(self, hidden_size: int, dropout: float = 0.0) -> None:
        super().__init__(LSTMRule(), hidden_size, dropout)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        return self.rule.gates(self.rule.forward(nn.cat([left, right], -1), self.weight, self.bias))


class GatedCell(nn.Module):
    """The cell of Ordered Memory (Shen et al., 2019)."""

    def __init__(
        self, hidden_size: int, dropout: float = 0.0, linear: MakeLinear = nn.Linear
    ) -> None:
        self.hidden = linear(2 * hidden_size, 4 * hidden_size)
        self.output = linear(4 * hidden_size, 4 * hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(hidden_size)

    def _gates_and_candidate(self, left: AnyTensor, right: AnyTensor) -> tuple[AnyTensor, ...]:
        width = left.shape[-1]
        x = self.hidden(nn.cat([left, right], -1)).relu()
        x = self.output(self.dropout(x))
        gates, candidate = x.split([3 * width, width], -1)
        return *gates.sigmoid().chunk(3, -1), candidate

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        keep_left, keep_right, write, candidate = self._gates_and_candidate(left, right)
        return self.norm(keep_left * left + keep_right * right + write * candidate)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        keep_left, keep_right, write, _ = self._gates_and_candidate(left, right)
        return {"keep left": keep_left, "keep right": keep_right, "input": write}
