"""Lines as rows of cells. The `csv` module splits them; this chooses the separator."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from engine import cancellation
from engine.data.files import MAX_ROW_CHARACTERS

Cells = list[str]
SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma"}  # the first wins a tie
_ROWS_TRIED = 1000


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: Cells
    has_stray_quote: bool = False

    def cell(self, column: int) -> str:
        """Give the cell in a column, which is empty if the row is too short."""
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> Cells:
        return list(filter(None, self.cells))


def split_lines(lines: Sequence[str]) -> tuple[str, list[Row]]:
    """Give the separator that makes the most regular table, and the rows that are not empty."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)

    def regular_share(separator: str) -> float:
        rows = list(itertools.islice(_rows(lines, separator), _ROWS_TRIED))
        return _count_regular(rows, separator) / max(1, len(rows))

    separator = max(SEPARATORS, key=regular_share)
    rows = list(_rows(lines, separator))
    if separator == "\t" and any("\t" in cell for row in rows for cell in row.cells):
        # Many tab-separated files quote nothing, and two stray quotes would swallow rows.
        readings = rows, list(_rows(lines, separator, csv.QUOTE_NONE))
        rows = max(readings, key=lambda each: 2 * _count_regular(each, separator) - len(each))
    return separator, rows


def _rows(lines: Sequence[str], separator: str, quoting: int = csv.QUOTE_MINIMAL) -> Iterator[Row]:
    def split(text: Iterable[str]) -> tuple[Cells, int] | None:
        """Give the first row's cells, and the number of lines that it takes."""
        options: Any = dict(delimiter=separator, quoting=quoting, skipinitialspace=True)
        reader = csv.reader(text, strict=True, **options)
        with suppress(csv.Error):
            return next(reader), reader.line_num
        return None

    start = 0
    while start < len(lines):
        cancellation.check()
        if not lines[start].strip(f" {separator}"):  # a spreadsheet may save a million such rows
            start += 1
            continue
        found = split(f"{lines[at]}\n" for at in range(start, len(lines)))
        found = found or split([re.sub(rf'" +(?={separator}|$)', '"', lines[start])])  # "a" ,b
        cells, height = found or (lines[start].split(separator), 1)  # its quotes are text
        row = Row(start + 1, [cell.strip() for cell in cells], has_stray_quote=not found)
        if row.filled:
            yield row
        start += height


def _count_regular(rows: list[Row], separator: str) -> int:
    """Count the rows that have the usual number of cells, if that is two or more."""
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    count = 0
    for row in rows:
        if separator == "\t":  # unlike a comma, a tab is hardly ever part of the text
            is_regular = len(row.cells) > 1
        else:
            is_regular = len(row.cells) == usual and not row.has_stray_quote
        is_indented = not row.cells[0] and len(row.filled) == 1
        cuts_brackets = _is_balanced("".join(row.cells)) and not all(map(_is_balanced, row.cells))
        count += is_regular and not (is_indented or cuts_brackets)
    return count if usual > 1 else 0


def _is_balanced(text: str) -> bool:
    return text.count("(") + text.count("[") == text.count(")") + text.count("]")
