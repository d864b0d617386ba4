"""Reruns of a causal transformer that compute only what an override can change.

An override in layer n at position p changes nothing below n or before p. So its rerun is a
*branch*: copies of the positions from p on, which join the sequence at layer n. A branch sees
itself and the original positions before p. Importing this loads torch.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from engine.inference.overrides import Override
from engine.models.sites import Hook, Site, Sites
from engine.trees.forest import Ints
from engine.user import torch_sites

_MAX_NODES = 320  # in one sequence: attention's cost grows with their square


class BlockCall(NamedTuple):
    """How the library called a block on the original sequence."""

    block: torch.nn.Module
    states: torch.Tensor  # (1, time, width)
    arguments: tuple[Any, ...]  # the others, such as the mask and rotary positions
    options: dict[str, Any]
    result: torch.Tensor


_calls: ContextVar[list[BlockCall] | None] = ContextVar("calls", default=None)


def note_call(block: Any, arguments: Any, options: Any, output: Any) -> None:
    """Keep a block's call, inside `noting_calls`. This is a forward hook, with keywords."""
    if (calls := _calls.get()) is not None:
        result = torch_sites.first_of(output)
        calls.append(BlockCall(block, arguments[0], arguments[1:], options, result))


@contextmanager
def noting_calls() -> Iterator[list[BlockCall]]:
    calls: list[BlockCall] = []
    token = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(token)


def _for_nodes(value: Any, places: Ints, is_hidden: torch.Tensor, length: int) -> Any:
    """Turn a block's argument for the original sequence into one for nodes at these places."""
    if isinstance(value, tuple):
        return tuple(_for_nodes(part, places, is_hidden, length) for part in value)
    if not isinstance(value, torch.Tensor):
        return value
    if value.ndim == 4:  # the mask, which may hide more than the future
        return value[:, :, places][..., places].masked_fill(is_hidden, torch.finfo(value.dtype).min)
    return value[:, places] if value.shape[:2] == (1, length) else value


def _in_groups(overrides: Sequence[Override], length: int) -> Iterator[list[Override]]:
    group: list[Override] = []
    nodes = length
    for override in overrides:
        if group and nodes + length - override.start > max(_MAX_NODES, 4 * length):
            yield group
            group, nodes = [], length
        group.append(override)
        nodes += length - override.start
    if group:
        yield group


def _write_heads(joined: list[tuple[Override, int]], heads: torch.Tensor, _: Ints) -> torch.Tensor:
    for override, node in joined:
        override.write(heads[0], node)
    return heads


def _run_group(
    calls: Sequence[BlockCall], group: list[Override], hooks: Sequence[Hook]
) -> torch.Tensor:
    length = calls[0].states.shape[1]
    # For each node: its position, its branch, and the first position that the branch has itself.
    places = np.arange(length)
    branches = np.full(length, -1)
    forks = np.zeros(length, np.int64)
    ends = []  # each branch's last node
    x = calls[group[0].layer].states
    for layer in range(group[0].layer, len(calls)):
        head_overrides = []
        for number, override in enumerate(group):
            if override.layer != layer:
                continue
            first, count = len(places), length - override.start
            x = torch.cat([x, x[:, override.start : length]], 1)
            places = np.append(places, np.arange(override.start, length))
            branches = np.append(branches, [number] * count)
            forks = np.append(forks, [override.start] * count)
            ends.append(first + count - 1)
            if override.head is None:
                override.write(x[0], first)
            else:
                head_overrides.append((override, first))
        is_before_fork = (branches < 0) & (places < forks[:, None])  # (query, key)
        is_visible = is_before_fork | (branches == branches[:, None])
        is_hidden = torch.as_tensor(~is_visible, device=x.device)
        adapt = partial(_for_nodes, places=places, is_hidden=is_hidden, length=length)
        call = calls[layer]
        options = {name: adapt(value) for name, value in call.options.items()}
        sites = Sites([Hook(Site.HEADS, layer, partial(_write_heads, head_overrides)), *hooks])
        with torch_sites.watching(sites, places[None], layer):
            x = torch_sites.first_of(call.block(x, *adapt(call.arguments), **options))
    return x[0, ends]


def last_states(
    calls: Sequence[BlockCall], overrides: Sequence[Override], hooks: Sequence[Hook]
) -> list[torch.Tensor]:
    """Return the last block's result at the last position for each override, lowest layer first."""
    groups = _in_groups(overrides, calls[0].states.shape[1])
    return [state for group in groups for state in _run_group(calls, group, hooks)]
