"""Models that read any word: a parser with a Tree-LSTM, and a transformer over the words."""

from typing import Annotated

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.errors import InputError
from engine.models.batch import CLOSE_ID, OPEN_ID, Batch
from engine.models.cells import TreeLSTMCell
from engine.models.heads import HeadSettings, with_head
from engine.models.network import Network
from engine.models.padding import Padded
from engine.models.parser import Parser
from engine.models.preset import Preset, Problem
from engine.models.recursive import ForestPlan
from engine.models.settings import about
from engine.models.sites import UNWATCHED, Sites
from engine.models.transformer import Transformer, TransformerSettings
from engine.models.tree import TreeEncoder
from engine.models.word_vectors import Words, WordVectors
from engine.models.worked.block import Readout
from engine.trees.forest import Ints
from engine.trees.tree import first_leaves

VectorDropout = Annotated[
    float, about("Share of the word vectors' numbers that training sets to zero at random", 0, 0.99)
]


class EnglishSettings(HeadSettings, frozen=True, kw_only=True):
    vector_dropout: VectorDropout = 0.2
    parser_width: Annotated[int, about("Size of the parser's LSTMs", 1, 2048)] = 128
    parser_dropout: Annotated[
        float, about("Share of the parser's numbers that training sets to zero at random", 0, 0.99)
    ] = 0.33


class SentenceEncoder(TreeEncoder):
    """Runs a Tree-LSTM whose leaves are made from word vectors, as in Tai et al. (2015)."""

    def __init__(self, settings: EnglishSettings, problem: Problem) -> None:
        words = WordVectors(problem.words, settings.width, settings.vector_dropout)
        super().__init__(words.embedding, TreeLSTMCell(settings.width), "level")
        self.words = words
        self.width = settings.width

    def plan(self, batch: Batch, sites: Sites = UNWATCHED, name: str | None = None) -> ForestPlan:
        schedule, rows, _ = super().plan(batch, sites, name)
        return ForestPlan(schedule.with_separate_leaves(), rows, Words.of(schedule.words, batch))

    def table(self, plan: ForestPlan) -> AnyTensor:
        output_gate, c = self.words(plan.words).chunk(2, -1)
        return nn.cat([output_gate.sigmoid() * c.tanh(), c], -1)


def _build_with_parser(settings: EnglishSettings, problem: Problem) -> Network:
    network = with_head(SentenceEncoder(settings, problem), settings, problem)
    network.parser = Parser(problem.words, settings.parser_width, settings.parser_dropout)
    return network


class WordTransformerSettings(TransformerSettings, frozen=True, kw_only=True):
    vector_dropout: VectorDropout = 0.4

    def check(self, causal: bool) -> None:
        if self.tree_attention or self.positions == "counted":
            raise InputError("this model sees no brackets, to limit its attention or to count")


class WordTransformer(Transformer):
    """It reads no brackets, and the mean of its last states stands for the sentence."""

    readout = Readout("the answer is made from the mean of every word's vector", lambda _: True)
    pools = True

    def __init__(self, settings: WordTransformerSettings, problem: Problem) -> None:
        self.words = WordVectors(problem.words, settings.width, settings.vector_dropout)
        super().__init__(problem.words, settings)

    def new_embedding(self, words: int, causal: bool) -> nn.Embedding:
        return self.words.embedding

    @property
    def learns_from_nodes(self) -> bool:
        return True

    def node_vectors(self, batch: Batch, nodes: Ints) -> AnyTensor:
        """In training, a phrase is the mean of its words' last states, as the sentence is."""
        tree_ids = batch.ids[batch.ids != OPEN_ID]  # (nodes,), in post-order
        is_word = tree_ids != CLOSE_ID
        first = np.array(first_leaves(is_word))
        words_so_far = np.cumsum(is_word)
        starts = words_so_far[first[nodes]] - 1
        stops = words_so_far[nodes]
        return self._means(self.plan(batch), UNWATCHED, starts, stops)

    def _means(self, plan: Padded, sites: Sites, starts: Ints, stops: Ints) -> AnyTensor:
        """Average each span's states, as (spans, width). Its words count through the batch."""
        words = np.arange(plan.batch.lengths.sum())
        states = super().forward(plan, sites, words)  # (words, width)
        is_inside = (starts[:, None] <= words) & (words < stops[:, None])  # (spans, words)
        shares = (is_inside / (stops - starts)[:, None]).astype(np.float32)
        return backends.of(states).constant(shares, states) @ states

    def reads(self, ids: Ints) -> np.ndarray:
        return (ids != OPEN_ID) & (ids != CLOSE_ID)

    def embed(self, ids: Ints, plan: Padded) -> AnyTensor:
        if self.drops_out:  # each occurrence of a word gets a mask of its own
            return self.words(Words.of(ids.ravel(), plan.batch)).reshape(*ids.shape, self.width)
        distinct_ids, places = np.unique(ids, return_inverse=True)
        vectors = self.words(Words.of(distinct_ids, plan.batch))  # (distinct words, width)
        return backends.take_rows(vectors, places.reshape(ids.shape))

    def forward(
        self, plan: Padded, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        if positions is not None:
            return super().forward(plan, sites, positions)
        return self._means(plan, sites, plan.batch.starts, np.cumsum(plan.batch.lengths))


def _build_transformer(settings: WordTransformerSettings, problem: Problem) -> Network:
    return with_head(WordTransformer(settings, problem), settings, problem)


_TASKS = ("english", "trees")
_RECIPE = dict(batch_size=32, optimiser="muon", warmup=0.05, head_dropout=0.3, weight_decay=0.1)
_WITH_PARSER = dict(_RECIPE, width=256, head_width=96, steps=5000, lr=1e-2, weight_decay=0.3)
_TRANSFORMER = dict(_RECIPE, width=64, head_width=64, layers=2, steps=3000, lr=3e-3)
ENGLISH = Preset(
    "english",
    "Parses the sentence itself, and builds its meaning up that tree",
    EnglishSettings,
    _build_with_parser,
    title="Parser and tree model",
    tuned=dict.fromkeys(_TASKS, _WITH_PARSER),
    tasks=_TASKS,
    reads_any_word=True,
    learns_to_parse=True,
    follows_tree=True,
)
ENGLISH_TRANSFORMER = Preset(
    "english-transformer",
    "Has no tree: every word looks at every other, layer after layer",
    WordTransformerSettings,
    _build_transformer,
    title="English transformer",
    tuned=dict.fromkeys(_TASKS, _TRANSFORMER),
    tasks=_TASKS,
    reads_any_word=True,
    reads_typed_tokens=True,
)
