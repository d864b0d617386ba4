"""Dependency trees in CoNLL-U, or in the CoNLL-X that came before it."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from engine import cancellation
from engine.data.examples import Example
from engine.data.files import TextFile
from engine.data.reading import Convention, Reading, ReadOptions
from engine.errors import InputError, quoted
from engine.trees.brackets import BRACKET_WORDS
from engine.trees.tree import CLOSE, OPEN

Lines = list[tuple[int, str]]  # each with its number
_FIELDS = 10
_WORD_LINE = re.compile(r"\d+\t([^\t]*\t){5}(\d+|_)(\t[^\t]*){3}\s*")


@dataclass
class Sentence:
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)  # counting words from 1; the root's is 0
    relations: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)  # from lines such as `# label = x`


def is_conllu(file: TextFile) -> bool:
    """Lines of ten fields, in which the words of each sentence are numbered from 1."""
    opening = [line for line in file.lines[:400] if line.strip() and not line.startswith("#")]
    words = [line for line in opening if _WORD_LINE.fullmatch(line)]
    has_root = any(line.split("\t")[6] in ("0", "_") for line in words)
    return has_root and 2 * len(words) > len(opening) and words[0].startswith("1\t")


def _blocks(file: TextFile) -> Iterator[Lines]:
    numbered = enumerate(file.lines, 1)
    for is_filled, block in itertools.groupby(numbered, key=lambda pair: bool(pair[1].strip())):
        if is_filled:
            yield list(block)


def read_sentence(block: Lines) -> Sentence:
    sentence = Sentence()
    for number, line in block:
        if line.startswith("#"):
            key, _, value = line[1:].partition("=")
            sentence.comments[key.strip()] = value.strip()
            continue
        fields = [part.strip() for part in line.rstrip().split("\t")]
        if len(fields) != _FIELDS:
            raise InputError(f"line {number} has {len(fields)} fields, not {_FIELDS}")
        index, word, _, tag, _, _, head, relation, _, _ = fields
        if re.fullmatch(r"\d+[-.]\d+", index):  # a range of words, or an empty node
            continue
        if index != str(len(sentence.words) + 1):
            raise InputError(f"line {number} should be word {len(sentence.words) + 1}")
        if not word or not re.fullmatch(r"[0-9]{1,9}", head):
            raise InputError(f"line {number} needs a word, and a number as its head")
        sentence.words.append(word)
        sentence.tags.append(tag)
        sentence.heads.append(int(head))
        sentence.relations.append(relation)
    return sentence


def _binary_order(sentence: Sentence) -> list[str | int]:
    """Brackets, and words by their numbers, in the order of the binary tree.

    A head joins its dependents one by one: those on its right, then its left, nearest first.
    """
    count = len(sentence.words)
    if sentence.heads.count(0) != 1 or max(sentence.heads) > count:
        raise InputError("the sentence needs one root, and every other head must be a word of it")
    dependents: list[list[int]] = [[] for _ in range(count + 1)]
    for word, head in enumerate(sentence.heads, 1):
        dependents[head].append(word)
    order: list[str | int] = []
    to_do: list[str | int] = [-dependents[0][0]]  # a negative number stands for a whole subtree
    while to_do:
        item = to_do.pop()
        if isinstance(item, str) or item > 0:
            order.append(item)
            continue
        head = -item
        left = [word for word in dependents[head] if word < head]
        right = [word for word in dependents[head] if word > head]
        subtree: list[str | int] = []
        for word in left:
            subtree += [OPEN, -word]
        subtree += [OPEN] * len(right)
        subtree.append(head)
        for word in right:
            subtree += [-word, CLOSE]
        subtree += [CLOSE] * len(left)
        to_do += reversed(subtree)
    if len(order) != 3 * count - 2:  # the words, and two brackets for each join
        raise InputError("the sentence's heads form a circle")
    return order


def _label(sentence: Sentence, comment: str | None) -> str:
    if comment is None:
        return sentence.tags[sentence.heads.index(0)]
    if not sentence.comments.get(comment):
        raise InputError(f"the sentence has no comment '# {comment} = ...' to give its label")
    return sentence.comments[comment]


def _leaf(word: str) -> str:
    for bracket, spelling in BRACKET_WORDS.items():
        word = word.replace(bracket, spelling)
    return "_".join(word.split())


def _label_comment(file: TextFile, options: ReadOptions) -> str | None:
    keys = {line[1:].partition("=")[0].strip() for line in file.lines if line.startswith("#")}
    asked = options.label_column
    if asked is not None and asked not in keys:
        raise InputError(f"{file.path} has no comment '# {asked} = ...' for --label-column")
    return next(
        (key for key in (asked, options.convention.label_column, "label") if key in keys), None
    )


def read_conllu(file: TextFile, options: ReadOptions, max_nodes: int) -> Reading:
    comment = _label_comment(file, options)
    source = "the root word's part of speech" if comment is None else f"comment {quoted(comment)}"
    reading = Reading(file, "CoNLL-U dependency trees, made binary", f"label from {source}")
    reading.convention = Convention("plain", comment)
    crossing = []
    for block in itertools.islice(_blocks(file), options.most_rows):
        cancellation.check()
        line, _ = block[0]
        try:
            sentence = read_sentence(block)
            if not sentence.words:  # comments about the whole file
                continue
            if 2 * len(sentence.words) - 1 > max_nodes:
                raise InputError(f"the limit is {max_nodes:,} nodes")
            order = _binary_order(sentence)
            label = _label(sentence, comment)
        except InputError as error:
            reading.add_bad_row(line, error)
            continue
        tokens = [_leaf(sentence.words[at - 1]) if isinstance(at, int) else at for at in order]
        reading.examples.append(Example((tuple(tokens),), label, len(sentence.words)))
        numbers = [at for at in order if isinstance(at, int)]
        if numbers != sorted(numbers):
            crossing.append(line)
    reading.count_lines(crossing, "a sentence has crossing arcs, so its words change their order")
    if comment is None:
        reading.add_warning(
            f"no sentence has a comment '# label = ...', so each is labelled with {source}. "
            "--label-column names another comment"
        )
    return reading
