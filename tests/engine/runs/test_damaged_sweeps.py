"""A sweep outlasts edits to its data and harm to the files of one run."""

import os
from pathlib import Path

import pytest

from engine.cli import main
from engine.data.snapshot import Snapshot
from engine.runs import launcher
from engine.runs.folder import Run
from engine.runs.sweep import with_checksums
from engine.training.worker import work_queue
from tests.engine.runs.test_nothing_lost import config_in, project, train  # noqa: F401


@pytest.fixture(name="folder")
def _folder(project):  # noqa: F811
    return project


@pytest.fixture
def runs(folder):
    configs = [config_in(folder, seed) for seed in (0, 1)]
    return [train(Run.create(each, folder / "sweep" / f"s{each.seed}")) for each in configs]


def printed(capsys, *arguments):
    """Give the output and the warnings of a command, each on one line."""
    capsys.readouterr()
    main([str(argument) for argument in arguments])
    return [" ".join(text.split()) for text in capsys.readouterr()]


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_queued_sweep_trains_on_the_data_as_it_was(is_folder, folder, home, monkeypatch):
    data = folder / "rows.tsv"
    files = [data]
    if is_folder:
        (data := folder / "parts").mkdir()
        files = [(folder / "rows.tsv").rename(data / "train.tsv"), data / "test.tsv"]
        files[1].write_text("good\t( x good )\nbad\t( y bad )\n")
        (folder / "rows.tsv").touch()
    configs = [config_in(folder, seed).changed(data=str(data)) for seed in (0, 1)]
    expected = train(Run.create(configs[1], folder / "expected"))
    snapshot = Snapshot()
    queued = [Run.create(config) for config in with_checksums(configs, snapshot)]
    monkeypatch.setattr(launcher, "wake_worker", lambda: None)
    launcher.Worker().submit(dict.fromkeys(queued, ()), snapshot)
    for file in files:
        file.write_text("good\t( other words )\n" * 9)
    if is_folder:
        (data / "dev.tsv").write_text("bad\t( more words )\n")
    work_queue()
    assert [run.status().state for run in queued] == ["finished", "finished"]
    assert queued[1].model_file.read_bytes() == expected.model_file.read_bytes()
    assert queued[1].results_file.read_bytes() == expected.results_file.read_bytes()
    assert not list((home / "permits").iterdir())


def test_a_report_on_data_needs_the_weights_and_not_the_results(runs, folder, cli, capsys):
    (data := folder / "new.tsv").write_text("good\t( x good )\nbad\t( y bad )\n")
    report = "report", folder / "sweep", "--data", data
    whole = printed(capsys, *report)
    os.truncate(runs[0].results_file, 20)
    assert printed(capsys, *report) == whole
    os.truncate(runs[1].model_file, 100)
    out, warnings = printed(capsys, *report)
    assert out == printed(capsys, "report", runs[0].path, "--data", data)[0] != ""
    assert "s1 is left out" in warnings and "train --resume" in warnings
    assert "train --resume" in printed(capsys, "eval", runs[1].path)[1]
    cli("train", "--resume", runs[1].path)
    assert printed(capsys, *report) == whole


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_text("other 1 0\n")])
def test_a_finished_run_needs_no_vectors(harm, folder, cli, capsys):
    run = train(Run(folder / "run"))
    counts = run.results(run.config()).counts
    harm(folder / "glove.csv")
    run.results_file.unlink()
    assert "glove" not in printed(capsys, "train", "--resume", run.path)[1]
    assert run.results(run.config()).counts == counts
    moved = (folder / "rows.tsv").rename(folder / "moved.tsv")
    cli("train", "--resume", run.path, "--data", moved)
    moved.write_text(moved.read_text().replace("w1", "v"))
    assert "data has changed" in cli("train", "--resume", run.path, code=2)


def test_lost_events_lose_no_run_and_a_lost_config_is_named(runs, folder, capsys):
    whole = printed(capsys, "report", folder / "sweep")
    runs[0].events_file.write_text("")
    assert printed(capsys, "report", folder / "sweep") == whole
    runs[1].config_file.unlink()
    for command in (["report"], ["train", "--resume"]):
        _, warnings = printed(capsys, *command, folder / "sweep")
        assert "s1" in warnings and "is missing. Put back a copy" in warnings
