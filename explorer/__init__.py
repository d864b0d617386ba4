"""The Treelens window, and its pictures for scripts and notebooks.

    import engine, explorer

    trace = engine.load("tree-lstm").trace("not (a and b)", "not a or not b")
    explorer.figure(trace, "stack").save("stack.svg")

Qt loads when a function here is first called. Neither torch nor the training loop ever does.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.inference.trace import Side, Trace
    from explorer.figures import Figure

__all__ = ["figure", "show"]


def figure(
    trace: "Trace",
    view: str,
    *,
    side: int = 0,
    beside: "Trace | Side | None" = None,
    step: float | None = None,
    animate: bool = False,
    theme: str = "light",
    size: tuple[int, int] | None = None,
    panel: str | list[str] | None = None,
    slide: bool = False,
    **options: Any,
) -> "Figure":
    """Draw a trace as "stack", "batch", "attention", "gradients", "why" or "meanings".

    It needs no display. `beside` is the trace's other side, or another model's trace of the same
    input. `step` says how many steps are done, and may be a fraction. With `animate`, a notebook
    plays them all. `panel` draws one panel alone, such as "tree", or a list of two. A `slide` is
    16:9, and can be read on a projector. `options` are the view's own, such as attention's `layer`
    and `head`, or `block=True`.

        trace = engine.load("transformer").trace("not (a and b)", "not a or not b")
        explorer.figure(trace, "attention", layer=2, head=0).save("head.pdf")
    """
    from explorer import start_qt

    _check_is_trace(trace)
    start_qt.start_for_pictures()
    from explorer.figures import Figure

    return Figure(trace, view, side, beside, step, animate, theme, size, panel, slide, options)


def show(trace: "Trace", *, block: bool | None = None) -> None:
    """Open the window on a trace's model, input and edits.

    It returns when the window is closed, or at once if a Qt event loop is already running, as
    after `%gui qt` in a notebook. `block` overrules that.

        explorer.show(engine.load("tree-lstm").trace("not (a and b)", "not a or not b"))
    """
    from explorer import start_qt

    _check_is_trace(trace)
    start_qt.start_for_a_window()
    from explorer.app.application import show_trace

    show_trace(trace, block)


def _check_is_trace(trace: object) -> None:
    from engine.errors import InputError
    from engine.inference.trace import Trace

    if not isinstance(trace, Trace):
        raise InputError(f"this takes a trace, from model.trace(…), not {type(trace).__name__}")
