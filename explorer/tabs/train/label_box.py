"""Asks which column holds the label. It shows only for a file that leaves a choice."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from engine.data.reading import LabelChoices
from explorer.widgets.controls import column, combo, label


class LabelBox(QWidget):
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice: str | None = None  # None leaves it to the reader
        self.title = label("Label")  # for the owner to place beside it
        self.columns = combo("Label column")
        self.question = label(role="error", wrap=True)
        self.setLayout(column(self.columns, self.question, spacing=2))
        self.columns.textActivated.connect(self._choose)
        self.title.hide()
        self.hide()

    def show_choices(self, choices: LabelChoices | None, choice: str | None = None) -> None:
        self.choice = choice
        self.columns.clear()
        has_choice = choices is not None and len(choices.columns) > 1
        self.title.setVisible(has_choice)
        self.setVisible(has_choice)
        if choices is None:
            return
        self.columns.addItems(choices.columns)
        self.columns.setCurrentText(choice or choices.taken)
        likely = " or ".join([choices.taken, *choices.rivals])
        self.question.setText(f"Which column is the label: {likely[:120]}?")
        self.question.setVisible(bool(choices.rivals) and choice is None)

    def _choose(self, name: str) -> None:
        self.choice = name
        self.question.hide()
        self.chosen.emit()
