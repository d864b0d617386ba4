"""Each word learns a short template of output words and copies of its parts: `x twice → x x`.

A `Ladder` parses the input. A word's *left part* and *right part* are what it takes on either
side, and may be empty. Its template is a row of slots, and each slot is a softmax over: nothing,
the left part, the right part, and each output word. To write, it takes each slot's likeliest.

To learn, it sums over all the ways in which the slots could yield the true output. For an output
of n words, a phrase is an (n + 1, n + 1) matrix, whose entry (i, j) is the probability that it
yields `output[i:j]`. A slot is the mixture of its options' matrices, and a phrase the product of
its slots. The model is told nothing else: not what any word means, nor any tree.
"""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

from engine import backends, cancellation, nn
from engine.backends import AnyTensor, take_rows
from engine.models.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch
from engine.models.encoder import Capability, Encoder
from engine.models.ladder import HeadedForest, Ladder, parse_all
from engine.models.network import Loss
from engine.models.preset import Preset, Problem
from engine.models.settings import Settings, about
from engine.models.sites import UNWATCHED, Sites
from engine.models.writer import MAX_OUTPUT, Output, Writer
from engine.nn.module import weights
from engine.trees.forest import Ints, inverse_permutation

if TYPE_CHECKING:
    from engine.objectives import Objective

NOTHING, LEFT, RIGHT, FIRST_OUTPUT = range(4)  # the options of a slot
NO_PART = -1
MAX_WORDS = 500  # of the input's, and of the output's. The table grows with their product

# A template starts mostly empty, and far likelier to copy than to name a word. One that may name
# words from the first step learns its examples by heart, and never finds the copies.
_START_NOTHING = 2.0
_START_OUTPUT = -3.0
_SLOT_COST = 0.02  # in nats, for each token: of a slot that is used,
_WORD_COST = 0.05  # and besides, of one that names an output word
_LADDER_RATE = 0.05  # its learning rate, whatever that of the templates is
_MAX_STRENGTH = 6.0  # room for half a dozen levels that a draw seldom confuses
_SEARCH_SHARE = 0.6  # of the steps. After those the ladder stands still
_REVIEW_SHARE = 0.75

# It learns from the examples that are no longer than this, unless those are too few.
_SHORT_INPUT, _SHORT_OUTPUT = 5, 24
_FEWEST_SHORT = 100

_LARGEST_SCALE = 1e12
_SMALLEST_PROBABILITY = 1e-22  # after scaling. Gradients divide by it, and must stay finite
_ENTRIES_AT_ONCE = 200_000  # in the matrices of one group's phrases


class TemplateSettings(Settings, frozen=True, kw_only=True):
    length: Annotated[int, about("Slots in a word's template", 1, 64)] = 12
    ladders: Annotated[
        int, about("How many orders of precedence the search tries on each example", 2, 64)
    ] = 6

    @property
    def unused(self) -> tuple[str, ...]:
        return ("curriculum", "balance")

    def chances(self, sizes: Ints, output_lengths: Ints) -> np.ndarray:
        """Draw short examples, which have few trees: each size as often, and each output length."""
        enough = np.sort(sizes)[:_FEWEST_SHORT][-1]
        is_short = sizes <= max(_SHORT_INPUT, enough)
        is_short &= output_lengths <= max(_SHORT_OUTPUT, np.median(output_lengths[is_short]))
        chances = is_short * 1.0
        for kind in (sizes * (MAX_OUTPUT + 1) + output_lengths, sizes):
            chances[is_short] /= np.bincount(kind, chances)[kind[is_short]]
        return chances / chances.sum()


class Phrase(NamedTuple):
    """A word with its parts, which are earlier phrases of the same list or `NO_PART`."""

    word: int
    place: int  # among the tokens of the batch
    left: int
    right: int
    node: int  # of the binary forest, where it is complete


def phrases_of(forest: HeadedForest) -> tuple[list[Phrase], list[int]]:
    """Read binary trees, ((left word) right), as a phrase for each word. Also find the roots."""
    phrases: list[Phrase] = []
    stack: list[Phrase] = []  # each may yet take a part
    tokens = enumerate(forest.takes_left.tolist())
    roots = []
    last_nodes = set(forest.roots.tolist())

    def finish() -> int:
        phrases.append(stack.pop())
        return len(phrases) - 1

    is_left_attached = False  # by the reduce that comes next
    for node, word in enumerate(forest.words.tolist()):
        if word >= 0:
            place, is_left_attached = next(tokens)
            left = finish() if is_left_attached else NO_PART
            stack.append(Phrase(word, place, left, NO_PART, node + is_left_attached))
        elif is_left_attached:
            is_left_attached = False
        else:
            right = finish()
            stack[-1] = stack[-1]._replace(right=right, node=node)
        if node in last_nodes:
            roots.append(finish())
    return phrases, roots


class Plan(NamedTuple):
    """The different phrases of some examples. Row 0 of their matrices is the empty part."""

    levels: list[Ints]  # from the words up, each (phrases, 4): example, word, left row, right row
    roots: Ints  # the row of each example
    outputs: Ints  # (examples, longest + 1): the option that writes each true word, or else -1
    lengths: Ints  # of the outputs


def _plan(phrases: list[Phrase], roots: list[int], rows: Ints, outputs: Sequence[Ints]) -> Plan:
    """Plan these rows of a batch. Equal phrases that have one output to match are computed once."""
    found: dict[tuple[int, int, int, int], int] = {}  # each with its number, from 1
    heights = [0]
    examples: dict[bytes, int] = {}
    of_roots = []
    for example, row in enumerate(rows.tolist()):
        example = examples.setdefault(outputs[row].tobytes(), example)
        numbers = {NO_PART: 0}
        for at in range(roots[row - 1] + 1 if row else 0, roots[row] + 1):
            word, _, left, right, _ = phrases[at]
            key = example, word, numbers[left], numbers[right]
            if key not in found:
                found[key] = len(heights)
                heights.append(1 + max(heights[key[2]], heights[key[3]]))
            numbers[at] = found[key]
        of_roots.append(numbers[roots[row]])

    order = np.argsort(heights, kind="stable")
    row_of_number = inverse_permutation(order)
    table = np.array(list(found))[order[1:] - 1]
    table[:, 2:] = row_of_number[table[:, 2:]]
    levels = np.split(table, np.cumsum(np.bincount(heights)[1:-1]))
    lengths = np.array([len(outputs[row]) for row in rows])
    padded = np.full((len(rows), lengths.max() + 1), -1)
    for options, row in zip(padded, rows, strict=True):
        options[: len(outputs[row])] = np.where(outputs[row] < 0, -1, outputs[row] + FIRST_OUTPUT)
    return Plan(levels, row_of_number[of_roots], padded, lengths)


class TemplateEncoder(Encoder):
    """Holds the ladder and the templates. A phrase's "vector" is its matrix."""

    offers = frozenset({Capability.FOUND_TREE, Capability.TEMPLATES})
    controller: Ladder

    def __init__(self, settings: TemplateSettings, problem: Problem) -> None:
        words = min(problem.words, FIRST_WORD_ID + MAX_WORDS)
        self.options = FIRST_OUTPUT + min(problem.classes, MAX_WORDS)
        gain = _LADDER_RATE / settings.lr if settings.lr else 1.0
        self.controller = Ladder(words, gain, max_strength=_MAX_STRENGTH, posterior_share=1)
        self.logits = weights(words, settings.length, self.options, std=0.5)
        self.logits.data[:, :, NOTHING] += _START_NOTHING
        self.logits.data[:, :, FIRST_OUTPUT:] += _START_OUTPUT
        self.noise: np.random.Generator | None = None  # of a training step

    def lookup_tables(self) -> list[AnyTensor]:
        return [self.logits]

    def reads(self, ids: Ints) -> np.ndarray:
        return np.ones(len(ids), bool)

    def position_counts(self, batch: Batch) -> Ints:
        return 2 * batch.lengths - 1

    def known(self, batch: Batch) -> Batch:
        """Read any word that is too rare to have a template as the unknown word."""
        return replace(batch, ids=np.where(batch.ids < len(self.logits), batch.ids, UNKNOWN_ID))

    def probabilities(self, words: Ints) -> AnyTensor:
        """Give (words, slots, options). In training, noise keeps each option in the running."""
        logits = take_rows(self.logits, words)
        if self.training and self.noise:
            noise = self.noise.standard_normal(tuple(logits.shape))
            logits = logits + backends.of(logits).constant(noise, logits)
        return logits.softmax(-1)

    def choices(self, words: Ints) -> Ints:
        """Give the likeliest option of each slot, as (words, slots)."""
        return backends.to_numpy(take_rows(self.logits, words)).argmax(-1)

    def strengths(self, words: Ints) -> np.ndarray:
        """Give each word's. One that copies neither part would only lose it, so it is tightest."""
        copies = np.isin(self.choices(words), (LEFT, RIGHT)).any(1)
        return np.where(copies, self.controller.strengths[words], 2 * _MAX_STRENGTH)

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> HeadedForest:
        if isinstance(batch.forest, HeadedForest):  # the search has drawn these
            return batch.forest
        batch = self.known(batch)
        words, word_of_token = np.unique(batch.ids, return_inverse=True)
        return parse_all(batch, self.strengths(words)[word_of_token], np.zeros_like(batch.ids))

    def plan(self, batch: Batch, sites: Sites = UNWATCHED) -> list[tuple[Ints, Plan]]:
        """Plan the batch in groups of rows, with outputs of similar length in each."""
        phrases, roots = phrases_of(self.forest(batch))
        lengths = np.array([len(output) + 1 for output in batch.outputs])
        order = np.argsort(lengths, kind="stable")
        group = np.cumsum((batch.lengths * lengths**2)[order]) // _ENTRIES_AT_ONCE
        groups = np.split(order, np.flatnonzero(np.diff(group)) + 1)
        return [(rows, _plan(phrases, roots, rows, batch.outputs)) for rows in groups]

    def forward(
        self, plan: list[tuple[Ints, Plan]], sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        """Compute the log-probability of each input's true output, as (inputs,)."""
        levels = [level for _, group in plan for level in group.levels]
        words = np.unique(np.concatenate(levels)[:, 1])
        probabilities = self.probabilities(words)
        parts = [self._log_probabilities(group, words, probabilities) for _, group in plan]
        order = np.concatenate([rows for rows, _ in plan])
        return take_rows(nn.cat(parts), inverse_permutation(order))

    def _log_probabilities(self, plan: Plan, words: Ints, probabilities: AnyTensor) -> AnyTensor:
        ops = backends.of(probabilities)
        size = plan.outputs.shape[1]
        lengths = plan.lengths
        # Every way to yield an output writes each of its words once. So to scale what writing a
        # word is worth scales the result by a known factor, and keeps it from underflowing.
        scales = np.minimum(4, _LARGEST_SCALE ** (1 / np.maximum(lengths, 1)))  # (examples,)
        is_true = plan.outputs[:, None] == np.arange(self.options)[:, None]
        worth = ops.constant(is_true * scales[:, None, None], probabilities)  # (…, options, size)
        one_further = ops.constant(np.eye(size, k=1), probabilities)

        matrices = ops.constant(np.eye(size).reshape(1, -1), probabilities)  # (rows, size * size)
        for level in plan.levels:
            cancellation.check()
            example, word, left, right = level.T
            slots = take_rows(probabilities, np.searchsorted(words, word))  # (n, slots, options)
            parts = take_rows(matrices, np.stack([0 * left, left, right], 1))  # (n, 3, size * size)
            copied = (slots[:, :, :FIRST_OUTPUT] @ parts).reshape(len(level), -1, size, size)
            written = (slots @ take_rows(worth, example))[..., None] * one_further
            product = functools.reduce(operator.matmul, (copied + written).split(1, 1))
            matrices = nn.cat([matrices, product.reshape(len(level), -1)])

        scaled = take_rows(matrices.reshape(-1), plan.roots * size**2 + lengths)  # entry (0, n)
        log_scales = ops.constant(lengths * np.log(scales), scaled)
        return (scaled + _SMALLEST_PROBABILITY).log() - log_scales


def expand(phrases: Sequence[Phrase], choices: Ints, limit: int) -> list[list[int]]:
    """Fill in each phrase's template, `choices[n]`, up to one word past the limit."""
    outputs: list[list[int]] = []
    for phrase, template in zip(phrases, choices.tolist(), strict=True):
        output = []
        for option in template:
            if option >= FIRST_OUTPUT:
                output.append(option - FIRST_OUTPUT)
            elif option != NOTHING:
                part = phrase.left if option == LEFT else phrase.right
                output += outputs[part] if part != NO_PART else []
        outputs.append(output[: limit + 1])
    return outputs


class Templates(Writer):
    encoder: TemplateEncoder

    def __init__(self, settings: TemplateSettings, problem: Problem) -> None:
        super().__init__(TemplateEncoder(settings, problem), nn.Module(), sides=1)
        self.ladders = settings.ladders
        self.search_steps = _SEARCH_SHARE * settings.steps
        self.review_step = int(_REVIEW_SHARE * settings.steps)

    def weight_count(self) -> int:
        """Count the slots' logits and the strengths. The ladder's counter is never used."""
        return math.prod(self.encoder.logits.shape) + len(self.encoder.logits)

    def begin_step(self, step: int, rng: np.random.Generator) -> None:
        self.encoder.controller.keep_in_bounds()
        self.encoder.noise = self.rng = rng
        self.step = step

    def surprisal(self, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        return -self.encode(batch, sites)

    def loss(self, objective: "Objective", batch: Batch) -> Loss:
        """Search for the ladder, and prefer short templates that copy rather than name words."""
        batch = self.encoder.known(batch)
        each_loss = functools.partial(objective.each_loss, self)
        if self.step < self.search_steps:
            total, surprisal = self.encoder.controller.search_loss(
                each_loss, batch, self.ladders, self.rng, has_counter=False
            )
        else:
            total = surprisal = each_loss(batch).mean()
        slots = take_rows(self.encoder.logits, batch.ids).softmax(-1)  # (tokens, slots, options)
        cost = _SLOT_COST * slots[:, :, LEFT:].sum() + _WORD_COST * slots[:, :, FIRST_OUTPUT:].sum()
        examples = len(batch.outputs)
        words = sum(len(output) + 1 for output in batch.outputs) / examples
        return Loss(total + cost / examples, surprisal / words, examples)

    def review(self, batch: Batch) -> None:
        """Apply Occam's razor, since a slot that has become sure gets almost no gradient.

        A slot is emptied, or copies a part in place of naming a word, if that spoils no example.
        """
        batch = self.encoder.known(batch)
        for word in np.unique(batch.ids).tolist():
            examples = batch.rows(np.flatnonzero(np.add.reduceat(batch.ids == word, batch.starts)))
            was_right = self._is_right(examples)
            if not was_right.any():  # then nothing shows what its template is needed for
                continue
            for slot, option in enumerate(self.encoder.choices(np.array([word]))[0].tolist()):
                simpler = {NOTHING: [], LEFT: [NOTHING], RIGHT: [NOTHING]}
                for other in simpler.get(option, [NOTHING, LEFT, RIGHT]):
                    self._swap(word, slot, [option, other])
                    if (self._is_right(examples) >= was_right).all():
                        break
                    self._swap(word, slot, [option, other])

    def _swap(self, word: int, slot: int, options: list[int]) -> None:
        logits = self.ops.storage(self.encoder.logits)[word, slot]
        logits[options] = logits[options[::-1]]

    def _is_right(self, batch: Batch) -> np.ndarray:
        pairs = zip(self.write(batch), batch.outputs, strict=True)
        return np.array([output.matches(target) for output, target in pairs])

    def write(
        self, batch: Batch, sites: Sites = UNWATCHED, limit: int = MAX_OUTPUT
    ) -> list[Output]:
        phrases, roots = phrases_of(self.encoder.forest(batch))
        words, row = np.unique([phrase.word for phrase in phrases], return_inverse=True)
        options = backends.to_numpy(take_rows(self.encoder.logits, words).log_softmax(-1))
        outputs = expand(phrases, options.argmax(-1)[row], limit)
        sureness = np.add.reduceat(options.max(-1).sum(-1)[row], batch.starts)  # (inputs,)
        return [
            Output(tuple(outputs[root][:limit]), probability, len(outputs[root]) > limit)
            for root, probability in zip(roots, np.exp(sureness).tolist(), strict=True)
        ]


_RECIPE = dict(
    steps=300, starts=8, good_enough=1, batch_size=16, lr=0.3, warmup=0.02, validation_size=200
)
TEMPLATES = Preset(
    "templates",
    "Is not told the tree: each word learns a rule that copies its parts",
    TemplateSettings,
    Templates,
    title="Learned templates",
    tuned={"sequences": _RECIPE, "few": _RECIPE},
    reads_as_written=True,
    can_write=True,
    only_writes=True,
    poor_fit=(
        "No templates were found that fit this data. They suit outputs that are made of fixed "
        f"words and whole copies of the input's parts, with up to {MAX_WORDS} different words on "
        "each side. For other data, such as real translation, try transformer or lstm."
    ),
)
