"""Dependency trees in CoNLL-U, or in the CoNLL-X that came before it."""

import itertools
import re
from collections.abc import Callable, Iterator

from engine import cancellation
from engine.data.dependencies import Sentence
from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Convention, Reading, ReadOptions
from engine.errors import InputError, option, quoted

Lines = list[tuple[int, str]]  # each with its number
_FIELDS = 10


def _fields(line: str) -> list[str]:
    """Tabs part them, but pasting may have turned those into spaces."""
    line = line.strip()
    fields = re.split("\t" if "\t" in line else " {2,}", line)
    return (
        [field.strip() for field in fields]
        if len(fields) == _FIELDS or "\t" in line
        else line.split()
    )


def _is_word_line(line: str) -> bool:
    fields = _fields(line)
    return (
        len(fields) == _FIELDS and fields[0].isdigit() and (fields[6].isdigit() or fields[6] == "_")
    )


def is_conllu(file: DataFile) -> bool:
    """Lines of ten fields, in which the words of each sentence are numbered from 1."""
    opening = [line for line in file.lines[:400] if line.strip() and not _is_comment(line)]
    words = [_fields(line) for line in opening if _is_word_line(line)]
    has_root = any(fields[6] in ("0", "_") for fields in words)
    return has_root and 2 * len(words) > len(opening) and words[0][0] == "1"


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _comment(line: str) -> tuple[str, str]:
    key, _, value = line.lstrip()[1:].partition("=")
    return key.strip(), value.strip()


def _blocks(file: DataFile) -> Iterator[Lines]:
    numbered = enumerate(file.lines, 1)
    for is_filled, block in itertools.groupby(numbered, key=lambda pair: bool(pair[1].strip())):
        if is_filled:
            yield list(block)


def read_sentence(block: Lines, needs_one_root: bool = False) -> Sentence:
    sentence = Sentence()
    for number, line in block:
        if _is_comment(line):
            sentence.comments.update([_comment(line)])
            continue
        fields = _fields(line)
        if len(fields) != _FIELDS:
            raise InputError(f"line {number} has {len(fields)} fields, not {_FIELDS}")
        index, word, _, tag, _, _, head, relation, _, _ = fields
        if re.fullmatch(r"\d+[-.]\d+", index):  # a range of words, or an empty node
            continue
        if index != str(len(sentence.words) + 1):
            raise InputError(f"line {number} should be word {len(sentence.words) + 1}")
        if not word or not re.fullmatch(r"[0-9]{1,9}|_", head):
            raise InputError(f"line {number} needs a word, and a number as its head")
        sentence.words.append(word)
        sentence.tags.append(tag)
        sentence.relations.append(relation)
        if head != "_":
            sentence.heads.append(int(head))
    if 0 < len(sentence.heads) < len(sentence.words):
        raise InputError("only some of the sentence's words have heads")
    if needs_one_root and sentence.words and sentence.heads.count(0) != 1:
        raise InputError("the sentence needs one root")
    if 0 in sentence.heads:  # CoNLL-X allows several roots, and the later ones join the first
        root = sentence.heads.index(0) + 1
        sentence.heads[root:] = [head or root for head in sentence.heads[root:]]
    return sentence


def read_pasted(text: str) -> Sentence | None:
    """Read one sentence, with the place of each word. Return None if it is not CoNLL-U."""
    lines = [line for line in re.finditer(r"[^\r\n]+", text) if line[0].strip()]
    word_lines = [line for line in lines if re.match(r"\s*\d+\s", line[0])]
    is_lone_line = len(lines) == 1 and "\t" not in text  # a sentence may start with a number
    if is_lone_line or not any(_is_word_line(line[0]) for line in word_lines):
        return None
    if sum(line[0].split()[0] == "1" for line in word_lines) > 1:
        raise InputError("this is more than one sentence; paste one at a time")
    sentence = read_sentence([(number, line[0]) for number, line in enumerate(lines, 1)])
    sentence.spans = [line.span() for line in word_lines]
    return sentence


def _label(sentence: Sentence, comment: str | None) -> str:
    if comment is None and sentence.heads:
        return sentence.tags[sentence.heads.index(0)]
    comment = comment or "label"
    if not sentence.comments.get(comment):
        raise InputError(f"the sentence has no comment '# {comment} = ...' to give its label")
    return sentence.comments[comment]


def _label_comment(file: DataFile, options: ReadOptions) -> str | None:
    """Find the name of the comment that holds the labels, if one does."""
    keys = {_comment(line)[0] for line in file.lines if _is_comment(line)}
    asked = options.label_column
    if asked is not None and asked not in keys:
        raise InputError(
            f"{file.path} has no comment '# {asked} = ...' for {option('label_column')}"
        )
    for key in (asked, options.convention.label_column, "label"):
        if key in keys:
            return key
    return None


def read_conllu(
    file: DataFile, options: ReadOptions, tokens_of: Callable[[Sentence], tuple[str, ...]]
) -> Reading:
    comment = None if options.ignores_labels else _label_comment(file, options)
    source = "the root word's part of speech" if comment is None else f"comment {quoted(comment)}"
    reading = Reading(file, "CoNLL-U dependency trees", f"label from {source}")
    reading.convention = Convention("plain", comment)
    for block in itertools.islice(_blocks(file), options.max_rows):
        cancellation.check()
        line, _ = block[0]
        try:
            sentence = read_sentence(block, options.follows_old_rules)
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
        reading.add_note(
            f"no sentence has a comment '# label = ...', so each is labelled with {source}. "
            f"{option('label_column')} names another comment"
        )
    return reading
