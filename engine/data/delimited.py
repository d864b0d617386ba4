"""Lines as rows of cells. Quotes mean what they do in CSV, unless they are plainly just text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from engine.data.files import MAX_ROW_CHARACTERS

Cells = list[str]
SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon"}
_LINES_IN_A_ROW = 10_000
_LINES_IN_A_ROW_FORMAT_1 = 50
_OPENING_LINES = 1000


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: Cells
    lines: int = 1  # a quoted cell may hold line ends
    has_stray_quote: bool = False


def cell_at(cells: Cells, column: int) -> str:
    """Empty if the row is too short."""
    return cells[column] if column < len(cells) else ""


def count_filled(cells: Cells) -> int:
    return sum(map(bool, cells))


class Splitter:
    """Cuts a file's lines at one separator. For `format_1`, see `ReadOptions`."""

    def __init__(self, lines: Sequence[str], separator: str, format_1: bool) -> None:
        self.lines = lines
        self.separator = separator
        self.format_1 = format_1
        csv.field_size_limit(MAX_ROW_CHARACTERS)

    def rows(self) -> Iterator[Row]:
        """All but the empty ones."""
        at = 0
        while at < len(self.lines):
            row = self.row_at(at)
            if any(row.cells):
                yield row
            at += row.lines

    def row_at(self, at: int, one_line: bool = False) -> Row:
        """The row that starts on this line, counting from 0."""
        line = self.lines[at]
        cells = self._split(line)
        if '"' not in line or not any(cell.startswith('"') for cell in cells):
            return Row(at + 1, cells)
        most_lines = _LINES_IN_A_ROW_FORMAT_1 if self.format_1 else _LINES_IN_A_ROW
        stop = min(len(self.lines), at + (1 if one_line else most_lines))
        following = (f"{self.lines[index]}\n" for index in range(at, stop))
        reader = csv.reader(following, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            row = Row(at + 1, [cell.strip() for cell in next(reader)], reader.line_num)
        except csv.Error:
            return self._badly_quoted(at)
        if not self.format_1 and self._swallows_others(row):
            return Row(at + 1, cells, has_stray_quote=True)
        return row

    def _split(self, line: str) -> Cells:
        return [cell.strip() for cell in line.split(self.separator)]

    def _badly_quoted(self, at: int) -> Row:
        line = self.lines[at]
        # Between tabs, `"Stop," she said` is a sentence. Spaces after a cell's quotes do no harm.
        is_speech = self.separator == "\t" and any(
            cell.startswith('"') and not re.fullmatch(r'"([^"]|"")*"', cell)
            for cell in self._split(line)
        )
        if line.count('"') % 2 == 1 or (is_speech and not self.format_1):
            return Row(at + 1, self._split(line), has_stray_quote=True)
        cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        return Row(at + 1, [cell.strip() for cell in cells])

    def _swallows_others(self, row: Row) -> bool:
        """Did two stray quotes happen to pair up, around other cells or whole rows?"""
        lines = self.lines[row.line - 1 : row.line - 1 + row.lines]
        parts = [self._split(line) for line in lines if line.strip()]
        if row.lines == 1:
            return self.separator == "\t" and len(row.cells) < len(parts[0]) == self._width
        width = self._width or len(parts[0])
        if len(parts[0]) < max(2, width):
            return False
        if self.separator == "\t":  # a cell hardly ever holds a tab, except to indent
            whole = [cells for cells in parts[1:] if len(cells) >= width and cells[0]]
            return 2 * len(whole) >= max(1, len(parts) - 1)
        # Any prose holds commas, so each line must also have, say, a label in the right column.
        return any(
            all(len(cells) >= width and cells[column] in usual for cells in parts)
            for column, usual in enumerate(self._usual_cells)
        )

    @cached_property
    def _unquoted_rows(self) -> list[Cells]:
        opening = self.lines[:_OPENING_LINES]
        return [self._split(line) for line in opening if line.strip() and '"' not in line]

    @cached_property
    def _width(self) -> int:
        """The usual number of cells in a row."""
        widths = Counter(len(cells) for cells in self._unquoted_rows if len(cells) > 1)
        return widths.most_common(1)[0][0] if widths else 0

    @cached_property
    def _usual_cells(self) -> list[set[str]]:
        """For each column, the single words that it holds."""
        rows = [cells for cells in self._unquoted_rows if len(cells) == self._width]
        return [
            {cell for cell in column if re.fullmatch(r"[^\s()]+", cell)}
            for column in zip(*rows, strict=True)
        ]
