"""The window spares a person's inputs, and starts no run unasked."""

import shutil

import engine
from engine.runs.folder import Run
from explorer.lessons.open_lesson import OpenLesson
from explorer.state.stored import SavedModel, SavedState
from tests.support import tiny_config


def test_exports_and_documents_spare_a_run_and_its_data(window, tmp_path):
    (data := tmp_path / "pairs.csv").write_text("=,a,a\n")
    run = Run.create(tiny_config(data=data))
    config = run.config()
    troubles = []
    window.document.error_message.connect(troubles.append)
    window.window.exporter.write(data)
    window.settle()
    assert "would overwrite the input" in troubles[0]
    for path in (data, run.config_file):
        window.window.opener.save(path)
        assert "choose another name" in window.dialog.text()
        window.press("OK")
    assert (data.read_text(), run.config()) == ("=,a,a\n", config)


def test_a_document_is_saved_over_itself(window, tmp_path):
    SavedState(texts=("a", "b")).save(file := tmp_path / "mine.treelens")
    window.window.opener.open(file)
    window.settle()
    window.type("c")
    window.window.opener.save(file)
    assert SavedState.load(file).texts == ("c", "b")


def test_a_saved_lesson_names_none_of_its_authors_files(tmp_path, qapp):
    (data := tmp_path / "patients.tsv").write_text(
        "".join(f"c{n % 2}\t( w{n} good )\n" for n in range(40))
    )
    (vectors := tmp_path / "glove.txt").write_text("good 1 0\nbad 0 1\n")
    options = dict(task="trees", data=data, vectors=vectors, steps=1, width=4)
    name = str(engine.train("tree-rnn", out=tmp_path / "run", **options).run.path)
    state = SavedState("trees", ("( so good )",), (SavedModel(name),), beside=name, curves=(name,))
    state.save(document := tmp_path / "page.treelens")
    OpenLesson.read(document).save(file := tmp_path / "page.lesson")
    text = file.read_text("utf-8")
    assert not [word for word in (tmp_path.name, "patients", "glove") if word in text]
    OpenLesson.read(file).save(file)
    assert file.read_text("utf-8") == text


def test_a_run_that_was_queued_elsewhere_waits_for_resume(window, home, tmp_path):
    sent = Run.create(tiny_config(steps=2), tmp_path / "sent")
    sent.queued_file.write_text("1")
    run = Run(shutil.copytree(sent.path, home / "runs" / "sent").resolve())
    window.window.runs.pick_up_queue()
    window.go("Train")
    window.wait_for_state([run], "new")
    assert window.window.runs.worker.process is None
    window.press("Resume")
    window.wait_for_state([run], "finished")
