"""`treelens preview`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine.analysis import preview as previews
from engine.cli import options
from engine.tasks import get_task


def preview(
    path: Annotated[Path, typer.Argument(help="A data file, or a folder of them.")],
    task: Annotated[
        str | None, typer.Option(help="logic, listops, trees or text; guessed by default.")
    ] = None,
    label_column: options.LabelColumn = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how data is read: its format, columns, rows and labels, and what is wrong with it."""
    found = previews.preview(path, None if task is None else get_task(task), label_column)
    if as_json:
        print(json.dumps(found.as_dict()))
    else:
        options.console().print(found.report())
