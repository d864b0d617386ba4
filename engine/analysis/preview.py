"""A report of how data reads, and a guess at the task that it is for."""

import dataclasses
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.data import folders, records
from engine.data.examples import Example
from engine.data.files import TextFile, load_text
from engine.data.formats import refuse_tagged_words, refuse_text_format
from engine.data.labels import labels_of, odd_label_warnings, unseen_label_warnings
from engine.data.reading import LabelChoices, Reading, ReadOptions
from engine.errors import InputError
from engine.tasks import all_tasks
from engine.tasks.base import Task
from engine.tasks.sources import Source, is_wrong_format, wrong_format_message
from engine.tasks.summary import summary
from engine.trees.tree import CLOSE, OPEN

_OPENING_LINES = 400
_BAD_ROWS_LISTED = 20


@dataclass(frozen=True)
class Preview:
    path: Path
    task: Task
    label_column: str | None  # as it was asked for
    readings: list[Reading]
    notes: list[str]

    @property
    def examples(self) -> list[Example]:
        return [example for reading in self.readings for example in reading.examples]

    @property
    def rows(self) -> int:
        return sum(len(reading.examples) for reading in self.readings)

    @property
    def bad_rows(self) -> list[str]:
        return [problem for reading in self.readings for problem in reading.bad_rows]

    def as_dict(self) -> dict[str, Any]:
        """What `preview --json` prints."""
        examples = self.examples
        sides = [side for example in examples for side in example.sides]
        leaves = sum(map(len, sides))
        labels: Counter[str] = Counter()
        if not self.task.objective.per_token:
            leaves -= sum(side.count(OPEN) + side.count(CLOSE) for side in sides)
            labels.update(example.label for example in examples)
        return {
            "layout": " | ".join(dict.fromkeys(reading.layout for reading in self.readings)),
            "rows": len(examples),
            "sides": len(examples[0].sides) if examples else 0,
            "leaves": leaves,
            "labels": dict(labels.most_common()),
            "bad_rows": self.bad_rows,
            "notes": self.notes,
        }

    def report(self) -> str:
        paragraphs = [f"{'Task':<9} {self.task.name}\n{summary(self.task, self.readings)}"]
        if self.notes:
            paragraphs.append("\n".join(self.notes))
        if problems := self.bad_rows:
            folder = str(self.readings[0].file.path.parent)
            lines = [
                problem.removeprefix(folder).lstrip("/\\")
                for problem in problems[:_BAD_ROWS_LISTED]
            ]
            if len(problems) > _BAD_ROWS_LISTED:
                lines.append(f"and {len(problems) - _BAD_ROWS_LISTED:,} more")
            paragraphs.append("\n".join(["Bad rows", *lines]))
        return "\n\n".join(paragraphs)


def guess_task(file: TextFile) -> Task:
    """The first that reads most of the file's opening rows. Running text reads anything."""
    if not records.is_json_list(file):  # which can only be read whole
        opening = file.text.split("\n", _OPENING_LINES)[:_OPENING_LINES]
        file = dataclasses.replace(file, text="\n".join(opening))
    guessed = [task for task in all_tasks().values() if task.is_guessed]
    *tasks, running_text = sorted(guessed, key=lambda task: task.objective.per_token)
    for task in tasks:
        with suppress(InputError):
            if _is_convincing(task.read_rows(file, ReadOptions())):
                return task
    if records.is_json(file):
        return next(task for task in tasks if task.has_own_labels)  # it will say what is wrong
    opening = file.text.split("\n")
    refuse_text_format(file.path, opening)
    refuse_tagged_words(file.path, opening)
    return running_text


def _is_convincing(reading: Reading) -> bool:
    """Did so much of the file read well that it must be meant for this task?"""
    good = len(reading.examples)
    bad = len(reading.bad_rows)
    has_structure = any(len(side) > 1 for example in reading.examples for side in example.sides)
    if reading.convention.style is None:
        # Logic and ListOps can read a lone word or digit, so good rows alone prove little.
        has_doubts = any(note.startswith("Warning") for note in reading.notes)
        return good > bad and (has_structure or reading.has_label_column) and not has_doubts
    if reading.convention.style != "sentences" and has_structure:
        return good > bad
    # Any line with a comma is a label and a sentence, so prose is told by its endless "labels".
    labels = {example.label for example in reading.examples}
    has_heading = not (reading.convention.label_column or "1").isdigit()
    return good > 4 * bad and (2 * len(labels) <= good or (has_heading and not bad))


def _files_by_part(path: Path) -> dict[str, list[Path]]:
    if not path.is_dir():
        return {"train": [path]}
    files = {part: folders.data_files(path, part) for part in folders.PARTS}
    if not any(files.values()):
        files["train"] = sorted(path.glob("*.txt"))  # running text needs no special names
    if not any(files.values()):
        raise InputError(
            f"{path} holds no data file with 'train', 'dev', 'val' or 'test' in its name"
        )
    return files


def _first_file(path: Path) -> Path:
    return next(file for files in _files_by_part(path).values() for file in files)


def label_choices(path: Path, task: Task) -> LabelChoices | None:
    """As a preview would find them, without reading the rows."""
    return task.read_file(_first_file(path), ReadOptions(most_rows=0)).label_choices


def preview(path: Path, task: Task | None = None, label_column: str | None = None) -> Preview:
    """Read a file or a folder as training would, but go on past bad rows."""
    files = _files_by_part(path)
    is_guessed = task is None
    if task is None:
        task = guess_task(load_text(_first_file(path)))
    source = Source(task, path, options=ReadOptions(label_column))
    examples = {
        part: [example for file in files[part] for example in source.read_file(file).examples]
        for part in files
    }
    notes = source.notes
    if is_guessed and task.objective.per_token:
        notes.append(
            "No labelled rows were found, so this is taken as running text. "
            "If it is a table, --task trees shows what is wrong with its rows."
        )
    for reading in filter(is_wrong_format, source.readings):
        notes.append(
            f"Warning: in {reading.file.path.name}, {wrong_format_message(task, reading)}."
        )
    if task.has_own_labels and (train := examples.pop("train")):
        notes += odd_label_warnings(train)
        for part, later in examples.items():
            notes += unseen_label_warnings(later, labels_of(train), part)
    return Preview(path, task, label_column, source.readings, notes)
