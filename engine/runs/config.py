"""A run's config holds everything needed to build its model and to train it again."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

import engine
from engine.data.datasets import Dataset
from engine.data.examples import Example
from engine.data.labels import Spellings
from engine.data.reading import Convention, ReadOptions, TreeForm
from engine.data.snapshot import Snapshot
from engine.data.vocabulary import OpenVocabulary, Vocabulary
from engine.errors import InputError, option
from engine.metrics import Metric
from engine.models.batch import CLOSE_ID, FIRST_WORD_ID, OPEN_ID
from engine.models.network import Network
from engine.models.preset import Problem
from engine.models.presets import PRESETS
from engine.models.settings import Settings
from engine.objectives import Objective
from engine.runs import storage
from engine.runs.code import CELL, ENCODER, TASK, Code, Files, Origin
from engine.runs.devices import check_backend, choose_backend
from engine.runs.task_presets import find_preset
from engine.tasks import get_task
from engine.tasks.base import Task
from engine.tasks.exact.task import unopened
from engine.tasks.labelling import Labelling
from engine.tasks.sources import Source
from engine.user.building import build_cell, build_encoder, is_torch_class

FORMAT = 3
# A sweep's folders are named by a digest of these, in this order.
_CHOSEN_FIELDS = (
    "preset",
    "task",
    "seed",
    "data",
    "label_column",
    "max_size",
    "split",
    "backend",
    "device",
)


def check_data_options(label_column: object, encoding: object, has_data: bool) -> None:
    """Check the options that say how a file is read: its label column's name, and its encoding."""
    data = option("data", "PATH")
    if encoding is not None and not (isinstance(encoding, str) and has_data):
        raise InputError(f"{option('encoding')} takes a name such as cp1251, and needs {data}")
    if label_column is None:
        return
    if not isinstance(label_column, str) or not label_column.strip():
        raise InputError(f"the label column is a heading, or a number from 1, not {label_column!r}")
    if not has_data:
        raise InputError(f"{option('label_column')} names a column of a file: give {data}")


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a run trains, as its `config.json` holds it. Most keys are the options of `train`.

    Attributes:
        split_seed: The seed by which a file's rows are held out. A run without one used `seed`.
        code: The file's name and digest, for each part that is a person's own code.
        encoder: The name of a person's Encoder, if it was chosen by one.
        encoder_settings: That Encoder's keyword arguments.
        command: The command that makes this run again.
        package: The version of Treelens that began it.
        tree_order: Whether even a sequence model gets its words in the order of the binary tree,
            as in formats 1 and 2.
        writes: Whether its answers are sequences. Then `labels` are their words.
        sides: The inputs of an example, 1 or 2.
        largest_size: That of the largest training example.
        convention: How its first file was read, so that later input is read alike.
        fingerprint: Of the training examples. It stops a resume on changed data.
        file_checksum: Of the files for training and validation. By it, `eval` knows them under
            any name.
    """

    preset: str
    task: str
    settings: Settings  # of the preset's own subclass
    seed: int = 0
    data: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    max_size: int | None = None
    split: str | None = None
    hold_out: str | None = None  # COLUMN=VALUE
    max_depth: int | None = None
    split_seed: int | None = None
    backend: str = "auto"
    device: str = "cpu"
    code: tuple[Origin, ...] = ()
    encoder: str = ""
    encoder_settings: dict[str, bool | int | float | str | None] = {}
    command: str = ""
    package: str = engine.__version__
    tree_order: bool = False
    writes: bool = False  # a run must say so, since its task's file may not be open
    # Known once the data has been read:
    words: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    sides: int = 0
    largest_size: int = 0
    convention: Convention = Convention()
    fingerprint: int = 0
    file_checksum: int = 0

    def changed(self, **fields: Any) -> "Config":
        return msgspec.structs.replace(self, **fields)

    def choices(self) -> dict[str, Any]:
        """Return all that the user chose, by name."""
        chosen = {name: getattr(self, name) for name in _CHOSEN_FIELDS}
        files = dict.fromkeys(str(origin) for origin in self.code)
        for name in ("encoding", "hold_out", "max_depth"):  # older digests lack these
            if getattr(self, name) is not None:
                chosen[name] = getattr(self, name)
        chosen["code"] = " ".join(files) or None
        if self.encoder:
            chosen["encoder"] = self.encoder
        return chosen | self.all_settings()

    def all_settings(self) -> dict[str, Any]:
        return self.settings.as_dict() | self.encoder_settings

    @property
    def model_name(self) -> str:
        """Name its kind of model, as `--model` does."""
        return self.encoder or self.preset

    def origin(self, part: str) -> Origin | None:
        return next((origin for origin in self.code if origin.part == part), None)

    def user_part(self, part: str) -> Any:
        """Give the class or the task that the run takes from a person's file, or None."""
        origin = self.origin(part)
        return origin.value if origin else None

    @property
    def cell(self) -> str | None:
        """Name the file that the run's Cell came from, if it has one."""
        origin = self.origin(CELL)
        return origin.file if origin else None

    @property
    def needs_torch(self) -> bool:
        return is_torch_class(self.user_part(CELL)) or is_torch_class(self.user_part(ENCODER))

    def choose_backend(self, processes: int) -> tuple[str, str]:
        """Choose the backend and the device to train on."""
        return choose_backend("torch" if self.needs_torch else self.backend, self.device, processes)

    def find_task(self) -> Task:
        origin = self.origin(TASK)
        if origin is None:
            return get_task(self.task)
        return origin.value if origin.is_open else unopened(self.task, self.labels, self.writes)

    def check(self) -> None:
        task = self.find_task()
        preset = find_preset(self.preset, task)
        check_backend(self.backend, self.device)
        self.settings.check(causal=task.objective.causal)
        check_data_options(self.label_column, self.encoding, self.data is not None)
        self._check_split(task)
        if preset.needs_user_encoder and not self.origin(ENCODER):
            raise InputError(
                f"the model {preset.name} is a file's Encoder: give {option('code', 'FILE')}"
            )
        if self.origin(CELL) and not preset.takes_user_cell:
            raise InputError(f"{preset.name} has no place for a cell of your own")
        for name in ("seed", "max_size", "max_depth", "largest_size"):
            value = getattr(self, name)
            if value is not None and value < 0:
                raise InputError(f"{name} must be a whole number from 0 up, not {value!r}")
        fewest_sides = len(task.fields) - task.optional_fields
        if self.words and not fewest_sides <= self.sides <= len(task.fields):
            raise InputError(f"{task.name} cannot have {self.sides} sides")

    def _check_split(self, task: Task) -> None:
        is_known = all(origin.is_open for origin in self.code if origin.part == TASK)
        if is_known and self.split is not None and self.split not in task.benchmark.splits:
            choices = ", ".join(task.benchmark.splits) or "none"
            raise InputError(f"{task.name} has no split {self.split!r}; its splits are: {choices}")
        if self.max_depth is not None:
            task.require("trees", "depth")
            if not self.data and task.generator and task.generator.fixed_split(self.split):
                raise InputError(f"{task.name} has fixed tests; choose one with {option('split')}")
        if self.hold_out is None:
            return
        if not isinstance(self.hold_out, str) or "=" not in self.hold_out[1:]:
            raise InputError(f"{option('hold_out')} takes COLUMN=VALUE, not {self.hold_out!r}")
        if not self.data:
            raise InputError(
                f"{option('hold_out')} names a column of a file: give {option('data', 'PATH')}"
            )
        if self.split:
            raise InputError(f"give {option('hold_out')} or {option('split')}, and not both")

    @property
    def may_choose_brackets(self) -> bool:
        """Does the setting `brackets` apply? Logic always has Bowman's, as published figures do."""
        preset = PRESETS.get(self.preset)  # a Hugging Face model has none
        task = self.find_task()
        if preset is None or preset.follows_tree or preset.reads_any_word:
            return False
        if preset.reads_as_written:
            return False
        is_logic = task.types_brackets and not self.origin(TASK)
        return not (is_logic or not task.has("trees") or self.settings.attends_by_tree)

    @property
    def gets_parse(self) -> bool:
        """Is the model given the input's tree, in any form? If not, it gets what was written."""
        if self.may_choose_brackets:
            return self.settings.brackets
        if not self.find_task().has("trees") or self.reads_as_written:
            return False
        return not self.tree_form.is_english

    @property
    def reads(self) -> str:
        """Say in a few words what the model is given of an input."""
        if not self.find_task().has("trees"):
            return "characters"
        if not self.gets_parse and self.origin(TASK):
            return "the typed text"
        if not self.gets_parse and self.find_task().types_brackets:
            return "words and the brackets that are needed"
        if not self.gets_parse:
            given = "words"
        elif PRESETS[self.preset].follows_tree or self.settings.attends_by_tree:
            given = "the tree"
        else:
            given = "words and brackets"
        return f"{given}, with categories" if self.tree_form.categories else given

    @property
    def reads_as_written(self) -> bool:
        """Is the parse taken out before the words become ids?"""
        if self.preset in PRESETS and PRESETS[self.preset].reads_as_written:
            return True
        return self.may_choose_brackets and not (self.settings.brackets or self.tree_order)

    @property
    def longest_input(self) -> float:
        """Return the most `Vocabulary.tokens` that a side may have.

        The model's own limit is in positions, and most models skip some of a parse's brackets.
        """
        positions = self.settings.max_positions
        preset = PRESETS[self.preset]
        has_no_brackets = not self.find_task().has("trees") or self.reads_as_written
        if positions == math.inf or has_no_brackets or preset.reads_every_token:
            return positions
        if not preset.reads_typed_tokens:
            return (3 * positions - 1) // 2  # n words are 3n - 2 tokens, and 2n - 1 positions
        return positions if self.gets_parse else 3 * positions - 2  # the words alone count

    @property
    def variables(self) -> tuple[str, ...]:
        """List the words for truth values that the model can read."""
        task = self.find_task()
        if task.meaning and self.settings.drawn_worlds:
            return task.meaning.variables
        return task.table_variables

    @property
    def labelling(self) -> Labelling:
        return self.find_task().labelling(self.settings.numeric)

    @property
    def objective(self) -> Objective:
        return self.labelling.objective(self.labels)

    @property
    def metric(self) -> Metric:
        return self.labelling.objective(()).metric

    @property
    def tree_form(self) -> TreeForm:
        preset = PRESETS[self.preset]
        # A category's marker shows where its phrase begins.
        may_see_categories = not (preset.reads_any_word or self.reads_as_written)
        has_categories = self.find_task().has_user_labels
        categories = self.settings.categories and may_see_categories and has_categories
        is_curried = categories or preset.reads_curried_trees
        keeps_order = not preset.follows_tree and not self.tree_order
        return TreeForm(
            is_curried,
            categories,
            is_english=preset.reads_any_word,
            keeps_order=keeps_order,
            has_old_words=self.convention.is_old,
        )

    def source(
        self,
        data: Path | None,
        is_training_data: bool,
        skip_bad_rows: bool = False,
        label_column: str | None = None,
        group_column: str | None = None,
        encoding: str | None = None,
        snapshot: Snapshot | None = None,
    ) -> Source:
        """Open `data` to be read as the training data was. It may be that very data."""
        column, _, value = (self.hold_out or "").partition("=")
        options = ReadOptions(
            hold_out=(column.strip(), value.strip()) if column and is_training_data else None,
            label_column=label_column or (self.label_column if is_training_data else None),
            encoding=encoding or (self.encoding if is_training_data else None),
            convention=self.convention,
            labels=self.labels,
            sides=self.sides or None,
            max_variables=len(self.variables),
            is_training_data=is_training_data,
            form=self.tree_form,
            group_column=group_column,
        )
        return Source(
            task=self.find_task(),
            path=data,
            seed=self.seed if data is None or self.split_seed is None else self.split_seed,
            max_depth=self.max_depth,
            max_size=self.max_size,
            split=self.split,
            skip_bad_rows=skip_bad_rows or self.settings.skip_bad_rows,
            options=options,
            spellings=Spellings(self.labels),
            numeric=self.settings.numeric,
            snapshot=snapshot or Snapshot(),
        )

    def vocabulary(self) -> Vocabulary:
        task = self.find_task()
        if PRESETS[self.preset].reads_any_word:
            return OpenVocabulary(self.words, task.fold)
        if self.reads_as_written:
            notation = task.notation.with_tighter(self.settings.tighter_word)
            return Vocabulary(self.words, task.fold, True, tokens=notation.as_written)
        return Vocabulary(self.words, task.fold, bracketed=task.has("trees"))

    def fitting(self, examples: list[Example]) -> list[Example]:
        """Leave out the examples that are too long for the model. Running text is cut to fit."""
        longest = self.longest_input
        if longest == math.inf and not self.writes:
            return examples
        return self.labelling.fitting(examples, self.vocabulary(), longest)

    def dataset(self, examples: Sequence[Example]) -> Dataset:
        positions = self.settings.max_positions
        return self.labelling.dataset(
            examples, self.vocabulary(), self.labels, self.sides, positions
        )

    def class_of(self, examples: Sequence[Example]) -> list[str]:
        """Name each example's class: its label, or the grade that is nearest to its number."""
        return self.labelling.class_of(examples, self.labels)

    def with_code(self, files: Files) -> "Config":
        """Execute the files that a person has named, and take this run's own parts from them."""
        if files and not self.code:
            raise InputError(f"this run has no code of its own, so it takes no {option('code')}")
        parts = Code.open(files).for_run(self.origin(ENCODER), self.encoder).parts
        for origin in self.code:
            if origin.part not in parts:
                raise InputError(
                    f"this run takes its {origin.part} from {origin.file}. A run never executes "
                    f"code by itself: name that file again with {option('code', 'FILE')}"
                )
        config = self.changed(code=tuple(parts[origin.part] for origin in self.code))
        task = config.find_task()
        if task.name != self.task:
            raise InputError(f"this run is for the task {self.task}, not {task.name}")
        config._check_split(task)
        has_other_labels = task.labels not in ((), self.labels)  # an output's words need no list
        is_changed = has_other_labels or task.objective.writes != self.writes
        if self.words and config.user_part(TASK) and is_changed:
            raise InputError(f"the task {task.name} had other labels when this run was trained")
        return config

    def build(self) -> Network:
        """Build a new model on the numpy backend. Any user code must be open: see `with_code`."""
        task = self.find_task()
        word_ids = enumerate(self.words, FIRST_WORD_ID)
        cell, encoder = self.user_part(CELL), self.user_part(ENCODER)
        problem = Problem(
            words=FIRST_WORD_ID + len(self.words),
            classes=len(self.labels),
            sides=self.sides,
            causal=task.objective.causal,
            writes=task.objective.writes,
            variable_ids=tuple(number for number, word in word_ids if word in self.variables),
            parse_ids=() if self.gets_parse else (OPEN_ID, CLOSE_ID),
            user_cell=cell and partial(build_cell, cell),
            user_encoder=encoder and partial(build_encoder, encoder, self.encoder_settings),
        )
        network = PRESETS[self.preset].build(self.settings, problem)
        if network.ladder:
            network.id_of = self.vocabulary().__getitem__
        return network

    def save(self, path: Path) -> None:
        storage.write_json(path, msgspec.to_builtins(self), FORMAT)


def differences(first: Config, second: Config) -> dict[str, tuple[Any, Any]]:
    """Pair the choices that differ. A setting that only one preset has is None for the other."""
    a = first.choices()
    b = second.choices()
    pairs = {name: (a.get(name), b.get(name)) for name in a | b}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
