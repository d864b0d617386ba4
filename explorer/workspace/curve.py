"""A run's curves beside the picture, with the checkpoint that is on show marked."""

import math
import threading
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPolygonF

from engine.inference.model import Model
from engine.metrics import Metric, number_text
from engine.runs.events import History
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, HELP_ROOM, RIGHT, Hotspot, Painter, Panel, Scene, message
from explorer.experiments.monitor import thinned, validation_curve
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.ui.canvas import Canvas

LEARNING_PANEL = Panel(
    "learning",
    "How well the model did during training on examples that were kept aside, and its loss on "
    "those that it learned from. The ring marks the moment that the picture shows. Click a dot to "
    "see the model as it was then.",
)
_WIDTH = 236
WIDTH_ON_A_SLIDE = 330  # against the widths of a tab's panels


@dataclass(frozen=True, eq=False)
class Curves:
    metric: Metric
    last_step: int
    scores: np.ndarray  # rows of a checkpoint's step, and the figure that the metric watches
    losses: np.ndarray  # rows of step and loss
    majority: float | None

    @classmethod
    def of(cls, model: Model, history: History) -> "Curves":
        metric = model.config.metric
        scores = np.array(validation_curve(history, metric), float).reshape(-1, 3)[:, ::2]
        losses = thinned(history.steps)[:, :2]
        reached = int(max([model.step, *scores[-1:, 0]]))
        majority = history.majority if metric.validation_has_majority else None
        last_step = max(1, reached, model.config.settings.end_of_start(reached))
        return cls(metric, last_step, scores[np.isfinite(scores[:, 1])], losses, majority)


@dataclass
class LearningScene:
    curves: Curves
    step: int

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(LEARNING_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        curves, theme = self.curves, painter.theme
        area = painter.card(card, "Learning", f"step {self.step:,}", spare=HELP_ROOM)
        if painter.shows_help:
            cross = QRectF(card.right() - 46, card.top() + 8, 18, 18)
            painter.text(cross, "×", theme.muted, 14, CENTRE)
            painter.add_hotspot(
                cross,
                Hotspot(tip="Hide it until the next replay", action=("hide",), is_button=True),
            )
        axis = QRectF(area.left(), area.bottom() - 26, area.width(), 14)
        area.setBottom(axis.top() - 2)

        here = curves.scores[curves.scores[:, 0] == self.step, 1]
        is_share = curves.metric.scale == 100
        write = "{:.0%}".format if is_share else partial(number_text, spec=".2f")
        name = "Validation accuracy" if is_share else curves.metric.validation_title
        upper = cut(area, area.height() * 0.58, 8)
        self._heading(painter, upper, name, write(here[0]) if len(here) else "", theme.orange)
        low = min(0.0, curves.scores[:, 1].min(initial=0))
        plot = self._frame(painter, upper, write(low), write(1))
        if curves.majority is not None:
            y = plot.bottom() - plot.height() * (curves.majority - low) / (1 - low)
            painter.pen(theme.faint, 1, dashed=True)
            painter.qt.drawLine(QLineF(plot.left(), y, plot.right(), y))
        points = self._line(painter, plot, curves.scores, low, 1, theme.orange)
        for (step, score), at in zip(curves.scores.tolist(), points, strict=True):
            radius = 6 if step == self.step else 2.5
            dot = QRectF(at.x() - radius, at.y() - radius, 2 * radius, 2 * radius)
            if step == self.step:
                painter.box(dot, None, theme.text, radius, 2)
            else:
                painter.box(dot, theme.orange, radius=radius)
            hotspot = Hotspot(
                tip=f"step {step:,.0f}: {write(score)}", action=("checkpoint", int(step))
            )
            painter.add_hotspot(QRectF(at.x() - 6, at.y() - 6, 12, 12), hotspot)

        highest = math.ceil(10 * curves.losses[:, 1].max(initial=0.1)) / 10
        self._heading(painter, area, "Training loss", "", theme.blue)
        plot = self._frame(painter, area, "0", number_text(highest, ".2g"))
        self._line(painter, plot, curves.losses, 0, highest, theme.blue)
        axis.setLeft(plot.left())
        painter.caption(axis, "0")
        painter.caption(axis, f"{curves.last_step / 4:,.0f}", CENTRE)
        painter.caption(axis, f"{curves.last_step:,}", RIGHT)
        painter.caption(
            axis.adjusted(-37, 15, 0, 15), "training step (early ones spread out)", RIGHT
        )

    def _heading(self, painter: Painter, area: QRectF, name: str, value: str, colour: str) -> None:
        band = cut(area, 17, 7)
        painter.text(band.adjusted(0, 0, -40, 0), name, size=12)
        painter.text(band, value, colour, 13, RIGHT, bold=True)

    def _across(self, plot: QRectF, steps: int | np.ndarray) -> np.ndarray:
        """Place steps by their square root, since a model changes most at first."""
        return plot.left() + plot.width() * np.sqrt(steps / self.curves.last_step)

    def _frame(self, painter: Painter, area: QRectF, low: str, high: str) -> QRectF:
        """Paint a plot's ground, its scale and the line at the step on show."""
        plot = area.adjusted(37, 0, -2, 0)
        painter.box(plot, painter.theme.well, radius=2)
        painter.caption(QRectF(area.left() - 3, plot.top() - 4, 35, 14), high, RIGHT)
        painter.caption(QRectF(area.left() - 3, plot.bottom() - 12, 35, 14), low, RIGHT)
        x = float(self._across(plot, self.step))
        painter.pen(painter.theme.muted, 1)
        painter.qt.drawLine(QLineF(x, plot.top(), x, plot.bottom()))
        return plot

    def _line(
        self, painter: Painter, plot: QRectF, rows: np.ndarray, low: float, high: float, colour: str
    ) -> list[QPointF]:
        xs = self._across(plot, rows[:, 0])
        ys = plot.bottom() - plot.height() * (rows[:, 1] - low) / (high - low)
        points = list(map(QPointF, xs.tolist(), ys.tolist()))
        painter.qt.setBrush(Qt.BrushStyle.NoBrush)
        painter.pen(colour, 1.6)
        painter.qt.drawPolyline(QPolygonF(points))
        return points


class LearningCurve(Canvas):
    """It is on show while a run of the person's own is followed or replayed."""

    checkpoint_chosen = Signal(int)

    def __init__(self, document: Document) -> None:
        super().__init__(document, "Learning curve", self._paint)
        self.model: Model | None = None
        self.curves: Curves | None = None
        self.is_dismissed = False
        self._history: History | None = None
        self._job = Job(self, patience=0.02)
        self._reading = threading.Lock()  # a replaced request may still be reading the history
        self.clicked.connect(self._act)
        document.appearance_changed.connect(self._size)
        self._size()
        self.hide()

    def _size(self) -> None:
        self.setFixedWidth(round(_WIDTH * self.document.scale))

    def show_model(self, model: Model | None) -> None:
        run = model.source.training_run if model else None
        if model is None or run is None or self.is_dismissed:
            self._job.cancel()
            return self._receive(None, None)
        if self._history is None or self._history.path != run.events_file:
            self._history = History(run.events_file)
        history = self._history

        def read() -> Curves:
            with self._reading:
                history.refresh()
                return Curves.of(model, history)

        self._job.start(read, partial(self._receive, model), lambda _: self._receive(None, None))

    def _receive(self, model: Model | None, curves: Curves | None) -> None:
        self.model, self.curves = model, curves
        self.setVisible(curves is not None and len(curves.scores) > 0)  # a lesson's run has none
        self.update()

    @property
    def current_scene(self) -> Scene:
        return (
            LearningScene(self.curves, self.model.step)
            if self.model and self.curves
            else message("")
        )

    def _paint(self, painter: Painter, area: QRectF) -> None:
        self.current_scene(painter, area)

    def _act(self, hotspot: Hotspot | None) -> None:
        match hotspot.action if hotspot else ():
            case ("hide",):
                self.is_dismissed = True
                self.show_model(None)
            case ("checkpoint", step):
                self.checkpoint_chosen.emit(step)
