"""Every number that shapes a model or its training. `--set KEY=VALUE` changes one."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from engine.errors import InputError, quoted
from engine.trees.schedule import SCHEDULES

MAX_TOKENS = 1024


def _setting(default: Any, allowed: Any, meaning: str) -> Any:
    """`allowed` is (lowest, highest) for a number, or the choices for a word."""
    return dataclasses.field(default=default, metadata={"allowed": allowed, "meaning": meaning})


@dataclass(frozen=True)
class Settings:
    width: int = _setting(128, (2, 4096), "Size of a state vector (not worlds)")
    head_width: int = _setting(128, (1, 4096), "Hidden size of the classifier (not worlds)")
    dropout: float = _setting(0.0, (0, 1), "Dropout inside the encoder (not worlds or lstm)")
    head_dropout: float = _setting(0.0, (0, 1), "Dropout before the classifier (not worlds)")
    schedule: str = _setting("level", SCHEDULES, "How a tree model batches its nodes")
    forget_bias: float = _setting(0.0, (-20, 20), "tree-lstm: where its forget gates start")
    slots: int = _setting(64, (1, 4096), "worlds: number of imagined worlds")
    channels: int = _setting(8, (1, 256), "worlds: size of each")
    layers: int = _setting(4, (1, 64), "transformer: depth")
    heads: int = _setting(4, (1, 64), "transformer: heads in a layer")
    positions: str = _setting(
        "relative", ("absolute", "relative", "counted"), "transformer: positions"
    )
    shared_layers: bool = _setting(False, (False, True), "transformer: one block for every layer")
    tree_attention: bool = _setting(False, (False, True), "transformer: see only one's own subtree")
    context: int = _setting(MAX_TOKENS, (1, MAX_TOKENS), "transformer: most tokens read")
    steps: int = _setting(1000, (1, 10**9), "Optimiser steps")
    batch_size: int = _setting(64, (1, 10**6), "Examples in a step, over all processes")
    optimiser: str = _setting(
        "adamw", ("adamw", "muon"), "Muon orthogonalises each matrix's update"
    )
    lr: float = _setting(3e-3, (0, math.inf), "Peak learning rate")
    warmup: float = _setting(0.1, (0, 1), "Share of the steps over which the rate rises")
    weight_decay: float = _setting(0.0, (0, 10), "Decoupled weight decay")
    clip: float = _setting(1.0, (1e-9, math.inf), "Largest gradient norm")
    curriculum: float = _setting(0.0, (0, 1), "Share of the steps that start with short examples")
    word_dropout: float = _setting(0.0, (0, 1), "Share of training words shown as unknown")
    examples: int = _setting(150_000, (20, 10**8), "How many to generate, without --data")
    wide: float = _setting(
        0.0, (0, 1), "logic: generated share with up to six variables, nested not"
    )
    validation_size: int = _setting(2000, (1, 10**8), "Most examples in a validation pass")
    skip_bad_rows: bool = _setting(False, (False, True), "Leave out bad rows, and count them")
    threads: int = _setting(1, (0, 1024), "CPU threads; 0 leaves the choice to the libraries")

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """With these values, given as themselves or as text, and checked."""
        fields = {field.name: field for field in dataclasses.fields(self)}
        for key in changes.keys() - fields.keys():
            raise InputError(f"unknown setting {quoted(key)}; choose from {', '.join(fields)}")
        return dataclasses.replace(self, **{k: _checked(fields[k], v) for k, v in changes.items()})


def read_assignments(assignments: Iterable[str]) -> dict[str, str]:
    changes = {}
    for assignment in assignments:
        key, equals, changes[key] = assignment.partition("=")
        if not equals:
            raise InputError(f"a setting is KEY=VALUE, not {quoted(assignment)}")
    return changes


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind: Any = type(field.default)
    allowed, text = field.metadata["allowed"], str(value).strip().lower()
    if kind in (str, bool):
        choices = {str(choice).lower(): choice for choice in allowed}
        if text in choices:
            return choices[text]
        raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {quoted(text)}")
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not allowed[0] <= number <= allowed[1] or number == math.inf:
        what = "a whole number" if kind is int else "a number"
        limits = f"from {allowed[0]:,} " + (f"to {allowed[1]:,}" if allowed[1] < math.inf else "up")
        raise InputError(f"{field.name} must be {what} {limits}, not {quoted(text)}")
    return number
