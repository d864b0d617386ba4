"""The signs of a media player. They are drawn, since fonts turn them into emoji or lack them."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap

Polygon = list[tuple[int, int]]  # in a square of 32
_PLAY = [(8, 5), (27, 16), (8, 27)]

# Open chevrons, so that a step is not taken for the solid triangle of play.
STEP_ON = [(9, 7), (13, 3), (26, 16), (13, 29), (9, 25), (18, 16)]
STEP_BACK = [(32 - x, y) for x, y in STEP_ON]


def bar(x: int) -> Polygon:
    return [(x, 5), (x + 5, 5), (x + 5, 27), (x, 27)]


def icon(colour: str, *polygons: Polygon) -> QIcon:
    image = QPixmap(32, 32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        for polygon in polygons:
            painter.drawPolygon([QPointF(*corner) for corner in polygon])
    return QIcon(image)


def play_or_pause(colour: str, is_playing: bool) -> QIcon:
    return icon(colour, bar(8), bar(19)) if is_playing else icon(colour, _PLAY)
