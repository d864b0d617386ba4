"""A model's answers over many examples."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine import backends
from engine.runs.results import NO_ANSWER, Mistake, Results
from engine.runs.trained import Model
from engine.runs.vocabulary import Encoded, Passages, encode
from engine.tasks.base import Example
from engine.tasks.files import checksum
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


def answer_all(model: Model, data: Encoded, most_batches: int | None = None) -> Answers:
    """On whichever backend the model is. Examples too long for it are left out."""
    network, empty = model.network.eval(), np.zeros(0, np.int64)
    rows, truths, predictions, losses = [empty], [empty], [empty], [np.zeros(0)]
    with backends.of(network.parameters()[0]).no_grad():
        for chosen in itertools.islice(data.sweep(model.config.longest_input), most_batches):
            batch = data.batch(chosen)
            log_odds = backends.to_numpy(network(network.plan(batch)).log_softmax(-1))
            rows.append(np.repeat(chosen, len(log_odds) // len(chosen)))
            truths.append(batch.labels)
            predictions.append(log_odds.argmax(-1))
            losses.append(-log_odds[np.arange(len(log_odds)), batch.labels][batch.labels >= 0])
    loss = np.concatenate(losses)
    rows_, truths_, predictions_ = map(np.concatenate, (rows, truths, predictions))
    return Answers(rows_, truths_, predictions_, float(loss.sum() / max(1, len(loss))))


def score(
    model: Model, examples: Sequence[Example], tested_on: str, notes: Sequence[str] = ()
) -> Results:
    data, labels, notes = encode(model.config, examples), model.config.labels, list(notes)
    answers = answer_all(model, data)
    if isinstance(data, Passages):
        names = [*labels, "(unknown)"]
        pairs = zip(answers.truths.tolist(), answers.predictions.tolist(), strict=True)
        return Results(
            Counter((0, names[t], names[p]) for t, p in pairs), answers.loss, tested_on, notes=notes
        )
    given = dict(zip(answers.rows.tolist(), answers.predictions.tolist(), strict=True))
    if missed := len(examples) - len(given):
        notes.append(f"{missed:,} examples are too long for this model, and count as wrong.")
    counts: Counter[tuple[int, str, str]] = Counter()
    mistakes = []
    for row, example in enumerate(examples):
        kind = example.size, example.label, labels[given[row]] if row in given else NO_ANSWER
        counts[kind] += 1
        short = sum(map(len, example.sides)) <= _MISTAKE_TOKENS
        if kind[1] != kind[2] and counts[kind] <= _MISTAKES_OF_A_KIND and short:
            mistakes.append(Mistake(*kind, model.task.write_example(example)))
    return Results(counts, answers.loss, tested_on, sorted(mistakes), tested_on, notes)


def held_out_examples(
    model: Model, data: Path | None, skip_bad_rows: bool = False
) -> tuple[list[Example], str, list[str]]:
    """From `data`, else generated, else from the run's own data; with their name, and notes."""
    config = model.config
    if data is None and not model.task.test_sizes and config.data and not model.run.is_bundled:
        data = Path(config.data)
    source = config.source(data, skip_bad_rows)
    examples = source.test(data is not None and _was_trained_on(model, data))
    return examples, data.name if data else "seeded generated examples", source.notes


def evaluate(model: Model, data: Path | None, skip_bad_rows: bool = False) -> Results:
    return score(model, *held_out_examples(model, data, skip_bad_rows))


def _was_trained_on(model: Model, data: Path) -> bool:
    if data.is_file():
        return checksum(data) == model.config.file_checksum
    return model.config.data == str(data.resolve())
