"""What each position of a side stands for in the typed text.

A model reads some of the written tokens, and has a state for each. One that finds its own tree
shifts every token that it reads, brackets too, and has another state for each of its reduces.
"""

from typing import NamedTuple

import numpy as np

from engine.data.batch import CLOSE_ID, Batch
from engine.models.encoder import Encoder, Offer
from engine.models.recursive import RecursiveEncoder
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN, Tree

_BRACKETS_AS_WORDS = {OPEN: "-LRB-", CLOSE: "-RRB-"}  # as the Penn Treebank writes them


class Positions(NamedTuple):
    """Each part but `parse` has an entry for each position."""

    tokens: tuple[str, ...]
    ids: Ints
    nodes: Ints  # the smallest node of the typed parse that holds it; in running text, itself
    completes: np.ndarray  # is it the end of that node, and of nothing smaller?
    parse: Tree | None  # the tree that the model found, or else the typed one


def find_positions(
    encoder: Encoder, written: tuple[str, ...], batch: Batch, typed: Tree | None
) -> Positions:
    """`batch` holds the `written` tokens alone."""
    is_read = encoder.reads(batch.ids)
    read = np.flatnonzero(is_read)
    tokens = tuple(written[token] for token in read.tolist())
    ids = batch.ids[read]
    if typed is None:
        return Positions(tokens, ids, read, np.zeros(len(read), bool), None)
    nodes = np.array(typed.token_nodes)[read]
    if Offer.OWN_TREE not in encoder.offers:
        return Positions(tokens, ids, nodes, np.array(tokens) != OPEN, typed)

    assert isinstance(encoder, RecursiveEncoder)
    is_leaf = encoder.forest(batch).words >= 0
    leaves = iter(tokens)
    words = [next(leaves) if leaf else None for leaf in is_leaf]
    found = Tree(tuple(word and _BRACKETS_AS_WORDS.get(word, word) for word in words))
    found_ids = np.full(len(found), CLOSE_ID)  # a reduce is written as a closing bracket
    found_ids[is_leaf] = ids
    holders = _smallest_holders(found, typed, nodes)
    # A found node is the typed one that holds it if the two have equally many tokens.
    read_before = np.cumsum([0, *is_read])
    starts, stops = np.array(typed.token_spans)[holders].T
    leaf_counts = (np.arange(len(found)) - found.first) // 2 + 1
    completes = leaf_counts == read_before[stops] - read_before[starts]
    return Positions(tuple(word or CLOSE for word in words), found_ids, holders, completes, found)


def _smallest_holders(found: Tree, typed: Tree, of_leaves: Ints) -> Ints:
    """For each found node, the lowest typed node that has all of its tokens."""
    leaves = iter(of_leaves.tolist())
    holders: list[int] = []
    for node in range(len(found)):
        if found.is_leaf(node):
            holders.append(next(leaves))
            continue
        earlier, holder = sorted(holders[child] for child in found.children(node))
        while typed.first[holder] > earlier:
            holder = typed.parents[holder]
        holders.append(holder)
    return np.array(holders)
