"""Beside the tabs: which model, which of its checkpoints, and which side."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from engine.inference.model import Model
from explorer.state.document import Document
from explorer.widgets.controls import Choice, combo, label, row, slider
from explorer.widgets.tab import Tab


class ModelBar(QWidget):
    def __init__(self, document: Document, tab: Tab) -> None:
        super().__init__()
        self.document, self.tab = document, tab
        self._listed: list[Model] = []
        self._steps: list[int] = []
        self.step = label()
        self.checkpoints = slider("Replay this input through the run's checkpoints", 0, 0, 140)
        self.checkpoints.valueChanged.connect(self._replay)
        self.models = combo("Model")
        self.models.setMinimumContentsLength(16)
        self.models.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.models.activated.connect(lambda index: document.adopt(self._listed[index]))
        self.sides = Choice("Side", ("A", "B"))
        self.sides.chosen.connect(document.show_side)
        self.setLayout(row(self.step, self.checkpoints, label("  Model"), self.models, self.sides))
        document.inputs_changed.connect(lambda: self.follow(self.tab))

    @property
    def model(self) -> Model | None:
        return self.document.model_for(self.tab.suits)

    def follow(self, tab: Tab) -> None:
        self.tab, document = tab, self.document
        model, listed = self.model, [model for model in document.models if tab.suits(model)]
        if listed != self._listed:
            self._listed = listed
            self.models.clear()
            self.models.addItems(
                [each.run.name + " (untrained)" * (each.step == 0) for each in listed]
            )
        self.models.setEnabled(bool(model))
        self.models.setCurrentIndex(listed.index(model) if model else -1)
        self.sides.setVisible(
            tab.shows_sides and len(document.question.sides if document.question else ()) == 2
        )
        self.sides.show_choice(document.side)
        self._steps = model.run.checkpoints() if model and not model.run.is_bundled else []
        for widget in (self.step, self.checkpoints):
            widget.setVisible(len(self._steps) > 1)
        if model and model.step in self._steps:
            self.step.setText(f"step {model.step:,}" if model.step else "untrained")
            if not self.checkpoints.isSliderDown():
                self.checkpoints.blockSignals(True)
                self.checkpoints.setMaximum(len(self._steps) - 1)
                self.checkpoints.setValue(self._steps.index(model.step))
                self.checkpoints.blockSignals(False)

    def _replay(self, index: int) -> None:
        if (model := self.model) and index < len(self._steps):
            self.document.open_run(model.run, self._steps[index])
