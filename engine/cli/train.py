"""`treelens train`."""

from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table

from engine import streams
from engine.analysis.best_setting import best_settings, validation_text
from engine.analysis.comparison import TestedRun, curves
from engine.cli import options
from engine.cli.evaluate import show_results
from engine.cli.report import stored_test
from engine.inference.model import untrained_note
from engine.memory import keep_freed_memory
from engine.models.presets import PRESETS
from engine.models.settings import read_assignments
from engine.paths import program
from engine.runs.config import Config
from engine.runs.events import Claim, End, Event, Note, Start, Step, Validation
from engine.runs.folder import Run
from engine.runs.sweep import read_seeds
from engine.training.distributed import ProcessGroup, join_process_group
from engine.training.start import Job, Options, Outcome, check_request, run_job


@streams.outliving_readers()
def train(
    model: Annotated[
        str | None, typer.Option(help=f"Any of {', '.join(PRESETS)}, separated by commas.")
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            help="logic (the default), listops, english, trees, text, scan, made-up, sequences, "
            "or the task of your code."
        ),
    ] = None,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the run, or for a sweep.")
    ] = None,
    seed: Annotated[str | None, typer.Option(help="0 by default. 0-4 makes five runs.")] = None,
    steps: Annotated[int | None, typer.Option(help="The preset's own by default.")] = None,
    backend: options.Backend = None,
    device: options.Device = None,
    max_size: Annotated[int | None, typer.Option(help="The training cut-off; 6 for logic.")] = None,
    max_depth: Annotated[
        int | None, typer.Option(help="Keep deeper trees out of training, and test on them.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            help="Hold out one of the task's patterns: A, B or C for logic; simple (the default), "
            "jump, turn-left, length or around-right for scan."
        ),
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(metavar="COLUMN=VALUE", help="Test on these rows, and train on the rest."),
    ] = None,
    code: options.Code = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change a setting. lr=0.01,0.003 makes two runs."
        ),
    ] = None,
    skip_bad_rows: options.SkipBadRows = False,
    resume: Annotated[
        Path | None,
        typer.Option(help="Continue this run, or folder of runs. Its --device or --data may move."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(help="Runs of a sweep at once; by default TREELENS_JOBS, or the free cores."),
    ] = None,
    queued: Annotated[bool, typer.Option("--queued", hidden=True)] = False,
) -> None:
    """Train a model into a run folder. Ctrl-C saves, and --resume continues.

    Lists of presets, seeds or values make a sweep, with a run for every combination, up to 500.
    The same command again goes on where it stopped. docs/reference.md lists the settings.

    SIGTERM, closing the terminal (except on Windows) and a file named STOP in the run folder all
    save and stop too. A killed run loses at most about 20 seconds. --resume also puts back lost
    weights or results, and takes --set vectors=FILE if that file has moved.

    Examples with the same words stay on one side of a split. Generated tests have up to 500
    examples of each size, are the same for every run, and stay out of training. For sequences,
    inputs of one or two words stay in training, and under 50 inputs are not split at all. Words
    are put in lower case, except in sequences and text. Of 5,000 different words or more, those
    seen once count as unknown, and at most 50,000 are kept. A file of vectors adds its first
    20,000 words, and is reduced to the model's width by principal components.

    \b
    To train one model in several processes:
      torchrun --nproc-per-node 2 -m engine train --model tree-lstm --out shared-run

    Each process takes a share of every batch, and a GPU of its own from --device cuda or cuda:N.
    Only the first uses the run folder, but each machine needs the data at the same path.
    """
    chosen = Options(
        model=model,
        task=task,
        data=data,
        label_column=label_column,
        encoding=encoding,
        out=out,
        seed=None if seed is None else read_seeds(seed),
        steps=steps,
        backend=backend,
        device=device,
        max_size=max_size,
        max_depth=max_depth,
        split=split,
        hold_out=hold_out,
        settings=read_assignments(assignments or []),
        skip_bad_rows=skip_bad_rows,
        jobs=jobs,
    )
    keep_freed_memory()
    with join_process_group() as group:
        job = check_request(chosen, code or [], resume, group)
        if group.is_main_process:
            for warning in job.warnings:
                options.console(stderr=True).print(f"Warning: {warning}.")
        outcomes = _run_with_progress(job, group, queued)
    if group.is_main_process and not job.is_sweep:
        _report(outcomes[0], job)
    elif group.is_main_process:
        _report_sweep(outcomes)
    if any(outcome.refusal for outcome in outcomes):
        raise typer.Exit(2)
    if any(outcome.state == "failed" for outcome in outcomes):
        raise typer.Exit(1)


def _run_with_progress(job: Job, group: ProcessGroup, queued: bool) -> list[Outcome]:
    out = options.console()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as progress:
        bars: dict[Run, tuple[TaskID, Config]] = {}

        def show(run: Run, event: Event) -> None:
            """Under torchrun, only the main process hears of events."""
            lead = f"{run.name}: " if job.is_sweep else ""
            match event:
                case Claim():
                    config = run.config()
                    total = config.settings.steps
                    bars[run] = progress.add_task(f"{lead}preparing data", total=total), config
                    if job.is_sweep:
                        out.print(
                            f"Run {len(bars)} of {len(job.configs)}: {run.name}", style="bold"
                        )
                case Start(_, majority, examples, backend, device, data):
                    if data and run == next(iter(bars)):  # a sweep reads its data once
                        out.print(data)
                    has_majority = bars[run][1].metric.validation_has_majority
                    baseline = f"; majority {majority:.1%}" if has_majority else ""
                    out.print(f"{lead}{examples:,} examples on {backend} ({device}){baseline}")
                case Step(step, loss):
                    bar, config = bars[run]
                    total = config.settings.end_of_start(step)
                    description = f"{lead}loss {loss:.3f}"
                    progress.update(bar, completed=step, total=total, description=description)
                case Validation(step):
                    out.print(f"{lead}step {step:>7,}   {event}")
                case Note(text):
                    options.console(stderr=True).print(lead + text)
                case End() if run in bars:
                    progress.update(bars[run][0], visible=False)

        return run_job(job, group, show, queued)


def _report(outcome: Outcome, job: Job) -> None:
    out = options.console()
    run = outcome.run
    if outcome.state == "failed":
        options.console(stderr=True).print(f"treelens: {run.status().message}")
    elif outcome.state == "stopped":
        out.print(f"Stopped and saved. To continue: {run.resume_command(job.code)}")
    elif run.results_file.exists():
        config = run.config()
        show_results(config.find_task(), run.results(config))
    out.print(f"Run folder: {run.path}")


def _scores(tested: TestedRun) -> dict[str, str]:
    """Give what the model read and how it did, by the headings of a sweep's summary."""
    scores = {"Reads": tested.config.reads, "Validation": validation_text(*curves([tested]))}
    if tested.overall.n:
        scores |= {f"Test:\n{name}": text for name, text in tested.overall.printed().items()}
    if tested.results.unknown_words is not None:
        scores["Unknown words"] = f"{tested.results.unknown_words:.1%}"
    return scores


def _report_sweep(outcomes: list[Outcome]) -> None:
    out = options.console()
    tested = {
        run: stored_test(run)
        for run, state, _ in outcomes
        if state == "finished" and run.results_file.exists()
    }
    scores = [_scores(tested[run]) if run in tested else {} for run, *_ in outcomes]
    headings = list(dict.fromkeys(heading for each in scores for heading in each))
    columns = [Column(heading, justify="right") for heading in headings]
    table = Table("Run", "State", *columns, box=box.SIMPLE_HEAD)
    for (run, state, _), each in zip(outcomes, scores, strict=True):
        table.add_row(run.name, state, *(each.get(heading, "") for heading in headings))
    options.print_uncut(out, table)
    if len(tested) == len(outcomes):
        for line in best_settings(curves(list(tested.values()))):
            out.print(line)
    for run, state, refusal in outcomes:
        if state == "finished" and run.is_untrained():
            out.print(f"Note: {untrained_note(run.name)}")
        if state == "failed":
            reason = refusal or run.status().message
            options.console(stderr=True).print(f"treelens: {run.name}: {reason}")
    if any(outcome.state == "stopped" for outcome in outcomes):
        out.print("Stopped and saved. The same command goes on from here.")
    folder = outcomes[0].run.path.parent
    out.print(f"The runs are in {folder}; `{program()} report` compares them.")
