"""Text that a language model writes."""

from numbers import Integral, Real

import numpy as np

from engine import autograd
from engine.errors import InputError
from engine.inference.edits import Edits, hooks_for
from engine.inference.model import Model
from engine.models.sites import Sites


def continue_text(
    model: Model, prompt: str, length: int, temperature: float, seed: int, edits: Edits = ()
) -> str:
    """Sample characters one by one, each from the model's distribution after those before it."""
    if not model.task.objective.per_token:
        raise InputError(f"{model.name} cannot continue a text, as it gives one answer")
    if not isinstance(temperature, Real) or not temperature > 0:
        raise InputError(f"the temperature must be above 0, not {temperature!r}")
    for name, number in (("length", length), ("seed", seed)):
        if not isinstance(number, Integral) or number < 0:
            raise InputError(f"the {name} must be a whole number and not negative, not {number!r}")
    rng = np.random.default_rng(seed)
    context = int(model.config.longest_input)
    text = prompt
    for _ in range(length):
        dropped = max(0, len(text) - context)
        batch = model.vocabulary.encode([text[dropped:]])
        in_sight = tuple(kept for edit in edits if (kept := edit.after_dropping(dropped)))
        sites = Sites(hooks_for(model.network, in_sight, batch))
        with autograd.no_grad():
            logits = model.network(batch, sites).numpy()[0] / temperature
        # The largest logit after Gumbel noise is a draw from their softmax.
        text += model.labels[np.argmax(logits + rng.gumbel(size=len(logits)))]
    return text[len(prompt) :]
