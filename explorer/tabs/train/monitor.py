"""One run's live curves and progress."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from engine.runs.events import History
from explorer.figures.export import Figure, Rows
from explorer.scenes.ink import Ink, columns
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.run_list import Entry
from explorer.widgets.controls import Line, column, label, row
from explorer.widgets.plots import Plot, pen

_MOST_POINTS = 500


def _thinned(points: list[tuple[int, float, float]]) -> np.ndarray:
    """Means of equal runs of points, so that drawing costs the same for any length of run."""
    table = np.array(points, float).reshape(-1, 3)
    starts = np.arange(0, len(table), len(table) // _MOST_POINTS + 1)
    return (
        np.add.reduceat(table, starts) / np.diff(starts, append=len(table))[:, None]
        if points
        else table
    )


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


class Monitor(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.entry: Entry | None = None
        self.history: History | None = None
        self.losses = self.validations = _thinned([])
        self.loss_plot, self.accuracy_plot = (
            Plot(document, "Loss"),
            Plot(document, "Validation accuracy"),
        )
        self.progress = QProgressBar(textVisible=False, maximum=1000, value=0)
        self.status, self.notes = Line(), label(role="error", wrap=True)
        self._job = Job(self)
        loss = column(
            row(label("LOSS", "title"), (Line("line: training;  dots: validation"), 1)),
            self.loss_plot,
            spacing=2,
        )
        accuracy = column(
            row(label("VALIDATION ACCURACY", "title"), (Line("dashes: majority"), 1)),
            self.accuracy_plot,
            spacing=2,
        )
        self.setLayout(
            column(
                (row((loss, 1), (accuracy, 1), spacing=16), 1),
                self.progress,
                self.status,
                self.notes,
                spacing=4,
            )
        )
        document.look_changed.connect(self._draw)
        self._draw()

    def show_entry(self, entry: Entry | None) -> None:
        if not (entry and self.entry and entry.run == self.entry.run):
            self.history = History(entry.run.events_file) if entry else None
            self.losses = self.validations = _thinned([])
        self.entry, history = entry, self.history
        if history is None:
            self._job.cancel()
            return self._draw()

        def read() -> tuple[np.ndarray, np.ndarray]:
            history.refresh()
            return _thinned(history.steps), _thinned(history.validations)

        def keep(curves: tuple[np.ndarray, np.ndarray]) -> None:
            self.losses, self.validations = curves
            self._draw()

        self._job.start(read, keep, self.notes.setText)

    def _draw(self) -> None:
        theme, entry, history = self.document.theme, self.entry, self.history
        total = entry.config.settings.steps if entry and entry.config else 1000
        dots = {"symbol": "o", "symbolSize": 6, "symbolPen": None, "symbolBrush": theme.orange}
        for plot in (self.loss_plot, self.accuracy_plot):
            plot.start_again("step", "")
            plot.setXRange(0, total)
        self.loss_plot.plot(*self.losses.T[:2], pen=pen(theme.blue))
        self.loss_plot.plot(*self.validations.T[:2], pen=None, **dots)
        self.loss_plot.setYRange(0, self.losses[:, 1].max() if len(self.losses) else 2)
        self.accuracy_plot.plot(
            self.validations[:, 0], 100 * self.validations[:, 2], pen=pen(theme.orange, 2), **dots
        )
        self.accuracy_plot.setYRange(0, 100)
        if history and history.majority is not None:
            self.accuracy_plot.addLine(
                y=100 * history.majority, pen=pen(theme.muted, 1, Qt.PenStyle.DashLine)
            )
        self.progress.setValue(min(1000, round(1000 * entry.status.step / total)) if entry else 0)
        self.status.say(self._status(total))
        problems = [entry.status.message, *(history.notes if history else ())] if entry else []
        self.notes.setText("  ".join(filter(None, problems))[:400])
        self.notes.setVisible(bool(self.notes.text()))

    def _status(self, total: int) -> str:
        if not self.entry:
            return "Press Train. The curves of the chosen run appear here."
        state, step, _ = self.entry.status
        parts = [self.entry.run.name, state, f"step {step:,} of {total:,}"]
        if len(self.validations):
            parts.append(f"validation {self.validations[-1, 2]:.1%}")
        if len(self.losses) > 1:
            (before, _, then), (last, _, now) = (
                self.losses[len(self.losses) // 2 - 1],
                self.losses[-1],
            )
            left = (total - step) * (now - then) / max(1, last - before)
            parts.append(f"{_duration(left)} left" if state == "running" else _duration(now))
        elif state == "running":
            parts.append("preparing data")
        return "  ·  ".join(parts)

    def figure(self) -> Figure:
        def paint(ink: Ink, area: QRectF) -> None:
            plots = {"Loss": self.loss_plot, "Validation accuracy, %": self.accuracy_plot}
            for part, (title, plot) in zip(
                columns(area, area.width() / 2 - 5, 0), plots.items(), strict=True
            ):
                plot.paint_into(
                    ink, ink.card(part, title, self.entry.run.name if self.entry else "")
                )

        size = QSize(2 * self.loss_plot.width() + 86, self.loss_plot.height() + 60)
        return Figure(paint, size, self.document.theme)

    def table(self) -> Rows | None:
        if not self.history:
            return None
        training = [("training", step, loss, "") for step, loss, _ in self.history.steps]
        return [
            ("data", "step", "loss", "accuracy"),
            *training,
            *(("validation", *v) for v in self.history.validations),
        ]
