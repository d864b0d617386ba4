"""The Train and Results tabs, with real trainers."""

import shlex
import shutil
import subprocess
import sys

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication

from engine import paths
from engine.runs.folder import Run, user_runs
from engine.runs.results import Results
from tests.support import CASES, CELL, ROOT, close, engine_process, sets, wait_for

STORED = ROOT / "tests" / "stored" / "run-format-1"
ENDLESS = 10**6


def test_the_copied_command_makes_the_same_run(window, cli, tmp_path):
    (run,) = window.queue("tree-gated", steps=5, seeds=3, max_size=4)
    window.wait_for_state([run], "finished")
    window.press("Copy command")
    cli(*shlex.split(QApplication.clipboard().text())[1:], "--out", tmp_path / "again")
    assert Run(tmp_path / "again").model_file.read_bytes() == run.model_file.read_bytes()
    window.fill(window.tab.form.seeds, "x")
    assert (
        "a seed is a whole number" in window.tab.command.toPlainText()
        and not window.tab.start.isEnabled()
    )


def test_stop_resume_and_a_trainer_that_dies(window):
    window.go("Train")
    process = engine_process("train", "--model", "tree-rnn", "--steps", ENDLESS, *sets())
    try:
        window.until(lambda: len(window.tab.monitor.losses))  # a terminal's run appears, live
    finally:
        process.kill()
        process.wait()
    (run,) = user_runs()
    window.wait_for_state([run], "interrupted")
    assert "killed" in window.tab.monitor.notes.text()
    window.press("Resume")
    window.wait_for_state([run], "running")
    window.press("Stop")
    window.wait_for_state([run], "stopped")


def test_closing_asks_and_can_stop_the_run_and_the_queue(window):
    runs = window.queue("tree-rnn", steps=ENDLESS, seeds="0-1")
    window.wait_for_state(runs[:1], "running")
    window.window.close()
    window.press("Cancel")
    assert window.window.isVisible()
    window.close("Stop and save")
    wait_for(lambda: [run.status().state for run in runs] == ["stopped", "new"])
    window.open()


DYING_WINDOW = f"""
from PySide6.QtWidgets import QApplication
from explorer.app.application import open_window
from engine.runs.folder import user_runs
application = QApplication([])
tab = open_window(None).show_tab("Train")
for name, value in dict(examples=400, slots=8, batch_size=16, validation_size=30).items():
    tab.form.settings.fields[name].set_text(str(value))
tab.form.steps.setText("{ENDLESS}")
tab.start.click()
while not any(run.state_file.exists() for run in user_runs()):
    application.processEvents()
os.kill(os.getpid(), 9)
"""


def test_a_run_outlives_a_window_that_dies(window):
    assert subprocess.run([sys.executable, "-c", DYING_WINDOW], timeout=120).returncode != 0
    window.go("Train")
    window.wait_for_state(user_runs(), "running")
    window.until(lambda: len(window.tab.monitor.losses))
    assert window.tab.stop.isEnabled()


def test_a_folder_that_cannot_be_written_is_named(window):
    paths.home().mkdir(exist_ok=True)
    paths.runs_folder().write_text("in the way")
    assert not window.queue("tree-rnn")
    assert "Could not start" in window.dialog.text()


def test_results_lead_from_a_point_or_a_cell_to_a_mistake(window):
    tab = window.go("Results")
    assert len(tab.chart.curves) == 9
    window.click_row(tab.table_of_runs, "transformer")
    results = Results.load(Run.find("transformer").results_file)
    (curve,) = tab.chart.curves
    close(
        [point.mean for point in curve.points], [s.accuracy for s in results.by_size(12).values()]
    )
    assert {"commonest answer", "LSTM, published"} <= set(window.drawn(tab.chart.legend))
    assert "generated" in tab.about_mistakes.full_text

    plot, point = tab.chart.plot, next(point for point in curve.points if point.size == 9)
    window.click(
        plot.viewport(),
        plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(9, 100 * point.mean))),
    )
    assert tab.mistakes.topLevelItemCount() == sum(m.size == 9 for m in results.mistakes) > 0
    window.click(tab.confusion, window.find(tab.confusion, action=("cell", "<", "#")))
    window.click_row(tab.mistakes, "")
    verdict = window.tab.picture.trace.verdict
    assert (window.tab.title, window.document.question.truth, verdict.prediction) == (
        "Attention",
        "<",
        "#",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="would use the real trash")
def test_compare_rename_and_delete_beside_a_broken_run(window, tmp_path):
    for name in ("first", "broken"):
        shutil.copytree(STORED, paths.runs_folder() / name)
    (paths.runs_folder() / "broken" / "config.json").write_text('{"format": 9}')
    tab = window.go("Results")
    window.click_row(tab.table_of_runs, "broken")
    assert "newer" in tab.about.full_text
    window.click_row(tab.table_of_runs, "tree-rnn")
    window.click_row(tab.table_of_runs, "first", extend=True)
    window.press("Compare")
    assert "width:  6  →  128" in window.dialog.text()
    window.press("OK")
    window.click_row(tab.table_of_runs, "first")
    window.press("Rename")
    window.reply("broken")
    assert "already" in window.dialog.text()
    window.press("OK")
    window.press("Rename")
    window.reply("a & b")
    window.click_row(tab.table_of_runs, "a & b")
    window.press("Delete")
    assert (paths.runs_folder() / "a & b").exists()
    window.press("Move to the trash")
    assert [run.name for run in user_runs()] == ["broken"]
    assert list(tmp_path.glob("share/Trash/files/*/model.safetensors"))


def test_the_slider_replays_checkpoints_and_marks_untrained_weights(window):
    window.window.opener.open(STORED)
    window.settle()
    bar, trained = window.window.pages.model_bar, Run(STORED).checkpoints()[-1]
    window.bot.keyClick(bar.checkpoints.slider, Qt.Key.Key_End)
    window.settle()
    late = window.tab.picture.trace
    window.bot.keyClick(bar.checkpoints.slider, Qt.Key.Key_Home)
    window.settle()
    early = window.tab.picture.trace
    assert (early.model.step, late.model.step) == (0, trained)
    assert (early.states != late.states).any() and window.tab.picture.tables
    assert "untrained" in window.drawn(window.header.verdict)


def drop(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    window.window.dropEvent(
        QDropEvent(
            QPointF(),
            Qt.DropAction.CopyAction,
            data,
            Qt.MouseButton.NoButton,
            Qt.KeyboardModifier.NoModifier,
        )
    )
    window.settle()


def test_a_dropped_file_is_previewed_with_its_bad_rows(window):
    drop(window, CASES / "files" / "bad-formula-on-line-3.tsv")
    report = window.dialog.report.toPlainText()
    assert all(
        part in report for part in ("6 good rows, 1 bad", "A entails B ×1", "line 3: formula B")
    )
    window.press("Use the good rows")
    assert "skip_bad_rows=True" in window.tab.command.toPlainText()


def test_own_trees_with_an_own_cell(window, tmp_path):
    rows = [
        f"({x} (mid w{i}) ({x} {word}))\n"
        for i in range(30)
        for x, word in (("pos", "good"), ("neg", "bad"))
    ]
    (tmp_path / "trees.txt").write_text("".join(rows))
    window.menu("Open data file")
    window.reply(tmp_path / "trees.txt")
    window.press("Use this data")
    window.press("Models")
    window.press("Add")
    window.reply(CELL)
    settings = "width=12 head_width=16 batch_size=16 lr=0.03"
    (run,) = window.queue("tree-rnn", steps=80, settings=settings)
    window.wait_for_state([run], "finished")
    window.press("Explore")
    window.type("( zebra good )")
    assert [window.tab.picture.badge(node) for node in range(3)] == ["?", "pos", "pos"]
    assert any(text.startswith("new 0.") for text in window.drawn())
    window.menu("Random, a size larger")
    assert window.document.question.truth in ("pos", "neg")
    assert window.go("Gradients").picture and window.go("Batch").picture
    window.close()
    window.open(run.path)
    assert "executed" in window.dialog.text() and not window.document.models
    window.press("Choose the file…")
    window.reply(CELL)
    assert window.tab.picture.trace.model.run == run
