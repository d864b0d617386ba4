"""Where a minimal pair is decided, and a change of one word that bears on it.

The margin is a sum over the whole sentence, but most of it is usually won at one piece, as at "are"
against "is". That is the *choice*.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.analysis.reruns import MAX_PIECES
from engine.errors import InputError, quoted
from engine.inference.language import NATS_IN_A_BIT, Cut, LanguageModel
from engine.inference.surprisal import word_spans
from engine.models.batch import FIRST_WORD_ID
from engine.pretrained.prefix_tree import shared_length
from engine.trees.tree import Span

_WORDS_TRIED = 30  # the nearest to the choice
_WORDS_WITH_ALTERNATIVES = 10  # the nearest of those
_ALTERNATIVES = 4  # for each
_OTHER_NUMBER = dict(
    pair
    for one, many in (
        each.split("/")
        for each in "man/men woman/women child/children person/people this/these that/those "
        "he/they she/they it/they".split()
    )
    for pair in ((one, many), (many, one))
)


class Choice(NamedTuple):
    """A piece of sentence A, and the piece of B that it is held against, if there is one."""

    piece: int  # its position in A
    good: int  # its class
    bad: int | None

    def bits(self, logits: np.ndarray) -> np.ndarray:
        """Return log2 of the odds of `good` against `bad`, or else of its probability."""
        logits = logits.astype(float)
        against = np.logaddexp.reduce(logits, -1) if self.bad is None else logits[..., self.bad]
        return (logits[..., self.good] - against) / NATS_IN_A_BIT


class Change(NamedTuple):
    """A part of sentence A, what it becomes, and the whole sentence after that."""

    span: Span
    becomes: str
    cut: Cut
    piece: int  # where the choice's piece then is


class _LaterChoice(NamedTuple):
    """A choice at a piece that two sentences share, after those in which they differ."""

    choice: Choice
    change: Change  # from A to the other sentence
    lead: float  # how much more it adds to the margin than the differing pieces do


def check_length(language: LanguageModel, cut: Cut, piece: int) -> None:
    """Refuse a choice whose context is too long to be run again for every state."""
    length, limit = len(language.context(cut, piece)[0]), min(MAX_PIECES, language.limit)
    if length > limit:
        raise InputError(
            f"a choice is explained from at most {limit} {language.unit}, and this one is made "
            f"from {length:,}"
        )


def _other_number(word: str) -> list[str]:
    """Guess an English noun's singular, or its plural."""
    if other := _OTHER_NUMBER.get(word.lower()):
        return [other.capitalize() if word[0].isupper() else other]
    if len(word) < 3 or word.lower() == "the":
        return []
    if word.endswith("ies"):
        return [word[:-3] + "y"]
    if re.search("(ss|x|ch|sh)es$", word):
        return [word[:-2]]
    if re.search("(ss|x|ch|sh)$", word):
        return [word + "es"]
    return [word[:-1] if word.endswith("s") else re.sub("(?<=[^aeiou])y$", "ie", word) + "s"]


def _without_punctuation(text: str, span: Span) -> Span:
    core = re.search(r"\w(.*\w)?", text[slice(*span)])
    return (span[0] + core.start(), span[0] + core.end()) if core else span


def _differing_words(text: str, other: str) -> tuple[Span, str]:
    """Find the stretch of whole words in which two texts differ, and what `other` has there."""
    words = [re.findall(r"\S+\s*", each + " ") for each in (text, other)]
    before = shared_length(*words)
    after = shared_length(*(each[before:][::-1] for each in words))
    was, becomes = ("".join(each[before : len(each) - after]).strip() for each in words)
    start = len("".join(words[0][:before]))
    return (start, start + len(was)), becomes


@dataclass(frozen=True)
class ScoredPair:
    """Sentences A and B, with the surprisal of each of their pieces."""

    language: LanguageModel
    cuts: list[Cut]
    nats: list[np.ndarray]

    @property
    def word_spans(self) -> list[Span]:
        """Find A's words, without the punctuation at their ends."""
        return [_without_punctuation(self.cuts[0].text, span) for span in word_spans(self.cuts[0])]

    @property
    def _fork(self) -> Choice | None:
        """Find the first pieces in which the sentences differ, if the model predicts them."""
        a, b = self.cuts
        at = shared_length(a.ids, b.ids)
        if at == 0 or at >= min(len(a.ids), len(b.ids)) or a.is_special[at] or b.is_special[at]:
            return None
        if min(a.ids[at], b.ids[at]) < FIRST_WORD_ID:  # an unknown character has no logit
            return None
        return Choice(at, a.ids[at] - FIRST_WORD_ID, b.ids[at] - FIRST_WORD_ID)

    def _is_context(self, span: Span) -> bool:
        """Say whether the model reads this word when it chooses at the fork."""
        if self._fork is None:
            return False
        start, stop = self.cuts[0].spans[self._fork.piece]
        return span[1] <= start or (span[0] >= stop and not self.language.is_causal)

    def _replaced(self, span: Span, becomes: str, piece: int) -> Change:
        """Put other text in the place of a span of A, and follow a piece to its new position."""
        a = self.cuts[0]
        cut = self.language.cut(a.text[: span[0]] + becomes + a.text[span[1] :])
        is_before = span[0] < a.spans[piece][0]
        return Change(span, becomes, cut, piece + is_before * (len(cut.ids) - len(a.ids)))

    def _later_choice(self, other: Cut, nats: np.ndarray) -> _LaterChoice | None:
        """Find the piece after their differences that adds most to A's margin over `other`."""
        a, own = self.cuts[0], self.nats[0]
        first = shared_length(a.ids, other.ids)
        count = shared_length(a.ids[first:][::-1], other.ids[first:][::-1])
        shift = len(other.ids) - len(a.ids)
        later = range(max(1, 1 - shift, len(a.ids) - count), len(a.ids))
        known = [at for at in later if not a.is_special[at] and a.ids[at] >= FIRST_WORD_ID]
        gaps = {at: nats[at + shift] - own[at] for at in known}
        if not gaps:
            return None
        margin = nats.sum() - own.sum()
        sign = 1 if margin >= 0 else -1
        piece = max(gaps, key=lambda at: sign * gaps[at])
        lead = sign * (gaps[piece] - (margin - sum(gaps.values())))
        change = Change(*_differing_words(a.text, other.text), other, piece + shift)
        return _LaterChoice(Choice(piece, a.ids[piece] - FIRST_WORD_ID, None), change, lead)

    def _in_other_number(self, spans: list[Span]) -> list[tuple[Span, str]]:
        """List the singular or plural of each of these words."""
        text = self.cuts[0].text
        return [(span, word) for span in spans for word in _other_number(text[slice(*span)])]

    def _alternatives(self, spans: list[Span]) -> list[tuple[Span, str]]:
        """List the words that the model itself finds likeliest in the place of each of these."""
        a, model = self.cuts[0], self.language.model
        last_piece = {stop: at for at, (_, stop) in enumerate(a.spans) if at}
        found = []
        for span in spans[:_WORDS_WITH_ALTERNATIVES]:
            if span[1] not in last_piece:
                continue
            piece = last_piece[span[1]]
            (row,) = self.language.predict([(a, piece)])
            likeliest = [model.labels[each].strip() for each in np.argsort(-row)[:20].tolist()]
            kept = a.text[span[0] : a.spans[piece][0]]  # of a word of several pieces
            words = [kept + each for each in likeliest if each.isalpha()]
            found += [(span, word) for word in words[:_ALTERNATIVES]]
        return found

    def _clearest_change(self, choice: Choice, spans: list[Span]) -> Change | None:
        """Find the change that works most against the choice. One of number wins if it turns it."""
        a = self.cuts[0]
        spans = sorted(spans, key=lambda span: abs(span[0] - a.spans[choice.piece][0]))
        spans = spans[:_WORDS_TRIED]
        check_length(self.language, a, choice.piece)
        sign = np.sign(choice.bits(self.language.predict([(a, choice.piece)])))
        best, least = None, np.inf
        for candidates in (self._in_other_number, self._alternatives):
            changes = [self._replaced(*each, choice.piece) for each in candidates(spans)]
            changes = [change for change in changes if self._keeps_choice(change, choice)]
            alike = [change for change in changes if len(change.cut.ids) == len(a.ids)]
            if changes := alike or changes:
                after = self.language.predict([(change.cut, change.piece) for change in changes])
                kept = sign * choice.bits(after)
                if kept.min() < least:
                    best, least = changes[int(kept.argmin())], kept.min()
            if least < 0:
                break
        return best

    def _keeps_choice(self, change: Change, choice: Choice) -> bool:
        """Say whether it makes another sentence, which the model can read and has the choice."""
        ids = change.cut.ids
        fits = len(self.language.context(change.cut, change.piece)[0]) <= self.language.limit
        is_there = 0 < change.piece < len(ids) and ids[change.piece] == choice.good + FIRST_WORD_ID
        unknown = self.language.unknown_id
        is_known = ids.count(unknown) <= self.cuts[0].ids.count(unknown)
        return is_there and fits and is_known and ids != self.cuts[0].ids

    def changeable_words(self) -> list[int]:
        """List the words of A that the model reads as it chooses between the sentences."""
        return [number for number, span in enumerate(self.word_spans) if self._is_context(span)]

    def find(self, word: int | None, becomes: str | None) -> tuple[Choice, Change | None]:
        """Find the choice, and a change to follow. Whatever is not given is chosen.

        Where the sentences differ before the piece that decides, as in "The key(s) … are", B
        itself is the change.
        """
        fork = self._fork
        span = None if word is None else self.word_spans[word]
        if span and not self._is_context(span):
            return self._after_change(span, becomes)
        later = None if span else self._later_choice(self.cuts[1], self.nats[1])
        if later and (fork is None or later.lead > 0):
            return later.choice, later.change
        if fork is None:
            raise InputError("the sentences have no pieces that the model can choose between")
        if span is None or becomes is None:
            spans = [span] if span else [self.word_spans[n] for n in self.changeable_words()]
            return fork, self._clearest_change(fork, spans)
        change = self._replaced(span, becomes, fork.piece)
        if not self._keeps_choice(change, fork):
            was = quoted(self.cuts[0].text[slice(*span)])
            raise InputError(
                f"{was} cannot be changed to {quoted(becomes)}: "
                f"to {self.language.model.name} that is the same word, or an unknown one"
            )
        return fork, change

    def _after_change(self, span: Span, becomes: str | None) -> tuple[Choice, Change]:
        """Follow a word that is not read at the fork to the later piece that it affects most."""
        a = self.cuts[0]
        later = None
        if becomes is not None:
            other = self._replaced(span, becomes, 0).cut
            (nats,) = self.language.surprisals([other])
            later = self._later_choice(other, nats)
        if later is None:
            word = quoted(a.text[slice(*span)])
            raise InputError(f"to change {word} moves no choice; change a word before it")
        return later.choice, later.change
