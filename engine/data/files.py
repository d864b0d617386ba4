"""Data files as text, however they were saved."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import charset_normalizer

from engine.data.formats import refuse_binary_format
from engine.errors import InputError

MAX_FILE_BYTES = 10**9
MAX_ROW_CHARACTERS = 10**6
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "utf_32": "UTF-32", "cp1252": "Windows-1252"}


@dataclass(frozen=True)
class TextFile:
    path: Path
    text: str  # with every line end as a newline
    encoding: str

    @cached_property
    def lines(self) -> list[str]:
        lines = self.text.split("\n")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{self.path}, line {number}: the limit for a row is 1 MB")
        return lines


def load_text(path: Path) -> TextFile:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: the limit for a data file is 1 GB")
    data = path.read_bytes()
    refuse_binary_format(path, data)
    # The library prefers whichever reading looks most like prose, and formulas do not: it takes
    # "¬a ∧ b" in UTF-8 for Japanese. With next to no sample to judge, and no limit on oddness, it
    # gives the first of these encodings in which the whole file is valid.
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=list(_ENCODINGS),
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path}: this is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark; "
            "save it as UTF-8"
        )
    text = str(match).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise InputError(f"{path}, line 1: the file is empty")
    return TextFile(path, text, _ENCODINGS[match.encoding])


def checksum(path: Path | None) -> int:
    """To know a file again under another name; 0 for anything but a file."""
    if path is None or not path.is_file():
        return 0
    return zlib.crc32(load_text(path).text.encode())
