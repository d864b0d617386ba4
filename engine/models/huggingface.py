"""A Hugging Face transformer behind the `Encoder` interface. Importing this loads torch.

The library lets us supply the attention function. Ours shows its work to a `Sites`, as every
other encoder does, and a model is only accepted if that leaves the library's own result unchanged.
"""

import json
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
import torch
import transformers
from transformers.masking_utils import eager_mask

from engine import backends, cancellation
from engine.autograd import Tensor
from engine.errors import InputError
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.encoder import EDITABLE_ATTENTION, Capability, Encoder
from engine.models.network import Network
from engine.models.sites import UNWATCHED, Site, Sites
from engine.trees.forest import Ints

Kind = Literal["classifier", "masked", "causal", "bare"]
_OURS = "treelens"
_AUTO_CLASSES: dict[Kind, str] = {
    "classifier": "AutoModelForSequenceClassification",
    "masked": "AutoModelForMaskedLM",
    "causal": "AutoModelForCausalLM",
    "bare": "AutoModel",
}
_ONLY_DATA: dict[str, Any] = dict(local_files_only=True, trust_remote_code=False)


@dataclass
class _Pass:
    sites: Sites
    positions: Ints  # (1, time): where in the batch this sequence stands
    layer: int = 0  # the next to attend


_this_pass: ContextVar[_Pass] = ContextVar("pass")  # each thread has its own


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each is (1, heads, time, head width). The mask is zero where a query may look."""
    cancellation.check()
    this = _this_pass.get()
    sharing = query.shape[1] // key.shape[1]  # several heads may share their keys and values
    key = key.repeat_interleave(sharing, 1)
    value = value.repeat_interleave(sharing, 1)
    scores = query @ key.transpose(2, 3) * (scaling or query.shape[-1] ** -0.5)
    mask = torch.zeros(1, 1, 1, 1) if attention_mask is None else attention_mask
    weights = (scores + mask).softmax(-1)
    this.sites.record(Site.SCORES, scores.numpy())
    this.sites.record(Site.MASK, (mask < 0).numpy())
    this.sites.record(Site.ATTENTION, weights.numpy())
    heads = this.sites.visit(Site.HEADS, this.layer, weights @ value, this.positions)
    this.layer += 1
    return heads.transpose(1, 2), weights


transformers.AttentionInterface.register(_OURS, _attend)
transformers.AttentionMaskInterface.register(_OURS, eager_mask)


class PretrainedEncoder(Encoder):
    """Its states can be read, but neither patched nor differentiated."""

    offers = EDITABLE_ATTENTION | {Capability.STATES}

    def __init__(self, model: Any) -> None:
        self.model = model
        self.width = model.config.hidden_size
        self.heads = model.config.num_attention_heads
        self.attention_layers = model.config.num_hidden_layers
        self.state_layers = self.attention_layers + 1

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Batch:
        return batch

    def run(self, module: Any, batch: Batch, sites: Sites) -> Any:
        """The library's output for each sequence in turn. One at a time, they need no padding."""
        for start, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
            positions = np.arange(start, start + length)[None]
            ids = torch.as_tensor(batch.ids[positions] - FIRST_WORD_ID, dtype=torch.long)
            _this_pass.set(_Pass(sites, positions))
            with torch.no_grad():
                output = module(input_ids=ids, output_hidden_states=True, return_dict=True)
            for states in output.hidden_states[: self.state_layers]:
                sites.record(Site.STATES, states.numpy())
            yield output

    def forward(
        self, plan: Batch, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> Tensor:
        outputs = self.run(self.model.base_model, plan, sites)
        states = np.concatenate([output.hidden_states[-1][0].numpy() for output in outputs])
        if positions is None:
            positions = np.cumsum(plan.lengths) - 1  # the last of each sequence
        return Tensor(states[positions])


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

    def forward(self, batch: Batch, sites: Sites = UNWATCHED) -> Tensor:
        """(inputs, classes): of the labels, of the next piece, or of the masked piece."""
        outputs = self.encoder.run(self.encoder.model, batch, sites)
        rows = []
        for output, ids in zip(outputs, np.split(batch.ids, batch.starts[1:]), strict=True):
            logits = output.logits[0].numpy()
            if self.kind == "causal":
                logits = logits[-1]
            elif self.kind == "masked":
                mask_position = (ids - FIRST_WORD_ID).tolist().index(self.mask_id)
                logits = logits[mask_position]
            rows.append(logits)
        return Tensor(np.stack(rows))

    @property
    def max_pieces(self) -> float:
        model = self.encoder.model
        embeddings = getattr(model.base_model, "embeddings", None)
        table = getattr(embeddings, "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)  # RoBERTa counts its positions from there
        positions = getattr(model.config, "max_position_embeddings", np.inf)
        return positions if padding is None else positions - padding - 1


def names_only_safetensors(folder: Path) -> bool:
    """The library follows any file names that the settings or an index give."""
    index = folder / "model.safetensors.index.json"
    names = [json.loads((folder / "config.json").read_bytes()).get("transformers_weights")]
    if (folder / "model.safetensors").is_file():
        names.append("model.safetensors")
    if index.is_file():
        names += json.loads(index.read_bytes())["weight_map"].values()
    names = [name for name in names if name is not None]
    is_adapted = (folder / "adapter_config.json").exists()  # it would bring weights of its own
    return bool(names) and all(name.endswith(".safetensors") for name in names) and not is_adapted


def _kind(config: Any) -> Kind:
    architecture = " ".join(config.architectures or ())
    is_single_label = config.problem_type in (None, "single_label_classification")
    gives_one_label = config.num_labels > 1 and is_single_label
    if "ForSequenceClassification" in architecture and gives_one_label:
        return "classifier"
    if "ForMaskedLM" in architecture:
        return "masked"
    if "LMHeadModel" in architecture or "ForCausalLM" in architecture:
        return "causal"
    return "bare"


def _check_kind_of_model(folder: Path) -> None:
    settings = json.loads((folder / "config.json").read_bytes())
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        if "auto_map" in settings:
            raise InputError("it needs code of its own, and Treelens runs no such code")
        raise InputError("its config.json names no kind of model that `transformers` knows")
    if settings.get("quantization_config"):
        raise InputError("its weights are quantised")


def _check_against_library(network: PretrainedNetwork, ids: list[int]) -> None:
    """Switch to our attention function, and refuse the model if that changes its results."""
    encoder = network.encoder
    with torch.no_grad():
        own = encoder.model.base_model(
            torch.tensor([ids]), output_attentions=True, output_hidden_states=True, return_dict=True
        )
    if own.hidden_states[-1].shape != own.hidden_states[0].shape:
        encoder.state_layers -= 1  # OPT-350m gives its last state only in a narrower projection
    encoder.model.set_attn_implementation(_OURS)
    sites = Sites(record=[Site.ATTENTION])
    batch = Batch(np.array(ids) + FIRST_WORD_ID, np.array([len(ids)]))
    states = encoder(batch, sites, np.arange(len(ids))).numpy()
    maps = sites.recorded[Site.ATTENTION]
    if not np.isfinite(states).all():
        raise InputError("its states are not finite")
    agrees = (
        len(maps) == len(own.attentions) == encoder.attention_layers
        and np.allclose(maps, torch.stack(own.attentions).numpy(), rtol=0, atol=1e-5)
        and np.allclose(states, own.hidden_states[-1][0].numpy(), rtol=1e-3, atol=1e-3)
    )
    if not agrees:
        raise InputError("its attention is of a kind that Treelens cannot follow")


def open_folder(folder: Path) -> tuple[PretrainedNetwork, Any]:
    """The network and the library's tokeniser. It runs no code from the folder."""
    _check_kind_of_model(folder)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, **_ONLY_DATA)
    if config.is_encoder_decoder:
        raise InputError("it has an encoder and a decoder, and Treelens shows models of one stack")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_ONLY_DATA)
    if len(tokenizer) <= len(tokenizer.all_special_ids) or not tokenizer.is_fast:
        raise InputError("it has no tokeniser that Treelens can use; save one into the folder")
    kind = _kind(config)
    model, report = getattr(transformers, _AUTO_CLASSES[kind]).from_pretrained(
        folder,
        use_safetensors=True,
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
        **_ONLY_DATA,
    )
    # The library would fill the gaps at random. A bare model's pooler is never used here.
    missing = [key for key in report["missing_keys"] if kind != "bare" or "pooler" not in key]
    if missing:
        raise InputError(f"its weights lack {min(missing)}")
    spare = range(model.get_input_embeddings().num_embeddings, len(tokenizer))
    if not set(spare) <= tokenizer.added_tokens_decoder.keys():
        raise InputError("its tokeniser has more pieces than the model has vectors")
    network = PretrainedNetwork(model.eval(), kind, tokenizer.mask_token_id)
    some_ids = tokenizer("The cat sat on the mat.")["input_ids"]
    _check_against_library(network, some_ids[: int(min(network.max_pieces, 16))])
    return network, tokenizer
