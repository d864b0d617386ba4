"""On the Why tab: whether the heads are ranked on this input or over data, with its progress."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from engine.analysis.ablation import HeadRanking, rank_heads
from engine.inference.trace import Trace
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.widgets import dialogs
from explorer.widgets.controls import Choice, button, label, row

_SAMPLE_OF_A_FILE = 1000
_THIS_INPUT = 0  # the buttons of `scope`
_A_DATA_SET = 1


class HeadRanker(QWidget):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self._trace: Trace | None = None
        self._found: HeadRanking | None = None
        self._done = [0, 0]  # passes, of so many; the working thread writes it
        self._job = Job(self)
        self._timer = QTimer(self, interval=100)

        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Heads that have been tried")
        self.progress.setFixedWidth(130)
        self.cancel = button("Cancel", "Stop ranking the heads", self._stop)
        self.scope = Choice("Rank the heads on", ("This input", "A data set"))
        tip = "Rank the heads on a labelled file of your own"
        self.file = button("File…", tip, self._choose_file)
        self.setLayout(row(self.progress, self.cancel, label("  Heads on"), self.scope, self.file))
        self._show_busy(False)

        self.scope.chosen.connect(self._choose_scope)
        self._timer.timeout.connect(self._show_progress)

    @property
    def ranking(self) -> HeadRanking | None:
        """The ranking over data, if that is chosen and ready."""
        return self._found if self.scope.index == _A_DATA_SET else None

    def follow(self, trace: Trace) -> None:
        """A ranking over data holds for any input, but for only one model and its edits."""
        old = self._trace
        if not (old and trace.model is old.model and trace.edits == old.edits):
            self._found = None
            self._stop()
        self._trace = trace

    def _choose_scope(self, index: int) -> None:
        if index == _THIS_INPUT:
            self._stop()
        elif self._found is None and not self._job.busy:
            self._start(None)
        self.changed.emit()

    def _choose_file(self) -> None:
        dialogs.choose_path(self, "Data file", self._start)

    def _start(self, file: Path | None) -> None:
        if self._trace is None:
            return
        self._found = None
        self._done = done = [0, 0]

        def note_progress(passes: int, total: int) -> None:
            done[:] = passes, total

        sample = _SAMPLE_OF_A_FILE if file else None
        trace = self._trace
        work = partial(
            rank_heads, trace.model, file, sample=sample, edits=trace.edits, progress=note_progress
        )
        self._job.start(work, self._receive, self._refuse)
        self.scope.show_choice(_A_DATA_SET)
        self._show_busy(True)
        self.changed.emit()

    def _receive(self, ranking: HeadRanking) -> None:
        self._found = ranking
        self._show_busy(False)
        self.document.news.emit("  ".join([f"Ranked on {ranking.tested_on}.", *ranking.notes]))
        self.changed.emit()

    def _refuse(self, reason: str) -> None:
        self._stop()
        self.document.trouble.emit(f"The heads were not ranked: {reason}")

    def _stop(self) -> None:
        self._job.cancel()
        self.scope.show_choice(_THIS_INPUT)
        self._show_busy(False)

    def _show_busy(self, is_busy: bool) -> None:
        self.progress.setVisible(is_busy)
        self.cancel.setVisible(is_busy)
        self._show_progress()
        if is_busy:
            self._timer.start()
        else:
            self._timer.stop()

    def _show_progress(self) -> None:
        passes, total = self._done
        self.progress.setRange(0, max(1, total))
        self.progress.setValue(passes)
