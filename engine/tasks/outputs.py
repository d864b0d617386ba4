"""Examples whose label is an output: a sequence of words, joined by spaces."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from random import Random

import numpy as np

from engine.data.datasets import Dataset, Written
from engine.data.examples import Example
from engine.data.labels import listed
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, counted, quoted
from engine.models.writer import MAX_OUTPUT
from engine.objectives import OUTPUT_SEQUENCE, Answers, Objective, mean_loss
from engine.tasks.base import Examples, Task
from engine.tasks.labelling import NO_ANSWER, Answered, Labelling, Names, Tally

WRONG = "wrong"
FEWEST_TO_SPLIT = 50  # different inputs
_MAX_WORDS = 10_000
_SHORT = 2  # words
_WORDS_LISTED = 12


class Outputs(Labelling):
    """The classes are the words of the outputs. An answer is right if all its words are."""

    def objective(self, labels: Names) -> Objective:
        return OUTPUT_SEQUENCE

    def find_labels(self, train: Sequence[Example]) -> Names:
        counts = Counter(word for example in train for word in example.label.split())
        if not counts:
            raise InputError("every training output is empty, so there is nothing to learn")
        return tuple(word for word, _ in counts.most_common(_MAX_WORDS))

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        max_positions: float,
    ) -> Dataset:
        return Written(examples, vocabulary, labels)

    def fitting(self, examples: Examples, vocabulary: Vocabulary, longest: float) -> Examples:
        fit = super().fitting(examples, vocabulary, longest)
        return [example for example in fit if len(example.label.split()) <= MAX_OUTPUT]

    def tally(
        self,
        examples: Sequence[Example],
        data: Dataset,
        answers: Answers,
        labels: Names,
        is_held_out: np.ndarray,
    ) -> Tally:
        """Count the answers. A stored count names an output by a number, since it may be long."""
        answered = [Answered(example, example.label, NO_ANSWER, None) for example in examples]
        is_right = np.zeros(len(examples), bool)
        is_right[answers.rows] = answers.truths == answers.predictions
        for row, output in zip(answers.rows.tolist(), answers.outputs, strict=True):
            probability = round(output.probability, 6)
            answered[row] = answered[row]._replace(
                prediction=output.text(labels), probability=probability
            )
        counts: Counter[tuple[int, str, str]] = Counter()
        by_length: Counter[tuple[int, str, str]] = Counter()
        for row, example in enumerate(examples):
            truth = str(data.labels[row])
            prediction = truth if is_right[row] else WRONG
            counts[example.size, truth, prediction] += 1
            if is_held_out[row]:
                by_length[len(example.label.split()), truth, prediction] += 1
        losses = np.full(len(examples), math.log(len(labels) + 1))
        losses[answers.rows] = answers.losses
        is_guess = ~np.isin(np.arange(len(examples)), answers.rows)
        loss = mean_loss(losses[is_held_out], is_guess[is_held_out])
        notes = _notes(examples, answers, labels)
        return Tally(counts, loss, notes, answered, by_length=by_length)


def _notes(examples: Sequence[Example], answers: Answers, labels: Names) -> list[str]:
    notes = []
    if missed := len(examples) - len(answers.rows):
        notes.append(
            f"Too long for this model, which writes at most {MAX_OUTPUT} words: "
            f"{counted(missed, 'example')}. Each is wrong."
        )
    known = set(labels)
    unseen = [[word for word in each.label.split() if word not in known] for each in examples]
    if rows := sum(map(bool, unseen)):
        words = listed(map(quoted, dict.fromkeys(word for words in unseen for word in words)))
        notes.append(
            f"Warning: {counted(rows, 'test row')} with an output word that the model never "
            f"learned to write ({words}). Each counts as wrong."
        )
    return notes


class WritingTask(Task):
    """A task whose inputs are plain words, and whose answers are outputs."""

    asks = "Which words does this input become?"
    size_name = "words"
    size_heading = "words in"
    first_preset = "templates"
    recipe = "sequences"
    has_user_labels = False

    def labelling(self, numeric: bool = False) -> Labelling:
        return Outputs()

    def hold_out(
        self, examples: Examples, seed: int, limit: float, input_of: Callable[[Example], Hashable]
    ) -> tuple[Examples, Examples]:
        """Hold out a tenth of the inputs, or none of a handful.

        The shortest stay, since one of them may be all that says what a word means.
        """
        sizes = {input_of(example): example.size for example in examples}
        if len(sizes) < FEWEST_TO_SPLIT:
            return examples, []
        longer = [each for each, size in sizes.items() if size > _SHORT]
        may_go = longer if 2 * len(longer) > len(sizes) else list(sizes)
        held = set(Random(seed).sample(may_go, int(min(len(sizes) // 10, limit))))
        kept = [example for example in examples if input_of(example) not in held]
        return kept, [example for example in examples if input_of(example) in held]

    def count_labels(self, examples: Examples) -> Counter[str]:
        return Counter(word for example in examples for word in example.label.split())

    def data_facts(self, examples: Examples, bad_rows: int) -> dict[str, str]:
        facts = {"Rows": super().data_facts(examples, bad_rows)["Rows"]}
        if not examples:
            return facts
        words = [word for word, _ in self.count_labels(examples).most_common()]
        more = f", and {len(words) - _WORDS_LISTED:,} more" if len(words) > _WORDS_LISTED else ""
        some = ", ".join(words[:_WORDS_LISTED])
        longest = max(len(example.label.split()) for example in examples)
        (text,) = self.notation.write_example(examples[0])
        return facts | {
            "Outputs": f"up to {counted(longest, 'word')}: {some}{more}",
            "Example": f"{text:.200}  →  {examples[0].label:.200}",
        }
