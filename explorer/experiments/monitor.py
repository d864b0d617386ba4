"""One run's live curves and progress."""

import threading
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QBoxLayout, QProgressBar, QSizePolicy, QWidget

from engine.metrics import ACCURACY, Metric
from engine.runs.events import History
from explorer.draw.export import Drawing, Rows
from explorer.draw.layout import columns
from explorer.draw.painter import Painter, Panel
from explorer.experiments.estimate import duration
from explorer.experiments.plots import Plot, caption_height, paint_caption, pen
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.run_list import Entry
from explorer.ui.controls import STRETCH, ElidedLabel, column, label, row, set_role
from explorer.ui.help import heading

LOSS_PANEL = Panel(
    "loss",
    "How wrong the model is as it trains; lower is better. The line is for the examples that "
    "it learns from, and the dots for examples that are kept back to check on it (validation).",
)
VALIDATION_ACCURACY_PANEL = Panel(
    "validation accuracy",
    "The share of the validation examples that the model gets right. The dashes show the score "
    "for always giving the commonest answer. For a model that predicts numbers, it is their "
    "correlation with the true ones (Pearson's r), which is 1 at best.",
)

_MAX_POINTS = 500
_LARGEST = 1e15  # a plot's arithmetic overflows on the numbers of a run that diverged
_PROGRESS_NOTCHES = 1000
_LOSS_HINT = "line: training;  dots: validation"


def thinned(points: list[tuple[int, float, float]]) -> np.ndarray:
    """Means of neighbouring points, so that drawing costs the same for any length of run."""
    if not points:
        return np.empty((0, 3))
    table = np.array(points, float).clip(-_LARGEST, _LARGEST)  # (points, 3)
    group_size = len(table) // _MAX_POINTS + 1
    starts = np.arange(0, len(table), group_size)  # (groups,)
    sums = np.add.reduceat(table, starts)  # (groups, 3)
    sizes = np.diff(starts, append=len(table))  # the last group may be short
    return sums / sizes[:, None]


def _with_heading(top: QBoxLayout, key: QWidget, plot: Plot) -> QBoxLayout:
    # A plot asks for 480 pixels of height, which would leave the queue above it a single row.
    plot.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
    return column(top, key, plot, spacing=2)


def validation_curve(history: History, metric: Metric) -> list[tuple[int, float, float]]:
    """List the step and the loss of each validation, with the figure that the metric watches."""
    watched, _ = metric.validation_keys
    return [(step, loss, history.figures[step][watched]) for step, loss, _ in history.validations]


class Monitor(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.entry: Entry | None = None
        self.history: History | None = None
        self.losses = thinned([])  # rows of step, loss, seconds
        self.validations = thinned([])  # rows of step, loss, and accuracy or Pearson's r
        self._job = Job(self)
        self._reading = threading.Lock()  # a replaced request may still be reading the history

        self.loss_plot = Plot(document, "Loss")
        self.accuracy_plot = Plot(document, "Validation accuracy")
        self.progress = QProgressBar(textVisible=False, maximum=_PROGRESS_NOTCHES, value=0)
        self.status = ElidedLabel()
        self.notes = label(role="error", wrap=True)
        self.score_title = label(role="title")
        self.score_hint = ElidedLabel()
        top = heading(document, LOSS_PANEL, STRETCH)
        loss = _with_heading(top, ElidedLabel(_LOSS_HINT), self.loss_plot)
        top = heading(document, VALIDATION_ACCURACY_PANEL, STRETCH, name=self.score_title)
        accuracy = _with_heading(top, self.score_hint, self.accuracy_plot)
        plots = row((loss, 1), (accuracy, 1), spacing=16)
        self.setLayout(column((plots, 1), self.progress, self.status, self.notes, spacing=4))
        document.appearance_changed.connect(self._draw)
        self._draw()

    def show_entry(self, entry: Entry | None) -> None:
        is_same_run = entry and self.entry and entry.run == self.entry.run
        self.entry = entry
        if not is_same_run:
            self.history = History(entry.run.events_file) if entry else None
            self.losses = thinned([])
            self.validations = thinned([])
        history = self.history
        if history is None:
            self._job.cancel()
            return self._draw()

        metric = self._metric

        def read() -> tuple[np.ndarray, np.ndarray]:
            with self._reading:
                history.refresh()
                return thinned(history.steps), thinned(validation_curve(history, metric))

        def keep(curves: tuple[np.ndarray, np.ndarray]) -> None:
            self.losses, self.validations = curves
            self._draw()

        self._job.start(read, keep, self._draw)

    def _draw(self, problem: str = "") -> None:
        entry = self.entry
        total = (
            entry.config.settings.end_of_start(entry.status.step)
            if entry and entry.config
            else 1000
        )
        self._draw_curves(total)
        self.progress.setValue(round(_PROGRESS_NOTCHES * entry.progress) if entry else 0)
        self.status.say(self._status(total))
        problems = [problem]
        if entry and self.history:
            problems += [entry.status.message, *self.history.notes]
        self.notes.setText("  ".join(text for text in problems if text)[:400])
        is_failure = problem or (entry and entry.status.message)
        set_role(self.notes, "error" if is_failure else "muted")
        self.notes.setVisible(bool(self.notes.text()))

    def _draw_curves(self, total: int) -> None:
        theme = self.document.theme
        dots = dict(symbol="o", symbolSize=6, symbolPen=None, symbolBrush=theme.orange)
        steps, losses, _ = self.losses.T
        validation_steps, validation_losses, scores = self.validations.T

        plot = self.loss_plot
        plot.start_again("training step", "")
        plot.setXRange(0, total)
        plot.setYRange(0, losses.max() if len(losses) else 2)
        plot.add_curve(steps, losses, pen=pen(theme.blue))
        plot.add_curve(validation_steps, validation_losses, pen=None, **dots)

        metric = self._metric
        self.score_title.setText(metric.validation_title.upper())
        self.score_hint.say(
            "dashes: the commonest answer" if metric.validation_has_majority else ""
        )
        plot = self.accuracy_plot
        plot.start_again("training step", "")
        plot.setXRange(0, total)
        plot.setYRange(metric.scale * np.nanmin(scores, initial=0), metric.scale)
        plot.add_curve(validation_steps, metric.scale * scores, pen=pen(theme.orange, 2), **dots)
        if self.history and self.history.majority is not None and metric.validation_has_majority:
            dashes = pen(theme.muted, 1, Qt.PenStyle.DashLine)
            plot.addLine(y=100 * self.history.majority, pen=dashes)

    @property
    def _metric(self) -> Metric:
        return self.entry.config.metric if self.entry and self.entry.config else ACCURACY

    def _status(self, total: int) -> str:
        if not self.entry:
            return "Press Train. The curves of the chosen run appear here."
        state, step, _ = self.entry.status
        parts = [self.entry.run.name, state]
        if self.entry.config:
            parts.append(f"step {step:,} of {total:,}")
        kept = self.entry.tested.results.training if self.entry.tested else None
        if state == "finished" and kept and kept.validation:  # of the weights that it answers with
            parts.append(f"best validation {self._metric.brief(kept.validation)}")
        elif self.history and self.history.validations:
            validated, _, _ = self.history.validations[-1]
            parts.append(f"validation {self._metric.brief(self.history.figures[validated])}")
        if len(self.losses) > 1 and state == "running":
            parts.append(f"{duration((total - step) * self._seconds_a_step())} left")
        elif len(self.losses) > 1:
            parts.append(duration(self.losses[-1, 2]))
        elif state == "running":
            parts.append("preparing data")
        if self.entry.config:
            parts.append(f"reads {self.entry.config.reads}")
        return "  ·  ".join(parts)

    def _seconds_a_step(self) -> float:
        """Time a step over the later half of the run, since early inputs may be shorter."""
        middle_step, _, middle_seconds = self.losses[len(self.losses) // 2 - 1]
        last_step, _, last_seconds = self.losses[-1]
        return float((last_seconds - middle_seconds) / max(1, last_step - middle_step))

    @property
    def _source(self) -> str:
        config = self.entry.config if self.entry else None
        if not config:
            return ""
        if self.entry and self.entry.run.is_carried:
            return f"{config.model_name}, as the lesson's author trained it."
        data = Path(config.data).name if config.data else "generated examples"
        return f"{config.model_name}, trained and validated on {data}."

    def figure(self) -> Drawing:
        caption = "\n".join(filter(None, [self.status.full_text, self._source, self.notes.text()]))
        title, hint = self._metric.validation_title, self.score_hint.full_text

        def paint_card(plot: Plot, title: str, hint: str, painter: Painter, card: QRectF) -> None:
            inside = painter.card(card, title, hint)
            if painter.is_alone:
                paint_caption(painter, inside, caption)
            plot.paint_into(painter, inside)

        def paint(painter: Painter, area: QRectF) -> None:
            if not painter.is_alone:
                paint_caption(painter, area, caption)
            left, right = columns(area, area.width() / 2 - 5, 0)
            painter.panel(LOSS_PANEL, left, partial(paint_card, self.loss_plot, "Loss", _LOSS_HINT))
            score = partial(paint_card, self.accuracy_plot, title, hint)
            painter.panel(VALIDATION_ACCURACY_PANEL, right, score)

        width = 2 * self.loss_plot.width() + 86
        height = self.loss_plot.height() + 60 + caption_height(caption, width - 20)
        return Drawing(paint, QSize(width, height), self.document.theme)

    def table(self) -> Rows | None:
        if not (self.history and self.entry):
            return None
        about = self.entry.run.name, self.entry.config.reads if self.entry.config else ""
        headings = self._metric.validation_keys
        validation = []
        for step, loss, _ in self.history.validations:
            figures = {"majority": self.history.majority, **self.history.figures[step]}
            validation.append(("validation", step, loss, *map(figures.get, headings), *about))
        training = [
            ("training", step, loss, "", "", *about) for step, loss, _ in self.history.steps
        ]
        return [("data", "step", "loss", *headings, "run", "reads"), *training, *validation]
