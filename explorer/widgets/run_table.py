"""A sortable table of runs, whose selection survives updates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QItemSelectionModel, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.runs.folder import Run
from explorer.state.run_list import Entry
from explorer.widgets.canvas import as_plain

Column = Callable[[Entry], tuple[str, Any]]  # the text, and what it sorts by


class _Item(QTreeWidgetItem):
    entry: Entry
    keys: list[Any]

    def __lt__(self, other: Any) -> bool:
        tree = self.treeWidget()
        column = tree.sortColumn() if tree else 0
        return bool(self.keys[column] < other.keys[column])


class RunTable(QTreeWidget):
    chosen = Signal()

    def __init__(self, name: str, columns: Mapping[str, Column]) -> None:
        super().__init__()
        self._columns = list(columns.values())
        self._items: dict[Run, _Item] = {}
        self.setAccessibleName(name)
        self.setHeaderLabels(list(columns))
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.header().setStretchLastSection(False)
        self.header().setMinimumSectionSize(62)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setResizeContentsPrecision(0)  # measure only the rows in sight
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.header().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.itemSelectionChanged.connect(self.chosen)

    @property
    def selection(self) -> list[Entry]:
        return [item.entry for item in reversed(self._items.values()) if item.isSelected()]

    def show_entries(self, entries: Sequence[Entry]) -> None:
        """New ones go on top."""
        before, wanted = self.selection, {entry.run for entry in entries}
        self.blockSignals(True)
        for run in self._items.keys() - wanted:
            self.takeTopLevelItem(self.indexOfTopLevelItem(self._items.pop(run)))
        for entry in entries:
            item = self._items.get(entry.run) or _Item()
            if getattr(item, "entry", None) is not entry:
                cells = [column(entry) for column in self._columns]
                item.entry, item.keys = entry, [key for _, key in cells]
                for place, (text, _) in enumerate(cells):
                    item.setText(place, text)
                item.setToolTip(0, as_plain(f"{entry.run.path}\n{entry.status.message}".strip()))
            if entry.run not in self._items:
                self._items[entry.run] = item
                self.insertTopLevelItem(0, item)
        self.blockSignals(False)
        if self.selection != before:
            self.chosen.emit()

    def choose(self, runs: Sequence[Run]) -> None:
        self.blockSignals(True)
        self.clearSelection()
        for item in (self._items[run] for run in runs if run in self._items):
            self.setCurrentItem(
                item,
                0,
                QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows,
            )
        self.blockSignals(False)
        self.chosen.emit()
