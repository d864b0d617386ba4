"""The dialogs by which a student hands answers in, and a lecturer marks a folder of them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from engine.errors import InputError, counted, explain
from explorer.lessons import answers
from explorer.lessons.lesson import LONGEST_TITLE, Lesson, folder_name
from explorer.lessons.marks import Marks, mark_folder
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.progress import UNANSWERED, UNCHECKED
from explorer.ui import dialogs

_REMARKS_LISTED = 8
_STILL_OPEN = {UNANSWERED: "Not answered", UNCHECKED: "Not checked, and handed in as it stands"}
# Takes a file, the work that writes it on a thread, and what gets its result or its refusal
Writer = Callable[[Path, Callable[[], Marks], Callable[[Marks], None], Callable[[str], None]], None]


def ask_to_hand_in(parent: QWidget, lesson: OpenLesson) -> None:
    asked = counted(len(lesson.outcomes), "question")
    lines = [f"You have answered {lesson.answered} of {asked}."]
    for sign, words in _STILL_OPEN.items():
        if pages := [str(index + 1) for index, each in lesson.signs.items() if each == sign]:
            lines.append(f"{words}: page{'s' * (len(pages) > 1)} {', '.join(pages)}.")
    answered = "\n".join([*lines, ""])

    def write(name: str, path: Path) -> None:
        try:
            lesson.progress.hand_in(lesson.lesson, name, path)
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
        dialogs.ask_text(parent, f"{answered}\n{request}", lesson.progress.student, named)

    ask("Your name, as your lecturer knows it:")


def ask_to_mark(parent: QWidget, lesson: Lesson, write: Writer) -> None:
    def start(folder: Path, output: Path) -> None:
        def work() -> Marks:  # on its own copy of the models, so the lesson may be closed meanwhile
            return mark_folder(OpenLesson.unpacked(lesson), folder, output)

        write(output, work, partial(done, output), refused)

    def done(output: Path, marks: Marks) -> None:
        remarks = marks.remarks()
        lines = [marks.summary(), f"The table is in {output}", *remarks[:_REMARKS_LISTED]]
        if len(remarks) > _REMARKS_LISTED:
            lines.append(f"The table has notes on {len(remarks) - _REMARKS_LISTED:,} more.")
        dialogs.tell(parent, "\n\n".join(lines))

    def refused(reason: str) -> None:
        dialogs.tell(parent, f"No table was written: {reason}.")

    def chosen(folder: Path) -> None:
        file = f"{folder_name(f'Marks - {lesson.title}')}.csv"
        dialogs.choose_new_file(parent, "Save the table of marks", file, partial(start, folder))

    dialogs.choose_path(parent, "The folder of students' answers", chosen, folder=True)
