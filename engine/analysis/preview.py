"""A report of how data reads, and a guess at the task that it is for."""

import itertools
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.data.files import read_text
from engine.errors import InputError
from engine.tasks import all_tasks
from engine.tasks.base import Task
from engine.tasks.sources import data_files

_SAMPLE_CHARACTERS = 20_000
_LISTED = 20


class Preview(NamedTuple):
    path: Path
    task: Task
    rows: int
    bad_rows: int
    report: str


def guess_task(file: Path) -> Task:
    """The first that reads most of the file's opening rows. Running text reads anything."""
    tasks = sorted(all_tasks().values(), key=lambda task: task.objective.per_token)
    text = read_text(file)[:_SAMPLE_CHARACTERS]
    # Any words at all make a tree, so only a wealth of brackets tells trees from prose.
    bracketed = text.count("(") >= len([line for line in text.split("\n") if line.strip()])
    with tempfile.TemporaryDirectory() as folder:
        (sample := Path(folder, "sample")).write_text(text, "utf-8")
        for task in (task for task in tasks if task.words or bracketed):
            with suppress(InputError):
                reading = task.read_file(sample)
                if len(reading.examples) > len(reading.bad_rows):
                    return task
    return tasks[-1]


def preview(path: Path, task: Task | None = None) -> Preview:
    files = (data_files(path) or sorted(path.glob("*.txt"))) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no file named train*, dev*, valid* or test*")
    task = task or guess_task(files[0])
    readings = [task.read_file(file) for file in files]
    examples = [example for reading in readings for example in reading.examples]
    bad = [problem for reading in readings for problem in reading.bad_rows]
    lines = [] if task.objective.per_token else [f"{len(examples):,} good rows, {len(bad):,} bad"]
    if examples and not task.objective.per_token:
        labels = Counter(example.label for example in examples)
        counts = ", ".join(
            f"{task.notation.describe(label)} {n:,}" for label, n in labels.most_common(_LISTED)
        )
        sizes = [example.size for example in examples]
        lines += [
            f"{len(labels):,} labels: {counts}",
            f"From {min(sizes)} to {max(sizes)} {task.size_name}",
        ]
    lines += ["", *(f"{r.path.name}: {len(r.examples):,} × {r.layout}" for r in readings)]
    lines += [note for reading in readings for note in reading.notes]
    if bad:
        lines += [
            "",
            "Bad rows",
            *(problem.removeprefix(f"{files[0].parent}/") for problem in bad[:_LISTED]),
        ]
    lines += ["", "It begins"] * bool(examples)
    for example in itertools.islice(examples, 8):
        lines.append(
            "   ".join(
                [example.label, *(text[:300] for text in task.notation.write_example(example))]
            ).strip()
        )
    return Preview(path, task, len(examples), len(bad), "\n".join(lines).strip())
