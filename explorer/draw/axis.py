"""Tokens from left to right, a column each, which can be zoomed and panned."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from engine.inference.trace import Side
from engine.trees.tree import CLOSE, OPEN
from explorer.draw.focus import Camera
from explorer.draw.layout import cell_at
from explorer.draw.painter import CENTRE, LEFT, RIGHT, Painter

LABEL_HEIGHT = 22  # of labels that lie flat
_LONGEST_LABEL = 110
_MAX_COLUMNS = 400
MIN_PITCH = 6  # pixels from one token to the next, below which they cannot be read


def bracket_note(side: Side) -> str:
    """Explain an axis that has “)” and no “(”, which would look like a slip."""
    is_lopsided = side.has_typed_tree and CLOSE in side.tokens and OPEN not in side.tokens
    return "Each “)” is a join in the tree, not a typed bracket." if is_lopsided else ""


def paint_token(
    painter: Painter,
    area: QRectF,
    text: str,
    position: int,
    pitch: float,
    align: int,
    is_highlighted: bool,
) -> None:
    """A token's label on an axis. Where tokens are too dense to name, a few get their numbers."""
    number = position + 1
    if pitch >= MIN_PITCH:
        colour = painter.theme.blue if is_highlighted else painter.theme.text
        painter.text(area, text, colour, min(12, int(pitch)), align, bold=is_highlighted)
    elif number % (5 * math.ceil(9 / pitch)) == 0:  # a multiple of 5, about every 45 pixels
        room_before = 0 if align == LEFT else 20
        room_after = 0 if align == RIGHT else 20
        painter.caption(area.adjusted(-room_before, 0, room_after, 0), str(number), align)


def _label_width(painter: Painter, symbol: str, pitch: float) -> float:
    return painter.width_of(symbol, min(12, int(pitch)), bold=True)


def label_room(painter: Painter, symbols: Sequence[str], width: float) -> float:
    """Return the height that the labels need under an axis of this width. Some may be turned."""
    pitch = width / len(symbols)
    if pitch < MIN_PITCH:
        return LABEL_HEIGHT
    longest = max(_label_width(painter, symbol, pitch) for symbol in set(symbols))
    if longest <= pitch:
        return LABEL_HEIGHT
    return max(LABEL_HEIGHT, min(longest, _LONGEST_LABEL) + 8)


def paint_under(
    painter: Painter, column: QRectF, text: str, position: int, is_turned: bool, is_lit: bool
) -> None:
    """A token's label at the top of its column. A turned one reads upward."""
    pitch = column.width()
    if is_turned and len(text) > 1 and pitch >= MIN_PITCH:
        with painter.turned(QPointF(column.center().x(), column.top() + 4), -90):
            length = column.height() - 4
            paint_token(
                painter, QRectF(-length, -8, length, 16), text, position, pitch, RIGHT, is_lit
            )
    else:
        line = QRectF(column.left(), column.top(), pitch, LABEL_HEIGHT - 2)
        paint_token(painter, line, text, position, pitch, CENTRE, is_lit)


def paint_labels(
    painter: Painter,
    band: QRectF,
    symbols: Sequence[str],
    positions: Sequence[int],
    highlight: int | None = None,
) -> None:
    """Label these columns of the band. If any word is too wide for its own, all are turned."""
    pitch = band.width() / len(symbols)
    has_room = band.height() > LABEL_HEIGHT and pitch >= MIN_PITCH
    is_turned = has_room and any(
        _label_width(painter, symbols[at], pitch) > pitch for at in positions
    )
    for position in positions:
        if pitch < 1 and (position + 1) % 5:  # it could not get a number anyway
            continue
        column = QRectF(band.left() + position * pitch, band.top(), pitch, band.height())
        paint_under(painter, column, symbols[position], position, is_turned, position == highlight)


class TokenAxis:
    def __init__(
        self,
        painter: Painter,
        view: QRectF,
        camera: Camera,
        symbols: Sequence[str],
        below: float = LABEL_HEIGHT,
    ) -> None:
        """`below` is the room for the labels, from `label_room`."""
        self.view = view
        self.below = below
        self.symbols = symbols
        self.frame = camera.frame(view, 1)
        self.pitch = self.frame.width() / len(symbols)
        first = self.position_at(view.topLeft())
        last = self.position_at(view.topRight())
        self.in_sight = range(first, last + 1)
        self.stride = math.ceil(len(self.in_sight) / _MAX_COLUMNS)  # tokens to a drawn column
        painter.zoomable = view, self.frame

    def position_at(self, point: QPointF) -> int:
        return cell_at(self.frame, (1, len(self.symbols)), point)[1]

    def cell(self, band: QRectF, position: int, count: float = 1) -> QRectF:
        """The part of a band that lies under `count` tokens, from this position on."""
        left = self.frame.left() + position * self.pitch
        return QRectF(left, band.top(), count * self.pitch, band.height())

    def paint_labels(self, painter: Painter, highlight: int | None = None) -> None:
        """Label the tokens in sight, below the view."""
        band = QRectF(self.view.left(), self.view.bottom(), self.view.width(), self.below)
        whole = self.cell(band, 0, len(self.symbols))
        with painter.within(band.adjusted(-2, 0, 2, 0)):
            paint_labels(painter, whole, self.symbols, self.in_sight, highlight)
