"""The RNN and Tree-LSTM cells as bare formulas, each with its derivative (`fused.Rule`)."""

from typing import Any

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.trees.fused import Tensors


def _linear(left: AnyTensor, right: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> AnyTensor:
    ops = backends.of(left)
    return ops.linear(ops.cat([left, right], -1), weight, bias)


class RNNRule:
    """tanh of a linear map of both children (Socher et al., 2011)."""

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
    """A binary Tree-LSTM (Tai et al., 2015). A vector is h and c side by side."""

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
        """Under the names that people see. A forget gate near 1 keeps that child's memory."""
        h_left, _ = left.chunk(2, -1)
        h_right, _ = right.chunk(2, -1)
        *z_gates, _ = _linear(h_left, h_right, weight, bias).chunk(5, -1)
        names = "input", "keep left", "keep right", "output"
        return {name: z.sigmoid() for name, z in zip(names, z_gates, strict=True)}
