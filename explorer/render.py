"""`treelens render` and `report`: the window's pictures, with no display."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import engine
import explorer
from engine.analysis.comparison import Curve
from engine.errors import InputError
from engine.loading import load_together
from engine.models.settings import read_assignments
from engine.paths import BUNDLED_MODELS
from engine.runs.storage import write_output
from explorer import start_qt, views


def _option_value(text: str) -> Any:
    """Read a value as JSON, such as 2, true or [0, 3]. Anything else is a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _start_offscreen() -> None:
    if os.name != "nt":  # Windows always has a desktop, and offscreen finds no fonts there
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    start_qt.start_for_pictures()


def draw_report(curves: Sequence[Curve], suffix: str, inches: tuple[float, float]) -> bytes:
    _start_offscreen()
    from explorer.experiments.paper import figure_bytes

    return figure_bytes(curves, suffix, inches)


def _render_lesson(file: Path, output: Path, with_answers: bool) -> None:
    from explorer.lessons.handout import handout_bytes

    if output.suffix.lower() != ".pdf":
        raise InputError(f"a lesson is written as a PDF, so {output} must end in .pdf")
    write_output(output, handout_bytes(file, with_answers))


def _traces(
    a: str, b: str | None, model: str | Path, beside: str | None, code: list[Path]
) -> "tuple[engine.Trace, engine.Trace | engine.Side | None]":
    """The model's trace, and what stands beside it: its side B, another model's, or nothing."""
    is_beside_b = beside in ("B", "b")
    names = [model] if beside is None or is_beside_b else [model, beside]
    loaded, *others = load_together(names, code)
    texts = [a] * loaded.config.sides if b is None else [a, b]
    trace = loaded.trace(*texts)
    if others:
        return trace, others[0].trace(*texts)
    if not is_beside_b:
        return trace, None
    if len(trace.sides) < 2:
        raise InputError(f"{loaded.name} takes one input, so there is no B")
    return trace, trace.sides[1]


def render(
    view: Annotated[
        str, typer.Argument(metavar="VIEW", help=f"One of {', '.join(views.NAMES)}; or lesson.")
    ],
    a: Annotated[str, typer.Argument(metavar="A", help="The input, or the lesson's file.")],
    b: Annotated[str | None, typer.Argument(metavar="[B]")] = None,
    *,
    output: Annotated[Path, typer.Option("-o", "--output", help="FILE.svg, .pdf, .png or .gif")],
    model: Annotated[
        str | None, typer.Option(help="worlds, or transformer for attention and why.")
    ] = None,
    code: Annotated[
        list[Path] | None,
        typer.Option("--code", metavar="FILE", help="The models' own. It is executed."),
    ] = None,
    beside: Annotated[
        str | None, typer.Option(metavar="B|MODEL", help="Draw B, or another model, beside it.")
    ] = None,
    step: Annotated[float | None, typer.Option(help="How many steps are done.")] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the view, as in Python."),
    ] = None,
    answers: Annotated[bool, typer.Option("--answers", help="Print a lesson's answers.")] = False,
) -> None:
    """Draw a view of A into a file. A GIF plays its steps, or goes through the heads.

    `render lesson FILE -o FILE.pdf` draws a page for each page of a lesson.
    """
    _start_offscreen()
    if view == "lesson":
        if b or model or code or beside or options or step is not None:
            raise InputError("a lesson takes only its file, -o and --answers")
        _render_lesson(Path(a), output, answers)
        print(f"Wrote {output}")
        return
    if answers:
        raise InputError("--answers is for a lesson")
    example = BUNDLED_MODELS / views.get_view(view).example
    trace, second = _traces(a, b, model or example, beside, code or [])
    chosen = {key: _option_value(text) for key, text in read_assignments(options or ()).items()}
    if taken := chosen.keys() & {"trace", "view", "beside", "step"}:
        raise InputError(f"--set cannot give {taken.pop()}, which has an argument of its own")
    explorer.figure(trace, view, beside=second, step=step, **chosen).save(output)
    print(f"Wrote {output}")
