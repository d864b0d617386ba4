"""Starting trainers that outlive the window. The queue is the run folders marked QUEUED."""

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
from engine.errors import InputError
from engine.runs import storage
from engine.runs.code import Files
from engine.runs.folder import Run, try_lock, user_runs

ENGINE = [sys.executable, "-P", "-m", "engine"]
_MOST_RESTARTS = 3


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
    """The trainer takes the run off the queue once it holds the lock."""
    own_code = [f"--code={file}" for file in code]
    return _detached(["train", "--resume", str(run.path), "--queued", *own_code], run.log_file)


def enqueue(run: Run, code: Files = ()) -> None:
    """A run outside the runs folder, where the worker does not look, starts at once."""
    run.stop_file.unlink(missing_ok=True)
    if run.path.parent != paths.runs_folder().resolve():
        return _start_at_once(run, code)
    place = str(time.time_ns())  # the queue is in the order of these times
    if code:
        _permit_file(run).parent.mkdir(exist_ok=True)
        files = [str(file.resolve()) for file in code]
        storage.write_json(_permit_file(run), {"place": place, "code": files})
    run.queued_file.write_text(place)


def _permit_file(run: Run) -> Path:
    """The code that a person named for one turn in the queue.

    It lies outside the run's folder, so a run that comes from someone else cannot bring one.
    """
    return paths.home() / "permits" / f"{run.name}.json"


def _permitted_code(run: Run) -> list[Path]:
    try:
        permit = storage.read_json(_permit_file(run))
        is_this_turn = permit["place"] == run.queued_file.read_text()
    except (FileNotFoundError, InputError):  # the trainer will say if it needed any
        return []
    return [Path(file) for file in permit["code"]] if is_this_turn else []


def _start_at_once(run: Run, code: Files) -> None:
    mark = f"starting {time.time_ns()}"  # no place in the queue, but it shows as busy
    run.queued_file.write_text(mark)
    try:
        trainer = start(run, code)
    except OSError:
        run.queued_file.unlink()
        raise

    def unmark_if_it_never_began() -> None:
        trainer.wait()
        with suppress(OSError):
            if run.queued_file.read_text() == mark:
                run.queued_file.unlink()

    threading.Thread(target=unmark_if_it_never_began, daemon=True).start()


def waiting() -> list[Run]:
    """Oldest first."""
    places = []
    for run in user_runs():
        try:
            places.append((int(run.queued_file.read_text()), run))
        except (OSError, ValueError):
            continue
    return [run for _, run in sorted(places, key=lambda place: place[0])]


def worker_lock() -> Path:
    return paths.runs_folder() / "queue.lock"


def _worker_log() -> Path:
    return paths.runs_folder() / "queue.log"


def _turn_file() -> Path:
    """Names the run whose turn it is, since its trainer outlives a worker that is killed."""
    return paths.runs_folder() / "queue.turn"


def train_in_turn(run: Run) -> None:
    _turn_file().write_bytes(os.fsencode(run.name))
    start(run, _permitted_code(run)).wait()
    if not run.queued_file.exists():  # or it has been queued again
        _permit_file(run).unlink(missing_ok=True)
    wait_for_turn_to_end()


def wait_for_turn_to_end() -> None:
    try:
        name = os.fsdecode(_turn_file().read_bytes())
    except FileNotFoundError:
        return
    while Run(paths.runs_folder() / name).is_running():
        time.sleep(0.5)
    _turn_file().unlink(missing_ok=True)


def wake_worker() -> subprocess.Popen[bytes] | None:
    """Harmless if one is at work already: the second soon leaves."""
    return _detached(["work-queue"], _worker_log()) if waiting() else None


class Worker:
    """The queue's worker, as a window looks after it."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None  # the last one started from here
        self._submitting = threading.Lock()
        self._stalled_at: Run | None = None
        self._restarts = 0  # with that run at the head of the queue

    def submit(self, runs: Mapping[Run, Files]) -> None:
        """Each with its own code, if it has any."""
        with self._submitting:
            self._stalled_at = None
            for run, code in runs.items():
                enqueue(run, code)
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
        if self._restarts <= _MOST_RESTARTS:
            self.process = wake_worker()
            return True
        if self._restarts == _MOST_RESTARTS + 1:  # say it once
            raise InputError(f"its worker keeps ending at {queue[0].name}; see {_worker_log()}")
        return False

    def _is_alive(self) -> bool:
        if self.process and self.process.returncode is None:  # it may not have the lock yet
            return True
        if not worker_lock().exists():
            return False
        with try_lock(worker_lock(), timeout=0) as free:
            return not free
