"""The button that puts the other side, or another model, beside the picture."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QPushButton

from engine.runs.folder import Run
from explorer.state.document import OTHER_SIDE, Beside, Document
from explorer.widgets.tab import Tab
from explorer.widgets.trace_tab import TraceTab


class BesideButton(QPushButton):
    def __init__(self, document: Document) -> None:
        super().__init__("Beside")
        self.document = document
        self._choices: list[Beside] = []
        self._chosen: Beside = None
        self.setToolTip("Show the other side, or another model, beside this one")
        self.setProperty("role", "menu")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(QMenu(self))
        self.menu().aboutToShow.connect(self._fill)

    def follow(self, tab: Tab) -> None:
        choices = tab.beside_choices() if isinstance(tab, TraceTab) else []
        self._choices = [None, *choices]
        self._chosen = self.document.beside if self.document.beside in choices else None
        self.setVisible(bool(choices))
        self.setProperty("on", self._chosen is not None)
        self.style().polish(self)

    def _name(self, choice: Beside) -> str:
        if isinstance(choice, Run):
            return choice.name.replace("&", "&&")
        return "A beside B" if choice == OTHER_SIDE else "Nothing"

    def _fill(self) -> None:
        menu = self.menu()
        menu.clear()
        for choice in self._choices:
            item = menu.addAction(self._name(choice), partial(self.document.show_beside, choice))
            item.setCheckable(True)
            item.setChecked(choice == self._chosen)
