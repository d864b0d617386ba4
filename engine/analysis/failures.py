"""Looking for an input that a model gets wrong, and making it as small as possible."""

import itertools
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from engine import cancellation
from engine.data.examples import Example
from engine.inference.edits import Edits, checked_edits
from engine.inference.evaluation import answer_all
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.inference.parses import with_found_trees
from engine.inference.verdict import ask
from engine.tasks.base import Question, Task

Texts = tuple[str, ...]
_BATCH_SIZE = 100
_ROUNDS_A_SIZE = 6


class Search(NamedTuple):
    texts: Texts | None
    tried: int
    label: str = ""  # of the example, before any shrinking


def _candidates(model: Model, rng: Random) -> Iterator[list[Example]]:
    """Yield generated examples, from short to far beyond training, or else the run's test data."""
    task = model.task
    task.require("examples", "single right answer to fail")
    if task.generator is None:
        examples = held_out_examples(model, None).examples
        rng.shuffle(examples)
        for start in range(0, len(examples), _BATCH_SIZE):
            yield examples[start : start + _BATCH_SIZE]
        return
    sizes = list(task.generator.test_sizes)
    if task.benchmark.last_size:
        sizes += [task.benchmark.last_size * factor for factor in (2, 3, 4)]
    for size in sizes:
        stream = task.generator.generate(size, size, rng)
        for _ in range(_ROUNDS_A_SIZE):
            yield list(itertools.islice(stream, _BATCH_SIZE))


def _smaller(task: Task, question: Question) -> Iterator[Question]:
    """Yield the question with one side made simpler, in every way."""
    if task.meaning is None:
        return
    for side, tree in enumerate(question.trees):
        for simpler in task.meaning.simpler(tree):
            texts = list(question.texts)
            texts[side] = task.notation.write(simpler.tokens)
            yield task.read(*texts)


def shrink(model: Model, texts: Texts, cancelled: Callable[[], bool], edits: Edits = ()) -> Texts:
    """Take simpler inputs for as long as the model is still wrong about one."""
    question = model.reader.read(*texts)
    while True:
        for attempt in _smaller(model.reader, question):
            cancellation.check()
            if cancelled():
                return question.texts
            if attempt.notes not in ((), question.notes):  # it is odd in some new way
                continue
            if ask(model, attempt, edits).prediction not in (None, attempt.truth):
                question = attempt
                break
        else:
            return question.texts


def find_failure(
    model: Model, seed: int, cancelled: Callable[[], bool] = lambda: False, edits: Edits = ()
) -> Search:
    """Search until `cancelled()`. Unlike `cancellation`, that still tells how many were tried."""
    edits = checked_edits(model.network, edits)
    tried = 0
    for examples in _candidates(model, Random(seed)):
        cancellation.check()
        if cancelled():
            break
        read = with_found_trees(model, examples)[0] if model.network.parser else examples
        answers = answer_all(model, model.dataset(read), edits)
        tried += len(answers.rows)
        wrong = answers.rows[answers.truths != answers.predictions]
        if len(wrong):
            example = examples[wrong[0]]
            texts = shrink(model, model.written(example), cancelled, edits)
            return Search(texts, tried, model.describe(example.label))
    return Search(None, tried)


def random_input(model: Model, size: int, seed: int) -> Texts:
    """Generate an input of this size or, from a person's own data, pick one near that size."""
    task = model.task
    rng = Random(seed)
    if task.generator:
        return task.notation.write_example(next(task.generator.generate(size, size, rng)))
    examples = held_out_examples(model, None).examples
    return model.written(task.example_near(examples, size, rng))
