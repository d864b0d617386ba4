"""The heads that matter: each one's effect in a grid, and the largest in a list."""

from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF

from engine.analysis.ablation import NEGLIGIBLE, HeadRanking
from engine.analysis.explanation import Explanation
from engine.metrics import number_text
from explorer.draw.heat import colour_of, paint_number
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, signed

_ROW = 18
_LAYER_NAMES = 16  # their width
_WORTH_WRITING = 0.4  # of the largest effect; a figure in every cell would hide those that matter
_MIN_LIMIT = 0.01  # of the colour scale, or rounding alone would look like a finding


class Ranked(NamedTuple):
    layer: int
    head: int
    effect: float
    side: int | None = None  # to open it on


def ranking_on_input(explanation: Explanation) -> "RankingPanel":
    target = explanation.target_text
    heads = [Ranked(*head) for head in explanation.heads]
    about = f"Change in the % for {target} when one head is switched off"
    if abs(explanation.heads[0].effect) < NEGLIGIBLE:
        about = f"No head matters here by itself: without any one, {target} is as likely"
        heads = []
    return RankingPanel(heads, "on this input", about)


def ranking_over_data(ranking: HeadRanking) -> "RankingPanel":
    heads = [Ranked(layer, head, score - ranking.unedited) for layer, head, score in ranking.heads]
    if ranking.mse is not None:
        heads = [each._replace(effect=-each.effect / (ranking.mse or 1)) for each in heads]
        about = (
            f"The % of the error (MSE {number_text(ranking.mse)}) that is saved (+) when one head "
            f"is switched off, on {ranking.tested_on}"
        )
        return RankingPanel(heads, "over a data set", about, unit="%")
    about = (
        f"How the accuracy ({ranking.accuracy:.1%}) moves, in points, when one head is switched "
        f"off, on {ranking.tested_on}"
    )
    return RankingPanel(heads, "over a data set", about)


def _ordinal(rank: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{rank}{'th' if 10 < rank % 100 < 14 else ending}"


@dataclass
class RankingPanel:
    heads: list[Ranked]
    hint: str
    about: str
    unit: str = " points"
    scale: float = 100  # from an effect to that unit

    def paint(self, painter: Painter, card: QRectF) -> None:
        area = painter.card(card, "Heads", self.hint)
        painter.paragraph(area, self.about, painter.theme.muted, 11, gap=4)
        if not self.heads:
            return
        limit = max(_MIN_LIMIT, *(abs(each.effect) for each in self.heads))
        self._grid(painter, area, limit)
        room_for = max(0, int(area.height() / _ROW))
        for rank, each in enumerate(self.heads[:room_for], 1):
            self._row(painter, cut(area, _ROW), rank, each, limit)

    def _hotspot(self, rank: int, each: Ranked) -> Hotspot:
        effect = f"{self.scale * each.effect:+.3g}{self.unit}"
        tip = f"Layer {each.layer + 1}, head {each.head + 1}: {effect}"
        tip += f"\nThe {_ordinal(rank)} of {len(self.heads)} heads. Click to see where it looks."
        return Hotspot(tip=tip, action=("head", each.layer, each.head, each.side))

    def _grid(self, painter: Painter, area: QRectF, limit: float) -> None:
        """Off the top of `area`: a row for each layer, with the larger effects written in."""
        layers = 1 + max(each.layer for each in self.heads)
        heads = 1 + max(each.head for each in self.heads)
        across = min(34, (area.width() - _LAYER_NAMES) / heads)
        down = min(26, (area.height() * 0.66 - 20) / layers)
        grid = cut(area, 14 + down * layers, 2).adjusted(_LAYER_NAMES, 14, 0, 0)
        painter.caption(cut(area, 14, 4), "rows: layers;  columns: heads", CENTRE)
        for rank, each in enumerate(self.heads, 1):
            left, top = grid.left() + each.head * across, grid.top() + each.layer * down
            cell = QRectF(left, top, across - 1, down - 1)
            ground = colour_of(painter, each.effect, -limit, limit)
            painter.qt.fillRect(cell, ground)
            painter.add_hotspot(cell, self._hotspot(rank, each))
            self._number_axes(painter, area, cell, each)
            figure = self._figure(each.effect, 0 if self.scale * limit >= 10 else 1)
            has_room = down >= 11 and painter.width_of(figure, 10) <= across + 2
            if has_room and abs(each.effect) >= _WORTH_WRITING * limit:
                paint_number(painter, cell.adjusted(-4, 0, 4, 0), figure, ground)

    def _figure(self, effect: float, decimals: int) -> str:
        return signed(self.scale * effect, f"+z.{decimals}f")

    def _number_axes(self, painter: Painter, area: QRectF, cell: QRectF, each: Ranked) -> None:
        """Number a cell's row or column, if it is at the edge. In a dense grid, only some."""
        if each.head == 0 and (each.layer + 1) % int(1 + 9.9 // cell.height()) == 0:
            band = QRectF(area.left(), cell.top(), _LAYER_NAMES - 3, cell.height() + 1)
            painter.caption(band, str(each.layer + 1), RIGHT)
        if each.layer == 0 and (each.head + 1) % int(1 + 14 // cell.width()) == 0:
            band = QRectF(cell.left() - 6, cell.top() - 14, cell.width() + 13, 13)
            painter.caption(band, str(each.head + 1), CENTRE)

    def _row(self, painter: Painter, band: QRectF, rank: int, each: Ranked, limit: float) -> None:
        painter.text(
            band, f"{_ordinal(rank)}:  layer {each.layer + 1}, head {each.head + 1}", size=12
        )
        colour = painter.theme.orange if each.effect > 0 else painter.theme.blue
        painter.bar(band.adjusted(148, 0, -46, 0), abs(each.effect) / limit, colour)
        painter.caption(
            band, self._figure(each.effect, 1 if self.scale * limit >= 10 else 2), RIGHT
        )
        painter.add_hotspot(band, self._hotspot(rank, each))
