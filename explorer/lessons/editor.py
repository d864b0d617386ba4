"""A lesson as its author sees it: the list of pages, and the words of one."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from explorer.lessons.lesson import LONGEST_TEXT, LONGEST_TITLE
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.ring import plain_name
from explorer.ui import dialogs
from explorer.ui.controls import (
    STRETCH,
    ElidedLabel,
    button,
    check_box,
    column,
    combo,
    row,
    text_box,
)

_NO_RING = "No ring round anything"


def _line_edit(name: str) -> QLineEdit:
    made = QLineEdit(placeholderText=name, maxLength=LONGEST_TITLE)
    made.setAccessibleName(name)
    return made


class Editor(QWidget):
    """Edits the text and the order of pages. `Lessons` and `Author` connect its other buttons."""

    page_chosen = Signal()
    ring_changed = Signal()

    def __init__(self, parts_to_ring: Callable[[], Sequence[str]]) -> None:
        super().__init__()
        self.lesson: OpenLesson | None = None
        self._parts_to_ring = parts_to_ring
        self.name = _line_edit("The lesson's title")
        self.list = QListWidget()
        self.list.setAccessibleName("Pages")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tip = "A new page that shows the window as it is now"
        self.add = button("Add this view as a page", tip, role="primary")
        self.up = button("↑", "Move the page up", lambda: self._move(-1))
        self.down = button("↓", "Move the page down", lambda: self._move(1))
        self.update_state = button("Use this view", "Make this page show the window as it is now")
        self.delete = button("Delete", "Delete this page", self._ask_to_delete)
        self.title = _line_edit("The page's title")
        self.text = text_box(f"What the student reads: plain text, to {LONGEST_TEXT:,} characters")
        self.question = button("Add question…", "Ask something that Treelens can check")
        self.ring = combo("Draw the student's eye to one part of the window, with an orange ring")
        self.plays = check_box("Play the animation", "Start the animation when the page opens")
        self.status = ElidedLabel()
        self.save = button("Save", "Save the lesson as one file (Ctrl+Shift+S)")
        self.read = button("Try it", "See it as a student will")
        self.leave = button("Close", "Close the lesson")

        arranging = row(self.up, self.down, (self.update_state, 1), self.delete, spacing=4)
        extras = row(self.question, STRETCH, self.plays, spacing=6)
        ending = row(self.save, self.read, STRETCH, self.leave, spacing=6)
        words = self.title, (self.text, 3), self.ring, extras
        pages = (self.list, 3), self.add, arranging
        self.setLayout(column(self.name, *pages, *words, self.status, ending, spacing=5))

        self.name.textEdited.connect(self._set_name)
        self.list.currentRowChanged.connect(self._choose)
        self.title.textEdited.connect(lambda text: self._change(title=text))
        self.text.textChanged.connect(lambda: self._change(text=self.text.toPlainText()))
        self.plays.clicked.connect(lambda is_ticked: self._change(plays=is_ticked))
        self.ring.activated.connect(self._choose_ring)

    def show_lesson(self, lesson: OpenLesson) -> None:
        self.lesson = lesson
        page = lesson.page
        self.name.setText(lesson.lesson.title)
        self.title.setText(page.title if page else "")
        for field in (self.name, self.title):  # or a long title would show only its end
            field.setCursorPosition(0)
        with QSignalBlocker(self.text):
            self.text.setPlainText(page.text if page else "")
        self.plays.setChecked(bool(page and page.plays))
        self.question.setText("Edit question…" if page and page.question else "Add question…")
        of_a_page = self.update_state, self.delete, self.title, self.text, self.question
        for widget in (*of_a_page, self.ring, self.plays, self.save, self.read):
            widget.setEnabled(page is not None)
        self.up.setEnabled(lesson.index > 0)
        self.down.setEnabled(lesson.index + 1 < len(lesson.pages))
        self.show_rings()
        self._show_list()

    def show_rings(self) -> None:
        page = self.lesson.page if self.lesson else None
        now = page.points_at if page else ""
        self.ring.clear()
        self.ring.addItem(_NO_RING, "")
        for part in dict.fromkeys(filter(None, [*self._parts_to_ring(), now])):
            self.ring.addItem(f"Ring {plain_name(part)}", part)
        self.ring.setCurrentIndex(self.ring.findData(now))

    def _show_list(self) -> None:
        assert self.lesson
        pages = self.lesson.pages
        with QSignalBlocker(self.list):
            if self.list.count() != len(pages):
                self.list.clear()
                self.list.addItems([""] * len(pages))
            for index, page in enumerate(pages):
                number = f"{index + 1}{' ?' if page.question else ''}"
                self.list.item(index).setText(f"{number}  {page.title or page.state.tab}")
            self.list.setCurrentRow(self.lesson.index)
        self.show_status()

    def show_status(self) -> None:
        assert self.lesson
        page = self.lesson.page
        if page is None:
            self.status.say("Set the window up, then add it as a page.")
        elif len(page.text) > LONGEST_TEXT:
            self.status.say(f"Too long: {len(page.text):,} of {LONGEST_TEXT:,} characters", "error")
        else:
            self.status.say("There are unsaved changes." if self.lesson.is_changed else "")

    def _set_name(self, title: str) -> None:
        assert self.lesson
        self.lesson.set_title(title)
        self.show_status()

    def _change(self, **fields: object) -> None:
        assert self.lesson
        self.lesson.change_page(**fields)
        self._show_list()

    def _choose_ring(self) -> None:
        self._change(points_at=self.ring.currentData())
        self.ring_changed.emit()

    def _choose(self, index: int) -> None:
        if self.lesson and index >= 0:
            self.lesson.index = index
            self.page_chosen.emit()

    def _move(self, direction: int) -> None:
        assert self.lesson
        self.lesson.move_page(direction)
        self.show_lesson(self.lesson)

    def _ask_to_delete(self) -> None:
        lesson = self.lesson
        assert lesson

        def delete() -> None:
            lesson.delete_page()
            self.page_chosen.emit()

        dialogs.ask(self, f"Delete page {lesson.index + 1}?", {"Delete the page": delete})
