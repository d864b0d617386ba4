"""One run folder: its files, its lock and its state."""

import hashlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine import inputs, paths
from engine.data.labels import listed
from engine.errors import DamagedFile, InputError, option, quoted
from engine.runs import events, guard, storage
from engine.runs.config import Config
from engine.runs.guard import RunFile
from engine.runs.migration import load_config
from engine.runs.model_source import ModelSource
from engine.runs.request import command_line
from engine.runs.results import Results
from engine.tasks.labelling import NO_ANSWER

_SECONDS_TO_CHECK_A_LOCK = 0.02  # another reader that checks it holds it for far less
_SIGNS_OF_A_RUN = RunFile.CONFIG, RunFile.EVENTS, RunFile.STATE, RunFile.LOCK
_NOT_IN_A_NAME = set('/\\:*?"<>|\0')  # on one system or another


class Status(NamedTuple):
    state: str  # new, queued, running, finished, stopped, failed or interrupted
    step: int = 0
    message: str = ""


class Permit(msgspec.Struct, frozen=True):
    """A person's request, on this machine, for one turn of training.

    It is kept outside the run's folder, so a run that comes from someone else cannot bring one.
    """

    place: str  # what the run's QUEUED file holds
    code: list[str]  # the files that the trainer may execute


def _is_hidden(path: Path) -> bool:
    """Say whether it is one of the files that a system or an editor leaves in folders."""
    return path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")


@contextmanager
def try_lock(path: Path, timeout: float) -> Iterator[bool]:
    """Yield whether the lock was got. The operating system frees it if its holder dies."""
    import filelock  # late: it is slow to import, and only needed once there are runs

    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=timeout, poll_interval=_SECONDS_TO_CHECK_A_LOCK / 4)
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def _file(name: RunFile) -> property:
    return property(lambda run: run.path / name)


@dataclass(frozen=True)
class Run(ModelSource):
    """A folder that training writes, and that a model is loaded from."""

    config_file = _file(RunFile.CONFIG)
    events_file = _file(RunFile.EVENTS)
    model_file = _file(RunFile.MODEL)
    state_file = _file(RunFile.STATE)
    seen_file = _file(RunFile.SEEN)
    results_file = _file(RunFile.RESULTS)
    log_file = _file(RunFile.LOG)
    stop_file = _file(RunFile.STOP)
    queued_file = _file(RunFile.QUEUED)
    lock_file = _file(RunFile.LOCK)
    carried_file = _file(RunFile.CARRIED)

    @property
    def permit_file(self) -> Path:
        digest = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:16]
        return paths.home() / "permits" / f"{digest}.json"

    @property
    def is_bundled(self) -> bool:
        return self.path.parent == paths.BUNDLED_MODELS

    @property
    def is_carried(self) -> bool:
        """Say whether it is a lesson's copy of a run, which has no data to train on."""
        return self.carried_file.exists()

    @property
    def training_run(self) -> "Run":
        return self

    @property
    def must_be_carried(self) -> bool:
        return not self.is_bundled

    def name_in(self, folder: Path) -> str:
        return self.name if self.is_bundled else self._path_from(folder)

    def needs_code(self) -> bool:
        return bool(self.config().code)

    @classmethod
    def find(cls, model: str | Path) -> "Run":
        """Find a run by its folder, else a bundled model or one of the user's runs by its name."""
        for path in (Path(model), paths.BUNDLED_MODELS / model, paths.runs_folder() / model):
            if cls(path).config_file.is_file():
                return cls(path.resolve())
        if sweep := runs_in(Path(model)):
            paths_of_runs = listed(str(Path(model) / run.name) for run in sweep)
            raise InputError(f"{model} is a folder of runs; name one of them: {paths_of_runs}")
        names = ", ".join(run.name for run in bundled_runs())
        raise InputError(
            f"{model} is neither a run folder nor a bundled model ({names}). "
            f"Your own runs go by the names of their folders, in {paths.runs_folder()}"
        )

    @classmethod
    def find_all(cls, name: str | Path) -> list["Run"]:
        """Find a run as `find` does, or all the runs in a sweep's folder."""
        folder = Path(name)
        if not cls(folder).config_file.exists() and (sweep := runs_in(folder, _SIGNS_OF_A_RUN)):
            return sweep
        return [cls.find(name)]

    @classmethod
    def create(cls, config: Config, path: Path | None = None, tags: Sequence[str] = ()) -> "Run":
        """Make a run. Without a `path` it goes in the runs folder, with `tags` in its name."""
        run = cls((path or _claim_new_folder(config, tags)).resolve())
        if run.path.is_file():
            raise InputError(f"{run.path} is a file; choose another {option('out')}")
        guard.check_output(run.path)
        run.path.mkdir(parents=True, exist_ok=True)

        def check_empty() -> None:
            if any(file != run.lock_file and not _is_hidden(file) for file in run.path.iterdir()):
                raise InputError(
                    f"{run.path} is not empty; choose another {option('out')}, "
                    f"or use {option('resume')}"
                )

        check_empty()  # before a lock file is put among someone's own files
        with run.locked():
            check_empty()  # another process may have got here first
            config.save(run.config_file)
        return run

    def discard_if_unstarted(self) -> None:
        """Remove a run that bad input kept from starting, so that its folder can be used again."""
        if not self.checkpoints() and not self.is_running():
            for file in (self.config_file, self.events_file, self.seen_file, self.lock_file):
                file.unlink(missing_ok=True)
            with suppress(OSError):
                self.path.rmdir()

    def config(self) -> Config:
        with storage.mended_by("Put back a copy, or delete this run's folder and train it again"):
            if not self.config_file.exists():
                raise DamagedFile(f"{self.config_file} is missing")
            config = load_config(self.config_file)
        for name in filter(None, (config.data, config.settings.vectors)):
            inputs.note(Path(name))
        return config

    def results(self, config: Config) -> Results:
        """Read the results of the test after training. Their labels must be this run's."""
        results = Results.load(self.results_file)
        if config.objective.writes:  # its answers are no labels
            return results
        answers = [(truth, prediction) for _, truth, prediction in results.counts]
        answers += [(mistake.truth, mistake.prediction) for mistake in results.mistakes]
        used = {prediction for _, prediction in answers}
        if config.find_task().labels:  # otherwise test data may bring labels of its own
            used |= {truth for truth, _ in answers}
        if unknown := used - {*config.labels, NO_ANSWER}:
            label = quoted(min(unknown))
            raise DamagedFile(f"{self.results_file} is damaged: this run has no label {label}")
        return results

    def resume_command(self, code: Iterable[Path]) -> str:
        words = [paths.program(), "train", "--resume", str(self.path)]
        for file in dict.fromkeys(code):
            words += ["--code", str(file)]
        return command_line(words)

    def is_untrained(self) -> bool:
        """Say whether its best weights can be read and are those of step 0."""
        try:
            _, facts = storage.read_tensors(self.model_file)
        except (InputError, OSError):
            return False
        return facts.get("step") == 0

    def checkpoint_file(self, step: int) -> Path:
        return self.path / "checkpoints" / f"step-{step}.safetensors"

    def checkpoints(self) -> list[int]:
        files = self.path.glob("checkpoints/step-*.safetensors")
        steps = [file.stem.removeprefix("step-") for file in files]
        return sorted(int(step) for step in steps if step.isdecimal())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the right to write in this folder."""
        guard.check_run_folder(self.path)
        with try_lock(self.lock_file, timeout=1) as ours:  # a window holds it briefly, to check it
            if not ours:
                raise InputError(f"{self.path} is being trained by another process")
            yield

    def is_running(self) -> bool:
        if self.lock_file.is_symlink() or not self.lock_file.exists():  # locking empties a file
            return False
        try:
            with try_lock(self.lock_file, timeout=_SECONDS_TO_CHECK_A_LOCK) as free:
                return not free
        except OSError:  # read-only, so nobody is writing it
            return False

    def status(self) -> Status:
        # A run goes from queued to running to ended, so look in that order to miss no change.
        queued = self.permit() is not None
        running = self.is_running()
        recent = events.latest(self.events_file)
        steps = [event.step for event in recent if hasattr(event, "step")]
        step = steps[-1] if steps else 0
        if running:
            return Status("running", step)
        if queued:
            return Status("queued", step)
        if recent and isinstance(recent[-1], events.End):
            return Status(recent[-1].state, step, recent[-1].message)
        if not recent and self.results_file.exists():  # its events are lost
            return Status("finished")
        if not recent and not self.log_file.exists():
            return Status("new")
        message = f"The trainer ended without saving. {self._end_of_log()}"
        return Status("interrupted", step, message)

    def _end_of_log(self) -> str:
        log = self.log_file.read_bytes() if self.log_file.is_file() else b""
        lines = log[-2000:].decode(errors="replace").strip().splitlines()
        return f"Its log ends: {lines[-1]}" if lines else "It was killed."

    def request_stop(self) -> None:
        guard.check_no_link(self.stop_file)
        self.stop_file.touch()
        self.leave_queue()

    def join_queue(self, permit: Permit) -> None:
        guard.check_run_folder(self.path)
        storage.remove(self.stop_file)
        self.permit_file.parent.mkdir(parents=True, exist_ok=True)
        storage.write_json(self.permit_file, msgspec.to_builtins(permit))
        storage.replace_file(self.queued_file, permit.place.encode())

    def leave_queue(self) -> None:
        storage.remove(self.queued_file)
        storage.remove(self.permit_file)

    def permit(self) -> Permit | None:
        """Return the permit of a queued run. A QUEUED file that came from elsewhere has none."""
        if not self.queued_file.is_file():
            return None
        try:
            permit = msgspec.convert(storage.read_json(self.permit_file), Permit)
            return permit if permit.place.encode() == self.queued_file.read_bytes() else None
        except (OSError, InputError, msgspec.ValidationError):
            return None

    def rename(self, name: str) -> "Run":
        if not name or name != name.strip().lstrip(".") or set(name) & _NOT_IN_A_NAME:
            raise InputError(f"{name!r} cannot be a folder's name")
        if self.is_bundled or self.status().state in ("running", "queued"):
            raise InputError("a bundled, queued or running run cannot be renamed")
        if (target := self.path.with_name(name)).exists():
            raise InputError(f"there is already a run named {name!r}")
        return Run(self.path.rename(target))


def _claim_new_folder(config: Config, tags: Sequence[str]) -> Path:
    task = "" if config.task == "logic" else f"{config.task}-"
    stem = "-".join(
        [task + config.model_name, *tags, time.strftime("%m%d-%H%M"), f"seed{config.seed}"]
    )
    paths.runs_folder().mkdir(parents=True, exist_ok=True)
    for copy in itertools.count(1):
        path = paths.runs_folder() / (stem if copy == 1 else f"{stem}-{copy}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


def runs_in(folder: Path, signs: Sequence[str] = (RunFile.CONFIG,)) -> list[Run]:
    """List the folders in it that hold any of the files `signs`."""
    found = {file.parent for name in signs for file in folder.resolve().glob(f"*/{name}")}
    return [Run(path) for path in sorted(found) if not _is_hidden(path)]


def bundled_runs() -> list[Run]:
    return runs_in(paths.BUNDLED_MODELS)


def user_runs() -> list[Run]:
    return runs_in(paths.runs_folder())
