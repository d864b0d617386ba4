"""Examples, as a file or a generator gives them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_MAX_REPEATS = 2000


class TypedTokens(tuple[str, ...]):
    """A tree's bracketed tokens, together with the tokens that were typed for it.

    The tree of `(1) + 2` is `( 1 ( + 2 ) )`, which does not say what brackets were typed.
    """

    typed: tuple[str, ...]

    @classmethod
    def of(cls, tokens: Iterable[str], typed: Iterable[str]) -> "TypedTokens":
        side = cls(tokens)
        side.typed = tuple(typed)
        return side


class Example(NamedTuple):
    sides: tuple[Sequence[str], ...]  # bracketed tokens of each tree; for text, its characters
    label: str
    size: int
    node_labels: tuple[str | None, ...] = ()  # in post-order
    texts: tuple[str, ...] = ()  # as a person would type it, where the sides have lost some of that
    group: str | None = None  # its cell in the column that results are broken down by
    is_held_out: bool = False  # by its cell in the column of `ReadOptions.hold_out`


def count_with_any(examples: Iterable[Example], words: set[str]) -> int:
    """Count the examples that hold at least one of the words."""
    if not words:
        return 0
    return sum(any(map(words.intersection, example.sides)) for example in examples)


def distinct(examples: Iterator[Example], count: int) -> list[Example]:
    """Take `count` different examples, or as many as turn up before they only repeat."""
    found: dict[object, Example] = {}  # by its trees, however they were typed
    repeats = 0
    while len(found) < count and repeats < _MAX_REPEATS:
        example = next(examples)
        repeats = repeats + 1 if example.sides in found else 0
        found.setdefault(example.sides, example)
    return list(found.values())
