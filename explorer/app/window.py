"""The main window. It only wires the parts together."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from engine import paths
from engine.errors import InputError, explain
from engine.runs import launcher
from engine.runs.folder import Run, user_runs
from engine.tasks import all_tasks, get_task
from explorer.app import menus
from explorer.app.exporting import Exporter
from explorer.app.look import LEAST_ROOM, Look
from explorer.app.opener import Opener
from explorer.app.pages import Pages
from explorer.scenes import theme
from explorer.state import stored
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.run_list import RunList
from explorer.state.stored import Preferences, Saved
from explorer.tabs.header import Header
from explorer.widgets import dialogs
from explorer.widgets.controls import column
from explorer.widgets.tab import Tab

_OPENING_STEP = 11  # of the first example: the stack is at its fullest


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.document = document = Document(self)
        self.look = Look(self, document)
        self.runs = RunList(self)
        self.pages = Pages(document, self.runs)
        self.header = Header(document, lambda: self.pages.model_bar.model)
        self.files = Opener(document, self.runs, self.pages)
        self.exporter = Exporter(self, document, lambda: self.tab)
        self.setCentralWidget(page := QWidget())
        page.setObjectName("page")
        page.setLayout(column(self.header, (self.pages, 1), spacing=0))
        self.setWindowTitle("Treelens")
        self.setAcceptDrops(True)
        self.setMinimumSize(LEAST_ROOM)
        menus.add_file_menu(self, self.files, self.exporter)
        menus.add_task_menu(self, document)
        menus.add_view_menu(self, self.pages, self.header, self.look)
        menus.add_help_menu(self)
        self._keeps_preferences, self._may_leave_runs = True, False

    def start(self, file: Path | None = None) -> None:
        preferences, problem = Preferences(), ""
        try:
            if stored.preferences_file().exists():
                preferences = Preferences.load(stored.preferences_file())
        except (InputError, OSError) as error:
            self._keeps_preferences, problem = (
                False,
                f"Settings are left as they are: {explain(error)}",
            )
        percent = min(max(preferences.text_percent, 100), 200)
        self.look.choose(theme.THEMES.get(preferences.theme, theme.LIGHT), percent / 100)
        if not self.restoreGeometry(QByteArray.fromHex(preferences.geometry.encode())):
            self.resize(self.screen().availableSize().boundedTo(QSize(1440, 860)))
        task = all_tasks().get(preferences.task) or get_task("logic")
        if not preferences.texts:
            self.tab.restore(Saved(step=_OPENING_STEP))
        self.document.load(preferences.texts or task.samples[0].texts, task)
        self.show()
        self.tab.setFocus()
        if problem:
            self.document.trouble.emit(problem)
        if file:
            self.files.open(file)
        QTimer.singleShot(300, self, self._find_runs)

    def _find_runs(self) -> None:
        """A queue may have outlived the last window, or its worker."""
        launcher.wake_worker()
        if active := self._active_runs():
            self.document.news.emit(
                f"{len(active)} run(s) are training or queued; see the Train tab."
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.look.choose()

    @property
    def tab(self) -> Tab:
        return self.pages.tab

    def show_tab(self, title: str) -> Tab:
        return self.pages.show_tab(title)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(
            Path(next(u for u in event.mimeData().urls() if u.isLocalFile()).toLocalFile())
        )

    def _active_runs(self) -> list[Run]:
        return [
            run
            for run in (*user_runs(), *self.runs.elsewhere)
            if run.queued_file.exists() or run.is_running()
        ]

    def _leave(self, stopping: list[Run]) -> None:
        for run in sorted(stopping, key=Run.is_running):  # empty the queue first
            run.request_stop()
        self._may_leave_runs = True
        QTimer.singleShot(0, self, self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_leave_runs and (active := self._active_runs()):
            choices = {
                "Leave them running": lambda: self._leave([]),
                "Stop and save": lambda: self._leave(active),
            }
            dialogs.ask(
                self,
                f"{len(active)} run(s) are training or queued. They can go on without the window.",
                choices,
            )
            return event.ignore()
        document = self.document
        self.header.stop_search()
        for timer in self.findChildren(QTimer):
            timer.stop()
        for job in self.findChildren(Job):
            job.close()
        geometry = bytes(self.saveGeometry().toHex().data()).decode()
        preferences = Preferences(
            geometry,
            document.theme.name,
            round(100 * self.look.text_size),
            document.task.name,
            document.texts,
        )
        if self._keeps_preferences:
            with suppress(OSError):  # a read-only home must not keep the window open
                paths.home().mkdir(parents=True, exist_ok=True)
                preferences.save(stored.preferences_file())
