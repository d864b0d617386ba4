"""How examples become an objective's targets, and how its answers are set beside them again."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.data.datasets import Dataset, Labelled, Scored, nearest_grades
from engine.data.examples import Example
from engine.data.labels import (
    Spellings,
    are_scores,
    labels_of,
    numbers_of,
    odd_label_warnings,
    scores_advice,
    unseen_label_warnings,
)
from engine.data.reading import Reading
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, counted, option, quoted, setting
from engine.objectives import LABEL, Answers, Number, Objective, mean_loss

Names = tuple[str, ...]
NO_ANSWER = "(none)"
_MAX_LABELS = 1000
_MAX_WHOLE_GRADES = 11
_GRADES = 7


class Answered(NamedTuple):
    """An example with the model's answer to it."""

    example: Example
    truth: str  # the example's label, as the model names it; for a number, the nearest grade
    prediction: str
    probability: float | None
    numbers: tuple[float, float] | None = None  # the true one and the predicted one


class Tally(NamedTuple):
    """What a test's answers come to."""

    counts: Counter[tuple[int, str, str]]  # by size, true label and prediction
    loss: float
    notes: list[str]
    answered: Sequence[Answered] = ()
    unknown_share: float | None = None  # of the tokens, if the answers themselves show it
    by_length: Counter[tuple[int, str, str]] | None = None  # as `counts`, by the output's length


class Labelling:
    """Each example has a label, which is one of a few classes. A subclass says how it differs."""

    unanswered = "is wrong"  # what becomes of an example that the model cannot read

    def objective(self, labels: Names) -> Objective:
        """Give the objective of a model with these classes."""
        return LABEL

    def find_labels(self, train: Sequence[Example]) -> Names:
        """Choose a model's classes from its training examples."""
        labels = labels_of(train)
        if len(labels) == 1:
            raise InputError(
                f"every training row has the single label {quoted(train[0].label)}, and training "
                f"needs two or more. Is it the right column? {option('label_column')} names another"
            )
        if len(labels) > _MAX_LABELS:
            raise InputError(
                f"the limit is {_MAX_LABELS:,} different labels, and the data has {len(labels):,}. "
                f"Give {setting('numeric', True)} for scores, "
                f"or name another column with {option('label_column')}"
            )
        return tuple(sorted(labels))

    def class_of(self, examples: Sequence[Example], labels: Names) -> list[str]:
        """Name each example's class, which need not be among the model's `labels`."""
        return [example.label for example in examples]

    def tidy(self, reading: Reading, spellings: Spellings) -> None:
        """Mend the labels of a file that has just been read."""

    def check(
        self, train: Sequence[Example], validation: Sequence[Example], allow_scores: bool
    ) -> list[str]:
        """Refuse labels that cannot be meant, and return warnings about doubtful ones."""
        return []

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        max_positions: float,
    ) -> Dataset:
        """Turn examples into ids and targets."""
        return Labelled(examples, vocabulary, labels, sides)

    def fitting(
        self, examples: list[Example], vocabulary: Vocabulary, longest: float
    ) -> list[Example]:
        """Leave out the examples with a side of more than `longest` tokens."""
        tokens = vocabulary.tokens
        return [e for e in examples if all(len(tokens(side)) <= longest for side in e.sides)]

    def check_answers(self, answers: Answers, model_name: str) -> None:
        """Refuse a test whose answers cannot be measured."""

    def tally(
        self,
        examples: Sequence[Example],
        data: Dataset,
        answers: Answers,
        labels: Names,
        is_held_out: np.ndarray,
    ) -> Tally:
        """Count the answers to `data`. The loss is over the examples that are held out."""
        answered = self._answered(examples, data, answers, labels)
        notes = []
        if missed := len(examples) - len(answers.rows):
            notes.append(
                f"Too long for this model: {counted(missed, 'example')}. "
                f"Each {self.unanswered}, and costs the loss of a blind guess or more."
            )
        renamed = [row.example._replace(label=row.truth) for row in answered]
        notes += unseen_label_warnings(renamed, labels, "test")
        losses = np.full(len(examples), math.log(len(labels)))
        losses[answers.rows] = answers.losses
        is_guess = np.ones(len(examples), bool)
        is_guess[answers.rows] = answers.truths < 0
        counts = Counter((row.example.size, row.truth, row.prediction) for row in answered)
        return Tally(counts, mean_loss(losses[is_held_out], is_guess[is_held_out]), notes, answered)

    def measure(self, examples: Sequence[Example], answers: Answers) -> float:
        """Give the metric's value alone, which is quicker than a tally."""
        return answers.right / len(examples)

    def _answered(
        self, examples: Sequence[Example], data: Dataset, answers: Answers, labels: Names
    ) -> list[Answered]:
        """Make a row for each example, whether or not the model could answer it."""
        rows = []
        for example, true_class in zip(examples, data.labels.tolist(), strict=True):
            truth = labels[true_class] if true_class >= 0 else example.label
            rows.append(Answered(example, truth, NO_ANSWER, probability=None))
        for answer, row in enumerate(answers.rows.tolist()):
            rows[row] = rows[row]._replace(
                prediction=labels[answers.predictions[answer]],
                probability=round(answers.confidences[answer], 6),
            )
        return rows


class UserLabels(Labelling):
    """The classes are whatever a person's file says, so they may be misspelt or mistaken."""

    def tidy(self, reading: Reading, spellings: Spellings) -> None:
        spellings.unify(reading)

    def check(
        self, train: Sequence[Example], validation: Sequence[Example], allow_scores: bool
    ) -> list[str]:
        if are_scores(train) and not allow_scores:
            raise InputError(scores_advice())
        unseen = unseen_label_warnings(validation, labels_of(train), "validation")
        return odd_label_warnings(train) + unseen


class Scores(Labelling):
    """Each label is a number to predict. The classes are a few grades that span the numbers."""

    unanswered = "is given the mean of the other answers"

    def objective(self, labels: Names) -> Objective:
        return Number(numbers_of(labels))

    def find_labels(self, train: Sequence[Example]) -> Names:
        """Choose whole numbers if a few of them span the scores, as 1 to 5 do for SICK."""
        numbers = numbers_of([example.label for example in train])
        low, high = numbers.min(), numbers.max()
        if low == high:
            raise InputError(
                f"every training row has the score {low:g}, so there is nothing to learn"
            )
        if high - low >= 2 and math.ceil(high) - math.floor(low) < _MAX_WHOLE_GRADES:
            return tuple(map(str, range(math.floor(low), math.ceil(high) + 1)))
        decimals = 2 - math.floor(math.log10(high - low))
        return tuple(f"{round(grade, decimals):.15g}" for grade in np.linspace(low, high, _GRADES))

    def class_of(self, examples: Sequence[Example], labels: Names) -> list[str]:
        numbers = numbers_of([example.label for example in examples])
        return [labels[index] for index in nearest_grades(numbers, labels)]

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        max_positions: float,
    ) -> Dataset:
        return Scored(examples, vocabulary, labels, sides)

    def check_answers(self, answers: Answers, model_name: str) -> None:
        if answers.scores is None:
            raise InputError(f"every example is too long for {model_name}")

    def measure(self, examples: Sequence[Example], answers: Answers) -> float:
        true, predicted = self._numbers(examples, answers)
        return float(((predicted - true) ** 2).mean())

    def _answered(
        self, examples: Sequence[Example], data: Dataset, answers: Answers, labels: Names
    ) -> list[Answered]:
        rows = super()._answered(examples, data, answers, labels)
        true, predicted = self._numbers(examples, answers)
        pairs = zip(true.tolist(), predicted.tolist(), strict=True)
        return [row._replace(numbers=pair) for row, pair in zip(rows, pairs, strict=True)]

    def _numbers(
        self, examples: Sequence[Example], answers: Answers
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the true number and the predicted one for every example."""
        assert answers.scores is not None
        # To leave the unanswered out would flatter a model that cannot read the long examples.
        predicted = np.full(len(examples), answers.scores[:, 1].mean())
        predicted[answers.rows] = answers.scores[:, 1]
        return numbers_of([example.label for example in examples]), predicted
