"""`treelens heads`."""

import json
from typing import Annotated

import typer
from rich import box
from rich.progress import Progress
from rich.table import Column, Table

from engine.analysis.ablation import SAMPLE, HeadRanking, rank_heads
from engine.cli import options
from engine.inference.evaluation import headed
from engine.inference.model import load


def heads(
    model: Annotated[str, typer.Argument(help="A bundled model's name, or a run folder.")],
    data: options.Data = None,
    sample: Annotated[
        int | None, typer.Option(help=f"The most examples: all of --data, or {SAMPLE} without it.")
    ] = None,
    label_column: options.LabelColumn = None,
    as_json: options.AsJson = False,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Rank the attention heads by the accuracy that is left without each."""
    loaded = load(model)
    errors = options.console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        job = bar.add_task("Switching off each head", total=None)
        ranking = rank_heads(
            loaded,
            data,
            sample=sample,
            label_column=label_column,
            skip_bad_rows=skip_bad_rows,
            progress=lambda done, total: bar.update(job, completed=done, total=total),
        )
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    out.print(f"Tested on {ranking.tested_on}; with every head on, {ranking.accuracy:.2%}")
    if as_json:
        print(json.dumps(ranking.summary()))
    else:
        out.print(_table(ranking))
    for note in ranking.notes:
        out.print(headed(note))


def _table(ranking: HeadRanking) -> Table:
    names = "Layer", "Head", "Accuracy without it", "Points"
    table = Table(*(Column(name, justify="right") for name in names), box=box.SIMPLE_HEAD)
    for layer, head, accuracy in ranking.heads:
        points = 100 * (accuracy - ranking.accuracy)
        table.add_row(str(layer + 1), str(head + 1), f"{accuracy:.2%}", f"{points:+.2f}")
    return table
