"""A person's own task and encoder, from opening the files to opening a document about them."""

from tests.driver import TINY_SETTINGS
from tests.support import ARITHMETIC, ENCODER


def open_code(window, file):
    window.menu("Open your own code")
    window.reply(file)


def test_a_sweep_on_an_own_task_is_trained_explored_and_saved(window, tmp_path):
    mark = tmp_path / "executed"
    file = tmp_path / "arithmetic.py"
    file.write_text(f"{ARITHMETIC.read_text()}\nopen({str(mark)!r}, 'w').close()\n")
    open_code(window, file)
    window.type("2 + 3 * 4")
    assert window.document.question.truth == "4"

    runs = window.queue("tree-rnn", steps=5, settings=f"{TINY_SETTINGS} lr=0.01,0.003")
    assert sorted(run.config().settings.lr for run in runs) == [0.003, 0.01]
    assert all(f"lr={run.config().settings.lr}" in run.name for run in runs)
    window.wait_for_state(runs, "finished")
    window.press("Explore")
    assert window.tab.title == "Stack" and "… * 4" not in window.drawn()  # as it was written
    window.press("Binary tree")
    assert {"… * 4", "3 * 4"} <= set(window.drawn())
    window.press("Find a failure")
    model, question = window.tab.picture.trace.model, window.document.question
    assert model.predict(question.texts)[0].prediction != question.truth
    assert window.go("Why").picture
    window.window.opener.save(tmp_path / "sum.treelens")
    window.close()

    mark.unlink()
    window.open(tmp_path / "sum.treelens")
    assert "arithmetic.py" in window.dialog.text() and not mark.exists()
    window.press("Choose the file…")
    window.reply(file)
    assert window.document.texts == question.texts and mark.exists()


def test_an_own_encoder_gets_the_views_that_its_outputs_allow(window):
    open_code(window, ENCODER)
    (run,) = window.queue("own", steps=3)
    window.wait_for_state([run], "finished")
    window.press("Explore")
    assert window.tab.title == "Attention"
    assert window.tab.picture.trace.model.run == run


def test_a_faulty_file_is_reported_with_its_line_and_changes_nothing(window, tmp_path):
    file = tmp_path / "faulty.py"
    file.write_text("x = 1\n1 / 0\n" + ARITHMETIC.read_text())
    open_code(window, file)
    assert "line 2: ZeroDivisionError" in window.dialog.text()
    assert window.document.task.name == "logic"
