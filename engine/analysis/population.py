"""The inputs that a map of meanings is made of, each with its true meaning or its label."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

from engine import autograd, cancellation
from engine.analysis.reruns import encode_all
from engine.data.examples import Example, TypedTokens
from engine.errors import InputError
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.tasks.base import Question, Task

Tokens = tuple[str, ...]
_MOST_INPUTS = 2000
_MOST_DRAWS = 20_000
_MOST_TOKENS = 100_000
_MOST_NUMBERS = 8_000_000  # in all their states
_LARGEST_GENERATED = 2
_FEWEST_VARIABLES = 2


@dataclass(frozen=True, eq=False)
class Population:
    inputs: list[Tokens]
    meanings: list[Hashable]
    described: str  # what the inputs are, such as "short formulas"
    kind: str  # what the meanings are, such as "label"
    texts: Mapping[Tokens, str] = field(default_factory=dict)  # if not just the tokens, written out
    is_true: bool = True  # else the meanings are the model's own, or rounded


def variables_for(task: Task, question: Question) -> tuple[str, ...]:
    """Those of the question, so that its neighbours have something to do with it."""
    words = {word for side in question.sides for word in side}
    used_first = sorted(task.table_variables, key=lambda variable: variable not in words)
    count = max(_FEWEST_VARIABLES, len(words.intersection(task.table_variables)))
    return tuple(sorted(used_first[:count]))


def _first_distinct(
    pairs: Iterable[tuple[Sequence[str], Hashable]], most: int, longest: float
) -> dict[Tokens, Hashable]:
    found: dict[Tokens, Hashable] = {}
    total = 0
    for tokens, meaning in itertools.islice(pairs, _MOST_DRAWS):
        cancellation.check()
        side = tokens if isinstance(tokens, TypedTokens) else tuple(tokens)
        if len(side) <= longest and side not in found:
            found[side] = meaning
            total += len(tokens)
        if len(found) == most or total > _MOST_TOKENS:
            break
    return found


@lru_cache(maxsize=8)
def _generated(task: Task, variables: tuple[str, ...], most: int, longest: float) -> Population:
    assert task.generator
    if variables and task.meaning:
        found = _first_distinct(task.meaning.formulas(variables, Random(0)), most, longest)
        described, kind = "short formulas", "meaning"
    else:
        examples = task.generator.generate(1, _LARGEST_GENERATED, Random(0))
        found = _first_distinct(_labelled_sides(examples), most, longest)
        described, kind = "short generated inputs", _label_kind(len(task.fields))
    typed = (side for side in found if isinstance(side, TypedTokens))
    texts: dict[Tokens, str] = {side: " ".join(side.typed) for side in typed}
    return Population(list(found), list(found.values()), described, kind, texts)


def _labelled_sides(examples: Iterable[Example]) -> Iterable[tuple[Sequence[str], Hashable]]:
    return ((side, example.label) for example in examples for side in example.sides)


def _label_kind(sides: int, label: str = "label") -> str:
    return label if sides == 1 else f"{label} of its pair"


def _common_words(model: Model, most: int) -> Population:
    """A bundled model comes without its data, so there are no true labels to colour by."""
    words = [word for word in model.config.words if word.isalpha()]
    inputs: list[Tokens] = [(word,) for word in words[:most]]
    with autograd.no_grad():
        logits = model.network.head(autograd.tensor(encode_all(model, inputs))).numpy()
    answers: list[Hashable] = [model.labels[index] for index in logits.argmax(1)]
    return Population(inputs, answers, "common words", "predicted label", is_true=False)


def _held_out(model: Model, most: int, longest: float) -> Population:
    examples, name, *_ = held_out_examples(model, None)
    if model.config.is_numeric:  # colour by the nearest grade
        grades = [model.labels[index] for index in model.dataset(examples).labels]
        examples = [e._replace(label=g) for e, g in zip(examples, grades, strict=True)]
    Random(0).shuffle(examples)
    found = _first_distinct(_labelled_sides(examples), most, longest)
    texts = {}
    for example in examples:
        for side, text in zip(example.sides, model.written(example), strict=True):
            if tuple(side) in found:
                texts[tuple(side)] = text
    described = f"held-out inputs from {name}"
    kind = _label_kind(model.config.sides, "nearest grade" if model.config.is_numeric else "label")
    return Population(
        list(found), list(found.values()), described, kind, texts, not model.config.is_numeric
    )


def population_for(model: Model, variables: tuple[str, ...]) -> Population:
    """Seeded, so that every checkpoint and every model of one width gets the same."""
    most = min(_MOST_INPUTS, _MOST_NUMBERS // model.network.encoder.width)
    longest = model.config.longest_input
    if model.task.generator:
        population = _generated(model.task, variables, most, longest)
    elif model.source.is_bundled:
        population = _common_words(model, most)
    else:
        population = _held_out(model, most, longest)
    if len(population.inputs) < 3:
        raise InputError(
            f"a map needs three inputs or more, and there are {len(population.inputs)}"
        )
    return population
