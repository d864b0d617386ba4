"""A test, example by example: its figures by depth or by a column, and the file of predictions."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from engine import inputs
from engine.data.examples import Example
from engine.data.labels import meaning
from engine.data.writing import csv_text
from engine.errors import InputError
from engine.inference.model import Model
from engine.runs import guard
from engine.runs.measures import Fit, Score
from engine.runs.results import Breakdown, Results
from engine.runs.storage import write_output
from engine.tasks.labelling import NO_ANSWER, Answered
from engine.tasks.tree_reading import written_depth
from engine.tasks.trees import TreesTask
from engine.trees.tree import Tree

MEASURES = ("depth", "size", "label")  # which need no column
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}


def depth(model: Model, example: Example) -> int:
    """Of its deepest side: the most operators, lists or phrases that hold one word."""
    if isinstance(model.task, TreesTask):  # whose binary tree differs from model to model
        style = model.config.convention.style
        return max(written_depth(text, style) for text in example.texts)
    is_whole = model.task.notation.is_whole
    deepest = 0
    for side in example.sides:
        tree = Tree.from_tokens(side)
        depths = [0] * len(tree)
        for node in tree.inner:
            left, right = tree.children(node)
            depths[node] = max(depths[left], depths[right]) + int(is_whole(tree, node))
        deepest = max(deepest, depths[tree.root])
    return deepest


def _group(model: Model, row: Answered, by: str) -> str:
    if by.lower() == "depth":
        return str(depth(model, row.example))
    if by.lower() == "label":
        return f"{row.numbers[0]:.15g}" if row.numbers else row.truth
    return str(row.example.size)


def _order(name: str) -> tuple[bool, Decimal | str]:
    """Numbers first, by their value."""
    value = meaning(name)
    return isinstance(value, str), value


def _measure(rows: Sequence[Answered]) -> Score | Fit:
    if pairs := [row.numbers for row in rows if row.numbers]:
        return Fit.of(pairs)
    return Score.of(Counter((row.truth, row.prediction) for row in rows))


def broken_down(model: Model, results: Results, by: str, examples: Sequence[Example]) -> Breakdown:
    """Measure each group. `by` is one of `MEASURES`, or the column that `examples` have kept."""
    if [example.sides for example in examples] != [row.example.sides for row in results.answered]:
        raise InputError("the data changed while it was read")
    groups = [
        _group(model, row, by) if example.group is None else example.group
        for example, row in zip(examples, results.answered, strict=True)
    ]
    held_out: dict[str, list[Answered]] = defaultdict(list)
    shared: dict[str, list[Answered]] = defaultdict(list)
    for group, row in zip(groups, results.answered, strict=True):
        (shared if row.example.size in results.shared_sizes else held_out)[group].append(row)
    rows = shared | held_out  # shared examples count only in a group that has no others
    measures = {group: _measure(rows[group]) for group in sorted(rows, key=_order)}
    return Breakdown(groups, measures, shared.keys() - held_out.keys())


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
