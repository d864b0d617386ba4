"""How a data file was read, shown before anything is trained on it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QPlainTextEdit, QWidget

from engine.analysis.preview import Preview, preview_or_question
from engine.data.reading import ReadOptions
from engine.tasks.base import Task
from explorer.state.jobs import Job
from explorer.ui.controls import STRETCH, button, column, combo, label, row

_DETECTED = "detect"
_ENCODINGS = (
    "UTF-8 UTF-16 Windows-1250 Windows-1251 Windows-1252 Windows-1253 Windows-1254 Windows-1255 "
    "Windows-1256 Windows-1257 Windows-1258 ISO-8859-2 ISO-8859-7 KOI8-R MacRoman GB18030 Big5 "
    "Shift_JIS EUC-JP CP949 CP874"
).split()


class EncodingBox(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Encoding")
        self.setToolTip("The encoding of the data, if its letters come out wrong")
        self.addItems([_DETECTED, *_ENCODINGS])

    @property
    def choice(self) -> str | None:
        return self.currentText() if self.currentIndex() > 0 else None

    def choose(self, encoding: str | None) -> None:
        self.setCurrentText(encoding or _DETECTED)


class LabelBox(QWidget):
    """It shows only for a file that leaves a choice."""

    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice: str | None = None  # None leaves it to the reader
        self.title = label("Label")  # for the owner to place beside it
        self.title.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.title.setContentsMargins(0, 6, 0, 0)  # level with the box, above the question
        self.columns = combo("Label column")
        self.columns.setPlaceholderText("choose a column")
        self.question = label(role="error", wrap=True)
        self.setLayout(column(self.columns, self.question, spacing=2))
        self.columns.textActivated.connect(self._choose)
        self.show_choices(None)

    @property
    def is_unanswered(self) -> bool:
        return not self.question.isHidden()

    def show_choices(self, found: Preview | None) -> None:
        self.choice = found.options.label_column if found else None
        choices = found.label_choices if found else ()
        rivals = found.rival_labels if found else ()
        self.columns.clear()
        self.columns.addItems(choices)
        if found and found.readings:
            self.columns.setCurrentText(found.readings[0].convention.label_column or "")
        self.question.setText(f"Which column is the label: {' or '.join(rivals)[:120]}?")
        self.question.setVisible(bool(rivals))
        self.title.setHidden(len(choices) < 2)
        self.setHidden(len(choices) < 2)

    def _choose(self, name: str) -> None:
        self.choice = name
        self.question.hide()
        self.chosen.emit()


class PreviewDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        job: Job,
        path: Path,
        use: Callable[[Preview], None],
        tasks: list[Task],
    ) -> None:
        super().__init__(parent)
        self.path = path
        self.job = job
        self.use = use
        self.preview: Preview | None = None
        self.tasks = tasks

        self.task_box = combo("Read as", [task.title for task in self.tasks])
        self.label_box = LabelBox()
        self.encoding = EncodingBox()
        self.report = QPlainTextEdit(readOnly=True)
        self.report.setObjectName("command")
        self.report.setAccessibleName("How the data was read")
        self.use_button = button("Use this data", "Put it in the Train tab", self._use, "primary")
        self._lay_out()

        self.task_box.activated.connect(self._change_task)
        self.label_box.chosen.connect(self._change_label)
        self.encoding.activated.connect(self._change_encoding)
        self.finished.connect(job.cancel)
        self._read(None, None)

    def _lay_out(self) -> None:
        title = label("Read as")
        for each in (title, self.label_box.title):  # so that the two boxes line up
            each.setMinimumWidth(56)
        read_as = row(title, (self.task_box, 1), label("Encoding"), self.encoding)
        labels = row(self.label_box.title, (self.label_box, 1))
        ending = row(STRETCH, button("Cancel", "Leave it", self.reject), self.use_button)
        layout = column(read_as, labels, self.report, ending)
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)
        self.setWindowTitle(self.path.name)
        self.resize(760, 460)

    def _change_task(self, index: int) -> None:
        self.label_box.show_choices(None)
        self._read(self.tasks[index], None)

    def _change_encoding(self) -> None:
        self._read(self.preview.task if self.preview else None, self.label_box.choice)

    def _change_label(self) -> None:
        self._read(self.tasks[self.task_box.currentIndex()], self.label_box.choice)

    def _read(self, task: Task | None, label_column: str | None) -> None:
        self.use_button.setEnabled(False)
        self.report.setPlainText("Reading…")
        path, options = self.path, ReadOptions(label_column, self.encoding.choice)
        self.job.start(
            lambda: preview_or_question(path, task, options), self._show, self.report.setPlainText
        )

    def _show(self, found: Preview) -> None:
        self.preview = found
        self.task_box.setCurrentIndex(self.tasks.index(found.task))
        self.label_box.show_choices(found)
        self.report.setPlainText(found.notes[0] if found.rival_labels else found.report())
        self.use_button.setText("Use the good rows" if found.bad_rows else "Use this data")
        self.use_button.setEnabled(found.rows > 0)

    def _use(self) -> None:
        if self.preview:
            self.use(self.preview)
        self.accept()
