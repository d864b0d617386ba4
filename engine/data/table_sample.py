"""Some rows of a table, seen column by column: what each is called, and what it holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.data import headings
from engine.data.delimited import Cells, cell_at
from engine.data.schema import SURE
from engine.trees.styles import Style, guess_style, looks_labelled

_DATE = re.compile(r"[\d\s:./+-]+([AP]M|UTC|GMT)?")


@dataclass(frozen=True)
class TableSample:
    header: Cells  # empty if there is none
    body: list[Cells]
    width: int
    input_score: Callable[[str], float]

    def heading(self, column: int) -> str:
        return cell_at(self.header, column)

    def name(self, column: int) -> str:
        """As `--label-column` takes it: the heading, or else the number from 1."""
        return self.heading(column) or str(column + 1)

    def column_named(self, name: str | None) -> int | None:
        """The inverse of `name`. An exact heading wins, then one in another case, then a number."""
        if name is None:
            return None
        if name in self.header:
            return self.header.index(name)
        folded = [cell.casefold().lstrip("%") for cell in self.header]
        if name.strip().casefold() in folded:
            return folded.index(name.strip().casefold())
        if re.fullmatch(r"\d{1,3}", name) and 1 <= int(name) <= self.width:
            return int(name) - 1
        return None

    def has_own_name(self, column: int) -> bool:
        """False if an earlier column has the same heading, or one has this number as heading."""
        return self.column_named(self.name(column)) == column

    def filled(self, column: int) -> Cells:
        """The column's cells, without the empty ones."""
        return [cell for row in self.body if (cell := cell_at(row, column))]

    def total_score(self, column: int) -> float:
        return sum(map(self.input_score, self.filled(column)))

    def _sure_inputs(self, column: int) -> Cells:
        return [cell for cell in self.filled(column) if self.input_score(cell) == SURE]

    def holds_inputs(self, column: int) -> bool:
        """A quarter of the rows is enough, since an input may be a bare word."""
        return 4 * len(self._sure_inputs(column)) >= len(self.body)

    def holds_labelled_trees(self, column: int) -> bool:
        trees = self._sure_inputs(column)
        return 2 * sum(map(looks_labelled, trees)) > len(trees)

    def holds_text(self, column: int) -> bool:
        """Several words, in most rows. A date with its time is not text."""
        cells = self.filled(column)
        phrases = [cell for cell in cells if " " in cell and not _DATE.fullmatch(cell)]
        return 2 * len(phrases) > len(self.body)

    def is_blank(self, column: int) -> bool:
        return not self.heading(column) and not self.filled(column)

    def is_bookkeeping(self, column: int) -> bool:
        return headings.simplified(self.heading(column)) in headings.BOOKKEEPING

    def apparent_style(self, inputs: Sequence[int], label: int | None) -> Style:
        """The style that the trees in these columns seem to be written in."""
        texts = [cell for column in inputs for cell in self.filled(column)]
        labels = [] if label is None else self.filled(label)
        return guess_style(texts, labels)
