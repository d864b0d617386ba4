"""A transformer in which each token attends to the finished states of earlier ones.

After Fan et al. (2020). One block runs once for each token, from left to right, so a state can
build on states that are themselves built on others, to any depth.
"""

from typing import Annotated

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor, take_rows
from engine.models.batch import Batch
from engine.models.encoder import (
    EDITABLE_ATTENTION,
    EDITABLE_STATES,
    AttentionCell,
    Capability,
    Encoder,
)
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.prefixes import Prefixes, by_time
from engine.models.preset import (
    EXTRA_PAIRS_RECIPE,
    LISTOPS_RECIPE,
    LOGIC_RECIPE,
    TREEBANK_RECIPE,
    Preset,
    Problem,
)
from engine.models.settings import about
from engine.models.sites import UNWATCHED, Site, Sites
from engine.models.transformer import MAX_TOKENS
from engine.models.worked import feedback_parts
from engine.models.worked.block import Stage
from engine.models.worked.equations import Equations, Line
from engine.nn.module import weights
from engine.trees.forest import Ints

_KEY_WIDTH = 8
_MAX_OFFSET = 12  # offsets beyond this share one bias, so a longer input brings no new offset
_BIAS_GAIN = 3.0  # biases must move by whole units, which takes an optimiser many small steps


class FeedbackSettings(HeadSettings, frozen=True, kw_only=True):
    heads: Annotated[int, about("Attention heads in a layer", 1, 64)] = 3
    context: Annotated[int, about("The longest input that it reads, in tokens", 1, MAX_TOKENS)] = (
        MAX_TOKENS
    )

    @property
    def max_positions(self) -> float:
        return self.context


def stick_breaking(scores: AnyTensor) -> AnyTensor:
    """Turn (..., keys) scores, nearest key first, into weights that sum to at most one.

    Each key takes the share sigmoid(score) of what nearer keys have left, so the nearest match
    wins however many others follow, where a softmax would spread its weight over them all.
    """
    return backends.of(scores).stick_breaking(scores)


class FeedbackEncoder(Encoder):
    """Layer 0 of its states is its input, and layer 1 the finished states."""

    offers = EDITABLE_STATES | EDITABLE_ATTENTION | {Capability.BLOCK}
    state_layers = 2
    attention_layers = 1
    has_counters = True
    weighting = "stick-breaking"

    def __init__(self, settings: FeedbackSettings, problem: Problem) -> None:
        self.width = width = settings.width
        self.heads = heads = settings.heads
        self.parse_ids = problem.parse_ids
        self.embedding = nn.Embedding(problem.words, width)
        self.query = nn.Linear(width, heads * _KEY_WIDTH)
        self.key = weights(heads, _KEY_WIDTH, width, std=width**-0.5)
        self.offsets = weights(_MAX_OFFSET, heads)
        self.strides = nn.Embedding(problem.words, heads, std=0.1)
        parts = heads + 1  # the token's own vector, and what each head fetches
        self.hidden = nn.Linear(parts * width, 4 * width)
        self.output = nn.Linear(4 * width, (parts + 1) * width)
        self.norm = nn.LayerNorm(width)

    def reads(self, ids: Ints) -> np.ndarray:
        return ~np.isin(ids, self.parse_ids)

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> Prefixes:
        return by_time(batch.keeping(self.reads(batch.ids)), share=not sites.hooks)

    def forward(
        self, plan: Prefixes, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        table = self.embedding.weight
        ops = backends.of(table)

        # All that depends only on the tokens is done for every step at once.
        ids = np.concatenate([step.ids for step in plan.steps])
        every_position = np.concatenate([step.positions for step in plan.steps])
        inputs = sites.edit(Site.STATES, 0, self.embedding(ids), every_position)
        strides = sites.edit(Site.COUNTERS, 0, self.strides(ids), every_position)
        sizes = [len(step.ids) for step in plan.steps]
        distances = np.minimum(np.arange(len(sizes)), _MAX_OFFSET - 1)
        biases = take_rows(self.offsets, distances).transpose(0, 1)  # (heads, keys), nearest first
        tokens = zip(
            plan.steps,
            inputs.split(sizes),
            self._queries(inputs, sites, every_position).split(sizes),
            strides[:, :, None].split(sizes),
            strict=True,
        )

        states = []
        all_scores = []
        all_weights = []
        for time, (step, x, query, stride) in enumerate(tokens):
            if time == 0:  # there is nothing to look back at
                memory = ops.zeros((len(x), 0, self.width), table)  # (rows, keys, width)
                counts = ops.zeros((len(x), self.heads, 0), table)  # (rows, heads, keys)
                count = stride
                fetched = ops.zeros((len(x), self.heads, self.width), table)
            else:
                memory = take_rows(memory, step.earlier_rows)
                counts = take_rows(counts, step.earlier_rows)
                # Each word moves each head's counter by a learned stride; equal counts attract.
                count = counts[:, :, :1] + stride  # (rows, heads, 1)
                closeness = biases[:, :time] - (count - counts).abs()
                scores = query @ memory.transpose(1, 2) + closeness * _BIAS_GAIN
                attention = stick_breaking(scores)  # (rows, heads, keys)
                fetched = attention @ memory  # (rows, heads, width): the values are whole states
                all_scores.append(scores)
                all_weights.append(attention)
            if sites.hooks:  # that site has an axis of time
                fetched = sites.edit(Site.HEADS, 0, fetched[:, :, None], step.positions[:, None])
            state = self._block(x, fetched, sites, step.positions)
            state = sites.edit(Site.STATES, 1, state, step.positions)
            states.append(state)
            # The nearest key comes first.
            memory = nn.cat([state[:, None], memory], 1)
            counts = nn.cat([count, counts], 2)

        finished = nn.cat(states)
        if sites.recorded:
            sites.record(Site.COUNTERS, take_rows(strides, plan.rows))
            sites.record(Site.STATES, take_rows(inputs, plan.rows))
            sites.record(Site.STATES, take_rows(finished, plan.rows))
            self._record_maps(sites, all_scores, all_weights)
        return take_rows(finished, plan.rows_at(positions))

    def _queries(self, inputs: AnyTensor, sites: Sites, positions: Ints) -> AnyTensor:
        """Compute q K, as (rows, heads, width). As q . (K h) is (q K) . h, no keys are needed."""
        q = sites.edit(Site.QUERIES, 0, self.query(inputs), positions)
        q = q.reshape(-1, self.heads, _KEY_WIDTH).transpose(0, 1)  # (heads, rows, key width)
        return (q @ self.key * _KEY_WIDTH**-0.5).transpose(0, 1)

    def _block(self, x: AnyTensor, fetched: AnyTensor, sites: Sites, positions: Ints) -> AnyTensor:
        """Apply the cell of `tree-gated`, with the token and each head's result as its children."""
        joined = sites.edit(Site.ATTENTION_OUTPUT, 0, fetched.reshape(len(x), -1), positions)
        parts = nn.cat([x, joined], -1)  # (rows, parts * width)
        hidden = sites.edit(Site.HIDDEN, 0, self.hidden(parts).relu(), positions)
        gates, candidate = self.output(hidden).split([parts.shape[-1], self.width], -1)
        candidate = sites.edit(Site.FEED_OUTPUT, 0, candidate, positions)
        kept = (gates.sigmoid() * parts).reshape(len(x), -1, self.width)  # (rows, parts, width)
        return self.norm(sites.edit(Site.FEED_SUM, 0, kept.sum(1) + candidate, positions))

    def _record_maps(self, sites: Sites, scores: list[AnyTensor], weights: list[AnyTensor]) -> None:
        """Record the maps of a batch of one sequence, as (1, heads, query, key)."""
        time = len(scores) + 1
        sites.record(Site.MASK, ~np.tri(time, k=-1, dtype=bool))
        # A later token has no state yet when its score would be needed.
        for site, rows, absent in ((Site.SCORES, scores, -np.inf), (Site.ATTENTION, weights, 0)):
            if sites.records(site):
                maps = np.full((1, self.heads, time, time), absent, np.float32)
                for query, row in enumerate(rows, 1):
                    maps[:, :, query, :query] = backends.to_numpy(row)[..., ::-1]
                sites.record(site, maps)

    def stages(self) -> list[Stage]:
        return feedback_parts.stages(self, _BIAS_GAIN)

    def attention_equations(
        self,
        ids: Ints,
        states: np.ndarray,
        scores: np.ndarray,
        cell: AttentionCell,
        counters: np.ndarray | None = None,
    ) -> Equations:
        _, head, query, key = cell
        equations = Equations()
        equations.given("row", states[0, query], "the vector of the token that looks")
        if key >= query:
            reason = "0, as only earlier tokens have a state"
            equations.add(Line("weight", reason, np.zeros(1), ("row",)))
            return equations
        equations.given("column", states[1, key], "the finished state of the token looked at")
        units = slice(head * _KEY_WIDTH, (head + 1) * _KEY_WIDTH)
        assert self.query.bias is not None
        equations.layer("query", "", ["row"], self.query.weight[:, units], self.query.bias[units])
        equations.layer("key", "", ["column"], self.key.numpy()[head].T)
        strides = self.strides(ids).numpy() if counters is None else counters
        counts_apart = abs(strides[key + 1 : query + 1, head].sum())
        offset = self.offsets.numpy()[min(query - key - 1, _MAX_OFFSET - 1), head]
        equations.score("query", "key", (offset - counts_apart) * _BIAS_GAIN)

        # exp(-logaddexp(0, z)) is 1 - σ(z), and never overflows.
        left_over = np.exp(-np.logaddexp(0, scores[key + 1 : query]).sum())
        weight = np.exp(-np.logaddexp(0, -equations["score"])) * left_over
        equation = "σ(score) × what nearer tokens have left"
        operands = equations["score"], left_over
        line = Line("weight", equation, weight, ("score",), "σ({}) × {}", operands, is_share=True)
        equations.add(line)
        equations.sum_of_products("fetched", ("weight", "column"))
        return equations


def _build(settings: FeedbackSettings, problem: Problem) -> Network:
    return with_head(FeedbackEncoder(settings, problem), settings, problem)


FEEDBACK = Preset(
    "feedback",
    "Has no tree: each token looks back at what earlier ones worked out",
    FeedbackSettings,
    _build,
    title="Feedback transformer",
    tuned={
        "logic": dict(LOGIC_RECIPE, width=64, steps=2500, lr=4e-3, warmup=0.03, curriculum=0.2),
        "generated logic": dict(
            EXTRA_PAIRS_RECIPE, width=48, steps=1800, batch_size=96, lr=8e-3, curriculum=0.5
        ),
        "listops": dict(LISTOPS_RECIPE, width=64),
        "trees": dict(TREEBANK_RECIPE, width=64),
    },
    reads_typed_tokens=True,
)
