"""One node in full: its state, its gates, and its meaning beside what the model holds."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.probe import Probe, Tables, can_probe
from engine.analysis.stack import StackTrace
from engine.inference.trained import Trained
from explorer.scenes.heat import paint_scale, paint_values
from explorer.scenes.ink import Ink
from explorer.scenes.layout import cut
from explorer.scenes.patches import patched_positions
from explorer.scenes.truth_tables import AROUND_TABLES, TruthTables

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
        paint_values(ink, band.adjusted(104, 2, 0, -2), values[position : position + 1], 0, 1)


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


@dataclass
class NodePanel:
    trace: StackTrace
    probe: Probe | None
    tables: Tables | None

    def paint(self, ink: Ink, area: QRectF, node: int) -> None:
        if node < 0:
            return ink.advice(area, "Nothing is on the stack yet.")
        trace = self.trace
        with ink.within(area.adjusted(-2, -2, 2, 8)):
            name = trace.side.name(node)
            size = 18 if ink.width_of(name, 18, True) < area.width() else 13
            ink.text(cut(area, 24), name, size=size, bold=True)
            grid = state_grid(trace.model, trace.states[node])
            maker = "◆ a patch" if node in patched_positions(trace.side) else f"step {node + 1:,}"
            ink.caption(cut(area, 18, 3), f"{maker} makes these {grid.size:,} numbers")

            gates = {} if trace.tree.is_leaf(node) else trace.gates
            if area.height() - _GATE * len(gates) < AROUND_TABLES + 80:  # the meaning comes first
                gates = {}
            spare = area.height() - 22 - _GATE * len(gates) - AROUND_TABLES - 88
            height = max(14, min(spare, 64 if len(grid) > 1 else 34))
            paint_values(ink, cut(area, height, 2), grid, -trace.limit, trace.limit)
            paint_scale(ink, cut(area, 16, 4), -trace.limit, trace.limit)
            paint_gates(ink, area, gates, node)
            cut(area, 3)
            self._meaning(ink, area, node)

    def _meaning(self, ink: Ink, area: QRectF, node: int) -> None:
        trace = self.trace
        below = area.adjusted(0, 6, 0, 0)
        if not trace.side.is_whole(node):
            ink.note(below, self._why_no_meaning(node))
        elif self.tables and self.probe:
            TruthTables(self.tables, self.probe, node).paint(ink, area)
        elif can_probe(trace.model) and not trace.side.question.node_truths:
            ink.note(below, "Truth tables are shown for up to six variables.")
        elif can_probe(trace.model):
            ink.advice(below, "Learning to read truth tables out of this model's vectors…")
        elif trace.probabilities is not None and ink.hides_answers:
            ink.note(below, "Its answer is hidden until you have given yours.")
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
            subject = "This node is not a finished part of the input's own parse, so it"
        meaning = "truth table" if trace.model.task.table_variables else "value to predict"
        return f"{subject} has no {meaning} of its own. Its state is still passed up the tree."

    def _prediction(self, ink: Ink, area: QRectF, node: int, probabilities: np.ndarray) -> None:
        model = self.trace.model
        truth = self.trace.truths[node]
        predicted = model.labels[probabilities.argmax()]
        if truth is not None and not model.config.is_numeric:
            text = f"true {model.describe(truth)}, predicted {model.describe(predicted)}"
            ink.judgement(cut(area, 22), truth == predicted, text)
        ink.caption(cut(area, 18), "Predicted at this node")
        paint_probabilities(ink, area, model, probabilities, truth)
