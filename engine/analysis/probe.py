"""Reading a truth table out of a node's state with a linear map. The model never sees this.

A probe can do well for the wrong reasons. Most rows of a table can be guessed from a formula's
words, and many formulas share one table. So it is scored on whole tables that it was never fitted
to, and beside a control: the same probe on untrained weights.
"""

import hashlib
import itertools
import threading
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine import autograd, cancellation
from engine.analysis import class_probe
from engine.analysis.by_hand import can_build
from engine.analysis.class_probe import HELD_OUT_SHARE, ClassProbe, ridge
from engine.analysis.stack import StackTrace
from engine.errors import InputError
from engine.inference.model import Model
from engine.models.encoder import Capability
from engine.models.network import Network
from engine.runs.code import TASK
from engine.tasks.base import Task
from engine.trees.tree import Tree

RELIABLE_ACCURACY = 0.9  # of whole tables; below it, a mistake may well be the probe's own
RELIABLE_LEAD = 0.25  # over the control; below it, training is not what the probe reads
_PAIRS = 1500
_LARGEST_SIZE = 12
_MAX_NUMBERS = 5_000_000  # a wide state gets fewer formulas, so that fitting stays quick
_BATCH_SIZE = 200
_MAX_FITS_KEPT = 100  # enough for the checkpoints of a few runs
_LITERAL_NODES = 3  # a variable has one node, and its negation three


class Accuracy(NamedTuple):
    """A probe's accuracy on formulas whose truth tables the probe was not fitted to."""

    tables: float  # the share that it reads without any mistake
    rows: float


@dataclass(frozen=True, eq=False)
class Probe:
    weights: np.ndarray  # (width + 1, assignments); the last row is the bias
    accuracy: Accuracy
    control: Accuracy  # of a probe fitted in the same way to untrained weights

    @property
    def is_reliable(self) -> bool:
        """Say whether its readings may be taken for what the model has learnt."""
        lead = self.accuracy.tables - self.control.tables
        return self.accuracy.tables >= RELIABLE_ACCURACY and lead >= RELIABLE_LEAD

    def read(self, states: np.ndarray) -> np.ndarray:
        """Map (..., width) states to (..., assignments) values, which are positive for true."""
        return states @ self.weights[:-1] + self.weights[-1]


class Formulas(NamedTuple):
    trees: list[Tree]
    truth: np.ndarray  # (formulas, assignments)
    is_held_out: np.ndarray  # (formulas,); no table is on both sides


def _bits(tables: list[int], variables: int) -> np.ndarray:
    """Unpack tables to (tables, assignments). Bit n is a table's value under assignment n."""
    assignments = np.arange(2**variables, dtype=np.uint64)
    shifted = np.array(tables, np.uint64)[:, None] >> assignments
    return shifted % 2 == 1


def _subformula_tables(task: Task, largest_size: int) -> dict[Tree, int]:
    assert task.generator and task.meaning
    rng = Random(0)
    tables = {}
    for variables in (None, len(task.table_variables)):  # as many as in training, then all
        pairs = task.generator.generate(1, largest_size, rng, variables)
        for pair in itertools.islice(pairs, _PAIRS // 2):
            cancellation.check()
            for tree in map(Tree.from_tokens, pair.sides):
                for node, table in enumerate(task.meaning.node_tables(tree)):
                    if table is not None:
                        tables[tree.subtree(node)] = table
    return tables


@lru_cache(maxsize=4)
def probe_formulas(task: Task, largest_size: int, limit: int) -> Formulas:
    """Collect subformulas of seeded pairs. Variables and their negations are always fitted."""
    table_of = _subformula_tables(task, largest_size)
    rng = Random(0)
    literals = [tree for tree in table_of if len(tree) <= _LITERAL_NODES]
    others = [tree for tree in table_of if len(tree) > _LITERAL_NODES]
    rng.shuffle(others)
    trees = (literals + others)[:limit]
    tables = [table_of[tree] for tree in trees]
    candidates = sorted(set(tables) - {table_of[tree] for tree in literals})
    held_out = set(rng.sample(candidates, round(HELD_OUT_SHARE * len(candidates))))
    is_held_out = np.array([table in held_out for table in tables])
    return Formulas(trees, _bits(tables, len(task.table_variables)), is_held_out)


def _fit(model: Model, network: Network, formulas: Formulas) -> tuple[np.ndarray, Accuracy]:
    trees, truth, is_held_out = formulas
    x = np.ones((len(trees), network.encoder.width + 1), np.float32)  # the last column stays 1
    for start in range(0, len(trees), _BATCH_SIZE):
        cancellation.check()
        rows = slice(start, start + _BATCH_SIZE)
        batch = model.vocabulary.encode([tree.tokens for tree in trees[rows]])
        with autograd.no_grad():
            x[rows, :-1] = network.encode(batch).numpy()
    targets = np.where(truth, np.float32(1), np.float32(-1))
    weights = ridge(x[~is_held_out], targets[~is_held_out])
    is_right = (x[is_held_out] @ weights > 0) == truth[is_held_out]  # (formulas, assignments)
    return weights, Accuracy(float(is_right.all(1).mean()), float(is_right.mean()))


# By fingerprint: a checkpoint that is opened again is a new model with the same weights, and all
# the checkpoints of a run have one control.
_fits: dict[bytes, tuple[np.ndarray, Accuracy]] = {}
_fingerprints: WeakKeyDictionary[Model, list[bytes]] = WeakKeyDictionary()
_class_probes: WeakKeyDictionary[Model, ClassProbe | None] = WeakKeyDictionary()
_fitting = threading.Lock()


def _fingerprint(model: Model, network: Network) -> bytes:
    digest = hashlib.sha256(repr(model.config).encode())
    for weights in network.state_dict().values():
        digest.update(weights.tobytes())
    return digest.digest()


def _fingerprints_of(model: Model) -> list[bytes]:
    """Return those of its own weights and of the untrained ones."""
    assert model.untrained is not None
    if model not in _fingerprints:
        _fingerprints[model] = [_fingerprint(model, n) for n in (model.network, model.untrained)]
    return _fingerprints[model]


def can_probe(model: Model) -> bool:
    """Say whether a subformula's state is free of all around it, as on a stack told the parse.

    In a found tree, a node may also take in its neighbours' brackets.
    """
    is_user_task = model.config.origin(TASK) is not None and Capability.VECTORS in model.offers
    has_failed = model in _class_probes and _class_probes[model] is None
    return can_build(model) and (
        bool(model.task.table_variables) or (is_user_task and not has_failed)
    )


def fitted_probe(model: Model) -> Probe | ClassProbe | None:
    """Return the probe, if `fit_probe` has already done its work for these weights."""
    if not can_probe(model):
        return None
    if not model.task.table_variables:
        return _class_probes.get(model)
    fit, control = map(_fits.get, _fingerprints_of(model))
    return Probe(*fit, control[1]) if fit and control else None


def fit_probe(model: Model) -> Probe | ClassProbe | None:
    """Fit ridge regression from a formula's state to its truth table, once for each model.

    For a person's own task it reads the label, unless that task has too few subexpressions.
    """
    assert model.untrained is not None
    if probe := fitted_probe(model):  # without waiting for another model's fit
        return probe
    if not model.task.table_variables:
        try:
            _class_probes[model] = class_probe.probe(model)
        except InputError:
            _class_probes[model] = None
        return _class_probes[model]
    with _fitting:
        largest_size = min(max(model.config.largest_size, 2), _LARGEST_SIZE)
        limit = _MAX_NUMBERS // model.network.encoder.width
        keys = _fingerprints_of(model)
        for key, network in zip(keys, (model.network, model.untrained), strict=True):
            if key not in _fits:
                _fits[key] = _fit(model, network, probe_formulas(model.task, largest_size, limit))
        for key in [key for key in _fits if key not in keys][:-_MAX_FITS_KEPT]:
            del _fits[key]
        return Probe(*_fits[keys[0]], _fits[keys[1]][1])


@dataclass(frozen=True, eq=False)
class Tables:
    """For each node, (rows, columns) over the question's variables; all true comes first."""

    row_names: tuple[str, ...]
    column_names: tuple[str, ...]
    truth: np.ndarray
    reading: np.ndarray  # the probe's own values, positive for true
    wrong: np.ndarray  # for each node, how many cells differ; 0 where it has no table
    is_reliable: bool  # the probe is, so a difference is the model's

    def assignment(self, row: int, column: int) -> str:
        """Write a cell's assignment, as in "a = T, b = F"."""
        names = (*self.row_names, *self.column_names)
        cell = row * self.truth.shape[-1] + column
        values = f"{cell:0{len(names)}b}".replace("0", "T").replace("1", "F")
        return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def _as_grids(values: np.ndarray, is_used: list[bool]) -> np.ndarray:
    """Turn (nodes, assignments) into (nodes, rows, columns), averaging out unused variables."""
    nodes = len(values)
    variables = len(is_used)
    true_first = values[:, ::-1]
    cube = true_first.reshape(nodes, *[2] * variables)  # an axis for each variable, the last first
    cube = cube.transpose(0, *range(variables, 0, -1))  # now variable i is axis 1 + i
    cube = cube.mean(tuple(1 + i for i in range(variables) if not is_used[i]))
    return cube.reshape(nodes, 2 ** (sum(is_used) // 2), -1)


def read_tables(probe: Probe, trace: StackTrace) -> Tables:
    variables = trace.model.task.table_variables
    words = {word for tree in trace.side.question.trees for word in tree.words}
    is_used = [name in words for name in variables]
    used = tuple(trace.side.question.in_typed_names(name) for name in variables if name in words)
    node_tables = trace.truths
    has_table = np.array([table is not None for table in node_tables])

    bits = _bits([table or 0 for table in node_tables], len(variables))
    truth = _as_grids(bits, is_used) > 0.5
    reading = _as_grids(probe.read(trace.states), is_used)
    differences = (truth != (reading > 0)).sum((1, 2))
    wrong = np.where(has_table, differences, 0)
    half = len(used) // 2
    return Tables(used[:half], used[half:], truth, reading, wrong, probe.is_reliable)


def lowest_wrong(trace: StackTrace, tables: Tables | None) -> int | None:
    """Return the lowest node whose state, as it is read, disagrees with the truth."""
    wrong = []
    if tables is not None:
        wrong = np.flatnonzero(tables.wrong).tolist()
    elif trace.probabilities is not None:
        predictions = [trace.model.labels[index] for index in trace.probabilities.argmax(-1)]
        for node, truth in enumerate(trace.truths):
            if truth is not None and truth != predictions[node]:
                wrong.append(node)
    return min(wrong, key=lambda node: trace.tree.heights[node], default=None)
