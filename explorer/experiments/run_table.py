"""A sortable table of runs, whose selection survives updates."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QItemSelectionModel, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.models.presets import PRESETS
from engine.runs.model_source import ModelSource
from explorer.state.run_list import Entry
from explorer.state.titles import short_title
from explorer.ui.canvas import as_plain

Column = Callable[[Entry], tuple[str, Any]]  # the text, and what it sorts by


def _name(entry: Entry) -> tuple[str, str]:
    return entry.run.name, entry.run.name


def state_of(entry: Entry) -> tuple[str, str]:
    """Give the cell of a run's state. A bundled model has none, and gets its title."""
    state = "in the lesson" if entry.run.is_carried else entry.status.state
    if entry.run.is_bundled and entry.config:
        state = short_title(entry.config, entry.run.name, is_bundled=True)
    return state, state


class _Item(QTreeWidgetItem):
    def __init__(self, entry: Entry, columns: Sequence[Column]) -> None:
        super().__init__()
        self._columns = columns
        self.show(entry)

    def show(self, entry: Entry) -> None:
        self.entry = entry
        cells = [column(entry) for column in self._columns]
        self.sort_keys = [key for _, key in cells]
        for place, (text, _) in enumerate(cells):
            self.setText(place, text)
        preset = PRESETS.get(entry.config.preset) if entry.config else None
        about = f"{preset.title}: {preset.description}" if preset else ""
        self.setToolTip(0, as_plain(f"{about}\n{entry.run.path}\n{entry.status.message}".strip()))

    def __lt__(self, other: Any) -> bool:
        table = self.treeWidget()
        column = table.sortColumn() if table else 0
        return bool(self.sort_keys[column] < other.sort_keys[column])


class RunTable(QTreeWidget):
    chosen = Signal()

    def __init__(self, name: str, more_columns: Mapping[str, Column]) -> None:
        super().__init__()
        columns = {"Run": _name, **more_columns}
        self._columns = list(columns.values())
        self._items: dict[ModelSource, _Item] = {}
        self.setAccessibleName(name)
        self.setHeaderLabels(list(columns))
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        header = self.header()
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(62)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setResizeContentsPrecision(0)  # measure only the rows in sight
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.itemSelectionChanged.connect(self.chosen)

    @property
    def selection(self) -> list[Entry]:
        """Newest first."""
        return [item.entry for item in reversed(self._items.values()) if item.isSelected()]

    def show_entries(self, entries: Sequence[Entry]) -> None:
        """New ones go on top."""
        selected_before = self.selection
        with QSignalBlocker(self):
            for gone in self._items.keys() - {entry.run for entry in entries}:
                self.takeTopLevelItem(self.indexOfTopLevelItem(self._items.pop(gone)))
            for entry in entries:
                item = self._items.get(entry.run)
                if item is None:
                    self._items[entry.run] = _Item(entry, self._columns)
                    self.insertTopLevelItem(0, self._items[entry.run])
                elif item.entry is not entry:
                    item.show(entry)
        if self.selection != selected_before:
            self.chosen.emit()

    def choose(self, runs: Sequence[ModelSource]) -> None:
        items = [self._items[run] for run in runs if run in self._items]
        with QSignalBlocker(self):
            self.clearSelection()
            if items:
                self.setCurrentItem(items[0], 0, QItemSelectionModel.SelectionFlag.NoUpdate)
            for item in items:
                item.setSelected(True)
        self.chosen.emit()
