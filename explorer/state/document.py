"""What the person is looking at. Tabs read it, change it through its methods, and subscribe."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, Literal, NamedTuple

from PySide6.QtCore import QObject, Signal

from engine.errors import InputError
from engine.inference.edits import Ablate, Edits, Patch, summary
from engine.inference.model import Model
from engine.inference.verdict import Verdict
from engine.loading import load_source
from engine.runs.model_source import ModelSource
from engine.tasks import get_task
from engine.tasks.base import Question, Task
from explorer.draw.theme import LIGHT, Theme
from explorer.state.jobs import Job
from explorer.state.models import LoadedModels, example_of_own_data
from explorer.state.sampling import Sampling
from explorer.state.second_core import SecondCore
from explorer.state.user_code import UserCode
from explorer.state.verdicts import Verdicts, answer, answer_later

OTHER_SIDE: Final = "other side"
Beside = ModelSource | Literal["other side"] | None  # what a tab shows beside its picture


class NodeAddress(NamedTuple):
    """A node of the typed parse, or a character of running text."""

    side: int
    node: int


class Head(NamedTuple):
    """An attention head to open."""

    model: Model
    layer: int
    head: int
    side: int | None  # the side that shows it best, if either does


class Loaded(NamedTuple):
    """A model, as a person has set it up."""

    model: Model
    checkpoint: int | None = None  # if one was picked in place of the best weights
    edits: Edits = ()


class Document(QObject):
    texts_replaced = Signal()  # other than by typing
    restoring = Signal()  # all that is under way belongs to the state before, and must stop
    answered = Signal()
    inputs_changed = Signal()  # anything that a trace is computed from
    selection_changed = Signal()
    appearance_changed = Signal()
    binary_changed = Signal(bool)
    model_chosen = Signal(object)  # the window turns to a tab that can show this model
    picture_wanted = Signal(object)  # of this model, on its first tab
    head_wanted = Signal(object)  # a Head, on the Attention tab
    why_wanted = Signal()  # the Why tab, on the input
    help_wanted = Signal(object, object)  # a VisiblePanel, and where on the screen its "?" is
    status_message = Signal(str)  # a message for the line under the fields
    error_message = Signal(str)  # the same, shown as an error

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.sampling = Sampling(self)
        self.task: Task = get_task("logic")
        self.texts: tuple[str, ...] = ("", "")
        self.question: Question | None = None  # the last good one
        self.verdicts: dict[Model, Verdict | None] = {}  # None while it is on its way
        self.errors: dict[int, InputError] = {}  # by field
        self.remark = ""  # stands before the notes of this answer
        self.side = 0
        self.beside: Beside = None  # for the tabs that can show two things at once
        self.heads: dict[ModelSource, tuple[int, int]] = {}  # the (layer, head) last on show
        self.binary = False  # trees are drawn as the model computes them, not as they are written
        self.selected: NodeAddress | None = None  # by a click
        self.pointed: NodeAddress | None = None  # under the mouse
        self.edits: dict[ModelSource, Edits] = {}
        self.user_code = UserCode(self)
        self.theme: Theme = LIGHT
        self.scale = 1.0
        self.device: str | None = None  # on which pretrained models compute
        self.second_core: SecondCore | None = None  # not inside a person's own program
        self.hides_answers = False  # while a lesson asks for them
        self.hides_parse = False  # likewise
        self._models = LoadedModels(self.task)
        self._texts_by_task: dict[Task, tuple[str, ...]] = {}  # when the person left each task
        self._asked: tuple[str, ...] | None = None  # the texts of `question`
        self._by_reader: dict[Task, Question] = {}  # those texts, as each model reads them
        self._next_remark = ""
        self._answering = Job(self, patience=0.04)
        self.answering_others = Job(self)
        self._loading = Job(self, patience=0.04)

    # The input

    @property
    def fields(self) -> tuple[str, ...]:
        """Name the inputs. A task of one has a B too, while a model is open that reads two."""
        return max((self.task, *(each.reader for each in self.models)), key=_field_count).fields

    def type_text(self, side: int, text: str) -> None:
        self.texts = (*self.texts[:side], text, *self.texts[side + 1 :])
        self._drop_patches()
        self._ask(postponed=self._models.by_preference[1:])  # a keystroke waits for one model alone

    def load(self, texts: Sequence[str], task: Task | None = None) -> None:
        """Put these in the fields, as an example does."""
        if task and (task is not self.task or not self._models.by_source):
            self._set_task(task)
        self._drop_patches()
        self._replace_texts(texts)

    def _replace_texts(self, texts: Sequence[str]) -> None:
        fields = len(self.fields)
        blanks = [""] * (fields - len(texts))
        self.texts = (*texts[:fields], *blanks)
        self.texts_replaced.emit()
        self._ask()

    def switch_task(self, task: Task) -> None:
        """Load what was last typed for the task, or else its first example."""
        if task is not self.task:
            self.load(self._texts_by_task.get(task, task.samples[0].texts), task)

    def say_with_answer(self, remark: str) -> None:
        """Show this with the next answer, whose notes would wipe out a message sent before."""
        self._next_remark = remark

    def restore(
        self,
        task: Task,
        texts: Sequence[str],
        models: Sequence[Loaded],
        side: int,
        beside: Beside = None,
    ) -> None:
        """Set the whole state, so that the tabs see one change. The last model is chosen."""
        self._loading.cancel()
        self.restoring.emit()
        self._models.forget_choices()
        self._set_task(task)
        self.edits = {}
        self.heads = {}
        for model, checkpoint, edits in models:
            self._keep(model, checkpoint)
            self.edits[model.source] = edits
        self.side = min(max(side, 0), len(self.fields) - 1)
        self.beside = beside
        self._replace_texts(texts)

    def _set_task(self, task: Task) -> None:
        """Make this the task, with its bundled models loaded and no answer yet."""
        if any(self.texts):
            self._texts_by_task[self.task] = self.texts
        self.task = task
        self.user_code.tasks[task.name] = task
        self.question = None
        self.verdicts = {}
        self._asked = None
        self._by_reader = {}
        self.side = 0
        self.beside = None
        self.selected = self.pointed = None
        self._models.set_task(task)

    def _ask(self, postponed: Sequence[Model] = ()) -> None:
        """Start on the verdicts. Those of `postponed` models follow in a second job."""
        self.answering_others.cancel()
        # A model's reader is its task, set to read text as that model's training file was read.
        reader = self._models.by_preference[0].reader if self.models else self.task
        texts = self.texts
        models = {model: self.edits_of(model) for model in self.models}
        known = self._by_reader.get(reader) if texts == self._asked else None
        self._answering.start(
            lambda: answer(reader, texts, models, known, postponed),
            lambda found: self._receive(texts, found),
        )

    def _receive(self, texts: tuple[str, ...], found: Verdicts) -> None:
        self.errors = found.errors
        self.remark = self._next_remark
        self._next_remark = ""
        if found.question:
            if found.question is not self.question:
                self.selected = self.pointed = None
            self.question = found.question
            self.verdicts = found.verdicts
            self._asked = texts
            self._by_reader = found.by_reader
            self.side = min(self.side, len(found.question.sides) - 1)
        self._ask_the_others()
        self.answered.emit()
        self.inputs_changed.emit()

    def _ask_the_others(self) -> None:
        self.answering_others.cancel()
        waiting = [model for model, verdict in self.verdicts.items() if verdict is None]
        if waiting:
            models = {model: self.edits_of(model) for model in waiting}
            work = partial(answer_later, self._by_reader, models, self.second_core)
            self.answering_others.start(work, self._receive_the_others)

    def _receive_the_others(self, verdicts: dict[Model, Verdict]) -> None:
        self.verdicts = {**self.verdicts, **verdicts}
        self.answered.emit()

    def question_for(self, model: Model) -> Question | None:
        return self._by_reader.get(model.reader)

    # The models

    @property
    def models(self) -> list[Model]:
        """List the task's models: the person's own, then the bundled ones."""
        return self._models.listed

    @property
    def preferred(self) -> Model | None:
        """Return the model that every tab shows if it can."""
        return next(iter(self._models.by_preference), None)

    def model_for(self, suits: Callable[[Model], bool]) -> Model | None:
        """Return the most recently chosen model that passes the test.

        The one that stands beside the chosen one comes second, so that a pair stays together.
        """
        beside = [model for model in self.models if model.source == self.beside]
        in_order = (*self._models.by_preference[:1], *beside, *self._models.by_preference[1:])
        return next(filter(suits, in_order), None)

    def beside_of(self, model: Model) -> Beside:
        """Return what stands beside this model. Each of a pair stands beside the other."""
        if self.preferred and model.source == self.beside:
            return self.preferred.source
        return self.beside

    def models_to_save(self) -> list[Loaded]:
        """The models that `restore` needs to bring back the edits and the order of preference."""
        models = list(self._models.by_preference)
        while (
            models
            and models[-1].source not in self._models.recent
            and not self.edits_of(models[-1])
        ):
            models.pop()
        return [
            Loaded(model, self.checkpoint_of(model), self.edits_of(model))
            for model in reversed(models)
        ]

    def checkpoint_of(self, model: Model) -> int | None:
        """Return the step that was picked in place of its best weights, if one was."""
        return self._models.checkpoints.get(model.source)

    def loaded(self, source: ModelSource) -> Model | None:
        return self._models.by_source.get(source)

    def choose(self, model: Model) -> None:
        """Prefer one of `models`. Unlike `adopt`, this changes neither the input nor the tab."""
        if model is self.preferred:
            return
        self._keep(model, self.checkpoint_of(model))
        if self.question_for(model) is self.question:
            self.inputs_changed.emit()
        else:
            self._ask()

    def stay_with(self, model: Model) -> None:
        """Prefer a model that is on show. One of a pair keeps its side."""
        if model.source != self.beside:
            self.choose(model)

    def adopt(
        self, model: Model, checkpoint: int | None = None, example: tuple[str, ...] | None = None
    ) -> None:
        """Load and choose a model, or another checkpoint of one, with an input that it can read.

        `example` serves if nothing has been typed for its task.
        """
        if self._models.by_source.get(model.source) is model:
            checkpoint = self.checkpoint_of(model)
        self._keep(model, checkpoint)
        task = model.task
        texts = self.texts if task is self.task else self._texts_by_task.get(task, example)
        if texts is None or not _has_inputs_for(texts, model):
            texts = next(each.texts for each in task.samples if _has_inputs_for(each.texts, model))
        if task is self.task and texts == self.texts and len(texts) == len(self.fields):
            self._ask()
        else:
            self.load(texts, task)
        self.model_chosen.emit(model)

    def open_run(
        self,
        source: ModelSource,
        checkpoint: int | None = None,
        then: Callable[[Model], None] | None = None,
    ) -> None:
        """Load a model off the event loop, and adopt it."""

        def load() -> tuple[Model, tuple[str, ...] | None]:
            model = load_source(source, code, checkpoint)
            return model, None if model.task in known_tasks else example_of_own_data(model)

        def loaded(found: tuple[Model, tuple[str, ...] | None]) -> None:
            model, example = found
            self.adopt(model, checkpoint, example)
            if then:
                then(model)

        def refused(reason: str) -> None:
            self.user_code.forget(source)  # it may have been the wrong file, so ask again
            self.error_message.emit(reason)

        code = self.user_code.files_of(source)
        known_tasks = {self.task, *self._texts_by_task}
        self._loading.start(load, loaded, refused)

    @property
    def is_busy(self) -> bool:
        """Is a model or an answer on its way?"""
        return self._loading.busy or self._answering.busy

    def forget(self, source: ModelSource) -> None:
        """Unload the source's model, if it is loaded."""
        if source in self._models.by_source:
            self._drop(source)
            if len(self.texts) == len(self.fields):
                self._ask()
            else:
                self._replace_texts(self.texts)

    def _keep(self, model: Model, checkpoint: int | None) -> None:
        """Store it as the chosen model, and unload the oldest own ones if there are too many."""
        self.beside = self.beside_of(model)
        for source in self._models.put_first(model, checkpoint):
            self._drop(source)

    def _drop(self, source: ModelSource) -> None:
        self._models.drop(source)
        self.edits.pop(source, None)
        self.heads.pop(source, None)
        if self.beside == source:
            self.beside = None

    def edits_of(self, model: Model) -> Edits:
        return self.edits.get(model.source, ())

    def lasting_edits_of(self, model: Model) -> Edits:
        """Return the model's edits that hold for any input, as patches do not."""
        return _without_patches(self.edits_of(model))

    @property
    def unsaved_edits(self) -> str:
        """Sum up the edits that a file cannot keep, as in "1 state patched". Often it is empty."""
        edits = (edit for model in self.models for edit in self.edits_of(model))
        return summary(tuple(edit for edit in edits if not isinstance(edit, Ablate)))

    def set_edits(self, model: Model, edits: Edits) -> None:
        """Change a model, which also chooses it: the next tab should show what that did."""
        self.edits[model.source] = edits
        if model in self.models and model.source != self.beside:
            self._keep(model, self.checkpoint_of(model))
        self._ask()

    def switch(self, model: Model, ablation: Ablate) -> None:
        """Switch a head or a part off, or on again."""
        edits = self.edits_of(model)
        others = tuple(edit for edit in edits if edit != ablation)
        self.set_edits(model, others if ablation in edits else (*edits, ablation))

    def switch_all_on(self, model: Model) -> None:
        edits = self.edits_of(model)
        self.set_edits(model, tuple(edit for edit in edits if not isinstance(edit, Ablate)))

    def _drop_patches(self) -> None:
        """A patch names a position of one input, and means nothing in another."""
        for source, edits in self.edits.items():
            lasting = _without_patches(edits)
            if lasting != edits:
                self.edits[source] = lasting
                self.say_with_answer("The input has changed, so no state is patched any more.")

    # The selection, and the look

    @property
    def highlight(self) -> NodeAddress | None:
        """Return the node that every picture highlights."""
        return self.pointed or self.selected

    def highlight_node(self, side: int) -> int | None:
        return self.highlight.node if self.highlight and self.highlight.side == side else None

    def show_side(self, side: int) -> None:
        if side != self.side and self.question and 0 <= side < len(self.question.sides):
            self.side = side
            self.inputs_changed.emit()

    def show_beside(self, beside: Beside) -> None:
        self.beside = beside
        self.inputs_changed.emit()

    def select(self, place: NodeAddress | None) -> None:
        self.selected = place if self._exists(place) else None
        if self.selected:
            self.show_side(self.selected.side)
        self.selection_changed.emit()

    def point(self, place: NodeAddress | None) -> None:
        if place != self.pointed:
            self.pointed = place if self._exists(place) else None
            self.selection_changed.emit()

    def _exists(self, place: NodeAddress | None) -> bool:
        if place is None or self.question is None:
            return False
        sides = self.question.trees or self.question.sides
        return place.side < len(sides) and place.node < len(sides[place.side])

    def hide_answers(self, are_hidden: bool, is_parse_hidden: bool = False) -> None:
        if (are_hidden, is_parse_hidden) != (self.hides_answers, self.hides_parse):
            changes_pictures = is_parse_hidden != self.hides_parse
            self.hides_answers = are_hidden
            self.hides_parse = is_parse_hidden
            self.appearance_changed.emit()
            if changes_pictures:
                self.inputs_changed.emit()

    def show_binary(self, is_binary: bool) -> None:
        if is_binary != self.binary:
            self.binary = is_binary
            self.binary_changed.emit(is_binary)

    def set_appearance(self, theme: Theme, scale: float) -> None:
        self.theme = theme
        self.scale = scale
        self.appearance_changed.emit()


def _field_count(task: Task) -> int:
    return len(task.fields)


def _without_patches(edits: Edits) -> Edits:
    return tuple(edit for edit in edits if not isinstance(edit, Patch))


def _has_inputs_for(texts: Sequence[str], model: Model) -> bool:
    """Say whether the model takes this many inputs, where the second one is optional."""
    filled = [text for text in texts if text.strip()]
    return not model.task.optional_fields or len(filled) == model.config.sides
