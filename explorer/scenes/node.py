"""One node in full: its state, its gates, and its meaning beside what the model holds."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.probe import Probe, Tables
from engine.analysis.stack import StackTrace, as_grid
from explorer.scenes.ink import CENTRE, WRAPPED, Ink, Spot, columns, cut
from explorer.scenes.tree import Shape

_TABLE_CHROME = 18 + 22 + 30  # heading, verdict and footnotes


@dataclass
class NodePanel:
    trace: StackTrace
    shape: Shape
    probe: Probe | None
    tables: Tables | None

    def paint(self, ink: Ink, area: QRectF, node: int) -> None:
        if node < 0:
            return ink.text(
                area, "Point at a token, a card or a node.", ink.theme.muted, 12, WRAPPED
            )
        trace, name = self.trace, self.shape.name(node)
        with ink.within(area.adjusted(-2, -2, 2, 8)):
            size = 18 if ink.width_of(name, 18, True) < area.width() else 13
            ink.text(cut(area, 24), name, size=size, bold=True)
            grid = as_grid(trace.model, trace.states[node])
            kind = (
                f"{grid.shape[1]} slots × {len(grid)}" if len(grid) > 1 else f"{grid.size} values"
            )
            facts = f"step {node + 1:,}  ·  height {trace.tree.heights[node]:,}  ·  state of {kind}"
            ink.caption(cut(area, 18, 3), facts)
            gates = {} if trace.tree.is_leaf(node) else trace.gates
            if area.height() - 13 * len(gates) < _TABLE_CHROME + 80:  # the meaning comes first
                gates = {}
            spare = area.height() - 22 - 13 * len(gates) - _TABLE_CHROME - 88
            ink.values(
                cut(area, max(14, min(spare, 64 if len(grid) > 1 else 34)), 2),
                grid,
                -trace.limit,
                trace.limit,
            )
            ink.scale(cut(area, 16, 4), -trace.limit, trace.limit)
            for gate, values in gates.items():
                band = cut(area, 13)
                ink.caption(band, f"{gate} {values[node].mean():.2f}")
                ink.values(band.adjusted(104, 2, 0, -2), values[node : node + 1], 0, 1)
            cut(area, 3)
            self._meaning(ink, area, node)

    def _meaning(self, ink: Ink, area: QRectF, node: int) -> None:
        trace, task, note = self.trace, self.trace.model.task, ""
        if not task.notation.is_whole(trace.tree, node):
            what = "truth table" if task.table_variables else "value to predict"
            kind = "This word" if trace.tree.is_leaf(node) else "This node is half applied, so it"
            note = f"{kind} has no {what} of its own. Its state is still passed up the tree."
        elif self.tables and self.probe:
            return self._tables(ink, area, node, self.tables, self.probe)
        elif task.table_variables:
            note = "Fitting a probe to read this model's states…"
        elif trace.probabilities is not None:
            return self._odds(ink, area, node, trace.probabilities[node])
        else:
            note = "This model labels pairs, so a single node has no label."
        ink.text(area.adjusted(0, 6, 0, 0), note, ink.theme.muted, 12, WRAPPED)

    def _verdict(self, ink: Ink, area: QRectF, agrees: bool, text: str) -> None:
        colour = ink.theme.good if agrees else ink.theme.bad
        ink.text(area, f"{'✓' if agrees else '✗'}  {text}", colour, 12, bold=True)

    def _odds(self, ink: Ink, area: QRectF, node: int, odds: np.ndarray) -> None:
        labels, order = self.trace.model.config.labels, np.argsort(-odds)
        truth, given = self.trace.question.node_truths[self.trace.side][node], labels[order[0]]
        if truth is not None:
            self._verdict(ink, cut(area, 22), truth == given, f"true {truth}, predicted {given}")
        ink.caption(cut(area, 18), "Predicted at this node")
        for label in order[: max(1, min(5, int(area.height() / 19)))]:
            colour = ink.theme.good if labels[label] == truth else ink.theme.blue
            ink.meter(cut(area, 19), labels[label], float(odds[label]), colour, 84)

    def _tables(self, ink: Ink, area: QRectF, node: int, tables: Tables, probe: Probe) -> None:
        truth, reading = tables.truth[node], tables.reading[node]
        rows, across = truth.shape
        half = (area.width() - 10) / 2
        width = min(30, (half - 6) / across)
        height = max(5, min(width, (area.height() - _TABLE_CHROME) / rows))
        halves = columns(cut(area, 18 + rows * height), half, 0)
        for part, title, values in zip(
            halves, ("True meaning", "Read from the state"), (truth, reading > 0), strict=True
        ):
            ink.caption(cut(part, 18), title)
            for row, column in np.ndindex(truth.shape):
                cell = QRectF(
                    part.left() + column * width, part.top() + row * height, width - 2, height - 2
                )
                self._cell(
                    ink, cell, bool(values[row, column]), values[row, column] != truth[row, column]
                )
                names = (*tables.row_names, *tables.column_names)
                bits = f"{row * across + column:0{len(names)}b}"
                world = ", ".join(
                    f"{n} = {'TF'[int(bit)]}" for n, bit in zip(names, bits, strict=True)
                )
                ink.mark(cell, Spot(tip=f"{world}; the probe reads {reading[row, column]:+.3f}"))
        wrong = int(tables.wrong[node])
        text = f"{wrong} of {truth.size} rows differ" if wrong else f"all {truth.size} rows agree"
        self._verdict(ink, cut(area, 22), not wrong, text)
        axes = f"rows: {' '.join(tables.row_names) or 'none'}    "
        axes += f"columns: {' '.join(tables.column_names)}"
        ink.caption(cut(area, 15), axes)
        band = cut(area, 15)
        ink.caption(band, f"linear probe, {probe.cell_accuracy:.1%} on held-out rows")
        ink.mark(
            band,
            Spot(tip=f"It reads {probe.table_accuracy:.1%} of held-out tables without any mistake"),
        )

    def _cell(self, ink: Ink, cell: QRectF, value: bool, wrong: bool) -> None:
        theme = ink.theme
        ink.box(cell, theme.solid if value else theme.well, theme.bad if wrong else None, 3, 2.2)
        if cell.height() >= 10:
            ink.text(
                cell,
                "FT"[value],
                theme.card if value else theme.muted,
                min(11, int(cell.height())),
                CENTRE,
                wrong,
            )
