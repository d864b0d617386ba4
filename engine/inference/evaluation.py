"""A model's answers over many labelled examples."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.data import scores
from engine.data.datasets import Dataset
from engine.data.examples import Example, count_with_any
from engine.data.labels import unseen_label_warnings
from engine.errors import InputError, counted
from engine.inference.breakdown import broken_down
from engine.inference.edits import Edits, hooks_for
from engine.inference.held_out import held_out_examples
from engine.inference.parses import parse_f1, with_own_trees
from engine.inference.trained import Trained
from engine.models.encoder import Offer
from engine.models.sites import Sites
from engine.runs.results import NO_ANSWER, Answered, Mistake, Results
from engine.trees.forest import Ints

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
        return _mean_loss(self.losses, unseen=self.truths < 0)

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


def _mean_loss(losses: np.ndarray, unseen: np.ndarray) -> float:
    """Examples whose labels training never saw may raise the mean, but not lower it."""
    if len(losses) == 0:
        return 0.0
    if unseen.any() and not unseen.all():
        return float(max(losses.mean(), losses[~unseen].mean()))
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
    as_given = examples
    f1 = None
    if model.network.parser:
        as_given, f1 = with_own_trees(model, examples)
        notes.append("The model was given the bare words, and parsed them itself.")
    elif Offer.OWN_TREE in model.offers:
        f1 = parse_f1(model, examples)
    data = model.dataset(as_given)
    answers = answer_all(model, data, edits)
    if model.task.objective.per_token:
        return _text_results(model, answers, tested_on, notes)

    if missed := len(examples) - len(answers.rows):
        notes.append(
            f"Too long for this model: {counted(missed, 'example')}. "
            "Each counts as wrong, and has no part in the loss."
        )
    if model.config.is_numeric:
        notes.append("Accuracy counts a score as right if its nearest grade is the likeliest.")
    answered = _answered(model, examples, data.labels, answers)
    renamed = [row.example._replace(label=row.truth) for row in answered]
    notes += unseen_label_warnings(renamed, model.labels, "test")
    notes += _sampling_notes(model, examples)
    is_held_out = np.array([examples[row].size not in shared_sizes for row in answers.rows], bool)
    return Results(
        counts=Counter((row.example.size, row.truth, row.prediction) for row in answered),
        loss=_mean_loss(answers.losses[is_held_out], unseen=answers.truths[is_held_out] < 0),
        tested_on=tested_on,
        mistakes=_some_mistakes(model, answered),
        mistakes_from=tested_on,
        notes=notes,
        parse_f1=f1,
        pearson=answers.pearson,
        squared_error=answers.squared_error,
        shared_sizes=sorted({example.size for example in examples}.intersection(shared_sizes)),
        answered=answered,
    )


def _some_mistakes(model: Trained, answered: list[Answered]) -> list[Mistake]:
    """The first few of each size, truth and prediction, unless they are too long to show."""
    seen: Counter[tuple[int, str, str]] = Counter()
    mistakes = []
    for row in answered:
        if row.prediction == row.truth:
            continue
        kind = row.example.size, row.truth, row.prediction
        seen[kind] += 1
        tokens = sum(map(len, row.example.sides))
        if seen[kind] <= _MISTAKES_OF_A_KIND and tokens <= _MISTAKE_TOKENS:
            mistakes.append(Mistake(*kind, model.written(row.example)))
    return sorted(mistakes)


def _answered(
    model: Trained, examples: Sequence[Example], classes: Ints, answers: Answers
) -> list[Answered]:
    """A row for each example, whether or not the model could answer it."""
    rows = []
    for example, true_class in zip(examples, classes.tolist(), strict=True):
        # The model's own name for the class, so that a score becomes its nearest grade.
        truth = model.labels[true_class] if true_class >= 0 else example.label
        rows.append(Answered(example, truth, NO_ANSWER, probability=None, value=None))
    for answer, row in enumerate(answers.rows.tolist()):
        rows[row] = rows[row]._replace(
            prediction=model.labels[answers.predictions[answer]],
            probability=round(answers.confidences[answer], 6),
            value=None if answers.scores is None else float(answers.scores[answer, 1]),
        )
    return rows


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
    return Results(counts, answers.loss, tested_on, notes=notes)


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
    by: str | None = None,
) -> Results:
    """`show_summary` is told how the files were read, before the work begins."""
    examples, name, notes = held_out_examples(
        model, data, skip_bad_rows, label_column, show_summary, by
    )
    results = score(model, examples, name, notes, edits)
    return results if by is None else broken_down(model, results, by)
