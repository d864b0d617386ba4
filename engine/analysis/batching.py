"""Several trees run together under each schedule, step by step as the executor ran them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine import autograd
from engine.analysis.stack import tree_encoder
from engine.analysis.verdict import as_batch
from engine.errors import InputError
from engine.runs.trained import Model
from engine.tasks.base import Question
from engine.trees import executor
from engine.trees.forest import Forest, Ints
from engine.trees.schedule import SCHEDULES, Schedule
from engine.trees.tree import Tree

MAX_BATCH_NODES = 5000


class Timeline(NamedTuple):
    """Arrays have an entry for each node of the forest."""

    calls: list[int]  # the rows in each call that the cell received
    step_of: Ints  # when each node is made, from 0
    call_of: Ints  # -1 for leaves
    row_of: Ints  # in the buffer: equal subtrees that are shared have one row
    difference: float  # the largest, from the sequential schedule's vectors

    @property
    def steps(self) -> int:
        return int(self.step_of.max()) + 1


@dataclass(frozen=True, eq=False)
class BatchTrace:
    model: Model
    names: tuple[str, ...]
    trees: tuple[Tree, ...]
    starts: list[int]  # of each tree in the forest
    timelines: dict[str, Timeline]


def _steps(name: str, forest: Forest, call_of: Ints) -> Ints:
    if name == "level":
        return call_of + 1
    return forest.positions if name == "stack" else np.arange(len(call_of))


def _run(model: Model, schedule: Schedule) -> tuple[np.ndarray, list[int]]:
    encoder, calls = tree_encoder(model), []

    def counted(left: autograd.Tensor, right: autograd.Tensor) -> autograd.Tensor:
        calls.append(len(left))
        return encoder.op(left, right)

    with autograd.no_grad():
        return executor.run(schedule, encoder.leaves(), counted, schedule.rows).numpy(), calls


def trace_batch(model: Model, question: Question, more: Sequence[str]) -> BatchTrace:
    as_batch(model, question)
    trees = list(question.trees)
    for text in more:
        alone = model.task.read(*[text] * len(question.trees))
        as_batch(model, alone)
        trees.append(alone.trees[0])
    if (nodes := sum(map(len, trees))) > MAX_BATCH_NODES:
        raise InputError(f"the Batch view shows at most {MAX_BATCH_NODES:,} nodes, not {nodes:,}")
    encoder, batch = tree_encoder(model), model.vocabulary.encode([t.tokens for t in trees])
    forest, timelines, vectors = encoder.forest(batch), {}, {}
    for name in SCHEDULES:
        schedule = encoder.plan(batch, name)
        vectors[name], calls = _run(model, schedule)
        call_of = np.searchsorted(schedule.bounds, schedule.rows - len(schedule.words), "right") - 1
        difference = float(np.abs(vectors[name] - vectors["sequential"]).max())
        steps = _steps(name, forest, call_of)
        timelines[name] = Timeline(calls, steps, call_of, schedule.rows, difference)
    names = [*model.task.fields[: len(question.trees)], *(f"+{i + 1}" for i in range(len(more)))]
    starts = [root + 1 - len(tree) for root, tree in zip(forest.roots.tolist(), trees, strict=True)]
    return BatchTrace(model, tuple(names), tuple(trees), starts, timelines)
