"""Several trees run together under each schedule, step by step as the executor ran them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine import autograd
from engine.errors import InputError, quoted
from engine.inference.edits import hooks_for
from engine.inference.model import Model
from engine.inference.trace import Side, Trace
from engine.models.recursive import ForestPlan, RecursiveEncoder
from engine.models.sites import Sites
from engine.trees.forest import Forest, Ints
from engine.trees.schedule import SCHEDULES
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
    sides: tuple[Side, ...]
    trees: tuple[Tree, ...]
    starts: list[int]  # of each tree in the forest
    timelines: dict[str, Timeline]


def _steps(name: str, forest: Forest, call_of: Ints) -> Ints:
    """Return the step at which the schedule of this name makes each, as (nodes,)."""
    if name == "level":
        return call_of + 1
    if name == "stack":
        return forest.positions
    return np.arange(len(call_of))


def _run(encoder: RecursiveEncoder, plan: ForestPlan, sites: Sites) -> tuple[np.ndarray, list[int]]:
    """Return every node's vector, and the number of rows in each call of the cell."""
    calls = []

    def counting(left: autograd.Tensor, right: autograd.Tensor) -> autograd.Tensor:
        calls.append(len(left))
        return encoder.op(left, right)

    with autograd.no_grad():
        return encoder.run_edited(plan, sites, plan.rows, counting).numpy(), calls


def _side_alone(model: Model, text: str, beside: Sequence[str]) -> Side:
    try:
        plain = model.reader.spelt_out(text, beside)[0]
        question = model.reader.read(*[plain] * model.config.sides)
    except InputError as error:
        raise InputError(f"the further input {quoted(text)}: {error}") from error
    return Trace(model, question).sides[0]


def trace_batch(trace: Trace, more: Sequence[str]) -> BatchTrace:
    """Run the trace's trees together with `more`, which its edits leave alone."""
    model = trace.model
    encoder = model.network.encoder
    assert isinstance(encoder, RecursiveEncoder)
    own = trace.sides
    sides = (*own, *(_side_alone(model, text, trace.question.texts) for text in more))
    trees = tuple(side.parse for side in sides if side.parse)
    if (nodes := sum(map(len, trees))) > MAX_BATCH_NODES:
        raise InputError(f"the Batch view shows at most {MAX_BATCH_NODES:,} nodes, not {nodes:,}")
    batch = model.vocabulary.encode([side.question.sides[side.index] for side in sides])
    side_numbers = list(range(len(own))) + [-1] * len(more)  # no patch names side -1
    sites = Sites(hooks_for(model.network, trace.edits, batch, side_numbers))
    forest = encoder.forest(batch, sites)

    timelines = {}
    vectors = {}
    for name in SCHEDULES:
        plan = encoder.plan(batch, sites, name)
        vectors[name], calls = _run(encoder, plan, sites)
        inner_rows = plan.rows - len(plan.schedule.words)  # negative at leaves
        call_of = np.searchsorted(plan.schedule.bounds, inner_rows, "right") - 1
        difference = float(np.abs(vectors[name] - vectors["sequential"]).max())
        steps = _steps(name, forest, call_of)
        timelines[name] = Timeline(calls, steps, call_of, plan.rows, difference)

    names = [*model.task.fields[: len(own)], *(f"+{number + 1}" for number in range(len(more)))]
    starts = [root + 1 - len(tree) for root, tree in zip(forest.roots.tolist(), trees, strict=True)]
    return BatchTrace(model, tuple(names), sides, trees, starts, timelines)
