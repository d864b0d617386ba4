"""How far a student has got with a lesson's questions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import structs

from engine import cancellation
from engine.analysis.exercises import KINDS, Exercise, Mark, Setting
from engine.errors import InputError
from explorer.lessons.answers import Answer, AnswerSheet, fingerprint
from explorer.lessons.lesson import Page

# With the right answer in it, so that an author who changes that can try the question again.
_Key = tuple[str, Exercise | None]


class Try(NamedTuple):
    answer: Answer
    mark: Mark | None = None
    is_settled: bool = False  # the question takes no more tries, and its explanation is on show


def _key(page: Page) -> _Key:
    return fingerprint(page), page.question


class Progress:
    def __init__(self) -> None:
        self._on_show: dict[_Key, Try] = {}
        self._counted: dict[_Key, Try] = {}  # the same, until a settled question is asked again

    def on_show(self, page: Page) -> Try:
        return self._on_show.get(_key(page)) or Try(Answer.blank(page))

    def counted(self, page: Page) -> Try:
        return self._counted.get(_key(page)) or Try(Answer.blank(page))

    def outcome(self, page: Page) -> bool | None:
        """Say whether the question was answered rightly; None while it is open."""
        _, mark, is_settled = self.counted(page)
        return bool(mark and mark.is_right) if is_settled else None

    def record(self, page: Page, answer: Answer, mark: Mark | None) -> None:
        assert page.question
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

    def restore(
        self, pages: Sequence[Page], sheet: AnswerSheet, setting: Callable[[Page], Setting | None]
    ) -> None:
        """Take up earlier answers. They are marked afresh, as the lesson may have been mended."""
        answers = sheet.by_question
        for page in pages:
            cancellation.check()
            if page.question and (answer := answers.get(fingerprint(page))):
                mark = None
                with suppress(InputError):  # its model is missing, as the page itself will say
                    mark = answer.mark(page.question, setting(page))
                self.record(page, answer, mark)
