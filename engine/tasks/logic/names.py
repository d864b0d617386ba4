"""What else a name may stand for: AB for a product, PvQ for a disjunction, T for "true".

Each rule looks at all the names in use, and returns the readings that remain, the likeliest first.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Set
from itertools import chain

from engine.tasks.logic.lexer import LETTER

Meanings = dict[str, tuple[str, ...]]  # a spelling, and the tokens that it stands for
_NEIGHBOURHOOD = 6  # letters of the alphabet
_MACRON = "\u0304"
_DISJUNCTION = re.compile(rf"(?!(?i:[aeiou]v[aeiouy])$){LETTER}(?:[vV]{LETTER})+")  # not ivy, Eve


def _without_bars(name: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).replace(_MACRON, ""))


def _letters(name: str) -> list[str]:
    """List the one-letter variables that would spell this name, or [] if there are none."""
    letters = re.findall(LETTER, name)
    return letters if "".join(letters) == name else []


def looks_like_a_product(name: str) -> bool:
    """Tell km, abd, CBA and x1x2x3 from words such as rain and WET."""
    letters = _letters(_without_bars(name))
    places = [ord(letter[0]) for letter in letters]
    if len(places) <= 2:
        return len(places) == 2
    if len(set(letters)) < len(letters):
        return False
    are_neighbours = max(places) - min(places) < _NEIGHBOURHOOD
    return are_neighbours and (name.isupper() or places == sorted(places))


def _as_products(names: Set[str]) -> Meanings:
    meanings = {}
    for name in names:
        tokens: list[str] = []
        for letter in _letters(name):
            plain = _without_bars(letter)
            tokens += ["∧"] if plain == letter else ["∧", "¬"]
            tokens.append(f'"{plain}"' if plain in "vV" else plain)  # or it could be "or"
        meanings[name] = tuple(tokens[1:])
    return meanings


def barred(names: Set[str]) -> set[str]:
    """Names such as Ē and ĀB, in which a bar means "not"."""
    with_bars = {name for name in names if name != _without_bars(name)}
    return {name for name in with_bars if len(_letters(name)) == 1 or looks_like_a_product(name)}


def products(names: Set[str], whole: Set[str], is_algebra: bool, has_and: bool) -> list[Meanings]:
    """In algebra AB is a product if its letters are used elsewhere. Otherwise it may be a name.

    Those in `whole` are also written in a notation that has no products, as in `not EN`.
    """
    letters = {name: _letters(name) for name in names}
    words = {name for name in names if len(letters[name]) > 1} - {"tt", "ff"}
    alike = set(filter(looks_like_a_product, words))
    alone = names - words
    uses = Counter(letter for name in alike | alone for letter in set(letters[name]))
    spelt = {name for name in words if all(uses[each] > (name in alike) for each in letters[name])}
    overlapping = {name for name in alike if not alone.isdisjoint(letters[name])}
    if not is_algebra:
        return [{}, _as_products(spelt | overlapping)]

    with_bars = barred(names)
    factors = {letter for name in (alike - whole) | alone for letter in letters[name]}
    sharing = {name for name in alike if not factors.isdisjoint(letters[name])}
    words -= whole - sharing - {name for name in spelt if factors >= set(letters[name])}
    orderly = {name for name in words if name.isupper() or letters[name] == sorted(letters[name])}
    likely = (alike & words) | (spelt & orderly) | with_bars
    readings = [likely, likely | (spelt & words) | orderly]

    anagrams = Counter(frozenset(letters[name]) for name in alike)  # on and no prove nothing
    is_proven = any(
        uses[letters[name][0]] > anagrams[frozenset(letters[name])] for name in likely & spelt
    )
    suggests_names = has_and or bool(words - likely)
    if not (is_proven or with_bars or (overlapping - whole and not suggests_names)):
        readings.insert(0 if suggests_names and not overlapping else 1, set())
    return [_as_products(each) for each in readings]


def dots_join_names(dotted: Set[str], spellings: Set[str], is_algebra: bool) -> list[bool]:
    """K.M is a product, and user.active is one name unless something suggests a product."""
    parts = [name.split(".") for name in dotted]
    words = {part for part in chain(*parts) if len(_letters(part)) != 1 and not part.isupper()}
    if not words:
        return [False, True] if spellings & {"&&", "||"} else [False]
    if spellings & {"!", "&&", "||"} and not is_algebra:
        return [True]
    are_variables = not spellings.isdisjoint(chain(*parts))
    are_swapped = bool({each[0] for each in parts} & {each[-1] for each in parts})
    is_in_doubt = are_variables or are_swapped or all(map(looks_like_a_product, words))
    return [False, True] if is_algebra or is_in_doubt else [True]


def disjunctions(names: Set[str], is_algebra: bool) -> list[Meanings]:
    """PvQ and pvq are surely disjunctions. So is avb beside a and b, but avg may be a name."""
    sure, possible = {}, {}
    for name in filter(_DISJUNCTION.fullmatch, names):
        tokens = possible[name] = tuple(_letters(name))
        stands_out = not (name.islower() or name.isupper() or name.istitle())
        is_no_word = name.islower() and not re.search("[aeiou]", name)
        has_own_letters = len(set(tokens[::2])) > 1  # unlike dvd
        if stands_out or (
            not is_algebra and ((is_no_word and has_own_letters) or names >= set(tokens[::2]))
        ):
            sure[name] = tokens
    letters = {letter for tokens in possible.values() for letter in tokens[::2]}
    return [sure, possible] if len(letters) > 1 else [sure]  # nobody means d or d by dvd


def negations(names: Set[str]) -> list[Meanings]:
    """Beside wet, notwet may lack a space."""
    rests = {name: name[3:] for name in names if name.lower().startswith("not")}
    return [{}, {name: ("¬", rest) for name, rest in rests.items() if rest in names}]


def constants(names: Set[str], alone: Set[str]) -> list[Meanings]:
    """T and F are constants among lower-case names, and variables among capitals.

    The names in `alone` occur only as whole formulas, which would be an odd use of a variable.
    """
    always: Meanings = {name: (sign,) for name, sign in (("tt", "⊤"), ("ff", "⊥")) if name in names}
    letters: Meanings = {name: (sign,) for name, sign in (("T", "⊤"), ("F", "⊥")) if name in names}
    others = {name[0] if name[0].islower() else name for name in names - {*always, *letters}}
    if others and all(map(str.islower, others)):
        return [always | letters]
    if others and all(name.partition("_")[0].isupper() for name in others):
        return [always, always | letters] if alone >= letters.keys() else [always]
    return [always | letters, always]


def cases(names: Set[str]) -> list[Meanings]:
    """A sentence begins with a capital, so Rain is rain. But P and p may be two variables."""
    spellings = {name.lower(): name for name in sorted(names)}  # the lower case comes last
    same: Meanings = {
        name: (spellings[name.lower()],) for name in names if spellings[name.lower()] != name
    }
    return [{name: same[name] for name in same if len(_letters(name)) > 2}, same]
