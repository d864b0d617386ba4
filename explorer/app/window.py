"""The main window. It only wires the parts together."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from engine import paths
from engine.errors import InputError, counted, explain
from engine.runs.folder import Run
from engine.tasks import all_tasks, get_task
from explorer.app import menus, placement
from explorer.app.appearance import Appearance
from explorer.app.exporting import Exporter
from explorer.app.presenting import Presenter
from explorer.draw import theme
from explorer.lessons.authoring import Author
from explorer.lessons.controller import Lessons
from explorer.lessons.lesson import with_whole_formulas
from explorer.lessons.ring import Ring
from explorer.state import stored
from explorer.state.document import Document
from explorer.state.jobs import close_all
from explorer.state.run_list import RunList
from explorer.state.stored import Preferences
from explorer.ui import dialogs
from explorer.ui.controls import column
from explorer.ui.focus import FocusRing
from explorer.ui.tab import Tab
from explorer.views.stepped_tab import SteppedTab
from explorer.workspace.header import Header
from explorer.workspace.hub import HubLoader
from explorer.workspace.opener import Opener
from explorer.workspace.pages import Pages

_STEP_KEYS: dict[int, int] = {Qt.Key.Key_PageDown: 1, Qt.Key.Key_PageUp: -1}


class Window(QMainWindow):
    """Open one with `application.open_window`, which also prepares the process for it."""

    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.document = Document(self)
        self.appearance = Appearance(self, self.document)
        self.runs = RunList(self)
        self.pages = Pages(self.document, self.runs)
        self.header = Header(self.document, lambda: self.pages.model_bar.model)
        self.opener = Opener(self.document, self.runs, self.pages)
        self.exporter = Exporter(self, self.document, lambda: self.tab)
        self._saves_preferences = True
        self._may_leave_runs = False
        self._has_closed = False

        page = QWidget()
        page.setObjectName("page")
        page.setLayout(column(self.header, (self.pages, 1), spacing=0))
        self.setCentralWidget(page)
        self.lessons = Lessons(self.opener, Ring(page, self.header, self.pages))
        self.focus_ring = FocusRing(page, self.document)
        self.author = Author(self.lessons)
        self.presenter = Presenter(self, self.header, self.runs, self.pages, self.exporter)
        self.opener.open_lesson = self.lessons.open
        self.setWindowTitle("Treelens")
        self.setAcceptDrops(True)
        self.appearance.set_minimum_size()
        menus.add_file_menu(self, self.opener, self.presenter)
        menus.add_task_menu(self, self.pages)
        menus.add_view_menu(self, self.pages, self.header, self.appearance, self.presenter)
        menus.add_lessons_menu(self, self.author, self.exporter)
        menus.add_help_menu(self)
        self.pages.model_bar.changed.connect(self.header.follow_model)
        self.lessons.shown.connect(self._follow_lesson)
        self.lessons.asked.connect(self._show_headline)
        self.runs.status_message.connect(self.document.status_message)
        self.runs.error_message.connect(self.document.error_message)

    @property
    def tab(self) -> Tab:
        return self.pages.tab

    def show_tab(self, title: str) -> Tab:
        return self.pages.show_tab(title)

    def start(
        self, file: Path | None = None, code: Sequence[Path] = (), goes_on: bool = True
    ) -> None:
        """Appear as the last window was left, or else with a first example.

        If it `goes_on`, a lesson that was being read opens again.
        """
        preferences = Preferences()
        try:
            if stored.preferences_file().exists():
                preferences = Preferences.load(stored.preferences_file())
        except (InputError, OSError) as error:
            self._saves_preferences = False
            self.document.say_with_answer(f"Settings are left as they are: {explain(error)}")

        percent = min(max(preferences.text_percent, 100), 200)
        self.appearance.choose(theme.THEMES.get(preferences.theme, theme.LIGHT), percent / 100)
        placement.place(self, preferences.geometry)
        task = all_tasks().get(preferences.task) or get_task("logic")
        self.document.load(preferences.texts or task.samples[0].texts, task)
        self.pages.leave_empty_tab()
        self.show()
        self.tab.setFocus()
        if code:
            self.opener.open_code(code, lambda: self.opener.open(file) if file else None)
        elif file:
            self.opener.open(file)
        elif goes_on and Path(preferences.lesson).is_file():
            self.lessons.open(Path(preferences.lesson), preferences.page)
        QTimer.singleShot(300, self, self.runs.pick_up_queue)

    def _follow_lesson(self) -> None:
        lesson = self.lessons.lesson
        self.appearance.make_room(has_lesson=lesson is not None)
        self.presenter.prefer(lesson.page.points_at if lesson and lesson.page else "")
        self._show_headline()

    def _show_headline(self) -> None:
        lesson = self.lessons.lesson
        self.presenter.projector.headline = self.lessons.headline
        text = lesson.page.text if lesson and lesson.page else ""
        self.presenter.projector.text = with_whole_formulas(text)
        self.presenter.projector.draw_plots()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """A clicker's keys. In a lesson: play the animation out, give the answer, turn the page."""
        if event.key() not in _STEP_KEYS:
            return super().keyPressEvent(event)
        direction = _STEP_KEYS[event.key()]
        may_step = self.lessons.lesson is None or isinstance(self.tab, SteppedTab)
        if may_step and self.tab.step(direction):
            return
        if self.presenter.projector.step_text(direction):
            return
        if direction > 0 and self.presenter.is_presenting and self.lessons.reveal():
            return
        self.lessons.turn(direction)

    def focusNextPrevChild(self, is_next: bool) -> bool:
        self.focus_ring.advance(1 if is_next else -1)
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.appearance.choose()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        files = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        self.opener.open(Path(files[0]))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._has_closed:
            return
        if self.exporter.writing:
            self._ask_about_export(self.exporter.writing)
            event.ignore()
        elif self.lessons.is_changed:
            self.lessons.once_saved(self._close_lesson_and_window)
            event.ignore()
        elif not self._may_leave_runs and (active := self.runs.active_now()):
            self._ask_about_runs(active)
            event.ignore()
        else:
            self._shut_down()

    def _close_lesson_and_window(self) -> None:
        self.lessons.end()
        self._close_soon()

    def _close_soon(self) -> None:
        """Close the window once the dialog that asked has gone."""
        QTimer.singleShot(0, self, self.close)

    def _ask_about_export(self, path: Path) -> None:
        def abandon() -> None:
            self.exporter.abandon()
            self._close_soon()

        dialogs.ask(
            self,
            f"{path.name} is still being written.",
            {
                "Close when it is done": lambda: self.exporter.once_written(self._close_soon),
                "Abandon it": abandon,
            },
        )

    def _ask_about_runs(self, active: list[Run]) -> None:
        def leave() -> None:
            self._may_leave_runs = True
            self._close_soon()

        def stop() -> None:
            if problem := self.runs.stop(active):
                dialogs.tell(self, problem)
            else:
                leave()

        dialogs.ask(
            self,
            f"{counted(len(active), 'run')} to finish. Training can go on without the window.",
            {"Leave them running": leave, "Stop and save": stop},
        )

    def _shut_down(self) -> None:
        self._has_closed = True
        self.presenter.leave()  # or the next window would open on the full screen
        bookmark = self.lessons.bookmark
        self.lessons.end()
        self.header.suggestions.stop_search()
        for opening in self.findChildren(HubLoader):
            opening.stop()
        for timer in self.findChildren(QTimer):
            timer.stop()
        close_all(self)
        if self._saves_preferences:
            self._save_preferences(*bookmark)
        self.closed.emit()

    def _save_preferences(self, lesson: str, page: int) -> None:
        is_built_in = self.document.task.name in all_tasks()  # the next window runs no code unasked
        preferences = Preferences(
            geometry=bytes(self.saveGeometry().data()).hex(),
            theme=self.document.theme.name,
            text_percent=round(100 * self.appearance.text_size),
            task=self.document.task.name if is_built_in else "logic",
            texts=self.document.texts if is_built_in else (),
            lesson=lesson,
            page=page,
        )
        with suppress(OSError):  # a read-only home must not keep the window open
            paths.home().mkdir(parents=True, exist_ok=True)
            preferences.save(stored.preferences_file())
