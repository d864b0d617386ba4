"""The spans that parsing would give formulas in Bowman's form, found for many of them at once."""

from collections.abc import Sequence

import numpy as np

from engine.trees.forest import Ints


def canonical_spans(texts: Sequence[str]) -> Ints:
    """Give (tokens, 2): for each token of each text, the span of its node in that text."""
    # The tokens are ASCII, so any other character is a kind of space, and becomes "?".
    characters = np.frombuffer(f" {' '.join(texts)} ".encode("ascii", "replace"), np.uint8)
    in_token = (characters > ord(" ")) & (characters != ord("?"))
    starts, stops = np.flatnonzero(in_token[1:] != in_token[:-1]).reshape(-1, 2).T
    initials = characters[starts + 1]
    is_open, is_close = initials == ord("("), initials == ord(")")

    # Among the brackets of one depth, each opening one is followed by its partner.
    brackets = np.flatnonzero(is_open | is_close)
    depths = np.cumsum(np.where(is_open[brackets], 1, -1)) + is_close[brackets]
    opening, closing = brackets[np.argsort(depths, kind="stable")].reshape(-1, 2).T

    # A node is what its brackets enclose. But `and ( y )` is no formula, and ends where y does.
    is_connective = (stops - starts > 1) & (initials != ord("n"))
    last = closing - 1 - (is_connective[opening + 1] & is_close[closing - 1])
    spans = np.stack([starts, stops], 1)
    spans[opening] = spans[closing] = np.stack([starts[opening + 1], stops[last]], 1)

    offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
    return spans - offsets[np.searchsorted(offsets, starts, "right") - 1, None]
