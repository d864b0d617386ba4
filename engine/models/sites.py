"""The named places in a forward pass, and the one way to look at them or to change them.

An encoder has one forward pass. It shows its activations to a `Sites`, which may record them (for
a trace) or replace them (to ablate a head, to patch a state, or to take a gradient).
"""

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from engine import nn
from engine.backends import AnyTensor
from engine.trees.forest import Ints


class Site(StrEnum):
    # These can be recorded or edited:
    STATES = "states"  # (..., width)
    COUNTERS = "counters"  # what each token adds to each head's counter: (..., heads), in layer 0
    HEADS = "heads"  # each head's result, before they are mixed: (batch, heads, time, head width)
    STRENGTHS = "strengths"  # how tightly each word of the vocabulary binds: (words,), in layer 0
    # So can these, along a token's way through a transformer. Each is (batch, time, its width),
    # but for `feedback`, which takes one token at a time and so has (rows, width):
    EMBEDDING = "embedding"  # the token's own vector, in layer 0
    POSITION = "position"  # the vector of its place, in layer 0, if there is one
    ATTENTION_NORM = "attention_norm"  # the result of the block's first norm
    QUERIES = "queries"  # these three are shaped as HEADS
    KEYS = "keys"
    VALUES = "values"
    ATTENTION_OUTPUT = "attention_output"  # the heads joined: what attention adds to the stream
    ATTENTION_SUM = "attention_sum"  # the stream with that added
    FEED_NORM = "feed_forward_norm"  # the result of the block's second norm
    HIDDEN = "hidden"  # the feed-forward layer's units, after their activation
    FEED_OUTPUT = "feed_forward_output"  # what that layer adds to the stream
    FEED_SUM = "feed_forward_sum"  # the stream with that added
    FINAL_NORM = "final_norm"  # the result of a norm after the last block, in that block's layer
    # These can only be edited, and only in a pretrained model. Their layer is its last:
    LAST_BLOCK = "last block"  # its result, before any final norm: (batch, time, width)
    READOUT = "readout"  # what the output matrix is given: (batch, time, width)
    # These can only be recorded:
    GATES = "gates"  # by name, (positions, gate width); zero where no cell ran
    SCORES = "scores"  # before the mask and the softmax: (batch, heads, query, key)
    MASK = "mask"  # true where a key is hidden; it broadcasts to the scores
    ATTENTION = "attention"  # as the scores
    CROSS_ATTENTION = "cross-attention"  # of a decoder: (batch, heads, output word, position)


class Hook(NamedTuple):
    """`change(value, positions)` returns the value that the pass goes on with.

    `positions` says where in the batch each vector of the value stands, counting through the
    sequences end to end. It is -1 for a vector that stands nowhere, such as padding.
    """

    site: Site
    layer: int
    change: Callable[[AnyTensor, Ints], AnyTensor]


def with_every_row(value: AnyTensor, positions: Ints) -> AnyTensor:
    """Repeat the one row that `Sites.rows_to_compute` kept, so that each copy has its own."""
    return value if len(value) == len(positions) else nn.cat([value] * len(positions))


class Sites:
    """Says what to change and record in one pass. With neither, the pass may take short cuts."""

    def __init__(self, hooks: Sequence[Hook] = (), record: Collection[Site] = ()) -> None:
        self.hooks = hooks
        self.recorded: dict[Site, list[Any]] = {site: [] for site in record}  # layer by layer

    def rows_to_compute(self, ids: Ints) -> Ints:
        """Keep one row if all are copies of one sequence, which stay equal until the first edit."""
        are_copies = bool(self.hooks) and not self.recorded and (ids == ids[0]).all()
        return ids[:1] if are_copies else ids

    def edit(self, site: Site, layer: int, value: AnyTensor, positions: Ints) -> AnyTensor:
        for hook in self.hooks:
            if hook.site == site and hook.layer == layer:
                value = hook.change(with_every_row(value, positions), positions)
        return value

    def record(self, site: Site, value: Any) -> None:
        if site in self.recorded:
            self.recorded[site].append(value)

    def visit(self, site: Site, layer: int, value: AnyTensor, positions: Ints) -> AnyTensor:
        """Edit, then record what the pass goes on with."""
        value = self.edit(site, layer, value, positions)
        self.record(site, value)
        return value

    def records(self, *sites: Site) -> bool:
        return any(site in self.recorded for site in sites)


UNWATCHED = Sites()
