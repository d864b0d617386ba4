"""A test, example by example: its figures by depth or by a column, and the file of predictions."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine import inputs
from engine.data.examples import Example
from engine.data.writing import csv_text
from engine.errors import InputError
from engine.inference.model import Model
from engine.runs import guard
from engine.runs.results import Breakdown, Results
from engine.runs.storage import write_output
from engine.tasks.labelling import NO_ANSWER, Answered

MEASURES = ("depth", "size", "label")  # which need no column
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def _group(model: Model, row: Answered, by: str) -> str:
    if by.lower() == "depth":
        return str(model.task.depth(row.example, model.config.convention.style))
    if by.lower() == "label":
        return f"{row.numbers[0]:.15g}" if row.numbers else row.truth
    return str(row.example.size)


def groups_of(model: Model, results: Results, by: str, examples: Sequence[Example]) -> list[str]:
    """Name each example's group. `by` is one of `MEASURES`, or the column that they have kept."""
    if [example.sides for example in examples] != [row.example.sides for row in results.answered]:
        raise InputError("the data changed while it was read")
    return [
        _group(model, row, by) if example.group is None else example.group
        for example, row in zip(examples, results.answered, strict=True)
    ]


def with_groups(results: Results, groups: dict[str, list[str]]) -> Results:
    return replace(results, items=results.items.with_groups(groups)) if results.items else results


def broken_down(model: Model, results: Results, by: str, examples: Sequence[Example]) -> Breakdown:
    """Measure each group."""
    groups = groups_of(model, results, by, examples)
    return Breakdown(groups, *with_groups(results, {by: groups}).measures_by(by))


def check_predictions_file(path: Path, data: Path | None) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".jsonl"):
        raise InputError(f"cannot write a table as {path.name}; use .csv, .tsv or .jsonl")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder")
    if data:
        inputs.note(data)
    guard.check_output(path)  # now, before the slow evaluation


def _record(model: Model, results: Results, number: int) -> dict[str, object]:
    row = results.answered[number]
    texts = model.written(row.example)
    record: dict[str, object] = dict(zip(("left", "right"), texts, strict=False))
    if row.numbers:
        true, predicted = row.numbers
        value = None if row.prediction == NO_ANSWER else predicted
        record |= {"truth": true, "prediction": value, "score": row.example.label, "value": value}
    else:
        record |= {"truth": row.truth, "prediction": row.prediction, "probability": row.probability}
    record["size"] = row.example.size
    for by, breakdown in results.breakdowns.items():
        record.setdefault(by, breakdown.groups[number])
    if results.shared_sizes:
        record.setdefault("shared", row.example.size in results.shared_sizes)
    return record


def write_predictions(model: Model, results: Results, path: Path) -> None:
    """Write a row for each example, in the order of the data."""
    records = [_record(model, results, number) for number in range(len(results.answered))]
    write_records(records, path)


def write_records(records: Sequence[dict[str, object]], path: Path) -> None:
    """Write rows with the same keys, to a file that has passed `check_predictions_file`."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        text = "".join(json.dumps(record) + "\n" for record in records)
    else:
        headings = list(records[0])
        rows = [list(record.values()) for record in records]
        text = csv_text([headings, *rows], _SEPARATORS[suffix])
    write_output(path, text.encode("utf-8", "replace"))
