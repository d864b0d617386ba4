"""A model's answers to questions, beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import autograd
from engine.errors import InputError
from engine.inference import parses
from engine.inference.edits import Edits, checked_edits, hooks_for
from engine.inference.model import Model
from engine.inference.surprisal import Score, check_pair
from engine.models.batch import UNKNOWN_ID, by_similar_length
from engine.models.encoder import Capability
from engine.models.sites import Sites
from engine.tasks.base import PREFERENCES, Question
from engine.trees.forest import Ints

_UNKNOWN_WORDS_LISTED = 10


@dataclass(frozen=True, repr=False)
class Verdict:
    """A model's answer to one input. `pandas.DataFrame(verdicts)` makes a table of a list."""

    prediction: str | None  # None if the model cannot read the input; a note says why
    truth: str | None  # None where there is no exact answer
    probabilities: dict[str, float]  # by label, likeliest first
    notes: tuple[str, ...]
    parsed: tuple[str, ...] | None = None  # each side's tree, from a model that finds its own
    value: float | None = None  # from a model that predicts a number: its expected grade

    @property
    def confidence(self) -> float:
        """Return the probability of the prediction."""
        return next(iter(self.probabilities.values()), 0.0)

    def __repr__(self) -> str:
        facts = [f"prediction={self.prediction!r}", f"truth={self.truth!r}"]
        if self.prediction is not None:
            facts.append(f"confidence={self.confidence:.3f}")
        if self.value is not None:
            facts.append(f"value={self.value:.4g}")
        if self.notes:
            facts.append(f"notes={self.notes!r}")
        return f"Verdict({', '.join(facts)})"


def ask(model: Model, question: Question, edits: Edits = ()) -> Verdict:
    model.check_edits(checked_edits(model.network, edits), question.sides)
    return ask_all(model, [question], edits)[0]


def ask_all(model: Model, questions: Sequence[Question], edits: Edits = ()) -> list[Verdict]:
    """Answer the questions in batches. The edits must have been checked."""
    verdicts: dict[int, Verdict] = {}
    readable = []
    pairs: dict[int, tuple[str, str]] = {}
    for row, question in enumerate(questions):
        try:
            model.check_answerable(question)
            if question.minimal_pair:
                pairs[row] = check_pair(*question.minimal_pair)
                continue
        except InputError as refusal:
            verdicts[row] = _no_answer(question, refusal)
        else:
            readable.append(row)
    if pairs:
        scores = model.score([text for pair in pairs.values() for text in pair], edits=edits)
        verdicts.update(zip(pairs, map(preference_verdict, scores[::2], scores[1::2]), strict=True))
    tokens = [sum(map(len, questions[row].sides)) for row in readable]
    for rows in by_similar_length(np.array(readable, np.int64), np.array(tokens, np.int64)):
        answered = _ask_batch(model, [questions[row] for row in rows], edits)
        verdicts.update(zip(rows.tolist(), answered, strict=True))
    return [verdicts[row] for row in range(len(questions))]


def preference_verdict(a: Score, b: Score) -> Verdict:
    """Answer a minimal pair. Each probability is that sentence's share of the two."""
    margin = b.total - a.total
    share = float(np.exp2(-np.logaddexp2(0, -margin)))
    prefers_a, prefers_b, tie = PREFERENCES
    shares = sorted({prefers_a: share, prefers_b: 1 - share}.items(), key=lambda each: -each[1])
    notes = (f"Method: {a.method}.", *dict.fromkeys([*a.notes, *b.notes]))
    return Verdict(shares[0][0] if margin else tie, None, dict(shares), notes)


def _no_answer(question: Question, refusal: InputError) -> Verdict:
    return Verdict(None, question.truth, {}, (f"No answer: {refusal}.", *question.notes))


def _ask_batch(model: Model, questions: Sequence[Question], edits: Edits) -> list[Verdict]:
    sides = [side for question in questions for side in question.sides]
    batch = model.vocabulary.encode(sides)
    sites = Sites(hooks_for(model.network, edits, batch))
    with autograd.no_grad():
        predictions = model.objective.predict(
            model.network, batch, sites, model.labels, model.labels_listed
        )
    first_tokens = batch.starts[:: model.config.sides]  # (questions,)
    ids_of_each = np.split(batch.ids, first_tokens[1:])
    parsed_of_each = _parsed(model, sides, edits)
    any_unknown = bool((batch.ids == UNKNOWN_ID).any())

    verdicts = []
    for number, question in enumerate(questions):
        by_label, value, of_answer = predictions[number]
        notes = [*question.notes, *of_answer, *_training_notes(model, question)]
        notes += _sampling_notes(model, question, ids_of_each[number])
        if any_unknown:
            notes += _unknown_word_notes(model, question)
        elif model.config.tree_form.is_english:
            notes += _unspelt_notes(model, question)
        parsed = parsed_of_each[number]
        if model.network.parser and any(question.decisions):
            parsed = tuple(map(str, question.trees))
        verdicts.append(
            Verdict(next(iter(by_label)), question.truth, by_label, tuple(notes), parsed, value)
        )
    return verdicts


def _parsed(
    model: Model, sides: list[Sequence[str]], edits: Edits
) -> Sequence[tuple[str, ...] | None]:
    """Give the trees that the model found for each input's sides, or None."""
    per_input = model.config.sides
    if Capability.FOUND_TREE not in model.offers:
        return [None] * (len(sides) // per_input)
    trees = [parses.written(model, tree) for tree in parses.found_trees(model, sides, edits)]
    return [tuple(trees[start : start + per_input]) for start in range(0, len(trees), per_input)]


def _training_notes(model: Model, question: Question) -> list[str]:
    notes = model.all_notes
    largest = model.config.largest_size
    if question.size > largest and model.task.has("sizes"):
        notes.append(f"More {model.task.size_name} than the {largest} seen in training.")
    if model.config.settings.tighter_word == "or":
        notes.append("It is given each formula rewritten as if “or” bound more tightly than “and”.")
    return notes


def _sampling_notes(model: Model, question: Question, ids: Ints) -> list[str]:
    tried = model.network.encoder.assignments_tried(ids)
    possible = 2**question.variables
    if tried is None or tried >= possible:
        return []
    return [f"{model.name} tries only {tried:,} of the {possible:,} assignments, so it may err."]


def _unspelt_notes(model: Model, question: Question) -> list[str]:
    """Even a model that reads words by their pieces has none for an emoji."""
    words = model.unspelt_words(question)
    return [f"{model.name} has no pieces for: {_listed(words)}"] if words else []


def _listed(words: list[str]) -> str:
    more = " …" if len(words) > _UNKNOWN_WORDS_LISTED else ""
    return ", ".join(words[:_UNKNOWN_WORDS_LISTED]) + more


def _unknown_word_notes(model: Model, question: Question) -> list[str]:
    words = dict.fromkeys(token for side in question.sides for token in side)
    unknown = [word for word in words if model.vocabulary[word] == UNKNOWN_ID]
    return [f"Unknown to {model.name}: {_listed(unknown)}"] if unknown else []
