"""The list of test examples that the chosen runs get wrong."""

import heapq
import textwrap
from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.metrics import number_text
from engine.runs.results import Mistake
from explorer.state.run_list import Entry
from explorer.ui.canvas import as_plain

_MAX_LISTED = 200
_LONGEST_ANSWER = 24  # characters
_LONGEST_TIP = 400


def _rank(mistake: Mistake) -> float:
    return -abs(mistake.numbers[0] - mistake.numbers[1]) if mistake.numbers else mistake.size


def _answers(entry: Entry, mistake: Mistake) -> list[str]:
    """Give the truth and the model's answer, in words."""
    if mistake.numbers:
        return [number_text(number) for number in mistake.numbers]
    labels = [mistake.truth, mistake.prediction]
    if entry.config is None:
        return labels
    objective, task = entry.config.objective, entry.config.find_task()
    if not (objective.writes or objective.classes_are_targets):  # format 1 kept only the grade
        return [f"≈{label}" for label in labels]
    return [task.notation.describe(label) if label in task.labels else label for label in labels]


class MistakeList(QTreeWidget):
    opened = Signal(object, object)  # a run's entry, and the texts of its mistake

    def __init__(self) -> None:
        super().__init__()
        self._listed: list[tuple[Entry, Mistake]] = []
        self.setRootIsDecorated(False)
        self.setAccessibleName("Mistakes")
        self.setHeaderLabels(["Input", "✓ truth, ✗ it said"])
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
        self._listed = heapq.nsmallest(_MAX_LISTED, found, key=lambda pair: _rank(pair[1]))
        self.clear()
        for entry, mistake in self._listed:
            texts = "\n".join(text[:_LONGEST_TIP] for text in mistake.texts)
            answers = list(map("{} {}".format, "✓✗", _answers(entry, mistake)))
            short = (textwrap.shorten(each, _LONGEST_ANSWER, placeholder=" …") for each in answers)
            item = QTreeWidgetItem([texts, "\n".join(short)])
            item.setToolTip(0, as_plain(texts))
            item.setToolTip(1, as_plain("\n".join(each[:_LONGEST_TIP] for each in answers)))
            self.addTopLevelItem(item)

    def _open(self, item: QTreeWidgetItem) -> None:
        entry, mistake = self._listed[self.indexOfTopLevelItem(item)]
        self.opened.emit(entry, mistake.texts)
