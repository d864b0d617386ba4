"""A view of a trace, drawn without a window: for `explorer.figure` and `treelens render`."""

import base64
import numbers
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np
from PySide6.QtCore import QSize

from engine.arguments import PathName, as_path
from engine.errors import InputError, check_index, counted
from engine.inference.trace import Side, Trace
from engine.runs.storage import write_output
from explorer.draw import export
from explorer.draw import slide as slides
from explorer.draw.distance import distance_table
from explorer.draw.painter import Panel, Scene
from explorer.draw.theme import THEMES
from explorer.draw.timeline import step_at
from explorer.state.captions import answers_of, subject_of
from explorer.views import all_views, forms_of, get_view
from explorer.views.base import Options, SteppedView, TraceSide, View
from explorer.views.comparison import Comparison, compare
from explorer.views.comparison.halves import APART_PANEL

_USUAL_SIZE = 1200, 600
_MIN_SIZE = 900, 480  # that the panels need
_MAX_PIXELS = 4000  # along an edge


class Figure:
    """A picture from `explorer.figure`. As a cell's last value, it shows in a notebook."""

    def __init__(
        self,
        trace: Trace,
        view: str,
        side: int,
        beside: Trace | Side | None,
        step: float | None,
        animate: bool,
        theme: str,
        size: tuple[int, int] | None,
        panel: str | Sequence[str] | None,
        slide: bool,
        options: dict[str, Any],
    ) -> None:
        self._view, options = _view_or_form(view, options)
        _check_suits(self._view, trace)
        check_index("side", side, len(trace.sides), "the trace")
        if not isinstance(theme, str) or theme not in THEMES:
            raise InputError(f"there is no theme {theme!r}; the themes are {', '.join(THEMES)}")
        self._trace = trace
        self._theme = THEMES[theme]
        self._is_slide = _checked_flag("slide", slide)
        if self._is_slide and size is not None:
            raise InputError("a slide is always 1280x720, so it takes no size")
        self._size = _checked_size(_USUAL_SIZE if size is None else size)
        self._options = _checked_options(self._view, options)
        first = TraceSide(trace, side)
        second = None if beside is None else _checked_beside(self._view, first, beside)
        if second:
            _check_room_for_two(self._view, options)
        self._comparison: Comparison | None = None
        if second is None:
            self._picture = self._view.picture(*first, self._options)
        elif second.side != first.side:
            self._picture = self._view.pair(first, second, self._options)
        else:
            self._comparison = compare(self._view, first, second, self._options, get_view(view))
            self._picture = self._comparison.own.picture
        self._step = None if step is None else self._checked_step(step)
        self._subject = _subject(self._view, first, second)
        self._has_one_verdict = second is None and self._view.leads_to_verdict(self._options)
        self._panels = self._checked_panels(panel)
        self._animate = animate
        if animate:
            self._animation()  # a view without one is refused now, and not when it is shown

    def __repr__(self) -> str:
        facts = [f"{self._view.name} of {self._trace.subject}"]
        if isinstance(self._view, SteppedView):
            facts.append(counted(self._picture.steps, "step"))
        return f"<Figure: {', '.join(facts)}>"

    def save(self, path: PathName) -> Path:
        """Write it as .svg, .pdf or .png, or its animation as .gif. Returns the path."""
        file = as_path(path, "the file")
        suffix = file.suffix.lower()
        if suffix not in (*export.PICTURES, ".gif"):
            raise InputError(f"{file} must end in .svg, .pdf, .png or .gif")
        write_output(file, self._bytes(suffix))
        return file

    def table(self) -> export.Rows | None:
        """The numbers behind the picture, as rows. The first holds the headings."""
        if self._comparison and self._panels == [APART_PANEL]:
            return distance_table(self._comparison.traces, self._comparison.distances)
        if self._comparison:
            return self._comparison.table(self._options)
        return self._view.table(self._picture, self._options)

    def _repr_png_(self) -> bytes:
        return self._bytes(".png")

    def _repr_html_(self) -> str | None:
        """The animation, as HTML: all notebooks prefer that to the PNG, and not all play a GIF."""
        if not self._animate:
            return None
        gif = base64.b64encode(self._bytes(".gif")).decode()
        return f'<img alt="The {self._view.name} view, animated" src="data:image/gif;base64,{gif}">'

    def _bytes(self, suffix: str) -> bytes:
        if suffix == ".gif":
            return export.gif_bytes(*self._animation())
        return export.picture_bytes(self._framed(self._still(), self._step), suffix)

    def _still(self) -> Scene:
        if self._comparison:
            return self._comparison.still(self._step)
        return self._view.still(self._picture, self._options, self._step)

    def _checked_panels(self, names: Any) -> list[Panel]:
        """Find the panels that are to stand alone. Without any, the whole picture is drawn."""
        if names is None and not self._is_slide:
            return []
        panels = export.panels_of(export.Drawing(self._still(), self._size, self._theme))
        if names is None:
            main = slides.main_panel(panels)
            return [main, *(each for each in slides.partners_of(main) if each in panels)][:2]
        listed = names if isinstance(names, list | tuple) else [names]
        if not 1 <= len(listed) <= 2:
            raise InputError(f"panel is one name or a list of two, and not {names!r}")
        known = dict.fromkeys(panel.name for panel in panels)
        for name in listed:
            if not isinstance(name, str) or name not in known:
                raise InputError(
                    f"this picture has no panel {name!r}; its panels are: {', '.join(known)}"
                )
        return [Panel(name) for name in listed]

    def _framed(self, scene: Scene, playhead: float | None) -> export.Drawing:
        if not self._panels:
            return export.Drawing(slides.named(scene, self._subject), self._size, self._theme)
        captions = slides.Captions(self._subject)
        if self._is_slide and isinstance(self._view, SteppedView):
            done = self._view.finished(self._picture) if playhead is None else playhead
            captions = captions._replace(step=self._picture.caption(step_at(done)))
        if self._is_slide and self._has_one_verdict:
            verdict = slides.verdict_line(self._trace.model, self._trace.verdict)
            captions = captions._replace(verdict=verdict)
        if self._is_slide and self._comparison:
            captions = captions._replace(
                verdict=self._comparison.line, pair=answers_of(self._comparison.traces)
            )
        slide = slides.Slide([slides.Shown(scene, panel) for panel in self._panels], captions)
        if self._is_slide:
            return slide.drawing(self._theme)
        return export.Drawing(slide, self._size, self._theme)

    def _animation(self) -> export.Animation:
        if self._comparison:
            animation = self._comparison.animation(self._options)
        else:
            animation = self._view.animation(self._picture, self._options)
        if animation is None:
            raise InputError(f"the {self._view.name} view has no animation")
        return export.Animation(
            lambda at: self._framed(animation.scene_at(at), at), animation.steps, animation.glides
        )

    def _checked_step(self, step: Any) -> float:
        if not isinstance(self._view, SteppedView):
            raise InputError(f"the {self._view.name} view has no steps")
        steps = self._picture.steps
        if not (isinstance(step, numbers.Real) and 0 <= float(step) <= steps):
            raise InputError(
                f"step counts the steps done, from 0 to {steps:,}, and is not {step!r}"
            )
        return float(step)


def _view_or_form(name: str, options: dict[str, Any]) -> tuple[View, dict[str, Any]]:
    """Return the view, or the form of it that a keyword asks for, with the other keywords."""
    views = [get_view(name)]
    others = dict(options)
    for form in forms_of(name):
        views += [form] * _checked_flag(form.name, others.pop(form.name, False))
    if len(views) > 2:
        raise InputError(f"choose either {views[1].name} or {views[2].name}")
    return views[-1], others


def _subject(view: View, first: TraceSide, second: TraceSide | None) -> str:
    """Write the line above the picture."""
    if second and second.side != first.side:
        return subject_of([first.trace], None)
    traces = [first.trace, second.trace] if second else [first.trace]
    return subject_of(traces, first.side if view.shows_one_side else None)


def _check_room_for_two(view: View, options: dict[str, Any]) -> None:
    for name in view.not_in_a_pair:
        if options.get(name):
            raise InputError(f"there is no room for `{name}` when something stands beside it")


def _check_suits(view: View, trace: Trace) -> None:
    if not view.suits(trace.model):
        others = ", ".join(other.name for other in all_views() if other.suits(trace.model))
        raise InputError(
            f"{trace.model.name} has no {view.name} view, which needs {view.suited_to}; "
            f"it has: {others or 'none'}"
        )


def _checked_beside(view: View, first: TraceSide, beside: Any) -> TraceSide:
    if isinstance(beside, Side):
        second = TraceSide(Trace(beside.model, beside.question, beside.edits), beside.index)
    elif isinstance(beside, Trace):
        second = TraceSide(beside, first.side)
    else:
        raise InputError(f"beside takes a trace or one of its sides, not {type(beside).__name__}")
    if second.side != first.side and not view.compares_sides:
        raise InputError(f"the {view.name} view cannot show one side beside another")
    is_one_run = second.trace.model is first.trace.model and second.trace.edits == first.trace.edits
    if second.side != first.side and not is_one_run:
        raise InputError("the other side must come from the same model, with the same edits")
    if second.side != first.side and not first.trace.question.is_like(second.trace.question):
        raise InputError("the two sides were not given the same input, so they cannot be compared")
    check_index("side", second.side, len(second.trace.sides), "the trace beside it")
    return second


def _plain(value: Any) -> Any:
    """An index that a person found with numpy is as good as an int."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _checked_flag(name: str, value: Any) -> bool:
    if not isinstance(_plain(value), bool):
        raise InputError(f"{name} is True or False, and not {value!r}")
    return bool(value)


def _checked_options(view: View, options: dict[str, Any]) -> Options:
    types = {field.name: field.type for field in msgspec.structs.fields(view.options)}
    checked = {}
    for key, value in options.items():
        if key not in types:
            known = ", ".join(types) or "none"
            raise InputError(f"the {view.name} view has no {key!r}; its options are: {known}")
        try:
            checked[key] = msgspec.convert(_plain(value), types[key])
        except msgspec.ValidationError as error:
            advice = str(error)
            if get_origin(types[key]) is Literal:
                advice = f"Choose from {', '.join(get_args(types[key]))}"
            raise InputError(f"{key} cannot be {value!r}. {advice}") from error
    return view.options(**checked)


def _checked_size(size: Any) -> QSize:
    min_width, min_height = _MIN_SIZE
    advice = (
        f"size is (width, height) in pixels, from {_MIN_SIZE} to {_MAX_PIXELS:,} either way, "
        f"and not {size!r}"
    )
    try:
        width, height = msgspec.convert(size, tuple[int, int])
    except msgspec.ValidationError as error:
        raise InputError(advice) from error
    if not (min_width <= width <= _MAX_PIXELS and min_height <= height <= _MAX_PIXELS):
        raise InputError(advice)
    return QSize(width, height)
