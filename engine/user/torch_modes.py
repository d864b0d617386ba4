"""Two ways to run a PyTorch module that leave the module as it is. Importing this loads torch.

Each is a context manager, and holds only on the thread that enters it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_ROUND_ROWS = 16
_LARGE_MATRIX = 2**16  # below so many weights, changing the layout costs more than it saves


def _widened(x: Any) -> Any:
    if isinstance(x, torch.Tensor):
        return x.double() if x.dtype == torch.float32 else x
    return torch.float64 if x is torch.float32 else x


class InFloat64(TorchFunctionMode):
    """Computes in float64, even where a module asks for float32, as Llama's norm does."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is torch.Tensor.float:
            function = torch.Tensor.double
        options = {name: _widened(value) for name, value in (options or {}).items()}
        # A new tensor is widened at once, or writing into it would write into a wide copy.
        return _widened(function(*map(_widened, arguments), **options))


class WithOneDnn(TorchFunctionMode):
    """Hands large linear layers to oneDNN, which comes with torch and is still float32.

    On an AMD processor it is about twice as fast as MKL, which torch would use.
    """

    @staticmethod
    def suits(device: torch.device) -> bool:
        """Say whether this is an x86 processor, and torch has oneDNN switched on."""
        is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
        is_present = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
        return device.type == "cpu" and is_x86 and bool(is_present)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if options or len(arguments) != 3:
            return function(*arguments, **(options or {}))
        if function is torch.nn.functional.linear:
            return _linear(*arguments)
        if function is torch.addmm and arguments[0].ndim == 1:  # as GPT-2 writes a linear layer
            bias, x, weight = arguments
            return _linear(x, weight.T, bias)
        return function(*arguments)


def _linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """Compute a linear layer, by oneDNN where that pays."""
    is_small = weight.numel() < _LARGE_MATRIX or x.numel() == x.shape[-1]
    if is_small or x.requires_grad or not weight.is_contiguous():
        return torch.nn.functional.linear(x, weight, bias)
    rows = x.flatten(0, -2)
    count = len(rows)
    # oneDNN keeps code for each shape that it has met, so the number of rows is rounded up.
    if count > _ROUND_ROWS and count % _ROUND_ROWS:
        rows = torch.nn.functional.pad(rows, (0, 0, 0, -count % _ROUND_ROWS))
    result = torch.nn.functional.linear(rows.to_mkldnn(), weight, bias).to_dense()
    return result[:count].unflatten(0, x.shape[:-1])
