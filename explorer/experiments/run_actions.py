"""The buttons under the Results tab's list of runs."""

from PySide6.QtCore import QFile
from PySide6.QtWidgets import QWidget

from engine.errors import InputError, explain
from engine.runs.config import differences
from explorer.experiments.run_table import RunTable
from explorer.state.run_list import RunList
from explorer.ui import dialogs
from explorer.ui.controls import (
    button,
    row,
)
from explorer.ui.opening import explore
from explorer.ui.tab import Tab


class RunActions(QWidget):
    def __init__(self, tab: Tab, runs: RunList, table: RunTable) -> None:
        super().__init__()
        self.tab = tab
        self.runs = runs
        self.table = table
        self.explore = button("Explore", "Load this run into the other tabs", self._explore)
        self.compare = button(
            "Compare", "List the settings in which two runs differ", self._compare
        )
        self.rename = button("Rename", "Rename this run's folder", self._rename)
        self.delete = button("Delete", "Move these runs to the trash", self._delete)
        self.setLayout(row(self.explore, self.compare, self.rename, self.delete, spacing=5))
        table.chosen.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        chosen = self.table.selection
        may_change = not any(entry.run.is_bundled or entry.active for entry in chosen)
        self.explore.setEnabled(len(chosen) == 1)
        self.compare.setEnabled(len(chosen) == 2 and all(entry.config for entry in chosen))
        self.rename.setEnabled(may_change and len(chosen) == 1)
        self.delete.setEnabled(may_change and len(chosen) >= 1)

    def _explore(self) -> None:
        explore(self.tab, self.table.selection[0])

    def _compare(self) -> None:
        first, second = self.table.selection
        assert first.config and second.config
        found = differences(first.config, second.config)
        lines = [f"{name}:  {a}  →  {b}" for name, (a, b) in found.items()]
        body = "\n".join(lines) or "The settings are the same."
        dialogs.tell(self, f"{first.run.name}  →  {second.run.name}\n\n{body}")

    def _rename(self) -> None:
        run = self.table.selection[0].run

        def rename(name: str) -> None:
            try:
                if name != run.name:
                    self.runs.elsewhere.append(run.rename(name))
                    self.tab.document.forget(run)
            except (InputError, OSError) as error:
                dialogs.tell(self, f"Not renamed: {explain(error)}")
            self.runs.refresh()

        dialogs.ask_text(self, "A new name for this run", run.name, rename)

    def _delete(self) -> None:
        runs = [entry.run for entry in self.table.selection]

        def delete() -> None:
            kept = []
            for run in runs:
                if not run.is_running() and QFile(str(run.path)).moveToTrash():
                    self.tab.document.forget(run)
                else:
                    kept.append(f"{run.path} could not be moved to the trash, so it is kept.")
            if kept:
                dialogs.tell(self, "\n".join(kept))
            self.runs.refresh()

        names = ", ".join(run.name for run in runs)[:500]
        dialogs.ask(self, f"Move {names} to the trash?", {"Move to the trash": delete})
