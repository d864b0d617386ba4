import json
import re
import shutil
import subprocess
import sys

import pytest

from engine.loading import load_run
from engine.runs.events import History
from engine.runs.folder import Run
from tests.support import CASES, CELL, sets


def test_predict(cli):
    answer = json.loads(cli("predict", "~a | d", "d", "--json"))
    probabilities = answer.pop("probabilities")
    assert answer == {
        "left": "( ( not a ) ( or d ) )",
        "right": "d",
        "truth": ">",
        "prediction": ">",
        "notes": [],
    }
    assert len(probabilities) == 7 and sum(probabilities.values()) == pytest.approx(1)
    assert "A read as  ¬a ∨ b" in cli("predict", "--", "-a v b", "b")
    assert "[MAX 2 9 ]" in cli("predict", "[MAX 2 9]", "--model", "listops")


def test_predict_gives_the_truth_where_a_model_cannot_answer(cli):
    for a, model, note in [
        ("a&b&c&d&e&f&g", "tree-rnn", "six variables"),
        ("~" * 600 + "a&b", "transformer", "1,024 tokens"),
    ]:
        answer = json.loads(cli("predict", a, "a", "--json", "--model", model))
        assert (answer["truth"], answer["prediction"]) == ("<", None)
        assert note in " ".join(answer["notes"])


@pytest.mark.parametrize(("task", "model"), [("logic", "tree-rnn"), ("listops", "listops")])
def test_readable_rows_are_the_same_examples(task, model, cli, tmp_path):
    answers, lengths = [], []
    for flags in ([], ["--readable"]):
        rows = cli("generate", "--task", task, "--size", "2-3", *flags)
        (tmp_path / "rows.tsv").write_text(rows, "utf-8")
        answers.append(json.loads(cli("eval", model, "--data", tmp_path / "rows.tsv", "--json")))
        lengths.append(len(rows))
    assert answers[0] == answers[1] and lengths[1] < lengths[0]


def test_generate_then_eval(cli, tmp_path):
    rows = cli("generate", "--task", "logic", "--size", "12-14", "--count", 40, "--seed", 1)
    assert rows == cli("generate", "--size", "12-14", "--count", 40, "--seed", 1)
    (tmp_path / "pairs").write_text(rows)
    found = json.loads(cli("eval", "lstm", "--data", tmp_path / "pairs", "--json"))
    labels = [row[0] for row in rows.splitlines()]
    assert (found["n"], list(found["by_size"])) == (40, ["12", "13", "14"])
    assert found["majority"] == max(map(labels.count, labels)) / 40
    assert {truth: sum(row.values()) for truth, row in found["confusion"].items()} == {
        x: labels.count(x) for x in labels
    }
    assert (
        found["accuracy"]
        == sum(row.get(truth, 0) for truth, row in found["confusion"].items()) / 40
    )
    assert re.search(
        rf"12\+ +40 +{found['accuracy']:.2%}",
        cli("eval", "lstm", "--data", tmp_path / "pairs", "--backend", "torch"),
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict a& b", "A, character 3"),
        ("predict a", "takes 2"),
        ("predict Fine? a", "--model english"),
        ("render stack [MAX -o x.png", "--model listops"),
        ("predict a b --model nothing", "neither a run folder nor a bundled model"),
        ("eval worlds --data nowhere", "no such file"),
        ("eval shakespeare", "needs data"),
        ("eval worlds --device cuda:99", "no device 'cuda:99'"),
        ("eval worlds --backend jax", "unknown backend"),
        ("generate --size 9-2", "--size"),
        ("generate --size 0 --count 99", "only 36"),
        ("generate --task text", "no generator"),
        ("train", "give --model"),
        ("train --model big", "no preset"),
        ("train --model worlds --task listops", "no preset"),
        ("train --model lstm --task trees", "needs data"),
        ("train --model worlds --steps 0", "steps must be"),
        ("train --model worlds --seed -1", "a seed is a whole number"),
        ("train --model worlds --split D", "no split"),
        ("train --model worlds --set lr", "KEY=VALUE"),
        ("train --model worlds --set lr=nan", "lr must be"),
        ("train --model worlds --set colour=red", "unknown setting"),
        ("train --model worlds --device cuda:99", "no device"),
        ("train --model tree-lstm --set width=7 --set examples=99", "even"),
        ("train --model transformer --set heads=5 --set examples=99", "5 heads"),
        ("train --resume worlds --steps 5", "only --code"),
        ("render stack a b -o x.bmp", "must end in"),
        ("render stack a b --model transformer -o x.png", "no stack"),
        ("render attention a b --model worlds -o x.png", "no attention"),
        ("render batch a b -o missing/x.png", "No such file"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_leaves_no_run(command, cause, cli, home, qapp):
    assert cause in cli(*command.split(), code=2)
    assert not list(home.glob("runs/*"))


def test_training_learns_from_the_public_pairs(cli, tmp_path, public_data):
    out, logic = tmp_path / "run", tmp_path / "logic"
    logic.mkdir()
    for name in ("train0", "train1", "train2", "train3", "test3"):
        shutil.copy(public_data / "logic" / name, logic)
    cli(
        "train",
        "--model",
        "tree-rnn",
        "--data",
        logic,
        "--steps",
        400,
        "--set",
        "schedule=stack",
        "--out",
        out,
    )
    assert json.loads(cli("eval", out, "--data", logic / "test3", "--json"))["accuracy"] > 0.6


def test_a_bad_row_stops_training_unless_skipped(cli, tmp_path):
    train = (
        "train",
        "--model",
        "tree-rnn",
        "--steps",
        2,
        "--out",
        tmp_path / "run",
        "--data",
        CASES / "files" / "wrong-label-on-line-1.tsv",
    )
    assert "line 1: the label says 'independent', but the truth is 'A entails B'" in cli(
        *train, code=2
    )
    cli(*train, "--skip-bad-rows")
    history = History(Run(tmp_path / "run").events_file)
    history.refresh()
    assert "Skipped 1 bad row" in history.notes[0]


def test_own_trees_train_with_their_inner_labels(cli, tmp_path):
    rows = [
        f"({x} (mid w{i}) ({x} {word}))\n"
        for i in range(30)
        for x, word in (("pos", "good"), ("neg", "bad"))
    ]
    (tmp_path / "trees").write_text("".join(rows))
    cli(
        "train",
        "--model",
        "tree-lstm",
        "--task",
        "trees",
        "--data",
        tmp_path / "trees",
        "--steps",
        80,
        "--out",
        tmp_path / "run",
        *sets(examples=None, lr=0.03),
    )
    answers = [
        json.loads(cli("predict", text, "--model", tmp_path / "run", "--json"))
        for text in ("( w1 GOOD )", "( zebra bad )", "w3")
    ]
    assert [answer["prediction"] for answer in answers] == ["pos", "neg", "mid"]
    assert "zebra" in answers[1]["notes"][0]


def test_text_trains_on_any_file(cli, tmp_path):
    (tmp_path / "text").write_text("abc (d) " * 100)
    unused = dict(examples=None, head_width=None, validation_size=None)
    cli(
        "train",
        "--model",
        "transformer",
        "--task",
        "text",
        "--data",
        tmp_path / "text",
        "--steps",
        60,
        "--out",
        tmp_path / "run",
        *sets(**unused, heads=2, layers=2, context=8, lr=0.03),
    )
    own = json.loads(cli("eval", tmp_path / "run", "--json"))
    assert own["loss"] < 0.3
    moved = (tmp_path / "text").rename(tmp_path / "moved")  # still only its held-out tenth
    assert json.loads(cli("eval", tmp_path / "run", "--data", moved, "--json")) == own
    assert (
        json.loads(cli("predict", "abc (", "--model", tmp_path / "run", "--json"))["prediction"]
        == "d"
    )


def test_an_own_cell_runs_only_when_it_is_named(cli, tmp_path):
    cell, mark, out = tmp_path / "cell.py", tmp_path / "executed", tmp_path / "run"
    cell.write_text(CELL.read_text() + f"\nopen({str(mark)!r}, 'w').close()\n")
    cli(
        "train",
        "--model",
        "tree-rnn",
        "--code",
        cell,
        "--steps",
        3,
        "--backend",
        "torch",
        "--out",
        out,
        *sets(),
    )
    mark.unlink()
    for command in (["predict", "a", "b", "--model"], ["eval"], ["train", "--resume"]):
        assert "--code FILE" in cli(*command, out, code=2)
    assert not mark.exists()
    assert Run(out).status().state == "finished"
    assert json.loads(cli("predict", "a", "b", "--model", out, "--code", cell, "--json"))[
        "prediction"
    ]
    assert "encoder.op.gate.weight" in load_run(Run(out), [cell]).network.state_dict()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return self.dropout(", "return left[:, :2] or (", "line"),
        ("return self.dropout(", "return (lambda x: x[:, :2])(", r"shape (3, 128), not (3, 2)"),
        ("class Cell", "class Other", "must define"),
        ("import nn", "import (", "SyntaxError"),
    ],
)
def test_a_faulty_cell_gets_a_clear_error(old, new, cause, cli, tmp_path):
    (tmp_path / "cell.py").write_text(CELL.read_text().replace(old, new))
    assert cause in cli("train", "--model", "tree-rnn", "--code", tmp_path / "cell.py", code=2)


def test_a_diverging_run_keeps_its_last_good_checkpoint(cli, tmp_path):
    assert "stopped being finite" in cli(
        "train",
        "--model",
        "tree-rnn",
        "--steps",
        50,
        "--out",
        tmp_path / "run",
        *sets(lr=1e30),
        code=1,
    )
    assert Run(tmp_path / "run").status().state == "failed"
    assert load_run(Run(tmp_path / "run")).step == 0


def test_a_folder_wins_over_a_bundled_name_but_not_over_the_default(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(Run.find("listops").path, "worlds")
    assert "Truth: 9" in cli("predict", "[MAX 9 1 ]", "--model", "worlds")
    assert "Truth: independent" in cli("predict", "a", "b")


def test_collapse_to_the_majority_is_warned_of(cli, tmp_path):
    cli(
        "train",
        "--model",
        "tree-rnn",
        "--steps",
        60,
        "--out",
        tmp_path / "run",
        *sets(word_dropout=1, lr=0.02),
    )
    assert "collapsed to the majority class '#'" in Run(tmp_path / "run").events_file.read_text()


def test_the_engine_needs_neither_qt_nor_torch_to_predict():
    code = "import sys; sys.modules.update(PySide6=None, torch=None); import engine.__main__"
    output = subprocess.check_output([sys.executable, "-c", code, "predict", "a", "a|b", "--json"])
    assert json.loads(output)["prediction"] == "<"
