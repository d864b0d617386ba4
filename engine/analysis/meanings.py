"""A flat map of a model's states, with the typed input's parts placed on it."""

import dataclasses
import zlib
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engine import cancellation
from engine.analysis.population import Population, Tokens, population_for
from engine.analysis.reruns import encode_all
from engine.errors import InputError
from engine.inference.edits import Ablate, Edits
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.trees.tree import Tree

NEIGHBOURS = 10
_MOST_PARTS = 30  # of a side
_MOST_PART_TOKENS = 4000  # in all of them
_SCORED_POINTS = 500
_SPARE_AXES = 10  # iterated with the two that are wanted, which then converge sooner
_ITERATIONS = 8


def principal_axes(centred: np.ndarray) -> np.ndarray:
    """(width, 2): the directions of most variance.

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
    """Turned within their plane, so that the map does not flip from one checkpoint to the next.

    Each meaning has a fixed direction, and the map is turned to suit those as well as it can.
    """
    angles = np.array([zlib.crc32(str(meaning).encode()) for meaning in meanings], float)
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)  # (inputs, 2)
    u, _, v = np.linalg.svd((centred @ axes).T @ directions)  # the orthogonal Procrustes problem
    return axes @ u @ v


def _distances(some: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(some, states): the Euclidean distance between each two rows."""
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
    """It is scored on the first inputs that share their meaning with another."""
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
    """Inputs of one meaning share words, so even fresh weights put them far closer than chance."""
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
        """The truth about a neighbour: what it is to the mark, or else its own label."""
        task = self.trace.model.task
        population = self.map.population
        if task.meaning and len(task.fields) == 2:
            truth = task.truth_of(
                [Tree.from_tokens(t) for t in (mark.tokens, population.inputs[row])]
            )
            return task.notation.relate(truth or "")
        return task.notation.describe(str(population.meanings[row]))


def _parts(trace: Trace, side: int) -> list[int]:
    """The root, then the other whole nodes, largest first."""
    tree = trace.question.trees[side]
    is_whole = trace.model.task.notation.is_whole
    nodes = [node for node in range(tree.root) if is_whole(tree, node)]
    return [tree.root, *sorted(nodes, key=lambda node: tree.first[node] - node)]


def place_meanings(trace: Trace, variables: tuple[str, ...]) -> Meanings:
    model, question = trace.model, trace.question
    if not all(isinstance(edit, Ablate) for edit in trace.edits):
        raise InputError("the map holds many inputs, and a patch belongs to only one")
    found = state_map(model, variables, trace.edits)
    marks = []
    left_out = 0
    for side, tree in enumerate(question.trees):
        root, *parts = _parts(trace, side)
        longest = _MOST_PART_TOKENS // _MOST_PARTS
        short_parts = [node for node in parts if node - tree.first[node] < longest]
        nodes = [root, *short_parts[:_MOST_PARTS]]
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
