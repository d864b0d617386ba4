"""A person's own labelled trees, or pairs of trees."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

import msgspec

from engine.data import conllu, treebanks
from engine.data.columns import Kind, Schema, sample
from engine.data.dependencies import Sentence
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.formats import refuse_tagged_words
from engine.data.labels import is_number, meaning
from engine.data.layout import Layout
from engine.data.reading import Reading, ReadOptions, TreeForm
from engine.data.sentences import words_only
from engine.data.tables import open_table
from engine.errors import InputError, option, setting
from engine.parses import styles
from engine.parses.brackets import is_one_bracket
from engine.parses.styles import Style
from engine.parses.syntax import Syntax, is_marker, marker_of
from engine.tasks import tree_reading
from engine.tasks.base import Question, Sample, Task, TreeRules, check_characters
from engine.tasks.parts import Notation
from engine.tasks.tree_reading import ReadTree
from engine.trees.escapes import as_shown
from engine.trees.tree import Tree

# 2024-03-05, or Mon Apr 06, and then perhaps a time.
_DAY = r"\d+[-/.]\d+[-/.]\d+|[A-Z]\w\w,? [\w ]{6,11}(?= \d+:)"
_DATE = re.compile(rf"({_DAY})([ T]\d+:\d\d[ A-Z\d:.+-]*)?")


def _no_label_error() -> InputError:
    return InputError(
        f"the row has no label; name its column with {option('label_column')}, "
        "or label the tree's root"
    )


def _leaf_count(tree: Tree) -> int:
    return (len(tree) + 1) // 2


def _size(side: ReadTree) -> int:
    """Count the words, which the markers of a curried tree are not."""
    if side.syntax:
        return sum(word is not None for word in side.syntax.words)
    return _leaf_count(side.tree)


def _example(label: str | None, sides: list[ReadTree], texts: list[str]) -> Example:
    """`label` is None if the file has no label column."""
    node_labels = sides[0].labels if len(sides) == 1 else (None,)
    root_label = node_labels[-1]
    if label == "":
        raise InputError("the row's label is empty")
    label = label or root_label
    if label is None:
        raise _no_label_error()
    # Labels of another kind than the row's, such as a parser's categories, are not learned.
    if meaning(root_label or "") != meaning(label):
        node_labels = ()
    tokens = tuple(side.tree.tokens for side in sides)
    as_written = tuple(" ".join(text.split()) for text in texts)
    return Example(tokens, label, max(map(_size, sides)), node_labels, as_written)


def _table_row(style: Style, form: TreeForm, label: str | None, texts: list[str]) -> Example:
    needs_labels = style == "labelled" and not form.has_old_words
    if needs_labels and any(map(styles.is_partly_labelled, texts)):
        raise InputError("in this file every opening bracket needs a label straight after it")
    sides = [tree_reading.from_cell(text, style, form, hides_root=label is None) for text in texts]
    if label is None and not is_one_bracket(styles.with_round_brackets(texts[0])):
        raise _no_label_error()
    return _example(label, sides, texts)


def _treebank_entry(form: TreeForm, label: str | None, texts: list[str]) -> Example:
    (entry,) = texts
    labelled = styles.may_be_labelled(entry)
    tree = styles.without_wrapper(entry) if labelled else entry
    side = tree_reading.from_brackets(tree, labelled, form, hides_root=True)
    return _example(label, [side], texts)


def _bracketed_row(labelled: bool, form: TreeForm, label: str | None, texts: list[str]) -> Example:
    sides = [tree_reading.from_brackets(text, labelled, form, hides_root=True) for text in texts]
    return _example(label, sides, texts)


def _kind(cell: str) -> Kind:
    is_list = cell.startswith(("['", '["'))  # as pandas saves one
    is_tree = is_one_bracket(styles.with_round_brackets(cell)) or tree_reading.has_tree(cell)
    if is_tree and not is_list:
        return Kind.TREE
    if is_number(cell) or _DATE.fullmatch(cell):
        return Kind.NONE
    return Kind.SENTENCE if len(cell.split()) > 1 else Kind.WORD


def _style(layout: Layout, options: ReadOptions) -> Style:
    """Choose one style for a whole table: that of the training file, wherever it can be."""
    texts = [cell for column in layout.inputs for cell in sample(column.cells)]
    if options.has_quirk("round brackets"):
        return "labelled" if 2 * sum(map(styles.looks_labelled, texts)) > len(texts) else "plain"
    apparent = styles.guess_style(texts, sample(layout.label.cells) if layout.label else [])
    in_training = options.convention.style
    if in_training is None and options.form.categories:
        in_training = "labelled"  # as (Module (Assign x 1)) is, although its heads are no tags
    if in_training is None or apparent == "sentences" or layout.label is None:
        return apparent  # there is nothing to follow, or no other way to read it
    return in_training


class TreesNotation(Notation):
    def unescaped(self, token: str) -> str:
        return as_shown(token)

    def is_parse(self, tree: Tree) -> bool:
        """Words with no parse are read as a chain that leans right: every shift comes first."""
        return None in tree.words[: _leaf_count(tree)]

    def node_text(self, tree: Tree, node: int) -> str:
        text = super().node_text(tree, node)
        return " ".join(word for word in text.split() if not is_marker(word)) or text

    def is_whole(self, tree: Tree, node: int) -> bool:
        """A curried phrase is not, until it has taken in its last child."""
        is_left_child = node != tree.root and tree.parents[node] != node + 1
        return not (is_left_child and is_marker(tree.words[tree.first[node]]))


class TreesTask(Task):
    name = "trees"
    title = "Your own trees"
    size_name = "leaves"
    fields: tuple[str, ...] = ("A", "B")
    optional_fields = 1
    notation = TreesNotation()
    samples: Sequence[Sample] = (
        Sample("One tree", ("( ( this film ) ( ( is not ) ( very good ) ) )",)),
        Sample("A tree with true labels", ("(1 (2 not) (4 (2 very) (3 good)))",)),
        Sample("A pair of trees", ("( ( a man ) ( is dancing ) )", "( nobody ( is dancing ) )")),
        Sample(
            "Categories, and many children", ("(S (NP the big grey cat) (VP sat (ADVP still)))",)
        ),
        Sample(
            "A dependency tree", ("The/3/det grey/3/amod cat/4/nsubj sat/0/root still/4/advmod",)
        ),
    )

    def __init__(self, rules: TreeRules | None = None) -> None:
        self.rules = rules or TreeRules()

    def with_tree_rules(self, rules: TreeRules) -> Task:
        return _shared(type(self), rules)

    def parse(self, text: str) -> ReadTree:
        check_characters(text)
        rules = self.rules
        side = tree_reading.from_typed(
            text, rules.style, rules.form, hides_root=not rules.labels, parse=rules.parse
        )
        if rules.labels:
            known = tuple(label if label in rules.labels else None for label in side.labels)
            side = side._replace(labels=known)
        return side

    def _reading(self, side: ReadTree) -> str:
        size = _size(side)
        shown = ((token, self.notation.unescaped(token)) for token in side.tree.tokens)
        # A bracket of the sentence is quoted, to tell it from those of the tree.
        text = " ".join(token if token == word else f"“{word}”" for token, word in shown)
        return f"{text}  ·  {size} {self.size_name}" if size > 1 else text

    def ask(self, parsed: Sequence[ReadTree]) -> Question:
        trees = tuple(side.tree for side in parsed)
        return Question(
            sides=tuple(tree.tokens for tree in trees),
            truth=parsed[0].labels[-1] if len(parsed) == 1 else None,
            size=max(map(_size, parsed)),
            trees=trees,
            readings=tuple(map(self._reading, parsed)),
            node_truths=tuple(side.labels for side in parsed),
            syntaxes=tuple(map(_worth_drawing, parsed)),
            decisions=tuple(side.decisions for side in parsed),
        )

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        reading = self._read_rows(file, options)
        is_new = options.form.categories and not options.convention.is_old
        if is_new and _shows_labels(reading.examples):
            raise InputError(
                f"in {file.path} the categories hold the labels, so {setting('categories', True)} "
                "would show the model its answers"
            )
        return reading

    def _read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        if conllu.is_conllu(file):
            return conllu.read_conllu(file, options, partial(_dependency_tokens, options.form))
        refuse_tagged_words(file.path, file.lines)
        if treebanks.is_treebank(file):
            make = partial(_treebank_entry, options.form)
            if options.has_quirk("round brackets"):
                make = partial(_bracketed_row, True, options.form)
            return treebanks.read_treebank(file, make, options)
        table = open_table(file, Schema((1, 2), _kind), options)
        style = _style(table.layout, options)
        make = partial(_table_row, style, options.form)
        if options.has_quirk("round brackets"):
            make = partial(_bracketed_row, style == "labelled", options.form)
        reading = table.read(make, style == "sentences")
        reading.format += f", {styles.STYLE_NAMES[style]}"
        reading.convention = msgspec.structs.replace(reading.convention, style=style)
        return reading

    def depth(self, example: Example, style: Style | None) -> int:
        """Go by the tree as it was written, since the binary one differs from model to model."""
        return max(tree_reading.written_depth(text, style) for text in example.texts)

    def fold(self, word: str) -> str:
        return word.lower()


def _shows_labels(examples: Sequence[Example]) -> bool:
    """Is each root's category its row's label, or is every category a label?"""
    shown = {token for example in examples for token in example.sides[0] if is_marker(token)}
    shown.discard(marker_of(""))
    labels = {marker_of(example.label) for example in examples}
    roots_are_labels = all(
        words_only(example.sides[0])[0].lower() == marker_of(example.label).lower()
        for example in examples
    )
    return bool(shown) and (roots_are_labels or shown <= labels)


def _dependency_tokens(form: TreeForm, sentence: Sentence) -> tuple[str, ...]:
    return tree_reading.from_dependencies(sentence, form).tree.tokens


def _worth_drawing(side: ReadTree) -> Syntax | None:
    """Return the tree as written, if the binary tree with its labels does not show it all."""
    syntax = side.syntax
    if syntax is None or syntax.is_dependency or not syntax.is_binary:
        return syntax
    pairs = zip(syntax.nodes, syntax.categories, strict=True)
    has_categories = any(category and side.labels[node] != category for node, category in pairs)
    return syntax if has_categories or any(map(is_marker, side.tree.words)) else None


@lru_cache(maxsize=16)
def _shared(kind: type[TreesTask], rules: TreeRules) -> TreesTask:
    """Models with the same rules share a reader, so that they are asked the same question."""
    return kind(rules)


TASK = TreesTask()
