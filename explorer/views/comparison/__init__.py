"""Any two models side by side, each in a view that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.distance import relative_distance
from engine.errors import InputError
from engine.inference.trace import Trace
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
        other_options = other_view.options_beside(options)
        left = Half(view, first, options, view.picture(*first, options))
        right = Half(other_view, second, other_options, other_view.picture(*second, other_options))
    for trace in traces:
        _ = trace.verdict  # worked out here, and not while painting
    return Comparison(left, right, traces, tuple(map(relative_distance, traces)))
