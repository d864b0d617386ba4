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
    16:9, and can be read on a projector. `theme` may be "dark", and `size` is in pixels.

        trace = engine.load("transformer").trace("not (a and b)", "not a or not b")
        explorer.figure(trace, "attention", layer=2, head=0).save("head.pdf")

    `options` are the view's own. A `unit` is the place in the vectors whose numbers are written.

    "stack": `inside` opens the step up. `binary` draws the tree that the model computes on,
    as in "gradients". `moves` builds the tree by hand, as in "SSRSR". `probe=False` fits no probe.

    "batch": the `schedule`, and `more` inputs to run with these.

    "attention": the `layer` and `head`, by default those of the largest effect, and for a second
    model `beside_layer` and `beside_head`. `stage` may be "scores" or "mask". `lines` or dependency
    `arcs` take the place of the map. `by_word` joins pieces into words, and `outlines` marks the
    subtrees. `inside` works out the weight that position `query` gives to `key`, and `verdict` the
    answer. `temperature` is that of a text model's sample.

    With `block=True` it follows the token at `query` through the block `layer`. `part` opens one,
    such as "q" or "hidden", and `backward` draws the gradients. With `writing=True` a text model
    writes `length` pieces, from a `seed`.

    "gradients": the `layer` and `position` of the state that is shown in full. These gradients are
    of the margin log(p / (1 - p)); multiply them by p - 1 to get `Side.gradients`.

    "why": the `word` to change, as (side, number), and what it `becomes`. With `data` or a
    `sample`, the heads are ranked over many examples. In a minimal pair, `heads` may be "off".

    "meanings": the `variables` of the mapped formulas. `untrained` uses fresh weights.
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
