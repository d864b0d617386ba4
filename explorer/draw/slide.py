"""A slide: one panel or two, under a line that says what they are of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize

from engine.inference.model import Model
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
    pair: tuple[tuple[str, str], ...] = ()  # the name and the answer of each half's model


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


def _paint_subject(painter: Painter, area: QRectF, subject: str, size: int = 13) -> None:
    """Write it in a band that is cut off the top of `area`."""
    text = subject if len(subject) < _LONGEST else f"{subject[:_LONGEST]}…"
    fitting = (s for s in (size, 13) if painter.height_of(text, area.width(), s) < 4 * _LINE)
    painter.paragraph(area, text, size=next(fitting, 10), gap=5)


def _paint_verdict(painter: Painter, area: QRectF, verdict: str) -> None:
    theme = painter.theme
    colour = {"✓": theme.good, "✗": theme.bad}.get(verdict[:1], theme.blue)
    if not painter.hides_answers:
        painter.text(area, verdict, colour, bold=True)


def _place_of(painter: Painter, shown: Shown) -> QRectF:
    """Find where a tab has the panel."""
    scene, panel, width = shown
    painter.alone(scene, None, USUAL_AREA)
    beyond_the_tab = QRectF(USUAL_AREA.right(), 0, width or 1, USUAL_AREA.height())
    return beyond_the_tab if width else painter.panels.get(panel, beyond_the_tab)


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
            _paint_subject(painter, area, self.headline, size=16)
        self._subject_and_verdict(painter, area)
        step = self.captions.step
        cards = cut(area, area.height() - (_LINE + 4 if step else 0), 4)
        for shown, card in zip(self.panels, self._cards(painter, cards), strict=True):
            if self.captions.pair:
                card = self._under_its_model(painter, shown, card)
            painter.alone(shown.scene, shown.panel, card)
        painter.text(area, step)

    def _subject_and_verdict(self, painter: Painter, area: QRectF) -> None:
        subject, verdict = self.captions.subject, self.captions.verdict
        if subject:
            _paint_subject(painter, area, subject)
        if verdict and not painter.hides_answers:
            line = cut(area, _LINE - 2).translated(0, -3)
            if self.captions.pair:  # it says less than their answers do
                painter.text(line, verdict, painter.theme.muted)
            else:
                _paint_verdict(painter, line, verdict)

    def _under_its_model(self, painter: Painter, shown: Shown, card: QRectF) -> QRectF:
        """Head a panel from one half of the tab with that half's model. Return what is left."""
        place, middle = _place_of(painter, shown), USUAL_AREA.center().x()
        if shown.width or place.left() + GAP < middle < place.right() - GAP:
            return card
        name, answer = self.captions.pair[place.center().x() > middle]
        card = QRectF(card)
        line = cut(card, _LINE, 2).adjusted(2, 0, 0, 0)
        width = min(painter.width_of(name, bold=True) + 2, line.width() / 2)
        for_name, for_answer = columns(line, width, 0)
        painter.text(for_name, name, bold=True)
        _paint_verdict(painter, for_answer, answer)
        return card

    def _cards(self, painter: Painter, area: QRectF) -> list[QRectF]:
        """Place the panels as their scenes do: a strip above the other, or else side by side."""
        if len(self.panels) == 1:
            return [area]
        places = [_place_of(painter, shown) for shown in self.panels]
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
