"""The lesson that is open in the window: turning its pages, marking answers, and saving it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QStackedLayout

from engine.analysis import exercises
from engine.analysis.exercises import Attempt, Mark, Setting
from engine.errors import InputError, as_sentence, counted, explain
from engine.paths import ASSETS
from explorer.lessons import lesson_pages
from explorer.lessons.answers import Answer
from explorer.lessons.editor import Editor
from explorer.lessons.handing_in import Writer, ask_to_hand_in, ask_to_mark
from explorer.lessons.lesson import TOUR, Lesson, Page, folder_name
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.reader import Reader
from explorer.lessons.ring import Ring
from explorer.lessons.setting import setting_of
from explorer.state.jobs import Job
from explorer.state.stored import LESSON_SUFFIX, SavedState
from explorer.ui import dialogs
from explorer.ui.controls import card, column
from explorer.views.stepped_tab import SteppedTab
from explorer.workspace.opener import Opener

_PANEL_WIDTH = 310
_QUESTIONS_LISTED = 25
_PAUSE = 500  # milliseconds without a change, after which an unchecked answer is stored
_ANSWERS_ARE_BACK = "Your earlier answers are back. Lessons > Start this lesson afresh erases them."


class Lessons(QObject):
    shown = Signal()  # another page is on show, or the lesson has closed
    asked = Signal()  # the page's question is on show, or the answer to it

    def __init__(self, opener: Opener, ring: Ring) -> None:
        super().__init__(opener.pages)
        self.opener = opener
        self.document = opener.document
        self.ring = ring
        self.lesson: OpenLesson | None = None
        self._setting: Setting | None = None  # of the question on show, once that is worked out
        self._asking: Page | None = None  # whose question is on show
        self._student = ""  # who handed in the lesson before
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE)
        self._has_warned = False  # that answers are not being saved
        self._refused: Attempt | None = None  # while the reader says why it is no answer yet
        self._before_tour: SavedState | None = None
        self._reading = Job(self, patience=0.1)
        self._marking = Job(self, patience=0.1)

        self.reader = Reader()
        self.editor = Editor(ring.parts)
        self._reader_or_editor = QStackedLayout()
        self._reader_or_editor.addWidget(self.reader)
        self._reader_or_editor.addWidget(self.editor)
        self.panel = card(column(self._reader_or_editor))
        self.panel.hide()
        opener.pages.add_beside_tabs(self.panel)
        self._connect()

    def _connect(self) -> None:
        self.reader.turned.connect(self._turn_or_finish)
        self.reader.reset.clicked.connect(self._reset)
        self.reader.committed.connect(self._mark)
        self.reader.gave_up.connect(self.reveal)
        self.reader.closed.connect(self.close)
        self.reader.hand_in.clicked.connect(lambda: self.hand_in())
        self.reader.jumped.connect(self._jump)
        hand = self.opener.pages.stack.hand
        for changed in (self.reader.changed, self.document.inputs_changed, hand.moved):
            changed.connect(self._follow_attempt)
        self._pause.timeout.connect(self._keep_draft)
        editor = self.editor
        editor.page_chosen.connect(self._show)
        editor.ring_changed.connect(self._show_ring)
        editor.save.clicked.connect(lambda: self.save())
        editor.read.clicked.connect(lambda: self.set_editing(False))
        editor.leave.clicked.connect(self.close)
        self.document.appearance_changed.connect(self._style_panel)
        self.opener.pages.picture_ready.connect(self._offer_rings)

    def _offer_rings(self) -> None:
        if self.lesson and self.is_editing:
            self.editor.show_rings()

    def _style_panel(self) -> None:
        self.panel.setFixedWidth(round(_PANEL_WIDTH * self.document.scale))
        self.reader.link_colour = self.document.theme.blue
        if self.lesson:
            self.reader.show_outcomes(self.lesson)

    @property
    def is_editing(self) -> bool:
        return self._reader_or_editor.currentWidget() is self.editor

    @property
    def is_changed(self) -> bool:
        return self.lesson is not None and self.lesson.is_changed

    # Opening and closing

    @property
    def bookmark(self) -> tuple[str, int]:
        """Give the file and the page that the next window is to go on with, if any."""
        lesson = self.lesson
        if not (lesson and lesson.path) or lesson.path == TOUR or self.is_editing:
            return "", 0
        return str(lesson.path.resolve()), lesson.index

    def open(self, path: Path, index: int = 0) -> None:
        def refused(reason: str) -> None:
            dialogs.tell(self.panel, f"Could not open it: {reason}")

        def read() -> tuple[OpenLesson, str]:
            lesson = OpenLesson.read(path)
            lesson.index = index if 0 <= index < len(lesson.pages) else 0
            try:
                lesson.progress.restore(lesson.lesson, lesson.folder)
            except (InputError, OSError) as error:
                return lesson, explain(error)
            return lesson, ""

        def begin(lesson: OpenLesson, problem: str) -> None:
            self._begin(lesson, is_editing=False)
            if problem:
                self._warn_of_answers(problem)

        self._keep_draft()  # it may be the same lesson
        self._reading.start(read, lambda found: self.once_saved(partial(begin, *found)), refused)

    def start_new(self) -> None:
        self.once_saved(lambda: self._begin(OpenLesson(Lesson()), is_editing=True))

    def _begin(self, lesson: OpenLesson, is_editing: bool) -> None:
        self._put_away()
        if lesson.path == TOUR:
            self._before_tour = self.opener.snapshot(Path.cwd())
        self.lesson = lesson
        lesson.progress.student = lesson.progress.student or self._student
        self._has_warned = False
        if lesson.answered:
            self.document.say_with_answer(_ANSWERS_ARE_BACK)
        self._style_panel()
        self.panel.show()
        self.set_editing(is_editing)

    def close(self) -> None:
        self.once_saved(self.end)

    def end(self) -> None:
        """Close the lesson without asking about unsaved changes."""
        if self.lesson is None:
            return
        before_tour = self._before_tour
        self._put_away()
        self.panel.hide()
        self.shown.emit()
        if before_tour:
            self.opener.restore(before_tour, Path.cwd())

    def _put_away(self) -> None:
        self._stop_asking()
        if self.lesson:
            self._student = self.lesson.progress.student
            lesson_pages.put_away(self.opener, self.lesson)
        self.lesson = self.editor.lesson = self._before_tour = None
        self.document.hide_answers(False)
        self.ring.point_at("")

    def once_saved(self, action: Callable[[], None]) -> None:
        """Do this once any changes are saved, or the person has said to throw them away."""
        if not self.is_changed:
            return action()
        choices = {"Save it": lambda: self.save(then=action), "Throw them away": action}
        dialogs.ask(self.panel, "The lesson has unsaved changes.", choices)

    # Reading

    def set_editing(self, is_editing: bool) -> None:
        if self.lesson:
            is_editing = is_editing or not self.lesson.pages
            self._reader_or_editor.setCurrentWidget(self.editor if is_editing else self.reader)
            self._show()

    def show_editor(self) -> None:
        """Show the editor and, unlike `set_editing`, leave the rest of the window as it is."""
        assert self.lesson
        self._stop_asking()
        self.document.hide_answers(False)
        self._reader_or_editor.setCurrentWidget(self.editor)
        self.editor.show_lesson(self.lesson)
        self._show_ring()

    def turn(self, pages: int) -> None:
        lesson = self.lesson
        if lesson and 0 <= lesson.index + pages < len(lesson.pages):
            lesson.index += pages
            self._show()

    def _jump(self, index: int) -> None:
        assert self.lesson
        self.turn(index - self.lesson.index)

    def _reset(self) -> None:
        assert self.lesson
        self._stop_asking()
        if (page := self.lesson.page) and page.question:
            self.lesson.progress.ask_again(page)
        self._show(with_answer=False)

    def _stop_asking(self) -> None:
        self._keep_draft()
        self._marking.cancel()
        self._asking = self._setting = self._refused = None

    def _turn_or_finish(self, pages: int) -> None:
        lesson = self.lesson
        assert lesson
        if lesson.index + pages < len(lesson.pages):
            return self.turn(pages)
        self._keep_draft()
        right, asked = lesson.score
        if asked:
            text = f"You have finished, with {right} of {counted(asked, 'question')} right."
            lines = [
                f"{sign}  Page {index + 1}: {lesson.pages[index].title}"
                for index, sign in lesson.signs.items()
            ]
            text = "\n".join([text, "", *lines[:_QUESTIONS_LISTED]])
            choices = {"Hand in my answers…": self.hand_in, "Close the lesson": self.close}
            dialogs.ask(self.panel, text, choices)
        else:
            self.close()

    def _show(self, with_answer: bool = True) -> None:
        lesson = self.lesson
        assert lesson
        page = lesson.page
        self._stop_asking()
        is_read = not self.is_editing
        self.document.hide_answers(lesson.hides_answers and is_read, lesson.hides_parse and is_read)
        self.shown.emit()
        if page:
            is_bundled = lesson.path is not None and lesson.path.is_relative_to(ASSETS)
            has_answer = page.question and is_read and with_answer
            answer = lesson.progress.latest(page) if has_answer else None
            lesson_pages.show_page(self.opener, lesson, is_bundled, answer)
        self._show_ring()
        if self.is_editing:
            return self.editor.show_lesson(lesson)
        assert page
        self.reader.show_page(lesson, is_tour=lesson.path == TOUR)
        tab = self.opener.pages.tab
        if page.plays and isinstance(tab, SteppedTab):
            tab.play_when_ready()
        if page.question:
            work = partial(setting_of, page.question, page.state, lesson.folder)
            self._marking.start(work, self._show_question, self._refuse_question)

    def _show_ring(self) -> None:
        page = self.lesson.page if self.lesson else None
        self.ring.point_at(page.points_at if page else "")

    def _show_question(self, setting: Setting | None) -> None:
        assert self.lesson and self.lesson.page and self.lesson.page.question
        self._setting = setting
        self._refused = None
        self._asking = self.lesson.page
        self.document.hide_answers(self.lesson.hides_answers, self.lesson.hides_parse)
        options = exercises.options_of(self.lesson.page.question, setting)
        self.reader.show_question(self.lesson, options)
        self.asked.emit()

    def _refuse_question(self, reason: str) -> None:
        self.document.hide_answers(False)
        self.reader.say(f"This page's question cannot be asked: {reason}.")

    def _attempt(self) -> Attempt:
        document = self.document
        source = self._setting.trace.model.source if self._setting else None
        model = document.model_for(lambda each: each.source == source)
        return Attempt(
            picked=self.reader.picked,
            typed=self.reader.entry.text(),
            texts=document.texts,
            side=document.side,
            edits=document.edits_of(model) if model else (),
            moves=self.opener.pages.stack.moves,
            step=model.step if model else None,
        )

    def _mark(self) -> None:
        lesson = self.lesson
        assert lesson and lesson.page and lesson.page.question
        page, question = lesson.page, lesson.page.question
        setting = self._setting
        attempt = self._attempt()

        def marked(mark: Mark) -> None:
            lesson.progress.record(page, Answer.of(page, setting, attempt), mark)
            self._keep_answer(page)
            self._show_question(setting)
            if setting and question.kind == "equivalent":  # to see what the models make of it
                original = setting.trace.texts[setting.side]
                self.document.load((original, attempt.typed), setting.trace.model.task)

        def refused(reason: str) -> None:
            self._refused = attempt
            self.reader.say(as_sentence(reason))

        work = partial(exercises.mark, question, setting, attempt)
        self._marking.start(work, marked, refused)

    def _follow_attempt(self) -> None:
        if self._asking:
            self._pause.start()
        if self._refused and self._refused != self._attempt():
            self._refused = None
            self.reader.mark.hide()

    def reveal(self) -> bool:
        """Show the answer. False if no question is waiting for one."""
        if not (self.lesson and self._asking) or self.lesson.is_settled:
            return False
        assert self.lesson.page
        self.lesson.progress.give_up(self.lesson.page)
        self._keep_answer(self.lesson.page)
        self._show_question(self._setting)
        return True

    @property
    def headline(self) -> str:
        """Return the text above a presented panel: the title, and the question or its answer."""
        lesson = self.lesson
        if lesson is None or lesson.page is None:
            return ""
        title, question = lesson.page.title, lesson.page.question
        if question is None or not self._asking:
            return title
        options = exercises.options_of(question, self._setting)
        letters = [f"({letter})\N{NO-BREAK SPACE}" for letter in ascii_lowercase]
        if not lesson.is_settled:
            lettered = [letters[number] + option for number, option in enumerate(options)]
            return f"{question.prompt}\n{question.restriction}{'      '.join(lettered)}".strip()
        answer = question.explanation
        if options:
            right = exercises.right_option(question, self._setting)
            answer = f"{letters[right]}{as_sentence(options[right])} {answer}"
        return answer.strip() or title

    # Answers

    def _keep_draft(self) -> None:
        self._pause.stop()
        lesson, page = self.lesson, self._asking
        if not (lesson and page):
            return
        draft = Answer.draft(page, self._setting, self._attempt())
        if draft and draft.texts and self.document.task.name != page.state.task:
            return
        if draft and lesson.progress.draft(page, draft):
            self._keep_answer(page)
            self.reader.show_outcomes(lesson)

    def _keep_answer(self, page: Page) -> None:
        assert self.lesson
        try:
            self.lesson.keep_answer(page)
        except (InputError, OSError) as error:
            self._warn_of_answers(explain(error))

    def _warn_of_answers(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            advice = (
                "Your answers cannot be saved on this computer, so hand them in before you close"
            )
            dialogs.tell(self.panel, f"{advice} the lesson.\n\n{reason}")

    def hand_in(self) -> None:
        self._keep_draft()
        if self.lesson and self.lesson.outcomes:
            return ask_to_hand_in(self.panel, self.lesson)
        dialogs.tell(self.panel, "This lesson has no questions, so there is nothing to hand in.")

    def start_afresh(self) -> None:
        lesson = self.lesson
        assert lesson

        def erase() -> None:
            self._keep_draft()
            try:
                lesson.progress.erase(lesson.lesson)
            except (InputError, OSError) as error:
                return dialogs.tell(self.panel, f"Nothing was erased: {explain(error)}")
            self._asking = None
            lesson.index = 0
            self._show()

        text = "Erase your answers to this lesson, and go back to its first page?"
        dialogs.ask(self.panel, text, {"Erase my answers": erase})

    def mark_folder(self, write: Writer) -> None:
        if self.lesson and self.lesson.outcomes:
            return ask_to_mark(self.panel, self.lesson.lesson, write)
        advice = "First open the lesson whose questions your students answered."
        dialogs.tell(self.panel, f"{advice} Their answers are marked against it.")

    # Saving

    def save(self, ask_for_name: bool = False, then: Callable[[], None] = lambda: None) -> None:
        lesson = self.lesson
        if lesson is None:
            return

        def write(path: Path) -> None:
            try:
                lesson.save(path)
            except (InputError, OSError) as error:
                return dialogs.tell(self.panel, f"Not saved: {explain(error)}")
            self.document.status_message.emit(f"Saved {path}")
            if self.is_editing:
                self.editor.show_status()
            then()

        try:
            lesson.lesson.without_unused_models().check()  # before a name is asked for
        except InputError as error:
            return dialogs.tell(self.panel, f"Not saved: {error}")
        if lesson.path and not ask_for_name and not lesson.path.is_relative_to(ASSETS):
            return write(lesson.path)
        name = folder_name(lesson.lesson.title or "lesson") + LESSON_SUFFIX
        dialogs.choose_new_file(self.panel, "Save the lesson", name, write)
