"""The dialogs by which a student hands answers in, and a lecturer marks a folder of them."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from engine.errors import InputError, counted, explain
from explorer.lessons import answers
from explorer.lessons.lesson import LONGEST_TITLE, Lesson, folder_name
from explorer.lessons.marks import Marks, mark_folder
from explorer.lessons.open_lesson import OpenLesson
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.ui import dialogs

_REMARKS_LISTED = 8


def ask_to_hand_in(parent: QWidget, lesson: OpenLesson) -> None:
    asked = counted(len(lesson.outcomes), "question")
    answered = f"You have answered {lesson.answered} of {asked}."

    def write(name: str, path: Path) -> None:
        try:
            lesson.hand_in(name, path)
        except (InputError, OSError) as error:
            return dialogs.tell(parent, f"Your answers were not written: {explain(error)}")
        dialogs.tell(parent, f"Your answers are in {path}\n\nNow send that file to your lecturer.")

    def named(typed: str) -> None:
        name = " ".join(typed.split())[:LONGEST_TITLE]
        if not name:
            return ask("Your lecturer needs your name. Please type it:")
        file = folder_name(f"{name} - {lesson.lesson.title}") + answers.SUFFIX
        dialogs.choose_new_file(parent, "Save your answers", file, partial(write, name))

    def ask(request: str) -> None:
        dialogs.ask_text(parent, f"{answered}\n{request}", lesson.student, named)

    ask("Your name, as your lecturer knows it:")


class Marker:
    def __init__(self, parent: QWidget, document: Document) -> None:
        self._parent = parent
        self._document = document
        self._job = Job(parent)

    def ask(self, lesson: Lesson) -> None:
        if self._job.busy:
            return dialogs.tell(self._parent, "The last folder is still being marked.")

        def chosen(folder: Path) -> None:
            file = f"{folder_name(f'Marks - {lesson.title}')}.csv"
            then = partial(self._start, lesson, folder)
            dialogs.choose_new_file(self._parent, "Save the table of marks", file, then)

        dialogs.choose_path(self._parent, "The folder of students' answers", chosen, folder=True)

    def _start(self, lesson: Lesson, folder: Path, output: Path) -> None:
        def work() -> Marks:  # on its own copy of the models, so the lesson may be closed meanwhile
            return mark_folder(OpenLesson.unpacked(lesson), folder, output)

        def done(marks: Marks) -> None:
            self._document.status_message.emit(f"Wrote {output}")
            remarks = marks.remarks()
            lines = [marks.summary(), f"The table is in {output}", *remarks[:_REMARKS_LISTED]]
            if len(remarks) > _REMARKS_LISTED:
                lines.append(f"The table has notes on {len(remarks) - _REMARKS_LISTED:,} more.")
            dialogs.tell(self._parent, "\n\n".join(lines))

        def refused(reason: str) -> None:
            self._document.status_message.emit("")
            dialogs.tell(self._parent, f"No table was written: {reason}.")

        self._document.status_message.emit(f"Marking the answers in {folder}…")
        self._job.start(work, done, refused)
