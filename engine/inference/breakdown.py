"""A test, example by example: accuracy by depth or by a column, and the file of predictions."""

import dataclasses
import json
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

from engine.data.examples import Example
from engine.data.labels import listed, meaning
from engine.data.writing import csv_text
from engine.errors import InputError, quoted
from engine.inference.trained import Trained
from engine.runs.results import Answered, Confusion, Results, Score
from engine.runs.storage import write_atomically
from engine.tasks.tree_reading import has_tree
from engine.tasks.trees import TreesTask
from engine.trees.tree import Tree

MEASURES = ("depth", "size", "label")  # which need no column
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def depth(model: Trained, example: Example) -> int:
    """Of its deepest side: the most operators, lists or phrases that hold one word."""
    is_whole = model.task.notation.is_whole
    if isinstance(model.task, TreesTask):
        for side, text in zip(example.sides, example.texts, strict=False):
            if len(side) > 1 and not has_tree(text):
                raise InputError(f"{quoted(text)} has no tree, and so no depth; try --by size")
    deepest = 0
    for side in example.sides:
        tree = Tree.from_tokens(side)
        depths = [0] * len(tree)
        for node in tree.inner:
            left, right = tree.children(node)
            depths[node] = max(depths[left], depths[right]) + int(is_whole(tree, node))
        deepest = max(deepest, depths[tree.root])
    return deepest


def _group(model: Trained, row: Answered, by: str) -> str:
    if row.example.group is not None:
        return row.example.group
    if by.lower() == "depth":
        return str(depth(model, row.example))
    return row.truth if by.lower() == "label" else str(row.example.size)


def _order(name: str) -> tuple[bool, Decimal | str]:
    """Numbers first, by their value."""
    value = meaning(name)
    return isinstance(value, str), value


def _group_key(spelling: str, by: str) -> Decimal | str:
    """Flat is flat. But 3.1 and 3.10 may be versions, so only a label's number is respelt."""
    value = meaning(spelling)
    is_number = isinstance(value, Decimal)
    return spelling if is_number and by.lower() != "label" else value


def broken_down(model: Trained, results: Results, by: str) -> Results:
    """The results with a score for each group. `by` is one of `MEASURES`, or a column."""
    confusions: dict[str, Confusion] = defaultdict(Counter)
    first_spellings: dict[Decimal | str, str] = {}
    merged: dict[str, str] = {}
    for row in results.answered:
        spelling = _group(model, row, by)
        name = first_spellings.setdefault(_group_key(spelling, by), spelling)
        if name != spelling:
            merged[spelling] = name
        confusions[name][row.truth, row.prediction] += 1
    groups = {name: Score.of(confusions[name]) for name in sorted(confusions, key=_order)}
    notes = list(results.notes)
    if merged:
        pairs = listed(f"{quoted(spelling)} as {quoted(name)}" for spelling, name in merged.items())
        notes.append(f"Values that differ only in spelling are one group: counted {pairs}.")
    return dataclasses.replace(results, by=by, groups=groups, notes=notes)


def check_predictions_file(path: Path, data: Path | None) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".jsonl"):
        raise InputError(f"cannot write predictions as {path.name}; use .csv, .tsv or .jsonl")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder")
    if data and path.exists() and data.resolve() in (path.resolve(), path.resolve().parent):
        raise InputError(f"the predictions would overwrite {path}, which may be test data")


def _record(model: Trained, row: Answered, by: str) -> dict[str, object]:
    texts = model.written(row.example)
    record: dict[str, object] = dict(zip(("left", "right"), texts, strict=False))
    record |= {"truth": row.truth, "prediction": row.prediction, "probability": row.probability}
    if model.config.is_numeric:
        record |= {"score": row.example.label, "value": row.value}
    record["size"] = row.example.size
    if by and by not in record:
        record[by] = _group(model, row, by)
    return record


def write_predictions(model: Trained, results: Results, path: Path) -> None:
    """A row for each example, in the order of the data."""
    records = [_record(model, row, results.by) for row in results.answered]
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        text = "".join(json.dumps(record) + "\n" for record in records)
    else:
        headings = list(records[0])
        rows = [list(record.values()) for record in records]
        text = csv_text([headings, *rows], _SEPARATORS[suffix])
    write_atomically(path, text.encode("utf-8", "replace"))
