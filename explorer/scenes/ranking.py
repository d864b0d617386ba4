"""Every head ranked by its effect: as a grid of ranks, and the first few as a list."""

from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QRectF

from engine.analysis.ablation import NEGLIGIBLE, HeadRanking
from engine.analysis.explanation import Explanation
from engine.runs.measures import number_text
from explorer.scenes.heat import colour_of, paint_number
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot
from explorer.scenes.layout import cut

_ROW = 18
_LEAST_LIMIT = 0.01  # of the colour scale, or rounding alone would look like a finding


class Ranked(NamedTuple):
    layer: int
    head: int
    effect: float
    side: int | None = None  # to open it on


def on_input(explanation: Explanation) -> "RankingPanel":
    target = explanation.target_text
    heads = [Ranked(*head) for head in explanation.heads]
    about = f"Ranked by the points that {target} gains or loses without each"
    if abs(explanation.heads[0].effect) < NEGLIGIBLE:
        about = f"No head matters here by itself: without any one, {target} is as likely"
        heads = []
    return RankingPanel(heads, "on this input", about)


def over_data(ranking: HeadRanking) -> "RankingPanel":
    heads = [Ranked(layer, head, score - ranking.unedited) for layer, head, score in ranking.heads]
    if ranking.mse is not None:
        heads = [each._replace(effect=-each.effect / (ranking.mse or 1)) for each in heads]
        about = (
            f"Ranked by the % of the MSE ({number_text(ranking.mse)}) saved (+) without each, "
            f"on {ranking.tested_on}"
        )
        return RankingPanel(heads, "over a data set", about, unit="%")
    about = (
        f"Ranked by the points of accuracy ({ranking.accuracy:.1%}) gained or lost without each, "
        f"on {ranking.tested_on}"
    )
    return RankingPanel(heads, "over a data set", about)


@dataclass
class RankingPanel:
    heads: list[Ranked]
    hint: str
    about: str
    unit: str = " points"

    def paint(self, ink: Ink, card: QRectF) -> None:
        area = ink.card(card, "Heads", self.hint)
        ink.paragraph(area, self.about, ink.theme.muted, 11, gap=4)
        if not self.heads:
            return
        limit = max(_LEAST_LIMIT, *(abs(each.effect) for each in self.heads))
        self._grid(ink, area, limit)
        room_for = max(0, int(area.height() / _ROW))
        for rank, each in enumerate(self.heads[:room_for], 1):
            self._row(ink, cut(area, _ROW), rank, each, limit)

    def _spot(self, rank: int, each: Ranked) -> Spot:
        tip = f"Layer {each.layer + 1}, head {each.head + 1}: {100 * each.effect:+.3g}{self.unit}"
        tip += f"\nRank {rank} of {len(self.heads)}. A click opens it."
        return Spot(tip=tip, action=("head", each.layer, each.head, each.side))

    def _grid(self, ink: Ink, area: QRectF, limit: float) -> None:
        """Off the top of `area`: a row for each layer, with each head's rank in its cell."""
        layers = 1 + max(each.layer for each in self.heads)
        heads = 1 + max(each.head for each in self.heads)
        across = min(34, (area.width() - 18) / heads)
        down = min(26, (area.height() * 0.66 - 14) / layers)
        grid = cut(area, 14 + down * layers, 6).adjusted(18, 14, 0, 0)
        for rank, each in enumerate(self.heads, 1):
            left, top = grid.left() + each.head * across, grid.top() + each.layer * down
            cell = QRectF(left, top, across - 1, down - 1)
            ground = colour_of(ink, each.effect, -limit, limit)
            ink.painter.fillRect(cell, ground)
            ink.mark(cell, self._spot(rank, each))
            if min(across - 6, down) < 11:
                continue
            if abs(each.effect) > 0.1 * limit:
                paint_number(ink, cell, str(rank), ground)
            else:
                ink.text(cell, str(rank), ink.theme.muted, 10, CENTRE)
            if each.head == 0:
                ink.caption(QRectF(area.left(), top, 14, down), str(each.layer + 1), RIGHT)
            if each.layer == 0:
                ink.caption(QRectF(left, top - 14, across, 13), str(each.head + 1), CENTRE)

    def _row(self, ink: Ink, band: QRectF, rank: int, each: Ranked, limit: float) -> None:
        ink.text(band, f"{rank}.  layer {each.layer + 1}, head {each.head + 1}", size=12)
        colour = ink.theme.orange if each.effect > 0 else ink.theme.blue
        ink.bar(band.adjusted(134, 0, -48, 0), abs(each.effect) / limit, colour)
        ink.caption(band, f"{100 * each.effect:+.2f}".replace("-", "−"), RIGHT)
        ink.mark(band, self._spot(rank, each))
