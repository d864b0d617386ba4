"""The exact answer, and each model's beside it."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QRectF

from engine.inference.model import Model
from engine.inference.verdict import Verdict
from engine.metrics import number_text
from engine.tasks.base import Question, Task
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, HELP_ROOM, RIGHT, Hotspot, Painter, Panel

VERDICT_PANEL = Panel(
    "verdict",
    "The top line is the true answer, where there is one; no model ever sees it. Below it is "
    "each model's own answer, with how sure the model is. Click a model to look inside it.",
    tells_answer=True,
)

_ROW_HEIGHT = 22
_TIGHT_ROW_HEIGHT = 16.5
_USUAL_ROWS = 5  # as the bundled logic models fill; fewer keep that height, so that nothing jumps
_COLUMN_GAP = 18


@dataclass
class VerdictScene:
    task: Task
    question: Question | None
    verdicts: dict[Model, Verdict | None]  # None while it is on its way
    altered: set[Model]  # with heads switched off
    chosen: Model | None = None

    @property
    def _true_label(self) -> str | None:
        """A pretrained model has other labels, so a typed one is a truth only to the rest."""
        truths = [self.question.truth] if self.question else []
        truths += [verdict.truth for verdict in self.verdicts.values() if verdict]
        return next((truth for truth in truths if truth is not None), None)

    @property
    def truth(self) -> str:
        notation = self.task.notation
        brief = notation.badge if self.task.objective.writes else notation.describe
        return "" if self._true_label is None else brief(self._true_label)

    @property
    def rows(self) -> int:
        return max(3, math.ceil(len(self.verdicts) / 2))

    @property
    def columns(self) -> int:
        return 1 if len(self.verdicts) <= self.rows else 2

    @property
    def row_height(self) -> float:
        return _ROW_HEIGHT if self.rows == 3 else _TIGHT_ROW_HEIGHT

    @property
    def height(self) -> float:
        return 42 + max(self.rows, _USUAL_ROWS) * _TIGHT_ROW_HEIGHT

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(VERDICT_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        inside = painter.card(card).adjusted(0, -3, 0, 6)
        self._truth(painter, cut(inside, 28, 2).adjusted(0, 0, -HELP_ROOM - 4, 0))
        if not self.verdicts:
            advice = "No model yet. Train one in the Train tab."
            painter.text(inside, advice, painter.theme.muted, 12, CENTRE)
        has_room_for_one = inside.height() >= len(self.verdicts) * _ROW_HEIGHT  # as on a slide
        rows, height = (
            (len(self.verdicts), _ROW_HEIGHT) if has_room_for_one else (self.rows, self.row_height)
        )
        pitch = (inside.width() + _COLUMN_GAP) / (1 if has_room_for_one else self.columns)
        for index, (model, verdict) in enumerate(self.verdicts.items()):
            column, row = divmod(index, rows)
            left = inside.left() + column * pitch
            top = inside.top() + row * height
            band = QRectF(left, top, pitch - _COLUMN_GAP, height)
            self._row(painter, band, model, verdict)

    def _truth(self, painter: Painter, band: QRectF) -> None:
        muted = painter.theme.muted
        painter.text(band, "Truth", muted, 12)
        if not self.truth:
            why = "not known for this input"
            if self.question and self.question.choices:
                why = "depends on the notation" + ("; choose below" if painter.on_screen else "")
            return painter.text(band.adjusted(52, 0, 0, 0), why, muted)
        painter.text(band.adjusted(52, 0, -20, 0), self.truth, size=16, bold=True)
        if self.truth != self._true_label and not self.task.objective.writes:
            painter.text(band, str(self._true_label), muted, 15, RIGHT, mono=True)

    def _row(self, painter: Painter, band: QRectF, model: Model, verdict: Verdict | None) -> None:
        theme = painter.theme
        name = model.name
        tip = f"{model.name}, {model.provenance}"
        if model in self.altered:
            name += "*"
            tip += ", with parts off or changed"
        notes = verdict.notes if verdict else ()
        painter.add_hotspot(
            band, Hotspot(tip="\n".join([tip, model.description, *notes]), action=("model", model))
        )
        colour = theme.muted
        if model is self.chosen:
            painter.box(band.adjusted(-6, 0, 6, 0), theme.blue_wash, radius=5)
            colour = theme.text
        name_width = max(90, min(band.width() * 0.36, band.width() - 210, 200))
        painter.text(
            QRectF(band.left(), band.top(), name_width - 2, band.height()), name, colour, 12
        )
        self._answer(painter, band.adjusted(name_width, 0, 0, 0), model, verdict)

    def _answer(
        self, painter: Painter, band: QRectF, model: Model, verdict: Verdict | None
    ) -> None:
        theme = painter.theme
        if verdict is None:
            return painter.text(band, "…", theme.muted, 12)
        if verdict.prediction is None:
            return painter.text(band, "–  no answer", theme.muted, 12)
        if verdict.value is not None:
            return painter.text(band.adjusted(15, 0, 0, 0), number_text(verdict.value), size=12)
        colour = theme.blue
        if verdict.prediction == verdict.truth:
            colour = theme.good
            painter.text(band, "✓", colour, 12)
        elif verdict.truth is not None:
            colour = theme.bad
            painter.text(band, "✗", colour, 12)
        if model.objective.writes:  # an output needs all the room
            output = model.describe_briefly(verdict.prediction) or "(nothing)"
            return painter.text(band.adjusted(15, 0, 0, 0), output, size=12)
        words = model.describe(verdict.prediction)
        painter.text(QRectF(band.left() + 15, band.top(), 108, band.height()), words, size=12)
        if model.step == 0:
            return painter.text(band, "untrained", theme.bad, 11, RIGHT)
        if band.width() >= 176:
            painter.bar(band.adjusted(124, 0, -38, 0), verdict.confidence, colour)
        painter.caption(band, f"{verdict.confidence:.0%}", RIGHT)
