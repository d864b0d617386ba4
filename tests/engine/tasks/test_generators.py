import itertools
from collections import Counter
from random import Random

import pytest

from engine.data.reading import ReadOptions
from engine.tasks import get_task
from engine.tasks.logic.generator import PUBLIC_COUNTS
from engine.tasks.sources import Source
from tests.support import close

LOGIC, LISTOPS = get_task("logic"), get_task("listops")


@pytest.mark.parametrize(
    ("task", "low", "high"), [(LOGIC, 7, 12), (LOGIC, 200, 200), (LISTOPS, 1, 20), (LISTOPS, 6, 6)]
)
def test_generated_examples_have_their_size_and_their_true_label(task, low, high):
    for example in itertools.islice(task.generator.generate(low, high, Random(0)), 30):
        question = task.read(*task.notation.write_example(example))
        assert (question.truth, question.size, question.sides) == (
            example.label,
            example.size,
            example.sides,
        )
        assert low <= example.size <= high


def test_the_mix_is_the_public_one_and_validation_is_apart():
    train, validation = Source(LOGIC, None, max_size=6).training(20_000)
    assert not {e.sides for e in train} & {e.sides for e in validation}
    sizes, labels = Counter(e.size for e in train), Counter(e.label for e in train)
    close(
        [sizes[s] / len(train) for s in range(7)],
        [n / sum(PUBLIC_COUNTS) for n in PUBLIC_COUNTS],
        0.01,
    )
    close([labels[label] / len(train) for label in "#=^"], [0.53, 0.02, 0.02], 0.015)


@pytest.mark.parametrize(
    ("split", "pattern"), [("A", "( and ( not a ) )"), ("B", "( and ( not"), ("C", "( or ( not")]
)
def test_a_split_keeps_its_pattern_out_of_training(split, pattern):
    def count(split):
        parts = Source(LOGIC, None, max_size=6, split=split).training(2000)
        return sum(pattern in " ".join(side) for part in parts for e in part for side in e.sides)

    assert count(split) == 0 < count(None)


def test_a_split_is_tested_on_longer_pairs_with_the_pattern():
    examples = Source(LOGIC, None, max_size=6, split="A").test()
    assert min(e.size for e in examples) == 7
    assert all("( and ( not a ) )" in " ".join(e.sides[0] + e.sides[1]) for e in examples)


def test_files_above_the_cut_off_stay_unread(tmp_path):
    (tmp_path / "train1").write_text("".join(f"not {a}\t{b}\n" for a in "abcd" for b in "abc"))
    (tmp_path / "train9").write_text("")
    assert sum(map(len, Source(LOGIC, tmp_path, max_size=6).training(0))) == 11  # and a test


def test_one_file_is_split_three_ways_by_the_seed(tmp_path):
    rows = [f"[SM {a} {b} ]\n" for a in range(10) for b in range(10)]
    (tmp_path / "all").write_text("".join(rows * 2))
    source = Source(LISTOPS, tmp_path / "all", seed=3, options=ReadOptions(is_training_data=True))
    train, validation, test = (set(part) for part in (*source.training(0), source.test()))
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (
        81,
        9,
        10,
        100,
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[MAX 2 [MIN 4 7 ] 0 ]", "4"),
        ("[med 1, 2, 5, 9]", "3"),
        ("[SM 9 9 9]", "7"),
        ("( ( ( [MAX 2 ) 9 ) ] )", "9"),
    ],
)
def test_listops_values(text, value):
    assert LISTOPS.read(text).truth == value


def test_listops_leans_left():
    assert str(LISTOPS.read("[MAX 2 9 ]").trees[0]) == "( ( ( [MAX 2 ) 9 ) ] )"
