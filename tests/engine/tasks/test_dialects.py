"""One notation for a whole question or file, and no truth where two remain."""

from random import Random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from engine.analysis.batching import trace_batch
from engine.errors import InputError
from engine.tasks.logic import TASK, parse, parser, relation
from engine.tasks.logic.parser import dialects_of_file
from engine.tasks.logic.readings import read_pair
from tests.support import bundled


def rows(table):
    return [[cell.strip() for cell in line.split(";")] for line in table.strip().splitlines()]


SETTLED = r"""
    (a ^ b) | (a ^ b); a ^ b; =
    a ^ b; (a | b) & ~(a & b); =
    ~(p ^ q); ~p v ~q; =
    ~a v (b ^ c); ~a | (b & c); =
    p and T; p; =
    p or F; p; =
    p ∧ ¬p; F; =
    wet ∧ tt; wet; =
    (J • ~N) v T; T v (J • ~N); =
    (J • ~N) v T; T; >
    p and "T"; p; <
    PvQ; Q v P; =
    pvq; qvp; =
    avb; b v a; =
    pvT; true; =
    ~(P&Q)->(R->(QvP)); ~(P&Q)->(R->(Q v P)); =
    ~Kv~M; ~(K&M); =
    AB + AC; A(B + C); =
    A+AB; A; =
    A + AA; A; =
    xy + x; x; =
    x1x2 + x1; x1; =
    abx + aby; ab(x + y); =
    AB; A*B; =
    (~AB); A'B; =
    A(BC); A*B*C; =
    Ē + K; ~E + K; =
    ĀB; ~A & B; =
    a == b && c; (a == b) && c; =
    a != b || c; (a xor b) or c; =
    a ∧ b == b ∧ a; true; =
    p unless q; p or q; =
    either p or q; p or q; =
    p only if q; p -> q; =
    neither p nor q; ~p & ~q; =
    not p but not q; ~p & ~q; =
    Rain only if wet; rain -> wet; =
    p~\land~q; p & q; =
    EN' + A; not EN or A; =
    RST' + EN; RST -> EN; =
    en' + rst; en -> rst; =
    up' + on; up -> on; =
    OE' + WE; OE -> WE; =
    ENABLE' + A; ENABLE -> A; =
    CLK'; not CLK; =
    SEL*A + SEL'*B; (SEL and A) or (not SEL and B); =
    ¬EN ⊕ A; EN ↔ A; =
    ABC + ABC'; AB; =
    AB or AC; A(B + C); =
    AB ⊕ AC; A(B ⊕ C); =
    A̅B + AB̅; A xor B; =
    !u.ok || u.admin; u.ok -> u.admin; =
    !user.active; !(user.active); =
    a.b.ok && a.b.on; a.b.ok; <
    user && user.active; user.active; <
    not u.admin or u.ok; u.admin -> u.ok; =
    ~K.M; M & ~K; =
    AB.C; C.B.A; =
    dvd and tv; dvd; <
"""
UNSETTLED = r"""
    a ^ b; a; < #
    ~(a ^ b); ~a | ~b; v =
    a == b and c; (a == b) and c; = >
    a & b == b & a; true; = <
    P v ~P; T; > =
    Rain and T; Rain; = <
    AB; A and B; # =
    ABX + ABY; AB; # <
    avb; bva; # =
    notwet; ~wet; # =
    on + no; on; = >
    EN + EN'; 1; < =
    A ^ B; A'B + AB'; = |
    rain.wet; rain and wet; = #
    rain.wet; rain; < #
    a.bc; b.ac; = #
    !p.x || q; p.x -> q; < =
    P & Q; p & q; # =
    p \land ~q; q; | <
"""


@pytest.mark.parametrize(("a", "b", "truth"), rows(SETTLED))
def test_both_sides_are_read_in_one_notation(a, b, truth):
    assert TASK.read(a, b).truth == relation(a, b) == truth
    assert TASK.read(b, a).truth == {"<": ">", ">": "<"}.get(truth, truth)


def test_formulas_that_were_parsed_alone_are_read_again_together():
    assert relation(parse("AB"), parse("A*B")) == "="


@pytest.mark.parametrize(("a", "b", "truths"), rows(UNSETTLED))
def test_two_readings_with_different_answers_give_no_truth(a, b, truths):
    question = TASK.read(a, b)
    assert question.truth is None
    assert [choice.truth for choice in question.choices] == truths.split()
    assert len({choice.title for choice in question.choices}) == 2
    with pytest.raises(InputError) as refusal:
        relation(a, b)
    for choice in question.choices:
        assert TASK.read(*choice.texts).truth == choice.truth
        for message in (str(refusal.value), question.notes[0]):
            assert all(part in message for part in (choice.title, *choice.texts))


@pytest.mark.parametrize(
    "name", ["rain", "WET", "up", "eve", "ivy", "x_ab", "is_wet", "Māori", "t"]
)
def test_a_word_is_one_variable(name):
    question = TASK.read(f"{name} + snow", f"snow + {name}")
    assert (question.truth, question.variables) == ("=", 2)
    assert question.readings[0].startswith(f"{name} ∨ snow")


NAMES = [*"ABPTFabpvĒ", "AB", "ab", "PvQ", "avb", "Kv", "Rain", "rain", "nota", "tt", "x_{1,2}"]
NAMES += ["EN", "A.B", "u.ok"]
typed = st.recursive(
    st.sampled_from([*NAMES, *(f'"{name}"' for name in [*NAMES, "both"])]),
    lambda part: (
        st.builds("~{}".format, part)
        | st.builds("({} {} {})".format, part, st.sampled_from([*"^&|+v→⊕", "==", "&&"]), part)
    ),
    max_leaves=4,
)


@settings(max_examples=150)
@given(typed, typed)
def test_what_is_shown_has_one_reading_and_the_same_truth(a, b):
    question = TASK.read(a, b)
    shown = TASK.read(*(reading.split("  ·")[0] for reading in question.readings))
    assert (shown.readings, shown.sides) == (question.readings, question.sides)
    assert shown.truth == (question.truth or question.choices[0].truth)
    for choice in question.choices:
        assert relation(*choice.texts) == choice.truth
    alone = parse(a)
    assert [term[:3] for term in parse(str(alone)).terms] == [term[:3] for term in alone.terms]


@settings(max_examples=100)
@given(typed, typed, st.integers(0, 1))
def test_a_side_that_is_written_anew_keeps_the_truth(a, b, side):
    question = TASK.read(a, b)
    assume(question.truth)
    text = TASK.meaning.rewrites["Double negation"](str(question.trees[side]), Random(0))
    assert relation(*TASK.texts_with(question, side, text)) == question.truth
    assert TASK.with_side(question, side, question.trees[side]).truth == question.truth


def test_the_other_side_stays_as_typed_unless_it_would_be_misread():
    assert TASK.texts_with(TASK.read("rain & b", "~rain"), 0, "b or a") == ["b ∨ rain", "~rain"]
    assert TASK.texts_with(TASK.read("A + B", "AB"), 0, "b or a") == ("B ∨ A", "A ∧ B")


def test_a_further_input_of_a_batch_is_read_in_the_notation_of_the_question():
    batch = trace_batch(bundled("tree-lstm").trace("A + B", "A"), ["AB"])
    assert str(batch.trees[-1]) == "( a ( and b ) )"


def test_a_model_answers_but_is_not_marked_where_there_are_two_readings():
    verdict = bundled("tree-lstm").trace("a ^ b", "a").verdict
    assert verdict.truth is None and verdict.prediction and "If ^ is xor" in verdict.notes[0]


def test_one_row_settles_the_notation_of_a_file():
    row = ["a ^ b", "a"]
    assert read_pair(row, dialects_of_file([*row, "a v c", "c"])).truth == "<"
    assert read_pair(row, dialects_of_file([*row, "a & c", "c"])).truth == "#"
    assert read_pair(row, dialects_of_file([*row, "a v c", "Q & A, part two"])).truth == "<"
    assert read_pair(["AB", "A"], dialects_of_file(["AB", "A", "B + C", "C"])).truth == "<"
    assert read_pair(["K.M", "M.K"], dialects_of_file(["K.M", "M.K"])).truth == "="
    with_words = ["rain + wet", "r", "a + i + n + w + e + t"]
    assert str(read_pair(["rain", "a + rain"], dialects_of_file(with_words)).formulas[0]) == "rain"
    with pytest.raises(InputError, match=r"If \^ is “and”.*A entails B.*If \^ is xor.*independent"):
        read_pair(row, dialects_of_file(row))
    with pytest.raises(InputError, match="formula B, character 4"):
        read_pair(["a", "a &"], dialects_of_file(row))


def test_a_file_is_not_parsed_to_find_its_notation(monkeypatch):
    parsed = []
    tokenise = parser.tokenise
    monkeypatch.setattr(parser, "tokenise", lambda text: parsed.append(text) or tokenise(text))
    dialects_of_file(f"x{i}&~(x{j}|x{k})" for i in range(9) for j in range(9) for k in range(9))
    assert len(parsed) <= 9
