"""The logic task, as the rest of the program sees it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from engine.data.examples import Example
from engine.data.files import DataFile
from engine.data.reading import Reading, ReadOptions
from engine.errors import ParseError, as_sentence, counted
from engine.tasks.base import Question, Sample, Task
from engine.tasks.logic import rows
from engine.tasks.logic.edits import LogicMeaning
from engine.tasks.logic.formula import Formula, write
from engine.tasks.logic.generator import LARGEST_PUBLIC_SIZE, USUAL_VARIABLES, LogicGenerator
from engine.tasks.logic.lowering import LETTERS, choose_letters, is_rewritten, lower, typed_syntax
from engine.tasks.logic.notation import LogicNotation
from engine.tasks.logic.parser import dialects_of_question, parse, parse_in_first, parses
from engine.tasks.logic.readings import choices, in_words, readings
from engine.tasks.logic.spans import canonical_spans
from engine.tasks.logic.subformulas import OPERATORS, count_operators, has_double_negation
from engine.tasks.logic.truth import ALWAYS, RELATIONS, node_tables, table_relation
from engine.tasks.parts import Benchmark
from engine.trees.forest import Ints
from engine.trees.tree import Tree


def _unusual_notes(
    sides: Sequence[Sequence[str]], tables: Sequence[int | None], variables: int
) -> list[str]:
    """`tables` holds each side's truth table, if the pair has no more than six variables."""
    found = []
    if any(table in (0, ALWAYS) for table in tables):
        found.append("a constant formula")
    if any(map(has_double_negation, sides)):
        found.append("a double negation")
    if variables > USUAL_VARIABLES:
        found.append("more than four variables")
    return [f"Unlike the usual training data: {', '.join(found)}."] if found else []


def _contains(patterns: list[str], example: Example) -> bool:
    text = " ".join((*example.sides[0], *example.sides[1]))
    return any(pattern in text for pattern in patterns)


def _from_seven_operators(*percents: int) -> dict[int, float]:
    return {size: percent / 100 for size, percent in enumerate(percents, 7)}


# How the literature trains and tests on the pairs of Bowman et al. (2015).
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


class LogicTask(Task):
    name = "logic"
    title = "Logic"
    asks = "How are A and B related? Does one follow from the other?"
    size_name = "operators"
    fields = ("A", "B")
    labels = tuple(RELATIONS)
    words = (*OPERATORS, *LETTERS)
    types_brackets = True
    first_preset = "worlds"
    notation = LogicNotation()
    benchmark = BENCHMARK
    generator = LogicGenerator()
    meaning = LogicMeaning()
    samples = (
        Sample("The models disagree", ("(rain or wind) and ((cold and rain) or wind)", "wind")),
        Sample("A first look", ("not (a and b) or (c and d)", "¬a ∧ c")),
        Sample("Four shifts and three reduces", ("( ( not a ) ( or d ) )", "d")),
        Sample("De Morgan's law: two trees, one meaning", ("¬(a ∧ b)", "¬a ∨ ¬b")),
        Sample(
            "Brackets matter: the same words, another tree", ("(a or b) and c", "a or (b and c)")
        ),
        Sample("Exact opposites", ("a or not b", "b and not a")),
        Sample("Your own names and arrows", ("(rain -> wet) and rain", "wet")),
        Sample("Double negation: few models have seen one", ("not not (a or b)", "a or b")),
        Sample(
            "Twice as long as anything in training",
            ("¬((a ∨ ¬b) ∧ ¬(c ∧ d)) ∧ (¬(b ∧ ¬c) ∨ (¬a ∧ d))", "b ∨ (c ∧ d)"),
        ),
    )

    def parse(self, text: str) -> Formula:
        return parse(text)

    def parser_for(self, texts: Sequence[str]) -> Callable[[str], Formula]:
        return partial(parse_in_first, possible=dialects_of_question(texts))

    def ask(self, parsed: Sequence[Formula]) -> Question:
        texts = [formula.text for formula in parsed]
        found = readings(texts, dialects_of_question(texts))
        offered = choices(found) if len(found) > 1 else ()
        parsed = found[0].formulas
        letters = choose_letters(parsed)
        trees = tuple(lower(formula, letters) for formula in parsed)
        sides = tuple(tree.tokens for tree in trees)
        sizes = [count_operators(side) for side in sides]
        tables = tuple(node_tables(tree) for tree in trees) if len(letters) <= len(LETTERS) else ()

        doubt = f"{as_sentence(in_words(offered))} The models get the first." if offered else ""
        notes = [doubt] if doubt else []
        notes += _unusual_notes(sides, [table[-1] for table in tables], len(letters))
        renamed = [f"{name} as {letter}" for name, letter in letters.items() if name != letter]
        if renamed:
            notes.append(f"The models see {', '.join(renamed)}.")
        syntaxes = []
        for name, formula, tree in zip(self.fields, parsed, trees, strict=True):
            syntaxes.append(typed_syntax(formula, tree) if is_rewritten(formula) else None)
            if syntaxes[-1]:
                notes.append(f"{name} is rewritten as {self.notation.node_text(tree, tree.root)}.")

        lines = tuple(
            f"{text}  ·  {counted(size, 'operator')}{' once rewritten' if syntax else ''}"
            for text, size, syntax in zip(write(parsed), sizes, syntaxes, strict=True)
        )
        return Question(
            sides=sides,
            truth=None if offered else found[0].truth,
            choices=offered,
            doubt=doubt,
            size=max(sizes),
            notes=tuple(dict.fromkeys(notes)),
            variables=len(letters),
            trees=trees,
            syntaxes=tuple(syntaxes) if any(syntaxes) else (),
            readings=lines,
            node_truths=tables,
            names=tuple((letter, name) for name, letter in letters.items() if name != letter),
        )

    def spelt_out(self, text: str, beside: Sequence[str]) -> list[str]:
        possible = dialects_of_question([text, *beside])
        return [str(formula) for (formula,), _ in parses([text], possible)]

    def texts_with(self, question: Question, side: int, text: str) -> Sequence[str]:
        """The other side stays as it was typed, unless its notation would then be in doubt."""
        formulas = list(next(parses(question.texts, dialects_of_question(question.texts)))[0])
        formulas[side] = parse(text).renamed(dict(question.names))
        written = write(formulas)
        texts = [*question.texts[:side], written[side], *question.texts[side + 1 :]]
        with suppress(ParseError):
            if [list(each) for each, _ in parses(texts, dialects_of_question(texts))] == [formulas]:
                return texts
        return written

    def read_quickly(self, *texts: str) -> Question:
        """A pair in Bowman's own form needs no parser."""
        found = [side for text in texts if (side := rows.canonical(text))]
        if not len(found) == len(texts) == 2:
            return self.read(*texts)
        sides, tables, sizes = zip(*found, strict=True)
        variables = set(LETTERS).intersection(sides[0] + sides[1])
        notes = _unusual_notes(sides, tables, len(variables))
        return Question(
            sides=sides,
            truth=table_relation(*tables),
            size=max(sizes),
            notes=tuple(notes),
            variables=len(variables),
            texts=texts,
        )

    def read_alone(self, text: str, with_trees: bool) -> Question:
        if not with_trees and (side := rows.canonical(text)):
            return Question(sides=(side[0],), truth=None, size=side[2])
        formula = parse(text)
        letters = choose_letters([formula])
        tree = lower(formula, letters)
        size = count_operators(tree.tokens)
        return Question((tree.tokens,), None, size, variables=len(letters), trees=(tree,))

    def token_spans(self, texts: Sequence[str]) -> Ints | None:
        return canonical_spans(texts) if texts and all(map(rows.canonical, texts)) else None

    def truth_of(self, trees: Sequence[Tree]) -> str | None:
        return self.read_quickly(*map(str, trees)).truth

    def read_rows(self, file: DataFile, options: ReadOptions) -> Reading:
        return rows.read_rows(file, options)
