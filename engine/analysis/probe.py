"""Reading a truth table out of a node's state with a linear map. The model never sees this."""

import itertools
from dataclasses import dataclass
from random import Random

import numpy as np

from engine import autograd
from engine.analysis.stack import StackTrace
from engine.inference.trained import Trained
from engine.trees.tree import Tree

_PAIRS = 1500
_MOST_NUMBERS = 5_000_000  # a wide state gets fewer formulas, so that fitting stays quick
_RIDGE = 1e-3
_TREES_AT_ONCE = 200


@dataclass(frozen=True, eq=False)
class Probe:
    weights: np.ndarray  # (state and a constant, assignments)
    cell_accuracy: float  # on formulas that it was not fitted to
    table_accuracy: float

    def read(self, states: np.ndarray) -> np.ndarray:
        """Positive for true."""
        return states @ self.weights[:-1] + self.weights[-1]


def _bits(tables: list[int], variables: int) -> np.ndarray:
    places = np.arange(2**variables, dtype=np.uint64)
    return (np.array(tables, np.uint64)[:, None] >> places & np.uint64(1)).astype(bool)


def _ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Solved over rows or over columns, whichever are fewer; the answer is the same."""
    wide = x.shape[1] > len(x)
    gram = (x @ x.T if wide else x.T @ x).astype(float)
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / x.shape[1]
    solved = np.linalg.solve(gram, y if wide else x.T @ y).astype(np.float32)
    return x.T @ solved if wide else solved


def fit_probe(model: Trained) -> Probe:
    """Ridge regression on the subformulas of seeded pairs, with a fifth of them held out."""
    task, rng = model.task, Random(0)
    assert task.generator and task.meaning
    size = max(2, min(model.config.largest_size, 12))
    pairs = itertools.chain.from_iterable(
        itertools.islice(task.generator.generate(1, size, rng, variables), _PAIRS // 2)
        for variables in (None, len(task.table_variables))
    )
    tables: dict[Tree, int] = {}
    for tree in (Tree.from_tokens(side) for pair in pairs for side in pair.sides):
        for node, table in enumerate(task.meaning.node_tables(tree)):
            if table is not None:
                tables[tree.subtree(node)] = table
    trees = rng.sample(list(tables), len(tables))
    trees.sort(key=lambda tree: len(tree) <= 3)  # bare and negated variables are always fitted
    trees, parts = trees[-_MOST_NUMBERS // model.network.encoder.width :], []
    with autograd.no_grad():
        for start in range(0, len(trees), _TREES_AT_ONCE):
            batch = model.vocabulary.encode([t.tokens for t in trees[start:][:_TREES_AT_ONCE]])
            parts.append(model.network.encode(batch).numpy())
    x = np.hstack([np.concatenate(parts), np.ones((len(trees), 1), np.float32)])
    truth, held = _bits([tables[tree] for tree in trees], len(task.table_variables)), len(x) // 5
    weights = _ridge(x[held:], 2 * truth[held:].astype(np.float32) - 1)
    right = (x[:held] @ weights > 0) == truth[:held]
    return Probe(weights, float(right.mean()), float(right.all(1).mean()))


@dataclass(frozen=True, eq=False)
class Tables:
    """For each node, (rows, columns) over the question's variables; all true comes first."""

    row_names: tuple[str, ...]
    column_names: tuple[str, ...]
    truth: np.ndarray
    reading: np.ndarray  # the probe's own values, positive for true
    wrong: np.ndarray  # for each node, how many cells differ; 0 where it has no table


def read_tables(probe: Probe, trace: StackTrace) -> Tables:
    known = trace.model.task.table_variables
    present = {word for tree in trace.question.trees for word in tree.words}
    used = tuple(name for name in known if name in present)
    rows = len(used) // 2

    def arranged(values: np.ndarray) -> np.ndarray:
        # Variable i is bit i, so reversing the axes puts the first variable first.
        cube = (
            values[:, ::-1].reshape(-1, *[2] * len(known)).transpose(0, *range(len(known), 0, -1))
        )
        unused = tuple(1 + i for i, name in enumerate(known) if name not in used)
        return cube.mean(unused).reshape(len(values), 2**rows, -1)

    tables = trace.question.node_truths[trace.side]
    truth = arranged(_bits([table or 0 for table in tables], len(known))) > 0.5
    reading = arranged(probe.read(trace.states))
    wrong = (truth != (reading > 0)).sum((1, 2)) * np.array([t is not None for t in tables])
    return Tables(used[:rows], used[rows:], truth, reading, wrong)


def lowest_wrong(trace: StackTrace, tables: Tables | None) -> int | None:
    """The lowest node where the truth and what the model holds part."""
    if tables is not None:
        wrong = np.flatnonzero(tables.wrong).tolist()
    elif trace.probabilities is not None and trace.question.node_truths:
        labels, truths = trace.model.config.labels, trace.question.node_truths[trace.side]
        given = trace.probabilities.argmax(-1)
        wrong = [n for n, truth in enumerate(truths) if truth not in (None, labels[given[n]])]
    else:
        return None
    return min(wrong, key=trace.tree.heights.__getitem__, default=None)
