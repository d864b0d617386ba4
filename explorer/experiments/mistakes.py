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
_LONGEST_OUTPUT = 14  # characters


def _rank(mistake: Mistake) -> float:
    return -abs(mistake.numbers[0] - mistake.numbers[1]) if mistake.numbers else mistake.size


def _answers(entry: Entry, mistake: Mistake) -> list[str]:
    if mistake.numbers:
        return [number_text(number) for number in mistake.numbers]
    if entry.config and entry.config.objective.writes:
        outputs = map(entry.config.find_task().notation.badge, (mistake.truth, mistake.prediction))
        return [textwrap.shorten(output, _LONGEST_OUTPUT, placeholder=" …") for output in outputs]
    is_exact = entry.config is None or entry.config.objective.classes_are_targets
    sign = "" if is_exact else "≈"  # format 1 kept only the grade of a number
    return [sign + mistake.truth, sign + mistake.prediction]


def _in_words(entry: Entry, mistake: Mistake) -> list[str]:
    """Spell out the truth and the answer, which the list has only as signs."""
    if mistake.numbers or entry.config is None:
        return _answers(entry, mistake)
    task = entry.config.find_task()
    return [  # "no answer" is not one of the task's labels
        task.notation.describe(label) if label in task.labels else label[:400]
        for label in (mistake.truth, mistake.prediction)
    ]


class MistakeList(QTreeWidget):
    opened = Signal(object, object)  # a run's entry, and the texts of its mistake

    def __init__(self) -> None:
        super().__init__()
        self._listed: list[tuple[Entry, Mistake]] = []
        self.setRootIsDecorated(False)
        self.setAccessibleName("Mistakes")
        self.setHeaderLabels(["Input", "Truth", "It said"])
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
            texts = "   vs   ".join(mistake.texts)[:200]
            item = QTreeWidgetItem([texts, *_answers(entry, mistake)])
            for place, text in enumerate([texts, *_in_words(entry, mistake)]):
                item.setToolTip(place, as_plain(text))
            self.addTopLevelItem(item)

    def _open(self, item: QTreeWidgetItem) -> None:
        entry, mistake = self._listed[self.indexOfTopLevelItem(item)]
        self.opened.emit(entry, mistake.texts)
