"""Holding out a combination, a value of a column, or all beyond a depth."""

import json

import pytest

import engine
from engine.inference.held_out import held_out_examples
from engine.training.preparation import prepare_data
from tests.support import ARITHMETIC, TINY, sets

FILE = {key: value for key, value in TINY.items() if key != "examples"}


def parts(model):
    """Give the examples for training and validation, and those for the test."""
    config = model.config
    source = config.source(model.training_data, is_training_data=True)
    train, validation = source.training(config.settings.examples)
    assert len(train) == len(prepare_data(config).train)
    return train + validation, held_out_examples(model, model.training_data).examples


@pytest.fixture
def rows(tmp_path):
    """Trees of depth 1 to 4. The first is in both genres, and the labels have no telling name."""
    lines = ["y,tree,genre", "0,( a w0 ),news"]
    for number in range(120):
        tree = f"w{number}"
        for _ in range(1 + number % 4):
            tree = f"( a {tree} )"
        lines.append(f"{number % 2},{tree},{'news' if number % 3 else 'sci fi'}")
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    return tmp_path / "rows.csv"


def test_a_task_s_split_is_tested_on_and_never_trained_on(cli, monkeypatch):
    monkeypatch.setattr("engine.tasks.parts._DRAWS_A_SIZE", 600)
    model = engine.train("tree-rnn", code=ARITHMETIC, split="times-nine", steps=1, **TINY)
    seen, test = parts(model)
    assert len(seen) > 350 and not any("* 9" in each.texts[0] for each in seen)
    assert any("9 *" in each.texts[0] for each in seen)
    assert all("* 9" in each.texts[0] for each in test)
    assert {each.size for each in test} >= set(range(2, 9))
    assert "of split times-nine" in cli("report", model.run.path)  # without its code


def test_a_value_of_a_column_is_the_whole_test(rows, tmp_path):
    options = dict(task="trees", hold_out="genre=sci fi", steps=1, **FILE)
    model = engine.train("tree-rnn", data=rows, **options)
    seen, test = parts(model)
    assert (len(seen), len(test)) == (80, 40) and model.labels == ("0", "1")
    assert not {each.sides for each in seen} & {each.sides for each in test}
    assert model.evaluate(by="genre")["by_genre"].keys() == {"sci fi"}
    assert "--hold-out 'genre=sci fi'" in model.config.command.replace('"', "'")

    (folder := tmp_path / "parts").mkdir()
    rows.rename(folder / "train.csv")
    (folder / "test.csv").write_text("y,tree,genre\n1,( a x ),sci fi\n0,( a z ),news\n")
    assert engine.train("tree-rnn", data=folder, **options).evaluate()["n"] == 41


def test_all_beyond_a_depth_is_tested_on_and_the_figure_marks_it(rows, cli, tmp_path, qapp):
    options = dict(task="trees", data=rows, label_column="y", max_depth=2, steps=1, **FILE)
    models = engine.sweep("lstm", seed=[0, 1], out=tmp_path / "study", **options)
    (seen, test), (_, same_test) = map(parts, models)
    assert max(each.texts[0].count("(") for each in seen) == 2 and test == same_test
    assert sum(each.texts[0].count("(") > 2 for each in test) == 60 < len(test)
    printed = cli("report", tmp_path / "study", "-o", tmp_path / "depth.svg")
    assert "Depth" in printed and "3†" in printed and "2†" not in printed
    assert ">cut-off<" in (tmp_path / "depth.svg").read_text("utf-8")


def test_generated_examples_are_cut_off_by_depth_too(cli):
    logic = engine.train("tree-rnn", max_depth=2, steps=1, **TINY)
    assert max(logic.task.depth(each, None) for each in parts(logic)[0]) == 2
    assert len(parts(logic)[0]) > 0.5 * TINY["examples"]
    assert "two cut-offs: depth 2 and 6 operators" in cli("report", logic.run.path)
    own = engine.train("tree-rnn", code=ARITHMETIC, max_depth=4, steps=1, **TINY)
    assert own.config.largest_size == 4 and "cut-off of 4" in cli("report", own.run.path)
    assert "5" in json.loads(cli("report", logic.run.path, "--json"))["models"][0]["groups"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--hold-out genre=News", "no example to test on; that column holds 'news', 'sci fi'"),
        ("--hold-out topic=news", "its columns are: 'y', 'tree', 'genre'"),
        ("--hold-out genre", "COLUMN=VALUE"),
        ("--hold-out y=1", "--hold-out y=1 leaves only the label '0' to train on"),
        ("--max-depth 4", "the deepest test example has depth 4"),
        ("--max-depth 0", "--max-depth 0 leaves no example to train on"),
        ("--split all", "--split all leaves no example to train on"),
        ("--split none", "no example to test on; it is given texts such as"),
        ("--split broken", "own.py, line"),
        ("--split other", "its splits are: all, none, broken"),
        ("--split all --hold-out a=b", "give --data"),
    ],
)
def test_a_split_with_an_empty_side_is_refused_before_training(words, cause, rows, cli, tmp_path):
    options = ["--task", "trees", "--data", rows, "--label-column", "y", *sets(examples=None)]
    if "--split" in words:
        splits = "dict(all=bool, none=str.isupper, broken=lambda text: text.x)"
        more = f"    splits = {splits}\n    test_depth = 1\n    def generate("
        (tmp_path / "own.py").write_text(ARITHMETIC.read_text().replace("    def generate(", more))
        options = ["--code", tmp_path / "own.py", *sets()]
    command = "train", "--model", "tree-rnn", "--seed", "0-1", "--out", tmp_path / "study"
    assert cause in cli(*command, *options, *words.split(), code=2)
    assert not (tmp_path / "study").exists()


def test_an_input_of_a_test_file_is_kept_out_of_training_and_that_is_told(rows, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    rows.rename(folder / "train.csv")
    test = "y,tree,genre\n1,( a w4 ),news\n0,( a ( a ( a z ) ) ),news\n"
    (folder / "test.csv").write_text(test)
    options = dict(task="trees", data=folder, label_column="y", steps=1, **FILE)
    model = engine.train("tree-rnn", max_depth=2, **options)
    seen, held_out = parts(model)
    assert len(seen) == 60 and not {e.sides for e in seen} & {e.sides for e in held_out}

    rows.write_text("y,tree,genre\n1,( a ( b c ) ),A\n0,( ( a b ) c ),B\n")
    with pytest.raises(ValueError, match="the test has the words of the other 1 row"):
        engine.train("tree-rnn", hold_out="genre=B", **options | dict(data=rows))


def test_a_report_by_a_column_still_compares_beyond_the_cut_off(rows, cli, tmp_path):
    options = dict(task="trees", data=rows, label_column="y", max_depth=2, steps=1, **FILE)
    engine.sweep(["lstm", "tree-rnn"], seed=[0, 1], out=tmp_path / "s", **options)
    by_genre, by_depth = (
        json.loads(cli("report", tmp_path / "s", "--by", by, "--json"))["differences"][0]
        for by in ("genre", "depth")
    )
    assert by_genre["beyond_cut_off"] == by_depth["beyond_cut_off"] is not None
