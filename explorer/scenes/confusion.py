"""A confusion matrix: a row for each true label, shaded by its own shares."""

import math
from collections import Counter
from dataclasses import dataclass

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from engine.tasks.base import Task
from explorer.scenes.heat import paint_number
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot
from explorer.scenes.layout import cut

_MOST_LABELS = 12
_DARKEST = 150  # of the scale's 256 colours
_DIGIT_WIDTH = 6.5


@dataclass
class ConfusionScene:
    task: Task
    name: str
    counts: Counter[tuple[str, str]]  # by true label and prediction
    chosen: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        self.row_totals = Counter[str]()
        for (truth, _), count in self.counts.items():
            self.row_totals[truth] += count
        counted = sorted({label for pair in self.counts for label in pair})
        self.all_labels = list(dict.fromkeys([*self.task.labels, *counted]))
        by_frequency = sorted(self.all_labels, key=lambda label: -self.row_totals[label])
        commonest = by_frequency[:_MOST_LABELS]
        self.labels = [label for label in self.all_labels if label in commonest]

    def _name(self, label: str) -> str:
        if self.task.labels and label not in self.task.labels:  # such as that for no answer
            return label
        words = self.task.notation.describe(label)
        if words == label or self.task.objective.per_token:
            return words
        return f"{words}  {label}"

    def __call__(self, ink: Ink, area: QRectF) -> None:
        ink.panel("confusion", area, self._paint)

    def _paint(self, ink: Ink, card: QRectF) -> None:
        labels = self.labels
        hint = f"{self.name}; rows are true"
        if len(labels) < len(self.all_labels):
            hint += f"; the {len(labels)} commonest"
        area = ink.card(card, "Confusion", hint)
        headings = cut(area, 15)
        longest_name = max(ink.width_of(self._name(label), 11) for label in labels)
        margin = min(area.width() * 0.35, longest_name + 8)
        width = (area.width() - margin) / len(labels)
        height = min(34, area.height() / len(labels))
        lefts = [area.left() + margin + column * width for column in range(len(labels))]

        for left, prediction in zip(lefts, labels, strict=True):
            heading = QRectF(left, headings.top(), width, headings.height())
            ink.caption(heading, self.task.notation.symbol(prediction), CENTRE)
        for row, truth in enumerate(labels):
            top = area.top() + row * height
            ink.caption(QRectF(area.left(), top, margin - 6, height), self._name(truth), RIGHT)
            for left, prediction in zip(lefts, labels, strict=True):
                self._cell(ink, QRectF(left, top, width - 1, height - 1), truth, prediction)

    def _cell(self, ink: Ink, cell: QRectF, truth: str, prediction: str) -> None:
        theme = ink.theme
        count = self.counts[truth, prediction]
        share = min(max(count / max(1, self.row_totals[truth]), 0), 1)
        shade = int(_DARKEST * math.sqrt(share))  # the root lets rare mistakes show
        ground = QColor(int(theme.sequential[shade]))
        ink.painter.fillRect(cell, ground)
        if count and cell.height() >= 9:
            text = str(count)
            if len(text) * _DIGIT_WIDTH > cell.width() + 1 and count >= 1000:
                text = f"{count / 1000:.0f}k"
            paint_number(ink, cell, text, ground)
        if (truth, prediction) == self.chosen:
            ink.box(cell, None, theme.orange, radius=1, width=2)
        tip = f"true {self._name(truth)}, predicted {self._name(prediction)}: {count:,}"
        ink.mark(cell, Spot(tip=tip, action=("cell", truth, prediction)))
