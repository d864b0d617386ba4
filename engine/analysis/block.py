"""One token's way through a transformer: each part's numbers, and their gradients."""

from typing import NamedTuple

import numpy as np

from engine import autograd
from engine.errors import InputError
from engine.inference.activations import reading
from engine.inference.edits import Patch, ablated_heads, ablated_parts
from engine.inference.gradients import BackwardPass
from engine.inference.trace import LayerMaps, Side
from engine.models.encoder import Capability
from engine.models.sites import Hook, Site
from engine.models.worked.block import BRANCH_OUTPUTS, Part, Place, Stage, Token, Worked
from engine.trees.forest import Ints

_TOLERANCE = 1e-3  # relative to the largest number; the model itself works in float32


class Checked(NamedTuple):
    """A part, worked out a second time."""

    worked: Worked | None  # None if its stage is only handed it
    agrees: bool | None  # with the forward pass, wherever no edit has replaced it
    edit: str  # what an edit has done to it


class TokenPath:
    """Keeps only this token's vectors, and the keys and values that it looks at."""

    def __init__(self, side: Side, position: int) -> None:
        model = side.model
        if Capability.BLOCK not in model.offers:
            raise InputError(f"Treelens does not know the parts of the blocks of {model.name}")
        self.side = side
        self.position = position
        self.stages = model.network.encoder.stages()
        self.heads_off = ablated_heads(side.edits)
        self.parts_off = ablated_parts(side.edits)
        self.values: dict[Place, np.ndarray] = {}
        self.gradients: dict[Place, np.ndarray] = {}  # of the margin, after `go_backward`
        self._everyone: dict[Place, np.ndarray] = {}
        self._is_hidden = np.zeros(len(side), bool)
        self._counters = side.counters
        self._checked: dict[tuple[int, str], Checked] = {}

        parts = [part for stage in self.stages for part in stage.parts]
        shared = {part.place for part in parts if part.is_looked_at}
        places = dict.fromkeys(part.place for part in parts)
        self._places = [place for place in places if place[0] != Site.ATTENTION]
        hooks = [self._keeping(place, place in shared) for place in self._places]
        side.each_attention_layer(self._keep_weights, hooks)

    def _keeping(self, place: Place, is_shared: bool) -> Hook:
        def keep(positions: Ints, vectors: np.ndarray) -> None:
            for row in np.flatnonzero(positions == self.position):
                self.values[place] = vectors[row].copy()
            if is_shared:
                if place not in self._everyone:
                    shape = len(self.side), vectors.shape[1]
                    self._everyone[place] = np.zeros(shape, vectors.dtype)
                self._everyone[place][positions] = vectors

        return reading(place, keep)

    def _keep_weights(self, layer: int, maps: LayerMaps) -> None:
        self.values[Site.ATTENTION, layer] = maps.weights[:, self.position].copy()
        self._is_hidden = maps.mask[self.position].copy()

    def _token(self, stage: Stage) -> Token:
        own = {part.symbol: self.values[part.place] for part in stage.parts}
        everyone = {p.symbol: self._everyone[p.place] for p in stage.parts if p.is_looked_at}
        return Token(self.position, own, everyone, self._is_hidden, self.side.ids, self._counters)

    @property
    def is_read_out(self) -> bool:
        """Say whether the answer is made from this token's last vector."""
        stage = self.stages[-1]
        return bool(stage.readout and stage.readout.reads(self._token(stage)))

    def is_off(self, stage: Stage, part: Part) -> bool:
        return (stage.layer, part.branch) in self.parts_off

    def _silenced(self, stage: Stage, part: Part) -> np.ndarray:
        """Mark the units of a part that an ablation sets to zero."""
        site, layer = part.place
        shape = self.values[part.place].shape
        if site == Site.HEADS:
            heads = self.side.model.network.encoder.heads
            is_off = [(layer, head) in self.heads_off for head in range(heads)]
            return np.repeat(is_off, shape[0] // heads)
        return np.full(shape, self.is_off(stage, part) and site == BRANCH_OUTPUTS[part.branch])

    def _is_patched(self, part: Part) -> bool:
        patches = [edit for edit in self.side.edits if isinstance(edit, Patch)]
        here = self.side.index, self.position
        return any(
            (patch.side, patch.position) == here and part.place == (Site.STATES, patch.layer)
            for patch in patches
        )

    def check(self, number: int, part: Part) -> Checked:
        """Work out a part of stage `number` from the weights, and compare it with the real one."""
        if (number, part.symbol) not in self._checked:
            self._checked[number, part.symbol] = self._check(self.stages[number], part)
        return self._checked[number, part.symbol]

    def _check(self, stage: Stage, part: Part) -> Checked:
        with autograd.no_grad():
            worked = part.redo(self._token(stage)) if part.redo else None
        if self._is_patched(part):
            return Checked(worked, None, "a patch replaces this vector")
        if worked is None:
            return Checked(None, None, "")
        made, is_zeroed = self.values[part.place], self._silenced(stage, part)
        gap = np.abs(np.where(is_zeroed, 0, worked.value) - made).max()
        agrees = bool(gap <= _TOLERANCE * max(1.0, np.abs(made).max()))
        if not is_zeroed.any():
            return Checked(worked, agrees, "")
        what = "it is" if is_zeroed.all() else "some heads are"
        return Checked(worked, agrees, f"{what} switched off, so the pass goes on with zeros")

    def go_backward(self) -> BackwardPass:
        """Fill `gradients` in, by one backward pass."""
        side = self.side
        backward = BackwardPass(
            side.model, side.question, side.index, side.edits, self._places, self.position
        )
        gradients = dict(backward.at_places)
        for stage in self.stages:
            if stage.layer is None:
                continue
            # The weights are no site. As z = Σ α·v, their gradient is that of z, times each value.
            weights = Site.ATTENTION, stage.layer
            z = next(part for part in stage.parts if part.place[0] == Site.HEADS)
            heads = len(self.values[weights])
            of_z = np.where(self._silenced(stage, z), 0, gradients[z.place])
            of_z = of_z.reshape(heads, -1)
            looked_at = next(part for part in stage.parts[::-1] if part.is_looked_at)
            values = self._everyone[looked_at.place].reshape(len(self.side), -1, of_z.shape[1])
            slopes = (values * of_z).sum(-1).T  # (heads, keys)
            gradients[weights] = np.where(self._is_hidden, 0, slopes)
        self.gradients = gradients
        return backward
