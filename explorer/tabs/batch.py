"""The Batch tab."""

from collections.abc import Callable
from typing import Any

from msgspec import structs
from PySide6.QtWidgets import QLineEdit

from engine.analysis.batching import trace_batch
from engine.errors import ParseError
from engine.inference.model import Model
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.tasks.base import MAX_CHARACTERS, Question
from engine.trees.schedule import SCHEDULES
from explorer.scenes.batch import BatchPicture, BatchScene
from explorer.scenes.ink import Scene
from explorer.state.document import Document
from explorer.state.stored import Saved
from explorer.widgets.controls import Choice, button, label, row
from explorer.widgets.tab import SteppedTab

MOST_ADDED = 8


class BatchTab(SteppedTab):
    title = "Batch"
    needs = "Schedules belong to tree models, and none is loaded for this task."
    shows_sides = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.added: dict[str, tuple[str, ...]] = {}  # by task
        self.schedule = Choice("Schedule", SCHEDULES)
        self.schedule.show_choice(SCHEDULES.index("stack"))
        self.schedule.chosen.connect(self.refresh)
        self.entry = QLineEdit(
            placeholderText="Type another input and press Enter", maxLength=2 * MAX_CHARACTERS
        )
        self.entry.setAccessibleName("Another input for the batch")
        self.entry.returnPressed.connect(self._add)
        add = button("Add", "Add this input as a row; with none typed, add an example", self._add)
        remove = button("Remove", "Remove the last added row", lambda: self._keep(self.more[:-1]))
        self.rows.insertLayout(
            0, row(label("Schedule"), self.schedule, (self.entry, 1), add, remove)
        )

    @property
    def more(self) -> tuple[str, ...]:
        return self.added.get(self.document.task.name, ())

    def suits(self, model: Model) -> bool:
        return Offer.STACK in model.offers

    def _add(self) -> None:
        task, taken = self.document.task, (*self.more, *self.document.texts)
        examples = (text for lesson in task.samples for text in lesson.texts if text not in taken)
        text = self.entry.text() or next(examples, "")
        try:
            alone = task.ask([task.parse(text)] * len(task.fields))
        except ParseError as error:
            self.entry.setCursorPosition(error.position - 1)
            return self.document.trouble.emit(f"Not added: {error}")
        if not alone.answerable:
            return self.document.trouble.emit(f"Not added. {' '.join(alone.notes)}")
        if len(self.more) >= MOST_ADDED:
            return self.document.trouble.emit(f"The limit is {MOST_ADDED} added rows.")
        self.entry.clear()
        self._keep((*self.more, text))

    def _keep(self, more: tuple[str, ...]) -> None:
        self.added[self.document.task.name] = more
        self.refresh()

    def act(self, name: str, *arguments: Any) -> None:
        self.schedule.buttons[SCHEDULES.index(arguments[0])].click()

    def computation(
        self, model: Model, question: Question, side: int
    ) -> Callable[[], BatchPicture]:
        more, schedule = self.more, SCHEDULES[self.schedule.index]
        edits = self.document.edits_of(model)
        return lambda: BatchPicture(trace_batch(Trace(model, question, edits), more), schedule)

    def first_position(self) -> float:
        return 0

    def scene_at(self, picture: BatchPicture, position: float, live: bool) -> Scene:
        current = live and not self.canvas.dimmed
        return BatchScene(picture, position, self.document.lit if current else None)

    def save_into(self, saved: Saved) -> Saved:
        schedule = SCHEDULES[self.schedule.index]
        return structs.replace(super().save_into(saved), batch=self.more, schedule=schedule)

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self.added[saved.task] = saved.batch[:MOST_ADDED]
        if saved.schedule in SCHEDULES:
            self.schedule.show_choice(SCHEDULES.index(saved.schedule))
