"""Random pairs: as Bowman et al. (2015) made theirs, and of any exact size."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random
from typing import Final

import numpy as np

from engine.data.examples import Example, distinct
from engine.errors import InputError
from engine.tasks.base import MAX_NODES
from engine.tasks.logic.lowering import ALPHABET, LETTERS
from engine.tasks.logic.readings import relation
from engine.tasks.logic.subformulas import has_double_negation
from engine.tasks.logic.truth import (
    ALWAYS,
    LETTER_TABLES,
    canonical_table,
    table_relation,
    table_relations,
)
from engine.tasks.parts import Generator
from engine.trees.forest import Ints

# A plain tuple, since millions are made and a named one is slower to make.
Side = tuple[tuple[str, ...], int, int]
_TOKENS: Final = 0
_TABLE: Final = 1  # its truth table
_OPERATORS: Final = 2  # how many it has
LARGEST_PUBLIC_SIZE = 12
USUAL_VARIABLES = 4  # in a pair
_VARIABLES: list[Side] = [((letter,), LETTER_TABLES[letter], 0) for letter in LETTERS]
_SETS_OF_FOUR = list(itertools.combinations(_VARIABLES, 4))
# Pairs of each size in the public data, up to 6 operators, and the draws that yield about as many.
PUBLIC_COUNTS = (36, 2_729, 14_649, 27_356, 35_734, 40_179, 38_768)
_PUBLIC_DRAWS = 580_000
_LARGEST_SHORT_FORMULA = 5


def _negated(side: Side) -> Side:
    tokens, table, operators = side
    return ("(", "not", *tokens, ")"), ALWAYS ^ table, operators + 1


def _joined(left: Side, right: Side, rng: Random, and_chance: float = 0.5) -> Side:
    left_tokens, left_table, left_operators = left
    right_tokens, right_table, right_operators = right
    if rng.random() < and_chance:
        connective, table = "and", left_table & right_table
    else:
        connective, table = "or", left_table | right_table
    tokens = ("(", *left_tokens, "(", connective, *right_tokens, ")", ")")
    return tokens, table, left_operators + right_operators + 1


def _public_side(variables: Sequence[Side], budget: int, rng: Random) -> Side:
    """Draw a side as the public data was. Each level halves the budget, which limits the depth."""
    if budget < 2 or rng.random() < 5 / 9:
        side = variables[int(rng.random() * 4)]
    else:
        half = budget // 2
        side = _joined(_public_side(variables, half, rng), _public_side(variables, half, rng), rng)
    return _negated(side) if rng.random() < 1 / 3 else side


def _exact_side(variables: Sequence[Side], operators: int, rng: Random) -> Side:
    """Random splits keep the depth near log(operators), so recursion is safe."""
    if operators == 0:
        return rng.choice(variables)
    if rng.random() < 1 / 3:
        return _negated(_exact_side(variables, operators - 1, rng))
    on_left = rng.randrange(operators)
    left = _exact_side(variables, on_left, rng)
    right = _exact_side(variables, operators - 1 - on_left, rng)
    return _joined(left, right, rng)


def _size(a: Side, b: Side) -> int:
    return max(a[_OPERATORS], b[_OPERATORS])


def pair(a: Side, b: Side) -> Example:
    return Example((a[_TOKENS], b[_TOKENS]), table_relation(a[_TABLE], b[_TABLE]), _size(a, b))


def _neither_is_constant(a: Side, b: Side) -> bool:
    return 0 < a[_TABLE] < ALWAYS and 0 < b[_TABLE] < ALWAYS


def _public_draws(rng: Random) -> Iterator[tuple[Side, Side]]:
    while True:
        variables = _SETS_OF_FOUR[int(rng.random() * len(_SETS_OF_FOUR))]
        yield _public_side(variables, 12, rng), _public_side(variables, 12, rng)


def _public_pairs(low: int, high: int, rng: Random) -> Iterator[Example]:
    for a, b in _public_draws(rng):
        if low <= _size(a, b) <= high and _neither_is_constant(a, b):
            yield pair(a, b)


def _exact_sides(variables: Sequence[Side], size: int, rng: Random) -> list[Side]:
    """Two sides, of which the larger has exactly `size` operators."""
    other_size = rng.randint(0, size)
    sides = [_exact_side(variables, size, rng), _exact_side(variables, other_size, rng)]
    rng.shuffle(sides)
    return sides


def _exact_pairs(
    low: int, high: int, variables: int, rng: Random, constants: bool = False
) -> Iterator[Example]:
    while True:
        chosen = rng.sample(_VARIABLES, variables)
        a, b = _exact_sides(chosen, rng.randint(low, high), rng)
        if constants or _neither_is_constant(a, b):
            yield pair(a, b)


def formulas_over(letters: Sequence[str], rng: Random) -> Iterator[tuple[Sequence[str], int]]:
    """Short formulas with their tables. Each uses few of the letters, so many are equivalent.

    As in the public data, none is constant or has a double negation.
    """
    variables = [_VARIABLES[LETTERS.index(letter)] for letter in letters]
    while True:
        few = rng.sample(variables, min(len(variables), rng.choice((2, 2, 2, 3))))
        tokens, table, _ = _exact_side(few, rng.randint(0, _LARGEST_SHORT_FORMULA), rng)
        if 0 < table < ALWAYS and not has_double_negation(tokens):
            yield tokens, table


def pairs_of_many_variables(low: int, high: int, variables: int, rng: Random) -> Iterator[Example]:
    """Beyond six variables a table is too large to carry along, so the truth comes last."""
    letters: list[Side] = [((letter,), 0, 0) for letter in ALPHABET[:variables]]
    while True:
        size = rng.randint(low, high)
        a, b = (side[_TOKENS] for side in _exact_sides(letters, size, rng))
        yield Example((a, b), relation(" ".join(a), " ".join(b)), size)


def _narrow_side(variables: Sequence[Side], and_chance: float, rng: Random) -> Side:
    if len(variables) == 1:
        return _negated(variables[0]) if rng.random() < 0.4 else variables[0]
    cut = rng.randrange(1, len(variables))
    left = _narrow_side(variables[:cut], and_chance, rng)
    right = _narrow_side(variables[cut:], and_chance, rng)
    side = _joined(left, right, rng, and_chance)
    return _negated(side) if rng.random() < 0.1 else side


def _narrow_pairs(max_size: int, rng: Random) -> Iterator[Example]:
    """Sides of mostly "and" or mostly "or" that use all six variables between them.

    Their relation often hangs on one assignment in 64. That is common in long formulas, but
    other short ones almost never show it.
    """
    while True:
        order = rng.sample(_VARIABLES, 6)
        cut = rng.randint(2, 4)
        for_a = order[: cut + rng.randint(0, 1)]  # each may reach one past the cut
        for_b = order[cut - rng.randint(0, 1) :]
        sides = []
        for variables in (for_a, for_b):
            shuffled = rng.sample(variables, len(variables))
            sides.append(_narrow_side(shuffled, rng.choice((0.1, 0.9)), rng))
        if _size(*sides) <= max_size:
            yield pair(*sides)


def _usual_pairs(count: float, max_size: int, rng: Random) -> list[Example]:
    """Different pairs like the public ones. `count` is how many there would be at a cut-off of 6.

    Dropping duplicates thins the short pairs more as more are drawn, so each size has a quota
    that gives a small set the public data's mix too.
    """
    scale = count / sum(PUBLIC_COUNTS)
    room = [PUBLIC_COUNTS[0], *(round(scale * pairs) for pairs in PUBLIC_COUNTS[1:])]  # by size
    found: dict[Example, None] = {}  # a set that keeps its order
    for a, b in itertools.islice(_public_draws(rng), round(scale * _PUBLIC_DRAWS)):
        size = _size(a, b)
        has_quota = size < len(room)
        if size > max_size or (has_quota and room[size] <= 0) or not _neither_is_constant(a, b):
            continue
        example = pair(a, b)
        if example not in found:
            found[example] = None
            if has_quota:
                room[size] -= 1
    return list(found)


def _unusual_pairs(count: int, max_size: int, rng: Random) -> list[Example]:
    """Half may have constants or another number of variables, and half are narrow."""
    streams = [
        _exact_pairs(0, max_size, variables, rng, constants=True) for variables in (2, 3, 4, 6)
    ]
    if max_size >= 2:
        streams += [_narrow_pairs(max_size, rng)] * len(streams)
    in_turn = map(next, itertools.cycle(streams))
    return distinct(in_turn, count)


class LogicGenerator(Generator):
    test_sizes = range(1, LARGEST_PUBLIC_SIZE + 1)
    unused_settings = ()

    def generate(
        self, low: int, high: int, rng: Random, variables: int | None = None
    ) -> Iterator[Example]:
        if 4 * high + 1 > MAX_NODES:
            raise InputError(
                f"the limit is {MAX_NODES:,} nodes, or {MAX_NODES // 4 - 1:,} operators"
            )
        if variables is None and high <= LARGEST_PUBLIC_SIZE:
            return _public_pairs(low, high, rng)
        if variables and variables > len(LETTERS):
            return pairs_of_many_variables(low, high, variables, rng)
        return _exact_pairs(low, high, variables or 4, rng)

    def labels_of_all_pairs(self, sides: Sequence[Sequence[str]]) -> Ints:
        labels = table_relations([canonical_table(side) for side in sides])
        letters = np.array([[letter in side for letter in LETTERS] for side in sides], np.float32)
        counts = letters.sum(1)
        between_them = counts[:, None] + counts - letters @ letters.T
        return np.where(between_them <= USUAL_VARIABLES, labels, -1)

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        if max_size is None:
            max_size = 6
        usual = _usual_pairs(count * (1 - wide), max_size, rng)
        unusual = _unusual_pairs(round(count * wide), max_size, rng)
        return list(dict.fromkeys(usual + unusual))
