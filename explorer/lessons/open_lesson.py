"""A lesson while it is read or written. Its models are run folders in a temporary folder."""

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from engine.analysis.exercises import KINDS
from engine.errors import InputError, explain
from engine.inference.model import Model
from engine.loading import load_run, load_source, source_named
from engine.runs.folder import Run
from engine.runs.packed import PackedRun, curves_of, pack, unpack
from explorer.lessons.lesson import CARRIED, Lesson, Page, folder_name
from explorer.lessons.progress import Progress
from explorer.state import stored
from explorer.state.stored import SavedState


class OpenLesson:
    def __init__(self, lesson: Lesson, path: Path | None = None) -> None:
        self.lesson = lesson
        self.path = path
        self.index = 0
        self._saved = lesson
        self.progress = Progress()
        self.folder = Path(tempfile.mkdtemp(prefix="treelens-lesson-")).resolve()
        self.remove_folder = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Load a lesson, and check its models. A saved document becomes a lesson of one page."""
        if path.suffix.lower() == stored.SUFFIX:
            return cls._of_document(path)
        return cls.unpacked(Lesson.load(path), path)

    @classmethod
    def unpacked(cls, lesson: Lesson, path: Path | None = None) -> Self:
        opened = cls(lesson, path)
        for name, packed in lesson.models.items():
            try:
                opened._check(unpack(packed, opened.folder / name))
            except (InputError, OSError) as error:
                reason = explain(error).replace(f"{opened.folder / name}{os.sep}", "")
                raise InputError(f"{path or lesson.title}: the model {name}: {reason}") from None
        return opened

    @staticmethod
    def _check(run: Run) -> None:
        for step in run.checkpoints():
            load_run(run, step=step)
        if run.results_file.exists():
            run.results(run.config())

    @classmethod
    def _of_document(cls, path: Path) -> Self:
        state = SavedState.load(path)
        opened = cls(Lesson(path.stem))
        models = {}
        for saved in state.models:
            source = source_named(saved.name, path.resolve().parent)
            if source.must_be_carried:
                models[saved.name] = load_source(source, step=saved.checkpoint)
        curves = user_curves(state, path.resolve().parent)
        opened.add_page(Page(opened.carry(state, models, curves)))
        opened.lesson.check()
        opened._saved = opened.lesson
        return opened

    @property
    def pages(self) -> tuple[Page, ...]:
        return self.lesson.pages

    @property
    def page(self) -> Page | None:
        return self.pages[self.index] if self.pages else None

    @property
    def runs(self) -> list[Run]:
        return [Run(self.folder / name) for name in self.lesson.models]

    # Reading

    @property
    def is_settled(self) -> bool:
        """Say whether the page on show has no question that waits for an answer."""
        page = self.page
        return not (page and page.question) or self.progress.on_show(page).is_settled

    @property
    def hides_answers(self) -> bool:
        question = self.page.question if self.page else None
        if question is None or self.is_settled:
            return False
        return question.hides_answers or KINDS[question.kind].hides_answers

    @property
    def hides_parse(self) -> bool:
        """Is the student still to find the true tree?"""
        question = self.page.question if self.page else None
        return bool(question and question.kind == "true tree" and not self.is_settled)

    @property
    def outcomes(self) -> dict[int, bool | None]:
        """Say for each page with a question whether it was answered rightly; None if not yet."""
        asking = {index: page for index, page in enumerate(self.pages) if page.question}
        return {index: self.progress.outcome(page) for index, page in asking.items()}

    @property
    def signs(self) -> dict[int, str]:
        """Say how each page with a question stands, by one of the signs of `progress`."""
        return {index: self.progress.sign(self.pages[index]) for index in self.outcomes}

    @property
    def score(self) -> tuple[int, int]:
        """Count the questions that were answered rightly, and all the questions."""
        outcomes = list(self.outcomes.values())
        return outcomes.count(True), len(outcomes)

    @property
    def answered(self) -> int:
        asking = [page for page in self.pages if page.question]
        return sum(not self.progress.handed_in(page).is_blank for page in asking)

    def keep_answer(self, page: Page) -> None:
        """Store the page's answer, unless it is an author's trial of an unsaved question."""
        self.progress.keep(self._saved, page)

    # Writing

    @property
    def is_changed(self) -> bool:
        return self.lesson.without_unused_models() != self._saved.without_unused_models()

    def save(self, path: Path) -> None:
        self.lesson.save(path)
        self.path = path
        self._saved = self.lesson

    def set_title(self, title: str) -> None:
        self.lesson = structs.replace(self.lesson, title=title)

    def _set_pages(self, pages: Sequence[Page], index: int) -> None:
        self.lesson = structs.replace(self.lesson, pages=tuple(pages))
        self.index = max(0, min(index, len(pages) - 1))

    def add_page(self, page: Page) -> None:
        """Insert it after the page on show, and turn to it."""
        place = min(self.index + 1, len(self.pages))
        self._set_pages([*self.pages[:place], page, *self.pages[place:]], place)

    def change_page(self, **fields: Any) -> None:
        pages = list(self.pages)
        pages[self.index] = structs.replace(pages[self.index], **fields)
        self._set_pages(pages, self.index)

    def move_page(self, direction: int) -> None:
        pages = list(self.pages)
        place = max(0, self.index + direction)
        pages.insert(place, pages.pop(self.index))
        self._set_pages(pages, place)

    def delete_page(self) -> None:
        self._set_pages([*self.pages[: self.index], *self.pages[self.index + 1 :]], self.index)

    def carry(
        self, state: SavedState, models: dict[str, Model], curves: dict[str, Model]
    ) -> SavedState:
        """Copy these models into the lesson, and return the state with the names of the copies.

        Both are keyed by their names in `state`. `curves` are the models that the Results or
        the Train tab plots, with the weights that were tested.
        """
        names = {name: CARRIED + self._copy_in(model) for name, model in models.items()}
        curve_names = {
            name: CARRIED + self._copy_in(model, with_curves=state.tab == "Train")
            for name, model in curves.items()
        }
        renamed = []
        for saved in state.models:
            if saved.name in models:
                step = models[saved.name].step
                saved = structs.replace(saved, name=names[saved.name], checkpoint=step)
            renamed.append(saved)
        return structs.replace(
            state,
            models=tuple(renamed),
            beside=names.get(state.beside, state.beside),
            curves=tuple(curve_names.get(name, name) for name in state.curves),
        )

    def _copy_in(self, model: Model, with_curves: bool = False) -> str:
        """Copy the weights in memory, not the run's folder. Returns the name of the copy."""
        if model.source in self.runs:
            return model.name
        name, packed = self._place_for(folder_name(model.name), _packed(model, with_curves))
        unpack(packed, self.folder / name)
        self.lesson = structs.replace(self.lesson, models={**self.lesson.models, name: packed})
        return name

    def _place_for(self, stem: str, packed: PackedRun) -> tuple[str, PackedRun]:
        """Merge it with other checkpoints of the same run, or else find it a free name."""
        name = stem
        copies = itertools.count(2)
        while name in self.lesson.models:
            if joined := self.lesson.models[name].joined_with(packed):
                return name, joined
            name = f"{stem}-{next(copies)}"
        return name, packed


def user_curves(state: SavedState, folder: Path) -> dict[str, Model]:
    """Load the person's own runs among `state.curves`, keyed by their names there."""
    sources = {name: source_named(name, folder) for name in state.curves}
    return {name: load_source(source) for name, source in sources.items() if not source.is_bundled}


def _packed(model: Model, with_curves: bool) -> PackedRun:
    run = model.source.training_run
    assert run  # nothing else has to be carried
    results = None
    if run.results_file.exists() and not model.config.code and load_run(run).step == model.step:
        results = run.results(model.config)
    try:
        packed = pack(model.config, model.network.state_dict(), model.step, results)
    except InputError as error:
        raise InputError(f"{model.name} cannot be put in a lesson: {error}") from None
    return structs.replace(packed, events=curves_of(run)) if with_curves else packed
