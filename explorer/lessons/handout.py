"""A lesson as a PDF. The window's own tabs, never put on screen, draw its pages."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QEvent, QRectF, QSize, Qt
from PySide6.QtWidgets import QApplication, QWidget

from engine.analysis import exercises
from engine.errors import InputError
from explorer.draw import export, theme
from explorer.draw.layout import GAP, columns, cut
from explorer.draw.painter import RIGHT, Painter, Scene, message
from explorer.lessons import lesson_pages
from explorer.lessons.lesson import Page
from explorer.lessons.open_lesson import OpenLesson, setting_of
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.state.run_list import RunList
from explorer.ui import process
from explorer.ui.controls import column
from explorer.views.tab import SteppedTab, TraceTab
from explorer.workspace.header import Header
from explorer.workspace.opener import Opener
from explorer.workspace.pages import Pages

PAPER = QSize(1280, 905)  # in the proportions of A4
_MARGIN = 44
_TEXT_SIZE = 15
_HEADINGS = 64
_MIN_PICTURE = 470
_VERDICT_WIDTH = 590
_LONGEST_NOTES = 1000  # characters


@dataclass
class HandoutPage:
    lesson: str
    place: str  # as in "2 of 8"
    title: str
    text: str
    question: str
    inputs: list[str]
    verdict: Scene
    verdict_height: float
    notes: str  # on how the inputs were read
    picture: Scene

    def __call__(self, painter: Painter, paper: QRectF) -> None:
        area = paper.adjusted(_MARGIN, _MARGIN - 10, -_MARGIN, -_MARGIN + 10)
        zoom = self._zoom_to_fit(painter, area)
        with painter.within():
            painter.qt.translate(area.topLeft())
            painter.qt.scale(zoom, zoom)
            self._paint(painter, QRectF(0, 0, area.width() / zoom, area.height() / zoom))

    def _halves(self, area: QRectF) -> list[QRectF]:
        """Split the area between the text and the question."""
        if not self.question:
            return [area.adjusted(0, 0, -area.width() * 0.2, 0), QRectF()]
        text, _, question = columns(area, area.width() * 0.54, 20, 0)
        return [text, question]

    def _words_height(self, painter: Painter, area: QRectF) -> float:
        text, question = self._halves(area)
        return max(
            painter.height_of(self.text, text.width(), _TEXT_SIZE),
            painter.height_of(self.question, question.width(), _TEXT_SIZE),
        )

    @property
    def _shown_notes(self) -> str:
        if len(self.notes) <= _LONGEST_NOTES:
            return self.notes
        return f"{self.notes[:_LONGEST_NOTES]}…"

    def _zoom_to_fit(self, painter: Painter, area: QRectF) -> float:
        """A page with many words is drawn smaller, so that none is cut off."""
        fixed = _HEADINGS + self.verdict_height + _MIN_PICTURE + 3 * GAP
        zoom = 1.0
        while True:
            words = self._words_height(painter, QRectF(0, 0, area.width() / zoom, 1))
            if self.notes:
                words += painter.height_of(self._shown_notes, area.width() / zoom, 13) + GAP
            if fixed + words <= area.height() / zoom:
                return zoom
            zoom *= 0.96

    def _paint(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        top = cut(area, 22)
        painter.text(top.adjusted(0, 0, -100, 0), self.lesson, theme.muted)
        painter.text(top, self.place, theme.muted, align=RIGHT)
        painter.text(cut(area, _HEADINGS - 28, 6), self.title, size=24, bold=True)
        text, question = self._halves(cut(area, self._words_height(painter, area), 2 * GAP))
        painter.paragraph(text, self.text, size=_TEXT_SIZE)
        painter.paragraph(question, self.question, theme.blue, _TEXT_SIZE)

        inputs, verdict = columns(cut(area, self.verdict_height, GAP), 0, _VERDICT_WIDTH)
        inside = painter.card(inputs)
        is_short = all(painter.width_of(line, 15) < 2 * inside.width() for line in self.inputs)
        with painter.within(inputs):
            for line in self.inputs:
                shown = line if len(line) <= 260 else f"{line[:260]}…"
                painter.paragraph(inside, shown, size=15 if is_short else 10, gap=6)
        self.verdict(painter, verdict)
        if self.notes:
            painter.paragraph(area, self._shown_notes, theme.muted, 13, GAP)
        self.picture(painter, area)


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
    setting = setting_of(question, page.state, folder)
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
    lesson_pages.show_page(window.opener, lesson, is_solved=with_answers)
    window.settle()
    document, tab = window.document, window.pages.tab
    if page.plays and isinstance(tab, SteppedTab) and tab.picture:  # paper shows where it ends
        tab.playhead.seek(tab.view.finished(tab.picture))
    figure = None if tab is window.pages.train else tab.figure()  # its runs are not the lesson's
    if document.errors:
        picture = message(f"This input cannot be read: {next(iter(document.errors.values()))}")
    elif figure:  # the sheet names the models and the inputs itself
        picture = tab.exported_scene() if isinstance(tab, TraceTab) else figure.scene
    else:
        picture = message(tab.why_empty if isinstance(tab, TraceTab) else f"The {tab.title} tab.")
    inputs = [
        f"{name}:  {text}"
        for name, text in zip(document.fields, document.texts, strict=False)
        if text
    ]
    if isinstance(tab, TraceTab) and tab.trace:
        inputs.append(f"The picture is of {tab.models_on_show}.")
    wants_tree = with_answers and page.question and exercises.KINDS[page.question.kind].is_built
    if wants_tree and not window.opener.snapshot(lesson.folder).moves:
        inputs.append("No tree that answers the question was found.")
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
