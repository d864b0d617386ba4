"""The exact answer, and each model's beside it."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QRectF

from engine.inference.model import Model
from engine.inference.verdict import Verdict
from engine.tasks.base import Question, Task
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot, cut

ROW_HEIGHT = 22


@dataclass
class VerdictScene:
    task: Task
    question: Question | None
    verdicts: dict[Model, Verdict]
    altered: set[Model]  # with heads switched off

    @property
    def truth(self) -> str:
        truth = self.question.truth if self.question else None
        return "" if truth is None else self.task.notation.describe(truth)

    @property
    def rows(self) -> int:
        return max(3, math.ceil(len(self.verdicts) / 2))

    def __call__(self, ink: Ink, area: QRectF) -> None:
        theme = ink.theme
        inside = ink.card(area).adjusted(0, -3, 0, 6)
        top = cut(inside, 28, 2)
        ink.text(top, "Truth", theme.muted, 12)
        if self.question and self.truth:
            ink.text(top.adjusted(52, 0, -20, 0), self.truth, size=16, bold=True)
            if self.truth != self.question.truth:
                ink.text(top, str(self.question.truth), theme.muted, 15, RIGHT, mono=True)
        else:
            ink.text(top.adjusted(52, 0, 0, 0), "not known for this input", theme.muted)
        if not self.verdicts:
            ink.text(inside, "No model yet. Train one in the Train tab.", theme.muted, 12, CENTRE)
        across = 1 if len(self.verdicts) <= self.rows else 2
        width = (inside.width() + 18) / across
        for index, (model, verdict) in enumerate(self.verdicts.items()):
            column, row = divmod(index, self.rows)
            band = QRectF(
                inside.left() + column * width,
                inside.top() + row * ROW_HEIGHT,
                width - 18,
                ROW_HEIGHT,
            )
            self._row(ink, band, model, verdict)

    def _row(self, ink: Ink, band: QRectF, model: Model, verdict: Verdict) -> None:
        theme, truth = ink.theme, self.question.truth if self.question else None
        name = model.run.name + "*" * (model in self.altered)
        tip = f"{model.run.name}, after {model.step:,} steps" + ", with heads off" * (
            model in self.altered
        )
        ink.mark(band, Spot(tip="\n".join([tip, *verdict.notes]), action=("model", model)))
        room = max(80, min(band.width() * 0.36, band.width() - 210, 200))
        ink.text(QRectF(band.left(), band.top(), room - 2, band.height()), name, theme.muted, 12)
        band = band.adjusted(room, 0, 0, 0)
        if verdict.prediction is None:
            return ink.text(band, "–  no answer", theme.muted, 12)
        right = verdict.prediction == truth
        sign, colour = (
            ("", theme.blue) if truth is None else ("✓", theme.good) if right else ("✗", theme.bad)
        )
        ink.text(band, sign, colour, 12)
        ink.text(
            QRectF(band.left() + 15, band.top(), 108, band.height()),
            self.task.notation.describe(verdict.prediction),
            size=12,
        )
        if model.step == 0:
            return ink.text(band, "untrained", theme.bad, 11, RIGHT)
        if band.width() >= 180:
            ink.bar(band.adjusted(124, 0, -38, 0), verdict.confidence, colour)
        ink.caption(band, f"{verdict.confidence:.0%}", RIGHT)
