"""What a task tells the rest of the program. The defaults suit labelled trees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from engine.errors import InputError, ParseError
from engine.trees.tree import CLOSE, OPEN, Tree

MAX_CHARACTERS = 200_000
MAX_NODES = 50_000


class Example(NamedTuple):
    sides: tuple[Sequence[str], ...]  # bracketed tokens of each tree; for text, its characters
    label: str
    size: int
    node_labels: tuple[str | None, ...] = ()  # in post-order


@dataclass
class Reading:
    """A data file as it was understood."""

    path: Path
    layout: str
    examples: list[Example] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)  # each names its file, line and cause
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Question:
    """What was typed, as a model receives it."""

    sides: tuple[Sequence[str], ...]
    trees: tuple[Tree, ...]  # none for running text
    readings: tuple[str, ...]
    truth: str | None
    size: int
    notes: tuple[str, ...] = ()
    answerable: bool = True
    node_truths: tuple[Sequence[Any], ...] = ()  # for each tree and node: its meaning, or None


class Lesson(NamedTuple):
    """An entry of the Examples menu."""

    title: str
    texts: tuple[str, ...]


class Task(ABC):
    name: str
    title: str
    fields: tuple[str, ...]  # the name of each input
    size_name: str
    presets: Mapping[str, Mapping[str, Any]]  # those that serve it, with its own defaults for them
    lessons: Sequence[Lesson]
    labels: tuple[str, ...] = ()  # empty if they come from the data
    words: tuple[str, ...] = ()  # likewise
    optional_fields = 0
    default_max_size: int | None = None
    last_size: int | None = None  # reports group this size with all above it
    test_sizes: Sequence[int] = ()  # of generated test data; empty if the task has no generator
    splits: tuple[str, ...] = ()
    continues_text = False
    table_variables: tuple[str, ...] = ()  # if set, a node means a truth table over these
    rewrites: Mapping[str, Callable[[str, Random], str]] = {}
    published: Mapping[str, Mapping[int, float]] = {}

    @abstractmethod
    def parse(self, text: str) -> Any:
        """One field, or a ParseError."""

    @abstractmethod
    def ask(self, parsed: Sequence[Any]) -> Question: ...

    @abstractmethod
    def read_file(self, path: Path) -> Reading: ...

    def read(self, *texts: str) -> Question:
        if not len(self.fields) - self.optional_fields <= len(texts) <= len(self.fields):
            raise InputError(f"{self.name} takes {len(self.fields)} input(s), not {len(texts)}")
        parsed = []
        for name, text in zip(self.fields, texts, strict=False):
            try:
                parsed.append(self.parse(text))
            except ParseError as error:
                raise InputError(f"{name}, {error}") from error
        return self.ask(parsed)

    def describe(self, label: str) -> str:
        return label

    def fold(self, word: str) -> str:
        """The vocabulary's spelling of a word."""
        return word

    def write(self, tokens: Sequence[str]) -> str:
        """One side as a person would type it."""
        return " ".join(tokens)

    def write_example(self, example: Example) -> tuple[str, ...]:
        return tuple(map(self.write, example.sides))

    def symbol(self, token: str) -> str:
        """A token's short form, for pictures."""
        return token

    def node_text(self, tree: Tree, node: int) -> str:
        """A short name for a subtree; its cost does not grow with the subtree."""
        start, stop = tree.token_spans[node]
        nearby = tree.words[tree.first[node] : min(node + 1, tree.first[node] + 40)]
        return " ".join(filter(None, nearby)) + (" …" if stop - start > 60 else "")

    def is_whole(self, tree: Tree, node: int) -> bool:
        """Does this node mean something by itself?"""
        return True

    def node_tables(self, tree: Tree) -> list[int | None]:
        """With `table_variables`: each whole node's truth table, one bit an assignment."""
        return [None] * len(tree)

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        """Examples of these sizes, without end; some may repeat."""
        raise InputError(f"the {self.name} task has no generator; it needs a data file")

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        """About `count` different examples."""
        return distinct(self.generate(1, max_size or max(self.test_sizes, default=1), rng), count)

    def held_out(self, example: Example, split: str) -> bool:
        return False

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        """Smaller inputs made from this one, for shrinking a failure."""
        return iter(())


def distinct(examples: Iterator[Example], count: int) -> list[Example]:
    """`count` different examples, or as many as turn up before they only repeat."""
    found: dict[Example, None] = {}
    repeats = 0
    while len(found) < count and repeats < 2000:
        example = next(examples)
        repeats = repeats + 1 if example in found else 0
        found[example] = None
    return list(found)


def check_characters(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ParseError(f"the limit is {MAX_CHARACTERS:,} characters", MAX_CHARACTERS + 1)


def leaves(tokens: Sequence[str]) -> list[str]:
    return [token for token in tokens if token not in (OPEN, CLOSE)]
