"""The sign that every picture puts on a state that an `engine.Patch` has replaced."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPolygonF

from engine.inference.edits import Patch, summary
from engine.inference.trace import Side
from explorer.draw.painter import Hotspot, Painter

_RADIUS = 6


def patched_states(side: Side) -> frozenset[tuple[int | str, int]]:
    """Return the (layer, position) of each. A layer may be "counters"."""
    patches = [edit for edit in side.edits if isinstance(edit, Patch) and edit.side == side.index]
    return frozenset((patch.layer, patch.position) for patch in patches)


def patched_positions(side: Side) -> frozenset[int]:
    return frozenset(position for _, position in patched_states(side))


def edits_with_key(side: Side) -> str:
    """Sum up the edits, with the sign if this side shows it: "1 state patched (◆)"."""
    return summary(side.edits) + (" (◆)" if patched_states(side) else "")


def paint_patch_sign(painter: Painter, at: QPointF, position: int) -> None:
    steps = (0, -_RADIUS), (_RADIUS, 0), (0, _RADIUS), (-_RADIUS, 0)
    painter.pen(painter.theme.card, 1.2)
    painter.qt.setBrush(QColor(painter.theme.text))
    painter.qt.drawPolygon(QPolygonF([at + QPointF(*step) for step in steps]))
    area = QRectF(at.x() - _RADIUS, at.y() - _RADIUS, 2 * _RADIUS, 2 * _RADIUS)
    painter.add_hotspot(area, Hotspot(position, "Patched: this vector was replaced by another"))
