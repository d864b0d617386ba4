"""A confusion matrix: a row for each true label, shaded by its own shares."""

from collections import Counter
from dataclasses import dataclass

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from engine.tasks.base import Task
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot, cut

_MOST_LABELS = 12


@dataclass
class ConfusionScene:
    task: Task
    name: str
    counts: Counter[tuple[str, str]]
    chosen: tuple[str, str] | None = None

    def __call__(self, ink: Ink, card: QRectF) -> None:
        theme, totals = ink.theme, Counter[str]()
        for (truth, _), count in self.counts.items():
            totals[truth] += count
        seen = dict.fromkeys(
            [*self.task.labels, *sorted({label for pair in self.counts for label in pair})]
        )
        common = sorted(seen, key=lambda label: -totals[label])[:_MOST_LABELS]
        labels = [label for label in seen if label in common]
        part = f"; the {len(labels)} commonest" * (len(seen) > len(labels))
        area = ink.card(card, "Confusion", f"{self.name}; rows are true{part}")
        names = {label: self.task.notation.describe(label) for label in labels}
        names = {
            k: v if v == k or self.task.objective.per_token else f"{v}  {k}"
            for k, v in names.items()
        }
        margin = min(
            area.width() * 0.35, max(ink.width_of(name, 11) for name in names.values()) + 8
        )
        top = cut(area, 15)
        width, height = (area.width() - margin) / len(labels), min(34, area.height() / len(labels))
        for row, truth in enumerate(labels):
            ink.caption(
                QRectF(area.left(), area.top() + row * height, margin - 6, height),
                names[truth],
                RIGHT,
            )
            ink.caption(
                QRectF(area.left() + margin + row * width, top.top(), width, 15),
                self.task.notation.symbol(truth),
                CENTRE,
            )
            for column, given in enumerate(labels):
                cell = QRectF(
                    area.left() + margin + column * width,
                    area.top() + row * height,
                    width - 1,
                    height - 1,
                )
                count = self.counts[truth, given]
                share = count / max(1, totals[truth])
                ink.painter.fillRect(cell, QColor(int(theme.sequential[int(150 * share**0.5)])))
                if count and height >= 10:
                    text = str(count) if len(str(count)) * 6.5 < width else f"{count / 1000:.0f}k"
                    ink.text(cell, text, theme.card if share > 0.4 else theme.text, 10, CENTRE)
                if (truth, given) == self.chosen:
                    ink.box(cell, None, theme.orange, 1, 2)
                tip = f"true {names[truth]}, predicted {names[given]}: {count:,}"
                ink.mark(cell, Spot(tip=tip, action=("cell", truth, given)))
