"""The one detached process that works off the queue, a trainer at a time."""

import contextlib

from engine.runs import launcher
from engine.runs.folder import Run, try_lock


def work_queue() -> None:
    stuck: set[Run] = set()  # still marked after their turn, as in a read-only folder

    def waiting() -> list[Run]:
        return [run for run in launcher.waiting() if run not in stuck]

    while waiting():  # checked again after letting go, in case a run arrived meanwhile
        with try_lock(launcher.worker_lock(), timeout=0.2) as ours:  # a window may be checking it
            if not ours:
                return
            launcher.wait_for_turn_to_end()
            while runs := waiting():
                _give_turn(runs[0], stuck)


def _give_turn(run: Run, stuck: set[Run]) -> None:
    try:
        place = run.queued_file.read_text()
        launcher.train_in_turn(run)
        with contextlib.suppress(FileNotFoundError):
            if run.queued_file.read_text() == place:  # the trainer died before it could begin
                run.queued_file.unlink()
    except OSError:
        stuck.add(run)
