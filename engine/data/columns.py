"""Which rows of a table are its heading, and which columns hold the label and the inputs."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from engine.data.examples import Example
from engine.errors import InputError

Cells = list[str]
Maker = Callable[[str | None, list[str]], Example]  # from a label, if any, and the inputs
SURE = 2
_LABEL_NAMES = (
    "label goldlabel relation entailmentjudgment value class target answer result sentiment "
    "category polarity"
).split()
_INPUT_NAMES = (
    "sentence1binaryparse a left premise first formulaa formula1 sentencea tree expression".split(),
    "sentence2binaryparse b right hypothesis conclusion second formulab formula2 sentenceb".split(),
)
_OTHER_NAMES = "id pairid no index row fold split depth size length note notes comment".split()
_MOST_COLUMNS = 200
_MOST_HEADING_ROWS = 20


@dataclass(frozen=True)
class Table:
    """What one task's rows look like."""

    inputs: tuple[int, int]  # how many, at least and at most
    input_score: Callable[[str], float]  # 0 for no input, less than SURE for a bare word
    is_label: Callable[[str], bool] | None  # None if anything may be a label
    example: Maker
    # For inputs that may carry labels inside them: how to tell, and how to read a file of them.
    holds_labels: Callable[[str], bool] = lambda cell: False
    labelled_example: Maker | None = None


@dataclass(frozen=True)
class Columns:
    label: int | None
    inputs: tuple[int, ...]
    make: Maker

    def example(self, cells: Cells) -> Example:
        texts = [_cell(cells, column) for column in self.inputs]
        if not all(texts):
            empty = self.inputs[texts.index("")] + 1
            raise InputError(f"column {empty} is empty, but an input belongs there")
        return self.make(None if self.label is None else _cell(cells, self.label), texts)

    def reads(self, cells: Cells) -> bool:
        try:
            self.example(cells)
        except InputError:
            return False
        return True


def _cell(cells: Cells, column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _plain(cells: Cells) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]


def _named(cells: Cells, names: Sequence[str]) -> int | None:
    plain = _plain(cells)
    return next((plain.index(name) for name in names if name in plain), None)


def _counts_up(cells: Cells) -> bool:
    numbers = [int(cell) for cell in cells[:8] if re.fullmatch(r"\d{1,9}", cell)]
    return len(numbers) > 2 and all(b == a + 1 for a, b in itertools.pairwise(numbers))


class Survey:
    """Of some rows: a file's first ones, then more from all through it."""

    def __init__(self, table: Table, sample: list[Cells]) -> None:
        self.table, self.sample, self.score = table, sample, cache(table.input_score)
        self.width = max(table.inputs[0], min(_MOST_COLUMNS, max(map(len, sample), default=0)))
        named = (i for i in range(self._first_sure_row() + 1) if self._is_known_header(i))
        known = max(named, default=None)
        self.header = [] if known is None else sample[known]
        self.body = sample[self._first_sure_row() if known is None else known + 1 :] or sample
        self.columns = self._find_columns()
        self.heading = self._count_heading() if known is None else known + 1
        self.heading_is_guessed = known is None and self.heading > 0
        good = [cells for cells in sample[self.heading :] if self.columns.reads(cells)]
        # How well this separator explains the file.
        self.fit = sum(self.score(cells[c]) for cells in good for c in self.columns.inputs)
        self.fit += (
            (self.columns.label is not None) / 2 + (known is not None) + (self.width > 1) / 4
        )

    def _first_sure_row(self) -> int:
        opening = enumerate(self.sample[:_MOST_HEADING_ROWS])
        return next((i for i, row in opening if len(row) > 1 and SURE in map(self.score, row)), 0)

    def _is_known_header(self, index: int) -> bool:
        cells = self.sample[index] if index < len(self.sample) else []
        if any(self.table.is_label and self.table.is_label(cell) for cell in cells):
            return False
        # `a` and `b` alone are likelier to be formulas than headings, and so is `a | b`.
        words = _plain([c for c in cells if c not in ("a", "b") and re.fullmatch(r"%?[\w ]+", c)])
        inputs = [any(word in names for word in words) for names in _INPUT_NAMES]
        if any(word in _LABEL_NAMES for word in words):
            return True
        others = any(word in _OTHER_NAMES for word in words) and len(cells) > 1
        return (others or all(inputs[: self.table.inputs[0]])) and SURE not in map(
            self.score, cells
        )

    def _filled(self, column: int) -> Cells:
        return [cell for cells in self.body if (cell := _cell(cells, column))]

    def _total(self, column: int) -> float:
        return sum(map(self.score, self._filled(column)))

    def _label_candidates(self, taken: Sequence[int]) -> list[int]:
        """Likeliest first: labels repeat, where ids and notes do not."""
        if (named := _named(self.header, _LABEL_NAMES)) is not None:
            return [named]
        is_label, headings = self.table.is_label or bool, _plain(self.header)
        found = {
            column: cells
            for column in range(self.width)
            if column not in taken and _cell(headings, column) not in _OTHER_NAMES
            if sum(map(is_label, cells := self._filled(column))) >= 0.3 * len(self.body)
            if cells and not _counts_up(cells)
        }
        kinds = {column: len(set(cells)) for column, cells in found.items()}
        return sorted(found, key=lambda c: (kinds[c] == len(found[c]), kinds[c] == 1, kinds[c]))

    def _input_candidates(self, label: int | None) -> list[tuple[int, ...]]:
        """Likeliest first: the most like inputs, and side by side."""
        fewest, most = self.table.inputs
        named = [_named(self.header, names) for names in _INPUT_NAMES[:most]]
        found = tuple(c for c in named if c is not None and c != label and self._total(c))
        if len(found) == most:
            return [found]
        ranked = sorted((c for c in range(self.width) if c != label), key=lambda c: -self._total(c))
        sure = [
            c
            for c in ranked
            if 4 * list(map(self.score, self._filled(c))).count(SURE) >= len(self.body)
        ]
        choices = itertools.combinations(sorted(ranked[:4]), min(most, max(fewest, len(sure))))
        apart = 0.3 * len(self.body)
        return sorted(
            choices, key=lambda cs: apart * (cs[-1] - cs[0] > 1) - sum(map(self._total, cs))
        )

    def _find_columns(self) -> Columns:
        table = self.table
        if table.is_label:  # the truth can be computed, so a label tells which columns are meant
            labels = self._label_candidates(())[:3] if self.width > table.inputs[0] else []
            options = [
                Columns(c, i, table.example) for c in labels for i in self._input_candidates(c)
            ]
            if len(options) > 1:
                return max(options, key=lambda columns: sum(map(columns.reads, self.body[:20])))
            return (
                options[0]
                if options
                else Columns(None, self._input_candidates(None)[0], table.example)
            )
        inputs = self._input_candidates(None)[0]
        trees = [cell for cell in self._filled(inputs[0]) if self.score(cell) == SURE]
        labelled = (
            table.labelled_example if 2 * sum(map(table.holds_labels, trees)) > len(trees) else None
        )
        label = next((c for c in self._label_candidates(inputs) if c not in inputs), None)
        if labelled and label is not None and _named(self.header, _LABEL_NAMES) is None:
            cells = self._filled(label)
            label = None if len(set(cells)) == len(cells) > 4 else label  # names, not labels
        return Columns(label, inputs, labelled or table.example)

    def _count_heading(self) -> int:
        """Titles, then at most one row of names. Anything like data is read, or reported as bad."""
        for index, cells in enumerate(self.sample[:_MOST_HEADING_ROWS]):
            if self._is_like_data(cells, self.sample[index + 1 :]):
                return index
            if sum(map(bool, cells)) > 1:
                return index + 1
        return 0

    def _is_like_data(self, cells: Cells, later: list[Cells]) -> bool:
        label, inputs = self.columns.label, self.columns.inputs
        texts = [_cell(cells, column) for column in inputs]
        known_words = {
            w for row in later for c in inputs for w in re.findall(r"\w+", _cell(row, c))
        }
        familiar = any(texts) and set(re.findall(r"\w+", " ".join(texts))) <= known_words
        if sum(map(bool, cells)) == 1:  # a title, unless it is a row that lost its other cells
            return familiar or texts[0][:1] in ("(", "[") or not later
        if any(self.score(text) == SURE or re.search(r"[^\w\s%.:'/-]", text) for text in texts):
            return True
        if label is None:
            return familiar or all(len(text) == 1 for text in texts) or not later
        own = _cell(cells, label)
        is_label = self.table.is_label or {_cell(row, label) for row in later}.__contains__
        return is_label(own) or not re.search(r"[^\W\d]", own)
