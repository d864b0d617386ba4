"""The trees of a model that finds its own."""

from collections.abc import Sequence

import numpy as np

from engine.data.examples import Example
from engine.data.sentences import words_only
from engine.inference.trained import Trained
from engine.models.recursive import RecursiveEncoder
from engine.trees import spans
from engine.trees.tree import CLOSE, OPEN, Tree

# A model may shift brackets like any other word. They are spelt as in the Penn Treebank.
BRACKET_LEAVES = {OPEN: "-LRB-", CLOSE: "-RRB-"}
_AT_ONCE = 1000
_SENTENCES_AT_ONCE = 200


def found_trees(model: Trained, sides: Sequence[Sequence[str]]) -> list[Tree]:
    """Each has a leaf for every token that the model reads."""
    encoder = model.network.encoder
    assert isinstance(encoder, RecursiveEncoder)
    batch = model.vocabulary.encode(sides)
    tokens = [BRACKET_LEAVES.get(token, token) for side in sides for token in side]
    leaves = (tokens[index] for index in np.flatnonzero(encoder.reads(batch.ids)).tolist())
    forest = encoder.forest(batch)
    words = [next(leaves) if is_leaf else None for is_leaf in (forest.words >= 0).tolist()]
    stops = (forest.roots + 1).tolist()
    return [Tree(tuple(words[start:stop])) for start, stop in zip([0, *stops], stops, strict=False)]


def _bracket_leaves(model: Trained) -> set[str]:
    """In a treebank, these spellings are ordinary words."""
    return set(BRACKET_LEAVES.values()) if model.task.types_brackets else set()


def written(model: Trained, tree: Tree) -> str:
    """In brackets, and so without the leaves that were brackets."""
    return str(spans.without_leaves(tree, _bracket_leaves(model)))


def agreement(model: Trained, found: Tree, true: Tree) -> spans.Agreement:
    notation = model.task.notation
    if not notation.is_parse(true):
        return spans.Agreement([], [], [])
    return spans.compare(found, true, notation.is_whole, _bracket_leaves(model))


def twins(model: Trained, found: Tree, true: Tree) -> dict[int, int]:
    """Each found node that has the same words as a true node, with that node.

    Of several that differ only in brackets the last counts, as it is the one that is passed on.
    """
    true_node = {span: node for node, span in enumerate(spans.word_spans(true))}
    found_spans = spans.word_spans(found, _bracket_leaves(model))
    last_node = {span: node for node, span in enumerate(found_spans)}
    return {node: true_node[span] for span, node in last_node.items() if span in true_node}


def with_own_trees(
    model: Trained, examples: Sequence[Example]
) -> tuple[list[Example], float | None]:
    """The examples as the model's parser reads their bare words, and its span F1 on their trees.

    A single word and the whole sentence are not counted. The F1 is None if there are no trees.
    """
    given = [Tree.from_tokens(side) for example in examples for side in example.sides]
    own: list[Tree] = []
    for start in range(0, len(given), _SENTENCES_AT_ONCE):
        some = [words_only(tree.tokens) for tree in given[start : start + _SENTENCES_AT_ONCE]]
        own += [Tree(tuple(steps)) for steps, _ in model.parse_all(some)]
    trees = iter(own)
    parsed = [
        example._replace(sides=tuple(next(trees).tokens for _ in example.sides), node_labels=())
        for example in examples
    ]
    if not any(map(model.task.notation.is_parse, given)):
        return parsed, None
    found = missed = 0
    for tree, true in zip(own, given, strict=True):
        agreement = spans.compare(tree, true, lambda *_: True, ())
        found += len(agreement.found)
        missed += len(agreement.missed)
    return parsed, spans.f1(found, missed, missed)  # binary trees have equally many spans


def parse_f1(model: Trained, examples: Sequence[Example]) -> float | None:
    """Over the spans of all the examples together."""
    sides = [side for example in examples for side in example.sides]
    found = missed = crossing = 0
    for start in range(0, len(sides), _AT_ONCE):
        some = sides[start : start + _AT_ONCE]
        for tree, side in zip(found_trees(model, some), some, strict=True):
            nodes = agreement(model, tree, Tree.from_tokens(side))
            found += len(nodes.found)
            missed += len(nodes.missed)
            crossing += len(nodes.crossing)
    return spans.f1(found, missed, crossing)
