"""Starting trainers that outlive the window. The queue is the runs that have a `Permit`."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from engine import paths
from engine.data.snapshot import Snapshot
from engine.errors import InputError
from engine.runs import guard, storage
from engine.runs.code import Files
from engine.runs.config import Config
from engine.runs.folder import Permit, Run, try_lock, user_runs

ENGINE = [sys.executable, "-P", "-m", "engine"]
_MAX_RESTARTS = 3


def _detached(arguments: list[str], log: Path) -> subprocess.Popen[bytes]:
    """Run a command of the engine, in a process that lives on when this one ends."""
    options: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        options = {"creationflags": flags}
    with log.open("ab") as output:
        process = subprocess.Popen(
            ENGINE + arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leave no zombie
    return process


def start(run: Run, code: Files = ()) -> subprocess.Popen[bytes]:
    """Start a trainer, which takes the run off the queue once it holds the lock."""
    guard.check_run_folder(run.path)  # before its log is opened
    code_flags = [f"--code={file}" for file in code]
    return _detached(["train", "--resume", str(run.path), "--queued", *code_flags], run.log_file)


def enqueue(run: Run, code: Files = ()) -> None:
    """Queue a run. One outside the runs folder, where the worker does not look, starts at once."""
    permit = Permit(str(time.time_ns()), [str(file.resolve()) for file in code])
    run.join_queue(permit)
    if run.path.parent == paths.runs_folder().resolve():
        return
    try:
        trainer = start(run, code)
    except OSError:
        run.leave_queue()
        raise

    def wait() -> None:
        with suppress(OSError):
            _wait_for_trainer(trainer, run, permit)

    threading.Thread(target=wait, daemon=True).start()


def _wait_for_trainer(trainer: subprocess.Popen[bytes], run: Run, permit: Permit) -> None:
    trainer.wait()
    if run.permit() == permit:  # it died before it could begin
        run.leave_queue()


def waiting() -> list[Run]:
    """List the runs that were queued on this machine, oldest first."""
    places = {run: int(permit.place) for run in user_runs() if (permit := run.permit())}
    return sorted(places, key=lambda run: places[run])


def data_copy(config: Config) -> Path:
    """Name the file that holds a queued sweep's data as it was, until the queue is empty."""
    digest = hashlib.sha256(ascii((config.data, config.file_checksum)).encode()).hexdigest()[:16]
    return paths.home() / "permits" / f"{digest}.data"


def remove_data_copies() -> None:
    # A copy is made after its runs are queued, so look in this order to remove none too soon.
    copies = list(paths.home().glob("permits/*.data"))
    if not waiting():
        for copy in copies:
            storage.remove(copy)


def worker_lock() -> Path:
    return paths.runs_folder() / "queue.lock"


def _worker_log() -> Path:
    return paths.runs_folder() / "queue.log"


def _turn_file(lane: int) -> Path:
    """Name the file that says whose turn it is, since a trainer outlives a killed worker."""
    return paths.runs_folder() / f"queue.turn{lane or ''}"


def train_in_turn(run: Run, lane: int) -> None:
    if permit := run.permit():  # unless it has just been stopped
        _turn_file(lane).write_bytes(os.fsencode(run.name))
        _wait_for_trainer(start(run, [Path(file) for file in permit.code]), run, permit)
        wait_for_turn_to_end(lane)


def wait_for_turn_to_end(lane: int) -> None:
    try:
        name = os.fsdecode(_turn_file(lane).read_bytes())
    except FileNotFoundError:
        return
    while Run(paths.runs_folder() / name).is_running():
        time.sleep(0.5)
    _turn_file(lane).unlink(missing_ok=True)


def wake_worker() -> subprocess.Popen[bytes] | None:
    """Start a worker if runs are waiting. If one is at work already, the second soon leaves."""
    return _detached(["work-queue"], _worker_log()) if waiting() else None


class Worker:
    """The queue's worker, as a window looks after it."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None  # the last one started from here
        self._submitting = threading.Lock()
        self._stalled_at: Run | None = None
        self._restarts = 0  # with that run at the head of the queue

    def submit(self, runs: Mapping[Run, Files], data: Snapshot | None = None) -> None:
        """Queue the runs, each with any code of its own. Those of a sweep share their `data`."""
        with self._submitting:
            self._stalled_at = None
            for run, code in runs.items():
                enqueue(run, code)
            if data and (config := next(iter(runs)).config()).file_checksum:
                storage.replace_file(data_copy(config), data.to_bytes())
            self.process = wake_worker()

    def revive(self) -> bool:
        """Start a worker if runs are waiting without one. Was that so?"""
        if self._submitting.locked() or self._is_alive():
            return False
        queue = waiting()
        if not queue:
            return False
        if queue[0] != self._stalled_at:
            self._stalled_at = queue[0]
            self._restarts = 0
        self._restarts += 1
        if self._restarts <= _MAX_RESTARTS:
            self.process = wake_worker()
            return True
        if self._restarts == _MAX_RESTARTS + 1:  # say it once
            raise InputError(f"its worker keeps ending at {queue[0].name}; see {_worker_log()}")
        return False

    def _is_alive(self) -> bool:
        if self.process and self.process.returncode is None:  # it may not have the lock yet
            return True
        if not worker_lock().exists():
            return False
        with try_lock(worker_lock(), timeout=0) as free:
            return not free
