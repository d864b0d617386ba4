"""The three ways in which people write trees, and how to tell them apart.

plain      ( ( the cat ) sat )                every token is a word
labelled   (S (NP the cat) (VP sat))          the first token in a bracket is its label
sentences  the cat (a tabby) sat              no parse; a bracket is punctuation
"""

import re
from collections.abc import Sequence
from typing import Literal

from engine.parses.brackets import (
    hide_escapes,
    is_one_bracket,
    outermost_pieces,
)

Style = Literal["plain", "labelled", "sentences"]
STYLE_NAMES: dict[Style, str] = {
    "plain": "trees in which every token is a word",
    "labelled": "trees with a label after each opening bracket",
    "sentences": "sentences with no parse, which lean right",
}

_HEAD = re.compile(r"\(([^()\s]+)")  # a token that touches its opening bracket: (NP
_TAG = re.compile(r"\d|S|[A-Z][A-Z$-]+")  # a sentiment grade, or a category such as NP or PRP$
_SIBLINGS = re.compile(r"\)\s*\(")  # ) (
_SPACED = re.compile(r"\(\s+[^(\s]")  # ( word
_WORD_AFTER_BRACKET = re.compile(r"\)\s*[^()\s]")  # ) word
_TWO_OPENINGS = re.compile(r"\(\s*\(")  # ((
_TWO_OPENINGS_INSIDE = re.compile(r"[^\s(]\s*\(\s*\(")  # word ((
_ROOT_WITH_HEAD = re.compile(r"\s*(\(\s+)?\([^()\s]+\s*\(")  # (S ( or, in a wrapper, ( (S (
_WRAPPER = re.compile(r"\s*\(\s*(ROOT|TOP|VROOT|S1)?\s*(?=\()", re.IGNORECASE)
_ANNOTATION = re.compile(r"\((ID|CODE|METADATA)\s")  # Penn's historical corpora keep these
_EMPTY_ELEMENT = re.compile(r"\(\s*-NONE-\s+[^()\s]+\s*\)")
_EMPTY_PHRASE = re.compile(r"\(\s*+[^()\s\0]*+\s*+\0[\s\0]*+\)")  # all that it held is gone
_PENN_TAGS = set("s np vp pp sbar adjp advp dt det nn nns nnp vb vbd vbz jj n v".split())
_OPERATORS = set("and or not xor if implies max min med sm sum add sub mul div plus".split())


def looks_labelled(text: str) -> bool:
    """Treebank style: a label touches each bracket, and words have brackets to themselves."""
    if any(sign.search(text) for sign in (_SPACED, _WORD_AFTER_BRACKET, _TWO_OPENINGS_INSIDE)):
        return False
    heads = _HEAD.findall(text)
    if heads and all(map(_TAG.fullmatch, heads)):  # then even (2 good) has a label
        return True
    return bool(_ROOT_WITH_HEAD.match(text) and _SIBLINGS.search(text))


def may_be_labelled(text: str) -> bool:
    """False for `( a b )`, whose spaces say that `a` is a word; true for `( S ( NP a ) ... )`."""
    return not _SPACED.search(text) or looks_labelled(re.sub(r"\(\s+", "(", text))


def guess_style(texts: list[str], row_labels: Sequence[str]) -> Style:
    """Guess one style for a column of a table. `row_labels` is its label column, if any."""
    phrases = [text for text in map(with_round_brackets, texts) if len(text.split()) > 1]
    bracketed = [text for text in phrases if "(" in text]
    if len(bracketed) < len(phrases) / 2 or not any("(" in text for text in texts + bracketed):
        return "sentences"
    trees = [text for text in bracketed if text.startswith("(") and _can_hold_labels(text)]
    if len(trees) <= len(bracketed) / 2:
        return "plain"
    if not row_labels:  # then they must come from the trees
        return "labelled"
    # (np (dt the) (nn cat)) and (and (not T) (not F)) have one shape, so only the heads can tell.
    heads = [head for tree in trees for head in _HEAD.findall(tree)]
    labels = set(row_labels)
    tags = [head for head in heads if head in labels or _is_tag(head)]
    if len(tags) <= len(heads) / 2:
        return "plain"
    words_inside = any(_WORD_AFTER_BRACKET.search(tree) for tree in trees)
    numbers_only = all(head.isdigit() for head in tags)
    return "plain" if words_inside and numbers_only else "labelled"


def _is_tag(head: str) -> bool:
    if head.lower() in _OPERATORS:
        return False
    return bool(_TAG.fullmatch(head)) or head.lower() in _PENN_TAGS


def _can_hold_labels(text: str) -> bool:
    """Not `( a b )`, `((a b) c)` or `a (b c)`, whatever the rest of the file is like."""
    text = text.strip()
    if not text.startswith("("):
        return False
    if _SPACED.search(text):
        return bool(_SIBLINGS.search(text)) and may_be_labelled(text)
    heads = _HEAD.findall(text)
    if heads and _TAG.fullmatch(heads[0]) and not _WORD_AFTER_BRACKET.search(text):
        return True
    if _TWO_OPENINGS.match(text):  # only a wrapper has no label
        return len(outermost_pieces(text[1:-1])) == 1
    return not _TWO_OPENINGS.search(text)


def is_partly_labelled(text: str) -> bool:
    """Tell whether a tree has categories on only some brackets, as `( S (NP the) cat )` has."""
    rounded = with_round_brackets(text)
    has_category = any(_is_tag(head) and head.isupper() for head in _HEAD.findall(rounded))
    return has_category and rounded.startswith("(") and not _can_hold_labels(rounded)


def with_round_brackets(text: str) -> str:
    """Make square or full-width brackets round. Beside round ones they are words, and stay."""
    if "(" in text or ")" in text:
        return hide_escapes(text)
    stripped = text.strip()
    if stripped.startswith("（"):
        return text.replace("（", "(").replace("）", ")")
    if stripped.startswith("[") and stripped.endswith("]"):
        rounded = text.replace("[", "(").replace("]", ")")
        if is_one_bracket(rounded):
            return rounded
    return text


def without_wrapper(text: str) -> str:
    """Blank out a ROOT or TOP around the tree, and any ID beside it. The rest keeps its place."""
    wrapper = _WRAPPER.match(text)
    if wrapper is None or not is_one_bracket(text):
        return text
    start = wrapper.end()
    inside = text[start : text.rindex(")")]
    children = [(start + first, start + stop) for first, stop in outermost_pieces(inside)]
    kept = [(first, stop) for first, stop in children if not _ANNOTATION.match(text, first)]
    phrases = [(first, stop) for first, stop in kept if text.count("(", first, stop) > 1]
    blanked = [" "] * len(text)
    for first, stop in kept:
        blanked[first:stop] = text[first:stop]
    if len(kept) <= 1:
        return "".join(blanked)
    if len(phrases) == 1 and phrases[0] == kept[0]:  # ( (S ...) (. .)): the stop joins the S
        _, phrase_stop = kept[0]
        blanked[phrase_stop - 1] = " "
        blanked[text.rindex(")")] = ")"
        return "".join(blanked)
    return text


def without_empty_elements(text: str) -> str:
    """Blank out the Penn Treebank's traces, such as (-NONE- *T*), and phrases of nothing else."""
    pattern = _EMPTY_ELEMENT
    while pattern.search(text):
        text = pattern.sub(lambda match: "\0" * len(match[0]), text)
        pattern = _EMPTY_PHRASE
    return text.replace("\0", " ")


def as_tree(text: str, style: Style | None) -> tuple[str, bool] | None:
    """Give the text to read a tree from and whether it has labels, or None for a sentence."""
    rounded = with_round_brackets(text)
    if style == "sentences" and not is_one_bracket(rounded):
        return None
    if style == "labelled":
        labelled = _can_hold_labels(rounded)
    elif style == "plain":
        labelled = False
    else:
        labelled = looks_labelled(rounded)
    if labelled:
        rounded = without_wrapper(rounded)
    return rounded, labelled


def typed_style(text: str, style: Style | None) -> Style | None:
    """`style`, unless the text is a linguist's [S [NP ...]], which always has labels."""
    rounded = with_round_brackets(text)
    if text.lstrip().startswith("[") and rounded != text and _is_tag(_first_head(rounded)):
        return "labelled"
    return style


def is_lone_phrase(text: str) -> bool:
    """Is it English in one pair of brackets, like `( very good )`, `(NP the cat)`, `(3 good)`?"""
    first, *others = text.strip("()").split() or [""]
    if first.isupper() and first.lower() in _PENN_TAGS:
        return bool(others)
    is_sentiment_grade = first in ("0", "1", "2", "3", "4")
    return len(others) == 1 and (is_sentiment_grade or bool(_SPACED.match(text)))


def english_style(text: str, style: Style | None) -> Style | None:
    """In English, a bracket that starts with NP or S is a phrase, whatever else is in it."""
    heads = _HEAD.findall(text)
    every_bracket_has_head = len(heads) == text.count("(")
    are_categories = all(_TAG.fullmatch(head) and not head.isdigit() for head in heads)
    if every_bracket_has_head and are_categories and is_one_bracket(text):
        return "labelled"
    return style


def _first_head(text: str) -> str:
    head = _HEAD.search(text)
    return head[1].lstrip(".") if head else ""  # LaTeX's qtree writes [.S
