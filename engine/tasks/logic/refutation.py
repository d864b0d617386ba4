"""The rows of the truth table that show a wrong relation to be wrong."""

from collections.abc import Collection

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


def refutation(a: int, b: int, words: Collection[str], wrong: str) -> str:
    """For tables over a to f, of which `words` holds the letters that are used."""
    used = [letter for letter in LETTER_TABLES if letter in words]
    regions = a & b, a & ~b, b & ~a, ALWAYS ^ (a | b)
    for name, rows, claim in zip(_REGIONS, regions, _CLAIMS[wrong], strict=True):
        if claim == 0 and rows:
            count = rows.bit_count() >> (len(LETTER_TABLES) - len(used))
            first = rows & -rows  # its lowest bit
            values = ", ".join(f"{v} = {'T' if LETTER_TABLES[v] & first else 'F'}" for v in used)
            if count == 1:
                return f"It misses the one row of {2 ** len(used)} with {name}: {values}."
            return f"It misses {count} rows of {2 ** len(used)} with {name}, such as {values}."
        if claim == 1 and not rows:
            return f"No row of the truth table has {name}."
    return ""
