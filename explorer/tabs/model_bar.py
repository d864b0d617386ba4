"""Beside the tabs: which model, which of its checkpoints, and which side."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.widgets.beside import BesideButton
from explorer.widgets.checkpoints import Checkpoints
from explorer.widgets.controls import Choice, combo, label, row
from explorer.widgets.tab import Tab


def _name(model: Model) -> str:
    return f"{model.run.name} (untrained)" if model.step == 0 else model.run.name


class ModelBar(QWidget):
    """The box always names what the tab on show is about."""

    changed = Signal()

    def __init__(self, document: Document, tab: Tab) -> None:
        super().__init__()
        self.document = document
        self.tab = tab
        self._listed: list[Model] = []
        self._subjects: dict[Tab, str] = {}  # see `set_subject`

        self.checkpoints = Checkpoints(document, lambda: document.is_working or self.tab.is_working)
        self.models = combo("Model")
        self.models.setToolTip("Model (Ctrl+] and Ctrl+[)")
        self.models.setMinimumContentsLength(13)
        self.models.setMinimumWidth(90)
        self.models.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.sides = Choice("Side", ("A", "B"))
        self.beside = BesideButton(document)
        self.setLayout(row(self.checkpoints, label(" Model"), self.models, self.beside, self.sides))

        self.checkpoints.started.connect(lambda: self.tab.show_all_steps())
        self.models.activated.connect(lambda index: document.adopt(self._listed[index]))
        self.sides.chosen.connect(document.show_side)
        document.inputs_changed.connect(lambda: self.follow(self.tab))

    @property
    def model(self) -> Model | None:
        if self._subjects.get(self.tab):
            return None
        return self.document.model_for(self.tab.suits)

    def set_subject(self, tab: Tab, name: str) -> None:
        """For a tab that shows stored results, which no checkpoint changes.

        `name` is that of a run that is not loaded, or empty if they are the chosen model's.
        """
        self._subjects[tab] = name
        self.follow(self.tab)

    def follow(self, tab: Tab) -> None:
        self.tab = tab
        self._show_models()
        self.checkpoints.show_model(None if tab in self._subjects else self.model)
        question = self.document.question
        self.sides.setVisible(tab.shows_sides and question is not None and len(question.sides) == 2)
        self.sides.show_choice(self.document.side)
        self.beside.follow(tab)
        self.changed.emit()

    def choose_next(self, direction: int) -> None:
        if self._listed:
            index = (self.models.currentIndex() + direction) % len(self._listed)
            self.document.adopt(self._listed[index])

    def switch_side(self) -> None:
        self.document.show_side(1 - self.document.side)

    def _show_models(self) -> None:
        listed = [each for each in self.document.models if self.tab.suits(each)]
        if listed != self._listed:
            self._listed = listed
            self.models.clear()
            for index, each in enumerate(listed):
                self.models.addItem(_name(each))
                self.models.setItemData(index, each.description, Qt.ItemDataRole.ToolTipRole)
        model = self.model
        self.models.setEnabled(bool(listed))
        self.models.setPlaceholderText(self._subjects.get(self.tab, ""))
        self.models.setCurrentIndex(listed.index(model) if model else -1)
        self.models.update()
