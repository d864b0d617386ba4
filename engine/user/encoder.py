"""A user's PyTorch `Encoder` behind our own interface. Importing this loads torch.

If it names its layers with `sites()`, hooks make their outputs sites, as for a pretrained model.
"""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from engine import backends, user_code
from engine.autograd import Tensor
from engine.backends import AnyTensor, on_numpy
from engine.errors import InputError
from engine.models.batch import CLOSE_ID, OPEN_ID, PADDING_ID, UNKNOWN_ID, Batch
from engine.models.encoder import EDITABLE_STATES, Capability, Encoder
from engine.models.sites import UNWATCHED, Site, Sites
from engine.trees.forest import Ints
from engine.user import torch_sites
from engine.user.torch_modes import InFloat64
from engine.user.torch_module import TorchModule, check_shape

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


def _layers_of(module: Any) -> list[torch.nn.Module]:
    if not callable(getattr(module, "sites", None)):
        return []
    layers = module.sites()
    layers = list(layers) if isinstance(layers, Iterable) else []
    if not layers or not all(isinstance(layer, torch.nn.Module) for layer in layers):
        raise InputError("Encoder.sites() must return a list of its modules")
    return layers


def _watched(kind: Any, words: int, width: int) -> torch.nn.Module:
    """Build the encoder, with hooks on any layers that it names."""
    module = kind(words, width)
    if layers := _layers_of(module):
        torch_sites.watch_layers(layers)
        for part in module.modules():
            if isinstance(part, torch.nn.TransformerEncoder):  # or it would hide the padding
                part.use_nested_tensor = False
    return module


def _with_backward(vector: torch.Tensor) -> Tensor:
    """Hand it to our autograd, whose backward pass then goes on in torch's, to any edited site."""

    def forward(handle: Tensor) -> Any:
        def backward(gradient: Tensor) -> list[Tensor]:
            vector.backward(torch.tensor(gradient.data))
            return [Tensor(np.zeros(1))]

        return Tensor(backends.to_numpy(vector)), backward

    handle = Tensor(np.zeros(1))
    handle.requires_grad = True
    return on_numpy.with_custom_backward(forward, forward, handle)


class UserEncoder(Encoder):
    """Wraps a user's Encoder. States that it merely returns can be seen, but not edited."""

    pools = True  # for all that we know

    def __init__(self, kind: Any, words: int, width: int) -> None:
        make = partial(_watched, kind, words, width)
        self.own = TorchModule(make, "Encoder(vocabulary_size, width)")
        self.own.what = "Encoder.forward(ids, padding_mask)"
        self.width = width
        self.eval()
        with torch.no_grad():
            vectors, states, attention = self._call(_TRIAL, None)
            alone = self._call(np.array([_PAIR]), None).vector[0]
            layers = self._try_sites()
        self.train()
        if not vectors.isfinite().all():
            raise InputError("Encoder's vector is not finite. Is padding_mask the wrong way round?")
        rounding = 0.03 * alone.abs().max()  # a few steps of bfloat16
        if (vectors[1] - alone).abs().max() > rounding:
            self.faults += (_DEPENDS_ON_BATCH,)
        self.offers = frozenset({Capability.VECTORS})
        if layers:
            self.offers |= EDITABLE_STATES
            self.state_layers = layers
        elif states is not None:
            self.offers |= {Capability.STATES}
            self.state_layers = states.shape[1]
        if attention is not None and attention.ndim < 5:
            self.faults += (_AXES_UNCLEAR,)  # averaged layers would look like one layer's heads
        elif attention is not None:
            self.offers |= {Capability.ATTENTION}
            self.attention_layers, self.heads = attention.shape[1:3]

    def _try_sites(self) -> int:
        """Check the layers that it names, and count them."""
        with user_code.blaming("Encoder.sites()"):
            layers = _layers_of(self.own.module)
        calls: list[tuple[torch.nn.Module, Any]] = []
        handles = [
            layer.register_forward_hook(lambda module, _, output: calls.append((module, output)))
            for layer in dict.fromkeys(layers)
        ]
        if layers:
            self._call(_TRIAL, None)
        for handle in handles:
            handle.remove()
        if [module for module, _ in calls] != layers:
            raise InputError(
                "Encoder.sites() must list its modules in the order in which forward calls them, "
                "once for each call"
            )
        for number, (_, output) in enumerate(calls):
            rule = f"the output of Encoder.sites()[{number}] must be (batch, time, width) ="
            check_shape(rule, torch_sites.first_of(output), (*_TRIAL.shape, self.width))
        return len(layers)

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
        weight = next(iter(self.own.weights.values()), None)
        if isinstance(weight, torch.Tensor) and not sites.hooks:
            return self._call(plan, weight.device).vector.float()  # autocast may have narrowed it
        is_token = plan != PADDING_ID
        if positions is not None:
            seen = Sites(sites.hooks, record=[Site.STATES])
            self.forward(plan, seen)
            return Tensor(seen.recorded[Site.STATES][-1][is_token][positions])

        places = np.where(is_token, np.cumsum(is_token).reshape(plan.shape) - 1, -1)
        with (
            torch_sites.watching(sites, places),
            torch.set_grad_enabled(self.is_precise),
            InFloat64() if self.is_precise else nullcontext(),
        ):
            device = weight.device if isinstance(weight, torch.Tensor) else None
            vector, states, attention = self._call(plan, device)
        returned = {
            Site.STATES: None if Capability.PATCHING in self.offers else states,
            Site.ATTENTION: attention if Capability.ATTENTION in self.offers else None,
        }
        for site, layers in returned.items():
            for layer in () if layers is None else layers.unbind(1):
                sites.record(site, backends.to_numpy(layer))
        vector = vector if self.is_precise else vector.float()
        if isinstance(weight, torch.Tensor):
            return vector
        return _with_backward(vector) if vector.requires_grad else Tensor(backends.to_numpy(vector))
