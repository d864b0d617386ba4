"""Which rows at the top of a table are no data: its titles, and the header that names columns."""

import re

from engine.data import headings
from engine.data.delimited import Cells, cell_at, count_filled
from engine.data.reading import ReadOptions
from engine.data.schema import SURE, Columns, Schema

_MOST_HEADING_ROWS = 20


class HeaderFinder:
    """A header is either recognised by a familiar heading, or guessed once the columns are known.

    `rows` is a sample that starts with the file's first row.
    """

    def __init__(self, schema: Schema, rows: list[Cells], options: ReadOptions) -> None:
        self.schema = schema
        self.rows = rows
        self.options = options

    def _has_sure_input(self, cells: Cells) -> bool:
        return SURE in map(self.schema.input_score, cells)

    def _has_common_cell(self, cells: Cells) -> bool:
        """A label such as `answer` comes again all down its column, and a heading does not."""
        if self.options.format_1:
            return False
        others = [row for row in self.rows if row != cells]
        for column, cell in enumerate(cells):
            if cell.lower() in ("", "a", "b"):  # which are formulas as well as headings
                continue
            repeats = sum(cell_at(row, column) == cell for row in others)
            if repeats >= max(2, len(others) / 20):
                return True
        return False

    def first_data_row(self) -> int:
        """The first row that is certainly data, or 0 if none near the top is."""
        for index, cells in enumerate(self.rows[:_MOST_HEADING_ROWS]):
            if len(cells) > 1 and (self._has_sure_input(cells) or self._has_common_cell(cells)):
                return index
        return 0

    # Recognising a header

    def familiar_header(self) -> int | None:
        """The last row above the data that has a familiar heading."""
        last = self.first_data_row()
        if last == 0 and not self.options.format_1:
            last = self._first_row_after_titles()  # sentences, of which none is sure
        above = self.rows[: last + 1]
        headers = [index for index, cells in enumerate(above) if self._is_header(cells)]
        return headers[-1] if headers else None

    def _first_row_after_titles(self) -> int:
        for index, cells in enumerate(self.rows[:_MOST_HEADING_ROWS]):
            if count_filled(cells) > 1:
                return index
        return 0

    def _is_header(self, cells: Cells) -> bool:
        if not self.options.format_1 and headings.is_numbered(cells):
            return True
        if self.schema.is_label and any(map(self.schema.is_label, cells)):
            return False
        if self._has_common_cell(cells):
            return False
        # `a` and `b` alone are likelier to be formulas than headings, and so is `a | b`.
        names = {
            headings.simplified(cell)
            for cell in cells
            if cell not in ("a", "b") and re.fullmatch(r"%?[\w ]+", cell)
        }
        if names.intersection(headings.labels(self.options.format_1)):
            return True
        if self._has_sure_input(cells):
            return False
        for wanted in (self.options.label_column, self.options.convention.label_column):
            if wanted and not wanted.isdigit() and self._heads_a_column(wanted, cells):
                return True
        if len(cells) > 1 and names.intersection(headings.BOOKKEEPING):
            return True
        required_inputs = headings.INPUTS[: self.schema.fewest_inputs]
        return all(names.intersection(usual) for usual in required_inputs)

    def _heads_a_column(self, name: str, cells: Cells) -> bool:
        """A heading is in one row only, where a label such as `pos` would be in many."""
        rows_with_it = [row for row in self.rows if name.casefold() in map(str.casefold, row)]
        return rows_with_it == [cells]

    # Guessing one

    def count_heading_rows(self, columns: Columns) -> int:
        """Titles, then at most one row of names. Anything like data is read, or reported as bad."""
        for index, cells in enumerate(self.rows[:_MOST_HEADING_ROWS]):
            if self._is_like_data(cells, self.rows[index + 1 :], columns):
                return index
            if count_filled(cells) > 1:
                return index + 1
        return 0

    def _is_like_data(self, cells: Cells, later: list[Cells], columns: Columns) -> bool:
        texts = [cell_at(cells, column) for column in columns.inputs]
        later_texts = [cell_at(row, column) for row in later for column in columns.inputs]
        words_recur = any(texts) and _words(texts) <= _words(later_texts)
        if count_filled(cells) == 1:  # a title, unless it is a row that lost its other cells
            return words_recur or texts[0].startswith(("(", "[")) or not later
        if self._has_sure_input(texts):
            return True
        if self._is_word_above_numbers(cells, later, columns.label):
            return False
        if any(re.search(r"[^\w\s%.:'/-]", text) for text in texts):  # a sign that headings lack
            return True
        if columns.label is None:
            return words_recur or all(len(text) == 1 for text in texts) or not later
        label = cell_at(cells, columns.label)
        if not re.search(r"[^\W\d]", label):  # a heading has letters
            return True
        if self.schema.is_label:
            return self.schema.is_label(label)
        return label in {cell_at(row, columns.label) for row in later}

    def _is_word_above_numbers(self, cells: Cells, later: list[Cells], label: int | None) -> bool:
        """Such as `Quality` above a label column of 0 and 1."""
        if self.options.format_1 or self.schema.is_label or label is None or len(later) < 5:
            return False
        are_numbers = all(re.fullmatch(r"-?\d+", cell_at(row, label)) for row in later)
        return are_numbers and cell_at(cells, label).isalpha()


def _words(texts: list[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))
