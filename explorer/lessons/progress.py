"""How far a student has got with a lesson's questions, and what this computer keeps of that."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from engine import cancellation
from engine.analysis.exercises import KINDS, Exercise, Mark
from engine.errors import InputError
from engine.runs.storage import write_output
from explorer.lessons.answers import SUFFIX, Answer, AnswerSheet, fingerprint
from explorer.lessons.lesson import Lesson, Page
from explorer.lessons.setting import setting_of
from explorer.state import stored

# With the right answer in it, so that an author who changes that can try the question again.
_Key = tuple[str, Exercise | None]
RIGHT, WRONG, UNCHECKED, UNANSWERED = "✓", "✗", "✎", "○"


class Try(NamedTuple):
    answer: Answer
    mark: Mark | None = None
    is_settled: bool = False  # the question takes no more tries, and its explanation is on show


def _key(page: Page) -> _Key:
    return fingerprint(page), page.question


class Progress:
    def __init__(self) -> None:
        self.student = ""  # the name that was last handed in
        self._on_show: dict[_Key, Try] = {}
        self._counted: dict[_Key, Try] = {}  # the same, until a settled question is asked again
        self._drafts: dict[_Key, Answer] = {}  # what has been done since the last check

    def on_show(self, page: Page) -> Try:
        return self._on_show.get(_key(page)) or Try(Answer.blank(page))

    def counted(self, page: Page) -> Try:
        return self._counted.get(_key(page)) or Try(Answer.blank(page))

    def outcome(self, page: Page) -> bool | None:
        """Say whether the question was answered rightly; None while it is open."""
        _, mark, is_settled = self.counted(page)
        return bool(mark and mark.is_right) if is_settled else None

    def latest(self, page: Page) -> Answer:
        """Give what the student last did, whether or not it was checked."""
        return self._drafts.get(_key(page)) or self.on_show(page).answer

    def handed_in(self, page: Page) -> Answer:
        answer, _, is_settled = self.counted(page)
        return answer if is_settled else self._drafts.get(_key(page), answer)

    def sign(self, page: Page) -> str:
        answer, mark, is_settled = self.counted(page)
        if not is_settled and _key(page) in self._drafts:
            return UNCHECKED
        if mark and mark.is_right:
            return RIGHT
        return WRONG if is_settled or not answer.is_blank else UNANSWERED

    def draft(self, page: Page, answer: Answer) -> bool:
        """Note an answer that has not been checked, and say whether that changes anything."""
        checked, _, is_settled = self.on_show(page)
        before = self._drafts.pop(_key(page), None)
        if not (is_settled or answer.is_blank or answer == checked):
            self._drafts[_key(page)] = answer
        return before != self._drafts.get(_key(page))

    def why_uncounted(self, page: Page) -> str:
        """Say why the try on show will not be handed in. Usually it will."""
        counted = self.counted(page)
        if counted is self.on_show(page) or not counted.is_settled:
            return ""
        reason = "the answer had been shown" if counted.answer.gave_up else "an earlier try counts"
        return f"This is not handed in, since {reason}."

    def record(self, page: Page, answer: Answer, mark: Mark | None) -> None:
        assert page.question
        self._drafts.pop(_key(page), None)
        is_final = mark is not None and (mark.is_right or KINDS[page.question.kind].is_picked)
        self._on_show[_key(page)] = latest = Try(answer, mark, is_final or answer.gave_up)
        if not self.counted(page).is_settled:
            self._counted[_key(page)] = latest

    def give_up(self, page: Page) -> None:
        answer, mark, _ = self.on_show(page)
        self.record(page, structs.replace(answer, gave_up=True), mark)

    def ask_again(self, page: Page) -> None:
        """Open a settled question anew, as after a rehearsal. The first outcome still counts."""
        if self.on_show(page).is_settled:
            del self._on_show[_key(page)]

    # On disk

    def sheet(self, lesson: Lesson, student: str = "") -> AnswerSheet:
        """List every question, so that one left blank is told from one in another version."""
        answers = [self.handed_in(page) for page in lesson.pages if page.question]
        once = {answer.asked: answer for answer in answers}
        return AnswerSheet(lesson.title, student, tuple(once.values()))

    def restore(self, lesson: Lesson, folder: Path) -> None:
        """Take up earlier answers. They are marked afresh, as the lesson may have been mended."""
        questions = self.sheet(lesson).by_question
        if not questions:
            return
        kept = AnswerSheet.kept_for(lesson.title)
        self.student = kept.student
        answers = kept.answers_to(questions)
        drafts = AnswerSheet.kept_for(lesson.title, is_unchecked=True).answers_to(questions)
        for page in lesson.pages:
            cancellation.check()
            if page.question and (answer := answers.get(Answer.blank(page).asked)):
                mark = None
                with suppress(InputError):  # its model is missing, as the page itself will say
                    mark = answer.mark(page.question, setting_of(page.question, page.state, folder))
                self.record(page, answer, mark)
                if answer.is_blank:  # it was shown to a class, and the next class is to be asked
                    self.ask_again(page)
            if page.question and (draft := drafts.get(Answer.blank(page).asked)):
                self.draft(page, draft)

    def keep(self, lesson: Lesson, page: Page) -> None:
        """Store the page's answer beside any other window's, if the lesson has that question."""
        key = _key(page)
        if not any(_key(each) == key for each in lesson.pages if each.question):
            return
        if key in self._counted:
            AnswerSheet.kept_for(lesson.title).with_answer(self._counted[key].answer).keep()
        drafts = AnswerSheet.kept_for(lesson.title, is_unchecked=True)
        drafts.with_answer(self._drafts.get(key) or Answer.blank(page)).keep(is_unchecked=True)

    def erase(self, lesson: Lesson) -> None:
        for is_unchecked in (False, True):
            kept = AnswerSheet.kept_for(lesson.title, is_unchecked)
            kept.without(self.sheet(lesson).by_question).keep(is_unchecked)
        self._drafts.clear()
        self.student = ""
        self._on_show.clear()
        self._counted.clear()

    def hand_in(self, lesson: Lesson, student: str, path: Path) -> None:
        if path.suffix.lower() in (stored.SUFFIX, stored.LESSON_SUFFIX):  # the guard allows these
            raise InputError(f"{path} would pass for a lesson or a document; end it in {SUFFIX}")
        write_output(path, self.sheet(lesson, student).to_bytes())
        self.student = student
        with suppress(InputError, OSError):  # the name is kept only to save typing it again
            structs.replace(AnswerSheet.kept_for(lesson.title), student=student).keep()
