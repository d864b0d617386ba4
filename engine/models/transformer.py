"""The transformer: an encoder of a sequence or, if causal, the body of a language model.

If it is given the parse, it skips the opening brackets, so its n-th token is the tree's n-th node.
"""

from functools import partial
from typing import Annotated, Literal

import numpy as np

from engine import backends, cancellation, nn
from engine.autograd import Tensor
from engine.backends import AnyTensor, take_rows
from engine.errors import InputError
from engine.models.batch import CLOSE_ID, PADDING_ID, Batch
from engine.models.decoders import EncoderDecoder, TransformerDecoder
from engine.models.encoder import (
    EDITABLE_ATTENTION,
    EDITABLE_STATES,
    AttentionCell,
    Capability,
    Encoder,
)
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.padding import Group, Padded, pad_in_groups
from engine.models.preset import (
    EXTRA_PAIRS_RECIPE,
    FEW_RECIPE,
    LISTOPS_RECIPE,
    SEQUENCES_RECIPE,
    TREEBANK_RECIPE,
    Preset,
    Problem,
)
from engine.models.settings import about
from engine.models.sites import UNWATCHED, Site, Sites, with_every_row
from engine.models.worked.block import (
    LAST_TOKEN,
    BlockWeights,
    Readout,
    Stage,
    Token,
    affine,
    embedding,
    norms_first,
    output,
)
from engine.models.worked.equations import Equations, Line
from engine.nn.layers import check_length
from engine.nn.module import weights
from engine.trees.forest import Ints
from engine.trees.tree import first_leaves

MAX_TOKENS = 1024
_MAX_OFFSET = 12  # offsets beyond this share one bias, so a longer input brings no new offset
_BIAS_GAIN = 5.0  # biases must move by whole units, which takes an optimiser many small steps


class TransformerSettings(HeadSettings, frozen=True, kw_only=True):
    dropout: Annotated[
        float, about("Share of the model's numbers that training sets to zero at random", 0, 1)
    ] = 0.0
    layers: Annotated[int, about("How many layers the tokens pass through", 1, 64)] = 4
    heads: Annotated[int, about("Attention heads in a layer", 1, 64)] = 4
    positions: Annotated[
        Literal["absolute", "relative", "counted"],
        about("How the model is told the order of the tokens"),
    ] = "relative"
    shared_layers: Annotated[bool, about("Use the same weights in every layer")] = False
    tree_attention: Annotated[bool, about("Let each token see only its own subtree")] = False
    context: Annotated[int, about("The longest input that it reads, in tokens", 1, MAX_TOKENS)] = (
        MAX_TOKENS
    )

    @property
    def max_positions(self) -> float:
        return self.context

    @property
    def attends_by_tree(self) -> bool:
        return self.tree_attention

    def check(self, causal: bool) -> None:
        if causal and self.tree_attention:
            raise InputError("running text has no tree to limit attention to")


def _outside_subtree(ids: Ints) -> np.ndarray:
    """Mask all but each token's own subtree, as (batch, 1, query, key). A word sees itself."""
    is_leaf = ids != CLOSE_ID
    first = np.array([first_leaves(row) for row in is_leaf])  # (batch, query): where subtrees begin
    times = np.arange(ids.shape[1])
    before = times < first[:, :, None]  # (batch, query, key)
    after = times > times[:, None]  # (query, key)
    return (before | after)[:, None]


class Transformer(Encoder):
    """Layer 0 of its states is its input, and layer n is what the n-th block leaves."""

    offers = EDITABLE_STATES | EDITABLE_ATTENTION | {Capability.RESIDUAL, Capability.BLOCK}
    readout = LAST_TOKEN

    def __init__(self, words: int, settings: TransformerSettings, causal: bool = False) -> None:
        self.settings = settings
        self.width = width = settings.width
        self.heads = heads = settings.heads
        self.attention_layers = settings.layers
        self.state_layers = settings.layers + 1
        block_count = 1 if settings.shared_layers else settings.layers

        self.embedding = self.new_embedding(words, causal)
        self.blocks = [
            nn.Block(width, width, heads, settings.context, settings.dropout, causal=causal)
            for _ in range(block_count)
        ]
        for block in self.blocks:  # so that depth does not swamp the embeddings at the start
            block.attention.output.weight.data *= (2 * settings.layers) ** -0.5
            block.feed.contract.weight.data *= (2 * settings.layers) ** -0.5
        self.norm = nn.LayerNorm(width)
        if settings.positions == "absolute":
            self.positions = nn.PositionalEmbedding(settings.context, width, std=0.3)
        else:  # a bias for each offset. It starts as a slope that favours near keys, as in ALiBi
            self.offsets = [weights(2 * _MAX_OFFSET + 1, heads) for _ in range(block_count)]
            distances = np.abs(np.arange(-_MAX_OFFSET, _MAX_OFFSET + 1))[:, None]  # (offsets, 1)
            slopes = 2.0 ** (-4 * np.arange(heads) / heads)
            for table in self.offsets:
                table.data -= distances * slopes / _BIAS_GAIN
        self.has_counters = settings.positions == "counted"
        if self.has_counters:
            self.strides = nn.Embedding(words, heads, std=0.1)

    def new_embedding(self, words: int, causal: bool) -> nn.Embedding:
        return nn.Embedding(words, self.width, std=0.3 if causal else 1.0)

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Padded:
        # Equal sequences are computed once, unless an edit or dropout can set them apart.
        share = not sites.hooks and not self.drops_out
        return pad_in_groups(batch.keeping(self.reads(batch.ids)), share)

    def forward(
        self, plan: Padded, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        states = [self._run(group, plan, sites).reshape(-1, self.width) for group in plan.groups]
        flat = nn.cat(states)  # (tokens and padding, width)
        return take_rows(flat, plan.flat_indexes(positions))

    def embed(self, ids: Ints, plan: Padded) -> AnyTensor:
        return self.embedding(ids)

    def _run(self, group: Group, plan: Padded, sites: Sites) -> AnyTensor:
        """Run one group through the blocks and the final norm, giving (rows, time, width)."""
        ids, positions = group
        check_length(ids.shape[1], self.settings.context)
        ids = sites.rows_to_compute(ids)
        strides = None
        if self.has_counters:
            strides = sites.visit(Site.COUNTERS, 0, self.strides(ids), positions)
            if len(strides) > len(ids):  # an edit has set the copies apart
                ids = group.ids
        mask = self._mask(ids)
        biases = self._position_biases(ids.shape[1], strides)

        x = sites.visit(Site.EMBEDDING, 0, self.embed(ids, plan), positions)  # (rows, time, width)
        if self.settings.positions == "absolute":
            x = x + sites.visit(Site.POSITION, 0, self.positions(ids)[None], positions)
        x = sites.visit(Site.STATES, 0, x, positions)
        for layer in range(self.attention_layers):
            cancellation.check()
            x = self._block(layer, x, mask, biases[self._which(layer)], sites, positions)
            x = sites.visit(Site.STATES, layer + 1, x, positions)
        x = sites.visit(Site.FINAL_NORM, self.attention_layers - 1, self.norm(x), positions)
        return with_every_row(x, positions)

    def _which(self, layer: int) -> int:
        return 0 if self.settings.shared_layers else layer

    def _block(
        self,
        layer: int,
        x: AnyTensor,
        mask: np.ndarray,
        bias: AnyTensor,
        sites: Sites,
        positions: Ints,
    ) -> AnyTensor:
        """Do what `nn.Block` does, with a site after each part. `x` is the residual stream."""
        block = self.blocks[self._which(layer)]

        def at(site: Site, value: AnyTensor) -> AnyTensor:
            return sites.visit(site, layer, value, positions)

        q, k, v = block.attention.project(at(Site.ATTENTION_NORM, block.attention_norm(x)))
        q, k, v = at(Site.QUERIES, q), at(Site.KEYS, k), at(Site.VALUES, v)
        wants_maps = sites.records(Site.SCORES, Site.MASK, Site.ATTENTION)
        heads, maps = block.attention.attend(q, k, v, mask, bias, wants_maps)
        if maps:
            sites.record(Site.SCORES, maps.scores)
            sites.record(Site.MASK, maps.mask)
            sites.record(Site.ATTENTION, maps.weights)
        attended = at(Site.ATTENTION_OUTPUT, block.attention.mix(at(Site.HEADS, heads)))
        x = at(Site.ATTENTION_SUM, x + attended)

        normed = at(Site.FEED_NORM, block.feed_norm(x))
        hidden = at(Site.HIDDEN, block.feed.expand(normed).relu())  # (rows, time, 4 * width)
        fed = at(Site.FEED_OUTPUT, block.feed.dropout(block.feed.contract(hidden)))
        return at(Site.FEED_SUM, x + fed)

    def _mask(self, ids: Ints) -> np.ndarray:
        """Mark where a query may not look. The mask broadcasts to (rows, heads, query, key)."""
        padding = (ids == PADDING_ID)[:, None, None, :]  # (rows, 1, 1, key)
        if self.settings.tree_attention:
            return padding | _outside_subtree(ids)
        return padding if padding.any() else padding[:1]  # without padding, one row serves all

    def _position_biases(self, time: int, strides: AnyTensor | None) -> list[AnyTensor]:
        """Compute what position adds to each block's scores: (rows or 1, heads, query, key).

        With counters, `strides` is (rows, time, heads).
        """
        if self.settings.positions == "absolute":
            return [None] * len(self.blocks)
        ops = backends.of(self.embedding.weight)
        times = np.arange(time)
        offsets = np.clip(times[:, None] - times, -_MAX_OFFSET, _MAX_OFFSET)  # (key, query)
        index = ops.constant(offsets + _MAX_OFFSET, self.embedding.weight)
        # (key, query, heads) -> (1, heads, query, key)
        biases = [ops.take(table, index).transpose(0, 2)[None] for table in self.offsets]
        if strides is not None:
            # Each word moves each head's counter by a learned stride; equal counts attract.
            counts = strides.cumsum(1).transpose(1, 2)  # (rows, heads, time)
            apart = (counts[..., None] - counts[..., None, :]).abs()  # (rows, heads, query, key)
            biases = [bias - apart for bias in biases]
        return [bias * _BIAS_GAIN for bias in biases]

    def stages(self) -> list[Stage]:
        has_position = self.settings.positions == "absolute"
        note = "every block has the same weights" if self.settings.shared_layers else ""
        stages = [embedding(has_position)]
        for layer in range(self.attention_layers):
            block = self.blocks[self._which(layer)]
            attention, feed = block.attention, block.feed
            weights = BlockWeights(
                self.heads,
                block.attention_norm,
                affine(attention.query),
                affine(attention.key),
                affine(attention.value),
                affine(attention.output),
                block.feed_norm,
                affine(feed.expand),
                "ReLU",
                affine(feed.contract),
                None if has_position else partial(self._bias_of_token, layer),
            )
            stages.append(norms_first(layer, weights, note))
        last = self.attention_layers
        normed = Site.FINAL_NORM, last - 1
        return [*stages, output((Site.STATES, last), self.readout, self.norm, normed)]

    def _bias_of_token(self, layer: int, token: Token) -> np.ndarray:
        strides = None if token.counters is None else Tensor(token.counters)[None]
        bias = self._position_biases(len(token.ids), strides)[self._which(layer)]
        return bias.numpy()[0, :, token.position]

    def attention_equations(
        self,
        ids: Ints,
        states: np.ndarray,
        scores: np.ndarray,
        cell: AttentionCell,
        counters: np.ndarray | None = None,
    ) -> Equations:
        layer, head, query, key = cell
        which = self._which(layer)
        block = self.blocks[which]
        attention = block.attention
        to_q, to_k, to_v = (
            np.split(linear.weight.numpy(), self.heads, 1)[head]  # this head's columns
            for linear in (attention.query, attention.key, attention.value)
        )
        normed = block.attention_norm(states[layer, [query, key]]).numpy()
        strides = None
        if self.has_counters:
            strides = (self.strides(ids) if counters is None else Tensor(counters))[None]
        bias = self._position_biases(len(ids), strides)[which]

        equations = Equations()
        equations.given("row", normed[0], "the state of the token that looks, normalised")
        equations.given("column", normed[1], "the state of the token looked at, normalised")
        equations.layer("query", "", ["row"], to_q)
        equations.layer("key", "", ["column"], to_k)
        equations.score("query", "key", None if bias is None else float(bias[0, head, query, key]))
        if np.isinf(scores[key]):
            equations.add(Line("weight", "0, as the mask hides it", np.zeros(1), ("score",)))
        else:
            peak = scores.max()
            total = np.exp(scores - peak).sum()
            weight = np.exp(equations["score"] - peak) / total
            operands = equations["score"], peak, total
            equation = "exp(score − row's max) / row's sum"
            arithmetic = "exp({} − {}) / {}"
            line = Line("weight", equation, weight, ("score",), arithmetic, operands, is_share=True)
            equations.add(line)
        equations.layer("value", "", ["column"], to_v)
        equations.sum_of_products("fetched", ("weight", "value"))
        return equations


def _build(settings: TransformerSettings, problem: Problem) -> Network:
    encoder = Transformer(problem.words, settings, problem.causal)
    if problem.writes:
        encoder.readout = Readout(
            "a decoder looks at every token's vector as it writes", lambda _: True
        )
        shape = settings.width, settings.layers, settings.heads
        decoder = TransformerDecoder(problem.classes + 1, *shape, settings.dropout)
        return EncoderDecoder(encoder, decoder, problem.classes)
    return with_head(encoder, settings, problem)


_COUNTING = dict(shared_layers=True, positions="counted")
TRANSFORMER = Preset(
    "transformer",
    "Has no tree: tokens look at one another, layer after layer",
    TransformerSettings,
    _build,
    title="Transformer",
    tuned={
        "logic": dict(
            _COUNTING,
            width=48,
            layers=8,
            heads=6,
            optimiser="muon",
            lr=5e-3,
            warmup=0.03,
            weight_decay=0.02,
            curriculum=0.3,
            steps=2200,
            validation_size=500,
        ),
        "generated logic": dict(
            EXTRA_PAIRS_RECIPE, layers=5, steps=2800, lr=1e-2, weight_decay=0.05, curriculum=0.2
        ),
        "listops": dict(LISTOPS_RECIPE, **_COUNTING, width=64),
        "trees": dict(TREEBANK_RECIPE, width=64, layers=2),
        "sequences": dict(SEQUENCES_RECIPE, width=48, layers=2),
        "few": dict(FEW_RECIPE, width=24, layers=2, heads=2),
        "text": dict(
            width=112,
            layers=3,
            context=64,
            batch_size=24,
            steps=3000,
            optimiser="muon",
            lr=6e-3,
            warmup=0.03,
            weight_decay=0.05,
        ),
    },
    can_be_causal=True,
    can_write=True,
)
