"""A formula is drawn as in a textbook, over steps that stay those of the binary tree."""

import pytest

import explorer
from engine.tasks.exact.grammar import Grammar
from explorer.draw.painter import shortened
from explorer.draw.tree_layout import Shape
from explorer.views import get_view
from explorer.views.stack import StackOptions
from explorer.views.stack.tokens import Input
from tests.explorer.test_figures import texts_in
from tests.support import bundled

LONG = (
    "The plot (such as it is) isn't particularly bad, but the unbelievably predictable jokes "
    "fall flat, and the wonderful cast deserves considerably better material."
)


def picture(model, *texts, **options):
    trace = bundled(model).trace(*texts)
    return get_view("stack").picture(trace, 0, StackOptions(probe=False, **options))


def nested(layout, node=-1):
    node %= len(layout.children)
    children = [nested(layout, child) for child in layout.children[node]]
    return (layout.label(node), *children) if children else layout.label(node)


@pytest.mark.parametrize(
    ("model", "texts", "drawn"),
    [
        ("tree-rnn", ("not (rain and b) or c", "b"), ("∨", ("¬", ("∧", "rain", "b")), "c")),
        ("tree-rnn", ("(a <-> not b) -> c", "b"), ("→", ("↔", "a", ("¬", "b")), "c")),
        ("tree-rnn", ("a xor true", "b"), ("⊕", "a", "⊤")),
        ("listops", ("[MAX 2 [MIN 4 7 ] 0 ]",), ("MAX", "2", ("MIN", "4", "7"), "0")),
    ],
)
def test_each_operator_is_at_its_node(model, texts, drawn):
    assert nested(picture(model, *texts).shape.written) == drawn


def test_a_drawn_node_stands_for_the_step_that_completes_it():
    shape = picture("tree-rnn", "(a <-> b) -> c", "b").shape
    assert [shape.name(step) for step in shape.written.steps.tolist()] == [
        *("a", "b", "(a ∧ b) ∨ ¬(a ∨ b)", "c"),
        "¬((a ∧ b) ∨ ¬(a ∨ b)) ∨ c",
    ]
    rewritten = Shape(shape.side).written  # as Why and Gradients draw it
    assert nested(rewritten) == ("∨", ("¬", ("∨", ("∧", "a", "b"), ("¬", ("∨", "a", "b")))), "c")


def test_the_captions_follow_the_binary_steps():
    shown = picture("tree-rnn", "not (a and b)", "b")
    assert [shown.caption(step).split(":  ")[1] for step in range(3, 7)] == [
        "shift “b” onto the stack",
        "reduce — “∧” takes “b”, and waits for its left side",
        "reduce — “a” fills the gap in “… ∧ b”",
        "reduce — “¬” is applied to “a ∧ b”",
    ]
    drawn = shown.shape.written
    assert [drawn.label(node) for node in drawn.node_of_step] == [*"¬a∧b∧∧¬"]


def test_a_found_or_built_tree_is_drawn_as_it_was_made():
    built = picture("tree-rnn", "a and b", "b", moves="SSRSR").shape
    assert nested(built.written) == ("a ∧ b", ("a ∧ …", "a", "∧"), "b")
    found = picture("precedence", "a and b", "b").shape
    assert found.written is found.binary


def test_an_unfinished_operation_shows_its_gap():
    grammar = Grammar("123", [["+"], ["*"]], {"f": 3})
    tree, _ = grammar.parse("f(1, 2, 3) * (1 + 2)")
    assert [grammar.node_text(tree, node) for node in tree.inner] == [
        *("f(1, …)", "f(1, 2, …)", "f(1, 2, 3)", "… + 2", "1 + 2", "… * (1 + 2)"),
        "f(1, 2, 3) * (1 + 2)",
    ]


@pytest.mark.parametrize("view", ["stack", "gradients"])
def test_the_binary_tree_is_an_option(view, qapp, monkeypatch):
    trace = bundled("tree-rnn").trace("a and b", "b")
    options = {"probe": False} if view == "stack" else {}
    for binary in (False, True):
        panel = "tree" if view == "stack" else "backward pass"
        figure = explorer.figure(trace, view, binary=binary, panel=panel, **options)
        assert ("… ∧ b" in dict(texts_in(figure, monkeypatch))) == binary


@pytest.mark.parametrize("model", ["english", "english-transformer"])
def test_no_word_of_a_long_sentence_is_cut(model, qapp, monkeypatch):
    figure = explorer.figure(bundled(model).trace(LONG), "gradients", size=(1000, 500))
    texts = set(dict(texts_in(figure, monkeypatch)))
    assert {"unbelievably", "considerably", "(", ")"} <= texts and "-LRB-" not in texts


def test_names_are_shortened_by_whole_words():
    assert shortened("the jokes all fall flat", lambda text: len(text) <= 17) == "the jokes … flat"
    symbol = bundled("english").task.notation.symbol
    assert "".join(map(symbol, ["-LRB-", "-RSB-", "-LCB-"])) == "(]{"


@pytest.mark.parametrize("view", ["gradients", "why"])
def test_a_picture_says_when_it_draws_the_rewriting(window, view):
    window.choose("tree-rnn")
    window.go(view.capitalize())
    for text, is_rewritten in (("a -> b", True), ("not a or b", False)):
        window.type(text, "b")
        assert any("rewritten with ¬" in each for each in window.drawn()) == is_rewritten


def test_the_strip_spells_a_word_as_its_task_does_and_skips_only_true_brackets(monkeypatch):
    side = bundled("tree-rnn").trace("not b", "b").sides[0]
    notation = type(side.model.task.notation)
    monkeypatch.setattr(notation, "unescaped", lambda _, token: token.replace("b", "("))
    strip = Input(side)
    assert (strip.tokens, strip.is_skipped) == (["(", "not", "(", ")"], [True, False, False, False])
