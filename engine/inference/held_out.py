"""The examples that a model is tested on, without those that it is known to have seen."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.data.examples import Example
from engine.data.snapshot import Snapshot
from engine.errors import InputError, option, quoted
from engine.inference.breakdown import MEASURES
from engine.inference.model import Model
from engine.runs.config import check_data_options
from engine.runs.seen import digest, load_seen
from engine.tasks.sources import Source
from engine.tasks.summary import summary

_NOT_COMPARED = (
    "The training data is not at hand, so these examples were not compared with it. "
    "The model may have seen some of them."
)


class HeldOut(NamedTuple):
    examples: list[Example]
    name: str  # for people
    notes: list[str]
    shared_sizes: Sequence[int] = ()  # training may hold the generated examples of these sizes
    seen: Collection[Example] = ()  # those that training had too; the last note counts them


def held_out_examples(
    model: Model,
    data: Path | None,
    skip_bad_rows: bool = False,
    label_column: str | None = None,
    show_summary: Callable[[str], None] | None = None,
    by: str | None = None,
    encoding: str | None = None,
    snapshot: Snapshot | None = None,
) -> HeldOut:
    """Take them from `data`, or else from the generator, or else from the run's own data."""
    model.check_testable()
    config = model.config
    if data is None and model.task.generator is None:
        data = model.training_data
        if data is None:
            raise InputError(
                f"{model.name} comes with no examples, so it needs data: "
                f"give {option('data', 'PATH')}"
            )
        if not data.exists():
            raise InputError(
                f"{data}: there is no such file; if it has moved, give {option('data', 'PATH')}"
            )
    check_data_options(label_column, encoding, has_data=data is not None)
    snapshot = snapshot or Snapshot()
    is_training_data = data is not None and _was_trained_on(model, data, snapshot)
    source = config.source(
        data, is_training_data, skip_bad_rows, label_column, by, encoding, snapshot
    )
    if (
        data
        and not is_training_data
        and data.resolve() == model.training_data
        and not source.files("test")
    ):
        raise InputError(
            f"{data} has changed since {model.name} was trained on it, so the rows that were held "
            f"out are no longer known. Give {option('data')} a file of rows that it has not seen"
        )
    examples = source.test()
    if by is not None:
        _check_groups(by, examples, source)
    if show_summary and source.readings:
        show_summary(summary(source.task, source.readings))

    if data is None:
        return _generated(model, examples, source)
    if is_training_data and config.hold_out:
        return HeldOut(examples, f"{data.name} with {config.hold_out}", source.notes)
    if is_training_data and not source.files("test"):
        _check_old_split(model, source)
        name = f"the {source.stand_in} data of {data.name}" if source.stand_in else data.name
        return HeldOut(examples, name, source.notes)
    return _without_seen(model, HeldOut(examples, data.name, source.notes), data, source)


def _was_trained_on(model: Model, data: Path, snapshot: Snapshot) -> bool:
    config = model.config
    if config.convention.is_old and data.is_dir():
        return config.data == str(data.resolve())
    with suppress(InputError):  # its own data can be read as it was in training
        source = config.source(data, is_training_data=True, snapshot=snapshot)
        return config.file_checksum != 0 and source.checksum() == config.file_checksum
    return False


def _generated(model: Model, examples: list[Example], source: Source) -> HeldOut:
    config = model.config
    trained_sizes = range(config.largest_size + 1)
    shared = [size for size in source.shared_sizes if size in trained_sizes]
    kept_none_out = (config.data or config.convention.is_old) and not config.split
    if kept_none_out and any(example.size not in trained_sizes for example in examples):
        shared = list(trained_sizes)
    elif kept_none_out:  # that would leave no test, so it is worth comparing each example
        seen = _seen_inputs(model, source)
        if seen is None:
            shared = list(trained_sizes)
        else:
            examples = [
                each
                for each in examples
                if each.size in shared or digest(source.input_of(each)) not in seen
            ]
    is_fixed = model.task.generator and model.task.generator.fixed_split(config.split)
    name = "seeded generated examples"
    if config.split and model.task.benchmark.tests_whole_split:
        name += f" of split {config.split}"
    if is_fixed:
        name = "the held-out commands" + (f" of split {config.split}" if config.split else "")
    return HeldOut(examples, name, source.notes, shared)


def _check_old_split(model: Model, source: Source) -> None:
    """The held-out rows of an old run are found again only if its file reads as it did then."""
    config = model.config
    if not config.convention.is_old or model.network.parser:
        return
    again = config.source(source.path, is_training_data=True, snapshot=source.snapshot)
    train = config.fitting(again.training(0)[0])
    if config.dataset(train).fingerprint() != config.fingerprint:
        raise InputError(
            f"{source.path} does not read as it did when {model.name} was trained, so the rows "
            "that were held out are not known. "
            f"Give {option('data')} a file of rows that it has not seen"
        )


def _without_seen(model: Model, given: HeldOut, data: Path, source: Source) -> HeldOut:
    """Leave out a copy of the training data, and count any other rows that the model has met."""
    examples, name, notes, *_ = given
    config = model.config
    generator = model.task.generator
    if config.data is None and generator and (fixed := generator.fixed_split(config.split)):
        trained = {example.sides for example in fixed[0]}
        return _with_seen(given, [example for example in examples if example.sides in trained])
    if config.data is None and generator:
        if config.split or all(example.size > config.largest_size for example in examples):
            return given  # a split's test is all new
        largest = f"{config.largest_size} {model.task.size_name}"
        note = (
            f"Training generated examples of up to {largest}, so only larger ones are surely new."
        )
        return given._replace(notes=[*notes, note])
    if model.training_data:
        own = config.source(model.training_data, is_training_data=True, snapshot=source.snapshot)
        for part, role in (("train", "training"), ("validation", "validation")):
            if data.resolve() in own.files(part):
                return _renamed_as(given, role)
    if not model.task.has("examples") or model.source.training_run is None:
        return given
    seen = _seen_inputs(model, source)
    if seen is None:
        return given._replace(notes=[*notes, _NOT_COMPARED])
    digests = [digest(source.input_of(example)) for example in examples]
    met = [example for example, each in zip(examples, digests, strict=True) if each in seen]
    if len(met) < len(examples) and seen <= set(digests):
        new = [example for example, each in zip(examples, digests, strict=True) if each not in seen]
        file = Path(config.data or "").name
        note = f"Left out {_share(met, examples)}: they are a copy of the training data in {file}."
        return HeldOut(new, name, [*notes, note])
    return _with_seen(given, met)


def _share(some: Sequence[Example], examples: Sequence[Example]) -> str:
    return f"{len(some):,} of these {len(examples):,} examples"


def _with_seen(given: HeldOut, met: Sequence[Example]) -> HeldOut:
    """Warn of the examples that the model has met."""
    if not met:
        return given
    if len(met) == len(given.examples):
        return _renamed_as(given, "training")
    warning = f"Warning: {_share(met, given.examples)} are also in the training data."
    return given._replace(notes=[*given.notes, warning], seen=set(met))


def _renamed_as(given: HeldOut, role: str) -> HeldOut:
    warning = f"Warning: {given.name} is the model's {role} data, so this is no test of it."
    return HeldOut(given.examples, f"the {role} data in {given.name}", [*given.notes, warning])


def _seen_inputs(model: Model, tested: Source) -> set[int] | None:
    """Give the digests of the training and validation inputs, or None if they are not known."""
    config, run = model.config, model.source.training_run
    if run and run.seen_file.exists():
        return load_seen(run.seen_file)
    # An older run kept none, so its data is read again. The folder under test may be that data.
    path = tested.path if tested.options.is_training_data else model.training_data
    with suppress(InputError, OSError):
        if _was_trained_on(model, path, tested.snapshot) if path else config.data is None:
            own = config.source(path, is_training_data=True, snapshot=tested.snapshot)
            parts = own.training(config.settings.examples, config.settings.wide)
            return {digest(own.input_of(example)) for part in parts for example in part}
    return None


def _check_groups(by: str, examples: Sequence[Example], source: Source) -> None:
    has_column = [example.group is not None for example in examples]
    if any(has_column) and not all(has_column):
        raise InputError(f"only some of the files have a column {quoted(by)}")
    if not any(has_column) and by.lower() not in MEASURES:
        columns = next((each.all_columns for each in source.readings if each.all_columns), "none")
        raise InputError(
            f"{option('by')} takes {', '.join(MEASURES)} or a column, not {quoted(by)}; "
            f"the columns are: {columns}"
        )
