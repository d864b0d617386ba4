"""Changes of one word, and how far each moves a model's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from engine import autograd, cancellation
from engine.analysis.reruns import Reruns, encode_all, softmax
from engine.analysis.rewrites import Rewrite
from engine.data.batch import UNKNOWN_ID
from engine.data.examples import TypedTokens
from engine.data.scores import numbers_of
from engine.errors import InputError, check_index, quoted
from engine.inference.model import Model
from engine.inference.parses import found_trees
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.tasks.base import Question
from engine.trees.syntax import is_marker
from engine.trees.tree import CLOSE, OPEN, Tree

_MOST_TOKENS = 2500  # in the changed sides that a model is asked about
_FEWEST_ASKED = 6
_MOST_TRUTHS = 400  # changes whose true answer is worked out
_QUICK_VARIABLES = 16  # each one more doubles the work of finding a truth
_WORDS_SCREENED = 2000
_STRONG_WORDS_A_LABEL = 2
_COMMON_WORDS = 12
_CLEAR_SHIFT = 1.0  # in log-odds: the odds nearly treble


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
    """The node of each word. A character is its own."""
    if not question.trees:
        return list(range(len(question.sides[side])))
    return [node for node, word in enumerate(question.trees[side].words) if word is not None]


def words_of(question: Question, side: int) -> list[str]:
    if not question.trees:
        return list(question.sides[side])
    return [word for word in question.trees[side].words if word is not None]


@lru_cache(maxsize=4)
def _strong_words(model: Model) -> list[str]:
    """For each label, the common words that most surely get it when they stand alone."""
    words = model.config.words[:_WORDS_SCREENED]
    vectors = autograd.tensor(encode_all(model, [[word] for word in words]))
    with autograd.no_grad():
        probabilities = model.network.head(vectors).softmax(-1).numpy()  # (words, classes)
    surest = np.argsort(-probabilities, 0)[:_STRONG_WORDS_A_LABEL]  # (rank, classes)
    return [words[index] for index in dict.fromkeys(surest.ravel().tolist())]


def substitutes(model: Model, question: Question, word: str) -> list[str]:
    """What to offer in a word's place. Without an exact meaning, any known word would do."""
    in_use = [each for side in range(len(question.sides)) for each in words_of(question, side)]
    if model.task.meaning:
        return list(model.task.meaning.substitutes(word, set(in_use)))
    if is_marker(word):
        return []
    if model.task.objective.per_token:
        others = in_use
    elif model.config.sides == 2:
        others = [*model.config.words[:_COMMON_WORDS], *in_use]
    else:
        others = _strong_words(model)
    ids = model.vocabulary
    others = [other for other in dict.fromkeys(others) if not is_marker(other)]
    return [other for other in others if ids[other] not in (ids[word], UNKNOWN_ID)]


def _retyped(model: Model, side: Sequence[str], tree: Tree) -> Sequence[str]:
    """The side with the words of this tree, and any punctuation where it was typed."""
    if not isinstance(side, TypedTokens):
        return tree.tokens
    words = (word for word in tree.words if word is not None)
    punctuation = model.task.notation.punctuation
    typed = (token if token in punctuation else next(words) for token in side.typed)
    return TypedTokens.of(tree.tokens, typed)


def changed(model: Model, question: Question, change: Change) -> Question:
    """Its truth is known only if the task has an exact meaning."""
    side, word, becomes = change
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
    """For a change that a person gave. Its word has passed `check_word`."""
    model, question = trace.model, trace.question
    was = words_of(question, change.side)[change.word]
    if model.vocabulary[change.becomes] == UNKNOWN_ID:
        raise InputError(f"{model.name} does not know {quoted(change.becomes)}")
    if model.task.meaning:
        allowed = model.task.meaning.substitutes(was, model.config.words)
    else:
        allowed = [] if question.trees and change.becomes in (OPEN, CLOSE) else [change.becomes]
    if change.becomes not in allowed or model.vocabulary[change.becomes] == model.vocabulary[was]:
        raise InputError(f"{quoted(was)} cannot be changed to {quoted(change.becomes)}")


def _keeps_tree(trace: Trace, side: int, question: Question) -> bool:
    """In another tree the states would have no counterparts."""
    tokens = question.sides[side]
    if isinstance(tokens, TypedTokens) and trace.model.config.reads_as_written:
        as_typed = trace.model.reader.read(" ".join(tokens.typed))
        if as_typed.sides[0] != tokens:  # to put * for + can regroup the text
            return False
    if Offer.OWN_TREE not in trace.model.offers:
        return True
    own = trace.sides[side].parse
    (found,) = found_trees(trace.model, [question.sides[side]])
    return own is not None and found.first == own.first


def _is_punctuation(word: str) -> bool:
    return not any(character.isalnum() for character in word)


def candidates(trace: Trace, word: tuple[int, int] | None = None) -> dict[Change, Question]:
    """A seeded sample of the changes, of one (side, word) if that is given.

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
    wanted = max(_FEWEST_ASKED, _MOST_TOKENS // max(map(len, question.sides)))
    cost_of_a_truth = 2 ** max(0, question.variables - _QUICK_VARIABLES)
    most_truths = max(_FEWEST_ASKED, _MOST_TRUTHS // cost_of_a_truth)
    new_truth: dict[Change, Question] = {}
    same_truth: dict[Change, Question] = {}
    for change in changes[:most_truths]:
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
    """A change that makes the model find another tree is left out."""
    found = {}
    for side in range(len(reruns.own_vectors)):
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


def _outcome(reruns: Reruns, change: Change, question: Question, logits: np.ndarray) -> Outcome:
    labels = reruns.model.labels
    before = reruns.own_logits
    if question.truth in labels and question.truth != reruns.trace.question.truth:
        away, towards = reruns.target, labels.index(question.truth)
    else:
        away = int(before.argmax())
        gains = softmax(logits) - softmax(before)
        gains[away] = -np.inf
        towards = int(gains.argmax())
    moved = logits - before
    is_followed = bool(logits.argmax() == towards and before.argmax() != towards)
    shift = float(moved[towards] - moved[away])
    predictions = labels[before.argmax()], labels[logits.argmax()]
    is_numeric = reruns.model.config.is_numeric
    value = float(numbers_of(labels) @ softmax(logits)) if is_numeric else None
    return Outcome(change, question, *predictions, away, towards, shift, is_followed, value)


class _Merit(NamedTuple):
    """Of a change. The earlier fields count first."""

    models_that_follow: int
    moves_every_model: bool
    is_in_culprit: bool
    depth: int  # of its word: a deep one has far to go
    least_shift: float


def clearest_change(
    by_model: Sequence[dict[Change, Outcome]], question: Question, culprit: Rewrite | None
) -> Change | None:
    """The best to show, by its `_Merit`, of the changes that every model was run on."""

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
