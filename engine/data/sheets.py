"""Excel workbooks and Parquet files, as rows of cells."""

import io
import json
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from engine import cancellation, optional
from engine.errors import InputError, quoted

_TOO_LARGE = "the limit for a data file is 1 GB, once it is unpacked"


class Sheet(NamedTuple):
    format: str
    rows: list[list[str]]
    has_header: bool  # is the first row known to name the columns?
    marks_unlabelled: bool = False  # with "-"


def as_cell(value: Any) -> str:
    """Spell a value as a CSV file would. A list, such as SNLI's five votes, becomes empty."""
    if value is None or isinstance(value, list | dict | bytes) or value != value:  # NaN too
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def read_sheet(path: Path, data: bytes, max_bytes: int) -> Sheet | None:
    """Read a workbook or a Parquet file. Any other file gives None."""
    if data.startswith(b"PAR1\x15"):
        return _read_parquet(path, data, max_bytes)
    if data.startswith(b"PK\x03\x04") and path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, data, max_bytes)
    return None


def _cells(rows: Iterable[Iterable[Any]]) -> list[list[str]]:
    cells = []
    for row in rows:
        cancellation.check()
        cells.append(list(map(as_cell, row)))
    return cells


def _read_workbook(path: Path, data: bytes, max_bytes: int) -> Sheet:
    import openpyxl  # late: it is slow to import

    sheets = {}
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > max_bytes:
            raise InputError(f"{path}: {_TOO_LARGE}")
        with warnings.catch_warnings(action="ignore"):  # of styles and charts that it passes over
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record them wrongly
                    sheets[sheet.title] = _cells(sheet.iter_rows(values_only=True))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: this workbook is damaged: {error}") from error

    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    tables = [name for name in filled if any(sum(map(bool, row)) > 1 for row in sheets[name])]
    names = tables or filled  # a sheet of remarks has one column
    if len(names) != 1:
        listed = ", ".join(map(quoted, names)) or "none"
        raise InputError(
            f"{path}: a workbook needs one sheet with data, and this has {listed}. Hide the others"
        )
    return Sheet(f"the sheet {quoted(names[0])} of a workbook", sheets[names[0]], has_header=False)


def _read_parquet(path: Path, data: bytes, max_bytes: int) -> Sheet:
    optional.require("parquet")
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > max_bytes:
            raise InputError(f"{path}: {_TOO_LARGE}")
        table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: this Parquet file is damaged: {error}") from error

    # The Hugging Face hub gives a class as its number, and -1 to a row that has none.
    described = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    classes = [
        n for n, f in features.items() if isinstance(f, dict) and f.get("_type") == "ClassLabel"
    ]
    columns = [
        ["-" if name in classes and cell == -1 else cell for cell in column.to_pylist()]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    rows = _cells([table.column_names, *zip(*columns, strict=True)])
    return Sheet("Parquet", rows, has_header=True, marks_unlabelled=bool(classes))
