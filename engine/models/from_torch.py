"""A person's `torch.nn.Module` as one of ours. Importing this loads torch.

Its weights are held here, so they are saved, moved and trained like any others, and are lent to the
module for each call. The window keeps models on numpy, and there each call crosses over to torch.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch

from engine import backends, nn, own_files
from engine.autograd import Parameter, Tensor
from engine.backends import AnyTensor, on_numpy
from engine.errors import InputError

_lending = threading.Lock()  # the window may call one module from several threads


def _as_torch(x: AnyTensor) -> torch.Tensor:
    return torch.from_numpy(x.data) if isinstance(x, Tensor) else x


class TorchModule(nn.Module):
    def __init__(self, make: Callable[[], torch.nn.Module], what: str) -> None:
        """`what` names it in errors."""
        with torch.random.fork_rng(devices=[]), own_files.blaming(what):
            torch.manual_seed(int(nn.module.generator().integers(2**62)))
            self.module = make()
            tensors = [*self.module.named_parameters(), *self.module.named_buffers()]
            self.weights = {
                name: Parameter(backends.to_numpy(tensor).copy(), tensor.requires_grad)
                for name, tensor in tensors
            }
        self.what = what

    def forward(self, *inputs: AnyTensor) -> Any:
        """Whichever backend the weights and the inputs are on, the result is torch's."""
        weights = {name: _as_torch(weight) for name, weight in self.weights.items()}
        with _lending, own_files.blaming(self.what):
            self.module.train(self.training)
            return torch.func.functional_call(self.module, weights, tuple(map(_as_torch, inputs)))


class TorchCell(TorchModule):
    def _parents(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        parents = super().forward(left, right)
        check_shape(f"{self.what} must return its inputs' shape", parents, tuple(left.shape))
        return parents

    def forward(self, *children: AnyTensor) -> AnyTensor:
        if isinstance(children[0], Tensor):
            return on_numpy.with_own_backward(self._across, self._across, *children)
        return self._parents(*children)

    def _across(self, *children: Tensor) -> Any:
        """The parents on our autograd, with a backward pass as far as the children."""
        inputs = [_as_torch(child).requires_grad_() for child in children]
        with torch.enable_grad():
            parents = self._parents(*(x.clone() for x in inputs))  # it may work in place

        def backward(gradient: Tensor) -> list[Tensor]:
            found = torch.autograd.grad(
                parents, inputs, torch.tensor(gradient.data), True, materialize_grads=True
            )
            return [Tensor(x.numpy()) for x in found]

        return Tensor(backends.to_numpy(parents)), backward


def check_shape(rule: str, value: Any, expected: tuple[int | str, ...]) -> None:
    """An axis that is given by a name may have any size."""
    shape = tuple(value.shape) if isinstance(value, torch.Tensor) else ()
    fits = len(shape) == len(expected) and all(
        isinstance(wanted, str) or size == wanted
        for size, wanted in zip(shape, expected, strict=True)
    )
    if not fits:
        got = shape if isinstance(value, torch.Tensor) else type(value).__name__
        raise InputError(f"{rule} ({', '.join(map(str, expected))}), not {got}")
