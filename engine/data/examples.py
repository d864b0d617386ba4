"""Examples, as a file or a generator gives them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_MOST_REPEATS = 2000


class Example(NamedTuple):
    sides: tuple[Sequence[str], ...]  # bracketed tokens of each tree; for text, its characters
    label: str
    size: int
    node_labels: tuple[str | None, ...] = ()  # in post-order
    texts: tuple[str, ...] = ()  # as a person would type it, where the sides have lost some of that
    group: str | None = None  # its cell in the column that results are broken down by


def count_with_any(examples: Iterable[Example], words: set[str]) -> int:
    """How many hold at least one of the words."""
    if not words:
        return 0
    return sum(any(map(words.intersection, example.sides)) for example in examples)


def distinct(examples: Iterator[Example], count: int) -> list[Example]:
    """`count` different examples, or as many as turn up before they only repeat."""
    found: dict[Example, None] = {}
    repeats = 0
    while len(found) < count and repeats < _MOST_REPEATS:
        example = next(examples)
        repeats = repeats + 1 if example in found else 0
        found[example] = None
    return list(found)
