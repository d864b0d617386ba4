"""The numbers that shape a model and its training. `--set KEY=VALUE` changes one.

Every preset has these, and adds its own in a subclass.
"""

import math
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import msgspec
import numpy as np

from engine.errors import InputError, quoted
from engine.trees.forest import Ints

_NO_LIMIT = sys.float_info.max  # infinity itself is no setting


def about(meaning: str, low: float | None = None, high: float = _NO_LIMIT) -> msgspec.Meta:
    """Annotate a setting with what it means and, for a number, its range."""
    if low is None:
        return msgspec.Meta(description=meaning)
    return msgspec.Meta(description=meaning, ge=low, le=high)


class Setting(NamedTuple):
    """One field of a `Settings` class. Its annotation is `Annotated[type, about(...)]`."""

    name: str
    annotation: Any

    @property
    def meaning(self) -> str:
        return str(get_args(self.annotation)[1].description)

    @property
    def is_text(self) -> bool:
        return get_args(self.annotation)[0] is str

    @property
    def choices(self) -> dict[str, Any]:
        """Return the allowed values, by their spelling. A number has none."""
        kind = get_args(self.annotation)[0]
        values = (False, True) if kind is bool else get_args(kind)
        return {str(value).lower(): value for value in values}

    @property
    def allowed(self) -> str:
        kind, limits = get_args(self.annotation)
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        number = "a whole number" if kind is int else "a number"
        if limits.le == _NO_LIMIT:
            return f"{number} from {limits.ge:,} up"
        return f"{number} from {limits.ge:,} to {limits.le:,}"

    def read(self, value: Any) -> Any:
        """Convert and check a value, which may be given as text."""
        kind = get_args(self.annotation)[0]
        if self.is_text:
            return str(value)
        text = str(value).strip().lower()
        try:
            typed = self.choices[text] if self.choices else kind(text)
            return msgspec.convert(typed, self.annotation)
        except (KeyError, ValueError, msgspec.ValidationError):
            raise InputError(f"{self.name} must be {self.allowed}, not {quoted(text)}") from None


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    steps: Annotated[int, about("How many times the weights are updated", 1, 10**9)] = 1000
    starts: Annotated[
        int,
        about(
            "How many times training may begin again with new weights, if it goes badly", 1, 1000
        ),
    ] = 1
    good_enough: Annotated[
        float, about("The validation score at which it need not begin again", 0, 1)
    ] = 0.99
    batch_size: Annotated[int, about("How many examples each step learns from", 1, 10**6)] = 64
    optimiser: Annotated[
        Literal["adamw", "muon"],
        about("The rule that updates the weights; muon often needs fewer steps"),
    ] = "adamw"
    lr: Annotated[
        float, about("Learning rate: how far a step moves the weights, at its peak", 0)
    ] = 3e-3
    warmup: Annotated[
        float, about("Share of the steps over which the learning rate rises to its peak", 0, 1)
    ] = 0.1
    weight_decay: Annotated[
        float, about("How strongly each step pulls the weights towards zero", 0, 10)
    ] = 0.0
    clip: Annotated[
        float, about("A gradient that is longer than this is scaled down to it", 1e-9)
    ] = 1.0
    curriculum: Annotated[
        float, about("Share of the steps over which the examples grow from short to long", 0, 1)
    ] = 0.0
    balance: Annotated[
        float, about("As a curriculum starts, 1 draws rare labels as often as common ones", 0, 1)
    ] = 0.0
    word_dropout: Annotated[float, about("Share of training words shown as unknown", 0, 1)] = 0.0
    examples: Annotated[
        int, about("How many examples to generate, if there is no data file", 20, 10**8)
    ] = 150_000
    wide: Annotated[
        float, about("Share of generated logic pairs with up to six variables or nested not", 0, 1)
    ] = 0.0
    extra_pairs: Annotated[
        int,
        about("More generated logic pairs in a step, made from its examples' formulas", 0, 10**6),
    ] = 0
    validation_size: Annotated[
        int, about("Most examples that are kept back to check on training", 1, 10**8)
    ] = 2000
    brackets: Annotated[
        bool, about("Show a sequence model the tree, as brackets among its words")
    ] = False
    categories: Annotated[bool, about("Give the model each node's category, such as NP")] = False
    numeric: Annotated[bool, about("Predict each label as a number, not as a class")] = False
    vectors: Annotated[str, about("A GloVe or word2vec text file to start the words from")] = ""
    skip_bad_rows: Annotated[bool, about("Leave out bad rows, and count them")] = False
    threads: Annotated[int, about("CPU threads; 0 leaves the choice to the libraries", 0, 1024)] = 1

    @classmethod
    @cache
    def described(cls) -> dict[str, Setting]:
        fields = msgspec.structs.fields(cls)
        return {field.name: Setting(field.name, field.type) for field in fields}

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with these values, checked. Keys of other presets are passed over."""
        own = self.described()
        checked = {key: own[key].read(value) for key, value in changes.items() if key in own}
        return msgspec.structs.replace(self, **checked)

    @property
    def max_steps(self) -> int:
        """Count the steps of a run that needs all of its starts."""
        return self.steps * self.starts

    def end_of_start(self, step: int) -> int:
        """Give the last step of the start that is under way once so many steps are done."""
        return min(self.max_steps, self.steps * max(1, math.ceil(step / self.steps)))

    @property
    def lead_steps(self) -> int:
        """Count the steps of a start that go by before a curriculum begins."""
        return 0

    @property
    def learns_by_length(self) -> bool:
        """Say whether a curriculum goes by the number of tokens, in place of the task's sizes."""
        return False

    @property
    def tighter_word(self) -> str:
        """Name the connective that is to bind more tightly, where a task could write it so."""
        return ""

    @property
    def max_positions(self) -> float:
        """Return how many positions the encoder can read."""
        return math.inf

    @property
    def attends_by_tree(self) -> bool:
        """Is its attention masked by the parse?"""
        return False

    @property
    def drawn_worlds(self) -> int:
        """Count the worlds that it draws to answer. With any, it can read every variable."""
        return 0

    @property
    def unused(self) -> tuple[str, ...]:
        """List the settings that the values of the others leave without effect."""
        return ()

    def chances(self, sizes: Ints, output_lengths: Ints) -> np.ndarray | None:
        """Give each training example's chance of being drawn, or None to take them all in turn."""
        return None

    def check(self, causal: bool) -> None:
        """Refuse values that are each allowed, but do not go together."""


def read_assignments(assignments: Iterable[str]) -> dict[str, str]:
    changes = {}
    for assignment in assignments:
        key, equals, value = str(assignment).partition("=")
        if not equals:
            raise InputError(f"a setting is KEY=VALUE, not {quoted(str(assignment))}")
        changes[key] = value
    return changes
