"""Tables of a label and inputs: finding the separator, the header and the columns."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError
from engine.tasks.base import Example, Reading
from engine.tasks.files import MAX_ROW_CHARACTERS

Row = tuple[int, list[str]]  # the line it starts on, and its cells
_SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon"}
_SAMPLE_ROWS = 60
_LINES_IN_A_CELL = 50
_LABEL_NAMES = "label goldlabel relation entailmentjudgment value class target answer y".split()
_INPUT_NAMES = (
    "sentence1binaryparse a left premise first formulaa formula1 sentencea tree expression".split(),
    "sentence2binaryparse b right hypothesis conclusion second formulab formula2 sentenceb".split(),
)


@dataclass(frozen=True)
class Table:
    """What one task's rows look like."""

    inputs: tuple[int, int]  # how many, at least and at most
    # 0 if a cell is no input, 1 if it might be (a bare word), 2 if it surely is
    input_score: Callable[[str], float]
    is_label: Callable[[str], bool] | None  # None if anything may be a label
    example: Callable[[str | None, list[str]], Example]
    holds_its_label: Callable[[str], bool] = lambda cell: False


@dataclass(frozen=True)
class _Layout:
    separator: str
    label: int | None
    inputs: list[int]
    skipped: int  # rows of title and header
    fit: float

    def __str__(self) -> str:
        label = "no label column" if self.label is None else f"label in column {self.label + 1}"
        inputs = " and ".join(str(column + 1) for column in self.inputs)
        above = f", below {self.skipped} title or header row(s)" if self.skipped else ""
        return f"{_SEPARATORS[self.separator]}-separated, {label}, input in {inputs}{above}"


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


def _cell(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _named(cells: list[str], names: list[str]) -> int | None:
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    return next((plain.index(name) for name in names if name in plain), None)


def _label_column(table: Table, sample: list[list[str]], free: list[int]) -> int | None:
    columns = {c: [cell for cells in sample if (cell := _cell(cells, c))] for c in free}
    columns = {c: cells for c, cells in columns.items() if 2 * len(cells) >= len(sample)}
    if is_label := table.is_label:
        shares = {c: sum(map(is_label, cells)) / len(cells) for c, cells in columns.items()}
        columns = {c: columns[c] for c in columns if shares[c] >= max(0.3, *shares.values())}

    def unlikeliness(column: int) -> tuple[bool, bool, int]:  # labels repeat; ids and notes do not
        cells = columns[column]
        counting = len(cells) > 2 and all(
            a.isdecimal() and b == str(int(a[:18]) + 1) for a, b in itertools.pairwise(cells)
        )
        return counting, len(set(cells)) == 1, len(set(cells))

    return min(columns, key=unlikeliness, default=None)


def _layout(table: Table, lines: Sequence[str], separator: str) -> _Layout:
    sample = [cells for _, cells in itertools.islice(_rows(lines, separator), _SAMPLE_ROWS)]
    fewest, most = table.inputs
    width = max(fewest, min(200, max(map(len, sample), default=0)))
    scores = [[table.input_score(_cell(cells, c)) for c in range(width)] for cells in sample]
    start = next((i for i, row in enumerate(scores) if 2 in row and len(sample[i]) > 1), 0)
    body = sample[start:]
    totals = [sum(row[c] for row in scores[start:]) for c in range(width)]
    label = (
        _label_column(table, body, [*range(width)]) if table.is_label and width > fewest else None
    )
    ranked = sorted((c for c in range(width) if c != label), key=lambda c: -totals[c])
    inputs = sorted(ranked[:fewest] + [c for c in ranked[fewest:most] if totals[c] > len(body)])
    self_labelled = len(inputs) == 1 and any(
        table.holds_its_label(_cell(cells, inputs[0])) for cells in body
    )
    if not table.is_label and not self_labelled:
        label = _label_column(
            table, body, [c for c in ranked[len(inputs) :] if totals[c] <= len(body)]
        )

    def is_data(index: int) -> bool:
        cells, later = sample[index], sample[index + 1 :]
        later_words = {
            w for row in later for c in inputs for w in re.findall(r"\w+", _cell(row, c))
        }
        words = {w for c in inputs for w in re.findall(r"\w+", _cell(cells, c))}
        familiar = bool(words) and (words <= later_words or not later)
        own = _cell(cells, label)
        if sum(map(bool, cells)) < 2:  # a title, unless it is a row that lost its other cells
            return familiar and any(scores[index][c] for c in inputs)
        if (
            table.is_label(own)
            if table.is_label
            else own and any(own == _cell(r, label) for r in later)
        ):
            return True
        if any(scores[index][c] == 2 for c in inputs):
            return True
        return (
            familiar
            and _named(cells, _LABEL_NAMES) is None
            and (label is not None or not extra(index))
        )

    def extra(index: int) -> bool:
        """Do the other cells read as headings, as in `id, a, b` above numbered rows?"""
        below = sample[min(index + 1, len(sample) - 1)]
        return any(
            cell.isalpha() and _cell(below, c).isdecimal() for c, cell in enumerate(sample[index])
        )

    skipped = next((i for i in range(len(sample)) if is_data(i)), 0)
    if skipped:  # names that we know overrule the guess from content
        header = sample[skipped - 1]
        named = [_named(header, names) for names in _INPUT_NAMES[: len(inputs)]]
        found = [c for c in named if c is not None and c < width and totals[c] >= len(body) / 2]
        if len(found) == len(inputs):
            inputs = found
        if (column := _named(header, _LABEL_NAMES)) is not None and column not in inputs:
            label = column
    good = [i for i in range(skipped, len(sample)) if _is_good(table, sample[i], label, inputs)]
    fit = sum(scores[i][c] for i in good for c in inputs)
    return _Layout(
        separator, label, inputs, skipped, fit + (label is not None) / 2 + (width > 1) / 4
    )


def _example(table: Table, cells: list[str], label: int | None, inputs: list[int]) -> Example:
    texts = [_cell(cells, column) for column in inputs]
    if not all(texts):
        raise InputError(
            f"column {inputs[texts.index('')] + 1} is empty, but an input belongs there"
        )
    return table.example(None if label is None else _cell(cells, label), texts)


def _is_good(table: Table, cells: list[str], label: int | None, inputs: list[int]) -> bool:
    try:
        _example(table, cells, label, inputs)
    except InputError:
        return False
    return True


def read_table(path: Path, lines: Sequence[str], table: Table) -> Reading:
    opening = "".join(itertools.islice(filter(str.strip, lines), _SAMPLE_ROWS))
    separators = [s for s in _SEPARATORS if s in opening] or ["\t"]
    layout = max((_layout(table, lines, s) for s in separators), key=lambda found: found.fit)
    reading = Reading(path, str(layout))
    for line, cells in itertools.islice(_rows(lines, layout.separator), layout.skipped, None):
        try:
            reading.examples.append(_example(table, cells, layout.label, layout.inputs))
        except InputError as error:
            reading.bad_rows.append(f"{path}, line {line}: {error}")
    return reading
