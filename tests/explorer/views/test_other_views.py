import dataclasses

import numpy as np
import pytest

import engine
from engine import Ablate
from engine.autograd import pointwise
from engine.inference.verdict import ask
from engine.tasks.logic import relation
from engine.tasks.parts import Benchmark
from explorer.draw.painter import message
from explorer.views.base import View
from tests.driver import Key
from tests.support import CASES, bundled, close


def test_batch_animates_the_schedule_that_ran(window):
    window.go("Batch")
    window.press("Remove")
    window.press("Remove")
    window.type("~a | d", "~a")
    tab = window.go("Batch")
    window.fill(tab.entry, "b &")
    window.press("Add")
    assert "character 4" in window.notes and not tab.more
    window.fill(tab.entry, "b & c")
    window.bot.keyClick(tab.entry, Key.Key_Return)
    tab.player.speed.setValue(10)
    window.key(Key.Key_Home)
    window.key(Key.Key_Right, times=4)
    assert window.drawn(tab.player.timeline)[0].endswith(
        "1 of 5 to the cell does 2 reduces at once"
    )
    texts = window.drawn()
    assert [texts[texts.index(name) + 1 :][:2] for name in ("sequential", "stack", "level")] == [
        ["6", "6"],
        ["5", "6"],
        ["2", "5"],
    ]
    window.press("level")
    window.key(Key.Key_Home)
    window.key(Key.Key_Right, times=3)
    assert "A, B" in window.drawn()  # ¬a is made once for both
    window.press("Remove")
    assert tab.picture.trace.names == ("A", "B")


def test_batch_pads_the_shorter_row_before_and_after_the_brackets_are_dropped(window):
    window.go("Batch")
    window.press("Remove")
    window.press("Remove")
    window.type("~a | d", "~a")  # 10 and 4 tokens, or 7 and 3 without the opening brackets
    for playhead, pads in ((0, 6), (1, 4)):
        window.tab.playhead.seek(playhead)
        drawn = " ".join(window.drawn())
        assert drawn.count("padding") == 1
        assert ") " + "2 " * pads + "padding" in drawn


def test_attention_stages_lines_and_heads_off(window):
    tab, model = window.go("Attention"), bundled("transformer")
    window.click(tab.canvas, window.find(tab.canvas, action=("head", 0, 0)))
    window.key(Key.Key_Down)
    window.key(Key.Key_Right, times=2)
    assert "LAYER 2, HEAD 3" in window.drawn()
    window.press("scores")
    close([row[1:] for row in tab.table()[1:]], tab.picture.trace.side.scores[1, 2])
    window.press("Lines")
    assert f"{tab.picture.trace.subtree_scores[1, 2]:.0%}" in window.drawn()
    before = tab.picture.trace.verdict
    window.press("Switch head off")
    expected = ask(model, window.document.question, (Ablate(1, 2),))
    assert tab.picture.trace.verdict == expected != before
    assert expected in window.document.verdicts.values()
    assert "Transformer*" in window.drawn(window.header.verdict)
    window.press("All on")
    assert tab.picture.trace.verdict == before


@pytest.mark.parametrize(
    ("name", "chosen"), [("tree-rnn", (0, 13)), ("lstm", (0, 20)), ("transformer", (7, 14))]
)
def test_gradients_step_back_and_are_checked(window, name, chosen):
    tab = window.go("Gradients")
    window.choose(name)
    tab.player.speed.setValue(10)
    window.key(Key.Key_Home)
    window.key(Key.Key_Right, times=2)
    assert tab.chosen == chosen
    assert {f"{tab.picture.trace.sizes[chosen]:.7g}", "✓  they agree"} <= set(window.drawn())


def test_find_a_failure_loads_one(window):
    window.go("Train")
    window.choose("lstm")
    window.header.suggestions.rng.seed(0)
    window.press("Find a failure")
    question = window.document.question
    assert ask(bundled("lstm"), question).prediction != question.truth
    assert "lstm gets this wrong" in window.notes


def test_a_search_can_be_cancelled_and_counts_what_it_tried(window, monkeypatch):
    window.header.suggestions.rng.seed(0)
    window.header.suggestions.find_button.click()
    window.press("Cancel")
    assert "was cancelled after" in window.notes
    monkeypatch.setattr(window.document.task.generator, "test_sizes", [1])
    monkeypatch.setattr(window.document.task, "benchmark", Benchmark())
    window.press("Find a failure")
    assert "found none in 600 inputs" in window.notes


def test_random_pairs_and_rewrites(window):
    window.header.suggestions.rng.seed(0)
    window.menu("Random, of a chosen size")
    window.reply(20)
    assert window.document.question.size == 20
    for rewrite in ("De Morgan", "Double negation", "Swap operands"):
        window.type("(a and b) or c")
        window.menu(rewrite)
        text = window.header.fields[0].text()
        assert text != "(a ∧ b) ∨ c" and relation(text, "a & b | c") == "="


def test_the_lstm_shows_its_states_and_gates(window):
    window.type("a and b", "a")
    window.choose("lstm")
    side = bundled("lstm").trace("a and b", "a").sides[0]
    assert window.tab.title == "Stack" and window.tab.playhead.position == len(side)
    assert f"forget {side.gates['forget'][-1].mean():.2f}" in window.drawn()


def test_the_gradient_check_fails_if_a_derivative_is_wrong(window, monkeypatch):
    def tanh_with_a_slip(x):
        y = np.tanh(x)
        return y, (lambda g: g * (1 - 0.9 * y * y),)

    window.choose("tree-lstm")
    window.go("Gradients")
    assert "✓  they agree" in window.drawn()
    monkeypatch.setattr(pointwise, "tanh", tanh_with_a_slip)
    window.type("not (a and c)")
    assert any(text.startswith("✗  they differ") for text in window.drawn())


def test_a_weak_probe_gives_no_tick(window):
    window.choose("tree-rnn")
    model = window.tab.trace.model
    window.document.adopt(dataclasses.replace(model, network=model.untrained))
    window.type("a")
    texts = window.drawn()
    assert any(text.startswith("The vector gives the truth for only") for text in texts)
    assert not any(text.startswith("✓") for text in texts)


def test_the_window_asks_which_column_is_the_label(window):
    window.window.opener.open(CASES / "misread" / "two-possible-labels.csv")
    window.settle()
    box = window.dialog.label_box
    assert box.question.text() == "Which column is the label: stars or source?"
    assert not window.dialog.use_button.isEnabled()
    box.columns.setCurrentText("stars")
    box.columns.textActivated.emit("stars")
    window.settle()
    assert "label in 'stars'" in window.dialog.report.toPlainText()
    window.press("Use this data")
    (run,) = window.queue("tree-rnn", settings="", steps=5)
    window.wait_for_state([run], "finished")
    assert run.config().labels == tuple("12345")


def test_the_window_reads_a_file_in_the_encoding_that_is_chosen(window):
    window.window.opener.open(CASES / "defaults" / "one-stray-byte.csv")
    window.settle()
    assert "line 13" in window.dialog.report.toPlainText()
    window.dialog.encoding.choose("Windows-1252")
    window.dialog.encoding.activated.emit(0)
    window.settle()
    window.press("Use this data")
    (run,) = window.queue("tree-rnn", settings="", steps=5)
    assert run.config().encoding == "Windows-1252"

    form = window.tab.form
    window.fill(form.data, str(CASES / "defaults" / "genre-and-score.tsv"))
    window.settle()
    assert not window.tab.start.isEnabled()
    form.label_box.columns.textActivated.emit("score")
    window.settle()
    (config,) = form.configs()
    assert (config.encoding, config.label_column, config.metric.key) == (None, "score", "mse")


def test_each_model_reads_the_typed_tree_in_its_own_style(window):
    for name in ("operators-seven-rows.tsv", "root-wrapper.mrg"):
        data = CASES / "misread" / name
        window.document.adopt(engine.train(model="tree-rnn", task="trees", data=data, steps=2))
    window.settle()
    window.type("(X (Y a b) c)")
    assert window.tab.picture.positions == 5
    window.choose(window.document.models[0].name)
    assert window.tab.picture.positions == 9


@pytest.mark.parametrize("picture", [np.zeros(3), []], ids=["array", "empty"])
def test_a_picture_may_be_any_value(window, picture, monkeypatch):
    class PlainView(View):
        name = "plain"
        needs = frozenset()

        def picture(self, trace, side, options):
            return picture

        def scene(self, picture, options, focus):
            return message(f"{len(picture)} numbers")

    monkeypatch.setattr(window.go("Meanings"), "view", PlainView())
    window.tab.picture = None  # or a slow machine would paint the old one with the new view
    window.type("a")
    assert window.drawn() == [f"{len(picture)} numbers"]
    assert window.tab.figure() and window.tab.captions()[0]
