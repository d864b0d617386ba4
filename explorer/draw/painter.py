"""The painter that every scene draws with.

A scene is a function `paint(painter, area)`. The `Painter` wraps Qt's own, which is `painter.qt`.
It draws boxes and text in the theme's colours, and records hotspots for the mouse to find.
"""

import bisect
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from explorer.draw.layout import cut
from explorer.draw.theme import MONOSPACE, Theme

PAD = 14  # inside a card, on the left and right
HELP_ROOM = 16  # the width of a card's "?"

# The ways to align text, as Qt's flags
LEFT = int(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
CENTRE = int(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignVCenter)
RIGHT = int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
_WRAP = int(Qt.TextFlag.TextWordWrap)
_UNCLIPPED = int(Qt.TextFlag.TextDontClip)
WRAPPED = int(Qt.AlignmentFlag.AlignTop) | _WRAP
LEFT_WRAPPED = LEFT | _WRAP

_TALL_CARD = 200  # one that can spare a line
_LONGEST_LINE = 300  # characters; measuring more would be slow, and they would not fit
_ZOOM_BUTTONS = ("+", 1.5, "Zoom in"), ("−", 1 / 1.5, "Zoom out"), ("Fit", 0, "Show it all")


class Hotspot(NamedTuple):
    """A part of a picture that the mouse can point at or click."""

    node: int | None = None  # the position that it highlights
    tip: str = ""
    action: tuple[Any, ...] = ()  # what a click asks of the tab: a name, and its arguments
    side: int | None = None  # if not the side on show
    is_typed: bool = False  # `node` is a node of the typed parse, and not a position
    is_button: bool = False  # so that Tab reaches it
    drag: Callable[[QPointF], tuple[Any, ...]] | None = None  # the action of dragging it to a point


@dataclass(frozen=True)
class Panel:
    """One card of a scene, with the help text that its "?" opens.

    Panels compare by name and number alone, so `Panel("tree")` finds the first tree.
    """

    name: str  # as lessons store it, and as `explorer.figure` takes it
    help: str = field(default="", compare=False)
    tells_answer: bool = field(default=False, compare=False)  # so a lesson's question covers it
    is_main: bool = field(default=False, compare=False)  # presented, unless another is asked for
    partner: str = field(default="", compare=False)  # the name of the panel presented beside it
    number: int = 0  # among those of its name, in the order in which they are painted


@lru_cache(maxsize=256)
def _font(size: int, bold: bool, mono: bool, thread: int) -> tuple[QFont, QFontMetricsF]:
    """Return a font and its metrics. Each thread gets its own, since Qt's are not shared."""
    font = QFont(MONOSPACE) if mono else QFont()
    font.setPixelSize(size)
    font.setBold(bold)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return font, QFontMetricsF(font)


@lru_cache(maxsize=4096)
def _width(text: str, size: int, bold: bool, mono: bool) -> float:
    """Measure a text once, since each frame writes much the same as the last."""
    return _font(size, bold, mono, threading.get_ident())[1].horizontalAdvance(text)


_colour = lru_cache(maxsize=64)(QColor)


@lru_cache(maxsize=256)
def _pen(colour: str | None, width: float, dashed: bool) -> QPen:
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return QPen(_colour(colour), width, style) if colour else QPen(Qt.PenStyle.NoPen)


def shortened(text: str, fits: Callable[[str], bool]) -> str:
    """Leave whole words out of a phrase's middle until it fits, as in "The plot … flat"."""
    if fits(text):
        return text
    *words, last = text.split(" ")
    ending = f"… {last}" if last.isalpha() and len(last) > 1 else "…"

    def keeping(count: int) -> str:
        return " ".join([*words[:count], ending]).replace("… …", "…")

    count = bisect.bisect(range(1, len(words)), False, key=lambda kept: not fits(keeping(kept)))
    if count:
        return keeping(count)
    return f"{words[0]} …" if words and words[0] != "…" else text


def signed(number: float, spec: str) -> str:
    """Format a number with a true minus sign, which is as wide as a plus."""
    return format(number, spec).replace("-", "−")


def _is_sign(text: str) -> bool:
    """Say whether it is an operator or a bracket, such as ∨ or ->. A visible space (␣) is not."""
    kinds = {unicodedata.category(character) for character in text}
    return 0 < len(text) <= 2 and kinds <= {"Sm", "Sk", "Ps", "Pe", "Pd", "Po"}


class Painter:
    def __init__(self, qpainter: QPainter, theme: Theme, on_screen: bool = False) -> None:
        self.qt = qpainter
        self.theme = theme
        self.on_screen = on_screen  # and not in a file
        self.hotspots: list[tuple[QRectF, Hotspot | Callable[[QPointF], Hotspot | None]]] = []
        self.zoomable: tuple[QRectF, QRectF] | None = None  # a frame, and the picture behind it
        self.panels: dict[Panel, QRectF] = {}  # all that the scene has, with their usual places
        self.shows_help = on_screen
        self.hides_answers = False  # while a lesson asks for them
        self.smallest_text = 0  # on a slide, smaller text and thinner lines are raised to these
        self.thinnest_line = 0.0
        self._alone: tuple[Panel | None, QRectF] | None = None
        self._painting: Panel | None = None
        self._thread = threading.get_ident()
        self._degrees = 0.0  # by which the painter is turned
        qpainter.setRenderHint(QPainter.RenderHint.Antialiasing)

    # Panels

    def panel(self, panel: Panel, area: QRectF, paint: "Scene") -> None:
        """Paint one panel. A scene paints only through this, so that any can be shown alone."""
        while panel in self.panels:
            panel = replace(panel, number=panel.number + 1)
        self.panels[panel] = QRectF(area)
        if self._alone:
            wanted, area = self._alone
            if panel != wanted:
                return
        if panel.tells_answer and self.hides_answers:
            paint = message("Hidden until you have answered.")
        self._painting = panel
        paint(self, QRectF(area))
        self._painting = None

    @property
    def is_alone(self) -> bool:
        return self._alone is not None

    def alone(self, scene: "Scene", panel: Panel | None, area: QRectF) -> None:
        """Paint one panel of the scene in all of `area`. With None, only list the panels."""
        self.panels = {}
        self._alone = panel, area
        scene(self, QRectF(area))
        self._alone = None

    # What the mouse can point at

    def add_hotspot(
        self, area: QRectF, hotspot: Hotspot | Callable[[QPointF], Hotspot | None]
    ) -> None:
        """Record a hotspot in `area`, or a function that gives the hotspot at a point in it."""
        if self.qt.hasClipping():
            area = area.intersected(self.qt.clipBoundingRect())
        self.hotspots.append((area, hotspot))

    def hotspot_at(self, point: QPointF) -> Hotspot | None:
        for area, hotspot in reversed(self.hotspots):
            if not area.contains(point):
                continue
            found = hotspot if isinstance(hotspot, Hotspot) else hotspot(point)
            if found:
                return found
        return None

    @contextmanager
    def changing_hotspots(self, change: Callable[[Hotspot], Hotspot]) -> Iterator[None]:
        """Pass every hotspot that is marked inside the `with` block through `change`."""

        def changed_later(
            find: Callable[[QPointF], Hotspot | None], point: QPointF
        ) -> Hotspot | None:
            found = find(point)
            return change(found) if found else None

        start = len(self.hotspots)
        yield
        for index, (area, hotspot) in enumerate(self.hotspots[start:], start):
            changed = (
                change(hotspot) if isinstance(hotspot, Hotspot) else partial(changed_later, hotspot)
            )
            self.hotspots[index] = area, changed

    def mapping_hotspots(self, side: int, nodes: np.ndarray) -> AbstractContextManager[None]:
        """Map the block's hotspots to these typed nodes, for a panel of another side or model."""

        def as_typed(hotspot: Hotspot) -> Hotspot:
            if hotspot.node is None:
                return hotspot
            return hotspot._replace(node=int(nodes[hotspot.node]), side=side, is_typed=True)

        return self.changing_hotspots(as_typed)

    # Shapes and text

    @contextmanager
    def within(self, clip: QRectF | None = None, opacity: float = 1) -> Iterator[None]:
        """Clip and fade what the `with` block paints, and then restore the painter."""
        self.qt.save()
        if clip is not None:
            self.qt.setClipRect(clip, Qt.ClipOperation.IntersectClip)
        self.qt.setOpacity(self.qt.opacity() * opacity)
        try:
            yield
        finally:
            self.qt.restore()
            if clip is not None and self.qt.hasClipping():
                # Qt's SVG writer would go on with the inner clip.
                self.qt.setClipPath(self.qt.clipPath())

    @contextmanager
    def turned(self, origin: QPointF, degrees: float) -> Iterator[None]:
        """The `with` block paints with (0, 0) at `origin`, and turned clockwise about it.

        A sign stays upright there, since a turned ∨ reads as >.
        """
        with self.within():
            self.qt.translate(origin)
            self.qt.rotate(degrees)
            self._degrees += degrees
            try:
                yield
            finally:
                self._degrees -= degrees

    def pen(self, colour: str | None, width: float = 1, dashed: bool = False) -> None:
        """Choose the pen for a line or a curve."""
        self.qt.setPen(_pen(colour, max(width, self.thinnest_line), dashed))

    def box(
        self,
        area: QRectF,
        fill: str | None,
        stroke: str | None = None,
        radius: float = 6,
        width: float = 1,
        dashed: bool = False,
    ) -> None:
        self.qt.setPen(_pen(stroke, width, dashed))
        self.qt.setBrush(_colour(fill) if fill else Qt.BrushStyle.NoBrush)
        self.qt.drawRoundedRect(area, radius, radius)

    def _font(self, size: int, bold: bool, mono: bool) -> tuple[QFont, QFontMetricsF]:
        return _font(max(size, self.smallest_text), bold, mono, self._thread)

    def width_of(self, text: str, size: int = 13, bold: bool = False, mono: bool = False) -> float:
        return _width(text[:_LONGEST_LINE], max(size, self.smallest_text), bold, mono)

    def shortened(self, text: str, width: float, size: int = 13, bold: bool = False) -> str:
        """Shorten a phrase to this width by whole words."""
        return shortened(text, lambda kept: self.width_of(kept, size, bold) <= width)

    def height_of(self, text: str, width: float, size: int = 13, bold: bool = False) -> float:
        """Measure the height of the text when it is wrapped to this width."""
        metrics = self._font(size, bold, False)[1]
        return metrics.boundingRect(QRectF(0, 0, width, 0), WRAPPED, text).height()

    def paragraph(
        self, area: QRectF, text: str, colour: str | None = None, size: int = 13, gap: float = 0
    ) -> None:
        """Write wrapped text in a band that is cut off the top of `area`."""
        band = cut(area, self.height_of(text, area.width(), size), gap)
        self.text(band, text, colour, size, WRAPPED)

    def text(
        self,
        area: QRectF,
        text: str,
        colour: str | None = None,
        size: int = 13,
        align: int = LEFT,
        bold: bool = False,
        mono: bool = False,
    ) -> None:
        """Write plain text, shortened with an ellipsis where it does not fit."""
        if not text:
            return
        font, metrics = self._font(size, bold, mono)
        if self._degrees and _is_sign(text):
            x = {LEFT: area.left() + size / 2, RIGHT: area.right() - size / 2}
            middle = QPointF(x.get(align, area.center().x()), area.center().y())
            with self.turned(middle, -self._degrees):
                upright = QRectF(-size, -size, 2 * size, 2 * size)
                return self.text(upright, text, colour, size, CENTRE, bold, mono)
        if not align & _WRAP:
            align |= _UNCLIPPED
            text = text[:_LONGEST_LINE]
            if len(text) > 1 and self.width_of(text, size, bold, mono) > area.width():
                text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 1)
        self.qt.setFont(font)
        self.qt.setPen(_pen(colour or self.theme.text, 1, False))
        self.qt.drawText(area, align, text)

    def phrase(
        self,
        area: QRectF,
        text: str,
        colour: str | None = None,
        size: int = 13,
        align: int = LEFT,
        bold: bool = False,
    ) -> None:
        """Write a line smaller if it does not fit, and only then leave out whole words."""
        while size > 11 and self.width_of(text, size, bold) > area.width():
            size -= 1
        self.text(area, self.shortened(text, area.width(), size, bold), colour, size, align, bold)

    def fitted(
        self,
        area: QRectF,
        text: str,
        sizes: Sequence[int],
        align: int = WRAPPED,
        bold: bool = False,
    ) -> None:
        """Wrap the text at the first size that fits, and only then leave out whole words."""

        def fits(shown: str, size: int) -> bool:
            return self.height_of(shown, area.width(), size, bold) <= area.height() + 1

        size = next((size for size in sizes if fits(text, size)), sizes[-1])
        shown = shortened(text, partial(fits, size=size))
        is_too_wide = any(self.width_of(word, size, bold) > area.width() for word in shown.split())
        if is_too_wide and "\n" not in shown:  # wrapping would cut that word off unseen
            align &= ~_WRAP
        self.text(area, shown, None, size, align, bold)

    def caption(self, area: QRectF, text: str, align: int = LEFT) -> None:
        self.text(area, text, self.theme.muted, 11, align)

    def note(self, area: QRectF, text: str) -> None:
        """Write a sentence or two in place of a picture."""
        self.text(area, text, self.theme.muted, 12, WRAPPED)

    def right_or_wrong(self, area: QRectF, is_right: bool, text: str) -> None:
        sign, colour = ("✓", self.theme.good) if is_right else ("✗", self.theme.bad)
        self.text(area, f"{sign}  {text}", colour, 12, bold=True)

    def advice(self, area: QRectF, text: str) -> None:
        """Write a note on screen only, such as what to press or to wait for."""
        if self.on_screen:
            self.note(area, text)

    # Cards and their parts

    def card(self, area: QRectF, title: str = "", hint: str = "", spare: float = 0) -> QRectF:
        """Paint a titled card, and return its inside. `spare` is for buttons after the hint."""
        self.box(area.adjusted(0.5, 0.5, -0.5, -0.5), self.theme.card, self.theme.line, 8)
        inside = area.adjusted(PAD, 8, -PAD, -10)
        help_room = self._help_button(area)
        if title:
            buttons = help_room + (spare if self.on_screen else 0)
            band = cut(inside, 18, 4).adjusted(0, 0, -buttons, 0)
            self.phrase(band, title.upper(), self.theme.muted, 11, bold=True)
            band.setLeft(band.left() + self.width_of(title.upper(), 11, True) + 16)
            if hint and self.width_of(hint, 11) > band.width() - 6 and area.height() >= _TALL_CARD:
                inside.setTop(inside.top() - 3)
                self.paragraph(inside, hint, self.theme.muted, 11, gap=3)
            else:
                self.phrase(band, hint, self.theme.muted, 11)
        return inside

    def _help_button(self, card: QRectF) -> float:
        """Paint the "?", and return the width that it takes from the card's heading."""
        if self._painting is None or not self.shows_help:
            return 0
        disc = QRectF(card.right() - 24, card.top() + 9, 16, 16)
        self.box(disc, None, self.theme.faint, 8)
        self.text(disc, "?", self.theme.muted, 11, CENTRE, bold=True)
        hotspot = Hotspot(tip="What is this?", action=("help", self._painting), is_button=True)
        self.add_hotspot(disc.adjusted(-3, -3, 3, 3), hotspot)
        return HELP_ROOM

    def zoom_buttons(self, card: QRectF) -> None:
        if not self.on_screen:
            return
        for place, (name, factor, tip) in enumerate(_ZOOM_BUTTONS):
            button = QRectF(card.right() - 56 - 30 * place, card.top() + 6, 28, 22)
            self.text(button, name, self.theme.muted, 13, CENTRE)
            self.add_hotspot(button, Hotspot(tip=tip, action=("zoom", factor)))

    def bar(self, area: QRectF, share: float, colour: str) -> None:
        track = QRectF(area.left(), area.center().y() - 4, area.width(), 8)
        self.box(track, self.theme.line, radius=4)
        self.box(track.adjusted(0, 0, -track.width() * (1 - share), 0), colour, radius=4)

    def meter(
        self, area: QRectF, name: str, share: float, colour: str, label_width: float = 110
    ) -> None:
        """Paint a name, a bar and a percentage."""
        self.phrase(QRectF(area.left(), area.top(), label_width - 6, area.height()), name, size=12)
        self.bar(area.adjusted(label_width, 0, -42, 0), share, colour)
        self.text(area, f"{share:.0%}", self.theme.muted, 12, RIGHT)


Scene = Callable[[Painter, QRectF], None]


def titled(title: str, hint: str, paint_inside: Scene) -> Scene:
    """Make a scene of a titled card, whose inside `paint_inside` fills."""

    def paint(painter: Painter, card: QRectF) -> None:
        inside = painter.card(card, title, hint)
        with painter.within(card):
            paint_inside(painter, inside)

    return paint


def message(text: str) -> Scene:
    """Make a scene of a card with only this text in it."""

    def paint(painter: Painter, area: QRectF) -> None:
        inside = painter.card(area).adjusted(area.width() / 6, 0, -area.width() / 6, 0)
        painter.text(inside, text, painter.theme.muted, 14, CENTRE | _WRAP)

    return paint
