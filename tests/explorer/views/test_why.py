"""The Why and Meanings tabs, steps opened up, and two things side by side."""

import itertools

import numpy as np
import pytest
from PySide6.QtCore import Qt

import engine
import explorer
from engine.analysis.ablation import head_that_matters
from engine.analysis.distance import relative_distance
from engine.runs.folder import Run
from explorer.state.document import OTHER_SIDE, Head, NodeAddress
from tests.driver import Key
from tests.support import bundled, close

DE_MORGAN = "not (a and b)", "not a or not b"


def beside(window, text):
    menu = window.window.pages.model_bar.beside.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text().split("\t")[-1] == text).trigger()
    window.settle()


def pick(window, box, start):
    index = box.findText(start, Qt.MatchFlag.MatchStartsWith)
    assert index >= 0, [box.itemText(each) for each in range(box.count())]
    box.activated.emit(index)
    window.settle()


def test_find_a_failure_and_one_more_click_say_why(window):
    window.go("Attention")  # which shows the transformer, although it was never chosen
    window.header.suggestions.rng.seed(1)
    window.press("Find a failure")
    tab = window.go("Why")
    mend = tab.picture.mend
    assert tab.trace.model.name == "transformer" and tab.picture.explanations[0].is_mistake
    assert any(f"right if “{mend.was}”" in text for text in window.drawn())
    truth = window.document.question.truth
    window.press("Load the rewrite")
    assert tab.trace.verdict.prediction == tab.trace.verdict.truth == truth
    assert not tab.load.isEnabled()


def test_an_old_picture_cannot_replace_what_was_typed_since(window):
    window.choose("lstm")
    window.type("(e or f) and (b or e)", "e")
    window.go("Why")
    window.type("a ∧")
    window.press("Load the rewrite")
    assert window.document.texts == ("a ∧", "e")


def test_another_change_can_be_chosen_until_the_input_changes(window):
    tab = window.go("Why")
    window.type("a and d", "not a and c")
    pick(window, tab.word, "a   (in A")
    window.click(tab.canvas, window.find(tab.canvas, action=("word", 0, 2)))
    assert tab.picture.flows[0].flow.outcome.change[:2] == (0, 2)
    pick(window, tab.word, "c   (in B")
    pick(window, tab.becomes, "d")
    assert tab.picture.flows[0].flow.outcome.change == (1, 3, "d")
    assert tab.picture.flows[0].story in window.drawn()
    assert "“c” in B becomes “d”, the truth stays" in tab.picture.flows[0].story
    window.type("a", "b")
    assert tab.picture.flows[0].flow.outcome.change.word == 0
    beside(window, "lstm")
    first, second = (each.flow for each in tab.picture.flows)
    assert first.outcome.change == second.outcome.change and second.side.model.name == "lstm"


def test_a_click_opens_a_head_and_attention_opens_on_one_that_matters(window):
    window.type("a", "(b and d) and (e or a)")
    attention = window.go("Attention")
    assert window.document.side == 1
    assert (attention.layer, attention.head) == head_that_matters(attention.trace)
    window.choose("transformer")
    why = window.go("Why")
    third = why.picture.explanations[0].heads[2]
    window.click(why.canvas, window.find(why.canvas, action=("head", *third[:2], third.side)))
    assert window.tab is attention and window.document.side == third.side == 1  # A has no map
    assert f"LAYER {third.layer + 1}, HEAD {third.head + 1}" in window.drawn()
    window.menu("ListOps")
    assert (attention.layer, attention.head) == head_that_matters(attention.trace)


def test_heads_are_ranked_over_data_and_that_can_be_cancelled(window, cli, tmp_path):
    tab = window.go("Why")
    window.choose("transformer")
    window.button("A data set").click()
    window.until(lambda: tab.ranker.progress.value() >= 1)
    window.press("Cancel")
    assert tab.picture.ranking is None and "on this input" in window.drawn()

    data = tmp_path / "pairs.tsv"
    data.write_text(cli("generate", "--task", "logic", "--size", "3", "--count", "20"))
    window.choose("feedback")
    window.press("File…")
    window.reply(data)
    window.type("a or b")
    beside(window, "transformer")
    beside(window, "Nothing")
    assert tab.picture.ranking == engine.rank_heads(bundled("feedback"), data)
    assert "over a data set" in window.drawn()
    window.press("File…")
    window.reply(__file__)
    assert "not ranked" in window.notes and "on this input" in window.drawn()


def test_ones_own_trees_are_explained_as_far_as_they_can_be(window, tmp_path):
    data = tmp_path / "reviews.tsv"
    nouns, words = "film plot cast score end".split(), {"good": "up", "fine": "up", "bad": "down"}
    rows = itertools.product("the a this one".split(), nouns, words)
    data.write_text("".join(f"{words[w]}\t( ( {d} {n} ) {w} )\n" for d, n, w in rows))
    model = engine.train(model="tree-rnn", task="trees", data=data, steps=60, width=16)
    window.window.opener.open_trace(model.trace("( ( the film ) good )"))
    window.settle()
    tab = window.go("Why")
    outcome = tab.picture.flows[0].flow.outcome
    assert (tab.trace.verdict.prediction, outcome.change.word, outcome.prediction) == (
        "up",
        2,
        "down",
    )
    window.fill(tab.becomes.lineEdit(), "zebra")
    window.bot.keyClick(tab.becomes.lineEdit(), Key.Key_Return)
    window.settle()
    assert "does not know 'zebra'" in window.notes and tab.picture.flows
    assert {"By true label", "up"} <= set(window.drawn(window.go("Meanings").canvas))


def test_the_map_names_a_point_loads_it_and_follows_the_checkpoints(window):
    model = engine.train(model="tree-rnn", steps=30, examples=400, width=12)
    window.window.opener.open_trace(model.trace("a and (b or c)", "not a"))
    window.settle()
    tab = window.go("Meanings")
    picture = tab.picture
    assert f"{picture.map.variance_held:.0%}" in window.drawn()
    row = picture.roots[0].neighbours[1].row
    window.click(tab.canvas, window.find(tab.canvas, action=("load", row)))
    assert window.document.question.sides[0] == picture.population.inputs[row]
    assert window.document.texts[1] == "not a" and tab.picture.map is picture.map

    window.hover(tab.canvas, window.find(tab.canvas, side=1, node=2))
    assert "to  ¬a" in window.drawn()
    window.window.pages.model_bar.checkpoints.slider.setValue(0)
    window.settle()
    assert tab.trace.model.step == 0 and not np.allclose(tab.picture.map.points, picture.map.points)


def test_a_step_opens_with_its_numbers_and_the_last_is_the_verdict(window):
    window.type(*DE_MORGAN)
    window.choose("tree-rnn")
    window.key(Key.Key_I)
    window.key(Key.Key_Up, times=3)
    state = window.tab.trace.sides[0].states[0, -1]
    texts = window.drawn()
    numbers = texts[texts.index("parent[3]") + 2]
    assert numbers.startswith("= tanh(") and "✓ the model got the same result" in texts
    close(float(numbers.split("= ")[-1].replace("−", "-")), state[3], 0.006)
    window.key(Key.Key_I)
    window.key(Key.Key_End)
    assert {"logits", "equivalent ✓"} <= set(window.drawn())


def test_an_attention_weight_opens(window):
    tab = window.go("Attention")
    window.press("Inside")
    tab.act("cell", 3, 1)
    window.bot.keyClick(tab.canvas, Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
    weight = next(row[2] for row in tab.table() if row[0] == "weight")
    close(weight, tab.trace.sides[0].attention[tab.layer, tab.head, 3, 2], 1e-5)
    window.press("Verdict")
    assert "B entails A ✓" in window.drawn()


def test_two_trees_arrive_at_one_meaning_and_a_document_keeps_them(window, tmp_path):
    window.type(*DE_MORGAN)
    window.choose("tree-gated")
    beside(window, "A beside B")
    tab = window.tab
    distance = relative_distance(tab.trace)  # as beside another model
    assert distance < 0.5 and f"{distance:.2f}" in window.drawn()
    assert tab.table()[-1] == ["tree-gated", distance]
    window.click(tab.canvas, window.find(tab.canvas, side=1, node=2))
    assert window.document.selected == NodeAddress(1, 2) and tab.picture.names == ("A", "B")

    for choice, kept in (("A beside B", OTHER_SIDE), ("lstm", Run.find("lstm"))):
        beside(window, choice)
        window.window.opener.save(tmp_path / "pair.treelens")
        beside(window, "Nothing")
        window.window.opener.open(tmp_path / "pair.treelens")
        window.settle()
        assert window.document.beside == kept
    assert tab.picture.names == ("Gated tree", "Sequence LSTM")
    assert window.go("Attention").comparison.other.view.name == "stack"  # an LSTM has no map
    beside(window, "feedback")
    window.click(window.tab.canvas, window.find(window.tab.canvas, action=("second head", 0, 1)))
    assert {"FEEDBACK TRANSFORMER", "layer 1, head 2"} <= set(window.drawn())


def test_each_picture_is_also_a_figure(qapp, tmp_path, cli):
    transformer, lstm, found = (
        bundled(name).trace(*DE_MORGAN) for name in ("transformer", "lstm", "learned-stack")
    )
    figures = [
        explorer.figure(transformer, "why", beside=lstm, word=(0, 1), becomes="c"),
        explorer.figure(bundled("feedback").trace(*DE_MORGAN), "why", sample=10),
        explorer.figure(transformer, "attention", beside=transformer.sides[1]),
        explorer.figure(transformer, "attention", inside=True, query=2, key=1),
        explorer.figure(lstm, "stack", beside=found, step=3.5),
        explorer.figure(lstm, "stack", beside=lstm.sides[1], step=14),
        explorer.figure(lstm, "stack", inside=True, step=2),
        explorer.figure(lstm, "meanings", untrained=True),
    ]
    for figure in figures:
        assert (
            figure.save(tmp_path / "figure.svg").stat().st_size > 5000 and len(figure.table()) > 3
        )
    options = "--model", "tree-rnn", "--set", "inside=true", "--step", 3
    cli("render", "stack", "not a", "b", *options, "-o", tmp_path / "cell.svg")
    assert "tanh(" in (tmp_path / "cell.svg").read_text("utf-8")

    with pytest.raises(ValueError, match="not given the same input"):
        explorer.figure(lstm, "stack", beside=found.model.trace("a", "b"))
    with pytest.raises(ValueError, match="no room for `inside`"):
        explorer.figure(lstm, "stack", beside=found, inside=True)
    with pytest.raises(ValueError, match="from the same model"):
        explorer.figure(lstm, "stack", beside=found.sides[1])
    with pytest.raises(ValueError, match="one side beside another"):
        explorer.figure(lstm, "gradients", beside=lstm.sides[1])


def test_attention_controls_work_while_a_clicked_head_is_still_computed(window):
    attention = window.go("Attention")
    model = attention.trace.model
    window.go("Why")
    attention.job.patience = 0  # as for a slow model
    window.document.head_wanted.emit(Head(model, 1, 2, None))
    assert attention.picture is None
    attention.outlines.click()
    window.settle()
    assert "LAYER 2, HEAD 3" in window.drawn()
