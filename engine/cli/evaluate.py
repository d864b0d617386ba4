"""`treelens eval`."""

import json
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table

from engine.analysis import evaluation
from engine.cli import options
from engine.runs.folder import Run
from engine.runs.results import Results
from engine.runs.trained import load_model
from engine.tasks.base import Task
from engine.training.preparation import choose_backend


def show_results(task: Task, results: Results) -> None:
    names = task.size_name.capitalize(), "Examples", "Accuracy", "Majority"
    table = Table(*(Column(name, justify="right") for name in names), box=box.SIMPLE_HEAD)
    by_size = {} if task.continues_text else results.by_size(task.last_size)
    rows = {f"{size}{'+' * (size == task.last_size)}": score for size, score in by_size.items()}
    for name, score in {**rows, "all": results.score()}.items():
        table.add_row(name, f"{score.n:,}", f"{score.accuracy:.2%}", f"{score.majority:.1%}")
    out = options.console()
    out.print(f"Tested on {results.tested_on}; loss {results.loss:.4f} nats", table, sep="\n")
    for note in results.notes:
        out.print(f"Note: {note}")


def evaluate(
    model: Annotated[str, typer.Argument(help="A bundled model's name, or a run folder.")],
    data: options.Data = None,
    as_json: options.AsJson = False,
    backend: options.Backend = None,
    device: options.Device = None,
    cell: options.Cell = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Measure accuracy by size, beside the majority rate."""
    loaded = load_model(Run.find(model), cell)
    loaded.network.to(*choose_backend(backend or "auto", device or "cpu"))
    with options.console(stderr=True).status("Evaluating"):
        results = evaluation.evaluate(loaded, data, skip_bad_rows)
    if not as_json:
        return show_results(loaded.task, results)
    print(json.dumps(results.summary()))
    for note in results.notes:
        options.console(stderr=True).print(f"Note: {note}")
