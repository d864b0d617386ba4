"""A stack that learns which words bind more tightly, and so needs no needless brackets.

It is a tree model on the trees of a `Ladder`. For the first steps it learns from the trees of
ladders that are drawn at random, which is how the ladder is found. Then it keeps the likeliest.
"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np

from engine.models.batch import Batch
from engine.models.composer import ComposerSettings, alike_words, build_composer
from engine.models.ladder import Ladder
from engine.models.network import Loss, Network
from engine.models.preset import TREEBANK_RECIPE, Preset, Problem
from engine.models.settings import about
from engine.models.tree import TreeEncoder

if TYPE_CHECKING:
    from engine.objectives import Objective

_LADDER_RATE = 0.08  # its learning rate, whatever that of the rest is
_COUNTER_DELAY = 0.28  # of the search. A counter that starts at once stands in for the strengths


class PrecedenceSettings(ComposerSettings, frozen=True, kw_only=True):
    ladders: Annotated[
        int, about("How many orders of precedence the search tries on each example", 2, 64)
    ] = 6
    binds: Annotated[
        Literal["and", "or"], about("The connective that binds more tightly in what it reads")
    ] = "and"

    @property
    def learns_by_length(self) -> bool:
        return True  # so that the strengths are sorted out before the first brackets come

    @property
    def tighter_word(self) -> str:
        return self.binds


class Precedence(Network):
    ladder: Ladder

    def __init__(self, settings: PrecedenceSettings, problem: Problem) -> None:
        composer = build_composer(settings, problem)
        super().__init__(composer.encoder, composer.head, composer.sides)
        assert isinstance(self.encoder, TreeEncoder)
        gain = _LADDER_RATE / settings.lr if settings.lr else 1.0
        self.ladder = Ladder(problem.words, gain, alike_words(settings, problem))
        self.encoder.follow(self.ladder)
        self.ladders = settings.ladders
        self.search_steps = min(settings.search_steps, settings.steps)

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        super().begin_step(step, rng)
        self.ladder.keep_in_bounds()
        self.step, self.rng = step, rng

    def loss(self, objective: "Objective", batch: Batch) -> Loss:
        if self.step >= self.search_steps:
            return super().loss(objective, batch)
        has_counter = self.step >= _COUNTER_DELAY * self.search_steps
        each_loss = partial(objective.each_loss, self)
        losses = self.ladder.search_loss(each_loss, batch, self.ladders, self.rng, has_counter)
        return Loss(*losses, answers=len(batch.labels))


_RECIPE = dict(
    steps=1000,
    search_steps=700,
    starts=10,
    good_enough=0.998,
    batch_size=32,
    curriculum=1,
    balance=0.7,
    warmup=0.02,
    validation_size=500,
)
_GATED_RECIPE = dict(
    _RECIPE, width=32, starts=3, batch_size=64, optimiser="muon", lr=1e-2, curriculum=0.7
)
PRECEDENCE = Preset(
    "precedence",
    "Is not told the tree: it learns which words bind more tightly",
    PrecedenceSettings,
    Precedence,
    title="Learned precedence",
    tuned={
        "logic": dict(
            _RECIPE,
            steps=1500,  # the curriculum must linger where the first brackets come
            search_steps=750,
            good_enough=0.999,
            validation_size=1000,
            composer="worlds",
            slots=32,
            channels=6,  # with more, the cell can make up for a wrong tree
            centring=0.7,
            lr=2e-2,
            clip=0.05,
            examples=30_000,
        ),
        "listops": dict(_GATED_RECIPE, examples=50_000),
        "exact": _GATED_RECIPE,
        "trees": dict(TREEBANK_RECIPE, width=64),
    },
    reads_as_written=True,
)
