"""Tables of a label and inputs, with whichever separator they were saved."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.data.columns import Cells, Survey, Table
from engine.data.examples import Reading
from engine.data.files import MAX_ROW_CHARACTERS
from engine.errors import InputError, quoted

Row = tuple[int, Cells]  # with the line that it starts on
_SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon"}
_SAMPLE_ROWS = 50
_LINES_IN_A_CELL = 50


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    at = 0
    while at < len(lines):
        cells, used = lines[at].split(separator), 1
        if any(cell.lstrip().startswith('"') for cell in cells):
            following = (f"{line}\n" for line in lines[at : at + _LINES_IN_A_CELL])
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, used = next(reader), reader.line_num
            except csv.Error:  # a stray quote must not swallow the rows below it
                if lines[at].count('"') % 2 == 0:
                    cells = next(
                        csv.reader([lines[at]], delimiter=separator, skipinitialspace=True)
                    )
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield at + 1, cells
        at += used


def _sample(lines: Sequence[str], separator: str) -> list[Cells]:
    """The opening rows, and as many from all through the rest, which may be sorted by label."""
    opening = list(itertools.islice(_rows(lines, separator), _SAMPLE_ROWS + 1))
    rest = lines[opening.pop()[0] - 1 :] if len(opening) > _SAMPLE_ROWS else []
    spread = [
        row for line in rest[:: len(rest) // _SAMPLE_ROWS + 1] for row in _rows([line], separator)
    ]
    return [cells for _, cells in opening + spread]


def read_table(path: Path, lines: Sequence[str], table: Table) -> Reading:
    opening = "".join(itertools.islice(filter(str.strip, lines), _SAMPLE_ROWS))
    surveys = {
        s: Survey(table, _sample(lines, s)) for s in _SEPARATORS if s in opening or s == "\t"
    }
    separator, survey = max(surveys.items(), key=lambda item: item[1].fit)
    columns = survey.columns
    label = "no label column" if columns.label is None else f"label in column {columns.label + 1}"
    inputs = " and ".join(str(column + 1) for column in columns.inputs)
    reading = Reading(path, f"{_SEPARATORS[separator]}-separated, {label}, input in {inputs}")
    for number, (line, cells) in enumerate(_rows(lines, separator)):
        try:
            if number >= survey.heading:
                reading.examples.append(columns.example(cells))
            elif survey.heading_is_guessed:
                text = quoted(lines[line - 1].strip())
                reading.notes.append(f"{path.name}, line {line} is taken as a heading: {text}")
        except InputError as error:
            reading.bad_rows.append(f"{path}, line {line}: {error}")
    return reading
