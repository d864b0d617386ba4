"""Training, validation and test examples: from a folder, a file or the task's generator."""

import dataclasses
import itertools
import math
import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from engine.data import folders
from engine.data.examples import Example
from engine.data.files import checksum
from engine.data.labels import Spellings
from engine.data.layout import user_labels_advice
from engine.data.reading import Convention, Reading, ReadOptions
from engine.data.sentences import words_only
from engine.data.snapshot import Snapshot
from engine.errors import InputError, counted, option
from engine.parses.syntax import is_marker
from engine.tasks.base import Task
from engine.tasks.parts import Generator, draw_split_test, draw_test
from engine.tasks.splits import Split

_MAX_GENERATED_VALIDATION = 4000
_MAX_DRAWS_AN_EXAMPLE = 10
_ROWS_TO_FIND_A_LABEL = 200
_HELD_OUT_TENTH = "The model was trained on this file, so only its held-out tenth is scored."
_HELD_OUT_DEEP = "The test is every row beyond the cut-off in depth, and a tenth of the others."


def _no_test_note(stand_in: str, is_old: bool) -> str:
    if stand_in == "training":
        return (
            "Warning: this run kept no data for a test, so these figures are of the rows that it "
            f"was trained on. Give {option('data')} for a test."
        )
    return (
        "This run kept no data for a test, so this is the validation data that chose its "
        f"checkpoint. Give {option('data')} for a test{', or train it again' if is_old else ''}."
    )


def is_wrong_format(reading: Reading) -> bool:
    """Then the rows are not at fault, and skipping them would leave only accidents."""
    return len(reading.bad_rows) > len(reading.examples)


def wrong_format_message(task: Task, reading: Reading) -> str:
    bad = len(reading.bad_rows)
    rows = counted(bad + len(reading.examples), "row")
    advice = "" if task.has_user_labels or task.objective.writes else f"{user_labels_advice()}. "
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
    max_depth: int | None = None
    skip_bad_rows: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)
    spellings: Spellings = field(default_factory=Spellings)
    numeric: bool = False  # the setting of that name
    snapshot: Snapshot = field(default_factory=Snapshot)
    # What it has found so far:
    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stand_in: str = ""  # "validation" or "training", if `test` could give only that data
    shared_sizes: Sequence[int] = ()  # of a generated test: see `draw_test`
    _unlabelled: dict[Path, bool] = field(default_factory=dict)

    def read_file(self, file: Path) -> Reading:
        """The first file settles how the later ones are read."""
        reading = self.task.read_rows(self.snapshot.file(file, self.options), self.options)
        self.task.labelling(self.numeric).tidy(reading, self.spellings)
        if reading.examples and self.options.sides is None:
            self.options = dataclasses.replace(self.options, sides=len(reading.examples[0].sides))
        if self.options.convention == Convention():
            self.options = dataclasses.replace(self.options, convention=reading.convention)
        self.readings.append(reading)
        self.notes += reading.notes
        return reading

    def _examples(self, files: list[Path]) -> list[Example]:
        examples = []
        for file in files:
            reading = next((each for each in self.readings if each.file.path == file), None)
            if reading is None:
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
        if is_wrong_format(reading) and not self.options.follows_old_rules:
            raise InputError(f"{first}. {wrong_format_message(self.task, reading)}")
        if not self.skip_bad_rows:
            more = f" ({len(others):,} more)" if others else ""
            raise InputError(f"{first}{more}. {option('skip_bad_rows', True)} leaves such rows out")
        self.notes.append(
            f"Skipped {counted(len(reading.bad_rows), 'bad row')}; the first is {first}"
        )

    def files(self, part: str) -> list[Path]:
        """List those for "train", "validation" or "test". A lone file is for training."""
        if self.path is None:
            return []
        in_folder = self.snapshot.folder(self.path)
        if in_folder is None:
            return [self.path] if part == "train" else []
        files = self.task.files_by_part(in_folder, self.options.has_quirk("files by prefix"))[part]
        return [file for file in files if part != "test" or not self._is_unlabelled(file)]

    def _is_unlabelled(self, file: Path) -> bool:
        """A benchmark such as GLUE keeps the labels of its test file to itself."""
        if not self.task.has_user_labels or self.options.convention.is_old:
            return False
        if file not in self._unlabelled:
            options = ReadOptions(encoding=self.options.encoding, max_rows=_ROWS_TO_FIND_A_LABEL)
            self._unlabelled[file] = False
            with suppress(InputError):  # reading it in earnest will say what is wrong
                reading = self.task.read_rows(self.snapshot.file(file, options), options)
                self._unlabelled[file] = not reading.examples
        return self._unlabelled[file]

    def checksum(self) -> int:
        """Give a number by which the data that trains a model, and chooses it, is known again."""
        files = [*self._training_files(), *self.files("validation")]
        if self.options.convention.is_old and files != [self.path]:
            return 0  # an old run recorded none for a folder
        # Without test files the same rows are split otherwise, and so are other data.
        of_files = checksum(self.snapshot.file(file, self.options) for file in files)
        return of_files + bool(self.files("test"))

    def input_of(self, example: Example) -> Hashable:
        """Two parses of one sentence are the same input, since some models see only the words."""
        if not self.task.has_user_labels or self.options.convention.is_old:
            return example.sides
        return tuple(
            " ".join(word for word in words_only(side) if not is_marker(word)).lower()
            for side in example.sides
        )

    def _hold_out(self, examples: list[Example]) -> tuple[list[Example], list[Example]]:
        most = _MAX_GENERATED_VALIDATION if self.path is None else math.inf
        return self.task.hold_out(examples, self.seed, most, self.input_of)

    @property
    def _split(self) -> Split:
        return Split(self.task, self.split, self.max_depth, self.options)

    def _split_off(self) -> list[Example]:
        """Gather all that the split matches."""
        if self.path is None:
            assert self.split
            return list(draw_split_test(self._generator, self.task.benchmark.splits[self.split]))
        files = [*self._training_files(), *self.files("validation"), *self.files("test")]
        examples = self._examples(files)
        self._split.check_column(self.readings)
        return list(filter(self._split.matches, examples))

    def _test_of_split(self) -> list[Example]:
        """Give the test that a person asked for, so that its inputs can be kept out of training."""
        if self._split.is_the_test:
            return self._split_off()
        if self.max_depth is None or self.path is None:
            return []
        return self._examples(self.files("test")) or self._training_and_test()[1]

    def check_test(self) -> None:
        """Refuse a split that would leave nothing to test on."""
        if self._split.name:
            examples = dataclasses.replace(self, notes=[], readings=list(self.readings)).test()
            self._split.check_depths(examples)

    @property
    def _generator(self) -> Generator:
        if self.task.generator is None:
            raise InputError(f"the {self.task.name} task needs data: give {option('data', 'PATH')}")
        return self.task.generator

    def _trainable(self, examples: list[Example]) -> list[Example]:
        max_size = math.inf if self.max_size is None else self.max_size
        small = (example for example in examples if example.size <= max_size)
        return list(itertools.filterfalse(self._split.holds_out, small))

    def _is_beyond_cut_off(self, file: Path) -> bool:
        """A benchmark may have a file for each size: train0, train1 and so on."""
        numbered = re.fullmatch(r"train(\d+)", file.stem.lower())
        if not numbered or file == self.path:
            return False
        if self.task.benchmark.last_size is None or self.max_size is None:
            return False
        return int(numbered[1]) > self.max_size

    def _training_files(self) -> list[Path]:
        return [file for file in self.files("train") if not self._is_beyond_cut_off(file)]

    def _training_and_test(self) -> tuple[list[Example], list[Example]]:
        """Read the training files. If there are no test files, a tenth of these is the test."""
        files = self.files("train")
        if not files:
            raise InputError(f"{self.path} holds no data file with 'train' in its name")
        examples = self._examples(self._training_files())
        is_one_table = files == [self.path] and self.task.has("examples")
        if self.files("test") or (self.options.convention.is_old and not is_one_table):
            return examples, []  # an old run split a test off nothing else
        if self._split.is_the_test:
            return examples, []
        deep = list(filter(self._split.is_too_deep, examples))
        kept, held_out = self._hold_out(
            [each for each in examples if not self._split.is_too_deep(each)]
        )
        return kept, held_out + deep

    def training(self, count: int, wide: float = 0) -> tuple[list[Example], list[Example]]:
        """Give the training and validation examples. `count` and `wide` are for the generator."""
        if self.path is None:
            examples = self._generated_training(count, wide)
        else:
            examples, _kept_for_test = self._training_and_test()
        validation = self._trainable(self._examples(self.files("validation")))
        train = self._trainable(examples)
        left_out = len(examples) - len(train)
        # The same input may stand in another row, or be typed in another way.
        inputs = set(map(self.input_of, self._test_of_split()))
        if inputs:
            train, validation = (
                [each for each in part if self.input_of(each) not in inputs]
                for part in (train, validation)
            )
        twins = len(examples) - left_out - len(train)
        self._split.check_training(examples, train, twins)
        if self.path and left_out:
            cut_off = "" if self.max_size is None else f"the cut-off of {self.max_size}"
            reason = " or ".join(filter(None, [cut_off, self._split.name]))
            self.notes.append(f"Left out of training by {reason}: {counted(left_out, 'row')}.")
        if self.path and twins:
            self.notes.append(f"Left out for the words of a test row: {counted(twins, 'row')}.")
        if not validation:
            train, validation = self._hold_out(train)
        if train and not validation:  # a task may find them too few to part with any
            validation = train
            self.notes.append(
                f"With only {counted(len(train), 'example')}, none is held out: "
                "the validation figures are those of the training data."
            )
        if not train or not validation:
            limit = "" if self.max_size is None else f" of size at most {self.max_size}"
            different = counted(len({e.sides for e in [*train, *validation]}), "different input")
            raise InputError(f"too few examples{limit} to train and validate on: {different}")
        labelling = self.task.labelling(self.numeric)
        self.notes += labelling.check(train, validation, self.options.convention.is_old)
        return train, validation

    def _generated_training(self, count: int, wide: float) -> list[Example]:
        if fixed := self._generator.fixed_split(self.split):
            examples = fixed[0]
            return examples if len(examples) <= count else Random(self.seed).sample(examples, count)
        examples = self._generator.training_set(count, self.max_size, wide, Random(self.seed))
        if self._split.name and (kept := len(self._trainable(examples))):
            # Draw again, with enough more to make up for those that the split takes out.
            more = min(count * len(examples) // kept, _MAX_DRAWS_AN_EXAMPLE * count)
            examples = self._generator.training_set(more, self.max_size, wide, Random(self.seed))
        if self.split or self.options.convention.is_old:
            return examples
        test, shared_sizes = draw_test(self._generator, self.max_size)
        kept_out = {each.sides for each in test if each.size not in shared_sizes}
        return [example for example in examples if example.sides not in kept_out]

    def test(self) -> list[Example]:
        """Give the test examples. Of a model's own data, that is only what training left aside."""
        if self.path is None and (fixed := self._generator.fixed_split(self.split)):
            return fixed[1]
        if self._split.is_the_test and (self.path is None or self.options.is_training_data):
            examples = self._split_off()
        elif self.path is None:
            drawn, self.shared_sizes = draw_test(self._generator)
            examples = list(drawn)
        elif files := self.files("test"):
            examples = self._examples(files)
        elif self.options.is_training_data:
            _, examples = self._training_and_test()
            if examples:
                self.notes.append(_HELD_OUT_TENTH if self.max_depth is None else _HELD_OUT_DEEP)
            else:
                train, examples = self.training(0)
                self.stand_in = "training" if examples is train else "validation"
                self.notes.append(_no_test_note(self.stand_in, self.options.convention.is_old))
        else:
            examples = self._examples(self._files_without_test())
        if self._split.is_the_test:
            examples = list(filter(self._split.matches, examples))
            self.notes.append(self._split.test_note)
        elif self.split:
            held = list(filter(self._split.matches, examples))
            longer = [example for example in held if example.size > (self.max_size or 0)]
            examples = longer or held
            self.shared_sizes = ()
            which = "longer pairs" if self.max_size else "examples"
            self.notes.append(f"Only the {which} that hold the pattern of split {self.split}.")
        if not examples:
            raise self._split.nothing_to_test(self.readings)
        return examples

    def _files_without_test(self) -> list[Path]:
        """Choose what to score of data that the model never met: all, unless it is for training."""
        files = self.files("validation") or self.files("train")
        is_for_training = files != [self.path] and folders.data_files(files, "train")
        if not files or is_for_training:
            raise InputError(
                f"{self.path} holds no data file with 'test', 'dev' or 'val' in its name"
            )
        return files
