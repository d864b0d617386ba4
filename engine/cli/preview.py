"""`treelens preview`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from engine.analysis import preview as previews
from engine.cli import options
from engine.data.reading import ReadOptions
from engine.runs.code import Code
from engine.tasks import all_tasks


def preview(
    path: Annotated[Path, typer.Argument(help="A data file, or a folder of them.")],
    task: Annotated[
        str | None, typer.Option(help=f"{', '.join(all_tasks())}; guessed by default.")
    ] = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
) -> None:
    """Show how data is read: its format, columns, rows and labels, and what is wrong with it.

    The first full row is the header if it has a usual heading, or is unlike the rows below it.
    The inputs are the columns headed A and B, premise and hypothesis, sentence1 and sentence2, or
    text; or else those that hold trees or sentences. The label is the column headed label or
    gold_label, or else the only other one that holds classes or scores. For sequences, the
    headings are such as input, source or command, and output, target or actions.

    Labels that differ only in case, or in how a number is spelt, are one label. A label column
    overrules labels inside the trees. A row is left out if its gold_label is "-", or its Parquet
    class is -1. In CoNLL-U the label is the comment "# label = ...", or else the root's part of
    speech. A treebank's ROOT wrappers, ID nodes and empty elements are left out.

    In a folder, train*, dev* or valid*, and test* name the parts. If no name begins so, the word
    may stand anywhere, and val and trial count as validation. Logic files named trainN stay
    unread if N is above the cut-off.

    --json prints the layout, the numbers of rows, sides and leaves, the rows with each of the
    labels, and the bad_rows and notes.
    """
    opened = Code.open(code or ())
    chosen = opened.find_task(task) if task else opened.task
    found = previews.preview(path, chosen, ReadOptions(label_column, encoding))
    if as_json:
        print(json.dumps(found.as_dict()))
    else:
        options.console().print(found.report())
