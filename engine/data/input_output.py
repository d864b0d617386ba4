"""Rows of an input and an output: SCAN's `IN: … OUT: …` lines, or two columns of a table."""

import itertools
import re

from engine.data.columns import MakeExample, Schema
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions, refuse_label_column
from engine.data.tables import read_table
from engine.errors import InputError

SCAN_LAYOUT = "SCAN's layout"
_START = re.compile(r"\s*IN:", re.IGNORECASE)
_OUT = re.compile(r"\sOUT:", re.IGNORECASE)
_OPENING_LINES = 50


def read_rows(file: DataFile, schema: Schema, make: MakeExample, options: ReadOptions) -> Reading:
    """Read either layout. `make` takes a row's output as its label."""
    if file.sheet or not _is_in_scan_layout(file):
        return read_table(file, schema, options, make)
    refuse_label_column(file, options, f"in {SCAN_LAYOUT}")
    reading = Reading(file, SCAN_LAYOUT, columns="input after IN:; output after OUT:")
    filled = ((number, line) for number, line in enumerate(file.lines, 1) if line.strip())
    for number, line in itertools.islice(filled, options.max_rows):
        start = _START.match(line)
        parts = _OUT.split(line[start.end() :]) if start else []
        try:
            if len(parts) != 2:
                raise InputError("expected IN: and the input, then OUT: and the output")
            reading.examples.append(make(parts[1].strip(), [parts[0].strip()]))
        except InputError as error:
            reading.add_bad_row(number, error)
    return reading


def _is_in_scan_layout(file: DataFile) -> bool:
    opening = [line for line in file.lines[:_OPENING_LINES] if line.strip()]
    return 2 * sum(bool(_START.match(line)) for line in opening) >= len(opening) > 0
