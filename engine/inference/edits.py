"""Changes to a forward pass. Each becomes a hook on one of the encoder's sites."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from engine import backends
from engine.backends import AnyTensor
from engine.errors import InputError, check_index, counted
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.encoder import Capability
from engine.models.network import Network
from engine.models.sites import Hook, Site
from engine.models.worked.block import ATTENTION, BRANCH_OUTPUTS
from engine.trees.forest import Ints


class Edit(ABC):
    """An `Ablate`, a `Patch` or a `Bind`."""

    @abstractmethod
    def check(self, network: Network) -> None:
        """Raise an InputError unless this model has the place to be edited."""

    def check_input(self, network: Network, lengths: Sequence[int]) -> None:  # noqa: B027
        """Raise an InputError unless it lies within an input whose sides have these lengths."""

    def after_dropping(self, positions: int) -> "Edit | None":
        """Move the edit for an input that lost its first `positions`; None if it was there."""
        return self

    @abstractmethod
    def hook(self, network: Network, sides: Ints, starts: Ints) -> Hook:
        """Make its hook, for a batch whose sequence n is side `sides[n]` from `starts[n]`."""


def _check_index(edit: Edit, name: str, index: Any, count: int, owner: str) -> None:
    try:
        check_index(name, index, count, owner)
    except InputError as error:
        raise InputError(f"{edit!r}: {error}") from None


@dataclass(frozen=True)
class Ablate(Edit):
    """Switch one attention head off, or one `part` of a block: "attention" or "feed_forward".

    Its result is zero at every position, on every side. `layer` and `head` count from 0, as the
    first two axes of `Side.attention` do. Even where layers share their weights, as in the bundled
    transformer, it acts on that one layer only.

        model.predict(pairs, edits=[engine.Ablate(layer=2, head=0)])
        model.predict(pairs, edits=[engine.Ablate(layer=2, part="feed_forward")])
    """

    layer: int
    head: int | None = None
    part: str | None = None

    def __repr__(self) -> str:
        given = {"layer": self.layer, "head": self.head, "part": self.part}
        written = [f"{name}={value!r}" for name, value in given.items() if value is not None]
        return f"Ablate({', '.join(written)})"

    def check(self, network: Network) -> None:
        encoder = network.encoder
        if Capability.ATTENTION not in encoder.offers:
            raise InputError(f"{self!r}: this model has no attention heads")
        if (self.head is None) == (self.part is None):
            raise InputError(f"{self!r}: give either a head or a part")
        if self.part is None:
            if Capability.HEADS not in encoder.offers:
                raise InputError(
                    f"{self!r}: this model's heads cannot be switched off from outside"
                )
        elif self.part not in tuple(BRANCH_OUTPUTS):
            raise InputError(f"{self!r}: the parts are {' and '.join(map(repr, BRANCH_OUTPUTS))}")
        elif not encoder.offers & {Capability.RESIDUAL, Capability.BLOCK}:
            raise InputError(f"{self!r}: this model's parts cannot be switched off from outside")
        _check_index(self, "layer", self.layer, encoder.attention_layers, "the model's attention")
        if self.part is None:
            _check_index(self, "head", self.head, encoder.heads, "each layer")

    def hook(self, network: Network, sides: Ints, starts: Ints) -> Hook:
        if self.part is not None:
            return Hook(BRANCH_OUTPUTS[self.part], self.layer, lambda added, _: added * 0.0)
        is_off = np.arange(network.encoder.heads) == self.head
        is_off = is_off[:, None, None]  # (heads, 1, 1), against (batch, heads, time, head width)

        def silence(heads: AnyTensor, positions: Ints) -> AnyTensor:
            return heads.masked_fill(backends.of(heads).constant(is_off, heads), 0.0)

        return Hook(Site.HEADS, self.layer, silence)


@dataclass(frozen=True, eq=False, repr=False)
class Patch(Edit):
    """Replace the state at one position by `value`. All that is computed from it follows.

    `side`, `layer` and `position` count from 0, and name `trace.sides[side].states[layer,
    position]`. A tree model or an LSTM has only layer 0. The layer "counters" names
    `trace.sides[side].counters[position]`.

        donor = model.trace("not b", "a").sides[0].states[0, 1]
        model.trace("not a", "a", edits=[engine.Patch(side=0, layer=0, position=1, value=donor)])
    """

    side: int
    layer: int | str
    position: int
    value: Any

    def __post_init__(self) -> None:
        try:
            copy = np.array(self.value, float)  # so that the caller may go on to change theirs
        except (TypeError, ValueError) as error:
            raise InputError(f"a patch's value must be a vector of numbers: {error}") from error
        object.__setattr__(self, "value", copy)

    def __repr__(self) -> str:
        place = f"side={self.side!r}, layer={self.layer!r}, position={self.position!r}"
        return f"Patch({place}, value=<array of shape {self.value.shape}>)"

    @property
    def _is_of_counters(self) -> bool:
        return isinstance(self.layer, str) and self.layer == Site.COUNTERS

    def check(self, network: Network) -> None:
        encoder = network.encoder
        if Capability.PATCHING not in encoder.offers:
            raise InputError(f"{self!r}: this model's states cannot be patched")
        _check_index(self, "side", self.side, network.sides, "an input")
        if self._is_of_counters:
            if not encoder.has_counters:
                raise InputError(f"{self!r}: this model has no counters")
            shape, expected = (encoder.heads,), "a number for each head"
        else:
            _check_index(self, "layer", self.layer, encoder.state_layers, "a side's `states`")
            shape, expected = (encoder.width,), "a state's shape"
        if self.value.shape != shape:
            raise InputError(f"{self!r}: the value must have {expected}, {shape}")
        if not (np.abs(self.value) <= np.finfo(np.float32).max).all():
            raise InputError(f"{self!r}: the value must be finite")

    def check_input(self, network: Network, lengths: Sequence[int]) -> None:
        _check_index(self, "position", self.position, lengths[self.side], f"side {self.side}")

    def after_dropping(self, positions: int) -> "Patch | None":
        if self.position < positions:
            return None
        return Patch(self.side, self.layer, self.position - positions, self.value)

    def hook(self, network: Network, sides: Ints, starts: Ints) -> Hook:
        targets = starts[sides == self.side] + self.position

        def replace(states: AnyTensor, positions: Ints) -> AnyTensor:
            is_target = np.isin(positions, targets)[..., None]  # (..., 1), against the width
            if not is_target.any():
                return states
            ops = backends.of(states)
            others = states.masked_fill(ops.constant(is_target, states), 0.0)
            return others + ops.constant(np.where(is_target, self.value, 0.0), states)

        if self._is_of_counters:
            return Hook(Site.COUNTERS, 0, replace)
        return Hook(Site.STATES, int(self.layer), replace)


@dataclass(frozen=True)
class Bind(Edit):
    """Give a word another binding strength, in a model that has learned precedence.

    engine.load("precedence").trace("a and b or c", "a", edits=[engine.Bind("or", 0.5)])
    """

    word: str
    strength: float

    def check(self, network: Network) -> None:
        if network.ladder is None:
            raise InputError(f"{self!r}: this model has no binding strengths")
        if not isinstance(self.word, str):
            raise InputError(f"{self!r}: the word must be a string")
        if network.id_of(self.word) < FIRST_WORD_ID:
            raise InputError(f"{self!r}: this model does not know that word; see `trace.binding`")
        if not (isinstance(self.strength, Real) and math.isfinite(self.strength)):
            raise InputError(f"{self!r}: the strength must be a finite number")

    def hook(self, network: Network, sides: Ints, starts: Ints) -> Hook:
        word = network.id_of(self.word)

        def move(strengths: np.ndarray, rows: Ints) -> np.ndarray:
            return np.where(rows == rows[word], self.strength, strengths)

        return Hook(Site.STRENGTHS, 0, move)


Edits = tuple[Edit, ...]


def checked_edits(network: Network, edits: Edit | Iterable[Edit]) -> Edits:
    """Check that the model has each edit's place. `check_input` is left to the caller."""
    listed = tuple(edits) if isinstance(edits, Iterable) else (edits,)
    for edit in listed:
        if not isinstance(edit, Edit):
            raise InputError(f"an edit is an engine.Ablate, Patch or Bind, not {edit!r}")
        edit.check(network)
    return listed


def hooks_for(
    network: Network, edits: Edits, batch: Batch, sides: Sequence[int] | None = None
) -> list[Hook]:
    """Turn edits into hooks. `sides` says which side each sequence is, unless inputs are whole."""
    if not edits:
        return []
    counts = network.encoder.position_counts(batch)
    in_turn = np.arange(len(counts)) % network.sides  # 0, 1, 0, 1, … for pairs
    side_of = in_turn if sides is None else np.array(sides)
    starts = np.cumsum(counts) - counts
    return [edit.hook(network, side_of, starts) for edit in edits]


def ablated_heads(edits: Edits) -> frozenset[tuple[int, int]]:
    """Return each head that is switched off, as (layer, head)."""
    ablations = [edit for edit in edits if isinstance(edit, Ablate)]
    return frozenset((edit.layer, edit.head) for edit in ablations if edit.head is not None)


def ablated_parts(edits: Edits) -> frozenset[tuple[int, str]]:
    """Return each part of a block that is switched off, as (layer, part)."""
    ablations = [edit for edit in edits if isinstance(edit, Ablate)]
    return frozenset((edit.layer, edit.part) for edit in ablations if edit.part is not None)


def silent_heads(edits: Edits, heads: int) -> frozenset[tuple[int, int]]:
    """Return each head that adds nothing, as it or its layer's attention is switched off."""
    layers = [layer for layer, part in ablated_parts(edits) if part == ATTENTION]
    return ablated_heads(edits) | {(layer, head) for layer in layers for head in range(heads)}


def summary(edits: Edits) -> str:
    """Count the edits in words, as in "2 heads off and 1 state patched"."""
    parts = []
    if heads := len(ablated_heads(edits)):
        parts.append(f"{counted(heads, 'head')} off")
    for branch in BRANCH_OUTPUTS:
        name = branch.replace("_", "-")
        layers = [layer for layer, part in ablated_parts(edits) if part == branch]
        if len(layers) == 1:
            parts.append(f"block {layers[0] + 1}'s {name} off")
        elif layers:
            parts.append(f"{len(layers)} {name} layers off")
    if patches := sum(isinstance(edit, Patch) for edit in edits):
        parts.append(f"{counted(patches, 'state')} patched")
    if moved := len({edit.word for edit in edits if isinstance(edit, Bind)}):
        parts.append(f"{counted(moved, 'word')} moved")
    return " and ".join(parts)
