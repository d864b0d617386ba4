"""Which rows of a table are its heading, and which columns hold the label and the inputs."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from engine.data import headings
from engine.data.delimited import Cells
from engine.data.examples import Example
from engine.data.reading import ReadOptions
from engine.errors import InputError
from engine.trees.styles import Style, guess_style, looks_labelled

Maker = Callable[[str | None, list[str]], Example]  # from a label, if any, and the inputs
SURE = 2  # the score of a cell that can only be an input
_MOST_COLUMNS = 200
_MOST_HEADING_ROWS = 20


@dataclass(frozen=True)
class Schema:
    """What one task's rows look like."""

    inputs: tuple[int, int]  # how many, at least and at most
    input_score: Callable[[str], float]  # 0 for no input, less than SURE for a bare word
    is_label: Callable[[str], bool] | None  # None if anything may be a label
    maker: Callable[[Style | None], Maker]  # the style is None where the task has its own notation


@dataclass(frozen=True)
class Columns:
    label: int | None
    inputs: tuple[int, ...]
    make: Maker
    style: Style | None = None

    def example(self, cells: Cells) -> Example:
        texts = [cell_at(cells, column) for column in self.inputs]
        if not all(texts):
            empty = self.inputs[texts.index("")]
            raise InputError(f"column {empty + 1} is empty, but an input belongs there")
        label = None if self.label is None else cell_at(cells, self.label)
        return self.make(label, texts)

    def can_read(self, cells: Cells) -> bool:
        try:
            self.example(cells)
        except InputError:
            return False
        return True


def cell_at(cells: Cells, column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _counts_up(cells: Cells) -> bool:
    numbers = [int(cell) for cell in cells[:8] if re.fullmatch(r"\d{1,9}", cell)]
    return len(numbers) > 2 and all(b == a + 1 for a, b in itertools.pairwise(numbers))


def _is_date(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d\s:./+-]+([AP]M|UTC|GMT)?", cell))


class ColumnFinder:
    """Works from a sample of rows: a file's first ones, then more from all through it.

    With `has_header`, the first row is known to name the columns.
    """

    def __init__(
        self, schema: Schema, sample: list[Cells], options: ReadOptions, has_header: bool = False
    ) -> None:
        self.schema = schema
        self.sample = sample
        self.options = options
        self.score = cache(schema.input_score)
        self.label_names = headings.LABELS_FORMAT_1 if options.format_1 else headings.LABELS
        widest = max(map(len, sample), default=0)
        self.width = max(schema.inputs[0], min(_MOST_COLUMNS, widest))

        header_row = 0 if has_header else self._find_header()
        self.header_is_known = header_row is not None
        if header_row is None:
            self.header = []
            self.body = sample[self._first_data_row() :]
        else:
            self.header = sample[header_row]
            self.body = sample[header_row + 1 :] or sample

        self.asked_label = self.column_named(options.label_column)
        self.usual_label = self._column_of_usual_heading()
        if schema.is_label:
            self.columns = self._columns_by_truth()
        else:
            self.columns = self._columns_by_looks()

        if header_row is None:
            self.heading_rows = self._count_heading_rows()
            if self.heading_rows and sum(map(bool, sample[self.heading_rows - 1])) > 1:
                self.header = sample[self.heading_rows - 1]
        else:
            self.heading_rows = header_row + 1

    def fit(self) -> float:
        """How well these columns explain the sample, for choosing between separators."""
        good = filter(self.columns.can_read, self.sample[self.heading_rows :])
        fit = sum(self.score(cells[column]) for cells in good for column in self.columns.inputs)
        if self.header_is_known:
            fit += 1
        if self.columns.label is not None:
            fit += 0.5
        if self.width > 1:
            fit += 0.25
        return fit

    def name(self, column: int) -> str:
        """As `--label-column` takes it."""
        return cell_at(self.header, column) or str(column + 1)

    def has_name(self, column: int) -> bool:
        """Not if another column has the same heading, or this one's number as its heading."""
        return self.column_named(self.name(column)) == column

    # The header

    def _first_data_row(self) -> int:
        for index, cells in enumerate(self.sample[:_MOST_HEADING_ROWS]):
            is_sure = SURE in map(self.score, cells)
            if len(cells) > 1 and (is_sure or self._has_common_cell(cells)):
                return index
        return 0

    def _has_common_cell(self, cells: Cells) -> bool:
        """A label such as `answer` comes again all down its column, and a heading does not."""
        if self.options.format_1:
            return False
        others = [row for row in self.sample if row != cells]
        for column, cell in enumerate(cells):
            if cell.lower() in ("", "a", "b"):  # which are formulas as well as headings
                continue
            repeats = sum(cell_at(row, column) == cell for row in others)
            if repeats >= max(2, len(others) / 20):
                return True
        return False

    def _find_header(self) -> int | None:
        """The last row above the data that has a familiar heading."""
        above = self.sample[: self._first_data_row() + 1]
        if not self.options.format_1 and len(above) == 1:
            above = self._titles_and_next_row()  # sentences, of which none is sure
        return max((i for i, cells in enumerate(above) if self._is_header(cells)), default=None)

    def _titles_and_next_row(self) -> list[Cells]:
        for index, cells in enumerate(self.sample[:_MOST_HEADING_ROWS]):
            if sum(map(bool, cells)) > 1:
                return self.sample[: index + 1]
        return self.sample[:1]

    def _is_header(self, cells: Cells) -> bool:
        if not self.options.format_1 and headings.is_numbered(cells):
            return True
        if self.schema.is_label and any(map(self.schema.is_label, cells)):
            return False
        if self._has_common_cell(cells):
            return False
        # `a` and `b` alone are likelier to be formulas than headings, and so is `a | b`.
        names = {
            headings.simplified(cell)
            for cell in cells
            if cell not in ("a", "b") and re.fullmatch(r"%?[\w ]+", cell)
        }
        if names.intersection(self.label_names):
            return True
        if SURE in map(self.score, cells):
            return False
        for wanted in (self.options.label_column, self.options.convention.label_column):
            if wanted and not wanted.isdigit() and self._heads_a_column(wanted, cells):
                return True
        if len(cells) > 1 and names.intersection(headings.NEITHER):
            return True
        required_inputs = headings.INPUTS[: self.schema.inputs[0]]
        return all(names.intersection(usual) for usual in required_inputs)

    def _heads_a_column(self, name: str, cells: Cells) -> bool:
        """A heading is in one row only, where a label such as `pos` would be in many."""
        rows_with_it = [row for row in self.sample if name.casefold() in map(str.casefold, row)]
        return rows_with_it == [cells]

    def _count_heading_rows(self) -> int:
        """Titles, then at most one row of names. Anything like data is read, or reported as bad."""
        for index, cells in enumerate(self.sample[:_MOST_HEADING_ROWS]):
            if self._is_like_data(cells, later=self.sample[index + 1 :]):
                return index
            if sum(map(bool, cells)) > 1:
                return index + 1
        return 0

    def _is_like_data(self, cells: Cells, later: list[Cells]) -> bool:
        label = self.columns.label
        inputs = self.columns.inputs
        texts = [cell_at(cells, column) for column in inputs]
        later_text = " ".join(cell_at(row, column) for row in later for column in inputs)
        words = set(re.findall(r"\w+", " ".join(texts)))
        is_familiar = any(texts) and words <= set(re.findall(r"\w+", later_text))
        if sum(map(bool, cells)) == 1:  # a title, unless it is a row that lost its other cells
            return is_familiar or texts[0].startswith(("(", "[")) or not later
        if any(self.score(text) == SURE for text in texts):
            return True
        if self._is_word_above_numbers(cells, later):
            return False
        if any(re.search(r"[^\w\s%.:'/-]", text) for text in texts):
            return True
        if label is None:
            return is_familiar or all(len(text) == 1 for text in texts) or not later
        own_label = cell_at(cells, label)
        if not re.search(r"[^\W\d]", own_label):  # a heading has letters
            return True
        if self.schema.is_label:
            return self.schema.is_label(own_label)
        return own_label in {cell_at(row, label) for row in later}

    def _is_word_above_numbers(self, cells: Cells, later: list[Cells]) -> bool:
        """Such as `Quality` above a label column of 0 and 1."""
        label = self.columns.label
        if self.options.format_1 or self.schema.is_label or label is None or len(later) < 5:
            return False
        are_numbers = all(re.fullmatch(r"-?\d+", cell_at(row, label)) for row in later)
        return are_numbers and cell_at(cells, label).isalpha()

    # What each column holds

    def _filled(self, column: int) -> Cells:
        return [cell for cells in self.body if (cell := cell_at(cells, column))]

    def _total_score(self, column: int) -> float:
        return sum(map(self.score, self._filled(column)))

    def holds_inputs(self, column: int) -> bool:
        sure = [cell for cell in self._filled(column) if self.score(cell) == SURE]
        return 4 * len(sure) >= len(self.body)

    def is_blank(self, column: int) -> bool:
        return not cell_at(self.header, column) and not self._filled(column)

    def holds_text(self, column: int) -> bool:
        """Several words, in most rows. A date with its time is not text."""
        phrases = [cell for cell in self._filled(column) if " " in cell and not _is_date(cell)]
        return 2 * len(phrases) > len(self.body)

    def _is_bookkeeping(self, column: int) -> bool:
        return headings.simplified(cell_at(self.header, column)) in headings.NEITHER

    # The label

    def column_named(self, name: str | None) -> int | None:
        """By its heading, or else by its number from 1."""
        if name is None:
            return None
        if name in self.header:
            return self.header.index(name)
        folded = [cell.casefold().lstrip("%") for cell in self.header]
        if name.strip().casefold() in folded:
            return folded.index(name.strip().casefold())
        if re.fullmatch(r"\d{1,3}", name) and 1 <= int(name) <= self.width:
            return int(name) - 1
        return None

    def _column_of_usual_heading(self) -> int | None:
        """The one that is headed as the training file's label was."""
        heading = self.options.convention.label_column
        if heading is None or (heading.isdigit() and heading not in self.header):
            return None
        column = self.column_named(heading)
        return None if column is None or self.holds_inputs(column) else column

    def _named_label(self) -> int | None:
        named = self.asked_label, self.usual_label, headings.find(self.header, self.label_names)
        return next((column for column in named if column is not None), None)

    def _label_candidates(self, inputs: Sequence[int]) -> list[int]:
        """Likeliest first."""
        named = self._named_label()
        if named is not None:
            return [named]
        candidates = self._columns_like_labels(inputs)
        usual_place = self.column_named(self.options.convention.label_column)
        if usual_place is not None and usual_place in candidates and not self.header:
            return [usual_place]
        return candidates

    def _columns_like_labels(self, inputs: Sequence[int]) -> list[int]:
        is_label = self.schema.is_label or bool
        candidates = []
        for column in range(self.width):
            cells = self._filled(column)
            if column in inputs or self._is_bookkeeping(column) or not cells or _counts_up(cells):
                continue
            if sum(map(is_label, cells)) >= 0.3 * len(self.body):
                candidates.append(column)
        return sorted(candidates, key=self._unlikeness_to_labels)

    def _unlikeness_to_labels(self, column: int) -> tuple[bool, bool, int]:
        """Labels repeat, where ids and notes do not; they vary; and they are few."""
        cells = self._filled(column)
        kinds = len(set(cells))
        never_repeats = kinds == len(cells)
        never_varies = kinds == 1
        return never_repeats, never_varies, kinds

    def rival_labels(self) -> list[int]:
        """Columns that could be the label as well as the one that was taken."""
        label = self.columns.label
        is_settled = self.asked_label is not None or self.schema.is_label is not None
        if label is None or is_settled or self.name(label) == self.options.convention.label_column:
            return []
        is_plain = headings.simplified(self.name(label)) in headings.PLAINLY_LABELS
        rivals = []
        for column in self._columns_like_labels([label, *self.columns.inputs]):
            never_repeats, never_varies, _ = self._unlikeness_to_labels(column)
            if headings.simplified(self.name(column)) in self.label_names:
                rivals.append(column)
            elif is_plain or (self.header and headings.is_identifier(cell_at(self.header, column))):
                continue
            elif not never_varies and not (never_repeats and self._is_wordy_or_many(column)):
                rivals.append(column)
        return rivals

    def _is_wordy_or_many(self, column: int) -> bool:
        """Scores may all differ, and so may the labels of a very short file; names always do."""
        cells = self._filled(column)
        are_scores = all(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in cells)
        return self.holds_text(column) or (len(cells) > 5 and not are_scores)

    # The inputs

    def _named_inputs(self, usual_names: Sequence[list[str]], label: int | None) -> list[int]:
        named = [headings.find(self.header, names) for names in usual_names]
        return [column for column in named if column is not None and column != label]

    def _input_candidates(self, label: int | None) -> list[tuple[int, ...]]:
        """Likeliest first: the most like inputs, and side by side."""
        fewest, most = self.schema.inputs
        named = self._named_inputs(headings.INPUTS[:most], label)
        if len(named) == most and all(map(self._total_score, named)):
            return [tuple(named)]
        others = [column for column in range(self.width) if column != label]
        ranked = sorted(others, key=self._total_score, reverse=True)
        count = min(most, max(fewest, sum(map(self.holds_inputs, ranked))))
        choices = itertools.combinations(sorted(ranked[:4]), count)
        return sorted(choices, key=self._merit_as_inputs, reverse=True)

    def _merit_as_inputs(self, columns: tuple[int, ...]) -> float:
        merit = sum(map(self._total_score, columns))
        if columns[-1] - columns[0] > 1:
            merit -= 0.3 * len(self.body)
        return merit

    def _may_be_two_sentences(self) -> bool:
        if self.options.format_1 or self.options.sides == 1:
            return False
        return not any(map(self.holds_inputs, range(self.width)))

    def _with_second_sentence(self, first: int, label: int | None) -> tuple[int, ...]:
        """Two columns of text are a pair. Of three or more, no two can be picked."""
        if headings.find(self.header, headings.LONE_TEXTS) is not None:
            return (first,)
        texts = [
            column
            for column in range(self.width)
            if column != label and self.holds_text(column) and not self._is_bookkeeping(column)
            if "label" not in cell_at(self.header, column).lower()  # the answer, in words
        ]
        return tuple(texts) if len(texts) == 2 and first in texts else (first,)

    def _in_usual_order(self, inputs: tuple[int, ...]) -> tuple[int, ...]:
        """A is the column that is headed as the training file's A was, wherever it stands."""
        usual = [headings.simplified(name) for name in self.options.convention.input_columns]
        found = [headings.simplified(cell_at(self.header, column)) for column in inputs]
        if found != usual and found[::-1] == usual:
            return inputs[::-1]
        return inputs

    # Both together

    def _columns_by_truth(self) -> Columns:
        """Where the truth can be computed, the right columns are those whose labels are true."""
        make = self.schema.maker(None)
        labels = self._label_candidates(())[:3] if self.width > self.schema.inputs[0] else []
        choices = [
            Columns(label, inputs, make)
            for label in labels
            for inputs in self._input_candidates(label)
        ]
        if not choices:
            return Columns(None, self._input_candidates(None)[0], make)
        return max(choices, key=lambda columns: sum(map(columns.can_read, self.body[:20])))

    def _columns_by_looks(self) -> Columns:
        """For a person's own trees, where any label may be the right one."""
        named_label = None if self.options.format_1 else self._named_label()
        if self.width == 1 or (named_label is not None and self.holds_inputs(named_label)):
            named_label = None  # a heading such as `result` above the trees themselves
        inputs = self._input_candidates(named_label)[0]
        named_pair = self._named_inputs(headings.SENTENCES, named_label)
        if self._may_be_two_sentences() and len(named_pair) == 2:
            inputs = tuple(named_pair)
        candidates = [column for column in self._label_candidates(inputs) if column not in inputs]
        label = candidates[0] if candidates else None
        if self._may_be_two_sentences() and len(inputs) == 1:
            inputs = self._with_second_sentence(inputs[0], label)
        inputs = self._in_usual_order(inputs)
        if label is not None and self._only_names_labelled_trees(label, inputs[0]):
            label = None
        style = self._style(inputs, label)
        return Columns(label, inputs, self.schema.maker(style), style)

    def _trees_look_labelled(self, column: int) -> bool:
        trees = [cell for cell in self._filled(column) if self.score(cell) == SURE]
        return 2 * sum(map(looks_labelled, trees)) > len(trees)

    def _only_names_labelled_trees(self, column: int, trees: int) -> bool:
        if self._named_label() is not None:
            return False
        cells = self._filled(column)
        return len(set(cells)) == len(cells) > 4 and self._trees_look_labelled(trees)

    def apparent_style(self, inputs: Sequence[int], label: int | None) -> Style:
        texts = [cell for column in inputs for cell in self._filled(column)]
        return guess_style(texts, [] if label is None else self._filled(label))

    def _style(self, inputs: Sequence[int], label: int | None) -> Style:
        if self.options.format_1:
            return "labelled" if self._trees_look_labelled(inputs[0]) else "plain"
        apparent = self.apparent_style(inputs, label)
        usual = self.options.convention.style
        if usual is None and self.options.form.categories:
            usual = "labelled"  # as (Module (Assign x 1)) is, although its heads are no tags
        if usual is None or apparent == "sentences" or label is None:
            return apparent  # there is nothing to follow, or no other way to read it
        return usual
