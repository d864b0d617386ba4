"""Training, validation and test examples: from a folder, a file or the task's generator."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from engine.data.examples import Example, distinct
from engine.errors import InputError
from engine.tasks.base import Task
from engine.tasks.parts import Generator

_PREFIXES = {"train": ("train",), "validation": ("dev", "valid"), "test": ("test",)}
_MAX_GENERATED_VALIDATION = 4000
_GENERATED_TESTS_A_SIZE = 500


def data_files(path: Path, *parts: str) -> list[Path]:
    """The files of a folder that belong to these parts, or to any."""
    prefixes = tuple(prefix for part in parts or _PREFIXES for prefix in _PREFIXES[part])
    return sorted(f for f in path.iterdir() if f.is_file() and f.name.lower().startswith(prefixes))


@dataclass
class Source:
    task: Task
    path: Path | None
    seed: int = 0
    max_size: int | None = None
    split: str | None = None
    skip_bad_rows: bool = False
    notes: list[str] = field(default_factory=list)

    def _read(self, files: list[Path]) -> list[Example]:
        examples = []
        for file in files:
            reading = self.task.read_file(file)
            self.notes += reading.notes
            if bad := reading.bad_rows:
                if not self.skip_bad_rows:
                    more = f" ({len(bad) - 1:,} more)" if len(bad) > 1 else ""
                    raise InputError(f"{bad[0]}{more}. --skip-bad-rows leaves such rows out")
                self.notes.append(f"Skipped {len(bad):,} bad row(s); the first is {bad[0]}")
            if not reading.examples:
                raise InputError(f"{file}, line 1: the file has no rows that can be used")
            examples += reading.examples
        return examples

    def _hold_out(self, examples: list[Example]) -> tuple[list[Example], list[Example]]:
        most = _MAX_GENERATED_VALIDATION if self.path is None else math.inf
        return self.task.objective.hold_out(examples, self.seed, most)

    def _is_split_off(self, example: Example) -> bool:
        return self.split is not None and self.task.benchmark.splits[self.split](example)

    @property
    def _generator(self) -> Generator:
        if self.task.generator is None:
            raise InputError(f"the {self.task.name} task needs data: give --data PATH")
        return self.task.generator

    def _trainable(self, examples: list[Example]) -> list[Example]:
        return [
            example
            for example in examples
            if (self.max_size is None or example.size <= self.max_size)
            and not self._is_split_off(example)
        ]

    def _beyond_cut_off(self, file: Path) -> bool:
        size = re.fullmatch(r"train(\d+)", file.stem.lower())
        numbered_by_size = self.task.benchmark.last_size is not None and self.max_size is not None
        return bool(numbered_by_size and size and int(size[1]) > (self.max_size or 0))

    def training(self, count: int, wide: float = 0) -> tuple[list[Example], list[Example]]:
        """Training and validation examples. `count` and `wide` are for the generator."""
        validation: list[Example] = []
        if self.path is None:
            examples = self._generator.training_set(count, self.max_size, wide, Random(self.seed))
            if self.split:  # make up for those that it drops
                count = count * len(examples) // max(1, len(self._trainable(examples)))
                examples = self._generator.training_set(
                    count, self.max_size, wide, Random(self.seed)
                )
        elif self.path.is_dir():
            if not (files := data_files(self.path, "train") or self._lone_text()):
                raise InputError(f"{self.path} holds no file named train*")
            examples = self._read([file for file in files if not self._beyond_cut_off(file)])
            validation = self._trainable(self._read(data_files(self.path, "validation")))
        else:
            examples = self._read([self.path])
            if not self.task.objective.per_token:
                examples = self._hold_out(examples)[0]
        train = self._trainable(examples)
        if not validation:
            train, validation = self._hold_out(train)
        if not train or not validation:
            limit = "" if self.max_size is None else f" of size at most {self.max_size}"
            raise InputError(f"too few examples{limit} to train and validate on")
        return train, validation

    def _lone_text(self) -> list[Path]:
        """A folder of running text needs no special names."""
        if self.path and self.task.objective.per_token and not data_files(self.path):
            return sorted(self.path.glob("*.txt"))
        return []

    def test(self, trained_on_it: bool = False) -> list[Example]:
        """If the model was `trained_on_it`, only the part that training left aside."""
        if self.path is None:
            examples = self._generated_test()
        elif not self.path.is_dir():
            examples = self._read([self.path])
            examples = self._hold_out(examples)[1] if trained_on_it else examples
        elif files := data_files(self.path, "test"):
            examples = self._read(files)
        elif files := data_files(self.path, "validation"):
            self.notes.append("There are no test files, so this is the validation data.")
            examples = self._read(files)
        elif files := self._lone_text() or (
            data_files(self.path, "train") if trained_on_it else []
        ):
            self.notes.append("There are no test files, so this is the tenth kept for validation.")
            files = [file for file in files if not self._beyond_cut_off(file)]
            examples = self._hold_out(self._trainable(self._read(files)))[1]
        else:
            raise InputError(f"{self.path} holds no file named test*, dev* or valid*")
        if self.split:
            held = [example for example in examples if self._is_split_off(example)]
            examples = [example for example in held if example.size > (self.max_size or 0)] or held
            self.notes.append(f"Only the longer pairs that hold the pattern of split {self.split}.")
        if not examples:
            raise InputError("no example is left to test on")
        return examples

    def _generated_test(self) -> list[Example]:
        rng = Random("test")  # the same for every run, so that they can be compared
        return [
            example
            for size in self._generator.test_sizes
            for example in distinct(
                self._generator.generate(size, size, rng), _GENERATED_TESTS_A_SIZE
            )
        ]
