"""Says how long the runs on the Train tab's form will take, before they start."""

import math
import pickle
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from statistics import mean

from PySide6.QtCore import QObject, QTimer

from engine import cancellation
from engine.errors import InputError
from engine.runs.code import NO_CODE, Code
from engine.runs.config import Config
from engine.runs.cores import chosen_jobs, runs_at_once
from engine.runs.launcher import ENGINE
from explorer.state.jobs import Job
from explorer.ui.controls import label

_PAUSE = 600  # milliseconds without an edit, before a trial begins
_MOST_TRIALS = 6  # a larger sweep is judged by a sample of its runs
_SECONDS_BETWEEN_CHECKS = 0.05
# Nobody has pressed Train yet, so a trial may take no more than this.
_MOST_SECONDS = 60
_MOST_BYTES = 1.5e9


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 10_000 else f"{seconds / 3600:,.0f} hours"


def _time_trial(code: Code, config: Config) -> float:
    """Ask a child process for the seconds of one start, since the window must not train."""
    import psutil  # late, so that the window opens sooner

    request: bytes | None = pickle.dumps((config, code.files_for(config.code)))
    deadline = time.monotonic() + _MOST_SECONDS
    pipe, command = subprocess.PIPE, [*ENGINE, "time-trial"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        try:
            while child.returncode is None:
                cancellation.check()
                with suppress(psutil.NoSuchProcess):
                    memory = psutil.Process(child.pid).memory_info().rss
                    if memory > _MOST_BYTES or time.monotonic() > deadline:
                        raise InputError("Too large to time before it starts.")
                with suppress(subprocess.TimeoutExpired):
                    sending, request = request, None
                    output, _ = child.communicate(sending, _SECONDS_BETWEEN_CHECKS)
        finally:
            child.kill()
    if child.returncode != 0:
        raise InputError("A trial failed. Training will say why.")
    return float(output.split()[-1])  # a person's code may print something first


def describe(configs: Sequence[Config], seconds_of: Callable[[Config], float]) -> str:
    """Say how long these runs take, given the seconds of one start."""
    different = [config for config in configs if config.seed == configs[0].seed]
    timed = Random(0).sample(different, min(len(different), _MOST_TRIALS))
    least = [seconds_of(config) for config in timed]
    most = [seconds * config.settings.starts for seconds, config in zip(least, timed, strict=True)]
    turns = math.ceil(len(configs) / runs_at_once(configs, chosen_jobs(), spare_cores=1))
    text = f"About {duration(mean(least) * turns)} of training"
    if most != least:
        text += f" (up to {duration(mean(most) * turns)}, if it must begin again)"
    return f"{text}, then a test."


class Estimate(QObject):
    """Its `label` follows the runs that it is shown."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.label = label(wrap=True)
        self.label.setToolTip("From a few steps on this computer")
        self._configs: Sequence[Config] = ()
        self._code = NO_CODE
        self._timing = Job(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE)
        self._pause.timeout.connect(self._begin)

    def show(self, configs: Sequence[Config], code: Code = NO_CODE) -> None:
        self._timing.cancel()
        self._configs, self._code = configs, code
        self.label.setText("Timing a few steps…" if configs else "")
        self._pause.start()

    def _begin(self) -> None:
        if self._configs:
            work = partial(describe, self._configs, partial(_time_trial, self._code))
            self._timing.start(work, self.label.setText, self.label.setText)
