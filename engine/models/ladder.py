"""An operator-precedence parser whose precedences are learned from the labels alone.

Each word has a *strength*, and a *step* of -1, 0 or 1 that it adds to a counter. A token binds more
tightly than another if the counter is higher there or, at the same count, if it is stronger. The
parser shifts while the tokens bind ever more tightly, and reduces when one does not. If "(" learns
to step up and ")" to step down, what is between them binds more tightly than all outside.

A tree has no gradient. So the search parses each example with a few ladders that are drawn around
the current one, and moves towards those that gave the least loss (Monte Carlo EM).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.backends import AnyTensor, take_rows
from engine.models.batch import Batch
from engine.models.encoder import TreeFinder
from engine.models.sites import UNWATCHED, Site, Sites
from engine.nn.module import weights
from engine.trees.forest import REDUCE, Forest, Ints, from_moves

STEPS = np.array([0, 1, -1])
# A drawn strength has a noise of 1. These bounds keep other ladders within reach of a draw.
MAX_STRENGTH = 3.0
_MAX_LOG_ODDS = 3.0
_START_LOG_ODDS = 1.5  # of no step, against either other
_POSTERIOR_SHARE = 0.5  # the rest of the model also learns from the worse trees, or it locks in


class Binding(NamedTuple):
    """How tightly a token binds. Two of these compare as tuples do."""

    level: float  # the counter, halfway through the token's own step
    strength: float


def bindings(strengths: Sequence[float], steps: Sequence[int]) -> Iterator[Binding]:
    """Run the counter along one sequence, given each token's strength and step."""
    counter = 0
    for strength, step in zip(strengths, steps, strict=True):
        yield Binding(counter + step / 2, strength)
        counter += step


def parse(ids: Sequence[int], strengths: Sequence[float], steps: Sequence[int]) -> list[int]:
    """List the moves that parse one sequence: an id for each shift, or `REDUCE`.

    A word takes the part on its left first, and then that on its right: ((a and) b).
    """
    moves = []
    waiting: list[Binding] = []  # the words on the stack, which may yet take a right part
    for word, binding in zip(ids, bindings(strengths, steps), strict=True):
        finished = 0
        while waiting and waiting[-1] >= binding:
            waiting.pop()
            finished += 1
        if finished:  # they become one part, and that is this word's left
            moves += [REDUCE] * (finished - 1) + [word, REDUCE]
        else:
            moves.append(word)
        waiting.append(binding)
    return moves + [REDUCE] * (len(waiting) - 1)


@dataclass(frozen=True)
class HeadedForest(Forest):
    """Also says which child is the head, since (a b) may be either word with a part."""

    takes_left: np.ndarray  # (tokens,): does it have a left part?


def parse_all(batch: Batch, strengths: np.ndarray, steps: Ints) -> HeadedForest:
    """Parse a batch, given a strength and a step for each of its tokens."""
    columns = batch.ids.tolist(), strengths.tolist(), steps.tolist()
    moves = []
    for start, length in zip(batch.starts.tolist(), batch.lengths.tolist(), strict=True):
        moves += parse(*(column[start : start + length] for column in columns))
    forest = from_moves(moves, batch.lengths)
    # A token has a left part unless it binds more tightly than the one before it.
    rises = np.roll(steps, 1) + steps
    takes_left = np.where(rises == 0, strengths <= np.roll(strengths, 1), rises < 0)
    takes_left[batch.starts] = False
    return HeadedForest(forest.words, forest.left, forest.roots, takes_left)


class Ladder(TreeFinder):
    """Holds each word's strength and step. The words in `alike` share theirs.

    Its weights are multiplied by `gain`, so that it learns that much faster than the rest.
    """

    def __init__(
        self,
        words: int,
        gain: float,
        alike: tuple[int, ...] = (),
        max_strength: float = MAX_STRENGTH,
        posterior_share: float = _POSTERIOR_SHARE,
    ) -> None:
        self.max_strength = max_strength
        self.posterior_share = posterior_share
        self.gain = gain
        self.rows = np.array([alike[0] if word in alike else word for word in range(words)])
        self.strength = weights(words)  # zero: at first no word binds more tightly than another
        self.step_logits = weights(words, len(STEPS))
        self.step_logits.data[:, 0] = _START_LOG_ODDS / gain

    def lookup_tables(self) -> list[AnyTensor]:
        return [self.step_logits]

    @property
    def strengths(self) -> np.ndarray:
        """Return each word's strength, as (words,)."""
        return backends.to_numpy(self.strength)[self.rows] * self.gain

    @property
    def steps(self) -> Ints:
        """Return each word's likeliest step, as (words,)."""
        return STEPS[backends.to_numpy(self.step_logits).argmax(1)][self.rows]

    def edited_strengths(self, sites: Sites) -> np.ndarray:
        """Pass the strengths through their site. A word's position there is its row."""
        return sites.edit(Site.STRENGTHS, 0, self.strengths, self.rows)

    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest:
        if batch.forest:
            return batch.forest
        return parse_all(batch, self.edited_strengths(sites)[batch.ids], self.steps[batch.ids])

    def keep_in_bounds(self) -> None:
        """Clip the weights, so that the search never becomes too sure to try something else."""
        storage = backends.of(self.strength).storage
        strength, logits = storage(self.strength), storage(self.step_logits)
        strength[...] = strength.clip(-self.max_strength / self.gain, self.max_strength / self.gain)
        logits -= storage(self.step_logits.amax(1, keepdim=True))
        logits[...] = logits.clip(-_MAX_LOG_ODDS / self.gain, None)

    def draw(
        self, batch: Batch, sides: int, rng: np.random.Generator, has_counter: bool
    ) -> tuple[Forest, AnyTensor]:
        """Parse each input with a ladder of its own. Also give their log-probabilities, (inputs,).

        A ladder only needs a strength and a step for the words of its input: these are its draws.
        """
        ops = backends.of(self.strength)
        inputs = len(batch.lengths) // sides
        input_of_token = np.repeat(np.arange(len(batch.lengths)) // sides, batch.lengths)
        keys = input_of_token * len(self.rows) + self.rows[batch.ids]
        keys, draw_of_token = np.unique(keys, return_inverse=True)
        input_of_draw, row_of_draw = np.divmod(keys, len(self.rows))

        means = take_rows(self.strength, row_of_draw) * self.gain  # (draws,)
        strengths = backends.to_numpy(means) + rng.standard_normal(len(keys))
        log_probabilities = -0.5 * (means - ops.constant(strengths, means)) ** 2
        choices = np.zeros(len(keys), np.int64)
        if has_counter:
            options = (take_rows(self.step_logits, row_of_draw) * self.gain).log_softmax(-1)
            # The largest after Gumbel noise is a draw from their softmax.
            choices = (backends.to_numpy(options) + rng.gumbel(size=options.shape)).argmax(1)
            is_chosen = ops.constant(np.eye(len(STEPS))[choices], means)  # (draws, 3)
            log_probabilities = log_probabilities + (options * is_chosen).sum(-1)

        forest = parse_all(batch, strengths[draw_of_token], STEPS[choices[draw_of_token]])
        totals = log_probabilities.cumsum(0)  # an input's draws are side by side
        ends = take_rows(totals, np.cumsum(np.bincount(input_of_draw, minlength=inputs)) - 1)
        return forest, ends - ops.cat([ends[:1] * 0, ends[:-1]])

    def search_loss(
        self,
        each_loss: Callable[[Batch], AnyTensor],
        batch: Batch,
        ladders: int,
        rng: np.random.Generator,
        has_counter: bool,
    ) -> tuple[AnyTensor, AnyTensor]:
        """Give what one step of the search minimises, and the mean loss of its answers.

        `each_loss` gives the loss of each input of a batch.
        """
        ops = backends.of(self.strength)
        copies = batch.repeated(ladders)
        sides = len(batch.lengths) // len(batch.labels)
        forest, log_probabilities = self.draw(copies, sides, rng, has_counter)
        losses = each_loss(replace(copies, forest=forest)).reshape(ladders, -1)  # (ladders, inputs)

        # How likely each of an input's ladders is, now that its label has been seen.
        posterior = backends.to_numpy((-losses).softmax(0))
        shares = self.posterior_share * posterior + (1 - self.posterior_share) / ladders
        of_model = (losses * ops.constant(shares, losses)).sum(0).mean()
        advantages = ops.constant(posterior - 1 / ladders, losses)
        of_ladder = -(log_probabilities.reshape(ladders, -1) * advantages).sum(0).mean()
        return of_model + of_ladder, of_model
