"""The models that the Train tab offers, by whether they are told the tree."""

from collections.abc import Sequence

from PySide6.QtWidgets import QGridLayout, QWidget

from engine.models.presets import PRESETS
from explorer.state.titles import GROUPS
from explorer.ui.controls import check_box, label


class ModelList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.boxes = {name: check_box(name, each.description) for name, each in PRESETS.items()}
        self._titles = {name: label(each.title) for name, each in PRESETS.items()}
        self._headings = {is_told: label(text.upper(), "title") for is_told, text in GROUPS.items()}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(3)
        self._grid.setHorizontalSpacing(18)
        self._grid.setColumnStretch(1, 1)
        for is_told, heading in self._headings.items():
            heading.setContentsMargins(0, 3, 0, 1)
            self._grid.addWidget(heading, self._grid.rowCount(), 0, 1, 2)
            for name in (name for name in PRESETS if PRESETS[name].is_told_tree == is_told):
                self._titles[name].setToolTip(PRESETS[name].description)
                line = self._grid.rowCount()
                self._grid.addWidget(self.boxes[name], line, 0)
                self._grid.addWidget(self._titles[name], line, 1)

    def show_presets(self, names: Sequence[str]) -> None:
        for name, box in self.boxes.items():
            box.setVisible(name in names)
            self._titles[name].setVisible(name in names)
        for is_told, heading in self._headings.items():
            heading.setVisible(any(PRESETS[name].is_told_tree == is_told for name in names))
