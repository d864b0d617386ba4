"""A table of marks, worked out afresh from a folder of answers that were handed in."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine import cancellation
from engine.analysis.exercises import Exercise, Setting
from engine.data.labels import listed
from engine.data.writing import Rows, csv_text
from engine.errors import InputError, as_sentence, counted, explain, is_expected, quoted
from engine.runs import guard, storage
from explorer.lessons.answers import SUFFIX, Answer, AnswerSheet, Asked
from explorer.lessons.lesson import LONGEST_TITLE
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.setting import setting_of

_OTHER_VERSION = "other version"  # in place of a mark
_LONGEST_NOTE = 200  # characters; a damaged file's message may quote from it
_SYSTEM_FILES = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini", re.IGNORECASE)


class _Question(NamedTuple):
    page: int  # from 1
    title: str
    asked: Asked
    exercise: Exercise
    setting: Setting | None


@dataclass
class Row:
    """What became of one file."""

    file: str
    student: str = ""
    marks: list[int | str] = field(default_factory=list)  # none if it could not be marked
    notes: list[str] = field(default_factory=list)

    @property
    def right(self) -> int:
        return self.marks.count(1)

    @property
    def out_of(self) -> int:
        """A question that the student never saw is not held against them."""
        return len(self.marks) - self.marks.count(_OTHER_VERSION)


def _one_line(text: str) -> str:
    return " ".join("".join(c if unicodedata.category(c) != "Cc" else " " for c in text).split())


class Marks(NamedTuple):
    headings: list[str]  # of the questions
    rows: list[Row]
    system_files: int

    def table(self) -> Rows:
        table: list[list[int | str]] = [
            ["Student", "File", "Right", "Out of", *map(_one_line, self.headings), "Notes"]
        ]
        for row in self.rows:
            marks = [row.right, row.out_of, *row.marks] if row.marks else []
            cells = marks or [""] * (2 + len(self.headings))
            notes = " ".join(row.notes)
            table.append([_one_line(row.student), _one_line(row.file), *cells, _one_line(notes)])
        return table

    def save(self, path: Path) -> None:
        # Excel reads UTF-8 only after a byte order mark.
        storage.write_output(path, csv_text(self.table()).encode("utf-8-sig", "replace"))

    def summary(self) -> str:
        marked = sum(bool(row.marks) for row in self.rows)
        text = f"Marked {counted(marked, 'file')}."
        if others := len(self.rows) - marked:
            text += f" {others:,} more could not be marked; the table lists every one."
        if self.system_files:
            text += f" Passed over {counted(self.system_files, 'system file')}, such as .DS_Store."
        return text

    def remarks(self) -> list[str]:
        """Give a line for each file that a lecturer should look at."""
        return [_one_line(f"{row.file}: {' '.join(row.notes)}") for row in self.rows if row.notes]


def _questions(lesson: OpenLesson) -> list[_Question]:
    questions = []
    for number, page in enumerate(lesson.pages, 1):
        if page.question:
            try:
                setting = setting_of(page.question, page.state, lesson.folder)
            except InputError as error:
                raise InputError(f"the question on page {number}: {error}") from None
            questions.append(
                _Question(number, page.title, Answer.blank(page).asked, page.question, setting)
            )
    if not questions:
        raise InputError("this lesson has no questions")
    return questions


def _entries(folder: Path) -> Iterator[Path]:
    """Yield every file under the folder, and every folder that leads to none."""
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append):
        inside = [Path(parent, name) for name in (*files, *folders)]
        yield from (path for path in inside if path.is_symlink() or not path.is_dir())
        if not folders and all(map(_SYSTEM_FILES.fullmatch, files)) and "__MACOSX" not in parent:
            yield Path(parent)
    yield from (Path(error.filename) for error in unreadable)


def _read(path: Path) -> AnswerSheet:
    """Read answers whatever the file is called, since platforms and students rename files."""
    if path.is_dir():
        is_entered = not path.is_symlink() and os.access(path, os.R_OK)
        raise InputError("an empty folder" if is_entered else "a link or a locked folder")
    if not path.is_file():
        raise InputError("not a file that can be read")
    with path.open("rb") as file:
        start = file.read(1000).replace(b"\0", b"")  # an editor may have saved it as UTF-16
    if start.startswith(b"PK") and path.suffix.lower() in (".zip", SUFFIX):
        raise InputError("a zip archive; unpack it here, and mark again")
    if path.suffix.lower() != SUFFIX and not (b'"lesson"' in start and b'"student"' in start):
        raise InputError("not a file of answers")
    return AnswerSheet.load(path)


def _reason(error: Exception, path: Path) -> str:
    reason = explain(error).replace(f"{path}: ", "").replace(str(path), "it")
    return reason if len(reason) <= _LONGEST_NOTE else f"{reason[:_LONGEST_NOTE]}…"


def _mark_answer(answer: Answer, question: _Question, row: Row) -> int | str:
    if answer.is_blank:
        return ""
    try:
        return int(answer.mark(question.exercise, question.setting).is_right)
    except Exception as error:
        if not is_expected(error):
            raise
        reason = explain(error)[:_LONGEST_NOTE].rstrip(".")
        row.notes.append(f"Page {question.page} has an answer that Treelens refuses: {reason}.")
        return 0


def _mark_sheet(sheet: AnswerSheet, title: str, questions: list[_Question], row: Row) -> None:
    row.student = _one_line(sheet.student)[:LONGEST_TITLE]
    if not row.student:
        row.notes.append("It has no name.")
    answers = sheet.answers_to([question.asked for question in questions])
    unseen = [question for question in questions if question.asked not in answers]
    other = f"the lesson {quoted(sheet.lesson)}"
    if len(unseen) == len(questions):
        what = "another lesson, or version, with this title" if sheet.lesson == title else other
        return row.notes.append(f"Not marked: it is for {what}.")
    if sheet.lesson != title:
        row.notes.append(f"It is for {other}, which shares questions with this one.")
    if unseen:
        pages = ", ".join(str(question.page) for question in unseen)
        row.notes.append(
            f"It is for another version, where this page differs or is absent: {pages}. "
            "That is not counted, as right or as wrong."
        )
    elif extra := len(sheet.answers) - len(answers):
        row.notes.append(f"It is for another version, with {counted(extra, 'more question')}.")
    given = sheet.by_question
    if reworded := [q.page for q in questions if q.asked in answers and q.asked not in given]:
        pages = ", ".join(map(str, reworded))
        row.notes.append(f"Marked, though the question was worded otherwise on page: {pages}.")
    for question in questions:
        cancellation.check()
        answer = answers.get(question.asked)
        row.marks.append(_mark_answer(answer, question, row) if answer else _OTHER_VERSION)


def _note_shared_names(rows: list[Row]) -> None:
    """Two students may share a name, so every file keeps its own row."""
    by_name = defaultdict(list)
    for row in rows:
        if row.student:
            by_name[unicodedata.normalize("NFKC", row.student).casefold()].append(row)
    for same in by_name.values():
        for row in same if len(same) > 1 else ():
            others = listed(other.file for other in same if other is not row)
            row.notes.append(f"The same name is on {others}.")


def mark_folder(lesson: OpenLesson, folder: Path, output: Path) -> Marks:
    """Mark every file in the folder and its subfolders, and write the table to `output`."""
    if output.suffix.lower() != ".csv":
        raise InputError(f"the table is written as CSV, so {output} must end in .csv")
    guard.check_output(output)  # now, before the slow part
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; unpack the answers into one")
    questions = _questions(lesson)
    rows, system_files = [], 0
    for path in sorted(_entries(folder)):
        cancellation.check()
        if _SYSTEM_FILES.fullmatch(path.name):
            system_files += 1
        elif path != folder and os.path.realpath(path) != os.path.realpath(output):
            rows.append(row := Row(path.relative_to(folder).as_posix()))
            try:
                sheet = _read(path)
            except (InputError, OSError) as error:
                row.notes.append(as_sentence(f"not marked: {_reason(error, path)}"))
            else:
                _mark_sheet(sheet, lesson.lesson.title, questions, row)
    if not rows:
        raise InputError(f"there are no files in {folder}")
    _note_shared_names(rows)
    rows.sort(key=lambda row: (not row.student, row.student.casefold()))
    headings = [f"Page {each.page}: {each.title}".removesuffix(": ") for each in questions]
    marks = Marks(headings, rows, system_files)
    marks.save(output)
    return marks
