"""A model's answers over many labelled examples."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.data import scores
from engine.data.batch import UNKNOWN_ID
from engine.data.datasets import Dataset
from engine.data.examples import Example, count_with_any
from engine.data.labels import unseen_label_warnings
from engine.data.sentences import words_only
from engine.data.snapshot import Snapshot
from engine.data.word_pieces import has_no_pieces
from engine.errors import InputError, counted
from engine.inference.breakdown import broken_down
from engine.inference.edits import Edits, hooks_for
from engine.inference.held_out import held_out_examples
from engine.inference.parses import parse_f1, with_own_trees
from engine.inference.trained import Trained
from engine.models.encoder import Offer
from engine.models.sites import Sites
from engine.runs.measures import Fit
from engine.runs.results import NO_ANSWER, Answered, Mistake, Results
from engine.trees.forest import Ints
from engine.trees.syntax import is_marker

_MISTAKES_OF_A_KIND = 4
_MISTAKE_TOKENS = 600


class Answers(NamedTuple):
    rows: Ints  # the example that each answer belongs to
    truths: Ints
    predictions: Ints
    confidences: list[float]  # the probability of each prediction
    losses: np.ndarray
    scores: np.ndarray | None = None  # (answers, 2): each true number, and the predicted one

    @property
    def loss(self) -> float:
        return _mean_loss(self.losses, is_guess=self.truths < 0)

    @property
    def pearson(self) -> float | None:
        return None if self.scores is None else scores.pearson(*self.scores.T)

    @property
    def squared_error(self) -> float | None:
        if self.scores is None:
            return None
        true, predicted = self.scores.T
        return float(((predicted - true) ** 2).mean())

    @property
    def right(self) -> int:
        return int((self.truths == self.predictions).sum())

    @property
    def accuracy(self) -> float:
        return float((self.truths == self.predictions).mean())


def answer_all(
    model: Trained, data: Dataset, edits: Edits = (), most_batches: int | None = None
) -> Answers:
    """On whichever backend the model is. Examples too long for it are left out."""
    network = model.network.eval()
    ops = network.ops
    rows: list[int] = []
    truths: list[int] = []
    predictions: list[int] = []
    confidences: list[float] = []
    losses: list[float] = []
    numbers: list[tuple[float, float]] = []
    for chosen in itertools.islice(data.sweep(model.config.longest_input), most_batches):
        batch = data.batch(chosen)
        if edits:
            _check_rows(model, edits, chosen, network.encoder.position_counts(batch))
        with ops.no_grad():
            sites = Sites(hooks_for(network, edits, batch))
            logits = model.task.objective.logits(network, batch, sites)
            log_probabilities = backends.to_numpy(logits.log_softmax(-1))  # (answers, classes)
        ops.trim_cache(logits)
        answers_a_row = len(batch.labels) // len(chosen)  # more than one in running text
        rows += np.repeat(chosen, answers_a_row).tolist()
        truths += batch.labels.tolist()
        predictions += log_probabilities.argmax(-1).tolist()
        confidences += np.exp(log_probabilities.max(-1)).tolist()
        if batch.scores is None:
            losses += _losses(log_probabilities, batch.labels).tolist()
        else:
            grades = scores.numbers_of(model.labels)  # (classes,)
            targets = scores.shares(batch.scores, grades)  # (answers, classes)
            losses += (-targets * log_probabilities).sum(1).tolist()
            predicted = np.exp(log_probabilities) @ grades  # (answers,): the expected grade
            numbers += zip(batch.scores, predicted, strict=True)
    return Answers(
        np.array(rows, np.int64),
        np.array(truths, np.int64),
        np.array(predictions, np.int64),
        confidences,
        np.array(losses),
        np.array(numbers) if numbers else None,
    )


def _losses(log_probabilities: np.ndarray, labels: Ints) -> np.ndarray:
    """A label that the model has never seen costs as much as its least likely one."""
    charged = np.where(labels < 0, log_probabilities.argmin(-1), labels)
    return -log_probabilities[np.arange(len(labels)), charged]


def _mean_loss(losses: np.ndarray, is_guess: np.ndarray) -> float:
    """Examples that the model could not get right may raise the mean, but not lower it."""
    if len(losses) == 0:
        return 0.0
    if is_guess.any() and not is_guess.all():
        return float(max(losses.mean(), losses[~is_guess].mean()))
    return float(losses.mean())


def _check_rows(model: Trained, edits: Edits, rows: Ints, counts: Ints) -> None:
    for row, lengths in zip(rows, counts.reshape(len(rows), -1).tolist(), strict=True):
        for edit in edits:
            try:
                edit.check_input(model.network, lengths)
            except InputError as error:
                raise InputError(f"item {row}: {error}") from error


def score(
    model: Trained,
    examples: Sequence[Example],
    tested_on: str,
    notes: Sequence[str] = (),
    edits: Edits = (),
    shared_sizes: Collection[int] = (),
) -> Results:
    """Test the model on these examples. `tested_on` names them, for people.

    Training may also hold the examples of `shared_sizes`, so no overall figure counts them.
    """
    notes = [*model.all_notes, *notes]
    is_held_out = np.array([example.size not in shared_sizes for example in examples], bool)
    as_given = examples
    f1 = None
    if model.network.parser:
        as_given, f1 = with_own_trees(model, examples)
    elif Offer.OWN_TREE in model.offers and is_held_out.any():
        f1 = parse_f1(model, list(itertools.compress(examples, is_held_out)))
    data = model.dataset(as_given)
    answers = answer_all(model, data, edits)
    if model.task.objective.per_token:
        return _text_results(model, answers, tested_on, notes)

    answered = _answered(model, examples, data.labels, answers)
    if missed := len(examples) - len(answers.rows):
        cost = "is given the mean of the other answers" if model.config.is_numeric else "is wrong"
        notes.append(
            f"Too long for this model: {counted(missed, 'example')}. "
            f"Each {cost}, and costs the loss of a blind guess or more."
        )
    losses = np.full(len(examples), math.log(len(model.labels)))
    losses[answers.rows] = answers.losses
    is_guess = np.ones(len(examples), bool)
    is_guess[answers.rows] = answers.truths < 0
    renamed = [row.example._replace(label=row.truth) for row in answered]
    notes += unseen_label_warnings(renamed, model.labels, "test")
    notes += _sampling_notes(model, examples)
    results = Results(
        counts=Counter((row.example.size, row.truth, row.prediction) for row in answered),
        loss=_mean_loss(losses[is_held_out], is_guess[is_held_out]),
        tested_on=tested_on,
        mistakes=_some_mistakes(model, answered),
        mistakes_from=tested_on,
        notes=notes,
        parse_f1=f1,
        shared_sizes=sorted({example.size for example in examples}.intersection(shared_sizes)),
        reads=model.config.reads,
        unknown_words=_unknown_share(model, examples),
        answered=answered,
    )
    if not model.config.is_numeric:
        return results
    pairs = [row.numbers for row in itertools.compress(answered, is_held_out) if row.numbers]
    fit = Fit.of(pairs).as_json()
    return dataclasses.replace(
        results,
        numbers=[(row.example.size, *row.numbers) for row in answered if row.numbers],
        pearson=fit["pearson"],
        squared_error=fit["mse"] or 0.0,
    )


def _unknown_share(model: Trained, examples: Sequence[Example]) -> float | None:
    """Give the share of the words that the model cannot read, if its words came from data."""
    if model.task.words:
        return None
    words = Counter(word for each in examples for side in each.sides for word in words_only(side))
    words = Counter({word: count for word, count in words.items() if not is_marker(word)})
    if model.config.tree_form.is_english:  # it reads a new word by its pieces
        unknown = [word for word in words if has_no_pieces(word)]
    else:
        unknown = [word for word in words if model.vocabulary[word] == UNKNOWN_ID]
    return sum(words[word] for word in unknown) / max(1, words.total())


def _some_mistakes(model: Trained, answered: list[Answered]) -> list[Mistake]:
    """Pick the first few of each size, truth and prediction, or each size's worst numbers."""
    seen: Counter[tuple[int, str, str] | int] = Counter()
    mistakes = []
    for row in sorted(answered, key=lambda row: -_error(row)):
        if not _error(row) or sum(map(len, row.example.sides)) > _MISTAKE_TOKENS:
            continue
        size = row.example.size
        kind = size if row.numbers else (size, row.truth, row.prediction)
        seen[kind] += 1
        if seen[kind] <= _MISTAKES_OF_A_KIND:
            texts = model.written(row.example)
            mistakes.append(Mistake(size, row.truth, row.prediction, texts, row.numbers))
    return mistakes if model.config.is_numeric else sorted(mistakes)


def _error(row: Answered) -> float:
    return abs(row.numbers[0] - row.numbers[1]) if row.numbers else row.truth != row.prediction


def _answered(
    model: Trained, examples: Sequence[Example], classes: Ints, answers: Answers
) -> list[Answered]:
    """Make a row for each example, whether or not the model could answer it."""
    rows = []
    for example, true_class in zip(examples, classes.tolist(), strict=True):
        truth = model.labels[true_class] if true_class >= 0 else example.label
        rows.append(Answered(example, truth, NO_ANSWER, probability=None))
    for answer, row in enumerate(answers.rows.tolist()):
        rows[row] = rows[row]._replace(
            prediction=model.labels[answers.predictions[answer]],
            probability=round(answers.confidences[answer], 6),
        )
    if not model.config.is_numeric:
        return rows
    if answers.scores is None:
        raise InputError(f"every example is too long for {model.name}")
    # To leave the unanswered out would flatter a model that cannot read the long examples.
    predicted = np.full(len(rows), answers.scores[:, 1].mean())
    predicted[answers.rows] = answers.scores[:, 1]
    true = scores.numbers_of([example.label for example in examples])
    pairs = zip(true.tolist(), predicted.tolist(), strict=True)
    return [row._replace(numbers=pair) for row, pair in zip(rows, pairs, strict=True)]


def _sampling_notes(model: Trained, examples: Sequence[Example]) -> list[str]:
    usual = model.task.table_variables
    count = count_with_any(examples, set(model.config.variables) - set(usual))
    if not count:
        return []
    return [
        f"More than {len(usual)} variables: {counted(count, 'example')}. The model tries "
        f"{model.config.settings.drawn_worlds:,} random assignments; --slots sets that number."
    ]


def _text_results(model: Trained, answers: Answers, tested_on: str, notes: list[str]) -> Results:
    """Running text has an answer for each character, and no sizes."""
    if unknown := int((answers.truths < 0).sum()):
        notes.append(
            f"Characters never seen in training: {unknown:,}. Each counts as wrong, and costs "
            "the loss of the least likely character."
        )
    names = [*model.labels, "(unknown)"]  # an unknown character's class is -1
    pairs = zip(answers.truths.tolist(), answers.predictions.tolist(), strict=True)
    counts = Counter((0, names[truth], names[prediction]) for truth, prediction in pairs)
    share = unknown / max(1, counts.total())
    reads = model.config.reads
    return Results(counts, answers.loss, tested_on, notes=notes, reads=reads, unknown_words=share)


def headed(note: str) -> str:
    """A note as it is printed, which begins with "Note:" or "Warning:"."""
    return note if note.startswith("Warning: ") else f"Note: {note}"


def evaluate(
    model: Trained,
    data: Path | None,
    skip_bad_rows: bool = False,
    edits: Edits = (),
    label_column: str | None = None,
    show_summary: Callable[[str], None] | None = None,
    by: Sequence[str] = (),
    encoding: str | None = None,
    snapshot: Snapshot | None = None,
) -> Results:
    """Test the model on `data`, and break the results down by each name in `by`.

    `show_summary` is told how the files were read, before the work begins.
    """
    read = partial(
        held_out_examples,
        model,
        data,
        skip_bad_rows,
        label_column,
        encoding=encoding,
        snapshot=snapshot or Snapshot(),
    )
    examples, name, notes, shared_sizes, seen = read(show_summary, by[0] if by else None)
    # An example keeps its cell of one column, so each further name takes a reading of its own.
    readings = [examples, *(read(None, column)[0] for column in by[1:])]
    results = score(model, examples, name, notes, edits, shared_sizes)
    if seen:  # the file's own figure is what others report, so the fair one goes beside it
        unseen = [example for example in examples if example not in seen]
        fair = score(model, unseen, name, edits=edits).summary()
        figure = (
            f"MSE is {fair['mse']:.4g}" if "mse" in fair else f"accuracy is {fair['accuracy']:.2%}"
        )
        count = f"{len(examples) - len(unseen):,} of these {len(examples):,} examples"
        results.notes.append(
            f"Warning: {count} are also in the training data. Without them, {figure}."
        )
    breakdowns = {
        column: broken_down(model, results, column, reading)
        for column, reading in zip(by, readings, strict=False)
    }
    return dataclasses.replace(results, breakdowns=breakdowns)
