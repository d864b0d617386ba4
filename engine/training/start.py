"""Starting or resuming a run, for the command line and for `engine.train`."""

import copy
import dataclasses
import logging
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from engine import nn
from engine.errors import InputError
from engine.inference.loading import load_run
from engine.inference.model import Model, PathName, as_path
from engine.models.presets import PRESETS
from engine.models.settings import read_assignments
from engine.runs.config import Config
from engine.runs.devices import choose_backend
from engine.runs.events import Ending, Event, Note, Validation
from engine.runs.folder import Run
from engine.runs.request import configure, unused_settings, usual_task
from engine.tasks import get_task
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.loop import Trainer


@dataclasses.dataclass(frozen=True)
class Options:
    """Those of `treelens train` that describe a new run. None means the default."""

    model: str | None = None
    task: str | None = None
    data: Path | None = None
    label_column: str | None = None
    out: Path | None = None
    seed: int | None = None
    steps: int | None = None
    backend: str | None = None
    device: str | None = None
    max_size: int | None = None
    split: str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    skip_bad_rows: bool = False


class Job(NamedTuple):
    """A checked request to train."""

    config: Config
    cell: Path | None
    out: Path | None = None
    resumed: Run | None = None
    warnings: tuple[str, ...] = ()


class Outcome(NamedTuple):
    run: Run
    state: Ending


def check_request(
    options: Options, cell: Path | None, resume: Path | None, group: ProcessGroup
) -> Job:
    """The main process decides, since no other need be able to see the run folder."""
    job = group.from_main_process(lambda: _check_request(options, cell, resume))
    return job._replace(cell=cell)  # each machine has its own copy of that file


def _check_request(options: Options, cell: Path | None, resume: Path | None) -> Job:
    if resume:
        if options != Options():
            raise InputError("--resume continues a run as it was set up, and takes only --cell")
        run = Run.find(resume)
        config = run.config()
        config.check_cell(cell)
        if run.is_bundled:
            raise InputError("a bundled model is finished; train a new one with --model")
        return Job(config, cell, resumed=run)
    if options.model is None:
        raise InputError(f"give --model (one of {', '.join(PRESETS)}) or --resume DIR")
    changes = dict(options.settings)
    if options.steps is not None:
        changes["steps"] = options.steps
    if options.skip_bad_rows:
        changes["skip_bad_rows"] = True
    config = configure(
        options.model,
        options.task or usual_task(options.model, options.data),
        changes,
        options.data,
        cell,
        label_column=options.label_column,
        seed=options.seed,
        backend=options.backend,
        device=options.device,
        max_size=options.max_size,
        split=options.split,
    )
    cautions = unused_settings(config, changes)
    task = config.find_task()
    if options.task is None and task.labels and not task.generator:
        first, *_, last = (f"{label} as {task.notation.describe(label)}" for label in task.labels)
        cautions.append(f"this reads {first} and {last}; for other labels give --task trees")
    return Job(config, cell, options.out, warnings=tuple(cautions))


def run_job(
    job: Job, group: ProcessGroup, listener: Callable[[Event], None], queued: bool = False
) -> Outcome:
    run = job.resumed or _create_run(job, group)
    try:
        state = Trainer(run, group, job.cell, listener).train(queued)
    except InputError:
        if job.resumed is None and group.is_main_process:
            run.discard_if_unstarted()
        raise
    return Outcome(run, state)


def _create_run(job: Job, group: ProcessGroup) -> Run:
    with group.failing_together():
        _check_before_creating(job, group.world_size)
    return group.from_main_process(lambda: Run.create(job.config, job.out))


def _check_before_creating(job: Job, processes: int) -> None:
    config = job.config
    choose_backend(config.backend, config.device, processes)
    if job.cell:  # a fault in the file should show before the data is read
        with nn.seeded(0):
            config.changed(labels=("",), sides=1).build(job.cell)


def train(
    model: str | None = None,
    *,
    task: str | None = None,
    data: PathName | None = None,
    label_column: str | None = None,
    out: PathName | None = None,
    seed: int | None = None,
    steps: int | None = None,
    backend: str | None = None,
    device: str | None = None,
    max_size: int | None = None,
    split: str | None = None,
    skip_bad_rows: bool = False,
    code: PathName | None = None,
    cell: PathName | None = None,
    resume: PathName | None = None,
    set: Mapping[str, Any] | Iterable[str] = (),
    **settings: Any,
) -> Model:
    """Train in this process, and return the model that did best on validation data.

    The arguments are the options of `treelens train`; `code` is another name for `cell`. A setting
    is a keyword of its own, or an entry of `set`. The run folder is the result's `run.path`.

        model = engine.train(model="tree-rnn", steps=50, examples=2000)

    Ctrl-C saves the run before it interrupts; on another thread, a STOP file does. A loss that
    stops being finite is a RuntimeError, and too little memory on any device a MemoryError.
    """
    if code is not None and cell is not None:
        raise InputError("give your file as code= or as cell=, not both")
    if not isinstance(set, Mapping):
        set = read_assignments([set] if isinstance(set, str) else set)
    options = Options(
        model=model,
        task=task,
        data=_optional_path(data, "data"),
        label_column=label_column,
        out=_optional_path(out, "out"),
        seed=seed,
        steps=steps,
        backend=backend,
        device=device,
        max_size=max_size,
        split=split,
        settings={**set, **settings},
        skip_bad_rows=skip_bad_rows,
    )
    cell_file = _optional_path(cell if code is None else code, "code")
    with join_process_group() as group:
        job = check_request(options, cell_file, _optional_path(resume, "resume"), group)
        for warning in job.warnings:
            warnings.warn(warning, stacklevel=2)
        run, state = run_job(job, group, _log)
        if state == "stopped":
            raise KeyboardInterrupt(f"stopped and saved; go on with resume={str(run.path)!r}")
        if state == "failed":
            raise RuntimeError(f"{run.path}: {run.status().message}")
        return _load_in_every_process(run, cell_file, group)


def _load_in_every_process(run: Run, cell: Path | None, group: ProcessGroup) -> Model:
    with group.failing_together():
        model = load_run(run, cell) if group.is_main_process else None
    if model is not None:
        group.broadcast((model.config, model.network.state_dict(), model.step))
        return model
    config, weights, step = group.broadcast(None)
    with nn.seeded(0):
        network = config.build(cell).eval()
    untrained = copy.deepcopy(network)
    network.load_state_dict(weights)
    return Model(run, config, network, step, untrained, cell.resolve() if cell else None)


def _optional_path(name: PathName | None, what: str) -> Path | None:
    return None if name is None else as_path(name, what)


def _log(event: Event) -> None:
    logger = logging.getLogger("treelens")
    match event:
        case Note(text):
            logger.warning("%s", text)
        case Validation(step):
            logger.info("step %d: %s", step, event)
