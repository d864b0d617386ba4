"""Why a model gave its answer: all that the Why tab and `treelens explain` show."""

from dataclasses import dataclass
from typing import Any

from engine.analysis.ablation import HeadEffect, head_effects
from engine.analysis.preference import PairExplanation, explain_pair
from engine.analysis.reruns import Reruns, check_explainable
from engine.analysis.rewrites import Diagnosis, diagnose
from engine.errors import InputError, option
from engine.inference.language import Method
from engine.inference.trace import Trace
from engine.metrics import number_text


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What `engine.explain` returns: a diagnosis of the answer, and the heads that matter."""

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
        return model.objective.mention(model.describe(self.target))

    @property
    def answer(self) -> str:
        """Say what the model answers, and how the truth differs."""
        model = self.trace.model
        question = self.trace.question
        verdict = self.trace.verdict
        assert verdict.prediction is not None
        describe = model.describe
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
        """Return the rewrite that mends the mistake, or why there is none."""
        return self.diagnosis.sentence

    def __repr__(self) -> str:
        return f"<Explanation of {self.trace.subject}: {self.sentence}>"

    def summary(self) -> dict[str, Any]:
        """Return what `treelens explain --json` prints."""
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


def explain(
    trace: Trace, *, change: tuple[str, str] | None = None, no_start_token: bool = False
) -> Explanation | PairExplanation:
    """Explain an answer, or a language model's preference in a minimal pair.

    For a pair, `change` is a word of the first sentence and what it becomes.

        trace = engine.load("transformer").trace("not not (a or b)", "a or b")
        engine.explain(trace).sentence
    """
    if not isinstance(trace, Trace):
        raise InputError(f"this takes a trace, from model.trace(…), not {type(trace).__name__}")
    is_two_words = isinstance(change, tuple | list) and [*map(type, change)] == [str, str]
    if change is not None and not is_two_words:
        raise InputError(f"{option('change')} takes a word and what it becomes, not {change!r:.60}")
    if trace.question.minimal_pair:
        word, becomes = change or (None, None)
        return explain_pair(trace, word, becomes, Method(not no_start_token))
    if change or no_start_token:
        name = option("change") if change else option("no_start_token", True)
        raise InputError(f"{name} is for a language model and two sentences")
    return explain_answer(trace)


def explain_answer(trace: Trace) -> Explanation:
    """Find the smallest rewrite that mends a mistake, and each head's effect on the answer."""
    check_explainable(trace)
    reruns = Reruns(trace)
    return Explanation(
        trace, diagnose(trace), head_effects(reruns), trace.model.labels[reruns.target]
    )
