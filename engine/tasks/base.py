"""What a task tells the rest of the program: a small core, and the parts in `parts.py`."""

import dataclasses
import itertools
import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple

from engine.data import folders
from engine.data.examples import Example
from engine.data.files import DataFile, load_file
from engine.data.reading import Reading, ReadOptions, TreeForm
from engine.data.vocabulary import common_words
from engine.errors import InputError, ParseError, UnreadableInput, counted
from engine.objectives import Objective
from engine.parses.styles import Style
from engine.parses.syntax import Syntax
from engine.tasks.labelling import Labelling, Scores, UserLabels
from engine.tasks.parts import Benchmark, Generator, Meaning, Notation
from engine.trees.forest import Ints
from engine.trees.tree import CLOSE, OPEN, Span, Tree

MAX_CHARACTERS = 200_000
MAX_NODES = 50_000
_NEAREST = 30
_LABELS_LISTED = 20
_CHARACTERS_SHOWN = 200

# What a task's data may lack: separate examples, a size for each, and trees of words.
Feature = Literal["examples", "sizes", "trees"]
Examples = list[Example]


class Pieces(NamedTuple):
    """For a model with a tokeniser of its own. Each part has an entry for each of its tokens."""

    nodes: tuple[int, ...]  # the word's leaf in the tree; for a special token, the root
    spans: tuple[Span, ...]  # in the typed text
    is_special: tuple[bool, ...]  # the tokeniser added it, as it does [CLS]
    symbols: tuple[str, ...]
    covered: tuple[str, ...]  # its characters, but for any that an earlier one has too


class Choice(NamedTuple):
    """One of the readings of an input whose answer depends on how it is read."""

    title: str
    texts: tuple[str, ...]  # written so that they have no other reading
    truth: str


@dataclass(frozen=True)
class Question:
    """What was typed, as a model receives it."""

    sides: tuple[Sequence[str], ...]  # bracketed tokens; for running text, its characters
    truth: str | None
    size: int
    notes: tuple[str, ...] = ()
    variables: int = 0  # how many different ones
    # The rest is for pictures.
    trees: tuple[Tree, ...] = ()  # none for running text
    readings: tuple[str, ...] = ()  # each side in a line, as it was understood
    node_truths: tuple[Sequence[Any], ...] = ()  # for each tree and node: its meaning, or None
    texts: tuple[str, ...] = ()  # as they were given to `Task.read`
    names: tuple[tuple[str, str], ...] = ()  # each letter that stands for another name, with that
    syntaxes: tuple[Syntax | None, ...] = ()  # each tree as it was written, if that is not binary
    decisions: tuple[Sequence[float | None] | None, ...] = ()  # of a parser, for each tree and node
    pieces: tuple[Pieces, ...] = ()  # then each side holds its own, and not its tree's tokens
    minimal_pair: tuple[str, ...] = ()  # two sentences, if a language model is to compare them
    choices: tuple[Choice, ...] = ()  # if there are any, it is read as the first, and has no truth
    doubt: str = ""  # the note that says the choices in words
    unread: int = 0  # the characters at the start of a prompt that lie beyond the model's context

    def is_like(self, other: "Question") -> bool:
        """Is it the same input, so that a node of one is a node of the other?"""
        if self.pieces or other.pieces:
            return self.trees == other.trees
        return self is other or self.sides == other.sides

    def in_typed_names(self, text: str) -> str:
        """Put the names that the person typed in the place of the models' letters."""
        if not self.names:
            return text
        names = dict(self.names)
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


# A tree in post-order, and the probability of each of its steps; None where there was no choice.
Parsed = tuple[list[str | None], list[float | None]]
Parse = Callable[[Sequence[str]], Parsed]  # from words


@dataclass(frozen=True)
class TreeRules:
    """What one model's training has settled about the way that typed trees are read."""

    style: Style | None = None  # with None, each is judged by its looks
    form: TreeForm = dataclasses.field(default_factory=TreeForm)
    labels: tuple[str, ...] = ()  # if any are given, other names in a tree are only categories
    parse: Parse | None = None
    context: float = math.inf  # the most tokens that it reads


PAIR_QUESTION = "Which sentence does the model find likelier, A or B?"
PREFERENCES = ("prefers A", "prefers B", "a tie")  # a language model's answers to that


class Sample(NamedTuple):
    """An entry of the Examples menu."""

    title: str
    texts: tuple[str, ...]


class Task(ABC):
    """Reads typed text and data files. `listops.py` is a whole example."""

    name: str  # by which a person chooses it
    title: str  # for the menu
    asks = "Which label does this input have?"  # what a model has to answer, in a plain sentence
    size_name: str  # the unit of an example's size, in the plural
    size_heading = ""  # for an axis or a column, if not `size_name`
    size_is_depth = False
    fields: tuple[str, ...]  # the name of each input
    optional_fields = 0
    samples: Sequence[Sample]
    labels: tuple[str, ...] = ()  # empty if they come from the data
    words: tuple[str, ...] = ()  # likewise
    types_brackets = False  # are round brackets words of the language, or only its parse?
    first_preset = "tree-lstm"  # the one to try first
    is_guessed = True  # may a data file be taken for this task when none is named?
    suits_any_preset = True  # if not, only the presets that name this task

    recipe = ""  # the task whose tuned settings it borrows, if the presets do not know it
    settings: Mapping[str, Any] = {}  # and its own changes to those

    token_name = "words"  # in the plural
    lacks: frozenset[Feature] = frozenset()
    data_name = "this task"  # the subject of a sentence that says what it lacks

    notation: Notation = Notation()
    benchmark: Benchmark = Benchmark()
    generator: Generator | None = None
    meaning: Meaning | None = None

    @property
    def table_variables(self) -> tuple[str, ...]:
        """List the variables of a node's truth table, or none if a node means no such table."""
        return self.meaning.table_variables if self.meaning else ()

    @property
    def has_user_labels(self) -> bool:
        """Are its labels whatever a person's file says?"""
        return not self.labels

    def labelling(self, numeric: bool = False) -> Labelling:
        """Say how its examples become targets. `numeric` is the setting of that name."""
        if not self.has_user_labels:
            return Labelling()
        return Scores() if numeric else UserLabels()

    @property
    def objective(self) -> Objective:
        """Give its usual objective. A run's is `Config.objective`, which a setting may change."""
        return self.labelling().objective(self.labels)

    def has(self, feature: Feature) -> bool:
        return feature not in self.lacks

    def require(self, feature: Feature, what: str) -> None:
        """Refuse work that needs the feature. `what` ends the sentence "running text has no"."""
        if not self.has(feature):
            raise InputError(f"{self.data_name} has no {what}")

    def __repr__(self) -> str:
        return f"<Task {self.name}>"

    @abstractmethod
    def parse(self, text: str) -> Any:
        """Parse one field, or raise a ParseError."""

    def parser_for(self, texts: Sequence[str]) -> Callable[[str], Any]:
        """Return `parse`. A task in which one field settles another's notation adapts it here."""
        return self.parse

    @abstractmethod
    def ask(self, parsed: Sequence[Any]) -> Question:
        """Make a question of the parsed fields."""

    @abstractmethod
    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        """Read a file's examples. A row that cannot be read is listed as bad, not raised."""

    def read_file(self, path: Path, options: ReadOptions | None = None) -> Reading:
        options = options or ReadOptions()
        return self.read_rows(load_file(path, options.encoding), options)

    def is_meant_by(self, reading: Reading) -> bool:
        """Say whether a file that reads well may be taken for this task, when none is named."""
        return True

    def with_tree_rules(self, rules: TreeRules) -> "Task":
        """Return a task like this one that reads what is typed as one model wants it."""
        return self

    def read(self, *texts: str) -> Question:
        """Parse each field, and ask. An error names its field."""
        if not len(self.fields) - self.optional_fields <= len(texts) <= len(self.fields):
            raise UnreadableInput(
                f"{self.name} takes {len(self.fields)} input(s), not {len(texts)}"
            )
        parse = self.parser_for(texts)
        parsed = []
        for name, text in zip(self.fields, texts, strict=False):
            try:
                parsed.append(parse(text))
            except ParseError as error:
                raise UnreadableInput(f"{name}, {error}") from error
        return self.question(parsed, texts)

    def question(self, parsed: Sequence[Any], texts: Sequence[str]) -> Question:
        """Ask about the parsed fields, and add their texts and any trees that `ask` left out."""
        question = dataclasses.replace(self.ask(parsed), texts=tuple(texts))
        if question.trees or not self.has("trees"):
            return question
        # The task has not said where each node was typed, so each stands for all of its text.
        trees = map(Tree.from_tokens, question.sides)
        spanned = [
            Tree(t.words, ((0, len(x)),) * len(t)) for t, x in zip(trees, texts, strict=True)
        ]
        return dataclasses.replace(question, trees=tuple(spanned))

    def read_quickly(self, *texts: str) -> Question:
        """Read one of many inputs. Unlike `read`, it may leave out what only pictures need."""
        return self.read(*texts)

    def read_alone(self, text: str, with_trees: bool) -> Question:
        """Read one side by itself, even of a task of pairs. It has no truth to rely on."""
        return self.read(text) if with_trees else self.read_quickly(text)

    def token_spans(self, texts: Sequence[str]) -> Ints | None:
        """Give the span of each token's node, all texts end to end, if that needs no parse."""
        return None

    def truth_of(self, trees: Sequence[Tree]) -> str | None:
        """Work out the true answer of an input that was made, not typed."""
        return self.read_quickly(*(self.notation.write(tree.tokens) for tree in trees)).truth

    def spelt_out(self, text: str, beside: Sequence[str]) -> list[str]:
        """Write each reading of a text beside those others, likeliest first, to be read alone."""
        return [text]

    def texts_with(self, question: Question, side: int, text: str) -> Sequence[str]:
        """Replace one of the question's texts with this one, which is in the models' letters."""
        return [*question.texts[:side], question.in_typed_names(text), *question.texts[side + 1 :]]

    def with_side(self, question: Question, side: int, tree: Tree) -> Question:
        """Return the question with one side written anew.

        The other keeps its typed text, unless names that it shares would then be read otherwise.
        """
        sides = [*question.sides[:side], tree.tokens, *question.sides[side + 1 :]]
        if question.texts:
            changed = self.read(*self.texts_with(question, side, self.notation.write(tree.tokens)))
            if list(changed.sides) == sides:
                return changed
        return self.read(*map(self.notation.write, sides))

    def depth(self, example: Example, style: Style | None) -> int:
        """Count the most operators, lists or phrases that hold one word of the example."""
        if self.size_is_depth:
            return example.size
        deepest = 0
        for side in example.sides:
            tree = Tree.from_tokens(side)
            depths = [0] * len(tree)
            for node in tree.inner:
                left, right = tree.children(node)
                is_whole = self.notation.is_whole(tree, node)
                depths[node] = max(depths[left], depths[right]) + int(is_whole)
            deepest = max(deepest, depths[tree.root])
        return deepest

    def fold(self, word: str) -> str:
        """Spell a word as the vocabulary does."""
        return word

    def find_words(self, train: Sequence[Example]) -> tuple[str, ...]:
        """Choose a model's words from its training examples, if the task has no fixed ones."""
        return common_words(train, self.fold)

    def files_by_part(self, files: list[Path], by_prefix_alone: bool) -> dict[str, list[Path]]:
        """Sort a folder's files into those for training, validation and test."""
        return folders.by_part(files, by_prefix_alone=by_prefix_alone)

    def hold_out(
        self, examples: Examples, seed: int, limit: float, input_of: Callable[[Example], Hashable]
    ) -> tuple[Examples, Examples]:
        """Split into (kept, held out): a tenth of the inputs, but no more than `limit`.

        Equal inputs stay together, so that none is on both sides.
        """
        of_each = list(map(input_of, examples))
        inputs = list(dict.fromkeys(of_each))
        tenth = max(1, len(inputs) // 10)
        held = set(Random(seed).sample(inputs, int(min(tenth, limit, len(inputs)))))
        is_held = [each in held for each in of_each]
        kept = [example for example, out in zip(examples, is_held, strict=True) if not out]
        return kept, list(itertools.compress(examples, is_held))

    def sample(self, examples: Examples, count: int, longest: float) -> tuple[Examples, str]:
        """Take at most `count` inputs of a model that reads `longest` tokens.

        Also return the words that say so, to put before the data's name.
        """
        if len(examples) <= count:
            return list(examples), ""
        return Random(0).sample(examples, count), f"{count:,} sampled from "

    def example_near(self, examples: Examples, size: int, rng: Random) -> Example:
        """Pick an input of about this size at random."""
        return rng.choice(sorted(examples, key=lambda each: abs(each.size - size))[:_NEAREST])

    def count_words(self, examples: Examples) -> int:
        sides = [side for example in examples for side in example.sides]
        return sum(len(side) - side.count(OPEN) - side.count(CLOSE) for side in sides)

    def count_labels(self, examples: Examples) -> Counter[str]:
        return Counter(example.label for example in examples)

    def data_facts(self, examples: Examples, bad_rows: int) -> dict[str, str]:
        """Describe what was read, by the headings of a summary."""
        rows = f"{counted(len(examples), 'good row')}, {bad_rows:,} bad"
        if not examples:
            return {"Rows": rows}
        sizes = [example.size for example in examples]
        span = f"{min(sizes):,} to {max(sizes):,}" if min(sizes) < max(sizes) else f"{sizes[0]:,}"
        counts = self.count_labels(examples)
        labels = [
            f"{self.notation.describe(label)} ×{count:,}"
            for label, count in counts.most_common(_LABELS_LISTED)
        ]
        if len(counts) > _LABELS_LISTED:
            labels.append(f"and {len(counts) - _LABELS_LISTED:,} more")
        texts = [
            text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "…"
            for text in self.notation.write_example(examples[0])
        ]
        return {
            "Rows": f"{rows}; {self.size_name}: {span}",
            "Labels": ", ".join(labels),
            "Example": "   ".join([examples[0].label, *texts]),
        }


def check_characters(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ParseError(f"the limit is {MAX_CHARACTERS:,} characters", MAX_CHARACTERS + 1)
