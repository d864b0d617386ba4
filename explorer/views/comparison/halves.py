"""Painting two models side by side: a strip that compares them, and a half for each scene."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QLineF, QRectF

from engine.inference.trace import Trace
from explorer.draw import slide
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import CENTRE, HELP_ROOM, PAD, RIGHT, Hotspot, Painter, Panel, Scene
from explorer.state.titles import full_name, short_name

APART_PANEL = Panel(
    "how far apart",
    "Each model's answer and, with two inputs, the distance between its vectors for A and for B. "
    "That is 0 if they are the same, and 1 if they are as far apart as two random inputs usually "
    "are in that model, so the two bars can be compared. If A and B mean the same, a short bar "
    "shows that the vectors hold little but the meaning.",
)
_STRIP = 34
_LONGEST_BAR = 2  # usual distances

Distances = Sequence[float | None]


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
        f"{trace.model.name} {distance:.2f}"
        for trace, distance in zip(traces, distances, strict=True)
        if distance is not None
    ]
    return f"How far apart are A and B? (1 is usual)   {'   ·   '.join(found)}" if found else ""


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
            place, below = columns(place, place.width() * 0.58, 0)
        _paint_name(painter, place, trace)
        if not painter.hides_answers and has_distances:
            _paint_distance(painter, below, distance)


def _paint_name(painter: Painter, area: QRectF, trace: Trace) -> None:
    theme, model = painter.theme, trace.model
    name = short_name(model)
    painter.add_hotspot(area, Hotspot(tip=f"{full_name(model)}\n{model.description}"))
    width = min(painter.width_of(name, bold=True) + 2, area.width() * 0.6)
    place, rest = columns(area, width, 0)
    painter.text(place, name, bold=True)
    if not painter.hides_answers:
        verdict, colour = trace.verdict, None
        if verdict.truth is not None and verdict.value is None:
            colour = theme.good if verdict.prediction == verdict.truth else theme.bad
        painter.text(rest, slide.verdict_line(model, verdict, with_truth=False), colour, 12)


def _paint_distance(painter: Painter, area: QRectF, distance: float | None) -> None:
    theme = painter.theme
    if distance is None:
        return painter.caption(area, "It makes no one vector of an input", RIGHT)
    question = "How far apart?"
    widths = painter.width_of(question, 12) + 2, painter.width_of("0.00", 12, bold=True) + 2
    heading, number, bar = columns(area, *widths, 0)
    painter.text(heading, question, theme.muted, 12)
    painter.text(number, f"{distance:.2f}" if distance < 10 else "10+", size=12, bold=True)
    painter.bar(bar.translated(0, -5), min(distance / _LONGEST_BAR, 1), theme.orange)
    x, y = bar.left() + bar.width() / _LONGEST_BAR, bar.center().y()
    painter.pen(theme.text)
    painter.qt.drawLine(QLineF(x, y - 11, x, y + 1))
    painter.text(QRectF(x - 50, y + 1, 100, 13), "1 = usual", theme.muted, 10, CENTRE)
    tip = f"A's vector and B's are {distance:.2f} times as far apart as two random inputs' are"
    painter.add_hotspot(area, Hotspot(tip=tip))


def in_halves(left: Scene, right: Scene, for_right: Callable[[Hotspot], Hotspot]) -> Scene:
    """Show the main panel of each scene. The right one's hotspots pass through `for_right`."""

    def paint(painter: Painter, area: QRectF) -> None:
        first, second = _main_panel(painter, left), _main_panel(painter, right)
        places = columns(area, (area.width() - GAP) / 2, 0)
        panel = replace(first, is_main=True, partner=second.name)
        painter.panel(panel, places[0], partial(_paint_alone, left, first))
        with painter.changing_hotspots(for_right):
            panel = replace(second, is_main=False, partner=first.name)
            painter.panel(panel, places[1], partial(_paint_alone, right, second))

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
