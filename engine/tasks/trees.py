"""A person's own labelled trees, or pairs of trees."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from engine.data.columns import SURE, Table
from engine.data.examples import Example, Reading
from engine.data.files import read_lines
from engine.data.tables import read_table
from engine.errors import InputError, quoted
from engine.tasks.base import MAX_NODES, Question, Sample, Task, check_characters
from engine.tasks.parts import Notation
from engine.trees.brackets import looks_labelled, read_tree
from engine.trees.tree import Tree

Labelled = tuple[Tree, tuple[str | None, ...]]


def _leaf_count(tree: Tree) -> int:
    return (len(tree) + 1) // 2


def _example(label: str | None, texts: list[str], labelled: bool = False) -> Example:
    sides = [read_tree(text, labelled, MAX_NODES) for text in texts]
    trees, inner = [tree for tree, _ in sides], sides[0][1] if len(sides) == 1 else (None,)
    if label is None and labelled and trees[0].spans[-1] == (0, len(texts[0])):
        label = inner[-1]
    if not label or label == "-":  # SNLI's mark for no agreement
        raise InputError("the row has no label; give a label column, or label the tree's root")
    # Labels of another kind than the row's, such as a parser's categories, are not learned.
    node_labels = inner if inner[-1] == label else ()
    return Example(tuple(t.tokens for t in trees), label, max(map(_leaf_count, trees)), node_labels)


def _input_score(cell: str) -> float:
    """A bare word is a tree too, but so is a label: only brackets tell."""
    if not cell.startswith("("):
        return 0.5 * (" " in cell)
    return SURE if cell.count("(") == cell.count(")") else 1.5


def _entries(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Treebank entries with their first lines. One may run over several lines."""
    start, depth, pending = 0, 0, list[str]()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        change = line.count("(") - line.count(")")
        # A tree at the margin starts afresh, so that a missing bracket spoils only its own entry.
        if pending and line[0] == "(":
            one_a_line = change == 0 and looks_labelled(line) and looks_labelled(pending[-1])
            if pending[-1][0].isspace() or (one_a_line and len(pending) == 1 and depth == 1):
                yield start, " ".join(pending).strip()
                depth, pending = 0, []
        start = start if pending else number
        pending.append(line)
        if (depth := depth + change) <= 0:
            yield start, " ".join(pending).strip()
            depth, pending = 0, []
    if pending:
        yield start, " ".join(pending).strip()


def _stands_alone(entry: str) -> bool:
    """Nothing lies outside its brackets: no quotes, and no other columns."""
    depth = 0
    for piece in re.findall(r"[()]|[^()]+", entry):
        if depth <= 0 and piece != ")" and piece.strip("( "):
            return False
        depth += (piece == "(") - (piece == ")")
    return True


def _is_treebank(lines: Sequence[str]) -> bool:
    entries = [entry for _, entry in _entries(lines[:400]) if "(" in entry]
    return 2 * sum(map(_stands_alone, entries)) >= len(entries) > 0


def _read_treebank(path: Path, lines: Sequence[str]) -> Reading:
    reading = Reading(path, "treebank style, one labelled tree an entry")
    for line, entry in _entries(lines):
        is_prose = entry[0] != "(" and entry.count("(") == entry.count(")") < 2
        if is_prose and not (reading.examples or reading.bad_rows):
            reading.notes.append(f"{path.name}, line {line} is taken as a heading: {quoted(entry)}")
            continue
        spaced = re.search(r"\(\s+[^(\s]", entry)
        labelled = not spaced or looks_labelled(re.sub(r"\(\s+", "(", entry))
        try:
            reading.examples.append(_example(None, [entry], labelled))
        except InputError as error:
            reading.bad_rows.append(f"{path}, line {line}: {error}")
    return reading


class TreesNotation(Notation):
    def write_example(self, example: Example) -> tuple[str, ...]:
        """With its labels, if every node has one."""
        if len(example.node_labels) < 3 or not all(example.node_labels):
            return super().write_example(example)
        stack: list[str] = []
        words = Tree.from_tokens(example.sides[0]).words
        for word, label in zip(words, example.node_labels, strict=True):
            if word is None:
                right = stack.pop()
                left = stack.pop()
                stack.append(f"({label} {left} {right})")
            else:
                stack.append(f"({label} {word})")
        return tuple(stack)


class TreesTask(Task):
    name = "trees"
    title = "Your own trees"
    size_name = "leaves"
    fields = ("A", "B")
    optional_fields = 1
    notation = TreesNotation()
    samples = (
        Sample("One tree", ("( ( this film ) ( ( is not ) ( very good ) ) )",)),
        Sample("A tree with true labels", ("(1 (2 not) (4 (2 very) (3 good)))",)),
        Sample("A pair of trees", ("( ( a man ) ( is dancing ) )", "( nobody ( is dancing ) )")),
    )

    def parse(self, text: str) -> Labelled:
        check_characters(text)
        return read_tree(text, looks_labelled(text), MAX_NODES)

    def ask(self, parsed: Sequence[Labelled]) -> Question:
        trees, labels = zip(*parsed, strict=True)
        readings = tuple(f"{tree}  ·  {_leaf_count(tree)} leaves" for tree in trees)
        truth = labels[0][-1] if len(trees) == 1 else None
        sides = tuple(tree.tokens for tree in trees)
        size = max(map(_leaf_count, trees))
        return Question(sides, truth, size, trees=trees, readings=readings, node_truths=labels)

    def read_file(self, path: Path) -> Reading:
        lines = read_lines(path)
        if _is_treebank(lines):
            return _read_treebank(path, lines)
        return read_table(
            path,
            lines,
            Table(
                (1, 2),
                _input_score,
                None,
                _example,
                looks_labelled,
                partial(_example, labelled=True),
            ),
        )

    def fold(self, word: str) -> str:
        return word.lower()


TASK = TreesTask()
