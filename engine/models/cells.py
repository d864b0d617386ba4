"""Composition cells: from two children's vectors to their parent's.

A *rule* is a cell's bare formula beside its derivative (see `fused.Rule`). A cell may also have
`gates(left, right)`, which names the gates that it would use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.models.worked.equations import Equations, with_children
from engine.nn.module import weights
from engine.trees.fused import Tensors


def _linear(left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
    ops = backends.of(left)
    return ops.linear(ops.cat([left, right], -1), weight, bias)


class RNNRule:
    """Computes the tanh of a linear map of both children (Socher et al., 2011)."""

    parts = 1  # of a vector

    def weight_shape(self, hidden_size: int) -> tuple[int, int]:
        return 2 * hidden_size, hidden_size

    def forward(self, left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> Any:
        (h,), _ = self.activate(_linear(left, right, weight, bias), [])
        return h

    def activate(self, z: AnyTensor, memories: Tensors) -> tuple[Tensors, Any]:
        h = z.tanh()
        return [h], h

    def backward(self, gradients: Tensors, h: AnyTensor) -> tuple[AnyTensor, Tensors]:
        (grad_h,) = gradients
        return backends.of(h).tanh_backward(grad_h, h), []


class LSTMRule:
    """Computes a binary Tree-LSTM (Tai et al., 2015). A vector is h and c side by side."""

    parts = 2

    def weight_shape(self, hidden_size: int) -> tuple[int, int]:
        if hidden_size % 2:
            raise InputError(f"an LSTM's size is h and c together, so even, not {hidden_size}")
        return hidden_size, 5 * hidden_size // 2  # from two h's to four gates and a candidate

    def forward(self, left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> Any:
        ops = backends.of(left)
        h_left, c_left = left.chunk(2, -1)
        h_right, c_right = right.chunk(2, -1)
        z = _linear(h_left, h_right, weight, bias)
        h_and_c, _ = self.activate(z, [c_left, c_right])
        return ops.cat(h_and_c, -1)

    def activate(self, z: AnyTensor, memories: Tensors) -> tuple[Tensors, Any]:
        c_left, c_right = memories
        size = c_left.shape[-1]  # also that of h and of each gate
        z_gates, z_candidate = z.split([4 * size, size], -1)
        gates = z_gates.sigmoid()
        candidate = z_candidate.tanh()
        each_gate = gates.chunk(4, -1)
        input_gate, forget_left, forget_right, output_gate = each_gate
        c = input_gate * candidate + forget_left * c_left + forget_right * c_right
        tanh_c = c.tanh()
        h = output_gate * tanh_c
        return [h, c], (gates, each_gate, candidate, tanh_c, c_left, c_right)

    def backward(self, gradients: Tensors, saved: Any) -> tuple[AnyTensor, Tensors]:
        grad_h, grad_c = gradients
        ops = backends.of(grad_h)
        gates, each_gate, candidate, tanh_c, c_left, c_right = saved
        input_gate, forget_left, forget_right, output_gate = each_gate
        grad_c = grad_c + ops.tanh_backward(grad_h * output_gate, tanh_c)  # c also acts through h

        # Each gate's gradient is that of its product, times what it multiplies.
        grad_gates = ops.cat(
            [grad_c * candidate, grad_c * c_left, grad_c * c_right, grad_h * tanh_c], -1
        )
        grad_z_gates = ops.sigmoid_backward(grad_gates, gates)
        grad_z_candidate = ops.tanh_backward(grad_c * input_gate, candidate)
        grad_z = ops.cat([grad_z_gates, grad_z_candidate], -1)  # (nodes, 5 * size)
        return grad_z, [grad_c * forget_left, grad_c * forget_right]

    def gates(
        self, left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor
    ) -> dict[str, AnyTensor]:
        """Compute the gates, by name. A forget gate near 1 keeps that child's memory."""
        h_left, _ = left.chunk(2, -1)
        h_right, _ = right.chunk(2, -1)
        *z_gates, _ = _linear(h_left, h_right, weight, bias).chunk(5, -1)
        names = "input", "keep left", "keep right", "output"
        return {name: z.sigmoid() for name, z in zip(names, z_gates, strict=True)}


MakeLinear = Callable[[int, int], Any]  # a layer like nn.Linear, from the sizes in and out


class RuleCell(nn.Module):
    """A cell that knows its own derivative, with the weights of `RNNOp` or `LSTMOp`."""

    def __init__(self, rule: RNNRule | LSTMRule, hidden_size: int, dropout: float = 0.0) -> None:
        inputs, outputs = rule.weight_shape(hidden_size)
        self.rule = rule
        self.weight = weights(inputs, outputs, std=inputs**-0.5)
        self.bias = weights(outputs)
        self.dropout = nn.Dropout(dropout)

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        return self.dropout(self.rule.forward(left, right, self.weight, self.bias))


def split_outputs(weight: AnyTensor, bias: AnyTensor, count: int) -> list[tuple[np.ndarray, ...]]:
    """Cut a linear map into `count` maps with equal shares of its outputs: (weight, bias) each."""
    weight_parts = np.split(backends.to_numpy(weight), count, -1)
    bias_parts = np.split(backends.to_numpy(bias), count, -1)
    return list(zip(weight_parts, bias_parts, strict=True))


class RNNCell(RuleCell):
    def __init__(self, hidden_size: int, dropout: float = 0.0) -> None:
        super().__init__(RNNRule(), hidden_size, dropout)

    def equations(self, left: np.ndarray, right: np.ndarray) -> Equations:
        equations = with_children(left, right)
        equations.layer("parent", "tanh", ["left", "right"], self.weight, self.bias)
        return equations


class TreeLSTMCell(RuleCell):
    def __init__(self, hidden_size: int, dropout: float = 0.0) -> None:
        super().__init__(LSTMRule(), hidden_size, dropout)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        return LSTMRule().gates(left, right, self.weight, self.bias)

    def equations(self, left: np.ndarray, right: np.ndarray) -> Equations:
        equations = Equations()
        for side, state in (("left", left), ("right", right)):
            h, c = np.split(state, 2)
            equations.given(f"h {side}", h, f"what the {side} child shows")
            equations.given(f"c {side}", c, f"the {side} child's memory")
        memories = {"keep left": "c left", "keep right": "c right"}
        self.write_equations(equations, ["h left", "h right"], memories)
        return equations

    def write_equations(
        self, equations: Equations, h_lines: list[str], memories: dict[str, str]
    ) -> None:
        """Add the cell's lines. `h_lines` names both h's; `memories` maps forget gates to c's."""
        to_input, *to_forget, to_output, to_new = split_outputs(self.weight, self.bias, 5)
        for gate, linear in zip(memories, to_forget, strict=False):
            equations.layer(gate, "σ", h_lines, *linear)
        equations.layer("input", "σ", h_lines, *to_input)
        equations.layer("new", "tanh", h_lines, *to_new)
        equations.layer("output", "σ", h_lines, *to_output)
        equations.sum_of_products("c", *memories.items(), ("input", "new"))
        equations.pointwise("h", "{} × tanh({})", lambda gate, c: gate * np.tanh(c), "output", "c")
        equations.state_parts = "h", "c"


class GatedCell(nn.Module):
    """Mixes both children and a new vector by gates, as in Ordered Memory (Shen et al., 2019)."""

    def __init__(
        self, hidden_size: int, dropout: float = 0.0, linear: MakeLinear = nn.Linear
    ) -> None:
        self.hidden = linear(2 * hidden_size, 4 * hidden_size)
        self.output = linear(4 * hidden_size, 4 * hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(hidden_size)

    def _gates_and_candidate(self, left: AnyTensor, right: AnyTensor) -> tuple[AnyTensor, ...]:
        width = left.shape[-1]
        x = self.hidden(nn.cat([left, right], -1)).relu()  # (nodes, 4 * width)
        x = self.output(self.dropout(x))
        gates, candidate = x.split([3 * width, width], -1)
        keep_left, keep_right, write = gates.sigmoid().chunk(3, -1)
        return keep_left, keep_right, write, candidate

    def forward(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        keep_left, keep_right, write, candidate = self._gates_and_candidate(left, right)
        return self.norm(keep_left * left + keep_right * right + write * candidate)

    def gates(self, left: AnyTensor, right: AnyTensor) -> dict[str, AnyTensor]:
        keep_left, keep_right, write, _ = self._gates_and_candidate(left, right)
        return {"keep left": keep_left, "keep right": keep_right, "input": write}

    def equations(self, left: np.ndarray, right: np.ndarray) -> Equations:
        equations = with_children(left, right)
        equations.layer("hidden", "relu", ["left", "right"], self.hidden.weight, self.hidden.bias)
        *to_gates, to_new = split_outputs(self.output.weight, self.output.bias, 4)
        for gate, linear in zip(("keep left", "keep right", "input"), to_gates, strict=True):
            equations.layer(gate, "σ", ["hidden"], *linear)
        equations.layer("new", "", ["hidden"], *to_new)
        kept = ("keep left", "left"), ("keep right", "right")
        equations.sum_of_products("mix", *kept, ("input", "new"))
        equations.layer_norm("parent", "mix", self.norm)
        return equations
