"""`engine.train` and `engine.sweep` train runs from Python."""

import copy
import dataclasses
import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from engine import nn
from engine.arguments import PathName, as_column, as_path, as_paths
from engine.errors import InputError
from engine.inference.model import Model
from engine.loading import load_run
from engine.models.settings import read_assignments
from engine.runs.code import Files
from engine.runs.events import Event, Note, Validation
from engine.runs.folder import Run
from engine.runs.sweep import read_seeds
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.start import Options, check_request, run_job

Code = PathName | Sequence[PathName] | None


def train(
    model: str | None = None,
    *,
    task: str | None = None,
    data: PathName | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    out: PathName | None = None,
    seed: int | None = None,
    steps: int | None = None,
    backend: str | None = None,
    device: str | None = None,
    max_size: int | None = None,
    max_depth: int | None = None,
    split: str | None = None,
    hold_out: str | None = None,
    skip_bad_rows: bool = False,
    code: Code = None,
    resume: PathName | None = None,
    jobs: int | None = None,
    set: Mapping[str, Any] | Iterable[str] = (),
    **settings: Any,
) -> Model:
    """Train in this process, and return the model that did best on validation data.

    The arguments are the options of `treelens train`. A setting is a keyword of its own, or an
    entry of `set`. The run folder is the result's `run.path`.

        model = engine.train(model="tree-rnn", steps=50, examples=2000)

    Ctrl-C saves the run before it interrupts; on another thread, a STOP file does. A loss that
    stops being finite is a RuntimeError, and too little memory on any device a MemoryError.
    """
    (trained,) = _train_all(
        is_sweep=False,
        model=model,
        task=task,
        data=data,
        label_column=label_column,
        encoding=encoding,
        out=out,
        seed=seed,
        steps=steps,
        backend=backend,
        device=device,
        max_size=max_size,
        max_depth=max_depth,
        split=split,
        hold_out=hold_out,
        skip_bad_rows=skip_bad_rows,
        code=code,
        resume=resume,
        jobs=jobs,
        set=set,
        **settings,
    )
    return trained


def sweep(model: str | Sequence[str] | None = None, **options: Any) -> list[Model]:
    """Train as `train` does, once for each combination. Model, seed and settings may be lists.

    `out` is then a folder of runs. The same call again goes on where it was interrupted.
    Runs train side by side in other processes: `jobs` of them, or one for each free core.

        models = engine.sweep("tree-rnn", seed=range(3), lr=[0.01, 0.003], steps=50)
    """
    return _train_all(is_sweep=True, model=model, **options)


def _options(given: dict[str, Any]) -> Options:
    """Sort keywords into `Options`. Any keyword that is not an option is a setting."""
    assigned = given.pop("set", ())
    if not isinstance(assigned, Mapping):
        assigned = read_assignments([assigned] if isinstance(assigned, str) else assigned)
    names = {field.name for field in dataclasses.fields(Options)} - {"settings"}
    options = {name: given.pop(name) for name in names & given.keys()}
    for name in ("data", "out"):
        options[name] = _optional_path(options.get(name), name)
    options["label_column"] = as_column(options.get("label_column"))
    if isinstance(options.get("seed"), str):
        options["seed"] = read_seeds(options["seed"])
    return Options(**options, settings={**assigned, **given})


def _train_all(
    is_sweep: bool,
    code: Code = None,
    resume: PathName | None = None,
    **given: Any,
) -> list[Model]:
    files = as_paths(code, "code")
    with join_process_group() as group:
        job = check_request(_options(given), files, _optional_path(resume, "resume"), group)
        if job.is_sweep and not is_sweep:
            count = len(job.configs) + len(job.unreadable)
            raise InputError(f"that is {count} runs; engine.sweep trains several")
        for warning in job.warnings:
            warnings.warn(warning, stacklevel=3)
        outcomes = run_job(job, group, _log)
        if any(outcome.state == "stopped" for outcome in outcomes):
            how = "the same call" if is_sweep else f"resume={str(outcomes[-1].run.path)!r}"
            raise KeyboardInterrupt(f"stopped and saved; go on with {how}")
        if refusals := [outcome.refusal for outcome in outcomes if outcome.refusal]:
            raise InputError("\n".join(refusals))
        for run, state, _ in outcomes:
            if state == "failed":
                raise RuntimeError(f"{run.path}: {run.status().message}")
        return [
            _load_in_every_process(run, job.code_for(config), group)
            for (run, *_), config in zip(outcomes, job.configs, strict=True)
        ]


def _load_in_every_process(run: Run, code: Files, group: ProcessGroup) -> Model:
    """Load the run in the main process, which alone can read it, and send it to the others."""
    with group.failing_together():
        model = load_run(run, code) if group.is_main_process else None
    if model is not None:
        group.broadcast((model.config, model.network.state_dict(), model.step))
        return model
    config, weights, step = group.broadcast(None)
    config = config.with_code(code)
    with nn.seeded(0):
        network = config.build().eval()
    untrained = copy.deepcopy(network)
    network.load_state_dict(weights)
    return Model(run, config, network, step, untrained, tuple(path.absolute() for path in code))


def _optional_path(name: PathName | None, what: str) -> Path | None:
    return None if name is None else as_path(name, what)


def _log(run: Run, event: Event) -> None:
    logger = logging.getLogger("treelens")
    match event:
        case Note(text):
            logger.warning("%s", text)
        case Validation(step):
            logger.info("step %d: %s (%s)", step, event, run.name)
