"""A user's PyTorch cell or encoder as a module of ours. Importing this loads torch.

Its weights are held here, so they are saved, moved and trained like any others, and are put into
the module before a call. The window keeps models on numpy, and there each call crosses to torch.
"""

import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from engine import backends, nn, user_code
from engine.autograd import Parameter, Tensor
from engine.backends import AnyTensor, on_numpy
from engine.errors import InputError
from engine.models.batch import CLOSE_ID, OPEN_ID, PADDING_ID, UNKNOWN_ID, Batch
from engine.models.encoder import Capability, Encoder
from engine.models.sites import UNWATCHED, Site, Sites
from engine.trees.forest import Ints

_STORABLE = {torch.float16, torch.float32, torch.float64, torch.bool, torch.uint8, torch.int8}
_STORABLE |= {torch.int16, torch.int32, torch.int64}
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

    def lookup_tables(self) -> list[AnyTensor]:
        """Find the tables by name, since a user's table of positions may be a bare parameter."""
        return [w for name, w in self.weights.items() if "embedding" in name or "positions" in name]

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


_PAIR = [OPEN_ID, UNKNOWN_ID, UNKNOWN_ID, CLOSE_ID]
# A batch to try the encoder on. Its second row is also tried alone, without the padding.
_TRIAL = np.array(
    [
        [OPEN_ID, *_PAIR, UNKNOWN_ID, CLOSE_ID],
        [*_PAIR, *[PADDING_ID] * 3],
        [UNKNOWN_ID, *[PADDING_ID] * 6],
    ]
)
_DEPENDS_ON_BATCH = (
    "Encoder gives an input another vector in a padded batch than alone, so its answers would "
    "depend on the batch. Does it use padding_mask, and batch_first=True?"
)
_AXES_UNCLEAR = (
    "Encoder's attention must be (batch, layers, heads, query, key), and an axis is missing. "
    "If the heads were averaged, ask for each with average_attn_weights=False. If these are the "
    "heads of one layer, return it in a list: [attention]"
)


class _Output(NamedTuple):
    vector: torch.Tensor  # (batch, width)
    states: torch.Tensor | None  # (batch, layers, time, width)
    attention: torch.Tensor | None  # (batch, layers, heads, query, key)


def _stacked(value: Any) -> Any:
    """Turn a list of layers into one tensor, with the layers second."""
    if isinstance(value, list | tuple):
        are_tensors = all(isinstance(layer, torch.Tensor) for layer in value)
        if are_tensors and len({layer.shape for layer in value}) == 1:
            return torch.stack(list(value), 1)
    return value


class UserEncoder(Encoder):
    """Wraps a user's Encoder. It is called as a whole, so its states can be seen but not edited."""

    def __init__(self, kind: Any, words: int, width: int) -> None:
        self.own = TorchModule(lambda: kind(words, width), "Encoder(vocabulary_size, width)")
        self.own.what = "Encoder.forward(ids, padding_mask)"
        self.width = width
        self.eval()
        with torch.no_grad():
            vectors, states, attention = self._call(_TRIAL, None)
            alone = self._call(np.array([_PAIR]), None).vector[0]
        self.train()
        if not vectors.isfinite().all():
            raise InputError("Encoder's vector is not finite. Is padding_mask the wrong way round?")
        rounding = 0.03 * alone.abs().max()  # a few steps of bfloat16
        if (vectors[1] - alone).abs().max() > rounding:
            self.faults += (_DEPENDS_ON_BATCH,)
        self.offers = frozenset({Capability.VECTORS})
        if states is not None:
            self.offers |= {Capability.STATES}
            self.state_layers = states.shape[1]
        if attention is not None and attention.ndim < 5:
            self.faults += (_AXES_UNCLEAR,)  # averaged layers would look like one layer's heads
        elif attention is not None:
            self.offers |= {Capability.ATTENTION}
            self.attention_layers, self.heads = attention.shape[1:3]

    def _call(self, padded: Ints, device: torch.device | None) -> _Output:
        ids = torch.as_tensor(padded, dtype=torch.long, device=device)
        returned = self.own(ids, ids == PADDING_ID)
        parts = returned if isinstance(returned, Mapping) else {"vector": returned}
        if others := parts.keys() - set(_Output._fields):
            raise InputError(f"Encoder returns {others.pop()!r}; it may return {_Output._fields}")
        batch, time = ids.shape
        vector = parts.get("vector")
        states = _stacked(parts.get("states"))
        attention = _stacked(parts.get("attention"))
        if isinstance(states, torch.Tensor) and states.ndim == 3:  # a lone layer
            states = states[:, None]
        check_shape("Encoder's vector must be (batch, width) =", vector, (batch, self.width))
        if states is not None:
            rule = "Encoder's states must be (batch, layers, time, width) ="
            check_shape(rule, states, (batch, "layers", time, self.width))
        lacks_an_axis = isinstance(attention, torch.Tensor) and attention.ndim < 5
        if attention is not None and not lacks_an_axis:
            rule = "Encoder's attention must be (batch, layers, heads, query, key) ="
            check_shape(rule, attention, (batch, "layers", "heads", time, time))
        if not parts["vector"].is_floating_point():
            raise InputError(f"Encoder's vector must hold floats, not {parts['vector'].dtype}")
        return _Output(parts["vector"], states, attention)

    def reads(self, ids: Ints) -> np.ndarray:
        return np.ones(len(ids), bool)

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Ints:
        """Pad the ids into (batch, time)."""
        places = batch.places(np.arange(len(batch.lengths)))
        return np.where(places >= 0, batch.ids[places], PADDING_ID)

    def forward(
        self, plan: Ints, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        assert not sites.hooks and positions is None
        weight = next(iter(self.own.weights.values()), None)
        if isinstance(weight, torch.Tensor):
            return self._call(plan, weight.device).vector.float()  # autocast may have narrowed it
        with torch.no_grad():
            vector, states, attention = self._call(plan, None)
        for site, layers in ((Site.STATES, states), (Site.ATTENTION, attention)):
            if layers is None or (
                site is Site.ATTENTION and Capability.ATTENTION not in self.offers
            ):
                continue
            for layer in layers.unbind(1):
                sites.record(site, backends.to_numpy(layer))
        return Tensor(backends.to_numpy(vector.float()))
