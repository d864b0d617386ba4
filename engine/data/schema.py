"""What a task expects in a row of a table, and the columns that were found to hold it."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.data.delimited import Cells, cell_at
from engine.data.examples import Example
from engine.errors import InputError
from engine.trees.styles import Style

MakeExample = Callable[[str | None, list[str]], Example]  # from a label, if any, and the inputs
SURE = 2  # the score of a cell that can only be an input


@dataclass(frozen=True)
class Schema:
    """What one task's rows look like."""

    fewest_inputs: int
    most_inputs: int
    input_score: Callable[[str], float]  # of a cell: 0 if it is no input, up to SURE
    is_label: Callable[[str], bool] | None  # None if anything may be a label
    maker: Callable[[Style | None], MakeExample]  # given None where the task has its own notation


@dataclass(frozen=True)
class Columns:
    """Where one table has its label and its inputs, counting from 0."""

    label: int | None
    inputs: tuple[int, ...]
    make: MakeExample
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
