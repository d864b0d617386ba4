"""The training loop. Every model is trained by it, from a script, a command or the window."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def fit(
    model: Any, batches: Iterable[Any], loss_of: Callable[[Any, Any], Any], optimiser: Any
) -> Iterator[tuple[int, float]]:
    """Update the weights once for each batch, and yield the step, from 0, with its loss.

    `loss_of(model, batch)` gives a scalar tensor. The model and the optimiser may be those of
    `engine.nn` or of PyTorch. Between steps the caller may log, validate, save or break:

        for step, loss in engine.fit(model, batches, loss_of, nn.Adam(model.parameters())):
            if step % 100 == 0:
                print(step, loss)
    """
    for step, batch in enumerate(batches):
        if not model.training:  # the caller has been validating
            model.train()
        optimiser.zero_grad()
        loss = loss_of(model, batch)
        loss.backward()
        optimiser.step()
        yield step, loss.item()
