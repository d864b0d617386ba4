"""Which rows at the top of a table are no data: its titles, and the header that names columns."""

import re

from engine.data import headings
from engine.data.columns import Kind, Schema, columns_of, sample
from engine.data.delimited import Cells, Row
from engine.data.labels import is_number

_MAX_TITLES = 20
_HEADING = re.compile(r"[\d\s%#]*[^\W\d][\w\s%#.,:'’/()?-]*")  # it has a letter, and no odd sign


def find_header(rows: list[Row], schema: Schema, asked: set[str]) -> tuple[int, Cells]:
    """Give the number of rows above the data, and the headings if the last of those has them.

    `asked` holds headings that are known to be wanted, in lower case.
    """
    rows = rows[:_MAX_TITLES] + sample(rows[_MAX_TITLES:], 2000)
    is_wide = any(len(row.filled) > 1 for row in rows[-3:])
    titles = None
    for at, row in enumerate(rows[:_MAX_TITLES]):
        below = [other for other in rows[at + 1 :] if other.cells != row.cells]
        if is_wide and len(row.filled) == 1 and not _is_made_of_words_in(row, below):
            continue
        titles = at if titles is None else titles
        unique = _unique_cells(row, below)
        if Kind.TREE in map(schema.kind, row.filled):
            break
        is_familiar = any(headings.is_familiar(cell) or cell.lower() in asked for cell in unique)
        if schema.has_outputs:  # "left" and "a" are then likely to be words of the data
            names = [*headings.INPUTS, *headings.OUTPUTS]
            is_familiar |= any(headings.simplified(cell) in names for cell in unique)
            is_familiar &= not _is_made_of_words_in(row, below)
        if is_familiar or headings.is_numbered(row.cells):
            return at + 1, row.cells
        if unique != row.filled:
            break
    titles = titles or 0
    if rows and _is_header(rows[titles], rows[titles + 1 :], schema):
        return titles + 1, rows[titles].cells
    return titles, []


def _unique_cells(row: Row, below: list[Row]) -> Cells:
    """Keep the cells that do not come again in their columns, as a label would."""
    return [
        cell
        for index, cell in enumerate(row.cells)
        if cell and all(other.cell(index).lower() != cell.lower() for other in below)
    ]


def _is_made_of_words_in(row: Row, below: list[Row]) -> bool:
    def words(rows: list[Row]) -> set[str]:
        return {word for each in rows for word in re.findall(r"\w+", " ".join(each.cells))}

    return row.filled[0].startswith(("(", "[")) or words([row]) <= words(below[:100])


def _is_header(row: Row, below: list[Row], schema: Schema) -> bool:
    """Tell whether a row is made of names, and stands above cells of another sort."""
    below = [other for other in below if other.cells != row.cells]
    is_label = schema.is_label or is_number
    for cell in row.filled:
        if schema.kind(cell) == Kind.TREE or is_label(cell) or not _HEADING.fullmatch(cell):
            return False
    are_variables = all(len(cell) == 1 for cell in row.filled) and schema.make is not None
    if are_variables or _is_made_of_words_in(row, below) or _unique_cells(row, below) != row.filled:
        return False
    # A row with a sentence in it may simply have a rare label.
    has_sentence = any(len(cell.split()) > 3 for cell in row.filled)
    return any(
        column.kind != schema.kind(cell) or (column.holds_classes_or_scores and not has_sentence)
        for column in columns_of([], below, schema)
        if column.cells and (cell := row.cell(column.index))
    )
