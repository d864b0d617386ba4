"""How a treebank spells the signs that would break its brackets, such as -LRB- for "("."""

import re

from engine.trees.tree import CLOSE, OPEN

BRACKET_WORDS = {OPEN: "-LRB-", CLOSE: "-RRB-"}
_TYPED = {"-lrb-": OPEN, "-rrb-": CLOSE, "``": '"', "''": '"', "\\/": "/", "\\*": "*"}
_ESCAPE = re.compile("|".join(map(re.escape, _TYPED)), re.IGNORECASE)
_OTHER_BRACKETS = {"-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}


def as_typed(word: str) -> str:
    """Undo a treebank's own spellings of brackets, quotes and slashes."""
    return _ESCAPE.sub(lambda match: _TYPED[match[0].lower()], word)


def as_shown(word: str) -> str:
    """Spell a word for a picture. Models that were trained on -LSB- must still be given that."""
    return _OTHER_BRACKETS.get(word.lower()) or as_typed(word)
