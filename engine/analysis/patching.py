"""Which states carry the effect of a changed word (activation patching).

The model runs on the input and on the changed input. Then one state at a time is taken from the
changed run into the first, to see how much of the change in the answer it brings along.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.analysis.changes import Outcome, word_nodes, words_of
from engine.analysis.reruns import Reruns
from engine.autograd import Tensor
from engine.inference.trace import Side, Trace
from engine.models.encoder import Encoder
from engine.models.sites import Hook, Site
from engine.trees.forest import Ints

_MOST_TOKENS = 40_000  # in all the patched runs
_LEAST_SHIFT = 0.05  # in log-odds; a share of less would be mostly noise


@dataclass(frozen=True)
class Row:
    """A layer of states, one part of each state in a layer, or the counters."""

    name: str
    layer: int
    units: slice
    site: Site = Site.STATES

    def values(self, side: Side) -> np.ndarray:
        """(positions, width): all that this row's site and layer hold."""
        counters = side.counters if self.site == Site.COUNTERS else None
        return side.states[self.layer] if counters is None else counters


@dataclass(frozen=True, eq=False)
class Flow:
    """How far each state, when patched alone, moves the answer as the whole change does."""

    side: Side
    outcome: Outcome
    position: int  # of the changed word
    rows: list[Row]
    effects: np.ndarray  # (rows, positions): as `outcome.shift`; NaN outside a sample

    @property
    def shares(self) -> np.ndarray | None:
        """Of the whole change's effect; None if that is next to nothing."""
        shift = self.outcome.shift
        return self.effects / shift if abs(shift) >= _LEAST_SHIFT else None

    @property
    def measured_positions(self) -> int:
        return int(np.isfinite(self.effects).all(0).sum())


def _rows(encoder: Encoder) -> list[Row]:
    whole = slice(None)
    if encoder.state_layers > 1:
        layers = range(encoder.state_layers)
        rows = [Row(f"layer {layer}" if layer else "input", layer, whole) for layer in layers]
        return [Row("counters", 0, whole, Site.COUNTERS), *rows] if encoder.has_counters else rows
    rows = [Row("state", 0, whole)]
    if len(encoder.state_parts) > 1:
        size = encoder.width // len(encoder.state_parts)
        for number, name in enumerate(encoder.state_parts):
            rows.append(Row(f"its {name}", 0, slice(number * size, (number + 1) * size)))
    return rows


def _sample(differs: np.ndarray, word: int) -> np.ndarray:
    """(positions,): which to patch. Of too many: the word, the last, and others evenly spaced."""
    rows, length = differs.shape
    reached = np.flatnonzero(differs.any(0))
    most = max(2, _MOST_TOKENS // (rows * length))
    stride = max(1, math.ceil(len(reached) / most))
    is_chosen = np.zeros(length, bool)
    is_chosen[reached[::stride]] = True
    is_chosen[[word, -1]] = True
    return is_chosen


def _patch_each_copy(
    row: Row, length: int, targets: Ints, values: np.ndarray, copies: Ints
) -> Hook:
    """Copy n of the side gets `values[n]` at the position `targets[n]`."""

    def patch(states: Tensor, positions: Ints) -> Tensor:
        copy = copies[positions // length]  # shaped as positions, which run on from copy to copy
        is_target = (positions >= 0) & (positions % length == targets[copy])
        patched = states.numpy().copy()
        patched[is_target] = values[copy[is_target]]
        return Tensor(patched)

    return Hook(row.site, row.layer, patch)


def trace_flow(reruns: Reruns, outcome: Outcome) -> Flow:
    trace = reruns.trace
    index = outcome.change.side
    side = trace.sides[index]
    donor = Trace(trace.model, outcome.question, trace.edits).sides[index]
    words = words_of(trace.question, index)
    node = word_nodes(trace.question, index)[outcome.change.word]
    at_node = np.flatnonzero(side.nodes == node).tolist()  # with any brackets typed round the word
    word = next(at for at in at_node if side.tokens[at] == words[outcome.change.word])
    rows = _rows(trace.model.network.encoder)

    # To replace a state by an equal one can change nothing, so only the others are run.
    differs = np.stack(
        [(row.values(donor) != row.values(side))[:, row.units].any(1) for row in rows]
    )
    is_chosen = _sample(differs, word)
    effects = np.where(differs & ~is_chosen, np.nan, 0.0)
    for number, row in enumerate(rows):
        targets = np.flatnonzero(differs[number] & is_chosen)
        if len(targets) == 0:
            continue
        values = row.values(side)[targets]  # a copy
        values[:, row.units] = row.values(donor)[targets][:, row.units]
        hook_for = partial(_patch_each_copy, row, len(side), targets, values)
        vectors = reruns.copies(index, len(targets), hook_for)
        moved = reruns.logits({index: vectors}) - reruns.own_logits  # (targets, classes)
        effects[number, targets] = moved[:, outcome.towards] - moved[:, outcome.away]
    return Flow(side, outcome, word, rows, effects)
