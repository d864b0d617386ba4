"""A lesson as a PDF. The window's own tabs, never put on screen, draw its pages."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QWidget

from engine.analysis import exercises
from engine.analysis.solving import solution
from engine.errors import InputError, counted
from explorer.draw import export, theme
from explorer.draw.painter import message
from explorer.lessons import lesson_pages
from explorer.lessons.lesson import Page, with_whole_formulas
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
_LINE_TO_WRITE_ON = "\n\n" + "_" * 60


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
    if not with_answer:
        is_written = exercises.KINDS[question.kind].is_typed or question.kind in ("fool", "head")
        return "\n".join(lines) + (_LINE_TO_WRITE_ON if is_written else "")
    if options:
        right = exercises.right_option(question, setting)
        lines[1 + right] = f"●  {options[right]}"
        lines.append("")
    elif setting:
        found = solution(question, setting)
        lines += ["", f"An answer:  {found}" if found else "Treelens found no answer."]
    return "\n".join([*lines, question.explanation]).strip()


def _shortened(text: str) -> str:
    rest = len(text) - _LONGEST_INPUT
    return f"{text[:_LONGEST_INPUT]}… and {counted(rest, 'more character')}" if rest > 0 else text


def _printed_page(
    window: _HiddenWindow, lesson: OpenLesson, with_answers: bool, warn: Callable[[str], None]
) -> PrintedPage:
    page = lesson.page
    assert page
    try:
        question = _question_text(page, lesson.folder, with_answers)
    except InputError as error:
        question, with_answers = f"This page's question cannot be asked: {error}.", False
        warn(f"Page {lesson.index + 1}: {question}")
    answer = lesson_pages.solved_answer(page, lesson.folder) if with_answers else None
    lesson_pages.show_page(window.opener, lesson, answer=answer)
    window.settle()
    document, tab = window.document, window.pages.tab
    if page.plays and isinstance(tab, SteppedTab) and tab.picture:  # paper shows where it ends
        tab.playhead.seek(tab.view.finished(tab.picture))
    place = f"{lesson.index + 1} of {len(lesson.pages)}"
    text, question = with_whole_formulas(page.text), with_whole_formulas(question)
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
    verdict = window.header.verdict_scene
    return printed(
        picture,
        inputs="\n".join(inputs),
        verdict=message("") if document.errors else verdict,
        verdict_height=verdict.height,
        notes="" if document.errors else _shortened(window.header.notes.full_text),
    )


def _drawings(
    window: _HiddenWindow, lesson: OpenLesson, with_answers: bool, warn: Callable[[str], None]
) -> Iterator[export.Drawing]:
    for index in range(len(lesson.pages)):
        lesson.index = index
        try:
            for sheet in _printed_page(window, lesson, with_answers, warn).sheets():
                hides_answers = lesson.hides_answers and not with_answers
                yield export.Drawing(sheet, PAPER, theme.PAPER, hides_answers)
        except InputError as error:
            raise InputError(f"page {index + 1}: {error}") from None


def handout_bytes(
    path: Path, with_answers: bool = False, warn: Callable[[str], None] = print
) -> bytes:
    """The lesson at `path` as a PDF. Needs a QApplication."""
    lesson = OpenLesson.read(path)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    with process.set_up_for_windows(application):
        window = _HiddenWindow()
        try:
            return export.pdf_of_pages(_drawings(window, lesson, with_answers, warn), PAPER)
        finally:
            window.dispose()
            lesson.remove_folder()
