"""What was read, in a few lines. `preview`, `train` and `eval` all print this."""

from collections import Counter
from collections.abc import Sequence

from engine.data.examples import Example
from engine.data.reading import Reading
from engine.errors import counted
from engine.tasks.base import Task

_LABELS_LISTED = 20
_FILES_LISTED = 4
_CHARACTERS_SHOWN = 200


def summary(task: Task, readings: Sequence[Reading]) -> str:
    """Files that were read alike share their lines. Empty for generated examples."""
    alike: dict[tuple[str, str, str], list[Reading]] = {}
    for reading in readings:
        layout = reading.format, reading.file.encoding, reading.columns
        alike.setdefault(layout, []).append(reading)
    facts = []
    for (format_name, encoding, columns), group in alike.items():
        facts += [("Data", _file_names(group)), ("Format", format_name)]
        facts += [("Encoding", encoding), ("Columns", columns)]
    examples = [example for reading in readings for example in reading.examples]
    if readings and not task.objective.per_token:
        facts += _row_facts(task, examples, sum(len(reading.bad_rows) for reading in readings))
    if examples:
        facts.append(("Example", _example_line(task, examples[0])))
    return "\n".join(f"{name:<9} {text}" for name, text in facts if text)


def _file_names(readings: list[Reading]) -> str:
    names = [reading.file.path.name for reading in readings]
    if len(names) <= _FILES_LISTED:
        return ", ".join(names)
    return f"{names[0]} … {names[-1]} ({len(names)} files)"


def _row_facts(task: Task, examples: list[Example], bad_rows: int) -> list[tuple[str, str]]:
    rows = f"{counted(len(examples), 'good row')}, {bad_rows:,} bad"
    if not examples:
        return [("Rows", rows)]
    sizes = [example.size for example in examples]
    span = f"{min(sizes):,} to {max(sizes):,}" if min(sizes) < max(sizes) else f"{sizes[0]:,}"
    rows += f"; {task.size_name}: {span}"
    counts = Counter(example.label for example in examples)
    labels = [
        f"{task.notation.describe(label)} ×{count:,}"
        for label, count in counts.most_common(_LABELS_LISTED)
    ]
    if len(counts) > _LABELS_LISTED:
        labels.append(f"and {len(counts) - _LABELS_LISTED:,} more")
    return [("Rows", rows), ("Labels", ", ".join(labels))]


def _example_line(task: Task, example: Example) -> str:
    """The label, then each input as the model gets it."""
    if task.objective.per_token:
        return repr(example.sides[0][:60])
    texts = []
    for text in task.notation.write_example(example):
        texts.append(text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…")
    return "   ".join([example.label, *texts])
