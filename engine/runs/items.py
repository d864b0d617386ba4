"""A test, example by example, so that runs can be grouped and paired without their models."""

import zlib
from collections.abc import Sequence
from decimal import Decimal

import msgspec

from engine.data.labels import meaning
from engine.tasks.labelling import Answered


class Items(msgspec.Struct, frozen=True):
    """Each list has an entry for each example, in the order of the test."""

    digest: int  # of the examples: two tests with the same one are the same test
    sizes: list[int]
    classes: list[int]  # a number for each different true answer
    outcomes: list[float]  # 1 if it was right and 0 if not; for a number, the squared error
    groups: dict[str, list[str]] = {}  # by "depth", "label" or the name of a column
    inputs: list[int] = []  # a number for each different input; without it, all are different

    def __post_init__(self) -> None:
        lengths = len(self.classes), len(self.outcomes), *map(len, self.groups.values())
        if set(lengths) != {len(self.sizes)} or len(self.inputs) not in (0, len(self.sizes)):
            raise ValueError("its lists of items differ in length")

    @classmethod
    def of(cls, answered: Sequence[Answered]) -> "Items":
        # Models make different binary trees of one text, so the text is what they share.
        inputs = [(row.example.texts or row.example.sides, row.example.label) for row in answered]
        numbers: dict[str, int] = {}
        seen: dict[str, int] = {}
        return cls(
            zlib.crc32(ascii(inputs).encode()),
            [row.example.size for row in answered],
            [numbers.setdefault(row.truth, len(numbers)) for row in answered],
            list(map(_outcome, answered)),
            inputs=[seen.setdefault(ascii(given), len(seen)) for given, _ in inputs],
        )

    def with_groups(self, groups: dict[str, list[str]]) -> "Items":
        return msgspec.structs.replace(self, groups=self.groups | groups)


def _outcome(row: Answered) -> float:
    if row.numbers:
        return (row.numbers[0] - row.numbers[1]) ** 2
    return int(row.truth == row.prediction)


def in_order(name: str) -> tuple[bool, Decimal | str]:
    """Sort groups by this key: numbers come first, by their value."""
    value = meaning(name)
    return isinstance(value, str), value
