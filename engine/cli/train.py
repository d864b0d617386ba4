"""`treelens train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from engine.cli import options
from engine.cli.evaluate import show_results
from engine.models.presets import PRESETS
from engine.models.settings import read_assignments
from engine.runs.events import Event
from engine.runs.results import Results
from engine.tasks import get_task
from engine.training.start import Job, Options, Outcome, check_request, run_job

_START_LINE = "{examples:,} examples on {backend} ({device}); majority {majority:.1%}"
_VALIDATION_LINE = "step {step:>7,}   validation loss {loss:.4f}   accuracy {accuracy:.2%}"


def train(
    model: Annotated[str | None, typer.Option(help=f"One of {', '.join(PRESETS)}.")] = None,
    task: Annotated[
        str | None, typer.Option(help="logic (the default), listops, trees or text.")
    ] = None,
    data: options.Data = None,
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
    job = check_request(chosen, cell, resume)
    for warning in job.warnings:
        options.console(stderr=True).print(f"Warning: {warning}.")
    outcome = _run_with_progress(job, queued)
    if outcome.is_main_process:
        _report(job, outcome)
    if outcome.state == "failed":
        raise typer.Exit(1)


def _run_with_progress(job: Job, queued: bool) -> Outcome:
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
            kind = event["kind"]
            if kind == "claim":
                progress.update(bar, visible=True)
            elif kind == "step":
                description = f"loss {event['loss']:.3f}"
                progress.update(bar, completed=event["step"], description=description)
            elif kind == "validation":
                out.print(_VALIDATION_LINE.format(**event))
            elif kind == "start":
                out.print(_START_LINE.format(**event))
            elif kind == "note":
                options.console(stderr=True).print(event["text"])

        return run_job(job, show, queued)


def _report(job: Job, outcome: Outcome) -> None:
    out = options.console()
    run = outcome.run
    if outcome.state == "failed":
        options.console(stderr=True).print(f"treelens: {run.status().message}")
    elif outcome.state == "stopped":
        out.print(f"Stopped and saved. To continue: treelens train --resume {run.path}")
    elif run.results_file.exists():
        show_results(get_task(job.config.task), Results.load(run.results_file))
    out.print(f"Run folder: {run.path}")
