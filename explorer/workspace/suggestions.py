"""The buttons that come up with an input: an example, a variation, or one that a model fails."""

import random
import threading
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from engine.analysis.failures import Search, find_failure, random_input
from engine.errors import InputError
from engine.inference.model import Model
from engine.models.encoder import Capability
from explorer.state.document import Document
from explorer.state.jobs import Job
from explorer.ui import dialogs
from explorer.ui.controls import STRETCH, button, column

_FIND = "Find a failure"


class Suggestions(QWidget):
    def __init__(self, document: Document, current_model: Callable[[], Model | None]) -> None:
        super().__init__()
        self.document = document
        self.current_model = current_model
        self.rng = random.Random()
        self._generating = Job(self)
        self._searching = Job(self)
        self._cancelled = threading.Event()

        self.examples = button(
            "Examples", "Ready-made inputs, each of which shows one thing", role="menu"
        )
        self.examples.setMenu(QMenu(self.examples))
        tip = "Make up a random input, or say the same thing in another way"
        self.vary = button("Vary", tip, role="menu")
        self.vary.setMenu(QMenu(self.vary))
        tip = "Search for a small input that the chosen model gets wrong"
        self.find_button = button(_FIND, tip, self._search)
        self.setLayout(column(self.examples, self.vary, self.find_button, STRETCH, spacing=6))
        document.texts_replaced.connect(self._show_task)
        document.restoring.connect(self._abandon)

    def _show_task(self) -> None:
        task = self.document.task
        examples = self.examples.menu()
        examples.clear()
        readers = [model.reader for model in self.document.models]
        for sample in max((each.samples for each in (task, *readers)), key=len):
            examples.addAction(sample.title, partial(self.document.load, sample.texts))
        vary = self.vary.menu()
        vary.clear()
        vary.addAction("Random, of a chosen size…", self._ask_size)
        vary.addAction("Random, a size larger", self._load_larger)
        if task.meaning:
            for name, rewrite in task.meaning.rewrites.items():
                vary.addAction(name, partial(self._rewrite, name, rewrite))
        self.follow_model()

    def follow_model(self) -> None:
        """Inputs come from the task's generator, or else from the model's own data."""
        task = self.document.task
        model = self.current_model()
        has_inputs = bool(task.generator) or model is None or model.training_data is not None
        self.vary.setEnabled(has_inputs)
        self.find_button.setEnabled(has_inputs and task.has("examples"))
        self.setToolTip("" if has_inputs else "This model has no data file to take inputs from")

    def _model(self) -> Model | None:
        model = self.current_model()
        if not model:
            advice = "Choose one in the Model box, or train one in the Train tab."
            self.document.error_message.emit(f"This needs a model. {advice}")
        return model

    def _load(self, model: Model, texts: tuple[str, ...], remark: str = "") -> None:
        if model.task is self.document.task:  # else the person has moved on
            self.document.say_with_answer(remark)
            self.document.load(texts)

    @property
    def _size(self) -> int:
        return self.document.question.size if self.document.question else 4

    def _ask_size(self) -> None:
        def chosen(text: str) -> None:
            if text.strip().isdecimal() and len(text) < 9:
                self.load_random(int(text))
            else:
                self.document.error_message.emit(f"A size is a whole number, not {text!r}.")

        dialogs.ask_text(self, f"How many {self.document.task.size_name}?", str(self._size), chosen)

    def _load_larger(self) -> None:
        self.load_random(self._size + max(1, self._size // 4))

    def load_random(self, size: int) -> None:
        if model := self._model():
            work = partial(random_input, model, size, self.rng.getrandbits(32))
            self._generating.start(
                work, partial(self._load, model), self.document.error_message.emit
            )

    def _rewrite(self, name: str, rewrite: Callable[[str, random.Random], str]) -> None:
        document = self.document
        task, side = document.task, document.side
        try:
            question = task.read(*document.texts)
            if question.choices:
                raise InputError("first choose how the input is to be read")
            text = rewrite(task.notation.write(question.sides[side]), self.rng)
        except InputError as error:
            return document.error_message.emit(f"{name}: {error}.")
        field = task.fields[side]
        document.say_with_answer(f"{name}: {field} means what it meant before.")
        document.load(task.texts_with(question, side, text))

    def _search(self) -> None:
        if self._searching.busy:
            return self.stop_search()
        model = self._model()
        if not model:
            return
        self._cancelled = threading.Event()
        seed = self.rng.getrandbits(32)
        edits = self.document.lasting_edits_of(model)
        work = partial(find_failure, model, seed, self._cancelled.is_set, edits)
        self.find_button.setMinimumWidth(self.find_button.width())
        self.find_button.setText("Cancel")
        self.document.status_message.emit(f"Looking for an input that {model.name} gets wrong…")
        self._searching.start(work, partial(self._show_search, model), self._refuse_search)

    def _show_search(self, model: Model, search: Search) -> None:
        self.find_button.setText(_FIND)
        inputs = f"{search.tried:,} inputs"
        subject = f"The search for a failure of {model.name}"
        if self._cancelled.is_set():
            self.document.status_message.emit(f"{subject} was cancelled after {inputs}.")
        elif search.texts:
            remark = f"{model.name} gets this wrong. It was found among {inputs}, and shortened."
            if Capability.VECTORS in model.offers:
                remark += " See the Why tab."
            if model.task.meaning is None:
                remark = f"{model.name} gets this wrong: its label in the data is {search.label}."
            if model in self.document.models:
                self.document.choose(model)  # so that every tab is now about this model
            self._load(model, search.texts, remark)
        else:
            self.document.status_message.emit(f"{subject} found none in {inputs}.")

    def _refuse_search(self, reason: str) -> None:
        self.find_button.setText(_FIND)
        self.document.error_message.emit(reason)

    def _abandon(self) -> None:
        self.stop_search()
        self._searching.cancel()
        self._generating.cancel()
        self.find_button.setText(_FIND)

    def stop_search(self) -> None:
        self._cancelled.set()
