"""JSON as rows of cells: an object or a list on each line, or one list of them."""

import json
import re
from typing import Any, NamedTuple

from engine.data.delimited import Cells, Row
from engine.data.files import DataFile
from engine.data.sheets import as_cell
from engine.errors import InputError

# How a record starts: {" or [", with perhaps some numbers before a list's first string.
_RECORD = r'\s*(\{\s*"|\[\s*(-?[\d.]+\s*,\s*)*")'
_ONE_A_LINE = re.compile(_RECORD)
_ONE_LIST = re.compile(r"\s*\[" + _RECORD)
_OPENING_LINES = 20


class Records(NamedTuple):
    format: str
    keys: Cells  # empty if the records are lists
    rows: list[Row]
    broken: list[tuple[int, str]]  # lines that are no record, each with the cause


def is_json(file: DataFile) -> bool:
    """A comment or a title may stand above the first record."""
    if is_json_list(file) or _ONE_A_LINE.match(file.text):
        return True
    first_lines = file.text.split("\n", _OPENING_LINES)[:_OPENING_LINES]
    opening = [line for line in first_lines if line.strip()]
    objects = [line for line in opening if re.match(r'\s*\{\s*"[^"]*"\s*:', line)]
    return 2 * len(objects) > len(opening)


def is_json_list(file: DataFile) -> bool:
    return bool(_ONE_LIST.match(file.text))


def read_records(file: DataFile) -> Records:
    broken: list[tuple[int, str]] = []
    if is_json_list(file):
        name = "a JSON list, whose items count as lines"
        records = list(enumerate(_whole_list(file), 1))
    else:
        name = "JSON lines"
        records = _one_a_line(file, broken)
    objects = [record for _, record in records if isinstance(record, dict)]
    keys = list(dict.fromkeys(key for record in objects for key in record))
    rows = []
    for line, record in records:
        if isinstance(record, dict):
            rows.append(Row(line, [as_cell(record.get(key)) for key in keys]))
        elif isinstance(record, list) and not keys:
            rows.append(Row(line, [as_cell(value) for value in record]))
        else:
            broken.append((line, "this is JSON, but not a record like the others"))
    if not any(any(row.cells) for row in rows) or len(broken) > 2 * len(rows):
        raise InputError(
            f"{file.path}: this is JSON, but not in a form that Treelens reads: "
            'an object such as {"label": ..., "tree": ...} on each line, or one list of them'
        )
    return Records(name, keys, rows, broken)


def _whole_list(file: DataFile) -> list[Any]:
    try:
        return json.loads(file.text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path}: this JSON is damaged: {error}") from error


def _one_a_line(file: DataFile, broken: list[tuple[int, str]]) -> list[tuple[int, Any]]:
    records = []
    for number, line in enumerate(file.lines, 1):
        if not line.strip():
            continue
        try:
            records.append((number, json.loads(line.lstrip("\ufeff"))))
        except json.JSONDecodeError as error:
            broken.append((number, f"this is not JSON: {error.msg} at character {error.colno}"))
        except (ValueError, RecursionError):
            broken.append((number, "this JSON is nested too deeply, or has an endless number"))
    return records
