"""How a table is laid out, worked out from a sample of its rows: its header, then its columns."""

from dataclasses import dataclass, replace
from functools import cache

from engine.data.columns import ColumnFinder
from engine.data.delimited import Cells, count_filled
from engine.data.header import HeaderFinder
from engine.data.reading import ReadOptions
from engine.data.schema import Columns, Schema
from engine.data.table_sample import TableSample

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Layout:
    table: TableSample
    columns: Columns
    heading_rows: int  # the titles and the header, which are no data
    header_is_known: bool  # and not just guessed
    asked_label: int | None  # the column that `--label-column` names, if there is one

    def fit(self, rows: list[Cells]) -> float:
        """How well it explains the sample, for choosing between separators."""
        fit = 0.0
        for cells in filter(self.columns.can_read, rows[self.heading_rows :]):
            fit += sum(self.table.input_score(cells[column]) for column in self.columns.inputs)
        if self.header_is_known:
            fit += 1
        if self.columns.label is not None:
            fit += 0.5
        if self.table.width > 1:
            fit += 0.25
        return fit


def find_layout(
    schema: Schema, rows: list[Cells], options: ReadOptions, has_header: bool = False
) -> Layout:
    """`rows` are a file's first ones, then more from all through it.

    With `has_header`, the first row is known to name the columns.
    """
    schema = replace(schema, input_score=cache(schema.input_score))  # scoring may parse the cell
    widest = max(map(len, rows), default=0)
    width = max(schema.fewest_inputs, min(_MOST_COLUMNS, widest))

    header_finder = HeaderFinder(schema, rows, options)
    header_row = 0 if has_header else header_finder.familiar_header()
    if header_row is None:
        header = []
        body = rows[header_finder.first_data_row() :]
    else:
        header = rows[header_row]
        body = rows[header_row + 1 :] or rows

    table = TableSample(header, body, width, schema.input_score)
    columns = ColumnFinder(schema, table, options).find()
    asked_label = table.column_named(options.label_column)

    if header_row is None:  # an unfamiliar header shows only by not fitting its columns
        heading_rows = header_finder.count_heading_rows(columns)
        if heading_rows and count_filled(rows[heading_rows - 1]) > 1:
            table = replace(table, header=rows[heading_rows - 1])
    else:
        heading_rows = header_row + 1
    return Layout(table, columns, heading_rows, header_row is not None, asked_label)
