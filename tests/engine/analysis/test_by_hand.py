"""Trees that a person builds, and the questions of a lesson."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import engine
from engine import autograd
from engine.analysis.by_hand import Built, refusal
from engine.analysis.exercises import Attempt, Exercise, Setting, check_fits, mark
from engine.errors import InputError
from engine.trees.tree import Tree
from tests.support import bundled, close

TREE_RNN = bundled("tree-rnn")
PAIR = "not rain and wind", "wind"


@settings(max_examples=40)
@given(st.lists(st.sampled_from("SR"), max_size=20))
def test_each_card_is_what_the_cell_makes_of_the_moves_so_far(wishes):
    trace = TREE_RNN.trace("not (a or b) and c", "c")
    words = iter(word for word in trace.sides[0].parse.words if word)
    encoder = TREE_RNN.network.encoder
    moves, stack = "", []
    for move in wishes:
        if refusal(move, moves, 6):
            continue
        moves += move
        if move == "S":
            stack.append(encoder.embedding.weight.numpy()[TREE_RNN.vocabulary[next(words)]])
        else:
            right, left = (autograd.tensor(stack.pop()[None]) for _ in range(2))
            stack.append(encoder.op(left, right).detach().numpy()[0])
    built = Built(trace, 0, moves)
    nodes = built.side.parse.stack_after(len(moves))
    assert len(nodes) == len(stack) and built.is_finished == (len(moves) == 11)
    for node, vector in zip(nodes, stack, strict=True):
        close(built.states.states[node], vector, 1e-5)


def test_a_wrong_tree_gets_the_verdict_of_the_formula_that_it_is():
    built = Built(TREE_RNN.trace(*PAIR), 0, "SSSSRRR")
    (expected,) = TREE_RNN.predict([("not (rain and wind)", "wind")])
    assert built.verdict.probabilities == pytest.approx(expected.probabilities)
    assert (built.verdict.truth, built.verdict.prediction) == ("<", "v")
    assert built.other_reading.texts[0] == "¬(rain ∧ wind)"
    assert built.side.name(6) == "¬(rain ∧ wind)" and not built.is_true_tree
    assert Built(TREE_RNN.trace(*PAIR), 0, "SSRSRSR").other_reading is None


@pytest.mark.parametrize(
    ("name", "text"),
    [("listops", "[MAX 2 [MIN 4 7 ] 0 ]"), ("english", "(S (NP the long act) (VP drags))")],
)
def test_other_tasks_take_the_true_tree_and_any_other(name, text):
    trace = bundled(name).trace(text)
    moves = "".join(step[0].upper() for step in trace.sides[0].steps)
    built = Built(trace, 0, moves)
    assert built.is_true_tree
    assert built.verdict.probabilities == pytest.approx(trace.verdict.probabilities)
    shifts = moves.count("S")
    other = Built(trace, 0, "S" * shifts + "R" * (shifts - 1))
    assert other.verdict.probabilities != trace.verdict.probabilities
    assert Tree.from_tokens(other.side.question.sides[0]).heights[-1] == shifts - 1


@pytest.mark.parametrize(
    ("moves", "cause"),
    [("SR", "move 2: a reduce"), ("SSSSS", "no word left"), ("SX", "'X'"), ("S" * 99, "7 moves")],
)
def test_impossible_moves_are_named(moves, cause):
    with pytest.raises(InputError, match=cause):
        Built(TREE_RNN.trace(*PAIR), 0, moves)


def marked(kind, attempt, trace=None, **fields):
    return mark(Exercise(kind, "?", **fields), Setting(trace or TREE_RNN.trace(*PAIR), 0), attempt)


@pytest.mark.parametrize(
    ("typed", "is_right", "reason"),
    [
        ("not (rain or not wind)", True, "same truth table"),
        ("¬rain ∧ wind", False, "very same"),
        ("wind and not rain", False, "does not allow ∧"),
        ("wind", False, "A entails B"),
        ("not (a or not b)", False, "independent"),  # other names are other facts
    ],
)
def test_an_equivalent_is_marked_by_its_truth_table(typed, is_right, reason):
    found = marked("equivalent", Attempt(typed=typed), without=("and",))
    assert found.is_right == is_right and reason in found.reason


def test_an_equivalent_is_read_in_the_notation_of_its_page():
    algebra = TREE_RNN.trace("AB", "A + B")
    assert marked("equivalent", Attempt(typed="B and A"), algebra).is_right
    assert marked("equivalent", Attempt(typed="BA"), algebra).is_right
    with pytest.raises(InputError, match="can mean b ∧ a, or b ⊕ a"):
        marked("equivalent", Attempt(typed="b ^ a"), TREE_RNN.trace("a and b", "a"))


def test_fooling_needs_a_new_input_and_no_help_from_switched_off_heads():
    trace = bundled("transformer").trace("a", "b")
    hard = "not (a or b) and (c or d)", "not a"
    assert not marked("fool", Attempt(texts=hard, edits=(engine.Ablate(0, 0),)), trace).is_right
    assert marked("fool", Attempt(texts=("(a or b) and not (c and d)", "a or b")), trace).is_right
    with pytest.raises(InputError, match="change the input"):
        marked("fool", Attempt(texts=("a ", "B")), trace)


@pytest.mark.parametrize(
    ("kind", "attempt", "cause"),
    [
        ("truth", Attempt(), "choose an answer"),
        ("equivalent", Attempt(typed="a and"), "character"),
        ("true tree", Attempt(texts=PAIR), "By hand"),
        ("true tree", Attempt(texts=PAIR, moves="SSR"), "go on"),
        ("wrong tree", Attempt(texts=("a", "b"), moves="S"), "Reset"),
        ("head", Attempt(texts=PAIR), "exactly one"),
    ],
)
def test_what_is_no_answer_yet_is_not_marked(kind, attempt, cause):
    with pytest.raises(InputError, match=cause):
        marked(kind, attempt)


@pytest.mark.parametrize(
    ("kind", "model", "texts", "cause"),
    [
        ("head", "tree-rnn", PAIR, "no heads"),
        ("true tree", "lstm", PAIR, "not told a tree"),
        ("equivalent", "listops", ["[MAX 1 2 ]"], "logic"),
        ("truth", "english", ["a fine film"], "no true answer"),
        ("prediction", "shakespeare", ["To be"], "too many"),
    ],
)
def test_a_question_that_cannot_be_marked_is_refused(kind, model, texts, cause):
    with pytest.raises(InputError, match=cause):
        check_fits(Exercise(kind, "?"), Setting(bundled(model).trace(*texts), 0))
