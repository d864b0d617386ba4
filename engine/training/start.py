"""The command line and Python both start and resume runs through this module."""

import dataclasses
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from engine import nn
from engine.data.reading import ReadOptions
from engine.data.snapshot import Snapshot
from engine.errors import DamagedFile, InputError, explain, option, setting
from engine.models.presets import PRESETS
from engine.runs import cores, sweep
from engine.runs.code import Code, Files
from engine.runs.config import Config
from engine.runs.events import Ending
from engine.runs.folder import Run
from engine.runs.request import check_used, usual_task
from engine.training.distributed import ProcessGroup
from engine.training.parallel import Listener, Result, Turn, train_side_by_side
from engine.training.resume import Move, move_runs
from engine.training.trainer import Trainer


@dataclasses.dataclass(frozen=True)
class Options:
    """Holds the options of `treelens train` that describe new runs. None means the default."""

    model: str | Sequence[str] | None = None
    task: str | None = None
    data: Path | None = None
    label_column: str | None = None
    encoding: str | None = None
    out: Path | None = None
    seed: int | Sequence[int] | None = None
    steps: int | Sequence[int] | None = None
    backend: str | None = None
    device: str | None = None
    max_size: int | None = None
    max_depth: int | None = None
    split: str | None = None
    hold_out: str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    skip_bad_rows: bool = False
    jobs: int | None = None  # runs at once


class Outcome(NamedTuple):
    run: Run
    state: Ending
    refusal: str = ""  # why a run of a sweep was left out


class Job(NamedTuple):
    """A checked request to train one run, or a sweep."""

    configs: list[Config]
    code: Files
    out: Path | None = None
    resumed: list[Run] | None = None
    warnings: tuple[str, ...] = ()
    unreadable: tuple[Outcome, ...] = ()  # runs of a resumed sweep that have no config
    jobs: int | None = None

    @property
    def is_sweep(self) -> bool:
        return len(self.configs) + len(self.unreadable) > 1

    def code_for(self, config: Config) -> Files:
        return self.code if config.code else ()


def check_request(options: Options, code: Files, resume: Path | None, group: ProcessGroup) -> Job:
    """Check a request in the main process, since no other need be able to see the run folder."""
    jobs = cores.chosen_jobs(options.jobs)
    if resume:
        job = group.from_main_process(lambda: _check_resume(options, code, resume))
    else:
        job = group.from_main_process(lambda: _check_new(options, code))
    return job._replace(code=code, jobs=jobs)  # each machine has its own copy of those files


def _check_resume(options: Options, code: Files, folder: Path) -> Job:
    move = _move(options)
    runs = Run.find_all(folder)
    if any(run.is_bundled for run in runs):
        raise InputError(f"a bundled model is finished; train a new one with {option('model')}")
    configs = {}
    unreadable = []
    for run in runs:
        try:
            configs[run] = run.config()
        except InputError as error:
            unreadable.append(Outcome(run, "failed", explain(error)))
    if not configs:
        raise InputError(unreadable[0].refusal)
    with_code = [config for config in configs.values() if config.code]
    for config in with_code or configs.values():
        config.with_code(code)  # raises if a file is missing, or if no run has a use for any
    if move != Move():
        configs = move_runs(configs, move, code)
    return Job(list(configs.values()), code, resumed=list(configs), unreadable=tuple(unreadable))


def _move(options: Options) -> Move:
    settings = dict(options.settings)
    vectors = settings.pop("vectors", None)
    others = dataclasses.replace(
        options, data=None, backend=None, device=None, jobs=None, settings=settings
    )
    if others != Options():
        raise InputError(
            f"{option('resume')} continues a run as it was set up, and takes only "
            f"{option('code')}, {option('device')}, {option('backend')}, and the new place of its "
            f"{option('data')} or of {setting('vectors')}"
        )
    file = Path(os.path.expanduser(str(vectors))) if vectors else None  # noqa: PTH111
    return Move(options.data, file, options.backend, options.device)


def _check_new(options: Options, files: Files) -> Job:
    if options.model is None:
        names = ", ".join(PRESETS)
        raise InputError(f"give {option('model')} (one of {names}) or {option('resume', 'DIR')}")
    changes = dict(options.settings)
    if options.steps is not None:
        changes["steps"] = options.steps
    if options.skip_bad_rows:
        changes["skip_bad_rows"] = True
    code = Code.open(files)
    presets = sweep.values_of("model", options.model)
    reading = ReadOptions(options.label_column, options.encoding)
    configs = sweep.configure_all(
        presets,
        options.task or usual_task(presets[0], options.data, code, reading),
        sweep.values_of("seed", options.seed),
        changes,
        options.data,
        code,
        label_column=options.label_column,
        encoding=options.encoding,
        backend=options.backend,
        device=options.device,
        max_size=options.max_size,
        max_depth=options.max_depth,
        split=options.split,
        hold_out=options.hold_out,
    )
    check_used(code, configs)
    cautions = []
    task = configs[0].find_task()
    if options.task is None and task.labels and not task.generator:
        first, *_, last = (f"{label} as {task.notation.describe(label)}" for label in task.labels)
        advice = f"for other labels give {option('task', 'trees')}"
        cautions.append(f"this reads {first} and {last}; {advice}")
    return Job(configs, files, options.out, warnings=tuple(cautions))


def run_job(
    job: Job, group: ProcessGroup, listener: Listener, queued: bool = False
) -> list[Outcome]:
    """Train the runs. A stop ends the sweep, and a run that diverges or is damaged does not."""
    snapshot = Snapshot()
    runs = job.resumed or _create_runs(job, group, snapshot)
    turns = [(run, job.code_for(config)) for run, config in zip(runs, job.configs, strict=True)]
    is_alone = group.world_size == 1
    processes = cores.runs_at_once(job.configs, job.jobs) if is_alone else 1
    if processes > 1:
        results = train_side_by_side(turns, processes, snapshot, listener)
    else:
        results = _train_in_turn(turns, group, snapshot, listener, queued)
    outcomes = {}
    try:
        with closing(results):
            for run, result in results:
                # Bad input to a new sweep would fail every run, and a group can only fail together.
                is_of_this_run = isinstance(result, DamagedFile | PermissionError) or (
                    job.resumed and isinstance(result, InputError)
                )
                if not isinstance(result, Exception):
                    outcomes[run] = Outcome(run, result)
                elif job.is_sweep and is_of_this_run and is_alone:
                    outcomes[run] = Outcome(run, "failed", explain(result))
                else:
                    raise result
    except InputError:
        if job.resumed is None and group.is_main_process:
            _discard_if_unstarted(runs, job.out)
        raise
    return [*job.unreadable, *(outcomes[run] for run in runs if run in outcomes)]


def _train_in_turn(
    turns: list[Turn], group: ProcessGroup, snapshot: Snapshot, listener: Listener, queued: bool
) -> Generator[Result, None, None]:
    for run, code in turns:
        try:
            state = Trainer(run, group, code, partial(listener, run), snapshot).train(queued)
        except (InputError, PermissionError) as error:
            yield run, error
        else:
            yield run, state
            if state == "stopped":
                return


def _discard_if_unstarted(runs: list[Run], out: Path | None) -> None:
    if not any(run.checkpoints() for run in runs):
        for run in runs:
            run.discard_if_unstarted()
        if out:
            with suppress(OSError):
                out.rmdir()


def _create_runs(job: Job, group: ProcessGroup, snapshot: Snapshot) -> list[Run]:
    one_of_each = {(each.model_name, *each.encoder_settings.values()): each for each in job.configs}
    with group.failing_together():
        for config in one_of_each.values():
            _try_out(config.with_code(job.code_for(config)), group.world_size)
    if len(job.configs) == 1:
        return group.from_main_process(lambda: [Run.create(job.configs[0], job.out)])
    return group.from_main_process(
        lambda: sweep.find_or_create(sweep.with_checksums(job.configs, snapshot), job.out)
    )


def _try_out(config: Config, processes: int) -> None:
    """Catch a missing device, or a fault in a user's file, before the data is read."""
    config.choose_backend(processes)
    if config.code:
        with nn.seeded(0):
            config.changed(labels=("",), sides=1).build()
