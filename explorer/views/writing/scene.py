"""The text as it grows, and the bars that each piece was drawn from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from engine.inference.trace import Side
from engine.inference.writing import write
from engine.models.batch import FIRST_WORD_ID
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel
from explorer.draw.timeline import between, ease, step_at, step_number

TEXT_PANEL = Panel(
    "text",
    "Your text, and in blue what the model has written after it. It reads only the shaded part, "
    "since it can hold no more at once. Click on what it wrote to see what else it could have "
    "chosen.",
    tells_answer=True,
    is_main=True,
    partner="draw",
)
DRAW_PANEL = Panel(
    "draw",
    "The model gives everything that could come next a probability, and one is drawn by those "
    "chances. A low temperature keeps to the likeliest, and a high one takes more risks. In "
    "the strip of steps, orange marks a draw that was not the likeliest.",
    tells_answer=True,
)

_LISTED = 10
_UNREAD_SHOWN = 200  # characters
_LOOKING = 0.45  # the share of a step in which the bars stand, before one is drawn
_SIZES = 24, 20, 16, 13, 11  # of the text: the largest at which it all fits


def _visible(piece: str) -> str:
    return piece.replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥")


class Choice(NamedTuple):
    """One step's bars."""

    options: list[tuple[str, float]]  # the likeliest, and last the drawn one if it is not of those
    row: int  # of the drawn one
    rank: int  # its place among all, from 0
    dropped: int  # the pieces, from the start of those first read, that are out of sight


class WritingPicture:
    letters = "  "

    def __init__(self, prompt: Side, length: int, temperature: float, seed: int) -> None:
        model = prompt.model
        self.temperature = temperature
        self.unit = "piece" if prompt.pieces else "character"
        self.choices: list[Choice] = []
        numbers = (prompt.ids - FIRST_WORD_ID).tolist() if prompt.pieces else []
        for draw in write(model, prompt.ids, length, temperature, seed, prompt.edits):
            order = np.argsort(-draw.probabilities, kind="stable").tolist()
            rank = order.index(draw.drawn)
            listed = order[:_LISTED] if rank < _LISTED else [*order[: _LISTED - 1], draw.drawn]
            options = [(model.labels[n], float(draw.probabilities[n])) for n in listed]
            self.choices.append(Choice(options, listed.index(draw.drawn), rank, draw.dropped))
            numbers.append(draw.drawn)
        spelt = model.spell(numbers)
        self.written = spelt[len(spelt) - length :]
        self.steps = length
        self.is_reduce = np.array([choice.rank > 0 for choice in self.choices], bool)

        unread = prompt.question.unread
        self.unread = list(prompt.question.texts[0][max(0, unread - _UNREAD_SHOWN) : unread])
        if unread > _UNREAD_SHOWN:
            self.unread[0] = "…"
        self.prompt = spelt[: len(prompt)] if prompt.pieces else list(prompt.tokens)

    def caption(self, step: int) -> str:
        if step < 0:
            return "The model has read the prompt."
        rank = self.choices[step].rank
        drawn = f"a less likely {self.unit} (number {rank + 1:,} in the list)"
        if rank == 0:
            drawn = f"the likeliest {self.unit}"
        return f"{step_number(step, self.steps)}  draws {drawn}"

    def table(self) -> list[list[object]]:
        rows: list[list[object]] = [["step", "piece", "probability", "drawn"]]
        for step, choice in enumerate(self.choices):
            for row, (piece, probability) in enumerate(choice.options):
                rows.append([step, piece, probability, row == choice.row])
        return rows


def _percent(probability: float) -> str:
    return f"{probability:.0%}" if probability >= 0.095 else f"{probability:.1%}"


@dataclass
class WritingScene:
    picture: WritingPicture
    playhead: float

    def __post_init__(self) -> None:
        self.step = max(0, step_at(self.playhead))
        self.flight = ease((self.playhead - self.step - _LOOKING) / (1 - _LOOKING))

    def __call__(self, painter: Painter, area: QRectF) -> None:
        text, draw = columns(area, 0, max(280, area.width() * 0.32))
        painter.panel(TEXT_PANEL, text, self._text)
        painter.panel(DRAW_PANEL, draw, self._draw)

    def _places(self, painter: Painter, area: QRectF, pieces: list[str], size: int) -> list[QRectF]:
        """Set the pieces in lines, which break between words where they can."""
        letter, height = painter.width_of("m", size, mono=True), round(size * 1.55)
        places: list[QRectF] = []
        x, y = area.left(), area.top()
        word_start = 0  # the first piece of the word that is being set
        for number, piece in enumerate(pieces):
            width = letter * len(piece)
            if piece.startswith(" "):
                word_start = number + (piece == " ")
            if x + width > area.right() - letter and piece != " ":  # a space may hang over
                is_short = word_start < number and places[word_start].left() > area.center().x()
                x, y = area.left(), y + height
                for earlier in places[word_start:] if is_short else ():
                    earlier.moveTo(x, y)
                    x += earlier.width()
            places.append(QRectF(x, y, width, height - 3))
            x += width
            if "\n" in piece:
                x, y, word_start = area.left(), y + height, number + 1
        return places

    def _text(self, painter: Painter, card: QRectF) -> None:
        picture, theme = self.picture, painter.theme
        area = painter.card(card, "Text", "shaded: what the model reads;  blue: what it wrote")
        pieces = [*picture.unread, *picture.prompt, *picture.written]
        for size in _SIZES:
            places = self._places(painter, area, pieces, size)
            if places[-1].bottom() <= area.bottom():
                break
        first_written = len(pieces) - picture.steps
        newest = first_written + self.step if picture.steps else len(pieces)
        dropped = picture.choices[self.step].dropped if picture.steps else 0
        scroll = max(0, places[min(newest, len(pieces) - 1)].bottom() - area.bottom())
        with painter.within(area.adjusted(-3, -3, 3, 3)):
            for number, piece in enumerate(pieces[: newest + 1]):
                place = places[number].translated(0, -scroll)
                if place.bottom() < area.top():
                    continue
                colour = theme.blue if number >= first_written else theme.text
                if number == newest:
                    self._arriving(painter, place, piece, size)
                    continue
                if number >= len(picture.unread) + dropped:
                    painter.qt.fillRect(place.adjusted(0, 0, 1, 0), QColor(theme.well))
                else:
                    colour = theme.faint
                painter.text(place, piece.replace("\n", "↵"), colour, size, CENTRE, mono=True)
                if number >= first_written:
                    painter.add_hotspot(place, Hotspot(action=("seek", number - first_written + 1)))

    def _arriving(self, painter: Painter, place: QRectF, piece: str, size: int) -> None:
        theme = painter.theme
        painter.box(place, None, theme.orange, 3, 1.8, dashed=self.flight < 1)
        if self.flight > 0:
            with painter.within(opacity=self.flight):
                moving = between(place.translated(90, 0), place, self.flight)
                painter.box(moving, theme.orange_wash, theme.orange, 3, 1.8)
                painter.text(moving, _visible(piece), size=size, align=CENTRE, mono=True)

    def _draw(self, painter: Painter, card: QRectF) -> None:
        picture, theme = self.picture, painter.theme
        area = painter.card(card, f"Next {picture.unit}", f"temperature {picture.temperature:g}")
        if not picture.steps:
            return
        options, drawn, _, _ = picture.choices[self.step]
        pitch = min(32, area.height() / (_LISTED + 1))
        widest = max(painter.width_of(_visible(piece), 14, mono=True) for piece, _ in options)
        label_width = min(area.width() * 0.45, max(widest, 50) + 10)
        rest = max(0.0, 1 - sum(probability for _, probability in options))
        for row, (piece, probability) in enumerate([*options, ("", rest)]):
            band = cut(area, pitch)
            is_drawn = row == drawn and self.flight > 0
            colour = theme.orange if is_drawn else theme.blue
            if is_drawn:
                painter.box(band.adjusted(-6, 1, 6, -1), theme.orange_wash, theme.orange, 5)
            if row == len(options):
                colour = theme.faint
                painter.caption(band, "all others")
            else:
                label = QRectF(band.left(), band.top(), label_width - 6, pitch)
                painter.text(label, _visible(piece), size=14, bold=is_drawn, mono=True)
            painter.bar(band.adjusted(label_width, 0, -46, 0), probability, colour)
            painter.text(band, _percent(probability), theme.muted, 12, RIGHT)
