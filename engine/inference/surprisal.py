"""How surprising each word of a text is to a language model."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.cancellation import Progress
from engine.data.sentences import UNSPACED
from engine.errors import InputError, quoted
from engine.inference.language import NATS_IN_A_BIT, Cut, LanguageModel
from engine.tasks.base import MAX_CHARACTERS
from engine.trees.tree import Span

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_UNSEEN = re.compile(r"  |[^\S \n]|[\x00-\x08\x0e-\x1f\xad\u200b\ufeff]")  # easy to overlook
_SENTENCES_AT_ONCE = 2000  # more would share more beginnings, and take more memory


@dataclass(frozen=True, repr=False)
class Score:
    """One text's surprisal, from `Model.score`. A word's is the sum over its pieces."""

    text: str  # without any space at its ends
    words: list[str]  # as cut at spaces; Chinese and Japanese are cut between characters
    surprisal: list[float]  # of each word, in bits
    spans: list[Span]  # of each word in `text`
    unknown: list[int]  # the words with a piece that the model does not know, by number
    method: str
    notes: tuple[str, ...]

    @property
    def total(self) -> float:
        """Return the sum of `surprisal`, which is -log2 of the text's probability."""
        return sum(self.surprisal)

    def summary(self) -> dict[str, Any]:
        """Return what `treelens score --json` prints for one sentence."""
        names = "text", "words", "surprisal", "total", "unknown", "notes"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"<Score of {quoted(self.text, 60)}: {self.total:.2f} bits, {self.method}>"


def checked_text(text: str) -> str:
    """Return the text without space at its ends, which would be scored as a piece of its own."""
    if not text.strip():
        raise InputError("the sentence is empty")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the limit for a text is {MAX_CHARACTERS:,} characters")
    return text.strip()


def word_spans(cut: Cut) -> list[Span]:
    """Find the words. Two with no space between them are one, if a piece lies across both."""
    inside_a_piece = {at for start, stop in cut.spans for at in range(start + 1, stop)}
    spans: list[Span] = []
    for word in _WORD.finditer(cut.text):
        start, stop = word.span()
        if spans and spans[-1][1] == start and start in inside_a_piece:
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans


def score_of(language: LanguageModel, cut: Cut, nats: np.ndarray) -> Score:
    """Add the pieces' surprisals up by word. A space goes with the word after it."""
    if not np.isfinite(nats).all():
        raise InputError(f"{language.model.name} gives {quoted(cut.text)} no finite surprisal")
    spans = word_spans(cut)
    stops = [stop for _, stop in spans[:-1]]
    word_of = np.searchsorted(stops, [start for start, _ in cut.spans], side="right")  # (pieces,)
    bits = np.bincount(word_of, nats / NATS_IN_A_BIT, len(spans))
    words = [cut.text[start:stop] for start, stop in spans]
    unknown = sorted(
        {int(word_of[at]) for at, id_ in enumerate(cut.ids) if id_ == language.unknown_id}
    )
    notes = language.notes(cut)
    if _UNSEEN.search(cut.text) or not unicodedata.is_normalized("NFC", cut.text):
        notes.append(
            "A double or unusual space, an invisible character, or an accent apart from its letter "
            "is scored as it stands."
        )
    if unknown:
        notes.append(
            f"{language.model.name} does not know some {language.unit}, so the surprisal of a "
            "word that has one says little."
        )
    return Score(cut.text, words, bits.tolist(), spans, unknown, language.description, tuple(notes))


def each_score(
    language: LanguageModel, texts: Sequence[str], progress: Progress | None = None
) -> Iterator[Score]:
    """Score the texts in order. They have passed `checked_text`."""
    done = 0.0

    def advance(sentences: float) -> None:
        nonlocal done
        done += sentences
        if progress:
            progress(round(done), len(texts))

    if len(texts) > _SENTENCES_AT_ONCE:  # refuse a bad text now, and not after an hour
        for text in texts:
            language.cut(text)
    for first in range(0, len(texts), _SENTENCES_AT_ONCE):
        cuts = [language.cut(text) for text in texts[first : first + _SENTENCES_AT_ONCE]]
        for cut, nats in zip(cuts, language.surprisals(cuts, advance), strict=True):
            yield score_of(language, cut, nats)


def check_pair(first: str, second: str) -> tuple[str, str]:
    """Return the two sentences of a minimal pair, as they are scored."""
    pair = checked_text(first), checked_text(second)
    if pair[0] == pair[1]:
        raise InputError("the two sentences are the same, so neither can be preferred")
    return pair
