"""Nothing is lost: each of these uses real processes and real files."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.numpy

from engine.loading import load_run
from engine.runs import events, launcher, storage
from engine.runs.folder import Run
from engine.training.distributed import gpu_for_rank
from engine.training.trainer import CHECKPOINTS, FALLS, Progress, _checkpoint_steps
from tests.support import ROOT, close, engine_process, sets, tiny_config, wait_for

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")
STORED = ROOT / "tests" / "stored" / "run-format-1"
RANDOMISED = dict(steps=600, dropout=0.1, word_dropout=0.05, curriculum=0.1)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A small file, so that the test after training is quick too."""
    file = tmp_path_factory.mktemp("data") / "pairs"
    file.write_bytes(
        subprocess.check_output([sys.executable, "-m", "engine", "generate", "--count", "300"])
    )
    return file


@pytest.fixture(scope="module")
def uninterrupted(data, tmp_path_factory):
    run = Run.create(tiny_config(data=data, **RANDOMISED), tmp_path_factory.mktemp("whole") / "run")
    assert engine_process("train", "--resume", run.path).wait() == 0
    return run


@pytest.fixture
def run(data, tmp_path):
    return Run.create(tiny_config(data=data, **RANDOMISED), tmp_path / "run")


def weights(run):
    return [storage.read_tensors(file)[0] for file in (run.state_file, run.model_file)]


def assert_resumes_exactly(run, uninterrupted, cli):
    cli("train", "--resume", run.path)
    assert run.status()[:2] == ("finished", 600)
    assert run.checkpoints() == uninterrupted.checkpoints()
    np.testing.assert_equal(weights(run), weights(uninterrupted))
    ours, theirs = events.History(run.events_file), events.History(uninterrupted.events_file)
    assert ours.refresh() and theirs.refresh() and ours.validations == theirs.validations


@pytest.mark.parametrize(
    "how", ["STOP", pytest.param("SIGINT", marks=posix), pytest.param("SIGTERM", marks=posix)]
)
def test_a_stop_saves_the_very_step_and_resumes_exactly(how, run, uninterrupted, cli):
    process = engine_process("train", "--resume", run.path)
    wait_for(lambda: len(run.checkpoints()) > 2)
    assert run.status().state == "running"
    run.request_stop() if how == "STOP" else process.send_signal(getattr(signal, how))
    assert process.wait(30) == 0
    state, step, _ = run.status()
    assert state == "stopped"
    assert storage.read_tensors(run.state_file)[1]["step"] == step
    assert_resumes_exactly(run, uninterrupted, cli)


def test_a_stop_does_not_wait_for_the_data(tmp_path):
    run = Run.create(tiny_config(examples=10**7), tmp_path / "run")
    process = engine_process("train", "--resume", run.path)
    wait_for(run.lock_file.exists)
    time.sleep(1.5)
    wait_for(run.is_running)
    run.request_stop()
    assert (process.wait(30), run.status().state) == (0, "stopped")


KILLED_IN_A_SAVE = """
import os, sys
from engine.cli import main
left, sync = int(sys.argv[1]), os.fsync
def die(descriptor):
    global left
    if (left := left - 1) == 0:
        os.ftruncate(descriptor, 100)
        os.kill(os.getpid(), 9)
os.fsync = die
main(sys.argv[2:])
"""


def test_kill_9_at_any_moment_even_in_a_save(run, uninterrupted, cli):
    for save in (1, 3, 4, 5, 9):  # the config, then checkpoints, best weights and states
        command = [sys.executable, "-c", KILLED_IN_A_SAVE, str(save), "train", "--resume", run.path]
        assert subprocess.run(command, capture_output=True).returncode != 0
        assert run.status().state in ("new", "interrupted")
        assert [load_run(run, step=step).step for step in run.checkpoints()] == run.checkpoints()
    process = engine_process("train", "--resume", run.path)
    wait_for(lambda: len(run.checkpoints()) > 8)
    process.kill()
    process.wait()
    with run.events_file.open("a") as file:
        file.write('{"kind": "step", "st')
    assert run.status().state == "interrupted"
    assert_resumes_exactly(run, uninterrupted, cli)
    history = events.History(run.events_file)
    history.refresh()
    assert "A half-written event was skipped." in history.notes


@posix
def test_a_full_disk_is_named_and_the_run_goes_on_later(run, uninterrupted, cli):
    import resource

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    process = engine_process(
        "train", "--resume", run.path, preexec_fn=little_room, stderr=subprocess.PIPE, text=True
    )
    message = process.communicate()[1]
    assert process.returncode == 2
    assert message == f"treelens: {run.state_file}: File too large\n"
    assert "too large" in run.status().message
    assert_resumes_exactly(run, uninterrupted, cli)


@pytest.mark.skipif(sys.platform != "linux", reason="drops a Linux capability")
def test_a_read_only_folder(uninterrupted, tmp_path):
    import ctypes

    def without_privilege():  # root would write there anyway
        drop_capability, override_permissions = 24, 1
        ctypes.CDLL(None).prctl(drop_capability, override_permissions)

    def attempt(*arguments):
        process = engine_process(
            *arguments, preexec_fn=without_privilege, stderr=subprocess.PIPE, text=True
        )
        return process.communicate()[1], process.returncode

    folder = shutil.copytree(uninterrupted.path, tmp_path / "run")
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    for arguments in (["--resume", folder], ["--model", "worlds", "--out", folder / "new"]):
        message, code = attempt("train", *arguments)
        assert (code, message.count("\n")) == (2, 1) and "Permission denied" in message
    assert attempt("predict", "a", "b", "--model", folder) == ("", 0)
    folder.chmod(0o755)


def test_out_never_overwrites_and_one_folder_has_one_trainer(tmp_path, cli):
    run = Run(tmp_path / "run")
    process = engine_process(
        "train", "--model", "tree-rnn", "--out", run.path, "--steps", 10**6, *sets()
    )
    try:
        wait_for(run.state_file.exists)
        assert "another process" in cli("train", "--resume", run.path, code=2)
        assert "not empty" in cli("train", "--model", "worlds", "--out", run.path, code=2)
        assert (run.status().state, run.config().preset) == ("running", "tree-rnn")
    finally:
        process.kill()
        process.wait()


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    config["settings"] |= changes.pop("settings", {})
    (folder / "config.json").write_text(json.dumps(config | changes))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda d: os.truncate(d / "model.safetensors", 500), "is damaged"),
        (
            lambda d: safetensors.numpy.save_file({"w": np.ones(2)}, d / "model.safetensors"),
            "not written by Treelens",
        ),
        (lambda d: shutil.copy(Run.find("lstm").model_file, d), "has shape"),
        (
            lambda d: storage.write_tensors(d / "model.safetensors", {"w": np.ones(2)}, format=2),
            "newer",
        ),
        (lambda d: edit_config(d, format=99), "newer"),
        (lambda d: edit_config(d, settings={"width": 4096}), "larger model"),
        (lambda d: edit_config(d, settings={"width": 10**9}), "<= 4096 - at `$.width`"),
        (lambda d: edit_config(d, words=[1]), "got `int` - at `$.words[0]`"),
        (lambda d: edit_config(d, sides=7), "sides"),
        (lambda d: edit_config(d, task="chess"), "unknown task"),
        (lambda d: (d / "config.json").write_text("[" * 100_000), "is damaged"),
    ],
)
def test_a_damaged_or_foreign_run_gets_a_clear_message(harm, cause, tmp_path, cli):
    harm(folder := shutil.copytree(STORED, tmp_path / "run"))
    assert cause in cli("predict", "a", "b", "--model", folder, code=2)


def test_changed_data_cannot_resume(data, tmp_path, cli):
    own = shutil.copy(data, tmp_path / "pairs")
    cli(
        "train",
        "--model",
        "tree-rnn",
        "--data",
        own,
        "--steps",
        2,
        "--out",
        tmp_path / "run",
        *sets(examples=None),
    )
    own.write_text("".join(own.read_text().splitlines(True)[5:]))
    assert "data has changed" in cli("train", "--resume", tmp_path / "run", code=2)


def test_checkpoints_and_events_are_bounded(uninterrupted):
    steps = set(uninterrupted.checkpoints())
    assert CHECKPOINTS < len(steps) <= CHECKPOINTS + 1 + FALLS
    assert steps - {0} > _checkpoint_steps(uninterrupted.config().settings) - {0}  # the loss fell


def test_checkpoints_crowd_where_the_loss_falls():
    losses = [2.0] * 100 + [2.0 - step / 10 for step in range(20)] + [0.0, 0.5] * 100
    progress, earned = Progress(), set()
    for step, loss in enumerate(losses):
        progress.advance(loss, begins_start=step == 0)
        earned.add(progress.fell_at)
    earned.remove(-1)
    assert FALLS / 2 < len(earned) <= FALLS and 100 < min(earned) < max(earned) < 125


def test_a_run_of_format_1_still_opens_and_resumes(tmp_path, cli):
    run = Run(shutil.copytree(STORED, tmp_path / "run"))
    expected = json.loads((STORED.parent / "run-format-1-answer.json").read_text())
    found = json.loads(cli("predict", "~a | d", "d", "--model", run.path, "--json"))
    assert found["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-5)
    assert run.status().state == "stopped"
    cli("train", "--resume", run.path)
    assert run.status().state == "finished"


def test_the_queue_runs_in_order_and_survives_a_bad_run(data):
    runs = [Run.create(tiny_config(data=data, steps=3, seed=seed)) for seed in range(4)]
    runs[1].config_file.write_text("{")
    for run in runs:
        launcher.enqueue(run)
    runs[2].request_stop()
    assert launcher.waiting() == [runs[0], runs[1], runs[3]]
    launcher.wake_worker()
    launcher.wake_worker()
    wait_for(lambda: runs[3].status().state == "finished")
    assert [run.status().state for run in runs] == ["finished", "interrupted", "new", "finished"]
    assert "config.json is damaged" in runs[1].status().message
    assert runs[0].results_file.stat().st_mtime < runs[3].model_file.stat().st_mtime


def torchrun(*arguments):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *loopback, "--nproc-per-node=2"]
    command += map(str, arguments)
    return subprocess.Popen(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})


# As on two machines: a relative path leads only the main process to the run.
WITHOUT_A_SHARED_DISK = """
import os, sys
from engine.cli import main
os.chdir(sys.argv[1 + int(os.environ["RANK"])])
sys.exit(main(["train", "--resume", "together"]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun's rendezvous is tested on Linux")
def test_two_processes_stop_together_and_end_as_one_does(data, tmp_path, cli):
    options = ["--model", "tree-lstm", "--data", data, "--steps", 150]
    options += sets(examples=None, batch_size=15, optimiser="adamw", lr=1e-3)
    alone, together = Run(tmp_path / "alone"), Run(tmp_path / "together")
    process = torchrun("-m", "engine", "train", *options, "--out", together.path)
    wait_for(lambda: len(together.checkpoints()) > 1)
    together.request_stop()
    assert (process.wait(60), together.status().state) == (0, "stopped")

    (other_disk := tmp_path / "other disk").mkdir()
    (script := tmp_path / "resume.py").write_text(WITHOUT_A_SHARED_DISK)
    assert torchrun(script, tmp_path, other_disk).wait(120) == 0
    assert not any(other_disk.iterdir())
    cli("train", *options, "--backend", "torch", "--out", alone.path)
    for key, value in load_run(alone, step=150).network.state_dict().items():
        close(load_run(together, step=150).network.state_dict()[key], value, 1e-4)


def test_each_process_takes_a_gpu_of_its_own():
    assert [gpu_for_rank("cuda", rank, 4) for rank in range(2)] == ["cuda:0", "cuda:1"]
    assert [gpu_for_rank("cuda:0", rank, 4) for rank in range(2)] == ["cuda:0", "cuda:1"]
    assert [gpu_for_rank("cuda:2", rank, 4) for rank in range(2)] == ["cuda:2", "cuda:3"]
    with pytest.raises(ValueError, match="has 1 GPU;"):
        gpu_for_rank("cuda:0", 1, 1)
