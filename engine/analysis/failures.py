"""Looking for an input that a model gets wrong, and making it as small as possible."""

import itertools
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from engine.analysis.evaluation import answer_all, held_out_examples
from engine.analysis.verdict import ask
from engine.errors import InputError
from engine.runs.trained import Model
from engine.runs.vocabulary import encode
from engine.tasks.base import Example, Question

_AT_ONCE = 100
_ROUNDS_A_SIZE = 6


class Search(NamedTuple):
    texts: tuple[str, ...] | None
    tried: int


def _candidates(model: Model, rng: Random) -> Iterator[list[Example]]:
    """Generated, from short to far beyond training; or else from the run's own test data."""
    task = model.task
    if task.continues_text:
        raise InputError("running text has no single right answer to fail")
    if not task.test_sizes:
        examples = held_out_examples(model, None)[0]
        rng.shuffle(examples)
        yield from (examples[i : i + _AT_ONCE] for i in range(0, len(examples), _AT_ONCE))
    longer = [task.last_size * factor for factor in (2, 3, 4)] if task.last_size else []
    for size in (*task.test_sizes, *longer):
        stream = task.generate(size, size, rng)
        yield from (list(itertools.islice(stream, _AT_ONCE)) for _ in range(_ROUNDS_A_SIZE))


def _fails(model: Model, question: Question) -> bool:
    return ask(model, question).prediction not in (None, question.truth)


def shrink(model: Model, texts: tuple[str, ...], cancelled: Callable[[], bool]) -> tuple[str, ...]:
    """Take smaller inputs while one still fails, without drifting into stranger ones."""
    task, question = model.task, model.task.read(*texts)
    while not cancelled():
        smaller = (
            (*texts[:side], task.write(simpler.tokens), *texts[side + 1 :])
            for side, tree in enumerate(question.trees)
            for simpler in task.simpler(tree)
        )
        for attempt in itertools.takewhile(lambda _: not cancelled(), smaller):
            asked = task.read(*attempt)
            if asked.notes in ((), question.notes) and _fails(model, asked):
                texts, question = attempt, asked
                break
        else:
            break
    return texts


def find_failure(model: Model, seed: int, cancelled: Callable[[], bool] = lambda: False) -> Search:
    tried = 0
    for examples in _candidates(model, Random(seed)):
        if cancelled():
            break
        answers = answer_all(model, encode(model.config, examples))
        tried += len(answers.rows)
        for row in answers.rows[answers.truths != answers.predictions]:
            return Search(shrink(model, model.task.write_example(examples[row]), cancelled), tried)
    return Search(None, tried)


def random_input(model: Model, size: int, seed: int) -> tuple[str, ...]:
    """Generated at this size or, for a person's own data, picked from near it."""
    task, rng = model.task, Random(seed)
    if task.test_sizes:
        return task.write_example(next(task.generate(size, size, rng)))
    examples = held_out_examples(model, None)[0]
    if task.continues_text:
        start = rng.randrange(max(1, len(examples[0].sides[0]) - size))
        return (task.write(examples[0].sides[0][start : start + size]),)
    nearest = sorted(examples, key=lambda example: abs(example.size - size))[:30]
    return task.write_example(rng.choice(nearest))
