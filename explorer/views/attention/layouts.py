"""Other arrangements of the Attention tab's panels: with one weight opened, or two side by side."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QRectF

from engine.analysis.workings import Opened
from explorer.draw.equations import INSIDE_PANEL, paint_opened
from explorer.draw.layout import GAP, columns
from explorer.draw.painter import Ink, Spot
from explorer.views.attention.scene import AttentionPicture, AttentionScene
from explorer.views.base import pane_names


@dataclass
class OpenedScene:
    scene: AttentionScene
    opened: Opened | None
    unit: int | None

    def __call__(self, ink: Ink, area: QRectF) -> None:
        heads, main, inside = columns(area, area.width() * 0.16, area.width() * 0.28, 0)
        self.scene.paint_heads(ink, heads)
        self.scene.paint_head(ink, main)
        ink.panel(INSIDE_PANEL, inside, partial(paint_opened, opened=self.opened, unit=self.unit))


@dataclass
class AttentionPair:
    first: AttentionPicture
    second: AttentionPicture

    def __post_init__(self) -> None:
        sides = self.first.side, self.second.side
        self.names = pane_names(*sides)
        self.shares_head = sides[0].index != sides[1].index and sides[0].model is sides[1].model


def _for_second(spot: Spot) -> Spot:
    if spot.action[:1] == ("head",):
        return spot._replace(action=("second head", *spot.action[1:]))
    return spot


@dataclass
class AttentionPairScene:
    pair: AttentionPair
    first: AttentionScene
    second: AttentionScene

    def __call__(self, ink: Ink, area: QRectF) -> None:
        small = area.width() * 0.16
        large = (area.width() - 2 * small - 3 * GAP) / 2
        first_heads, first, second, second_heads = columns(area, small, large, large, 0)
        side = self.second.picture.side
        with ink.standing_for(side.index, side.nodes):
            self.second.paint_head(ink, second, self.pair.names[1])
        with ink.changing_spots(lambda spot: spot if self.pair.shares_head else _for_second(spot)):
            self.second.paint_heads(ink, second_heads)
        self.first.paint_heads(ink, first_heads)
        self.first.paint_head(ink, first, self.pair.names[0])
