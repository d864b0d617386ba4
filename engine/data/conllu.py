"""Dependency trees in CoNLL-U, or in the CoNLL-X that came before it."""

import itertools
import re
from collections.abc import Callable, Iterator

from engine import cancellation
from engine.data.dependencies import Sentence
from engine.data.examples import Example
from engine.data.files import TextFile
from engine.data.reading import Convention, Reading, ReadOptions
from engine.errors import InputError, quoted

Lines = list[tuple[int, str]]  # each with its number
_FIELDS = 10
# The word's number, five fields, its head's number, and three more.
_WORD_LINE = re.compile(r"\d+\t([^\t]*\t){5}(\d+|_)(\t[^\t]*){3}\s*")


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


def read_pasted(text: str) -> Sentence | None:
    """One sentence, with the place of each word. None if the text is not CoNLL-U."""
    lines = [line for line in re.finditer(r"[^\r\n]+", text) if line[0].strip()]
    word_lines = [line for line in lines if re.match(r"\d+\t", line[0])]
    if not any(_WORD_LINE.fullmatch(line[0]) for line in word_lines):
        return None
    if sum(line[0].startswith("1\t") for line in word_lines) > 1:
        raise InputError("this is more than one sentence; paste one at a time")
    sentence = read_sentence([(number, line[0]) for number, line in enumerate(lines, 1)])
    sentence.spans = [line.span() for line in word_lines]
    return sentence


def _label(sentence: Sentence, comment: str | None) -> str:
    if comment is None:
        return sentence.tags[sentence.heads.index(0)]
    if not sentence.comments.get(comment):
        raise InputError(f"the sentence has no comment '# {comment} = ...' to give its label")
    return sentence.comments[comment]


def _label_comment(file: TextFile, options: ReadOptions) -> str | None:
    """The name of the comment that holds the labels, if one does."""
    keys = {line[1:].partition("=")[0].strip() for line in file.lines if line.startswith("#")}
    asked = options.label_column
    if asked is not None and asked not in keys:
        raise InputError(f"{file.path} has no comment '# {asked} = ...' for --label-column")
    for key in (asked, options.convention.label_column, "label"):
        if key in keys:
            return key
    return None


def read_conllu(
    file: TextFile, options: ReadOptions, tokens_of: Callable[[Sentence], tuple[str, ...]]
) -> Reading:
    comment = None if options.ignores_labels else _label_comment(file, options)
    source = "the root word's part of speech" if comment is None else f"comment {quoted(comment)}"
    reading = Reading(file, "CoNLL-U dependency trees", f"label from {source}")
    reading.convention = Convention("plain", comment)
    for block in itertools.islice(_blocks(file), options.most_rows):
        cancellation.check()
        line, _ = block[0]
        try:
            sentence = read_sentence(block)
            if not sentence.words:  # comments about the whole file
                continue
            tokens = tokens_of(sentence)
            label = _label(sentence, comment)
        except InputError as error:
            reading.add_bad_row(line, error)
            continue
        reading.examples.append(
            Example((tokens,), label, len(sentence.words), texts=(str(sentence),))
        )
    if comment is None:
        reading.add_warning(
            f"no sentence has a comment '# label = ...', so each is labelled with {source}. "
            "--label-column names another comment"
        )
    return reading
