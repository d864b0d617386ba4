"""Data files as text, however they were saved."""

import codecs
import zlib
from pathlib import Path

from engine.errors import InputError

MAX_FILE_BYTES = 10**9
MAX_ROW_CHARACTERS = 10**6


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if data[:2].count(0) == 1:
        return data.decode("utf-16-le" if data[0] else "utf-16-be")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def read_text(path: Path) -> str:
    """The file's text, with every line end as a newline."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: the limit for a data file is 1 GB")
    data = path.read_bytes()
    if path.suffix.lower() in (".xlsx", ".xls", ".ods") or data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: this is a spreadsheet or an archive; save it as CSV")
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252")
    if not text.strip():
        raise InputError(f"{path}, line 1: the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def checksum(path: Path | None) -> int:
    """To know a file again under another name; 0 for anything but a file."""
    return zlib.crc32(read_text(path).encode()) if path and path.is_file() else 0


def read_lines(path: Path) -> list[str]:
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, line {number}: the limit for a row is 1 MB")
    return lines
