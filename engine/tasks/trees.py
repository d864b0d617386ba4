"""A person's own labelled trees, or pairs of trees."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.errors import InputError
from engine.tasks.base import (
    MAX_NODES,
    Example,
    Lesson,
    Question,
    Reading,
    Task,
    check_characters,
)
from engine.tasks.files import read_lines
from engine.tasks.tables import Table, read_table
from engine.trees.brackets import looks_labelled, read_tree
from engine.trees.tree import Tree

_TRAINING = dict(
    steps=1500, batch_size=32, lr=5e-3, head_dropout=0.3, word_dropout=0.1, weight_decay=0.1
)
Labelled = tuple[Tree, tuple[str | None, ...]]


def _leaf_count(tree: Tree) -> int:
    return (len(tree) + 1) // 2


def _example(label: str | None, texts: list[str]) -> Example:
    """Without a label column, the tree carries its own labels."""
    sides = [read_tree(text, label is None or looks_labelled(text), MAX_NODES) for text in texts]
    if label is None and len(sides) == 1:
        if not texts[0].startswith("(") or sides[0][0].spans[-1] != (0, len(texts[0])):
            raise InputError("expected one labelled tree, such as (3 (2 good) (2 film))")
        label = sides[0][1][-1]
    if not label or label == "-":  # SNLI's mark for no agreement
        raise InputError("the row has no label")
    node_labels = sides[0][1] if len(sides) == 1 and any(sides[0][1]) else ()
    trees = [tree for tree, _ in sides]
    return Example(tuple(t.tokens for t in trees), label, max(map(_leaf_count, trees)), node_labels)


def _input_score(cell: str) -> float:
    """A bare word is a tree too, but so is a label: only brackets tell."""
    return (
        2
        if cell.startswith("(") and cell.count("(") == cell.count(")")
        else 1.5 * cell.startswith("(")
    )


def _entries(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Treebank entries with their first lines. One may run over several lines."""
    start, depth, pending = 0, 0, list[str]()
    for number, line in enumerate(lines, 1):
        if not (text := line.strip(" \t")):
            continue
        change = text.count("(") - text.count(")")
        # A whole tree at the margin starts afresh, so one missing bracket spoils one entry.
        if (
            pending
            and line.startswith("(")
            and change == 0
            and looks_labelled(text)
            and len(pending) == 1
            and looks_labelled(pending[0])
        ):
            yield start, " ".join(pending)
            depth, pending = 0, []
        start = start if pending else number
        pending.append(text)
        if (depth := depth + change) <= 0:
            yield start, " ".join(pending)
            depth, pending = 0, []
    if pending:
        yield start, " ".join(pending)


def _is_treebank(lines: Sequence[str]) -> bool:
    """Trees with nothing beside them: no quotes, and no other columns."""
    entries = [entry for _, entry in _entries(lines[:400]) if "(" in entry]
    alone = [
        e for e in entries if e[0] == "(" and e[-1] == ")" and not re.search(r"\)[,;]\s*\(", e)
    ]
    return 2 * len(alone) > len(entries)


def _read_treebank(path: Path, lines: Sequence[str]) -> Reading:
    reading = Reading(path, "treebank style, one labelled tree an entry")
    for line, entry in _entries(lines):
        if "(" in entry[:1] or reading.examples or reading.bad_rows:  # else a title
            try:
                if re.search(r"\(\s+[^(\s]", entry) and not looks_labelled(
                    re.sub(r"\(\s+", "(", entry)
                ):
                    raise InputError("the tree has no label; add a label column")
                reading.examples.append(_example(None, [entry]))
            except InputError as error:
                reading.bad_rows.append(f"{path}, line {line}: {error}")
    return reading


class TreesTask(Task):
    name, title, size_name = "trees", "Your own trees", "leaves"
    fields, optional_fields = ("A", "B"), 1
    presets = {
        "tree-lstm": _TRAINING,
        "tree-rnn": dict(width=64, **_TRAINING),
        "tree-gated": dict(width=64, **_TRAINING),
        "lstm": _TRAINING,
        "transformer": dict(width=64, layers=2, **_TRAINING),
    }
    lessons = (
        Lesson("One tree", ("( ( this film ) ( ( is not ) ( very good ) ) )",)),
        Lesson("A tree with true labels", ("(1 (2 not) (4 (2 very) (3 good)))",)),
        Lesson("A pair of trees", ("( ( a man ) ( is dancing ) )", "( nobody ( is dancing ) )")),
    )

    def parse(self, text: str) -> Labelled:
        check_characters(text)
        return read_tree(text, looks_labelled(text), MAX_NODES)

    def ask(self, parsed: Sequence[Labelled]) -> Question:
        trees, labels = zip(*parsed, strict=True)
        readings = tuple(f"{tree}  ·  {_leaf_count(tree)} leaves" for tree in trees)
        truth = labels[0][-1] if len(trees) == 1 else None
        sides, size = tuple(tree.tokens for tree in trees), max(map(_leaf_count, trees))
        return Question(sides, trees, readings, truth, size, node_truths=labels)

    def read_file(self, path: Path) -> Reading:
        lines = read_lines(path)
        if _is_treebank(lines):
            return _read_treebank(path, lines)
        return read_table(path, lines, Table((1, 2), _input_score, None, _example, looks_labelled))

    def write_example(self, example: Example) -> tuple[str, ...]:
        """With its labels, if every node has one."""
        if len(example.node_labels) < 3 or not all(example.node_labels):
            return super().write_example(example)
        stack: list[str] = []
        words = Tree.from_tokens(example.sides[0]).words
        for word, label in zip(words, example.node_labels, strict=True):
            inside = word or " ".join([stack.pop(-2), stack.pop()])
            stack.append(f"({label} {inside})")
        return tuple(stack)

    def fold(self, word: str) -> str:
        return word.lower()


TASK = TreesTask()
