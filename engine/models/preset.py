"""A preset declares a named model: its settings, their defaults by task, and how it is built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine import nn
from engine.models.encoder import Encoder
from engine.models.network import Network
from engine.models.settings import Settings

# Ways of training that suit several presets.
LOGIC_RECIPE = dict(batch_size=128, examples=300_000, optimiser="muon", lr=5e-3, weight_decay=0.05)
EXTRA_PAIRS_RECIPE = dict(extra_pairs=1500, examples=150_000, validation_size=1000)
LISTOPS_RECIPE = dict(LOGIC_RECIPE, steps=8000, curriculum=0.6)
SEQUENCES_RECIPE = dict(
    steps=2000, optimiser="muon", lr=6e-3, warmup=0.05, weight_decay=0.05, validation_size=300
)
FEW_RECIPE = dict(steps=300, lr=5e-3)  # for a handful of examples
TREEBANK_RECIPE = dict(
    steps=1500, batch_size=32, lr=5e-3, head_dropout=0.3, word_dropout=0.1, weight_decay=0.1
)


@dataclass(frozen=True)
class Problem:
    """Holds all that a model is told about its task and data."""

    words: int  # the size of the vocabulary
    classes: int
    sides: int  # 1, or 2 if an input is a pair
    causal: bool = False  # it answers at every token, so it must not see those that follow
    writes: bool = False  # its answer is a sequence of the classes
    variable_ids: tuple[int, ...] = ()  # the words that stand for truth values
    parse_ids: tuple[int, ...] = ()  # tokens that only mark the parse, and that nobody types
    user_cell: Callable[[int, float], nn.Module] | None = None  # from the width and the dropout
    user_encoder: Callable[[int, int], Encoder] | None = None  # from `words` and the width


@dataclass(frozen=True)
class Preset:
    name: str
    description: str
    settings: type[Settings]
    build: Callable[[Any, Problem], Network]  # from its own settings; on the numpy backend
    tuned: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by the task's name
    follows_tree: bool = False  # it computes along the input's tree; the others read a sequence
    reads_as_written: bool = False  # on every task: it is never given the brackets of the parse
    can_be_causal: bool = False
    can_write: bool = False  # an output sequence
    only_writes: bool = False
    poor_fit: str = ""  # what a run says if none of its starts was good enough
    takes_user_cell: bool = False
    needs_user_encoder: bool = False
    reads_every_token: bool = False  # with both brackets of the parse
    reads_typed_tokens: bool = False  # its limit on positions counts just the typed tokens
    needs_truth_tables: bool = False  # its shape only suits formulas
    tasks: tuple[str, ...] = ()  # the only ones that it suits, with the usual one first
    reads_any_word: bool = False  # by its pieces; and a sentence is cut into words as English
    reads_curried_trees: bool = False
    learns_to_parse: bool = False  # from the training trees
    title: str = ""  # in plain words, to stand beside the name

    @property
    def is_told_tree(self) -> bool:
        """Is the tree handed to it? If not, it has to find any structure in a row of words."""
        return self.follows_tree and not self.learns_to_parse

    def defaults(self, task: str, is_generated: bool) -> Settings:
        """`tuned["generated logic"]` adds to `tuned["logic"]`, where there is no data file."""
        generated = self.tuned.get(f"generated {task}", {}) if is_generated else {}
        if task == "exact" and task not in self.tuned:  # a user's task is most like logic
            task = "logic"
        return self.settings().changed({**self.tuned.get(task, {}), **generated})
