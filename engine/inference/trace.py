"""All that a model computes for one input. Each part is computed when it is first asked for."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from engine import autograd
from engine.errors import counted
from engine.inference.edits import Edit, Edits, checked_edits, hooks_for
from engine.inference.gradients import BackwardPass
from engine.inference.sampling import continue_text
from engine.inference.trained import Trained
from engine.inference.verdict import Verdict, ask
from engine.models.encoder import Offer
from engine.models.sites import Site, Sites
from engine.tasks.base import Question
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, Tree

T = TypeVar("T")


def _stacked(layers: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    """Empties `layers` as it goes, since attention maps can take hundreds of megabytes."""
    whole = np.empty((len(layers), *shape), layers[0].dtype)
    for layer in range(len(whole)):
        whole[layer] = np.asarray(layers.pop(0)).reshape(shape)
    whole.flags.writeable = False  # every picture of the trace reads it
    return whole


class Side:
    """One formula, tree or prompt of a trace, and the model's work on it.

    A position is a token that the model reads. The arrays are read-only numpy arrays.
    """

    def __init__(self, model: Trained, question: Question, index: int, edits: Edits) -> None:
        self.model = model
        self.question = question
        self.index = index
        self.edits = edits
        self._batch = model.vocabulary.encode([question.sides[index]])
        self._encoder = model.network.encoder
        self._read = np.flatnonzero(self._encoder.reads(self._batch.ids))  # among written tokens
        self._computed: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self._read)

    def __repr__(self) -> str:
        text = " ".join(self.tokens[:20]) if self.parse else "".join(self.tokens[:60])
        if len(self) > (20 if self.parse else 60):
            text += " …"
        return f"<Side {self.index}: {text!r}, {counted(len(self), 'position')}>"

    def _once(self, name: str, compute: Callable[[], T]) -> T:
        # Not cached_property: in Python 3.11 it makes all threads wait for one instance's work.
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]

    @property
    def tokens(self) -> tuple[str, ...]:
        """A string for each position."""
        written = self.question.sides[self.index]
        return self._once("tokens", lambda: tuple(written[token] for token in self._read.tolist()))

    @property
    def ids(self) -> Ints:
        """(positions,): each token's id in the model's vocabulary."""
        return self._batch.ids[self._read]

    @property
    def parse(self) -> Tree | None:
        """`tree` as nodes."""
        return self.question.trees[self.index] if self.question.trees else None

    @property
    def tree(self) -> str | None:
        """The parse in brackets; None for running text."""
        return str(self.parse) if self.parse else None

    @property
    def nodes(self) -> Ints:
        """(positions,): the node of `parse`, or the character, that each stands for."""
        if self.parse is None:
            return self._read
        return np.array(self.parse.token_nodes)[self._read]

    @property
    def spans(self) -> Ints:
        """(positions, 2): `text[start:stop]` is what was typed for each.

        A bracket stands for its whole subtree.
        """
        if self.parse is None:
            return np.stack([self._read, self._read + 1], 1)
        return np.array(self.parse.spans)[self.nodes]

    @property
    def steps(self) -> tuple[str, ...] | None:
        """What makes each position's state: "shift", "reduce" or "read". None for a transformer."""
        if Offer.STACK in self._encoder.offers:
            return tuple("reduce" if token == CLOSE else "shift" for token in self.tokens)
        if Offer.STEPS in self._encoder.offers:
            return ("read",) * len(self)
        return None

    @property
    def states(self) -> np.ndarray:
        """(layers, positions, width). A transformer's layer 0 is its input; others have one."""
        return self._once("states", self._record_states)

    def _record_states(self) -> np.ndarray:
        return _stacked(self._record(Site.STATES), (len(self), self._encoder.width))

    @property
    def gates(self) -> dict[str, np.ndarray]:
        """By name, (positions, gate width); zero at a tree's words. Empty if there are none."""
        if Offer.GATES not in self._encoder.offers:
            return {}
        return self._once("gates", lambda: self._record(Site.GATES)[0])

    @property
    def attention(self) -> np.ndarray | None:
        """(layers, heads, query, key), where each query's weights sum to 1; or None.

        An ablated head still has its map; it is the head's result that is zero.
        """
        return self._maps(Site.ATTENTION)

    @property
    def scores(self) -> np.ndarray | None:
        """As `attention`, before the mask and the softmax."""
        return self._maps(Site.SCORES)

    @property
    def mask(self) -> np.ndarray | None:
        """(query, key): true where attention may not look; or None."""
        if Offer.ATTENTION not in self._encoder.offers:
            return None
        hidden = self._once(Site.MASK, lambda: self._record(Site.MASK)[0])
        return np.broadcast_to(hidden, (1, 1, len(self), len(self)))[0, 0]

    def _maps(self, site: Site) -> np.ndarray | None:
        if Offer.ATTENTION not in self._encoder.offers:
            return None
        shape = self._encoder.heads, len(self), len(self)
        return self._once(site, lambda: _stacked(self._record(site), shape))

    @property
    def gradients(self) -> np.ndarray:
        """Of the loss, shaped as `states`, in float64.

        The loss is against the truth or, where there is none, the model's own answer.
        """
        return self.backward.loss_gradients

    @property
    def backward(self) -> BackwardPass:
        """The backward pass behind `gradients`, with its loss, margin and target."""
        return self._once(
            "backward", lambda: BackwardPass(self.model, self.question, self.index, self.edits)
        )

    def _record(self, site: Site) -> list[Any]:
        """Run the encoder on this side, and return what passed the site, layer by layer."""
        network = self.model.network
        hooks = hooks_for(network, self.edits, self._batch, [self.index])
        sites = Sites(hooks, record=[site, Site.MASK] if site == Site.ATTENTION else [site])
        with autograd.no_grad():
            network.encode(self._batch, sites)
        if site == Site.ATTENTION:  # whoever draws the maps wants the mask too
            self._computed[Site.MASK] = sites.recorded[Site.MASK][0]
        return sites.recorded[site]


class Trace:
    """One forward pass, opened up: the `verdict`, and for each input a `Side` in `sides`.

    It comes from `Model.trace`. `explorer.figure(trace, view)` draws it.
    """

    def __init__(
        self, model: Trained, question: Question, edits: Edit | Iterable[Edit] = ()
    ) -> None:
        edits = checked_edits(model.network, edits)
        model.check_readable(question)
        model.check_edits(edits, question.sides)
        self.model = model
        self.question = question
        self.edits = edits
        self.sides = [Side(model, question, index, edits) for index in range(len(question.sides))]
        self._verdict: Verdict | None = None

    @property
    def texts(self) -> tuple[str, ...]:
        """The inputs as they were typed."""
        return self.question.texts

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            self._verdict = ask(self.model, self.question, self.edits)
        return self._verdict

    def continuation(self, length: int = 200, temperature: float = 0.8, seed: int = 0) -> str:
        """For a text model: so many characters sampled after the prompt, under the same edits."""
        prompt = "".join(self.question.sides[0])
        return continue_text(self.model, prompt, length, temperature, seed, self.edits)

    def __repr__(self) -> str:
        inputs = ", ".join(repr(t if len(t) <= 60 else t[:60] + "…") for t in self.texts)
        edited = f" with {counted(len(self.edits), 'edit')}" if self.edits else ""
        return f"<Trace of {self.model.name}{edited} on {inputs}: {self.verdict!r}>"
