"""Tables of a label and inputs: separated by tabs, commas or semicolons, or written as JSON.

`delimited` or `records` makes rows of cells. From a sample of those, `layout` finds the header and
the columns, and `layout_notes` says what it found. Then each row becomes an example.
"""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from engine import cancellation
from engine.data import conllu, records
from engine.data.delimited import SEPARATORS, Cells, Row, Splitter, cell_at
from engine.data.files import TextFile
from engine.data.formats import refuse_text_format
from engine.data.layout import Layout, find_layout
from engine.data.layout_notes import describe_layout
from engine.data.reading import Reading, ReadOptions
from engine.data.schema import Schema
from engine.errors import InputError
from engine.trees.styles import lacks_labels

T = TypeVar("T")
_SAMPLE_ROWS = 50
_NO_AGREED_LABEL = "-"  # as in SNLI and MultiNLI


def read_table(file: TextFile, schema: Schema, options: ReadOptions) -> Reading:
    if not options.format_1:
        if records.is_json(file):
            return _read_json(file, schema, options)
        if conllu.is_conllu(file):
            raise InputError(f"{file.path}: these are CoNLL-U dependency trees; give --task trees")
        refuse_text_format(file.path, file.lines)
    splitter, layout = _find_separator(file, schema, options)
    reading = Reading(file, f"{SEPARATORS[splitter.separator]}-separated")
    rows = splitter.rows()
    for row in itertools.islice(rows, layout.heading_rows):
        if not layout.header_is_known or row.cells != layout.table.header:
            reading.add_heading(row.line, file.lines[row.line - 1])
    describe_layout(reading, layout, schema, options)
    _read_rows(reading, rows, layout, options)
    return reading


def _read_json(file: TextFile, schema: Schema, options: ReadOptions) -> Reading:
    found = records.read_records(file)
    rows = found.rows[:_SAMPLE_ROWS] + _evenly_spaced(found.rows[_SAMPLE_ROWS:])
    sample = [row.cells for row in rows]
    if found.keys:
        layout = find_layout(schema, [found.keys, *sample], options, has_header=True)
        heading_rows = 0
    else:
        layout = find_layout(schema, sample, options)
        heading_rows = layout.heading_rows
    reading = Reading(file, found.format)
    for line, cause in found.broken:
        reading.add_bad_row(line, cause)
    for row in found.rows[:heading_rows]:
        reading.add_heading(row.line, ", ".join(row.cells))
    describe_layout(reading, layout, schema, options)
    _read_rows(reading, found.rows[heading_rows:], layout, options)
    return reading


def _find_separator(
    file: TextFile, schema: Schema, options: ReadOptions
) -> tuple[Splitter, Layout]:
    """Try each, and keep the one whose layout fits best."""
    opening = "".join(itertools.islice(filter(str.strip, file.lines), _SAMPLE_ROWS))
    splitters = [
        Splitter(file.lines, separator, options.format_1)
        for separator in SEPARATORS
        if separator in opening or separator == "\t"  # a single column counts as tab-separated
    ]
    if not options.format_1:
        # Any other separator would cut such cells into fragments, which may each look like a tree.
        splitters = list(filter(_has_cells_of_several_lines, splitters)) or splitters
    layouts, fits = [], []
    for splitter in splitters:
        sample = _sample(splitter)
        layouts.append(find_layout(schema, sample, options))
        fits.append(layouts[-1].fit(sample))
    best = fits.index(max(fits))
    return splitters[best], layouts[best]


def _has_cells_of_several_lines(splitter: Splitter) -> bool:
    opening = list(itertools.islice(splitter.rows(), _SAMPLE_ROWS))
    return 4 * sum(row.lines > 1 for row in opening) > len(opening)


def _evenly_spaced(items: list[T]) -> list[T]:
    step = len(items) // _SAMPLE_ROWS + 1
    return items[::step]


def _sample(splitter: Splitter) -> list[Cells]:
    """The opening rows, and as many from all through the rest, which may be sorted by label."""
    rows = splitter.rows()
    sample = list(itertools.islice(rows, _SAMPLE_ROWS))
    if not splitter.format_1 and any(row.lines > 1 for row in sample):
        sample += _evenly_spaced(list(rows))
    elif following := next(rows, None):  # a line is a row, so most need not be split
        later_lines = _evenly_spaced(list(range(following.line - 1, len(splitter.lines))))
        sample += [splitter.row_at(at, one_line=True) for at in later_lines]
    return [row.cells for row in sample if any(row.cells)]


def _most_cells(layout: Layout) -> int | None:
    """A limit for rows of sentences, where a stray separator would quietly cut one short.

    Trees need none, since half a tree is refused anyway.
    """
    if layout.columns.style != "sentences":
        return None
    [(usual_width, _)] = Counter(map(len, layout.table.body)).most_common(1)
    return max(len(layout.table.header), usual_width)


def _read_rows(reading: Reading, rows: Iterable[Row], layout: Layout, options: ReadOptions) -> None:
    columns = layout.columns
    most_cells = _most_cells(layout)
    group = layout.table.column_named(options.group_column)
    skips_header = layout.header_is_known and not options.format_1
    # The lines for each note:
    stray_quotes, long_rows, repeated_headers, unlabelled, dashes = [], [], [], [], []
    for row in itertools.islice(rows, options.most_rows):
        cancellation.check()
        if row.has_stray_quote:
            stray_quotes.append(row.line)
        if row.lines > 1:
            long_rows.append(row.line)
        if skips_header and row.cells == layout.table.header:
            repeated_headers.append(row.line)
            continue
        if most_cells is not None and any(row.cells[most_cells:]):
            cause = f"the row has {len(row.cells)} cells, not {most_cells}; put its text in quotes"
            reading.add_bad_row(row.line, cause)
            continue
        try:
            example = columns.example(row.cells)
        except InputError as error:
            reading.add_bad_row(row.line, error)
            continue
        if group is not None:
            example = example._replace(group=cell_at(row.cells, group))
        reading.examples.append(example)
        if columns.style == "labelled" and not options.format_1:
            texts = [row.cells[column] for column in columns.inputs]
            if any(map(lacks_labels, texts)):
                unlabelled.append(row.line)
        if example.label == _NO_AGREED_LABEL:
            dashes.append(row.line)
    reading.note_lines(stray_quotes, "a quotation mark that encloses no cell is kept as text")
    reading.note_lines(long_rows, "a quoted cell runs over several lines, which make one row")
    reading.note_lines(repeated_headers, "the header comes again, and is passed over")
    reading.note_lines(unlabelled, "a tree has no labels, so each of its tokens is a word")
    # Beside "+", a "-" is a label like any other.
    if dashes and (options.format_1 or all(example.label != "+" for example in reading.examples)):
        reading.examples = [e for e in reading.examples if e.label != _NO_AGREED_LABEL]
        reading.note_lines(dashes, "'-' marks a row without an agreed label, which is left out")
