"""`treelens mark`. It needs no Qt, and is here because it reads a lesson."""

from pathlib import Path
from typing import Annotated

import typer

from explorer.lessons.lesson import bundled_lessons
from explorer.lessons.marks import mark_folder
from explorer.lessons.open_lesson import OpenLesson


def mark(
    lesson: Annotated[
        Path, typer.Argument(help="Your copy of the lesson, or its number in the Lessons menu.")
    ],
    folder: Annotated[Path, typer.Argument(help="The files that were handed in, at any depth.")],
    *,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE.csv", help="The table to write.")
    ],
) -> None:
    """Make a table of marks from students' answers to a lesson."""
    by_number = {title.split()[0]: path for title, path in bundled_lessons().items()}
    file = lesson if lesson.is_file() else by_number.get(str(lesson), lesson)
    marks = mark_folder(OpenLesson.read(file), folder, output)
    print(*marks.remarks(), marks.summary(), f"Wrote {output}", sep="\n")
