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
from engine.models.encoder import Offer
from explorer.scenes import ranking
from explorer.scenes.flow import FlowPanel, FlowPicture
from explorer.scenes.focus import Focus
from explorer.scenes.ink import HELP_ROOM, PAD, WRAPPED, Ink, Scene
from explorer.scenes.layout import GAP, columns, cut
from explorer.scenes.tree import Shape, TreePicture

_HEADS_WIDTH = 268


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
            for (row, position), effect in np.ndenumerate(flow.effects):
                if not np.isnan(effect):
                    place = flow.rows[row].name, position + 1, picture.side.tokens[position]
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

    def __call__(self, ink: Ink, area: QRectF) -> None:
        area = QRectF(area)
        explanations = self.picture.explanations
        if len(explanations) == 2:
            return self._two_models(ink, area)
        (explanation,) = explanations
        band = cut(area, self._finding_height(ink, area, explanation), GAP)
        ink.panel("finding", band, partial(self._finding, explanation=explanation))

        panels: list[tuple[str, float, Scene]] = []  # each with its topic and width
        if self.picture.mend:
            share = 0.3 if explanation.heads else 0.45
            panels.append(("culprit", area.width() * share, self._culprit))
        panels.append(("flow", 0, partial(self._flow, number=0, title="Where a change flows")))
        if self.picture.ranking:
            panels.append(("ranking", _HEADS_WIDTH, ranking.over_data(self.picture.ranking).paint))
        elif explanation.heads:
            panels.append(("ranking", _HEADS_WIDTH, ranking.on_input(explanation).paint))
        cards = columns(area, *(width for _, width, _ in panels))
        for card, (topic, _, paint) in zip(cards, panels, strict=True):
            ink.panel(topic, card, paint)

    def _two_models(self, ink: Ink, area: QRectF) -> None:
        explanations = self.picture.explanations
        halves = columns(area, (area.width() - GAP) / 2, 0)
        height = max(self._finding_height(ink, halves[0], each) for each in explanations)
        for number, (half, explanation) in enumerate(zip(halves, explanations, strict=True)):
            finding = partial(self._finding, explanation=explanation)
            ink.panel("finding", cut(half, height, GAP), finding)
            title = f"Where a change flows in {explanation.trace.model.name}"
            ink.panel("flow", half, partial(self._flow, number=number, title=title))

    def _finding_height(self, ink: Ink, area: QRectF, explanation: Explanation) -> float:
        width = area.width() - 2 * PAD - HELP_ROOM
        sentence = ink.height_of(explanation.sentence, width, 15, bold=True)
        return 23 + ink.height_of(self.picture.answers[explanation], width) + min(sentence, 58)

    def _finding(self, ink: Ink, card: QRectF, explanation: Explanation) -> None:
        theme = ink.theme
        area = ink.card(card).adjusted(0, 0, -HELP_ROOM, 0)
        is_mistake = explanation.is_mistake
        colour = theme.text
        if explanation.trace.verdict.truth is not None:
            colour = theme.bad if is_mistake else theme.good
        ink.paragraph(area, self.picture.answers[explanation], colour, gap=4)
        colour = theme.text if is_mistake else theme.muted
        ink.text(area.adjusted(0, 0, 0, 4), explanation.sentence, colour, 15, WRAPPED, is_mistake)

    def _culprit(self, ink: Ink, card: QRectF) -> None:
        mend, shape = self.picture.mend, self.picture.culprit_shape
        assert mend and shape
        theme = ink.theme
        fields = shape.side.model.task.fields
        hint = f"in {fields[mend.side]}" if len(fields) == 2 else ""
        area = ink.card(card, "The culprit", hint, spare=90)
        ink.zoom_buttons(card)
        culprit = range(shape.tree.first[mend.node], mend.node + 1)

        def tint(node: int) -> QColor:
            return QColor(theme.bad if node in culprit else theme.faint)

        tree = TreePicture(
            shape,
            made=np.ones(len(shape.tree), bool),
            decorate=None,
            camera=self.focus.camera,
            lit=self.focus.lit_node if self.focus.lit_side == mend.side else None,
            tint=tint,
            wrong=frozenset(culprit),
            flagged=mend.node,
            flag_tip=f"The answer is right if this is written {mend.becomes}",
        )
        with ink.standing_for(mend.side, np.arange(len(shape.tree))):
            tree.paint(ink, cut(area, area.height() - 18, 2))
        ink.caption(area, f"Rewritten, it is right, and {mend.verdict.confidence:.0%} sure.")

    def _flow(self, ink: Ink, card: QRectF, number: int, title: str) -> None:
        if not self.picture.flows:
            reason = "No change of one word was found."
            for model in (explanation.trace.model for explanation in self.picture.explanations):
                if Offer.PATCHING not in model.offers:
                    reason = f"{model.name} is called as a whole, so no state in it can be patched."
            return ink.note(ink.card(card, title), reason)
        picture = self.picture.flows[number]
        lit = self.focus.lit_in(picture.side)
        FlowPanel(picture, title, self.focus.camera, lit).paint(ink, card)
