"""What scoring and explaining need of a language model: its pieces, and their probabilities."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine import autograd, backends, cancellation
from engine.errors import InputError, option
from engine.inference.edits import Ablate, Edits
from engine.inference.overrides import Override, logits_from_site, logits_with_each
from engine.models.batch import FIRST_WORD_ID, UNKNOWN_ID, Batch, by_similar_length
from engine.models.sites import Site, Sites
from engine.trees.forest import Ints
from engine.trees.tree import Span

if TYPE_CHECKING:
    from engine.inference.model import Model

NATS_IN_A_BIT = math.log(2)
Advance = Callable[[float], None]  # so many more sentences, or parts of one, are done
Rerun = Callable[[Sequence[Override]], np.ndarray]  # sorted by layer; a row of logits for each
_STATES_AT_ONCE = 256  # each gets a logit for every piece


class Method(NamedTuple):
    """The choices on which tools disagree."""

    start_token: bool = True  # a causal model reads one first, so that the first word is scored
    mask_rest_of_word: bool = False  # a masked model does not see a word's later pieces either


class Cut(NamedTuple):
    """A text in a model's pieces. Each list has an entry for each piece."""

    text: str
    ids: list[int]
    spans: list[Span]
    is_special: list[bool]  # it was added to the text, as a start token is, and is not scored
    words: list[int | None]  # the tokeniser's own number for its word, if it has one


class LanguageModel(ABC):
    """A model, with a method of scoring and any heads that are switched off."""

    is_causal: bool
    unit = "pieces"
    unknown_id = UNKNOWN_ID

    def __init__(self, model: "Model", method: Method, edits: Edits) -> None:
        if not all(isinstance(edit, Ablate) for edit in edits):
            raise InputError("a patch belongs to one text's trace, so it cannot be used in scoring")
        self.model = model
        self.network = model.network
        self.method = method
        self.limit = int(model.config.longest_input)
        nowhere = np.zeros(0, np.int64)  # a head is off at every position
        self.hooks = [edit.hook(self.network, nowhere, nowhere) for edit in edits]

    @property
    @abstractmethod
    def description(self) -> str:
        """State the method, start token included."""

    @abstractmethod
    def cut(self, text: str) -> Cut:
        """Cut a text into pieces, and add any special ones."""

    @abstractmethod
    def symbols(self, cut: Cut) -> list[str]:
        """Write each piece as text for people."""

    @abstractmethod
    def context(self, cut: Cut, piece: int) -> tuple[Ints, int]:
        """Return what the model reads to predict a piece, and the position that predicts it."""

    @abstractmethod
    def _surprisals(self, cuts: Sequence[Cut], advance: Advance) -> list[np.ndarray]:
        """Do the work of `surprisals`, for texts that all differ in their pieces."""

    def surprisals(
        self, cuts: Sequence[Cut], advance: Advance = lambda _: None
    ) -> list[np.ndarray]:
        """Return each piece's surprisal in nats. One that is not scored has 0.

        Texts with the same pieces are scored once, so that they tie exactly.
        """
        distinct = {tuple(cut.ids): cut for cut in cuts}
        advance(len(cuts) - len(distinct))
        nats = dict(zip(distinct, self._surprisals(list(distinct.values()), advance), strict=True))
        return [nats[tuple(cut.ids)] for cut in cuts]

    def notes(self, cut: Cut) -> list[str]:
        """Say how this text's scoring differs from the `description`."""
        return []

    def log_probabilities(self, batch: Batch, positions: Ints) -> np.ndarray:
        """Return the (positions, classes) log-probabilities of the piece that each predicts."""
        cancellation.check()
        with self.network.ops.no_grad():
            logits = self.network.logits_at(batch, positions, Sites(self.hooks))
            return backends.to_numpy(logits.log_softmax(-1))

    def predict(self, pieces: Sequence[tuple[Cut, int]]) -> np.ndarray:
        """Return a row of log-probabilities for each of these pieces, from its `context`."""
        sequences, positions = zip(*(self.context(*each) for each in pieces), strict=True)
        batch = Batch.of(sequences)
        return self.log_probabilities(batch, batch.starts + np.array(positions))

    def run(self, ids: Ints, at: int, sites: Sites) -> tuple[np.ndarray, Rerun]:
        """Run a `context`. Return its logits, and a function that runs it again with overrides."""
        with autograd.no_grad():
            logits = self.network.logits_at(Batch.of([ids]), np.array([at]), sites)
        return logits.numpy()[0], partial(logits_with_each, self.network, ids, at, hooks=self.hooks)

    def site_of_lens(self, layer: int) -> tuple[Site, int]:
        """Name the site from which a layer's states go on to the final norm and the output."""
        return Site.STATES, self.network.encoder.state_layers - 1

    def lens(self, states: np.ndarray) -> Iterator[np.ndarray]:
        """Read (layers, positions, width) states as if each layer were the last: the logit lens.

        It yields the logits of a few states at a time, layer after layer.
        """
        for site, layers in groupby(range(len(states)), self.site_of_lens):
            rows = np.concatenate([states[layer] for layer in layers])
            for first in range(0, len(rows), _STATES_AT_ONCE):
                cancellation.check()
                yield logits_from_site(self.network, *site, rows[first : first + _STATES_AT_ONCE])


class CausalModel(LanguageModel):
    """Predicts each piece from those before it. As it stands, it reads characters."""

    is_causal = True
    unit = "characters"

    def __init__(self, model: "Model", method: Method, edits: Edits) -> None:
        super().__init__(model, method, edits)
        if method.mask_rest_of_word:
            raise InputError(
                f"{model.name} masks nothing, so {option('mask_rest_of_word', True)} is not for it"
            )
        self.start = self.find_start_token() if method.start_token else None

    def find_start_token(self) -> str | None:
        """Name the token that comes before a beginning. In running text, it is a line break."""
        return "\n" if "\n" in self.model.labels else None

    @property
    def description(self) -> str:
        one = self.unit.removesuffix("s")
        if self.start is None:
            return f"left to right, with no start token, so the first {one} counts as 0 bits"
        return f"left to right, after the start token {self.start.replace(chr(10), '↵')}"

    def cut(self, text: str) -> Cut:
        ids = [self.model.vocabulary[character] for character in text]
        return self.with_start(text, ids, [(at, at + 1) for at in range(len(text))])

    def with_start(self, text: str, ids: list[int], spans: list[Span]) -> Cut:
        """Put any start token before a text's pieces."""
        is_special = [False] * len(ids)
        if self.start is not None:
            ids = [self.model.vocabulary[self.start], *ids]
            spans, is_special = [(0, 0), *spans], [True, *is_special]
        return Cut(text, ids, spans, is_special, [])

    def symbols(self, cut: Cut) -> list[str]:
        return [self.model.task.notation.symbol(each) for each in (self.start or "") + cut.text]

    def context(self, cut: Cut, piece: int) -> tuple[Ints, int]:
        return np.array(cut.ids[:piece]), piece - 1

    @property
    def _stride(self) -> int:
        return max(1, self.limit // 2)

    def notes(self, cut: Cut) -> list[str]:
        if len(cut.ids) - 1 <= self.limit:
            return []
        return [
            f"{self.model.name} reads {self.limit:,} {self.unit} at a time, so a longer text is "
            f"scored in windows of that size, each {self._stride:,} further on."
        ]

    def _surprisals(self, cuts: Sequence[Cut], advance: Advance) -> list[np.ndarray]:
        # A window is the pieces that are read, and then the last one that is predicted.
        windows, places = [], []
        for number, cut in enumerate(cuts):
            overflow = max(0, len(cut.ids) - 1 - self.limit)
            starts = range(0, overflow + self._stride, self._stride) if len(cut.ids) > 1 else ()
            for start in starts:
                windows.append(cut.ids[start : start + self.limit + 1])
                places.append((number, start, 1 / len(starts)))
        found = [np.zeros(len(cut.ids)) for cut in cuts]
        for index, nats in self.score_windows(windows):
            number, start, share = places[index]
            seen = self.limit - self._stride if start else 0  # the window before scored these
            found[number][start + 1 + seen : start + 1 + len(nats)] = nats[seen:]
            advance(share)
        return found

    def score_windows(self, windows: Sequence[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each window's number, and the surprisal of all its pieces but the first."""
        lengths = np.array([len(window) - 1 for window in windows], np.int64)
        weight = 1 + len(self.model.labels) // 5000  # with many classes, logits fill the memory
        for rows in by_similar_length(np.arange(len(windows)), weight * lengths):
            batch = Batch.of([windows[row][:-1] for row in rows])
            targets = np.concatenate([windows[row][1:] for row in rows]) - FIRST_WORD_ID
            every = np.arange(len(targets))
            found = self.log_probabilities(batch, every)
            # An unknown character costs as much as the least likely one, as it does in `eval`.
            nats = -found[every, np.where(targets < 0, found.argmin(-1), targets)]
            yield from zip(rows.tolist(), np.split(nats, batch.starts[1:]), strict=True)
