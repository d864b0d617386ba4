"""A page of a lesson, as a student sees it."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QButtonGroup, QLineEdit, QRadioButton, QScrollArea, QWidget

from engine.analysis.exercises import KINDS, MAX_OPTIONS
from engine.tasks.base import MAX_CHARACTERS
from explorer.lessons.open_lesson import OpenLesson
from explorer.ui.controls import STRETCH, ElidedLabel, button, column, label, row, set_role

SIGNS = {True: "✓", False: "✗", None: "○"}  # of a question that is right, wrong, or still open


class _Option(QWidget):
    """A radio button's own text would neither wrap nor keep an ampersand."""

    def __init__(self) -> None:
        super().__init__()
        self.dot = QRadioButton()
        self.words = label(role="prose", wrap=True)
        self.setLayout(row(self.dot, (self.words, 1), spacing=4))

    def mousePressEvent(self, event: object) -> None:
        self.dot.click()


class Reader(QWidget):
    turned = Signal(int)  # by so many pages
    changed = Signal()  # what is picked or typed
    committed = Signal()
    gave_up = Signal()
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.name = ElidedLabel()
        self.leave = button("Close", "Close the lesson. Your answers are kept", self.closed.emit)
        self.title = label(role="name", wrap=True)
        self.text = label(role="prose", wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.prompt = label(role="asks", wrap=True)
        self.restriction = label(role="prose", wrap=True)
        self.options = [_Option() for _ in range(MAX_OPTIONS)]
        self._group = QButtonGroup(self)
        for number, option in enumerate(self.options):
            self._group.addButton(option.dot, number)
        self.entry = QLineEdit(placeholderText="Type your answer", maxLength=MAX_CHARACTERS)
        self.entry.setAccessibleName("Your answer")
        self.commit = button(
            "Check", "See whether your answer is right", self.committed.emit, "primary"
        )
        self.reveal = button(
            "Show the answer",
            "Give up, and read the explanation. The question then counts as wrong",
            self.gave_up.emit,
        )
        self.mark = label(wrap=True)
        self.explanation = label(role="prose", wrap=True)
        self.back = button("Back", "The page before (Alt+Left)", lambda: self.turned.emit(-1))
        self.reset = button(
            "Reset",
            "Put the window back as this page has it. An answered question is asked again, "
            "but your first answer still counts",
        )
        self.next = button("Next", "The next page (Alt+Right)", lambda: self.turned.emit(1))
        self.place = label()
        self.outcomes = label(role="", wrap=True)
        self.outcomes.setToolTip("The pages with a question: ✓ right, ✗ wrong, ○ not answered yet")
        self.hand_in = button("Hand in…", "Save your answers as a file for your lecturer")
        self._lay_out()
        self.entry.returnPressed.connect(self.commit.click)
        self.entry.textEdited.connect(self.changed)
        self._group.idClicked.connect(self.changed)

    def _lay_out(self) -> None:
        options = column(*self.options, spacing=3)
        actions = row(self.commit, self.reveal, STRETCH)
        asked = self.prompt, self.restriction, options, self.entry
        question = *asked, actions, self.mark, self.explanation
        page = QWidget()
        page.setObjectName("inside")
        page.setLayout(column(self.title, self.text, *question, STRETCH, spacing=8))
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(page)
        turning = row(self.back, self.reset, STRETCH, self.place, self.next, spacing=6)
        score = row((self.outcomes, 1), self.hand_in)
        self.setLayout(column(row((self.name, 1), self.leave), (self._scroll, 1), score, turning))

    @property
    def picked(self) -> int | None:
        return self._group.checkedId() if self._group.checkedId() >= 0 else None

    def show_page(self, lesson: OpenLesson, is_tour: bool) -> None:
        """Show the page's text. Its question waits for `show_question`."""
        page = lesson.page
        assert page
        self.name.say(lesson.lesson.title.upper(), "title")
        self.leave.setText("Skip" if is_tour else "Close")
        self.title.setText(page.title)
        self.text.setText(page.text)
        self.place.setText(f"{lesson.index + 1} of {len(lesson.pages)}")
        self.back.setEnabled(lesson.index > 0)
        self.next.setText("Finish" if lesson.index + 1 == len(lesson.pages) else "Next")
        set_role(self.next, "primary")
        question = self.prompt, *self.options, self.entry, self.commit, self.reveal
        for widget in (*question, self.restriction, self.mark, self.explanation):
            widget.hide()
        self._scroll.verticalScrollBar().setValue(0)
        self._show_outcomes(lesson)

    def _show_outcomes(self, lesson: OpenLesson) -> None:
        outcomes = lesson.outcomes
        signs = [f"{index + 1}\N{NO-BREAK SPACE}{SIGNS[each]}" for index, each in outcomes.items()]
        self.outcomes.setText(f"Questions, by page:\n{'   '.join(signs)}")
        self.hand_in.setVisible(bool(outcomes))
        self.outcomes.setVisible(bool(outcomes))

    def show_question(self, lesson: OpenLesson, options: Sequence[str]) -> None:
        assert lesson.page and lesson.page.question
        question = lesson.page.question
        answer, mark, is_settled = lesson.progress.on_show(lesson.page)
        self.prompt.setText(question.prompt)
        self.prompt.show()
        self.restriction.setText(question.restriction)
        self.restriction.setVisible(bool(question.restriction))
        self._show_outcomes(lesson)
        self._show_options(options, answer.picked, is_settled)
        self.entry.setVisible(KINDS[question.kind].is_typed)
        self.entry.setText(answer.typed)
        self.entry.setReadOnly(is_settled)
        self.commit.setText("Check (one try)" if KINDS[question.kind].is_picked else "Check")
        self.commit.setVisible(not is_settled)
        self.commit.setEnabled(not is_settled)  # or Enter would still press it
        self.reveal.setVisible(bool(mark and question.explanation and not is_settled))
        self.explanation.setText(question.explanation if is_settled else "")
        self.explanation.setVisible(is_settled)
        set_role(self.next, "primary" if is_settled else "")
        if mark:
            verdict, role = ("✓ Right.", "right") if mark.is_right else ("✗ No.", "wrong")
            uncounted = lesson.progress.why_uncounted(lesson.page)
            self.say(" ".join(filter(None, [verdict, mark.reason, uncounted])), role)

    def _show_options(self, options: Sequence[str], picked: int | None, is_settled: bool) -> None:
        self._group.setExclusive(False)  # or the last one could not be let go
        shows_only_picked = is_settled and picked is not None  # the explanation needs the room
        for number, option in enumerate(self.options):
            is_left_out = shows_only_picked and number != picked
            is_shown = number < len(options) and not is_left_out
            option.setVisible(is_shown)
            option.setEnabled(is_shown)  # or the arrow keys would reach it, unseen
            option.dot.setChecked(number == picked)
            if number < len(options):
                option.words.setText(options[number])
                option.dot.setAccessibleName(options[number])
        self._group.setExclusive(True)

    def say(self, text: str, role: str = "error") -> None:
        """Show a message under the question."""
        self.mark.setText(text)
        set_role(self.mark, role)
        self.mark.show()
        QTimer.singleShot(30, self, self._scroll_to_mark)  # once it has been laid out

    def _scroll_to_mark(self) -> None:
        if self.mark.isVisible():
            bar = self._scroll.verticalScrollBar()
            bar.setValue(min(bar.maximum(), self.mark.y()))
