"""Many reruns of one sequence, each with its own values put into one site."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from engine import autograd, backends, cancellation
from engine.backends import AnyTensor
from engine.models.batch import FIRST_WORD_ID, Batch
from engine.models.network import Network
from engine.models.sites import Hook, Site, Sites
from engine.trees.forest import Ints

_TOKENS_AT_ONCE = 2000


class Override(NamedTuple):
    """The values that one rerun has at some positions: whole states, or one head's results."""

    layer: int
    start: int  # the first of the positions
    values: np.ndarray  # (positions, width) or (positions, head width)
    head: int | None = None

    @property
    def site(self) -> Site:
        return Site.STATES if self.head is None else Site.HEADS

    def write(self, row: AnyTensor, at: int) -> None:
        """Write the values into one row of the site, from the time `at`."""
        target = row if self.head is None else row[self.head]
        is_numpy = isinstance(row, np.ndarray)
        values = self.values if is_numpy else backends.of(row).constant(self.values, row)
        target[at : at + len(values)] = values


def _override_each_row(overrides: Sequence[Override], value: AnyTensor, at: Ints) -> AnyTensor:
    changed = backends.to_numpy(value).copy()
    for row, first in zip(changed, at[:, 0].tolist(), strict=True):
        override = overrides[first // at.shape[1]]  # positions run on from copy to copy
        override.write(row, override.start)
    return backends.of(value).constant(changed, value)


def logits_with_each(
    network: Network, ids: Ints, at: int, overrides: Sequence[Override], hooks: Sequence[Hook] = ()
) -> np.ndarray:
    """Return the (overrides, classes) logits at the position `at`, from batches of copies.

    `hooks` hold for every copy, and come after its override.
    """
    rows = []
    at_once = max(1, _TOKENS_AT_ONCE // len(ids))
    for (site, layer), group in groupby(overrides, lambda each: (each.site, each.layer)):
        alike = list(group)
        for first in range(0, len(alike), at_once):
            cancellation.check()
            some = alike[first : first + at_once]
            batch = Batch.of([ids] * len(some))
            sites = Sites([Hook(site, layer, partial(_override_each_row, some)), *hooks])
            with autograd.no_grad():
                rows.append(network.logits_at(batch, batch.starts + at, sites).numpy())
    return np.concatenate(rows)


def logits_from_site(
    network: Network, site: Site, layer: int, states: np.ndarray, hooks: Sequence[Hook] = ()
) -> np.ndarray:
    """Return the (rows, classes) logits that these states give, at a site after all attention."""

    def replace(value: AnyTensor, positions: Ints) -> AnyTensor:
        return backends.of(value).constant(states[positions], value)

    # Any token will do, since the hook replaces all that was made of it.
    batch = Batch.of([[FIRST_WORD_ID]] * len(states))
    sites = Sites([Hook(site, layer, replace), *hooks])
    with autograd.no_grad():
        return network.logits_at(batch, batch.starts, sites).numpy()
