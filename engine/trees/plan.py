"""All that `Recursive` works out from a batch's ids alone. It is plain data, so it pickles."""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal, NamedTuple

import numpy as np
import torch

from engine.trees import schedule as scheduling
from engine.trees.executor import Routes, find_routes
from engine.trees.forest import Forest, Ints, node_places, read_padded
from engine.trees.indexes import Indexes
from engine.trees.layout import Layout, lay_out

_NONE = np.zeros(0, np.int64)


class PlanOptions(NamedTuple):
    """All that a plan depends on, besides the ids."""

    vocabulary_size: float
    padding: int | None
    parens: tuple[int, ...]
    schedule: str
    share: bool
    is_fused: bool
    leaves: Literal["rows", "called", "given"]  # of the embedding, by calling it, or by the caller
    return_nodes: bool


@dataclass(frozen=True, eq=False, repr=False)  # no tuple, which a `DataLoader` would take apart
class Plan:
    """What `Recursive.plan` returns, and `Recursive` takes in place of the ids."""

    ids: Ints  # (time, batch)
    options: PlanOptions
    schedule: scheduling.Schedule
    wanted: Ints  # rows of the schedule: the roots, and then any nodes
    routes: Layout | Routes  # for `fused`, or for `executor`
    words: Indexes  # to call the embedding with
    places: Indexes  # of the nodes, in `ids.ravel()`

    def pin_memory(self) -> "Plan":
        """Return a copy that a GPU can fetch while it works. A `DataLoader` calls this."""
        routes = self.routes._replace(indexes=_pinned(self.routes.indexes))
        return replace(self, routes=routes, words=_pinned(self.words), places=_pinned(self.places))

    def __repr__(self) -> str:
        return f"<Plan for {self.ids.shape[1]} trees, in {len(self.schedule.calls)} calls>"


def _pinned(indexes: Indexes) -> Indexes:
    return indexes._replace(values=torch.as_tensor(indexes.values).pin_memory())


def make_plan(ids: Ints, options: PlanOptions) -> Plan:
    has_leaves = options.leaves == "given"  # then the embedding is not read, and any id will do
    reading = options.padding, options.parens
    forest = Forest(_NONE, _NONE, _NONE)
    if ids.shape[1]:
        forest = read_padded(ids, inf if has_leaves else options.vocabulary_size, *reading)
    places = node_places(ids, *reading) if has_leaves or options.return_nodes else _NONE
    if has_leaves:  # each leaf is a word of its own
        forest = replace(forest, words=np.where(forest.words < 0, -1, places))
    schedule = scheduling.plan(forest, options.schedule, options.share and not has_leaves)

    words = _NONE
    if options.leaves == "called":
        words, schedule = schedule.words, schedule.with_separate_leaves()
    wanted = schedule.roots
    if options.return_nodes:
        wanted = np.concatenate([wanted, schedule.rows])
    routes = lay_out(schedule, wanted) if options.is_fused else find_routes(schedule, wanted)
    return Plan(
        ids.copy(), options, schedule, wanted, routes, Indexes.of([words]), Indexes.of([places])
    )
