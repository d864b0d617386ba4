"""A model's answer to one question."""

from dataclasses import dataclass, field

import numpy as np

from engine import autograd
from engine.errors import InputError
from engine.models.batch import UNKNOWN_ID, Batch
from engine.runs.trained import Model
from engine.tasks.base import Question

Heads = frozenset[tuple[int, int]]  # (layer, head), from 0


@dataclass(frozen=True)
class Verdict:
    probabilities: dict[str, float] = field(default_factory=dict)  # likeliest first; may be empty
    notes: tuple[str, ...] = ()

    @property
    def prediction(self) -> str | None:
        return next(iter(self.probabilities), None)

    @property
    def confidence(self) -> float:
        return next(iter(self.probabilities.values()), 0.0)


def as_batch(model: Model, question: Question) -> Batch:
    """The question's ids, or an InputError that says why this model cannot read it."""
    if not question.answerable:
        raise InputError("the models cannot read this input")
    if len(question.sides) != (sides := model.config.sides or 1):
        raise InputError(f"{model.run.name} takes {sides} input(s), not {len(question.sides)}")
    if max(map(len, question.sides)) > model.config.longest_input:
        limit, length = (
            model.config.settings.context,
            max(map(len, question.trees or question.sides)),
        )
        raise InputError(f"{model.run.name} reads at most {limit:,} tokens, not {length:,}")
    return model.vocabulary.encode(question.sides)


def odds(model: Model, scores: autograd.Tensor) -> dict[str, float]:
    chances = scores.softmax(-1).numpy()
    return {model.config.labels[i]: float(chances[i]) for i in np.argsort(-chances, kind="stable")}


def head_scales(model: Model, heads_off: Heads) -> np.ndarray:
    scales = np.ones((model.config.settings.layers, model.config.settings.heads))
    for layer, head in heads_off:
        scales[layer, head] = 0
    return scales


def ask(model: Model, question: Question, heads_off: Heads = frozenset()) -> Verdict:
    try:
        batch = as_batch(model, question)
    except InputError as refusal:
        return Verdict(notes=(f"No answer: {refusal}.",) if question.answerable else ())
    notes, config, name = [], model.config, model.run.name
    if model.step == 0:
        notes.append(f"{name} is untrained.")
    if config.sides and question.size > config.largest_size:
        notes.append(
            f"More {model.task.size_name} than the {config.largest_size} seen in training."
        )
    tokens = [token for side in question.sides for token in side]
    if unknown := list(dict.fromkeys(tokens[i] for i in np.flatnonzero(batch.ids == UNKNOWN_ID))):
        notes.append(f"Unknown to {name}: {', '.join(unknown[:10])}{' …' * (len(unknown) > 10)}")
    ablation = {"head_scales": head_scales(model, heads_off)} if heads_off else {}
    with autograd.no_grad():
        scores = model.network(model.network.plan(batch), **ablation)
    return Verdict(odds(model, scores[-1]), tuple(notes))


def continue_text(model: Model, prompt: str, length: int, temperature: float, seed: int) -> str:
    """Sample characters one by one, each from the model's odds after those before it."""
    rng, text = np.random.default_rng(seed), prompt
    with autograd.no_grad():
        for _ in range(length):
            batch = model.vocabulary.encode([text[-model.config.settings.context :]])
            scores = model.network(model.network.plan(batch)).numpy()[-1] / temperature
            text += model.config.labels[np.argmax(scores + rng.gumbel(size=len(scores)))]
    return text[len(prompt) :]
