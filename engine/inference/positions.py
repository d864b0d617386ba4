"""What each position of a side stands for in the typed text.

A model reads some of the tokens that it is given, and has a state for each. One that finds its own
tree shifts every token that it reads, brackets too, and has another state for each of its reduces.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from engine.inference.edits import Edits
from engine.inference.model import Model
from engine.inference.parses import found_trees, twins
from engine.models.batch import CLOSE_ID
from engine.models.encoder import Capability
from engine.tasks.base import Question, Task
from engine.tasks.tree_reading import has_tree
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN, Tree


class Positions(NamedTuple):
    """Each part but `parse` has an entry for each position."""

    tokens: tuple[str, ...]
    ids: Ints
    nodes: Ints  # the smallest node of the typed parse that holds it; in running text, itself
    completes: np.ndarray  # is it the end of that node, and of nothing smaller?
    written: Ints  # the last of the tree's bracketed tokens that has been reached by then
    parse: Tree | None  # the tree that the model found, or else the typed one


def is_guess(task: Task, question: Question, index: int) -> bool:
    """Say whether a side's parse is a guess: a parser's, or the chain that bare words are given."""
    if question.decisions and question.decisions[index] is not None:
        return True
    if not question.trees or task.notation.is_parse(question.trees[index]):
        return False
    return not (question.texts and has_tree(question.texts[index]))


def find_positions(model: Model, question: Question, index: int, edits: Edits) -> Positions:
    side = question.sides[index]
    given = model.vocabulary.tokens(side)
    typed = question.trees[index] if question.trees else None
    batch = model.vocabulary.encode([side])
    read = np.flatnonzero(model.network.encoder.reads(batch.ids))
    tokens = tuple(given[token] for token in read.tolist())
    ids = batch.ids[read]
    if typed is None:
        return Positions(tokens, ids, read, np.zeros(len(read), bool), read, None)
    if question.pieces:
        nodes = np.array(question.pieces[index].nodes)
        return Positions(
            tokens, ids, nodes, ~np.array(question.pieces[index].is_special), read, typed
        )
    if model.config.reads_as_written:
        nodes, completes, read = _as_written(tokens, typed, model.task.notation.punctuation)
    else:
        nodes = np.array(typed.token_nodes)[read]
        completes = np.array(tokens) != OPEN
    if Capability.FOUND_TREE not in model.offers:
        return Positions(tokens, ids, nodes, completes, read, typed)

    # The model finds its own tree, and has a position for each node of that.
    (found,) = found_trees(model, [side], edits)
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


def _as_written(
    tokens: Sequence[str], tree: Tree, punctuation: Collection[str]
) -> tuple[Ints, np.ndarray, Ints]:
    """Return `nodes`, `completes` and `written` for the tree's words and any punctuation.

    A typed bracket stands for what it encloses, and a comma for the call that it is in.
    """
    leaves = [node for node in range(len(tree)) if tree.is_leaf(node)]
    nodes: list[int] = []
    latest: list[int] = []  # for each token: the last word so far, or the first if there is none
    opened: list[tuple[int, int]] = []  # each open bracket's position, and the leaf after it
    words = 0
    for position, token in enumerate(tokens):
        if token not in punctuation:
            nodes.append(leaves[words])
            words += 1
        elif token == OPEN:
            opened.append((position, leaves[words]))
            nodes.append(-1)  # until its partner comes
        elif token == CLOSE:
            partner, first = opened.pop()
            nodes[partner] = _holder(tree, first, leaves[words - 1])
            nodes.append(nodes[partner])
        else:
            nodes.append(_holder(tree, leaves[words - 1], leaves[words]))
        latest.append(leaves[max(words - 1, 0)])
    completes = [
        token not in punctuation or (token == CLOSE and not tree.is_leaf(node))
        for token, node in zip(tokens, nodes, strict=True)
    ]
    written = [tree.token_spans[leaf][0] for leaf in latest]
    return np.array(nodes), np.array(completes), np.array(written)


def _holder(tree: Tree, earlier: int, later: int) -> int:
    """Return the lowest node that has both of these in its subtree."""
    while tree.first[later] > earlier:
        later = tree.parents[later]
    return later


def _smallest_holders(found: Tree, typed: Tree, of_leaves: Ints) -> Ints:
    """Find, for each found node, the lowest typed node that has all of its tokens."""
    leaves = iter(of_leaves.tolist())
    holders: list[int] = []
    for node in range(len(found)):
        if found.is_leaf(node):
            holders.append(next(leaves))
            continue
        holders.append(_holder(typed, *sorted(holders[child] for child in found.children(node))))
    return np.array(holders)
