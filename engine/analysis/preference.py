"""Why a language model prefers one sentence of a minimal pair.

The one number that patching, the heads and the logit lens explain is the `Choice`, in bits.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.choices import Change, Choice, ScoredPair, check_length
from engine.errors import InputError, option, quoted
from engine.inference.language import Cut, LanguageModel, Method, Rerun
from engine.inference.overrides import Override
from engine.inference.surprisal import Score, check_pair, score_of
from engine.inference.trace import Trace
from engine.inference.verdict import preference_verdict
from engine.models.encoder import Capability
from engine.models.sites import Site, Sites
from engine.pretrained.prefix_tree import shared_length
from engine.trees.forest import Ints

_LEAST_SHIFT = 1e-3  # in bits; shares of less would be rounding


class Run(NamedTuple):
    """The pass in which the model makes a choice."""

    ids: Ints
    at: int  # the position that makes it
    states: np.ndarray  # (layers, positions, width)
    heads: np.ndarray  # (layers, heads, positions, head width)
    bits: float
    rerun: Rerun


@dataclass(frozen=True, eq=False)
class Patching:
    """How far each state, taken alone from the changed sentence, moves the choice."""

    was: str
    becomes: str
    changed: range  # the positions of the changed word
    bits: float  # of the choice, after the whole change
    effect: np.ndarray  # (layers, positions), as shares of the whole change's effect
    donor: Run
    counterparts: Ints  # (positions,): each one's position in the donor


class Head(NamedTuple):
    layer: int
    head: int
    effect: float


def run_for(language: LanguageModel, cut: Cut, piece: int, choice: Choice) -> Run:
    """Run the pass that predicts a piece, and keep its states and its heads' results."""
    check_length(language, cut, piece)
    ids, at = language.context(cut, piece)
    sites = Sites(language.hooks, record=[Site.STATES, Site.HEADS])
    logits, rerun = language.run(ids, at, sites)
    states = np.concatenate([np.asarray(layer) for layer in sites.recorded[Site.STATES]])
    heads = np.concatenate([np.asarray(layer) for layer in sites.recorded[Site.HEADS]])
    return Run(ids, at, states, heads, float(choice.bits(logits)), rerun)


def patch_states(
    language: LanguageModel, choice: Choice, run: Run, change: Change, text: str
) -> Patching:
    """Copy each state in turn from the changed sentence's run into the first."""
    donor = run_for(language, change.cut, change.piece, choice)
    was = text[slice(*change.span)]
    if abs(donor.bits - run.bits) < _LEAST_SHIFT:
        raise InputError(f"{quoted(change.becomes)} for {quoted(was)} does not move the choice")
    first = shared_length(run.ids.tolist(), donor.ids.tolist())
    after = shared_length(run.ids[first:][::-1].tolist(), donor.ids[first:][::-1].tolist())
    # From the change on, positions are matched from the end, since the two may differ in length.
    own = np.arange(len(run.ids))
    from_end = np.maximum(first, own + len(donor.ids) - len(run.ids))
    counterparts = np.minimum(np.where(own < first, own, from_end), len(donor.ids) - 1)
    values = donor.states[:, counterparts]
    differs = (values != run.states).any(-1)  # (layers, positions)
    if language.is_causal:
        differs[:, :first] = False  # but for rounding, nothing before the change differs
    cells = np.argwhere(differs).tolist()
    effect = np.zeros(differs.shape)
    if cells:
        overrides = [Override(layer, at, values[layer, at : at + 1]) for layer, at in cells]
        moved = choice.bits(run.rerun(overrides)) - run.bits
        effect[differs] = moved / (donor.bits - run.bits)
    changed = range(first, len(run.ids) - after)
    return Patching(was, change.becomes, changed, donor.bits, effect, donor, counterparts)


@dataclass(eq=False, repr=False)
class PairExplanation:
    """What `engine.explain` returns for a minimal pair. Without a choice, `notes` say why."""

    trace: Trace
    pair: ScoredPair
    scores: list[Score]
    notes: list[str]
    choice: Choice | None = None
    run: Run | None = None
    change: Change | None = None
    patching: Patching | None = None
    _heads: dict[bool, list[Head]] = field(default_factory=dict)

    @property
    def language(self) -> LanguageModel:
        return self.pair.language

    @property
    def cuts(self) -> list[Cut]:
        return self.pair.cuts

    @property
    def margin(self) -> float:
        """Return log2 P(A) - log2 P(B)."""
        return self.scores[1].total - self.scores[0].total

    @property
    def answer(self) -> str:
        name = self.trace.model.name
        if self.margin == 0:
            return f"{name} finds A and B equally likely."
        return f"{name} prefers {'A' if self.margin > 0 else 'B'}, by {abs(self.margin):.2f} bits."

    @property
    def tokens(self) -> list[str]:
        """Write the pieces that the model reads to make the choice."""
        assert self.run
        ids = self.run.ids.tolist()
        return self.language.symbols(self.cuts[0]._replace(ids=ids))[: len(ids)]

    @property
    def rivals(self) -> list[str]:
        """Write the choice's piece of A, and that of B if it has one."""
        assert self.choice
        cuts = self.cuts[: 1 if self.choice.bad is None else 2]
        symbols = [self.language.symbols(cut)[self.choice.piece] for cut in cuts]
        return [symbol.removeprefix("␣") or symbol for symbol in symbols]

    def in_words(self, bits: float) -> str:
        """Say what a value of the choice means."""
        if len(self.rivals) == 1:
            return f"“{self.rivals[0]}” has a surprisal of {-bits:.1f} bits"
        winner, loser = self.rivals if bits >= 0 else self.rivals[::-1]
        return f"“{winner}” leads “{loser}” by {abs(bits):.1f} bits"

    @property
    def sentence(self) -> str:
        """Put the choice in words, and what the change does to it."""
        if self.choice is None or self.run is None:
            return ""
        a = self.cuts[0]
        before = a.text[: a.spans[self.choice.piece][0]].split()
        place = f"After “{before[-1]}”" if before else "At the start"
        sentence = f"{place}, {self.in_words(self.run.bits)}."
        if found := self.patching:
            change = f"“{found.becomes}” for “{found.was}”"
            if not (found.was and found.becomes):
                change = f"“{found.was or found.becomes}” {'left out' if found.was else 'put in'}"
            sentence += f" With {change}, {self.in_words(found.bits)}."
        return sentence

    def heads(self, patched: bool = False) -> list[Head]:
        """Rank the heads by their effect on the choice, the largest first, whichever its sign.

        That is the bits gained with the head off. If `patched`, the head has its result from the
        changed sentence, and its effect is a share of the whole change's.
        """
        if patched not in self._heads:
            self._heads[patched] = self._rank_heads(patched)
        return self._heads[patched]

    def _rank_heads(self, patched: bool) -> list[Head]:
        choice, run, patching = self.choice, self.run, self.patching
        if choice is None or run is None or (patched and patching is None):
            return []
        values, start, whole = np.zeros_like(run.heads), 0, 1.0
        if patched and patching:
            values = patching.donor.heads[:, :, patching.counterparts]
            start = min(patching.changed.start, run.at) if self.language.is_causal else 0
            whole = patching.bits - run.bits
        places = [(layer, head) for layer, head in np.ndindex(run.heads.shape[:2])]
        overrides = [Override(n, start, values[n, head, start:], head) for n, head in places]
        effects = (choice.bits(run.rerun(overrides)) - run.bits) / whole
        found = [
            Head(*place, effect) for place, effect in zip(places, effects.tolist(), strict=True)
        ]
        return sorted(found, key=lambda each: -abs(each.effect))

    def lens(self) -> list[tuple[str, float]]:
        """Give each layer's likeliest piece where the choice is made, and the choice's bits."""
        if self.choice is None or self.run is None:
            return []
        states = self.run.states[:, self.run.at, None]
        logits = np.concatenate(list(self.language.lens(states)))
        pieces = [self.trace.model.labels[best] for best in logits.argmax(-1).tolist()]
        return list(zip(pieces, self.choice.bits(logits).tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Return what `treelens explain --json` prints."""
        patching = None
        if found := self.patching:
            patching = {"tokens": self.tokens, "effect": found.effect.tolist()}
            patching |= {"was": found.was, "becomes": found.becomes, "bits": found.bits}
        shares = {(layer, head): share for layer, head, share in self.heads(patched=True)}
        return {
            "truth": None,
            "prediction": preference_verdict(*self.scores).prediction,
            "rewrite": None,
            "margin": self.margin,
            "method": self.scores[0].method,
            "sentences": [score.summary() for score in self.scores],
            "choice": self.run and {"pieces": self.rivals, "bits": self.run.bits},
            "patching": patching,
            "heads": [h._asdict() | {"patched": shares.get(h[:2])} for h in self.heads()],
            "lens": [{"piece": piece, "bits": bits} for piece, bits in self.lens()],
        }

    def __repr__(self) -> str:
        return f"<Explanation of {self.trace.subject}: {self.answer}>"


def _follow(found: PairExplanation, word: int | None, becomes: str | None) -> None:
    """Fill in the choice and then the patching map, as far as they can be had."""
    language, a = found.language, found.cuts[0]
    choice, change = found.pair.find(word, becomes)
    found.run = run_for(language, a, choice.piece, choice)
    found.choice, found.change = choice, change
    if change is None:
        raise InputError("no word was found whose change could move the choice")
    found.patching = patch_states(language, choice, found.run, change, a.text)
    if len(found.patching.donor.ids) != len(found.run.ids):
        found.notes.append(
            f"The change alters the number of {language.unit}, so positions are matched from the "
            "end, and the input's shares need not add up to 100%."
        )


def _find_word(found: PairExplanation, word: str | int) -> int:
    """Return the number of a word of A, which is given as text or by that number."""
    score = found.scores[0]
    spans = found.pair.word_spans
    numbers = [
        number
        for number, span in enumerate(spans)
        if word in (number, score.words[number], score.text[slice(*span)])
    ]
    if not numbers:
        raise InputError(
            f"{option('change')} names {word!r:.60}, which is no word of the first sentence"
        )
    if len(numbers) > 1:
        found.notes.append(f"“{word}” comes {len(numbers)} times, and the first is changed.")
    return numbers[0]


def explain_pair(
    trace: Trace,
    word: str | int | None = None,
    becomes: str | None = None,
    method: Method = Method(),
) -> PairExplanation:
    """Explain a trace's minimal pair. `word` is a word of A, or its number, to be changed."""
    if becomes is not None and not (becomes := becomes.strip()):
        raise InputError("a word cannot be changed to nothing")
    language = trace.model.language_model(method, trace.edits)
    cuts = [language.cut(text) for text in check_pair(*trace.question.minimal_pair)]
    nats = language.surprisals(cuts)
    scores = [score_of(language, *each) for each in zip(cuts, nats, strict=True)]
    notes = list(dict.fromkeys([*trace.model.all_notes, *scores[0].notes, *scores[1].notes]))
    found = PairExplanation(trace, ScoredPair(language, cuts, nats), scores, notes)
    try:
        if Capability.PATCHING not in trace.model.offers:
            raise InputError(f"the states of {trace.model.name} cannot be patched")
        _follow(found, None if word is None else _find_word(found, word), becomes)
    except InputError as error:
        if word is not None:
            raise
        found.notes.append(f"Nothing is patched: {error}.")  # the margin stands without it
    return found
