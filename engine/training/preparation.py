"""Preparation reads the data that a config names, and turns it into arrays."""

import math
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.sentences import words_only
from engine.data.snapshot import Snapshot
from engine.data.vocabulary import MAX_WORDS
from engine.data.word_vector_files import read_vectors
from engine.errors import InputError, counted, setting
from engine.inference.model import bundled_parser
from engine.inference.parses import parsed_by
from engine.models.batch import UNKNOWN_ID
from engine.models.presets import PRESETS
from engine.models.writer import MAX_OUTPUT
from engine.runs.code import ENCODER
from engine.runs.config import Config
from engine.runs.encoder_settings import clash_notes
from engine.runs.request import unused_settings
from engine.runs.seen import digest
from engine.tasks.parts import draw_test
from engine.tasks.sources import Source
from engine.tasks.summary import summary
from engine.tasks.tree_reading import has_tree
from engine.training.extra_pairs import ExtraPairs


class Prepared(NamedTuple):
    config: Config  # now with its vocabulary
    train: Dataset
    validation: Dataset
    notes: list[str]
    summary: str  # of the files that were read
    validation_examples: list[Example]
    vectors: dict[str, np.ndarray]  # to start the words from
    extra_pairs: ExtraPairs | None
    seen: set[int]  # the digests of the inputs that came from files


def prepare_data(
    config: Config, snapshot: Snapshot | None = None, needs_vectors: bool = True
) -> Prepared:
    """Read and encode a run's data. A finished run needs no vectors: its config has their words."""
    task = config.find_task()
    settings = config.settings
    data_path = Path(config.data) if config.data else None
    source = config.source(data_path, is_training_data=True, snapshot=snapshot)
    train, validation = source.training(settings.examples, settings.wide)
    if not config.words:  # it has not begun
        source.check_test()
    from_files = [*train, *validation] if data_path and task.has("examples") else []
    seen = {digest(source.input_of(example)) for example in from_files}
    if encoder := config.user_part(ENCODER):
        source.notes += clash_notes(encoder)
    train, validation = _fitting(config, train, validation, source.notes)
    if PRESETS[config.preset].learns_to_parse:
        train = _with_trees(train, source.notes)
    if len(validation) > settings.validation_size:
        validation = Random(config.seed).sample(validation, settings.validation_size)
    data_summary = summary(task, source.readings)
    for file in source.files("test"):
        with suppress(InputError):  # the test will say what is wrong with it
            source.snapshot.file(file, source.options)

    if task.words:
        punctuation = task.notation.punctuation if config.reads_as_written else ()
        words = tuple(dict.fromkeys([*task.words, *config.variables, *punctuation]))
    else:
        words = task.find_words(train)
    labels = task.labels or config.labelling.find_labels(train)
    vectors = {}
    if settings.vectors and not unused_settings(config, ["vectors"]):
        if needs_vectors:
            vectors = _word_vectors(config, source)
        words = tuple(dict.fromkeys([*words, *(vectors if needs_vectors else config.words)]))
    known = config.changed(
        words=words,
        labels=labels,
        sides=len(train[0].sides),
        largest_size=max(example.size for example in train),
        convention=source.options.convention,
    )
    data = known.dataset(train)
    known = known.changed(fingerprint=data.fingerprint(), file_checksum=source.checksum())
    if not config.words and config.file_checksum not in (0, known.file_checksum):
        raise InputError("the data has changed since this sweep began; start a new one")
    if config.words and known != config:
        cause = " (or an earlier release misread it)" if config.convention.is_old else ""
        raise InputError(
            f"the training data has changed since this run began{cause}, so it cannot resume"
        )
    source.notes += _vocabulary_notes(data)
    extra_pairs = None
    if settings.extra_pairs and not unused_settings(config, ["extra_pairs"]):
        assert task.generator
        held_out = *validation, *draw_test(task.generator, config.max_size)[0]
        extra_pairs = ExtraPairs(task.generator, train, data.labels, len(labels), held_out)
    return Prepared(
        known,
        data,
        known.dataset(validation),
        source.notes,
        data_summary,
        validation,
        vectors,
        extra_pairs,
        seen,
    )


def _vocabulary_notes(data: Dataset) -> list[str]:
    unknown = np.count_nonzero(data.ids == UNKNOWN_ID)
    if not unknown:
        return []
    share = unknown / np.count_nonzero(data.ids >= UNKNOWN_ID)
    return [
        f"{share:.1%} of the training words are read as unknown: those seen once, and any beyond "
        f"the {MAX_WORDS:,} commonest. A word in {setting('vectors', 'FILE')} is always known."
    ]


def _with_trees(train: list[Example], notes: list[str]) -> list[Example]:
    """Parse the plain sentences, which were read as chains that no parser should learn."""
    plain = [example for example in train if not all(map(has_tree, example.texts))]
    if not plain:
        return train
    notes.append(
        f"Without a tree: {counted(len(plain), 'training row')}. The bundled model parses them, "
        "and the new parser learns from its trees."
    )
    parsed = dict(zip(plain, parsed_by(bundled_parser(), plain), strict=True))
    return [parsed.get(example, example) for example in train]


def _word_vectors(config: Config, source: Source) -> dict[str, np.ndarray]:
    """Read the vectors. Every word of the data keeps its own, though only training words learn."""
    fold = source.task.fold
    readings = list(source.readings)
    for file in source.files("test"):
        with suppress(InputError):
            readings.append(
                source.task.read_rows(source.snapshot.file(file, source.options), source.options)
            )
    sides = (side for reading in readings for example in reading.examples for side in example.sides)
    words = set(config.words) or {fold(word) for side in sides for word in words_only(side)}
    file = Path(config.settings.vectors)
    vectors = read_vectors(file, words, fold)
    found = len(words & vectors.keys())
    source.notes.append(
        f"{file.name} has vectors for {found:,} of the {len(words):,} words, and adds "
        f"{len(vectors) - found:,} more."
    )
    return vectors


def _fitting(
    config: Config, train: list[Example], validation: list[Example], notes: list[str]
) -> tuple[list[Example], list[Example]]:
    """Leave out the examples that are too long for the model."""
    before = len(train) + len(validation)
    train, validation = config.fitting(train), config.fitting(validation)
    limit = f"{config.settings.max_positions:,} tokens"
    if config.writes:
        of_input = f"{limit} in or " if config.settings.max_positions < math.inf else ""
        limit = f"{of_input}{MAX_OUTPUT} words out"
    if not train or not validation:
        raise InputError(f"too few examples fit in {limit}")
    if dropped := before - len(train) - len(validation):
        notes.append(f"Left out {dropped:,} examples of over {limit}.")
    return train, validation
