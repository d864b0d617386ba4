"""Other arrangements of the Attention tab's panels: with one weight opened, or two side by side."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QRectF

from engine.analysis.equations import WorkedStep
from explorer.draw.equations import INSIDE_PANEL, paint_opened
from explorer.draw.layout import GAP, columns
from explorer.draw.painter import Hotspot, Painter
from explorer.views.attention.scene import AttentionPicture, AttentionScene
from explorer.views.base import pane_names


@dataclass
class OpenedScene:
    scene: AttentionScene
    opened: WorkedStep | None
    unit: int | None

    def __call__(self, painter: Painter, area: QRectF) -> None:
        heads, main, inside = columns(area, area.width() * 0.16, area.width() * 0.28, 0)
        self.scene.paint_heads(painter, heads)
        self.scene.paint_head(painter, main)
        painter.panel(
            INSIDE_PANEL, inside, partial(paint_opened, opened=self.opened, unit=self.unit)
        )


@dataclass
class AttentionPair:
    first: AttentionPicture
    second: AttentionPicture

    def __post_init__(self) -> None:
        sides = self.first.side, self.second.side
        self.names = pane_names(*sides)
        self.shares_head = sides[0].index != sides[1].index and sides[0].model is sides[1].model


def _for_second(hotspot: Hotspot) -> Hotspot:
    if hotspot.action[:1] == ("head",):
        return hotspot._replace(action=("second head", *hotspot.action[1:]))
    return hotspot


@dataclass
class AttentionPairScene:
    pair: AttentionPair
    first: AttentionScene
    second: AttentionScene

    def __call__(self, painter: Painter, area: QRectF) -> None:
        small = area.width() * 0.16
        large = (area.width() - 2 * small - 3 * GAP) / 2
        first_heads, first, second, second_heads = columns(area, small, large, large, 0)
        side = self.second.picture.side
        with painter.mapping_hotspots(side.index, side.nodes):
            self.second.paint_head(painter, second, self.pair.names[1])
        with painter.changing_hotspots(
            lambda hotspot: hotspot if self.pair.shares_head else _for_second(hotspot)
        ):
            self.second.paint_heads(painter, second_heads)
        self.first.paint_heads(painter, first_heads)
        self.first.paint_head(painter, first, self.pair.names[0])
