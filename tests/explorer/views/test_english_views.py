"""Sentences, real trees and pretrained models in the window."""

import sys

import pytest

import engine
import explorer
from explorer.state.stored import SavedModel, SavedState
from explorer.workspace import hub
from tests import tiny_pretrained
from tests.engine.data.test_real_trees import CONLLU

SENTENCE = "The plot isn't bad, but the jokes fall flat."
ARCS = "the/2/det cats/3/nsubj sat/0/root"


@pytest.fixture
def english(window):
    assert not any("english" in model.name for model in window.document.models)
    window.menu("English")
    return window


@pytest.fixture
def folder(tmp_path):
    tiny_pretrained.save("distilbert", tmp_path / "tiny")
    return tmp_path / "tiny"


def test_a_sentence_has_a_picture_on_every_tab(english):
    assert english.document.texts[0] == SENTENCE
    assert "n't" in english.drawn()
    question = english.tab.trace.question
    step, chance = next((n, p) for n, p in enumerate(question.decisions[0]) if p and p < 0.99)
    assert f"{chance:.0%}" in english.tab.picture.caption(step)
    for title in ("Batch", "Attention", "Gradients", "Why", "Meanings"):
        assert english.go(title).picture is not None and english.drawn()


def test_a_tree_is_drawn_as_it_was_written(english):
    english.type("(S (NP the long act) (VP (ADVP badly)))")
    assert {"S", "NP", "VP", "ADVP"} <= set(english.drawn())
    english.press("Binary tree")
    assert "ADVP" not in english.drawn()


def test_pasted_conllu_is_drawn_as_arcs(english):
    english.type(CONLLU.split("\n\n")[0])
    assert {"aux", "advmod", "punct"} <= set(english.drawn())
    english.go("Attention")
    english.press("Arcs")
    assert "advmod" in english.drawn()


def test_the_train_tab_offers_the_presets_of_each_task(english):
    boxes = english.go("Train").form.presets
    assert boxes["english"].isChecked() and not boxes["worlds"].isVisible()


def test_a_pretrained_model_is_opened_switched_and_saved(english, folder, tmp_path):
    english.type("the cats sat")
    english.menu("Open Hugging Face model")
    english.reply(folder)
    assert english.tab.trace.model.name == "tiny" and "cats" in english.drawn()
    english.press("Pieces")
    assert "##s" in english.drawn() and "cats" not in english.drawn()
    before = english.tab.trace.verdict.probabilities
    english.press("Switch head off")
    after = english.tab.trace.verdict.probabilities
    assert after != before

    english.menu("Save document")
    english.reply(tmp_path / "talk.treelens")
    english.close()
    english.open(tmp_path / "talk.treelens")
    assert english.tab.trace.verdict.probabilities == after


def test_a_pretrained_model_is_drawn_from_python(folder, qapp):
    trace = engine.load(f"hf:{folder}").trace(ARCS)
    rows = explorer.figure(trace, "attention", layer=1, head=0).table()
    assert rows[0][1:] == ["[CLS]", "the", "cats", "sat", "[SEP]"]
    assert rows[2][1:] == pytest.approx(engine.by_word(trace.sides[0]).attention[1, 0, 1], abs=1e-4)
    with pytest.raises(ValueError, match="tiny"):
        explorer.figure(trace, "stack")


def test_a_document_asks_before_a_download_which_can_be_cancelled(window, tmp_path, monkeypatch):
    started = tmp_path / "started"
    stalls = f"open({str(started)!r}, 'w'); print(5000000, 9000000, flush=True); input()"
    monkeypatch.setattr(hub, "ENGINE", [sys.executable, "-c", stalls])
    document = tmp_path / "talk.treelens"
    SavedState(task="english", texts=("A film.",), models=(SavedModel("hf:someone/absent"),)).save(
        document
    )

    for agrees in (False, True):
        window.window.opener.open(document)
        window.settle()
        assert "someone/absent is not on this computer" in window.dialog.text()
        if agrees:
            window.press("Ask for its size")
            window.until(lambda: "5 of 9 MB" in window.dialog.labelText())
        window.press("Cancel")
        assert started.exists() == agrees
        assert "it was not opened" in window.dialog.text()
        assert window.document.texts[0] == "A film."
        window.press("OK")
