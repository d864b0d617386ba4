"""Laying a lesson's page out on paper. What does not fit flows onto another sheet."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QImage, QPainter

from explorer.draw import theme
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import PAD, RIGHT, Painter, Scene

PAPER = QSize(1280, 905)  # in the proportions of A4
_WIDTH, _HEIGHT = 1172, 820  # of what is printed on it
_TITLE_SIZE, _TEXT_SIZE, _NOTE_SIZE = 24, 15, 13
_LINE_SPACING = 1.27
_MIN_PICTURE = 390  # about what the smallest window gives it
_VERDICT_WIDTH = 590
_TEXT_SHARE = 0.48  # of the width, beside a question


class _Band(NamedTuple):
    """A strip across the sheet, which is never split."""

    height: float
    paint: Scene | None = None


def _height(bands: list[_Band]) -> float:
    return sum(band.height for band in bands)


def _wrapped(ruler: Painter, text: str, width: float, size: int, bold: bool = False) -> list[str]:
    """Break text into lines at spaces, and inside a word only if it is wider than a line."""

    def fits(line: str) -> bool:
        return len(line) < 250 and ruler.width_of(line.rstrip(), size, bold) <= width

    lines = []
    for paragraph in text.expandtabs().splitlines():
        lines.append("")
        for word in re.findall(r"[^ ]+ *| +", paragraph):
            for piece in [word] if fits(word) else word:
                if not fits(lines[-1] + piece):
                    lines.append("")
                lines[-1] += piece
    return [line.rstrip() for line in lines]


class _Column(NamedTuple):
    text: str
    left: float = 0
    width: float = _WIDTH
    colour: str | None = None


def _lines(ruler: Painter, size: int, *texts: _Column, bold: bool = False) -> list[_Band]:
    """Make a band for each line of some columns of text that stand side by side."""

    def paint(lines: tuple[str, ...], painter: Painter, band: QRectF) -> None:
        for line, (_, left, width, colour) in zip(lines, texts, strict=True):
            place = QRectF(band.left() + left, band.top(), width + GAP, band.height())
            painter.text(place, line, colour, size, bold=bold)

    wrapped = [_wrapped(ruler, each.text, each.width, size, bold) for each in texts]
    rows = zip_longest(*wrapped, fillvalue="")
    return [_Band(size * _LINE_SPACING, partial(paint, lines)) for lines in rows]


@dataclass
class PrintedPage:
    lesson: str
    place: str  # as in "2 of 8"
    title: str
    text: str
    question: str
    picture: Scene
    inputs: str = ""
    verdict: Scene | None = None  # unless the picture is not about the inputs
    verdict_height: float = 0
    notes: str = ""  # on how the inputs were read

    def sheets(self) -> list[Scene]:
        scrap = QImage(1, 1, QImage.Format.Format_RGB32)
        with QPainter(scrap) as qpainter:
            ruler = Painter(qpainter, theme.PAPER)
            title = _lines(ruler, _TITLE_SIZE, _Column(self.title), bold=True)
            words, window = self._words(ruler), self._window(ruler)
        sheets: list[list[_Band]] = []

        def make_room(height: float) -> None:
            if not sheets or _height(sheets[-1]) + height > _HEIGHT:
                heading = _Band(22, partial(self._paint_heading, bool(sheets)))
                sheets.append([heading, *title, _Band(GAP)])

        for band in words:
            make_room(band.height)
            sheets[-1].append(band)
        make_room(_height(window))  # the inputs stay with their picture, if any sheet can hold both
        for band in window:
            make_room(band.height)
            sheets[-1].append(band)
        if self.verdict:  # a plot has a shape of its own, and any other picture fills the sheet
            sheets[-1][-1] = _Band(_HEIGHT - _height(sheets[-1][:-1]), self.picture)
        return [partial(_paint_sheet, bands) for bands in sheets]

    def _paint_heading(self, is_continued: bool, painter: Painter, band: QRectF) -> None:
        muted = painter.theme.muted
        painter.text(band.adjusted(0, 0, -180, 0), self.lesson, muted)
        painter.text(band, self.place + (", continued" if is_continued else ""), muted, align=RIGHT)

    def _words(self, ruler: Painter) -> list[_Band]:
        if not self.question:
            return _lines(ruler, _TEXT_SIZE, _Column(self.text))
        text = _Column(self.text, 0, _WIDTH * _TEXT_SHARE)
        left = text.width + 4 * GAP
        question = _Column(self.question, left, _WIDTH - left, ruler.theme.blue)
        return _lines(ruler, _TEXT_SIZE, text, question)

    def _window(self, ruler: Painter) -> list[_Band]:
        """Make the bands for what the window shows: the inputs, the verdict and the picture."""
        picture = _Band(_MIN_PICTURE, self.picture)
        if self.verdict is None:
            return [_Band(GAP), picture]
        paint_verdict = self.verdict
        in_card = _Column(self.inputs, 0, _WIDTH - _VERDICT_WIDTH - GAP - 2 * PAD)
        inputs, above = _lines(ruler, _TEXT_SIZE, in_card), []
        if _height(inputs) + 18 > self.verdict_height:  # too long to stand beside the verdict
            inputs, above = [], [*_lines(ruler, _TEXT_SIZE, _Column(self.inputs)), _Band(GAP)]

        def paint(painter: Painter, band: QRectF) -> None:
            card, verdict = columns(band, 0, _VERDICT_WIDTH)
            if inputs:
                _paint_bands(inputs, painter, painter.card(card))
            paint_verdict(
                painter, verdict if inputs else verdict.translated(-card.width() - GAP, 0)
            )

        notes = _lines(ruler, _NOTE_SIZE, _Column(self.notes, colour=ruler.theme.muted))
        verdict = _Band(self.verdict_height, paint)
        half = _Band(GAP / 2)
        return [_Band(GAP), *above, verdict, half, *notes, half, picture]


def _paint_bands(bands: list[_Band], painter: Painter, area: QRectF) -> None:
    for height, paint in bands:
        band = cut(area, height)
        if paint:
            paint(painter, band)


def _paint_sheet(bands: list[_Band], painter: Painter, paper: QRectF) -> None:
    area = QRectF(0, 0, _WIDTH, _HEIGHT)
    area.moveCenter(paper.center())
    _paint_bands(bands, painter, area)
