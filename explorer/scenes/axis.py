"""Tokens from left to right, a column each, which can be zoomed and panned."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF

from explorer.scenes.ink import CENTRE, Camera, Ink, cell_at

LABEL_HEIGHT = 22
_MOST_COLUMNS = 400


class TokenAxis:
    def __init__(self, ink: Ink, view: QRectF, camera: Camera, symbols: Sequence[str]) -> None:
        self.view = view
        self.symbols = symbols
        self.frame = camera.frame(view, 1)
        self.pitch = self.frame.width() / len(symbols)
        first = self.position_at(view.topLeft())
        last = self.position_at(view.topRight())
        self.in_sight = range(first, last + 1)
        self.stride = math.ceil(len(self.in_sight) / _MOST_COLUMNS)  # tokens to a drawn column
        ink.zoomable = view, self.frame

    def position_at(self, point: QPointF) -> int:
        return cell_at(self.frame, (1, len(self.symbols)), point)[1]

    def cell(self, band: QRectF, position: int, count: float = 1) -> QRectF:
        """The part of a band that lies under so many tokens."""
        left = self.frame.left() + position * self.pitch
        return QRectF(left, band.top(), count * self.pitch, band.height())

    def paint_labels(self, ink: Ink, lit: int | None = None) -> None:
        """Below the view."""
        band = QRectF(self.view.left(), self.view.bottom(), self.view.width(), LABEL_HEIGHT - 2)
        with ink.within(band.adjusted(-2, 0, 2, 2)):
            for position in self.in_sight:
                if self.pitch < 1 and (position + 1) % 5:  # it could not get a number anyway
                    continue
                cell = self.cell(band, position)
                symbol = self.symbols[position]
                ink.token(cell, symbol, position + 1, self.pitch, CENTRE, position == lit)
