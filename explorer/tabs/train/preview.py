"""How a data file was read, shown before anything is trained on it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from engine.analysis.preview import Preview, preview
from engine.tasks import all_tasks
from engine.tasks.base import Task
from explorer.state.jobs import Job
from explorer.widgets.controls import STRETCH, button, column, combo, label, row


class PreviewDialog(QDialog):
    def __init__(
        self, parent: QWidget, job: Job, path: Path, use: Callable[[Preview], None]
    ) -> None:
        super().__init__(parent)
        self.path, self.job, self.use = path, job, use
        self.preview: Preview | None = None
        self.tasks = list(all_tasks().values())
        self.task_box = combo("Read as", [task.title for task in self.tasks])
        self.task_box.activated.connect(lambda index: self._read(self.tasks[index]))
        self.report = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.report.setObjectName("command")
        self.report.setAccessibleName("How the data was read")
        self.use_button = button("Use this data", "Put it in the Train tab", self._use, "primary")
        ending = row(STRETCH, button("Cancel", "Leave it", self.reject), self.use_button)
        self.setLayout(
            layout := column(row(label("Read as"), (self.task_box, 1)), self.report, ending)
        )
        layout.setContentsMargins(14, 14, 14, 14)
        self.setWindowTitle(path.name)
        self.resize(760, 460)
        self.finished.connect(lambda _: job.cancel())
        self._read(None)

    def _read(self, task: Task | None) -> None:
        self.use_button.setEnabled(False)
        self.report.setPlainText("Reading…")
        path = self.path
        self.job.start(lambda: preview(path, task), self._show, self.report.setPlainText)

    def _show(self, found: Preview) -> None:
        self.preview = found
        self.task_box.setCurrentIndex(self.tasks.index(found.task))
        self.report.setPlainText(found.report())
        self.use_button.setText("Use the good rows" if found.bad_rows else "Use this data")
        self.use_button.setEnabled(found.rows > 0)

    def _use(self) -> None:
        if self.preview:
            self.use(self.preview)
        self.accept()
