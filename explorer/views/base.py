"""What a view is: what it needs of a model, what it works out from a trace, and how that looks.

Any two views can stand side by side, as a `Comparison`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import structs

from engine.analysis.distance import relative_distance
from engine.errors import InputError
from engine.inference.model import Model
from engine.inference.trace import Side, Trace
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.painter import Hotspot, Scene
from explorer.draw.timeline import captioned
from explorer.ui.halves import in_halves, strip_in_words, under_strip
from explorer.views import view_for

# The options that are no place in one model, and so hold for the model beside it too
_SHARED = {"schedule", "more", "variables", "untrained", "binary", "backward", "lines", "outlines"}
_SHARED |= {"temperature", "seed", "length"}


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What can be set in a view. Its tab has controls for them, and Python has keywords."""


class SceneAnimation(NamedTuple):
    """A view's animation."""

    scene_at: Callable[[float], Scene]  # any playhead from 0 to `steps`
    steps: int
    glides: bool = True  # there is something to see between one step and the next


class TraceSide(NamedTuple):
    """A trace, and which of its sides is drawn."""

    trace: Trace
    side: int


class View(ABC):
    """A view works out a *picture*, the data to be drawn, and makes the *scene* that paints it."""

    name: str
    needs: frozenset[Capability]
    suited_to: str  # the models that offer that, in words
    example = "worlds"  # the bundled model that `render` takes if none is named
    options: type[Options] = Options
    shows_one_side = True
    compares_sides = False  # `pair` can put A beside B
    compares_models = False  # or one model beside another, in lock-step
    not_in_a_pair: tuple[str, ...] = ()  # the options that there is then no room for

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def suits(self, model: Model) -> bool:
        return self.needs <= model.offers

    @abstractmethod
    def picture(self, trace: Trace, side: int, options: Any) -> Any:
        """Do all the slow work, once. The window calls this on a thread, so use no widgets."""

    def can_pair(self, first: Trace, second: Trace) -> bool:
        """Can `pair` show these two models? If not, a `Comparison` gives each a half."""
        models = first.model, second.model
        is_shown = all(self.suits(model) and not model.objective.writes for model in models)
        return self.compares_models and is_shown

    def pair(self, first: TraceSide, second: TraceSide, options: Any) -> Any:
        """Work out one picture of two traces in lock-step, in a view that compares."""
        raise InputError(f"the {self.name} view shows nothing beside its trace")

    @abstractmethod
    def scene(self, picture: Any, options: Any, focus: Focus) -> Scene:
        """Return what paints one frame. Its hotspots, like `focus.highlight`, name positions."""

    def still(self, picture: Any, options: Any, playhead: float | None = None) -> Scene:
        """Return the scene for a file, with nothing left to arrive later."""
        return self.scene(picture, options, Focus())

    def leads_to_verdict(self, options: Any) -> bool:
        """Is the model's verdict on the typed input the answer that the picture leads to?"""
        return True

    def animation(self, picture: Any, options: Any) -> SceneAnimation | None:
        return None

    def table(self, picture: Any, options: Any) -> Sequence[Sequence[Any]] | None:
        """Return the numbers behind the picture, with a row of headings."""
        return None


class SteppedView(View):
    """An animation. Its picture is a `timeline.Stepped` with a `table`."""

    def finished(self, picture: Any) -> float:
        """Return the playhead at which the picture is whole."""
        return picture.steps

    def first_playhead(self, picture: Any) -> float:
        """Return the playhead at which the window opens the picture."""
        return self.finished(picture)

    def still(self, picture: Any, options: Any, playhead: float | None = None) -> Scene:
        if playhead is None:
            playhead = self.finished(picture)
        return captioned(self.scene(picture, options, Focus(playhead)), picture, playhead)

    def animation(self, picture: Any, options: Any) -> SceneAnimation:
        return SceneAnimation(
            lambda playhead: self.still(picture, options, playhead), picture.steps
        )

    def table(self, picture: Any, options: Any) -> Sequence[Sequence[Any]]:
        return picture.table()


def pane_names(first: Side, second: Side) -> tuple[str, str]:
    if first.index != second.index:
        fields = first.model.reader.fields
        return fields[first.index], fields[second.index]
    if first.model.name != second.model.name:
        return first.model.name, second.model.name
    return f"{first.model.name}, first", f"{second.model.name}, second"


class Half(NamedTuple):
    """One model's picture, with what is needed to paint it."""

    view: View
    shown: TraceSide
    options: Any
    picture: Any

    @property
    def finished(self) -> float:
        return self.view.finished(self.picture) if isinstance(self.view, SteppedView) else 0


@dataclass
class Comparison:
    """Any two models side by side.

    A view that `can_pair` them paints both itself, in lock-step. Otherwise each gets half of the
    room, for the main panel of a view that suits it.
    """

    left: Half  # in lock-step, its picture is of both models
    right: Half | None  # None in lock-step
    traces: tuple[Trace, Trace]
    distances: tuple[float | None, ...]

    @property
    def line(self) -> str:
        return strip_in_words(self.traces, self.distances)

    def scene(self, own: Scene, focus: Focus) -> Scene:
        """Add the other model, and the strip, to the left one's `own` scene."""
        if right := self.right:
            other = right.view.scene(right.picture, right.options, self._focus_of(right, focus))
            own = in_halves(own, other, partial(self._for_right, right))
        return under_strip(own, self.traces, self.distances)

    def still(self, playhead: float | None) -> Scene:
        """Return the scene for a file, as `View.still` does."""
        view, _, options, picture = self.left
        if not isinstance(view, SteppedView):
            return self.scene(view.still(picture, options), Focus())
        playhead = self.left.finished if playhead is None else playhead
        scene = self.scene(view.still(picture, options, playhead), Focus(playhead))
        return captioned(scene, picture, playhead) if self.right else scene

    def animation(self, options: Options) -> SceneAnimation | None:
        view, picture = self.left.view, self.left.picture
        own = view.animation(picture, options)
        if own is None:
            return None
        if isinstance(view, SteppedView):
            now = replace(self, left=self.left._replace(options=options))
            return own._replace(scene_at=now.still)
        return own._replace(scene_at=lambda at: self.scene(own.scene_at(at), Focus()))

    def table(self, options: Options) -> Sequence[Sequence[Any]] | None:
        """Put two halves' tables one below the other, each with its own headings."""
        if self.right is None:
            return self.left.view.table(self.left.picture, options)
        rows: list[list[Any]] = []
        for view, shown, chosen, picture in (self.left._replace(options=options), self.right):
            headings, *body = view.table(picture, chosen) or [[]]
            rows += [["of", *headings], *([shown.trace.model.name, *row] for row in body)]
        return rows

    @property
    def _shares_nodes(self) -> bool:
        return self.traces[0].question.is_like(self.traces[1].question)

    def _focus_of(self, right: Half, focus: Focus) -> Focus:
        """Both are equally far through their steps, and highlight the same node."""
        playhead = right.finished
        if steps := math.ceil(self.left.finished):
            whole_steps = np.linspace(0, right.finished, steps + 1).round()
            playhead = float(np.interp(focus.playhead, np.arange(steps + 1), whole_steps))
        trace, side = right.shown
        side = side if right.view.shows_one_side else focus.highlight_side
        highlight = focus.highlight_in(trace.sides[side]) if self._shares_nodes else None
        return replace(focus, playhead=playhead, highlight=highlight)

    def _for_right(self, right: Half, hotspot: Hotspot) -> Hotspot:
        """The tab's actions are for its own model, so only pointing and selecting are left."""
        if hotspot.action[:1] in (("zoom",), ("help",)):
            return hotspot
        if hotspot.node is None or not self._shares_nodes:
            return Hotspot(tip=hotspot.tip)
        trace, side = right.shown
        side = side if hotspot.side is None else hotspot.side
        node = hotspot.node if hotspot.is_typed else int(trace.sides[side].nodes[hotspot.node])
        return Hotspot(node, hotspot.tip, side=side, is_typed=True)


def _options_beside(view: View, options: Options) -> Options:
    """Keep what the two halves can share. A probe is slow to fit, and shows in no main panel."""
    fields = view.options.__struct_fields__
    shared = {name: value for name, value in structs.asdict(options).items() if name in _SHARED}
    shared["probe"] = False
    return view.options(**{name: value for name, value in shared.items() if name in fields})


def compare(
    view: View, first: TraceSide, second: TraceSide, options: Options, host: View | None = None
) -> Comparison:
    """Do all the slow work. `host` is the view of which `view` is a form, if it is one."""
    traces = first.trace, second.trace
    is_like = first.trace.question.is_like(second.trace.question)
    texts = zip(first.trace.texts, second.trace.texts, strict=False)  # one may read only A
    if not is_like and any(one != other for one, other in texts):
        names = f"{first.trace.model.name} and {second.trace.model.name}"
        raise InputError(f"{names} were not given the same input, so they cannot be compared")
    if is_like and view.can_pair(*traces):
        left, right = Half(view, first, options, view.pair(first, second, options)), None
    else:
        other_view = view_for(second.trace.model, [view, host or view])
        if other_view is None:
            raise InputError(f"no view can show {second.trace.model.name}")
        other_options = _options_beside(other_view, options)
        left = Half(view, first, options, view.picture(*first, options))
        right = Half(other_view, second, other_options, other_view.picture(*second, other_options))
    for trace in traces:
        _ = trace.verdict  # worked out here, and not while painting
    return Comparison(left, right, traces, tuple(map(relative_distance, traces)))
