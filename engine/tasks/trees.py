"""A person's own labelled trees, or pairs of trees."""

from collections.abc import Sequence
from functools import cache, partial

from engine.data import conllu, treebanks
from engine.data.columns import SURE, Maker, Schema
from engine.data.examples import Example
from engine.data.files import TextFile
from engine.data.formats import refuse_tagged_words
from engine.data.labels import meaning
from engine.data.reading import Reading, ReadOptions
from engine.data.tables import read_table
from engine.errors import InputError
from engine.tasks.base import MAX_NODES, Question, Sample, Task, check_characters
from engine.tasks.parts import Notation
from engine.trees import styles
from engine.trees.brackets import LabelledTree, is_one_bracket, read_brackets
from engine.trees.styles import Style
from engine.trees.tree import Tree


def _leaf_count(tree: Tree) -> int:
    return (len(tree) + 1) // 2


def _example(label: str | None, sides: list[LabelledTree], format_1: bool) -> Example:
    """`label` is None if the file has no label column."""
    node_labels = sides[0].labels if len(sides) == 1 else (None,)
    root_label = node_labels[-1]
    if label == "":
        raise InputError("the row's label is empty")
    label = label or root_label
    if label is None:
        raise InputError("the row has no label; give a label column, or label the tree's root")
    # Labels of another kind than the row's, such as a parser's categories, are not learned.
    if root_label != label and (format_1 or meaning(root_label or "") != meaning(label)):
        node_labels = ()
    trees = [side.tree for side in sides]
    size = max(map(_leaf_count, trees))
    return Example(tuple(tree.tokens for tree in trees), label, size, node_labels)


def _read_side(text: str, labelled: bool, format_1: bool) -> LabelledTree:
    """Exactly as told, with no look at the text's own style."""
    if labelled and not format_1:
        text = styles.without_wrapper(text)
    return read_brackets(text, labelled, MAX_NODES)


def _table_row(style: Style | None, format_1: bool, label: str | None, texts: list[str]) -> Example:
    if format_1:
        sides = [_read_side(text, style == "labelled", format_1) for text in texts]
    else:
        sides = [styles.read_tree(text, style, MAX_NODES) for text in texts]
    if label is None and not is_one_bracket(styles.with_round_brackets(texts[0])):
        raise InputError("the row has no label; give a label column, or label the tree's root")
    return _example(label, sides, format_1)


def _treebank_entry(format_1: bool, label: str | None, texts: list[str]) -> Example:
    (entry,) = texts
    side = _read_side(entry, styles.may_be_labelled(entry), format_1)
    return _example(label, [side], format_1)


def _input_score(cell: str) -> float:
    """A bare word is a tree too, but so is a label: only brackets tell."""
    if cell.startswith("("):
        return SURE if cell.count("(") == cell.count(")") else 1.5
    return 0.5 if " " in cell else 0


def _input_score_in_any_brackets(cell: str) -> float:
    is_list = cell.startswith(("['", '["'))  # as pandas saves one
    return _input_score(cell if is_list else styles.with_round_brackets(cell))


def _schema(format_1: bool) -> Schema:
    def maker(style: Style | None) -> Maker:
        return partial(_table_row, style, format_1)

    input_score = _input_score if format_1 else _input_score_in_any_brackets
    return Schema(inputs=(1, 2), input_score=input_score, is_label=None, maker=maker)


class TreesNotation(Notation):
    def is_parse(self, tree: Tree) -> bool:
        """Words with no parse are read as a chain that leans right: every shift comes first."""
        return None in tree.words[: _leaf_count(tree)]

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

    def __init__(self, style: Style | None = None) -> None:
        self.style = style  # of typed trees; with None, each is judged by its looks

    def in_style(self, style: Style | None) -> Task:
        return _task_in_style(style)

    def parse(self, text: str) -> LabelledTree:
        check_characters(text)
        return styles.read_typed_tree(text, self.style, MAX_NODES)

    def ask(self, parsed: Sequence[LabelledTree]) -> Question:
        trees = tuple(side.tree for side in parsed)
        return Question(
            sides=tuple(tree.tokens for tree in trees),
            truth=parsed[0].labels[-1] if len(parsed) == 1 else None,
            size=max(map(_leaf_count, trees)),
            notes=tuple(dict.fromkeys(note for side in parsed for note in side.notes)),
            trees=trees,
            readings=tuple(f"{tree}  ·  {_leaf_count(tree)} leaves" for tree in trees),
            node_truths=tuple(side.labels for side in parsed),
        )

    def read_rows(self, file: TextFile, options: ReadOptions) -> Reading:
        if not options.format_1:
            if conllu.is_conllu(file):
                return conllu.read_conllu(file, options, MAX_NODES)
            refuse_tagged_words(file.path, file.lines)
        if treebanks.is_treebank(file, options):
            make = partial(_treebank_entry, options.format_1)
            return treebanks.read_treebank(file, make, options)
        return read_table(file, _schema(options.format_1), options)

    def fold(self, word: str) -> str:
        return word.lower()


@cache
def _task_in_style(style: Style | None) -> TreesTask:
    return TreesTask(style)


TASK = _task_in_style(None)
