"""A table's layout in words, with a note or a warning wherever the choice is in doubt."""

from collections.abc import Iterable

from engine.data import headings
from engine.data.columns import ColumnFinder
from engine.data.layout import Layout
from engine.data.reading import Convention, LabelChoices, Reading, ReadOptions
from engine.data.schema import Schema
from engine.data.table_sample import TableSample
from engine.errors import InputError, counted, quoted
from engine.trees.styles import STYLE_NAMES, Style

_COLUMNS_LISTED = 12


def describe_layout(reading: Reading, layout: Layout, schema: Schema, options: ReadOptions) -> None:
    """Fill in all that `reading` says about the columns."""
    if options.label_column is not None:
        _check_asked_label(reading, layout, options.label_column)
    table, label, inputs = layout.table, layout.columns.label, layout.columns.inputs
    others = [column for column in range(table.width) if column not in (label, *inputs)]
    unused = [column for column in others if not table.is_blank(column)]
    _describe_columns(reading, layout, unused)

    style = layout.columns.style
    if style is None:  # the task has a notation of its own, and can check each label
        return
    _describe_trees(reading, layout, style, options.convention)
    if label is not None:
        rivals = ColumnFinder(schema, table, options).rival_labels(label, inputs)
        _describe_label(reading, table, label, unused, rivals)


def _check_asked_label(reading: Reading, layout: Layout, asked: str) -> None:
    table = layout.table
    if layout.asked_label is None:
        raise InputError(
            f"{reading.file.path} has no column {quoted(asked)} for --label-column; "
            f"it has {counted(table.width, 'column')}: {_titles(table, range(table.width))}"
        )
    if layout.columns.label != layout.asked_label:
        raise InputError(
            f"{reading.file.path}: --label-column names {quoted(asked)}, which holds an input"
        )


def _describe_columns(reading: Reading, layout: Layout, unused: list[int]) -> None:
    table, label, inputs = layout.table, layout.columns.label, layout.columns.inputs
    parts = ["no label column" if label is None else f"label in {_titles(table, [label])}"]
    parts.append(f"input in {_titles(table, inputs, ' and ')}")
    if unused:
        parts.append(f"not used: {_titles(table, unused)}")
    reading.columns = "; ".join(parts)
    reading.has_label_column = label is not None
    reading.all_columns = _titles(table, range(table.width))

    headed_as_label = headings.find(table.header, headings.PLAINLY_LABELS)
    if headed_as_label is not None and headed_as_label in inputs:
        title = _titles(table, [headed_as_label])
        reading.add_warning(f"{title} is read as an input, not as the label")
    if unused_text := list(filter(table.holds_text, unused)):
        reading.add_note(f"the text in {_titles(table, unused_text)} is not used")
        if not any(table.holds_text(column) or table.holds_inputs(column) for column in inputs):
            reading.add_warning("each input is a single word; the file may be for another task")


def _describe_trees(reading: Reading, layout: Layout, style: Style, training: Convention) -> None:
    table, label, inputs = layout.table, layout.columns.label, layout.columns.inputs
    reading.format += f", {STYLE_NAMES[style]}"
    apparent = table.apparent_style(inputs, label)
    if apparent != style and training.style == style:
        reading.add_note(
            f"these look like {STYLE_NAMES[apparent]}, but the training data had "
            f"{STYLE_NAMES[style]}, and they are read that way wherever they can be"
        )

    pair = [table.name(column) for column in inputs] if table.header and len(inputs) == 2 else []
    label_name = None if label is None else table.name(label)
    reading.convention = Convention(style, label_name, tuple(pair))
    is_headed_as_pair = headings.find(pair, headings.SENTENCES[1]) is not None
    if style == "sentences" and pair and not is_headed_as_pair:
        reading.add_note(f"{_titles(table, inputs, ' and ')} are read as a pair of inputs")


def _describe_label(
    reading: Reading, table: TableSample, label: int, unused: list[int], rivals: list[int]
) -> None:
    choices = filter(table.has_own_name, sorted([label, *unused]))
    reading.label_choices = LabelChoices(
        columns=[table.name(column) for column in choices],
        taken=table.name(label),
        rivals=[table.name(column) for column in rivals],
    )
    if rivals:
        reading.add_warning(
            f"the label is taken from {_titles(table, [label])}, but it could be "
            f"{_titles(table, rivals, ' or ')}. Choose with --label-column"
        )


def _titles(table: TableSample, columns: Iterable[int], separator: str = ", ") -> str:
    titles = []
    for column in columns:
        heading = table.heading(column)
        titles.append(quoted(heading) if heading else f"column {column + 1}")
    if len(titles) > _COLUMNS_LISTED:
        titles[_COLUMNS_LISTED:] = ["…"]
    return separator.join(titles)
