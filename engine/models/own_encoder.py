"""A person's own PyTorch encoder behind the `Encoder` interface. Importing this loads torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from engine import backends
from engine.autograd import Tensor
from engine.backends import AnyTensor
from engine.data.batch import CLOSE_ID, OPEN_ID, PADDING_ID, UNKNOWN_ID, Batch
from engine.errors import InputError
from engine.models.encoder import Encoder, Offer
from engine.models.from_torch import TorchModule, check_shape
from engine.models.sites import UNWATCHED, Site, Sites
from engine.trees.forest import Ints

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


class OwnEncoder(Encoder):
    """It is called as a whole, so what it returns can be seen but not edited."""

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
        self.offers = frozenset({Offer.VECTORS})
        if states is not None:
            self.offers |= {Offer.STATES}
            self.state_layers = states.shape[1]
        if attention is not None and attention.ndim < 5:
            self.faults += (_AXES_UNCLEAR,)  # averaged layers would look like one layer's heads
        elif attention is not None:
            self.offers |= {Offer.ATTENTION}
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
        """(batch, time)"""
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
            if layers is None or (site is Site.ATTENTION and Offer.ATTENTION not in self.offers):
                continue
            for layer in layers.unbind(1):
                sites.record(site, backends.to_numpy(layer))
        return Tensor(backends.to_numpy(vector.float()))
