"""A stack that learns when to reduce, from the final labels alone.

A hard choice has no gradient. So in the first steps a few small models, the scouts, solve the same
task on soft stacks, and the gradient of each trains one of the controller's tables. A scout can
get stuck on a wrong table, which is why there are several. The model itself always takes the
likeliest actions of the best table, so the batched executor computes its tree like any other.
"""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np

from engine import autograd, backends, nn
from engine.backends import AnyTensor, take_rows
from engine.models import tree
from engine.models.batch import Batch
from engine.models.cells import GatedCell
from engine.models.composer import ComposerSettings, alike_words, build_composer
from engine.models.encoder import TreeFinder
from engine.models.heads import MLPHead
from engine.models.network import Loss, Network
from engine.models.prefixes import Prefixes, by_time
from engine.models.preset import LISTOPS_RECIPE, LOGIC_RECIPE, TREEBANK_RECIPE, Preset, Problem
from engine.models.settings import about
from engine.models.sites import UNWATCHED, Sites
from engine.nn.module import count_weights, weights
from engine.trees.executor import Cell
from engine.trees.forest import REDUCE, Forest, Ints, from_moves

if TYPE_CHECKING:
    from engine.objectives import Objective

ACTIONS = 3  # after its shift, a token reduces 0, 1 or 2 times
# These numbers must move by whole units, which would take an optimiser many small steps.
_LOGIT_GAIN = 16.0
_LOSS_GAIN = 4.0
_DEPTH = 8  # what sinks below this is forgotten; the search reads only short inputs
_WIDTH = 24  # narrower ones use the blur of a soft stack to tell variables apart
_SOFT_SHARE = 0.65  # of the search steps use soft actions; the rest use the likeliest
# The scouts read the shortest inputs of a batch, as a soft stack blurs more with each token.
_SCOUT_ROWS = 64
_SCOUT_TOKENS = 30


class LearnedStackSettings(ComposerSettings, frozen=True, kw_only=True):
    scouts: Annotated[
        int, about("How many searches for the tree are run; the best is kept", 1, 64)
    ] = 6

    @property
    def lead_steps(self) -> int:
        """With centring the cell waits for the search, and the curriculum waits with it."""
        return min(self.search_steps, self.steps // 5) if self.centring else 0


class Controller(TreeFinder):
    """Holds a table for each of the `Scouts`, and follows the one whose scout has the least loss.

    A bracket is a word like any other. Only the tokens in `parse_ids` are kept from it. The words
    in `alike` share one row, so that a variable that training never showed is parsed as the rest.
    """

    def __init__(
        self, tables: int, words: int, parse_ids: tuple[int, ...], alike: tuple[int, ...] = ()
    ) -> None:
        self.logits = weights(tables, words, ACTIONS)  # zero: no word prefers any action
        self.losses = weights(tables)
        self.parse_ids = parse_ids
        self.rows = np.array([alike[0] if word in alike else word for word in range(words)])

    def reads(self, ids: Ints) -> np.ndarray:
        return ~np.isin(ids, self.parse_ids)

    @property
    def best_table(self) -> int:
        return int(backends.to_numpy(self.losses).argmin())

    def probabilities(self) -> AnyTensor:
        """(tables, words, ACTIONS)"""
        logits = self.logits[:, self.rows] * _LOGIT_GAIN
        return logits.softmax(-1)

    def decisions(self, ids: Ints) -> np.ndarray:
        with autograd.no_grad():
            by_word = self.probabilities().numpy()[self.best_table]  # (words, ACTIONS)
        return by_word[ids[self.reads(ids)]]

    def likeliest(self) -> Ints:
        """(tables, words): the likeliest number of reduces after each word."""
        return backends.to_numpy(self.logits)[:, self.rows].argmax(-1)

    def choices(self) -> AnyTensor:
        """Make `probabilities` one-hot: all of it goes to each word's likeliest action."""
        one_hot = np.eye(ACTIONS, dtype=np.float32)[self.likeliest()]
        return backends.of(self.logits).constant(one_hot, self.logits)

    def tracking_error(self, losses: list[float]) -> AnyTensor:
        """Minimising this keeps `self.losses` near each table's recent loss, less the mean of all.

        As weights they are saved, resumed and shared between processes with all the others.
        """
        ops = backends.of(self.losses)
        centred = np.array(losses, np.float32) - np.float32(np.mean(losses))
        error = self.losses * _LOSS_GAIN - ops.constant(centred, self.losses)
        return (error * error).mean()

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        """Each token takes its likeliest action, as far as the stack allows.

        Whatever is left on the stack at the end is reduced to one tree.
        """
        reduces_of_word = self.likeliest()[self.best_table].tolist()
        batch = batch.keeping(self.reads(batch.ids))
        ids = batch.ids.tolist()
        steps = []
        for start, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
            depth = 0
            for word in ids[start : start + length]:
                reduces = min(reduces_of_word[word], depth)
                steps.append(word)
                steps += [REDUCE] * reduces
                depth += 1 - reduces
            steps += [REDUCE] * (depth - 1)
        return from_moves(steps, batch.lengths)


def soft_tops(
    prefixes: Prefixes, vectors: AnyTensor, probabilities: AnyTensor, cell: Cell
) -> AnyTensor:
    """Return the top of a soft stack after each row of `prefixes`.

    A soft stack takes all three actions at once, each in proportion to its probability.
    The result is smooth in the probabilities, so a gradient can say which action would have been
    better. With x the token's vector and S the stack, top first:

        c0 = x      c1 = cell(S[0], c0)      c2 = cell(S[1], c1)
        new top = sum_k p_k c_k              new S[1 + i] = sum_k p_k S[i + k]

    `vectors` is (rows, width) and `probabilities` is (rows, ACTIONS), for each row's last token.
    """
    ops = backends.of(vectors)
    width = vectors.shape[1]
    sizes = [len(step.ids) for step in prefixes.steps]

    def reduce(entry: AnyTensor, top: AnyTensor) -> AnyTensor:
        """Weighted by the probability that the entry exists. Without one, the top stays."""
        below, presence = entry.split([width, 1], -1)
        return top + presence * (cell(below, top) - top)

    # An entry is a vector, and one more number: the probability that the stack is this deep.
    stack = ops.zeros((1, ACTIONS - 1, width + 1), vectors)  # (rows, depth, width + 1)
    tops = []
    for step, c0, p in zip(
        prefixes.steps, vectors.split(sizes), probabilities.split(sizes), strict=True
    ):
        rows = len(step.ids)
        stack = take_rows(stack, step.earlier_rows)
        c1 = reduce(stack[:, 0], c0)
        c2 = reduce(stack[:, 1], c1)
        p0, p1, p2 = p.chunk(ACTIONS, -1)  # each (rows, 1)
        top = p0 * c0 + p1 * c1 + p2 * c2
        tops.append(top)

        # Each reduce takes one entry away, so that all below it rise by one.
        depth = min(stack.shape[1], _DEPTH - 1)
        padded = nn.cat([stack, ops.zeros((rows, ACTIONS - 1, width + 1), vectors)], 1)
        rest = (
            p0[:, None] * padded[:, :depth]
            + p1[:, None] * padded[:, 1 : depth + 1]
            + p2[:, None] * padded[:, 2 : depth + 2]
        )
        surely_there = ops.zeros((rows, 1), vectors) + 1
        top_entry = nn.cat([top, surely_there], -1)  # (rows, width + 1)
        stack = nn.cat([top_entry[:, None], rest], 1)
    return nn.cat(tops)


class PerScoutLinear(nn.Module):
    """A linear layer with other weights for each scout's share of the rows."""

    def __init__(self, scouts: int, in_size: int, out_size: int) -> None:
        self.weight = weights(scouts, in_size, out_size, std=in_size**-0.5)
        self.bias = weights(scouts, 1, out_size)

    def forward(self, x: AnyTensor) -> AnyTensor:
        scouts, in_size, out_size = self.weight.shape
        x = x.reshape(scouts, -1, in_size)  # (scouts * rows, in) -> (scouts, rows, in)
        y = x @ self.weight + self.bias
        return y.reshape(-1, out_size)


class Scouts(nn.Module):
    """Small models that solve the task on soft stacks, so that a gradient reaches the controller.

    They learn independently, but are computed together: every array holds the first scout's rows,
    then as many of the second's, and so on. A scout answers from the top of its stack alone, which
    favours tables that leave nothing below it.
    """

    def __init__(self, count: int, problem: Problem) -> None:
        self.count = count
        self.words = problem.words
        self.sides = problem.sides
        self.embedding = nn.Embedding(count * problem.words, _WIDTH)
        linear = partial(PerScoutLinear, count)
        self.cell = GatedCell(_WIDTH, linear=linear)
        self.head = MLPHead(_WIDTH, problem.sides, 4 * _WIDTH, problem.classes, 0.0, linear)

    def forward(self, batch: Batch, tables: AnyTensor) -> AnyTensor:
        """(scouts, inputs, classes), from each scout's probabilities: (scouts, words, actions)."""
        # Each scout gets a copy of the batch, in a range of ids of its own.
        copies = np.concatenate([batch.ids + scout * self.words for scout in range(self.count)])
        prefixes = by_time(Batch(copies, np.tile(batch.lengths, self.count)), share=True)
        ids = np.concatenate([step.ids for step in prefixes.steps])
        probabilities = take_rows(tables.reshape(self.count * self.words, -1), ids)
        tops = soft_tops(prefixes, self.embedding(ids), probabilities, self.cell)
        vectors = take_rows(tops, prefixes.rows_at(None))
        logits = self.head(*(vectors[side :: self.sides] for side in range(self.sides)))
        return logits.reshape(self.count, -1, logits.shape[-1])


class LearnedStack(Network):
    def __init__(self, settings: LearnedStackSettings, problem: Problem) -> None:
        composer = build_composer(settings, problem)
        super().__init__(composer.encoder, composer.head, composer.sides)
        assert isinstance(self.encoder, tree.TreeEncoder)
        alike = alike_words(settings, problem)
        self.controller = Controller(settings.scouts, problem.words, problem.parse_ids, alike)
        self.encoder.follow(self.controller)
        self.scouts = Scouts(settings.scouts, problem)
        self.search_steps = min(settings.search_steps, settings.steps)
        self.lead_steps = settings.lead_steps
        self.step = 0

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        super().begin_step(step, rng)
        self.step = step

    def weight_count(self) -> int:
        return super().weight_count() - count_weights(self.scouts)

    def hidden_matrices(self) -> list[AnyTensor]:
        stacked = [p for p in self.scouts.parameters() if p.ndim == 3]  # a matrix for each scout
        return super().hidden_matrices() + stacked

    def loss(self, objective: "Objective", batch: Batch) -> Loss:
        if self.step >= self.lead_steps:
            return super().loss(objective, batch)
        # The cell would not unlearn what the first, wrong trees taught it.
        of_answers, answers = objective.loss(self, batch)
        return Loss(self.extra_loss(batch), of_answers, answers)

    def extra_loss(self, batch: Batch) -> AnyTensor | None:
        if self.step >= self.search_steps:
            return None
        controller = self.controller
        if self.step < _SOFT_SHARE * self.search_steps:
            tables = controller.probabilities()
        else:  # a wrong table can do well with soft actions, but not with hard ones
            tables = controller.choices()
        short = _shortest_rows(batch.keeping(controller.reads(batch.ids)), batch.labels)
        cross_entropy = nn.CrossEntropyLoss()
        losses = [cross_entropy(logits, short.labels) for logits in self.scouts(short, tables)]
        return sum(losses) + controller.tracking_error([loss.item() for loss in losses])


def _shortest_rows(batch: Batch, labels: np.ndarray) -> Batch:
    """Choose the inputs that the scouts read. There is always at least one."""
    lengths = batch.lengths.reshape(len(labels), -1)  # (rows, sides)
    longest_side = lengths.max(1)
    rows = np.argsort(longest_side, kind="stable")[:_SCOUT_ROWS]
    limit = max(_SCOUT_TOKENS, longest_side.min())
    rows = rows[longest_side[rows] <= limit]
    sequences_of_row = np.arange(lengths.size).reshape(lengths.shape)  # (rows, sides)
    sequences = sequences_of_row[rows].ravel()
    places = batch.places(sequences)
    return Batch(batch.ids[places[places >= 0]], batch.lengths[sequences], labels[rows])


_RECIPE = dict(
    LOGIC_RECIPE, width=64, steps=1500, warmup=0.02, examples=100_000, validation_size=500
)
LEARNED_STACK = Preset(
    "learned-stack",
    "Is not told the tree: it learns by itself when to reduce",
    LearnedStackSettings,
    LearnedStack,
    title="Learned stack",
    tuned={
        "logic": dict(
            _RECIPE,
            composer="worlds",
            slots=32,
            lr=1.5e-2,
            clip=0.05,
            search_steps=300,
            curriculum=0.6,
            balance=0.7,
            centring=0.9,
            weight_decay=0,
            examples=30_000,
            starts=4,
        ),
        "exact": _RECIPE,
        "listops": dict(
            LISTOPS_RECIPE, width=64, warmup=0.01, curriculum=0, search_steps=1200, scouts=4
        ),
        "trees": dict(TREEBANK_RECIPE, width=64, scouts=3),
    },
)
