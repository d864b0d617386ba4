"""From any formula to the tree that a model reads: letters, and, or, not, in Bowman's shape."""

import string
from collections.abc import Mapping, Sequence

from engine.parses.syntax import Operation, Syntax, of_formula
from engine.tasks.logic.formula import SYMBOLS, Formula
from engine.tasks.logic.subformulas import OPERATORS, joined, negation
from engine.trees.tree import Span, Tree

ALPHABET = tuple(string.ascii_lowercase)
LETTERS = ALPHABET[:6]  # the variables of the public data, which every model knows
_ANY = "any variable"
Piece = int | str | None  # an operand's number, a leaf, or a reduce

# Each kind of term, written with and, or and not, in post-order.
_X, _Y = (0,), (1,)
_TEMPLATES: dict[str, tuple[Piece, ...]] = {
    "name": (_ANY,),
    "not": negation(_X),
    "and": joined(_X, "and", _Y),
    "or": joined(_X, "or", _Y),
    "nand": negation(joined(_X, "and", _Y)),
    "nor": negation(joined(_X, "or", _Y)),
    "implies": joined(negation(_X), "or", _Y),
    "implied": joined(_X, "or", negation(_Y)),
    "xor": joined(joined(_X, "or", _Y), "and", negation(joined(_X, "and", _Y))),
    "iff": joined(joined(_X, "and", _Y), "or", negation(joined(_X, "or", _Y))),
    "true": joined((_ANY,), "or", negation((_ANY,))),
    "false": joined((_ANY,), "and", negation((_ANY,))),
}


def lowered_size(kind: str, operand_sizes: Sequence[int]) -> int:
    """Count the nodes that `lower` makes of a term."""
    return sum(operand_sizes[piece] if isinstance(piece, int) else 1 for piece in _TEMPLATES[kind])


def choose_letters(formulas: Sequence[Formula]) -> dict[str, str]:
    """Map all their names at once, into a to f if that is enough. Names past z stay as they are."""
    names = list(dict.fromkeys(name for formula in formulas for name in formula.names))
    allowed = LETTERS if len(names) <= len(LETTERS) else ALPHABET
    letters = {name: name for name in names if name in allowed}
    for name in names:
        if name.lower() in allowed and name.lower() not in letters.values():
            letters[name] = name.lower()
    free = [letter for letter in allowed if letter not in letters.values()]
    others = [name for name in names if name not in letters]
    letters.update(zip(others, free, strict=False))
    return {name: letters.get(name, name) for name in names}


def lower(formula: Formula, letters: Mapping[str, str]) -> Tree:
    """Write out each term's template, with its operands' templates in their places."""
    spare = next(iter(letters.values()), LETTERS[0])  # to spell the constants with
    words: list[str | None] = []
    spans: list[Span] = []
    stack: list[Span] = []  # of the subtrees that have no parent yet
    waiting: list[tuple[int, int]] = [(len(formula.terms) - 1, 0)]  # a term, and its next piece
    while waiting:
        index, at = waiting.pop()
        term = formula.terms[index]
        template = _TEMPLATES[term.kind]
        is_last = at == len(template) - 1
        if not is_last:
            waiting.append((index, at + 1))
        piece = template[at]
        if isinstance(piece, int):
            waiting.append((term.operands[piece], 0))
            continue
        span = term.mark
        if piece is None:
            right, left = stack.pop(), stack.pop()
            span = term.span if is_last else (min(left[0], right[0]), max(left[1], right[1]))
        words.append(letters.get(term.name, spare) if piece == _ANY else piece)
        spans.append(span)
        stack.append(span)
    return Tree(tuple(words), tuple(spans))


def is_rewritten(formula: Formula) -> bool:
    return any(term.kind not in ("name", *OPERATORS) for term in formula.terms)


def typed_syntax(formula: Formula, tree: Tree) -> Syntax | None:
    """Lay the formula's own connectives, such as →, over the `tree` that `lower` made of it.

    An operand that a template repeats stands for its first copy.
    """
    sizes: list[int] = []
    for term in formula.terms:
        sizes.append(lowered_size(term.kind, [sizes[operand] for operand in term.operands]))
    operations = {}
    waiting = [(len(formula.terms) - 1, 0)]  # a term, and the first of its nodes
    while waiting:
        index, node = waiting.pop()
        term = formula.terms[index]
        roots: dict[int, int] = {}  # by the operand's number
        for piece in _TEMPLATES[term.kind]:
            size = sizes[term.operands[piece]] if isinstance(piece, int) else 1
            if isinstance(piece, int) and piece not in roots:
                waiting.append((term.operands[piece], node))
                roots[piece] = node + size - 1
            node += size
        if term.kind != "name":
            operations[node - 1] = Operation(SYMBOLS[term.kind], tuple(roots.values()))
    return of_formula(tree, operations.get)
