"""The Why tab's picture: a sentence, the culprit, where a change flows, and the heads."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from engine.analysis.ablation import NEGLIGIBLE, HeadRanking
from engine.analysis.explanation import Explanation
from engine.analysis.patching import Flow
from engine.inference.edits import summary
from engine.metrics import number_text
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.heat import colour_of, paint_number
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import (
    CENTRE,
    HELP_ROOM,
    PAD,
    RIGHT,
    WRAPPED,
    Hotspot,
    Painter,
    Panel,
    Scene,
)
from explorer.draw.tree import Shape, TreePicture
from explorer.views.why.flow import FlowPanel, FlowPicture

_ROW = 18
_MIN_LIMIT = 0.01  # of the colour scale, or rounding alone would look like a finding

FINDING_PANEL = Panel(
    "finding",
    "Whether the model is right. If it is wrong, Treelens looks for the smallest way to write "
    "the same meaning that the model gets right.",
    tells_answer=True,
)
CULPRIT_PANEL = Panel(
    "culprit",
    "The red part is the one that the mistake depends on. Written another way, with the same "
    "meaning, it gets the right answer.",
    tells_answer=True,
)
FLOW_PANEL = Panel(
    "flow",
    "One word is changed, and then one vector at a time is copied from the changed run into "
    "the first. A strong colour means that this vector alone carries the change to the "
    "answer. Click a word to change that one.",
    tells_answer=True,
    is_main=True,
)
RANKING_PANEL = Panel(
    "ranking",
    "Each head is switched off in turn, and the model is run again. The heads whose loss "
    "moves the answer most come first. Click one to see its attention.",
    tells_answer=True,
)

_HEADS_WIDTH = 268


class Ranked(NamedTuple):
    layer: int
    head: int
    effect: float
    side: int | None = None  # to open it on


def ranking_on_input(explanation: Explanation) -> "RankingPanel":
    target = explanation.target_text
    heads = [Ranked(*head) for head in explanation.heads]
    about = f"Ranked by the points that {target} gains or loses without each"
    if abs(explanation.heads[0].effect) < NEGLIGIBLE:
        about = f"No head matters here by itself: without any one, {target} is as likely"
        heads = []
    return RankingPanel(heads, "on this input", about)


def ranking_over_data(ranking: HeadRanking) -> "RankingPanel":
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
        tip += f"\nRank {rank} of {len(self.heads)}. A click opens it."
        return Hotspot(tip=tip, action=("head", each.layer, each.head, each.side))

    def _grid(self, painter: Painter, area: QRectF, limit: float) -> None:
        """Off the top of `area`: a row for each layer, with each head's rank in its cell."""
        layers = 1 + max(each.layer for each in self.heads)
        heads = 1 + max(each.head for each in self.heads)
        across = min(34, (area.width() - 18) / heads)
        down = min(26, (area.height() * 0.66 - 14) / layers)
        grid = cut(area, 14 + down * layers, 6).adjusted(18, 14, 0, 0)
        for rank, each in enumerate(self.heads, 1):
            left, top = grid.left() + each.head * across, grid.top() + each.layer * down
            cell = QRectF(left, top, across - 1, down - 1)
            ground = colour_of(painter, each.effect, -limit, limit)
            painter.qt.fillRect(cell, ground)
            painter.add_hotspot(cell, self._hotspot(rank, each))
            self._number_axes(painter, area, cell, each)
            if min(across - 6, down) < 11 or (len(self.heads) > 99 and rank > 9):  # too crowded
                continue
            if abs(each.effect) > 0.1 * limit:
                paint_number(painter, cell, str(rank), ground)
            else:
                painter.text(cell, str(rank), painter.theme.muted, 10, CENTRE)

    def _number_axes(self, painter: Painter, area: QRectF, cell: QRectF, each: Ranked) -> None:
        """Number a cell's row or column, if it is at the edge. In a dense grid, only some."""
        if each.head == 0 and (each.layer + 1) % int(1 + 9.9 // cell.height()) == 0:
            band = QRectF(area.left(), cell.top(), 14, cell.height() + 1)
            painter.caption(band, str(each.layer + 1), RIGHT)
        if each.layer == 0 and (each.head + 1) % int(1 + 14 // cell.width()) == 0:
            band = QRectF(cell.left() - 6, cell.top() - 14, cell.width() + 13, 13)
            painter.caption(band, str(each.head + 1), CENTRE)

    def _row(self, painter: Painter, band: QRectF, rank: int, each: Ranked, limit: float) -> None:
        painter.text(band, f"{rank}.  layer {each.layer + 1}, head {each.head + 1}", size=12)
        colour = painter.theme.orange if each.effect > 0 else painter.theme.blue
        painter.bar(band.adjusted(134, 0, -48, 0), abs(each.effect) / limit, colour)
        painter.caption(band, f"{self.scale * each.effect:+.2f}".replace("-", "−"), RIGHT)
        painter.add_hotspot(band, self._hotspot(rank, each))


def _answer(explanation: Explanation) -> str:
    trace = explanation.trace
    answer = explanation.answer
    if trace.verdict.truth is not None:
        answer = f"{'✗' if explanation.is_mistake else '✓'}  {answer}"
    return f"{answer} It has {summary(trace.edits)}." if trace.edits else answer


class WhyPicture:
    """The explanation of one model's answer, or of two models' with the same word changed."""

    def __init__(self, explanations: list[Explanation], flows: list[Flow]) -> None:
        self.explanations = explanations
        self.answers = {explanation: _answer(explanation) for explanation in explanations}
        self.flows = [FlowPicture(flow) for flow in flows]
        self.mend = explanations[0].diagnosis.mend
        self.culprit_shape = None
        if self.mend:
            self.culprit_shape = Shape(explanations[0].trace.sides[self.mend.side], typed=True)
        self.ranking: HeadRanking | None = None  # over a data set

    def table(self) -> list[list[object]]:
        rows: list[list[object]] = [["model", "measure", "layer", "place", "token", "effect"]]
        for picture in self.flows:
            flow = picture.flow
            name = picture.side.model.name
            shown = picture.symbols if picture.side.pieces else picture.side.tokens
            for (row, position), effect in np.ndenumerate(flow.effects):
                if not np.isnan(effect):
                    place = flow.rows[row].name, position + 1, shown[position]
                    rows.append([name, "log-odds, with a state patched", *place, effect])
        for explanation in self.explanations:
            name = explanation.trace.model.name
            for layer, head, effect, _ in explanation.heads:
                rows.append([name, "probability, with a head off", layer + 1, head + 1, "", effect])
        if self.ranking:
            name = self.explanations[0].trace.model.name
            for layer, head, score in self.ranking.heads:
                measure = f"{self.ranking.measure}, with a head off"
                rows.append([name, measure, layer + 1, head + 1, "", score - self.ranking.unedited])
        return rows


@dataclass
class WhyScene:
    picture: WhyPicture
    focus: Focus

    def __call__(self, painter: Painter, area: QRectF) -> None:
        area = QRectF(area)
        explanations = self.picture.explanations
        if len(explanations) == 2:
            return self._two_models(painter, area)
        (explanation,) = explanations
        band = cut(area, self._finding_height(painter, area, explanation), GAP)
        painter.panel(FINDING_PANEL, band, partial(self._finding, explanation=explanation))

        panels: list[tuple[Panel, float, Scene]] = []  # each with its width
        if self.picture.mend:
            share = 0.3 if explanation.heads else 0.45
            panels.append((CULPRIT_PANEL, area.width() * share, self._culprit))
        panels.append((FLOW_PANEL, 0, partial(self._flow, number=0, title="Where a change flows")))
        if self.picture.ranking:
            panels.append(
                (RANKING_PANEL, _HEADS_WIDTH, ranking_over_data(self.picture.ranking).paint)
            )
        elif explanation.heads:
            panels.append((RANKING_PANEL, _HEADS_WIDTH, ranking_on_input(explanation).paint))
        cards = columns(area, *(width for _, width, _ in panels))
        for card, (panel, _, paint) in zip(cards, panels, strict=True):
            painter.panel(panel, card, paint)

    def _two_models(self, painter: Painter, area: QRectF) -> None:
        explanations = self.picture.explanations
        halves = columns(area, (area.width() - GAP) / 2, 0)
        height = max(self._finding_height(painter, halves[0], each) for each in explanations)
        for number, (half, explanation) in enumerate(zip(halves, explanations, strict=True)):
            finding = partial(self._finding, explanation=explanation)
            painter.panel(FINDING_PANEL, cut(half, height, GAP), finding)
            title = f"Where a change flows in {explanation.trace.model.name}"
            painter.panel(FLOW_PANEL, half, partial(self._flow, number=number, title=title))

    def _finding_height(self, painter: Painter, area: QRectF, explanation: Explanation) -> float:
        width = area.width() - 2 * PAD - HELP_ROOM
        sentence = painter.height_of(explanation.sentence, width, 15, bold=True)
        return 23 + painter.height_of(self.picture.answers[explanation], width) + min(sentence, 58)

    def _finding(self, painter: Painter, card: QRectF, explanation: Explanation) -> None:
        theme = painter.theme
        area = painter.card(card).adjusted(0, 0, -HELP_ROOM, 0)
        is_mistake = explanation.is_mistake
        colour = theme.text
        if explanation.trace.verdict.truth is not None:
            colour = theme.bad if is_mistake else theme.good
        painter.paragraph(area, self.picture.answers[explanation], colour, gap=4)
        colour = theme.text if is_mistake else theme.muted
        painter.text(
            area.adjusted(0, 0, 0, 4), explanation.sentence, colour, 15, WRAPPED, is_mistake
        )

    def _culprit(self, painter: Painter, card: QRectF) -> None:
        mend, shape = self.picture.mend, self.picture.culprit_shape
        assert mend and shape
        theme = painter.theme
        fields = shape.side.model.task.fields
        hint = f"in {fields[mend.side]}" if len(fields) == 2 else ""
        area = painter.card(card, "The culprit", hint, spare=90)
        painter.zoom_buttons(card)
        culprit = range(shape.tree.first[mend.node], mend.node + 1)

        def tint(node: int) -> QColor:
            return QColor(theme.bad if node in culprit else theme.faint)

        tree = TreePicture(
            shape,
            made=np.ones(len(shape.tree), bool),
            decorate=None,
            camera=self.focus.camera,
            highlight=self.focus.highlight_node if self.focus.highlight_side == mend.side else None,
            tint=tint,
            wrong=frozenset(culprit),
            flagged=mend.node,
            flag_tip=f"The answer is right if this is written {mend.becomes}",
        )
        with painter.mapping_hotspots(mend.side, np.arange(len(shape.tree))):
            tree.paint(painter, cut(area, area.height() - 18, 2))
        painter.caption(area, f"Rewritten, it is right, and {mend.verdict.confidence:.0%} sure.")

    def _flow(self, painter: Painter, card: QRectF, number: int, title: str) -> None:
        if not self.picture.flows:
            reason = "No change of one word was found."
            for model in (explanation.trace.model for explanation in self.picture.explanations):
                if Capability.PATCHING not in model.offers:
                    reason = f"{model.name} is called as a whole, so no state in it can be patched."
            return painter.note(painter.card(card, title), reason)
        picture = self.picture.flows[number]
        highlight = self.focus.highlight_in(picture.side)
        FlowPanel(picture, title, self.focus.camera, highlight).paint(painter, card)
