"""The optional parts of a task. The defaults suit labelled trees of words."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

from engine.data.examples import Example, distinct
from engine.data.sentences import words_only
from engine.parses.syntax import Operation
from engine.trees.forest import Ints
from engine.trees.tree import Tree

JOINED = "{left} is joined with {right}"
_NODES_IN_A_NAME = 40
_TESTS_A_SIZE = 500
_DRAWS_A_SIZE = 4000  # among which to look for the examples of a split
_MAX_REPEATS = 0.05  # among a size's test draws; with more, the test is over a tenth of that size


class Notation:
    """How inputs, nodes and labels are written for people."""

    separator = " "  # between tokens
    valences: Mapping[str, float] = {}  # if the labels run from bad (-1) to good (1)
    punctuation: tuple[str, ...] = ()  # tokens that are typed, but are no words of the tree
    infix: Collection[str] = ()  # the operators that stand between their two operands

    def as_written(self, side: Sequence[str]) -> Sequence[str]:
        """Return the tokens of a side as its writer gave them, with nothing of its parse."""
        return words_only(side)

    def with_tighter(self, tighter_word: str) -> "Notation":
        """Return the notation in which this connective binds more tightly, if there is a choice."""
        return self

    def write(self, tokens: Sequence[str]) -> str:
        """Write one side as a person would type it."""
        return self.separator.join(tokens)

    def write_example(self, example: Example) -> tuple[str, ...]:
        return example.texts or tuple(map(self.write, example.sides))

    def describe(self, label: str) -> str:
        return label

    def heading(self, label: str) -> str:
        """Write a label for a row of a table: in words, and then as it is typed."""
        words = self.describe(label)
        return words if words == label else f"{words}  {label}"

    def badge(self, label: str) -> str:
        """Shorten a label for the corner of a node."""
        return label

    def plain(self, word: str) -> str:
        """Write a word of an output, without any part that is only there for machines."""
        return word

    def relate(self, label: str) -> str:
        """Describe the label of a pair, as what its second input is to its first."""
        return self.describe(label)

    def unescaped(self, token: str) -> str:
        """Undo any spelling that only keeps a token apart from the brackets of a tree."""
        return token

    def symbol(self, token: str) -> str:
        """Shorten a token for pictures."""
        return self.unescaped(token)

    def node_text(self, tree: Tree, node: int) -> str:
        """Name a subtree briefly, at a cost that does not grow with the subtree."""
        first = tree.first[node]
        stop = min(node + 1, first + _NODES_IN_A_NAME)
        text = " ".join(self.symbol(word) for word in tree.words[first:stop] if word)
        return text if stop == node + 1 else f"{text} …"

    def with_gaps(self, text: str, first: str, last: str) -> str:
        """Mark the operands that the words from `first` to `last` still lack, as in "… ∧ b"."""
        return "… " * (first in self.infix) + text + " …" * (last in self.infix)

    def operation(self, tree: Tree, node: int) -> Operation | None:
        """Find the operation that this node completes, if the input is a formula."""
        return None

    def reduce_in_words(self, tree: Tree, node: int) -> str:
        """Say what the reduce that makes this node does, with {left} and {right} for its parts."""
        left, right = tree.children(node)
        if tree.words[left] in self.infix:
            return "{left} takes {right}, and waits for its left side"
        if not tree.is_leaf(right) and tree.words[tree.children(right)[0]] in self.infix:
            return "{left} fills the gap in {right}"
        if tree.is_leaf(left) and self.operation(tree, node):
            return "{left} is applied to {right}"
        return JOINED

    def is_parse(self, tree: Tree) -> bool:
        """Is it a true tree, against which a found one can be scored?"""
        return True

    def is_whole(self, tree: Tree, node: int) -> bool:
        """Does this node mean something by itself?"""
        return True


class Generator(ABC):
    """Makes labelled examples, so that the task needs no data file."""

    test_sizes: Sequence[int]
    unused_settings: tuple[str, ...] = ("wide", "extra_pairs")
    is_handful = False  # is its training set small enough to be shown whole?

    @abstractmethod
    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        """Yield examples of these sizes, without end; some may repeat."""

    def fixed_split(self, name: str | None) -> tuple[list[Example], list[Example]] | None:
        """Give all of a split's training and test examples, if the language is small enough."""
        return None

    def labels_of_all_pairs(self, sides: Sequence[Sequence[str]]) -> Ints:
        """For `extra_pairs`: label each generated side with each, by index in the task's labels.

        A pair that is unlike the usual training data gets -1.
        """
        raise NotImplementedError

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        """Draw about `count` different examples. `wide` is the share of unusual ones, if any."""
        return distinct(self.generate(1, max_size or max(self.test_sizes), rng), count)


@lru_cache(maxsize=8)
def draw_test(
    generator: Generator, largest: int | None = None
) -> tuple[tuple[Example, ...], tuple[int, ...]]:
    """Draw the same test examples for every run, and list the sizes that training must share.

    Those have so few different examples that training cannot do without the test's.
    """
    rng = Random("test")
    examples: list[Example] = []
    shared_sizes = []
    for size in generator.test_sizes:
        if largest is not None and size > largest:
            break
        draws = itertools.count()
        stream = zip(generator.generate(size, size, rng), draws, strict=False)
        found = distinct((example for example, _ in stream), _TESTS_A_SIZE)
        if next(draws) > (1 + _MAX_REPEATS) * len(found):
            shared_sizes.append(size)
        examples += found
    return tuple(examples), tuple(shared_sizes)


@lru_cache(maxsize=8)
def draw_split_test(
    generator: Generator, is_held_out: Callable[[Example], bool]
) -> tuple[Example, ...]:
    """Draw the same test for every run, of examples that a split keeps out of training."""
    rng = Random("test")
    examples: list[Example] = []
    for size in generator.test_sizes:
        found: dict[object, Example] = {}
        for example in itertools.islice(generator.generate(size, size, rng), _DRAWS_A_SIZE):
            if is_held_out(example):
                found.setdefault(example.sides, example)
            if len(found) == _TESTS_A_SIZE:
                break
        examples += found.values()
    return tuple(examples)


class Meaning(ABC):
    """What follows from knowing exactly what every input means. No prediction ever uses it."""

    rewrites: Mapping[str, Callable[[str, Random], str]] = {}  # each keeps a text's meaning
    variables: tuple[str, ...] = ()  # all the words that stand for truth values
    table_variables: tuple[str, ...] = ()  # the first few; a node means a truth table over these

    @abstractmethod
    def simpler(self, tree: Tree) -> Iterator[Tree]:
        """Yield smaller inputs made from this one, for shrinking a failure."""

    def shorter(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        """Yield nodes, each with a shorter subtree that means the same. A node may come again."""
        return iter(())

    def reordered(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        """Do as `shorter`, but with the same words in another order."""
        return iter(())

    def refutation(self, trees: Sequence[Tree], wrong: str, names: Mapping[str, str]) -> str:
        """Write a sentence that shows this label of the input to be wrong, or nothing.

        `names` holds what the person calls any word that they typed otherwise.
        """
        return ""

    def substitutes(self, word: str, in_use: Collection[str]) -> Sequence[str]:
        """List the words that may replace this one, in an input with the words `in_use`."""
        return ()

    def formulas(
        self, variables: Sequence[str], rng: Random
    ) -> Iterator[tuple[Sequence[str], int]]:
        """Yield the tokens and the table of short formulas, without end. See `table_variables`."""
        return iter(())

    def node_tables(self, tree: Tree) -> list[int | None]:
        """Give each whole node's truth table over `table_variables`, one bit an assignment."""
        return [None] * len(tree)


@dataclass(frozen=True)
class Benchmark:
    """How the literature trains and tests on this task."""

    max_size: int | None = None  # the usual training cut-off
    last_size: int | None = None  # reports group this size with all above it
    splits: Mapping[str, Callable[[Example], bool]] = field(default_factory=dict)  # is it held out?
    tests_whole_split: bool = False  # on all that it holds out, and not only beyond the cut-off
    published: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # accuracy by size
    test_counts: Mapping[int, int] = field(default_factory=dict)  # of their examples, by size
