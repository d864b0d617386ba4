"""Documents and settings."""

import json
import shutil
import struct

import pytest

from engine.inference.edits import ablated_heads
from engine.runs.folder import Run
from explorer.state import stored
from tests.driver import Key
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"


def open_file(window, path):
    window.window.opener.open(path)
    window.settle()


def chosen_model(window):
    return window.window.pages.model_bar.model


def test_a_document_of_format_2_opens_whole(window):
    open_file(window, STORED / "document-format-2.treelens")
    assert not window.dialog
    assert (window.tab.title, window.document.texts) == ("Attention", ("¬a ∨ d", "d"))
    assert ablated_heads(window.document.edits_of(chosen_model(window))) == {(0, 3), (2, 1)}
    window.go("Stack")
    model = chosen_model(window)
    assert (model.run.path, model.step) == (STORED / "run-format-1", 1)


def test_a_document_keeps_the_checkpoint_and_the_heads_switched_off(window, tmp_path):
    def verdicts():
        return {model.name: verdict for model, verdict in window.document.verdicts.items()}

    open_file(window, STORED / "run-format-1")
    window.bot.keyClick(window.window.pages.model_bar.checkpoints.slider, Key.Key_Home)
    window.settle()
    window.go("Attention")
    window.key(Key.Key_Space)  # on the transformer
    window.go("Gradients")
    window.choose("run-format-1 (untrained)")
    before = verdicts()
    window.window.opener.save(tmp_path / "lesson.treelens")
    window.close()

    window.open(tmp_path / "lesson.treelens")
    assert (chosen_model(window).name, chosen_model(window).step) == ("run-format-1", 0)
    assert verdicts() == before and "Transformer*" in window.drawn(window.header.verdict)


def test_a_document_opens_on_the_chosen_model_and_not_on_an_edited_one(window, tmp_path):
    window.go("Attention")
    window.key(Key.Key_Space)
    window.go("Gradients")
    window.choose("worlds")
    window.window.opener.save(tmp_path / "lesson.treelens")
    open_file(window, tmp_path / "lesson.treelens")
    assert chosen_model(window).name == "worlds"


def test_a_missing_checkpoint_or_head_is_named_and_the_rest_opens(window, tmp_path):
    models = [
        {"name": str(STORED / "run-format-1"), "checkpoint": 77, "heads_off": [[0, 0]]},
        {"name": "transformer", "heads_off": [[0, 1], [99, 0], [-1, 0]]},
    ]
    (tmp_path / "d.treelens").write_text(
        json.dumps({"format": 2, "texts": ["a", "b"], "models": models, "tab": "Attention"})
    )
    open_file(window, tmp_path / "d.treelens")
    assert "step 77" in window.dialog.text() and "layer 100" in window.dialog.text()
    assert ablated_heads(window.document.edits_of(chosen_model(window))) == {(0, 1)}
    assert Run(STORED / "run-format-1") in [model.run for model in window.document.verdicts]


def test_each_task_keeps_what_was_typed(window):
    window.type("a -> b", "not (")
    window.menu("ListOps")
    window.type("[MAX 1 2 ]")
    window.menu("ListOps")
    assert window.document.texts == ("[MAX 1 2 ]",)
    open_file(window, STORED / "run-format-1")  # a model for logic
    assert [field.text() for field in window.header.fields] == ["a -> b", "not ("]
    window.menu("ListOps")
    assert window.header.fields[0].text() == "[MAX 1 2 ]"


def test_a_bad_geometry_still_opens_a_window_that_can_be_seen(window):
    good = bytes(window.window.saveGeometry().data())
    far_away = good[:-16] + struct.pack(">4i", 10**6, 10**6, 10**6 + 1280, 10**6 + 720)
    huge = good[:-16] + struct.pack(">4i", -(2**30), -(2**30), 2**30, 2**30)
    for geometry in ("\ud800", "é", good[:20].hex(), far_away.hex(), huge.hex(), None):
        window.close()
        stored.preferences_file().write_text(json.dumps({"format": 1, "geometry": geometry}))
        window.open(resize=False)
        frame = window.window.geometry()
        assert window.window.screen().geometry().intersects(frame) and frame.width() < 5000
        assert window.tab.picture


def test_a_document_of_format_1_opens_whole(window):
    window.window.opener.open(STORED / "document-format-1.treelens")
    window.settle()
    tab = window.tab
    assert (tab.title, tab.playhead.position, tab.picture.schedule) == ("Batch", 3, "level")
    assert (window.document.texts, tab.more) == (("¬a ∨ d", "d"), ("b & c",))
    assert tab.picture.trace.model.run.path == STORED / "run-format-1"
    assert (window.go("Attention").layer, window.tab.head, window.document.side) == (1, 2, 1)


def test_an_emptied_batch_stays_empty_whichever_tab_was_saved(window, tmp_path):
    (tmp_path / "d.treelens").write_text('{"format": 1, "texts": ["a", "b"], "batch": []}')
    assert window.go("Batch").more
    open_file(window, tmp_path / "d.treelens")
    assert window.go("Batch").more == ()


def test_a_document_opens_with_a_note_when_a_model_is_missing(window, tmp_path):
    window.window.opener.open(
        shutil.copy(STORED / "document-format-1.treelens", tmp_path / "d.treelens")
    )
    window.settle()
    assert "missing" in window.dialog.text() and "run-format-1" in window.dialog.text()
    assert window.tab.picture.trace.model.run.name == "tree-lstm"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 4}', "newer"),
        ('{"format": 2, "modles": []}', "modles"),
        ('{"format": 2, "models": [{"name": "worlds", "heads_off": [1]}]}', "heads_off"),
        ("{", "damaged"),
        ('{"format": 1, "step": "x"}', "step"),
        ('{"format": 1, "texts": [1]}', "texts"),
        ('{"format": 1, "task": "x"}', "no task 'x'"),
    ],
)
def test_a_bad_document_changes_nothing(window, content, cause, tmp_path):
    before = window.document.texts
    (tmp_path / "bad.treelens").write_text(content)
    window.window.opener.open(tmp_path / "bad.treelens")
    assert cause in window.dialog.text() and window.document.texts == before


def test_look_and_input_are_remembered(window):
    window.type("a -> b")
    window.menu("Dark")
    window.menu("Large text")
    window.key(Key.Key_Home)
    window.close()
    window.open()
    assert (window.document.theme.name, window.document.scale, window.document.texts[0]) == (
        "dark",
        1.2,
        "a -> b",
    )


def test_settings_of_format_1_open_and_newer_ones_are_kept(window):
    window.close()
    shutil.copy(STORED / "settings-format-1.json", stored.preferences_file())
    window.open()
    assert (window.document.task.name, window.document.theme.name) == ("listops", "dark")
    window.close()
    stored.preferences_file().write_text('{"format": 99}')
    window.open()
    assert "newer" in window.notes
    window.close()
    assert json.loads(stored.preferences_file().read_text()) == {"format": 99}
    window.open()


def test_a_side_that_the_task_lacks_is_not_chosen_while_the_input_is_unreadable(window, tmp_path):
    content = {"format": 2, "task": "listops", "texts": ["[MAX"], "side": 5}
    (tmp_path / "d.treelens").write_text(json.dumps(content))
    open_file(window, tmp_path / "d.treelens")
    assert window.document.errors and window.document.side == 0
