"""Which columns of a table hold the label and the inputs."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from engine.data import headings
from engine.data.delimited import Cells
from engine.data.reading import ReadOptions
from engine.data.schema import Columns, Schema
from engine.data.table_sample import TableSample
from engine.trees.styles import Style


class _Variety(NamedTuple):
    """Of a column's cells. Sorted by this, the column that is most like labels comes first."""

    never_repeats: bool  # as with ids and notes
    never_varies: bool
    different_values: int


def _variety(cells: Cells) -> _Variety:
    different = len(set(cells))
    return _Variety(different == len(cells), different == 1, different)


def _are_row_numbers(cells: Cells, format_1: bool) -> bool:
    """They count up. So do labels that take turns from 0 to 9, but those then come again."""
    numbers = [int(cell) for cell in cells[:8] if re.fullmatch(r"\d{1,9}", cell)]
    count_up = len(numbers) > 2 and all(b == a + 1 for a, b in itertools.pairwise(numbers))
    mostly_differ = 2 * len(set(cells)) > len(cells)
    return count_up and (mostly_differ or format_1)


class ColumnFinder:
    """Goes by the columns' headings where they are familiar, and otherwise by their cells."""

    def __init__(self, schema: Schema, table: TableSample, options: ReadOptions) -> None:
        self.schema = schema
        self.table = table
        self.options = options

    def find(self) -> Columns:
        if self.schema.is_label:
            return self._find_by_truth()
        return self._find_by_looks()

    def _find_by_truth(self) -> Columns:
        """Where the truth can be computed, the right columns are those whose labels are true."""
        make = self.schema.maker(None)
        has_room_for_label = self.table.width > self.schema.fewest_inputs
        labels = self._label_candidates(inputs=())[:3] if has_room_for_label else []
        choices = [
            Columns(label, inputs, make)
            for label in labels
            for inputs in self._input_candidates(label)
        ]
        if not choices:
            return Columns(None, self._input_candidates(None)[0], make)

        def rows_read(columns: Columns) -> int:
            return sum(map(columns.can_read, self.table.body[:20]))

        return max(choices, key=rows_read)

    def _find_by_looks(self) -> Columns:
        """For a person's own trees, where any label may be the right one."""
        table = self.table
        named_label = None if self.options.format_1 else self._named_label()
        if table.width == 1 or (named_label is not None and table.holds_inputs(named_label)):
            named_label = None  # a heading such as `result` above the trees themselves

        inputs = self._input_candidates(named_label)[0]
        named_pair = self._named_inputs(headings.SENTENCES, named_label)
        if self._may_be_two_sentences() and len(named_pair) == 2:
            inputs = named_pair

        candidates = [column for column in self._label_candidates(inputs) if column not in inputs]
        label = candidates[0] if candidates else None

        if self._may_be_two_sentences() and len(inputs) == 1:
            inputs = self._with_second_sentence(inputs[0], label)
        inputs = self._in_training_order(inputs)
        if label is not None and self._holds_ids_of_labelled_trees(label, trees=inputs[0]):
            label = None

        style = self._style(inputs, label)
        return Columns(label, inputs, self.schema.maker(style), style)

    def _style(self, inputs: Sequence[int], label: int | None) -> Style:
        if self.options.format_1:
            return "labelled" if self.table.holds_labelled_trees(inputs[0]) else "plain"
        apparent = self.table.apparent_style(inputs, label)
        in_training = self.options.convention.style
        if in_training is None and self.options.form.categories:
            in_training = "labelled"  # as (Module (Assign x 1)) is, although its heads are no tags
        if in_training is None or apparent == "sentences" or label is None:
            return apparent  # there is nothing to follow, or no other way to read it
        return in_training

    # The label

    def _named_label(self) -> int | None:
        """The column that the person named, or the training file did, or a familiar heading."""
        named = (
            self.table.column_named(self.options.label_column),
            self._headed_as_in_training(),
            headings.find(self.table.header, headings.labels(self.options.format_1)),
        )
        return next((column for column in named if column is not None), None)

    def _headed_as_in_training(self) -> int | None:
        heading = self.options.convention.label_column
        if heading is None or (heading.isdigit() and heading not in self.table.header):
            return None
        column = self.table.column_named(heading)
        if column is None or self.table.holds_inputs(column):
            return None
        return column

    def _label_candidates(self, inputs: Sequence[int]) -> list[int]:
        """Likeliest first."""
        named = self._named_label()
        if named is not None:
            return [named]
        candidates = self._columns_like_labels(inputs)
        in_training = self.table.column_named(self.options.convention.label_column)
        if in_training is not None and in_training in candidates and not self.table.header:
            return [in_training]
        return candidates

    def _columns_like_labels(self, taken: Sequence[int]) -> list[int]:
        """Likeliest first."""
        is_label = self.schema.is_label or bool
        candidates = []
        for column in range(self.table.width):
            cells = self.table.filled(column)
            if column in taken or not cells:
                continue
            if self.table.is_bookkeeping(column) or _are_row_numbers(cells, self.options.format_1):
                continue
            if sum(map(is_label, cells)) >= 0.3 * len(self.table.body):
                candidates.append(column)
        return sorted(candidates, key=lambda column: _variety(self.table.filled(column)))

    def _holds_ids_of_labelled_trees(self, column: int, trees: int) -> bool:
        """Beside trees that have their own labels, cells that all differ only name the rows."""
        if self._named_label() is not None:
            return False
        cells = self.table.filled(column)
        all_differ = len(cells) > 4 and _variety(cells).never_repeats
        return all_differ and self.table.holds_labelled_trees(trees)

    def rival_labels(self, label: int, inputs: Sequence[int]) -> list[int]:
        """Columns that could be a person's own label as well as the one that was taken."""
        table = self.table
        was_asked_for = self.options.label_column is not None
        if was_asked_for or table.name(label) == self.options.convention.label_column:
            return []
        is_beyond_doubt = headings.simplified(table.name(label)) in headings.PLAINLY_LABELS
        label_headings = headings.labels(self.options.format_1)
        rivals = []
        for column in self._columns_like_labels([label, *inputs]):
            is_headed_as_label = headings.simplified(table.name(column)) in label_headings
            if is_headed_as_label or (not is_beyond_doubt and self._could_hold_labels(column)):
                rivals.append(column)
        return rivals

    def _could_hold_labels(self, column: int) -> bool:
        if self.table.header and headings.is_identifier(self.table.heading(column)):
            return False
        cells = self.table.filled(column)
        variety = _variety(cells)
        if variety.never_varies:
            return False
        if not variety.never_repeats:
            return True
        # Scores may all differ, and so may the labels of a very short file.
        are_scores = all(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in cells)
        return (are_scores or len(cells) <= 5) and not self.table.holds_text(column)

    # The inputs

    def _named_inputs(self, usual_names: Sequence[list[str]], label: int | None) -> tuple[int, ...]:
        named = [headings.find(self.table.header, names) for names in usual_names]
        return tuple(column for column in named if column is not None and column != label)

    def _input_candidates(self, label: int | None) -> list[tuple[int, ...]]:
        """Likeliest first: the most like inputs, and side by side."""
        table = self.table
        fewest, most = self.schema.fewest_inputs, self.schema.most_inputs
        named = self._named_inputs(headings.INPUTS[:most], label)
        if len(named) == most and all(map(table.total_score, named)):
            return [named]
        others = [column for column in range(table.width) if column != label]
        ranked = sorted(others, key=table.total_score, reverse=True)
        with_inputs = sum(map(table.holds_inputs, others))
        count = min(most, max(fewest, with_inputs))
        choices = itertools.combinations(sorted(ranked[:4]), count)
        return sorted(choices, key=self._score_as_inputs, reverse=True)

    def _score_as_inputs(self, columns: tuple[int, ...]) -> float:
        score = sum(map(self.table.total_score, columns))
        are_apart = columns[-1] - columns[0] > 1
        if are_apart:
            score -= 0.3 * len(self.table.body)
        return score

    def _may_be_two_sentences(self) -> bool:
        if self.options.format_1 or self.options.sides == 1:
            return False
        return not any(map(self.table.holds_inputs, range(self.table.width)))

    def _with_second_sentence(self, first: int, label: int | None) -> tuple[int, ...]:
        """Two columns of text are a pair. Of three or more, no two can be picked."""
        table = self.table
        if headings.find(table.header, headings.LONE_TEXTS) is not None:
            return (first,)
        texts = [
            column
            for column in range(table.width)
            if column != label and table.holds_text(column) and not table.is_bookkeeping(column)
            if "label" not in table.heading(column).lower()  # the answer, in words
        ]
        return tuple(texts) if len(texts) == 2 and first in texts else (first,)

    def _in_training_order(self, inputs: tuple[int, ...]) -> tuple[int, ...]:
        """A is the column that is headed as the training file's A was, wherever it stands."""
        in_training = [headings.simplified(name) for name in self.options.convention.input_columns]
        found = [headings.simplified(self.table.heading(column)) for column in inputs]
        if found != in_training and found[::-1] == in_training:
            return inputs[::-1]
        return inputs
