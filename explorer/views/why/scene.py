"""The Why tab's picture: a sentence, the culprit, where a change flows, and the heads."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from engine.analysis.ablation import HeadRanking
from engine.analysis.explanation import Explanation
from engine.analysis.patching import Flow
from engine.inference.edits import summary
from engine.models.encoder import Capability
from explorer.draw.focus import Focus
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import (
    HELP_ROOM,
    PAD,
    WRAPPED,
    Painter,
    Panel,
    Scene,
)
from explorer.draw.tree import TreePicture
from explorer.draw.tree_layout import REWRITTEN, Shape
from explorer.state.titles import short_name
from explorer.views.why.flow import TITLE, FlowPanel, FlowPicture
from explorer.views.why.heads import ranking_on_input, ranking_over_data

FINDING_PANEL = Panel(
    "finding",
    "Whether the model is right. If it is wrong, Treelens looks for the smallest part that can be "
    "written another way, with the same meaning, so that the model gets it right.",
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
    "The model is run on your input and again with one word changed, and then one vector at a "
    "time is copied from the second run into the first. A strong colour means that this vector "
    "alone carries the change to the answer (counters are how some transformers keep track of "
    "position), and it can pass 100%. Click a word to change that one.",
    tells_answer=True,
    is_main=True,
)
RANKING_PANEL = Panel(
    "ranking",
    "A head is one of the ways in which a transformer looks at its input; each is switched off in "
    "turn, and the model is run again. Blue means that the figure falls without it, and orange "
    "that it rises. Click one to see where it looks.",
    tells_answer=True,
)

_HEADS_WIDTH = 268


def _answer(explanation: Explanation) -> str:
    trace = explanation.trace
    answer = explanation.answer.replace(trace.model.name, short_name(trace.model), 1)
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
        panels.append((FLOW_PANEL, 0, partial(self._flow, number=0)))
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
            owner = f"in {short_name(explanation.trace.model)}"
            painter.panel(FLOW_PANEL, half, partial(self._flow, number=number, owner=owner))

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
        outcome = (
            f"Rewrite the red part, and the model is right and {mend.verdict.confidence:.0%} sure."
        )
        if shape.is_rewriting:
            outcome += f" {REWRITTEN}"
        below = painter.height_of(outcome, area.width(), 11) + 2
        with painter.mapping_hotspots(mend.side, np.arange(len(shape.tree))):
            tree.paint(painter, cut(area, area.height() - below, 2))
        painter.paragraph(area, outcome, theme.muted, 11)

    def _flow(self, painter: Painter, card: QRectF, number: int, owner: str = "") -> None:
        if not self.picture.flows:
            reason = "No word of this input can be changed for another."
            for model in (explanation.trace.model for explanation in self.picture.explanations):
                if Capability.PATCHING not in model.offers:
                    reason = f"{model.name} does not let its vectors be replaced one by one."
            return painter.note(painter.card(card, TITLE, owner), reason)
        picture = self.picture.flows[number]
        highlight = self.focus.highlight_in(picture.side)
        FlowPanel(picture, self.focus.camera, highlight, owner).paint(painter, card)
