"""Says how long the runs on the Train tab's form will take, before they start."""

import pickle
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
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


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} hours"


def _time_trial(config: Config, code: Code) -> float:
    """Ask a child process, since the window must not train."""
    request: bytes | None = pickle.dumps((config, code.files_for(config.code)))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*ENGINE, "time-trial"], **pipes) as child:  # type: ignore[call-overload]
        try:
            while child.returncode is None:
                cancellation.check()
                with suppress(subprocess.TimeoutExpired):
                    sending, request = request, None
                    output, complaint = child.communicate(sending, _SECONDS_BETWEEN_CHECKS)
        finally:
            child.kill()
    if child.returncode != 0:
        lines = complaint.decode(errors="replace").strip().splitlines() or ["the trial ended early"]
        raise InputError(lines[-1].removeprefix("treelens: "))
    return float(output.split()[-1])  # a person's code may print something first


class Estimate(QObject):
    """Its `label` follows the runs that it is shown."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.label = label(wrap=True)
        self.label.setToolTip("From a few steps on this computer. The final test comes on top")
        self._configs: Sequence[Config] = ()
        self._code = NO_CODE
        self._seconds: dict[str, float] = {}  # of one start, by command without the seed
        self._timing = Job(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE)
        self._pause.timeout.connect(self._begin)

    def show(self, configs: Sequence[Config], code: Code = NO_CODE) -> None:
        self._timing.cancel()
        self._configs, self._code = configs, code
        self.label.setText("Timing a few steps…" if configs else "")
        self._pause.start()

    def _begin(self) -> None:
        def refused(reason: str) -> None:
            self.label.setText(f"Could not be timed: {reason}")

        if self._configs:
            self._timing.start(
                partial(self._describe, self._configs, self._code), self.label.setText, refused
            )

    def _describe(self, configs: Sequence[Config], code: Code) -> str:
        runs = [config for config in configs if config.seed == configs[0].seed]
        least, most = [], []
        for config in runs[:: -(-len(runs) // _MOST_TRIALS)]:
            key = repr(config.changed(seed=0, command=""))
            if key not in self._seconds:
                self._seconds[key] = _time_trial(config, code)
            least.append(self._seconds[key])
            most.append(self._seconds[key] * config.settings.starts)
        turns = len(configs) / runs_at_once(configs, chosen_jobs(), spare_cores=1)
        text = f"About {duration(mean(least) * turns)} of training"
        if most != least:
            text += f", or up to {duration(mean(most) * turns)} if it has to start again"
        return f"{text}."
