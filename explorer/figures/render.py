"""`treelens render`: the window's pictures, with no display."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from engine.errors import InputError
from explorer import preflight


class View(StrEnum):
    stack = "stack"
    batch = "batch"
    attention = "attention"


def render(
    view: View,
    a: Annotated[str, typer.Argument(metavar="A")],
    b: Annotated[str | None, typer.Argument(metavar="[B]")] = None,
    *,
    output: Annotated[Path, typer.Option("-o", "--output", help="FILE.svg, .pdf, .png or .gif")],
    model: Annotated[str | None, typer.Option(help="worlds, or transformer for attention.")] = None,
    cell: Annotated[
        Path | None, typer.Option(help="The model's own Cell file. It is executed.")
    ] = None,
) -> None:
    """Draw a view of A into a file. A GIF plays its steps, or goes through the heads."""
    if os.name != "nt":  # Windows always has a desktop, and offscreen finds no fonts there
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if problem := preflight.problem():
        raise InputError(problem)
    from explorer.figures.still import draw  # late: only now is it safe to load Qt

    draw(view.value, [a] if b is None else [a, b], output, model, cell)
    print(f"Wrote {output}")
