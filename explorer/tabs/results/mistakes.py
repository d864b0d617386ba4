"""The mistakes that one curve's runs stored, smallest first."""

import heapq
from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.runs.results import Mistake
from explorer.state.run_list import Entry

_MOST_LISTED = 200


class MistakeList(QTreeWidget):
    opened = Signal(object, object)  # a run's entry, and the texts of its mistake

    def __init__(self) -> None:
        super().__init__()
        self._listed: list[tuple[Entry, Mistake]] = []
        self.setRootIsDecorated(False)
        self.setAccessibleName("Mistakes")
        self.setHeaderLabels(["Input", "True", "Said"])
        self.setMinimumHeight(40)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.itemClicked.connect(self._open)
        self.itemActivated.connect(self._open)

    def show_mistakes(self, entries: Sequence[Entry], wanted: Callable[[Mistake], bool]) -> None:
        found = (
            (entry, mistake)
            for entry in entries
            if entry.tested
            for mistake in entry.tested.results.mistakes
            if wanted(mistake)
        )
        self._listed = heapq.nsmallest(_MOST_LISTED, found, key=lambda pair: pair[1].size)
        self.clear()
        for _, mistake in self._listed:
            texts = "   vs   ".join(mistake.texts)[:200]
            self.addTopLevelItem(QTreeWidgetItem([texts, mistake.truth, mistake.prediction]))

    def _open(self, item: QTreeWidgetItem) -> None:
        entry, mistake = self._listed[self.indexOfTopLevelItem(item)]
        self.opened.emit(entry, mistake.texts)
