"""The meaning of formulas: equal rewrites, smaller formulas, and why a relation is wrong."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from random import Random

from engine.errors import InputError
from engine.tasks.logic.generator import formulas_over
from engine.tasks.logic.lowering import ALPHABET, LETTERS, lower
from engine.tasks.logic.parser import parse
from engine.tasks.logic.shortest import shorter_equivalents, swapped_operands
from engine.tasks.logic.subformulas import (
    DUAL,
    OPERATORS,
    Words,
    is_formula,
    joined,
    negation,
    parts,
)
from engine.tasks.logic.truth import ALWAYS, LETTER_TABLES, node_tables
from engine.tasks.parts import Meaning
from engine.trees.tree import Tree


def _formulas(tree: Tree) -> list[int]:
    return [node for node in reversed(range(len(tree))) if is_formula(tree, node)]


def _smaller(tree: Tree) -> Iterator[Tree]:
    """Replace each subformula by one of its operands or variables, the largest first."""
    for node in _formulas(tree):
        operands = parts(tree, node)[1]
        words = tree.subtree(node).words if operands else ()
        for operand in operands:
            yield tree.replace(node, tree.subtree(operand).words)
        for letter in sorted({word for word in words if word and word not in OPERATORS}):
            yield tree.replace(node, [letter])


def _tree_of(text: str) -> Tree:
    """Build the tree with the names as they were typed."""
    formula = parse(text)
    return lower(formula, {name: name for name in formula.names})


def _text_with(tree: Tree, node: int, words: Words) -> str:
    return str(parse(str(tree.replace(node, words))))


def _random_binary(tree: Tree, rng: Random) -> tuple[int, Words, str, Words]:
    """Pick one subformula `x and y` or `x or y`: its node, x, its connective and y."""
    nodes = [node for node in _formulas(tree) if parts(tree, node)[0] in ("and", "or")]
    if not nodes:
        raise InputError("this rewrite needs an and or an or")
    node = rng.choice(nodes)
    connective, (x, y) = parts(tree, node)
    return node, tree.subtree(x).words, str(connective), tree.subtree(y).words


def _de_morgan(text: str, rng: Random) -> str:
    tree = _tree_of(text)
    node, x, connective, y = _random_binary(tree, rng)
    return _text_with(tree, node, negation(joined(negation(x), DUAL[connective], negation(y))))


def _double_negation(text: str, rng: Random) -> str:
    tree = _tree_of(text)
    node = rng.choice(_formulas(tree))
    return _text_with(tree, node, negation(negation(tree.subtree(node).words)))


def _swap_operands(text: str, rng: Random) -> str:
    tree = _tree_of(text)
    node, x, connective, y = _random_binary(tree, rng)
    return _text_with(tree, node, joined(y, connective, x))


_REGIONS = ("A and B both true", "A true and B false", "B true and A false", "A and B both false")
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


def _are(names: Sequence[str], value: str) -> str:
    if len(names) < 2:
        return f"{names[0]} is {value}" if names else ""
    return f"{', '.join(names[:-1])} and {names[-1]} are {value}"


def _refutation(a: int, b: int, names: Mapping[str, str], wrong: str) -> str:
    """Name the rows of the truth table that show the relation `wrong` to be wrong.

    The tables are over a to f, and `names` has a name for each letter that is used.
    """
    rows_of_each = a & b, a & ~b, b & ~a, ALWAYS ^ (a | b)
    regions = list(zip(_REGIONS, rows_of_each, _CLAIMS[wrong], strict=True))
    for region, rows, claim in regions:
        if claim == 0 and rows:
            count = rows.bit_count() // 2 ** (len(LETTER_TABLES) - len(names))
            first = rows & -rows  # its lowest bit
            true = [name for letter, name in names.items() if LETTER_TABLES[letter] & first]
            false = [name for name in names.values() if name not in true]
            case = ", and ".join(filter(None, [_are(true, "true"), _are(false, "false")]))
            if count == 1:
                return f"It overlooks the one case with {region}: {case}."
            return f"It overlooks {count} cases with {region}, as when {case}."
    for region, rows, claim in regions:
        if claim == 1 and not rows:
            return f"There is no case with {region}."
    return ""


class LogicMeaning(Meaning):
    variables = ALPHABET
    table_variables = LETTERS
    rewrites = {
        "De Morgan": _de_morgan,
        "Double negation": _double_negation,
        "Swap operands": _swap_operands,
    }

    def simpler(self, tree: Tree) -> Iterator[Tree]:
        return _smaller(tree)

    def shorter(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        return shorter_equivalents(tree)

    def reordered(self, tree: Tree) -> Iterator[tuple[int, Tree]]:
        return swapped_operands(tree)

    def refutation(self, trees: Sequence[Tree], wrong: str, names: Mapping[str, str]) -> str:
        words = {word for tree in trees for word in tree.words if word}
        if not words <= {*OPERATORS, *LETTERS}:
            return ""
        a, b = (node_tables(tree)[-1] or 0 for tree in trees)
        used = {letter: names.get(letter, letter) for letter in LETTERS if letter in words}
        return _refutation(a, b, used, wrong)

    def substitutes(self, word: str, in_use: Collection[str]) -> Sequence[str]:
        """Another connective; or another variable, of the input or new to it."""
        if word in OPERATORS:
            return [DUAL[word]] if word in DUAL else []
        used = [letter for letter in ALPHABET if letter in in_use]
        unused = [letter for letter in LETTERS if letter not in in_use]
        return [letter for letter in used + unused[:1] if letter != word]

    def formulas(
        self, variables: Sequence[str], rng: Random
    ) -> Iterator[tuple[Sequence[str], int]]:
        return formulas_over(variables, rng)

    def node_tables(self, tree: Tree) -> list[int | None]:
        return node_tables(tree)
