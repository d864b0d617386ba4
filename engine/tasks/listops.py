"""ListOps (Nangia and Bowman, 2018): the value of `[MAX 2 [MIN 4 7 ] 0 ]`."""

import re
import statistics
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from engine.errors import InputError, ParseError, quoted
from engine.tasks.base import (
    MAX_NODES,
    Example,
    Lesson,
    Question,
    Reading,
    Task,
    check_characters,
    distinct,
    leaves,
)
from engine.tasks.columns import SURE, Table
from engine.tasks.files import read_lines
from engine.tasks.tables import read_table
from engine.trees.tree import Span, Tree

OPERATIONS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(statistics.median(values)),
    "[SM": lambda values: sum(values) % 10,
}
DIGITS = tuple("0123456789")
_MAX_DEPTH = 20
_TRAINING_TOKENS = 200  # longer expressions cost more and teach the same steps
_TRAINING = dict(
    steps=8000,
    lr=5e-3,
    batch_size=128,
    examples=300_000,
    optimiser="muon",
    curriculum=0.6,
    weight_decay=0.05,
)
_TOKEN = re.compile(r"[\[［]\s*\w*|\w+|[^\s(),\u200b\ufeff]")


class Expression(NamedTuple):
    tree: Tree
    values: list[str | None]  # at each finished operation
    depth: int
    widths: set[int]


def parse(text: str) -> Expression:
    """Plain or binarised: round brackets add nothing, since the tree always leans left."""
    check_characters(text)
    nodes: list[tuple[str | None, Span, str | None]] = []
    open_lists: list[tuple[str, int, list[int]]] = []
    depth, widths, finished = 0, set(), False
    for match in _TOKEN.finditer(text):
        token = sys.intern(unicodedata.normalize("NFKC", "".join(match[0].split())).upper())
        position = match.start() + 1
        if finished or not (
            token in OPERATIONS or token in DIGITS or (token == "]" and open_lists)
        ):
            wanted = "the end" if finished else "a digit, [MIN, [MAX, [MED or [SM"
            raise ParseError(f"expected {wanted}, but found {quoted(match[0])}", position)
        if len(nodes) >= MAX_NODES:
            raise ParseError(f"the limit is {MAX_NODES:,} nodes", position)
        nodes.append((token, match.span(), None))
        if token in OPERATIONS:
            open_lists.append((token, match.start(), []))
            depth = max(depth, len(open_lists))
            continue
        if token == "]":
            operation, start, arguments = open_lists.pop()
            if not arguments:
                raise ParseError("expected an argument before ']'", position)
            widths.add(len(arguments))
            token = str(OPERATIONS[operation](arguments))
            nodes.append((None, (start, match.end()), token))
        if open_lists:
            open_lists[-1][2].append(int(token))
            nodes.append((None, (open_lists[-1][1], match.end()), None))
        finished = not open_lists
    if open_lists:
        raise ParseError("this bracket is never closed; expected ']'", open_lists[-1][1] + 1)
    if not finished:
        raise ParseError("expected an expression such as [MAX 2 9 ]", len(text) + 1)
    words, spans, values = zip(*nodes, strict=True)
    return Expression(Tree(words, spans), list(values), depth, widths)


def _value(expression: Expression) -> str:
    return expression.values[-1] or str(expression.tree.words[0])


def _example(label: str | None, texts: list[str]) -> Example:
    expression = parse(texts[0])
    value = _value(expression)
    if label and label.removesuffix(".0") != value:
        raise InputError(f"the label says {quoted(label)}, but the value is {value}")
    return Example((expression.tree.tokens,), value, expression.depth)


def _random(rng: Random, levels: int, spine: int = 0) -> tuple[list[str], int, int]:
    """Tokens, value and depth: at most `levels` deep, and at least `spine`."""
    operation, count = rng.choice(list(OPERATIONS)), rng.randint(2, 5)
    tokens, values, depth = ["("] * (count + 1) + [operation], [], 0
    forced = rng.randrange(count) if spine > 1 else -1
    for place in range(count):
        if place == forced or (levels > 1 and rng.random() < 1 / 4):
            inner, value, below = _random(rng, levels - 1, spine - 1 if place == forced else 0)
        else:
            inner, value, below = [DIGITS[value := rng.randrange(10)]], value, 0
        tokens += [*inner, ")"]
        values.append(value)
        depth = max(depth, below)
    return [*tokens, "]", ")"], OPERATIONS[operation](values), depth + 1


class ListOpsTask(Task):
    name, title, size_name = "listops", "ListOps", "levels"
    fields = ("A",)
    labels = DIGITS
    words = (*OPERATIONS, "]", *DIGITS)
    test_sizes = range(1, 9)
    presets = {
        "tree-gated": dict(width=64, **_TRAINING),
        "tree-lstm": _TRAINING,
        "tree-rnn": _TRAINING,
        "lstm": dict(width=256, **_TRAINING),
        "transformer": dict(width=64, shared_layers=True, positions="counted", **_TRAINING),
    }
    lessons = (
        Lesson("One list inside another", ("[MAX 2 [MIN 4 7 ] 0 ]",)),
        Lesson("A median must remember every argument", ("[MED 9 1 5 8 2 ]",)),
        Lesson("A sum wraps at ten", ("[SM 7 [MAX 3 8 ] [SM 9 9 ] ]",)),
        Lesson("A longer list than any in training", ("[MED 3 9 1 8 2 7 0 9 9 ]",)),
    )

    def parse(self, text: str) -> Expression:
        return parse(text)

    def ask(self, parsed: Sequence[Expression]) -> Question:
        (expression,) = parsed
        tree, depth = expression.tree, expression.depth
        unusual = not expression.widths or not expression.widths <= {2, 3, 4, 5}
        notes = ("Lists in the usual training data have 2 to 5 arguments.",) * unusual
        reading = f"{self.write(tree.tokens)}  ·  depth {depth}"
        truths = (expression.values,)
        return Question(
            (tree.tokens,), (tree,), (reading,), _value(expression), depth, notes, True, truths
        )

    def read_file(self, path: Path) -> Reading:
        table = Table(
            (1, 1),
            lambda cell: SURE if re.match(r"[(\s]*\[", cell) else 0.5 * (cell in DIGITS),
            lambda cell: cell.removesuffix(".0") in DIGITS,
            _example,
        )
        return read_table(path, read_lines(path), table)

    def write(self, tokens: Sequence[str]) -> str:
        return " ".join(leaves(tokens))

    def is_whole(self, tree: Tree, node: int) -> bool:
        return not tree.is_leaf(node) and tree.words[node - 1] == "]"

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        if not 1 <= low <= high <= _MAX_DEPTH:
            raise InputError(f"a ListOps size is a depth from 1 to {_MAX_DEPTH}")
        while True:
            tokens, value, depth = _random(rng, high, low)
            yield Example((tuple(tokens),), DIGITS[value], depth)

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        examples = self.generate(1, min(_MAX_DEPTH, max_size or _MAX_DEPTH), rng)
        return distinct((e for e in examples if len(e.sides[0]) <= _TRAINING_TOKENS), count)

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        values = parse(str(tree)).values
        for node in reversed(tree.inner):
            if (value := values[node]) and node != tree.root:
                yield tree.subtree(node)
                yield tree.replace(node, [value])
            elif not value:  # drop this argument, if two are left
                fewer = tree.replace(node, tree.subtree(tree.children(node)[0]).words)
                if not tree.is_leaf(tree.children(node)[0]) and 1 not in parse(str(fewer)).widths:
                    yield fewer


TASK = ListOpsTask()
