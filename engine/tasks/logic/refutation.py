"""The rows of the truth table that show a wrong relation to be wrong."""

from collections.abc import Mapping

from engine.tasks.logic.truth import ALWAYS, LETTER_TABLES

_REGIONS = ("both true", "A true and B false", "B true and A false", "both false")
# What each relation says of those: no row (0), some row (1), or nothing.
_CLAIMS = {
    "=": (None, 0, 0, None),
    "<": (None, 0, 1, None),
    ">": (None, 1, 0, None),
    "^": (0, 1, 1, 0),
    "|": (0, 1, 1, 1),
    "v": (1, 1, 1, 0),
    "#": (1, 1, 1, 1),
}


def refutation(a: int, b: int, names: Mapping[str, str], wrong: str) -> str:
    """For tables over a to f. `names` has a name for each letter that is used."""
    rows_of_each = a & b, a & ~b, b & ~a, ALWAYS ^ (a | b)
    regions = list(zip(_REGIONS, rows_of_each, _CLAIMS[wrong], strict=True))
    for region, rows, claim in regions:
        if claim == 0 and rows:
            count = rows.bit_count() // 2 ** (len(LETTER_TABLES) - len(names))
            first = rows & -rows  # its lowest bit
            values = ", ".join(
                f"{name} = {'T' if LETTER_TABLES[letter] & first else 'F'}"
                for letter, name in names.items()
            )
            if count == 1:
                return f"It misses the one row of {2 ** len(names)} with {region}: {values}."
            return f"It misses {count} rows of {2 ** len(names)} with {region}, such as {values}."
    for region, rows, claim in regions:
        if claim == 1 and not rows:
            return f"No row of the truth table has {region}."
    return ""
