"""One detached process works off the queue, in as many lanes as there are cores to spare."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from engine.errors import InputError
from engine.runs import cores, launcher
from engine.runs.folder import Run, try_lock


def _lanes(runs: list[Run]) -> int:
    configs = []
    for run in runs:
        with suppress(InputError, OSError):  # its trainer will say what is wrong
            configs.append(run.config())
    return max(1, cores.runs_at_once(configs, cores.chosen_jobs(), spare_cores=1))  # for the window


def work_queue() -> None:
    taken: set[Run] = set()  # or still marked after their turn, as in a read-only folder
    choosing = threading.Lock()

    def waiting() -> list[Run]:
        return [run for run in launcher.waiting() if run not in taken]

    def work_lane(lane: int, runs: list[Run]) -> None:
        launcher.wait_for_turn_to_end(lane)
        while True:
            with choosing:
                # Only the first lane goes on to later runs, which may want the whole machine.
                run = next((run for run in waiting() if lane == 0 or run in runs), None)
                if run is None:
                    return
                taken.add(run)
            with suppress(OSError):
                launcher.train_in_turn(run, lane)
                taken.remove(run)

    while waiting():  # checked again after letting go, in case a run arrived meanwhile
        with try_lock(launcher.worker_lock(), timeout=0.2) as ours:  # a window may be checking it
            if not ours:
                return
            runs = waiting()
            lanes = _lanes(runs)
            with ThreadPoolExecutor(lanes) as pool:
                list(pool.map(work_lane, range(lanes), [runs] * lanes))
    launcher.remove_data_copies()
