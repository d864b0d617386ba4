"""`treelens eval`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from engine.cli import options
from engine.inference.evaluation import headed
from engine.inference.loading import load
from engine.runs.results import Results
from engine.tasks.base import Task


def show_results(task: Task, results: Results) -> None:
    grouped_by = results.by or task.size_heading or task.size_name
    table = options.table(grouped_by.capitalize(), "Examples", "Accuracy", "Majority")
    rows = list(results.groups.items())
    if not results.by and not task.objective.per_token:
        last_size = task.benchmark.last_size
        for size, score in results.by_size(last_size).items():
            rows.append((f"{size}+" if size == last_size else str(size), score))
    rows.append(("all", results.score()))
    for name, score in rows:
        table.add_row(name, f"{score.n:,}", f"{score.accuracy:.2%}", f"{score.majority:.1%}")
    out = options.console()
    out.print(f"Tested on {results.tested_on}; loss {results.loss:.4f} nats", table, sep="\n")
    if results.parse_f1 is not None:
        out.print(f"Parse F1: {results.parse_f1:.2%}")
    if results.squared_error is not None:
        r = "undefined" if results.pearson is None else f"{results.pearson:.4f}"
        out.print(f"Pearson's r: {r}; mean squared error: {results.squared_error:.4g}")
    _show_notes(out, results)


def _show_notes(out: Console, results: Results) -> None:
    for note in results.notes:
        out.print(headed(note))


def evaluate(
    model: options.ModelArgument,
    data: options.Data = None,
    label_column: options.LabelColumn = None,
    as_json: options.AsJson = False,
    backend: options.Backend = None,
    device: options.Device = None,
    code: options.Code = None,
    skip_bad_rows: options.SkipBadRows = False,
    slots: options.Slots = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="depth|label|COLUMN",
            help="Give the accuracy by the tree's depth, the true label, or a column of the data.",
        ),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Write each answer to this .csv, .tsv or .jsonl file.")
    ] = None,
) -> None:
    """Measure accuracy by size, beside the majority rate."""
    loaded = load(model, code=code, slots=slots)
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    with options.console(stderr=True).status("Evaluating"):
        results = loaded.results(
            data,
            skip_bad_rows=skip_bad_rows,
            backend=backend or "auto",
            device=device or "cpu",
            label_column=label_column,
            show_summary=out.print,
            by=by,
            predictions=predictions,
        )
    if as_json:
        print(json.dumps(results.summary()))
        _show_notes(out, results)
    else:
        show_results(loaded.task, results)
