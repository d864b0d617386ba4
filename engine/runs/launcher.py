"""Starting trainers that outlive the window. The queue is the run folders marked QUEUED."""

import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from engine import paths
from engine.runs.folder import Run, user_runs

ENGINE = [sys.executable, "-P", "-m", "engine"]


def _detached(arguments: list[str], log: Path) -> subprocess.Popen[bytes]:
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    with log.open("ab") as output:
        process = subprocess.Popen(
            ENGINE + arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **apart
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leave no zombie
    return process


def start(run: Run, cell: Path | None = None) -> subprocess.Popen[bytes]:
    """The trainer takes the run off the queue once it holds the lock."""
    own_cell = ["--cell", str(cell)] if cell else []
    return _detached(["train", "--resume", str(run.path), "--queued", *own_cell], run.log_file)


def enqueue(run: Run, cell: Path | None = None) -> None:
    """A run with its own cell starts at once: a queue on disk must never name code to execute.

    So does one outside the runs folder, where the worker does not look.
    """
    run.stop_file.unlink(missing_ok=True)
    if cell or run.path.parent != paths.runs_folder().resolve():
        run.queued_file.write_text("starting")  # no place in the queue, but it shows as busy
        start(run, cell)
    else:
        run.queued_file.write_text(str(time.time_ns()))


def waiting() -> list[Run]:
    """Oldest first."""
    places = []
    for run in user_runs():
        try:
            places.append((int(run.queued_file.read_text()), run))
        except (OSError, ValueError):
            continue
    return [run for _, run in sorted(places, key=lambda place: place[0])]


def wake_worker() -> None:
    """Harmless if one is at work already: the second leaves at once."""
    if waiting():
        _detached(["work-queue"], paths.runs_folder() / "queue.log")
