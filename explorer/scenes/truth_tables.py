"""A node's true truth table, beside the one that a probe reads from its vector."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF

from engine.analysis.probe import Probe, Tables
from explorer.scenes.ink import CENTRE, RIGHT, Ink, Spot
from explorer.scenes.layout import columns, cut

_LINE = 11  # of headings, for one variable
_LETTER = 9  # the width of a T or an F before a row
AROUND_TABLES = 18 + 2 * _LINE + 20 + 30  # the titles, the headings, the verdict and the scores


def _values(index: int, variables: int) -> str:
    """Of a row's or a column's variables, as in "TF". All true comes first."""
    bits = [index >> shift & 1 for shift in reversed(range(variables))]
    return "".join("F" if bit else "T" for bit in bits)


@dataclass
class TruthTables:
    tables: Tables
    probe: Probe
    node: int

    def paint(self, ink: Ink, area: QRectF) -> None:
        tables = self.tables
        truth = tables.truth[self.node]
        rows, across = truth.shape
        longest_name = max(ink.width_of(f"{name} →", 10) for name in tables.column_names)
        margin = max(_LETTER * len(tables.row_names), min(longest_name, 46)) + 5
        half = (area.width() - margin - 10) / 2
        width = min(44, half / across)
        headings = _LINE * len(tables.column_names)
        room = area.height() - AROUND_TABLES + 2 * _LINE - headings
        height = max(5, min(width, 30, room / rows))

        block = cut(area, 18 + headings + rows * height)
        left, right = columns(block.adjusted(margin, 0, 0, 0), half, 0)
        self._variables(ink, QRectF(block.left(), block.top() + 18, margin - 4, 0), height)
        for place, title, values in (
            (left, "True meaning", truth),
            (right, "From the vector", tables.reading[self.node] > 0),
        ):
            ink.caption(cut(place, 18).adjusted(0, 0, 10, 0), title)
            self._column_headings(ink, place, width, across)
            self._cells(ink, place, width, height, values)
        if tables.row_names:
            ink.caption(cut(area, 15), f"rows: {', '.join(tables.row_names)}")
        self._agreement(ink, cut(area, 20))
        self._probe_scores(ink, cut(area, 15))

    def _variables(self, ink: Ink, margin: QRectF, height: float) -> None:
        """Down the left: the name of each line of headings, and then each row's values."""
        muted = ink.theme.muted
        for name in self.tables.column_names:
            ink.text(cut(margin, _LINE), f"{name} →", muted, 10, RIGHT)
        count = len(self.tables.row_names)
        for row in range(2**count):
            band = cut(margin, height).adjusted(0, 0, 0, -2)
            if height >= 8:
                size = min(10, int(height))
                ink.text(band, _values(row, count), muted, size, RIGHT, mono=True)

    def _column_headings(self, ink: Ink, area: QRectF, width: float, across: int) -> None:
        """Off the top of `area`."""
        count = len(self.tables.column_names)
        for variable in range(count):
            band = cut(area, _LINE)
            for column in range(across):
                cell = QRectF(band.left() + column * width, band.top(), width - 2, _LINE)
                ink.text(cell, _values(column, count)[variable], ink.theme.muted, 10, CENTRE)

    def _cells(
        self, ink: Ink, area: QRectF, width: float, height: float, values: np.ndarray
    ) -> None:
        theme = ink.theme
        tables = self.tables
        alarm = theme.bad if tables.is_reliable else theme.orange
        for (row, column), value in np.ndenumerate(values):
            left = area.left() + column * width
            cell = QRectF(left, area.top() + row * height + 1, width - 2, height - 2)
            is_wrong = bool(value != tables.truth[self.node, row, column])
            ink.box(cell, theme.solid if value else theme.well, alarm if is_wrong else None, 3, 2.2)
            if cell.height() >= 10:
                colour = theme.card if value else theme.muted
                size = min(11, int(cell.height()))
                ink.text(cell, "T" if value else "F", colour, size, CENTRE, bold=is_wrong)
            reading = tables.reading[self.node, row, column]
            tip = f"{tables.assignment(row, column)}; the probe reads {reading:+.3f}"
            ink.mark(cell, Spot(tip=tip))

    def _agreement(self, ink: Ink, band: QRectF) -> None:
        wrong = int(self.tables.wrong[self.node])
        cases = self.tables.truth[self.node].size
        text = f"{wrong} of {cases} cases differ" if wrong else f"all {cases} cases agree"
        if self.tables.is_reliable:
            ink.judgement(band, wrong == 0, text)
        else:  # neither a tick nor a cross: the probe, not the model, may be why
            ink.text(band, f"{text}, by a weak probe", ink.theme.muted, 12)

    def _probe_scores(self, ink: Ink, band: QRectF) -> None:
        trained, untrained = self.probe.accuracy, self.probe.control
        ink.caption(band, f"read rightly: {trained.tables:.0%}, untrained {untrained.tables:.0%}")
        tip = (
            f"A linear probe reads {trained.tables:.1%} of tables that it was never fitted to "
            f"without any mistake ({trained.rows:.1%} of their cases).\nThe same probe on "
            f"untrained weights reads {untrained.tables:.1%} ({untrained.rows:.1%} of their cases)."
        )
        ink.mark(band, Spot(tip=tip))
