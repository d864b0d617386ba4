"""A flat map of a model's states, with the typed input's parts placed on it."""

import dataclasses
import itertools
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from engine import autograd, cancellation
from engine.analysis.reruns import encode_all
from engine.data.examples import Example, TypedTokens
from engine.errors import InputError
from engine.inference.edits import Edits, Patch
from engine.inference.held_out import held_out_examples
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.tasks.base import Question, Task
from engine.trees.tree import Tree

Tokens = tuple[str, ...]
_MAX_INPUTS = 2000
_MAX_DRAWS = 20_000
_MAX_INPUT_TOKENS = 100_000
_MAX_NUMBERS = 8_000_000  # in all their states
_LARGEST_GENERATED = 2
_MIN_VARIABLES = 2
NEIGHBOURS = 10
_MAX_PARTS = 30  # of a side
_MAX_PART_TOKENS = 4000  # in all of them
_SCORED_POINTS = 500
_SPARE_AXES = 10  # iterated with the two that are wanted, which then converge sooner
_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class Population:
    """The inputs that a map is made of, each with its true meaning or its label."""

    inputs: list[Tokens]
    meanings: list[Hashable]
    described: str  # what the inputs are, such as "short formulas"
    kind: str  # what the meanings are, such as "label"
    texts: Mapping[Tokens, str] = field(default_factory=dict)  # if not just the tokens, written out
    is_true: bool = True  # else the meanings are the model's own, or rounded


def variables_for(task: Task, question: Question) -> tuple[str, ...]:
    """Choose the question's variables, so that its neighbours have something to do with it."""
    words = {word for side in question.sides for word in side}
    used_first = sorted(task.table_variables, key=lambda variable: variable not in words)
    count = max(_MIN_VARIABLES, len(words.intersection(task.table_variables)))
    return tuple(sorted(used_first[:count]))


def _first_distinct(
    pairs: Iterable[tuple[Sequence[str], Hashable]], limit: int, longest: float
) -> dict[Tokens, Hashable]:
    found: dict[Tokens, Hashable] = {}
    total = 0
    for tokens, meaning in itertools.islice(pairs, _MAX_DRAWS):
        cancellation.check()
        side = tokens if isinstance(tokens, TypedTokens) else tuple(tokens)
        if len(side) <= longest and side not in found:
            found[side] = meaning
            total += len(tokens)
        if len(found) == limit or total > _MAX_INPUT_TOKENS:
            break
    return found


@lru_cache(maxsize=8)
def _generated(task: Task, variables: tuple[str, ...], limit: int, longest: float) -> Population:
    assert task.generator
    if variables and task.meaning:
        found = _first_distinct(task.meaning.formulas(variables, Random(0)), limit, longest)
        described, kind = "short formulas", "meaning"
    else:
        examples = task.generator.generate(1, _LARGEST_GENERATED, Random(0))
        found = _first_distinct(_labelled_sides(examples), limit, longest)
        described, kind = "short generated inputs", _label_kind(len(task.fields))
    typed = (side for side in found if isinstance(side, TypedTokens))
    texts: dict[Tokens, str] = {side: " ".join(side.typed) for side in typed}
    return Population(list(found), list(found.values()), described, kind, texts)


def _labelled_sides(examples: Iterable[Example]) -> Iterable[tuple[Sequence[str], Hashable]]:
    return ((side, example.label) for example in examples for side in example.sides)


def _label_kind(sides: int, label: str = "label") -> str:
    return label if sides == 1 else f"{label} of its pair"


def _common_words(model: Model, limit: int) -> Population:
    """Map common words by their predicted labels, since a bundled model has no data."""
    words = [word for word in model.config.words if word.isalpha()]
    inputs: list[Tokens] = [(word,) for word in words[:limit]]
    with autograd.no_grad():
        logits = model.logits_from(autograd.tensor(encode_all(model, inputs))).numpy()
    answers: list[Hashable] = [model.labels[index] for index in logits.argmax(1)]
    return Population(inputs, answers, "common words", "predicted label", is_true=False)


def _held_out(model: Model, limit: int, longest: float) -> Population:
    examples, name, *_ = held_out_examples(model, None)
    classes = model.config.class_of(examples)
    examples = [each._replace(label=name) for each, name in zip(examples, classes, strict=True)]
    Random(0).shuffle(examples)
    found = _first_distinct(_labelled_sides(examples), limit, longest)
    texts = {}
    for example in examples:
        for side, text in zip(example.sides, model.written(example), strict=True):
            if tuple(side) in found:
                texts[tuple(side)] = text
    described = f"held-out inputs from {name}"
    kind = _label_kind(model.config.sides, model.objective.class_name)
    return Population(
        list(found),
        list(found.values()),
        described,
        kind,
        texts,
        model.objective.classes_are_targets,
    )


def population_for(model: Model, variables: tuple[str, ...]) -> Population:
    """Choose the map's inputs. Every checkpoint, and every model of one width, gets the same."""
    limit = min(_MAX_INPUTS, _MAX_NUMBERS // model.network.encoder.width)
    longest = model.config.longest_input
    if model.task.generator:
        population = _generated(model.task, variables, limit, longest)
    elif model.source.is_bundled:
        population = _common_words(model, limit)
    else:
        population = _held_out(model, limit, longest)
    if len(population.inputs) < 3:
        raise InputError(
            f"a map needs three inputs or more, and there are {len(population.inputs)}"
        )
    return population


def principal_axes(centred: np.ndarray) -> np.ndarray:
    """Return the directions of most variance, as (width, 2).

    Multiplying by the covariance again and again turns any few directions towards those (subspace
    iteration). That is far quicker than a whole decomposition when states are wide.
    """
    width = centred.shape[1]
    axes = np.random.default_rng(0).standard_normal((width, min(width, 2 + _SPARE_AXES)))
    for _ in range(_ITERATIONS):
        cancellation.check()
        axes, _ = np.linalg.qr(centred.T @ (centred @ axes.astype(centred.dtype)))
    _, _, turn = np.linalg.svd(centred @ axes, full_matrices=False)
    return axes @ turn[:2].T


def _steadied(axes: np.ndarray, centred: np.ndarray, meanings: list[Hashable]) -> np.ndarray:
    """Turn the axes in their plane, so that the map does not flip between checkpoints.

    Each meaning has a fixed direction, and the map is turned to suit those as well as it can.
    """
    angles = np.array([zlib.crc32(str(meaning).encode()) for meaning in meanings], float)
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)  # (inputs, 2)
    u, _, v = np.linalg.svd((centred @ axes).T @ directions)  # the orthogonal Procrustes problem
    return axes @ u @ v


def _distances(some: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return the Euclidean distance between each two rows, as (some, states)."""
    squares = (some**2).sum(1)[:, None] + (states**2).sum(1) - 2 * some @ states.T
    return np.sqrt(squares.clip(min=0))


@dataclass(frozen=True, eq=False)
class StateMap:
    """It depends on the model alone, so typing does not move it."""

    population: Population
    mean: np.ndarray
    centred: np.ndarray  # (inputs, width)
    axes: np.ndarray  # (width, 2)
    points: np.ndarray  # (inputs, 2)
    variance_held: float
    spread: float  # the root mean square distance between two states
    alike_nearest: float | None  # the share of inputs whose nearest has the same meaning


def _alike_nearest(centred: np.ndarray, meanings: list[Hashable]) -> float | None:
    """Measure how often an input's nearest has its meaning, of those that share theirs."""
    counts = Counter(meanings)
    rows = [row for row, meaning in enumerate(meanings) if counts[meaning] > 1][:_SCORED_POINTS]
    if not rows:
        return None
    distances = _distances(centred[rows], centred)
    distances[np.arange(len(rows)), rows] = np.inf
    nearest = distances.argmin(1).tolist()
    is_alike = [meanings[row] == meanings[other] for row, other in zip(rows, nearest, strict=True)]
    return float(np.mean(is_alike))


@lru_cache(maxsize=4)
def state_map(model: Model, variables: tuple[str, ...], edits: Edits) -> StateMap:
    population = population_for(model, variables)
    states = encode_all(model, population.inputs, edits)
    mean = states.mean(0)
    centred = states - mean
    variance = float((centred**2).sum(dtype=float))
    if not np.ptp(states, axis=0).any():
        raise InputError(f"{model.name} gives every input the same state, so there is no map")
    axes = _steadied(principal_axes(centred), centred, population.meanings)
    points = centred @ axes
    held = min(1.0, float((points**2).sum()) / variance)
    spread = float(np.sqrt(2 * variance / len(states)))
    alike = _alike_nearest(centred, population.meanings)
    return StateMap(population, mean, centred, axes, points, held, spread, alike)


@lru_cache(maxsize=2)
def untrained(model: Model) -> Model:
    """Return the same model with fresh weights."""
    assert model.untrained is not None
    return model if model.step == 0 else dataclasses.replace(model, network=model.untrained, step=0)


def _control(model: Model, variables: tuple[str, ...], edits: Edits) -> float | None:
    """Score fresh weights too: inputs of one meaning share words, so even those beat chance."""
    with suppress(InputError):  # they may give every input the same state
        return state_map(untrained(model), variables, edits).alike_nearest
    return None


class Neighbour(NamedTuple):
    row: int  # in the population
    distance: float  # between the whole states, as a share of `StateMap.spread`


@dataclass(frozen=True, eq=False)
class Mark:
    """A side, or a whole part of one, run as an input by itself."""

    side: int
    node: int
    tokens: Tokens
    meaning: Hashable | None
    point: np.ndarray
    neighbours: list[Neighbour]


@dataclass(frozen=True, eq=False)
class Meanings:
    trace: Trace
    map: StateMap
    marks: list[Mark]  # of each side the whole first, then the larger parts
    parts_left_out: int
    alike_untrained: float | None  # the map's `alike_nearest` with fresh weights

    def relation(self, mark: Mark, row: int) -> str:
        """Say what a neighbour truly is to the mark, or else give its own label."""
        task = self.trace.model.task
        population = self.map.population
        if task.meaning and len(task.fields) == 2:
            truth = task.truth_of(
                [Tree.from_tokens(t) for t in (mark.tokens, population.inputs[row])]
            )
            return task.notation.relate(truth or "")
        return task.notation.describe(str(population.meanings[row]))


def _parts(trace: Trace, side: int) -> list[int]:
    """Return the root, then the other whole nodes, largest first."""
    tree = trace.question.trees[side]
    is_whole = trace.model.task.notation.is_whole
    nodes = [node for node in range(tree.root) if is_whole(tree, node)]
    return [tree.root, *sorted(nodes, key=lambda node: tree.first[node] - node)]


def place_meanings(trace: Trace, variables: tuple[str, ...]) -> Meanings:
    model, question = trace.model, trace.question
    if any(isinstance(edit, Patch) for edit in trace.edits):
        raise InputError("the map holds many inputs, and a patch belongs to only one")
    found = state_map(model, variables, trace.edits)
    marks = []
    left_out = 0
    for side, tree in enumerate(question.trees):
        root, *parts = _parts(trace, side)
        longest = _MAX_PART_TOKENS // _MAX_PARTS
        short_parts = [node for node in parts if node - tree.first[node] < longest]
        nodes = [root, *short_parts[:_MAX_PARTS]]
        left_out += 1 + len(parts) - len(nodes)
        inputs = [tree.subtree(node).tokens for node in nodes]
        if isinstance(whole := question.sides[side], tuple):
            inputs[0] = whole  # with any brackets that were typed
        centred = encode_all(model, inputs, trace.edits) - found.mean
        for node, tokens, state in zip(nodes, inputs, centred, strict=True):
            meaning = question.node_truths[side][node] if question.node_truths else None
            neighbours = _neighbours(found, tokens, state)
            marks.append(Mark(side, node, tokens, meaning, state @ found.axes, neighbours))
    return Meanings(trace, found, marks, left_out, _control(model, variables, trace.edits))


def _neighbours(found: StateMap, tokens: Tokens, state: np.ndarray) -> list[Neighbour]:
    distances = np.linalg.norm(found.centred - state, axis=1) / found.spread
    nearest = np.argsort(distances, kind="stable")[: NEIGHBOURS + 1].tolist()
    others = [row for row in nearest if found.population.inputs[row] != tokens]
    return [Neighbour(row, float(distances[row])) for row in others[:NEIGHBOURS]]
