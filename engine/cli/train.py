"""`treelens train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from engine import nn
from engine.cli import options
from engine.cli.evaluate import show_results
from engine.errors import InputError
from engine.models.own_cell import load_cell
from engine.models.presets import PRESETS
from engine.models.settings import read_assignments
from engine.runs.config import Config, configure
from engine.runs.events import Event
from engine.runs.folder import Run
from engine.runs.results import Results
from engine.tasks import get_task
from engine.training.loop import Trainer
from engine.training.preparation import choose_backend
from engine.training.team import Team, join_team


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
    choices = {
        "seed": seed,
        "backend": backend,
        "device": device,
        "max_size": max_size,
        "split": split,
    }
    if resume:
        given = (
            model,
            task,
            data,
            out,
            steps,
            assignments,
            skip_bad_rows or None,
            *choices.values(),
        )
        if any(value is not None for value in given):
            raise InputError("--resume continues a run as it was set up, and takes only --cell")
        run = Run.find(resume)
        config = run.config()
        config.check_cell(cell)
        if run.is_bundled:
            raise InputError("a bundled model is finished; train a new one with --model")
    elif model is None:
        raise InputError(f"give --model (one of {', '.join(PRESETS)}) or --resume DIR")
    else:
        changes = read_assignments(assignments or [])
        changes |= {} if steps is None else {"steps": str(steps)}
        changes |= {"skip_bad_rows": "true"} if skip_bad_rows else {}
        config = configure(model, task or "logic", changes, data, cell, **choices)
    with join_team(config.device) as team:
        if not resume:
            _check_before_creating(config, cell, team)
            run = team.from_leader(Run.create(config, out) if team.leads else None)
        state = _train_with_progress(run, config, team, cell, queued, discard=not resume)
    if team.leads:
        _report(run, config, state)
    if state == "failed":
        raise typer.Exit(1)


def _check_before_creating(config: Config, cell: Path | None, team: Team) -> None:
    choose_backend(config.backend, config.device, team.size)
    if cell:
        with nn.seeded(0):
            load_cell(cell, config.settings.width, config.settings.dropout)


def _train_with_progress(
    run: Run, config: Config, team: Team, cell: Path | None, queued: bool, discard: bool
) -> str:
    out, total = options.console(), config.settings.steps
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    hidden = not (team.leads and out.is_terminal)
    with Progress(*columns, console=out, transient=True, disable=hidden) as progress:
        bar = progress.add_task("Preparing data", total=total)

        def show(event: Event) -> None:
            if event["kind"] == "step":
                progress.update(
                    bar, completed=event["step"], description=f"loss {event['loss']:.3f}"
                )
            elif event["kind"] == "validation":
                out.print(
                    "step {step:>7,}   validation loss {loss:.4f}   accuracy {accuracy:.2%}".format(
                        **event
                    )
                )
            elif event["kind"] == "start":
                out.print(
                    "{examples:,} examples on {backend} ({device}); majority {majority:.1%}".format(
                        **event
                    )
                )
            elif event["kind"] == "note":
                options.console(stderr=True).print(event["text"])

        try:
            return Trainer(run, team, cell, show).train(queued)
        except InputError:
            if discard and team.leads:
                run.discard_if_unstarted()
            raise


def _report(run: Run, config: Config, state: str) -> None:
    out = options.console()
    if state == "failed":
        options.console(stderr=True).print(f"treelens: {run.status().message}")
    elif state == "stopped":
        out.print(f"Stopped and saved. To continue: treelens train --resume {run.path}")
    elif run.results_file.exists():
        show_results(get_task(config.task), Results.load(run.results_file))
    out.print(f"Run folder: {run.path}")
