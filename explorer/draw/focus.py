"""The state that a scene is drawn in: the step, the highlight and the zoom."""

from dataclasses import dataclass, field

from PySide6.QtCore import QRectF

from engine.inference.trace import Side


@dataclass
class Camera:
    """Zoom, and the point of the picture (from 0 to 1) that is at the middle of its frame."""

    zoom: float = 1.0
    x: float = 0.5
    y: float = 0.5

    def frame(self, area: QRectF, zoom_y: float | None = None) -> QRectF:
        """Return the rectangle of the whole zoomed picture, which always covers `area`."""
        width = area.width() * self.zoom
        height = area.height() * (zoom_y or self.zoom)
        left = min(area.left(), max(area.right() - width, area.center().x() - self.x * width))
        top = min(area.top(), max(area.bottom() - height, area.center().y() - self.y * height))
        return QRectF(left, top, width, height)


@dataclass(frozen=True)
class Focus:
    """What the user is looking at: the step, the highlighted position and the zoom."""

    playhead: float = 0.0  # the steps that are done; 2.5 is half way through the third
    highlight: int | None = None  # the position that is pointed at or selected
    highlight_side: int = 0
    camera: Camera = field(default_factory=Camera)
    highlight_layer: int = 0
    highlight_node: int | None = None  # what `highlight` stands for in the typed parse

    def highlight_in(self, side: Side) -> int | None:
        """Find the highlighted position in a side, which may be another model's."""
        if self.highlight_node is None or self.highlight_side != side.index:
            return None
        return side.position_of(self.highlight_node)
