"""`worlds` beyond the six variables that it was trained on."""

import json
import string

import pytest

import engine
from engine.errors import InputError
from engine.tasks.logic import relation
from tests.support import bundled

ALL = " or ".join(string.ascii_lowercase)


def test_the_drawn_worlds_hold_every_assignment_of_six_variables():
    model = bundled("worlds")
    coins = model.network.encoder.test_coins[[model.vocabulary[letter] for letter in "abcdef"]]
    assert len(set(map(tuple, coins.T))) == 64


def test_twenty_six_variables_get_a_prediction_and_a_note():
    (verdict,) = bundled("worlds").predict([("a and z", ALL)])
    assert (verdict.prediction, verdict.truth) == ("<", "<")
    assert "320 of the 67,108,864 assignments" in " ".join(verdict.notes)


def test_own_names_get_letters_and_other_models_say_what_they_know():
    pair = "(rain | snow) & (x1 | x2 | x3 | x4 | x5)", "rain | snow"
    assert bundled("worlds").predict([pair])[0].prediction == "<"
    (verdict,) = bundled("tree-rnn").predict([pair])
    assert verdict.prediction is None and "six variables, and this input has 7" in verdict.notes[0]


def test_more_slots_find_a_rarer_world(cli):
    arguments = "predict", " & ".join("abcdefghij"), "a & ~a", "--json"
    assert json.loads(cli(*arguments, "--slots", 16))["prediction"] == "="
    assert json.loads(cli(*arguments, "--slots", 4096))["prediction"] == ">"


@pytest.mark.parametrize(
    ("name", "slots", "cause"), [("lstm", 9, "draws no worlds"), ("worlds", 0, "from 1 to 4,096")]
)
def test_slots_are_checked(name, slots, cause):
    with pytest.raises(ValueError, match=cause):
        engine.load(name, slots=slots)


def test_a_file_of_many_variables_is_read_by_the_models_that_know_them(cli, tmp_path):
    rows = cli("generate", "--size", 14, "--variables", 10, "--count", 40)
    (data := tmp_path / "pairs").write_text(rows)
    found = bundled("worlds").evaluate(data)
    assert found["n"] == 40 and found["accuracy"] > 0.9
    with pytest.raises(ValueError, match="knows 6 variables"):
        bundled("tree-rnn").evaluate(data)


def test_exact_truth_has_limits():
    assert relation(ALL, " or ".join(string.ascii_lowercase[:-1])) == ">"
    with pytest.raises(InputError, match="limited to 26 variables"):
        relation(ALL, "extra")
    with pytest.raises(InputError, match="1,562 names and operators"):
        relation(" or ".join([ALL] * 40), "a")


def test_a_note_says_exactly_when_an_assignment_is_missing():
    pair = "not a and b and c", "d and not e and f"
    few, enough = (engine.load("worlds", slots=n).predict([pair])[0] for n in (256, 320))
    assert "63 of the 64 assignments" in " ".join(few.notes)
    assert "assignments" not in " ".join(enough.notes)
