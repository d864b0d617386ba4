"""Formats that people have and that Treelens does not read, so that a refusal can name them."""

import re
from collections.abc import Sequence
from pathlib import Path

from engine.errors import InputError

_SPREADSHEET = "an archive, or a spreadsheet that is not .xlsx; unpack it, or save it as CSV"
_PACKED = "a compressed file; unpack it first"
_AS_CSV = "which Treelens does not read; save it as CSV or JSON lines"
_FIRST_BYTES = {
    b"PK\x03\x04": _SPREADSHEET,
    b"\xd0\xcf\x11\xe0": _SPREADSHEET,
    b"\x1f\x8b": _PACKED,
    b"BZh91AY": _PACKED,
    b"\xfd7zXZ": _PACKED,
    b"\x28\xb5\x2f\xfd": _PACKED,
    b"ARROW1\0": f"an Arrow file, {_AS_CSV}",
    b"\xff\xff\xff\xff": f"an Arrow file, {_AS_CSV}",
    b"SQLite format 3\0": f"an SQLite database, {_AS_CSV}",
    b"\x93NUMPY": f"a numpy array, {_AS_CSV}",
    b"\x80\x02": f"a Python pickle, {_AS_CSV}",
    b"\x80\x03": f"a Python pickle, {_AS_CSV}",
    b"\x80\x04": f"a Python pickle, {_AS_CSV}",
    b"\x80\x05": f"a Python pickle, {_AS_CSV}",
    b"%PDF-": "a PDF document; save it as plain text",
}

# What most lines of each format look like.
_LINES = {
    "XML or HTML": r"\s*<[?!/]?[A-Za-z][^<>]*>(.*>)?\s*",
    "a Markdown table": r"\s*\|[^\t]*\|[^\t]*\|\s*",
    "fastText's format": r"__label__\S+ [^\t]*",
    "a LaTeX table": r".* & .*\\\\\s*(\\hline)?",
}
_OPENING_LINES = 200


def refuse_binary_format(path: Path, data: bytes) -> None:
    for first_bytes, name in _FIRST_BYTES.items():
        if data.startswith(first_bytes):
            raise InputError(f"{path}: this is {name}")


def refuse_text_format(path: Path, lines: Sequence[str]) -> None:
    """Read as a table, any of these would give rows of nonsense."""
    if name := _text_format(lines[:_OPENING_LINES]):
        raise InputError(f"{path}: this is {name}, {_AS_CSV}")


def _text_format(opening: Sequence[str]) -> str | None:
    filled = [line for line in opening if line.strip()]
    if not filled:
        return None
    if re.match(r"\s*<(\?xml|!doctype html|html)\b", filled[0], re.IGNORECASE):
        return "XML or HTML"
    if any(line.lower().startswith("@attribute ") for line in filled):
        return "Weka's ARFF"
    if any(line.startswith("# ::snt ") for line in filled):
        return "a file of AMR graphs"
    for name, pattern in _LINES.items():
        matching = [line for line in filled if len(line) < 10_000 and re.fullmatch(pattern, line)]
        if 2 * len(matching) > len(filled):
            return name
    return None


def refuse_tagged_words(path: Path, lines: Sequence[str]) -> None:
    """CoNLL-2003 and its like: a word and its tags on each line, and a gap after each sentence."""
    sentences = re.split(r"\n\s*\n", "\n".join(lines[:_OPENING_LINES]).strip())
    rows = [line for sentence in sentences for line in sentence.split("\n")]
    if len(sentences) < 3 or len(rows) < 3 * len(sentences):
        return
    tagged = [row for row in rows if re.fullmatch(r"\S+([ \t][A-Z][A-Z$-]*|[ \t][^\w\s])+", row)]
    if len(tagged) > 0.9 * len(rows):
        raise InputError(
            f"{path}: this is CoNLL's format for tagged words, which Treelens does not read; "
            "it needs a tree or a sentence, with one label, in each row"
        )
