"""No output replaces an input, a run keeps to its folder, and it can go on elsewhere."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import msgspec
import numpy as np
import pytest

import engine
from engine.errors import InputError
from engine.runs import launcher, storage
from engine.runs.events import Step
from engine.runs.folder import Run, runs_in, user_runs
from engine.runs.packed import PackedRun, pack, unpack
from engine.runs.request import configure
from engine.training.distributed import ProcessGroup
from engine.training.trainer import Trainer
from engine.training.worker import work_queue
from tests.support import CELL, ROOT, tiny_config, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="needs links, signals or a pseudo-terminal")
TREELENS = [sys.executable, "-m", "explorer"]
STEPS = 4


@pytest.fixture
def project(tmp_path):
    """A folder with sentences, their word vectors, and a run that has not begun."""
    (folder := tmp_path / "private-project").mkdir()
    words = ["good", "bad"]
    rows = [f"{words[n % 2]}\t( w{n // 2} {words[n % 2]} )\n" for n in range(60)]
    (folder / "rows.tsv").write_text("".join(rows))
    (folder / "glove.csv").write_text("good 1 0\nbad 0 1\nfine 1 1\n")
    Run.create(config_in(folder), folder / "run")
    return folder


def config_in(project, seed=0, steps=STEPS):
    data, vectors = project / "rows.tsv", project / "glove.csv"
    settings = dict(width=8, batch_size=16, vectors=vectors, steps=steps)
    return configure("tree-rnn", "trees", settings, data, seed=seed)


def train(run, stop_at=None):
    def listen(event):
        if isinstance(event, Step) and event.step == stop_at:
            trainer.stop.requested = True

    trainer = Trainer(run, ProcessGroup(), [], listen)
    trainer.train()
    return run


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def last_weights(run):
    return storage.read_tensors(run.state_file)[0]


def states(folder):
    return [run.status().state for run in runs_in(folder)]


# Outputs


def test_no_command_overwrites_what_a_run_read_or_wrote(project, cli):
    run = train(Run(project / "run"))
    before = contents(project)
    for name in ("rows.tsv", "glove.csv", "run/events.jsonl", "run/../glove.csv"):
        cli("eval", run.path, "--predictions", project / name, code=2)
    assert "overwrite the input" in cli("report", run.path, "-o", project / "glove.csv", code=2)
    with pytest.raises(InputError, match="a file of the run"):
        engine.load("lstm").evaluate(predictions=run.events_file)
    assert "a file of the run" in cli("train", "--model", "lstm", "--out", run.log_file, code=2)
    assert contents(project) == before
    for _ in range(2):  # an earlier output may be replaced, also inside a run's folder
        cli("report", run.path, "-o", run.path / "table.csv")


def test_nor_the_data_that_it_tests_on(tmp_path, cli):
    (mine := tmp_path / "mine.csv").write_text(rows := "=,a,a\n<,a & b,a\n")
    assert "overwrite the input" in cli("report", "lstm", "--data", mine, "-o", mine, code=2)
    assert mine.read_text() == rows


def test_a_report_spares_the_files_of_a_data_folder_that_it_does_not_read(project, cli):
    for name in ("train.csv", "test.csv"):
        (project / name).write_text((project / "rows.tsv").read_text().replace("\t", ","))
    run = train(Run.create(tiny_config(task="trees", data=project, steps=1)))
    command = [*TREELENS, "report", run.path, "-o", project / "test.csv"]
    assert b"overwrite the input" in subprocess.run(command, capture_output=True).stderr
    for _ in range(2):
        cli("report", run.path, "-o", project / "table.csv")


@posix
@pytest.mark.parametrize(
    "target", ["rows.tsv", "cell.py", "run/config.json", "run/checkpoints/step-0.safetensors"]
)
def test_nor_through_a_link(target, project, cli, qapp):
    cell = shutil.copy(CELL, project / "cell.py")
    options = dict(task="trees", data=project / "rows.tsv", steps=1, width=4, code=cell)
    shutil.rmtree(project / "run")
    engine.train("tree-rnn", out=project / "run", **options)
    (link := project / "figure.svg").symlink_to(target)
    before = contents(project)
    command = "render", "stack", "( w1 good )", "--model", project / "run", "--code", cell
    assert "choose another name" in cli(*command, "-o", link, code=2)
    assert contents(project) == before


def test_a_lesson_is_not_overwritten_by_its_handout(tmp_path, cli, qapp):
    text = json.dumps({"format": 1, "pages": [{"state": {"texts": ["a", "b"]}}]})
    (lesson := tmp_path / "misnamed.pdf").write_text(text)
    assert "overwrite the input" in cli("render", "lesson", lesson, "-o", lesson, code=2)
    assert lesson.read_text() == text


# Runs from someone else


def test_only_what_was_queued_here_starts(project, home, tmp_path, monkeypatch):
    launcher.enqueue(queued := Run.create(config_in(project)))
    copy = Run(shutil.copytree(queued.path, queued.path.with_name("copy")))
    assert launcher.waiting() == [queued] and copy.status().state == "new"

    monkeypatch.setenv("TREELENS_HOME", str(shutil.copytree(home, tmp_path / "another home")))
    before = contents(tmp_path)
    assert not launcher.Worker().revive()
    work_queue()
    assert contents(tmp_path) == before
    launcher.enqueue(asked := user_runs()[0])
    assert launcher.waiting() == [asked]


@posix
@pytest.mark.parametrize("is_dangling", [False, True])
def test_a_run_writes_through_no_link(is_dangling, project, tmp_path, cli):
    original = train(Run(project / "run"), stop_at=2)
    names = {file.relative_to(original.path).as_posix() for file in original.path.rglob("*")}
    for name in names - {"config.json"} | {"results.json", "log.txt", "lock", "STOP", "QUEUED"}:
        run = Run(shutil.copytree(original.path, tmp_path / "sent" / name.replace("/", "-")))
        (outside := run.path.with_name(f"{run.name} outside")).mkdir()
        if (link := run.path / name).exists():
            link.rename(outside / "victim")
        if is_dangling:
            shutil.rmtree(outside)
            outside.mkdir()
        elif name != "checkpoints":
            (outside / "victim").write_text("precious")
        link.symlink_to(outside / "victim")
        before = contents(outside)
        run.status()
        assert f"{link}: this is a link" in cli("train", "--resume", run.path, code=2)
        for act in (launcher.enqueue, launcher.start):
            with pytest.raises(PermissionError):
                act(run)
        with suppress(PermissionError):
            run.request_stop()
        assert contents(outside) == before


def test_nor_does_it_add_to_a_hard_link(project, tmp_path, cli):
    (diary := tmp_path / "diary").write_text("precious\n")
    Run(project / "run").events_file.hardlink_to(diary)
    assert "this is a link" in cli("train", "--resume", project / "run", code=2)
    assert diary.read_text() == "precious\n"


def test_a_packed_run_holds_no_path_and_still_tells_its_vectors_apart(project, tmp_path):
    model = engine.train(resume=project / "run")
    results = model.run.results(model.config)
    packed = pack(model.config, model.network.state_dict(), model.step, results)
    stored = msgspec.json.encode(packed)
    assert not [name for name in (b"private-project", b"glove", b"rows.tsv") if name in stored]
    copy = engine.load(unpack(packed, tmp_path / "unpacked").path)
    ours, theirs = (each.predict("( w1 good )")[0] for each in (model, copy))
    assert ours.probabilities == theirs.probabilities
    assert msgspec.json.decode(stored, type=PackedRun) == packed

    # A lesson that an earlier release wrote loses its path when it is saved again.
    earlier = json.loads(stored)
    earlier["config"]["settings"]["vectors"] = "C:\\Users\\ada\\other.txt"
    again = msgspec.convert(earlier, PackedRun, str_keys=True)
    assert "Users" not in str(again.config) and again.config != packed.config


# Going on


def test_a_moved_run_goes_on_with_the_same_files_alone(project, tmp_path, cli):
    whole = train(Run.create(config_in(project), tmp_path / "whole"))
    train(Run(project / "run"), stop_at=2)
    moved = project.rename(tmp_path / "moved")
    run = Run(moved / "run")
    resume = "train", "--resume", run.path
    data, vectors = ("--data", moved / "rows.tsv"), ("--set", f"vectors={moved / 'glove.csv'}")
    assert "with --data PATH" in cli(*resume, code=2)
    assert "with --set vectors=FILE" in cli(*resume, *data, code=2)
    assert "takes only" in cli(*resume, *data, "--set", "lr=1", code=2)
    (other := moved / "other.tsv").write_text((moved / "rows.tsv").read_text().replace("w1", "v"))
    assert "data has changed" in cli(*resume, "--data", other, *vectors, code=2)
    assert run.config() == whole.config()

    cli(*resume, *data, *vectors)
    np.testing.assert_equal(last_weights(run), last_weights(whole))
    assert run.results(run.config()).counts == whole.results(whole.config()).counts
    cli("eval", run.path)  # it remembers the new place


def test_a_moved_sweep_gives_other_data_to_none_of_its_runs(project, tmp_path):
    runs = [Run.create(config_in(project, seed), project / "sweep" / str(seed)) for seed in (0, 1)]
    train(runs[1], stop_at=2)
    (other := project / "other.tsv").write_text((project / "rows.tsv").read_text().upper()[30:])
    with pytest.raises(InputError, match="cannot go on with these files"):
        engine.sweep(resume=project / "sweep", data=other)
    assert runs[0].config() == config_in(project)
    moved = (project / "rows.tsv").rename(tmp_path / "renamed.tsv")
    engine.sweep(resume=project / "sweep", data=moved)
    assert states(project / "sweep") == ["finished", "finished"]


def test_a_run_goes_on_with_another_device_and_backend(project, tmp_path, cli):
    """Torch on the CPU stands in for a GPU that is then missing."""
    whole = train(Run.create(config_in(project), tmp_path / "whole"))
    run = train(Run.create(config_in(project).changed(backend="torch")), stop_at=2)
    run.config().changed(device="cuda:99").save(run.config_file)
    assert "--resume takes another --device" in cli("train", "--resume", run.path, code=2)
    engine.train(resume=run.path, device="cpu", backend="numpy")
    assert (run.status().state, run.config().device) == ("finished", "cpu")
    for name, expected in last_weights(whole).items():
        np.testing.assert_allclose(last_weights(run)[name], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["run-format-1", "run-format-2"])
def test_a_stored_run_is_the_same_run_after_a_move(name, tmp_path):
    stored = Run(ROOT / "tests" / "stored" / name)
    run = Run(shutil.copytree(stored.path, tmp_path / "run"))
    engine.train(resume=run.path, backend="numpy", device="auto")
    assert run.config() == stored.config().changed(backend="numpy", device="auto")


@pytest.mark.parametrize("by_resume", [True, False])
def test_a_sweep_goes_on_past_its_damaged_runs(by_resume, project, cli):
    out = project / "sweep"
    runs = [Run.create(config_in(project, seed), out / f"seed={seed}") for seed in range(4)]
    for run, stop_at in zip(runs, (2, 2, None, 2), strict=True):
        train(run, stop_at)
    for file in (runs[0].config_file, runs[1].state_file, runs[2].results_file):
        os.truncate(file, 50)
    assert f"treelens train --resume {runs[2].path}" in cli("report", out, code=2)
    command = ["train", "--resume", out]
    if not by_resume:
        command = ["train", "--model", "tree-rnn", "--task", "trees", "--seed", "0-3", "--out", out]
        command += ["--data", project / "rows.tsv", "--set", f"vectors={project / 'glove.csv'}"]
        command += ["--steps", STEPS, "--set", "width=8", "--set", "batch_size=16"]
    *_, first, second = cli(*command, code=2).splitlines()
    assert f"{runs[0].config_file} is damaged" in first and "delete this run's folder" in first
    assert f"{runs[1].state_file} is damaged" in second and "delete it" in second
    assert states(out)[2:] == ["finished", "finished"] and runs[2].results(runs[2].config())

    shutil.rmtree(runs[0].path)
    runs[1].state_file.unlink()
    cli(*command)
    assert set(states(out)) == {"finished"}


def test_a_run_that_was_sent_as_its_weights_alone_is_not_trained_over(tmp_path, cli):
    original = Run.find("tree-rnn")
    run = Run(shutil.copytree(original.path, tmp_path / "run"))
    assert "the only copy" in cli("train", "--resume", run.path, code=2)
    assert run.model_file.read_bytes() == original.model_file.read_bytes()


def test_hidden_files_are_neither_contents_nor_runs(project, tmp_path):
    (out := tmp_path / "opened in Finder").mkdir()
    for name in (".DS_Store", "._notes.txt", "Thumbs.db"):
        (out / name).write_bytes(b"\0")
    run = Run.create(config_in(project), out)
    shutil.copytree(out, tmp_path / ".backup")
    assert runs_in(tmp_path) == [run]
    with pytest.raises(InputError, match="cannot be a folder's name"):
        run.rename(".hidden")


# Standard output


def test_training_goes_on_when_nobody_reads_its_output(project):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*TREELENS, "train", "--resume", project / "run"]
    code = subprocess.run(command, stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert (code, Run(project / "run").status().state) == (0, "finished")


@posix
def test_closing_the_terminal_saves_the_very_step(project):
    run = Run.create(config_in(project, steps=10**6))
    terminal, its_end = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    process = subprocess.Popen([*TREELENS, "train", "--resume", run.path], **streams)
    os.close(its_end)
    try:
        wait_for(run.state_file.exists)
        os.close(terminal)
        process.send_signal(signal.SIGHUP)
        assert process.wait(30) == 0
    finally:
        process.kill()
    state, step, _ = run.status()
    assert (state, step) == ("stopped", storage.read_tensors(run.state_file)[1]["step"])


def test_output_is_utf8_whatever_the_code_page(cli):
    narrow = dict(env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    rows = subprocess.run([*TREELENS, "generate", "--readable"], **narrow).stdout.decode()
    assert "∧" in rows and rows.splitlines() == cli("generate", "--readable").splitlines()
    assert "ж.lesson" in subprocess.run([*TREELENS, "ж.lesson"], **narrow).stderr.decode()
