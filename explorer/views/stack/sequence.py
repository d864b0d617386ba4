"""The Stack tab's picture of a model that keeps one state, and changes it at every token."""

from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from engine.analysis.stack import StackTrace, colour_limit
from explorer.draw.axis import TokenAxis, label_room
from explorer.draw.focus import Camera
from explorer.draw.heat import paint_heat, paint_scale, paint_values, panel_width
from explorer.draw.layout import cell_at, columns, cut
from explorer.draw.painter import CENTRE, RIGHT, Hotspot, Painter, Panel, titled
from explorer.draw.patches import edits_with_key, paint_patch_sign, patched_positions
from explorer.draw.timeline import step_at, step_number
from explorer.views.stack.node import paint_gates, paint_probabilities
from explorer.views.stack.scene import StepsPicture

STATES_PANEL = Panel(
    "states",
    "An LSTM has no stack: it keeps one state, and changes it at every token. Each column is "
    "that state after a token, with a row for each number. The gates, from 0 to 1, say how "
    "much is let in, kept and shown.",
    is_main=True,
)
STATE_PANEL = Panel(
    "state",
    "The LSTM's state after one token: c is its memory, and h is what it shows of that. "
    "Orange is positive and blue negative. Point at a token to choose it.",
)

_MARGIN = 78  # for the names of the bands
_BETWEEN_BANDS = 6
_GATES_SHARE = 0.36  # of the height


def _part_name(name: str) -> str:
    return {"h": "output h", "c": "memory c"}.get(name, name)


class SequencePicture(StepsPicture):
    letters = "→→V"

    def __init__(self, trace: StackTrace) -> None:
        super().__init__(trace, np.zeros(len(trace.side), bool))
        self.symbols = trace.side.symbols
        self.patched = patched_positions(trace.side)
        names = trace.model.network.encoder.state_parts
        self.parts = dict(zip(names, np.split(trace.states, len(names), axis=1), strict=True))
        self.limits = {name: colour_limit(part) for name, part in self.parts.items()}
        self.mean_gates = {name: gate.mean(1) for name, gate in trace.gates.items()}

    def doing(self, step: int) -> str:
        return f"reads “{self.symbols[step]}”"

    def step_caption(self, step: int) -> str:
        if step < 0:
            return "Nothing has been read."
        start = step_number(step, self.positions)
        return f"{start}  read “{self.symbols[step]}”, and update the state"

    def table(self) -> list[list[object]]:
        trace = self.trace
        gates = [f"mean {name} gate" for name in self.mean_gates]
        units = [f"state {unit}" for unit in range(trace.states.shape[1])]
        rows: list[list[object]] = [["step", "token", *gates, *units]]
        for step, token in enumerate(trace.side.tokens):
            means = [mean[step] for mean in self.mean_gates.values()]
            rows.append([step + 1, token, *means, *trace.states[step]])
        return rows


@dataclass
class SequenceScene:
    picture: SequencePicture
    playhead: float
    highlight: int | None = None
    camera: Camera = field(default_factory=Camera)

    def __call__(self, painter: Painter, area: QRectF) -> None:
        main, detail = columns(area, 0, panel_width(area))
        hint = "no stack: one vector, drawn as a column, must hold all that has been read"
        if self.picture.trace.side.edits:
            hint = f"with {edits_with_key(self.picture.trace.side)}; {hint}"
        self.pane(painter, main, "State after each token", hint)
        title = "The state now" if self.highlight is None else "Selected token"
        painter.panel(STATE_PANEL, detail, titled(title, "", self._detail))

    @property
    def shown(self) -> int:
        return step_at(self.playhead) if self.highlight is None else self.highlight

    def pane(self, painter: Painter, card: QRectF, title: str, hint: str = "") -> None:
        """Paint the states alone, to stand beside another model's or side's."""

        def paint(painter: Painter, card: QRectF) -> None:
            self._bands(painter, painter.card(card, title, hint, spare=90), self.shown)
            painter.zoom_buttons(card)

        painter.panel(STATES_PANEL, card, paint)

    def overview(self, painter: Painter, card: QRectF) -> None:
        self.pane(painter, card, "States")

    def _bands(self, painter: Painter, area: QRectF, shown: int) -> None:
        picture = self.picture
        below = label_room(painter, picture.symbols, area.width() - _MARGIN)
        view = area.adjusted(_MARGIN, 4, 0, -below)
        axis = TokenAxis(painter, view, self.camera, picture.symbols, below)
        painter.add_hotspot(
            view.adjusted(0, 0, 0, below), lambda point: Hotspot(axis.position_at(point))
        )
        rest = QRectF(view)

        def next_band(name: str, height: float) -> QRectF:
            band = cut(rest, height - _BETWEEN_BANDS, _BETWEEN_BANDS)
            painter.caption(
                QRectF(area.left(), band.top(), _MARGIN - 8, band.height()), name, RIGHT
            )
            painter.box(band, None, painter.theme.line, 0, dashed=True)
            return band

        for_gates = view.height() * _GATES_SHARE if picture.mean_gates else 0
        for name in picture.parts:
            band = next_band(_part_name(name), (view.height() - for_gates) / len(picture.parts))
            self._part(painter, axis, band, name)
        for name in picture.mean_gates:
            band = next_band(f"{name} gate", for_gates / len(picture.mean_gates))
            self._gate(painter, axis, band, name)

        axis.paint_labels(painter, shown)
        if shown >= 0:
            column = axis.cell(view.adjusted(0, 0, 0, -_BETWEEN_BANDS), shown)
            with painter.within(view.adjusted(-2, -2, 2, 2)):
                painter.box(column, None, painter.theme.text, 2, 1.8)
        for position in picture.patched.intersection(axis.in_sight):
            top = QPointF(axis.cell(view, position).center().x(), view.top())
            paint_patch_sign(painter, top, position)

    def _read_so_far(self, axis: TokenAxis, band: QRectF) -> QRectF:
        return axis.cell(band, 0, self.playhead).intersected(band)

    def _part(self, painter: Painter, axis: TokenAxis, band: QRectF, name: str) -> None:
        states = self.picture.parts[name]  # (positions, units)
        limit = self.picture.limits[name]
        in_sight = axis.in_sight
        grid = states[in_sight.start : in_sight.stop : axis.stride].T  # (units, columns)
        read = self._read_so_far(axis, band)
        if read.isEmpty():
            return

        def hotspot(point: QPointF) -> Hotspot:
            unit, _ = cell_at(band, grid.shape, point)
            position = axis.position_at(point)
            return Hotspot(position, f"{name}[{unit}] = {states[position, unit]:.6g}")

        with painter.within(read):
            paint_heat(painter, axis.cell(band, in_sight.start, len(in_sight)), grid, -limit, limit)
            painter.add_hotspot(band, hotspot)

    def _gate(self, painter: Painter, axis: TokenAxis, band: QRectF, name: str) -> None:
        """A bar for each token: how far open the gate is, on average."""
        means = self.picture.mean_gates[name]
        read = self._read_so_far(axis, band)
        if read.isEmpty():
            return

        def hotspot(point: QPointF) -> Hotspot:
            position = axis.position_at(point)
            return Hotspot(position, f"the {name} gate is {means[position]:.1%} open on average")

        with painter.within(read):
            for position in axis.in_sight[:: axis.stride]:
                cell = axis.cell(band, position, axis.stride)
                has_number = cell.width() >= 28 and cell.height() >= 14
                gap = 1 if cell.width() > 6 else 0
                bar = cell.adjusted(gap, cell.height() * (1 - means[position]), -gap, 0)
                colour = QColor(painter.theme.blue)
                colour.setAlphaF(0.35 if has_number else 0.8)
                painter.qt.fillRect(bar, colour)
                if has_number:
                    painter.text(cell, f"{means[position]:.2f}", size=10, align=CENTRE)
            painter.add_hotspot(band, hotspot)

    def _detail(self, painter: Painter, area: QRectF) -> None:
        position = self.shown
        if position < 0:
            return painter.advice(area, "Point at a token, or take a step.")
        picture = self.picture
        trace = picture.trace
        painter.text(cut(area, 24), f"after “{picture.symbols[position]}”", size=18, bold=True)
        facts = f"token {position + 1:,} of {picture.positions:,}"
        if position in picture.patched:
            facts += "  ·  ◆ patched"
        if trace.unknown[position]:
            facts += "  ·  a word that the model does not know"
        painter.caption(cut(area, 18, 3), facts)
        for name, part in picture.parts.items():
            limit = picture.limits[name]
            painter.caption(cut(area, 16), f"{_part_name(name)}: {part.shape[1]} numbers")
            paint_values(painter, cut(area, 20, 1), part[position : position + 1], -limit, limit)
            paint_scale(painter, cut(area, 16, 4), -limit, limit)
        paint_gates(painter, area, trace.gates, position)
        if trace.probabilities is not None and area.height() >= 44 and not painter.hides_answers:
            painter.caption(cut(area, 24), "Its answer if the input ended here")
            paint_probabilities(painter, area, trace.model, trace.probabilities[position], None)
