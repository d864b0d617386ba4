"""The exact answer, and each model's beside it."""

import math
from dataclasses import dataclass
from functools import cached_property

from PySide6.QtCore import QRectF

from engine.inference.model import Model
from engine.inference.verdict import Verdict
from engine.metrics import number_text
from engine.tasks.base import Question, Task
from explorer.draw.layout import cut
from explorer.draw.painter import CENTRE, HELP_ROOM, LEFT_WRAPPED, RIGHT, Hotspot, Painter, Panel
from explorer.state.titles import full_name, grouped, short_name, title_of

VERDICT_PANEL = Panel(
    "verdict",
    "The top line is the true answer, which no model ever sees; below it is each model's own, with "
    "how sure it is. A model that is told the tree computes along it, and the others get only a "
    "row of words and any brackets. Click a model to look inside it; * marks one that you changed.",
    tells_answer=True,
)

_ROW_HEIGHT = 22
_TIGHT_ROW_HEIGHT = 15.5
_USUAL_ROWS = 6  # as the bundled logic models fill; fewer keep that height, so that nothing jumps
_COLUMN_GAP = 18
_MARK = 15  # the widths of a row's parts
_ANSWER = 101
_SHARE = 33
_LONGEST_NAME = 210

Row = Model | str  # or a group's heading


@dataclass
class VerdictScene:
    task: Task
    question: Question | None
    verdicts: dict[Model, Verdict | None]  # None while it is on its way
    altered: set[Model]  # with heads switched off
    chosen: Model | None = None

    @property
    def _true_label(self) -> str | None:
        """A pretrained model has other labels, so a typed one is a truth only to the rest."""
        truths = [self.question.truth] if self.question else []
        truths += [verdict.truth for verdict in self.verdicts.values() if verdict]
        return next((truth for truth in truths if truth is not None), None)

    @property
    def truth(self) -> str:
        notation = self.task.notation
        brief = notation.badge if self.task.objective.writes else notation.describe
        return "" if self._true_label is None else brief(self._true_label)

    @cached_property
    def _groups(self) -> list[list[Row]]:
        """Beside a language model, a classifier answers another question than the one on show."""
        asks = self.chosen.reader.asks if self.chosen else None
        others = [model for model in self.verdicts if asks not in (None, model.reader.asks)]
        groups = grouped(model for model in self.verdicts if model not in others)
        groups["Asked another question"] = others
        return [[heading, *models] for heading, models in groups.items() if models]

    @property
    def _rows(self) -> list[Row]:
        return [row for group in self._groups for row in group]

    @cached_property
    def columns(self) -> list[list[Row]]:
        """Give each group a column, unless one is so long that it must run on into the other."""
        rows = self._rows
        if len(rows) <= _USUAL_ROWS:
            return [rows]
        half = math.ceil((len(rows) + 1) / 2)  # a group that runs on has its heading again
        if max(map(len, self._groups)) <= max(half + 1, _USUAL_ROWS):
            return self._groups
        heading = next(row for row in reversed(rows[:half]) if isinstance(row, str))
        return [rows[:half], [heading, *rows[half:]]]

    @property
    def height(self) -> float:
        return 38 + max(_USUAL_ROWS, *map(len, self.columns)) * _TIGHT_ROW_HEIGHT

    def __call__(self, painter: Painter, area: QRectF) -> None:
        painter.panel(VERDICT_PANEL, area, self._paint)

    def _paint(self, painter: Painter, card: QRectF) -> None:
        inside = painter.card(card).adjusted(0, -4, 0, 6)
        self._truth(painter, cut(inside, 26, 3).adjusted(0, 0, -HELP_ROOM - 4, 0))
        if not self.verdicts:
            advice = "No model is open. Train one, or explore a run under Results."
            return painter.text(inside, advice, painter.theme.muted, 12, CENTRE)
        has_room_for_one = inside.height() >= len(self._rows) * _TIGHT_ROW_HEIGHT  # as on a slide
        columns = [self._rows] if has_room_for_one else self.columns
        self._key(painter, inside)
        height = min(_ROW_HEIGHT, inside.height() / max(map(len, columns)))
        wanted = [self._name_width(painter, rows) for rows in columns]
        rest = _MARK + _ANSWER + _SHARE
        room = inside.width() + _COLUMN_GAP - len(columns) * (rest + _COLUMN_GAP)  # for the names
        room = max(room, 70 * len(columns))
        widths = [width * min(1, room / sum(wanted)) for width in wanted]
        after_name = (inside.width() + _COLUMN_GAP - sum(widths)) / len(columns) - _COLUMN_GAP
        for rows, name_width in zip(columns, widths, strict=True):
            column = QRectF(inside.left(), inside.top(), name_width + after_name, inside.height())
            inside.setLeft(column.right() + _COLUMN_GAP)
            self._column(painter, column, rows, height, name_width)

    def _key(self, painter: Painter, area: QRectF) -> None:
        """Spell out the signs in which outputs are written, in a line off the foot of `area`."""
        notation = self.task.notation
        labels = self.task.labels if self.task.objective.writes else ()
        signs = {notation.badge(label): notation.plain(label) for label in labels}
        key = "    ".join(f"{sign} {word.lower()}" for sign, word in signs.items() if sign != word)
        if key and area.height() >= (len(self._rows) + 1) * _TIGHT_ROW_HEIGHT:
            area.setBottom(area.bottom() - 14)
            painter.caption(QRectF(area.left(), area.bottom(), area.width(), 14), key)

    def _truth(self, painter: Painter, band: QRectF) -> None:
        muted = painter.theme.muted
        painter.text(band, "True answer", muted, 12)
        band = band.adjusted(painter.width_of("True answer", 12) + 14, 0, 0, 0)
        if self.truth:
            return painter.fitted(band, self.truth, (16, 13, 10), LEFT_WRAPPED, bold=True)
        why = "not known for this input"
        if self.question and self.question.choices:
            why = "depends on the notation" + ("; choose below" if painter.on_screen else "")
        painter.text(band, why, muted)

    def _name_width(self, painter: Painter, rows: list[Row]) -> float:
        """Measure the names, each with its title if it is not that already."""
        widths = []
        for model in (row for row in rows if isinstance(row, Model)):
            name, title = self._names[model]
            after = painter.width_of(title, 10) + 7 if title else 0
            widths.append(painter.width_of(name, 12) + after)
        return min(max(widths) + 12, _LONGEST_NAME)

    def _column(
        self, painter: Painter, area: QRectF, rows: list[Row], height: float, name_width: float
    ) -> None:
        models = [row for row in rows if isinstance(row, Model)]
        has_shares = any(
            model.objective.classes_are_targets and not model.objective.writes for model in models
        )
        for row in rows:
            band = cut(area, height)
            if isinstance(row, Model):
                self._row(painter, band, row, name_width)
                continue
            painter.text(band, row.upper(), painter.theme.muted, 10, bold=True)
            if row is rows[0] and has_shares:
                painter.text(band, "how sure", painter.theme.muted, 10, RIGHT)

    @cached_property
    def _names(self) -> dict[Model, tuple[str, str]]:
        """Give each model's short name, and its title unless that is the same."""
        names = {}
        for model in self.verdicts:
            name, title = short_name(model), title_of(model)
            names[model] = name + "*" * (model in self.altered), "" if name == title else title
        return names

    def _row(self, painter: Painter, band: QRectF, model: Model, name_width: float) -> None:
        theme, verdict = painter.theme, self.verdicts[model]
        name, title = self._names[model]
        tip = f"{full_name(model)}, {model.provenance}"
        if model in self.altered:
            tip += "\n* You have switched off or changed a part of it"
        notes = verdict.notes if verdict else ()
        painter.add_hotspot(
            band, Hotspot(tip="\n".join([tip, model.description, *notes]), action=("model", model))
        )
        if model is self.chosen:
            painter.box(band.adjusted(-6, 0, 6, 0), theme.blue_wash, radius=5)
        place = QRectF(band.left(), band.top(), name_width - 2, band.height())
        painter.text(place, name, size=12)
        if title:
            place.setLeft(place.left() + painter.width_of(name, 12) + 7)
            if painter.width_of(title, 10) <= place.width():
                painter.text(place, title, theme.muted, 10)
        self._answer(painter, band.adjusted(name_width, 0, 0, 0), model, verdict)

    def _answer(
        self, painter: Painter, band: QRectF, model: Model, verdict: Verdict | None
    ) -> None:
        theme = painter.theme
        if verdict is None:
            return painter.text(band, "…", theme.muted, 12)
        if verdict.prediction is None:
            return painter.text(band, "–  no answer", theme.muted, 12)
        if verdict.value is not None:
            return painter.text(band.adjusted(_MARK, 0, 0, 0), number_text(verdict.value), size=12)
        colour = theme.blue
        if verdict.prediction == verdict.truth:
            colour = theme.good
            painter.text(band, "✓", colour, 12)
        elif verdict.truth is not None:
            colour = theme.bad
            painter.text(band, "✗", colour, 12)
        if model.objective.writes:  # an output needs all the room
            output = model.describe_briefly(verdict.prediction) or "(nothing)"
            return painter.fitted(band.adjusted(_MARK, -1, 0, 1), output, (12, 10), LEFT_WRAPPED)
        words = model.describe(verdict.prediction)
        has_bar = band.width() >= 200
        room = band.width() - _MARK - (_SHARE if model.step else 60) - 40 * has_bar
        painter.text(QRectF(band.left() + _MARK, band.top(), room, band.height()), words, size=12)
        if model.step == 0:
            return painter.text(band, "untrained", theme.bad, 11, RIGHT)
        if has_bar:
            bar = QRectF(band.right() - _SHARE - 38, band.top(), 36, band.height())
            painter.bar(bar, verdict.confidence, colour)
        painter.caption(band, f"{verdict.confidence:.0%}", RIGHT)
