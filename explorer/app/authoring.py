"""Writing a lesson: making pages of the window's state, and giving them questions."""

from functools import partial

from msgspec import structs

from engine.analysis.by_hand import is_guess
from engine.analysis.exercises import Exercise, check_form, check_solvable, needs_key
from engine.errors import InputError, explain
from engine.trees.tree import Tree
from explorer.app import lesson_pages
from explorer.app.lessons import Lessons
from explorer.scenes.by_hand import BuiltPicture
from explorer.state.jobs import Job
from explorer.state.lesson import MOST_PAGES, TOUR, Page
from explorer.state.open_lesson import OpenLesson
from explorer.state.stored import Saved
from explorer.tabs.lesson.question_dialog import QuestionDialog
from explorer.widgets import dialogs


class Author:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self.document = lessons.document
        self.editor = lessons.editor
        self._checking = Job(lessons)
        self.editor.add.clicked.connect(lambda: self.add_page())
        self.editor.update_state.clicked.connect(lambda: self._update_state())
        self.editor.question.clicked.connect(lambda: self._edit_question())

    def add_page(self) -> None:
        """Add the window's state to the open lesson. With none, or only the tour, start one."""
        lessons = self.lessons
        is_touring = lessons.lesson and lessons.lesson.path == TOUR and not lessons.is_editing
        if lessons.lesson is None or (is_touring and not lessons.is_changed):
            lessons.start_new()
        lesson = lessons.lesson
        assert lesson
        if len(lesson.pages) >= MOST_PAGES:
            return self.document.trouble.emit(f"A lesson has at most {MOST_PAGES} pages.")
        if captured := self._capture(lesson):
            state, notes = captured
            lesson.add_page(Page(state))
            self._tell_stored(notes)
            lessons.show_editor()
            self.editor.title.setFocus()

    def _update_state(self) -> None:
        lesson = self.lessons.lesson
        assert lesson and lesson.page
        captured = self._capture(lesson)
        if captured is None:
            return
        state, notes = captured
        if question := lesson.page.question:
            try:
                setting = lesson_pages.setting_of(question, state, lesson.folder)
            except InputError as error:
                return dialogs.tell(self.editor, f"The page's question does not fit: {error}.")
            warn = partial(self._warn_of_question, lesson.index + 1)
            self._checking.start(partial(check_solvable, question, setting), lambda _: None, warn)
        lesson.change_page(state=state)
        self._tell_stored(notes)
        self.lessons.show_editor()

    def _warn_of_question(self, page_number: int, reason: str) -> None:
        dialogs.tell(self.editor, f"The question of page {page_number} has no answer: {reason}.")

    def _capture(self, lesson: OpenLesson) -> tuple[Saved, list[str]] | None:
        try:
            return lesson_pages.capture(self.lessons.opener, lesson)
        except (InputError, OSError) as error:
            dialogs.tell(self.editor, f"This state cannot be a page: {explain(error)}.")
            return None

    def _tell_stored(self, notes: list[str]) -> None:
        self.document.news.emit("  ".join(["The window's state was stored as a page.", *notes]))

    def _possible_keys(self) -> dict[str, tuple[str, ...]]:
        """List the trees in the window that could be a question's key, by a button's text."""
        question = self.document.question
        if question is None or not question.trees or not needs_key("true tree", self.document.task):
            return {}
        stack = self.lessons.opener.pages.stack
        keys = {}
        if isinstance(stack.picture, BuiltPicture) and stack.picture.built.is_finished:
            keys["Use the tree that I built"] = stack.picture.built.side.tree_built.tokens
        side = self.document.side
        is_guessed = is_guess(self.document.task, question, side)
        keys[f"Confirm the {'guessed' if is_guessed else 'given'} tree"] = question.trees[
            side
        ].tokens
        return keys

    def _edit_question(self) -> None:
        lesson = self.lessons.lesson
        assert lesson and lesson.page
        page = lesson.page

        def check(question: Exercise) -> None:
            check_form(question)
            setting = lesson_pages.setting_of(question, page.state, lesson.folder)
            check_solvable(question, setting)

        def keep(question: Exercise | None) -> None:
            state = page.state
            if (
                question
                and question.key
                and len(state.moves or "") == len(Tree.from_tokens(question.key))
            ):
                state = structs.replace(state, moves="", step=0)  # or it would open on the answer
            lesson.change_page(question=question, state=state)
            self.editor.show_lesson(lesson)

        keys = self._possible_keys()
        dialogs.show(QuestionDialog(self.editor.window(), page.question, keys, check, keep))
