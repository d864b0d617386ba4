"""One node in full: its state, its gates, and its meaning beside what the model holds."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.probe import Probe, Tables, can_probe
from engine.analysis.stack import StackTrace
from engine.inference.trained import Trained
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot, columns, cut

_AROUND_TABLES = 18 + 20 + 30  # their headings, the verdict, and the probe's scores
_GATE = 13  # the height of its band
_METER = 19


def panel_width(area: QRectF) -> float:
    """Of the panel on the right."""
    return max(270, min(340, area.width() * 0.255))


def state_grid(model: Trained, vector: np.ndarray) -> np.ndarray:
    """A state in the shape in which it is best seen."""
    return vector.reshape(model.network.encoder.state_rows, -1)


def paint_gates(ink: Ink, area: QRectF, gates: dict[str, np.ndarray], position: int) -> None:
    """Off the top of `area`: each gate's mean, and its value for every unit."""
    for name, values in gates.items():
        band = cut(area, _GATE)
        ink.caption(band, f"{name} {values[position].mean():.2f}")
        ink.values(band.adjusted(104, 2, 0, -2), values[position : position + 1], 0, 1)


def paint_probabilities(
    ink: Ink, area: QRectF, model: Trained, probabilities: np.ndarray, truth: str | None
) -> None:
    """The likeliest labels, as far as there is room. Grades keep their own order."""
    room = max(1, min(5, int(area.height() / _METER)))
    shown = np.argsort(-probabilities)[:room].tolist()
    if model.task.notation.valences or model.config.is_numeric:
        shown.sort(reverse=True)
    for index in shown:
        label = model.labels[index]
        colour = ink.theme.good if label == truth else ink.theme.blue
        ink.meter(cut(area, _METER), model.describe(label), float(probabilities[index]), colour, 92)


def _verdict(ink: Ink, area: QRectF, agrees: bool, text: str) -> None:
    if agrees:
        ink.text(area, f"✓  {text}", ink.theme.good, 12, bold=True)
    else:
        ink.text(area, f"✗  {text}", ink.theme.bad, 12, bold=True)


@dataclass
class NodePanel:
    trace: StackTrace
    probe: Probe | None
    tables: Tables | None

    def paint(self, ink: Ink, area: QRectF, node: int) -> None:
        if node < 0:
            return ink.note(area, "Point at a token, a card or a node.")
        trace = self.trace
        with ink.within(area.adjusted(-2, -2, 2, 8)):
            name = trace.side.name(node)
            size = 18 if ink.width_of(name, 18, True) < area.width() else 13
            ink.text(cut(area, 24), name, size=size, bold=True)
            grid = state_grid(trace.model, trace.states[node])
            rows, slots = grid.shape
            kind = f"{slots} slots × {rows}" if rows > 1 else f"{slots} values"
            facts = f"step {node + 1:,}  ·  height {trace.tree.heights[node]:,}  ·  state of {kind}"
            ink.caption(cut(area, 18, 3), facts)

            gates = {} if trace.tree.is_leaf(node) else trace.gates
            if area.height() - _GATE * len(gates) < _AROUND_TABLES + 80:  # the meaning comes first
                gates = {}
            spare = area.height() - 22 - _GATE * len(gates) - _AROUND_TABLES - 88
            height = max(14, min(spare, 64 if rows > 1 else 34))
            ink.values(cut(area, height, 2), grid, -trace.limit, trace.limit)
            ink.scale(cut(area, 16, 4), -trace.limit, trace.limit)
            paint_gates(ink, area, gates, node)
            cut(area, 3)
            self._meaning(ink, area, node)

    def _meaning(self, ink: Ink, area: QRectF, node: int) -> None:
        trace = self.trace
        below = area.adjusted(0, 6, 0, 0)
        if not trace.side.is_whole(node):
            ink.note(below, self._why_no_meaning(node))
        elif self.tables and self.probe:
            self._tables(ink, area, node, self.tables)
            self._probe_scores(ink, area, self.probe)
        elif can_probe(trace.model) and not trace.side.question.node_truths:
            ink.note(below, "Truth tables are shown for up to six variables.")
        elif can_probe(trace.model):
            ink.note(below, "A probe that reads this model's states is not fitted yet…")
        elif trace.probabilities is not None:
            self._prediction(ink, area, node, trace.probabilities[node])
        else:
            ink.note(below, "This model labels pairs, so a single node has no label.")

    def _why_no_meaning(self, node: int) -> str:
        trace = self.trace
        if trace.tree.is_leaf(node):
            subject = "This word"
        elif trace.side.is_typed_node(node):
            subject = "This node is half applied, so it"
        else:
            subject = "This node is not a finished part of the true parse, so it"
        meaning = "truth table" if trace.model.task.table_variables else "value to predict"
        return f"{subject} has no {meaning} of its own. Its state is still passed up the tree."

    def _prediction(self, ink: Ink, area: QRectF, node: int, probabilities: np.ndarray) -> None:
        model = self.trace.model
        truth = self.trace.truths[node]
        predicted = model.labels[probabilities.argmax()]
        if truth is not None and not model.config.is_numeric:
            text = f"true {model.describe(truth)}, predicted {model.describe(predicted)}"
            _verdict(ink, cut(area, 22), truth == predicted, text)
        ink.caption(cut(area, 18), "Predicted at this node")
        paint_probabilities(ink, area, model, probabilities, truth)

    def _tables(self, ink: Ink, area: QRectF, node: int, tables: Tables) -> None:
        truth = tables.truth[node]
        reading = tables.reading[node]
        rows, across = truth.shape
        half = (area.width() - 10) / 2
        width = min(30, (half - 6) / across)
        height = max(5, min(width, (area.height() - _AROUND_TABLES) / rows))
        left, right = columns(cut(area, 18 + rows * height), half, 0)
        ink.caption(cut(left, 18), "True meaning")
        self._table(ink, left, width, height, node, truth)
        ink.caption(cut(right, 18), "Read from the state")
        self._table(ink, right, width, height, node, reading > 0)

        band = cut(area, 20)
        wrong = int(tables.wrong[node])
        text = f"{wrong} of {truth.size} rows differ" if wrong else f"all {truth.size} rows agree"
        if tables.is_reliable:
            _verdict(ink, band, wrong == 0, text)
        else:  # neither a tick nor a cross: the probe, not the model, may be why
            ink.text(band, f"{text}, by a weak probe", ink.theme.muted, 12)

    def _table(
        self, ink: Ink, area: QRectF, width: float, height: float, node: int, values: np.ndarray
    ) -> None:
        assert self.tables
        theme = ink.theme
        alarm = theme.bad if self.tables.is_reliable else theme.orange
        for (row, column), value in np.ndenumerate(values):
            left = area.left() + column * width
            cell = QRectF(left, area.top() + row * height, width - 2, height - 2)
            is_wrong = bool(value != self.tables.truth[node, row, column])
            ink.box(cell, theme.solid if value else theme.well, alarm if is_wrong else None, 3, 2.2)
            if cell.height() >= 10:
                colour = theme.card if value else theme.muted
                size = min(11, int(cell.height()))
                ink.text(cell, "T" if value else "F", colour, size, CENTRE, bold=is_wrong)
            reading = self.tables.reading[node, row, column]
            tip = f"{self.tables.assignment(row, column)}; the probe reads {reading:+.3f}"
            ink.mark(cell, Spot(tip=tip))

    def _probe_scores(self, ink: Ink, area: QRectF, probe: Probe) -> None:
        assert self.tables
        down = " ".join(self.tables.row_names) or "none"
        across = " ".join(self.tables.column_names)
        ink.caption(cut(area, 15), f"rows: {down}    columns: {across}")
        band = cut(area, 15)
        trained, untrained = probe.accuracy, probe.control
        ink.caption(band, f"probe: {trained.tables:.0%} of new tables")
        ink.caption(band, f"untrained: {untrained.tables:.0%}", RIGHT)
        tip = (
            f"A linear probe reads {trained.tables:.1%} of tables that it was never fitted to "
            f"without any mistake ({trained.rows:.1%} of their rows).\nThe same probe on untrained "
            f"weights reads {untrained.tables:.1%} ({untrained.rows:.1%} of their rows)."
        )
        ink.mark(band, Spot(tip=tip))
