"""The top of the window: the input fields, how they were read, the verdict and the notes."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QPoint, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QLineEdit

from engine.errors import ParseError
from engine.inference.model import Model
from engine.inference.positions import is_guess
from engine.tasks.base import MAX_CHARACTERS, PAIR_QUESTION
from engine.trees.tree import Span
from explorer.draw.painter import Hotspot, Painter
from explorer.state.document import Document, NodeAddress
from explorer.state.titles import short_name
from explorer.ui.canvas import Canvas, as_plain
from explorer.ui.controls import STRETCH, ElidedLabel, button, column, label, row
from explorer.workspace.suggestions import Suggestions
from explorer.workspace.verdict import VerdictScene

_IN_SIGHT = 500  # characters either side of the cursor that could be on screen
_WHO = "\0"  # stands for a model's name in a note


class FormulaField(QLineEdit):
    pointed = Signal(object)  # a character's index, or None

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document = document
        self.highlight_span: Span | None = None
        self.error_at: int | None = None
        self.unread = 0  # the characters at its start that the model does not read
        self.setObjectName("formula")
        self.setMaxLength(2 * MAX_CHARACTERS + 2)  # long enough for the parser to refuse it

    def _characters(self, units: int) -> int:
        """Qt counts UTF-16 units, and Python counts characters."""
        encoded = self.text().encode("utf-16-le", "surrogatepass")
        return len(encoded[: 2 * units].decode("utf-16-le", "surrogatepass"))

    def x_of(self, character: int) -> float:
        """Measured from the cursor, since Qt does not say how far the text is scrolled."""
        cursor = self._characters(self.cursorPosition())
        cursor_x = self.cursorRect().center().x() + 1
        start, stop = sorted((cursor, character))
        between = (self.text() + " ")[start:stop]  # an error may lie just past the end
        width = QFontMetricsF(self.font()).horizontalAdvance(between[:_IN_SIGHT])
        return cursor_x + width if character > cursor else cursor_x - width

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        theme = self.document.theme
        with QPainter(self) as painter:
            painter.setClipRect(self.rect().adjusted(6, 2, -6, -2))
            if self.unread:
                veil = QColor(theme.card)
                veil.setAlpha(165)
                painter.fillRect(QRectF(0, 0, max(0, self.x_of(self.unread)), self.height()), veil)
            if self.highlight_span:
                left, right = map(self.x_of, self.highlight_span)
                wash = QColor(theme.blue)
                wash.setAlpha(55)
                painter.fillRect(QRectF(left, 5, right - left, self.height() - 10), wash)
            if self.error_at is not None:
                left = self.x_of(self.error_at)
                width = max(9, self.x_of(self.error_at + 1) - left)
                painter.fillRect(QRectF(left, self.height() - 8, width, 3), QColor(theme.bad))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        # The nearest cursor place to half a character left of the mouse is that character's start.
        half = self.fontMetrics().averageCharWidth() // 2
        at = event.position().toPoint() - QPoint(half, 0)
        self.pointed.emit(self._characters(self.cursorPositionAt(at)))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)


class Header(QFrame):
    def __init__(self, document: Document, current_model: Callable[[], Model | None]) -> None:
        super().__init__()
        self.document = document
        self.current_model = current_model
        self.names = [label("", "name") for _ in range(2)]
        self.fields = [FormulaField(document) for _ in range(2)]
        self.readings = [ElidedLabel(lines=2) for _ in range(2)]
        self.suggestions = Suggestions(document, current_model)
        self.verdict = Canvas(document, "Verdict", self._paint_verdict)
        self.notes = ElidedLabel(lines=2)
        self.choices = row(spacing=6)  # a button for each reading, where the truth depends on it
        self.asks = ElidedLabel()  # the task's question, in a sentence
        self.about_model = ElidedLabel()
        self.about_model.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._lay_out()

        for side, field in enumerate(self.fields):
            field.textEdited.connect(partial(document.type_text, side))
            field.pointed.connect(partial(self._point, side))
        self.verdict.clicked.connect(self._choose_model)
        document.texts_replaced.connect(self._show_texts)
        document.answered.connect(self._show_answer)
        document.selection_changed.connect(self._show_selection)
        document.appearance_changed.connect(self._size_verdict)
        document.appearance_changed.connect(self._show_choices)
        document.appearance_changed.connect(self._show_readings)
        document.status_message.connect(lambda text: self.notes.say(text, "news"))
        document.error_message.connect(lambda text: self.notes.say(text, "error"))

    def _lay_out(self) -> None:
        grid = QGridLayout()
        grid.setSpacing(3)
        grid.setHorizontalSpacing(10)
        for side, field in enumerate(self.fields):
            grid.addWidget(self.names[side], 2 * side, 0)
            grid.addWidget(field, 2 * side, 1)
            grid.addWidget(self.readings[side], 2 * side + 1, 1)
        top = row((column(grid, STRETCH, spacing=0), 1), self.suggestions, self.verdict, spacing=12)
        self._sentences = row(self.asks, self.about_model, spacing=12)
        layout = column(self._sentences, top, row(self.choices, (self.notes, 1)), spacing=2)
        layout.setContentsMargins(14, 2, 14, 2)
        self.setLayout(layout)
        self.setObjectName("header")

    @property
    def verdict_scene(self) -> VerdictScene:
        document = self.document
        altered = {model for model in document.verdicts if document.edits_of(model)}
        chosen = self.current_model()
        return VerdictScene(document.task, document.question, document.verdicts, altered, chosen)

    def _paint_verdict(self, painter: Painter, area: QRectF) -> None:
        self.verdict_scene(painter, area)

    def follow_model(self) -> None:
        model = self.current_model()
        self.about_model.say(f"{short_name(model)}  —  {model.description}" if model else "")
        self._show_question()
        self._size_verdict()
        self.suggestions.follow_model()
        self.verdict.update()

    def _choose_model(self, hotspot: Hotspot | None) -> None:
        if hotspot and hotspot.action:
            self.document.adopt(hotspot.action[1])

    def _size_verdict(self) -> None:
        scale, scene = self.document.scale, self.verdict_scene
        width = min(610 * scale, self.width() * 0.57)
        task = self.document.task
        if len(task.fields) == 1 and len(scene.columns) == 1:
            width *= 0.85 if task.objective.writes else 0.7  # a sentence needs the room more
        self.verdict.setFixedSize(round(width), round(scene.height * scale))

    def resizeEvent(self, event: object) -> None:
        self._size_verdict()

    def _show_question(self) -> None:
        """Say what the model on show is asked, which for a pretrained one is not the task's."""
        model = self.current_model()
        question = self.document.question_for(model) if model else None
        asks = model.reader.asks if model else self.document.task.asks
        self.asks.say(PAIR_QUESTION if question and question.minimal_pair else asks, "asks")
        for place, line in enumerate((self.asks, self.about_model)):  # each gets what it needs
            line.ensurePolished()
            self._sentences.setStretch(
                place, 1 + line.fontMetrics().horizontalAdvance(line.full_text)
            )

    def _show_texts(self) -> None:
        task, names = self.document.task, self.document.fields
        self._show_question()
        required = len(task.fields) - task.optional_fields
        can_compare = any(model.is_language_model for model in self.document.models)
        hint = "a second sentence, to compare" if can_compare else "only for a model of two inputs"
        for side, field in enumerate(self.fields):
            is_used = side < len(names)
            for widget in (self.names[side], field, self.readings[side]):
                widget.setVisible(is_used)
            if not is_used:
                continue
            self.names[side].setText(names[side])
            field.setAccessibleName(f"Input {names[side]}")
            field.setPlaceholderText("" if side < required else hint)
            field.selectAll()
            with QSignalBlocker(field):
                field.insert(self.document.texts[side])  # unlike setText, this can be undone
            field.setCursorPosition(0)
            self.readings[side].lines = 4 // len(names)

    def _notes_of_models(self) -> list[str]:
        """List what the verdicts add to the input's notes, with refusals first and each once."""
        document = self.document
        about_input = document.question.notes if document.question else ()
        given = [(model, verdict) for model, verdict in document.verdicts.items() if verdict]
        alike: dict[str, dict[Model, str]] = {}  # by their words, without the model's name
        for model, verdict in sorted(given, key=lambda each: each[1].prediction is not None):
            for note in verdict.notes:
                if note not in about_input:
                    nameless = re.sub(
                        rf"(^|(?<=: )|(?<=to )){re.escape(model.name)}(?=[ :])", _WHO, note
                    )
                    alike.setdefault(nameless, {})[model] = note
        has_pretrained = not all(model.source.training_run for model in document.verdicts)
        notes = []
        for nameless, by_model in alike.items():
            names, note = [short_name(model) for model in by_model], next(iter(by_model.values()))
            if _WHO in nameless:
                each = "Each" if nameless.startswith(_WHO) else "each"
                several = " and ".join(names) if len(names) == 2 else f"{len(names)} models"
                who = names[0] if len(names) == 1 else f"{each} of {several}"
                notes.append(nameless.replace(_WHO, who))
            else:
                notes.append(f"{', '.join(names)}: {note}" if has_pretrained else note)
        return notes

    def _show_answer(self) -> None:
        document = self.document
        self._show_readings()
        notes = [document.remark, *self._notes_of_models()]  # the warnings, before any is cut
        if question := document.question:  # the buttons say its doubt
            notes += [note for note in question.notes if note != question.doubt]
        text = "  ".join(dict.fromkeys(notes)).strip()
        self._show_choices()
        # The notes would be of the last input that could be read, or may show its brackets.
        if document.errors or document.hides_parse:
            text = document.remark
        self.notes.say(text, "news" if document.remark else "muted")
        self.verdict.dimmed = bool(document.errors)
        self.verdict.setAccessibleDescription(
            "" if document.hides_answers else self.verdict_scene.truth
        )
        self._size_verdict()
        self.verdict.update()
        self._show_selection()

    def _show_choices(self) -> None:
        document = self.document
        while (item := self.choices.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        if document.errors or not document.question:
            return
        for title, texts, truth in document.question.choices:
            answer = "" if document.hides_answers else f": {document.task.notation.describe(truth)}"
            shown = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, 240)
            tip = as_plain(
                "\n".join(["Rewrite the input in this way:", *(text[:200] for text in texts)])
            )
            made = button(f"If {shown}{answer}", tip, partial(document.load, texts), role="choice")
            self.choices.addWidget(made)

    def _show_readings(self) -> None:
        for side in range(len(self.fields)):
            self._show_reading(side)

    def _show_reading(self, side: int) -> None:
        question = self.document.question
        error = self.document.errors.get(side)
        line = self.readings[side]
        self.fields[side].error_at = error.position - 1 if isinstance(error, ParseError) else None
        if error:
            line.say(str(error), "error")
        elif self.document.errors:  # in the other field; this one keeps its last reading
            if line.property("role") == "error":
                line.say("")
        elif self.document.hides_parse:
            line.say("how it is read is hidden until you have answered")
        elif question and side < len(question.readings):
            is_guessed = not question.pieces and is_guess(self.document.task, question, side)
            line.say(f"{'guessed' if is_guessed else 'read'} as  {question.readings[side]}")
        else:
            line.say("")

    def _point(self, side: int, character: int | None) -> None:
        question = self.document.question
        if not question or self.document.errors or side >= len(question.sides):
            return
        node = None
        if character is not None and character >= question.unread:
            node = character - question.unread  # in running text
        if question.trees and character is not None:
            node = question.trees[side].node_at(character)
        self.document.point(None if node is None else NodeAddress(side, node))

    def _show_selection(self) -> None:
        question = self.document.question
        for side, field in enumerate(self.fields):
            node = self.document.highlight_node(side)
            if not question or node is None or self.document.errors or self.document.hides_parse:
                field.highlight_span = None
            elif question.trees:
                field.highlight_span = question.trees[side].spans[node]
            else:
                field.highlight_span = (question.unread + node, question.unread + node + 1)
            field.unread = question.unread if question and side == 0 else 0
            field.update()
