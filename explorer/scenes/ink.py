"""A painter that knows the theme, and notes what lies where so that the mouse can find it."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen

from engine.inference.trace import Side
from explorer.scenes.theme import MONOSPACE, Theme, legible_on
from explorer.scenes.topics import TOPICS

GAP, PAD = 10, 14
HELP_ROOM = 16
_LEAST_PITCH = 6
LEFT, CENTRE, RIGHT = (
    int(side | Qt.AlignmentFlag.AlignVCenter)
    for side in (
        Qt.AlignmentFlag.AlignLeft,
        Qt.AlignmentFlag.AlignHCenter,
        Qt.AlignmentFlag.AlignRight,
    )
)
_WRAP, _UNCLIPPED = int(Qt.TextFlag.TextWordWrap), int(Qt.TextFlag.TextDontClip)
WRAPPED = int(Qt.AlignmentFlag.AlignTop) | _WRAP


class Spot(NamedTuple):
    """What is under the mouse."""

    node: int | None = None
    tip: str = ""
    action: tuple[Any, ...] = ()
    side: int | None = None  # if not the side on show
    is_typed: bool = False  # `node` is a node of the typed parse, and not a position


class Panel(NamedTuple):
    """One card of a scene."""

    topic: str
    number: int = 0  # among those of its topic, in the order in which they are painted


@dataclass
class Camera:
    """Zoom, and the point of the picture (from 0 to 1) that is at the middle of its frame."""

    zoom: float = 1.0
    x: float = 0.5
    y: float = 0.5

    def frame(self, area: QRectF, zoom_y: float | None = None) -> QRectF:
        """Where the whole picture lies; it always covers `area`."""
        width, height = area.width() * self.zoom, area.height() * (zoom_y or self.zoom)
        left = min(area.left(), max(area.right() - width, area.center().x() - self.x * width))
        top = min(area.top(), max(area.bottom() - height, area.center().y() - self.y * height))
        return QRectF(left, top, width, height)


@dataclass(frozen=True)
class Focus:
    """Where a person is in a picture."""

    playhead: float = 0.0  # the steps that are done; 2.5 is half way through the third
    lit: int | None = None  # the position that is pointed at or selected
    lit_side: int = 0
    camera: Camera = field(default_factory=Camera)
    lit_layer: int = 0
    lit_node: int | None = None  # what `lit` stands for in the typed parse

    def lit_in(self, side: Side) -> int | None:
        """The lit position in any model's side."""
        if self.lit_node is None or self.lit_side != side.index:
            return None
        return side.position_of(self.lit_node)


@lru_cache(maxsize=256)
def _font(size: int, bold: bool, mono: bool, thread: int) -> tuple[QFont, QFontMetricsF]:
    font = QFont(MONOSPACE) if mono else QFont()  # a font's caches belong to one thread
    font.setPixelSize(size)
    font.setBold(bold)
    font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return font, QFontMetricsF(font)


_colour = lru_cache(maxsize=64)(QColor)


def ease(t: float) -> float:
    t = min(1.0, max(0.0, t))
    return t * t * (3 - 2 * t)


def between(a: QRectF, b: QRectF, t: float) -> QRectF:
    return QRectF(*(p + (q - p) * t for p, q in zip(a.getRect(), b.getRect(), strict=True)))  # type: ignore[call-overload]


def columns(area: QRectF, *widths: float) -> list[QRectF]:
    """Side by side, with gaps. A width of 0 takes what is left."""
    rest, x, parts = area.width() - sum(widths) - GAP * (len(widths) - 1), area.left(), []
    for width in widths:
        parts.append(QRectF(x, area.top(), width or rest, area.height()))
        x += (width or rest) + GAP
    return parts


def cut(area: QRectF, height: float, gap: float = 0) -> QRectF:
    """Take a band off the top of `area`, which shrinks."""
    band = QRectF(area.left(), area.top(), area.width(), height)
    area.setTop(area.top() + height + gap)
    return band


def cell_at(area: QRectF, shape: tuple[int, ...], point: QPointF) -> tuple[int, int]:
    row = int((point.y() - area.top()) / area.height() * shape[0])
    column = int((point.x() - area.left()) / area.width() * shape[1])
    return min(max(row, 0), shape[0] - 1), min(max(column, 0), shape[1] - 1)


class Ink:
    def __init__(self, painter: QPainter, theme: Theme, on_screen: bool = False) -> None:
        self.painter, self.theme, self.on_screen = painter, theme, on_screen
        self.spots: list[tuple[QRectF, Spot | Callable[[QPointF], Spot | None]]] = []
        self.zoomable: tuple[QRectF, QRectF] | None = None  # a frame, and the picture behind it
        self.panels: dict[Panel, QRectF] = {}  # all that the scene has, with their usual places
        self.offers_help = on_screen
        self.hides_answers = False
        self._alone: tuple[Panel | None, QRectF] | None = None
        self._painting: Panel | None = None
        self._thread = threading.get_ident()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def panel(self, topic: str, area: QRectF, paint: "Scene") -> None:
        """A scene paints only through this, so that any of its panels can be shown alone."""
        panel = Panel(topic, sum(other.topic == topic for other in self.panels))
        self.panels[panel] = QRectF(area)
        if self._alone:
            wanted, area = self._alone
            if panel != wanted:
                return
        if TOPICS[topic].tells_answer and self.hides_answers:
            paint = message("Hidden until you have answered.")
        self._painting = panel
        paint(self, QRectF(area))
        self._painting = None

    @property
    def is_alone(self) -> bool:
        return self._alone is not None

    def alone(self, scene: "Scene", panel: Panel | None, area: QRectF) -> None:
        """One panel of the scene, in all of `area`. With None, they are only listed."""
        self._alone = panel, area
        scene(self, QRectF(area))
        self._alone = None

    def mark(self, area: QRectF, spot: Spot | Callable[[QPointF], Spot | None]) -> None:
        if self.painter.hasClipping():
            area = area.intersected(self.painter.clipBoundingRect())
        self.spots.append((area, spot))

    def spot_at(self, point: QPointF) -> Spot | None:
        for area, spot in reversed(self.spots):
            if area.contains(point) and (found := spot if isinstance(spot, Spot) else spot(point)):
                return found
        return None

    @contextmanager
    def changing_spots(self, change: Callable[[Spot], Spot]) -> Iterator[None]:
        """For all that is marked inside this block."""

        def changed_later(find: Callable[[QPointF], Spot | None], point: QPointF) -> Spot | None:
            found = find(point)
            return change(found) if found else None

        start = len(self.spots)
        yield
        for index, (area, spot) in enumerate(self.spots[start:], start):
            changed = change(spot) if isinstance(spot, Spot) else partial(changed_later, spot)
            self.spots[index] = area, changed

    def standing_for(self, side: int, nodes: np.ndarray) -> AbstractContextManager[None]:
        """For a panel about another side or model: its positions stand for these typed nodes."""

        def as_typed(spot: Spot) -> Spot:
            if spot.node is None:
                return spot
            return spot._replace(node=int(nodes[spot.node]), side=side, is_typed=True)

        return self.changing_spots(as_typed)

    @contextmanager
    def within(self, clip: QRectF | None = None, opacity: float = 1) -> Iterator[None]:
        self.painter.save()
        if clip is not None:
            self.painter.setClipRect(clip, Qt.ClipOperation.IntersectClip)
        self.painter.setOpacity(self.painter.opacity() * opacity)
        try:
            yield
        finally:
            self.painter.restore()
            if clip is not None and self.painter.hasClipping():
                # Qt's SVG writer would go on with the inner clip.
                self.painter.setClipPath(self.painter.clipPath())

    def pen(self, colour: str | None, width: float = 1, dashed: bool = False) -> None:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        self.painter.setPen(QPen(_colour(colour), width, style) if colour else Qt.PenStyle.NoPen)

    def box(
        self,
        area: QRectF,
        fill: str | None,
        stroke: str | None = None,
        radius: float = 6,
        width: float = 1,
        dashed: bool = False,
    ) -> None:
        self.pen(stroke, width, dashed)
        self.painter.setBrush(_colour(fill) if fill else Qt.BrushStyle.NoBrush)
        self.painter.drawRoundedRect(area, radius, radius)

    def width_of(self, text: str, size: int = 13, bold: bool = False, mono: bool = False) -> float:
        return _font(size, bold, mono, self._thread)[1].horizontalAdvance(text[:300])

    def height_of(self, text: str, width: float, size: int = 13, bold: bool = False) -> float:
        """When it is wrapped."""
        metrics = _font(size, bold, False, self._thread)[1]
        return metrics.boundingRect(QRectF(0, 0, width, 0), WRAPPED, text).height()

    def paragraph(
        self, area: QRectF, text: str, colour: str | None = None, size: int = 13, gap: float = 0
    ) -> None:
        """Wrapped, off the top of `area`."""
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
        """Plain text, shortened with an ellipsis where it does not fit."""
        font, metrics = _font(size, bold, mono, self._thread)
        if not align & _WRAP:
            align |= _UNCLIPPED
            if len(text) > max(1, area.width() / size):  # else it surely fits
                text = metrics.elidedText(text[:300], Qt.TextElideMode.ElideRight, area.width() + 1)
        self.painter.setFont(font)
        self.painter.setPen(_colour(colour or self.theme.text))
        self.painter.drawText(area, align, text)

    def token(
        self, area: QRectF, text: str, number: int, pitch: float, align: int, lit: bool = False
    ) -> None:
        """A token on an axis. Where tokens are too dense to name, a few get their numbers."""
        colour = self.theme.blue if lit else self.theme.text
        if pitch >= _LEAST_PITCH:
            self.text(area, text, colour, min(12, int(pitch) + 1), align, lit)
        elif number % (5 * math.ceil(9 / pitch)) == 0:
            room_before = 0 if align == LEFT else 20
            room_after = 0 if align == RIGHT else 20
            self.caption(area.adjusted(-room_before, 0, room_after, 0), str(number), align)

    def caption(self, area: QRectF, text: str, align: int = LEFT) -> None:
        self.text(area, text, self.theme.muted, 11, align)

    def note(self, area: QRectF, text: str) -> None:
        """A sentence or two in place of a picture."""
        self.text(area, text, self.theme.muted, 12, WRAPPED)

    def judgement(self, area: QRectF, is_right: bool, text: str) -> None:
        sign, colour = ("✓", self.theme.good) if is_right else ("✗", self.theme.bad)
        self.text(area, f"{sign}  {text}", colour, 12, bold=True)

    def advice(self, area: QRectF, text: str) -> None:
        """A note on what to press or point at, which would make no sense in a file."""
        if self.on_screen:
            self.note(area, text)

    def card(self, area: QRectF, title: str = "", hint: str = "", spare: float = 0) -> QRectF:
        """A titled panel; returns its inside. `spare` is kept free after the title and hint."""
        self.box(area.adjusted(0.5, 0.5, -0.5, -0.5), self.theme.card, self.theme.line, 8)
        inside = area.adjusted(PAD, 8, -PAD, -10)
        help_room = self._help_button(area)
        if title:
            band = cut(inside, 18, 4).adjusted(0, 0, -spare - help_room, 0)
            self.text(band, title.upper(), self.theme.muted, 11, bold=True)
            self.caption(band.adjusted(self.width_of(title.upper(), 11, True) + 16, 0, 0, 0), hint)
        return inside

    def _help_button(self, card: QRectF) -> float:
        """Returns the width that it takes from the card's heading."""
        if self._painting is None or not self.offers_help:
            return 0
        disc = QRectF(card.right() - 24, card.top() + 9, 16, 16)
        self.box(disc, None, self.theme.faint, 8)
        self.text(disc, "?", self.theme.muted, 11, CENTRE, bold=True)
        spot = Spot(tip="What is this?", action=("help", self._painting))
        self.mark(disc.adjusted(-3, -3, 3, 3), spot)
        return HELP_ROOM

    def zoom_buttons(self, card: QRectF) -> None:
        for place, (name, factor, tip) in enumerate(
            [("+", 1.5, "Zoom in"), ("−", 1 / 1.5, "Zoom out"), ("Fit", 0, "Show it all")]
        ):
            if self.on_screen:
                button = QRectF(card.right() - 56 - 30 * place, card.top() + 6, 28, 22)
                self.text(button, name, self.theme.muted, 13, CENTRE)
                self.mark(button, Spot(tip=tip, action=("zoom", factor)))

    def heat(self, area: QRectF, grid: np.ndarray, low: float, high: float) -> None:
        """A matrix as colours, row by row. A scale that crosses zero diverges."""
        ramp = self.theme.diverging if low < 0 else self.theme.sequential
        levels = np.fmin(np.fmax((grid - low) * (255 / (high - low)), 0), 255).astype(np.uint8)
        if not self.on_screen:  # SVG and PDF viewers blur small images when they enlarge them
            for axis, length in enumerate((area.height(), area.width())):
                levels = levels.repeat(max(1, int(2 * length / levels.shape[axis])), axis)
        pixels = np.ascontiguousarray(ramp[levels])
        image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_RGB32)
        self.painter.drawImage(area, image if self.on_screen else image.copy())

    def colour_of(self, value: float, low: float, high: float) -> QColor:
        """As `heat` would draw it."""
        ramp = self.theme.diverging if low < 0 else self.theme.sequential
        return QColor(int(ramp[int(np.clip((value - low) * 255 / (high - low), 0, 255))]))

    def figure_on(self, area: QRectF, text: str, ground: QColor, size: int = 10) -> None:
        self.text(area, text, legible_on(ground), size, CENTRE)

    def values(
        self, area: QRectF, grid: np.ndarray, low: float, high: float, node: int | None = None
    ) -> None:
        """`heat`, with the exact value on hover."""

        def spot(point: QPointF) -> Spot:
            row, column = cell_at(area, grid.shape, point)
            place = f"[{column}]" if len(grid) == 1 else f"[{row}, {column}]"
            return Spot(node, f"{place} = {grid[row, column]:.6g}")

        self.heat(area, grid, low, high)
        self.mark(area, spot)

    def scale(
        self, area: QRectF, low: float, high: float, names: tuple[str, str] | None = None
    ) -> None:
        sign = "+" if low < 0 else ""
        first, last = names or (f"{low:.2g}".replace("-", "−"), f"{sign}{high:.2g}")
        before, after = self.width_of(first, 11) + 8, self.width_of(last, 11) + 8
        self.caption(area, first)
        self.caption(area, last, RIGHT)
        bar = QRectF(area.left() + before, area.center().y() - 3, area.width() - before - after, 6)
        self.heat(bar, np.linspace(low, high, 128)[None], low, high)

    def bar(self, area: QRectF, share: float, colour: str) -> None:
        track = QRectF(area.left(), area.center().y() - 4, area.width(), 8)
        self.box(track, self.theme.line, radius=4)
        self.box(track.adjusted(0, 0, -track.width() * (1 - share), 0), colour, radius=4)

    def meter(
        self, area: QRectF, name: str, share: float, colour: str, label_width: float = 110
    ) -> None:
        self.text(QRectF(area.left(), area.top(), label_width - 6, area.height()), name, size=12)
        self.bar(area.adjusted(label_width, 0, -42, 0), share, colour)
        self.text(area, f"{share:.0%}", self.theme.muted, 12, RIGHT)


Scene = Callable[[Ink, QRectF], None]


def titled(title: str, hint: str, paint_inside: Scene) -> Scene:
    """A card, and what goes in it."""

    def paint(ink: Ink, card: QRectF) -> None:
        inside = ink.card(card, title, hint)
        with ink.within(card):
            paint_inside(ink, inside)

    return paint


def message(text: str) -> Scene:
    def paint(ink: Ink, area: QRectF) -> None:
        inside = ink.card(area).adjusted(area.width() / 6, 0, -area.width() / 6, 0)
        ink.text(inside, text, ink.theme.muted, 14, CENTRE | _WRAP)

    return paint
