"""Predictions against the truth: a confusion matrix for labels, a scatter plot for numbers,
and for sequences the accuracy by their length.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor

from engine.metrics import number_text
from engine.tasks.base import Task
from explorer.draw.heat import paint_number
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel

CONFUSION_PANEL = Panel(
    "confusion",
    "Each row is a true answer, and each column what the model said. Counts off the diagonal "
    "are mistakes; click a cell to list some. For numbers, each dot is one example; for "
    "sequences, each bar is the share of the outputs of one length that are exactly right.",
)

_MAX_LABELS = 12
_DARKEST = 150  # of the scale's 256 colours
_DIGIT_WIDTH = 6.5

_MAX_DOTS = 1500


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
        commonest = by_frequency[:_MAX_LABELS]
        self.labels = [label for label in self.all_labels if label in commonest]

    def _name(self, label: str) -> str:
        if self.task.labels and label not in self.task.labels:  # such as that for no answer
            return label
        words = self.task.notation.describe(label)
        if words == label or not self.task.has("examples"):
            return words
        return f"{words}  {label}"

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(CONFUSION_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        labels = self.labels
        hint = f"rows: the truth;  columns: {self.name}"
        if len(labels) < len(self.all_labels):
            hint += f"; the {len(labels)} commonest"
        area = painter.card(card, "Confusion", hint)
        headings = cut(area, 15)
        longest_name = max(painter.width_of(self._name(label), 11) for label in labels)
        margin = min(area.width() * 0.35, longest_name + 8)
        width = (area.width() - margin) / len(labels)
        height = min(34, area.height() / len(labels))
        lefts = [area.left() + margin + column * width for column in range(len(labels))]

        for left, prediction in zip(lefts, labels, strict=True):
            heading = QRectF(left, headings.top(), width, headings.height())
            painter.caption(heading, self.task.notation.symbol(prediction), CENTRE)
        for row, truth in enumerate(labels):
            top = area.top() + row * height
            painter.caption(QRectF(area.left(), top, margin - 6, height), self._name(truth), RIGHT)
            for left, prediction in zip(lefts, labels, strict=True):
                self._cell(painter, QRectF(left, top, width - 1, height - 1), truth, prediction)

    def _cell(self, painter: Painter, cell: QRectF, truth: str, prediction: str) -> None:
        theme = painter.theme
        count = self.counts[truth, prediction]
        share = min(max(count / max(1, self.row_totals[truth]), 0), 1)
        shade = int(_DARKEST * math.sqrt(share))  # the root lets rare mistakes show
        ground = QColor(int(theme.sequential[shade]))
        painter.qt.fillRect(cell, ground)
        if count and cell.height() >= 9:
            text = str(count)
            if len(text) * _DIGIT_WIDTH > cell.width() + 1 and count >= 1000:
                text = f"{count / 1000:.0f}k"
            paint_number(painter, cell, text, ground)
        if (truth, prediction) == self.chosen:
            painter.box(cell, None, theme.orange, radius=1, width=2)
        tip = (
            f"The truth is “{self._name(truth)}”, and it said “{self._name(prediction)}”: {count:,}"
        )
        painter.add_hotspot(cell, Hotspot(tip=tip, action=("cell", truth, prediction)))


@dataclass
class LengthsScene:
    name: str
    counts: dict[int, tuple[int, int]]  # by the true output's length: those that are right, and all

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(CONFUSION_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        theme = painter.theme
        area = painter.card(card, "Accuracy by output length", self.name)
        if not self.counts:
            return painter.note(area, "No example was kept for a test.")
        plot = cut(area, area.height() - 16, 2).adjusted(38, 6, 0, 0)
        for text, y in (("100%", plot.top()), ("0", plot.bottom() - 5)):
            painter.caption(QRectF(area.left(), y - 7, 33, 14), text, RIGHT)
        low, high = min(self.counts), max(self.counts)
        below = area.adjusted(38, 0, 0, 0)
        painter.caption(below, str(low))
        painter.caption(below, "words in the true output", CENTRE)
        painter.caption(below, str(high), RIGHT)
        width = plot.width() / (high - low + 1)
        for length, (right, total) in self.counts.items():
            bar = QRectF(
                plot.left() + (length - low) * width, plot.top(), width * 0.8, plot.height()
            )
            painter.box(bar, theme.well, radius=0)
            painter.box(bar.adjusted(0, bar.height() - 1, 0, 0), theme.muted, radius=0)
            filled = bar.adjusted(0, bar.height() * (1 - right / total), 0, 0)
            painter.box(filled, theme.blue, radius=0)
            painter.add_hotspot(bar, Hotspot(tip=f"length {length}: {right:,} of {total:,} right"))


@dataclass
class ScatterScene:
    name: str
    pairs: Sequence[tuple[float, float]]  # a true number, and the predicted one

    def __post_init__(self) -> None:
        self.low = min(map(min, self.pairs), default=0)
        self.high = max(map(max, self.pairs), default=0)
        self.dots = self.pairs[:: len(self.pairs) // _MAX_DOTS + 1]

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(CONFUSION_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        area = painter.card(card, "Answers", f"{self.name}; dashes: exactly right")
        low, high = number_text(self.low), number_text(self.high)
        margin = max(painter.width_of(text, 11) for text in (low, high, "said")) + 8
        plot = cut(area, area.height() - 16, 2).adjusted(margin, 4, -4, 0)
        for text, y in ((high, plot.top()), ("said", plot.center().y()), (low, plot.bottom() - 5)):
            painter.caption(QRectF(area.left(), y - 7, margin - 6, 14), text, RIGHT)
        below = area.adjusted(margin, 0, -4, 0)
        painter.caption(below, low)
        painter.caption(below, "true", CENTRE)
        painter.caption(below, high, RIGHT)
        painter.box(plot, None, painter.theme.line, radius=0)
        painter.pen(painter.theme.muted, dashed=True)
        painter.qt.drawLine(QLineF(plot.bottomLeft(), plot.topRight()))
        span = (self.high - self.low) or 1
        with painter.within(opacity=0.5):
            for true, predicted in self.dots:
                right, up = (true - self.low) / span, (predicted - self.low) / span
                at = plot.bottomLeft() + QPointF(right * plot.width(), -up * plot.height())
                painter.box(QRectF(at.x() - 2, at.y() - 2, 4, 4), painter.theme.blue, radius=2)
