"""A user's PyTorch module, or cell, as a module of ours. Importing this loads torch.

Its weights are held here, so they are saved, moved and trained like any others, and are put into
the module before a call. The window keeps models on numpy, and there each call crosses to torch.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import torch

from engine import backends, nn, user_code
from engine.autograd import Parameter, Tensor
from engine.backends import AnyTensor, on_numpy
from engine.errors import InputError

_STORABLE = {torch.float16, torch.float32, torch.float64, torch.bool, torch.uint8, torch.int8}
_STORABLE |= {torch.int16, torch.int32, torch.int64}
_EMBEDDINGS = torch.nn.Embedding, torch.nn.EmbeddingBag
_calling = threading.Lock()  # the window may call one module from several threads


def _as_torch(x: AnyTensor) -> torch.Tensor:
    return torch.from_numpy(x.data) if isinstance(x, Tensor) else x


class TorchModule(nn.Module):
    def __init__(self, make: Callable[[], torch.nn.Module], what: str) -> None:
        """Build the module with `make`, and take over its weights. `what` names it in errors."""
        self.make = make
        self.what = what
        self.seed = int(nn.module.generator().integers(2**62))
        self._build(torch.device("cpu"))
        self.weights: dict[str, AnyTensor] = {}
        self.weight_at: dict[str, str] = {}  # by path in the module; tied paths share a weight
        parameters = dict(self.module.named_parameters(remove_duplicate=False))
        buffers = dict(self.module.named_buffers(remove_duplicate=False))
        self.buffers = set(buffers)
        self.transient = self.buffers - self.module.state_dict().keys()  # persistent=False
        first_paths: dict[int, str] = {}
        for path, tensor in (parameters | buffers).items():
            if tensor.dtype in _STORABLE:
                name = first_paths.setdefault(id(tensor), path)
                self.weight_at[path] = name
                with user_code.blaming(what):
                    self.weights[name] = Parameter(backends.to_numpy(tensor), tensor.requires_grad)
            elif path not in self.transient:
                raise InputError(
                    f"{what}: a run cannot store {path}, which is {tensor.dtype}. Keep it in "
                    "float32 or, if it is a constant buffer, register it with persistent=False"
                )

    def _build(self, device: torch.device) -> None:
        """Make a new module for this device, since a used one may cache tensors on another."""
        with torch.random.fork_rng(devices=[]), user_code.blaming(self.what):
            torch.default_generator.manual_seed(self.seed)  # torch.manual_seed seeds the GPUs too
            module = self.make()
            self.module = module if device.type == "cpu" else module.to(device)
        self.device = device

    @property
    def buffer_size(self) -> int:
        """Count the numbers in its buffers, which are stored but are no parameters."""
        return sum(math.prod(w.shape) for name, w in self.weights.items() if name in self.buffers)

    def lookup_tables(self) -> list[AnyTensor]:
        """Find the weights of embedding layers, and bare parameters that are named as tables."""
        tables = []
        for path, name in self.weight_at.items():
            owner, _, attribute = path.rpartition(".")
            is_layer = isinstance(self.module.get_submodule(owner), _EMBEDDINGS)
            if is_layer or "embedding" in attribute or "positions" in attribute:
                tables.append(self.weights[name])
        return tables

    def forward(self, *inputs: AnyTensor) -> Any:
        return self.call("__call__", *inputs)

    def call(self, method: str, *inputs: AnyTensor) -> Any:
        """Call a method of the module. On either backend, the result is torch's."""
        tensors = [_as_torch(x) for x in inputs]
        with _calling, user_code.blaming(self.what):
            if tensors[0].device != self.device:
                self._build(tensors[0].device)
            self._install_weights()
            self.module.train(self.training)
            result = getattr(self.module, method)(*tensors)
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
        for path in self.buffers & self.weight_at.keys():
            weight = self.weights[self.weight_at[path]]
            assigned = self.module.get_buffer(path)
            if assigned.shape != weight.shape and path in self.transient:
                del self.weight_at[path]  # a cache that grows is the module's own affair
            elif self.training and assigned.shape != weight.shape:
                raise InputError(
                    f"the buffer {path} must keep its shape {tuple(weight.shape)}; "
                    "register a cache with persistent=False"
                )
            elif self.training and isinstance(weight, torch.Tensor):
                # Under autocast it may have become bfloat16, which a run cannot store.
                is_storable = assigned.dtype in _STORABLE
                weight.data = assigned.detach().to(assigned.dtype if is_storable else weight.dtype)


class TorchCell(TorchModule):
    def __init__(self, make: Callable[[], torch.nn.Module], what: str) -> None:
        super().__init__(make, what)
        if hasattr(self.module, "gates"):
            self.gates = self._gates

    def _gates(self, left: AnyTensor, right: AnyTensor) -> Any:
        return self.call("gates", left, right)

    def _parents(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        parents = super().forward(left, right)
        check_shape(f"{self.what} must return its inputs' shape", parents, tuple(left.shape))
        return parents.to(left.dtype)  # autocast may have narrowed it

    def forward(self, *children: AnyTensor) -> AnyTensor:
        if isinstance(children[0], Tensor):
            return on_numpy.with_custom_backward(
                self._through_torch, self._through_torch, *children
            )
        return self._parents(*children)

    def _through_torch(self, *children: Tensor) -> Any:
        """Compute the parents for our autograd, with a backward pass as far as the children."""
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
    """Refuse a value of another shape. An axis that is given by a name may have any size."""
    shape = tuple(value.shape) if isinstance(value, torch.Tensor) else ()
    fits = len(shape) == len(expected) and all(
        isinstance(wanted, str) or size == wanted
        for size, wanted in zip(shape, expected, strict=True)
    )
    if not fits:
        got = shape if isinstance(value, torch.Tensor) else type(value).__name__
        raise InputError(f"{rule} ({', '.join(map(str, expected))}), not {got}")
