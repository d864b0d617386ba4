"""A table of marks, worked out afresh from a folder of answers that were handed in."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine import cancellation
from engine.analysis.exercises import KINDS, Exercise, Setting
from engine.data.labels import listed
from engine.data.writing import Rows, csv_text
from engine.errors import (
    DamagedFile,
    InputError,
    as_sentence,
    counted,
    explain,
    is_expected,
    quoted,
)
from engine.runs import guard, storage
from explorer.lessons.answers import SUFFIX, Answer, AnswerSheet, Asked
from explorer.lessons.lesson import LONGEST_TITLE, Lesson
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.progress import Progress
from explorer.lessons.setting import setting_of

_OTHER_VERSION = "other version"  # in place of a mark
_FIRST_HEADINGS = "Student", "File", "Right", "Out of"
_LONGEST_NOTE = 200  # characters; a damaged file's message may quote from it
_LONGEST_TYPED = 1000
_SYSTEM_FILES = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini", re.IGNORECASE)


class _Question(NamedTuple):
    page: int  # from 1
    title: str
    asked: Asked
    exercise: Exercise
    setting: Setting | None

    @property
    def is_written(self) -> bool:
        return KINDS[self.exercise.kind].is_typed or self.exercise.kind == "fool"


@dataclass
class Row:
    """What became of one file."""

    file: str
    student: str = ""
    marks: list[int | str] = field(default_factory=list)  # none if it could not be marked
    notes: list[str] = field(default_factory=list)
    typed: dict[int, str] = field(default_factory=dict)  # by page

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
    questions: list[_Question]
    rows: list[Row]
    system_files: int
    left_out: list[str]  # a sentence on each question that cannot be asked

    def table(self) -> Rows:
        headings = [f"Page {q.page}: {q.title}".removesuffix(": ") for q in self.questions]
        written = [question.page for question in self.questions if question.is_written]
        last_headings = "Notes", *(f"Typed on page {page}" for page in written)
        table: list[list[int | str]] = [
            [*_FIRST_HEADINGS, *map(_one_line, headings), *last_headings]
        ]
        for row in self.rows:
            marks = [row.right, row.out_of, *row.marks] if row.marks else []
            cells = marks or [""] * (2 + len(headings))
            notes = " ".join([*row.notes, *(self.left_out if marks else ())])
            last = map(_one_line, [notes, *(row.typed.get(page, "") for page in written)])
            table.append([_one_line(row.student), _one_line(row.file), *cells, *last])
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
        """Give a line for each question and file that a lecturer should look at."""
        files = [_one_line(f"{row.file}: {' '.join(row.notes)}") for row in self.rows if row.notes]
        return [*self.left_out, *files]


def _questions(lesson: OpenLesson) -> tuple[list[_Question], list[str]]:
    """List the questions that can be asked, and say why any other cannot."""
    questions, left_out = [], []
    for number, page in enumerate(lesson.pages, 1):
        if page.question:
            try:
                setting = setting_of(page.question, page.state, lesson.folder)
            except InputError as error:
                left_out.append(f"Page {number} is left out, as it cannot be asked: {error}.")
            else:
                asked = Answer.blank(page).asked
                questions.append(_Question(number, page.title, asked, page.question, setting))
    if not questions:
        raise InputError(" ".join(left_out).removesuffix(".") or "this lesson has no questions")
    return questions, left_out


def _is_table_of_marks(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(100).startswith(",".join(_FIRST_HEADINGS))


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
    try:
        return AnswerSheet.load(path)
    except DamagedFile as error:
        if not isinstance(error.__cause__, json.JSONDecodeError):
            raise
        state = "damaged or cut short" if start.strip() else "empty"
        raise InputError(f"it is {state}; ask the student for it again") from error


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


def _mark_sheet(sheet: AnswerSheet, lesson: Lesson, questions: list[_Question], row: Row) -> None:
    title = lesson.title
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
    elif (extra := len(sheet.answers) - len(Progress().sheet(lesson).answers)) > 0:
        row.notes.append(f"It is for another version, with {counted(extra, 'more question')}.")
    given = sheet.by_question
    if reworded := [q.page for q in questions if q.asked in answers and q.asked not in given]:
        pages = ", ".join(map(str, reworded))
        row.notes.append(f"Marked, though the question was worded otherwise on page: {pages}.")
    for question in questions:
        cancellation.check()
        answer = answers.get(question.asked)
        row.marks.append(_mark_answer(answer, question, row) if answer else _OTHER_VERSION)
        if answer:
            row.typed[question.page] = (answer.typed or " ; ".join(answer.texts))[:_LONGEST_TYPED]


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
    questions, left_out = _questions(lesson)
    rows, system_files = [], 0
    for path in sorted(_entries(folder)):
        cancellation.check()
        if _SYSTEM_FILES.fullmatch(path.name):
            system_files += 1
        elif path != folder and not _is_table_of_marks(path):
            rows.append(row := Row(path.relative_to(folder).as_posix()))
            try:
                sheet = _read(path)
            except (InputError, OSError) as error:
                row.notes.append(as_sentence(f"not marked: {_reason(error, path)}"))
            else:
                _mark_sheet(sheet, lesson.lesson, questions, row)
    if not rows:
        raise InputError(f"there are no files in {folder}")
    _note_shared_names(rows)
    rows.sort(key=lambda row: (not row.student, row.student.casefold()))
    marks = Marks(questions, rows, system_files, left_out)
    marks.save(output)
    return marks
