"""Two sides, or two models, that are played together."""

from typing import NamedTuple

import numpy as np

from engine.inference.trace import Side
from engine.trees.forest import Ints

_MOST_COMPARED = 40  # nodes of a side


def clocks(first: Side, second: Side) -> Ints:
    """(2, ticks + 1): how many steps each has done at each tick of one playhead.

    Two models read one input token by token, and one that needs fewer steps for a token waits.
    Two inputs start together, and the shorter waits at its end.
    """
    if first.index == second.index:
        tokens = len(first.question.sides[first.index])
        counts = np.array([np.bincount(side.written, minlength=tokens) for side in (first, second)])
    else:
        counts = np.array([[len(first)], [len(second)]])
    ticks = counts.max(0)  # (tokens,): each takes as long as the slower of the two needs
    first_tick = np.cumsum(ticks) - ticks  # (tokens,)
    token_of_tick = np.repeat(np.arange(len(ticks)), ticks)  # (ticks,)
    tick_in_token = np.arange(ticks.sum()) - first_tick[token_of_tick]
    is_moving = tick_in_token < counts[:, token_of_tick]  # (2, ticks)
    return np.pad(is_moving.cumsum(1), ((0, 0), (1, 0)))  # both start at 0 steps


class Meeting(NamedTuple):
    """How near the last states of two sides are, beside a control."""

    distance: float
    usual_distance: float | None  # the mean between a whole part of one and of the other


def meeting(first: Side, second: Side) -> Meeting:
    def last_whole_states(side: Side) -> np.ndarray:
        latest = range(max(0, len(side) - 4 * _MOST_COMPARED), len(side) - 1)
        wholes = [position for position in latest if side.is_whole(position)]
        return side.states[-1, [*wholes[-_MOST_COMPARED:], len(side) - 1]]

    a, b = last_whole_states(first), last_whole_states(second)
    distances = np.array([np.linalg.norm(b - state, axis=1) for state in a])  # (of a, of b)
    of_roots = float(distances[-1, -1])
    of_parts = distances.ravel()[:-1]  # every other pair
    return Meeting(of_roots, float(of_parts.mean()) if len(of_parts) else None)
