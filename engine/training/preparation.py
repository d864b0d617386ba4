"""From a config to data in arrays."""

import math
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.files import checksum
from engine.data.sentences import words_only
from engine.data.word_vector_files import read_vectors
from engine.errors import InputError, counted
from engine.inference.parses import parsed_by
from engine.inference.trained import bundled_parser
from engine.models.presets import PRESETS
from engine.runs.config import Config
from engine.runs.request import unused_settings
from engine.tasks.summary import summary
from engine.tasks.tree_reading import has_tree


class Prepared(NamedTuple):
    config: Config  # now with its vocabulary
    train: Dataset
    validation: Dataset
    notes: list[str]
    summary: str  # of the files that were read
    validation_examples: list[Example]
    vectors: dict[str, np.ndarray]  # to start the words from


def prepare_data(config: Config) -> Prepared:
    task = config.find_task()
    settings = config.settings
    source = config.source(Path(config.data) if config.data else None, is_own_data=True)
    train, validation = source.training(settings.examples, settings.wide)
    if not task.objective.per_token:  # running text is cut into passages that fit
        train, validation = _fitting(config, train, validation, source.notes)
    if PRESETS[config.preset].learns_to_parse:
        train = _with_trees(train, source.notes)
    if len(validation) > settings.validation_size:
        validation = Random(config.seed).sample(validation, settings.validation_size)

    if task.words:
        punctuation = task.notation.punctuation if config.reads_as_written else ()
        words = tuple(dict.fromkeys([*task.words, *config.variables, *punctuation]))
        labels = task.labels
    else:
        words, labels = config.objective.words_and_labels(train, task.fold)
        labels = task.labels or labels
    vectors = {}
    if settings.vectors and not unused_settings(config, ["vectors"]):
        vectors = _word_vectors(config, train, source.notes)
        words = tuple(dict.fromkeys([*words, *vectors]))
    known = config.changed(
        words=words,
        labels=labels,
        sides=len(train[0].sides),
        largest_size=max(example.size for example in train),
    )
    if not config.words:  # a resumed run keeps the one that it began with
        known = known.changed(convention=source.options.convention)
    data = known.dataset(train)
    known = known.changed(fingerprint=data.fingerprint(), file_checksum=checksum(source.path))
    if config.words and known != config:
        raise InputError("the training data has changed since this run began, so it cannot resume")
    data_summary = summary(task, source.readings)
    return Prepared(
        known, data, known.dataset(validation), source.notes, data_summary, validation, vectors
    )


def _with_trees(train: list[Example], notes: list[str]) -> list[Example]:
    """A plain sentence is read as a chain, which no parser should learn."""
    plain = [example for example in train if not all(map(has_tree, example.texts))]
    if not plain:
        return train
    notes.append(
        f"Without a tree: {counted(len(plain), 'training row')}. The bundled model parses them, "
        "and the new parser learns from its trees."
    )
    parsed = dict(zip(plain, parsed_by(bundled_parser(), plain), strict=True))
    return [parsed.get(example, example) for example in train]


def _word_vectors(config: Config, train: list[Example], notes: list[str]) -> dict[str, np.ndarray]:
    fold = config.find_task().fold
    words = {fold(word) for example in train for side in example.sides for word in words_only(side)}
    file = Path(config.settings.vectors)
    vectors = read_vectors(file, words, fold)
    found = len(words & vectors.keys())
    notes.append(
        f"{file.name} has vectors for {found:,} of the {len(words):,} training words, and adds "
        f"{len(vectors) - found:,} more words."
    )
    return vectors


def _fitting(
    config: Config, train: list[Example], validation: list[Example], notes: list[str]
) -> tuple[list[Example], list[Example]]:
    """Without the examples that are too long for the model."""
    longest = config.longest_input
    if longest == math.inf:
        return train, validation
    tokens = config.vocabulary().tokens

    def fits(example: Example) -> bool:
        return all(len(tokens(side)) <= longest for side in example.sides)

    before = len(train) + len(validation)
    train, validation = list(filter(fits, train)), list(filter(fits, validation))
    limit = f"{config.settings.most_positions:,} tokens"
    if not train or not validation:
        raise InputError(f"too few examples fit in {limit}")
    if dropped := before - len(train) - len(validation):
        notes.append(f"Left out {dropped:,} examples of over {limit}.")
    return train, validation
