"""A lesson as it is stored: one file of pages, with the author's own models inside it."""

import json
import re
from pathlib import Path
from typing import Self

import msgspec

from engine.analysis.exercises import Exercise, check_form
from engine.errors import InputError, quoted
from engine.paths import ASSETS
from engine.pretrained.hub import MODEL_NAME, PREFIX
from engine.runs import storage
from engine.runs.folder import bundled_runs
from engine.runs.packed import PackedRun
from engine.tasks import all_tasks
from engine.tasks.base import MAX_CHARACTERS
from explorer.state.stored import LESSON_SUFFIX, SavedState

FORMAT = 3
TOUR = ASSETS / f"tour{LESSON_SUFFIX}"
CARRIED = "./"  # in a page, the prefix of a model whose weights are inside the lesson
MAX_PAGES = 200
MAX_MODELS = 40
LONGEST_TITLE = 100
LONGEST_TEXT = 5000
_MAX_ABLATIONS = 1000
_LONGEST_UNBROKEN = 28  # characters, which fit the lesson's panel
_FORMULA = re.compile(r"(?<!\S)\S*[^\s,.](?: [∧∨→←↔⊕↑↓] \S+)+")
_FOLDER_NAME = re.compile(r"\w([\w .,=+-]{0,98}\w)?")


class Page(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    state: SavedState  # a question is about the last of its models
    title: str = ""
    text: str = ""
    question: Exercise | None = None
    points_at: str = ""  # a panel's topic, or another part of the window, which gets a ring
    plays: bool = False  # its animation starts by itself

    @property
    def model_names(self) -> list[str]:
        names = [model.name for model in self.state.models]
        names += self.state.curves
        if self.state.beside:
            names.append(self.state.beside)
        return names

    def _check_size_of_state(self) -> None:
        state = self.state
        for text in (*state.texts, *(state.batch or ()), state.moves or ""):
            _check_length("an input", text, MAX_CHARACTERS)
        may_be_pair = state.task in ("english", "text")  # a language model reads a B too
        if len(state.texts) > (2 if may_be_pair else len(all_tasks()[state.task].fields)):
            raise InputError(f"it has more inputs than {state.task} takes")
        ablations = sum(len(model.ablations) for model in state.models)
        if len(self.model_names) > MAX_MODELS or ablations > _MAX_ABLATIONS:
            raise InputError("it names too many models or heads")

    def check(self, carried: dict[str, PackedRun]) -> None:
        if self.state.task not in all_tasks():
            raise InputError(
                f"the task {quoted(self.state.task)} needs code, and a lesson runs none"
            )
        self._check_size_of_state()
        known = [run.name for run in bundled_runs()] + [CARRIED + name for name in carried]
        for name in self.model_names:
            is_on_hub = name.startswith(PREFIX) and MODEL_NAME.fullmatch(name[len(PREFIX) :])
            if name not in known and not is_on_hub:
                raise InputError(f"the model {quoted(name)} is neither bundled nor in the lesson")
        for model in self.state.models:
            steps = []  # only a carried model has checkpoints
            if model.name.startswith(CARRIED):
                steps = list(carried[model.name.removeprefix(CARRIED)].weights)
            if model.checkpoint is not None and model.checkpoint not in steps:
                raise InputError(f"the lesson has no step {model.checkpoint} of {model.name}")
        _check_length("its title", self.title, LONGEST_TITLE)
        _check_length("its text", self.text, LONGEST_TEXT)
        if question := self.question:
            check_form(question)
            parts = question.prompt, question.explanation, *question.options, *question.without
            _check_length("its question", "".join(parts), LONGEST_TEXT)
            _check_length("its key", "".join(question.key), MAX_CHARACTERS)


def _check_length(name: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{name} has {len(text):,} characters, and the limit is {limit:,}")


class Lesson(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str = ""
    pages: tuple[Page, ...] = ()
    models: dict[str, PackedRun] = {}

    def check(self) -> None:
        _check_length("the title", self.title, LONGEST_TITLE)
        if not 1 <= len(self.pages) <= MAX_PAGES:
            raise InputError(f"a lesson has from 1 to {MAX_PAGES} pages, not {len(self.pages):,}")
        if len(self.models) > MAX_MODELS:
            raise InputError(f"a lesson carries at most {MAX_MODELS} models")
        for name in self.models:
            if not _FOLDER_NAME.fullmatch(name):
                raise InputError(f"{quoted(name)} cannot be a model's name")
        for number, page in enumerate(self.pages, 1):
            try:
                page.check(self.models)
            except InputError as error:
                raise InputError(f"page {number}: {error}") from None

    def without_unused_models(self) -> Self:
        used = {name.removeprefix(CARRIED) for page in self.pages for name in page.model_names}
        models = {name: packed for name, packed in self.models.items() if name in used}
        return msgspec.structs.replace(self, models=models)

    def save(self, path: Path) -> None:
        """It is checked first, so that no file is written that `load` would refuse."""
        lesson = self.without_unused_models()
        lesson.check()
        content = {"format": FORMAT, **msgspec.to_builtins(lesson)}
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        data = text.encode(errors="backslashreplace")
        if len(data) > storage.MAX_JSON_BYTES:
            raise InputError("with its models the lesson would be over the limit of 100 MB")
        storage.write_output(path, data)

    @classmethod
    def load(cls, path: Path) -> Self:
        content, version = storage.read_versioned_json(path, FORMAT)
        with storage.damage_in(path):
            lesson = msgspec.convert(content, cls, str_keys=True)
            lesson.check()
        if version > 1:
            return lesson
        replace = msgspec.structs.replace
        pages = tuple(replace(page, state=page.state.as_first_shown()) for page in lesson.pages)
        return replace(lesson, pages=pages)


def with_whole_formulas(text: str) -> str:
    """Keep each short formula on one line."""

    def unbroken(formula: re.Match[str]) -> str:
        is_short = len(formula[0]) <= _LONGEST_UNBROKEN
        return formula[0].replace(" ", "\N{NO-BREAK SPACE}") if is_short else formula[0]

    return _FORMULA.sub(unbroken, text)


def folder_name(name: str) -> str:
    """The name, made safe for a file or folder on any system."""
    plain = re.sub(r"[^\w.,=+-]+", lambda gap: " " if " " in gap[0] else "-", name)[:90]
    return plain.strip(" .,=+-") or "model"


def bundled_lessons() -> dict[str, Path]:
    """Map numbered titles to files."""
    lessons = {}
    for path in sorted((ASSETS / "lessons").glob(f"*{LESSON_SUFFIX}")):
        number, _, _ = path.stem.partition("-")
        lessons[f"{number}  {json.loads(path.read_bytes())['title']}"] = path
    return lessons
