"""A page of a lesson on paper: its words, the inputs, the verdict, the notes and the picture."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF, QSize

from explorer.scenes.ink import RIGHT, Ink, Scene
from explorer.scenes.layout import GAP, columns, cut

PAPER = QSize(1280, 905)  # in the proportions of A4
_MARGIN = 44
_TEXT_SIZE = 15
_HEADINGS = 64
_LEAST_PICTURE = 470
_VERDICT_WIDTH = 590
_LONGEST_NOTES = 1000  # characters


@dataclass
class HandoutPage:
    lesson: str
    place: str  # as in "2 of 8"
    title: str
    text: str
    question: str
    inputs: list[str]
    verdict: Scene
    verdict_height: float
    notes: str  # on how the inputs were read
    picture: Scene

    def __call__(self, ink: Ink, paper: QRectF) -> None:
        area = paper.adjusted(_MARGIN, _MARGIN - 10, -_MARGIN, -_MARGIN + 10)
        zoom = self._zoom_to_fit(ink, area)
        with ink.within():
            ink.painter.translate(area.topLeft())
            ink.painter.scale(zoom, zoom)
            self._paint(ink, QRectF(0, 0, area.width() / zoom, area.height() / zoom))

    def _halves(self, area: QRectF) -> list[QRectF]:
        """For the text and the question."""
        if not self.question:
            return [area.adjusted(0, 0, -area.width() * 0.2, 0), QRectF()]
        text, _, question = columns(area, area.width() * 0.54, 20, 0)
        return [text, question]

    def _words_height(self, ink: Ink, area: QRectF) -> float:
        text, question = self._halves(area)
        return max(
            ink.height_of(self.text, text.width(), _TEXT_SIZE),
            ink.height_of(self.question, question.width(), _TEXT_SIZE),
        )

    @property
    def _shown_notes(self) -> str:
        if len(self.notes) <= _LONGEST_NOTES:
            return self.notes
        return f"{self.notes[:_LONGEST_NOTES]}…"

    def _zoom_to_fit(self, ink: Ink, area: QRectF) -> float:
        """A page with many words is drawn smaller, so that none is cut off."""
        fixed = _HEADINGS + self.verdict_height + _LEAST_PICTURE + 3 * GAP
        zoom = 1.0
        while True:
            words = self._words_height(ink, QRectF(0, 0, area.width() / zoom, 1))
            if self.notes:
                words += ink.height_of(self._shown_notes, area.width() / zoom, 13) + GAP
            if fixed + words <= area.height() / zoom:
                return zoom
            zoom *= 0.96

    def _paint(self, ink: Ink, area: QRectF) -> None:
        theme = ink.theme
        top = cut(area, 22)
        ink.text(top.adjusted(0, 0, -100, 0), self.lesson, theme.muted)
        ink.text(top, self.place, theme.muted, align=RIGHT)
        ink.text(cut(area, _HEADINGS - 28, 6), self.title, size=24, bold=True)
        text, question = self._halves(cut(area, self._words_height(ink, area), 2 * GAP))
        ink.paragraph(text, self.text, size=_TEXT_SIZE)
        ink.paragraph(question, self.question, theme.blue, _TEXT_SIZE)

        inputs, verdict = columns(cut(area, self.verdict_height, GAP), 0, _VERDICT_WIDTH)
        inside = ink.card(inputs)
        is_short = all(ink.width_of(line, 15) < 2 * inside.width() for line in self.inputs)
        with ink.within(inputs):
            for line in self.inputs:
                shown = line if len(line) <= 260 else f"{line[:260]}…"
                ink.paragraph(inside, shown, size=15 if is_short else 10, gap=6)
        self.verdict(ink, verdict)
        if self.notes:
            ink.paragraph(area, self._shown_notes, theme.muted, 13, GAP)
        self.picture(ink, area)
