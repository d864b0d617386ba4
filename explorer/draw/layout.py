"""Dividing a rectangle into columns, bands and cells."""

from PySide6.QtCore import QPointF, QRectF

GAP = 10  # between cards


def columns(area: QRectF, *widths: float) -> list[QRectF]:
    """Split `area` into columns of these widths, with gaps. A width of 0 takes what is left."""
    rest = area.width() - sum(widths) - GAP * (len(widths) - 1)
    x = area.left()
    parts = []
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
    """The row and column nearest to a point, in a grid of this shape that fills `area`."""
    row = int((point.y() - area.top()) / area.height() * shape[0])
    column = int((point.x() - area.left()) / area.width() * shape[1])
    return min(max(row, 0), shape[0] - 1), min(max(column, 0), shape[1] - 1)
