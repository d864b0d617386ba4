"""Tables of a label and inputs: text with separators, JSON, workbooks and Parquet files."""

import itertools
from collections import Counter
from dataclasses import dataclass

from engine import cancellation
from engine.data import conllu, headings, records
from engine.data.columns import Column, MakeExample, Schema, columns_of, named, titles
from engine.data.delimited import SEPARATORS, Row, split_lines
from engine.data.files import DataFile
from engine.data.formats import refuse_text_format
from engine.data.header import find_header
from engine.data.layout import Layout, find_layout
from engine.data.reading import Convention, Reading, ReadOptions, UnclearColumns
from engine.errors import InputError, counted, option


@dataclass(frozen=True)
class Table:
    """A table whose columns have been found, and whose rows are still to be read."""

    reading: Reading
    columns: list[Column]
    layout: Layout
    body: list[Row]
    options: ReadOptions

    def read(self, make: MakeExample, refuses_extra_cells: bool = False) -> Reading:
        """Make an example of each row. Beside a sentence, an extra cell may be its cut-off end."""
        reading = self.reading
        group = named(self.columns, self.options.group_column)
        name, value = self.options.hold_out or (None, None)
        if splitting := named(self.columns, name):
            reading.hold_out_values = list(dict.fromkeys(splitting.cells))
        widths = Counter(len(row.cells) for row in self.body)
        usual_width = max(widths, key=lambda width: (widths[width], -width), default=0)
        width = max([usual_width, *(c.index + 1 for c in self.columns if c.heading)])
        if reading.file.sheet or not refuses_extra_cells:
            width = len(self.columns)
        unagreed = 0
        for row in itertools.islice(self.body, self.options.max_rows):
            cancellation.check()
            try:
                if any(row.cells[width:]):
                    raise InputError(
                        f"the row has {len(row.cells)} cells, not {width}; put its text in quotes"
                    )
                example = self.layout.example(row, make)
            except InputError as error:
                reading.add_bad_row(row.line, error)
                continue
            if example.label == "-" and self._leaves_out_dashes:
                unagreed += 1
            else:
                cell = row.cell(group.index) if group else None
                is_held_out = splitting is not None and row.cell(splitting.index) == value
                reading.examples.append(example._replace(group=cell, is_held_out=is_held_out))
        if unagreed:
            reading.add_note(f"left out {counted(unagreed, 'row')} without an agreed label ('-')")
        return reading

    @property
    def _leaves_out_dashes(self) -> bool:
        """SNLI and MultiNLI mark so the rows on which their annotators did not agree."""
        label = self.layout.label
        if self.options.convention.is_old and label:
            return "-" not in self.options.labels
        if self.reading.file.sheet and self.reading.file.sheet.marks_unlabelled:
            return True
        return label is not None and headings.simplified(label.heading) == "goldlabel"


def read_table(
    file: DataFile, schema: Schema, options: ReadOptions, make: MakeExample | None = None
) -> Reading:
    """Read every row with `make`, which by default is the schema's."""
    make = make or schema.make
    assert make
    return open_table(file, schema, options).read(make, refuses_extra_cells=schema.has_outputs)


def open_table(file: DataFile, schema: Schema, options: ReadOptions) -> Table:
    reading, rows, has_header = split_rows(file)
    if has_header:
        above, header = 1, rows[0].cells
    else:
        asked = filter(None, (options.label_column, options.convention.label_column))
        above, header = find_header(rows, schema, {a.lower() for a in asked if not a.isdigit()})
    if options.has_quirk("numbers are data") and headings.is_numbered(header) and not schema.make:
        above, header = above - 1, []
    for row in rows[: above - bool(header)]:
        reading.add_title(row.line, ", ".join(row.filled))
    body = [row for row in rows[above:] if row.cells != header]  # joined files repeat it
    has_row_names = all(len(row.cells) == len(header) + 1 and row.cell(0).isdigit() for row in body)
    if header and body and has_row_names:  # R writes no heading above them
        header = ["", *header]

    columns = columns_of(header, body, schema)
    try:
        layout = find_layout(columns, body, schema, options)
    except UnclearColumns as error:
        opening = "\n".join(f"{titles([c])}:  {', '.join(c.cells[:5])[:150]}" for c in columns)
        raise UnclearColumns(f"{file.path}: {error}", error.choices, opening) from None
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    splitting = named(columns, options.hold_out[0]) if options.hold_out else None
    _describe(reading, columns, layout, "output" if schema.has_outputs else "label", splitting)
    return Table(reading, columns, layout, body, options)


def split_rows(file: DataFile) -> tuple[Reading, list[Row], bool]:
    """Give the rows that are not empty, and whether the first is known to be the header."""
    if file.sheet:
        rows = [Row(line, cells) for line, cells in enumerate(file.sheet.rows, 1) if any(cells)]
        return Reading(file, file.sheet.format), rows, file.sheet.has_header and bool(rows)
    if records.is_json(file):
        found = records.read_records(file)
        reading = Reading(file, found.format)
        for line, cause in found.broken:
            reading.add_bad_row(line, cause)
        header = [Row(0, found.keys)] if found.keys else []
        return reading, header + found.rows, bool(header)
    if conllu.is_conllu(file):
        raise InputError(
            f"{file.path}: these are CoNLL-U dependency trees; give {option('task', 'trees')}"
        )
    refuse_text_format(file.path, file.lines)
    separator, rows = split_lines(file.lines)
    return Reading(file, f"{SEPARATORS[separator]}-separated"), rows, False


def _describe(
    reading: Reading, columns: list[Column], layout: Layout, answer: str, splitting: Column | None
) -> None:
    label, inputs = layout
    others = [column for column in columns if column not in inputs and column.cells]
    unused = [column for column in others if column is not label and column is not splitting]
    parts = [f"{answer} in {titles([label])}" if label else "no label column"]
    parts.append(f"input in {titles(inputs, ' and ')}")
    if splitting:
        parts.append(f"held out by {titles([splitting])}")
    if unused:
        parts.append(f"not used: {titles(unused)}")
    reading.columns = "; ".join(parts)
    reading.all_columns = titles(columns)
    reading.label_choices = [c.name for c in others if named(columns, c.name) is c]
    input_headings = tuple(column.heading for column in inputs)
    reading.convention = Convention(
        label_column=label.name if label else None,
        input_columns=input_headings if all(input_headings) else (),
    )
