"""Every run that the window knows of, kept up to date from the folders alone."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from engine import cancellation
from engine.analysis.comparison import TestedRun
from engine.errors import InputError, counted, explain
from engine.runs import launcher
from engine.runs.config import Config
from engine.runs.folder import Run, Status, bundled_runs, user_runs
from explorer.state.jobs import Job

# Milliseconds between looks at the folders.
_WHILE_TRAINING = 500
_WHILE_IDLE = 1500
_ACTIVE = ("running", "queued")

Stamp = tuple[int, int] | None  # a file's time and size, if it is there


@dataclass(frozen=True, eq=False)
class Entry:
    """What was read from one run's folder."""

    run: Run
    status: Status
    config: Config | None = None  # unless the folder cannot be read
    tested: TestedRun | None = None
    changed: float = 0  # when its config was written

    @property
    def active(self) -> bool:
        return self.status.state in _ACTIVE

    @property
    def progress(self) -> float:
        """Return the share of steps done, from 0 to 1 whatever the events claim."""
        if not self.config:
            return 0
        steps = self.config.settings.end_of_start(self.status.step)
        return min(self.status.step, steps) / max(steps, 1)


def read_entry(run: Run) -> Entry:
    """Whatever goes wrong with one folder stays in its entry, so that it hides no other."""
    config = None
    try:
        config = run.config()
        status = Status("bundled", config.settings.steps) if run.is_bundled else run.status()
        tested = None
        if status.state not in _ACTIVE and run.results_file.exists():
            tested = TestedRun.of(config, run.results(config))
        return Entry(run, status, config, tested, run.config_file.stat().st_mtime)
    except (InputError, OSError) as error:
        return Entry(run, Status("unreadable", 0, explain(error)), config)
    except Exception as error:
        return Entry(run, Status("unreadable", 0, f"Treelens failed on this run: {error!r}"))


def _stamp(path: str) -> Stamp:
    try:
        facts = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return facts.st_mtime_ns, facts.st_size


class _Seen(NamedTuple):
    """An entry, and how the files that it was read from stood just before."""

    entry: Entry
    files: list[str]  # not Paths, which would cost more to make than the look itself
    stamps: list[Stamp]


def _look_at(run: Run, last: _Seen | None) -> _Seen:
    """Read the run again only if a file has changed, or its trainer has died without writing."""
    if last:
        files = last.files
    else:
        watched = run.config_file, run.events_file, run.results_file, run.queued_file, run.log_file
        files = [str(file) for file in watched]
    stamps = [_stamp(file) for file in files]
    if last and stamps == last.stamps:
        has_died = last.entry.status.state == "running" and not run.is_running()
        if not has_died:
            return last
    return _Seen(read_entry(run), files, stamps)


def _scan(elsewhere: Sequence[Run], before: dict[Run, _Seen]) -> dict[Run, _Seen]:
    others = [run for run in elsewhere if _stamp(str(run.config_file))]
    seen = {}
    for run in (*user_runs(), *others, *bundled_runs()):
        cancellation.check()
        seen[run] = _look_at(run, before.get(run))
    return seen


def _is_active(run: Run) -> bool:
    return run.permit() is not None or run.is_running()


class RunList(QObject):
    changed = Signal()
    status_message = Signal(str)
    error_message = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: dict[Run, Entry] = {}
        self.elsewhere: list[Run] = []  # opened from outside the runs folder
        self.worker = launcher.Worker()
        self._seen: dict[Run, _Seen] = {}
        self._scanning = Job(self)
        self._timer = QTimer(self, interval=_WHILE_IDLE)
        self._timer.timeout.connect(self._tick)

    def watch(self) -> None:
        if not self._timer.isActive():
            self._timer.start()
            self.refresh()

    def refresh(self) -> None:
        elsewhere = list(self.elsewhere)
        before = self._seen
        self._scanning.start(
            lambda: _scan(elsewhere, before), self._receive, self.error_message.emit
        )

    def active_now(self) -> list[Run]:
        """Training or queued, by the folders themselves: `entries` may be a moment behind."""
        runs = dict.fromkeys([*user_runs(), *self.elsewhere])
        return [run for run in runs if _is_active(run)]

    def pick_up_queue(self) -> None:
        """Watch any runs that an earlier window left, and restart their worker if it has ended."""
        if active := self.active_now():
            self.status_message.emit(
                f"Training or queued: {counted(len(active), 'run')}. See the Train tab."
            )
            self.watch()
            self._keep_queue_moving()

    def stop(self, runs: Sequence[Run]) -> str:
        """Ask each to stop. Gives a message about those that could not be asked, if any."""
        problems = []
        for run in sorted(runs, key=Run.is_running):  # the queued first, or one would start
            try:
                run.request_stop()
            except OSError as error:
                problems.append(f"Could not stop {run.name}: {explain(error)}")
        self.refresh()
        return "\n".join(problems)

    def _tick(self) -> None:
        if not self._scanning.busy:
            self.refresh()
        if any(entry.status.state == "queued" for entry in self.entries.values()):
            self._keep_queue_moving()

    def _keep_queue_moving(self) -> None:
        try:
            if self.worker.revive():
                self.status_message.emit("Training had stopped, so it was started again.")
        except (InputError, OSError) as error:
            self.error_message.emit(f"The waiting runs cannot start: {explain(error)}")

    def _receive(self, seen: dict[Run, _Seen]) -> None:
        self._seen = seen
        entries = {run: each.entry for run, each in seen.items()}
        if entries != self.entries:
            self.entries = entries
            training = any(entry.active for entry in entries.values())
            self._timer.setInterval(_WHILE_TRAINING if training else _WHILE_IDLE)
            self.changed.emit()
