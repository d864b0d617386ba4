"""`treelens train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from engine.cli import options
from engine.cli.evaluate import show_results
from engine.models.presets import PRESETS
from engine.models.settings import read_assignments
from engine.runs.events import Claim, Event, Note, Start, Step, Validation
from engine.tasks import get_task
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.process import keep_freed_memory
from engine.training.start import Job, Options, Outcome, check_request, run_job


def train(
    model: Annotated[str | None, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = None,
    task: Annotated[
        str | None, typer.Option(help="logic (the default), listops, english, trees or text.")
    ] = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    out: Annotated[Path | None, typer.Option(help="A new folder for the run.")] = None,
    seed: Annotated[int | None, typer.Option(help="0 by default.")] = None,
    steps: Annotated[int | None, typer.Option(help="The preset's own by default.")] = None,
    backend: options.Backend = None,
    device: options.Device = None,
    max_size: Annotated[int | None, typer.Option(help="The training cut-off; 6 for logic.")] = None,
    split: Annotated[str | None, typer.Option(help="logic: hold out pattern A, B or C.")] = None,
    cell: options.Cell = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    skip_bad_rows: options.SkipBadRows = False,
    resume: Annotated[Path | None, typer.Option(help="Continue this run folder.")] = None,
    queued: Annotated[bool, typer.Option("--queued", hidden=True)] = False,
) -> None:
    """Train a model into a run folder. Ctrl-C saves, and --resume continues."""
    chosen = Options(
        model=model,
        task=task,
        data=data,
        label_column=label_column,
        out=out,
        seed=seed,
        steps=steps,
        backend=backend,
        device=device,
        max_size=max_size,
        split=split,
        settings=read_assignments(assignments or []),
        skip_bad_rows=skip_bad_rows,
    )
    keep_freed_memory()
    with join_process_group() as group:
        job = check_request(chosen, cell, resume, group)
        if group.is_main_process:
            for warning in job.warnings:
                options.console(stderr=True).print(f"Warning: {warning}.")
        outcome = _run_with_progress(job, group, queued)
    if group.is_main_process:
        _report(outcome)
    if outcome.state == "failed":
        raise typer.Exit(1)


def _run_with_progress(job: Job, group: ProcessGroup, queued: bool) -> Outcome:
    out = options.console()
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as progress:
        bar = progress.add_task("Preparing data", total=job.config.settings.steps, visible=False)

        def show(event: Event) -> None:
            """Under torchrun, only the main process hears of events."""
            match event:
                case Claim():
                    progress.update(bar, visible=True)
                case Start(_, majority, examples, backend, device, data):
                    if data:
                        out.print(data)
                    where = f"on {backend} ({device})"
                    out.print(f"{examples:,} examples {where}; majority {majority:.1%}")
                case Step(step, loss):
                    progress.update(bar, completed=step, description=f"loss {loss:.3f}")
                case Validation(step):
                    out.print(f"step {step:>7,}   {event}")
                case Note(text):
                    options.console(stderr=True).print(text)

        return run_job(job, group, show, queued)


def _report(outcome: Outcome) -> None:
    out = options.console()
    run = outcome.run
    if outcome.state == "failed":
        options.console(stderr=True).print(f"treelens: {run.status().message}")
    elif outcome.state == "stopped":
        out.print(f"Stopped and saved. To continue: treelens train --resume {run.path}")
    elif run.results_file.exists():
        config = run.config()
        show_results(config.find_task(), run.results(config))
    out.print(f"Run folder: {run.path}")
