"""The last step of a forward pass: from the vectors that the head reads, to probabilities."""

from typing import NamedTuple

import numpy as np

from engine import autograd, nn
from engine.inference.edits import hooks_for
from engine.inference.trace import Trace
from engine.models.heads import MLPHead
from engine.models.sites import Sites

_LISTED = 7


class WorkedAnswer(NamedTuple):
    formulas: list[str]  # that lead to the logits
    logits: dict[str, float]  # of the likeliest labels, by label
    log_sum: float  # the log of the sum of exp(logit), over every label
    agrees: bool  # their softmax is the verdict's probabilities


def _formulas(trace: Trace, vector: str) -> list[str]:
    head = getattr(trace.model.network, "head", None)
    if isinstance(head, nn.Linear):
        return [f"logits = W·{vector} + b"]
    if not isinstance(head, MLPHead):
        return [f"logits = head({vector})"]
    if trace.model.config.sides == 1:
        return [f"logits = W₂·ReLU(W₁·{vector} + b) + b"]
    return [
        f"c = [A, B, A×B, |A − B|], from each side's {vector}",
        "logits = W₂·ReLU(W₁·c + b) + b",
    ]


def worked_answer(trace: Trace, vector: str) -> WorkedAnswer | None:
    """Return None if the answer is no choice among labels. `vector` names what the head reads."""
    model, probabilities = trace.model, trace.verdict.probabilities
    likeliest = list(probabilities)[:_LISTED]
    if model.objective.writes or not likeliest or likeliest[0] not in model.labels:
        return None
    batch = model.vocabulary.encode(trace.question.sides)
    with autograd.no_grad():
        sites = Sites(hooks_for(model.network, trace.edits, batch))
        every = model.network(batch, sites).numpy()[0].astype(float)
    log_sum = float(np.logaddexp.reduce(every))
    logits = {label: float(every[model.labels.index(label)]) for label in likeliest}
    gaps = [abs(np.exp(logit - log_sum) - probabilities[label]) for label, logit in logits.items()]
    return WorkedAnswer(_formulas(trace, vector), logits, log_sum, bool(max(gaps) < 1e-3))
