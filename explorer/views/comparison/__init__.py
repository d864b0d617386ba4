"""Any two models side by side, each in a view that suits it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.distance import relative_distance
from engine.errors import InputError
from engine.inference.trace import Trace
from explorer.draw.distance import distance_table
from explorer.draw.focus import Focus
from explorer.draw.painter import Hotspot, Scene
from explorer.draw.timeline import captioned
from explorer.views import view_for
from explorer.views.base import Options, SceneAnimation, SteppedView, TraceSide, View
from explorer.views.comparison.halves import in_halves, strip_in_words, under_strip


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

    own: Half  # in lock-step, its picture is of both models
    other: Half | None  # None in lock-step
    distance_of: dict[Trace, float | None]  # the own one first
    is_mirrored: bool = False  # the own half is on the right

    @property
    def traces(self) -> list[Trace]:
        """List them from left to right."""
        return list(self.distance_of)[:: -1 if self.is_mirrored else 1]

    @property
    def distances(self) -> list[float | None]:
        return [self.distance_of[trace] for trace in self.traces]

    @property
    def line(self) -> str:
        return strip_in_words(self.traces, self.distances)

    def scene(self, own: Scene, focus: Focus) -> Scene:
        """Add the other model, and the strip, to the tab's `own` scene."""
        if other := self.other:
            scene = other.view.scene(other.picture, other.options, self._focus_of(other, focus))
            own = in_halves(own, scene, partial(self._for_other, other), self.is_mirrored)
        return under_strip(own, self.traces, self.distances)

    def still(self, playhead: float | None) -> Scene:
        """Return the scene for a file, as `View.still` does."""
        view, _, options, picture = self.own
        if not isinstance(view, SteppedView):
            return self.scene(view.still(picture, options), Focus())
        playhead = self.own.finished if playhead is None else playhead
        scene = self.scene(view.still(picture, options, playhead), Focus(playhead))
        return captioned(scene, picture, playhead) if self.other else scene

    def animation(self, options: Options) -> SceneAnimation | None:
        view, picture = self.own.view, self.own.picture
        own = view.animation(picture, options)
        if own is None:
            return None
        if isinstance(view, SteppedView):
            now = replace(self, own=self.own._replace(options=options))
            return own._replace(scene_at=now.still)
        return own._replace(scene_at=lambda at: self.scene(own.scene_at(at), Focus()))

    def table(self, options: Options) -> Sequence[Sequence[Any]] | None:
        """Put the halves' tables and the distances one below the other, each with its headings."""
        rows: list[Sequence[Any]] = []
        if self.other is None:
            rows += self.own.view.table(self.own.picture, options) or []
        else:
            for view, shown, chosen, picture in (self.own._replace(options=options), self.other):
                headings, *body = view.table(picture, chosen) or [[]]
                rows += [["of", *headings], *([shown.trace.model.name, *row] for row in body)]
        return [*rows, *distance_table(self.traces, self.distances)]

    @property
    def _shares_nodes(self) -> bool:
        return self.traces[0].question.is_like(self.traces[1].question)

    def _focus_of(self, other: Half, focus: Focus) -> Focus:
        """Both are equally far through their steps, and highlight the same node."""
        playhead = other.finished
        if steps := math.ceil(self.own.finished):
            whole_steps = np.linspace(0, other.finished, steps + 1).round()
            playhead = float(np.interp(focus.playhead, np.arange(steps + 1), whole_steps))
        trace, side = other.shown
        side = side if other.view.shows_one_side else focus.highlight_side
        highlight = focus.highlight_in(trace.sides[side]) if self._shares_nodes else None
        return replace(focus, playhead=playhead, highlight=highlight)

    def _for_other(self, other: Half, hotspot: Hotspot) -> Hotspot:
        """The tab's actions are for its own model, so only pointing and selecting are own."""
        if hotspot.action[:1] in (("zoom",), ("help",)):
            return hotspot
        if hotspot.node is None or not self._shares_nodes:
            return Hotspot(tip=hotspot.tip)
        trace, side = other.shown
        side = side if hotspot.side is None else hotspot.side
        node = hotspot.node if hotspot.is_typed else int(trace.sides[side].nodes[hotspot.node])
        return Hotspot(node, hotspot.tip, side=side, is_typed=True)


def compare(
    view: View,
    first: TraceSide,
    second: TraceSide,
    options: Options,
    host: View | None = None,
    second_head: tuple[int, int] | None = None,
) -> Comparison:
    """Do all the slow work. `host` is the view of which `view` is a form, if it is one."""
    if second.trace is first.trace:  # each half has a trace of its own
        second = second._replace(trace=copy.copy(second.trace))
    traces = first.trace, second.trace
    is_like = first.trace.question.is_like(second.trace.question)
    texts = zip(first.trace.texts, second.trace.texts, strict=False)  # one may read only A
    if not is_like and any(one != other for one, other in texts):
        names = f"{first.trace.model.name} and {second.trace.model.name}"
        raise InputError(f"{names} were not given the same input, so they cannot be compared")
    if is_like and view.can_pair(*traces):
        own, other = Half(view, first, options, view.pair(first, second, options)), None
    else:
        other_view = view_for(second.trace.model, [view, host or view])
        if other_view is None:
            raise InputError(f"no view can show {second.trace.model.name}")
        other_options = other_view.options_beside(options, second_head)
        own = Half(view, first, options, view.picture(*first, options))
        other = Half(other_view, second, other_options, other_view.picture(*second, other_options))
    for trace in traces:
        _ = trace.verdict  # worked out here, and not while painting
    return Comparison(own, other, {trace: relative_distance(trace) for trace in traces})
