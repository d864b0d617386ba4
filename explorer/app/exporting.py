"""The Export commands, for whichever tab is on show."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from engine.errors import InputError, explain
from engine.runs.storage import write_atomically
from explorer.figures import export
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.widgets import dialogs
from explorer.widgets.tab import Tab

KINDS = {
    ".svg": "Picture as &SVG…",
    ".pdf": "Picture as P&DF…",
    ".png": "Picture as &PNG…",
    ".gif": "Animation as &GIF…",
    ".csv": "Numbers as &CSV…",
    ".tex": "Table as &LaTeX…",
}


class Exporter:
    def __init__(self, window: QWidget, document: Document, tab: Callable[[], Tab]) -> None:
        self.window, self.document, self.tab = window, document, tab
        self._job = Job(window)

    def _maker(self, suffix: str) -> Callable[[], bytes]:
        tab = self.tab()
        if suffix == ".gif" and (film := tab.film()):
            return lambda: export.gif_bytes(*film)
        if suffix == ".csv" and (rows := tab.table()):
            return lambda: export.csv_text(rows).encode(
                "utf-8-sig", "replace"
            )  # Excel needs the mark
        if suffix == ".tex" and (printed := tab.printed_table()):
            return lambda: export.latex_text(printed).encode("utf-8", "replace")
        if suffix in export.PICTURES and (figure := tab.figure()):
            data = export.picture_bytes(figure, suffix)  # here, since a plot is a widget
            return lambda: data
        raise InputError(f"the {tab.title} tab has nothing to write as {suffix or 'that'} just now")

    def ask(self, suffix: str) -> None:
        dialogs.choose_new_file(
            self.window, "Export", self.tab().title.lower() + suffix, self.write
        )

    def write(self, path: Path) -> None:
        def refuse(reason: str) -> None:
            self.document.trouble.emit(f"Not exported: {reason}")

        if self._job.busy:
            return refuse("the last export is still being written")
        try:
            make = self._maker(path.suffix.lower())
        except InputError as error:
            return refuse(explain(error))
        self.document.news.emit(f"Writing {path}…")
        self._job.start(
            lambda: write_atomically(path, make()),
            lambda _: self.document.news.emit(f"Wrote {path}"),
            refuse,
        )

    def copy_picture(self) -> None:
        if figure := self.tab().figure():
            QGuiApplication.clipboard().setImage(figure.image())
        self.document.news.emit("Copied the picture." if figure else "There is no picture to copy.")

    def copy_numbers(self) -> None:
        if rows := self.tab().table():
            QGuiApplication.clipboard().setText(export.csv_text(rows))
        self.document.news.emit("Copied the numbers." if rows else "There are no numbers to copy.")
