"""What a model is trained to say: a label or a number for each input, or the next token."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from random import Random

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.data import scores
from engine.data.batch import Batch
from engine.data.datasets import Dataset, Labelled, Passages, Scored
from engine.data.examples import Example
from engine.data.labels import labels_of
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, quoted
from engine.models.network import Network
from engine.models.sites import UNWATCHED, Sites
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN

Names = tuple[str, ...]
Examples = list[Example]
InputOf = Callable[[Example], Hashable]  # equal for examples that must not be parted
MAX_WORDS = 50_000
_MANY_WORDS = 5000
_MAX_LABELS = 1000


class Objective(ABC):
    per_token: bool  # it answers at every token of running text, not once for each row
    unused_settings: Names = ()
    validation_batches: int | None = None  # the most that one validation pass reads

    @abstractmethod
    def words_and_labels(
        self, examples: Examples, fold: Callable[[str], str]
    ) -> tuple[Names, Names]:
        """The words and the labels of a training set."""

    @abstractmethod
    def hold_out(
        self, examples: Examples, seed: int, most: float, input_of: InputOf
    ) -> tuple[Examples, Examples]:
        """Split into (kept, held out). A tenth is held out, but no more than `most` inputs."""

    @abstractmethod
    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        most_positions: float,
    ) -> Dataset: ...

    @abstractmethod
    def logits(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """(answers, classes): a row for each of the batch's labels."""

    def training_logits(self, network: Network, batch: Batch) -> tuple[AnyTensor, Ints]:
        """The logits to learn from, and the right class for each."""
        return self.logits(network, batch), batch.labels

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        """The mean loss, and the number of answers that it is the mean of."""
        logits, truths = self.training_logits(network, batch)
        return nn.CrossEntropyLoss()(logits, truths), len(truths)

    @abstractmethod
    def rank(self, accuracy: float, loss: float) -> tuple[float, float]:
        """The checkpoint that ranks highest on validation data is kept."""


def _word_counts(examples: Examples, fold: Callable[[str], str]) -> Counter[str]:
    sides = (side for example in examples for side in example.sides)
    return Counter(map(fold, itertools.chain.from_iterable(sides)))


def _common_words(examples: Examples, fold: Callable[[str], str]) -> Names:
    counts = _word_counts(examples, fold)
    del counts[OPEN], counts[CLOSE]
    # In a large set, words seen once become "unknown", so that its vector is trained too.
    fewest = 2 if len(counts) >= _MANY_WORDS else 1
    return tuple(word for word, count in counts.most_common(MAX_WORDS) if count >= fewest)


class Label(Objective):
    """Classification: one label for each input."""

    per_token = False

    def words_and_labels(
        self, examples: Examples, fold: Callable[[str], str]
    ) -> tuple[Names, Names]:
        labels = labels_of(examples)
        if len(labels) == 1:
            raise InputError(
                f"every training row has the single label {quoted(examples[0].label)}, and "
                "training needs two or more. Is it the right column? --label-column names another"
            )
        if len(labels) > _MAX_LABELS:
            raise InputError(
                f"the limit is {_MAX_LABELS:,} different labels, and the data has {len(labels):,}. "
                "Give --set numeric=true for scores, or name another column with --label-column"
            )
        return _common_words(examples, fold), tuple(sorted(labels))

    def hold_out(
        self, examples: Examples, seed: int, most: float, input_of: InputOf
    ) -> tuple[Examples, Examples]:
        """Equal inputs stay together, so that none is on both sides."""
        of_each = list(map(input_of, examples))
        inputs = list(dict.fromkeys(of_each))
        tenth = max(1, len(inputs) // 10)
        held = set(Random(seed).sample(inputs, int(min(tenth, most, len(inputs)))))
        is_held = [each in held for each in of_each]
        kept = [example for example, out in zip(examples, is_held, strict=True) if not out]
        return kept, list(itertools.compress(examples, is_held))

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        most_positions: float,
    ) -> Dataset:
        return Labelled(examples, vocabulary, labels, sides)

    def logits(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        return network(batch, sites)

    def training_logits(self, network: Network, batch: Batch) -> tuple[AnyTensor, Ints]:
        """A model that makes every node of a treebank's tree learns from all their labels."""
        if batch.node_labels is None or not network.encoder.learns_from_nodes:
            return network(batch), batch.labels
        labelled = np.flatnonzero(batch.node_labels >= 0)
        vectors = network.encoder.node_vectors(batch, labelled)
        return network.head(vectors), batch.node_labels[labelled]

    def rank(self, accuracy: float, loss: float) -> tuple[float, float]:
        return accuracy, -loss


class Number(Label):
    """Regression. The classes are a few grades, as `data.scores` explains."""

    def __init__(self, grades: Names) -> None:
        self.grades = scores.numbers_of(grades)

    def words_and_labels(
        self, examples: Examples, fold: Callable[[str], str]
    ) -> tuple[Names, Names]:
        return _common_words(examples, fold), scores.grades_for(examples)

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        most_positions: float,
    ) -> Dataset:
        return Scored(examples, vocabulary, labels, sides)

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        assert batch.scores is not None
        log_probabilities = network(batch).log_softmax(-1)
        shares = scores.shares(batch.scores, self.grades)
        targets = backends.of(log_probabilities).constant(shares, log_probabilities)
        cross_entropy = -(targets * log_probabilities).sum(-1).mean()
        return cross_entropy, len(batch.scores)


class NextToken(Objective):
    """Language modelling: at each character of a text, the one that follows."""

    per_token = True
    unused_settings = ("head_width", "head_dropout", "curriculum", "validation_size")
    validation_batches = 12

    def words_and_labels(
        self, examples: Examples, fold: Callable[[str], str]
    ) -> tuple[Names, Names]:
        characters = tuple(sorted(_word_counts(examples, fold)))
        return characters, characters

    def hold_out(
        self, examples: Examples, seed: int, most: float, input_of: InputOf
    ) -> tuple[Examples, Examples]:
        """The end of the text, since passages drawn at random would overlap."""
        text = "".join(str(example.sides[0]) for example in examples)
        cut = len(text) - len(text) // 10
        return [Example((text[:cut],), "", 0)], [Example((text[cut:],), "", 0)]

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        most_positions: float,
    ) -> Dataset:
        return Passages(examples, vocabulary, int(most_positions))

    def logits(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        return network.logits_at(batch, np.arange(len(batch.ids)), sites)

    def rank(self, accuracy: float, loss: float) -> tuple[float, float]:
        return 0.0, -loss


LABEL = Label()
NEXT_TOKEN = NextToken()
