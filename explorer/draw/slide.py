"""A slide: one panel or two, under a line that says what they are of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize

from engine.inference.edits import summary
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.inference.verdict import Verdict
from engine.metrics import number_text
from explorer.draw.export import Drawing
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import Painter, Panel, Scene
from explorer.draw.theme import Theme

SCREEN = QSize(1280, 720)
SMALLEST_TEXT = 16  # pixels, on that screen
THINNEST_LINE = 3
HEIGHT_OF_SUBJECT = 24
USUAL_AREA = QRectF(0, 0, 1252, 440)  # of a tab
_LINE = 19
_LONGEST = 500  # characters above the panels


class Captions(NamedTuple):
    """The lines round a picture that has left the window."""

    subject: str = ""  # the models and the inputs
    step: str = ""
    verdict: str = ""


class Shown(NamedTuple):
    """One panel of a scene."""

    scene: Scene
    panel: Panel
    width: float | None = None  # of a panel from outside the tab, which then stands on the right


def room_for(panels: int) -> QSize:
    """Return the size in which a slide is laid out, before it is enlarged to the screen."""
    return QSize(704, 396) if panels == 1 else QSize(800, 450)


def main_panel(panels: Sequence[Panel]) -> Panel:
    return next((panel for panel in panels if panel.is_main), panels[0])


def partners_of(panel: Panel) -> tuple[Panel, Panel]:
    """Name those that best stand beside it: first its twin, if two things are compared."""
    return replace(panel, number=1 - panel.number), Panel(panel.partner)


def models_of(traces: Sequence[Trace], side: int | None) -> str:
    """Name the models, with their steps and edits. `side` is the one on show, if only one is."""
    names = []
    for trace in traces:
        model = trace.model
        name = model.name
        if model.step == 0:
            name += ", untrained"
        elif model.source.checkpoints():
            name += f" at step {model.step:,}"
        names.append(f"{name}, with {summary(trace.edits)}" if trace.edits else name)
    models = " beside ".join(names)
    if side is not None and len(traces[0].sides) > 1:
        models += f", on {traces[0].model.reader.fields[side]}"
    return models


def subject(traces: Sequence[Trace], side: int | None) -> str:
    """Describe the models and the inputs in one line."""
    model = traces[0].model
    fields = (model.reader if len(traces[0].texts) == 2 else model.task).fields
    inputs = [f"{field}: {text}" for field, text in zip(fields, traces[0].texts, strict=False)]
    return "   ·   ".join([models_of(traces, side), *inputs])


def verdict_line(model: Model, verdict: Verdict | None, with_truth: bool = True) -> str:
    if verdict is None or verdict.prediction is None:
        return ""
    if verdict.value is not None:
        return f"answer: {number_text(verdict.value)}"
    describe = model.describe_briefly
    says = f"{describe(verdict.prediction)}, {verdict.confidence:.0%}"
    if verdict.truth is None:
        return says if ": " in says else f"answer: {says}"  # "next: the" introduces itself
    if verdict.prediction == verdict.truth:
        return f"✓ {says}"
    return f"✗ {says}   (truth: {describe(verdict.truth)})" if with_truth else f"✗ {says}"


def _paint_subject(painter: Painter, area: QRectF, subject: str) -> None:
    """Write it in a band that is cut off the top of `area`."""
    text = subject if len(subject) < _LONGEST else f"{subject[:_LONGEST]}…"
    size = 13 if painter.height_of(text, area.width(), 13) < 4 * _LINE else 10
    painter.paragraph(area, text, size=size, gap=5)


def named(scene: Scene, subject: str) -> Scene:
    """Put the line with the models and the inputs above a whole scene."""

    def paint(painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        if not painter.is_alone:
            _paint_subject(painter, area, subject)
        scene(painter, area)

    return paint


@dataclass
class Slide:
    panels: Sequence[Shown]
    captions: Captions
    headline: str = ""  # of a lesson's page

    @property
    def room(self) -> QSize:
        return room_for(len(self.panels))

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        if self.headline:
            _paint_subject(painter, area, self.headline)
        self._subject_and_verdict(painter, area)
        step = self.captions.step
        cards = cut(area, area.height() - (_LINE + 4 if step else 0), 4)
        for shown, card in zip(self.panels, self._cards(painter, cards), strict=True):
            painter.alone(shown.scene, shown.panel, card)
        painter.text(area, step)

    def _subject_and_verdict(self, painter: Painter, area: QRectF) -> None:
        subject, _, verdict = self.captions
        verdict = "" if painter.hides_answers else verdict
        theme = painter.theme
        colour = {"✓": theme.good, "✗": theme.bad}.get(verdict[:1], theme.blue)
        if subject:
            _paint_subject(painter, area, subject)
        if verdict:
            painter.text(cut(area, _LINE - 2).translated(0, -3), verdict, colour, bold=True)

    def _cards(self, painter: Painter, area: QRectF) -> list[QRectF]:
        """Place the panels as their scenes do: a strip above the other, or else side by side."""
        if len(self.panels) == 1:
            return [area]
        places = []
        for scene, panel, width in self.panels:
            painter.alone(scene, None, USUAL_AREA)
            beyond_the_tab = QRectF(USUAL_AREA.right(), 0, width or 1, USUAL_AREA.height())
            places.append(beyond_the_tab if width else painter.panels.get(panel, beyond_the_tab))
        first, second = places
        is_strip = [place.width() > 5 * place.height() for place in places]
        if is_strip[0] != is_strip[1]:
            rest = QRectF(area)
            strip = cut(rest, (first if is_strip[0] else second).height(), GAP)
            return [strip, rest] if is_strip[0] else [rest, strip]
        width = area.width() * min(max(first.width() / (first.width() + second.width()), 0.3), 0.7)
        if first.left() <= second.left():
            return columns(area, width, 0)
        return columns(area, 0, width)[::-1]

    def projected(self, painter: Painter, area: QRectF) -> None:
        """Paint it so that, once `room` is enlarged to the screen, all can be read from afar."""
        scale = SCREEN.width() / self.room.width()
        painter.smallest_text = math.ceil(SMALLEST_TEXT / scale)
        painter.thinnest_line = THINNEST_LINE / scale
        self(painter, area)

    def drawing(self, theme: Theme, hides_answers: bool = False) -> Drawing:
        """Enlarge it to 16:9, for a file."""
        scale = SCREEN.width() / self.room.width()

        def paint(painter: Painter, area: QRectF) -> None:
            with painter.within():
                painter.qt.scale(scale, scale)
                self.projected(painter, QRectF(area.topLeft() / scale, area.size() / scale))

        return Drawing(paint, SCREEN, theme, hides_answers)
