"""A lesson as a PDF. The window's own tabs, never put on screen, draw its pages."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QWidget

from engine.analysis import exercises
from engine.errors import InputError, counted
from explorer.draw import export, theme
from explorer.draw.painter import message
from explorer.lessons import lesson_pages
from explorer.lessons.lesson import Page
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.setting import setting_of
from explorer.lessons.sheets import PAPER, PrintedPage
from explorer.state.document import Document
from explorer.state.jobs import any_busy, close_all
from explorer.state.run_list import RunList
from explorer.ui import process
from explorer.ui.controls import column
from explorer.views.stepped_tab import SteppedTab
from explorer.views.tab import TraceTab
from explorer.workspace.header import Header
from explorer.workspace.opener import Opener
from explorer.workspace.pages import Pages

_LONGEST_INPUT = 5000  # characters; the longest that a field takes would fill thirty sheets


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
        while any_busy(self):
            time.sleep(0.005)
            QApplication.processEvents()
        if self.problem:
            raise InputError(self.problem)

    def dispose(self) -> None:
        close_all(self)
        self.deleteLater()
        QApplication.sendPostedEvents(self, QEvent.Type.DeferredDelete)


def _question_text(page: Page, folder: Path, with_answer: bool) -> str:
    question = page.question
    if question is None:
        return ""
    setting = setting_of(question, page.state, folder)
    options = exercises.options_of(question, setting)
    lines = [question.prompt, *(f"○  {option}" for option in options)]
    if question.restriction:
        lines.append(question.restriction)
    if with_answer and options:
        right = exercises.right_option(question, setting)
        lines[1 + right] = f"●  {options[right]}"
    return "\n".join(lines)


def _shortened(text: str) -> str:
    rest = len(text) - _LONGEST_INPUT
    return f"{text[:_LONGEST_INPUT]}… and {counted(rest, 'more character')}" if rest > 0 else text


def _printed_page(window: _HiddenWindow, lesson: OpenLesson, with_answers: bool) -> PrintedPage:
    page = lesson.page
    assert page
    lesson_pages.show_page(window.opener, lesson, is_solved=with_answers)
    window.settle()
    document, tab = window.document, window.pages.tab
    if page.plays and isinstance(tab, SteppedTab) and tab.picture:  # paper shows where it ends
        tab.playhead.seek(tab.view.finished(tab.picture))
    place = f"{lesson.index + 1} of {len(lesson.pages)}"
    question = _question_text(page, lesson.folder, with_answers)
    text = page.text
    if with_answers and page.question and page.question.explanation:  # here it has more room
        text = f"{text}\n\nAnswer: {page.question.explanation}".strip()
    printed = partial(PrintedPage, lesson.lesson.title, place, page.title, text, question)
    if tab is window.pages.train:
        curves = tab.figure() if page.state.curves else None  # other runs are not the lesson's
        return printed(curves.scene if curves else message("Do this on the Train tab."))
    figure = tab.figure()
    if document.errors:
        picture = message(f"This input cannot be read: {next(iter(document.errors.values()))}")
    elif figure:  # the sheet names the models and the inputs itself
        picture = tab.exported_scene() if isinstance(tab, TraceTab) else figure.scene
    else:
        picture = message(tab.why_empty if isinstance(tab, TraceTab) else f"The {tab.title} tab.")
    inputs = [
        f"{name}:  {_shortened(text)}"
        for name, text in zip(document.fields, document.texts, strict=False)
        if text
    ]
    if isinstance(tab, TraceTab) and tab.trace:
        inputs.append(f"The picture is of {tab.models_on_show}.")
    wants_tree = with_answers and page.question and exercises.KINDS[page.question.kind].is_built
    if wants_tree and not window.opener.snapshot(lesson.folder).moves:
        inputs.append("No tree that answers the question was found.")
    verdict = window.header.verdict_scene
    return printed(
        picture,
        inputs="\n".join(inputs),
        verdict=message("") if document.errors else verdict,
        verdict_height=verdict.height,
        notes="" if document.errors else _shortened(window.header.notes.full_text),
    )


def _drawings(
    window: _HiddenWindow, lesson: OpenLesson, with_answers: bool
) -> Iterator[export.Drawing]:
    for index in range(len(lesson.pages)):
        lesson.index = index
        try:
            for sheet in _printed_page(window, lesson, with_answers).sheets():
                hides_answers = lesson.hides_answers and not with_answers
                yield export.Drawing(sheet, PAPER, theme.PAPER, hides_answers)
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
