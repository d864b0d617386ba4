"""Tables of a label and inputs: separated by tabs, commas or semicolons, or written as JSON."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from engine import cancellation
from engine.data import conllu, headings, records
from engine.data.columns import ColumnFinder, Schema, cell_at
from engine.data.delimited import SEPARATORS, Cells, Row, Splitter
from engine.data.files import TextFile
from engine.data.formats import refuse_text_format
from engine.data.reading import Convention, LabelChoices, Reading, ReadOptions
from engine.errors import InputError, counted, quoted
from engine.trees.styles import STYLE_NAMES, Style, lacks_labels

T = TypeVar("T")
_SAMPLE_ROWS = 50
_COLUMNS_LISTED = 12
_NO_AGREED_LABEL = "-"  # as in SNLI and MultiNLI


def read_table(file: TextFile, schema: Schema, options: ReadOptions) -> Reading:
    if not options.format_1:
        if records.is_json(file):
            return _read_json(file, schema, options)
        if conllu.is_conllu(file):
            raise InputError(f"{file.path}: these are CoNLL-U dependency trees; give --task trees")
        refuse_text_format(file.path, file.lines)
    splitter, finder = _find_separator(file, schema, options)
    reading = Reading(file, f"{SEPARATORS[splitter.separator]}-separated")
    rows = splitter.rows()
    for row in itertools.islice(rows, finder.heading_rows):
        if not finder.header_is_known or row.cells != finder.header:
            reading.add_heading(row.line, file.lines[row.line - 1])
    _describe_columns(reading, finder)
    _read_rows(reading, finder, rows)
    return reading


def _read_json(file: TextFile, schema: Schema, options: ReadOptions) -> Reading:
    found = records.read_records(file)
    rows = found.rows[:_SAMPLE_ROWS] + _spread(found.rows[_SAMPLE_ROWS:])
    sample = [row.cells for row in rows]
    if found.keys:
        finder = ColumnFinder(schema, [found.keys, *sample], options, has_header=True)
    else:
        finder = ColumnFinder(schema, sample, options)
    reading = Reading(file, found.format)
    for line, cause in found.broken:
        reading.add_bad_row(line, cause)
    heading_rows = 0 if found.keys else finder.heading_rows
    for row in found.rows[:heading_rows]:
        reading.add_heading(row.line, ", ".join(row.cells))
    _describe_columns(reading, finder)
    _read_rows(reading, finder, found.rows[heading_rows:])
    return reading


def _find_separator(
    file: TextFile, schema: Schema, options: ReadOptions
) -> tuple[Splitter, ColumnFinder]:
    opening = "".join(itertools.islice(filter(str.strip, file.lines), _SAMPLE_ROWS))
    splitters = [
        Splitter(file.lines, separator, options.format_1)
        for separator in SEPARATORS
        if separator in opening or separator == "\t"  # a single column counts as tab-separated
    ]
    if not options.format_1:
        # Any other separator would cut such cells into fragments, which may each look like a tree.
        splitters = list(filter(_has_cells_of_several_lines, splitters)) or splitters
    choices = [(each, ColumnFinder(schema, _sample(each), options)) for each in splitters]
    return max(choices, key=lambda choice: choice[1].fit())


def _has_cells_of_several_lines(splitter: Splitter) -> bool:
    opening = list(itertools.islice(splitter.rows(), _SAMPLE_ROWS))
    return 4 * sum(row.lines > 1 for row in opening) > len(opening)


def _spread(items: list[T]) -> list[T]:
    return items[:: len(items) // _SAMPLE_ROWS + 1]


def _sample(splitter: Splitter) -> list[Cells]:
    """The opening rows, and as many from all through the rest, which may be sorted by label."""
    rows = splitter.rows()
    sample = list(itertools.islice(rows, _SAMPLE_ROWS))
    if not splitter.format_1 and any(row.lines > 1 for row in sample):
        sample += _spread(list(rows))
    elif following := next(rows, None):  # a line is a row, so most need not be split
        later_lines = _spread(list(range(following.line - 1, len(splitter.lines))))
        sample += [splitter.row_at(at, one_line=True) for at in later_lines]
    return [row.cells for row in sample if any(row.cells)]


def _read_rows(reading: Reading, finder: ColumnFinder, rows: Iterable[Row]) -> None:
    format_1 = finder.options.format_1
    # A tree that is cut short is refused, but nothing would be wrong with half a sentence.
    widths = Counter(map(len, finder.body)).most_common(1)
    has_sentences = finder.columns.style == "sentences"
    width = max(len(finder.header), widths[0][0]) if has_sentences else None
    group = finder.column_named(finder.options.group_column)
    stray_quotes, long_rows, repeated_headers, unlabelled, dashes = [], [], [], [], []
    for row in itertools.islice(rows, finder.options.most_rows):
        cancellation.check()
        if row.has_stray_quote:
            stray_quotes.append(row.line)
        if row.lines > 1:
            long_rows.append(row.line)
        if row.cells == finder.header and finder.header_is_known and not format_1:
            repeated_headers.append(row.line)
            continue
        if width is not None and any(row.cells[width:]):
            cause = f"the row has {len(row.cells)} cells, not {width}; put its text in quotes"
            reading.add_bad_row(row.line, cause)
            continue
        try:
            example = finder.columns.example(row.cells)
        except InputError as error:
            reading.add_bad_row(row.line, error)
            continue
        if group is not None:
            example = example._replace(group=cell_at(row.cells, group))
        reading.examples.append(example)
        if finder.columns.style == "labelled" and not format_1:
            texts = [row.cells[column] for column in finder.columns.inputs]
            if any(map(lacks_labels, texts)):
                unlabelled.append(row.line)
        if example.label == _NO_AGREED_LABEL:
            dashes.append(row.line)
    reading.count_lines(stray_quotes, "a quotation mark that encloses no cell is kept as text")
    reading.count_lines(long_rows, "a quoted cell runs over several lines, which make one row")
    reading.count_lines(repeated_headers, "the header comes again, and is passed over")
    reading.count_lines(unlabelled, "a tree has no labels, so each of its tokens is a word")
    # Beside "+", a "-" is a label like any other.
    if dashes and (format_1 or all(example.label != "+" for example in reading.examples)):
        reading.examples = [e for e in reading.examples if e.label != _NO_AGREED_LABEL]
        reading.count_lines(dashes, "'-' marks a row without an agreed label, which is left out")


def _describe_columns(reading: Reading, finder: ColumnFinder) -> None:
    _check_asked_label(reading, finder)
    label = finder.columns.label
    inputs = finder.columns.inputs
    others = [column for column in range(finder.width) if column not in (label, *inputs)]
    unused = [column for column in others if not finder.is_blank(column)]

    parts = ["no label column" if label is None else f"label in {_titles(finder, [label])}"]
    parts.append(f"input in {_titles(finder, inputs, ' and ')}")
    if unused:
        parts.append(f"not used: {_titles(finder, unused)}")
    reading.columns = "; ".join(parts)
    reading.has_label_column = label is not None
    reading.all_columns = _titles(finder, range(finder.width))

    headed_as_label = headings.find(finder.header, headings.PLAINLY_LABELS)
    if headed_as_label is not None and headed_as_label in inputs:
        title = _titles(finder, [headed_as_label])
        reading.add_warning(f"{title} is read as an input, not as the label")
    if unused_text := list(filter(finder.holds_text, unused)):
        reading.add_note(f"the text in {_titles(finder, unused_text)} is not used")
        if not any(map(finder.holds_text, inputs)) and not any(map(finder.holds_inputs, inputs)):
            reading.add_warning("each input is a single word; the file may be for another task")
    style = finder.columns.style
    if style is None:  # the task has a notation of its own, and can check each label
        return
    _describe_style(reading, finder, style)
    pair = tuple(map(finder.name, inputs)) if finder.header and len(inputs) == 2 else ()
    reading.convention = Convention(style, None if label is None else finder.name(label), pair)
    if style == "sentences" and pair and headings.find(list(pair), headings.SENTENCES[1]) is None:
        reading.add_note(f"{_titles(finder, inputs, ' and ')} are read as a pair of inputs")
    if label is not None:
        _describe_label(reading, finder, label, unused)


def _describe_style(reading: Reading, finder: ColumnFinder, style: Style) -> None:
    reading.format += f", {STYLE_NAMES[style]}"
    apparent = finder.apparent_style(finder.columns.inputs, finder.columns.label)
    if apparent != style and finder.options.convention.style == style:
        reading.add_note(
            f"these look like {STYLE_NAMES[apparent]}, but the training data had "
            f"{STYLE_NAMES[style]}, and they are read that way wherever they can be"
        )


def _describe_label(reading: Reading, finder: ColumnFinder, label: int, unused: list[int]) -> None:
    rivals = finder.rival_labels()
    choices = [
        finder.name(column) for column in sorted([label, *unused]) if finder.has_name(column)
    ]
    reading.label_choices = LabelChoices(
        choices, finder.name(label), list(map(finder.name, rivals))
    )
    if rivals:
        reading.add_warning(
            f"the label is taken from {_titles(finder, [label])}, but it could be "
            f"{_titles(finder, rivals, ' or ')}. Choose with --label-column"
        )


def _titles(finder: ColumnFinder, columns: Iterable[int], joint: str = ", ") -> str:
    titles = []
    for column in columns:
        heading = cell_at(finder.header, column)
        titles.append(quoted(heading) if heading else f"column {column + 1}")
    if len(titles) > _COLUMNS_LISTED:
        titles[_COLUMNS_LISTED:] = ["…"]
    return joint.join(titles)


def _check_asked_label(reading: Reading, finder: ColumnFinder) -> None:
    asked = finder.options.label_column
    if asked is None:
        return
    if finder.asked_label is None:
        raise InputError(
            f"{reading.file.path} has no column {quoted(asked)} for --label-column; "
            f"it has {counted(finder.width, 'column')}: {_titles(finder, range(finder.width))}"
        )
    if finder.columns.label != finder.asked_label:
        raise InputError(
            f"{reading.file.path}: --label-column names {quoted(asked)}, which holds an input"
        )
