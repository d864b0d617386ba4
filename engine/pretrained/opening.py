"""Opening a Hugging Face folder. Importing this loads torch.

A model is accepted only if our attention function leaves the library's own results unchanged.
Its states become sites, and each short cut is taken, only if the same holds for them.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.pytorch_utils import Conv1D

from engine.errors import InputError, is_out_of_memory
from engine.inference.overrides import Override, logits_with_each
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.encoder import Capability
from engine.models.sites import Hook, Site, Sites
from engine.pretrained import branches
from engine.pretrained.blocks import watch_parts
from engine.pretrained.network import OUR_ATTENTION, Kind, PretrainedEncoder, PretrainedNetwork
from engine.pretrained.prefix_tree import prefix_trees
from engine.trees.forest import Ints
from engine.user.torch_modes import WithOneDnn
from engine.user.torch_sites import watch_input, watch_output

_AUTO_CLASSES: dict[Kind, str] = {
    "classifier": "AutoModelForSequenceClassification",
    "masked": "AutoModelForMaskedLM",
    "causal": "AutoModelForCausalLM",
    "bare": "AutoModel",
}
_ONLY_DATA: dict[str, Any] = dict(local_files_only=True, trust_remote_code=False)


def names_only_safetensors(folder: Path) -> bool:
    """Say whether all weights are safetensors. The library follows any name that it is given."""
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


def _agree(ours: Any, theirs: Any) -> bool:
    is_alike = np.shape(ours) == np.shape(theirs)
    return is_alike and np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def _watch_blocks(encoder: PretrainedEncoder, ids: Ints, own_states: np.ndarray) -> None:
    """Make each block's input a site, and the stack's output, if those are the library's states."""
    last = encoder.attention_layers
    stacks = (
        (stack, list(blocks))
        for stack in encoder.model.base_model.modules()
        for blocks in stack.children()
        if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == last
    )
    stack, encoder.blocks = next(stacks, (None, []))
    if stack is None:  # as in ALBERT, whose layers are all one block
        return
    handles = [watch_output(encoder.blocks[-1], Site.LAST_BLOCK, last)]
    for layer, block in enumerate(encoder.blocks):
        handles.append(watch_input(block, Site.STATES, layer))
        handles.append(block.register_forward_hook(branches.note_call, with_kwargs=True))
    if encoder.state_layers > last:
        handles.append(watch_output(stack, Site.STATES, last))
    sites = Sites(record=[Site.STATES])
    encoder(Batch.of([ids]), sites)
    if _agree(sites.recorded[Site.STATES], own_states):
        encoder.offers |= {Capability.PATCHING}
        return
    encoder.blocks = []
    for handle in handles:
        handle.remove()


def _check_against_library(encoder: PretrainedEncoder, ids: Ints) -> None:
    """Switch to our attention function, and refuse the model if that changes its results."""
    own = encoder.model.base_model(
        encoder.on_device(ids[None] - FIRST_WORD_ID),
        output_attentions=True,
        output_hidden_states=True,
        return_dict=True,
    )
    if own.hidden_states[-1].shape != own.hidden_states[0].shape:
        encoder.state_layers -= 1  # OPT-350m gives its last state only in a narrower projection
    encoder.model.set_attn_implementation(OUR_ATTENTION)
    sites = Sites(record=[Site.ATTENTION])
    states = encoder(Batch.of([ids]), sites, np.arange(len(ids))).numpy()
    maps = sites.recorded[Site.ATTENTION]
    if not np.isfinite(states).all():
        raise InputError("its states are not finite")
    agrees = (
        len(maps) == len(own.attentions) == encoder.attention_layers
        and np.allclose(maps, torch.stack(own.attentions).numpy(), rtol=0, atol=1e-5)
        and _agree(states, own.last_hidden_state[0].numpy())
    )
    if not agrees:
        raise InputError("its attention is of a kind that Treelens cannot follow")
    _watch_blocks(encoder, ids, torch.stack(own.hidden_states[: encoder.state_layers]).numpy())


def _onednn_agrees(network: PretrainedNetwork, ids: Ints) -> bool:
    """Compute the last states with torch's usual library, and then with oneDNN."""
    encoder = network.encoder
    plainly = encoder(Batch.of([ids])).numpy()
    for module in encoder.model.modules():
        if isinstance(module, Conv1D):  # the same numbers, in the order that `WithOneDnn` needs
            module.weight.data = module.weight.data.T.contiguous().T
    encoder.runs_onednn = True
    return _agree(encoder(Batch.of([ids])).numpy(), plainly)


def _batches_agree(network: PretrainedNetwork, ids: Ints) -> bool:
    """Run two copies and two other sequences, each with its own edit, singly and then together."""
    encoder = network.encoder
    shorter = ids[1:]
    batch = Batch.of([ids, ids, shorter, shorter[::-1]])

    def scale(heads: torch.Tensor, positions: Ints) -> torch.Tensor:
        return heads * torch.as_tensor(positions[:, None, :, None] / len(ids), dtype=heads.dtype)

    def results() -> np.ndarray:
        sites = Sites([Hook(Site.HEADS, encoder.attention_layers // 2, scale)])
        if network.kind in ("causal", "masked"):
            return network.logits_at(batch, np.cumsum(batch.lengths) - 1, sites).numpy()
        return (encoder if network.kind == "bare" else network)(batch, sites).numpy()

    singly = results()
    encoder.runs_batches = True
    return _agree(results(), singly)


def _trees_agree(network: PretrainedNetwork, ids: Ints) -> bool:
    """Read a sequence as the later branch of a tree, where its place is not its position."""
    rival = [ids[0], *[FIRST_WORD_ID] * 3]
    (tree,) = prefix_trees([rival, ids.tolist()], max_nodes=100)
    targets = ids - FIRST_WORD_ID
    found = network.tree_surprisals(tree, np.array(tree.paths[1]), targets, ())
    every = np.arange(len(ids))
    return _agree(
        found, -network.logits_at(Batch.of([ids]), every).log_softmax(-1).numpy()[every, targets]
    )


def _branches_agree(network: PretrainedNetwork, ids: Ints) -> bool:
    """Override a state in the middle and one at the end, as branches and as whole copies."""
    values = np.random.default_rng(0).normal(size=(1, network.encoder.width))
    overrides = [Override(0, start, values) for start in (len(ids) // 2, len(ids) - 1)]
    slowly = logits_with_each(network, ids, len(ids) - 1, overrides)
    _, calls = network.run_noting_calls(ids, Sites())
    return _agree(network.branch_logits(calls, overrides, ()), slowly)


def _try_short_cuts(network: PretrainedNetwork, ids: Ints) -> None:
    """Switch on each short cut that gives the results of the plain way."""

    def passes(trial: Callable[[PretrainedNetwork, Ints], bool]) -> bool:
        try:
            return trial(network, ids)
        except Exception as error:  # a model that cannot take a short cut may raise any kind
            if is_out_of_memory(error):
                raise
            return False

    encoder = network.encoder
    encoder.runs_onednn = WithOneDnn.suits(encoder.model.device) and passes(_onednn_agrees)
    encoder.runs_batches = bool(encoder.blocks) and passes(_batches_agree)
    if network.kind == "causal":
        encoder.runs_trees = passes(_trees_agree)
        encoder.runs_branches = bool(encoder.blocks) and passes(_branches_agree)


def open_folder(folder: Path) -> tuple[PretrainedNetwork, Any]:
    """Return the network and the library's tokeniser. No code from the folder is run."""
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
    network = PretrainedNetwork(model.eval().requires_grad_(False), kind, tokenizer.mask_token_id)
    if kind in ("causal", "masked") and (output_layer := model.get_output_embeddings()):
        watch_input(output_layer, Site.READOUT, network.encoder.attention_layers)
    some_ids = np.array(tokenizer("The cat sat on the mat.")["input_ids"]) + FIRST_WORD_ID
    some_ids = some_ids[: int(min(network.max_pieces, 16))]
    _check_against_library(network.encoder, some_ids)
    watch_parts(network, some_ids)
    _try_short_cuts(network, some_ids)
    return network, tokenizer
