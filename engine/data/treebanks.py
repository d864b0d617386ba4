"""Treebanks: labelled trees with nothing beside them, each on one line or several."""

import itertools
import re
from collections.abc import Iterator, Sequence

from engine import cancellation
from engine.data.columns import MakeExample
from engine.data.files import DataFile
from engine.data.reading import Convention, Reading, ReadOptions, refuse_label_column
from engine.errors import InputError
from engine.parses.brackets import hide_escapes, spell_escapes
from engine.parses.styles import STYLE_NAMES, looks_labelled, with_round_brackets, without_wrapper

_OPENING_LINES = 400
# Such as <S ID=7> and <DOCID>7</DOCID>, comments, and the Penn Treebank's *x* copyright *x*.
_MARKUP = re.compile(r"\s*(<[^<>]+>([^()]*|.*</\w+>\s*)|(#|%|;;|//|\*x\*)[^\t]*)")
# <S> before a tree on its line, or </S> after it.
_SENTENCE_TAGS = re.compile(r"^\s*<(S|s|seg)\b[^<>]*>\s*(?=\()|(?<=\))\s*</(S|s|seg)>\s*$")


def _tree_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines with markup blanked out."""
    lines = hide_escapes("\n".join(lines)).split("\n")
    has_round_brackets = any(line.lstrip().startswith("(") for line in lines[:_OPENING_LINES])
    kept = []
    depth = 0
    for line in lines:
        if line.startswith("<"):
            line = _SENTENCE_TAGS.sub("", line)
        if (depth <= 0 or line.startswith("<")) and _is_markup(line):
            line = ""
        elif not has_round_brackets:
            line = with_round_brackets(line)
        depth = max(0, depth + line.count("(") - line.count(")"))
        kept.append(line)
    return kept


def _is_markup(line: str) -> bool:
    is_table_row = re.match(r"#\s*[,;]", line)  # whose label is #
    return not is_table_row and bool(_MARKUP.fullmatch(line))


def _entries(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Lines joined until their brackets close, each time with the number of the first."""
    pending: list[str] = []
    start = 0
    depth = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if pending and _starts_afresh(line, pending, depth):
            yield start, " ".join(pending).strip()
            pending = []
        if not pending:
            start = number
            depth = 0
        pending.append(line)
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            yield start, " ".join(pending).strip()
            pending = []
    if pending:
        yield start, " ".join(pending).strip()


def _starts_afresh(line: str, pending: list[str], depth: int) -> bool:
    """A tree at the margin is a new one, so that a missing bracket spoils only its own entry."""
    if not line.startswith("("):
        return False
    if pending[-1][0].isspace():
        return True
    is_whole = line.count("(") == line.count(")") and looks_labelled(line)
    return is_whole and len(pending) == 1 and depth == 1 and looks_labelled(pending[0])


def _stands_alone(entry: str) -> bool:
    """Nothing lies outside its brackets: no quotes, and no other columns."""
    depth = 0
    for piece in re.findall(r"[()]|[^()]+", entry):
        if piece == "(":
            depth += 1
        elif piece == ")":
            depth -= 1
        elif depth <= 0 and piece.strip(" "):
            return False
    return True


def is_treebank(file: DataFile) -> bool:
    lines = _tree_lines(file.lines[:_OPENING_LINES])
    entries = [entry for _, entry in _entries(lines) if "(" in entry]
    alone = list(filter(_stands_alone, entries))
    if _is_mostly_text(lines, alone):
        return False
    return 2 * len(alone) >= len(entries) > 0


def _is_mostly_text(lines: Sequence[str], trees: Sequence[str]) -> bool:
    """A table of sentences may hold one bracket, on a line of its own in a quoted cell."""
    return len(trees) < 3 and 10 * sum(map(len, trees)) < sum(map(len, lines))


def read_treebank(file: DataFile, make: MakeExample, options: ReadOptions) -> Reading:
    refuse_label_column(file, options, "a treebank")
    reading = Reading(file, f"a treebank: {STYLE_NAMES['labelled']}", "the label is the root's")
    reading.convention = Convention("labelled")
    for line, entry in itertools.islice(_entries(_tree_lines(file.lines)), options.max_rows):
        cancellation.check()
        is_prose = entry[0] != "(" and entry.count("(") == entry.count(")") < 2
        if is_prose and not (reading.examples or reading.bad_rows):
            reading.add_title(line, entry)
            continue
        if not without_wrapper(entry).strip():  # it holds only an ID or a CODE
            continue
        try:
            reading.examples.append(make(None, [spell_escapes(entry)]))
        except InputError as error:
            reading.add_bad_row(line, error)
    return reading
