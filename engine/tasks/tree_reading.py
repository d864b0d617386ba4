"""From the text of a tree or a sentence to the binary tree that one model reads."""

import itertools
import re
from dataclasses import replace
from typing import NamedTuple

from engine.data import conllu, dependencies, sentences
from engine.data.reading import TreeForm
from engine.errors import InputError, ParseError, quoted
from engine.parses import styles
from engine.parses.brackets import is_one_bracket, read_brackets, read_sentence, with_spans
from engine.parses.styles import Style
from engine.parses.syntax import Syntax, curried, flat, placed_in, read_syntax
from engine.tasks.base import MAX_NODES, Parse
from engine.trees.tree import Tree

_DEPTH_CHANGES = {"(": 1, ")": -1}


class ReadTree(NamedTuple):
    tree: Tree
    labels: tuple[str | None, ...]  # for each node
    syntax: Syntax | None = None  # as it was written, if that says more than the tree
    decisions: tuple[float | None, ...] | None = None  # if a parser made the tree


def _curried(syntax: Syntax, form: TreeForm, hides_root: bool) -> ReadTree:
    """Categories are either shown to the model or left as labels to learn, never both.

    `hides_root` keeps the root's category from the model, for when that is the answer.
    """
    shown: list[str | None] = list(syntax.categories) if form.categories else [None] * len(syntax)
    root = syntax.parents.index(-1)
    if hides_root:
        shown[root] = None
    tree, syntax = curried(syntax, tuple(shown))
    if len(tree) > MAX_NODES:
        raise ParseError(f"the limit is {MAX_NODES:,} nodes", 1)
    labels: list[str | None] = [None] * len(tree)
    if not syntax.is_dependency:
        for node, category, is_shown in zip(syntax.nodes, syntax.categories, shown, strict=True):
            if category and not is_shown:
                labels[node] = category
    return ReadTree(tree, tuple(labels), syntax)


def from_dependencies(sentence: dependencies.Sentence, form: TreeForm) -> ReadTree:
    if 2 * len(sentence.words) - 1 > MAX_NODES:
        raise InputError(f"the limit is {MAX_NODES:,} nodes")
    if not sentence.heads:  # it is cut into words, but not parsed
        words = str(sentence).split()
        reduces = [None] * (len(words) - 1)
        tree = with_spans([*words, *reduces], sentence.spans or [(0, 0)] * len(words))
        side = ReadTree(tree, (None,) * len(tree))
        return _curried(flat(tree), form, hides_root=False) if form.is_curried else side
    tree, syntax = dependencies.joined(sentence)
    if form.is_curried:
        return _curried(syntax, form, hides_root=False)
    if (form.keeps_order or form.is_english) and dependencies.has_crossing_arcs(sentence):
        tree, lifted = dependencies.joined(dependencies.projective(sentence))
        syntax = replace(syntax, nodes=lifted.nodes)
    return ReadTree(tree, (None,) * len(tree), syntax=syntax)


def from_words(text: str, parse: Parse | None, any_script: bool = False) -> ReadTree:
    """English, cut into words. With no parser its tree leans right."""
    found = list((sentences.tokenise_any_script if any_script else sentences.tokenise)(text))
    if not found:
        raise ParseError("expected a sentence", len(text) + 1)
    if 2 * len(found) - 1 > MAX_NODES:
        max_words = MAX_NODES // 2
        _, (start, _) = found[max_words]
        raise ParseError(f"the limit is {max_words:,} words", start + 1)
    words = [word for word, _ in found]
    reduces = [None] * (len(words) - 1)
    steps: list[str | None] = [*words, *reduces]
    decisions = None
    if parse:
        steps, probabilities = parse(words)
        decisions = tuple(probabilities)
    tree = with_spans(steps, [span for _, span in found])
    return ReadTree(tree, (None,) * len(tree), decisions=decisions)


def _without_traces(text: str, labelled: bool, form: TreeForm) -> str:
    return styles.without_empty_elements(text) if labelled and not form.has_old_words else text


def from_brackets(text: str, labelled: bool, form: TreeForm, hides_root: bool) -> ReadTree:
    text = _without_traces(text, labelled, form)
    if form.is_curried:
        return _curried(read_syntax(text, labelled, MAX_NODES), form, hides_root)
    return ReadTree(*read_brackets(text, labelled, MAX_NODES))


def _brackets_of(text: str, style: Style | None, form: TreeForm) -> tuple[str, bool] | None:
    """Do as `styles.as_tree`, but take words with no brackets for a sentence even among trees."""
    if form.is_english:
        style = styles.english_style(text, style)
    found = styles.as_tree(text, style)
    is_bare = found and not re.search("[()]", found[0]) and len(text.split()) > 1
    return None if is_bare and not form.has_old_words else found


def from_cell(text: str, style: Style | None, form: TreeForm, hides_root: bool) -> ReadTree:
    """Read a tree as a file holds it."""
    if brackets := _brackets_of(text, style, form):
        return from_brackets(*brackets, form, hides_root)
    if form.has_old_words and not form.is_english:
        side = ReadTree(*read_sentence(text, MAX_NODES))
    else:
        side = from_words(text, None)
    return _curried(flat(side.tree), form, hides_root) if form.is_curried else side


def is_meant_as_tree(text: str) -> bool:
    """A sentence too may start with a bracket, but it closes it early, or has none inside."""
    text = styles.with_round_brackets(text).strip()
    if not text.startswith("("):
        return False
    if text.count("(") == 1:
        return styles.is_lone_phrase(text)
    depths = itertools.accumulate(_DEPTH_CHANGES.get(sign, 0) for sign in text[:-1])
    return 0 not in depths


def has_tree(text: str) -> bool:
    """Is it a tree, in brackets or as dependencies, and not a plain sentence?"""
    return is_meant_as_tree(text) or dependencies.read_line(text) is not None


def written_depth(text: str, style: Style | None) -> int:
    """Measure the tree as it was written, whatever binary tree a model makes of it."""
    is_flat_tree = style != "sentences" and is_one_bracket(text)
    if len(text.split()) > 1 and not (is_flat_tree or has_tree(text)):
        raise InputError(f"{quoted(text)} has no tree, and so no depth; go by its size")
    syntax = from_typed(text, style, TreeForm(), hides_root=False, parse=None).syntax
    return syntax.depth if syntax else 0


def from_typed(
    text: str, style: Style | None, form: TreeForm, hides_root: bool, parse: Parse | None
) -> ReadTree:
    """Read what a person typed: a dependency tree, a sentence, or a tree in brackets."""
    try:
        if sentence := conllu.read_pasted(text) or dependencies.read_line(text):
            return from_dependencies(sentence, form)
    except ParseError:
        raise
    except InputError as error:
        raise ParseError(str(error), 1) from error
    if form.is_english and not is_meant_as_tree(text):
        return from_words(text, parse)
    if form.is_english:
        style = styles.english_style(text, None if style == "sentences" else style)
    style = styles.typed_style(text, style)
    side = from_cell(text, style, form, hides_root)
    if side.syntax is None and (brackets := _brackets_of(text, style, form)):  # for the pictures
        text, labelled = brackets
        text = _without_traces(text, labelled, form)
        side = side._replace(
            syntax=placed_in(read_syntax(text, labelled, 2 * MAX_NODES), side.tree)
        )
    return side
