"""The examples that a model is tested on, and notes on whether it may have seen them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from engine.data import folders
from engine.data.examples import Example
from engine.data.files import checksum
from engine.errors import InputError, explain, quoted
from engine.inference.breakdown import MEASURES
from engine.inference.trained import Trained
from engine.runs.config import check_label_column
from engine.tasks.sources import Source
from engine.tasks.summary import summary

_MOST_BYTES_COMPARED = 3_000_000  # more training data would take too long to read again


def held_out_examples(
    model: Trained,
    data: Path | None,
    skip_bad_rows: bool = False,
    label_column: str | None = None,
    show_summary: Callable[[str], None] | None = None,
    by: str | None = None,
) -> tuple[list[Example], str, list[str]]:
    """From `data`, else generated, else from the run's own data; with their name, and notes."""
    model.check_testable()
    config = model.config
    if data is None and model.task.generator is None:
        data = model.own_data
        if data is None:
            raise InputError(
                f"{model.name} comes with no examples, so it needs data: give --data PATH"
            )
    check_label_column(label_column, has_data=data is not None)
    is_own_data = data is not None and _was_trained_on(model, data)
    source = config.source(data, is_own_data, skip_bad_rows, label_column, by)
    examples = source.test(is_own_data)
    if by is not None:
        _check_groups(by, examples, source)
    if show_summary and source.readings:
        show_summary(summary(source.task, source.readings))
    notes = source.notes
    is_either_set_generated = data is None or config.data is None
    if model.task.generator and is_either_set_generated:
        notes += _overlap_notes(model, examples)
    elif data and config.data and _is_training_file(data, Path(config.data)):
        notes.append(f"Warning: the model was trained on {data.name}, so this is no test of it.")
    elif model.own_data and not is_own_data:
        notes += _notes_on_shared_examples(model, model.own_data, examples)
    name = data.name if data else "seeded generated examples"
    return examples, name, notes


def _check_groups(by: str, examples: Sequence[Example], source: Source) -> None:
    has_column = [example.group is not None for example in examples]
    if examples and all(has_column):
        if by.lower() in ("depth", "size"):
            source.notes.append(f"The {by} is that of the data's own column.")
    elif any(has_column):
        raise InputError(f"only some of the files have a column {quoted(by)}")
    elif by.lower() not in MEASURES:
        columns = next((each.all_columns for each in source.readings if each.all_columns), "none")
        raise InputError(
            f"--by takes {', '.join(MEASURES)} or a column, not {quoted(by)}; "
            f"the columns are: {columns}"
        )


def _overlap_notes(model: Trained, examples: Sequence[Example]) -> list[str]:
    """A generator cannot keep the two apart: it soon makes every short example that there is."""
    largest = model.config.largest_size
    within = sum(example.size <= largest for example in examples)
    if not within or model.config.split:  # a split tests only what it kept out of training
        return []
    return [
        "These examples were not kept apart from the training set, and may overlap it: "
        f"{within:,} of {len(examples):,} are within its {largest} {model.task.size_name}. "
        "The shorter an example, the likelier that the model was trained on it."
    ]


def _notes_on_shared_examples(
    model: Trained, own_data: Path, examples: Sequence[Example]
) -> list[str]:
    """Another file may hold the training rows too: a longer copy, or one in another format."""
    try:
        trained_on = _training_inputs(model, own_data)
    except (InputError, OSError) as error:
        return [f"It is not known whether the model was trained on any of this: {explain(error)}."]
    shared = sum(example.sides in trained_on for example in examples)
    if not shared:
        return []
    return [
        f"Warning: the model was trained on {shared:,} of these {len(examples):,} examples "
        f"(in {own_data.name}), so they are no test of it."
    ]


def _training_inputs(model: Trained, own_data: Path) -> set[tuple[Sequence[str], ...]]:
    """Read again from the run's own data. An InputError says why they cannot be."""
    if not own_data.exists():
        raise InputError(f"its training data is no longer at {own_data}")
    if not _was_trained_on(model, own_data):
        raise InputError(f"{own_data.name} has changed since training")
    if model.task.objective.per_token:
        raise InputError("running text is not compared")
    source = model.config.source(own_data, is_own_data=True)
    files = source.files("train") if own_data.is_dir() else [own_data]
    if sum(file.stat().st_size for file in files) > _MOST_BYTES_COMPARED:
        raise InputError(f"{own_data.name} is too large to compare")
    train, _ = source.training(model.config.settings.examples)
    return {example.sides for example in train}


def _is_training_file(file: Path, trained_on: Path) -> bool:
    return trained_on.is_dir() and file.resolve() in folders.data_files(trained_on, "train")


def _was_trained_on(model: Trained, data: Path) -> bool:
    if data.is_file():
        return checksum(data) == model.config.file_checksum
    return model.config.data == str(data.resolve())
