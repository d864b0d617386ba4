"""Files of sentences, and of minimal pairs: BLiMP's, SyntaxGym's, and a person's own tables."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from engine import cancellation
from engine.data import headings, records, syntaxgym
from engine.data.delimited import Cells, Row
from engine.data.files import DataFile, load_file
from engine.data.formats import refuse_text_format
from engine.data.snapshot import visible_files
from engine.data.syntaxgym import Judgement, Scored, SuiteItem
from engine.data.tables import split_rows
from engine.errors import InputError, counted, option, quoted

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xlsm", ".parquet")
# Headings, as `headings.simplified` spells them and without the word "sentence".
_GOOD = "good grammatical acceptable correct right gram".split()
_BAD = "bad ungrammatical unacceptable incorrect wrong ungram".split()
_SUITE = ["uid", "suite"]
_ITEM = ["item", "pairid", "id"]
_SENTENCE = ["sentence", "sentences", "text", "stimulus"]
_JUDGEMENT_MARK = re.compile(r"[*?#]+\s*")
_MAX_TITLES = 20
Refuse = Callable[[str, InputError], None]  # is given a bad row's place, and the cause


class BadRows(InputError):
    """Some rows cannot be used, though others may."""

    def __init__(self, cause: str, count: int) -> None:
        super().__init__(cause, count)
        self.cause = cause  # of the first
        self.count = count

    def __str__(self) -> str:
        rows = counted(self.count, "bad row")
        return f"{self.cause}. To leave out {rows}, give {option('skip_bad_rows', True)}"


@dataclass(frozen=True, slots=True)
class Pair:
    """Two sentences. It is right if the model finds the first less surprising."""

    suite: str
    number: str  # as its table numbers it, or else its line
    sentences: tuple[str, str]  # the good one, and the bad one
    columns: tuple[str, ...]  # the other headings of its table
    cells: tuple[str, ...]

    def cell(self, column: str) -> str | None:
        """Return its cell under a heading, or None if its table has no such column."""
        return self.cells[self.columns.index(column)] if column in self.columns else None

    def judge(self, scores: Sequence[Scored]) -> Judgement:
        good, bad = (sum(score.surprisal) for score in scores)
        return Judgement(good < bad, *self.sentences, margin=bad - good)


Item = Pair | SuiteItem


@dataclass
class PairData:
    items: list[Item] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """List the headings by which the items can be grouped."""
        tables = dict.fromkeys(item.columns for item in self.items if isinstance(item, Pair))
        return list(dict.fromkeys(filter(None, (name for names in tables for name in names))))

    def column(self, name: str) -> str:
        """Find a column's heading, given in any spelling."""
        alike = (c for c in self.columns if headings.simplified(c) == headings.simplified(name))
        if found := name if name in self.columns else next(alike, None):
            return found
        columns = ", ".join(map(quoted, self.columns[:20])) or "none"
        raise InputError(
            f"{option('by')} takes a column, not {quoted(name)}; the columns are: {columns}"
        )


def _find(cells: Cells, names: Sequence[str]) -> int | None:
    """Find the column with the earliest of these names."""
    plain = [headings.simplified(cell) for cell in cells]
    plain = [each.replace("sentences", "").replace("sentence", "") or each for each in plain]
    for name in names:
        if plain.count(name) > 1:
            raise InputError(f"two columns are headed {quoted(cells[plain.index(name)])}")
        if name in plain:
            return plain.index(name)
    return None


def _pair_header(rows: list[Row]) -> int | None:
    for at, row in enumerate(rows[:_MAX_TITLES]):
        if _find(row.cells, _GOOD) is not None and _find(row.cells, _BAD) is not None:
            return at
    return None


def _body(rows: list[Row], at: int, refuse: Refuse) -> Iterator[Row]:
    """Yield the rows under the header, which is row `at`."""
    header, body = rows[at].cells, rows[at + 1 :]
    has_row_names = all(len(row.cells) == len(header) + 1 and row.cell(0).isdigit() for row in body)
    for row in body:
        cancellation.check()
        if has_row_names:  # R writes no heading above them
            row = row._replace(cells=row.cells[1:])
        if any(row.cells[len(header) :]):
            cause = f"the row has {len(row.cells)} cells, not {len(header)}; put its text in quotes"
            refuse(f"line {row.line}", InputError(cause))
        elif row.cells != header:  # joined files repeat it
            yield row


def _rows(file: DataFile, refuse: Refuse) -> list[Row]:
    reading, rows, _ = split_rows(file)
    for bad in reading.bad_rows:
        refuse("", InputError(str(bad).removeprefix(f"{file.path}, ")))
    return rows


def _without_mark(good: str, bad: str) -> str:
    """Take a linguist's star off the bad sentence, or the model would win the pair by that."""
    mark = _JUDGEMENT_MARK.match(bad)
    return bad[mark.end() :] if mark and not good.startswith(mark[0]) else bad


def _note_marks(path: Path, count: int) -> list[str]:
    sentences = counted(count, "bad sentence")
    return [f"{path.name}: the *, ? or # before {sentences} was left out."] if count else []


def _read_table(file: DataFile, refuse: Refuse, notes: list[str]) -> list[Item]:
    rows = _rows(file, refuse)
    try:
        at = _pair_header(rows)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    if at is None:
        raise InputError(
            f"{file.path} holds no minimal pairs. Head one column 'good' and another 'bad', "
            "or give a file of BLiMP or SyntaxGym"
        )
    header = rows[at].cells
    good, bad, suite, item = (_find(header, names) for names in (_GOOD, _BAD, _SUITE, _ITEM))
    assert good is not None and bad is not None
    others = [index for index in range(len(header)) if index not in (good, bad)]
    columns = tuple(header[index] for index in others)
    pairs: list[Item] = []
    marked = 0
    for row in _body(rows, at, refuse):
        sentences = row.cell(good), _without_mark(row.cell(good), row.cell(bad))
        marked += sentences[1] != row.cell(bad)
        if not all(sentences):
            refuse(f"line {row.line}", InputError("a sentence is empty"))
        elif sentences[0] == sentences[1]:
            refuse(f"line {row.line}", InputError("the two sentences are the same"))
        else:
            # Most cells come again and again, and `intern` keeps each of them once.
            name = sys.intern(("" if suite is None else row.cell(suite)) or file.path.stem)
            cells = tuple(sys.intern(row.cell(index)) for index in others)
            number = sys.intern(("" if item is None else row.cell(item)) or str(row.line))
            pairs.append(Pair(name, number, sentences, columns, cells))
    notes += _note_marks(file.path, marked)
    return pairs


def _has_pairs(path: Path, encoding: str | None) -> bool:
    with suppress(InputError):
        file = load_file(path, encoding)
        opening = DataFile(path, "\n".join(file.lines[:100]), file.encoding, file.sheet)
        is_json = not file.sheet and records.is_json_list(file)
        rows = split_rows(file if is_json else opening)[1] if not syntaxgym.is_suite(file) else None
        return rows is None or _pair_header(rows) is not None
    return False


def _files_in(path: Path) -> list[Path]:
    return visible_files(path) if path.is_dir() else [path]


def holds_pairs(path: Path, encoding: str | None) -> bool:
    """Say whether a file, or any in a folder, is a suite or has good and bad sentences."""
    return any(_has_pairs(file, encoding) for file in _files_in(path))


def are_pairs_meant(path: Path, text_suffix: str, encoding: str | None) -> bool:
    """Tell pairs from running text. A model's own text was in a file that ends in `text_suffix`."""
    is_table = path.suffix.lower() in TABLE_SUFFIXES and path.suffix != text_suffix
    return is_table or holds_pairs(path, encoding)


class _Refusals:
    """Collects the bad rows of some files."""

    def __init__(self) -> None:
        self.causes: list[str] = []

    def of(self, path: Path) -> Refuse:
        def refuse(place: str, error: InputError) -> None:
            self.causes.append(f"{path}, {place}: {error}" if place else f"{path}, {error}")

        return refuse

    def settle(self, skip_bad_rows: bool, notes: list[str]) -> None:
        count = counted(len(self.causes), "bad row")
        if self.causes and not skip_bad_rows:
            raise BadRows(self.causes[0], len(self.causes))
        if self.causes:
            notes.append(f"Left out {count}; the first is {self.causes[0]}.")


def read_pairs(path: Path, encoding: str | None = None, skip_bad_rows: bool = False) -> PairData:
    """Read a file of minimal pairs, or each such file in a folder."""
    data = PairData()
    refusals = _Refusals()
    passed_over = []
    for each in _files_in(path):
        is_table = each == path or each.suffix.lower() in TABLE_SUFFIXES
        if not (is_table or _has_pairs(each, encoding)):
            passed_over.append(each.name)
            continue
        file = load_file(each, encoding)
        if syntaxgym.is_suite(file):
            data.items += syntaxgym.read_suite(file, refusals.of(each))
        else:
            data.items += _read_table(file, refusals.of(each), data.notes)
    if path.is_dir():
        passed_over += [f"{f.name}/" for f in sorted(path.glob("[!.]*")) if f.is_dir()]
    if passed_over:
        more = f", and {len(passed_over) - 5:,} more" if len(passed_over) > 5 else ""
        data.notes.append(f"Not read: {', '.join(passed_over[:5])}{more}.")
    refusals.settle(skip_bad_rows, data.notes)
    if not data.items:
        raise InputError(" ".join([f"{path} holds no minimal pairs.", *data.notes]).rstrip("."))
    return data


class Sentence(NamedTuple):
    text: str
    cells: dict[str, str]  # the rest of its row, by heading


def read_sentences(
    path: Path, encoding: str | None = None, skip_bad_rows: bool = False
) -> tuple[list[Sentence], list[str]]:
    """Read a sentence from each line, or from each row of a table. Also return any notes."""
    file = load_file(path, encoding)
    if not (file.sheet or path.suffix.lower() in TABLE_SUFFIXES or records.is_json(file)):
        refuse_text_format(path, file.lines)
        return [Sentence(line.strip(), {}) for line in file.lines if line.strip()], []
    refusals = _Refusals()
    refuse = refusals.of(path)
    rows = _rows(file, refuse)
    at = _pair_header(rows)
    names = [_GOOD, _BAD]
    if at is None:
        names = [_SENTENCE]
        has_heading = (_find(row.cells, _SENTENCE) is not None for row in rows[:_MAX_TITLES])
        at = next((number for number, found in enumerate(has_heading) if found), None)
    if at is None:
        raise InputError(
            f"{path}: head the column of sentences 'sentence', or give a .txt file of one a line"
        )
    header = rows[at].cells
    columns = [column for each in names if (column := _find(header, each)) is not None]
    sentences = []
    marked = 0
    for row in _body(rows, at, refuse):
        texts = [row.cell(column) for column in columns]
        cells = {name: row.cell(n) for n, name in enumerate(header) if name and n not in columns}
        if not all(texts):
            refuse(f"line {row.line}", InputError("a sentence is empty"))
        elif len(texts) == 1:
            sentences.append(Sentence(texts[0], cells))
        else:
            good, bad = texts[0], _without_mark(*texts)
            marked += bad != texts[1]
            sentences.append(Sentence(good, cells | {"member": "good"}))
            sentences.append(Sentence(bad, cells | {"member": "bad"}))
    notes = _note_marks(path, marked)
    refusals.settle(skip_bad_rows, notes)
    if not sentences:
        raise InputError(f"{path} holds no sentences")
    return sentences, notes
