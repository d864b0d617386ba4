"""Numbers as colours: heat maps, and their colour scales.

Each takes the `low` and `high` ends of its scale. One that crosses zero runs from blue to orange.
"""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage

from engine.inference.model import Model
from explorer.draw.layout import cell_at
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, signed
from explorer.draw.theme import legible_on


def _ramp(painter: Painter, low: float) -> np.ndarray:
    """(256,) colours."""
    return painter.theme.diverging if low < 0 else painter.theme.sequential


def colour_of(painter: Painter, value: float, low: float, high: float) -> QColor:
    """Return the colour that one value has in a heat map."""
    level = int(np.clip((value - low) * 255 / (high - low), 0, 255))
    return QColor(int(_ramp(painter, low)[level]))


def paint_heat(painter: Painter, area: QRectF, grid: np.ndarray, low: float, high: float) -> None:
    """Paint a matrix as a heat map that fills `area`."""
    scaled = (grid - low) * (255 / (high - low))
    levels = np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)  # unlike clip, this makes NaN 0
    if not painter.on_screen:  # SVG and PDF viewers blur small images when they enlarge them
        for axis, length in enumerate((area.height(), area.width())):
            copies = max(1, int(2 * length / levels.shape[axis]))
            levels = levels.repeat(copies, axis)
    pixels = np.ascontiguousarray(_ramp(painter, low)[levels])
    rows, columns = pixels.shape
    image = QImage(pixels.data, columns, rows, QImage.Format.Format_RGB32)
    painter.qt.drawImage(area, image if painter.on_screen else image.copy())


def paint_values(
    painter: Painter,
    area: QRectF,
    grid: np.ndarray,
    low: float,
    high: float,
    node: int | None = None,
) -> None:
    """A heat map whose exact values show under the mouse."""

    def hotspot(point: QPointF) -> Hotspot:
        row, column = cell_at(area, grid.shape, point)
        return Hotspot(node, f"{subscript(grid, row, column)} = {grid[row, column]:.6g}")

    paint_heat(painter, area, grid, low, high)
    painter.add_hotspot(area, hotspot)


def subscript(grid: np.ndarray, row: int, column: int) -> str:
    """Write a cell's index, as in "[2, 5]", or "[5]" if there is only one row."""
    return f"[{column}]" if len(grid) == 1 else f"[{row}, {column}]"


def paint_scale(
    painter: Painter, area: QRectF, low: float, high: float, names: tuple[str, str] | None = None
) -> None:
    """The legend: a bar of all the colours, between the values (or `names`) of its ends."""
    sign = "+" if low < 0 else ""
    first, last = names or (signed(low, ".2g"), f"{sign}{high:.2g}")
    painter.caption(area, first)
    painter.caption(area, last, RIGHT)
    before = painter.width_of(first, 11) + 8
    after = painter.width_of(last, 11) + 8
    bar = QRectF(area.left() + before, area.center().y() - 3, area.width() - before - after, 6)
    paint_heat(painter, bar, np.linspace(low, high, 128)[None], low, high)


def paint_number(
    painter: Painter, cell: QRectF, text: str, background: QColor, size: int = 10
) -> None:
    """Write on a coloured cell, in whichever of black and white can be read there."""
    painter.text(cell, text, legible_on(background), size, CENTRE)


def state_grid(model: Model, vector: np.ndarray) -> np.ndarray:
    """Reshape a state vector into the rows in which it is drawn."""
    return vector.reshape(model.network.encoder.state_rows, -1)


def panel_width(area: QRectF) -> float:
    """Return the width of the panel on the right, which shows one vector in full."""
    return max(270, min(340, area.width() * 0.255))
