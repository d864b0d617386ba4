"""How a data file is to be read, and how it was."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from engine.data.examples import Example
from engine.data.files import TextFile
from engine.errors import InputError, quoted
from engine.trees.styles import Style


class Convention(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the first training file settles. Later files, and typed trees, are read alike."""

    style: Style | None = None  # of its trees
    label_column: str | None = None  # its heading or, where there are none, its number from 1
    input_columns: tuple[str, ...] = ()  # the headings of a pair, A's first


@dataclass(frozen=True)
class TreeForm:
    """How a model wants its trees. By default they lean right, and have no categories."""

    is_curried: bool = False  # every child and every node is kept: see `trees.syntax`
    categories: bool = False  # and so are the categories
    is_english: bool = False  # a sentence is cut into words as a treebank's are
    keeps_order: bool = False  # of a sentence's words, by lifting any arcs that cross


@dataclass(frozen=True)
class ReadOptions:
    label_column: str | None = None  # named by the person, so it must exist
    convention: Convention = field(default_factory=Convention)
    sides: int | None = None  # the inputs in a row, if a model or an earlier file has fixed that
    most_variables: int | None = None  # in a row of formulas, if the model has such a limit
    most_rows: int | None = None  # for a quick look; the columns are found as for the whole
    # A run of format 1 must find in its own files exactly the rows that it began with, or it could
    # not resume, and its held-out rows would be others. This turns off each later rule.
    format_1: bool = False
    form: TreeForm = TreeForm()
    group_column: str | None = None  # its cells are kept, if there is one of this name
    ignores_labels: bool = False  # of CoNLL-U, when only its arcs are wanted


class LabelChoices(NamedTuple):
    """Columns, named as `--label-column` takes them."""

    columns: list[str]  # all that are not inputs
    taken: str
    rivals: list[str]  # those that are about as likely


@dataclass
class Reading:
    """A data file as it was understood."""

    file: TextFile
    format: str
    columns: str = ""  # which held what, in words
    all_columns: str = ""  # their titles, if it is a table
    has_label_column: bool = False
    convention: Convention = field(default_factory=Convention)
    examples: list[Example] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)  # each names its file, line and cause
    notes: list[str] = field(default_factory=list)
    label_choices: LabelChoices | None = None  # for a table of a person's own labels

    @property
    def layout(self) -> str:
        return "; ".join(filter(None, [self.format, self.file.encoding, self.columns]))

    def add_bad_row(self, line: int, cause: InputError | str) -> None:
        self.bad_rows.append(f"{self.file.path}, line {line}: {cause}")

    def add_note(self, text: str) -> None:
        self.notes.append(f"{self.file.path.name}: {text}.")

    def add_warning(self, text: str) -> None:
        self.notes.append(f"Warning: in {self.file.path.name}, {text}.")

    def add_heading(self, line: int, text: str) -> None:
        self.notes.append(
            f"{self.file.path.name}, line {line} is taken as a heading: {quoted(text.strip())}"
        )

    def note_lines(self, lines: list[int], what: str) -> None:
        """One note for all the lines that were treated alike, if there were any."""
        if len(lines) == 1:
            self.add_note(f"{what} (line {lines[0]})")
        elif lines:
            self.add_note(f"{what} ({len(lines):,} times, first on line {lines[0]})")


def refuse_label_column(file: TextFile, options: ReadOptions, format_name: str) -> None:
    if options.label_column is not None:
        raise InputError(f"{file.path} is {format_name}, so --label-column has no column to name")
