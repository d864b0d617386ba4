"""ListOps (Nangia and Bowman, 2018): the value of `[MAX 2 [MIN 4 7 ] 0 ]`."""

import re
import statistics
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from random import Random
from typing import NamedTuple

from engine.data.columns import Kind, Schema
from engine.data.examples import Example, distinct
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions
from engine.data.sentences import words_only
from engine.data.tables import read_table
from engine.errors import InputError, ParseError, quoted
from engine.parses.syntax import Operation
from engine.tasks.base import MAX_NODES, Question, Sample, Task, check_characters
from engine.tasks.parts import Generator, Meaning, Notation
from engine.trees.tree import CLOSE, OPEN, Span, Tree

OPERATIONS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(statistics.median(values)),
    "[SM": lambda values: sum(values) % 10,
}
_MEANINGS = {"[MED": "MED is the median", "[SM": "SM is the last digit of the sum"}
DIGITS = tuple("0123456789")
_MAX_DEPTH = 20
_TRAINING_TOKENS = 200  # longer expressions cost more and teach the same steps
_TOKEN = re.compile(r"[\[［]\s*\w*|\w+|[^\s(),\u200b\ufeff]")


class Expression(NamedTuple):
    tree: Tree
    values: list[str | None]  # for each node; None unless it closes a list
    depth: int
    widths: set[int]  # the numbers of arguments that its lists have


class _OpenList(NamedTuple):
    operation: str
    start: int  # in the text
    arguments: list[int]


def _spelling(typed: str) -> str:
    """`[ max` as `[MAX`. All rows of a file share one string for each word."""
    return sys.intern(unicodedata.normalize("NFKC", "".join(typed.split())).upper())


def parse(text: str) -> Expression:
    """Round brackets are ignored: `[MAX 2 9 ]` is always the tree `( ( ( [MAX 2 ) 9 ) ] )`."""
    check_characters(text)
    nodes: list[tuple[str | None, Span, str | None]] = []  # word, span and value, in post-order
    open_lists: list[_OpenList] = []
    widths = set()
    depth = 0
    finished = False
    for match in _TOKEN.finditer(text):
        token = _spelling(match[0])
        position = match.start() + 1
        is_allowed = token in OPERATIONS or token in DIGITS or (token == "]" and open_lists)
        if finished or not is_allowed:
            wanted = "the end" if finished else "a digit, [MIN, [MAX, [MED or [SM"
            raise ParseError(f"expected {wanted}, but found {quoted(match[0])}", position)
        if len(nodes) >= MAX_NODES:
            raise ParseError(f"the limit is {MAX_NODES:,} nodes", position)
        nodes.append((token, match.span(), None))

        if token in OPERATIONS:
            open_lists.append(_OpenList(token, match.start(), []))
            depth = max(depth, len(open_lists))
            continue
        if token == "]":
            operation, start, arguments = open_lists.pop()
            if not arguments:
                raise ParseError("expected an argument before ']'", position)
            widths.add(len(arguments))
            value = OPERATIONS[operation](arguments)
            nodes.append((None, (start, match.end()), DIGITS[value]))
        else:
            value = int(token)

        if open_lists:  # the value is an argument, and joins the list so far
            open_lists[-1].arguments.append(value)
            nodes.append((None, (open_lists[-1].start, match.end()), None))
        else:
            finished = True
    if open_lists:
        raise ParseError("this bracket is never closed; expected ']'", open_lists[-1].start + 1)
    if not finished:
        raise ParseError("expected an expression such as [MAX 2 9 ]", len(text) + 1)
    words, spans, values = zip(*nodes, strict=True)
    return Expression(Tree(words, spans), list(values), depth, widths)


def _value(expression: Expression) -> str:
    """That of the outermost list or, if there is none, the lone digit."""
    return expression.values[-1] or str(expression.tree.words[0])


def _digit(label: str) -> str:
    """A spreadsheet may write 7 as 7.0 or 7,00."""
    return re.sub(r"[.,]0+$", "", label)


def _example(label: str | None, texts: list[str]) -> Example:
    expression = parse(texts[0])
    value = _value(expression)
    if label and _digit(label) != value:
        raise InputError(f"the label says {quoted(label)}, but the value is {value}")
    return Example((expression.tree.tokens,), value, expression.depth)


def _kind(cell: str) -> Kind:
    if re.match(r"[(\s]*[\[［]", cell):
        return Kind.TREE
    return Kind.WORD if cell in DIGITS else Kind.NONE


def _is_label(cell: str) -> bool:
    return _digit(cell) in DIGITS


def _random_list(rng: Random, min_depth: int, max_depth: int) -> tuple[list[str], int, int]:
    """Draw a list, and return its bracketed tokens, its value and its depth."""
    operation = rng.choice(list(OPERATIONS))
    count = rng.randint(2, 5)
    deep_place = rng.randrange(count) if min_depth > 1 else None  # this argument gives the depth
    tokens = [OPEN] * (count + 1) + [operation]  # a node for each argument, and one for "]"
    values = []
    deepest = 0
    for place in range(count):
        if place == deep_place:
            argument, value, depth = _random_list(rng, min_depth - 1, max_depth - 1)
        elif max_depth > 1 and rng.random() < 1 / 4:
            argument, value, depth = _random_list(rng, 1, max_depth - 1)
        else:
            value = rng.randrange(10)
            argument, depth = [DIGITS[value]], 0
        tokens += [*argument, CLOSE]
        values.append(value)
        deepest = max(deepest, depth)
    return [*tokens, "]", CLOSE], OPERATIONS[operation](values), deepest + 1


class ListOpsGenerator(Generator):
    test_sizes = range(1, 9)

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        if not 1 <= low <= high <= _MAX_DEPTH:
            raise InputError(f"a ListOps size is a depth from 1 to {_MAX_DEPTH}")
        while True:
            tokens, value, depth = _random_list(rng, low, high)
            yield Example((tuple(tokens),), DIGITS[value], depth)

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        examples = self.generate(1, min(_MAX_DEPTH, max_size or _MAX_DEPTH), rng)
        short = (example for example in examples if len(example.sides[0]) <= _TRAINING_TOKENS)
        return distinct(short, count)


class ListOpsNotation(Notation):
    def write(self, tokens: Sequence[str]) -> str:
        return " ".join(words_only(tokens))

    def is_whole(self, tree: Tree, node: int) -> bool:
        return not tree.is_leaf(node) and tree.words[node - 1] == "]"

    def node_text(self, tree: Tree, node: int) -> str:
        text = super().node_text(tree, node)
        is_open = not tree.is_leaf(node) and not self.is_whole(tree, node)
        return f"{text.removesuffix(' …')} … ]" if is_open else text

    def operation(self, tree: Tree, node: int) -> Operation | None:
        if not self.is_whole(tree, node):
            return None
        arguments = []
        so_far, _ = tree.children(node)
        while not tree.is_leaf(so_far):
            so_far, argument = tree.children(so_far)
            arguments.append(argument)
        return Operation(str(tree.words[so_far]).removeprefix("["), tuple(reversed(arguments)))

    def reduce_in_words(self, tree: Tree, node: int) -> str:
        if self.is_whole(tree, node):
            return "{right} closes the list {left}"
        return "{right} is added to the list {left}"


class ListOpsMeaning(Meaning):
    def simpler(self, tree: Tree) -> Iterator[Tree]:
        values = parse(str(tree)).values
        for node in reversed(tree.inner):
            value = values[node]
            if value is None:  # the node adds an argument to a list: drop it, if two are left
                list_so_far, _ = tree.children(node)
                fewer = tree.replace(node, tree.subtree(list_so_far).words)
                if not tree.is_leaf(list_so_far) and 1 not in parse(str(fewer)).widths:
                    yield fewer
            elif node != tree.root:
                yield tree.subtree(node)
                yield tree.replace(node, [value])

    def shorter(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        """Offer an inner list's value. That of the whole would be the answer itself."""
        for node, value in enumerate(parse(str(tree)).values[:-1]):
            if value is not None:
                yield node, Tree((value,))

    def substitutes(self, word: str, in_use: Collection[str]) -> Sequence[str]:
        for kind in (DIGITS, tuple(OPERATIONS)):
            if word in kind:
                return [other for other in kind if other != word]
        return ()


class ListOpsTask(Task):
    name = "listops"
    title = "ListOps"
    asks = "Which digit do these nested lists work out to?"
    size_name = "levels"
    size_is_depth = True
    fields = ("A",)
    labels = DIGITS
    words = (*OPERATIONS, "]", *DIGITS)
    first_preset = "tree-gated"
    notation = ListOpsNotation()
    generator = ListOpsGenerator()
    meaning = ListOpsMeaning()
    samples = (
        Sample("One list inside another", ("[MAX 2 [MIN 4 7 ] 0 ]",)),
        Sample("A median must remember every argument", ("[MED 9 1 5 8 2 ]",)),
        Sample("A sum wraps at ten", ("[SM 7 [MAX 3 8 ] [SM 9 9 ] ]",)),
        Sample("A longer list than any in training", ("[MED 3 9 1 8 2 7 0 9 9 ]",)),
    )

    def parse(self, text: str) -> Expression:
        return parse(text)

    def ask(self, parsed: Sequence[Expression]) -> Question:
        (expression,) = parsed
        tokens = expression.tree.tokens
        notes = []
        if not expression.widths or not expression.widths <= {2, 3, 4, 5}:
            notes.append("Lists in the usual training data have 2 to 5 arguments.")
        reading = f"{self.notation.write(tokens)}  ·  depth {expression.depth}"
        if meanings := [_MEANINGS[word] for word in _MEANINGS if word in tokens]:
            reading += f"  ·  {', '.join(meanings)}"
        return Question(
            sides=(tokens,),
            truth=_value(expression),
            size=expression.depth,
            notes=tuple(notes),
            trees=(expression.tree,),
            readings=(reading,),
            node_truths=(expression.values,),
        )

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        schema = Schema(sides=(1,), kind=_kind, is_label=_is_label, make=_example)
        return read_table(file, schema, options)


TASK = ListOpsTask()
