"""Writing a lesson: making pages of the window's state, and giving them questions."""

from collections.abc import Callable
from functools import partial

from msgspec import structs
from PySide6.QtWidgets import QDialog, QFormLayout, QGridLayout, QSpinBox, QWidget

from engine.analysis import connectives
from engine.analysis.exercises import KINDS, MAX_OPTIONS, Exercise, check_form, needs_key
from engine.analysis.solving import check_solvable
from engine.errors import InputError, as_sentence, explain
from engine.inference.positions import is_guess
from engine.trees.tree import Tree
from explorer.lessons import lesson_pages
from explorer.lessons.controller import Lessons
from explorer.lessons.lesson import MAX_PAGES, TOUR, Page
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.setting import setting_of
from explorer.state.jobs import Job
from explorer.state.stored import SavedState
from explorer.ui import dialogs
from explorer.ui.controls import (
    STRETCH,
    button,
    check_box,
    column,
    combo,
    label,
    row,
    set_role,
    text_box,
)
from explorer.views.stack.by_hand import BuiltPicture


class QuestionDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        before: Exercise | None,
        keys: dict[str, tuple[str, ...]],
        check: Callable[[Exercise], str],
        keep: Callable[[Exercise | None], None],
    ) -> None:
        """`check` runs on a thread. Its InputError is shown while the dialog stays, and so, once,
        is any doubt that it returns.

        `keys` has each tree that could be the right one, by its button's text. It is empty where
        a grammar settles that.
        """
        super().__init__(parent)
        self.setWindowTitle("The question of this page")
        self._check = check
        self._keep = keep
        self._checking = Job(self, patience=0.1)
        self.finished.connect(lambda _: self._checking.close())
        shown = before or Exercise("choice", "")
        self.kind = combo("The student must", [kind.title for kind in KINDS.values()])
        self.kind.setCurrentIndex(list(KINDS).index(shown.kind))
        self.prompt = text_box("What you ask", shown.prompt)
        self.options = text_box("One answer on each line", "\n".join(shown.options))
        self.right = QSpinBox(minimum=1, maximum=MAX_OPTIONS, value=shown.right + 1)
        tip = "Hide the answers at the top of the window, and each panel that gives them away"
        hides = "Hide the models' answers until the student has answered"
        self.hides_answers = check_box(hides, tip, shown.hides_answers)
        self.allowed = {
            name: check_box(connectives.in_words([name]), "", name in shown.allowed)
            for name in connectives.ALL
        }
        self._allowed_grid = QGridLayout()
        for place, box in enumerate(self.allowed.values()):
            self._allowed_grid.addWidget(box, *divmod(place, 3))
        tick_all = check_box(
            "all, or none", "Tick or clear every connective", not shown.restriction
        )
        tick_all.clicked.connect(self._tick_all)
        self._allowed_grid.addWidget(tick_all, *divmod(len(self.allowed), 3))
        self._doubted: Exercise | None = None  # which the author may now keep all the same
        self.explanation = text_box("Shown once the student has answered", shown.explanation)
        self.key = label(role="prose", wrap=True)
        self._set_key(shown.key)
        self._needs_key = bool(keys)
        buttons = [button(text, "", partial(self._set_key, key)) for text, key in keys.items()]
        self._key_row = column(self.key, row(*buttons, STRETCH))
        self.problem = label(role="error", wrap=True)
        self._at_first = self.exercise

        self._form = QFormLayout()
        self._form.addRow("The student must", self.kind)
        self._form.addRow("Question", self.prompt)
        self._form.addRow("Answers to choose from", self.options)
        self._form.addRow("The right one is on line", self.right)
        self._form.addRow("", self.hides_answers)
        self._form.addRow("The answer may use", self._allowed_grid)
        self._form.addRow("The right tree", self._key_row)
        self._form.addRow("Explanation", self.explanation)
        remove = button(
            "Remove the question", "The page and its text stay", lambda: self._finish(None)
        )
        remove.setVisible(before is not None)
        done = button(
            "Keep",
            "Check that it has an answer, and put it on the page",
            self._check_and_keep,
            "primary",
        )
        done.setDefault(True)
        ending = row(remove, STRETCH, button("Cancel", "", self.reject), done)
        about = label("The question is about the input and the model that this page shows.")
        layout = column(about, self._form, self.problem, ending)
        layout.setContentsMargins(14, 12, 14, 12)
        self.setLayout(layout)
        self.resize(580, 420)
        self.kind.currentIndexChanged.connect(self._show_rows)
        self._show_rows()

    @property
    def exercise(self) -> Exercise:
        kind = list(KINDS)[self.kind.currentIndex()]
        prompt = self.prompt.toPlainText().strip()
        explanation = self.explanation.toPlainText().strip()
        if kind == "choice":
            lines = self.options.toPlainText().splitlines()
            options = tuple(line.strip() for line in lines if line.strip())
            right, hides = self.right.value() - 1, self.hides_answers.isChecked()
            return Exercise(kind, prompt, explanation, options, right, hides_answers=hides)
        if kind == "equivalent":
            only = tuple(name for name, box in self.allowed.items() if box.isChecked())
            if len(only) == len(self.allowed):
                return Exercise(kind, prompt, explanation)
            return Exercise(kind, prompt, explanation, only=only)
        return Exercise(kind, prompt, explanation, key=self._key if kind == "true tree" else ())

    def _tick_all(self, is_ticked: bool) -> None:
        for box in self.allowed.values():
            box.setChecked(is_ticked)

    def _set_key(self, key: tuple[str, ...]) -> None:
        self._key = key
        advice = "Confirm the tree on show, or first build your own with By hand on the Stack tab."
        self.key.setText(" ".join(key) or advice)

    def _show_rows(self) -> None:
        kind = self.exercise.kind
        self._form.setRowVisible(self.options, kind == "choice")
        self._form.setRowVisible(self.right, kind == "choice")
        self._form.setRowVisible(self.hides_answers, kind == "choice")
        self._form.setRowVisible(self._allowed_grid, kind == "equivalent")
        self._form.setRowVisible(self._key_row, kind == "true tree" and self._needs_key)

    def _say(self, text: str, role: str) -> None:
        self.problem.setText(text)
        set_role(self.problem, role)

    def _check_and_keep(self) -> None:
        exercise = self.exercise
        check = self._check
        if exercise.kind == "equivalent" and not any(b.isChecked() for b in self.allowed.values()):
            return self._say("Not kept: tick at least one connective.", "error")
        if exercise == self._doubted:
            return self._finish(exercise)

        def passed(doubt: str) -> None:
            if self.exercise != exercise:  # the author has typed on meanwhile
                self._check_and_keep()
            elif doubt:
                self._doubted = exercise
                advice = "To keep it all the same, press Keep again."
                self._say(f"It may have no answer. {as_sentence(doubt)} {advice}", "error")
            else:
                self._finish(exercise)

        def refused(reason: str) -> None:
            self._say(f"Not kept: {reason}.", "error")

        self._say("Checking that it can be answered…", "muted")
        self._checking.start(lambda: check(exercise), passed, refused)

    def _finish(self, exercise: Exercise | None) -> None:
        self._keep(exercise)
        self.accept()

    def reject(self) -> None:
        if self._checking.busy:
            self._checking.cancel()
            self._say("", "muted")
        if self.exercise == self._at_first:
            return super().reject()
        dialogs.ask(
            self, "Throw away what you have written here?", {"Throw it away": super().reject}
        )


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
        if len(lesson.pages) >= MAX_PAGES:
            return self.document.error_message.emit(f"A lesson has at most {MAX_PAGES} pages.")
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
        page = lesson.page

        def check(question: Exercise) -> str:
            return check_solvable(question, setting_of(question, state, lesson.folder))

        def passed(doubt: str) -> None:
            if self.lessons.lesson is not lesson or lesson.page != page:
                return refused("it was left or changed while its question was being checked")
            lesson.change_page(state=state)
            self._tell_stored(notes)
            self.lessons.show_editor()
            if doubt:
                dialogs.tell(self.editor, f"This page's question may have no answer: {doubt}.")

        def refused(reason: str) -> None:
            dialogs.tell(self.editor, f"The page is unchanged: {reason}.")

        def unfit(reason: str) -> None:
            refused(f"its question would not fit this view, as {reason}")

        if page.question:
            self._checking.start(partial(check, page.question), passed, unfit)
        else:
            passed("")

    def _capture(self, lesson: OpenLesson) -> tuple[SavedState, list[str]] | None:
        try:
            return lesson_pages.capture(self.lessons.opener, lesson)
        except (InputError, OSError) as error:
            dialogs.tell(self.editor, f"This view cannot be a page: {explain(error)}.")
            return None

    def _tell_stored(self, notes: list[str]) -> None:
        self.document.status_message.emit(
            "  ".join(["The page now shows the window as it is.", *notes])
        )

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

        def check(question: Exercise) -> str:
            check_form(question)
            setting = setting_of(question, page.state, lesson.folder)
            return check_solvable(question, setting)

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
