"""`engine.ExactTask`: what a person's own `TASK` is made from."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from engine import cancellation, user_code
from engine.data import input_output
from engine.data.columns import Kind, Schema
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.labels import meaning
from engine.data.reading import Reading, ReadOptions
from engine.errors import InputError, ParseError, quoted
from engine.tasks.base import MAX_NODES, Question, Sample, Task, check_characters
from engine.tasks.exact.grammar import MAX_NESTING, Grammar
from engine.tasks.labelling import Labelling
from engine.tasks.outputs import Outputs
from engine.tasks.parts import Benchmark, Generator, Meaning
from engine.trees.tree import Tree

_MAX_MISSES = 1000
_USUAL_SETTINGS = dict(steps=3000, examples=50_000)
_WRITING_SETTINGS = dict(examples=10_000)


class Expression(NamedTuple):
    tree: Tree
    values: dict[int, Any]  # of each whole node
    labels: list[str | None]  # of every node
    depth: int
    tokens: Sequence[str] = ()  # if it was typed: its `TypedTokens`


class UserTask(Task):
    """All that is known of a person's task without its file: enough to list and compare runs."""

    asks = "What does this expression work out to?"
    size_name = "levels"
    size_heading = "depth"
    size_is_depth = True
    fields = ("A",)
    types_brackets = True
    first_preset = "tree-gated"
    recipe = "exact"
    samples: Sequence[Sample] = ()
    has_user_labels = False
    writes = False  # is the label of an expression a sequence of words?

    def labelling(self, numeric: bool = False) -> Labelling:
        return Outputs() if self.writes else Labelling()

    def begin_writing(self) -> None:
        """Make this a task whose answers are sequences."""
        self.writes = True
        self.first_preset = "transformer"
        self.recipe = "sequences"

    def _without_file(self) -> InputError:
        return InputError(f"the file of the task {self.name} has not been named")

    def parse(self, text: str) -> Any:
        raise self._without_file()

    def ask(self, parsed: Sequence[Any]) -> Question:
        raise self._without_file()

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        raise self._without_file()


@cache
def unopened(name: str, labels: tuple[str, ...], writes: bool = False) -> Task:
    """Stands in for a person's task whose file has not been named."""
    task = UserTask()
    task.name = task.title = name
    task.labels = labels
    if writes:
        task.begin_writing()
    return task


class ExactTask(UserTask):
    """A task of your own. Subclass it, and put an instance in your file as `TASK`.

    Give it a `name`, its `labels` and its words, and write `generate`, `value` and `apply`.
    `assets/examples/arithmetic.py` is a whole example. An input's size is its depth: how deeply
    its operators nest, so an atom has depth 0.

    Attributes:
        name: What `--task` calls it.
        labels: The possible answers. Leave them out if the answers are sequences.
        atoms: The words that mean something by themselves.
        infix: The operators that stand between two operands, as a list for each level, the
            loosest first. A level groups to the left, so `1 - 2 - 3` is `(1 - 2) - 3`.
        functions: Each name with its number of arguments. `{"max": 2}` is typed `max(1, 2)`.
        drops_brackets: If true, generated text loses the brackets that precedence makes needless.
        train_depth: The deepest input of training.
        test_depth: The deepest generated test. 0 stands for twice `train_depth`.
        splits: For each name that `--split` takes, a function that is true of a text that is
            held out. It sees the text as the model reads it, after any brackets are dropped.
        examples: Inputs for the window's menu.
        settings: Defaults for any preset, such as `{"steps": 500}`.
    """

    atoms: Sequence[str] = ()
    infix: Sequence[Sequence[str]] = ()
    functions: Mapping[str, int] = {}
    examples: Sequence[str] = ()
    drops_brackets = False
    train_depth = 3
    test_depth = 0
    settings: Mapping[str, Any] = {}
    splits: Mapping[str, Callable[[str], object]] = {}

    @abstractmethod
    def generate(self, depth: int, rng: Random) -> str:
        """Write a random input as a person would type it, with operators nested `depth` deep."""

    @abstractmethod
    def value(self, atom: str) -> Any:
        """Say what an atom means. A value may be of any type for which == is true or false."""

    @abstractmethod
    def apply(self, operator: str, *values: Any) -> Any:
        """Compute the value of an operator or a function on these values."""

    def label(self, value: Any) -> Any:
        """Return one of `labels`, or a list or tuple of words, which models then learn to write."""
        is_output = isinstance(value, list | tuple) and str(value) not in self.labels
        return value if is_output else str(value)

    def __init__(self) -> None:
        name = getattr(self, "name", "")
        if not isinstance(name, str) or not name.replace("-", "_").isidentifier():
            raise InputError("a task needs a `name` of letters, digits, - and _")
        self.title = getattr(self, "title", name.capitalize())
        self.labels = tuple(dict.fromkeys(map(str, self.labels)))
        if not isinstance(self.functions, Mapping):
            raise InputError('`functions` gives each one\'s number of arguments: {"max": 2}')
        if isinstance(self.atoms, str) and " " in self.atoms:
            self.atoms = self.atoms.split()
        self.test_depth = self.test_depth or min(2 * self.train_depth, MAX_NESTING)
        levels = [words.split() if isinstance(words, str) else words for words in self.infix]
        self.notation = self.grammar = Grammar(self.atoms, levels, self.functions)
        self.words = self.grammar.words
        if self._first_label_is_a_sequence():
            self.begin_writing()
        elif len(self.labels) < 2:
            raise InputError("a task needs at least two `labels`, or a list of words as its value")
        self.settings = {**(_WRITING_SETTINGS if self.writes else _USUAL_SETTINGS), **self.settings}
        if not (isinstance(self.splits, Mapping) and all(map(callable, self.splits.values()))):
            raise InputError('`splits` gives a test for each name: {"nine": lambda t: "9" in t}')
        splits = {str(name): partial(self._is_split_off, name) for name in self.splits}
        self.benchmark = Benchmark(self.train_depth, splits=splits, tests_whole_split=True)
        self.generator = _Generator(self)
        self.meaning = _Meaning(self)
        generated = self._first_generated()
        if generated != self._first_generated():
            raise InputError("generate must draw only from `rng`, or no run can be repeated")
        self.samples = [Sample(text, (text,)) for text in self.examples or generated[0].texts]

    def _is_split_off(self, name: str, example: Example) -> bool:
        with user_code.blaming(f"the split {name}"):
            return bool(self.splits[name](example.texts[0]))

    def _first_label_is_a_sequence(self) -> bool:
        """Try one input. A tuple that is itself one of the `labels` is a class like any other."""
        with suppress(Exception):  # `_first_generated` says what is wrong
            tree, _ = self.grammar.parse(self.generate(self.train_depth, Random(0)))
            label = self.label(self._values(tree)[0][tree.root])
            return isinstance(label, list | tuple) and str(label) not in self.labels
        return False

    def _first_generated(self) -> list[Example]:
        stream = _Generator(self).generate(self.train_depth, self.train_depth, Random(0))
        return list(islice(stream, 5))

    def _values(self, tree: Tree) -> tuple[dict[int, Any], int]:
        """Work out the value of each whole node, and the depth of the tree."""
        values: dict[int, Any] = {}
        depths: dict[int, int] = {}
        for node, word in enumerate(tree.words):
            if operation := self.grammar.operation(tree, node):
                operator, operands = operation
                values[node] = self.apply(operator, *(values[each] for each in operands))
                depths[node] = 1 + max(depths[each] for each in operands)
            elif word in self.grammar.atoms:
                values[node], depths[node] = self.value(str(word)), 0
            value = values.get(node)  # one that doubles at each level would fill the memory
            if self.writes and isinstance(value, list | tuple) and len(value) > MAX_NODES:
                raise InputError(f"the limit is {MAX_NODES:,} words in a value")
        return values, depths[tree.root]

    def _label_text(self, value: Any) -> str:
        label = self.label(value)
        if self.writes and isinstance(label, list | tuple):
            return " ".join(word for item in label for word in str(item).split())
        return str(label)

    def is_answer(self, label: str | None) -> bool:
        """Say whether a model could give this. The words of an output need not be listed."""
        if self.writes and label is not None:
            return not self.labels or set(label.split()) <= set(self.labels)
        return label in self.labels

    def evaluate(self, tree: Tree) -> Expression:
        labels: list[str | None] = [None] * len(tree)
        with user_code.blaming(f"the task {self.name}"):
            values, depth = self._values(tree)
            for node, value in values.items():
                labels[node] = self._label_text(value)
        if not self.is_answer(labels[-1]):
            text = quoted(self.notation.write(tree.tokens))
            raise InputError(f"{text} has the label {labels[-1]!r:.200}, which is not in `labels`")
        return Expression(tree, values, labels, depth)

    def parse(self, text: str) -> Expression:
        check_characters(text)
        tree, tokens = self.grammar.parse(text)
        try:
            return self.evaluate(tree)._replace(tokens=tokens)
        except InputError as error:
            raise ParseError(str(error), 1) from error

    def ask(self, parsed: Sequence[Expression]) -> Question:
        ((tree, _, labels, depth, tokens),) = parsed
        reading = f"{self.notation.write(tree.tokens)}  ·  depth {depth}"
        # A bare atom is never an example, so a model cannot be expected to answer for one.
        truths = [
            label if self.is_answer(label) and not tree.is_leaf(node) else None
            for node, label in enumerate(labels)
        ]
        return Question(
            sides=(tokens,),
            truth=labels[-1],
            size=depth,
            trees=(tree,),
            readings=(reading,),
            node_truths=(truths,),
        )

    def example(self, text: str) -> Example:
        _, _, labels, depth, tokens = self.parse(text)
        return Example((tokens,), str(labels[-1]), depth, texts=(" ".join(text.split()),))

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        labels = set(map(meaning, self.labels))

        def is_label(cell: str) -> bool:
            return kind(cell) != Kind.TREE if self.writes else meaning(cell) in labels

        def row(label: str | None, texts: list[str]) -> Example:
            example = self.example(texts[0])
            if label and meaning(label) != meaning(example.label):
                raise InputError(f"the label says {quoted(label)}, but it is {example.label}")
            return example

        def kind(cell: str) -> Kind:
            try:
                tree, _ = self.grammar.parse(cell)
            except ParseError:
                return Kind.NONE
            return Kind.TREE if len(tree) > 1 else Kind.WORD

        return input_output.read_rows(file, Schema((1,), kind, is_label, row), row, options)


class _Generator(Generator):
    def __init__(self, task: ExactTask) -> None:
        self.task = task
        self.test_sizes = range(1, task.test_depth + 1)

    def _one(self, depth: int, rng: Random) -> Example:
        """Its size is the depth that it has, whatever was asked for."""
        with user_code.blaming("generate(depth, rng)"):
            text = self.task.generate(depth, rng)
        if not isinstance(text, str):
            raise InputError(f"generate must return a string, not {type(text).__name__}")
        try:
            example = self.task.example(text)
        except ParseError as error:
            raise InputError(f"generate made {quoted(text)}: {error.reason}") from error
        if not self.task.drops_brackets:
            return example
        tokens = tuple(example.sides[0])  # without what was typed
        return example._replace(sides=(tokens,), texts=(self.task.notation.write(tokens),))

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        if not 1 <= low <= high <= MAX_NESTING:
            raise InputError(f"a size of {self.task.name} is a depth from 1 to {MAX_NESTING}")
        misses = 0
        while misses < _MAX_MISSES:
            cancellation.check()
            example = self._one(rng.randint(low, high), rng)
            misses += 1
            if low <= example.size <= high:
                misses = 0
                yield example
        asked = low if low == high else f"{low} to {high}"
        raise InputError(f"generate never makes depth {asked}; its last try had {example.size}")


class _Meaning(Meaning):
    def __init__(self, task: ExactTask) -> None:
        self.task = task
        self.grammar = task.grammar

    def shorter(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        """Offer an atom of the same value. That of the whole would be the answer itself."""
        atoms = [Tree((atom,)) for atom in self.grammar.atoms]
        with user_code.blaming("value(atom)"):
            atom_values = [self.task.value(atom) for atom in self.grammar.atoms]
        for node, value in self.task.evaluate(tree).values.items():
            if node == tree.root or tree.is_leaf(node):
                continue
            with user_code.blaming(f"comparing two values of {self.task.name} with =="):
                equals = [
                    atom for atom, own in zip(atoms, atom_values, strict=True) if own == value
                ]
            if equals:
                yield node, equals[0]

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        labels = self.task.evaluate(tree).labels
        for node in reversed(tree.inner[:-1]):
            if self.task.is_answer(labels[node]):  # a part of `1 + 2 < 3` is no input by itself
                yield tree.subtree(node)
        for node, atom in reversed(list(self.shorter(tree))):
            yield tree.replace(node, atom.words)

    def substitutes(self, word: str, in_use: Collection[str]) -> Sequence[str]:
        functions = self.grammar.functions
        alike = [other for other, count in functions.items() if count == functions.get(word)]
        kinds: list[Collection[str]] = [self.grammar.atoms, self.grammar.levels, alike]
        for kind in kinds:
            if word in kind:
                return [other for other in kind if other != word]
        return []
