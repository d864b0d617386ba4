"""All that a model computes for one input. Each part is computed when it is first asked for."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine import autograd
from engine.errors import InputError, check_index, counted, quoted
from engine.inference import parses
from engine.inference.activations import reading
from engine.inference.edits import Bind, Edit, Edits, checked_edits, hooks_for
from engine.inference.gradients import BackwardPass
from engine.inference.model import Model
from engine.inference.positions import Positions, find_positions
from engine.inference.verdict import Verdict, ask
from engine.inference.writing import write
from engine.models.encoder import Capability
from engine.models.sites import Hook, Site, Sites
from engine.models.worked.block import BRANCH_OUTPUTS
from engine.models.writer import Writer
from engine.parses.syntax import Syntax
from engine.tasks.base import Pieces, Question
from engine.trees.forest import Ints
from engine.trees.tree import Tree

T = TypeVar("T")
_NODES_IN_A_NAME = 40


def _stacked(layers: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    """Stack `layers`, emptying it on the way, since maps can take hundreds of megabytes."""
    whole = np.empty((len(layers), *shape), layers[0].dtype)
    for layer in range(len(whole)):
        whole[layer] = np.asarray(layers.pop(0)).reshape(shape)
    whole.flags.writeable = False  # every picture of the trace reads it
    return whole


class LayerMaps(NamedTuple):
    """One layer of `Side.scores`, `Side.mask` and `Side.attention`."""

    scores: np.ndarray  # (heads, query, key)
    mask: np.ndarray  # (query, key)
    weights: np.ndarray  # as scores


class _LayerByLayer(Sites):
    """Hands each layer's maps on as soon as they are made, and keeps none."""

    def __init__(self, hooks: list[Hook], receive: Callable[[int, LayerMaps], None]) -> None:
        super().__init__(hooks, record=[Site.SCORES, Site.MASK, Site.ATTENTION])
        self._receive = receive
        self._layer = 0

    def record(self, site: Site, value: Any) -> None:
        super().record(site, value)
        if all(self.recorded.values()):
            scores = np.asarray(self.recorded[Site.SCORES].pop())[0]  # of the only sequence
            weights = np.asarray(self.recorded[Site.ATTENTION].pop())[0]
            mask = np.broadcast_to(self.recorded[Site.MASK].pop(), (1, *scores.shape))[0, 0]
            self._receive(self._layer, LayerMaps(scores, mask, weights))
            self._layer += 1


class Side:
    """One formula, tree or prompt of a trace, and the model's work on it.

    A position is a token that the model reads. The arrays are read-only numpy arrays.
    """

    def __init__(self, model: Model, question: Question, index: int, edits: Edits) -> None:
        self.model = model
        self.question = question
        self.index = index
        self.edits = edits
        self._batch = model.vocabulary.encode([question.sides[index]])
        self._encoder = model.network.encoder
        self._computed: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def __repr__(self) -> str:
        separator, most = (" ", 20) if self.parse else ("", 60)  # words, or characters
        text = separator.join(self.tokens[:most])
        if len(self) > most:
            text += " …"
        return f"<Side {self.index}: {text!r}, {counted(len(self), 'position')}>"

    def _once(self, name: str, compute: Callable[[], T]) -> T:
        # Not cached_property: in Python 3.11 it makes all threads wait for one instance's work.
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]

    @property
    def _positions(self) -> Positions:
        return self._once(
            "positions", lambda: find_positions(self.model, self.question, self.index, self.edits)
        )

    @property
    def tokens(self) -> tuple[str, ...]:
        """Return a string for each position."""
        return self._positions.tokens

    @property
    def ids(self) -> Ints:
        """Return each token's id in the model's vocabulary, as (positions,)."""
        return self._positions.ids

    @property
    def pieces(self) -> Pieces | None:
        """Return what ties each piece to the typed text, if the model has a tokeniser."""
        return self.question.pieces[self.index] if self.question.pieces else None

    @property
    def symbols(self) -> list[str]:
        """Return each token's short form, as pictures show it."""
        if self.pieces:
            return list(self.pieces.symbols)
        symbol = self.model.task.notation.symbol
        return [self.question.in_typed_names(symbol(token)) for token in self.tokens]

    @property
    def typed_parse(self) -> Tree | None:
        """Return the parse of what was typed, whether or not the model is given it."""
        return self.question.trees[self.index] if self.question.trees else None

    @property
    def syntax(self) -> Syntax | None:
        """Return the typed tree with its categories and all its children, or as dependencies."""
        return self.question.syntaxes[self.index] if self.question.syntaxes else None

    @property
    def step_probabilities(self) -> Sequence[float | None] | None:
        """Return the probability of each step of a parser, with None where it was forced."""
        return self.question.decisions[self.index] if self.question.decisions else None

    @property
    def parse(self) -> Tree | None:
        """Return `tree` as nodes, with any shifted brackets. On a stack, node n is position n."""
        return self._positions.parse

    @property
    def tree(self) -> str | None:
        """Return the parse in brackets, given or found, or None for running text."""
        return parses.written(self.model, self.parse) if self.parse else None

    @property
    def decisions(self) -> np.ndarray | None:
        """Return each token's probabilities of 0, 1 and 2 reduces, unless told the parse."""
        controller = self._encoder.controller
        return controller.decisions(self._batch.ids) if controller else None

    @property
    def nodes(self) -> Ints:
        """Return the node of `typed_parse`, or the character, that each position stands for."""
        return self._positions.nodes

    @property
    def written(self) -> Ints:
        """Return the last token of the bracketed input that has been read at each position."""
        return self._positions.written

    def position_of(self, node: int) -> int | None:
        """Return the last position that stands for a node of `typed_parse`, if any does."""
        positions = np.flatnonzero(self.nodes == node)
        return int(positions[-1]) if len(positions) else None

    @property
    def spans(self) -> Ints:
        """Return (positions, 2) spans: `text[start:stop]` is what was typed for each.

        A bracket stands for its whole subtree.
        """
        if self.pieces:
            return np.array(self.pieces.spans)
        if self.typed_parse is None:
            return np.stack([self.nodes, self.nodes + 1], 1) + self.question.unread
        return np.array(self.typed_parse.spans)[self.nodes]

    @property
    def has_typed_tree(self) -> bool:
        """Say whether `parse` is the tree that was typed, and not one that was found or built."""
        return self.parse is not None and self.parse is self.typed_parse

    def is_typed_node(self, position: int) -> bool:
        """Say whether it completes its node of `typed_parse`. An opening bracket does not."""
        return bool(self._positions.completes[position])

    def is_whole(self, position: int) -> bool:
        """Say whether the position completes something that has a meaning by itself."""
        if self.typed_parse is None or not self.is_typed_node(position):
            return False
        return self.model.task.notation.is_whole(self.typed_parse, int(self.nodes[position]))

    def name(self, position: int) -> str:
        """Say in a few words what the position stands for."""
        return self.question.in_typed_names(self._name_in_letters(position))

    def node_name(self, node: int) -> str:
        """Say in a few words what a node of `typed_parse` stands for."""
        assert self.typed_parse
        return self.question.in_typed_names(
            self.model.task.notation.node_text(self.typed_parse, node)
        )

    def _name_in_letters(self, position: int) -> str:
        """Name the position with the model's letters for the variables, not the typed names."""
        notation = self.model.task.notation
        if self.pieces:
            return self.pieces.symbols[position]
        is_regrouped = any(isinstance(edit, Bind) for edit in self.edits)
        if self.typed_parse and self.is_typed_node(position) and not is_regrouped:
            return notation.node_text(self.typed_parse, int(self.nodes[position]))
        if self.parse is None or self.parse is self.typed_parse:
            return notation.symbol(self.tokens[position])
        subtree = range(self.parse.first[position], position + 1)  # of the model's own tree
        leaves = [node for node in subtree[:_NODES_IN_A_NAME] if self.parse.is_leaf(node)]
        words = [self.tokens[leaf] for leaf in leaves]
        text = " ".join(map(notation.symbol, words))
        if len(subtree) > _NODES_IN_A_NAME:
            return notation.with_gaps(f"{text} …", words[0], "")
        return notation.with_gaps(text, words[0], words[-1]) if len(words) > 1 else text

    @property
    def truths(self) -> list[Any]:
        """Return the exact meaning of what each position completes, or None."""
        if not self.question.node_truths:
            return [None] * len(self)
        by_node = self.question.node_truths[self.index]
        return [
            by_node[node] if self.is_typed_node(position) else None
            for position, node in enumerate(self.nodes.tolist())
        ]

    @property
    def steps(self) -> tuple[str, ...] | None:
        """Say what makes each state: "shift", "reduce" or "read". A transformer has None."""
        if Capability.STACK in self._encoder.offers and self.parse:
            return tuple("reduce" if word is None else "shift" for word in self.parse.words)
        if Capability.STEPS in self._encoder.offers:
            return ("read",) * len(self)
        return None

    @property
    def states(self) -> np.ndarray:
        """Return the (layers, positions, width) states.

        A transformer's layer 0 is its input, and layer n is what its n-th block leaves. But a
        Hugging Face model's last state is after its final norm. Other models have one layer, in
        which an LSTM's state is h and c side by side.
        """
        if Capability.STATES not in self._encoder.offers:
            raise InputError(f"{self.model.name} returns no states")
        return self._once("states", self._record_states)

    def _record_states(self) -> np.ndarray:
        return _stacked(self._record(Site.STATES), (len(self), self._encoder.width))

    @property
    def lens(self) -> np.ndarray:
        """Return the (layers, positions) pieces that would be likeliest if each layer were last.

        This is the logit lens. Its layers are those of `states`, and it needs a language model.
        """
        return self._once("lens", self._read_lens)

    def _read_lens(self) -> np.ndarray:
        language = self.model.language_model()
        if Capability.PATCHING not in self.model.offers:
            raise InputError(f"the states of {self.model.name} cannot be passed to its output")
        best = np.concatenate([logits.argmax(-1) for logits in language.lens(self.states)])
        pieces = np.array(self.model.labels, object)[best].reshape(self.states.shape[:2])
        pieces.flags.writeable = False
        return pieces

    @property
    def counters(self) -> np.ndarray | None:
        """Return what each token adds to each head's counter, as (positions, heads), or None."""
        if not self._encoder.has_counters:
            return None
        shape = len(self), self._encoder.heads
        return self._once(Site.COUNTERS, lambda: _stacked(self._record(Site.COUNTERS), shape)[0])

    @property
    def gates(self) -> dict[str, np.ndarray]:
        """Return any gates by name, as (positions, gate width). They are 0 at a tree's words."""
        if Capability.GATES not in self._encoder.offers:
            return {}
        return dict(self._once("gates", self._record_gates))

    def _record_gates(self) -> dict[str, np.ndarray]:
        gates = self._record(Site.GATES)[0]
        for values in gates.values():
            values.flags.writeable = False
        return gates

    @property
    def attention(self) -> np.ndarray | None:
        """Return (layers, heads, query, key) weights that sum to 1 for each query, or None.

        With stick-breaking they may sum to less. An ablated head still has its map; it is the
        head's result that is zero.
        """
        return self._maps(Site.ATTENTION)

    @property
    def scores(self) -> np.ndarray | None:
        """Return `attention` before the mask and the softmax, with -inf if never computed."""
        return self._maps(Site.SCORES) if Capability.HEADS in self._encoder.offers else None

    @property
    def mask(self) -> np.ndarray | None:
        """Return the (query, key) mask, which is true where attention may not look, or None."""
        if Capability.HEADS not in self._encoder.offers:
            return None
        hidden = self._once(Site.MASK, lambda: self._record(Site.MASK)[0])
        return np.broadcast_to(hidden, (1, 1, len(self), len(self)))[0, 0]

    @property
    def cross_attention(self) -> np.ndarray | None:
        """Return a decoder's (layers, heads, output word, position) weights, or None.

        The rows are the words that the model wrote and then its choice to end.
        """
        if Capability.CROSS_ATTENTION not in self._encoder.offers:
            return None
        return self._once(Site.CROSS_ATTENTION, self._record_writing)

    def _record_writing(self) -> np.ndarray:
        network = self.model.network
        assert isinstance(network, Writer)
        sites = Sites(self._hooks(), record=[Site.CROSS_ATTENTION])
        with autograd.no_grad():
            (output,) = network.write(self._batch, sites)
        maps = sites.recorded[Site.CROSS_ATTENTION]  # word by word, and in each layer by layer
        by_word = _stacked(
            maps, (maps[0].shape[1], len(self))
        )  # (words * layers, heads, positions)
        return by_word.reshape(len(output.words) + 1, -1, *by_word.shape[1:]).transpose(1, 2, 0, 3)

    @property
    def residual(self) -> dict[str, np.ndarray] | None:
        """Return what each block adds to the residual stream, or None if the model has none.

        "attention" and "feed_forward" are each (layers, positions, width). Where the norms come
        first, `states[n + 1]` is `states[n]` plus both, except for a Hugging Face model's last
        state, which is after its final norm.
        """
        if Capability.RESIDUAL not in self._encoder.offers:
            return None
        shape = len(self), self._encoder.width

        def added(site: Site) -> np.ndarray:
            return self._once(site, lambda: _stacked(self._record(site), shape))

        return {part: added(site) for part, site in BRANCH_OUTPUTS.items()}

    def block(self, layer: int) -> dict[str, np.ndarray]:
        """Return every vector inside one block, in order, by name, as (positions, its width).

        side.block(0)["hidden"]  # the units of the first feed-forward layer
        """
        if Capability.BLOCK not in self._encoder.offers:
            raise InputError(f"{self.model.name} does not show the parts of a transformer's block")
        check_index("layer", layer, self._encoder.attention_layers, "the model's attention")
        stage = next(each for each in self._encoder.stages() if each.layer == layer)
        not_inside = Site.STATES, Site.ATTENTION
        places = [part.place for part in stage.parts if part.place[0] not in not_inside]
        rows: dict[Site, list[np.ndarray]] = {site: [] for site, _ in places}

        def keep(site: Site, positions: Ints, vectors: np.ndarray) -> None:
            rows[site].append(vectors.copy())  # one sequence passes in order

        self._run(Sites(self._hooks([reading(each, partial(keep, each[0])) for each in places])))
        return {str(site): np.concatenate(vectors) for site, vectors in rows.items()}

    def _hooks(self, more: Sequence[Hook] = ()) -> list[Hook]:
        return [*hooks_for(self.model.network, self.edits, self._batch, [self.index]), *more]

    def _run(self, sites: Sites) -> None:
        with autograd.no_grad():
            self.model.network.encode(self._batch, sites)

    def each_attention_layer(
        self, receive: Callable[[int, LayerMaps], None], hooks: Sequence[Hook] = ()
    ) -> None:
        """Call `receive(layer, maps)` for each layer in turn, without holding them all at once.

        `hooks` join that pass, after those of the edits.
        """
        if Capability.HEADS not in self._encoder.offers and self.attention is not None:
            for layer, weights in enumerate(self.attention):  # such an encoder returns only these
                no_scores = np.zeros_like(weights)
                no_mask = np.zeros_like(weights[0], bool)
                receive(layer, LayerMaps(no_scores, no_mask, weights))
            return
        self._run(_LayerByLayer(self._hooks(hooks), receive))

    def _maps(self, site: Site) -> np.ndarray | None:
        if Capability.ATTENTION not in self._encoder.offers:
            return None
        shape = self._encoder.heads, len(self), len(self)
        return self._once(site, lambda: _stacked(self._record(site), shape))

    @property
    def gradients(self) -> np.ndarray:
        """Return the gradients of the loss, shaped as `states`, in float64.

        The loss is against the truth or, where there is none, the model's own answer.
        """
        gradients = self.backward.loss_gradients
        gradients.flags.writeable = False
        return gradients

    @property
    def backward(self) -> BackwardPass:
        """Return the backward pass behind `gradients`, with its loss, margin and target."""
        if Capability.PATCHING not in self.model.offers:
            raise InputError(f"{self.model.name} gives no gradients")
        return self._once(
            "backward", lambda: BackwardPass(self.model, self.question, self.index, self.edits)
        )

    def _record(self, site: Site) -> list[Any]:
        """Run the encoder on this side, and return what passed the site, layer by layer."""
        wanted = [site]
        if site == Site.ATTENTION:
            wanted.append(Site.MASK)  # whoever draws the maps wants the mask too
        sites = Sites(self._hooks(), record=wanted)
        self._run(sites)
        if sites.recorded.get(Site.MASK):
            self._computed[Site.MASK] = sites.recorded[Site.MASK][0]
        return sites.recorded[site]


class Trace:
    """One forward pass, opened up: the `verdict`, and for each input a `Side` in `sides`.

    It comes from `Model.trace`. `explorer.figure(trace, view)` draws it.
    """

    def __init__(self, model: Model, question: Question, edits: Edit | Iterable[Edit] = ()) -> None:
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
        """Return the inputs as they were typed."""
        return self.question.texts

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            self._verdict = ask(self.model, self.question, self.edits)
        return self._verdict

    def of_side(self, index: int) -> "Trace":
        """Return the trace that gives a side its own answer. In a minimal pair, each has one."""
        if len(self.sides) <= self.model.config.sides:
            return self
        return Trace(self.model, self.model.reader.read(self.texts[index]), self.edits)

    def continuation(self, length: int = 200, temperature: float = 0.8, seed: int = 0) -> str:
        """Sample `length` characters of a text model after the prompt, under the same edits."""
        if not self.model.objective.causal:
            raise InputError(f"{self.model.name} cannot continue a text, as it gives one answer")
        draws = write(self.model, self.sides[0].ids, length, temperature, seed, self.edits)
        return "".join(self.model.spell([draw.drawn for draw in draws]))

    @property
    def binding(self) -> dict[str, float] | None:
        """Return how tightly each word binds, the tightest first, if the model has learned that.

        It lists the words of the input and, if the task has a fixed vocabulary, all of that.
        """
        ladder = self.model.network.ladder
        if ladder is None:
            return None
        ids, task = self.model.vocabulary, self.model.task
        batch = ids.encode(self.question.sides)
        strengths = ladder.edited_strengths(Sites(hooks_for(self.model.network, self.edits, batch)))
        typed = (word for side in self.question.sides for word in ids.tokens(side))
        words = dict.fromkeys([*task.words, *task.notation.punctuation, *typed])
        found = {word: float(strengths[ids[word]]) for word in words}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    @property
    def subject(self) -> str:
        """Return the model, the edits and the inputs, in a line."""
        inputs = ", ".join(quoted(text, 60) for text in self.texts)
        edited = f" with {counted(len(self.edits), 'edit')}" if self.edits else ""
        return f"{self.model.name}{edited} on {inputs}"

    def __repr__(self) -> str:
        return f"<Trace of {self.subject}: {self.verdict!r}>"
