"""English text as the words of a treebank: "isn't" is "is" and "n't", and a stop stands alone."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from engine.trees.escapes import BRACKET_WORDS
from engine.trees.tree import CLOSE, OPEN, Span

# Chinese characters and Japanese kana, which are written without spaces between words.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_CLITIC = r"(?:n't|'(?:s|re|ve|ll|d|m))\b"
_WORD = re.compile(
    rf"""
    -[LR]RB- | \[MASK\] | <mask> | `` | '' | \.{{2,}} | -{{2,}} | [!?]{{2,}}
    | \b(?:mrs?|ms|dr|st|jr|sr|vs|prof|etc)\.(?!\s*$)  # at the very end, the stop is the sentence's
    | \b(?:[a-z]\.){{2,}} | \b(?-i:[A-HJ-Z])\.(?=\s+\w)  # U.S., and an initial
    | {_CLITIC} | \bcan(?=not\b) | \b(?:gon|wan)(?=na\b) | (?<!\w)'(?:\d\ds?|em|til)\b
    | (?:  # a word up to its clitic, with any signs inside it: well-made, 3.5
        (?!{_CLITIC}) (?: \w | (?<=\w)[-'/&](?=\w) | (?<=\d)[.,:](?=\d) )
      )+
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
# One character for one, so that every word keeps its place in the text.
_PLAIN = str.maketrans("’‘ʼ\u2010\u2011\u200b\ufeff\0", "'''--   ")
_SPELLINGS = {"“": "``", "”": "''", "…": "...", "—": "--", "–": "--", **BRACKET_WORDS}


def tokenise(text: str) -> Iterator[tuple[str, Span]]:
    """Give each word, spelt as in the Penn Treebank, with its place in the text."""
    plain = text.translate(_PLAIN)
    for match in _WORD.finditer(plain if plain.isascii() else "".join(map(_as_letter, plain))):
        word = plain[match.start() : match.end()]
        word = _SPELLINGS.get(word, word)
        opens = match.start() == 0 or text[match.start() - 1] in " \t\n([{"  # if it is a quote
        if word == '"':
            word = "``" if opens else "''"
        elif word == "'" and opens:
            word = "`"
        yield word, match.span()


def tokenise_any_script(text: str) -> Iterator[tuple[str, Span]]:
    """Cut as `tokenise` does, but make a word of each character that is `UNSPACED`."""
    for word, (start, stop) in tokenise(text):
        if not re.search(f"[{UNSPACED}]", word):
            yield word, (start, stop)
            continue
        for part in re.finditer(f"[{UNSPACED}]|[^{UNSPACED}]+", word):
            yield part[0], (start + part.start(), start + part.end())


def _as_letter(sign: str) -> str:
    """Accents, Indic vowel signs and Persian's non-joiner are parts of words, but not to `\\w`."""
    is_mark = unicodedata.category(sign).startswith("M") and sign != "\ufe0f"  # that makes emoji
    return "x" if is_mark or sign == "\u200c" else sign


def words_only(tokens: Sequence[str]) -> list[str]:
    """Leave out the brackets of a bracketed tree."""
    return [token for token in tokens if token not in (OPEN, CLOSE)]
