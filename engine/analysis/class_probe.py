"""Reading a class, such as a subexpression's value, out of its vector with a linear map.

A probe can do well for the wrong reasons, as when the words alone give the answer away. So it is
scored on subexpressions that it was not fitted to, beside the same probe on untrained weights.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random

import numpy as np

from engine import cancellation, user_code
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.vectors import vectors_of
from engine.trees.tree import Tree

_EXAMPLES = 2000
_MAX_PARTS = 4000
_FEWEST_PARTS = 20
_MAX_CLASSES = 500
HELD_OUT_SHARE = 0.2
_RIDGE = 1e-3


def ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Solve ridge regression over the rows or the columns, whichever are fewer."""
    rows, columns = x.shape
    is_wide = columns > rows
    gram = (x @ x.T if is_wide else x.T @ x).astype(float)
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) / columns
    if is_wide:
        return x.T @ np.linalg.solve(gram, y).astype(np.float32)
    return np.linalg.solve(gram, x.T @ y).astype(np.float32)


@dataclass(frozen=True, eq=False)
class ClassProbe:
    """What `engine.probe` returns. It is scored on `n` subexpressions that are new to it."""

    accuracy: float
    control: float  # of a probe fitted in the same way to untrained weights
    majority: float  # of always giving their commonest class
    n: int
    classes: tuple[Hashable, ...] = field(repr=False)
    weights: np.ndarray = field(repr=False)  # (width + 1, classes); the last row is the bias

    def read(self, vectors: np.ndarray) -> list[Hashable]:
        """Give the class that it reads from each of these (vectors, width)."""
        scores = vectors @ self.weights[:-1] + self.weights[-1]
        return [self.classes[best] for best in scores.argmax(-1).tolist()]


def _parts(model: Model) -> list[Tree]:
    """Collect different subexpressions of seeded examples, as large as those of training."""
    task = model.task
    assert task.generator
    parts: dict[Tree, None] = {}
    examples = task.generator.generate(1, max(1, model.config.largest_size), Random(0))
    for example in itertools.islice(examples, _EXAMPLES):
        cancellation.check()
        for tree in map(Tree.from_tokens, example.sides):
            whole = (node for node in tree.inner if task.notation.is_whole(tree, node))
            parts |= dict.fromkeys(map(tree.subtree, whole))
        if len(parts) >= _MAX_PARTS:
            break
    return Random(0).sample(list(parts), len(parts))


def probe(model: Model, target: Callable[[str], Hashable] | None = None) -> ClassProbe:
    """Fit a linear map from a subexpression's vector to its label, or to `target(text)`.

    The map is a ridge regression. Each generated subexpression is encoded alone, and its text is
    written as pictures show it.

        found = engine.probe(engine.load("tree-rnn"), lambda text: "a" in text)
        found.accuracy, found.control, found.majority  # the control has untrained weights
    """
    task = model.task
    if task.generator is None or model.untrained is None:
        raise InputError(f"a probe needs generated examples, and {model.name} has no generator")
    if target is None and model.config.sides != 1:
        raise InputError(
            "one side of a pair has no label, so give a target: a function of its text"
        )
    class_of: dict[Tree, Hashable] = {}
    for tree in _parts(model):
        if len(model.vocabulary.tokens(tree.tokens)) > model.config.longest_input:
            continue
        if target:
            with user_code.blaming("target(text)"):
                class_of[tree] = target(task.notation.write(tree.tokens))
                hash(class_of[tree])  # a list cannot be a class
            if isinstance(value := class_of[tree], float | np.floating) and value % 1:
                raise InputError(f"a probe reads classes, not numbers such as {value:g}; round it")
        else:
            with suppress(InputError):  # a part of 1 + 2 < 3 has no label by itself
                class_of[tree] = task.truth_of([tree])
    classes = tuple(dict.fromkeys(class_of.values()))
    if len(class_of) < _FEWEST_PARTS or not 2 <= len(classes) <= _MAX_CLASSES:
        raise InputError(
            f"a probe needs {_FEWEST_PARTS} subexpressions, of 2 to {_MAX_CLASSES} classes; "
            f"there are {len(class_of):,}, of {len(classes):,}"
        )
    truths = np.array(list(map(classes.index, class_of.values())))
    n = round(HELD_OUT_SHARE * len(truths))  # the first so many are held out

    def fit(of: Model) -> tuple[np.ndarray, float]:
        vectors = vectors_of(of, [tree.tokens for tree in class_of])
        x = np.pad(vectors, ((0, 0), (0, 1)), constant_values=1)
        weights = ridge(x[n:], np.eye(len(classes), dtype=np.float32)[truths[n:]])
        return weights, float(((x[:n] @ weights).argmax(1) == truths[:n]).mean())

    weights, accuracy = fit(model)
    _, control = fit(replace(model, network=model.untrained))
    majority = max(Counter(truths[:n].tolist()).values()) / n
    return ClassProbe(accuracy, control, majority, n, classes, weights)
