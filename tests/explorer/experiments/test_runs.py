"""What the window does when runs, their folders or their processes go wrong, and which it shows."""

import json
import os
import shutil
import sys

import pytest

from engine import paths
from engine.errors import InputError
from engine.runs import launcher
from engine.runs.folder import Permit, Run
from engine.runs.results import SHARED_REMARK, Results
from engine.tasks.labelling import NO_ANSWER
from tests.support import tiny_config, wait_for

ENDLESS = 10**6


def copy_of_bundled(name, config=(), results=()):
    """A finished run of one's own, with these keys changed."""
    run = Run(shutil.copytree(Run.find("tree-rnn").path, paths.runs_folder() / name).resolve())
    for file, changes in ((run.config_file, config), (run.results_file, results)):
        file.write_text(json.dumps(json.loads(file.read_text()) | dict(changes)))
    return run


def legend(window):
    return window.drawn(window.tab.chart.legend)


def test_published_rows_stand_only_beside_the_same_test_and_cut_off(window):
    copy_of_bundled("same")
    copy_of_bundled("shorter", config={"max_size": 3, "largest_size": 3})
    copy_of_bundled("split", config={"split": "A"})
    counts = [[size, "#", "#", 100] for size in range(1, 13)]
    copy_of_bundled("other data", results={"counts": counts})
    tab = window.go("Results")
    for name, cause in [("shorter", "size 6"), ("split", "held out"), ("other data", "other data")]:
        window.click_row(tab.table_of_runs, "same")
        assert "LSTM, published" in legend(window)
        window.click_row(tab.table_of_runs, name, extend=True)
        assert "LSTM, published" not in legend(window)
        assert not tab.published.isEnabled() and cause in tab.published.toolTip()


def test_the_warning_of_an_overlap_can_be_read_to_its_end(window):
    copy_of_bundled("no overlap", results={"notes": [], "shared_sizes": []})
    tab = window.go("Results")
    assert " ".join(tab.notes.text().split()).endswith(SHARED_REMARK)
    assert tab.notes.height() >= tab.notes.heightForWidth(tab.notes.width())
    assert tab.confusion.height() > tab.height() / 3
    window.click_row(tab.table_of_runs, "no overlap")
    assert tab.notes.text().endswith("Given as input: the tree.")


def test_results_and_the_model_box_name_the_same_model(window):
    copy_of_bundled("mine", config={"seed": 5})
    tab, box = window.go("Results"), window.window.pages.model_bar.models

    def names():
        hint = next(text for text in window.drawn(tab.confusion) if "rows: the truth" in text)
        return hint.partition("columns: ")[2], box.currentText() or box.placeholderText()

    assert names() == ("worlds", "worlds")
    window.choose("lstm")
    assert names() == ("lstm", "lstm") and len(tab.chart.curves) == 9
    window.click_row(tab.table_of_runs, "transformer")
    assert names() == ("transformer", "transformer")
    window.click_row(tab.table_of_runs, "mine")
    assert names() == ("mine", "mine")
    window.press("Find a failure")
    assert "Model box" in window.notes  # it must not search one that is not on show
    window.choose("transformer")
    assert names() == ("transformer", "transformer")
    window.go("Stack")
    window.choose("tree-gated")
    window.go("Results")
    assert names() == ("tree-gated", "tree-gated")


def test_a_model_clicked_in_the_verdict_is_shown_and_searched(window):
    verdict = window.header.verdict
    for model in window.document.models:
        window.go("Stack")
        window.click(verdict, window.find(verdict, action=("model", model)))
        assert window.window.pages.model_bar.model is window.header.verdict_scene.chosen is model
        if model.name == "transformer":
            assert window.tab.title == "Attention"
            window.header.suggestions.rng.seed(0)
            window.press("Find a failure")
            assert window.notes.startswith("transformer gets this wrong")


def test_no_bad_folder_hides_another_or_breaks_painting(window, monkeypatch):
    copy_of_bundled("good")
    copy_of_bundled("infinite", results={"counts": [[7, "#", "#", float("inf")]]})
    copy_of_bundled("negative", results={"counts": [[7, "#", "#", 9], [7, "#", "<", -5]]})
    copy_of_bundled("unknown", results={"counts": [[7, "?", "!", 5]]})
    copy_of_bundled("unanswered", results={"counts": [[7, "#", NO_ANSWER, 5]]})
    copy_of_bundled("empty", results={"counts": []})
    copy_of_bundled("folder").events_file.mkdir()
    events = [
        {"kind": "start", "step": 0, "majority": 1e300},
        {"kind": "step", "step": 1, "loss": 1e308, "seconds": 0},
        {"kind": "validation", "step": 1, "loss": -1e308, "accuracy": 1e308},
        {"kind": "step", "step": -1e300, "loss": 1e308, "seconds": 0},
    ]
    copy_of_bundled("wild").events_file.write_text("".join(f"{json.dumps(e)}\n" for e in events))
    ours = copy_of_bundled("our fault")

    def load(path, *rest):
        return 1 / 0 if path == ours.results_file else real_load(path, *rest)

    real_load = Results.load
    monkeypatch.setattr(Results, "load", load)
    names = [path.name for path in paths.runs_folder().iterdir()]
    for table in ("queue", "table_of_runs"):
        tab = window.go("Train" if table == "queue" else "Results")
        for name in names:
            window.click_row(getattr(tab, table), name)
            window.window.grab()  # an exception in painting fails the test
    window.click_row(tab.table_of_runs, "our fault")
    assert "Treelens failed" in tab.about.full_text and "damaged" not in tab.about.full_text
    window.click_row(tab.table_of_runs, "unknown")
    assert window.drawn(tab.confusion)[1:] == ["results.json is damaged: this run has no label '!'"]
    window.click_row(tab.table_of_runs, "unanswered")
    assert NO_ANSWER in window.drawn(tab.confusion)
    window.click_row(tab.table_of_runs, "good")
    assert len(tab.chart.curves) == 1


def test_the_queue_shows_several_runs_in_the_smallest_window(window):
    copy_of_bundled("mine")
    queue = window.go("Train").queue
    assert queue.viewport().height() >= 4 * queue.sizeHintForRow(0)


def test_an_unchanged_folder_is_not_read_again_and_a_changed_one_is(window):
    first, second = copy_of_bundled("first"), copy_of_bundled("second")
    window.go("Results")
    runs = window.window.runs
    before = runs.entries
    second.results_file.unlink()
    window.until(lambda: runs.entries[second].tested is None)
    assert runs.entries[first] is before[first]


def test_a_killed_worker_is_started_again_and_waits_for_its_trainer(window):
    first, second = window.queue("tree-rnn", steps=ENDLESS, seeds="0-1")
    window.wait_for_state([first], "running")
    window.go("Stack")
    worker = window.window.runs.worker
    killed = worker.process
    killed.kill()
    window.until(lambda: "started again" in window.notes)
    assert worker.process is not killed
    window.bot.wait(2500)  # long enough for it to start the second too early
    assert not second.log_file.exists()
    first.request_stop()
    window.wait_for_state([second], "running")


def test_a_worker_that_keeps_dying_is_given_up_with_one_message(monkeypatch):
    monkeypatch.setattr(launcher, "ENGINE", [sys.executable, "-c", "pass"])
    launcher.enqueue(Run.create(tiny_config()))
    worker = launcher.Worker()
    for _ in range(3):
        assert worker.revive()
        wait_for(lambda: worker.process.returncode is not None)
    with pytest.raises(InputError, match=r"queue\.log"):
        worker.revive()
    assert not worker.revive()


def test_a_trainer_that_dies_before_it_begins_does_not_stay_queued(monkeypatch, tmp_path):
    monkeypatch.setattr(launcher, "ENGINE", [sys.executable, "-c", "pass"])
    run = Run.create(tiny_config(), tmp_path / "elsewhere")
    launcher.enqueue(run)
    wait_for(lambda: run.status().state == "interrupted")


def test_a_stop_that_cannot_be_written_is_reported(window, tmp_path):
    run = Run.create(tiny_config())
    run.join_queue(Permit("1", []))
    window.window.runs.worker.revive = lambda: False  # so that it stays queued
    run.stop_file.symlink_to(tmp_path / "missing" / "STOP")
    window.go("Train")
    window.press("Stop")
    assert "Could not stop" in window.dialog.text()
    window.press("OK")
    window.window.close()
    window.press("Stop and save")
    assert window.window.isVisible() and "Could not stop" in window.dialog.text()
    run.stop_file.unlink()


def test_a_broken_torch_is_not_taken_for_no_gpu(window, tmp_path, monkeypatch):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "torch.py").write_text("raise ImportError('libcudnn.so.9 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"), prepend=os.pathsep)
    device = window.go("Train").form.device
    device.setCurrentText("find…")
    device.activated.emit(device.currentIndex())
    window.settle()
    assert "libcudnn.so.9 is missing" in window.dialog.text()
    assert device.isEnabled() and device.findText("find…") > 0
