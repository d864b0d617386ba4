"""The pairs that a step makes anew are true, and never those that judge the model."""

import itertools

import numpy as np
import pytest

from engine.runs.request import command_to_repeat, configure
from engine.tasks.logic.truth import RELATIONS, canonical_table, table_relation
from engine.tasks.parts import draw_test
from engine.training.distributed import ProcessGroup
from engine.training.preparation import prepare_data
from engine.training.state import TrainState
from tests.support import close

SMALL = {"examples": 6000, "width": 16, "batch_size": 64, "curriculum": 0, "extra_pairs": 3000}


@pytest.fixture(scope="module")
def data():
    return prepare_data(configure("lstm", changes=SMALL, max_size=2))


def state_of(data):
    return TrainState(
        data.config, data.train, "numpy", "cpu", ProcessGroup(), None, data.extra_pairs
    )


def examples_of(data, batch):
    words = "(", ")", "", "", *data.config.words
    sides = [tuple(words[i] for i in ids) for ids in np.split(batch.ids, batch.starts[1:])]
    labels = (data.config.labels[label] for label in batch.labels)
    return [((sides[a], sides[b]), next(labels)) for a, b in batch.pairs]


def test_their_labels_are_true_and_as_common_as_in_the_data(data):
    batch = state_of(data).begin_step(0)
    examples = examples_of(data, batch)
    assert len(examples) == 64 + 3000
    assert all(table_relation(*map(canonical_table, sides)) == label for sides, label in examples)
    assert max(len(set(a + b) & set("abcdef")) for (a, b), _ in examples) == 4
    shares = [
        np.bincount(each.labels, minlength=len(RELATIONS)) / len(each.labels)
        for each in (batch, data.train)
    ]
    assert abs(shares[0] - shares[1]).max() < 0.03


def test_no_validation_or_test_pair_is_made(data):
    tests, _ = draw_test(data.config.find_task().generator, 2)
    held_out = {example.sides for example in (*data.validation_examples, *tests)}
    state = state_of(data)
    for step in range(5):
        made = {sides for sides, _ in examples_of(data, state.begin_step(step))[64:]}
        possible = set(itertools.permutations({side for sides in made for side in sides}, 2))
        assert possible & held_out
        assert not (made | {sides[::-1] for sides in made}) & held_out


def test_each_is_answered_as_it_would_be_alone(data):
    state = state_of(data)
    batch = state.begin_step(0)
    sides = [side for sides, _ in examples_of(data, batch)[-20:] for side in sides]
    alone = data.config.vocabulary().encode(sides)
    close(state.network(batch).numpy()[-20:], state.network(alone).numpy(), 1e-5)


def test_a_file_s_pairs_are_all_that_is_trained_on(tmp_path):
    file = tmp_path / "pairs.tsv"
    formulas = [f"( {a} ( and {b} ) )" for a, b in itertools.permutations("abcd", 2)]
    file.write_text("".join(f"<\t{each}\t{each[2]}\n" for each in formulas))
    assert (
        prepare_data(configure("lstm", changes={"extra_pairs": 9}, data=file)).extra_pairs is None
    )


def test_they_are_the_default_only_for_generated_logic(tmp_path):
    for preset in ("lstm", "transformer", "feedback"):
        generated, of_file = configure(preset), configure(preset, data=tmp_path)
        assert generated.settings.extra_pairs > 0 == of_file.settings.extra_pairs
        assert configure(preset, "listops").settings.extra_pairs == 0


def test_an_earlier_run_s_command_names_the_defaults_of_its_day():
    earlier = configure("lstm", changes={"extra_pairs": 0, "lr": 0.005, "steps": 9})
    stored = earlier.changed(command="treelens train --model lstm --steps 9")
    assert command_to_repeat(stored) == command_to_repeat(earlier) == earlier.command
