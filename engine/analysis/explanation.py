"""Why a model gave its answer: all that the Why tab and `treelens explain` show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.analysis import changes
from engine.analysis.ablation import HeadEffect, head_effects
from engine.analysis.changes import Change
from engine.analysis.patching import Flow, trace_flow
from engine.analysis.reruns import Reruns, check_explainable
from engine.analysis.rewrites import Diagnosis, Rewrite, diagnose
from engine.errors import InputError
from engine.inference.trace import Trace
from engine.models.encoder import Offer
from engine.runs.measures import number_text


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """From `engine.explain`."""

    trace: Trace
    diagnosis: Diagnosis
    heads: list[HeadEffect]  # the largest effect first; empty without attention
    target: str  # whose probability the heads change: the truth, or else the model's answer

    @property
    def is_mistake(self) -> bool:
        return self.trace.verdict.truth not in (None, self.trace.verdict.prediction)

    @property
    def target_text(self) -> str:
        model = self.trace.model
        kind = "the grade " if model.config.is_numeric else ""
        return f"{kind}“{model.task.notation.describe(self.target)}”"

    @property
    def answer(self) -> str:
        """What the model says, and how the truth differs."""
        model = self.trace.model
        question = self.trace.question
        verdict = self.trace.verdict
        assert verdict.prediction is not None
        describe = model.task.notation.describe
        answer = f"“{describe(verdict.prediction)}” ({verdict.confidence:.0%})"
        if verdict.value is not None:
            value = number_text(verdict.value)
            return f"{model.name} says {value}; its likeliest grade is {answer}."
        if verdict.truth in (None, verdict.prediction):
            return f"{model.name} says {answer}."
        mistake = f"{model.name} says {answer}, but the truth is “{describe(verdict.truth)}”."
        meaning = model.task.meaning
        if meaning is None:
            return mistake
        refutation = meaning.refutation(question.trees, verdict.prediction, dict(question.names))
        return f"{mistake} {refutation}".strip()

    @property
    def sentence(self) -> str:
        """The rewrite that mends the mistake, or why there is none."""
        return self.diagnosis.sentence

    def __repr__(self) -> str:
        return f"<Explanation of {self.trace.subject}: {self.sentence}>"

    def summary(self) -> dict[str, Any]:
        """What `treelens explain --json` prints."""
        rewrite = None
        if found := self.diagnosis.rewrite:
            texts = found.question.texts
            left = texts[0]
            right = texts[1] if len(texts) == 2 else None
            rewrite = {"was": found.was, "becomes": found.becomes, "left": left, "right": right}
        return {
            "truth": self.trace.verdict.truth,
            "prediction": self.trace.verdict.prediction,
            "rewrite": rewrite,
            "heads": [{"layer": h.layer, "head": h.head, "effect": h.effect} for h in self.heads],
        }


def explain(trace: Trace) -> Explanation:
    """The smallest rewrite that mends a mistake, and each head's effect on the answer.

    trace = engine.load("transformer").trace("not not (a or b)", "a or b")
    engine.explain(trace).sentence
    """
    if not isinstance(trace, Trace):
        raise InputError(f"this takes a trace, from model.trace(…), not {type(trace).__name__}")
    check_explainable(trace)
    reruns = Reruns(trace)
    return Explanation(
        trace, diagnose(trace), head_effects(reruns), trace.model.labels[reruns.target]
    )


def flows(
    traces: Sequence[Trace],
    word: tuple[int, int] | None = None,
    becomes: str | None = None,
    culprit: Rewrite | None = None,
) -> list[Flow]:
    """The same change in each of these traces of one input; empty if none can be followed.

    `word` is a (side, word). If it or what it `becomes` is not given, the change with the clearest
    effect is chosen: if possible within the `culprit`, the part whose rewrite mends the mistake.
    """
    first = traces[0]
    if not all(Offer.PATCHING in trace.model.offers for trace in traces):
        return []
    if word:
        changes.check_word(first.question, *word)
    if word and becomes is not None:
        letters = {name: letter for letter, name in first.question.names}
        change = Change(*word, letters.get(becomes, becomes))
        for trace in traces:
            changes.check_change(trace, change)
        candidates = {change: changes.changed(first.model, first.question, change)}
    else:
        candidates = changes.candidates(first, word)
    reruns = [Reruns(trace) for trace in traces]
    outcomes = [changes.outcomes(each, candidates) for each in reruns]
    chosen = changes.clearest_change(outcomes, first.question, culprit)
    if chosen is None and word:
        raise InputError("that word has no substitute which keeps the model's tree as it is")
    if chosen is None:
        return []
    return [trace_flow(each, found[chosen]) for each, found in zip(reruns, outcomes, strict=True)]
