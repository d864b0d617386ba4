"""The columns of a table: what each is called, and what it holds."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TypeVar

from engine.data import headings
from engine.data.delimited import Cells, Row
from engine.data.examples import Example
from engine.data.labels import is_number
from engine.errors import quoted

T = TypeVar("T")
MakeExample = Callable[[str | None, list[str]], Example]  # from a label, if any, and the inputs
_MAX_COLUMNS = 200
_COLUMNS_LISTED = 12


class Kind(IntEnum):
    """How much a cell is like an input."""

    NONE = 0
    WORD = 1  # which may as well be a label
    SENTENCE = 2
    TREE = 3  # or a formula with a connective


@dataclass(frozen=True)
class Schema:
    """What one task expects in a row."""

    sides: tuple[int, ...]  # the numbers of inputs that a row may have
    kind: Callable[[str], Kind]
    # A task that computes its own labels gives these two. The second refuses a false label.
    is_label: Callable[[str], bool] | None = None
    make: MakeExample | None = None
    has_outputs: bool = False  # the label is a sequence of words, and so looks like an input


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    heading: str
    cells: Cells  # without the empty ones
    kind: Kind  # the highest that a quarter of the rows reach

    @property
    def name(self) -> str:
        """Name it as `--label-column` does: by its heading, or else its number from 1."""
        return self.heading or str(self.index + 1)

    @cached_property
    def variety(self) -> int:
        return len(set(self.cells))

    @cached_property
    def holds_row_numbers(self) -> bool:
        if not all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in self.cells):
            return False
        return len(self.cells) > 2 and all(
            a < b for a, b in itertools.pairwise(map(int, self.cells))
        )

    @cached_property
    def holds_classes_or_scores(self) -> bool:
        repeats = self.variety < len(self.cells)
        are_scores = all(map(is_number, self.cells)) and not self.holds_row_numbers
        return self.variety > 1 and (repeats or are_scores)


def sample(items: list[T], about: int = 100) -> list[T]:
    """Take items from all through a list, which may be sorted."""
    return items[:: len(items) // about + 1]


def columns_of(header: Cells, body: list[Row], schema: Schema) -> list[Column]:
    width = max([min(schema.sides), len(header), *(len(row.cells) for row in body)])
    columns = []
    for index in range(min(width, _MAX_COLUMNS)):
        cells = [row.cell(index) for row in body]
        kinds = [schema.kind(cell) if cell else Kind.NONE for cell in sample(cells)] or [Kind.NONE]
        kind = sorted(kinds, reverse=True)[(len(kinds) - 1) // 4]
        heading = header[index] if index < len(header) else ""
        columns.append(Column(index, heading, list(filter(None, cells)), kind))
    return columns


def headed(columns: Sequence[Column], names: Iterable[str | None]) -> list[Column]:
    """Find the columns that have these headings, in any spelling, in the order of the names."""
    wanted = filter(None, (headings.simplified(name or "") for name in names))
    return [c for name in wanted for c in columns if headings.simplified(c.heading) == name]


def named(columns: Sequence[Column], name: str | None) -> Column | None:
    """Find a column by its exact heading, by that in another spelling, or by its number."""
    exact = [column for column in columns if column.heading == name]
    numbered = [column for column in columns if str(column.index + 1) == name]
    return next(iter([*exact, *headed(columns, [name]), *numbered]), None)


def titles(columns: Iterable[Column], separator: str = ", ") -> str:
    names = [quoted(c.heading) if c.heading else f"column {c.index + 1}" for c in columns]
    if len(names) > _COLUMNS_LISTED:
        names[_COLUMNS_LISTED:] = ["…"]
    return separator.join(names)
