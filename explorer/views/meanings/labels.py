"""Names on the map, each in the nearest free place, with a line to its point."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from explorer.draw.painter import LEFT_WRAPPED, Painter

_WIDEST, _TALLEST = 150, 46  # three lines
_SQUARE = 6  # pixels, of the grid in which room is looked for
_COVERING_A_POINT = 25  # is as bad as this many pixels more of line


class Labels:
    def __init__(
        self, painter: Painter, area: QRectF, points: np.ndarray, taken: list[QRectF]
    ) -> None:
        self.painter = painter
        self.area = area
        self._named: set[str] = set()
        self._xs = np.arange(area.left(), area.right(), _SQUARE)
        self._ys = np.arange(area.top(), area.bottom(), _SQUARE)
        counts, *_ = np.histogram2d(points[:, 0], points[:, 1], bins=[self._xs, self._ys])
        self._costs = counts * _COVERING_A_POINT  # (across, down): of covering each square
        for place in taken:
            self._take(place)

    def _take(self, place: QRectF) -> None:
        across = (self._xs[1:] > place.left()) & (self._xs[:-1] < place.right())
        down = (self._ys[1:] > place.top()) & (self._ys[:-1] < place.bottom())
        self._costs[np.ix_(across, down)] = 1e6

    def _best_place(self, x: float, y: float, width: float, height: float) -> QRectF | None:
        across, down = int(width // _SQUARE) + 1, int(height // _SQUARE) + 1
        sums = np.pad(self._costs.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
        in_columns = sums[across:] - sums[:-across]
        covered = in_columns[:, down:] - in_columns[:, :-down]  # by the place of its corner
        if not covered.size:
            return None
        lefts, tops = self._xs[: covered.shape[0], None], self._ys[: covered.shape[1]]
        line = np.hypot(np.clip(x, lefts, lefts + width) - x, np.clip(y, tops, tops + height) - y)
        column, row = np.unravel_index((covered + line).argmin(), covered.shape)
        if covered[column, row] >= 1e6:
            return None
        return QRectF(float(self._xs[column]), float(self._ys[row]), width, height)

    def add(self, x: float, y: float, text: str, colour: str | None = None) -> None:
        """Name a point, unless another has that name. One that is too long has its tooltip."""
        painter = self.painter
        width = min(painter.width_of(text, 11) + 1, _WIDEST)
        height = painter.height_of(text[:300], width, 11) + 1
        if text in self._named or height > _TALLEST or not self.area.contains(x, y):
            return
        place = self._best_place(x, y, width + 6, height)
        if place is None:
            return
        self._named.add(text)
        self._take(place)
        end = min(max(x, place.left()), place.right()), min(max(y, place.top()), place.bottom())
        painter.pen(colour or painter.theme.muted, 0.8)
        painter.qt.drawLine(QPointF(x, y), QPointF(*end))
        with painter.within(opacity=0.9):
            painter.box(place, painter.theme.card, colour, radius=3)
        painter.text(place.adjusted(3, 0, -3, 0), text, None, 11, LEFT_WRAPPED)
