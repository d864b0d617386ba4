"""A Hugging Face transformer behind the `Encoder` interface. Importing this loads torch.

The library lets us supply the attention function, and hooks on its blocks give the states. Both
show their work to a `Sites`, as every other encoder does.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, Literal

import numpy as np
import torch
import transformers
from transformers.masking_utils import eager_mask

from engine import backends
from engine.autograd import Tensor
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.inference.overrides import Override, logits_from_site
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.encoder import EDITABLE_ATTENTION, Capability, Encoder
from engine.models.network import Network
from engine.models.sites import UNWATCHED, Hook, Site, Sites, with_every_row
from engine.models.worked.block import Stage
from engine.pretrained import branches
from engine.pretrained.prefix_tree import PrefixTree
from engine.trees.forest import Ints
from engine.user import torch_sites
from engine.user.torch_modes import InFloat64, WithOneDnn

Kind = Literal["classifier", "masked", "causal", "bare"]
OUR_ATTENTION = "treelens"
_TOKENS_AT_ONCE = 1024


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Attend. Each is (rows, heads, time, head width); the mask is zero where a query may look."""
    this = torch_sites.current_pass.get()
    assert this
    layer = this.attention_layer
    query = torch_sites.visit(Site.QUERIES, layer, query)
    key = torch_sites.visit(Site.KEYS, layer, key)
    value = torch_sites.visit(Site.VALUES, layer, value)
    sharing = query.shape[1] // key.shape[1]  # several heads may share their keys and values
    key = key.repeat_interleave(sharing, 1)
    value = value.repeat_interleave(sharing, 1)
    scores = query @ key.transpose(2, 3) * (scaling or query.shape[-1] ** -0.5)
    mask = scores.new_zeros(1, 1, 1, 1) if attention_mask is None else attention_mask
    weights = (scores + mask).softmax(-1)
    torch_sites.record(Site.SCORES, scores)
    torch_sites.record(Site.MASK, mask < 0)
    torch_sites.record(Site.ATTENTION, weights)
    heads = torch_sites.visit(Site.HEADS, layer, weights @ value)
    this.attention_layer += 1
    return heads.transpose(1, 2), weights


transformers.AttentionInterface.register(OUR_ATTENTION, _attend)
transformers.AttentionMaskInterface.register(OUR_ATTENTION, eager_mask)


def _as_result(x: torch.Tensor) -> AnyTensor:
    """Return it as our tensor, unless a backward pass is to start from it."""
    return x if x.requires_grad else Tensor(backends.to_numpy(x))


class PretrainedEncoder(Encoder):
    """The library's model. Its states are the library's, so the last is after any final norm."""

    offers = EDITABLE_ATTENTION | {Capability.STATES}
    # These short cuts are switched on as the model opens, if they leave its results as they are:
    runs_batches = False  # sequences of one length run together, and copies as one until edited
    runs_trees = False  # see `PrefixTree`
    runs_branches = False  # see `branches`
    runs_onednn = False  # see `WithOneDnn`
    describe_stages: "Callable[[PretrainedEncoder], list[Stage]]"  # with BLOCK

    def __init__(self, model: Any) -> None:
        self.model = model
        self.blocks: list[torch.nn.Module] = []  # empty unless their states are sites
        self.width = model.config.hidden_size
        self.heads = model.config.num_attention_heads
        self.attention_layers = model.config.num_hidden_layers
        self.state_layers = self.attention_layers + 1

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Batch:
        return batch

    def stages(self) -> list[Stage]:
        return self.describe_stages(self)

    def mode(self) -> AbstractContextManager[Any]:
        """Return the context in which the library's model is to be called."""
        if self.is_precise:
            return InFloat64()
        if self.runs_onednn and WithOneDnn.suits(self.model.device):
            return WithOneDnn()
        return nullcontext()

    def on_device(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.model.device)

    def groups(self, batch: Batch) -> Iterator[Ints]:
        """Yield the (rows, time) positions of sequences of one length, which need no padding."""
        for length in np.unique(batch.lengths).tolist():
            alike = np.flatnonzero(batch.lengths == length)
            at_once = max(1, _TOKENS_AT_ONCE // length) if self.runs_batches else 1
            for first in range(0, len(alike), at_once):
                yield batch.places(alike[first : first + at_once])

    def run(self, module: Any, batch: Batch, positions: Ints, sites: Sites) -> Any:
        """Call the library on one of the batch's `groups`."""
        ids = sites.rows_to_compute(batch.ids[positions])
        inputs: dict[str, Any] = dict(input_ids=self.on_device(ids - FIRST_WORD_ID))
        if batch.segments is not None:
            inputs["token_type_ids"] = self.on_device(batch.segments[positions[: len(ids)]])
        if getattr(self.model.config, "use_cache", False):
            inputs["use_cache"] = False
        asks_library = sites.records(Site.STATES) and not self.blocks
        with torch_sites.watching(sites, positions), self.mode():
            output = module(**inputs, output_hidden_states=asks_library, return_dict=True)
            for states in output.hidden_states[: self.state_layers] if asks_library else ():
                torch_sites.record(Site.STATES, states)
        return output

    def forward(
        self, plan: Batch, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        groups = list(self.groups(plan))
        states = []
        for group in groups:
            last = self.run(self.model.base_model, plan, group, sites).last_hidden_state
            states.append(with_every_row(last, group).flatten(0, 1))
        row_of_position = np.argsort(np.concatenate([group.ravel() for group in groups]))
        if positions is None:
            positions = np.cumsum(plan.lengths) - 1  # the last of each sequence
        return _as_result(torch.cat(states)[row_of_position[positions]])


class PretrainedNetwork(Network):
    """Its head is inside the library's model."""

    encoder: PretrainedEncoder

    def __init__(self, model: Any, kind: Kind, mask_id: int | None) -> None:
        self.encoder = PretrainedEncoder(model)
        self.sides = 1
        self.kind = kind
        self.mask_id = mask_id

    @property
    def ops(self) -> ModuleType:
        return backends.named("numpy")

    def weight_count(self) -> int:
        return int(self.encoder.model.num_parameters())

    def in_float64(self) -> "PretrainedNetwork":
        """Return a view of it that widens each weight as it is used, since a copy is large."""
        if self.encoder.model.device.type == "mps":
            raise InputError("gradients are computed in float64, which the device mps lacks")
        precise = copy.copy(self)
        precise.encoder = copy.copy(self.encoder)
        precise.encoder.is_precise = True
        return precise

    def forward(self, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """Return (inputs, classes) logits: of the labels, the next piece, or the masked piece."""
        if self.kind == "causal":
            return self.logits_at(batch, np.cumsum(batch.lengths) - 1, sites)
        if self.kind == "masked":
            masks = np.flatnonzero(batch.ids - FIRST_WORD_ID == self.mask_id)
            return self.logits_at(batch, masks, sites)
        encoder = self.encoder
        groups = list(encoder.groups(batch))
        logits = [
            with_every_row(encoder.run(encoder.model, batch, group, sites).logits, group)
            for group in groups
        ]
        in_order = np.argsort(np.concatenate([group[:, 0] for group in groups]))
        return _as_result(torch.cat(logits)[in_order])

    def logits_at(self, batch: Batch, positions: Ints, sites: Sites = UNWATCHED) -> AnyTensor:
        """Return a language model's (positions, pieces) logits."""
        encoder = self.encoder

        def keep_wanted(states: torch.Tensor, places: Ints) -> torch.Tensor:
            return states[np.nonzero(np.isin(places, positions))]

        # The output matrix is a third of GPT-2's work, so it gets only the rows that are wanted.
        sites = copy.copy(sites)
        sites.hooks = [*sites.hooks, Hook(Site.READOUT, encoder.attention_layers, keep_wanted)]
        logits, found = [], []
        for group in encoder.groups(batch):
            rows = encoder.run(encoder.model, batch, group, sites).logits
            if rows.ndim == 3:  # the model went round its output layer, and so round the hook
                rows = keep_wanted(with_every_row(rows, group), group)
            logits.append(rows)
            found.append(group[np.isin(group, positions)])
        places = np.concatenate(found)
        order = np.argsort(places)
        return _as_result(torch.cat(logits)[order[np.searchsorted(places[order], positions)]])

    def tree_surprisals(
        self, tree: PrefixTree, nodes: Ints, targets: Ints, hooks: Sequence[Hook]
    ) -> np.ndarray:
        """Run a tree as one sequence, and return -log P(target) after each of these nodes."""
        encoder = self.encoder
        is_hidden = torch.as_tensor(~tree.visible(), device=encoder.model.device)
        mask = is_hidden[None, None] * torch.finfo(torch.float32).min
        with torch_sites.watching(Sites(hooks), np.array([tree.depths])), encoder.mode():
            logits = encoder.model(
                input_ids=encoder.on_device([tree.ids]) - FIRST_WORD_ID,
                position_ids=encoder.on_device([tree.depths]),
                attention_mask=mask,
                use_cache=False,
            ).logits[0]
        chosen = logits[nodes, targets]
        # This is logsumexp, in place: a second array of all the logits would cost time.
        peaks = logits.amax(-1, keepdim=True)
        totals = logits.sub_(peaks).exp_().sum(-1).log_() + peaks[:, 0]
        return backends.to_numpy(totals[nodes] - chosen)

    def branch_logits(
        self, calls: list[branches.BlockCall], overrides: Sequence[Override], hooks: Sequence[Hook]
    ) -> np.ndarray:
        """Return the (overrides, pieces) logits at the last position. They come sorted by layer."""
        encoder = self.encoder
        last_layer = encoder.attention_layers
        length = calls[0].states.shape[1]
        in_blocks = [each for each in overrides if each.layer < last_layer]
        with encoder.mode():
            states = branches.last_states(calls, in_blocks, hooks)
        states += [calls[-1].result[0, -1]] * (len(overrides) - len(in_blocks))

        def after_norm(final: torch.Tensor, places: Ints) -> torch.Tensor:
            for row, override in zip(final, (overrides[n] for n in places[:, 0]), strict=True):
                if override.layer == last_layer and override.start == length - 1:
                    override.write(row, 0)
            return final

        final_hook = Hook(Site.STATES, last_layer, after_norm)
        results = backends.to_numpy(torch.stack(states))
        return logits_from_site(self, Site.LAST_BLOCK, last_layer, results, [final_hook])

    def run_noting_calls(
        self, ids: Ints, sites: Sites
    ) -> tuple[np.ndarray, list[branches.BlockCall]]:
        """Return the logits at a sequence's last position, and how each block was called."""
        with branches.noting_calls() as calls:
            return self(Batch.of([ids]), sites).numpy()[0], calls

    @property
    def max_pieces(self) -> float:
        model = self.encoder.model
        embeddings = getattr(model.base_model, "embeddings", None)
        table = getattr(embeddings, "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)  # RoBERTa counts its positions from there
        positions = getattr(model.config, "max_position_embeddings", np.inf)
        return positions if padding is None else positions - padding - 1
