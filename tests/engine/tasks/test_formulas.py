import itertools
import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.tasks import all_tasks
from engine.tasks.logic import TASK, ParseError, parse, relation
from engine.tasks.logic.truth import canonical_table, table_relation
from engine.trees.tree import Tree
from tests.support import CASES

ROWS = [line.split("\t") for line in (CASES / "formulas.tsv").read_text("utf-8").splitlines()[1:]]
MORE = [
    ("( v ( or a ) )", "v or a"),
    ("(v a b c)", "a or b or c"),
    ("(-> a b c)", "not a or not b or c"),
    ("(nand a b c)", "not (a and b and c)"),
    ("(and a (or b))", "a and b"),
    ("(∧ (¬ a) (⊕ b c))", "not a and (b != c)"),
    ("&(a, |(b, c))", "a and (b or c)"),
    ("(Or(a, b) & Implies(b, c))", "(a or b) and (not b or c)"),
    ("Equivalent(a, b, c)", "a == b == c"),
    ("And() & a", "a"),
    ("a and if b, then c or d", "a and (not b or c or d)"),
    ("if if a then b then c", "(a and not b) or c"),
    ("a if and only if b", "a == b"),
    ("a or b != c", "a or (b != c)"),
    ("a ∨ b != c", "(a or b) != c"),
    ("a ^ b && c | d", "(a != b) and (c or d)"),
    ("a xor b and c", "a != (b and c)"),
    ("(a nand b) nand c", "(a and b) or not c"),
    ("\ufeffa\u00a0–> b", "not a or b"),
    ("p₁ ∧ p_1 ∧ p_{1}", "p_1"),
    (r"\(\overline{a \wedge b} \text{ or } \{\phi\}\)", "not (a and b) or φ"),
    (r"\phi \not\equiv {\sim}\varphi", "φ == varphi"),
    ("A V B", "A or B"),
    ("t & 1 | 0", "t"),
    ("K'*M", "not K and M"),
    ("(K + M)(K + N)", "K or (M and N)"),
    ("K.M + N’", "(K and M) or not N"),
    ("A'B + AB'", "A != B"),
    ("a(b + c)'' + (a + b)' c", "(a and (b or c)) or (not (a or b) and c)"),
    ("x1x2' + x3", "(x1 and not x2) or x3"),
    ("rain' v wet", "not rain or wet"),
    ("( a' ( + b ) )", "not a or b"),
    (r"\bar{k}_1", "not k_1"),
    (r"\overline{\phi}_{12}\bar{b} + c^\prime + d'_1", "(not φ_12 and not b) or not c or not d_1"),
    ("~Kv~M", "not K or not M"),
    ("(K&M)vN", "(K and M) or N"),
    ("Kv(M + N)", "K or M or N"),
    ("~p1V~p2", "not p1 or not p2"),
    ("uv(x + y)", "u and v and (x or y)"),
    ("q if p", "not p or q"),
    ("if p, q", "not p or q"),
    ("Only if q, p", "not p or q"),
    ("unless p and r, q", "(p and r) or q"),
    ("p and q unless r or s", "(p and q) or r or s"),
    ("p provided that q", "p or not q"),
    ("p just in case q", "p == q"),
    ("p only if q, and q only if p", "p == q"),
    ("if p then q, and if q then r", "(not p or q) and (not q or r)"),
    ("if p then q but not r", "not p or (q and not r)"),
    ("p or q but not r", "(p or q) and not r"),
    ("p or q, and r", "(p or q) and r"),
    ("p and either q or r or s", "p and (q or r or s)"),
    ("either p and q or both r and s", "(p and q) or (r and s)"),
    ("not either p or q", "not (p or q)"),
    ("it is not the case that both p and q", "not (p and q)"),
    ("not both p and q, and r", "not (p and q) and r"),
    ("neither p nor q nor r", "not (p or q or r)"),
    ("neither p nor q and r", "not (p or q) and r"),
    ("if neither p nor q, then r", "p or q or r"),
    ("if either p or q, if r, s", "not (p or q) or not r or s"),
    ("either p or q, but not both", "p != q"),
    ("p or q but not both p and r", "(p or q) and not (p and r)"),
    ("p and q but not both", "error at character 9"),
    ("either p or q and r", "error at character 15"),
    ("neither p or q", "error at character 15"),
    ("p only if q and q only if p", "error at character 19"),
    ("if p then q and if q then r", "error at character 17"),
    ("(a or b)(c or d)", "error at character 9"),
    ("P(x) -> Q(x)", "error at character 2"),
    ("a + b - c", "error at character 7"),
    ("a + wet grass", "error at character 9"),
    ("a & 1.0", "error at character 5"),
    (r"\bar{a + b}_1", "error at character 12"),
    ("K\u0305 + M", "not K or M"),
    ("K\u0304M\u0304", "not K and not M"),
    ("K\u0305M\u0305", "error at character 2"),
    ("K.Mv~N", "(K and M) or not N"),
    ("p if, and only if, q", "p == q"),
    ("If P then Q.", "not P or Q"),
    ("", "error at character 1"),
    ("(a]", "error at character 3"),
    ("a >> b", "error at character 3"),
    ("𝑎 ∧ ?", "error at character 5"),
    ("a and (or b)", "error at character 8"),
    ("(or a (and b c)", "error at character 1"),
    ("if a b", "error at character 6"),
    ("(not a b)", "error at character 2"),
    (r"a \foo b", "error at character 3"),
    ("a ↓ b ↓ c", "error at character 7"),
]
SIGNS = ["and", "or", "xor", "nand", "nor", "->", "←", "<->"]
formulas = st.recursive(
    st.sampled_from(["a", "b", "v", "rain", "P", "true", "0", r"\phi_{1,2}", "p_{i, j}'"]),
    lambda part: (
        st.builds("not {}".format, part)
        | st.builds("({} {} {})".format, part, st.sampled_from(SIGNS), part)
    ),
    max_leaves=7,
)


def python_table(text, names):
    """By Python's own operators, which share nothing with our parser."""
    return [
        bool(eval(text, dict(zip(names, row, strict=True))))
        for row in itertools.product([False, True], repeat=len(names))
    ]


@pytest.mark.parametrize(("typed", "meaning"), [*ROWS, *MORE])
def test_notations(typed, meaning):
    if meaning.startswith("error"):
        with pytest.raises(ValueError, match=r"expected|write") as error:
            parse(typed)
        assert error.value.position == int(meaning.split()[-1])
        return
    names = sorted(set(re.findall(r"\w+", meaning)) - {"not", "and", "or"})
    rows = itertools.compress(
        itertools.product(["~", ""], repeat=len(names)), python_table(meaning, names)
    )
    normal_form = " | ".join(" & ".join(map("".join, zip(row, names, strict=True))) for row in rows)
    assert relation(str(parse(typed)), normal_form) == "="


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("a", "~~a", "="),
        ("a & b", "a", "<"),
        ("a", "a & b", ">"),
        ("a", "~a", "^"),
        ("a & b", "~a", "|"),
        ("a | b", "~a", "v"),
        ("a", "b", "#"),
        ("0", "1", "<"),
        ("1", "a", ">"),
        ("a & ~a", "false", "="),
    ],
)
def test_the_first_relation_that_holds(a, b, expected):
    assert relation(a, parse(b)) == expected


@given(formulas)
def test_printing_then_parsing_gives_the_same_tree(text):
    first, second = parse(text), parse(str(parse(text)))
    assert [term[:3] for term in first.terms] == [term[:3] for term in second.terms]


@given(formulas, formulas)
def test_the_tree_that_a_model_gets_keeps_the_truth(a, b):
    question = TASK.read(a, b)
    assert table_relation(*map(canonical_table, question.sides)) == question.truth
    assert table_relation(*(tables[-1] for tables in question.node_truths)) == question.truth
    assert TASK.read(*map(str, question.trees)).sides == question.sides
    assert Tree.from_tokens(question.sides[0]).words == question.trees[0].words


@pytest.mark.parametrize("name", TASK.meaning.rewrites)
@given(formulas, st.integers())
def test_a_rewrite_keeps_the_truth_table(name, text, seed):
    text = f"{text} and z"
    assert relation(TASK.meaning.rewrites[name](text, Random(seed)), text) == "="


PIECES = [
    *"()[]{},^v~-<>=!\\$_01 \n'.+",
    "bc",
    "\\bar",
    "a",
    "if ",
    " then ",
    " and ",
    "or",
    "not ",
    "nand",
    "\u200b",
    "₁",
    "[MAX",
    "[SM ",
    "\u0301",
]


@pytest.mark.parametrize("task", all_tasks().values(), ids=all_tasks())
@settings(max_examples=400)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_tree_or_an_error_with_a_position(task, text):
    try:
        question = task.ask([task.parse(text)] * len(task.fields))
    except ParseError as error:
        assert 1 <= error.position <= len(text) + 1
    else:
        assert all(
            0 <= start < stop <= len(text) for tree in question.trees for start, stop in tree.spans
        )
        assert all(
            task.notation.node_text(tree, node)
            for tree in question.trees
            for node in range(len(tree))
        )


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"av'+(){}_1,", "bc", "_{1,2}", r"\bar", "Ē"]), max_size=6))
def test_whatever_is_read_prints_as_something_that_reads_the_same(pieces):
    try:
        reading = str(parse("".join(pieces)))
    except ParseError:
        return
    assert str(parse(reading)) == reading


def test_nodes_keep_their_place_in_the_text():
    text = "¬(𝑎 ∧ bee) or c"
    tree = TASK.read(text, "c").trees[0]
    assert [text[start:stop] for start, stop in tree.spans] == [
        "¬", "𝑎", "∧", "bee", "∧ bee", "𝑎 ∧ bee", "¬(𝑎 ∧ bee)", "or", "c", "or c", text,
    ]  # fmt: skip
    assert tree.node_at(text.index("bee")) == 3


@pytest.mark.parametrize(
    ("a", "b", "note"),
    [
        ("rain & b", "A", "rain as c, A as a"),
        ("a -> b", "a", "A is rewritten as ¬a ∨ b"),
        ("a | ~a", "a", "a constant formula"),
        ("~~a", "a", "a double negation"),
        ("a&b&c", "d&e", "more than four variables"),
    ],
)
def test_notes(a, b, note):
    assert note in " ".join(TASK.read(a, b).notes)


def test_limits():
    assert relation("(" * 50_000 + "a" + ")" * 50_000, "~" * 20_000 + "a") == "="
    twenty = [f"x{i}" for i in range(20)]
    assert relation(" & ".join(twenty), " | ".join(twenty)) == "<"
    assert relation(" & ".join(twenty), " | ".join(f"~{x}" for x in twenty)) == "^"
    for text, limit in [
        ("a" + " " * 200_000, "200,000 characters"),
        (" <-> ".join("a" * 30), "50,000 nodes"),
        (" & ".join([*twenty, *"abcdefg"]), "26 variables"),
    ]:
        with pytest.raises(ParseError, match=limit):
            relation(text, "x0")


def test_a_closing_full_stop_only_ends_the_sentence():
    assert parse("a and b.") == parse("a and b")
