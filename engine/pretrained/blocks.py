"""The parts of a Hugging Face model's blocks, as sites. Importing this loads torch.

The library has no common names for them, so each family that can be drawn has a `Layout`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.encoder import Capability
from engine.models.sites import Site, Sites
from engine.models.worked import block
from engine.models.worked.block import Affine, BlockWeights, Part, Readout, Stage
from engine.pretrained.network import PretrainedEncoder, PretrainedNetwork
from engine.trees.forest import Ints
from engine.user import torch_sites
from engine.user.torch_sites import watch_input, watch_output


class Layout(NamedTuple):
    """Names modules: the first eight of a block, and the others of the whole stack."""

    attention_norm: str
    query: str  # where these three are the same, one matrix makes them all
    key: str
    value: str
    join: str
    feed_norm: str
    expand: str
    contract: str
    words: str
    positions: str
    final_norm: str  # empty where each norm comes after its sum
    activation: str  # the setting that names it


_GPT2 = Layout(
    attention_norm="ln_1",
    query="attn.c_attn",
    key="attn.c_attn",
    value="attn.c_attn",
    join="attn.c_proj",
    feed_norm="ln_2",
    expand="mlp.c_fc",
    contract="mlp.c_proj",
    words="wte",
    positions="wpe",
    final_norm="ln_f",
    activation="activation_function",
)
_BERT = Layout(
    attention_norm="attention.output.LayerNorm",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    join="attention.output.dense",
    feed_norm="output.LayerNorm",
    expand="intermediate.dense",
    contract="output.dense",
    words="embeddings.word_embeddings",
    positions="embeddings.position_embeddings",
    final_norm="",
    activation="hidden_act",
)
_DISTILBERT = Layout(
    attention_norm="sa_layer_norm",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    join="attention.out_lin",
    feed_norm="output_layer_norm",
    expand="ffn.lin1",
    contract="ffn.lin2",
    words="embeddings.word_embeddings",
    positions="embeddings.position_embeddings",
    final_norm="",
    activation="activation",
)
_LAYOUTS = {
    "gpt2": _GPT2,
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "distilbert": _DISTILBERT,
}
_ACTIVATIONS = {
    "relu": "ReLU",
    "gelu": "GELU",
    "gelu_new": "GELU by tanh",
    "gelu_pytorch_tanh": "GELU by tanh",
}
# In other families: the modules whose results a block may add to its stream.
_BRANCHES = (
    ("post_attention_layernorm", "post_feedforward_layernorm"),
    ("self_attn", "mlp"),
    ("attention", "mlp"),
    ("attn", "mlp"),
)


def _readout(network: PretrainedNetwork, layout: Layout) -> Readout:
    if network.kind == "bare":
        return Readout("this model has no head that gives an answer", lambda _: False)
    if network.kind == "masked":
        return Readout(
            "the answer is made from the vector at the gap",
            lambda token: token.ids[token.position] - FIRST_WORD_ID == network.mask_id,
        )
    if network.kind == "causal" or layout is _GPT2:
        return block.LAST_TOKEN
    return Readout(
        "the answer is made from the first token's vector", lambda token: token.position == 0
    )


def _visit_in_place(site: Site, layer: int, module: Any, inputs: tuple[Any, ...]) -> None:
    """Visit an input that the block also keeps, as its residual stream, so that both change."""
    changed = torch_sites.visit(site, layer, inputs[0])
    if changed is not inputs[0]:
        inputs[0].copy_(changed)


def _watch_parts(encoder: PretrainedEncoder, layout: Layout) -> None:
    stack = encoder.model.base_model
    watch_output(stack.get_submodule(layout.words), Site.EMBEDDING, 0)
    watch_output(stack.get_submodule(layout.positions), Site.POSITION, 0)
    for layer, each in enumerate(encoder.blocks):
        module = each.get_submodule
        watch_output(module(layout.attention_norm), Site.ATTENTION_NORM, layer)
        watch_output(module(layout.join), Site.ATTENTION_OUTPUT, layer)
        watch_output(module(layout.feed_norm), Site.FEED_NORM, layer)
        watch_input(module(layout.contract), Site.HIDDEN, layer)
        watch_output(module(layout.contract), Site.FEED_OUTPUT, layer)
        if layout.final_norm:
            visit_sum = partial(_visit_in_place, Site.ATTENTION_SUM, layer)
            module(layout.feed_norm).register_forward_pre_hook(visit_sum)
            watch_output(each, Site.FEED_SUM, layer)
        else:
            watch_input(module(layout.attention_norm), Site.ATTENTION_SUM, layer)
            watch_input(module(layout.feed_norm), Site.FEED_SUM, layer)


def _affine(module: Any) -> Affine:
    return Affine(module.weight if isinstance(module, Conv1D) else module.weight.T, module.bias)


def _weights(encoder: PretrainedEncoder, layout: Layout, layer: int) -> BlockWeights:
    module = encoder.blocks[layer].get_submodule
    q, k, v = (_affine(module(name)) for name in (layout.query, layout.key, layout.value))
    if layout.query == layout.key:
        q, k, v = map(Affine, q.weight.chunk(3, 1), q.bias.chunk(3))
    return BlockWeights(
        encoder.heads,
        module(layout.attention_norm),
        q,
        k,
        v,
        _affine(module(layout.join)),
        module(layout.feed_norm),
        _affine(module(layout.expand)),
        _ACTIVATIONS[getattr(encoder.model.config, layout.activation)],
        _affine(module(layout.contract)),
    )


def _stages(layout: Layout, readout: Readout, encoder: PretrainedEncoder) -> list[Stage]:
    last = encoder.attention_layers
    embedding = block.embedding(has_position=True)
    describe: Callable[[int, BlockWeights], Stage] = block.norms_first
    if layout.final_norm:  # the library's last state comes after that norm
        norm = encoder.model.base_model.get_submodule(layout.final_norm)
        output = block.output((Site.LAST_BLOCK, last), readout, norm, (Site.STATES, last))
    else:
        describe = block.norms_last
        output = block.output((Site.STATES, last), readout)
        has_segments = getattr(encoder.model.config, "type_vocab_size", 0)
        formula = f"LayerNorm(e + p{' + segment' if has_segments else ''})"
        embedding.parts[-1] = Part("x", "norm", formula, (Site.STATES, 0), ("e", "p"))
    blocks = [describe(layer, _weights(encoder, layout, layer)) for layer in range(last)]
    return [embedding, *blocks, output]


def _watch_branches(encoder: PretrainedEncoder, ids: Ints, names: tuple[str, str]) -> bool:
    """Make sites of these two modules, if a block's result is its input plus both of theirs."""
    if not all(hasattr(each, name) for each in encoder.blocks for name in names):
        return False
    branches = Site.ATTENTION_OUTPUT, Site.FEED_OUTPUT
    handles = [
        watch_output(getattr(each, name), site, layer)
        for layer, each in enumerate(encoder.blocks)
        for name, site in zip(names, branches, strict=True)
    ]
    sites = Sites(record=[Site.STATES, Site.LAST_BLOCK, *branches])
    encoder(Batch.of([ids]), sites)
    found = sites.recorded
    inputs = found[Site.STATES][: encoder.attention_layers]
    results = [*inputs[1:], *found[Site.LAST_BLOCK]]
    if all(np.shape(found[site]) == np.shape(inputs) for site in branches):
        sums = np.sum([inputs, *(found[site] for site in branches)], 0)
        if np.allclose(sums, results, rtol=1e-3, atol=1e-3):
            return True
    for handle in handles:
        handle.remove()
    return False


@torch.no_grad()
def watch_parts(network: PretrainedNetwork, ids: Ints) -> None:
    """Make as many sites inside the blocks as this family allows."""
    encoder = network.encoder
    config = encoder.model.config
    layout = _LAYOUTS.get(config.model_type)
    if not encoder.blocks:
        return
    if layout and getattr(config, layout.activation) in _ACTIVATIONS:
        _watch_parts(encoder, layout)
        encoder.describe_stages = partial(_stages, layout, _readout(network, layout))
        encoder.offers |= {Capability.RESIDUAL, Capability.BLOCK}
    elif any(_watch_branches(encoder, ids, names) for names in _BRANCHES):
        encoder.offers |= {Capability.RESIDUAL}
