"""A model's answers over many labelled examples."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.data import folders, scores
from engine.data.datasets import Dataset
from engine.data.examples import Example, count_with_any
from engine.data.files import checksum
from engine.data.labels import unseen_label_warnings
from engine.errors import InputError, counted, quoted
from engine.inference.breakdown import MEASURES, broken_down
from engine.inference.edits import Edits, hooks_for
from engine.inference.parses import parse_f1, with_own_trees
from engine.inference.trained import Trained
from engine.models.encoder import Offer
from engine.models.sites import Sites
from engine.runs.config import check_label_column
from engine.runs.results import NO_ANSWER, Answered, Mistake, Results
from engine.tasks.sources import Source
from engine.tasks.summary import summary
from engine.trees.forest import Ints

_MISTAKES_OF_A_KIND = 4
_MISTAKE_TOKENS = 600


class Answers(NamedTuple):
    rows: Ints  # the example that each answer belongs to
    truths: Ints
    predictions: Ints
    confidences: list[float]  # the probability of each prediction
    loss: float
    scores: np.ndarray | None = None  # (answers, 2): each true number, and the predicted one

    @property
    def pearson(self) -> float | None:
        return None if self.scores is None else scores.pearson(*self.scores.T)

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
        rows += np.repeat(chosen, len(batch.labels) // len(chosen)).tolist()
        truths += batch.labels.tolist()
        predictions += log_probabilities.argmax(-1).tolist()
        confidences += np.exp(log_probabilities.max(-1)).tolist()
        if batch.scores is None:
            losses += _losses(log_probabilities, batch.labels).tolist()
        else:
            grades = scores.numbers_of(model.labels)
            losses += (-scores.shares(batch.scores, grades) * log_probabilities).sum(1).tolist()
            numbers += zip(batch.scores, np.exp(log_probabilities) @ grades, strict=True)
    return Answers(
        np.array(rows, np.int64),
        np.array(truths, np.int64),
        np.array(predictions, np.int64),
        confidences,
        _mean_loss(np.array(losses), unseen=np.array(truths, np.int64) < 0),
        np.array(numbers) if numbers else None,
    )


def _losses(log_probabilities: np.ndarray, labels: Ints) -> np.ndarray:
    """A label that the model has never seen costs as much as its least likely one."""
    charged = np.where(labels < 0, log_probabilities.argmin(-1), labels)
    return -log_probabilities[np.arange(len(labels)), charged]


def _mean_loss(losses: np.ndarray, unseen: np.ndarray) -> float:
    """Unseen labels never lower it."""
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
) -> Results:
    notes = [*notes, *model.notes]
    read, f1 = examples, None
    if model.network.parser:
        read, f1 = with_own_trees(model, examples)
        notes.append("The model was given the bare words, and parsed them itself.")
    elif Offer.OWN_TREE in model.offers:
        f1 = parse_f1(model, examples)
    data = model.dataset(read)
    answers = answer_all(model, data, edits)
    if model.task.objective.per_token:
        if unknown := int((answers.truths < 0).sum()):
            notes.append(
                f"Characters never seen in training: {unknown:,}. Each counts as wrong, and costs "
                "the loss of the least likely character."
            )
        return Results(_count_tokens(model, answers), answers.loss, tested_on, notes=notes)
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
    counts: Counter[tuple[int, str, str]] = Counter()
    mistakes = []
    for example, truth, prediction, *_ in answered:
        kind = example.size, truth, prediction
        counts[kind] += 1
        if prediction == truth or counts[kind] > _MISTAKES_OF_A_KIND:
            continue
        if sum(map(len, example.sides)) <= _MISTAKE_TOKENS:
            mistakes.append(Mistake(*kind, model.written(example)))
    results = Results(
        counts, answers.loss, tested_on, sorted(mistakes), tested_on, notes, f1, answered=answered
    )
    if answers.scores is None:
        return results
    error = float((np.diff(answers.scores) ** 2).mean())
    return dataclasses.replace(results, pearson=answers.pearson, squared_error=error)


def _answered(
    model: Trained, examples: Sequence[Example], classes: Ints, answers: Answers
) -> list[Answered]:
    """By its class, a score becomes its grade, and the number of a label its name."""
    rows = [
        Answered(example, model.labels[n] if n >= 0 else example.label, NO_ANSWER, None, None)
        for example, n in zip(examples, classes.tolist(), strict=True)
    ]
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


def _count_tokens(model: Trained, answers: Answers) -> Counter[tuple[int, str, str]]:
    names = [*model.labels, "(unknown)"]  # an unknown character's class is -1
    pairs = zip(answers.truths.tolist(), answers.predictions.tolist(), strict=True)
    return Counter((0, names[truth], names[prediction]) for truth, prediction in pairs)


def held_out_examples(
    model: Trained,
    data: Path | None,
    skip_bad_rows: bool = False,
    label_column: str | None = None,
    show_summary: Callable[[str], None] | None = None,
    by: str | None = None,
) -> tuple[list[Example], str, list[str]]:
    """From `data`, else generated, else from the run's own data; with their name, and notes."""
    model.check_testable()
    config = model.config
    if data is None and model.task.generator is None:
        data = model.own_data
    if data is None and model.task.generator is None:
        raise InputError(f"{model.name} comes with no examples, so it needs data: give --data PATH")
    check_label_column(label_column, has_data=data is not None)
    is_own_data = data is not None and _was_trained_on(model, data)
    source = config.source(data, is_own_data, skip_bad_rows, label_column, by)
    examples = source.test(is_own_data)
    if by is not None:
        _check_groups(by, examples, source)
    if show_summary and source.readings:
        show_summary(summary(source.task, source.readings))
    notes = source.notes
    if model.task.generator and None in (data, config.data):  # it made the test or training set
        notes += _overlap_notes(model, examples)
    elif data and config.data and _is_training_file(data, Path(config.data)):
        notes.append(f"Warning: the model was trained on {data.name}, so this is no test of it.")
    return examples, data.name if data else "seeded generated examples", notes


def _check_groups(by: str, examples: Sequence[Example], source: Source) -> None:
    are_grouped = {example.group is not None for example in examples}
    if are_grouped == {True}:
        if by.lower() in ("depth", "size"):
            source.notes.append(f"The {by} is that of the data's own column.")
    elif True in are_grouped:
        raise InputError(f"only some of the files have a column {quoted(by)}")
    elif by.lower() not in MEASURES:
        columns = next((each.all_columns for each in source.readings if each.all_columns), "none")
        raise InputError(
            f"--by takes {', '.join(MEASURES)} or a column, not {quoted(by)}; "
            f"the columns are: {columns}"
        )


def _overlap_notes(model: Trained, examples: Sequence[Example]) -> list[str]:
    """A generator cannot keep the two apart: it soon makes every short example that there is."""
    largest = model.config.largest_size
    within = sum(example.size <= largest for example in examples)
    if not within or model.config.split:  # a split tests only what it kept out of training
        return []
    return [
        "These examples were not kept apart from the training set, and may overlap it: "
        f"{within:,} of {len(examples):,} are within its {largest} {model.task.size_name}. "
        "The shorter an example, the likelier that the model was trained on it."
    ]


def _is_training_file(file: Path, trained_on: Path) -> bool:
    return trained_on.is_dir() and file.resolve() in folders.data_files(trained_on, "train")


def headed(note: str) -> str:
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


def _was_trained_on(model: Trained, data: Path) -> bool:
    if data.is_file():
        return checksum(data) == model.config.file_checksum
    return model.config.data == str(data.resolve())
