"""The RNN and Tree-LSTM cells as bare formulas, each with its derivative (`executor.Rule`)."""

from typing import Any

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError


class RNNRule:
    """tanh of a linear map of both children (Socher et al., 2011)."""

    def weight_shape(self, hidden_size: int) -> tuple[int, int]:
        return 2 * hidden_size, hidden_size

    def inputs(self, both: AnyTensor) -> AnyTensor:
        return both

    def forward(self, both: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[Any, ...]:
        parent = backends.of(both).linear(both, weight, bias).tanh()  # (nodes, hidden)
        return (parent,)

    def backward(self, gradient: AnyTensor, memo: Any, transposed: AnyTensor) -> tuple[Any, Any]:
        (parent,) = memo
        grad_linear = backends.of(gradient).through_tanh(gradient, parent)
        grad_both = grad_linear @ transposed  # (nodes, 2 * hidden)
        return grad_linear, grad_both

    def gates(self, memo: Any) -> dict[str, AnyTensor]:
        return {}


class LSTMRule:
    """A binary Tree-LSTM (Tai et al., 2015). A vector is h and c side by side."""

    def weight_shape(self, hidden_size: int) -> tuple[int, int]:
        if hidden_size % 2:
            raise InputError(f"an LSTM's size is h and c together, so even, not {hidden_size}")
        return hidden_size, 5 * hidden_size // 2  # from two h's to four gates and a candidate

    def inputs(self, both: AnyTensor) -> AnyTensor:
        h_left, _, h_right, _ = both.chunk(4, -1)
        return backends.of(both).cat([h_left, h_right], -1)

    def forward(self, both: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[Any, ...]:
        ops = backends.of(both)
        size = both.shape[-1] // 4  # of h, of c and of each gate
        h_left, c_left, h_right, c_right = both.chunk(4, -1)
        z = ops.linear(ops.cat([h_left, h_right], -1), weight, bias)  # (nodes, 5 * size)
        gates = z[..., : 4 * size].sigmoid()
        candidate = z[..., 4 * size :].tanh()
        input_gate, forget_left, forget_right, output_gate = gates.chunk(4, -1)
        c = input_gate * candidate + forget_left * c_left + forget_right * c_right
        tanh_c = c.tanh()
        h = output_gate * tanh_c
        parent = ops.cat([h, c], -1)
        return parent, gates, candidate, tanh_c, c_left, c_right

    def backward(self, gradient: AnyTensor, memo: Any, transposed: AnyTensor) -> tuple[Any, Any]:
        ops = backends.of(gradient)
        _, gates, candidate, tanh_c, c_left, c_right = memo
        input_gate, forget_left, forget_right, output_gate = gates.chunk(4, -1)
        grad_h, grad_c = gradient.chunk(2, -1)
        grad_c = grad_c + ops.through_tanh(grad_h * output_gate, tanh_c)  # c also acts through h

        # Each gate's gradient is that of its product, times what it multiplies.
        grad_gates = ops.cat(
            [grad_c * candidate, grad_c * c_left, grad_c * c_right, grad_h * tanh_c], -1
        )
        grad_z_gates = ops.through_sigmoid(grad_gates, gates)
        grad_z_candidate = ops.through_tanh(grad_c * input_gate, candidate)
        grad_z = ops.cat([grad_z_gates, grad_z_candidate], -1)  # (nodes, 5 * size)

        grad_h_left, grad_h_right = (grad_z @ transposed).chunk(2, -1)
        grad_c_left = grad_c * forget_left
        grad_c_right = grad_c * forget_right
        grad_both = ops.cat([grad_h_left, grad_c_left, grad_h_right, grad_c_right], -1)
        return grad_z, grad_both

    def gates(self, memo: Any) -> dict[str, AnyTensor]:
        """Under the names that people see. A forget gate near 1 keeps that child's memory."""
        _, gates, *_ = memo
        names = "input", "keep left", "keep right", "output"
        return dict(zip(names, gates.chunk(4, -1), strict=True))
