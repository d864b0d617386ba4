"""A confusion matrix: a row for each true label, shaded by its own shares."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor

from engine.runs.measures import number_text
from engine.tasks.base import Task
from explorer.draw.heat import paint_number
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Ink, Panel, Spot

CONFUSION_PANEL = Panel(
    "confusion",
    "Each row is a true answer, and each column what the model said. Counts off the diagonal "
    "are mistakes; click a cell to list some. For numbers, each dot is one example.",
)

_MOST_LABELS = 12
_DARKEST = 150  # of the scale's 256 colours
_DIGIT_WIDTH = 6.5

_MOST_DOTS = 1500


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
        ink.panel(CONFUSION_PANEL, area, self._paint)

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


@dataclass
class ScatterScene:
    name: str
    pairs: Sequence[tuple[float, float]]  # a true number, and the predicted one

    def __post_init__(self) -> None:
        self.low = min(map(min, self.pairs), default=0)
        self.high = max(map(max, self.pairs), default=0)
        self.dots = self.pairs[:: len(self.pairs) // _MOST_DOTS + 1]

    def __call__(self, ink: Ink, area: QRectF) -> None:
        ink.panel(CONFUSION_PANEL, area, self._paint)

    def _paint(self, ink: Ink, card: QRectF) -> None:
        area = ink.card(card, "Answers", f"{self.name}; dashes: exactly right")
        if not self.pairs:
            return ink.note(area, "Only this run's totals are stored.")
        low, high = number_text(self.low), number_text(self.high)
        margin = max(ink.width_of(text, 11) for text in (low, high, "said")) + 8
        plot = cut(area, area.height() - 16, 2).adjusted(margin, 4, -4, 0)
        for text, y in ((high, plot.top()), ("said", plot.center().y()), (low, plot.bottom() - 5)):
            ink.caption(QRectF(area.left(), y - 7, margin - 6, 14), text, RIGHT)
        below = area.adjusted(margin, 0, -4, 0)
        ink.caption(below, low)
        ink.caption(below, "true", CENTRE)
        ink.caption(below, high, RIGHT)
        ink.box(plot, None, ink.theme.line, radius=0)
        ink.pen(ink.theme.muted, dashed=True)
        ink.painter.drawLine(QLineF(plot.bottomLeft(), plot.topRight()))
        span = (self.high - self.low) or 1
        with ink.within(opacity=0.5):
            for true, predicted in self.dots:
                right, up = (true - self.low) / span, (predicted - self.low) / span
                at = plot.bottomLeft() + QPointF(right * plot.width(), -up * plot.height())
                ink.box(QRectF(at.x() - 2, at.y() - 2, 4, 4), ink.theme.blue, radius=2)
