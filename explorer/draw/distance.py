"""How far apart a model puts A and B: the words, the bar and the table, in one unit."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QRectF

from engine.inference.trace import Trace
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, Hotspot, Painter

QUESTION = "How far apart are A and B?"
UNIT = "1 = random inputs"
HELP = (
    "The distance between a model's vectors for A and for B is 0 if they are the same, and 1 if "
    "they are as far apart as two random inputs are in that model (200 of those on the Meanings "
    "tab, so in logic they have your variables). If A and B mean the same, a short bar shows that "
    "the vectors hold little but the meaning."
)
_LONGEST_BAR = 2  # usual distances

Distances = Sequence[float | None]


def distance_table(traces: Sequence[Trace], distances: Distances) -> list[list[object]]:
    rows: list[list[object]] = [
        [trace.model.name, distance]
        for trace, distance in zip(traces, distances, strict=True)
        if distance is not None
    ]
    return [["of", f"how far apart A and B are ({UNIT})"], *rows] if rows else []


def paint_distance(painter: Painter, area: QRectF, distance: float) -> None:
    """Write the figure and, as far as there is room, a bar with the unit under its mark."""
    theme = painter.theme
    tip = f"A's vector and B's are {distance:.2f} times as far apart as two random inputs' are"
    painter.add_hotspot(area, Hotspot(tip=tip))
    figure = f"{distance:.2f}"
    number, bar = columns(area, painter.width_of(figure, 12, bold=True) + 2, 0)
    painter.text(number, figure, size=12, bold=True)
    if bar.width() < painter.width_of(UNIT, 10):
        return
    bar = QRectF(bar.left(), bar.center().y() - 13, bar.width(), 27)
    track = cut(bar, 14)
    painter.bar(track, min(distance / _LONGEST_BAR, 1), theme.orange)
    x = track.left() + track.width() / _LONGEST_BAR
    painter.pen(theme.text)
    painter.qt.drawLine(QLineF(x, track.top() + 1, x, track.bottom() - 1))
    painter.text(bar, UNIT, theme.muted, 10, CENTRE)
