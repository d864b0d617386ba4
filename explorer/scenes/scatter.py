"""A regression's answers: each predicted number against the true one."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF

from engine.runs.measures import number_text
from explorer.scenes.ink import CENTRE, RIGHT, Ink
from explorer.scenes.layout import cut

_MOST_DOTS = 1500


@dataclass
class ScatterScene:
    name: str
    pairs: Sequence[tuple[float, float]]  # a true number, and the predicted one

    def __post_init__(self) -> None:
        self.low = min(map(min, self.pairs), default=0)
        self.high = max(map(max, self.pairs), default=0)
        self.dots = self.pairs[:: len(self.pairs) // _MOST_DOTS + 1]

    def __call__(self, ink: Ink, area: QRectF) -> None:
        ink.panel("confusion", area, self._paint)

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
