"""A run outlasts lost files, busy files, bad lines and too little memory."""

import json
import os
import shutil
import signal
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.errors import DamagedFile
from engine.runs import events, storage
from engine.runs.code import CELL, Origin
from engine.runs.folder import Run
from engine.training.distributed import ProcessGroup
from engine.training.state import TrainState
from engine.training.trainer import Trainer
from tests.support import CASES, ROOT, engine_process, tiny_config, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="needs links, modes and pipes")
STEPS = 12


@pytest.fixture
def data(tmp_path, cli):
    file = tmp_path / "pairs.tsv"
    file.write_text(cli("generate", "--count", 150))
    return file


@pytest.fixture
def run(data, tmp_path):
    return Run.create(tiny_config(data=data, steps=STEPS), tmp_path / "run")


def train(run, stop_when=lambda event: False, cell=None):
    def listen(event):
        if stop_when(event):
            trainer.stop.requested = True

    trainer = Trainer(run, ProcessGroup(), [cell] if cell else [], listen)
    return trainer.train()


def at_step_6(event):
    return isinstance(event, events.Step) and event.step == 6


def history(run):
    found = events.History(run.events_file)
    found.refresh()
    return found


def tensors(file):
    return storage.read_tensors(file)[0]


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_a_cell_with_a_scalar_parameter_trains_resumes_and_loads(backend, data, tmp_path):
    cell = CASES / "scalar_cell.py"
    config = tiny_config(data=data, steps=STEPS).changed(
        code=(Origin(CELL, cell.name),), backend=backend
    )
    run = Run.create(config, tmp_path / "run")
    assert train(run, at_step_6, cell) == "stopped"
    model = engine.train(resume=run.path, code=cell)
    assert model.predict([("a", "b")])[0].prediction in model.labels
    gain = engine.load(run.path, code=cell, checkpoint=STEPS).network.encoder.op.gain
    assert gain.shape == () and gain.item() != 1


def test_a_scalar_that_was_stored_with_one_axis_loads_and_resumes(tmp_path):
    stored = ROOT / "tests" / "stored" / "run-format-1-scalar-cell"
    run = Run(shutil.copytree(stored, tmp_path / "run"))
    cell = CASES / "scalar_cell.py"
    (stored_gain,) = tensors(run.model_file)["encoder.op.gain"]
    assert engine.load(run.path, code=cell).network.encoder.op.gain.item() == stored_gain
    engine.train(resume=run.path, code=cell)
    assert run.status()[:2] == ("finished", 6)


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: os.truncate(file, 100)])
@pytest.mark.parametrize("stop_when", [at_step_6, lambda event: False])
def test_lost_weights_come_back_from_the_checkpoints(harm, stop_when, run, tmp_path, cli):
    whole = Run(shutil.copytree(run.path, tmp_path / "whole"))
    train(whole)
    train(run, stop_when)
    harm(run.model_file)
    cli("train", "--resume", run.path)
    np.testing.assert_equal(tensors(run.model_file), tensors(whole.model_file))
    assert run.status().state == "finished"
    assert run.results_file.read_text() == whole.results_file.read_text()


def test_without_checkpoints_the_last_save_serves_and_without_that_a_message(run, cli):
    train(run)
    last = tensors(run.checkpoint_file(STEPS))
    shutil.rmtree(run.path / "checkpoints")
    run.model_file.unlink()
    cli("train", "--resume", run.path)
    np.testing.assert_equal(tensors(run.model_file), last)
    run.model_file.unlink()
    run.state_file.unlink()
    assert "no checkpoint is left" in cli("train", "--resume", run.path, code=2)


def test_a_run_that_was_stopped_before_its_first_validation_resumes(run):
    assert train(run, lambda event: isinstance(event, events.Start)) == "stopped"
    assert run.state_file.exists() and not run.checkpoints()
    assert train(run) == "finished"
    assert not any("missing" in note for note in history(run).notes)


def test_a_finished_run_whose_data_has_moved_stays_finished(run, data, cli):
    train(run)
    results = run.results_file.read_text()
    data.rename(data.with_name("moved"))
    cli("train", "--resume", run.path)
    assert (run.status().state, run.results_file.read_text()) == ("finished", results)
    run.results_file.unlink()
    cli("train", "--resume", run.path)
    assert run.status().state == "finished"


def test_resuming_leaves_the_results_of_a_later_release_alone(run):
    train(run)
    later = json.dumps(json.loads(run.results_file.read_text()) | {"format": 99})
    run.results_file.write_text(later)
    with pytest.raises(ValueError, match="99"):
        engine.train(resume=run.path)
    assert (run.status().state, run.results_file.read_text()) == ("finished", later)


def too_much_for_numpy():
    np.empty(2**60, np.uint8)


def too_much_for_torch():
    import torch

    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("allocate", [too_much_for_numpy, too_much_for_torch])
def test_running_out_of_memory_is_a_message_and_the_run_goes_on_later(
    allocate, run, cli, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(TrainState, "begin_step", lambda *_: allocate())
        message = cli("train", "--resume", run.path, code=2)
    assert message.count("not enough memory") == 1 and "batch_size" in message
    assert "not enough memory" in run.status().message
    assert train(run) == "finished"


def test_a_fault_of_ours_is_not_taken_for_bad_input(run, cli, monkeypatch):
    monkeypatch.setattr(TrainState, "begin_step", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("train", "--resume", run.path)
    assert run.status().message.startswith("ZeroDivisionError")


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_a_broken_torch_is_named(device, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libcudnn.so.9 is missing')")
    process = engine_process(
        *("train", "--model", "tree-rnn", "--device", device),
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
        stderr=subprocess.PIPE,
        text=True,
    )
    message = process.communicate()[1]
    assert process.returncode == 2
    assert "torch could not be loaded (OSError: libcudnn.so.9 is missing)" in message


def test_a_file_that_is_being_read_does_not_end_the_run(run, monkeypatch):
    """As on Windows. Each file is busy at the first try, and the weights for a whole save."""
    refusals = []
    replace = Path.replace

    def replace_unless_busy(source, target):
        is_held = target == run.model_file and not run.checkpoint_file(STEPS).exists()
        if is_held or target not in refusals:
            refusals.append(target)
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_busy)
    monkeypatch.setattr(storage, "_SECONDS_TO_WAIT_FOR_A_READER", 0.03)
    assert train(run) == "finished"
    assert "another program may have it open" in history(run).notes[0]
    best = engine.load(run.path).step
    np.testing.assert_equal(tensors(run.model_file), tensors(run.checkpoint_file(best)))
    assert not list(run.path.rglob("*.part"))


@posix
def test_an_export_goes_through_a_link_and_keeps_the_mode(tmp_path, cli, qapp):
    target, link = tmp_path / "figure.svg", tmp_path / "link.svg"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target.name)
    cli("render", "stack", "a or b", "-o", link)
    assert link.is_symlink() and "<svg" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    storage.write_output(pipe, b"figure")
    assert os.read(reader, 100) == b"figure" and pipe.is_fifo()
    os.close(reader)


def test_training_on_another_thread_leaves_the_signals_alone_and_can_be_stopped(data, tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    threads = threading.active_count()
    options = dict(model="tree-rnn", data=data, width=8, batch_size=16)
    endless = Run(tmp_path / "endless")
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(engine.train, steps=10**6, out=endless.path, **options)
        try:
            model = pool.submit(engine.train, steps=3, **options).result()
            wait_for(endless.state_file.exists)
            assert signal.getsignal(signal.SIGINT) is handler
        finally:
            endless.request_stop()
        assert isinstance(stopped.exception(), KeyboardInterrupt)
    assert (model.run.status().state, endless.status().state) == ("finished", "stopped")
    assert threading.active_count() <= threads


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"counts": [[7, "#", "#", float("inf")]]}, r"\$.counts\[0\]\[3\]"),
        ({"counts": [[7, "#", "#", 10**400]]}, r"\$.counts\[0\]\[3\]"),
        ({"counts": [[7, "#", "maybe", 5]]}, "no label 'maybe'"),
        ({"mistakes": [[7, "maybe", "#", ["a", "b"]]]}, "no label 'maybe'"),
        ({"loss": "low"}, r"\$.loss"),
        ({"tested_on": None}, r"\$.tested_on"),
    ],
)
def test_bad_results_are_named_with_their_cause(changes, cause, tmp_path):
    run = Run(shutil.copytree(Run.find("tree-rnn").path, tmp_path / "run"))
    run.results_file.write_text(json.dumps(json.loads(run.results_file.read_text()) | changes))
    with pytest.raises(DamagedFile, match=rf"results\.json is damaged: .*{cause}"):
        run.results(run.config())


@pytest.mark.parametrize(
    "line",
    [
        '{"kind": "step", "step": 2, "loss": Infinity, "seconds": 1}',
        '{"kind": "step", "step": "2", "loss": 1, "seconds": 1}',
        '{"kind": "end", "step": 2, "state": ["finished"]}',
        '{"kind": "note", "text": 7}',
        '{"kind": "lunch"}',
        "[]",
    ],
)
def test_a_bad_event_is_skipped_and_named(line, run):
    events.append(run.events_file, events.Step(1, 0.5, 1.0))
    with run.events_file.open("a") as file:
        print(line, file=file)
    events.append(run.events_file, events.Step(3, 0.25, 2.0))
    found = history(run)
    assert found.steps == [(1, 0.5, 1.0), (3, 0.25, 2.0)]
    assert found.notes[0].startswith("A damaged line of events.jsonl")
    assert run.status()[:2] == ("interrupted", 3)
