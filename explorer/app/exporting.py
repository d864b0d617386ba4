"""The Export commands, for whichever tab is on show."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from engine import cancellation
from engine.data.writing import csv_text
from engine.errors import InputError, explain
from engine.runs.storage import write_output
from explorer.draw import export
from explorer.lessons.lesson import Lesson, folder_name
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.stored import LESSON_SUFFIX
from explorer.ui import dialogs
from explorer.ui.tab import Tab

_TREELENS = [sys.executable, "-P", "-m", "explorer"]
KINDS = {
    ".svg": "Picture as &SVG…",
    ".pdf": "Picture as P&DF…",
    ".png": "Picture as &PNG…",
    ".gif": "Animation as &GIF…",
    ".csv": "Numbers as &CSV…",
    ".tex": "Table as &LaTeX…",
}


def _maker(tab: Tab, suffix: str) -> Callable[[], bytes]:
    """A function that gives the file's bytes. It runs on another thread."""
    if suffix == ".gif" and (animation := tab.animation()):
        return lambda: export.gif_bytes(*animation)
    if suffix == ".csv" and (rows := tab.table()):
        # Excel reads UTF-8 only after a byte order mark.
        return lambda: csv_text(rows).encode("utf-8-sig", "replace")
    if suffix == ".tex" and (latex := tab.latex()):
        return lambda: latex
    if suffix in export.PICTURES and (figure := tab.figure()):
        data = export.picture_bytes(figure, suffix)  # here, since a plot is a widget
        return lambda: data
    raise InputError(f"the {tab.title} tab has nothing to write as {suffix or 'that'} just now")


def _handout(lesson: Lesson) -> bytes:
    """The lesson as a PDF. Widgets draw it, so it takes another process and not a thread."""
    with tempfile.TemporaryDirectory() as folder:
        file, pdf = Path(folder, f"lesson{LESSON_SUFFIX}"), Path(folder, "lesson.pdf")
        lesson.save(file)
        command = [*_TREELENS, "render", "lesson", str(file), "-o", str(pdf)]
        with Path(folder, "log").open("w+", encoding="utf-8", errors="replace") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
            try:
                while process.poll() is None:
                    cancellation.check()
                    time.sleep(0.05)
            finally:
                process.kill()
                process.wait()
            if process.returncode:
                log.seek(0)
                last_line = log.read().strip().rpartition("\n")[2]
                raise InputError(last_line.removeprefix("treelens: ") or "its process was killed")
        return pdf.read_bytes()


class Exporter:
    def __init__(self, window: QWidget, document: Document, tab: Callable[[], Tab]) -> None:
        self.window = window
        self.document = document
        self.tab = tab
        self._job = Job(window)
        self._path: Path | None = None
        self._afterwards: Callable[[], None] | None = None

    @property
    def writing(self) -> Path | None:
        """Return the file that is being exported, if any."""
        return self._path if self._job.busy else None

    def ask(self, suffix: str) -> None:
        name = self.tab().title.lower() + suffix
        dialogs.choose_new_file(self.window, "Export", name, self.write)

    def ask_for_slide(
        self,
        name: str,
        drawing: Callable[[], export.Drawing | None],
        animation: Callable[[], export.Animation | None],
    ) -> None:
        def maker(suffix: str) -> Callable[[], bytes]:
            figure = drawing()
            if figure is None:
                raise InputError("that panel is no longer on show")
            if suffix == ".gif" and (frames := animation()):
                return lambda: export.gif_bytes(*frames)
            data = export.picture_bytes(figure, suffix)
            return lambda: data

        file = f"{name.replace(' ', '-')}.png"
        kinds = (*export.PICTURES, ".gif") if animation() else export.PICTURES
        then = partial(self.write_with, maker)
        dialogs.choose_new_file(self.window, "Export a slide", file, then, kinds)

    def ask_for_replay(self, name: str, animation: export.Animation) -> None:
        def maker(suffix: str) -> Callable[[], bytes]:
            if suffix != ".gif":
                raise InputError("a replay is written as a GIF, so its name must end in .gif")
            return lambda: export.gif_bytes(*animation)

        then = partial(self.write_with, maker)
        dialogs.choose_new_file(self.window, "Export the replay", f"{name}.gif", then)

    def ask_for_handout(self, lesson: Lesson) -> None:
        then = partial(self.write_with, lambda _: partial(_handout, lesson))
        name = f"{folder_name(lesson.title or 'lesson')}.pdf"
        dialogs.choose_new_file(self.window, "Export the lesson", name, then)

    def write(self, path: Path) -> None:
        self.write_with(partial(_maker, self.tab()), path)

    def write_with(self, maker: Callable[[str], Callable[[], bytes]], path: Path) -> None:
        """`maker(suffix)` runs here. The function that it returns makes the bytes, on a thread."""
        try:
            make = maker(path.suffix.lower())
        except InputError as error:
            return self._refuse(explain(error))

        def make_and_write() -> None:
            data = make()
            cancellation.check()
            write_output(path, data)

        self.start(path, make_and_write, lambda _: None, self._refuse)

    def start(
        self,
        path: Path,
        work: Callable[[], Any],
        done: Callable[[Any], None],
        refused: Callable[[str], None],
    ) -> None:
        """Have `work` write the file on a thread. The window asks before it closes meanwhile."""
        if self.writing:
            return refused("the last export is still being written")

        def written(result: Any) -> None:
            self.document.status_message.emit(f"Wrote {path}")
            done(result)
            if self._afterwards:
                self._afterwards()

        def failed(reason: str) -> None:
            self.document.status_message.emit("")
            refused(reason)

        self._path = path
        self._afterwards = None
        self.document.status_message.emit(f"Writing {path}…")
        self._job.start(work, written, failed)

    def once_written(self, action: Callable[[], None]) -> None:
        """Do this when the export has ended, but not if it fails: the person must read why."""
        if self.writing:
            self._afterwards = action
        else:
            action()

    def abandon(self) -> None:
        """Cancel the export. A file that was there before stays as it was."""
        self._job.cancel()

    def _refuse(self, reason: str) -> None:
        self.document.error_message.emit(f"Not exported: {reason}")

    def copy_picture(self) -> None:
        figure = self.tab().figure()
        if not figure:
            return self.document.status_message.emit("There is no picture to copy.")
        QGuiApplication.clipboard().setImage(figure.image())
        self.document.status_message.emit("Copied the picture.")

    def copy_numbers(self) -> None:
        rows = self.tab().table()
        if not rows:
            return self.document.status_message.emit("There are no numbers to copy.")
        QGuiApplication.clipboard().setText(csv_text(rows))
        self.document.status_message.emit("Copied the numbers.")
