"""Running text: predict the next character."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from engine.data import folders
from engine.data.datasets import Dataset, Passages
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions, refuse_label_column
from engine.data.vocabulary import Vocabulary
from engine.errors import InputError, ParseError
from engine.objectives import NEXT_TOKEN, Answers, Objective
from engine.tasks.base import Examples, Question, Sample, Task, TreeRules, check_characters
from engine.tasks.labelling import Labelling, Names, Tally
from engine.tasks.parts import Notation


def _example(text: Sequence[str]) -> Example:
    return Example((text,), "", 0)


def _joined(examples: Sequence[Example]) -> str:
    return "".join(str(example.sides[0]) for example in examples)


class NextCharacter(Labelling):
    """The target of each character is the one that follows it."""

    def objective(self, labels: Names) -> Objective:
        return NEXT_TOKEN

    def find_labels(self, train: Sequence[Example]) -> Names:
        return tuple(sorted(set(_joined(train))))

    def dataset(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        labels: Names,
        sides: int,
        max_positions: float,
    ) -> Dataset:
        return Passages(examples, vocabulary, int(max_positions))

    def fitting(self, examples: Examples, vocabulary: Vocabulary, longest: float) -> Examples:
        """Keep them all, since a text is cut into passages that fit."""
        return examples

    def tally(
        self,
        examples: Sequence[Example],
        data: Dataset,
        answers: Answers,
        labels: Names,
        is_held_out: np.ndarray,
    ) -> Tally:
        notes = []
        if unknown := int((answers.truths < 0).sum()):
            notes.append(
                f"Characters never seen in training: {unknown:,}. Each counts as wrong, and costs "
                "the loss of the least likely character."
            )
        names = [*labels, "(unknown)"]  # an unknown character's class is -1
        pairs = zip(answers.truths.tolist(), answers.predictions.tolist(), strict=True)
        counts = Counter((0, names[truth], names[prediction]) for truth, prediction in pairs)
        return Tally(counts, answers.loss, notes, unknown_share=unknown / max(1, counts.total()))

    def measure(self, examples: Sequence[Example], answers: Answers) -> float:
        return answers.right / len(answers.rows)


class TextNotation(Notation):
    separator = ""

    def symbol(self, token: str) -> str:
        return {" ": "␣", "\n": "↵", "\t": "⇥"}.get(token, token)

    def describe(self, label: str) -> str:
        return self.symbol(label)

    def heading(self, label: str) -> str:
        return self.symbol(label)


class TextTask(Task):
    name = "text"
    title = "Text"
    asks = "Which character comes next?"
    size_name = "characters"
    fields: tuple[str, ...] = ("Prompt",)
    first_preset = "transformer"
    token_name = "characters"
    lacks = frozenset({"examples", "sizes", "trees"})
    data_name = "running text"
    has_user_labels = False
    notation = TextNotation()
    samples: Sequence[Sample] = (
        Sample("The middle of a word", ("To be, or not to be, that is the quest",)),
        Sample("A speaker's name", ("KING RICHARD II",)),
        Sample("After a question", ("What light through yonder window breaks?",)),
    )

    def parse(self, text: str) -> str:
        check_characters(text)
        if not text:
            raise ParseError("expected at least one character", 1)
        return text

    def ask(self, parsed: Sequence[str]) -> Question:
        (text,) = parsed
        return Question((text,), None, len(text), readings=(f"{len(text)} characters",))

    def with_tree_rules(self, rules: TreeRules) -> Task:
        return _reader(rules.context)

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        refuse_label_column(file, options, "running text")
        if file.sheet:
            raise InputError(f"{file.path} is a table, and no running text")
        text = file.text
        format_name = f"running text, {len(text):,} characters of {len(set(text))} kinds"
        return Reading(file, format_name, examples=[_example(text)])

    def labelling(self, numeric: bool = False) -> Labelling:
        return NextCharacter()

    def find_words(self, train: Sequence[Example]) -> Names:
        return self.labelling().find_labels(train)

    def files_by_part(self, files: list[Path], by_prefix_alone: bool) -> dict[str, list[Path]]:
        return folders.by_part(files, is_text=True, by_prefix_alone=by_prefix_alone)

    def hold_out(
        self, examples: Examples, seed: int, limit: float, input_of: Callable[[Example], Hashable]
    ) -> tuple[Examples, Examples]:
        """Hold out the end of the text, since passages drawn at random would overlap."""
        text = _joined(examples)
        cut = len(text) - len(text) // 10
        return [_example(text[:cut])], [_example(text[cut:])]

    def sample(self, examples: Examples, count: int, longest: float) -> tuple[Examples, str]:
        text = _joined(examples)
        length = count * int(longest) + 1
        how = f"the first {length:,} characters of " if length < len(text) else ""
        return [_example(text[:length])], how

    def example_near(self, examples: Examples, size: int, rng: Random) -> Example:
        text = examples[0].sides[0]
        start = rng.randrange(max(1, len(text) - size))
        return _example(text[start : start + size])

    def count_words(self, examples: Examples) -> int:
        return len(_joined(examples))

    def count_labels(self, examples: Examples) -> Counter[str]:
        return Counter()

    def data_facts(self, examples: Examples, bad_rows: int) -> dict[str, str]:
        return {"Example": repr(examples[0].sides[0][:60])} if examples else {}


class PromptOrPair(TextTask):
    """What a model of running text reads: a prompt, or a minimal pair."""

    fields = ("A", "B")
    optional_fields = 1
    samples = (*TextTask.samples, Sample("A minimal pair", ("Thou art a fool", "Thou are a fool")))

    def __init__(self, context: float) -> None:
        self.context = context

    def _end_of(self, prompt: str) -> Question:
        """Read what the model would have in sight, had it written the prompt itself."""
        read = int(self.context)
        return Question(
            (prompt[-read:],),
            None,
            read,
            notes=(f"Only the last {read:,} characters are read.",),
            readings=(f"the last {read:,} of {len(prompt):,} characters: {prompt[-read:]}",),
            unread=len(prompt) - read,
        )

    def ask(self, parsed: Sequence[str]) -> Question:
        texts = tuple(parsed)
        if len(texts) == 1 and len(texts[0]) > self.context:
            return self._end_of(texts[0])
        readings = tuple(f"{len(text)} characters" for text in texts)
        pair = texts if len(texts) == 2 else ()
        return Question(texts, None, max(map(len, texts)), readings=readings, minimal_pair=pair)


TASK = TextTask()
_reader = cache(PromptOrPair)  # models with one context share a reader, and so a question
