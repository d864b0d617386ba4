"""A student's answers as a file: kept between windows, and handed in. It holds no marks."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from msgspec import structs

from engine import paths
from engine.analysis import exercises
from engine.analysis.exercises import KINDS, Attempt, Exercise, Mark, Setting
from engine.errors import DamagedFile
from engine.inference.edits import Ablate, ablated_heads
from engine.runs import storage
from explorer.lessons.lesson import Page
from explorer.state.stored import SavedState

FORMAT = 1
SUFFIX = ".answers"


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


def fingerprint(page: Page) -> str:
    """Identify what a question is about, whatever its wording, its layout and its place.

    The right answer is left out too, so that an author may still correct it.
    """
    assert page.question
    question, state, kind = page.question, page.state, KINDS[page.question.kind]
    texts = [text.split() for text in state.texts if text.strip()]
    side = state.side if kind.is_typed or kind.is_built else 0
    models = [
        (model.name, model.checkpoint, sorted(model.heads_off), sorted(model.parts_off))
        for model in state.models[-1:]
    ]
    only = sorted(question.allowed) if question.restriction else []
    return _digest([question.kind, len(question.options), only, state.task, texts, side, models])


class Asked(NamedTuple):
    """One version of a question. Its wording tells it from others with the same fingerprint."""

    question: str
    prompt: str
    options: tuple[str, ...]


class Answer(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The try that counts: the one that settled the question, or else the latest."""

    question: str  # its page's fingerprint
    prompt: str = ""  # and the options: as the student saw them
    options: tuple[str, ...] = ()
    picked: int | None = None
    typed: str = ""
    texts: tuple[str, ...] = ()  # an input that is to fool the model
    head: tuple[int, int] | None = None  # that was switched off, as (layer, head)
    moves: str | None = None
    gave_up: bool = False

    @classmethod
    def blank(cls, page: Page) -> Self:
        assert page.question
        return cls(fingerprint(page), page.question.prompt, page.question.options)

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

    @classmethod
    def draft(cls, page: Page, setting: Setting | None, attempt: Attempt) -> Self | None:
        """Keep what has been done towards an answer. It is blank if the page is as it opened.

        None says that the student is looking at something else, which undoes nothing.
        """
        assert page.question
        kind = page.question.kind
        if setting is None or KINDS[kind].is_picked or KINDS[kind].is_typed:
            return cls.of(page, setting, attempt)
        trace = setting.trace
        texts = tuple(filter(str.strip, attempt.texts))
        if kind == "fool":
            is_begun = texts not in ((), trace.texts)
        elif texts != trace.texts:
            return None
        elif kind == "head":
            is_begun = len(ablated_heads(attempt.edits) - ablated_heads(trace.edits)) == 1
        elif attempt.moves is None or attempt.side != setting.side:
            return None
        else:
            is_begun = attempt.moves not in ("", page.state.moves)
        return cls.of(page, setting, attempt) if is_begun else cls.blank(page)

    def put_into(self, state: SavedState) -> SavedState:
        """Give the state with this answer's input, tree or head."""
        if self.texts:
            return structs.replace(state, texts=self.texts)
        if self.moves:
            return structs.replace(state, tab="Stack", moves=self.moves, step=len(self.moves))
        if self.head and state.models:
            *others, last = state.models
            models = *others, structs.replace(last, heads_off=(*last.heads_off, self.head))
            return structs.replace(state, models=models, layer=self.head[0], head=self.head[1])
        return state

    @property
    def asked(self) -> Asked:
        return Asked(self.question, self.prompt, self.options)

    @property
    def is_blank(self) -> bool:
        return self == Answer(*self.asked, gave_up=self.gave_up)

    def carried_to(self, asked: Asked) -> Self | None:
        """Give the same answer to a rewording of its question, or None if `asked` is not one."""
        has_same_options = sorted(self.options) == sorted(asked.options)
        if self.question != asked.question or not (has_same_options or self.prompt == asked.prompt):
            return None
        picked = self.picked
        if self.options != asked.options and picked is not None:
            if not 0 <= picked < len(self.options) == len(asked.options):
                return None
            if self.options[picked] in asked.options:  # it may have moved
                picked = asked.options.index(self.options[picked])
            elif asked.options[picked] in self.options:  # another has taken its place
                return None
        return structs.replace(self, prompt=asked.prompt, options=asked.options, picked=picked)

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
    def by_question(self) -> dict[Asked, Answer]:
        return {answer.asked: answer for answer in self.answers}

    def answers_to(self, questions: Collection[Asked]) -> dict[Asked, Answer]:
        """Find each question's answer. One to another wording counts if it has no rival."""
        given = self.by_question
        reworded = [
            (old, carried)
            for old in given.keys() - set(questions)
            for new in set(questions) - given.keys()
            if (carried := given[old].carried_to(new))
        ]
        uses = Counter(asked for old, carried in reworded for asked in (old, carried.asked))
        found = {new.asked: new for old, new in reworded if uses[old] == uses[new.asked] == 1}
        return found | {asked: given[asked] for asked in questions if asked in given}

    def with_answer(self, answer: Answer) -> Self:
        answers = self.by_question | {answer.asked: answer}
        return structs.replace(self, answers=tuple(answers.values()))

    def without(self, questions: Collection[Asked]) -> Self:
        others = tuple(each for each in self.answers if not any(map(each.carried_to, questions)))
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

    # What this computer keeps. Lessons with one title share a file.

    @staticmethod
    def _kept_file(title: str, is_unchecked: bool) -> Path:
        folder = paths.home() / "answers" / ("unchecked" if is_unchecked else "")
        return folder / f"{_digest(title)}{SUFFIX}"

    @classmethod
    def kept_for(cls, title: str, is_unchecked: bool = False) -> Self:
        file = cls._kept_file(title, is_unchecked)
        with storage.mended_by("Move that file away to begin again"):
            return cls.load(file) if file.exists() else cls(title, "", ())

    def keep(self, is_unchecked: bool = False) -> None:
        file = self._kept_file(self.lesson, is_unchecked)
        file.parent.mkdir(parents=True, exist_ok=True)
        storage.replace_file(file, self.to_bytes())
