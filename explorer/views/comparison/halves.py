"""Painting two models side by side: a strip that compares them, and a half for each scene."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QRectF

from engine.inference.trace import Trace
from explorer.draw import slide
from explorer.draw.distance import HELP, QUESTION, UNIT, Distances, paint_distance
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import HELP_ROOM, PAD, WRAPPED, Hotspot, Painter, Panel, Scene
from explorer.state.titles import full_name, short_name

APART_PANEL = Panel("how far apart", f"Each model's answer, and its figure for A and B. {HELP}")
_STRIP = 40
_DISTANCE = 300  # the width that it takes, if a half has that to spare


def under_strip(scene: Scene, traces: Sequence[Trace], distances: Distances) -> Scene:
    """Put each model's name, answer and distance above its half of the scene."""

    def paint(painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        strip = cut(area, _STRIP, GAP - 3)
        scene(painter, area)
        painter.panel(APART_PANEL, strip, partial(_paint_strip, traces, distances))

    return paint


def strip_in_words(traces: Sequence[Trace], distances: Distances) -> str:
    """Give the distances in a line, for a slide, which has no room for the strip."""
    found = [
        f"{short_name(trace.model)} {distance:.2f}"
        for trace, distance in zip(traces, distances, strict=True)
        if distance is not None
    ]
    return f"{QUESTION} ({UNIT})   {'   ·   '.join(found)}" if found else ""


def _paint_strip(
    traces: Sequence[Trace], distances: Distances, painter: Painter, card: QRectF
) -> None:
    painter.card(card)
    has_distances = any(each is not None for each in distances)
    inside = card.adjusted(PAD, 0, -PAD - HELP_ROOM - 4, 0)
    if painter.is_alone:  # it is tall, and not wide
        inside = inside.adjusted(0, _STRIP, 0, 0)
        places = [cut(inside, 2 * _STRIP, GAP) for _ in range(2)]
    else:
        places = columns(inside, card.width() / 2 - 2 * PAD - GAP / 2, 2 * PAD - GAP, 0)[::2]
    for place, trace, distance in zip(places, traces, distances, strict=True):
        below = place
        if painter.is_alone:
            place = cut(below, _STRIP)
        elif has_distances:
            place, below = columns(place, 0, min(_DISTANCE, place.width() * 0.6))
        _paint_name(painter, place, trace)
        if not painter.hides_answers and has_distances:
            _paint_distance(painter, below, distance)


def _paint_name(painter: Painter, area: QRectF, trace: Trace) -> None:
    theme, model = painter.theme, trace.model
    name = short_name(model)
    painter.add_hotspot(area, Hotspot(tip=f"{full_name(model)}\n{model.description}"))
    rest = QRectF(area.left(), area.center().y() - 16, area.width(), 32)
    painter.phrase(cut(rest, 16), name, bold=True)
    if not painter.hides_answers:
        verdict, colour = trace.verdict, None
        if verdict.truth is not None and verdict.value is None:
            colour = theme.good if verdict.prediction == verdict.truth else theme.bad
        painter.phrase(rest, slide.verdict_line(model, verdict, with_truth=False), colour, 12)


def _paint_distance(painter: Painter, area: QRectF, distance: float | None) -> None:
    muted = painter.theme.muted
    if distance is None:
        return painter.phrase(area, "It makes no one vector of an input", muted, 11)
    width = painter.width_of("How far apart", 11) + 4
    heading, figure = columns(area, width, 0)
    height = painter.height_of(QUESTION, width, 11)
    heading.setTop(area.center().y() - height / 2)
    painter.text(heading, QUESTION, muted, 11, WRAPPED)
    paint_distance(painter, figure, distance)


def in_halves(
    own: Scene, other: Scene, for_other: Callable[[Hotspot], Hotspot], is_mirrored: bool
) -> Scene:
    """Show the main panel of each scene. The other one's hotspots pass through `for_other`."""

    def paint(painter: Painter, area: QRectF) -> None:
        first, second = _main_panel(painter, own), _main_panel(painter, other)
        places = columns(area, (area.width() - GAP) / 2, 0)[:: -1 if is_mirrored else 1]
        panel = replace(first, is_main=True, partner=second.name)
        painter.panel(panel, places[0], partial(_paint_alone, own, first))
        with painter.changing_hotspots(for_other):
            panel = replace(second, is_main=False, partner=first.name)
            painter.panel(panel, places[1], partial(_paint_alone, other, second))

    return paint


def _painter_within(painter: Painter) -> Painter:
    """Make a painter for a scene inside a panel. It has its own panels, but shares the hotspots."""
    inner = copy.copy(painter)
    inner.zoomable = None
    return inner


def _main_panel(painter: Painter, scene: Scene) -> Panel:
    inner = _painter_within(painter)
    inner.hotspots = []
    inner.alone(scene, None, slide.USUAL_AREA)
    return slide.main_panel(list(inner.panels))


def _paint_alone(scene: Scene, panel: Panel, painter: Painter, area: QRectF) -> None:
    inner = _painter_within(painter)
    outer = list(painter.panels)[-1]  # which is being painted

    def as_outer(hotspot: Hotspot) -> Hotspot:
        is_help = hotspot.action[:1] == ("help",)
        return hotspot._replace(action=("help", outer)) if is_help else hotspot

    with painter.changing_hotspots(as_outer):
        inner.alone(scene, panel, area)
    painter.zoomable = painter.zoomable or inner.zoomable
