"""`treelens render`: the window's pictures, with no display."""

import os
from pathlib import Path
from typing import Annotated

import typer

import engine
import explorer
from engine.paths import BUNDLED_MODELS
from explorer import views
from explorer.figures import qt


def render(
    view: Annotated[str, typer.Argument(metavar="VIEW", help=f"One of {', '.join(views.NAMES)}.")],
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
    qt.start_for_pictures()
    example = views.get_view(view).example
    loaded = engine.load(model or BUNDLED_MODELS / example, code=cell)
    texts = [a] * loaded.config.sides if b is None else [a, b]
    explorer.figure(loaded.trace(*texts), view).save(output)
    print(f"Wrote {output}")
