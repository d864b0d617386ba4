"""What was read, in a few lines. `preview`, `train` and `eval` all print this."""

from collections.abc import Sequence

from engine.data.reading import Reading
from engine.tasks.base import Task

_FILES_LISTED = 4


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
    if readings:
        facts += task.data_facts(examples, sum(len(each.bad_rows) for each in readings)).items()
    return "\n".join(f"{name:<9} {text}" for name, text in facts if text)


def _file_names(readings: list[Reading]) -> str:
    names = [reading.file.path.name for reading in readings]
    if len(names) <= _FILES_LISTED:
        return ", ".join(names)
    return f"{names[0]} … {names[-1]} ({len(names)} files)"
