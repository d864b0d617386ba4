"""Gradients against finite differences."""

from collections.abc import Callable, Sequence

import numpy as np

from engine.autograd.graph import no_grad
from engine.autograd.tensors import Tensor


def gradcheck(
    function: Callable[..., Tensor],
    inputs: Tensor | Sequence[Tensor],
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
) -> bool:
    """True, or an AssertionError that names the wrong element. Works on float64 copies."""
    copies = [
        Tensor(x.data.astype(np.float64), True) if isinstance(x, Tensor) and x.requires_grad else x
        for x in ([inputs] if isinstance(inputs, Tensor) else inputs)
    ]
    checked = {i: x for i, x in enumerate(copies) if isinstance(x, Tensor) and x.requires_grad}
    if not checked:
        raise ValueError("gradcheck needs an input with requires_grad=True")
    output = function(*copies)
    # All ones would hide a wrong axis.
    direction = np.random.default_rng(0).standard_normal(output.shape)
    output.backward(direction)

    def height() -> float:
        with no_grad():
            return float((function(*copies).data * direction).sum())

    for position, x in checked.items():
        found = np.zeros(x.shape) if x.grad is None else x.grad.data
        for index in np.ndindex(x.shape):
            centre = x.data[index]
            x.data[index] = centre + eps
            above = height()
            x.data[index] = centre - eps
            slope = (above - height()) / (2 * eps)
            x.data[index] = centre
            if not np.isclose(found[index], slope, rtol, atol):
                raise AssertionError(
                    f"input {position}, element {index}: backward gives {found[index]:.6g}, "
                    f"finite differences give {slope:.6g}"
                )
    return True
