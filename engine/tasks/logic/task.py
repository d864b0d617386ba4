"""The logic task, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from engine.errors import InputError
from engine.tasks.base import MAX_NODES, Example, Lesson, Question, Reading, Task
from engine.tasks.files import read_lines
from engine.tasks.logic import edits, generator, rows
from engine.tasks.logic.formula import SYMBOLS, Formula
from engine.tasks.logic.lowering import LETTERS, choose_letters, lower
from engine.tasks.logic.parser import parse
from engine.tasks.logic.truth import ALWAYS, RELATIONS, node_tables, relation
from engine.tasks.tables import read_table
from engine.trees.tree import Tree

_PATTERNS = {
    "A": ["( and ( not a ) )"],
    "B": ["( and ( not "],
    "C": ["( and ( not ", "( or ( not "],
}
_TRAINING = dict(batch_size=128, examples=300_000, optimiser="muon", lr=5e-3, weight_decay=0.05)


def _by_size(*percents: int) -> dict[int, float]:
    return {size: percent / 100 for size, percent in enumerate(percents, 7)}


class LogicTask(Task):
    name, title, size_name = "logic", "Logic", "operators"
    fields = ("A", "B")
    labels = tuple(RELATIONS)
    words = ("not", "and", "or", *LETTERS)
    table_variables = LETTERS
    default_max_size, last_size = 6, generator.LARGEST_PUBLIC_SIZE
    test_sizes = range(1, last_size + 1)
    splits = tuple(_PATTERNS)
    rewrites = edits.REWRITES
    presets = {
        "worlds": dict(steps=1200, lr=1e-2, slots=128, examples=30_000, validation_size=500),
        "tree-rnn": dict(steps=10_000, **_TRAINING),
        # With its forget gates open at the start, c grows with depth and long formulas fail.
        "tree-lstm": dict(width=160, steps=12_000, forget_bias=-4, **_TRAINING),
        "tree-gated": dict(width=64, steps=8000, **_TRAINING),
        "lstm": dict(width=192, steps=14_000, curriculum=0.1, **_TRAINING),
        "transformer": dict(
            width=48,
            layers=8,
            heads=6,
            shared_layers=True,
            positions="counted",
            optimiser="muon",
            lr=5e-3,
            warmup=0.03,
            weight_decay=0.02,
            curriculum=0.3,
            steps=2200,
            validation_size=500,
        ),
    }
    # Table 5 of Tan et al. (2023), Sparse Universal Transformer.
    published = {
        "LSTM": _by_size(88, 84, 80, 78, 71, 69),
        "Transformer": _by_size(51, 52, 51, 51, 51, 48),
        "Sparse Universal Transformer": _by_size(98, 97, 94, 90, 88, 81),
    }
    lessons = (
        Lesson("A first look", ("not (a and b) or (c and d)", "¬a ∧ c")),
        Lesson("Four shifts and three reduces", ("( ( not a ) ( or d ) )", "d")),
        Lesson("De Morgan's law: two trees, one meaning", ("¬(a ∧ b)", "¬a ∨ ¬b")),
        Lesson(
            "Brackets matter: the same words, another tree", ("(a or b) and c", "a or (b and c)")
        ),
        Lesson("Exact opposites", ("a or not b", "b and not a")),
        Lesson("Your own names and arrows", ("(rain -> wet) and rain", "wet")),
        Lesson("Double negation: few models have seen one", ("not not (a or b)", "a or b")),
        Lesson(
            "Twice as long as anything in training",
            ("¬((a ∨ ¬b) ∧ ¬(c ∧ d)) ∧ (¬(b ∧ ¬c) ∨ (¬a ∧ d))", "b ∨ (c ∧ d)"),
        ),
    )

    def parse(self, text: str) -> Formula:
        return parse(text)

    def ask(self, parsed: Sequence[Formula]) -> Question:
        truth, letters = relation(*parsed), choose_letters(parsed)
        trees = tuple(lower(formula, letters) for formula in parsed)
        sizes = [rows.count_operators(tree.tokens) for tree in trees]
        answerable = len(letters) <= len(LETTERS)
        tables = tuple(node_tables(tree) for tree in trees) if answerable else ()
        notes = [note for formula in parsed for note in formula.notes]
        if not answerable:
            notes.append(f"The models know six variables, and this pair has {len(letters)}.")
        elif renamed := [f"{name} as {to}" for name, to in letters.items() if name != to]:
            notes.append(f"The models see {', '.join(renamed)}.")
        for name, formula, tree in zip(self.fields, parsed, trees, strict=True):
            if any(term.kind not in ("name", "not", "and", "or") for term in formula.terms):
                notes.append(f"{name} is rewritten as {self.node_text(tree, tree.root)}.")
        unusual = {
            "a constant formula": any(table[-1] in (0, ALWAYS) for table in tables),
            "a double negation": any("not ( not" in str(tree) for tree in trees),
            "more than four variables": answerable and len(letters) > 4,
        }
        if found := [what for what, present in unusual.items() if present]:
            notes.append(f"Unlike the usual training data: {', '.join(found)}.")
        readings = tuple(
            f"{formula}  ·  {size} operator{'s' * (size != 1)}"
            for formula, size in zip(parsed, sizes, strict=True)
        )
        sides, unique_notes = tuple(tree.tokens for tree in trees), tuple(dict.fromkeys(notes))
        return Question(sides, trees, readings, truth, max(sizes), unique_notes, answerable, tables)

    def read_file(self, path: Path) -> Reading:
        return read_table(path, read_lines(path), rows.TABLE)

    def describe(self, label: str) -> str:
        return RELATIONS[label]

    def write(self, tokens: Sequence[str]) -> str:
        return str(parse(" ".join(tokens)))

    def symbol(self, token: str) -> str:
        return SYMBOLS[token] if token in ("not", "and", "or") else token

    def node_text(self, tree: Tree, node: int) -> str:
        def text(node: int, depth: int, bracketed: bool) -> str:
            if word := tree.words[node]:
                return self.symbol(word)
            if depth == 0:
                return "…"
            if not self.is_whole(tree, node):
                left, right = tree.children(node)
                return f"{text(left, 1, False)} {text(right, depth, True)}"
            connective, operands = edits.parts(tree, node)
            inner = [text(operand, depth - 1, True) for operand in operands]
            if connective == "not":
                return f"¬{inner[0]}"
            joined = f" {self.symbol(connective or '')} ".join(inner)
            return f"({joined})" if bracketed else joined

        return text(node, 20 if node - tree.first[node] < 60 else 3, False)

    def is_whole(self, tree: Tree, node: int) -> bool:
        return edits.is_formula(tree, node)

    def node_tables(self, tree: Tree) -> list[int | None]:
        return node_tables(tree)

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        if 4 * high + 1 > MAX_NODES:
            raise InputError(
                f"the limit is {MAX_NODES:,} nodes, or {MAX_NODES // 4 - 1:,} operators"
            )
        if variables is None and high <= generator.LARGEST_PUBLIC_SIZE:
            return generator.public_pairs(low, high, rng)
        return generator.exact_pairs(low, high, variables or 4, rng)

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        return generator.training_pairs(count, 6 if max_size is None else max_size, wide, rng)

    def held_out(self, example: Example, split: str) -> bool:
        text = " ".join((*example.sides[0], *example.sides[1]))
        return any(pattern in text for pattern in _PATTERNS[split])

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        return edits.smaller(tree)
