"""What each position of a side stands for in the typed text.

A model reads some of the written tokens, and has a state for each. One that finds its own tree
shifts every token that it reads, brackets too, and has another state for each of its reduces.
"""

from typing import NamedTuple

import numpy as np

from engine.data.batch import CLOSE_ID
from engine.inference.parses import found_trees, twins
from engine.inference.trained import Trained
from engine.models.encoder import Offer
from engine.tasks.base import Question
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN, Tree


class Positions(NamedTuple):
    """Each part but `parse` has an entry for each position."""

    tokens: tuple[str, ...]
    ids: Ints
    nodes: Ints  # the smallest node of the typed parse that holds it; in running text, itself
    completes: np.ndarray  # is it the end of that node, and of nothing smaller?
    written: Ints  # the last of the written tokens that has been read by then
    parse: Tree | None  # the tree that the model found, or else the typed one


def find_positions(model: Trained, question: Question, index: int) -> Positions:
    written = tuple(question.sides[index])
    typed = question.trees[index] if question.trees else None
    batch = model.vocabulary.encode([written])
    is_read = model.network.encoder.reads(batch.ids)
    read = np.flatnonzero(is_read)
    tokens = tuple(written[token] for token in read.tolist())
    ids = batch.ids[read]
    if typed is None:
        return Positions(tokens, ids, read, np.zeros(len(read), bool), read, None)
    if question.pieces:
        nodes = np.array(question.pieces.nodes)
        return Positions(tokens, ids, nodes, ~np.array(question.pieces.is_special), read, typed)
    nodes = np.array(typed.token_nodes)[read]
    if Offer.OWN_TREE not in model.offers:
        return Positions(tokens, ids, nodes, np.array(tokens) != OPEN, read, typed)

    # The model finds its own tree, and has a position for each node of that.
    (found,) = found_trees(model, [written])
    is_leaf = np.array([word is not None for word in found.words])
    leaves = iter(tokens)
    found_tokens = tuple(next(leaves) if leaf else CLOSE for leaf in is_leaf)
    found_ids = np.full(len(found), CLOSE_ID)  # a reduce is written as a closing bracket
    found_ids[is_leaf] = ids
    holders = _smallest_holders(found, typed, nodes)
    completes = np.zeros(len(found), bool)
    for node, typed_node in twins(model, found, typed).items():
        holders[node] = typed_node
        completes[node] = True
    last_leaf = np.cumsum(is_leaf) - 1  # (found nodes,): the latest to have been shifted
    last_read = read[last_leaf]
    return Positions(found_tokens, found_ids, holders, completes, last_read, found)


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
