"""Planning: which nodes of a forest share each call of the cell."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from engine.errors import InputError
from engine.trees.forest import Forest, Ints

SCHEDULES = ("sequential", "stack", "level")


@dataclass(frozen=True)
class Schedule:
    """Rows of one buffer of vectors: first the leaves, then each call's results side by side."""

    words: Ints  # the word of each leaf row
    children: Ints  # (inner rows, 2): the rows that each is made from
    bounds: list[int]  # call k fills inner rows bounds[k] to bounds[k + 1]
    rows: Ints  # the row of each node of the forest
    roots: Ints  # the row of each tree

    @property
    def calls(self) -> list[tuple[int, int]]:
        return list(itertools.pairwise(self.bounds))

    def with_own_leaves(self) -> "Schedule":
        """For a table that holds one row a leaf, not one a word."""
        return replace(self, words=np.arange(len(self.words)))


def check_schedule(name: str) -> None:
    if name not in SCHEDULES:
        raise InputError(f"unknown schedule {name!r}; choose from {', '.join(SCHEDULES)}")


def _heights(forest: Forest, inner: Ints) -> Ints:
    heights = [0] * len(forest.words)
    for node, left in zip(inner.tolist(), forest.left[inner].tolist(), strict=True):
        a, b = heights[left], heights[node - 1]
        heights[node] = (a if a > b else b) + 1
    return np.array(heights)


def _shared_heights(forest: Forest, inner: Ints) -> tuple[Ints, Ints]:
    """Each node's twin, one node that stands for all equal subtrees; and the twins' heights."""
    count = len(forest.words)
    of_word = np.zeros(forest.words.max() + 2, np.int64)
    of_word[forest.words] = np.arange(count)
    twin, heights = of_word[forest.words].tolist(), [0] * count
    remember = dict[int, int]().setdefault
    for node, left in zip(inner.tolist(), forest.left[inner].tolist(), strict=True):
        a, b = twin[left], twin[node - 1]
        twin[node] = first = remember(a * count + b, node)
        if first == node:
            a, b = heights[a], heights[b]
            heights[node] = (a if a > b else b) + 1
    return np.fromiter(twin, np.int64, count), np.fromiter(heights, np.int64, count)


def plan(forest: Forest, name: str = "level", share: bool = False) -> Schedule:
    """`share` lets "level" compute equal subtrees once, which needs a deterministic cell."""
    check_schedule(name)
    nodes, is_inner = np.arange(len(forest.words)), forest.words < 0
    twins = nodes
    if name != "level":  # in lock step, every tree makes its n-th node at time n
        times = forest.positions if name == "stack" else nodes
    elif share:
        twins, times = _shared_heights(forest, nodes[is_inner])
    else:
        times = _heights(forest, nodes[is_inner])
    leaves = nodes[(twins == nodes) & ~is_inner]
    inner = nodes[(twins == nodes) & is_inner]
    inner = inner[np.argsort(times[inner], kind="stable")]
    rows = np.empty_like(nodes)
    rows[np.concatenate([leaves, inner])] = np.arange(len(leaves) + len(inner))
    rows = rows[twins]
    starts = np.flatnonzero(np.diff(times[inner], prepend=-1))
    children = np.stack([rows[forest.left[inner]], rows[inner - 1]], 1)
    bounds = [*starts.tolist(), len(inner)]
    return Schedule(forest.words[leaves], children, bounds, rows, rows[forest.roots])
