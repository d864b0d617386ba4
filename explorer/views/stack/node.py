"""One node in full: its state, its gates, and its meaning beside what the model holds."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.by_hand import BuiltSide
from engine.analysis.class_probe import ClassProbe
from engine.analysis.probe import Probe, Tables, can_probe
from engine.analysis.stack import StackTrace
from engine.inference.model import Model
from explorer.draw.heat import paint_scale, paint_values, state_grid
from explorer.draw.layout import columns, cut
from explorer.draw.painter import CENTRE, RIGHT, WRAPPED, Hotspot, Painter
from explorer.draw.patches import patched_positions

_LINE = 11  # of headings, for one variable
_LETTER = 9  # the width of a T or an F before a row
_SMALLEST_LABEL = 8  # the height of a row that still has one
AROUND_TABLES = 18 + 2 * _LINE + 20 + 30  # the titles, the headings, the verdict and the scores

_GATE = 13  # the height of its band
_METER = 19


def _paint_scores(painter: Painter, band: QRectF, trained: str, untrained: float) -> None:
    """Say how far the probe can be trusted, and what the control gives."""
    text = f"The vector gives the truth for {trained} ({untrained:.0%} before training)."
    painter.text(band.adjusted(0, 0, 0, 14), text, painter.theme.muted, 11, WRAPPED)


def _values(index: int, variables: int) -> str:
    """Spell the values of a row's or a column's variables, as in "TF". All true is first."""
    bits = [index >> shift & 1 for shift in reversed(range(variables))]
    return "".join("F" if bit else "T" for bit in bits)


@dataclass
class TruthTables:
    tables: Tables
    probe: Probe
    node: int
    title: str = "True meaning"

    def paint(self, painter: Painter, area: QRectF) -> None:
        tables = self.tables
        truth = tables.truth[self.node]
        rows, across = truth.shape
        longest_name = max(painter.width_of(f"{name}:", 10) for name in tables.column_names)
        longest_row = max(painter.width_of(label, 10) for label in self._row_labels)
        needed = max(_LETTER * len(tables.row_names), longest_name, longest_row)
        margin = min(needed, area.width() * 0.3) + 5
        half = (area.width() - margin - 10) / 2
        width = min(44, half / across)
        headings = _LINE * len(tables.column_names)
        room = area.height() - AROUND_TABLES + 2 * _LINE - headings
        has_key = len(tables.row_names) > 1
        room -= 15 * has_key
        height = max(5, min(width, 30, room / rows))

        block = cut(area, 18 + headings + rows * height)
        left, right = columns(block.adjusted(margin, 0, 0, 0), half, 0)
        self._variables(painter, QRectF(block.left(), block.top() + 18, margin - 4, 0), height)
        for place, title, values in (
            (left, self.title, truth),
            (right, "From the vector", tables.reading[self.node] > 0),
        ):
            painter.caption(cut(place, 18).adjusted(0, 0, 10, 0), title)
            self._column_headings(painter, place, width, across)
            self._cells(painter, place, width, height, values)
        if has_key and height >= _SMALLEST_LABEL:
            key = f"Down the side: the values of {', '.join(tables.row_names)}"
            painter.phrase(cut(area, 15), key, painter.theme.muted, 11)
        self._agreement(painter, cut(area, 20))
        self._probe_scores(painter, cut(area, 30))

    @property
    def _row_labels(self) -> list[str]:
        """Each row's values. There is room beside them to name one variable, but no more."""
        names = self.tables.row_names
        values = [_values(row, len(names)) for row in range(2 ** len(names))]
        return [f"{names[0]}: {value}" for value in values] if len(names) == 1 else values

    def _variables(self, painter: Painter, margin: QRectF, height: float) -> None:
        """Down the left: the name of each line of headings, and then each row's values."""
        muted = painter.theme.muted
        for name in self.tables.column_names:
            painter.text(cut(margin, _LINE), f"{name}:", muted, 10, RIGHT)
        count = len(self.tables.row_names)
        for label in self._row_labels:
            band = cut(margin, height).adjusted(0, 0, 0, -2)
            if height >= _SMALLEST_LABEL:
                size = min(10, int(height) - 1)
                painter.text(band, label, muted, size, RIGHT, mono=count > 1)

    def _column_headings(self, painter: Painter, area: QRectF, width: float, across: int) -> None:
        """Off the top of `area`."""
        count = len(self.tables.column_names)
        for variable in range(count):
            band = cut(area, _LINE)
            for column in range(across):
                cell = QRectF(band.left() + column * width, band.top(), width - 2, _LINE)
                painter.text(
                    cell, _values(column, count)[variable], painter.theme.muted, 10, CENTRE
                )

    def _cells(
        self, painter: Painter, area: QRectF, width: float, height: float, values: np.ndarray
    ) -> None:
        theme = painter.theme
        tables = self.tables
        alarm = theme.bad if tables.is_reliable else theme.orange
        for (row, column), value in np.ndenumerate(values):
            left = area.left() + column * width
            cell = QRectF(left, area.top() + row * height + 1, width - 2, height - 2)
            is_wrong = bool(value != tables.truth[self.node, row, column])
            painter.box(
                cell, theme.solid if value else theme.well, alarm if is_wrong else None, 3, 2.2
            )
            if height >= _SMALLEST_LABEL:
                colour = theme.card if value else theme.muted
                size = min(11, int(height) - 1)
                painter.text(cell, "T" if value else "F", colour, size, CENTRE, bold=is_wrong)
            reading = tables.reading[self.node, row, column]
            tip = (
                f"When {tables.assignment(row, column)}, the probe reads {reading:+.3f} "
                "(above 0 means true)"
            )
            painter.add_hotspot(cell, Hotspot(tip=tip))

    def _agreement(self, painter: Painter, band: QRectF) -> None:
        wrong = int(self.tables.wrong[self.node])
        cases = self.tables.truth[self.node].size
        text = f"The tables agree in all {cases} cases"
        if wrong:
            text = f"The tables differ in {wrong} of {cases} cases"
        if self.tables.is_reliable:
            painter.right_or_wrong(band, wrong == 0, text)
        else:  # neither a tick nor a cross: the probe, not the model, may be why
            painter.text(band, text, painter.theme.muted, 12)

    def _probe_scores(self, painter: Painter, band: QRectF) -> None:
        trained, untrained = self.probe.accuracy, self.probe.control
        only = "" if self.tables.is_reliable else "only "
        _paint_scores(painter, band, f"{only}{trained.tables:.0%} of formulas", untrained.tables)
        tip = (
            f"A linear probe reads {trained.tables:.1%} of tables that it was never fitted to "
            f"without any mistake ({trained.rows:.1%} of their cases).\nThe same probe on "
            f"untrained weights reads {untrained.tables:.1%} ({untrained.rows:.1%} of their cases)."
        )
        painter.add_hotspot(band, Hotspot(tip=tip))


def paint_gates(
    painter: Painter, area: QRectF, gates: dict[str, np.ndarray], position: int
) -> None:
    """Off the top of `area`: each gate's mean, and its value for every unit."""
    if gates:
        painter.caption(cut(area, _GATE + 2), "Gates, from shut (0) to open (1)")
    for name, values in gates.items():
        band = cut(area, _GATE)
        tip = f"On average the “{name}” gate lets {values[position].mean():.0%} through"
        painter.add_hotspot(band, Hotspot(tip=tip))
        painter.caption(band, f"{name} {values[position].mean():.2f}")
        paint_values(painter, band.adjusted(104, 2, 0, -2), values[position : position + 1], 0, 1)


def paint_probabilities(
    painter: Painter, area: QRectF, model: Model, probabilities: np.ndarray, truth: str | None
) -> None:
    """The likeliest labels, as far as there is room. Grades keep their own order."""
    room = max(1, min(5, int(area.height() / _METER)))
    shown = model.objective.order(np.argsort(-probabilities)[:room].tolist())
    if model.task.notation.valences:
        shown.sort(reverse=True)
    for index in shown:
        label = model.labels[index]
        colour = painter.theme.good if label == truth else painter.theme.blue
        painter.meter(
            cut(area, _METER), model.describe(label), float(probabilities[index]), colour, 92
        )


def _paint_name(painter: Painter, area: QRectF, name: str) -> None:
    """Off the top of `area`: large, or else on two small lines."""
    if painter.width_of(name, 12, True) <= area.width():
        return painter.phrase(cut(area, 24), name, size=18, bold=True)
    painter.fitted(cut(area, 28), name, (11,), bold=True)


@dataclass
class NodePanel:
    trace: StackTrace
    probe: Probe | ClassProbe | None
    tables: Tables | None

    def paint(self, painter: Painter, area: QRectF, node: int) -> None:
        if node < 0:
            return painter.advice(area, "Nothing is on the stack yet.")
        trace = self.trace
        with painter.within(area.adjusted(-2, -2, 2, 8)):
            _paint_name(painter, area, trace.side.name(node))
            grid = state_grid(trace.model, trace.states[node])
            about = f"Its vector: {grid.size:,} numbers, as colours"
            if node in patched_positions(trace.side):
                about = f"◆ Its vector was patched: {grid.size:,} numbers"
            painter.caption(cut(area, 18, 3), about)

            gates = {} if trace.tree.is_leaf(node) else trace.gates
            for_gates = _GATE * (len(gates) + 1) if gates else 0
            rows = self.tables.truth.shape[1] if self.tables else 1
            for_meaning = AROUND_TABLES + (11 * rows + 15 if rows > 2 else 40)
            if area.height() - for_gates - 40 < for_meaning:  # the meaning comes first
                gates, for_gates = {}, 0
            spare = area.height() - 22 - for_gates - max(for_meaning, AROUND_TABLES + 88)
            height = max(14, min(spare, 64 if len(grid) > 1 else 34))
            paint_values(painter, cut(area, height, 2), grid, -trace.limit, trace.limit)
            if area.height() - 20 >= for_meaning or rows <= 2:
                paint_scale(painter, cut(area, 16, 4), -trace.limit, trace.limit)
            paint_gates(painter, area, gates, node)
            cut(area, 3)
            self._meaning(painter, area, node)

    def _meaning(self, painter: Painter, area: QRectF, node: int) -> None:
        trace = self.trace
        below = area.adjusted(0, 6, 0, 0)
        has_tables = can_probe(trace.model) and bool(trace.model.task.table_variables)
        if not trace.side.is_whole(node):
            painter.note(below, self._why_no_meaning(node))
        elif self.tables and isinstance(self.probe, Probe):
            is_misbuilt = isinstance(trace.side, BuiltSide) and not trace.side.is_true[node]
            title = "What was typed" if is_misbuilt else TruthTables.title
            TruthTables(self.tables, self.probe, node, title).paint(painter, area)
        elif has_tables and not trace.side.question.node_truths:
            painter.note(below, "Truth tables are shown for up to six variables.")
        elif has_tables:
            painter.advice(below, "Learning to read truth tables out of this model's vectors…")
        elif trace.probabilities is not None and painter.hides_answers:
            painter.note(below, "Its answer is hidden until you have given yours.")
        elif trace.probabilities is not None:
            self._prediction(painter, area, node, trace.probabilities[node])
        else:
            painter.note(below, "This model compares two inputs, so one part has no answer.")

    def _why_no_meaning(self, node: int) -> str:
        trace = self.trace
        if trace.tree.is_leaf(node):
            subject = "This word alone"
        elif trace.side.is_typed_node(node):
            subject = "This part is still waiting for the rest, so it"
        else:
            subject = "This is not a complete part of the true tree, so it"
        meaning = "truth table" if trace.model.task.table_variables else "answer of its own"
        return f"{subject} has no {meaning}. The model still has a vector for it, to use later."

    def _prediction(
        self, painter: Painter, area: QRectF, node: int, probabilities: np.ndarray
    ) -> None:
        model = self.trace.model
        truth = self.trace.truths[node]
        predicted = model.labels[probabilities.argmax()]
        if truth is not None and model.objective.classes_are_targets:
            text = f"It says {model.describe(predicted)}; the truth is {model.describe(truth)}"
            painter.right_or_wrong(cut(area, 22), truth == predicted, text)
        if isinstance(self.probe, ClassProbe) and not self.trace.tree.is_leaf(node):
            self._probe_reading(painter, cut(area, 50), node, self.probe)
        painter.caption(cut(area, 18), "The model's answer for this part")
        paint_probabilities(painter, area, model, probabilities, truth)

    def _probe_reading(self, painter: Painter, area: QRectF, node: int, probe: ClassProbe) -> None:
        tip = (
            f"A linear probe reads {probe.accuracy:.1%} of {probe.n:,} subexpressions that it was "
            f"never fitted to.\nThe same probe on untrained weights reads {probe.control:.1%}, "
            f"and the commonest label is right for {probe.majority:.1%}."
        )
        painter.add_hotspot(QRectF(area), Hotspot(tip=tip))
        (reading,) = probe.read(self.trace.states[node : node + 1])
        painter.text(cut(area, 17), f"Read from the vector by a probe: {reading}", size=12)
        _paint_scores(painter, area, f"{probe.accuracy:.0%} of parts", probe.control)
