"""A batch of trees, read from bracketed ids all at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Forest:
    """Trees end to end, in post-order. An inner node's right child is the node before it."""

    words: Ints  # -1 at inner nodes
    left: Ints  # -1 at leaves
    roots: Ints

    @property
    def positions(self) -> Ints:
        """Each node's index within its own tree."""
        sizes = np.diff(self.roots, prepend=-1)
        return np.arange(len(self.words)) - np.repeat(self.roots + 1 - sizes, sizes)


def _previous_equal(values: Ints) -> Ints:
    """For each entry, the index of the last earlier one with its value (arbitrary if none)."""
    # numpy sorts 16-bit keys in linear time.
    narrow = values.astype(np.uint16) if values.max() < 2**16 else values
    order = np.argsort(narrow, kind="stable")
    previous = np.empty_like(order)
    previous[order[0]], previous[order[1:]] = 0, order[:-1]
    return previous


def read_forest(ids: Ints, lengths: Sequence[int] | Ints, parens: Sequence[int] = (0, 1)) -> Forest:
    """From well-formed sequences laid end to end."""
    kept = ids != parens[0]
    words = ids[kept].astype(np.int64)
    inner = words == parens[1]
    words[inner] = -1
    # A reduce leaves its result in the stack slot that its left child held.
    slots = np.cumsum(1 - 2 * inner)
    left = np.where(inner, _previous_equal(slots), -1)
    return Forest(words, left, np.cumsum(kept)[np.cumsum(lengths) - 1] - 1)


def _well_formed(ids: Ints, lengths: Ints, parens: Sequence[int]) -> bool:
    if not lengths.all():
        return False
    opens, closes = ids == parens[0], ids == parens[1]
    depth = np.cumsum(opens.astype(np.int64) - closes)
    stack = np.cumsum(1 - opens - 2 * closes)
    ends = np.cumsum(lengths) - 1
    if depth.min() < 0 or depth[ends].any() or (stack[ends] != np.arange(len(ends)) + 1).any():
        return False
    brackets = np.flatnonzero(opens | closes)
    if not len(brackets):
        return True
    partners = brackets[_previous_equal((depth + closes)[brackets])]
    return bool((stack[brackets] == stack[partners] + 1)[closes[brackets]].all())


def _first_fault(
    column: list[int], vocabulary_size: int, padding: int | None, parens: Sequence[int]
) -> tuple[int, str] | None:
    groups = [[0, 0]]  # for each open bracket: its position and how many items it holds so far
    for position, token in enumerate(column):
        if token == padding:
            continue
        if token == parens[1]:
            if len(groups) == 1:
                return position, "this closing bracket has no opening one"
            if (items := groups.pop()[1]) != 2:
                return position, f"a bracket must hold two items, but this one holds {items}"
            continue
        if token != parens[0] and not 0 <= token < vocabulary_size:
            return position, f"id {token} is outside 0 to {vocabulary_size - 1}"
        groups[-1][1] += 1
        if groups[0][1] > 1:
            return position, "a second tree starts here; join the two with brackets"
        if groups[-1][1] > 2:
            return position, "a bracket must hold two items, and this is a third"
        if token == parens[0]:
            groups.append([position, 0])
    if len(groups) > 1:
        return groups[-1][0], "this bracket is never closed"
    return None if groups[0][1] else (0, "the column is empty")


def read_padded(
    padded: Ints, vocabulary_size: int, padding: int | None, parens: Sequence[int]
) -> Forest:
    """From a (time, batch) matrix of anyone's making. Errors count from 0, as indexes do."""
    columns = np.ascontiguousarray(padded.T, np.int64)
    present = columns != padding
    ids, lengths = columns[present], np.count_nonzero(present, axis=1)
    words = ids[(ids != parens[0]) & (ids != parens[1])]
    if ((words < 0) | (words >= vocabulary_size)).any() or not _well_formed(ids, lengths, parens):
        for number, column in enumerate(columns.tolist()):
            if fault := _first_fault(column, vocabulary_size, padding, parens):
                raise InputError(f"column {number}, position {fault[0]}: {fault[1]}")
    return read_forest(ids, lengths, parens)
