"""From a config to data in arrays and a place to compute."""

import ctypes
import dataclasses
import platform
from pathlib import Path
from random import Random
from typing import NamedTuple

import threadpoolctl

from engine import backends
from engine.errors import InputError
from engine.runs.config import Config, check_backend
from engine.runs.vocabulary import Encoded, encode, fingerprint, learn_names
from engine.tasks import get_task
from engine.tasks.files import checksum


class Prepared(NamedTuple):
    config: Config  # now with its vocabulary
    train: Encoded
    validation: Encoded
    notes: list[str]


def prepare_data(config: Config) -> Prepared:
    task, settings = get_task(config.task), config.settings
    source = config.source(Path(config.data) if config.data else None)
    train, validation = source.training(settings.examples, settings.wide)
    sides = 0 if task.continues_text else len(train[0].sides)
    if sides and config.preset == "transformer":
        before = len(train) + len(validation)
        train, validation = (
            [example for example in part if max(map(len, example.sides)) <= config.longest_input]
            for part in (train, validation)
        )
        if not train or not validation:
            raise InputError(f"too few examples fit in {settings.context:,} tokens")
        if dropped := before - len(train) - len(validation):
            source.notes.append(
                f"Left out {dropped:,} examples of over {settings.context:,} tokens."
            )
    if len(validation) > settings.validation_size:
        validation = Random(config.seed).sample(validation, settings.validation_size)
    words, labels = learn_names(task, train)
    largest = max(example.size for example in train)
    known = dataclasses.replace(
        config, words=words, labels=labels, sides=sides, largest_size=largest
    )
    data = encode(known, train)
    known = dataclasses.replace(
        known, fingerprint=fingerprint(data), file_checksum=checksum(source.path)
    )
    if config.words and known != config:
        raise InputError("the training data has changed since this run began, so it cannot resume")
    return Prepared(known, data, encode(known, validation), source.notes)


def choose_backend(backend: str, device: str, processes: int = 1) -> tuple[str, str]:
    """On a CPU, numpy is about level with torch or ahead, so torch is for GPUs and teams."""
    check_backend(backend, device)
    if backend == "numpy" and processes > 1:
        raise InputError("training in several processes needs the torch backend")
    if backend == "numpy" or (backend == "auto" and device == "cpu" and processes == 1):
        return "numpy", "cpu"
    device = backends.named("torch").find_device(device)
    return "numpy" if (backend, device, processes) == ("auto", "cpu", 1) else "torch", device


def tune_process(threads: int) -> None:
    if threads:
        threadpoolctl.threadpool_limits(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each step's arrays back to the system, then faults them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
