"""A person's own rows of input and output, and a task of their own that gives sequences."""

import json

import pytest

import engine
from engine.analysis.preview import preview
from engine.data.reading import ReadOptions
from engine.errors import InputError
from engine.runs.folder import Run
from engine.runs.request import configure
from engine.tasks import get_task
from tests.languages import language, write
from tests.support import CELL

SEQUENCES = get_task("sequences")
ROWS = [("left", "L"), ("go left", "L G"), ("go ( left ) twice", "L G L G"), ("go", "G")]


def lines(form, header=""):
    return header + "".join(form.format(*row, n=n) + "\n" for n, row in enumerate(ROWS))


def read(tmp_path, text, **options):
    (tmp_path / "rows").write_text(text)
    return SEQUENCES.read_file(tmp_path / "rows", ReadOptions(**options))


def pairs(reading):
    return [(*SEQUENCES.notation.write_example(each), each.label) for each in reading.examples]


@pytest.mark.parametrize(
    "text",
    [
        lines("IN: {} OUT: {}"),
        lines("{}\t{}"),
        lines("{},{}", "english,robot\n"),
        lines("{1};{0}", "Actions;Command\n"),
        lines("{n},{},{}", ",source,target\n"),
        lines("{}\t{}\tprimitive"),
        lines('{{"id": {n}, "output": "{1}", "input": "{0}"}}'),
    ],
)
def test_each_layout_gives_the_same_rows(tmp_path, text):
    reading = read(tmp_path, text)
    assert pairs(reading) == ROWS and not reading.bad_rows


def test_the_output_column_can_be_named(tmp_path):
    assert pairs(read(tmp_path, lines("{1}\t{0}"), label_column="1")) == ROWS


@pytest.mark.parametrize("form", ["{}", "{}\t{}\tsome more words"])
def test_it_asks_when_there_are_not_two_columns(tmp_path, form):
    with pytest.raises(InputError, match="headings 'input' and 'output'"):
        read(tmp_path, lines(form))


def test_bad_rows_say_why(tmp_path):
    bad = f"IN: go OUT:\nIN: go\nIN: go OUT: {'G ' * 201}\nIN: {'go ' * 201} OUT: G\n"
    found = read(tmp_path, lines("IN: {} OUT: {}") + bad).bad_rows
    causes = "is empty", "expected IN:", "200 words of output", "limit is 200 words"
    assert [cause in row for cause, row in zip(causes, found, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("IN: run twice OUT: I_RUN I_RUN\n", "scan"),
        (lines("IN: {} OUT: {}"), "sequences"),
        (lines("{},{} .", "input,output\n"), "sequences"),
        ("text,target\n" + "a fine film,good\na dull film,bad\n" * 5, "trees"),
    ],
)
def test_the_task_is_guessed(tmp_path, text, task):
    (tmp_path / "rows").write_text(text)
    assert preview(tmp_path / "rows").task.name == task


def test_the_one_example_of_a_word_is_never_held_out(tmp_path):
    data = write(tmp_path / "rows.tsv", [("dax", "D"), *language(0)[:60]])
    for seed in range(30):
        config = configure("templates", "sequences", data=data, seed=seed)
        train, validation = config.source(data, True).training(0)
        assert (len(train), len(validation)) == (50, 5) and train[0].label == "D"


def test_a_handful_is_all_trained_on_and_the_run_says_that_it_has_no_test(tmp_path, cli):
    data = write(tmp_path / "rows.tsv", ROWS)
    out = cli("train", "--model", "templates", "--data", data, "--steps", 2, "--set", "starts=1")
    out = " ".join(out.split())
    assert "With only 4 examples, none is held out" in out and "kept no data for a test" in out
    assert "Tested on the training data of rows.tsv" in out


def test_a_file_of_commands_is_also_scored_without_those_that_were_trained_on(tmp_path, cli):
    engine.train("templates", task="made-up", steps=2, starts=1, out=tmp_path / "run")

    def report(*rows):
        data = write(tmp_path / "rows.tsv", rows)
        return " ".join(cli("eval", tmp_path / "run", "--data", data).split())

    studied = "sul ku tov", "GREEN BLUE"
    assert "1 of these 2 examples" in report(studied, ("zek bo", "PINK PINK PINK"))
    assert "Tested on the training data in rows.tsv" in report(studied)


def test_a_task_of_your_own_may_give_sequences(tmp_path, cli):
    code = CELL.with_name("melody.py")
    options = dict(steps=2, examples=100, width=8, validation_size=5)
    model = engine.train("lstm", code=code, out=tmp_path / "run", **options)
    assert set(model.labels) == {"do", "re", "mi", "fa"}
    verdict = json.loads(
        cli("predict", "mirror(do + re)", "--model", tmp_path / "run", "--code", code, "--json")
    )
    assert verdict["truth"] == "do re re do"
    run = Run(tmp_path / "run")  # it can be listed and compared without its file
    assert run.results(run.config()).by_length
