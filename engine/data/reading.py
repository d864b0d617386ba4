"""How a data file is to be read, and how it was."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from engine.data.examples import Example
from engine.data.files import DataFile
from engine.errors import InputError, option, quoted
from engine.parses.styles import Style

# Ways in which an old run read its training data, and must read it again to resume.
Quirk = Literal[
    "files by prefix",  # a file's part is told only by how its name begins, so `val` is none
    "numbers are data",  # a first row of 0,1,2 is not pandas' header
    "round brackets",  # every input is a tree in round brackets, with no wrapper to take off
]


class UnclearColumns(InputError):
    """Several columns could hold the label or an input. `choices` names those of the label."""

    def __init__(self, message: str, choices: Sequence[str] = (), opening: str = "") -> None:
        super().__init__(message)
        self.choices = list(choices)
        self.opening = opening  # the first few cells of each column, to choose by


class Convention(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the first training file settles. Later files, and typed trees, are read alike."""

    style: Style | None = None  # of its trees
    label_column: str | None = None  # its heading or, where there are none, its number from 1
    input_columns: tuple[str, ...] = ()  # their headings, A's first
    rules: Literal[1, 2, 3] = 3  # the format of the config with which its run began
    quirks: tuple[Quirk, ...] = ()

    @property
    def is_old(self) -> bool:
        """Such a run goes on reading words as it was trained to, and keeps its split."""
        return self.rules < 3


@dataclass(frozen=True)
class TreeForm:
    """How a model wants its trees. By default they lean right, and have no categories."""

    is_curried: bool = False  # every child and every node is kept: see `parses.syntax`
    categories: bool = False  # and so are the categories
    is_english: bool = False  # a sentence is cut into words as a treebank's are
    keeps_order: bool = False  # of a sentence's words, by lifting any arcs that cross
    has_old_words: bool = False  # sentences are cut only at spaces, and empty elements are words


@dataclass(frozen=True)
class ReadOptions:
    label_column: str | None = None  # named by the person, so it must exist
    encoding: str | None = None  # likewise; without it the encoding is detected
    convention: Convention = field(default_factory=Convention)
    labels: tuple[str, ...] = ()  # those that the model knows, if it has been trained
    sides: int | None = None  # the inputs in a row, if a model or an earlier file has fixed that
    max_variables: int | None = None  # in a row of formulas, if the model has such a limit
    max_rows: int | None = None  # for a quick look; the columns are found as for the whole
    is_training_data: bool = False  # is this the very data that the model was trained on?
    form: TreeForm = TreeForm()
    group_column: str | None = None  # its cells are kept, if there is one of this name
    hold_out: tuple[str, str] | None = None  # a column, and the value whose rows are for the test
    ignores_labels: bool = False  # of CoNLL-U, when only its arcs are wanted

    @property
    def follows_old_rules(self) -> bool:
        """An old run must find the rows that it began with, even where today's rules would stop."""
        return self.is_training_data and self.convention.is_old

    def has_quirk(self, quirk: Quirk) -> bool:
        """Tell whether to read in this old way, which holds only for the run's training data."""
        return self.is_training_data and quirk in self.convention.quirks


@dataclass
class Reading:
    """A data file as it was understood."""

    file: DataFile
    format: str
    columns: str = ""  # which held what, in words
    all_columns: str = ""  # their titles, if it is a table
    convention: Convention = field(default_factory=Convention)
    examples: list[Example] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)  # each names its file, line and cause
    notes: list[str] = field(default_factory=list)
    label_choices: list[str] = field(default_factory=list)  # a table's columns, but for its inputs
    hold_out_values: list[str] | None = None  # of the column to hold out by, if it has that

    @property
    def layout(self) -> str:
        return "; ".join(filter(None, [self.format, self.file.encoding, self.columns]))

    def add_bad_row(self, line: int, cause: InputError | str) -> None:
        self.bad_rows.append(f"{self.file.path}, line {line}: {cause}")

    def add_note(self, text: str) -> None:
        self.notes.append(f"{self.file.path.name}: {text}.")

    def add_title(self, line: int, text: str) -> None:
        self.notes.append(
            f"{self.file.path.name}, line {line} is taken as a title: {quoted(text.strip())}"
        )


def refuse_label_column(file: DataFile, options: ReadOptions, format_name: str) -> None:
    if options.label_column is not None:
        raise InputError(
            f"{file.path} is {format_name}, so {option('label_column')} has no column to name"
        )
