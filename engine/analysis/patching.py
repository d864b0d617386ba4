"""Which states carry the effect of a changed word (activation patching).

First a change of one word is chosen that clearly moves the answer. The model runs on the input and
on the changed input. Then one state at a time is taken from the changed run into the first, to see
how much of the change in the answer it brings along.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from random import Random
from typing import NamedTuple

import numpy as np

from engine import autograd, backends, cancellation
from engine.analysis.reruns import Reruns, encode_all, softmax
from engine.analysis.rewrites import Rewrite
from engine.backends import AnyTensor
from engine.data.examples import TypedTokens
from engine.errors import InputError, check_index, quoted
from engine.inference.model import Model, bundled_parser
from engine.inference.parses import found_trees
from engine.inference.trace import Side, Trace
from engine.models.batch import UNKNOWN_ID
from engine.models.encoder import Capability, Encoder
from engine.models.sites import Hook, Site
from engine.parses.syntax import is_marker
from engine.pretrained.pieces import PiecesReader
from engine.tasks.base import Question
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN, Tree

_MAX_CHANGED_TOKENS = 2500  # in the changed sides that a model is asked about
_MAX_CHANGED_PIECES = 400  # the same for a pretrained model, which is far slower
_MIN_ASKED = 6
_MAX_TRUTHS = 400  # changes whose true answer is worked out
_QUICK_VARIABLES = 16  # each one more doubles the work of finding a truth
_WORDS_SCREENED = 2000
_STRONG_WORDS_A_LABEL = 2
_COMMON_WORDS = 12
_CLEAR_SHIFT = 1.0  # in log-odds: the odds nearly treble
_MAX_PATCHED_TOKENS = 40_000  # in all the patched runs
_MIN_SHIFT = 0.05  # in log-odds; a share of less would be mostly noise


class Change(NamedTuple):
    side: int
    word: int  # counting the side's words, or its characters, from 0
    becomes: str


@dataclass(frozen=True)
class Outcome:
    """What a change does to the truth, and to one model."""

    change: Change
    question: Question
    old_prediction: str
    prediction: str
    away: int  # the class of the old truth, or else of the model's old answer
    towards: int  # the class of the new truth, or else of the answer that gains the most
    shift: float  # of the model's log-odds of `towards` against `away`
    is_followed: bool  # the model's answer changes, to `towards`
    value: float | None  # the new answer of a model that predicts a number


def word_nodes(question: Question, side: int) -> list[int]:
    """Return the node of each word. A character is its own."""
    if not question.trees:
        return list(range(len(question.sides[side])))
    return [node for node, word in enumerate(question.trees[side].words) if word is not None]


def words_of(question: Question, side: int) -> list[str]:
    if not question.trees:
        return list(question.sides[side])
    return [word for word in question.trees[side].words if word is not None]


@lru_cache(maxsize=4)
def _strong_words(model: Model) -> list[str]:
    """List, for each label, the common words that most surely get it when they stand alone."""
    words = model.config.words[:_WORDS_SCREENED]
    vectors = autograd.tensor(encode_all(model, [[word] for word in words]))
    with autograd.no_grad():
        probabilities = model.logits_from(vectors).softmax(-1).numpy()  # (words, classes)
    surest = np.argsort(-probabilities, 0)[:_STRONG_WORDS_A_LABEL]  # (rank, classes)
    return [words[index] for index in dict.fromkeys(surest.ravel().tolist())]


def substitutes(model: Model, question: Question, word: str) -> list[str]:
    """List what to offer in a word's place. Without an exact meaning, any known word would do."""
    in_use = [each for side in range(len(question.sides)) for each in words_of(question, side)]
    if model.task.meaning:
        return list(model.task.meaning.substitutes(word, set(in_use)))
    if is_marker(word):
        return []
    if question.pieces:  # any word can be read, so borrow some from the bundled English model
        others = list(dict.fromkeys([*_strong_words(bundled_parser()), *in_use]))
        is_word = word.replace("-", "").isalnum()  # and not a gap to fill, say
        return [each for each in others if is_word and each.isalpha() and each != word.lower()]
    if model.objective.causal:
        others = in_use
    elif model.config.sides == 2:
        others = [*model.config.words[:_COMMON_WORDS], *in_use]
    else:
        others = _strong_words(model)
    ids = model.vocabulary
    others = [other for other in dict.fromkeys(others) if not is_marker(other)]
    return [other for other in others if ids[other] not in (ids[word], UNKNOWN_ID)]


def _retyped(model: Model, side: Sequence[str], tree: Tree) -> Sequence[str]:
    """Return the side with the words of this tree, and any punctuation where it was typed."""
    if not isinstance(side, TypedTokens):
        return tree.tokens
    words = (word for word in tree.words if word is not None)
    punctuation = model.task.notation.punctuation
    typed = (token if token in punctuation else next(words) for token in side.typed)
    return TypedTokens.of(tree.tokens, typed)


def changed(model: Model, question: Question, change: Change) -> Question:
    """Return the question after the change. Only a task with an exact meaning gives its truth."""
    side, word, becomes = change
    if isinstance(model.reader, PiecesReader):
        return model.reader.with_word(question, word_nodes(question, side)[word], becomes)
    sides, trees = list(question.sides), list(question.trees)
    if trees:
        node = word_nodes(question, side)[word]
        trees[side] = replace(trees[side].replace(node, [becomes]), spans=trees[side].spans)
        sides[side] = _retyped(model, question.sides[side], trees[side])
    else:
        sides[side] = "".join([*sides[side][:word], becomes, *sides[side][word + 1 :]])
    truth = model.task.truth_of(trees) if model.task.meaning else None
    return Question(tuple(sides), truth, question.size, (), question.variables, tuple(trees))


def check_word(question: Question, side: int, word: int) -> None:
    check_index("side", side, len(question.sides), "the trace")
    check_index("word", word, len(words_of(question, side)), f"side {side}")


def check_change(trace: Trace, change: Change) -> None:
    """Check a change that a person gave. Its word has passed `check_word`."""
    model, question = trace.model, trace.question
    was = words_of(question, change.side)[change.word]
    if question.pieces:
        after = changed(model, question, change)
        model.check_answerable(replace(after, minimal_pair=()))
        if not _keeps_tree(trace, change.side, after):
            raise InputError(
                f"{quoted(change.becomes)} must differ from {quoted(was)}, and have as many pieces"
            )
        return
    if model.vocabulary[change.becomes] == UNKNOWN_ID:
        raise InputError(f"{model.name} does not know {quoted(change.becomes)}")
    if model.task.meaning:
        allowed = model.task.meaning.substitutes(was, model.config.words)
    else:
        allowed = [] if question.trees and change.becomes in (OPEN, CLOSE) else [change.becomes]
    if change.becomes not in allowed or model.vocabulary[change.becomes] == model.vocabulary[was]:
        raise InputError(f"{quoted(was)} cannot be changed to {quoted(change.becomes)}")


def _keeps_tree(trace: Trace, side: int, question: Question) -> bool:
    """Say whether the model's tree stays the same. In another, states have no counterparts."""
    tokens = question.sides[side]
    if question.pieces:  # it has no tree, but each piece needs a counterpart
        own_tokens = trace.question.sides[side]
        return len(tokens) == len(own_tokens) and tokens != own_tokens
    if isinstance(tokens, TypedTokens) and trace.model.config.reads_as_written:
        as_typed = trace.model.reader.read(" ".join(tokens.typed))
        if as_typed.sides[0] != tokens:  # to put * for + can regroup the text
            return False
    if Capability.FOUND_TREE not in trace.model.offers:
        return True
    own = trace.sides[side].parse
    (found,) = found_trees(trace.model, [question.sides[side]], trace.edits)
    return own is not None and found.first == own.first


def _is_punctuation(word: str) -> bool:
    return not any(character.isalnum() for character in word)


def candidates(trace: Trace, word: tuple[int, int] | None = None) -> dict[Change, Question]:
    """Return a seeded sample of the changes, of one (side, word) if that is given.

    Those that change the truth are taken if there are any.
    """
    model, question = trace.model, trace.question
    changes = [
        Change(side, index, becomes)
        for side in range(len(question.sides))
        for index, was in enumerate(words_of(question, side))
        if word in (None, (side, index))
        for becomes in substitutes(model, question, was)
    ]
    if question.trees and not model.task.meaning:  # to change a full stop would say little
        words = [words_of(question, side) for side in range(len(question.sides))]
        of_real_words = [c for c in changes if not _is_punctuation(words[c.side][c.word])]
        changes = of_real_words or changes
    Random(0).shuffle(changes)
    budget = _MAX_CHANGED_PIECES if question.pieces else _MAX_CHANGED_TOKENS
    wanted = max(_MIN_ASKED, budget // max(map(len, question.sides)))
    cost_of_a_truth = 2 ** max(0, question.variables - _QUICK_VARIABLES)
    max_truths = max(_MIN_ASKED, _MAX_TRUTHS // cost_of_a_truth)
    new_truth: dict[Change, Question] = {}
    same_truth: dict[Change, Question] = {}
    for change in changes[:max_truths]:
        cancellation.check()
        after = changed(model, question, change)
        if after.truth is not None and after.truth == question.truth:
            same_truth[change] = after
        else:
            new_truth[change] = after
        if len(new_truth) == wanted:
            break
    return new_truth or dict(list(same_truth.items())[:wanted])


def outcomes(reruns: Reruns, changes: dict[Change, Question]) -> dict[Change, Outcome]:
    """Run the model on each change, except those that make it find another tree."""
    found = {}
    for side in range(len(reruns.original_vectors)):
        here = {
            change: question
            for change, question in changes.items()
            if change.side == side and _keeps_tree(reruns.trace, side, question)
        }
        if not here:
            continue
        vectors = reruns.encode(side, [question.sides[side] for question in here.values()])
        logits = reruns.logits({side: vectors})  # (changes, classes)
        for row, (change, question) in enumerate(here.items()):
            found[change] = _outcome(reruns, change, question, logits[row])
    return found


def log_odds(logits: np.ndarray, towards: int, away: int) -> np.ndarray:
    """Return the number that patching explains: the log-odds of one answer against another."""
    return logits[..., towards] - logits[..., away]


def _outcome(reruns: Reruns, change: Change, question: Question, logits: np.ndarray) -> Outcome:
    labels = reruns.model.labels
    before = reruns.original_logits
    if question.truth in labels and question.truth != reruns.trace.question.truth:
        away, towards = reruns.target, labels.index(question.truth)
    else:
        away = int(before.argmax())
        gains = softmax(logits) - softmax(before)
        gains[away] = -np.inf
        towards = int(gains.argmax())
    is_followed = bool(logits.argmax() == towards and before.argmax() != towards)
    shift = float(log_odds(logits - before, towards, away))
    predictions = labels[before.argmax()], labels[logits.argmax()]
    number = reruns.model.objective.value(softmax(logits))
    value = None if number is None else float(number)
    return Outcome(change, question, *predictions, away, towards, shift, is_followed, value)


class _Merit(NamedTuple):
    """How clearly a change shows its effect. The earlier fields count first."""

    models_that_follow: int
    moves_every_model: bool
    is_in_culprit: bool
    depth: int  # of its word: a deep one has far to go
    least_shift: float


def clearest_change(
    by_model: Sequence[dict[Change, Outcome]], question: Question, culprit: Rewrite | None
) -> Change | None:
    """Pick the change of highest `_Merit`, of those that every model was run on."""

    def merit(change: Change) -> _Merit:
        results = [each[change] for each in by_model]
        followers = sum(outcome.is_followed for outcome in results)
        least_shift = min(outcome.shift for outcome in results)
        if least_shift < _CLEAR_SHIFT or not question.trees:
            return _Merit(followers, False, False, 0, least_shift)
        parents = question.trees[change.side].parents
        path = [word_nodes(question, change.side)[change.word]]
        while parents[path[-1]] >= 0:
            path.append(parents[path[-1]])
        is_in_culprit = culprit is not None and culprit.side == change.side and culprit.node in path
        return _Merit(followers, True, is_in_culprit, len(path), least_shift)

    shared = [change for change in by_model[0] if all(change in each for each in by_model)]
    return max(shared, key=merit, default=None)


@dataclass(frozen=True)
class Row:
    """A layer of states, one part of each state in a layer, or the counters."""

    name: str
    layer: int
    units: slice
    site: Site = Site.STATES

    def values(self, side: Side) -> np.ndarray:
        """Return all that this row's site and layer hold, as (positions, width)."""
        counters = side.counters if self.site == Site.COUNTERS else None
        return side.states[self.layer] if counters is None else counters


@dataclass(frozen=True, eq=False)
class Flow:
    """How far each state, when patched alone, moves the answer as the whole change does."""

    side: Side
    outcome: Outcome
    position: int  # of the changed word
    rows: list[Row]
    effects: np.ndarray  # (rows, positions): as `outcome.shift`; NaN outside a sample

    @property
    def shares(self) -> np.ndarray | None:
        """Return the effects as shares of the whole change's, or None if that is tiny."""
        shift = self.outcome.shift
        return self.effects / shift if abs(shift) >= _MIN_SHIFT else None

    @property
    def measured_positions(self) -> int:
        return int(np.isfinite(self.effects).all(0).sum())


def _rows(encoder: Encoder) -> list[Row]:
    whole = slice(None)
    if encoder.state_layers > 1:
        layers = range(encoder.state_layers)
        rows = [Row(f"layer {layer}" if layer else "input", layer, whole) for layer in layers]
        return [Row("counters", 0, whole, Site.COUNTERS), *rows] if encoder.has_counters else rows
    rows = [Row("state", 0, whole)]
    if len(encoder.state_parts) > 1:
        size = encoder.width // len(encoder.state_parts)
        for number, name in enumerate(encoder.state_parts):
            rows.append(Row(f"its {name}", 0, slice(number * size, (number + 1) * size)))
    return rows


def _sample(differs: np.ndarray, word: int) -> np.ndarray:
    """Mark the positions to patch. Of too many, take the word, the last, and an even spread."""
    rows, length = differs.shape
    reached = np.flatnonzero(differs.any(0))
    limit = max(2, _MAX_PATCHED_TOKENS // (rows * length))
    stride = max(1, math.ceil(len(reached) / limit))
    is_chosen = np.zeros(length, bool)
    is_chosen[reached[::stride]] = True
    is_chosen[[word, -1]] = True
    return is_chosen


def _patch_each_copy(
    row: Row, length: int, targets: Ints, values: np.ndarray, copies: Ints
) -> Hook:
    """Make a hook by which copy n of the side gets `values[n]` at the position `targets[n]`."""

    def patch(states: AnyTensor, positions: Ints) -> AnyTensor:
        copy = copies[positions // length]  # shaped as positions, which run on from copy to copy
        is_target = (positions >= 0) & (positions % length == targets[copy])
        patched = backends.to_numpy(states).copy()
        patched[is_target] = values[copy[is_target]]
        return backends.of(states).constant(patched, states)

    return Hook(row.site, row.layer, patch)


def trace_flow(reruns: Reruns, outcome: Outcome) -> Flow:
    trace = reruns.trace
    index = outcome.change.side
    side = trace.sides[index]
    donor = Trace(trace.model, outcome.question, trace.edits).sides[index]
    words = words_of(trace.question, index)
    node = word_nodes(trace.question, index)[outcome.change.word]
    at_node = np.flatnonzero(side.nodes == node).tolist()  # with any brackets typed round the word
    if not side.pieces:
        at_node = [at for at in at_node if side.tokens[at] == words[outcome.change.word]]
    word = at_node[0] if at_node else int(np.flatnonzero(side.ids != donor.ids)[0])
    rows = _rows(trace.model.network.encoder)

    # To replace a state by an equal one can change nothing, so only the others are run.
    differs = np.stack(
        [(row.values(donor) != row.values(side))[:, row.units].any(1) for row in rows]
    )
    is_chosen = _sample(differs, word)
    effects = np.where(differs & ~is_chosen, np.nan, 0.0)
    for number, row in enumerate(rows):
        targets = np.flatnonzero(differs[number] & is_chosen)
        if len(targets) == 0:
            continue
        values = row.values(side)[targets]  # a copy
        values[:, row.units] = row.values(donor)[targets][:, row.units]
        hook_for = partial(_patch_each_copy, row, len(side), targets, values)
        vectors = reruns.copies(index, len(targets), hook_for)
        moved = reruns.logits({index: vectors}) - reruns.original_logits  # (targets, classes)
        effects[number, targets] = log_odds(moved, outcome.towards, outcome.away)
    return Flow(side, outcome, word, rows, effects)


def flows(
    traces: Sequence[Trace],
    word: tuple[int, int] | None = None,
    becomes: str | None = None,
    culprit: Rewrite | None = None,
) -> list[Flow]:
    """Follow the same change through each of these traces of one input, if any can be followed.

    `word` is a (side, word). If it or what it `becomes` is not given, the change with the clearest
    effect is chosen: if possible within the `culprit`, the part whose rewrite mends the mistake.
    """
    first = traces[0]
    if not all(Capability.PATCHING in trace.model.offers for trace in traces):
        return []
    if word:
        check_word(first.question, *word)
    if word and becomes is not None:
        letters = {name: letter for letter, name in first.question.names}
        change = Change(*word, letters.get(becomes, becomes))
        for trace in traces:
            check_change(trace, change)
        changes = {change: changed(first.model, first.question, change)}
    else:
        changes = candidates(first, word)
    reruns = [Reruns(trace) for trace in traces]
    by_model = [outcomes(each, changes) for each in reruns]
    chosen = clearest_change(by_model, first.question, culprit)
    if chosen is None and word:
        raise InputError("that word has no substitute which keeps the model's tree as it is")
    if chosen is None:
        return []
    return [trace_flow(each, found[chosen]) for each, found in zip(reruns, by_model, strict=True)]
