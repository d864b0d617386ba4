"""`treelens preview`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine.analysis import preview as previews
from engine.cli import options
from engine.data.reading import ReadOptions
from engine.runs.code import Code


def preview(
    path: Annotated[Path, typer.Argument(help="A data file, or a folder of them.")],
    task: Annotated[
        str | None, typer.Option(help="logic, listops, english, trees or text; guessed by default.")
    ] = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
) -> None:
    """Show how data is read: its format, columns, rows and labels, and what is wrong with it."""
    opened = Code.open(code or ())
    chosen = opened.find_task(task) if task else opened.task
    found = previews.preview(path, chosen, ReadOptions(label_column, encoding))
    if as_json:
        print(json.dumps(found.as_dict()))
    else:
        options.console().print(found.report())
