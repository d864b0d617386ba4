"""An error names an option as its caller would write it."""

import pytest

import engine
from engine.errors import InputError


@pytest.fixture
def table(tmp_path):
    rows = [f"{'yes' if n % 2 else 'no'},the word {n}" for n in range(40)]
    (tmp_path / "data.csv").write_text("\n".join(["label,text", *rows, ",no label here"]))
    return tmp_path / "data.csv"


@pytest.mark.parametrize(
    ("arguments", "flags", "in_python", "in_a_shell"),
    [
        ({}, [], "skip_bad_rows=True leaves", "--skip-bad-rows leaves"),
        ({"label_column": "x"}, ["--label-column", "x"], "for label_column=", "for --label-column"),
        ({"encoding": "x"}, ["--encoding", "x"], "encoding= takes", "--encoding takes"),
    ],
)
def test_each_front_end_names_its_own_options(arguments, flags, in_python, in_a_shell, table, cli):
    with pytest.raises(InputError, match=in_python) as caught:
        engine.train("lstm", task="trees", data=table, **arguments)
    assert " --" not in str(caught.value)
    command = "train", "--model", "lstm", "--task", "trees", "--data", table
    assert in_a_shell in cli(*command, *flags, code=2)


def test_python_is_shown_values_as_it_would_write_them():
    with pytest.raises(InputError, match="needs data: give data=PATH"):
        engine.train("lstm", task="trees")
