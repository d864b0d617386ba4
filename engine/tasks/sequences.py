"""A person's own rows of an input and an output, each cut into words at its spaces."""

import re
import unicodedata
from collections.abc import Sequence

from engine.data import headings, input_output
from engine.data.columns import Kind, Schema
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions
from engine.data.sentences import words_only
from engine.errors import InputError, ParseError, counted
from engine.models.writer import MAX_OUTPUT
from engine.parses.brackets import with_spans
from engine.tasks.base import Question, Sample, check_characters
from engine.tasks.outputs import WritingTask
from engine.tasks.parts import Notation
from engine.trees.escapes import BRACKET_WORDS
from engine.trees.tree import Span, Tree

MAX_INPUT = 200  # words
_WORD = re.compile(r"[^\s\u200b\ufeff\0]+")
_BRACKETS = {word: bracket for bracket, word in BRACKET_WORDS.items()}


def split(text: str) -> list[tuple[str, Span]]:
    """Cut a text at its spaces, and give each word with its place."""
    check_characters(text)
    return [(unicodedata.normalize("NFC", word[0]), word.span()) for word in _WORD.finditer(text)]


def _chain(text: str) -> Tree:
    """Read words as a tree that leans left, since nothing says how they are grouped."""
    found = split(text)
    if not found:
        raise ParseError("expected at least one word", len(text) + 1)
    if len(found) > MAX_INPUT:
        raise ParseError(f"the limit is {MAX_INPUT} words", found[MAX_INPUT][1][0] + 1)
    first, *others = (BRACKET_WORDS.get(word, word) for word, _ in found)
    post_order = [first, *(step for word in others for step in (word, None))]
    return with_spans(post_order, (span for _, span in found))


def _example(output: str | None, texts: list[str]) -> Example:
    tree = _chain(texts[0])
    words = [word for word, _ in split(output or "")]
    if not words:
        raise InputError("the output is empty or a list, but words belong there")
    if len(words) > MAX_OUTPUT:
        raise InputError(f"the limit is {MAX_OUTPUT} words of output, not {len(words):,}")
    return Example((tree.tokens,), " ".join(words), len(tree) - len(tree.inner))


def _kind(cell: str) -> Kind:
    return Kind.SENTENCE if len(cell.split(maxsplit=1)) > 1 else Kind.WORD


class _Words(Notation):
    def unescaped(self, token: str) -> str:
        return _BRACKETS.get(token, token)

    def write(self, tokens: Sequence[str]) -> str:
        return " ".join(map(self.unescaped, words_only(tokens)))

    def is_parse(self, tree: Tree) -> bool:
        return False


class SequencesTask(WritingTask):
    name = "sequences"
    title = "Your sequences"
    fields = ("Input",)
    notation = _Words()
    samples = (Sample("Words of your own data", ("jump twice",)),)

    def parse(self, text: str) -> Tree:
        return _chain(text)

    def ask(self, parsed: Sequence[Tree]) -> Question:
        (tree,) = parsed
        size = len(tree) - len(tree.inner)
        reading = f"{self.notation.write(tree.tokens)}  ·  {counted(size, 'word')}"
        return Question((tree.tokens,), None, size, trees=(tree,), readings=(reading,))

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        schema = Schema(sides=(1,), kind=_kind, has_outputs=True)
        return input_output.read_rows(file, schema, _example, options)

    def is_meant_by(self, reading: Reading) -> bool:
        """Any two columns can be read, so the file has to say that they are an input and output."""
        if reading.format == input_output.SCAN_LAYOUT:
            return True
        heading = headings.simplified(reading.convention.label_column or "")
        outputs = {example.label for example in reading.examples if " " in example.label}
        return heading in headings.OUTPUTS and 2 * len(outputs) > len(reading.examples)


TASK = SequencesTask()
