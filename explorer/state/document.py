"""What the person is looking at. Views read it, change it through its methods, and subscribe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from engine.errors import InputError, ParseError
from engine.inference.edits import Edits
from engine.inference.model import Model, load_run
from engine.inference.trained import Trained
from engine.inference.verdict import Verdict, ask
from engine.runs.config import presets_for
from engine.runs.folder import Run, bundled_runs
from engine.tasks import get_task
from engine.tasks.base import Question, Task
from explorer.scenes.theme import LIGHT, Theme
from explorer.state.jobs import Job

_OWN_MODELS = 4  # loaded beside the bundled ones, for each task


class Place(NamedTuple):
    side: int
    node: int


@dataclass(frozen=True)
class Answer:
    """What came of the typed text: a question and verdicts, or errors by field."""

    question: Question | None = None
    verdicts: dict[Model, Verdict] = field(default_factory=dict)
    errors: dict[int, InputError] = field(default_factory=dict)


def answer(
    task: Task, texts: Sequence[str], models: dict[Model, Edits], known: Question | None
) -> Answer:
    parsed, errors = [], dict[int, InputError]()
    for side, text in enumerate(() if known else texts):
        try:
            if text.strip() or side < len(texts) - task.optional_fields:
                parsed.append(task.parse(text))
        except ParseError as error:
            errors[side] = error
    try:
        question = None if errors else known or task.ask(parsed)
    except ParseError as error:  # about the pair, so it has no one character
        return Answer(errors={len(texts) - 1: InputError(error.reason)})
    if question is None:
        return Answer(errors=errors)
    return Answer(question, {model: ask(model, question, edits) for model, edits in models.items()})


class Document(QObject):
    texts_replaced = Signal()  # other than by typing
    answered = Signal()
    inputs_changed = Signal()  # anything that a trace is computed from
    selection_changed = Signal()
    look_changed = Signal()
    news = Signal(str)
    trouble = Signal(str)
    tab_wanted = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.task: Task = get_task("logic")
        self.texts: tuple[str, ...] = ("", "")
        self.question: Question | None = None  # the last good one
        self.verdicts: dict[Model, Verdict] = {}
        self.errors: dict[int, InputError] = {}
        self.side = 0
        self.selected: Place | None = None
        self.pointed: Place | None = None
        self.edits: dict[Run, Edits] = {}
        self.cells: dict[Run, Path] = {}  # named by the person since the window opened
        self.theme: Theme = LIGHT
        self.scale = 1.0
        self._loaded: dict[Run, Model] = {}
        self._preferred: list[Run] = []
        self._asked: tuple[str, ...] | None = None
        self._job, self._loading = Job(self, patience=0.04), Job(self, patience=0.04)

    @property
    def models(self) -> list[Model]:
        """Those for the task: the person's own, then the bundled ones in the task's order."""
        order = list(presets_for(self.task))
        own = [model for model in self._loaded.values() if model.task is self.task]
        return sorted(own, key=lambda m: order.index(m.config.preset) if m.run.is_bundled else -1)

    def model_for(self, suits: Callable[[Model], bool]) -> Model | None:
        """The most recently chosen of those that suit."""
        recency = {run: place for place, run in enumerate(self._preferred)}
        suitable = [model for model in self.models if suits(model)]
        return max(suitable, key=lambda model: recency.get(model.run, -1), default=None)

    @property
    def chosen_runs(self) -> list[Run]:
        """Least recently chosen first."""
        return [run for run in self._preferred if self._loaded[run].task is self.task]

    @property
    def lit(self) -> Place | None:
        return self.pointed or self.selected

    def lit_node(self, side: int) -> int | None:
        return self.lit.node if self.lit and self.lit.side == side else None

    def load(self, texts: Sequence[str], task: Task | None = None) -> None:
        """Put these in the fields, as an example does."""
        if task and (task is not self.task or not self._loaded):
            self._enter(task)
        self.texts = (*texts, "", "")[: len(self.task.fields)]
        self.texts_replaced.emit()
        self._ask()

    def restore(self, task: Task, texts: Sequence[str], models: Sequence[Model], side: int) -> None:
        """All at once, so that the views see one change. The last model is the chosen one."""
        self._enter(task)
        self._preferred = [run for run in self._preferred if not run.is_bundled]
        for model in models:
            self._keep(model)
        self.side, self.edits = max(side, 0), {}
        self.load(texts)

    def _enter(self, task: Task) -> None:
        self.task, self.question, self.verdicts, self._asked = task, None, {}, None
        self.side, self.selected, self.pointed = 0, None, None
        for run in bundled_runs():
            if run not in self._loaded and run.config().task == task.name:
                self._loaded[run] = load_run(run)

    def type_text(self, side: int, text: str) -> None:
        self.texts = (*self.texts[:side], text, *self.texts[side + 1 :])
        self._ask()

    def adopt(self, model: Model) -> None:
        """Load and choose a model, or another checkpoint of one."""
        self._keep(model)
        inputs = len(self.question.sides) if self.question else 0
        if model.task is self.task and (
            inputs == model.config.sides or not self.task.optional_fields
        ):
            return self._ask()
        fitting = (x for x in model.task.samples if len(x.texts) == model.config.sides)
        self.load(next(fitting).texts, model.task)

    def _keep(self, model: Model) -> None:
        self._loaded[model.run] = model
        self._preferred = [*(run for run in self._preferred if run != model.run), model.run]
        own = [
            r for r in self._preferred if not r.is_bundled and self._loaded[r].task is model.task
        ]
        for run in own[:-_OWN_MODELS]:
            self._drop(run)

    def open_run(
        self, run: Run, step: int | None = None, then: Callable[[Model], None] | None = None
    ) -> None:
        def loaded(model: Model) -> None:
            self.adopt(model)
            if then:
                then(model)

        def refused(reason: str) -> None:
            self.cells.pop(run, None)  # it may have been the wrong file, so ask again
            self.trouble.emit(reason)

        cell = self.cells.get(run)
        self._loading.start(lambda: load_run(run, cell, step), loaded, refused)

    def forget(self, run: Run) -> None:
        if run in self._loaded:
            self._drop(run)
            self._ask()

    def _drop(self, run: Run) -> None:
        del self._loaded[run]
        self.edits.pop(run, None)
        self._preferred = [other for other in self._preferred if other != run]

    def edits_of(self, model: Trained) -> Edits:
        return self.edits.get(model.run, ())

    def set_edits(self, model: Trained, edits: Edits) -> None:
        self.edits[model.run] = edits
        self._ask()

    def show_side(self, side: int) -> None:
        if side != self.side and self.question and 0 <= side < len(self.question.sides):
            self.side = side
            self.inputs_changed.emit()

    def select(self, place: Place | None) -> None:
        self.selected = place if self._exists(place) else None
        if self.selected:
            self.show_side(self.selected.side)
        self.selection_changed.emit()

    def point(self, place: Place | None) -> None:
        if place != self.pointed:
            self.pointed = place if self._exists(place) else None
            self.selection_changed.emit()

    def _exists(self, place: Place | None) -> bool:
        sides = (self.question.trees or self.question.sides) if self.question else ()
        return place is not None and place.side < len(sides) and place.node < len(sides[place.side])

    def set_look(self, theme: Theme, scale: float) -> None:
        self.theme, self.scale = theme, scale
        self.look_changed.emit()

    def _ask(self) -> None:
        task, texts = self.task, self.texts
        models = {model: self.edits_of(model) for model in self.models}
        known = self.question if texts == self._asked else None
        self._job.start(
            lambda: answer(task, texts, models, known), lambda a: self._receive(texts, a)
        )

    def _receive(self, texts: tuple[str, ...], result: Answer) -> None:
        self.errors = result.errors
        if result.question:
            if result.question is not self.question:
                self.selected = self.pointed = None
            self.question, self.verdicts, self._asked = result.question, result.verdicts, texts
            self.side = min(self.side, len(result.question.sides) - 1)
        self.answered.emit()
        self.inputs_changed.emit()
