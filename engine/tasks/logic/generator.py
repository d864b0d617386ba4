"""Random pairs: as Bowman et al. (2015) made theirs, and of any exact size."""

import itertools
from collections.abc import Iterator, Sequence
from random import Random

from engine.data.examples import Example, distinct
from engine.errors import InputError
from engine.tasks.base import MAX_NODES
from engine.tasks.logic.lowering import ALPHABET, LETTERS
from engine.tasks.logic.truth import ALWAYS, LETTER_TABLES, relation, table_relation
from engine.tasks.parts import Generator

Side = tuple[tuple[str, ...], int, int]  # tokens, truth table, operators
LARGEST_PUBLIC_SIZE = 12
_VARIABLES: list[Side] = [((letter,), LETTER_TABLES[letter], 0) for letter in LETTERS]
_FOURS = list(itertools.combinations(_VARIABLES, 4))
# Pairs of each size in the public data, up to 6 operators, and the draws that yield about as many.
PUBLIC_COUNTS = (36, 2_729, 14_649, 27_356, 35_734, 40_179, 38_768)
_PUBLIC_DRAWS = 580_000
_LARGEST_SHORT_FORMULA = 5


def _negated(side: Side) -> Side:
    return ("(", "not", *side[0], ")"), ALWAYS ^ side[1], side[2] + 1


def _joined(left: Side, right: Side, rng: Random, and_chance: float = 0.5) -> Side:
    word, table = (
        ("and", left[1] & right[1]) if rng.random() < and_chance else ("or", left[1] | right[1])
    )
    return ("(", *left[0], "(", word, *right[0], ")", ")"), table, left[2] + right[2] + 1


def _public_side(variables: Sequence[Side], budget: int, rng: Random) -> Side:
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
    share = rng.randrange(operators)
    left = _exact_side(variables, share, rng)
    return _joined(left, _exact_side(variables, operators - 1 - share, rng), rng)


def pair(a: Side, b: Side) -> Example:
    return Example((a[0], b[0]), table_relation(a[1], b[1]), max(a[2], b[2]))


def _varies(a: Side, b: Side) -> bool:
    return 0 < a[1] < ALWAYS and 0 < b[1] < ALWAYS


def _public_draws(rng: Random) -> Iterator[tuple[Side, Side]]:
    while True:
        variables = _FOURS[int(rng.random() * len(_FOURS))]
        yield _public_side(variables, 12, rng), _public_side(variables, 12, rng)


def public_pairs(low: int, high: int, rng: Random) -> Iterator[Example]:
    draws = _public_draws(rng)
    return (pair(a, b) for a, b in draws if low <= max(a[2], b[2]) <= high and _varies(a, b))


def exact_pairs(
    low: int, high: int, variables: int, rng: Random, constants: bool = False
) -> Iterator[Example]:
    while True:
        chosen, size = rng.sample(_VARIABLES, variables), rng.randint(low, high)
        sides = [_exact_side(chosen, n, rng) for n in (size, rng.randint(0, size))]
        rng.shuffle(sides)
        if constants or _varies(*sides):
            yield pair(*sides)


def formulas_over(letters: Sequence[str], rng: Random) -> Iterator[tuple[Sequence[str], int]]:
    """Short formulas with their tables. Each uses few of the letters, so many are equivalent.

    As in the public data, none is constant or has a double negation.
    """
    variables = [_VARIABLES[LETTERS.index(letter)] for letter in letters]
    while True:
        few = rng.sample(variables, min(len(variables), rng.choice((2, 2, 2, 3))))
        tokens, table, _ = _exact_side(few, rng.randint(0, _LARGEST_SHORT_FORMULA), rng)
        if 0 < table < ALWAYS and "not ( not" not in " ".join(tokens):
            yield tokens, table


def pairs_of_many_variables(low: int, high: int, variables: int, rng: Random) -> Iterator[Example]:
    """Beyond six variables a table is too large to carry along, so the truth comes last."""
    letters: list[Side] = [((letter,), 0, 0) for letter in ALPHABET[:variables]]
    while True:
        size = rng.randint(low, high)
        sides = [_exact_side(letters, n, rng)[0] for n in (size, rng.randint(0, size))]
        rng.shuffle(sides)
        a, b = sides
        yield Example((a, b), relation(" ".join(a), " ".join(b)), size)


def _narrow_side(variables: Sequence[Side], and_chance: float, rng: Random) -> Side:
    if len(variables) == 1:
        return _negated(variables[0]) if rng.random() < 0.4 else variables[0]
    cut = rng.randrange(1, len(variables))
    left, right = (
        _narrow_side(part, and_chance, rng) for part in (variables[:cut], variables[cut:])
    )
    side = _joined(left, right, rng, and_chance)
    return _negated(side) if rng.random() < 0.1 else side


def _narrow_pairs(max_size: int, rng: Random) -> Iterator[Example]:
    """Sides of mostly "and" or mostly "or" that use all six variables between them.

    Their relation often hangs on one assignment in 64. That is common in long formulas, but
    other short ones almost never show it.
    """
    while True:
        order, cut = rng.sample(_VARIABLES, 6), rng.randint(2, 4)
        parts = order[: cut + rng.randint(0, 1)], order[cut - rng.randint(0, 1) :]
        a, b = (_narrow_side(rng.sample(p, len(p)), rng.choice((0.1, 0.9)), rng) for p in parts)
        if max(a[2], b[2]) <= max_size:
            yield pair(a, b)


def training_pairs(count: int, max_size: int, wide: float, rng: Random) -> list[Example]:
    """`count` is how many there would be at a cut-off of 6; `wide` is the share of unusual ones.

    Dropping duplicates thins the short pairs more as more are drawn, so each size has a quota
    that gives a small set the public data's mix too.
    """
    scale = count * (1 - wide) / sum(PUBLIC_COUNTS)
    room = [PUBLIC_COUNTS[0], *(round(scale * pairs) for pairs in PUBLIC_COUNTS[1:])]
    found: dict[Example, None] = {}
    for a, b in itertools.islice(_public_draws(rng), round(scale * _PUBLIC_DRAWS)):
        size = max(a[2], b[2])
        if size > max_size or (size < len(room) and room[size] <= 0) or not _varies(a, b):
            continue
        if (example := pair(a, b)) not in found:
            found[example] = None
            if size < len(room):
                room[size] -= 1
    kinds = [exact_pairs(0, max_size, n, rng, constants=True) for n in (2, 3, 4, 6)]
    if max_size >= 2:
        kinds += [_narrow_pairs(max_size, rng)] * 4
    unusual = distinct(map(next, itertools.cycle(kinds)), round(count * wide))
    return list(found | dict.fromkeys(unusual))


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
            return public_pairs(low, high, rng)
        if variables and variables > len(LETTERS):
            return pairs_of_many_variables(low, high, variables, rng)
        return exact_pairs(low, high, variables or 4, rng)

    def training_set(
        self, count: int, max_size: int | None, wide: float, rng: Random
    ) -> list[Example]:
        return training_pairs(count, 6 if max_size is None else max_size, wide, rng)
