"""What several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

First = Annotated[str, typer.Argument(metavar="A", help="A formula, sentence, tree or prompt.")]
Second = Annotated[str | None, typer.Argument(metavar="[B]", help="The second of a pair.")]
ModelName = Annotated[
    str | None,
    typer.Option(help="A bundled name, a run folder or hf:NAME-OR-FOLDER; worlds by default."),
]
ModelArgument = Annotated[
    str, typer.Argument(help="A bundled model's name, a run folder, or hf:NAME-OR-FOLDER.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Data = Annotated[
    Path | None, typer.Option(help="A file, or a folder of train*, dev*, test* files.")
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The column of labels: its heading, or its number from 1."),
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cp1251; detected by default.")
]
Code = Annotated[
    list[Path] | None,
    typer.Option(
        "--code",
        metavar="FILE",
        help="Your own TASK, Cell or Encoder. It is executed. May be repeated.",
    ),
]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Leave out bad rows, and count them.")
]
Slots = Annotated[
    int | None,
    typer.Option(help="How many assignments worlds, learned-stack or precedence tries."),
]
Device = Annotated[str | None, typer.Option(help="cpu (the default), cuda, mps or auto.")]
Backend = Annotated[
    str | None, typer.Option(help="numpy, torch or auto (the default), which is numpy on a CPU.")
]
NoStartToken = Annotated[
    bool, typer.Option("--no-start-token", help="Put nothing before a sentence's first piece.")
]
MaskRestOfWord = Annotated[
    bool,
    typer.Option("--mask-rest-of-word", help="A masked model: hide a word's later pieces too."),
]


def console(stderr: bool = False) -> Console:
    """It prints text as it is, so that `[MAX 2 ]` is not taken for markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar in a terminal. The function that it gives is told so many of so many."""
    errors = console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        job = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(job, completed=done, total=total)


def print_uncut(out: Console, table: Table) -> None:
    """Print a table at its full width, so that no cell is cut."""
    unlimited = out.options.update_width(10**6)
    out.width = max(out.width, out.measure(table, options=unlimited).maximum)
    out.print(table)


def table(*headings: str) -> Table:
    """Make a table of numbers, whose columns are aligned on the right."""
    columns = [Column(heading, justify="right") for heading in headings]
    return Table(*columns, box=box.SIMPLE_HEAD)
