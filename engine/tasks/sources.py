"""Training, validation and test examples: from a folder, a file or the task's generator."""

import dataclasses
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from engine.data import folders
from engine.data.examples import Example, distinct
from engine.data.labels import Spellings, labels_of, odd_label_warnings, unseen_label_warnings
from engine.data.reading import Convention, Reading, ReadOptions
from engine.errors import InputError, counted
from engine.tasks.base import Task
from engine.tasks.parts import Generator

_MAX_GENERATED_VALIDATION = 4000
_GENERATED_TESTS_A_SIZE = 500
_OWN_LABELS_ADVICE = "For labels of your own, train with --task trees"
_HELD_OUT_TENTH = "The model was trained on this file, so only its held-out tenth is scored."
_VALIDATION_TENTH = "There are no test files, so this is the tenth kept for validation."
SEEDED_TEST_NOTES = {_HELD_OUT_TENTH, _VALIDATION_TENTH}  # the seed chose these tests


def is_wrong_format(reading: Reading) -> bool:
    """Then the rows are not at fault, and skipping them would leave only accidents."""
    return len(reading.bad_rows) > len(reading.examples)


def wrong_format_message(task: Task, reading: Reading) -> str:
    bad = len(reading.bad_rows)
    rows = counted(bad + len(reading.examples), "row")
    advice = "" if task.has_own_labels else f"{_OWN_LABELS_ADVICE}. "
    return (
        f"{bad:,} of {rows} cannot be read, so the file may be for another task than "
        f"{task.name}, or in a format that Treelens does not read. "
        f"{advice}The file was taken as: {reading.layout}"
    )


@dataclass
class Source:
    """`path` is a file, a folder, or None for generated examples."""

    task: Task
    path: Path | None
    seed: int = 0
    max_size: int | None = None
    split: str | None = None
    skip_bad_rows: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)
    spellings: Spellings = field(default_factory=Spellings)
    is_numeric: bool = False
    # What it has found so far:
    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def read_file(self, file: Path) -> Reading:
        """The first file settles how the later ones are read."""
        reading = self.task.read_file(file, self.options)
        if self.task.has_own_labels and not self.is_numeric:
            self.spellings.unify(reading)
        if reading.examples and self.options.sides is None and not self.options.format_1:
            self.options = dataclasses.replace(self.options, sides=len(reading.examples[0].sides))
        if self.options.convention == Convention() and not self.options.format_1:
            self.options = dataclasses.replace(self.options, convention=reading.convention)
        self.readings.append(reading)
        self.notes += reading.notes
        if file != self.path and not self.options.format_1:
            self.notes += folders.copy_notes(file)
        return reading

    def _examples(self, files: list[Path]) -> list[Example]:
        examples = []
        for file in files:
            reading = self.read_file(file)
            self._check_bad_rows(reading)
            if not reading.examples:
                raise InputError(f"{file}, line 1: the file has no rows that can be used")
            examples += reading.examples
        return examples

    def _check_bad_rows(self, reading: Reading) -> None:
        if not reading.bad_rows:
            return
        first, *others = reading.bad_rows
        if is_wrong_format(reading):
            diagnosis = wrong_format_message(self.task, reading)
            if not self.skip_bad_rows or not reading.examples:
                raise InputError(f"{first}. {diagnosis}")
            self.notes.append(f"Warning: {diagnosis}.")
        if not self.skip_bad_rows:
            more = f" ({len(others):,} more)" if others else ""
            raise InputError(f"{first}{more}. --skip-bad-rows leaves such rows out")
        self.notes.append(
            f"Skipped {counted(len(reading.bad_rows), 'bad row')}; the first is {first}"
        )

    def files(self, part: str) -> list[Path]:
        """Those of a folder that are for "train", "validation" or "test"."""
        assert self.path
        return folders.data_files(self.path, part, self.options.format_1)

    def lone_texts(self) -> list[Path]:
        """A folder of running text needs no special names."""
        assert self.path
        if not self.task.objective.per_token or any(map(self.files, folders.PARTS)):
            return []
        return sorted(self.path.glob("*.txt"))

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
        max_size = math.inf if self.max_size is None else self.max_size
        return [e for e in examples if e.size <= max_size and not self._is_split_off(e)]

    def _is_beyond_cut_off(self, file: Path) -> bool:
        """A benchmark may have a file for each size: train0, train1 and so on."""
        numbered = re.fullmatch(r"train(\d+)", file.stem.lower())
        if not numbered or self.task.benchmark.last_size is None or self.max_size is None:
            return False
        return int(numbered[1]) > self.max_size

    def _training_examples(self, files: list[Path]) -> list[Example]:
        return self._examples([file for file in files if not self._is_beyond_cut_off(file)])

    def training(self, count: int, wide: float = 0) -> tuple[list[Example], list[Example]]:
        """Training and validation examples. `count` and `wide` are for the generator."""
        validation: list[Example] = []
        if self.path is None:
            examples = self._generated_training(count, wide)
        elif self.path.is_dir():
            files = self.files("train") or self.lone_texts()
            if not files:
                raise InputError(f"{self.path} holds no data file with 'train' in its name")
            examples = self._training_examples(files)
            validation = self._trainable(self._examples(self.files("validation")))
        else:
            examples = self._examples([self.path])
            if not self.task.objective.per_token:
                examples, _kept_for_test = self._hold_out(examples)
        train = self._trainable(examples)
        if self.path and len(train) < len(examples):
            dropped = counted(len(examples) - len(train), "row")
            reason = "the cut-off or the split" if self.split else f"the cut-off of {self.max_size}"
            self.notes.append(f"Left out of training by {reason}: {dropped}.")
        if not validation:
            train, validation = self._hold_out(train)
        if not train or not validation:
            limit = "" if self.max_size is None else f" of size at most {self.max_size}"
            different = counted(len({e.sides for e in [*train, *validation]}), "different input")
            message = f"too few examples{limit} to train and validate on: {different}"
            if self.path and self.task.generator:  # lone words pass for formulas
                message += f". The data was read as {self.task.name}. {_OWN_LABELS_ADVICE}"
            raise InputError(message)
        if self.task.has_own_labels and not self.is_numeric:
            self.notes += odd_label_warnings(train)
            self.notes += unseen_label_warnings(validation, labels_of(train), "validation")
        return train, validation

    def _generated_training(self, count: int, wide: float) -> list[Example]:
        examples = self._generator.training_set(count, self.max_size, wide, Random(self.seed))
        if not self.split:
            return examples
        # Draw again, with enough more to make up for those that the split takes out.
        kept = max(1, len(self._trainable(examples)))
        more = count * len(examples) // kept
        return self._generator.training_set(more, self.max_size, wide, Random(self.seed))

    def test(self, trained_on_it: bool = False) -> list[Example]:
        """If the model was `trained_on_it`, only the part that training left aside."""
        if self.path is None:
            examples = self._generated_test()
        elif self.path.is_dir():
            examples = self._folder_test(trained_on_it)
        else:
            examples = self._examples([self.path])
            if trained_on_it:
                _, examples = self._hold_out(examples)
                self.notes.append(_HELD_OUT_TENTH)
        if self.split:
            held = list(filter(self._is_split_off, examples))
            longer = [example for example in held if example.size > (self.max_size or 0)]
            examples = longer or held
            self.notes.append(f"Only the longer pairs that hold the pattern of split {self.split}.")
        if not examples:
            raise InputError("no example is left to test on")
        return examples

    def _folder_test(self, trained_on_it: bool) -> list[Example]:
        if files := self.files("test"):
            return self._examples(files)
        if files := self.files("validation"):
            self.notes.append("There are no test files, so this is the validation data.")
            return self._examples(files)
        files = self.lone_texts()
        if not files and trained_on_it:
            files = self.files("train")
        if not files:
            raise InputError(
                f"{self.path} holds no data file with 'test', 'dev' or 'val' in its name"
            )
        self.notes.append(_VALIDATION_TENTH)
        _, validation = self._hold_out(self._trainable(self._training_examples(files)))
        return validation

    def _generated_test(self) -> list[Example]:
        rng = Random("test")  # the same for every run, so that they can be compared
        examples = []
        for size in self._generator.test_sizes:
            stream = self._generator.generate(size, size, rng)
            examples += distinct(stream, _GENERATED_TESTS_A_SIZE)
        return examples
