"""Formulas that mean the same as a given one, and use only some of the connectives."""

import itertools
from collections.abc import Iterator, Sequence

from engine.tasks.logic.formula import SYMBOLS, Formula
from engine.tasks.logic.lowering import LETTERS
from engine.tasks.logic.truth import TRUTH_FUNCTIONS

# A truth table is an integer with a bit for each row.
_ROWS = 2 ** len(LETTERS)
_TRUE = 2**_ROWS - 1
_VARIABLES = [sum((row >> at & 1) << row for row in range(_ROWS)) for at in range(len(LETTERS))]
_MOST_TRIED = 100_000
_MOST_CONNECTIVES = 15
_LONGEST = 2000  # characters
_MOST_MARKED = 20

_Written = tuple[int, str]  # a table, and a formula that has it


def _joined(name: str, operands: Sequence[_Written]) -> _Written:
    table = TRUTH_FUNCTIONS[name](*(table for table, _ in operands)) & _TRUE
    texts, sign = [text for _, text in operands], SYMBOLS[name]
    return table, f"({texts[0]} {sign} {texts[1]})" if len(texts) == 2 else sign + "".join(texts)


def _formulas(leaves: Sequence[_Written], allowed: Sequence[str]) -> Iterator[_Written]:
    """Build formulas, the shortest first, from the first that was found for each table."""
    yield from leaves
    by_size = [list(leaves)]
    seen = {table for table, _ in leaves}
    for size in range(_MOST_CONNECTIVES):
        by_size.append([])
        for name in allowed:
            count = TRUTH_FUNCTIONS[name].__code__.co_argcount
            for sizes in itertools.product(range(size + 1), repeat=count):
                if sum(sizes) == size:
                    for operands in itertools.product(*(by_size[each] for each in sizes)):
                        yield (made := _joined(name, operands))
                        if made[0] not in seen:
                            seen.add(made[0])
                            by_size[-1].append(made)


def _ways(table: int, leaves: Sequence[_Written], allowed: Sequence[str]) -> Iterator[str]:
    tried = itertools.islice(_formulas(leaves, allowed), _MOST_TRIED)
    return (text for found, text in tried if found == table and len(text) <= _LONGEST)


def equivalents(formula: Formula, allowed: Sequence[str]) -> Iterator[str]:
    """Search for short ones, and then rewrite the formula's connectives one by one."""
    if len(formula.names) > len(LETTERS):
        return
    variables = {n: (table, f'"{n}"') for n, table in zip(formula.names, _VARIABLES, strict=False)}
    parts: list[_Written] = []
    is_rewritten = True
    for term in formula.terms:
        operands = [parts[index] for index in term.operands]
        table, _ = variables.get(term.name) or _joined(term.kind, operands)
        leaves = [variables[term.name]] if term.name else operands or list(variables.values())
        text = next(_ways(table, leaves, allowed), "") if is_rewritten else ""
        is_rewritten = bool(text)
        parts.append((table, text))
    whole = parts[-1][0]
    yield from itertools.islice(_ways(whole, list(variables.values()), allowed), _MOST_MARKED)
    if is_rewritten:
        yield from itertools.islice(_ways(whole, parts[-1:], allowed), _MOST_MARKED)
