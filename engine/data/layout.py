"""Which columns hold the inputs and the label. Where the rule leaves two choices, reading stops."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from engine.data import headings
from engine.data.columns import Column, Kind, MakeExample, Schema, headed, named, sample, titles
from engine.data.delimited import Row
from engine.data.examples import Example
from engine.data.labels import meaning
from engine.data.reading import ReadOptions, UnclearColumns
from engine.errors import InputError, counted, option, quoted


def user_labels_advice() -> str:
    return f"For labels of your own, train with {option('task', 'trees')}"


class Layout(NamedTuple):
    label: Column | None
    inputs: list[Column]

    def example(self, row: Row, make: MakeExample) -> Example:
        for column in self.inputs:
            if not row.cell(column.index):
                raise InputError(
                    f"column {column.index + 1} is empty or a list, but an input belongs there"
                )
        label = None if self.label is None else row.cell(self.label.index)
        return make(label, [row.cell(column.index) for column in self.inputs])

    def count_readable(self, rows: list[Row], make: MakeExample) -> int:
        count = 0
        for row in rows:
            with suppress(InputError):
                count += bool(self.example(row, make))
        return count


def find_layout(
    columns: list[Column], body: list[Row], schema: Schema, options: ReadOptions
) -> Layout:
    label = _named_label(columns, schema, options)
    if schema.has_outputs:
        return _input_and_output(label, columns, schema, options)
    others = [column for column in columns if column is not label]
    if schema.make:
        return _layout_by_truth(label, others, body, schema)

    named_inputs = _named_inputs(others, schema, options)
    if options.convention.is_old and options.sides and (options.sides == 1 or not named_inputs):
        named_inputs = _old_inputs(others, schema, options.sides)
    inputs = named_inputs or _likeliest_inputs(others, schema)
    if label is None:
        rest = [column for column in others if column not in inputs]
        splitting = named(columns, options.hold_out[0]) if options.hold_out else None
        label = _only_label([c for c in _may_be_labels(rest, body) if c is not splitting], options)
    if not named_inputs:
        least_varied = min(inputs, key=lambda column: (column.variety, len("".join(column.cells))))
        is_like_labels = least_varied.kind < Kind.TREE and _is_like_labels(least_varied)
        if label is None and len(inputs) > 1 and is_like_labels:  # such as "very good"
            label = least_varied
            inputs.remove(label)
        inputs = _only_inputs(inputs, schema, options)
    return Layout(label, inputs)


def _input_and_output(
    output: Column | None, columns: list[Column], schema: Schema, options: ReadOptions
) -> Layout:
    """Go by the headings. Failing those, the input is the first of two columns of words."""
    if options.label_column is None:
        named_so = headed(columns, [options.convention.label_column, *headings.OUTPUTS])
        output = next(iter(named_so), output)
    others = [column for column in columns if column is not output]
    inputs = headed(others, [*options.convention.input_columns, *headings.INPUTS])[:1]
    rest = [column for column in others if column not in inputs and column.cells]
    wanted = (output is None) + (not inputs)
    if len(rest) > wanted > 0:
        rest = [column for column in _usable(rest, schema) if not column.holds_row_numbers]
    if len(rest) > wanted > 0:
        rest = [column for column in rest if column.kind >= Kind.SENTENCE] or rest
    if wanted and len(rest) != wanted:
        raise InputError(
            f"it needs a column of inputs and one of outputs, and has {titles(columns)}. "
            "Give two of them the headings 'input' and 'output'"
        )
    return Layout(output or rest[-1], inputs or rest[:1])


def _named_label(columns: list[Column], schema: Schema, options: ReadOptions) -> Column | None:
    """Find the column that the person named, or the training file did, or a plain heading."""
    if options.label_column is not None:
        column = named(columns, options.label_column)
        if column is None:
            raise InputError(
                f"there is no column {quoted(options.label_column)} "
                f"for {option('label_column')}; it has {counted(len(columns), 'column')}: "
                f"{titles(columns)}"
            )
        if column.kind == Kind.TREE or len(columns) <= min(schema.sides):
            raise InputError(
                f"{option('label_column')} names {titles([column])}, which holds an input"
            )
        return column
    if len(columns) <= min(schema.sides):
        return None
    usable = [column for column in columns if column.kind < Kind.TREE]
    as_in_training = headed(usable, [options.convention.label_column])[:1]
    return _at_most_one(as_in_training or headed(usable, headings.LABELS))


def _may_be_labels(columns: list[Column], body: list[Row]) -> list[Column]:
    return [
        column
        for column in columns
        if column.kind < Kind.TREE
        and 4 * len(column.cells) >= len(body) > 0
        and not headed([column], headings.FOLDS)
        and (3 * column.variety <= len(column.cells) or not headings.is_id(column.heading))
    ]


def _is_like_labels(column: Column) -> bool:
    """In a very short file they need not repeat, and a test file may have only one."""
    is_too_short = len(column.cells) <= 5 and not column.holds_row_numbers
    return column.holds_classes_or_scores or column.variety == 1 or is_too_short


def _only_label(columns: list[Column], options: ReadOptions) -> Column | None:
    known = set(map(meaning, options.labels))
    return _at_most_one(
        [c for c in columns if not c.heading and c.name == options.convention.label_column]
        or [column for column in columns if set(map(meaning, set(column.cells))) <= known]
        or [column for column in columns if column.holds_classes_or_scores]
        or list(filter(_is_like_labels, columns))
    )


def _at_most_one(labels: list[Column]) -> Column | None:
    if len(labels) > 1:
        choices = titles(labels, " or ")
        message = f"the label could be in {choices}. Choose with {option('label_column')}"
        names = [c.name if named(labels, c.name) is c else str(c.index + 1) for c in labels]
        raise UnclearColumns(message, names)
    return labels[0] if labels else None


def _named_inputs(columns: list[Column], schema: Schema, options: ReadOptions) -> list[Column]:
    """Find those that are headed as in the training file, or as inputs usually are."""
    first = headed(columns, headings.FIRST_OF_PAIR)[:1]
    second = headed(columns, headings.SECOND_OF_PAIR)[:1]
    as_in_training = headed(columns, options.convention.input_columns)
    lone = headed(columns, headings.LONE_INPUTS)
    choices = (
        as_in_training if len(as_in_training) == len(options.convention.input_columns) else [],
        first + second if first and second else [],
        lone if len(lone) == 1 else [column for column in lone if column.kind == Kind.TREE][:1],
    )
    # A parse is used rather than the sentence beside it, and anything rather than numbers.
    best_kind = max(column.kind for column in columns)
    needed = best_kind if best_kind == Kind.TREE else min(best_kind, Kind.WORD)
    for choice in choices:
        if len(choice) in schema.sides and any(column.kind >= needed for column in choice):
            return choice
    return []


def _old_inputs(columns: list[Column], schema: Schema, sides: int) -> list[Column]:
    """A run of format 1 or 2 took the first columns that had the most trees, or else phrases."""
    weights = {Kind.TREE: 4, Kind.SENTENCE: 1}

    def weight(column: Column) -> int:
        return sum(weights.get(schema.kind(cell), 0) for cell in sample(column.cells))

    heaviest = sorted(columns, key=weight, reverse=True)[:sides]
    return [column for column in columns if column in heaviest]


def _usable(columns: list[Column], schema: Schema) -> list[Column]:
    """Leave out those whose headings say that they are no inputs, if there are others as good."""
    usable = [
        column
        for column in columns
        if not (headings.is_id(column.heading) or "label" in column.heading.lower())
        and not headed([column], [*headings.REMARKS, *headings.FOLDS])
    ]
    best_kind = max(column.kind for column in columns)
    are_as_good = schema.make or any(column.kind == best_kind for column in usable)
    return usable if len(usable) >= min(schema.sides) and are_as_good else columns


def _likeliest_inputs(columns: list[Column], schema: Schema) -> list[Column]:
    """Find those that hold trees or, failing that, sentences or else words."""
    usable = _usable(columns, schema)
    kinds = sorted((column.kind for column in usable), reverse=True)
    return [column for column in usable if column.kind >= kinds[min(schema.sides) - 1]]


def _only_inputs(inputs: list[Column], schema: Schema, options: ReadOptions) -> list[Column]:
    varieties = [column.variety for column in inputs]
    # Beside sentences, a few phrases that come again and again may be names or topics.
    is_lopsided = inputs[0].kind < Kind.TREE and 5 * min(varieties) < max(varieties)
    may_be_alone = len(inputs) > 1 and bool(headed(inputs, [*headings.LONE_INPUTS, "comment"]))
    is_doubtful_pair = (is_lopsided or may_be_alone) and not options.sides
    if len(inputs) > (options.sides or max(schema.sides)) or is_doubtful_pair:
        raise _unclear_inputs(inputs)
    return inputs


def _unclear_inputs(columns: Iterable[Column]) -> UnclearColumns:
    return UnclearColumns(
        f"the input could be in {titles(columns, ' or ')}. "
        "Give its column the heading 'text', or a pair the headings 'A' and 'B'"
    )


def _layout_by_truth(
    label: Column | None, others: list[Column], body: list[Row], schema: Schema
) -> Layout:
    """Where labels can be computed, the right columns are those under which they are true."""
    is_label, make, (sides,) = schema.is_label, schema.make, schema.sides
    assert is_label and make
    labels = [label]
    if label is None and sum(bool(column.cells) for column in others) > sides:
        likely = [
            column
            for column in _may_be_labels(others, body)
            if 4 * sum(map(is_label, sample(column.cells))) >= len(sample(column.cells))
        ]
        labels = list(likely[:4])
        if all(column.holds_row_numbers for column in likely):
            labels.append(None)

    def fit(layout: Layout) -> tuple[int, int]:
        rows_read = layout.count_readable(sample(body, 20), make)
        return rows_read, sum(column.kind for column in layout.inputs)

    fits = []
    for each in labels:
        rest = [column for column in others if column is not each]
        inputs = _named_inputs(rest, schema, ReadOptions()) or _usable(rest, schema)
        likeliest = sorted(inputs, key=lambda column: column.kind, reverse=True)[:4]
        for chosen in itertools.combinations([c for c in inputs if c in likeliest], sides):
            layout = Layout(each, list(chosen))
            fits.append((fit(layout), layout))
    best_fit, best = max(fits, key=lambda pair: pair[0])
    if not best_fit[0]:
        return best  # its bad rows will say what is wrong

    cells = [cell for column in best.inputs for cell in sample(column.cells)]
    are_words = Kind.TREE not in map(schema.kind, cells) and any(len(cell) > 1 for cell in cells)
    if best.label is None and are_words:  # which would pass for variables
        raise InputError(f"its columns hold only lone words. {user_labels_advice()}")
    ties = [layout for each, layout in fits if each == best_fit and layout.label is best.label]
    if len(ties) > 1:
        raise _unclear_inputs(dict.fromkeys(column for tie in ties for column in tie.inputs))
    return best
