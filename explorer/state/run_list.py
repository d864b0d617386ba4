"""Every run that the window knows of, kept up to date from the folders alone."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from engine.errors import InputError, explain
from engine.runs.config import Config
from engine.runs.folder import Run, Status, bundled_runs, user_runs
from engine.runs.results import Results, Score
from explorer.state.jobs import Job


@dataclass(frozen=True, eq=False)
class Entry:
    run: Run
    status: Status
    config: Config | None = None
    results: Results | None = None
    overall: Score | None = None
    beyond: Score | None = None  # on sizes above any in training
    changed: float = 0

    @property
    def active(self) -> bool:
        return self.status.state in ("running", "queued")


def _stamp(path: Path) -> tuple[int, int]:
    try:
        facts = path.stat()
    except FileNotFoundError:
        return 0, 0
    return facts.st_mtime_ns, facts.st_size


@lru_cache(maxsize=2048)
def _read(run: Run, running: bool, stamps: tuple[tuple[int, int], ...]) -> Entry:
    config = run.config()
    status = Status("bundled", config.settings.steps) if run.is_bundled else run.status()
    if not run.results_file.exists():
        return Entry(run, status, config, changed=stamps[0][0])
    results = Results.load(run.results_file)
    return Entry(
        run,
        status,
        config,
        results,
        results.score(),
        results.score(config.largest_size + 1),
        stamps[0][0],
    )


def read_entry(run: Run) -> Entry:
    """One broken folder harms no other."""
    try:
        files = run.config_file, run.events_file, run.results_file, run.queued_file, run.log_file
        return _read(run, run.is_running(), tuple(map(_stamp, files)))
    except (InputError, OSError) as error:
        return _broken(run, explain(error))


@lru_cache(maxsize=2048)
def _broken(run: Run, message: str) -> Entry:
    return Entry(run, Status("unreadable", 0, message))


class RunList(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: dict[Run, Entry] = {}
        self.elsewhere: list[Run] = []  # opened from outside the runs folder
        self._job = Job(self)
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._tick)

    def watch(self) -> None:
        if not self._timer.isActive():
            self._timer.start()
            self.refresh()

    def _tick(self) -> None:
        if not self._job.busy:
            self.refresh()

    def refresh(self) -> None:
        def scan() -> dict[Run, Entry]:
            others = [run for run in self.elsewhere if run.config_file.exists()]
            return {run: read_entry(run) for run in (*user_runs(), *others, *bundled_runs())}

        self._job.start(scan, self._receive)

    def _receive(self, entries: dict[Run, Entry]) -> None:
        if entries != self.entries:
            self.entries = entries
            self.changed.emit()
