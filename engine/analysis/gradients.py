"""Our autograd's backward pass on one question.

A zero is added to every state. Its gradient is the state's, and moving it gives finite differences.
"""

import copy
import dataclasses
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine import autograd, nn
from engine.analysis.attention import token_matrices, token_names, transformer
from engine.analysis.stack import tree_encoder
from engine.analysis.verdict import as_batch, ask
from engine.autograd import Tensor
from engine.errors import InputError
from engine.runs.trained import Model
from engine.tasks.base import Question
from engine.trees import executor
from engine.trees.schedule import plan
from engine.trees.tree import Tree

_STEP = 1e-5
MAX_GRADIENT_NODES = 2000  # each holds several float64 copies of its state


@dataclass(frozen=True, eq=False)
class GradientTrace:
    model: Model  # in float64
    question: Question
    side: int
    tokens: tuple[str, ...]
    target: str  # the truth or, where there is none, the model's own answer
    loss: float
    gradients: np.ndarray  # (depths, nodes, width); a tree model has one depth
    sizes: np.ndarray  # their norms

    @property
    def tree(self) -> Tree | None:
        return self.question.trees[self.side] if self.model.network.follows_tree else None


def _tree_root(model: Model, tokens: tuple[str, ...], nudges: Tensor | None) -> Tensor:
    encoder = tree_encoder(model)
    schedule = plan(encoder.forest(model.vocabulary.encode([tokens])), "level")
    if nudges is None:
        return encoder(schedule)
    sizes = [len(schedule.words), *np.diff(schedule.bounds).tolist()]
    parts = iter(nudges[0][np.argsort(schedule.rows)].split(sizes))
    leaves = encoder.leaves()[schedule.words] + next(parts)

    def cell(left: Tensor, right: Tensor) -> Tensor:
        return encoder.op(left, right) + next(parts)

    return executor.run(schedule.with_own_leaves(), leaves, cell, schedule.roots)


def _last_state(model: Model, ids: np.ndarray, nudges: Tensor | None) -> Tensor:
    def between(depth: int, x: Tensor) -> Tensor:
        return x if nudges is None else x + nudges[depth]

    return transformer(model).run(ids, between=between).states[:, -1]


def _loss(model: Model, question: Question, side: int, target: str, nudges: Tensor) -> Tensor:
    own = [nudges if number == side else None for number in range(len(question.sides))]
    if model.network.follows_tree:
        vectors = [_tree_root(model, t.tokens, n) for t, n in zip(question.trees, own, strict=True)]
    else:
        matrices = token_matrices(model, question)
        vectors = [_last_state(model, ids, n) for ids, n in zip(matrices, own, strict=True)]
    scores = model.network.decide(autograd.cat(vectors))
    return nn.CrossEntropyLoss()(scores, [model.config.labels.index(target)])


@lru_cache(maxsize=4)
def _in_float64(model: Model) -> Model:
    network = copy.deepcopy(model.network).to("numpy", dtype=float)
    for parameter in network.parameters():
        parameter.requires_grad = False
    return dataclasses.replace(model, network=network)


def trace_gradients(model: Model, question: Question, side: int) -> GradientTrace:
    as_batch(model, question)
    if (nodes := max(map(len, question.trees), default=0)) > MAX_GRADIENT_NODES:
        raise InputError(
            f"gradients are shown for at most {MAX_GRADIENT_NODES:,} nodes, not {nodes:,}"
        )
    known = question.truth in model.config.labels
    target = str(question.truth if known else ask(model, question).prediction)
    model = _in_float64(model)
    tokens = token_names(question, side)
    if model.network.follows_tree:
        shape = 1, len(tokens), tree_encoder(model).leaves().shape[1]
    else:
        shape = model.config.settings.layers + 1, len(tokens), model.config.settings.width
    nudges = autograd.zeros(shape, requires_grad=True, dtype=float)
    loss = _loss(model, question, side, target, nudges)
    loss.backward()
    gradients = np.asarray(nudges.grad)
    sizes = np.linalg.norm(gradients, axis=-1)
    return GradientTrace(model, question, side, tokens, target, loss.item(), gradients, sizes)


def finite_difference(trace: GradientTrace, depth: int, node: int) -> float:
    """The loss's slope along this state's gradient, which should equal the gradient's size."""
    nudges, size = np.zeros_like(trace.gradients), trace.sizes[depth, node]
    nudges[depth, node] = _STEP * (trace.gradients[depth, node] / size if size else 1)
    with autograd.no_grad():
        above, below = (
            _loss(
                trace.model, trace.question, trace.side, trace.target, Tensor(sign * nudges)
            ).item()
            for sign in (1, -1)
        )
    return (above - below) / (2 * _STEP)
