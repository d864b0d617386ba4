"""Two stacks under one playhead: A beside B, or one model beside another."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.pairs import clocks, meeting
from engine.inference.trace import Side, Trace
from explorer.scenes.heat import paint_values
from explorer.scenes.ink import WRAPPED, Ink, titled
from explorer.scenes.layout import columns, cut
from explorer.scenes.node import state_grid
from explorer.scenes.sequence import SequencePicture, SequenceScene
from explorer.scenes.stack import StackPicture, StackScene
from explorer.scenes.timeline import step_at, step_number

_MIDDLE = 216


def pane_names(first: Side, second: Side) -> tuple[str, str]:
    if first.index != second.index:
        fields = first.model.task.fields
        return fields[first.index], fields[second.index]
    if first.model.name != second.model.name:
        return first.model.name, second.model.name
    return f"{first.model.name}, first", f"{second.model.name}, second"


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
        is_one_model = first.model is second.model and first.index != second.index
        self.meeting = meeting(first, second) if is_one_model else None

        self.is_reduce = np.zeros(self.steps, bool)
        for pane, clock in zip(panes, self.clocks, strict=True):
            takes_a_step = np.diff(clock) > 0
            self.is_reduce[:-1] |= takes_a_step & pane.is_reduce[clock[:-1]]

    def playhead_of(self, pane: int, playhead: float) -> float:
        return float(np.interp(playhead, np.arange(self.steps), self.clocks[pane]))

    def open_verdict(self) -> None:
        if self.meeting:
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
        """One below the other, each with its own headings."""
        rows: list[list[object]] = []
        for name, pane in zip(self.names, self.panes, strict=True):
            headings, *body = pane.table()
            rows += [["of", *headings], *([name, *row] for row in body)]
        return rows


@dataclass
class PairScene:
    picture: PairPicture
    scenes: list[StackScene | SequenceScene]
    playhead: float

    def __call__(self, ink: Ink, area: QRectF) -> None:
        picture = self.picture
        width = (area.width() - _MIDDLE - 20) / 2
        left, middle, right = columns(area, width, _MIDDLE, 0)
        with ink.standing_for(picture.sides[1].index, picture.sides[1].nodes):
            self.scenes[1].pane(ink, right, picture.names[1])
        self.scenes[0].pane(ink, left, picture.names[0])
        ink.panel("latest states", middle, titled("Latest states", "", self._middle))

    def _middle(self, ink: Ink, area: QRectF) -> None:
        for number in range(2):
            self._state(ink, area, number)
        if self.playhead < self.picture.positions:
            return
        if self.picture.meeting:
            self._meeting(ink, area)
        else:
            self._answers(ink, area)

    def _state(self, ink: Ink, area: QRectF, number: int) -> None:
        trace = self.picture.panes[number].trace
        position = int(self.picture.playhead_of(number, self.playhead)) - 1
        ink.caption(cut(area, 16), self.picture.names[number])
        name = cut(area, 20)
        strip = cut(area, 34, 10)
        if position < 0:
            return ink.box(strip, None, ink.theme.line, 0, dashed=True)
        sign = "◆ " if position in self.picture.panes[number].patched else ""
        ink.text(name, sign + trace.side.name(position), bold=True)
        limit = self.picture.panes[0 if self.picture.meeting else number].trace.limit
        paint_values(ink, strip, state_grid(trace.model, trace.states[position]), -limit, limit)

    def _meeting(self, ink: Ink, area: QRectF) -> None:
        assert self.picture.meeting
        theme = ink.theme
        distance, usual = self.picture.meeting
        ink.text(cut(area, 22), "How far apart?", size=12, bold=True)
        bars = [("A and B", distance, theme.orange)]
        if usual is not None:
            bars.append(("their parts, on average", usual, theme.faint))
        longest = max(distance, usual or 0) or 1.0
        for name, value, colour in bars:
            ink.caption(cut(area, 16), f"{name}: {value:.2f}")
            ink.bar(cut(area, 14, 3), value / longest, colour)
        truth = self.picture.verdicts[0].truth
        if truth is not None:
            describe = self.picture.sides[0].model.task.notation.describe
            cut(area, 8)
            ink.caption(cut(area, 16), "In truth")
            ink.text(area, describe(truth), size=13, align=WRAPPED, bold=True)

    def _answers(self, ink: Ink, area: QRectF) -> None:
        theme = ink.theme
        if step_at(self.playhead) < self.picture.positions:
            return ink.advice(area, "One more step gives their verdicts.")
        describe = self.picture.sides[0].model.task.notation.describe
        for name, verdict in zip(self.picture.names, self.picture.verdicts, strict=True):
            sign, colour = "", theme.blue
            if verdict.truth is not None:
                is_right = verdict.prediction == verdict.truth
                sign, colour = ("✓ ", theme.good) if is_right else ("✗ ", theme.bad)
            ink.caption(cut(area, 16), f"{name}, {verdict.confidence:.0%} sure")
            ink.text(cut(area, 20), sign + describe(verdict.prediction or ""), colour, bold=True)
            ink.bar(cut(area, 12, 10), verdict.confidence, colour)
