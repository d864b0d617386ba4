"""A language of commands that is small enough to list, each with its tree and its output."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random
from typing import NamedTuple

from engine.data import input_output
from engine.data.columns import Kind, Schema
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions
from engine.data.sentences import words_only
from engine.errors import InputError, ParseError, counted, quoted
from engine.parses.brackets import with_spans
from engine.tasks.base import Examples, Question
from engine.tasks.outputs import WritingTask
from engine.tasks.parts import Generator, Meaning, Notation
from engine.tasks.sequences import split
from engine.trees.tree import CLOSE, OPEN, Span, Tree

Words = tuple[str, ...]


class Phrase(NamedTuple):
    words: Words
    tokens: Words  # its tree, in brackets
    output: Words

    @property
    def example(self) -> Example:
        text = " ".join(self.words)
        return Example((self.tokens,), " ".join(self.output), len(self.words), texts=(text,))


def word(text: str, output: str) -> Phrase:
    """Make a phrase of one word."""
    return Phrase((text,), (text,), tuple(output.split()))


def phrase(left: Phrase, head: str, right: Phrase | None, output: Words) -> Phrase:
    """Join parts under a head word, which takes its left part first: ((walk and) run)."""
    words, tokens = (*left.words, head), (OPEN, *left.tokens, head, CLOSE)
    if right:
        words, tokens = words + right.words, (OPEN, *tokens, *right.tokens, CLOSE)
    return Phrase(words, tokens, output)


class CommandNotation(Notation):
    def __init__(self, task: "CommandTask") -> None:
        self.task = task

    def write(self, tokens: Sequence[str]) -> str:
        return " ".join(words_only(tokens))

    def is_whole(self, tree: Tree, node: int) -> bool:
        return self.task.command_at(tree, node) is not None


class CommandTask(WritingTask):
    """A subclass lists its commands, and says which of them each split tests on."""

    asks = "Which actions does this command stand for?"
    fields = ("Command",)
    notation_class = CommandNotation

    def __init__(self) -> None:
        self.notation = self.notation_class(self)
        self.generator = _Generator(self)
        self.meaning = _Meaning(self)

    @abstractmethod
    def every_command(self) -> list[Phrase]:
        """List the whole language."""

    @abstractmethod
    def divide(self, name: str | None, examples: Examples) -> tuple[Examples, Examples]:
        """Divide the whole language for this split, into what is trained on and what is tested."""

    @cached_property
    def commands(self) -> dict[Words, Phrase]:
        return {command.words: command for command in self.every_command()}

    @cached_property
    def examples(self) -> Examples:
        return [command.example for command in self.commands.values()]

    def command_at(self, tree: Tree, node: int) -> Phrase | None:
        """Find the command that a subtree is by itself, if it is one."""
        return self.commands.get(tuple(filter(None, tree.subtree(node).words)))

    def parse(self, text: str) -> tuple[Phrase, list[Span]]:
        typed = split(text)
        words = tuple(each.lower() for each, _ in typed)
        if words in self.commands:
            return self.commands[words], [span for _, span in typed]
        # Follow the commands that begin in this way, to find the first word that none of them has.
        alike = list(self.commands)
        at = 0
        while at < len(words) and (
            further := [each for each in alike if each[at : at + 1] == (words[at],)]
        ):
            alike, at = further, at + 1
        expected = list(dict.fromkeys(each[at] if at < len(each) else "the end" for each in alike))
        choices = " or ".join(filter(None, [", ".join(expected[:-1]), expected[-1]]))
        if at == len(words):
            raise ParseError(f"expected {choices}, but found the end", len(text) + 1)
        found, (start, _) = typed[at]
        raise ParseError(f"expected {choices}, but found {quoted(found)}", start + 1)

    def ask(self, parsed: Sequence[tuple[Phrase, list[Span]]]) -> Question:
        ((command, of_words),) = parsed
        tree = with_spans(Tree.from_tokens(command.tokens).words, of_words)
        parts = (self.command_at(tree, node) for node in range(len(tree)))
        return Question(
            sides=(command.tokens,),
            truth=" ".join(command.output),
            size=len(command.words),
            trees=(tree,),
            readings=(f"{' '.join(command.words)}  ·  {counted(len(command.words), 'word')}",),
            node_truths=([" ".join(part.output) if part else None for part in parts],),
        )

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        def kind(cell: str) -> Kind:
            return Kind.TREE if tuple(cell.lower().split()) in self.commands else Kind.NONE

        def is_output(cell: str) -> bool:
            return set(cell.upper().split()) <= set(self.labels)

        def row(output: str | None, texts: list[str]) -> Example:
            command = self.commands.get(tuple(each.lower() for each, _ in split(texts[0])))
            if command is None:  # to say where it goes wrong would be slow for a whole file
                raise InputError(f"{quoted(texts[0])} is no command of {self.title}")
            example = command.example
            if output and output.upper().split() != list(command.output):
                raise InputError(f"the output is {quoted(output)}, not {quoted(example.label)}")
            return example

        return input_output.read_rows(file, Schema((1,), kind, is_output, row), row, options)


class _Generator(Generator):
    def __init__(self, task: CommandTask) -> None:
        self.task = task

    @cached_property
    def test_sizes(self) -> Sequence[int]:  # type: ignore[override]
        return sorted({example.size for example in self.task.examples})

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        examples = [example for example in self.task.examples if low <= example.size <= high]
        if not examples:
            longest = self.test_sizes[-1]
            raise InputError(f"a command of {self.task.title} has from 1 to {longest} words")
        while True:
            yield rng.choice(examples)

    def fixed_split(self, name: str | None) -> tuple[Examples, Examples]:
        return self.task.divide(name, self.task.examples)


class _Meaning(Meaning):
    def __init__(self, task: CommandTask) -> None:
        self.task = task

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        """Yield the commands that are left when a run of its words is taken out, shortest first."""
        words = tuple(filter(None, tree.words))
        for cut in range(len(words) - 1, 0, -1):
            for start in range(len(words) - cut + 1):
                if command := self.task.commands.get(words[:start] + words[start + cut :]):
                    yield Tree.from_tokens(command.tokens)
