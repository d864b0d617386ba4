"""A student's answers as a file: kept between windows, and handed in. It holds no marks."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import structs

from engine import paths
from engine.analysis import exercises
from engine.analysis.exercises import KINDS, Attempt, Exercise, Mark, Setting
from engine.errors import DamagedFile
from engine.inference.edits import Ablate, ablated_heads
from engine.runs import storage
from explorer.lessons.lesson import Page

FORMAT = 1
SUFFIX = ".answers"


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


def _without_defaults(value: Any) -> Any:
    """Leave out fields at their defaults, so that a field which is added later changes nothing."""
    if isinstance(value, tuple):
        return [_without_defaults(each) for each in value]
    if not isinstance(value, msgspec.Struct):
        return value
    given = {
        field.name: getattr(value, field.name)
        for field in structs.fields(value)
        if getattr(value, field.name) != field.default
    }
    return {name: _without_defaults(each) for name, each in given.items()}


def fingerprint(page: Page) -> str:
    """Identify a question by all that a student sees before answering, wherever its page stands.

    The right answer and the explanation are left out, so an author may still correct those.
    """
    assert page.question
    asked = structs.replace(page.question, right=0, key=(), explanation="")
    return _digest(_without_defaults(Page(page.state, page.title, page.text, asked)))


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The try that counts: the one that settled the question, or else the latest."""

    question: str  # its page's fingerprint
    prompt: str = ""  # only for a person who reads the file
    picked: int | None = None
    typed: str = ""
    texts: tuple[str, ...] = ()  # an input that is to fool the model
    head: tuple[int, int] | None = None  # that was switched off, as (layer, head)
    moves: str | None = None
    gave_up: bool = False

    @classmethod
    def blank(cls, page: Page) -> Self:
        assert page.question
        return cls(fingerprint(page), page.question.prompt)

    @classmethod
    def of(cls, page: Page, setting: Setting | None, attempt: Attempt) -> Self:
        """Keep just the part of a marked attempt that the question asks for."""
        assert page.question
        blank, kind = cls.blank(page), KINDS[page.question.kind]
        if kind.is_picked:
            return structs.replace(blank, picked=attempt.picked)
        if kind.is_typed:
            return structs.replace(blank, typed=attempt.typed)
        if kind.is_built:
            return structs.replace(blank, moves=attempt.moves)
        if page.question.kind == "head":
            assert setting
            (head,) = ablated_heads(attempt.edits) - ablated_heads(setting.trace.edits)
            return structs.replace(blank, head=head)
        return structs.replace(blank, texts=attempt.texts)

    @property
    def is_blank(self) -> bool:
        return self == Answer(self.question, self.prompt, gave_up=self.gave_up)

    def mark(self, exercise: Exercise, setting: Setting | None) -> Mark:
        """Mark it afresh, on the page's own model. An InputError says that it is no answer."""
        attempt = Attempt(self.picked, self.typed, self.texts, moves=self.moves)
        if setting:
            trace = setting.trace
            edits = (*trace.edits, Ablate(*self.head)) if self.head else trace.edits
            texts = self.texts if exercise.kind == "fool" else trace.texts
            attempt = attempt._replace(texts=texts, side=setting.side, edits=edits)
        return exercises.mark(exercise, setting, attempt)


class AnswerSheet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lesson: str  # its title
    student: str
    answers: tuple[Answer, ...]

    @property
    def by_question(self) -> dict[str, Answer]:
        return {answer.question: answer for answer in self.answers}

    def with_answer(self, answer: Answer) -> Self:
        answers = self.by_question | {answer.question: answer}
        return structs.replace(self, answers=tuple(answers.values()))

    def without(self, questions: Collection[str]) -> Self:
        others = tuple(each for each in self.answers if each.question not in questions)
        return structs.replace(self, student="", answers=others)

    def to_bytes(self) -> bytes:
        content = {"format": FORMAT, **msgspec.to_builtins(self)}
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        return text.encode(errors="replace")

    @classmethod
    def load(cls, path: Path) -> Self:
        content = storage.read_json(path, FORMAT)
        with storage.damage_in(path):
            sheet = msgspec.convert(content, cls)
        if len(sheet.by_question) < len(sheet.answers):
            raise DamagedFile(f"{path} is damaged: it answers one question twice")
        return sheet

    # What this computer keeps. Lessons with one title share a file, but no fingerprint.

    @staticmethod
    def _kept_file(title: str) -> Path:
        return paths.home() / "answers" / f"{_digest(title)}{SUFFIX}"

    @classmethod
    def kept_for(cls, title: str) -> Self:
        file = cls._kept_file(title)
        with storage.mended_by("Move that file away to begin again"):
            return cls.load(file) if file.exists() else cls(title, "", ())

    def keep(self) -> None:
        file = self._kept_file(self.lesson)
        file.parent.mkdir(parents=True, exist_ok=True)
        storage.replace_file(file, self.to_bytes())
