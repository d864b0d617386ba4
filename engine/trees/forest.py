"""A batch of trees, read from bracketed ids all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
REDUCE = -1


@dataclass(frozen=True)
class Forest:
    """Trees end to end, in post-order. An inner node's right child is the node before it."""

    words: Ints  # (nodes,): each leaf's id, and -1 at inner nodes
    left: Ints  # (nodes,): each inner node's left child, and -1 at leaves
    roots: Ints  # (trees,)

    @property
    def positions(self) -> Ints:
        """Return each node's index within its own tree."""
        sizes = np.diff(self.roots, prepend=-1)  # (trees,)
        first_nodes = self.roots + 1 - sizes
        return np.arange(len(self.words)) - np.repeat(first_nodes, sizes)


def stable_order(values: Ints) -> Ints:
    """Return the indexes that sort these values, none negative. Equal ones keep their order."""
    if values.max(initial=0) < 2**16:  # numpy sorts 16-bit keys in linear time
        return np.argsort(values.astype(np.uint16), kind="stable")
    return np.argsort(values, kind="stable")


def inverse_permutation(order: Ints) -> Ints:
    """Find where each index stands in `order`."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _previous_equal(values: Ints) -> Ints:
    """For each entry, find the index of the last earlier one with its value (arbitrary if none)."""
    order = stable_order(values)  # which puts equal values side by side
    previous = np.empty_like(order)
    previous[order[0]] = 0
    previous[order[1:]] = order[:-1]
    return previous


def _stack_sizes(is_shift: Mask, is_reduce: Mask) -> Ints:
    """Find the stack's size after each step. A shift adds one, and a reduce takes one away."""
    return np.cumsum(is_shift.astype(np.int64) - is_reduce)


def read_forest(ids: Ints, lengths: Sequence[int] | Ints, parens: Sequence[int] = (0, 1)) -> Forest:
    """Read a forest from well-formed sequences of bracketed ids, laid end to end."""
    open_id, close_id = parens
    # Without its opening brackets, a sequence is its tree in post-order.
    is_node = ids != open_id  # (tokens,)
    words = ids[is_node].astype(np.int64)  # (nodes,)
    is_inner = words == close_id
    words[is_inner] = -1

    # A reduce leaves its result in the stack slot that its left child held.
    slots = _stack_sizes(~is_inner, is_inner)
    left = np.where(is_inner, _previous_equal(slots), -1)

    node_of_token = np.cumsum(is_node) - 1
    last_tokens = np.cumsum(lengths) - 1  # (trees,)
    return Forest(words, left, roots=node_of_token[last_tokens])


def from_moves(moves: Sequence[int], leaves: Ints) -> Forest:
    """Read the moves of a parser: an id for each shift, or `REDUCE`. `leaves` is for each tree."""
    return read_forest(np.array(moves), 2 * leaves - 1, parens=(REDUCE - 1, REDUCE))


def chains(ids: Ints, lengths: Ints, start: int) -> Forest:
    """Turn sequences into left-leaning trees: the word `start`, then a leaf and a reduce per id."""
    sizes = 2 * lengths + 1
    roots = np.cumsum(sizes) - 1
    # Before a token's leaf come two nodes for each earlier token, and every start word so far.
    start_words_so_far = np.repeat(np.arange(len(sizes)) + 1, lengths)
    leaves = 2 * np.arange(len(ids)) + start_words_so_far
    words = np.full(sizes.sum(), -1)
    words[roots + 1 - sizes] = start
    words[leaves] = ids
    left = np.full(sizes.sum(), -1)
    left[leaves + 1] = leaves - 1  # a reduce joins the state so far to the token
    return Forest(words, left, roots)


def _well_formed(ids: Ints, lengths: Ints, parens: Sequence[int]) -> bool:
    """Is each sequence one binary tree? This check is quick, but cannot say what is wrong."""
    if not lengths.all():
        return False
    is_open = ids == parens[0]
    is_close = ids == parens[1]
    is_bracket = is_open | is_close
    last_tokens = np.cumsum(lengths) - 1

    # The brackets of each sequence balance.
    depths = np.cumsum(is_open.astype(np.int64) - is_close)  # after each token
    if depths.min() < 0 or depths[last_tokens].any():
        return False

    # Each sequence leaves one more vector on the stack.
    stack_sizes = _stack_sizes(~is_bracket, is_close)
    if (stack_sizes[last_tokens] != np.arange(1, len(lengths) + 1)).any():
        return False

    # So does each pair of brackets. A closing one's partner is the last bracket at its level.
    brackets = np.flatnonzero(is_bracket)
    if len(brackets) == 0:
        return True
    closes = is_close[brackets]  # (brackets,)
    levels = depths[brackets] + closes  # the depth just inside each bracket
    partners = brackets[_previous_equal(levels)]
    growth = stack_sizes[brackets] - stack_sizes[partners]
    return bool((growth[closes] == 1).all())


class _Fault(NamedTuple):
    position: int
    reason: str


@dataclass
class _Group:
    """A bracket that is still open, or the column as a whole."""

    position: int
    items: int = 0


def _first_fault(
    column: list[int], vocabulary_size: float, padding: int | None, parens: Sequence[int]
) -> _Fault | None:
    """Check a column slowly, token by token, to say what is wrong with it."""
    open_id, close_id = parens
    whole = _Group(position=0)
    groups = [whole]
    for position, token in enumerate(column):
        if token == padding:
            continue
        group = groups[-1]
        if token == close_id:
            if group is whole:
                return _Fault(position, "this closing bracket has no opening one")
            if group.items != 2:
                return _Fault(
                    position, f"a bracket must hold two items, but this one holds {group.items}"
                )
            groups.pop()
            continue
        if token != open_id and not 0 <= token < vocabulary_size:
            return _Fault(position, f"id {token} is outside 0 to {vocabulary_size - 1}")
        group.items += 1
        if whole.items > 1:
            return _Fault(position, "a second tree starts here; join the two with brackets")
        if group.items > 2:
            return _Fault(position, "a bracket must hold two items, and this is a third")
        if token == open_id:
            groups.append(_Group(position))
    if groups[-1] is not whole:
        return _Fault(groups[-1].position, "this bracket is never closed")
    if whole.items == 0:
        return _Fault(0, "the column is empty")
    return None


def read_padded(
    padded: Ints, vocabulary_size: float, padding: int | None, parens: Sequence[int]
) -> Forest:
    """Check a (time, batch) matrix of bracketed ids, and read its forest. Errors count from 0."""
    columns = np.ascontiguousarray(padded.T, np.int64)  # (batch, time)
    is_token = columns != padding
    ids = columns[is_token]  # (tokens,): the columns end to end
    lengths = np.count_nonzero(is_token, axis=1)  # (batch,)

    words = ids[(ids != parens[0]) & (ids != parens[1])]
    has_unknown_word = ((words < 0) | (words >= vocabulary_size)).any()
    if has_unknown_word or not _well_formed(ids, lengths, parens):
        for number, column in enumerate(columns.tolist()):
            fault = _first_fault(column, vocabulary_size, padding, parens)
            if fault is not None:
                raise InputError(f"column {number}, position {fault.position}: {fault.reason}")
    return read_forest(ids, lengths, parens)


def node_places(padded: Ints, padding: int | None, parens: Sequence[int]) -> Ints:
    """Find where each node of `read_padded`'s forest is in `padded.ravel()`."""
    is_node = (padded != padding) & (padded != parens[0])  # (time, batch)
    columns, times = np.nonzero(is_node.T)  # column by column, as the forest has them
    return times * padded.shape[1] + columns
