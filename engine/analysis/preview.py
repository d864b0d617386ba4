"""A report of how data reads, and a guess at the task that it is for."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.data import folders, records
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.formats import refuse_tagged_words, refuse_text_format
from engine.data.labels import (
    are_scores,
    is_number,
    labels_of,
    odd_label_warnings,
    scores_advice,
    unseen_label_warnings,
)
from engine.data.reading import Reading, ReadOptions, UnclearColumns
from engine.errors import InputError, as_sentence, option
from engine.tasks import all_tasks, get_task
from engine.tasks.base import Task
from engine.tasks.sources import Source, is_wrong_format, wrong_format_message
from engine.tasks.summary import summary

_OPENING_LINES = 400
_BAD_ROWS_LISTED = 20


@dataclass(frozen=True)
class Preview:
    path: Path
    task: Task
    options: ReadOptions  # as they were asked for
    readings: list[Reading]
    notes: list[str]
    rival_labels: Sequence[str] = ()  # if there are any, nothing is read until one is chosen

    @property
    def has_scores(self) -> bool:
        return self.task.has_user_labels and are_scores(self.examples)

    @property
    def label_choices(self) -> Sequence[str]:
        """List the columns that `--label-column` may name, where labels are a person's own."""
        has_choice = self.readings and self.task.has_user_labels
        return self.readings[0].label_choices if has_choice else self.rival_labels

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
        """Return what `preview --json` prints."""
        examples = self.examples
        return {
            "layout": " | ".join(dict.fromkeys(reading.layout for reading in self.readings)),
            "rows": len(examples),
            "sides": len(examples[0].sides) if examples else 0,
            "leaves": self.task.count_words(examples),
            "labels": dict(self.task.count_labels(examples).most_common()),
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


def guess_task(file: DataFile) -> Task:
    """Choose the first task that reads most of the opening rows. Running text reads anything."""
    running_text = get_task("text")
    tasks = [task for task in all_tasks().values() if task.is_guessed and task is not running_text]
    with_own_labels = next(task for task in tasks if task.has_user_labels)
    if not records.is_json_list(file):  # which can only be read whole
        file = dataclasses.replace(file, text="\n".join(file.text.split("\n")[:_OPENING_LINES]))
    for task in tasks:
        try:
            reading = task.read_rows(file, ReadOptions(max_rows=_OPENING_LINES))
            if _is_convincing(reading) and task.is_meant_by(reading):
                return task
        except UnclearColumns:
            if task is with_own_labels:
                return task
        except InputError:
            continue
    if file.sheet or records.is_json(file):
        return with_own_labels  # it will say what is wrong
    opening = file.text.split("\n")
    refuse_text_format(file.path, opening)
    refuse_tagged_words(file.path, opening)
    return running_text


def _is_convincing(reading: Reading) -> bool:
    """Did so much of the file read well that it must be meant for this task?"""
    good = len(reading.examples)
    bad = len(reading.bad_rows)
    style, label_column = reading.convention.style, reading.convention.label_column
    has_structure = any(len(side) > 1 for example in reading.examples for side in example.sides)
    if style is None:  # logic and ListOps can read a lone word or digit, which proves little
        return good > bad and (has_structure or label_column is not None)
    if style != "sentences" and has_structure:
        return good > bad
    # Any line with a comma is a label and a sentence, so prose is told by its endless "labels".
    labels = {example.label for example in reading.examples}
    has_heading = not (label_column or "1").isdigit()
    return good > 4 * bad and (
        2 * len(labels) <= good or has_heading or all(map(is_number, labels))
    )


def _files_by_part(source: Source) -> dict[str, list[Path]]:
    files = {part: source.files(part) for part in folders.PARTS}
    if not any(files.values()):
        raise InputError(
            f"{source.path} holds no data file with 'train', 'dev', 'val' or 'test' in its name"
        )
    return files


def _first_file(source: Source) -> DataFile:
    path = next(file for files in _files_by_part(source).values() for file in files)
    return source.snapshot.file(path, source.options)


def preview(path: Path, task: Task | None = None, options: ReadOptions | None = None) -> Preview:
    """Read a file or a folder as training would, but go on past bad rows."""
    options = options or ReadOptions()
    source = Source(task or get_task("text"), path, options=options)
    if task is None:
        source.task = guess_task(_first_file(source))
    examples = {
        part: [example for file in files for example in source.read_file(file).examples]
        for part, files in _files_by_part(source).items()
    }
    notes = source.notes
    if task is None and source.task is get_task("text"):
        notes.append(
            "No labelled rows were found, so this is taken as running text. "
            f"If it is a table, {option('task', 'trees')} shows what is wrong with its rows."
        )
    for reading in filter(is_wrong_format, source.readings):
        diagnosis = wrong_format_message(source.task, reading)
        notes.append(f"Warning: in {reading.file.path.name}, {diagnosis}.")
    if source.task.has_user_labels and (train := examples.pop("train")):
        notes += [as_sentence(scores_advice())] if are_scores(train) else odd_label_warnings(train)
        for part, later in examples.items():
            notes += unseen_label_warnings(later, labels_of(train), part)
    return Preview(path, source.task, options, source.readings, notes)


def preview_or_question(path: Path, task: Task | None, options: ReadOptions) -> Preview:
    """Do as `preview`, for a person who can be asked which column holds the label."""
    try:
        return preview(path, task, options)
    except UnclearColumns as error:
        if not error.choices:
            raise
        return Preview(path, task or get_task("trees"), options, [], [error.opening], error.choices)
