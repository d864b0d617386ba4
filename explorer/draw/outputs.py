"""Outputs as rows of coloured chips, the model's beside the true one, and as walks on a grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPolygonF

from engine.analysis.outputs import Pose, can_walk, first_difference, studied, walk
from engine.errors import counted
from engine.inference.model import Model
from engine.models.writer import CUT_MARK
from engine.tasks import get_task
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, LEFT, RIGHT, Hotspot, Painter, Panel, titled
from explorer.draw.theme import legible_on

OUTPUT_PANEL = Panel(
    "output",
    "What the model wrote, under the true output; it is right only if every word is. A red frame "
    "marks the first word at which they differ. Point at a word to read it in full.",
    tells_answer=True,
)
WALK_PANEL = Panel(
    "walk",
    "The actions, carried out on a grid from the dot, facing up. To walk is one square, to run "
    "two, and to jump an arc over one; to look draws a small ring. The arrow is where the walker "
    "ends, and the red cross where the two outputs first differ.",
    tells_answer=True,
)
EXAMPLES_PANEL = Panel(
    "examples",
    "Everything that the model was trained on. A tick means that it now gives this output itself.",
)

OUTPUT_HEIGHT = 112
_CHIP = 18  # its usual height
_SMALLEST_CHIP = 9
_LARGEST_SQUARE = 40


class Chips:
    """Paints a model's output words. Each has a colour, and a name that is as long as fits."""

    def __init__(self, model: Model) -> None:
        self.numbers = {word: number for number, word in enumerate(model.labels)}
        self.notation = model.task.notation if not can_walk(model) else get_task("scan").notation
        # An initial can only stand for a word if no other word has it.
        initials = {self._initial(word) for word in model.labels}
        self.has_initials = len(initials) == len(model.labels)

    def _initial(self, word: str) -> str:
        return self.notation.badge(word)[:1]

    def colour(self, painter: Painter, word: str) -> str:
        series = painter.theme.series
        if word not in self.numbers or len(self.numbers) > 2 * len(series):
            return painter.theme.line  # so many colours would say nothing
        return series[self.numbers[word] % len(series)]

    def name(self, word: str, is_short: bool) -> str:
        return self._initial(word) if is_short else self.notation.plain(word)

    def width(self, painter: Painter, word: str, height: float, is_short: bool) -> float:
        if is_short:
            return height
        return min(120, max(height, painter.width_of(self.name(word, False), 11) + 10))

    def paint_one(self, painter: Painter, chip: QRectF, word: str, is_short: bool) -> None:
        colour = self.colour(painter, word)
        painter.box(chip, colour, radius=min(4, chip.height() / 4))
        size = int(min(12 if is_short else 11, chip.height() - 1))
        painter.text(chip, self.name(word, is_short), legible_on(QColor(colour)), size, CENTRE)

    def places(
        self, painter: Painter, area: QRectF, words: Sequence[str], height: float, is_short: bool
    ) -> list[QRectF]:
        """Lay the words out in lines, as many of them as fit."""
        places = []
        x, y = area.left(), area.top()
        gap = 2 if height > 12 else 1
        for word in words:
            width = min(self.width(painter, word, height, is_short), area.width())
            if x + width > area.right() + 0.5:
                x, y = area.left(), y + height + gap
            if y + height > area.bottom() + 0.5:
                break
            places.append(QRectF(x, y, width, height))
            x += width + gap
        return places

    def style(self, painter: Painter, area: QRectF, words: Sequence[str]) -> tuple[float, bool]:
        """Choose the largest height at which the words fit, and whether they need initials."""
        tallest = int(max(_SMALLEST_CHIP, min(_CHIP, area.height())))
        styles = [(tallest, False)]
        if self.has_initials:
            styles += [(height, True) for height in range(tallest, _SMALLEST_CHIP - 1, -1)]
        fits = (s for s in styles if len(self.places(painter, area, words, *s)) == len(words))
        return next(fits, styles[-1])

    def paint(
        self,
        painter: Painter,
        area: QRectF,
        words: Sequence[str],
        style: tuple[float, bool] | None = None,
        marked: int | None = None,
        is_centred: bool = False,
    ) -> None:
        """Paint the words. The place `marked` gets a frame, even if the words end before it."""
        height, is_short = style or self.style(painter, area, words)
        shown = [*words, " "] if marked == len(words) else words
        places = self.places(painter, area, shown, height, is_short)
        if not shown:
            text = "nothing" if area.width() > painter.width_of("nothing", 11) else "–"
            return painter.caption(area, text, CENTRE if is_centred else LEFT)
        if is_centred and places:
            right, bottom = max(place.right() for place in places), places[-1].bottom()
            shift = QPointF(area.right() - right, area.bottom() - bottom) / 2
            places = [place.translated(shift) for place in places]
        for number, (word, place) in enumerate(zip(words, places, strict=False)):
            if number == len(places) - 1 < len(words) - 1:
                painter.caption(place, "…", CENTRE)
            else:
                self.paint_one(painter, place, word, is_short)
                if not is_centred:  # there the node behind it is what is pointed at
                    painter.add_hotspot(place, Hotspot(tip=f"{number + 1}: {word}"))
        if marked is not None and marked < len(places):
            painter.box(places[marked].adjusted(-2, -2, 2, 2), None, painter.theme.bad, 4, 2)


@dataclass
class OutputDiff:
    """What a model wrote for some words, and what is true of them, if that is known."""

    chips: Chips
    output: Sequence[str]
    truth: Sequence[str] | None
    of: str = ""  # the words, if they are not the whole input

    def __post_init__(self) -> None:
        self.parts_at = None if self.truth is None else first_difference(self.output, self.truth)
        self.rows = [("Model", self.output)]
        if self.truth is not None:
            self.rows.insert(0, ("True", self.truth))

    @property
    def finding(self) -> str:
        is_cut = CUT_MARK in self.output[-1:] and CUT_MARK not in self.chips.numbers
        written = len(self.output) - is_cut
        if self.truth is None:
            return "cut off at " * is_cut + counted(written, "word")
        if self.parts_at is None:
            return f"✓  the same as the truth ({counted(len(self.output), 'word')})"
        verb = "was cut off at" if is_cut else "wrote"
        lengths = f"it {verb} {counted(written, 'word')}, and the truth has {len(self.truth)}"
        return f"✗  they first differ at word {self.parts_at + 1}; {lengths}"

    def paint_output(self, painter: Painter, card: QRectF) -> None:
        hint = f"of “{self.of}”:  {self.finding}" if self.of else self.finding
        painter.panel(OUTPUT_PANEL, card, titled("Output", hint, self._rows))

    def _rows(self, painter: Painter, area: QRectF) -> None:
        height = min(area.height() / len(self.rows), 160)
        bands = [cut(area, height) for _ in self.rows]
        longest = max((words for _, words in self.rows), key=lambda words: len(" ".join(words)))
        style = self.chips.style(painter, bands[0].adjusted(48, 2, 0, -2), [*longest, " "])
        for band, (name, words) in zip(bands, self.rows, strict=True):
            painter.caption(QRectF(band.left(), band.top() + 2, 46, _CHIP), name)
            self.chips.paint(painter, band.adjusted(48, 2, 0, -2), words, style, self.parts_at)

    def paint_walks(self, painter: Painter, card: QRectF) -> None:
        painter.panel(WALK_PANEL, card, titled("Walk", "the actions, carried out", self._walks))

    def _walks(self, painter: Painter, area: QRectF) -> None:
        walks = [walk(words) for _, words in self.rows]
        places = [pose.place for poses in walks for pose in poses]
        low = complex(min(p.real for p in places) - 1, min(p.imag for p in places) - 1)
        high = complex(max(p.real for p in places) + 1, max(p.imag for p in places) + 1)
        count = len(self.rows)
        if area.width() > area.height() and count == 2:
            frames = columns(area, area.width() / 2 - 5, 0)
        else:
            height = area.height() / count
            frames = [cut(area, height - 4, 4) for _ in self.rows]
        for frame, (name, words), poses in zip(frames, self.rows, walks, strict=True):
            painter.caption(cut(frame, 16), name)
            with painter.within(frame):
                _Grid(painter, frame, low, high).paint(self.chips, words, poses, self.parts_at)


class _Grid:
    """Squares that fill a frame, with the places from `low` to `high` in its middle."""

    def __init__(self, painter: Painter, frame: QRectF, low: complex, high: complex) -> None:
        self.painter = painter
        self.frame = frame
        self.middle = (low + high) / 2
        reach = high - low
        self.square = min(_LARGEST_SQUARE, frame.width() / reach.real, frame.height() / reach.imag)

    def at(self, place: complex) -> QPointF:
        offset = (place - self.middle) * self.square
        return self.frame.center() + QPointF(offset.real, -offset.imag)

    def paint(
        self, chips: Chips, actions: Sequence[str], poses: list[Pose], parts_at: int | None
    ) -> None:
        painter, theme = self.painter, self.painter.theme
        painter.box(self.frame, theme.well, radius=4)
        if self.square >= 5:
            self._lines()
        for action, before, after in zip(actions, poses, poses[1:], strict=False):
            self._action(action, chips.colour(painter, action), before, after)
        painter.box(_around(self.at(0), 3.5), theme.text, radius=4)
        self._arrow(poses[-1])
        if parts_at is not None:
            cross = _around(self.at(poses[parts_at].place), 6)
            for colour, width in ((theme.card, 5), (theme.bad, 2.4)):
                painter.pen(colour, width)
                painter.qt.drawLine(cross.topLeft(), cross.bottomRight())
                painter.qt.drawLine(cross.topRight(), cross.bottomLeft())

    def _lines(self) -> None:
        frame, origin = self.frame, self.at(0)
        self.painter.pen(self.painter.theme.line)
        left = frame.left() + (origin.x() - frame.left()) % self.square
        top = frame.top() + (origin.y() - frame.top()) % self.square
        for n in range(math.ceil(max(frame.width(), frame.height()) / self.square)):
            x, y = left + n * self.square, top + n * self.square
            self.painter.qt.drawLine(QLineF(x, frame.top(), x, frame.bottom()))
            self.painter.qt.drawLine(QLineF(frame.left(), y, frame.right(), y))

    def _action(self, action: str, colour: str, before: Pose, after: Pose) -> None:
        painter = self.painter
        path = QPainterPath(self.at(before.place))
        if action == "I_LOOK":
            path = QPainterPath()
            path.addEllipse(self.at(before.place + 0.35 * before.facing), 3, 3)
        elif action == "I_JUMP":
            above = (before.place + after.place) / 2 - 0.7j * before.facing
            path.quadTo(self.at(above), self.at(after.place))
        elif after.place != before.place:
            path.lineTo(self.at(after.place))
        painter.pen(colour, 4 if action == "I_RUN" else 2)
        painter.qt.setBrush(Qt.BrushStyle.NoBrush)
        painter.qt.drawPath(path)

    def _arrow(self, pose: Pose) -> None:
        corners = [pose.facing * corner / self.square for corner in (13, 3 + 5j, 3 - 5j)]
        self.painter.pen(None)
        self.painter.qt.setBrush(QColor(self.painter.theme.text))
        self.painter.qt.drawPolygon(QPolygonF([self.at(pose.place + c) for c in corners]))


def _around(point: QPointF, radius: float) -> QRectF:
    return QRectF(point.x() - radius, point.y() - radius, 2 * radius, 2 * radius)


class Aside:
    """The panel on the right of a picture of outputs: the walks, the few examples, or none."""

    def __init__(self, model: Model) -> None:
        self.chips = Chips(model)
        self.has_walks = can_walk(model)
        self.examples = studied(model)

    def paint(self, painter: Painter, area: QRectF, comparison: OutputDiff) -> None:
        """Paint it in a column that is cut off the right of `area`."""
        if not (self.has_walks or self.examples):
            return
        rest, card = columns(area, 0, max(240, area.width() * 0.21))
        area.setRight(rest.right())
        if self.has_walks:
            return comparison.paint_walks(painter, card)
        hint = f"all {len(self.examples)} of them"
        painter.panel(EXAMPLES_PANEL, card, titled("Examples", hint, self._examples))

    def _examples(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        height = min(28, area.height() / len(self.examples))
        indent = max(painter.width_of(example.text, 12) for example in self.examples) + 8
        longest = max(len(example.output) for example in self.examples)
        chip = min(_CHIP, height - 3, (area.width() - indent - 16) / longest - 2)
        for text, output, is_learned in self.examples:
            row = cut(area, height)
            painter.text(row, text, size=12)
            place = QRectF(row.left() + indent, row.center().y() - chip / 2, row.width(), chip)
            self.chips.paint(painter, place, output, (chip, True))
            if not painter.hides_answers:
                sign, colour = ("✓", theme.good) if is_learned else ("✗", theme.bad)
                painter.text(row, sign, colour, 12, RIGHT)
