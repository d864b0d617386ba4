"""A model's answers over many labelled examples."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.files import checksum
from engine.errors import InputError
from engine.inference.edits import Edits, hooks_for, position_counts
from engine.inference.trained import Trained
from engine.models.sites import Sites
from engine.runs.results import NO_ANSWER, Mistake, Results
from engine.trees.forest import Ints

_MISTAKES_OF_A_KIND = 4
_MISTAKE_TOKENS = 600


class Answers(NamedTuple):
    rows: Ints  # the example that each answer belongs to
    truths: Ints
    predictions: Ints
    loss: float

    @property
    def accuracy(self) -> float:
        return float((self.truths == self.predictions).mean())


def answer_all(
    model: Trained, data: Dataset, edits: Edits = (), most_batches: int | None = None
) -> Answers:
    """On whichever backend the model is. Examples too long for it are left out."""
    network = model.network.eval()
    ops = backends.of(network.parameters()[0])
    rows: list[int] = []
    truths: list[int] = []
    predictions: list[int] = []
    total_loss, known_labels = 0.0, 0
    for chosen in itertools.islice(data.sweep(model.config.longest_input), most_batches):
        batch = data.batch(chosen)
        if edits:
            _check_rows(model, edits, chosen, position_counts(network, batch))
        with ops.no_grad():
            sites = Sites(hooks_for(network, edits, batch))
            logits = model.task.objective.logits(network, batch, sites)
            log_probabilities = backends.to_numpy(logits.log_softmax(-1))  # (answers, classes)
        rows += np.repeat(chosen, len(batch.labels) // len(chosen)).tolist()
        truths += batch.labels.tolist()
        predictions += log_probabilities.argmax(-1).tolist()
        known = np.flatnonzero(batch.labels >= 0)
        total_loss -= float(log_probabilities[known, batch.labels[known]].sum(dtype=float))
        known_labels += len(known)
    return Answers(
        np.array(rows, np.int64),
        np.array(truths, np.int64),
        np.array(predictions, np.int64),
        total_loss / max(1, known_labels),
    )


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
    answers = answer_all(model, model.config.dataset(examples), edits)
    if model.task.objective.per_token:
        return Results(_count_tokens(model, answers), answers.loss, tested_on, notes=list(notes))
    predictions = dict(zip(answers.rows.tolist(), answers.predictions.tolist(), strict=True))
    notes = list(notes)
    if missed := len(examples) - len(predictions):
        notes.append(f"{missed:,} examples are too long for this model, and count as wrong.")
    counts: Counter[tuple[int, str, str]] = Counter()
    mistakes = []
    for row, example in enumerate(examples):
        prediction = model.labels[predictions[row]] if row in predictions else NO_ANSWER
        kind = example.size, example.label, prediction
        counts[kind] += 1
        if prediction == example.label or counts[kind] > _MISTAKES_OF_A_KIND:
            continue
        if sum(map(len, example.sides)) <= _MISTAKE_TOKENS:
            mistakes.append(Mistake(*kind, model.task.notation.write_example(example)))
    return Results(counts, answers.loss, tested_on, sorted(mistakes), tested_on, notes)


def _count_tokens(model: Trained, answers: Answers) -> Counter[tuple[int, str, str]]:
    names = [*model.labels, "(unknown)"]  # an unknown character's class is -1
    pairs = zip(answers.truths.tolist(), answers.predictions.tolist(), strict=True)
    return Counter((0, names[truth], names[prediction]) for truth, prediction in pairs)


def held_out_examples(
    model: Trained, data: Path | None, skip_bad_rows: bool = False
) -> tuple[list[Example], str, list[str]]:
    """From `data`, else generated, else from the run's own data; with their name, and notes."""
    config = model.config
    if data is None and model.task.generator is None and config.data and not model.run.is_bundled:
        data = Path(config.data)
    source = config.source(data, skip_bad_rows)
    examples = source.test(data is not None and _was_trained_on(model, data))
    return examples, data.name if data else "seeded generated examples", source.notes


def evaluate(
    model: Trained, data: Path | None, skip_bad_rows: bool = False, edits: Edits = ()
) -> Results:
    examples, name, notes = held_out_examples(model, data, skip_bad_rows)
    return score(model, examples, name, notes, edits)


def _was_trained_on(model: Trained, data: Path) -> bool:
    if data.is_file():
        return checksum(data) == model.config.file_checksum
    return model.config.data == str(data.resolve())
