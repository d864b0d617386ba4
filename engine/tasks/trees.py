"""A person's own labelled trees, or pairs of trees."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial

from engine.data import conllu, treebanks
from engine.data.dependencies import Sentence
from engine.data.examples import Example
from engine.data.files import TextFile
from engine.data.formats import refuse_tagged_words
from engine.data.labels import meaning
from engine.data.reading import Reading, ReadOptions, TreeForm
from engine.data.schema import SURE, MakeExample, Schema
from engine.data.sentences import carries_punctuation, words_only
from engine.data.tables import read_table
from engine.errors import InputError, quoted
from engine.tasks import tree_reading
from engine.tasks.base import MAX_NODES, Question, Sample, Task, TreeRules, check_characters
from engine.tasks.parts import Notation
from engine.tasks.tree_reading import ReadTree
from engine.trees import styles
from engine.trees.brackets import is_one_bracket, read_brackets
from engine.trees.styles import Style
from engine.trees.syntax import Syntax, is_marker, marker_of
from engine.trees.tree import Tree

_NO_LABEL = "the row has no label; give a label column, or label the tree's root"
_MUCH_PUNCTUATION = 0.02  # a share of all words; abbreviations such as "Mr." stay below it


def _leaf_count(tree: Tree) -> int:
    return (len(tree) + 1) // 2


def _size(side: ReadTree) -> int:
    """In words, which the markers of a curried tree are not."""
    if side.syntax:
        return sum(word is not None for word in side.syntax.words)
    return _leaf_count(side.tree)


def _example(label: str | None, sides: list[ReadTree], texts: list[str], format_1: bool) -> Example:
    """`label` is None if the file has no label column."""
    node_labels = sides[0].labels if len(sides) == 1 else (None,)
    root_label = node_labels[-1]
    if label == "":
        raise InputError("the row's label is empty")
    label = label or root_label
    if label is None:
        raise InputError(_NO_LABEL)
    # Labels of another kind than the row's, such as a parser's categories, are not learned.
    if root_label != label and (format_1 or meaning(root_label or "") != meaning(label)):
        node_labels = ()
    tokens = tuple(side.tree.tokens for side in sides)
    as_written = tuple(" ".join(text.split()) for text in texts)
    return Example(tokens, label, max(map(_size, sides)), node_labels, as_written)


def _read_side(text: str, labelled: bool, options: ReadOptions) -> ReadTree:
    """Exactly as told, with no look at the text's own style."""
    if labelled and not options.format_1:
        text = styles.without_wrapper(text)
    if options.form.is_curried:
        return tree_reading.from_brackets(text, labelled, options.form, hides_root=True)
    return ReadTree(*read_brackets(text, labelled, MAX_NODES))


def _table_row(
    style: Style | None, options: ReadOptions, label: str | None, texts: list[str]
) -> Example:
    if options.format_1:
        sides = [_read_side(text, style == "labelled", options) for text in texts]
    else:
        hides_root = label is None
        sides = [tree_reading.from_cell(text, style, options.form, hides_root) for text in texts]
    if label is None and not is_one_bracket(styles.with_round_brackets(texts[0])):
        raise InputError(_NO_LABEL)
    return _example(label, sides, texts, options.format_1)


def _treebank_entry(options: ReadOptions, label: str | None, texts: list[str]) -> Example:
    (entry,) = texts
    side = _read_side(entry, styles.may_be_labelled(entry), options)
    return _example(label, [side], texts, options.format_1)


def _input_score(cell: str) -> float:
    """A bare word is a tree too, but so is a label: only brackets tell."""
    if cell.startswith("("):
        return SURE if cell.count("(") == cell.count(")") else 1.5
    return 0.5 if " " in cell else 0


def _input_score_in_any_brackets(cell: str) -> float:
    is_list = cell.startswith(("['", '["'))  # as pandas saves one
    return _input_score(cell if is_list else styles.with_round_brackets(cell))


def _schema(options: ReadOptions) -> Schema:
    def maker(style: Style | None) -> MakeExample:
        return partial(_table_row, style, options)

    input_score = _input_score if options.format_1 else _input_score_in_any_brackets
    return Schema(
        fewest_inputs=1, most_inputs=2, input_score=input_score, is_label=None, maker=maker
    )


class TreesNotation(Notation):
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
        return f"{side.tree}  ·  {size} {self.size_name}" if size > 1 else str(side.tree)

    def ask(self, parsed: Sequence[ReadTree]) -> Question:
        trees = tuple(side.tree for side in parsed)
        return Question(
            sides=tuple(tree.tokens for tree in trees),
            truth=parsed[0].labels[-1] if len(parsed) == 1 else None,
            size=max(map(_size, parsed)),
            notes=tuple(dict.fromkeys(note for side in parsed for note in side.notes)),
            trees=trees,
            readings=tuple(map(self._reading, parsed)),
            node_truths=tuple(side.labels for side in parsed),
            syntaxes=tuple(map(_worth_drawing, parsed)),
            decisions=tuple(side.decisions for side in parsed),
        )

    def read_rows(self, file: TextFile, options: ReadOptions) -> Reading:
        reading = self._read_rows(file, options)
        if options.form.categories and _shows_labels(reading.examples):
            reading.add_warning(
                "the categories hold the labels, so categories=true shows the model its answers"
            )
        if reading.convention.style == "sentences" and not options.form.is_english:
            _note_punctuation(reading)
        return reading

    def _read_rows(self, file: TextFile, options: ReadOptions) -> Reading:
        if not options.format_1:
            if conllu.is_conllu(file):
                return conllu.read_conllu(file, options, partial(_dependency_tokens, options.form))
            refuse_tagged_words(file.path, file.lines)
        if treebanks.is_treebank(file, options):
            return treebanks.read_treebank(file, partial(_treebank_entry, options), options)
        reading = read_table(file, _schema(options), options)
        has_categories = reading.convention.style == "labelled" and reading.has_label_column
        are_learned = any(example.node_labels for example in reading.examples)
        are_unused = has_categories and not are_learned and not options.form.categories
        if are_unused and not options.form.is_english:
            reading.add_note("the trees' categories are not used, unless --set categories=true")
        return reading

    def fold(self, word: str) -> str:
        return word.lower()


def _note_punctuation(reading: Reading) -> None:
    """Sentences are cut only at spaces, so a model may know "good." and never meet "good"."""
    words: Counter[str] = Counter()
    for example in reading.examples:
        for side in example.sides:
            words.update(words_only(side))
    stuck = Counter({word: count for word, count in words.items() if carries_punctuation(word)})
    if stuck.total() <= _MUCH_PUNCTUATION * words.total():
        return
    commonest, _ = stuck.most_common(1)[0]
    reading.add_note(
        f"sentences are cut only at spaces, so {stuck.total():,} of {words.total():,} words keep "
        f"their punctuation, and {quoted(commonest)} is a word of its own. Put spaces around "
        "punctuation, or train the preset english or english-transformer, which cut it off"
    )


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
    """The tree as it was written, if the binary tree with its labels does not show it all."""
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
