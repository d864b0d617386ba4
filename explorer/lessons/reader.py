"""A page of a lesson, as a student sees it."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QButtonGroup, QLineEdit, QRadioButton, QScrollArea, QWidget

from engine.analysis.exercises import KINDS, MAX_OPTIONS
from engine.errors import counted
from engine.tasks.base import MAX_CHARACTERS
from explorer.lessons.lesson import with_whole_formulas
from explorer.lessons.open_lesson import OpenLesson
from explorer.lessons.progress import RIGHT, UNANSWERED, UNCHECKED, WRONG
from explorer.ui.controls import STRETCH, ElidedLabel, button, column, label, row, set_role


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
    jumped = Signal(int)  # to the page with this index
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
            "Reset view",
            "Put the window back as this page has it. An answered question is asked again, "
            "but your first answer still counts",
        )
        self.next = button("Next", "The next page (Alt+Right)", lambda: self.turned.emit(1))
        self.place = label()
        self.outcomes = label(role="", wrap=True)
        self.outcomes.setTextFormat(Qt.TextFormat.RichText)  # of numbers and signs alone
        self.outcomes.setToolTip(
            f"The pages with a question: {RIGHT} right, {WRONG} wrong, {UNCHECKED} not checked, "
            f"{UNANSWERED} not answered. Click one to go there"
        )
        self.outcomes.linkActivated.connect(lambda index: self.jumped.emit(int(index)))
        self.link_colour = ""
        self.score = label(role="asks", wrap=True)
        self.hand_in = button("Hand in…", "Save your answers as a file for your lecturer")
        self._lay_out()
        self.entry.returnPressed.connect(self.commit.click)
        self.entry.textEdited.connect(self.changed)
        self._group.idClicked.connect(self.changed)

    def _lay_out(self) -> None:
        options = column(*self.options, spacing=3)
        actions = row(self.commit, self.reveal, STRETCH)
        asked = self.prompt, self.restriction, options, self.entry
        question = *asked, self.mark, self.explanation, self.score
        page = QWidget()
        page.setObjectName("inside")
        page.setLayout(column(self.title, self.text, *question, STRETCH, spacing=8))
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setWidget(page)
        turning = row(self.back, self.reset, STRETCH, self.place, self.next, spacing=6)
        score = row((self.outcomes, 1), self.hand_in)
        heading = row((self.name, 1), self.leave)
        self.setLayout(column(heading, (self._scroll, 1), actions, score, turning, spacing=5))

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
        self.text.setText(with_whole_formulas(page.text))
        self.place.setText(f"{lesson.index + 1} of {len(lesson.pages)}")
        self.back.setEnabled(lesson.index > 0)
        self.next.setText("Finish" if lesson.index + 1 == len(lesson.pages) else "Next")
        set_role(self.next, "primary")
        question = self.prompt, *self.options, self.entry, self.commit, self.reveal
        for widget in (*question, self.restriction, self.mark, self.explanation):
            widget.hide()
        self._scroll.verticalScrollBar().setValue(0)
        self.show_outcomes(lesson)

    def show_outcomes(self, lesson: OpenLesson) -> None:
        links = [
            f'<a href="{index}" style="color: {self.link_colour}; text-decoration: none">'
            f"{index + 1}&nbsp;{sign}</a>"
            for index, sign in lesson.signs.items()
        ]
        self.outcomes.setText(f"Pages with a question:<br>{'&nbsp; '.join(links)}")
        self.hand_in.setVisible(bool(links))
        self.outcomes.setVisible(bool(links))
        right, asked = lesson.score
        self.score.setText(
            f"You have {right} of {counted(asked, 'question')} right. "
            "Hand in saves your answers as a file for your lecturer."
        )
        self.score.setVisible(bool(links) and lesson.index + 1 == len(lesson.pages))

    def show_question(self, lesson: OpenLesson, options: Sequence[str]) -> None:
        assert lesson.page and lesson.page.question
        question = lesson.page.question
        checked, mark, is_settled = lesson.progress.on_show(lesson.page)
        answer = lesson.progress.latest(lesson.page)
        self.prompt.setText(with_whole_formulas(question.prompt))
        self.prompt.show()
        self.restriction.setText(question.restriction)
        self.restriction.setVisible(bool(question.restriction))
        self.show_outcomes(lesson)
        self._show_options(options, answer.picked, is_settled)
        self.entry.setVisible(KINDS[question.kind].is_typed)
        self.entry.setText(answer.typed)
        self.entry.setReadOnly(is_settled)
        self.commit.setText("Check (one try)" if KINDS[question.kind].is_picked else "Check")
        self.commit.setVisible(not is_settled)
        self.commit.setEnabled(not is_settled)  # or Enter would still press it
        self.reveal.setVisible(bool(mark and question.explanation and not is_settled))
        self.explanation.setText(with_whole_formulas(question.explanation) if is_settled else "")
        self.explanation.setVisible(is_settled)
        set_role(self.next, "primary" if is_settled else "")
        if mark and answer == checked:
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
