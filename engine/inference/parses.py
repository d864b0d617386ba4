"""The trees of a model that finds its own."""

from collections.abc import Sequence

import numpy as np

from engine.data.examples import Example
from engine.data.sentences import words_only
from engine.inference.edits import Edits, hooks_for
from engine.inference.model import Model
from engine.models.sites import Sites
from engine.parses import spans
from engine.tasks.tree_reading import has_tree
from engine.trees.escapes import BRACKET_WORDS
from engine.trees.tree import CLOSE, OPEN, Tree

_AT_ONCE = 1000
_SENTENCES_AT_ONCE = 200


def found_trees(model: Model, sides: Sequence[Sequence[str]], edits: Edits = ()) -> list[Tree]:
    """Find each side's tree, with a leaf for every token that the model reads."""
    encoder = model.network.encoder
    batch = model.vocabulary.encode(sides)
    given = map(model.vocabulary.tokens, sides)
    tokens = [BRACKET_WORDS.get(token, token) for side in given for token in side]
    leaves = (tokens[index] for index in np.flatnonzero(encoder.reads(batch.ids)).tolist())
    forest = encoder.forest(batch, Sites(hooks_for(model.network, edits, batch)))
    words = [next(leaves) if is_leaf else None for is_leaf in (forest.words >= 0).tolist()]
    trees = []
    start = 0
    for root in forest.roots.tolist():  # the last node of its tree
        trees.append(Tree(tuple(words[start : root + 1])))
        start = root + 1
    return trees


def _bracket_leaves(model: Model) -> set[str]:
    """List the leaves that are no words of the true tree. In a treebank, -LRB- is a word."""
    signs = (OPEN, CLOSE) if model.config.gets_parse else model.task.notation.punctuation
    return {BRACKET_WORDS.get(sign, sign) for sign in signs}


def written(model: Model, tree: Tree) -> str:
    """Write a tree in brackets, and so without the leaves that were brackets."""
    return str(spans.without_leaves(tree, _bracket_leaves(model)))


def agreement(model: Model, found: Tree, true: Tree) -> spans.Agreement:
    notation = model.task.notation
    if not notation.is_parse(true):
        return spans.Agreement([], [], [])
    return spans.compare(found, true, notation.is_whole, _bracket_leaves(model))


def twins(model: Model, found: Tree, true: Tree) -> dict[int, int]:
    """Pair each found node that has the same words as a true node, with that node.

    Of several that differ only in brackets the last counts, as it is the one that is passed on.
    """
    true_node = {span: node for node, span in enumerate(spans.word_spans(true))}
    found_spans = spans.word_spans(found, _bracket_leaves(model))
    last_node = {span: node for node, span in enumerate(found_spans)}
    return {node: true_node[span] for span, node in last_node.items() if span in true_node}


def parsed_by(parser: Model, examples: Sequence[Example]) -> list[Example]:
    """Give the examples the trees that this model's parser finds for their bare words."""
    sentences = [words_only(side) for example in examples for side in example.sides]
    trees: list[Tree] = []
    for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
        some = sentences[start : start + _SENTENCES_AT_ONCE]
        trees += [Tree(tuple(steps)) for steps, _ in parser.parse_all(some)]
    each = iter(trees)
    return [
        example._replace(sides=tuple(next(each).tokens for _ in example.sides), node_labels=())
        for example in examples
    ]


def _against_written(model: Model, own: Tree, true: Tree, text: str) -> spans.Agreement:
    """Nodes that were only added to make the written tree binary are not asked for."""
    typed = model.reader.read(text)
    (syntax,) = typed.syntaxes
    is_read_alike = typed.trees[0].words == true.words  # a file may settle on another style
    phrases = set(syntax.nodes if syntax and is_read_alike else true.inner)
    return spans.compare(own, true, lambda _, node: node in phrases, ())


def with_found_trees(
    model: Model, examples: Sequence[Example]
) -> tuple[list[Example], float | None]:
    """Parse the examples' bare words with the model's parser, and measure its span F1.

    A single word and the whole sentence are not counted. The F1 is None if there are no trees.
    """
    parsed = parsed_by(model, examples)
    agreements = []
    for example, own in zip(examples, parsed, strict=True):
        for text, true_side, found_side in zip(
            example.texts, example.sides, own.sides, strict=True
        ):
            if has_tree(text):
                trees = Tree.from_tokens(found_side), Tree.from_tokens(true_side)
                agreements.append(_against_written(model, *trees, text))
    return parsed, _pooled_f1(agreements)


def parse_f1(model: Model, examples: Sequence[Example], edits: Edits = ()) -> float | None:
    """Score the trees that the model finds against the true ones."""
    sides = [side for example in examples for side in example.sides]
    agreements = []
    for start in range(0, len(sides), _AT_ONCE):
        some = sides[start : start + _AT_ONCE]
        for tree, side in zip(found_trees(model, some, edits), some, strict=True):
            agreements.append(agreement(model, tree, Tree.from_tokens(side)))
    return _pooled_f1(agreements)


def _pooled_f1(agreements: list[spans.Agreement]) -> float | None:
    """Pool the spans of all the trees, so that a long tree counts for more."""
    found = sum(len(each.found) for each in agreements)
    missed = sum(len(each.missed) for each in agreements)
    crossing = sum(len(each.crossing) for each in agreements)
    return spans.f1(found, missed, crossing)
