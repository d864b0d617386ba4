"""What a person can say about a data file: which column holds the label, and its encoding."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QWidget

from engine.analysis.preview import Preview
from explorer.widgets.controls import column, combo, label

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
