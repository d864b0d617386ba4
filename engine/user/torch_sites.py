"""Named sites in a PyTorch module whose forward pass we did not write. Importing this loads torch.

    watch_output(block, Site.STATES, layer=1)  # once
    with watching(sites, positions):           # for each pass
        module(ids)

The hooks stay on the module, and do nothing outside `watching`. Each thread has its own pass.
"""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from engine import backends, cancellation
from engine.models.sites import Site, Sites, with_every_row
from engine.trees.forest import Ints


@dataclass
class Pass:
    """One call of a watched module."""

    sites: Sites
    positions: Ints  # (rows, time): where in the batch each token stands
    attention_layer: int = 0  # the next to attend
    states_seen: int = 0  # by `watch_layers`


current_pass: ContextVar[Pass | None] = ContextVar("pass", default=None)


@contextmanager
def watching(sites: Sites, positions: Ints, attention_layer: int = 0) -> Iterator[None]:
    """Show the watched places to `sites` for as long as the block runs."""
    token = current_pass.set(Pass(sites, positions, attention_layer))
    try:
        yield
    finally:
        current_pass.reset(token)


def record(site: Site, value: torch.Tensor) -> None:
    """Record a value, in numpy, if the pass wants it."""
    this = current_pass.get()
    if this and this.sites.records(site):
        this.sites.record(site, backends.to_numpy(value))


def visit(site: Site, layer: int, value: torch.Tensor) -> torch.Tensor:
    """Edit a value and record it, as `Sites.visit` does."""
    this = current_pass.get()
    if this is None:
        return value
    cancellation.check()
    if site == Site.STATES and any(hook.layer == layer for hook in this.sites.hooks):
        value = with_every_row(value, this.positions)  # a batch cannot grow inside a block
    value = this.sites.edit(site, layer, value, this.positions)
    record(site, value)
    return value


def first_of(output: Any) -> torch.Tensor:
    """Return a module's main result, whether it comes alone, in a tuple or in a dict."""
    if isinstance(output, MutableMapping):
        return next(iter(output.values()))
    return output[0] if isinstance(output, tuple | list) else output


def _with_first(output: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    first = change(first_of(output))
    if isinstance(output, MutableMapping):
        output[next(iter(output))] = first
        return output
    return (first, *output[1:]) if isinstance(output, tuple | list) else first


def _visit_input(site: Site, layer: int, module: Any, inputs: tuple[Any, ...]) -> Any:
    return _with_first(inputs, partial(visit, site, layer)) if inputs else None


def _visit_output(site: Site, layer: int, module: Any, inputs: Any, output: Any) -> Any:
    return _with_first(output, partial(visit, site, layer))


def watch_input(module: torch.nn.Module, site: Site, layer: int) -> RemovableHandle:
    """Make the module's first argument a site."""
    return module.register_forward_pre_hook(partial(_visit_input, site, layer))


def watch_output(module: torch.nn.Module, site: Site, layer: int) -> RemovableHandle:
    """Make the module's main result a site."""
    return module.register_forward_hook(partial(_visit_output, site, layer))


def _visit_next_layer(module: Any, inputs: Any, output: Any) -> Any:
    this = current_pass.get()
    if this is None:
        return None
    this.states_seen += 1

    def visit_copy(states: torch.Tensor) -> torch.Tensor:
        visited = visit(Site.STATES, this.states_seen - 1, states)
        # What is recorded must outlast a later change in place, such as x += positions.
        return visited.clone() if this.sites.recorded else visited

    return _with_first(output, visit_copy)


def watch_layers(modules: Sequence[torch.nn.Module]) -> None:
    """Make each result of these modules the next layer of states. A module may run many times."""
    for module in dict.fromkeys(modules):
        module.register_forward_hook(_visit_next_layer)
