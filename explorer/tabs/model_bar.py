"""Beside the tabs: which model, which of its checkpoints, and which side."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.widgets.controls import Choice, combo, label, row, slider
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
        self._steps: list[int] = []  # of the checkpoints on the slider
        self._subjects: dict[Tab, str] = {}

        self.step = label()
        self.checkpoints = slider("Replay this input through the run's checkpoints", 0, 0, 140)
        self.models = combo("Model")
        self.models.setMinimumContentsLength(16)
        self.models.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.sides = Choice("Side", ("A", "B"))
        self.setLayout(row(self.step, self.checkpoints, label("  Model"), self.models, self.sides))

        self.checkpoints.valueChanged.connect(self._replay)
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
        self._show_checkpoints()
        question = self.document.question
        self.sides.setVisible(tab.shows_sides and question is not None and len(question.sides) == 2)
        self.sides.show_choice(self.document.side)
        self.changed.emit()

    def _show_models(self) -> None:
        listed = [model for model in self.document.models if self.tab.suits(model)]
        if listed != self._listed:
            self._listed = listed
            self.models.clear()
            self.models.addItems([_name(model) for model in listed])
        model = self.model
        self.models.setEnabled(bool(listed))
        self.models.setPlaceholderText(self._subjects.get(self.tab, ""))
        self.models.setCurrentIndex(listed.index(model) if model else -1)
        self.models.update()

    def _show_checkpoints(self) -> None:
        model = self.model
        self._steps = []
        if model and not model.run.is_bundled and self.tab not in self._subjects:
            self._steps = model.run.checkpoints()
        self.step.setVisible(len(self._steps) > 1)
        self.checkpoints.setVisible(len(self._steps) > 1)
        if not model or model.step not in self._steps:
            return
        self.step.setText(f"step {model.step:,}" if model.step else "untrained")
        if not self.checkpoints.isSliderDown():
            with QSignalBlocker(self.checkpoints):
                self.checkpoints.setMaximum(len(self._steps) - 1)
                self.checkpoints.setValue(self._steps.index(model.step))

    def _replay(self, index: int) -> None:
        model = self.model
        if model and index < len(self._steps):
            self.document.open_run(model.run, self._steps[index])
