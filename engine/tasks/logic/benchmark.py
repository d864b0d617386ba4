"""How the literature trains and tests on the pairs of Bowman et al. (2015)."""

from functools import partial

from engine.data.examples import Example
from engine.tasks.logic.generator import LARGEST_PUBLIC_SIZE
from engine.tasks.parts import Benchmark


def _contains(patterns: list[str], example: Example) -> bool:
    text = " ".join((*example.sides[0], *example.sides[1]))
    return any(pattern in text for pattern in patterns)


def _from_seven_operators(*percents: int) -> dict[int, float]:
    return {size: percent / 100 for size, percent in enumerate(percents, 7)}


BENCHMARK = Benchmark(
    max_size=6,
    last_size=LARGEST_PUBLIC_SIZE,
    splits={
        "A": partial(_contains, ["( and ( not a ) )"]),
        "B": partial(_contains, ["( and ( not "]),
        "C": partial(_contains, ["( and ( not ", "( or ( not "]),
    },
    # Table 5 of Tan et al. (2023), Sparse Universal Transformer.
    published={
        "LSTM": _from_seven_operators(88, 84, 80, 78, 71, 69),
        "Transformer": _from_seven_operators(51, 52, 51, 51, 51, 48),
        "Sparse Universal Transformer": _from_seven_operators(98, 97, 94, 90, 88, 81),
    },
    test_counts={7: 4707, 8: 3347, 9: 2230, 10: 1444, 11: 864, 12: 853},
)
