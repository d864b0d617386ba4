"""A language model writes: it draws one piece from its probabilities, appends it, and goes on."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from engine import autograd, cancellation
from engine.errors import InputError
from engine.inference.edits import Edits, hooks_for
from engine.inference.model import Model
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.sites import Sites
from engine.trees.forest import Ints


class Draw(NamedTuple):
    drawn: int  # among the model's labels
    probabilities: np.ndarray  # (labels,): those that it was drawn from, at the temperature
    dropped: int  # the pieces at the start that no longer fitted the model's context


def write(
    model: Model, prompt: Ints, length: int, temperature: float, seed: int, edits: Edits = ()
) -> Iterator[Draw]:
    """Draw `length` pieces after those with the ids `prompt`, each given all that is in sight."""
    if not isinstance(temperature, Real) or not temperature > 0:
        raise InputError(f"the temperature must be above 0, not {temperature!r}")
    for name, number in (("length", length), ("seed", seed)):
        if not isinstance(number, Integral) or number < 0:
            raise InputError(f"the {name} must be a whole number and not negative, not {number!r}")
    rng = np.random.default_rng(seed)
    context = int(model.config.longest_input)
    ids = prompt.tolist()
    for _ in range(length):
        cancellation.check()
        dropped = max(0, len(ids) - context)
        batch = Batch.of([ids[dropped:]])
        in_sight = tuple(kept for edit in edits if (kept := edit.after_dropping(dropped)))
        sites = Sites(hooks_for(model.network, in_sight, batch))
        with autograd.no_grad():
            logits = model.network(batch, sites).numpy()[0] / temperature
        # The largest logit after Gumbel noise is a draw from their softmax.
        drawn = int(np.argmax(logits + rng.gumbel(size=len(logits))))
        powers = np.exp(logits - logits.max())
        yield Draw(drawn, powers / powers.sum(), dropped)
        ids.append(drawn + FIRST_WORD_ID)
