"""A person's `torch.nn.Module` as one of ours. Importing this loads torch.

Its weights are held here, so they are saved, moved and trained like any others, and are put into
the module before a call. The window keeps models on numpy, and there each call crosses to torch.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch

from engine import backends, nn, own_files
from engine.autograd import Parameter, Tensor
from engine.backends import AnyTensor, on_numpy
from engine.errors import InputError

_calling = threading.Lock()  # the window may call one module from several threads


def _as_torch(x: AnyTensor) -> torch.Tensor:
    return torch.from_numpy(x.data) if isinstance(x, Tensor) else x


class TorchModule(nn.Module):
    def __init__(self, make: Callable[[], torch.nn.Module], what: str) -> None:
        """`what` names it in errors."""
        with torch.random.fork_rng(devices=[]), own_files.blaming(what):
            torch.manual_seed(int(nn.module.generator().integers(2**62)))
            self.module = make()
            self.weights: dict[str, AnyTensor] = {}
            self.weight_at: dict[str, str] = {}  # by path in the module; tied paths share a weight
            first_paths: dict[int, str] = {}
            parameters = self.module.named_parameters(remove_duplicate=False)
            buffers = self.module.named_buffers(remove_duplicate=False)
            for path, tensor in (*parameters, *buffers):
                name = first_paths.setdefault(id(tensor), path)
                self.weight_at[path] = name
                self.weights[name] = Parameter(backends.to_numpy(tensor), tensor.requires_grad)
        self.buffers = {path for path, _ in self.module.named_buffers(remove_duplicate=False)}
        self.what = what

    def forward(self, *inputs: AnyTensor) -> Any:
        return self.call(self.module, *inputs)

    def call(self, function: Callable[..., Any], *inputs: AnyTensor) -> Any:
        """Whichever backend the weights and the inputs are on, the result is torch's."""
        with _calling, own_files.blaming(self.what):
            self._install_weights()
            self.module.train(self.training)
            result = function(*map(_as_torch, inputs))
            if self.training:
                self._keep_assigned_buffers()
            return result

    def _install_weights(self) -> None:
        """Put our weights into the module. They stay, as a backward pass may read them again."""
        for path, name in self.weight_at.items():
            tensor = _as_torch(self.weights[name])
            if path in self.buffers:
                tensor = tensor.detach()
            elif not isinstance(tensor, torch.nn.Parameter):
                tensor = torch.nn.Parameter(tensor, requires_grad=False)
            owner, _, attribute = path.rpartition(".")
            setattr(self.module.get_submodule(owner), attribute, tensor)

    def _keep_assigned_buffers(self) -> None:
        """Take over any buffer that the module replaced, as in `self.mean = 0.9 * self.mean`."""
        for path in self.buffers:
            weight = self.weights[self.weight_at[path]]
            assigned = self.module.get_buffer(path)
            if assigned.shape != weight.shape:
                raise InputError(f"the buffer {path} must keep its shape {tuple(weight.shape)}")
            if isinstance(weight, torch.Tensor):
                weight.data = assigned.detach()


class TorchCell(TorchModule):
    def __init__(self, make: Callable[[], torch.nn.Module], what: str) -> None:
        super().__init__(make, what)
        if hasattr(self.module, "gates"):
            self.gates = self._gates

    def _gates(self, left: AnyTensor, right: AnyTensor) -> Any:
        own_gates: Any = self.module.gates
        return self.call(own_gates, left, right)

    def _parents(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        parents = super().forward(left, right)
        check_shape(f"{self.what} must return its inputs' shape", parents, tuple(left.shape))
        return parents

    def forward(self, *children: AnyTensor) -> AnyTensor:
        if isinstance(children[0], Tensor):
            return on_numpy.with_own_backward(self._through_torch, self._through_torch, *children)
        return self._parents(*children)

    def _through_torch(self, *children: Tensor) -> Any:
        """The parents on our autograd, with a backward pass as far as the children."""
        inputs = [_as_torch(child).requires_grad_() for child in children]
        with torch.enable_grad():
            parents = self._parents(*(x.clone() for x in inputs))  # it may work in place

        def backward(gradient: Tensor) -> list[Tensor]:
            found = torch.autograd.grad(
                parents,
                inputs,
                torch.tensor(gradient.data),
                retain_graph=True,
                materialize_grads=True,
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
