"""Gradients against finite differences."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.autograd.graph import no_grad
from engine.autograd.promotion import widest_precision
from engine.autograd.tensors import Tensor


def gradcheck(
    function: Callable[..., Tensor],
    inputs: Tensor | Sequence[Tensor],
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
) -> bool:
    """Check gradients against finite differences, on float64 copies of the inputs.

    Return True, or raise an AssertionError that names the wrong element.
    """
    if isinstance(inputs, Tensor):
        inputs = [inputs]
    copies = list(inputs)
    checked = [i for i, x in enumerate(copies) if isinstance(x, Tensor) and x.requires_grad]
    if not checked:
        raise ValueError("gradcheck needs an input with requires_grad=True")
    for position in checked:
        copies[position] = Tensor(copies[position].data.astype(np.float64), requires_grad=True)

    def run() -> Tensor:
        with widest_precision():  # a step of `eps` would be lost in float32
            return function(*copies)

    output = run()
    # A random direction, because all ones would hide a wrong axis.
    direction = np.random.default_rng(0).standard_normal(output.shape)
    output.backward(direction)

    def projected_output() -> float:
        with no_grad():
            return float((run().data * direction).sum())

    for position in checked:
        x = copies[position]
        analytic = np.zeros(x.shape) if x.grad is None else x.grad.data
        for index in np.ndindex(x.shape):
            centre = x.data[index]
            x.data[index] = centre + eps
            above = projected_output()
            x.data[index] = centre - eps
            below = projected_output()
            x.data[index] = centre
            numeric = (above - below) / (2 * eps)
            if not np.isclose(analytic[index], numeric, rtol, atol):
                raise AssertionError(
                    f"input {position}, element {index}: backward gives {analytic[index]:.6g}, "
                    f"finite differences give {numeric:.6g}"
                )
    return True
