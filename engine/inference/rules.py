"""The rules that a model of templates has learned, and how they make one input's output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine import autograd
from engine.errors import InputError
from engine.inference.model import Model
from engine.models.batch import FIRST_WORD_ID
from engine.models.templates import (
    FIRST_OUTPUT,
    NO_PART,
    NOTHING,
    TemplateEncoder,
    expand,
    phrases_of,
)
from engine.models.writer import CUT_MARK, MAX_OUTPUT


class Slot(NamedTuple):
    """The likeliest thing that a slot writes, if it writes anything."""

    name: str  # an output word, or for a part x or y
    is_part: bool
    probability: float
    is_used: bool  # is that likelier than to write nothing?


class Rule(NamedTuple):
    """A word's template. `str(rule)` reads as `x twice → x x`."""

    word: str
    slots: tuple[Slot, ...]
    strength: float  # a stronger word binds more tightly
    sureness: float  # the probability that every slot makes its likeliest choice

    @property
    def parts(self) -> set[str]:
        """Name those that it copies: x for the left, and y for the right."""
        return {slot.name for slot in self.slots if slot.is_used and slot.is_part}

    @property
    def pattern(self) -> str:
        return "x " * ("x" in self.parts) + self.word + " y" * ("y" in self.parts)

    def __str__(self) -> str:
        used = [slot.name for slot in self.slots if slot.is_used]
        return f"{self.pattern} → {' '.join(used) or '(nothing)'}"


def _encoder(model: Model) -> TemplateEncoder:
    encoder = model.network.encoder
    if not isinstance(encoder, TemplateEncoder):
        raise InputError(f"{model.name} has no rules to read; the preset templates has")
    return encoder


def rules_of(model: Model) -> list[Rule]:
    """List the rule of each word that has one, from the loosest to the tightest."""
    encoder = _encoder(model)
    ids = np.arange(FIRST_WORD_ID, len(encoder.logits))
    with autograd.no_grad():
        probabilities = encoder.logits[ids].softmax(-1).numpy()  # (words, slots, options)
    names = ["", "x", "y", *model.labels]
    rules = []
    strengths = encoder.strengths(ids).tolist()
    for word, slots, strength in zip(model.config.words, probabilities, strengths, strict=False):
        likeliest = (slots[:, NOTHING + 1 :].argmax(1) + 1).tolist()
        template = tuple(
            Slot(names[n], n < FIRST_OUTPUT, float(slot[n]), bool(slot[n] > slot[NOTHING]))
            for slot, n in zip(slots, likeliest, strict=True)
        )
        symbol = model.task.notation.symbol(word)
        rules.append(Rule(symbol, template, strength, float(slots.max(1).prod())))
    return sorted(rules, key=lambda rule: rule.strength)


class Step(NamedTuple):
    """A word's rule, applied to its parts. These are earlier steps of the same list."""

    head: int  # the word's place in the input
    start: int  # the words from there up to `stop` are its phrase
    stop: int
    parts: tuple[int, ...]
    output: tuple[str, ...]
    position: int  # of the trace: the node of the binary tree at which the phrase is complete


def derivation(model: Model, side: Sequence[str]) -> list[Step]:
    """List a step for each word of an input, parts first. The last has the model's output."""
    encoder = _encoder(model)
    phrases, _ = phrases_of(encoder.forest(model.vocabulary.encode([side])))
    choices = encoder.choices(np.array([phrase.word for phrase in phrases]))
    steps: list[Step] = []
    for phrase, output in zip(phrases, expand(phrases, choices, MAX_OUTPUT), strict=True):
        start = phrase.place if phrase.left == NO_PART else steps[phrase.left].start
        stop = phrase.place + 1 if phrase.right == NO_PART else steps[phrase.right].stop
        parts = tuple(part for part in (phrase.left, phrase.right) if part != NO_PART)
        words = [model.labels[word] for word in output[:MAX_OUTPUT]]
        words += [CUT_MARK] * (len(output) > MAX_OUTPUT)
        steps.append(Step(phrase.place, start, stop, parts, tuple(words), phrase.node))
    return steps
