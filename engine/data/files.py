"""Data files as text or as cells, however they were saved."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import chardet

from engine import inputs
from engine.data import sheets
from engine.data.formats import refuse_binary_format
from engine.errors import InputError, option, quoted

MAX_FILE_BYTES = 10**9
MAX_ROW_CHARACTERS = 10**6
_UTF_8, _WESTERN = "UTF-8", "Windows-1252"
# Two or three of these among ASCII give chardet no language to go by.
_WESTERN_SIGNS = set("¬·×£€°§’‘“”–—…«»àáâäçèéêìíîïñòóôöùúüß".encode(_WESTERN))


@dataclass(frozen=True)
class DataFile:
    path: Path
    text: str  # with every line end as a newline
    encoding: str
    sheet: sheets.Sheet | None = None  # a workbook or a Parquet file has this, and no text

    @cached_property
    def lines(self) -> list[str]:
        lines = self.text.split("\n")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise InputError(f"{self.path}, line {number}: the limit for a row is 1 MB")
        return lines


def load_file(path: Path, encoding: str | None = None) -> DataFile:
    return decode_file(path, read_bytes(path), encoding)


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: the limit for a data file is 1 GB")
    inputs.note(path)
    return path.read_bytes()


def decode_file(path: Path, data: bytes, encoding: str | None, is_old: bool = False) -> DataFile:
    """A run that `is_old` took all that is not Unicode for Windows-1252."""
    if sheet := sheets.read_sheet(path, data, MAX_FILE_BYTES):
        return DataFile(path, "", "", sheet)
    refuse_binary_format(path, data)
    encoding = encoding or _detect(path, data, is_old)
    text = _decode(path, data, encoding)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise InputError(f"{path}, line 1: the file is empty")
    return DataFile(path, text, encoding)


def _detect(path: Path, data: bytes, is_old: bool) -> str:
    found = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            f"{path}: this is not text. If it is, name its encoding with {option('encoding')}"
        )
    if encoding.upper().startswith(("UTF-16", "UTF-32")):
        return encoding.upper()
    # Other encodings seldom make valid UTF-8 by chance, so a file that mostly does is damaged.
    as_utf_8 = data.decode(errors="ignore")
    stray_bytes = len(data) - len(as_utf_8.encode())
    wide_characters = len(as_utf_8) - len(as_utf_8.encode("ascii", "ignore"))
    if stray_bytes == 0 or (wide_characters and stray_bytes <= wide_characters + 2 and not is_old):
        return _UTF_8
    signs = set(data.translate(None, bytes(range(128))))
    return _WESTERN if is_old or (len(signs) <= 3 and signs <= _WESTERN_SIGNS) else encoding


def _decode(path: Path, data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, "replace")
        line = 1 + before.count("\n") + before.count("\r") - before.count("\r\n")
        raise InputError(
            f"{path}, line {line}: the byte {data[error.start]:#04x} is not valid in {encoding}. "
            f"Mend that line, or name the file's encoding with {option('encoding')}"
        ) from None
    except (LookupError, ValueError):
        raise InputError(
            f"{option('encoding')} takes a name such as utf-8 or cp1251, not {quoted(encoding)}"
        ) from None


def checksum(files: Iterable[DataFile]) -> int:
    """Give a number by which these files are known again, under any name."""
    total = 0
    for file in files:
        content = repr(file.sheet.rows) if file.sheet else file.text
        total = zlib.crc32(content.encode(errors="replace"), total)
    return total
