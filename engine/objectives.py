"""What a model is trained to say: a label, a number, an output sequence, or the next token.

An objective takes its targets from a batch, and owns the loss, the answer and the metric.

    for step, loss in fit(network, batches, lambda net, batch: LABEL.loss(net, batch)[0], adam):
        print(step, loss)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine import backends, nn
from engine.backends import AnyTensor
from engine.metrics import ACCURACY, SQUARED_ERROR, Metric, pearson
from engine.models.batch import Batch
from engine.models.network import Network
from engine.models.sites import UNWATCHED, Sites
from engine.models.writer import MAX_OUTPUT, Output, Writer
from engine.trees.forest import Ints

COLLAPSED_SHARE = 0.98  # of the predictions being one class


class Answers(NamedTuple):
    """A model's answers over a data set, beside their targets."""

    rows: Ints  # the example that each answer belongs to
    truths: Ints  # -1 for a class that the model does not have
    predictions: Ints
    confidences: list[float]  # the probability of each prediction
    losses: np.ndarray
    scores: np.ndarray | None = None  # (answers, 2): each true number, and the predicted one
    outputs: Sequence[Output] = ()  # of a model that writes. Then each different output is a class

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        """Put the answers of several batches end to end."""
        no_ints = np.zeros(0, np.int64)
        scores = [part.scores for part in parts if part.scores is not None]
        return cls(
            np.concatenate([no_ints, *(part.rows for part in parts)]),
            np.concatenate([no_ints, *(part.truths for part in parts)]),
            np.concatenate([no_ints, *(part.predictions for part in parts)]),
            [confidence for part in parts for confidence in part.confidences],
            np.concatenate([np.zeros(0), *(part.losses for part in parts)]),
            np.concatenate(scores) if scores else None,
            [output for part in parts for output in part.outputs],
        )

    @property
    def loss(self) -> float:
        return mean_loss(self.losses, is_guess=self.truths < 0)

    @property
    def right(self) -> int:
        return int((self.truths == self.predictions).sum())

    @property
    def accuracy(self) -> float:
        return float((self.truths == self.predictions).mean())

    @property
    def pearson(self) -> float | None:
        return None if self.scores is None else pearson(*self.scores.T)

    @property
    def squared_error(self) -> float | None:
        if self.scores is None:
            return None
        true, predicted = self.scores.T
        return float(((predicted - true) ** 2).mean())


class Prediction(NamedTuple):
    """A model's answer to one input."""

    probabilities: dict[str, float]  # of the answers that are listed, likeliest first
    value: float | None = None  # if the answer is a number
    notes: tuple[str, ...] = ()


def mean_loss(losses: np.ndarray, is_guess: np.ndarray) -> float:
    """Average the losses. Those that could only be guesses may raise the mean, but not lower it."""
    if len(losses) == 0:
        return 0.0
    if is_guess.any() and not is_guess.all():
        return float(max(losses.mean(), losses[~is_guess].mean()))
    return float(losses.mean())


class Objective:
    """Cross-entropy over classes, with an answer for each input. A subclass says how it differs."""

    metric: Metric = ACCURACY
    causal = False  # may a position see only those before it? Then the model can continue a text
    writes = False  # is an answer a sequence of the classes, and not one of them?
    class_name = "label"  # what an example's class is to its target
    classes_are_targets = True  # so that the likeliest class is simply right or wrong
    unused_settings: tuple[str, ...] = ()
    validation_batches: int | None = None  # the most that one validation pass reads

    def logits(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """Run the network, and give (answers, classes): a row for each of the batch's labels."""
        return network(batch, sites)

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        """Give the mean loss to learn from, and the number of answers that it is the mean of."""
        return nn.CrossEntropyLoss()(self.logits(network, batch), batch.labels), len(batch.labels)

    def each_loss(self, network: Network, batch: Batch) -> AnyTensor:
        """Give the loss of each answer, as (answers,), for a search that weighs them unequally."""
        log_probabilities = self.logits(network, batch).log_softmax(-1)
        return -log_probabilities[np.arange(len(batch.labels)), batch.labels]

    def losses(self, log_probabilities: np.ndarray, batch: Batch) -> np.ndarray:
        """Give each answer's loss in a test. An unknown class costs as much as the least likely."""
        charged = np.where(batch.labels < 0, log_probabilities.argmin(-1), batch.labels)
        return -log_probabilities[np.arange(len(charged)), charged]

    def answers(self, network: Network, batch: Batch, rows: Ints, sites: Sites) -> Answers:
        """Answer a batch of a test, which holds these rows of its data set."""
        logits = self.logits(network, batch, sites)
        log_probabilities = backends.to_numpy(logits.log_softmax(-1))  # (answers, classes)
        network.ops.trim_cache(logits)
        scores = self.scores(log_probabilities, batch)
        return Answers(
            np.repeat(rows, len(batch.labels) // len(rows)),  # more than one in running text
            batch.labels,
            log_probabilities.argmax(-1),
            np.exp(log_probabilities.max(-1)).tolist(),
            self.losses(log_probabilities, batch),
            np.array(scores) if scores else None,
        )

    def predict(
        self, network: Network, batch: Batch, sites: Sites, names: Sequence[str], most: int | None
    ) -> list[Prediction]:
        """Answer inputs that have no targets. `names` are the classes', and `most` are listed."""
        predictions = []
        for row in network(batch, sites).softmax(-1).numpy():
            likeliest = np.argsort(-row, kind="stable")[:most].tolist()
            by_name = dict(zip((names[n] for n in likeliest), row[likeliest].tolist(), strict=True))
            value = self.value(row)
            predictions.append(Prediction(by_name, None if value is None else float(value)))
        return predictions

    def value(self, probabilities: np.ndarray) -> np.ndarray | None:
        """Give the number that (..., classes) stand for, or None if the answer is a class."""
        return None

    def scores(self, log_probabilities: np.ndarray, batch: Batch) -> list[tuple[float, float]]:
        """Pair each true number with the predicted one. An answer that is a class has neither."""
        return []

    def order(self, classes: list[int]) -> list[int]:
        """Put some of the classes, given likeliest first, into the order in which to show them."""
        return classes

    def mention(self, name: str) -> str:
        """Write a class as it appears in a sentence."""
        return f"“{name}”"

    def rank(self, score: float, loss: float) -> tuple[float, float]:
        """Rank a checkpoint by its validation. The highest is kept."""
        return score, -loss

    def collapsed_class(self, answers: Answers) -> int | None:
        """Find the class that the model nearly always gives, though the targets vary."""
        favourite = int(np.bincount(answers.predictions).argmax())
        predicted_share = (answers.predictions == favourite).mean()
        true_share = (answers.truths == favourite).mean()
        return favourite if predicted_share > COLLAPSED_SHARE > true_share else None


class Label(Objective):
    """Classification: one label for each input, and for each node if a treebank gives them."""

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        if batch.node_labels is None or not network.encoder.learns_from_nodes:
            return super().loss(network, batch)
        labelled = np.flatnonzero(batch.node_labels >= 0)
        logits = network.head(network.encoder.node_vectors(batch, labelled))
        return nn.CrossEntropyLoss()(logits, batch.node_labels[labelled]), len(labelled)


class Number(Objective):
    """Regression, after Tai et al. (2015).

    The classes are a few evenly spaced grades, and the answer is the expected grade. The target
    shares its weight between the two grades either side of the true number.
    """

    metric = SQUARED_ERROR
    class_name = "nearest grade"
    classes_are_targets = False

    def __init__(self, grades: np.ndarray) -> None:
        self.grades = grades  # (classes,)

    def targets(self, batch: Batch) -> np.ndarray:
        """Give (answers, classes): probabilities whose mean is the true number, if in range."""
        assert batch.scores is not None
        # A grade's share is 1 at that grade, and falls in a straight line to 0 at its neighbours.
        peaks = np.eye(len(self.grades))
        return np.stack([np.interp(batch.scores, self.grades, peak) for peak in peaks], 1)

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        return self.each_loss(network, batch).mean(), len(batch.labels)

    def each_loss(self, network: Network, batch: Batch) -> AnyTensor:
        log_probabilities = network(batch).log_softmax(-1)
        targets = backends.of(log_probabilities).constant(self.targets(batch), log_probabilities)
        return -(targets * log_probabilities).sum(-1)

    def losses(self, log_probabilities: np.ndarray, batch: Batch) -> np.ndarray:
        return (-self.targets(batch) * log_probabilities).sum(1)

    def value(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities @ self.grades

    def scores(self, log_probabilities: np.ndarray, batch: Batch) -> list[tuple[float, float]]:
        assert batch.scores is not None
        return list(zip(batch.scores, self.value(np.exp(log_probabilities)), strict=True))

    def order(self, classes: list[int]) -> list[int]:
        return sorted(classes, reverse=True)

    def mention(self, name: str) -> str:
        return f"the grade “{name}”"

    def collapsed_class(self, answers: Answers) -> None:
        """Find none, since the number can vary while the likeliest grade stays."""


class NextToken(Objective):
    """Language modelling: at each token of a text, the one that follows."""

    causal = True
    unused_settings = ("head_width", "head_dropout", "curriculum", "balance", "validation_size")
    validation_batches = 12

    def logits(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        return network.logits_at(batch, np.arange(len(batch.ids)), sites)

    def rank(self, score: float, loss: float) -> tuple[float, float]:
        return 0.0, -loss


class OutputSequence(Objective):
    """Transduction: a sequence of words for each input, which is right only if every word is."""

    writes = True
    unused_settings = ("head_width", "head_dropout")

    def _per_word(self, network: Network, batch: Batch, sites: Sites = UNWATCHED) -> AnyTensor:
        """Give each output's loss for one of its words. Its end counts as a word."""
        assert isinstance(network, Writer)
        surprisal = network.surprisal(batch, sites)
        words = np.array([len(output) + 1.0 for output in batch.outputs])
        return surprisal / network.ops.constant(words, surprisal)

    def loss(self, network: Network, batch: Batch) -> tuple[AnyTensor, int]:
        return self._per_word(network, batch).mean(), len(batch.outputs)

    def each_loss(self, network: Network, batch: Batch) -> AnyTensor:
        """Give the loss of each whole output, so that a search can weigh by its probability."""
        assert isinstance(network, Writer)
        return network.surprisal(batch)

    def answers(self, network: Network, batch: Batch, rows: Ints, sites: Sites) -> Answers:
        assert isinstance(network, Writer)
        # An output that runs on far past every target is wrong already, and slow to finish.
        limit = min(MAX_OUTPUT, 2 * max(map(len, batch.outputs)) + 10)
        outputs = network.write(batch, sites, limit)
        losses = self._per_word(network, batch, sites)
        network.ops.trim_cache(losses)
        is_right = [
            output.matches(target) for output, target in zip(outputs, batch.outputs, strict=True)
        ]
        return Answers(
            rows,
            batch.labels,
            np.where(is_right, batch.labels, -1),
            [output.probability for output in outputs],
            backends.to_numpy(losses),
            outputs=outputs,
        )

    def predict(
        self, network: Network, batch: Batch, sites: Sites, names: Sequence[str], most: int | None
    ) -> list[Prediction]:
        assert isinstance(network, Writer)
        note = f"The output had not ended at the limit of {MAX_OUTPUT} words."
        return [
            Prediction({output.text(names): output.probability}, notes=(note,) * output.is_cut)
            for output in network.write(batch, sites)
        ]

    def collapsed_class(self, answers: Answers) -> None:
        """Find none, since wrong outputs are not told apart."""


LABEL = Label()
OUTPUT_SEQUENCE = OutputSequence()
NEXT_TOKEN = NextToken()
