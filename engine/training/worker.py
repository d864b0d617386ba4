"""One detached process works off the queue, a trainer at a time."""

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
                try:
                    launcher.train_in_turn(runs[0])
                except OSError:
                    stuck.add(runs[0])
    launcher.remove_data_copies()
