"""SCAN's grammar, interpreter and splits."""

import re
from collections import Counter

import pytest

from engine.errors import InputError
from engine.runs.request import configure
from engine.tasks import get_task

SCAN = get_task("scan")


def rows(examples):
    return Counter((example.texts[0], example.label) for example in examples)


def public_rows(folder, name):
    lines = (folder / "scan" / name).read_text().splitlines()
    return Counter(re.fullmatch("IN: (.*) OUT: (.*)", line).groups() for line in lines)


@pytest.mark.parametrize(("split", "name"), [("jump", "addprim_jump"), ("length", "length")])
def test_the_commands_and_the_splits_are_the_public_ones(public_data, split, name):
    public = [public_rows(public_data, f"tasks_{part}_{name}.txt") for part in ("train", "test")]
    assert list(map(rows, SCAN.generator.fixed_split(split))) == public
    assert set(rows(SCAN.examples)) == {*public[0], *public[1]} and len(SCAN.examples) == 20_910


@pytest.mark.parametrize(
    ("split", "sizes"),
    [
        ("simple", (16_833, 4077)),
        ("jump", (14_670, 7706)),
        ("turn-left", (21_890, 1208)),
        ("length", (16_990, 3920)),
        ("around-right", (15_225, 4476)),
    ],
)
def test_no_split_trains_or_validates_on_its_test(split, sizes):
    train, test = SCAN.generator.fixed_split(split)
    assert (len(train), len(test)) == sizes
    used = configure("templates", "scan", split=split).source(None, True).training(10**6)
    assert rows(used[0]) + rows(used[1]) == rows(train)
    assert not rows(train) & rows(test) and not rows(used[0]) & rows(used[1])
    alone = {"jump": "jump", "turn-left": "turn left"}.get(split)
    if alone:
        assert {text for text, _ in rows(used[0]) if alone in text} == {alone}


def test_a_typed_command_has_its_truth_its_tree_and_the_truth_of_its_parts():
    question = SCAN.read(" Jump opposite left  after turn right twice")
    turns = "I_TURN_RIGHT I_TURN_RIGHT"
    assert question.truth == f"{turns} I_TURN_LEFT I_TURN_LEFT I_JUMP"
    (tree,) = question.trees
    assert str(tree) == "( ( ( ( jump opposite ) left ) after ) ( ( turn right ) twice ) )"
    start, stop = tree.spans[-2]
    assert question.texts[0][start:stop] == "turn right twice"
    assert question.node_truths[0][-2] == turns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: expected walk, look, run, jump or turn, but found the end"),
        ("turn", "character 5: expected left, opposite, around or right, but found the end"),
        ("jump around up", "character 13: expected left or right, but found 'up'"),
        ("run twice twice", "character 11: expected the end, and or after, but found 'twice'"),
    ],
)
def test_a_bad_command_says_where_and_why(text, message):
    with pytest.raises(InputError, match=message):
        SCAN.read(text)


def test_a_false_output_in_a_file_is_a_bad_row(tmp_path):
    file = tmp_path / "rows.txt"
    file.write_text("IN: run OUT: I_RUN\nIN: run twice OUT: I_RUN\nIN: fly OUT: I_RUN\n")
    reading = SCAN.read_file(file)
    assert len(reading.examples) == 1
    assert "line 2: the output is 'I_RUN', not 'I_RUN I_RUN'" in reading.bad_rows[0]
    assert "line 3: 'fly' is no command" in reading.bad_rows[1]
