"""Encoders that apply one cell over a forest, on the batched executor."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from engine import backends, nn, user_code
from engine.backends import AnyTensor, take_rows
from engine.models.batch import Batch
from engine.models.cells import RuleCell
from engine.models.encoder import Encoder
from engine.models.sites import UNWATCHED, Site, Sites
from engine.trees import executor, fused
from engine.trees.forest import Forest, Ints
from engine.trees.schedule import Schedule, plan


class ForestPlan(NamedTuple):
    schedule: Schedule
    rows: Ints  # for each position: its row in the schedule's buffer
    words: Any = None  # for an encoder that makes each leaf anew: what it makes them from


class RecursiveEncoder(Encoder):
    """A subclass says which forest a batch stands for.

    A cell that is not `built_in` may be random or keep count, so it is called on every node.
    """

    def __init__(
        self, embedding: nn.Embedding, op: nn.Module, schedule: str, built_in: bool = True
    ) -> None:
        self.embedding = embedding
        self.op: Any = op
        self.schedule = schedule
        self.built_in = built_in

    @abstractmethod
    def forest(self, batch: Batch, sites: Sites = UNWATCHED) -> Forest: ...

    def position_nodes(self, forest: Forest) -> Ints | slice:
        """Select the nodes of the forest that are positions."""
        return slice(None)

    def leaves(self) -> AnyTensor:
        """Return the leaves' vectors, with a row for each word."""
        return self.embedding.weight

    def table(self, plan: ForestPlan) -> AnyTensor:
        """Return the vectors that `plan.schedule.words` index. Some are made for each batch."""
        return self.leaves()

    def gates(self, left: AnyTensor, right: AnyTensor) -> Mapping[str, AnyTensor]:
        return self.op.gates(left, right)

    @property
    def is_deterministic(self) -> bool:
        dropout = getattr(self.op, "dropout", None)
        return self.built_in and not (dropout and dropout.active)

    def plan(self, batch: Batch, sites: Sites = UNWATCHED, name: str | None = None) -> ForestPlan:
        """Schedule the batch's forest. `name` chooses another schedule than the model's own."""
        forest = self.forest(batch, sites)
        # An edit to one subtree must leave its equals alone, and so must a dropout mask.
        share = self.is_deterministic and not sites.hooks and not self.drops_out
        schedule = plan(forest, name or self.schedule, share)
        return ForestPlan(schedule, schedule.rows[self.position_nodes(forest)])

    def forward(
        self, plan: ForestPlan, sites: Sites = UNWATCHED, positions: Ints | None = None
    ) -> AnyTensor:
        wanted = plan.schedule.roots if positions is None else plan.rows[positions]
        if not sites.recorded:
            return self._run(plan, sites, wanted)
        every_row = np.arange(len(plan.schedule.words) + len(plan.schedule.children))
        buffer = self._run(plan, sites, every_row)
        sites.record(Site.STATES, take_rows(buffer, plan.rows))
        if sites.records(Site.GATES):
            sites.record(Site.GATES, self._gates_by_position(plan, buffer))
        return take_rows(buffer, wanted)

    def _run(self, plan: ForestPlan, sites: Sites, wanted: Ints) -> AnyTensor:
        if sites.hooks:
            return self.run_edited(plan, sites, wanted, self._compose)
        op = self.op
        if isinstance(op, RuleCell) and self.is_deterministic and self.schedule != "sequential":
            return fused.run(plan.schedule, self.table(plan), op.rule, op.weight, op.bias, wanted)
        return executor.run(plan.schedule, self.table(plan), self._compose, wanted)

    def _compose(self, left: AnyTensor, right: AnyTensor) -> AnyTensor:
        if self.built_in:
            return self.op(left, right)
        with user_code.blaming("Cell"):
            return self.op(left, right)

    def run_edited(
        self, plan: ForestPlan, sites: Sites, wanted: Ints, op: executor.Cell
    ) -> AnyTensor:
        """Run the cell, and edit each state as it is made, before its parent reads it."""
        schedule = plan.schedule
        leaf_count = len(schedule.words)
        position_of_row = np.full(leaf_count + len(schedule.children), -1)
        position_of_row[plan.rows] = np.arange(len(plan.rows))
        # The buffer fills in order: the leaves, then the rows of each call.
        positions = iter(np.split(position_of_row, leaf_count + np.array(schedule.bounds)))
        leaves = take_rows(self.table(plan), schedule.words)
        leaves = sites.edit(Site.STATES, 0, leaves, next(positions))

        def cell(left: AnyTensor, right: AnyTensor) -> AnyTensor:
            return sites.edit(Site.STATES, 0, op(left, right), next(positions))

        return executor.run(schedule.with_separate_leaves(), leaves, cell, wanted)

    def _gates_by_position(self, plan: ForestPlan, buffer: AnyTensor) -> dict[str, np.ndarray]:
        schedule = plan.schedule
        if not schedule.calls:
            return {}
        leaf_count = len(schedule.words)
        left_rows, right_rows = schedule.children.T
        gates = self.gates(take_rows(buffer, left_rows), take_rows(buffer, right_rows))
        by_position = {}
        for name, gate in gates.items():
            at_inner_rows = backends.to_numpy(gate).reshape(len(left_rows), -1)
            at_every_row = np.pad(at_inner_rows, ((leaf_count, 0), (0, 0)))  # zeros at the leaves
            by_position[name] = at_every_row[plan.rows]
        return by_position
