"""The Batch tab."""

from typing import Any

import msgspec
from msgspec import structs
from PySide6.QtWidgets import QLineEdit

from engine.errors import InputError, ParseError
from engine.inference.model import Model
from engine.tasks.base import MAX_CHARACTERS, Task
from engine.trees.schedule import SCHEDULES
from explorer.state.document import Document
from explorer.state.stored import SavedState
from explorer.ui.controls import ButtonGroup, button, label, row
from explorer.views.base import View
from explorer.views.batch import BatchOptions
from explorer.views.batch.scene import SCHEDULE_HINTS
from explorer.views.stepped_tab import SteppedTab

MAX_ADDED = 8
_ROWS_AT_FIRST = 4  # with the typed ones


def _examples(task: Task) -> list[str]:
    return list(dict.fromkeys(text for sample in task.samples for text in sample.texts))


def _first_rows(task: Task) -> tuple[str, ...]:
    """Examples of middling length, since a batch of one or two has little to share."""
    later = [text for text in _examples(task) if text not in task.samples[0].texts]
    middling = [text for text in later if 8 <= len(text) <= 40]
    to_add = _ROWS_AT_FIRST - len(task.fields)
    return tuple(middling[-to_add:])


class BatchTab(SteppedTab):
    def __init__(self, document: Document, view: View) -> None:
        super().__init__(document, view)
        self.added: dict[str, tuple[str, ...]] = {}  # by task
        tips = {name: hint.capitalize() for name, hint in SCHEDULE_HINTS.items()}
        self.schedule = ButtonGroup("Schedule", SCHEDULES, tips)
        self.schedule.show_choice(SCHEDULES.index("stack"))
        self.schedule.chosen.connect(self.refresh)
        self.entry = QLineEdit(
            placeholderText="Type another input and press Enter", maxLength=2 * MAX_CHARACTERS
        )
        self.entry.setAccessibleName("Another input for the batch")
        self.entry.returnPressed.connect(self._add)
        add = button("Add", "Add this input as a row; with none typed, add an example", self._add)
        remove = button("Remove", "Remove the last added row", lambda: self._keep(self.more[:-1]))
        controls = row(label("Schedule"), self.schedule, (self.entry, 1), add, remove)
        self.rows.insertLayout(0, controls)

    @property
    def more(self) -> tuple[str, ...]:
        """The inputs that run in the batch after the typed ones."""
        task = self.document.task
        return self.added.get(task.name, _first_rows(task))

    def _add(self) -> None:
        task = self.document.task
        taken = (*self.more, *self.document.texts)
        examples = (text for text in _examples(task) if text not in taken)
        text = self.entry.text() or next(examples, "")
        try:
            plain = task.spelt_out(text, self.document.texts)[0]
            alone = task.ask([task.parse(plain)] * len(task.fields))
        except ParseError as error:
            self.entry.setCursorPosition(error.position - 1)
            return self.document.error_message.emit(f"Not added: {error}")
        if model := self.document.model_for(self.suits):
            try:
                model.check_variables(alone)
            except InputError as error:
                return self.document.error_message.emit(f"Not added: {error}.")
        if len(self.more) >= MAX_ADDED:
            return self.document.error_message.emit(f"The limit is {MAX_ADDED} added rows.")
        self.entry.clear()
        self._keep((*self.more, text))

    def _keep(self, more: tuple[str, ...]) -> None:
        self.added[self.document.task.name] = more
        self.refresh()

    def act(self, name: str, *arguments: Any) -> None:
        self.schedule.buttons[SCHEDULES.index(arguments[0])].click()

    def options(self, model: Model) -> BatchOptions:
        return msgspec.convert(
            {"schedule": SCHEDULES[self.schedule.index], "more": self.more}, BatchOptions
        )

    def save_into(self, saved: SavedState) -> SavedState:
        schedule = SCHEDULES[self.schedule.index]
        return structs.replace(super().save_into(saved), batch=self.more, schedule=schedule)

    def restore(self, saved: SavedState) -> None:
        super().restore(saved)
        if saved.batch is not None:
            self.added[saved.task] = saved.batch[:MAX_ADDED]
        if saved.schedule in SCHEDULES:
            self.schedule.show_choice(SCHEDULES.index(saved.schedule))


TAB = BatchTab
