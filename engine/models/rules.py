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
        return (backends.of(both).linear(both, weight, bias).tanh(),)

    def backward(self, gradient: AnyTensor, memo: Any, transposed: AnyTensor) -> tuple[Any, Any]:
        at_linear = backends.of(gradient).through_tanh(gradient, memo[0])
        return at_linear, at_linear @ transposed

    def gates(self, memo: Any) -> dict[str, AnyTensor]:
        return {}


class LSTMRule:
    """A binary Tree-LSTM (Tai et al., 2015). A vector is h and c side by side."""

    def weight_shape(self, hidden_size: int) -> tuple[int, int]:
        if hidden_size % 2:
            raise InputError(f"an LSTM's size is h and c together, so even, not {hidden_size}")
        return hidden_size, 5 * hidden_size // 2

    def inputs(self, both: AnyTensor) -> AnyTensor:
        return backends.of(both).cat(both.chunk(4, -1)[::2], -1)

    def forward(self, both: AnyTensor, weight: AnyTensor, bias: AnyTensor) -> tuple[Any, ...]:
        ops, half = backends.of(both), both.shape[-1] // 4
        h_left, c_left, h_right, c_right = both.chunk(4, -1)
        z = ops.linear(ops.cat([h_left, h_right], -1), weight, bias)
        gates, candidate = z[..., : 4 * half].sigmoid(), z[..., 4 * half :].tanh()
        write, keep_left, keep_right, show = gates.chunk(4, -1)
        c = write * candidate + keep_left * c_left + keep_right * c_right
        squashed = c.tanh()
        return ops.cat([show * squashed, c], -1), gates, candidate, squashed, c_left, c_right

    def backward(self, gradient: AnyTensor, memo: Any, transposed: AnyTensor) -> tuple[Any, Any]:
        ops = backends.of(gradient)
        _, gates, candidate, squashed, c_left, c_right = memo
        write, keep_left, keep_right, show = gates.chunk(4, -1)
        at_h, at_c = gradient.chunk(2, -1)
        at_c = at_c + ops.through_tanh(at_h * show, squashed)
        at_gates = ops.cat([at_c * candidate, at_c * c_left, at_c * c_right, at_h * squashed], -1)
        at_candidate = ops.through_tanh(at_c * write, candidate)
        at_linear = ops.cat([ops.through_sigmoid(at_gates, gates), at_candidate], -1)
        at_left, at_right = (at_linear @ transposed).chunk(2, -1)
        return at_linear, ops.cat([at_left, at_c * keep_left, at_right, at_c * keep_right], -1)

    def gates(self, memo: Any) -> dict[str, AnyTensor]:
        names = "input", "keep left", "keep right", "output"
        return dict(zip(names, memo[1].chunk(4, -1), strict=True))
