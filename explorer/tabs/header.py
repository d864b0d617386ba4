"""Always there: the input fields, how they were read, the verdict and the notes."""

import random
import threading
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QFrame, QGridLayout, QMenu

from engine.analysis.failures import Search, find_failure, random_input
from engine.errors import InputError, ParseError
from engine.inference.model import Model
from explorer.scenes.ink import Ink, Spot
from explorer.scenes.verdict import ROW_HEIGHT, VerdictScene
from explorer.state.document import Document, Place
from explorer.state.jobs import Job
from explorer.widgets import dialogs
from explorer.widgets.canvas import Canvas
from explorer.widgets.controls import STRETCH, Line, button, column, label, row
from explorer.widgets.formula_field import FormulaField


class Header(QFrame):
    def __init__(self, document: Document, current_model: Callable[[], Model | None]) -> None:
        super().__init__()
        self.document, self.current_model = document, current_model
        self.rng = random.Random()
        self._job, self._searching, self._cancelled = Job(self), Job(self), threading.Event()
        self.names = [label("", "name") for _ in range(2)]
        self.fields = [FormulaField(document) for _ in range(2)]
        self.readings, self.notes = [Line(), Line()], Line()
        grid = QGridLayout()
        grid.setSpacing(3)
        grid.setHorizontalSpacing(10)
        for side, field in enumerate(self.fields):
            grid.addWidget(self.names[side], 2 * side, 0)
            grid.addWidget(field, 2 * side, 1)
            grid.addWidget(self.readings[side], 2 * side + 1, 1)
            field.textEdited.connect(partial(document.type_text, side))
            field.pointed.connect(partial(self._point, side))
        self.examples = button("Examples", "Inputs that each teach one thing", role="menu")
        self.vary = button(
            "Vary", "A random input, or a rewrite that keeps the meaning", role="menu"
        )
        self.find_button = button(
            "Find a failure",
            "Search for a small input that the chosen model gets wrong",
            self._search,
        )
        for each in (self.examples, self.vary):
            each.setMenu(QMenu(each))
        self.verdict = Canvas(document, "Verdict", self._paint_verdict)
        self.verdict.clicked.connect(self._choose_model)
        buttons = column(self.examples, self.vary, self.find_button, STRETCH, spacing=6)
        top = row((column(grid, STRETCH, spacing=0), 1), buttons, self.verdict, spacing=12)
        self.setLayout(layout := column(top, self.notes, spacing=1))
        layout.setContentsMargins(14, 6, 14, 4)
        self.setObjectName("header")
        document.texts_replaced.connect(self._show_texts)
        document.answered.connect(self._show_answer)
        document.selection_changed.connect(self._show_selection)
        document.look_changed.connect(self._size_verdict)
        document.news.connect(lambda text: self.notes.say(text, "news"))
        document.trouble.connect(lambda text: self.notes.say(text, "error"))
        self._after_answer = ""

    @property
    def verdict_scene(self) -> VerdictScene:
        document = self.document
        altered = {model for model in document.verdicts if document.edits_of(model)}
        return VerdictScene(document.task, document.question, document.verdicts, altered)

    def _paint_verdict(self, ink: Ink, area: QRectF) -> None:
        self.verdict_scene(ink, area)

    def _choose_model(self, spot: Spot | None) -> None:
        if spot:
            self.document.adopt(spot.action[1])

    def _size_verdict(self) -> None:
        scale = self.document.scale
        width = min(590 * scale, self.width() * 0.53)
        self.verdict.setFixedSize(
            round(width), round((42 + ROW_HEIGHT * self.verdict_scene.rows) * scale)
        )

    def resizeEvent(self, event: object) -> None:
        self._size_verdict()

    def _show_texts(self) -> None:
        task = self.document.task
        for side, field in enumerate(self.fields):
            used = side < len(task.fields)
            for widget in (self.names[side], field, self.readings[side]):
                widget.setVisible(used)
            if used:
                self.names[side].setText(task.fields[side])
                field.setAccessibleName(f"Input {task.fields[side]}")
                field.setPlaceholderText(
                    "only for a model of pairs" * (side >= len(task.fields) - task.optional_fields)
                )
                field.selectAll()
                field.blockSignals(True)
                field.insert(self.document.texts[side])  # unlike setText, this can be undone
                field.blockSignals(False)
                field.setCursorPosition(0)
        self.examples.menu().clear()
        for sample in task.samples:
            self.examples.menu().addAction(sample.title, partial(self.document.load, sample.texts))
        self.vary.menu().clear()
        self.vary.menu().addAction("Random, of a chosen size…", self._ask_size)
        self.vary.menu().addAction(
            "Random, a size larger", lambda: self.load_random(self._size + max(1, self._size // 4))
        )
        for name in task.meaning.rewrites if task.meaning else ():
            self.vary.menu().addAction(name, partial(self._rewrite, name))
        self.find_button.setEnabled(not task.objective.per_token)

    def _show_answer(self) -> None:
        document, question = self.document, self.document.question
        for side, (field, line) in enumerate(zip(self.fields, self.readings, strict=True)):
            error = document.errors.get(side)
            field.error_at = error.position - 1 if isinstance(error, ParseError) else None
            if error:
                line.say(str(error), "error")
            elif not document.errors:
                line.say(
                    f"read as  {question.readings[side]}"
                    if question and side < len(question.readings)
                    else ""
                )
            elif line.property("role") == "error":
                line.say("")
        notes = [
            *(question.notes if question else ()),
            *(n for v in document.verdicts.values() for n in v.notes),
        ]
        self.notes.say(
            "  ".join(dict.fromkeys([self._after_answer, *notes])).strip(),
            "news" if self._after_answer else "muted",
        )
        self._after_answer = ""
        self.verdict.dimmed = bool(document.errors)
        self.verdict.setAccessibleDescription(self.verdict_scene.truth)
        self._size_verdict()
        self.verdict.update()
        self._show_selection()

    def _point(self, side: int, character: int | None) -> None:
        question, node = self.document.question, character
        if not question or self.document.errors or side >= len(question.sides):
            return
        if question.trees and character is not None:
            node = question.trees[side].node_at(character)
        self.document.point(None if node is None else Place(side, node))

    def _show_selection(self) -> None:
        question = self.document.question
        for side, field in enumerate(self.fields):
            node, field.lit_span = self.document.lit_node(side), None
            if question and node is not None and not self.document.errors:
                field.lit_span = (
                    question.trees[side].spans[node] if question.trees else (node, node + 1)
                )
            field.update()

    @property
    def _size(self) -> int:
        return self.document.question.size if self.document.question else 4

    def _ask_size(self) -> None:
        def chosen(text: str) -> None:
            if text.strip().isdecimal() and len(text) < 9:
                return self.load_random(int(text))
            self.document.trouble.emit(f"A size is a whole number, not {text!r}.")

        dialogs.ask_text(self, f"How many {self.document.task.size_name}?", str(self._size), chosen)

    def load_random(self, size: int) -> None:
        if model := self._model():
            work = partial(random_input, model, size, self.rng.getrandbits(32))
            self._job.start(work, partial(self._load, model, ""), self.document.trouble.emit)

    def _model(self) -> Model | None:
        if not (model := self.current_model()):
            self.document.trouble.emit("This needs a model. Train one in the Train tab.")
        return model

    def _load(self, model: Model, news: str, texts: tuple[str, ...]) -> None:
        if model.task is self.document.task:  # else the person has moved on
            self._after_answer = news
            self.document.load(texts)

    def _rewrite(self, name: str) -> None:
        texts, side = list(self.document.texts), self.document.side
        meaning = self.document.task.meaning
        assert meaning is not None
        try:
            texts[side] = meaning.rewrites[name](texts[side], self.rng)
        except InputError as error:
            return self.document.trouble.emit(f"{name}: {error}.")
        self._after_answer = (
            f"{name}: {self.document.task.fields[side]} means what it meant before."
        )
        self.document.load(texts)

    def _search(self) -> None:
        if self._searching.busy:
            return self.stop_search()
        if not (model := self._model()):
            return
        self._cancelled = cancelled = threading.Event()

        def done(search: Search) -> None:
            self.find_button.setText("Find a failure")
            name, tried = model.run.name, f"{search.tried:,}"
            if search.texts and not cancelled.is_set():
                return self._load(
                    model,
                    f"{name} gets this wrong; found among {tried} inputs, then shrunk.",
                    search.texts,
                )
            ending = "was cancelled after" if cancelled.is_set() else "found none in"
            self.document.news.emit(f"The search for a failure of {name} {ending} {tried} inputs.")

        def refused(reason: str) -> None:
            self.find_button.setText("Find a failure")
            self.document.trouble.emit(reason)

        self.find_button.setMinimumWidth(self.find_button.width())
        self.find_button.setText("Cancel")
        self.document.news.emit(f"Looking for an input that {model.run.name} gets wrong…")
        edits = self.document.edits_of(model)
        self._searching.start(
            partial(find_failure, model, self.rng.getrandbits(32), cancelled.is_set, edits),
            done,
            refused,
        )

    def stop_search(self) -> None:
        self._cancelled.set()
