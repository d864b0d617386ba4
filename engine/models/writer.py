"""A network whose answer is a sequence of words. Its classes are the words that it can write."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from engine.backends import AnyTensor
from engine.models.batch import Batch
from engine.models.network import Network
from engine.models.sites import UNWATCHED, Sites
from engine.trees.forest import Ints

MAX_OUTPUT = 200  # words; writing stops there
CUT_MARK = "…"


class Output(NamedTuple):
    """What a model wrote for one input."""

    words: tuple[int, ...]  # classes
    probability: float  # of the choices that it made on the way
    is_cut: bool = False  # it had not finished when it reached the limit

    def matches(self, target: Ints) -> bool:
        return not self.is_cut and list(self.words) == target.tolist()

    def text(self, names: Sequence[str]) -> str:
        """Join the words by spaces. A mark shows that there would have been more."""
        return " ".join([*(names[word] for word in self.words), *[CUT_MARK] * self.is_cut])


class Writer(Network, ABC):
    @abstractmethod
    def surprisal(self, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """Compute -log P(output | input) for each of the batch's outputs, as (inputs,)."""

    @abstractmethod
    def write(
        self, batch: Batch, sites: Sites = UNWATCHED, limit: int = MAX_OUTPUT
    ) -> list[Output]:
        """Write at most `limit` words for each input, always making the likeliest choice."""
