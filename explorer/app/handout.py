"""A lesson as a PDF. The window's own tabs, never put on screen, draw its pages."""

import time
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QWidget

from engine.analysis import exercises
from engine.errors import InputError
from explorer.app import lesson_pages, process
from explorer.app.opener import Opener
from explorer.app.pages import Pages
from explorer.figures import export
from explorer.scenes import theme
from explorer.scenes.handout import PAPER, HandoutPage
from explorer.scenes.ink import message
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.lesson import Page
from explorer.state.open_lesson import OpenLesson
from explorer.state.run_list import RunList
from explorer.tabs.header import Header
from explorer.widgets.controls import column
from explorer.widgets.trace_tab import TraceTab


class _HiddenWindow(QWidget):
    """The header and the tabs, laid out at the size of the paper."""

    def __init__(self) -> None:
        super().__init__()
        self.document = Document(self)
        runs = RunList(self)
        self.pages = Pages(self.document, runs)
        self.header = Header(self.document, lambda: self.pages.model_bar.model)
        self.opener = Opener(self.document, runs, self.pages)
        self.opener.report_missing = self._refuse
        self.problem = ""
        layout = column(self.header, self.pages)
        layout.setSizeConstraint(layout.SizeConstraint.SetNoConstraint)  # or offscreen Qt warns
        self.setLayout(layout)
        self.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        self.setUpdatesEnabled(False)
        self.resize(PAPER)
        self.show()

    def _refuse(self, missing: list[str]) -> None:
        self.problem = missing[0]

    def settle(self) -> None:
        """Wait until every picture has been computed."""
        QApplication.processEvents()
        while any(job.busy for job in self.findChildren(Job)):
            time.sleep(0.005)
            QApplication.processEvents()
        if self.problem:
            raise InputError(self.problem)

    def dispose(self) -> None:
        for job in self.findChildren(Job):
            job.close()
        self.deleteLater()
        QApplication.sendPostedEvents(self, QEvent.Type.DeferredDelete)


def _question_text(page: Page, folder: Path, with_answer: bool) -> str:
    question = page.question
    if question is None:
        return ""
    setting = lesson_pages.setting_of(question, page.state, folder)
    options = exercises.options_of(question, setting)
    lines = [question.prompt, *(f"○  {option}" for option in options)]
    if with_answer and options:
        right = exercises.right_option(question, setting)
        lines[1 + right] = f"●  {options[right]}"
    if with_answer:
        lines += ["", question.explanation]
    return "\n".join(lines)


def _drawing(window: _HiddenWindow, lesson: OpenLesson, with_answers: bool) -> export.Drawing:
    page = lesson.page
    assert page
    lesson_pages.show_page(window.opener, lesson)
    window.settle()
    document, tab = window.document, window.pages.tab
    figure = None if tab is window.pages.train else tab.figure()  # its runs are not the lesson's
    if document.errors:
        picture = message(f"This input cannot be read: {next(iter(document.errors.values()))}")
    elif figure:
        picture = figure.scene
    else:
        picture = message(tab.why_empty if isinstance(tab, TraceTab) else f"The {tab.title} tab.")
    inputs = [
        f"{name}:  {text}"
        for name, text in zip(document.task.fields, document.texts, strict=True)
        if text
    ]
    if isinstance(tab, TraceTab) and tab.trace:
        inputs.append(f"The picture is of {tab.models_on_show}.")
    verdict = window.header.verdict_scene
    scene = HandoutPage(
        lesson=lesson.lesson.title,
        place=f"{lesson.index + 1} of {len(lesson.pages)}",
        title=page.title,
        text=page.text,
        question=_question_text(page, lesson.folder, with_answers),
        inputs=inputs,
        verdict=message("") if document.errors else verdict,
        verdict_height=verdict.height,
        notes="" if document.errors else window.header.notes.full_text,
        picture=picture,
    )
    return export.Drawing(scene, PAPER, theme.PAPER, lesson.hides_answers and not with_answers)


def _drawings(
    window: _HiddenWindow, lesson: OpenLesson, with_answers: bool
) -> Iterator[export.Drawing]:
    for index in range(len(lesson.pages)):
        lesson.index = index
        try:
            yield _drawing(window, lesson, with_answers)
        except InputError as error:
            raise InputError(f"page {index + 1}: {error}") from None


def handout_bytes(path: Path, with_answers: bool = False) -> bytes:
    """The lesson at `path` as a PDF. Needs a QApplication."""
    lesson = OpenLesson.read(path)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    with process.set_up_for_windows(application):
        window = _HiddenWindow()
        try:
            return export.pdf_of_pages(_drawings(window, lesson, with_answers), PAPER)
        finally:
            window.dispose()
            lesson.remove_folder()
