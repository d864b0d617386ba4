"""Other arrangements of the stack's panels: with one step opened up, or two side by side."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.distance import relative_distance
from engine.analysis.equations import WorkedStep
from engine.analysis.stack import clocks
from engine.inference.trace import Trace
from explorer.draw.distance import HELP, QUESTION, distance_table, paint_distance
from explorer.draw.equations import INSIDE_PANEL, paint_opened
from explorer.draw.heat import paint_values, state_grid
from explorer.draw.layout import columns, cut
from explorer.draw.painter import WRAPPED, Painter, Panel, titled
from explorer.draw.timeline import step_at, step_number
from explorer.views.base import pane_names
from explorer.views.stack.scene import StackPicture, StackScene
from explorer.views.stack.sequence import SequencePicture, SequenceScene

LATEST_STATES_PANEL = Panel(
    "latest states",
    "The newest vector on each side and, at the end, each model's answer or "
    f"else how far apart A and B are. {HELP}",
    tells_answer=True,
)

_MIDDLE = 216


@dataclass
class InsideScene:
    scene: StackScene | SequenceScene
    playhead: float  # unlike the scene's, it may go on into the verdict
    unit: int | None

    def __post_init__(self) -> None:
        self.step = step_at(self.playhead)
        self.phase = self.playhead - self.step
        self.is_verdict = self.step == self.scene.picture.positions
        if self.scene.highlight is not None and not self.is_verdict:
            self.step, self.phase = self.scene.highlight, 1.0

    @property
    def opened(self) -> WorkedStep | None:
        if self.is_verdict:
            return self.scene.picture.verdict
        return self.scene.picture.opened(self.step) if self.step >= 0 else None

    def __call__(self, painter: Painter, area: QRectF) -> None:
        overview, card = columns(area, area.width() * (0.3 if area.width() > 1100 else 0.22), 0)
        self.scene.overview(painter, overview)
        painter.panel(INSIDE_PANEL, card, self._inside)

    def _inside(self, painter: Painter, card: QRectF) -> None:
        if self.step < 0:
            painter.advice(painter.card(card, "Inside"), "Step on, or point at a step on the left.")
        elif self.is_verdict and self.opened is None:
            painter.note(painter.card(card, "Inside"), "Working…")
        else:
            paint_opened(painter, card, self.opened, self.unit, self.phase)


class PairPicture:
    letters = "SRV"

    def __init__(
        self, panes: list[StackPicture | SequencePicture], traces: tuple[Trace, Trace]
    ) -> None:
        self.panes = panes
        self.sides = [pane.trace.side for pane in panes]
        self.names = pane_names(*self.sides)
        self.verdicts = [trace.verdict for trace in traces]
        self.clocks = clocks(*self.sides)  # (2, positions + 1): each pane's own steps so far
        self.positions = self.clocks.shape[1] - 1
        self.steps = self.positions + 1
        first, second = self.sides
        self.is_one_model = first.model is second.model and first.index != second.index
        self.trace = traces[0]
        self.distance = relative_distance(self.trace) if self.is_one_model else None

        self.is_reduce = np.zeros(self.steps, bool)
        for pane, clock in zip(panes, self.clocks, strict=True):
            takes_a_step = np.diff(clock) > 0
            self.is_reduce[:-1] |= takes_a_step & pane.is_reduce[clock[:-1]]

    def playhead_of(self, pane: int, playhead: float) -> float:
        return float(np.interp(playhead, np.arange(self.steps), self.clocks[pane]))

    def open_verdict(self) -> None:
        if self.is_one_model:
            self.panes[0].open_verdict()

    def caption(self, step: int) -> str:
        if step < 0:
            return "Nothing has been read."
        if step == self.positions:
            return self.panes[0].caption(self.panes[0].positions)
        doings = []
        for name, pane, clock in zip(self.names, self.panes, self.clocks, strict=True):
            is_waiting = clock[step + 1] == clock[step]
            doings.append(f"{name} {'waits' if is_waiting else pane.doing(int(clock[step]))}")
        return f"{step_number(step, self.positions)}  " + "   ·   ".join(doings)

    def table(self) -> list[list[object]]:
        """Put the two panes' tables one below the other, each with its own headings."""
        rows: list[list[object]] = []
        for name, pane in zip(self.names, self.panes, strict=True):
            headings, *body = pane.table()
            rows += [["of", *headings], *([name, *row] for row in body)]
        return rows + distance_table([self.trace], [self.distance])


@dataclass
class PairScene:
    picture: PairPicture
    scenes: list[StackScene | SequenceScene]
    playhead: float

    def __call__(self, painter: Painter, area: QRectF) -> None:
        picture = self.picture
        width = (area.width() - _MIDDLE - 20) / 2
        left, middle, right = columns(area, width, _MIDDLE, 0)
        with painter.mapping_hotspots(picture.sides[1].index, picture.sides[1].nodes):
            self.scenes[1].pane(painter, right, picture.names[1])
        self.scenes[0].pane(painter, left, picture.names[0])
        painter.panel(LATEST_STATES_PANEL, middle, titled("Newest vectors", "", self._middle))

    def _middle(self, painter: Painter, area: QRectF) -> None:
        for number in range(2):
            self._state(painter, area, number)
        if self.playhead < self.picture.positions:
            return
        if self.picture.is_one_model:
            self._distance(painter, area)
        else:
            self._answers(painter, area)

    def _state(self, painter: Painter, area: QRectF, number: int) -> None:
        trace = self.picture.panes[number].trace
        position = int(self.picture.playhead_of(number, self.playhead)) - 1
        painter.caption(cut(area, 16), self.picture.names[number])
        name = cut(area, 20)
        strip = cut(area, 34, 10)
        if position < 0:
            return painter.box(strip, None, painter.theme.line, 0, dashed=True)
        sign = "◆ " if position in self.picture.panes[number].patched else ""
        painter.phrase(name, sign + trace.side.name(position), bold=True)
        limit = self.picture.panes[0 if self.picture.is_one_model else number].trace.limit
        paint_values(painter, strip, state_grid(trace.model, trace.states[position]), -limit, limit)

    def _distance(self, painter: Painter, area: QRectF) -> None:
        if self.picture.distance is not None:
            painter.phrase(cut(area, 22), QUESTION, size=12, bold=True)
            paint_distance(painter, cut(area, 30), self.picture.distance)
        truth = self.picture.verdicts[0].truth
        if truth is not None:
            describe = self.picture.sides[0].model.task.notation.describe
            cut(area, 8)
            painter.caption(cut(area, 16), "True answer")
            painter.text(area, describe(truth), size=13, align=WRAPPED, bold=True)

    def _answers(self, painter: Painter, area: QRectF) -> None:
        theme = painter.theme
        if step_at(self.playhead) < self.picture.positions:
            return
        describe = self.picture.sides[0].model.task.notation.describe
        for name, verdict in zip(self.picture.names, self.picture.verdicts, strict=True):
            sign, colour = "", theme.blue
            if verdict.truth is not None:
                is_right = verdict.prediction == verdict.truth
                sign, colour = ("✓ ", theme.good) if is_right else ("✗ ", theme.bad)
            painter.caption(cut(area, 16), f"{name}, {verdict.confidence:.0%} sure")
            painter.text(
                cut(area, 20), sign + describe(verdict.prediction or ""), colour, bold=True
            )
            painter.bar(cut(area, 12, 10), verdict.confidence, colour)
