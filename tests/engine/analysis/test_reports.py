"""What `eval`, `report` and the end of `train` say."""

import csv
import json
import math
import random
import shutil
from collections import Counter

import numpy as np
import pytest

import engine
from engine.analysis import comparison, report
from engine.cli import main
from engine.cli.evaluate import show_results
from engine.inference.breakdown import broken_down
from engine.inference.evaluation import score
from engine.inference.held_out import held_out_examples
from engine.runs.events import Validation
from engine.runs.folder import Run
from engine.runs.measures import Fit, Score
from engine.runs.packed import pack
from engine.runs.results import Results
from tests.support import ARITHMETIC, ROOT, close, tiny_config

STORED = ROOT / "tests" / "stored"
WORTH = {"a": 100, "b": 230, "c": 410}


def prices(path, count, seed):
    """Write trees whose price is the sum of their words. One far larger price widens the grades."""
    rng = random.Random(seed)
    rows = [("label", "tree", "shop", "town"), (6900, "( c ( c c ) )", "x", "p")]
    for number in range(count):
        words = rng.choices("abc", k=rng.randint(1, 3))
        tree = f"item{seed}x{number}"
        for word in words:
            tree = f"( {word} {tree} )"
        price = round(sum(map(WORTH.get, words)) + rng.uniform(100, 120), 1)
        rows.append((price, tree, rng.choice("xy"), rng.choice("pqr")))
    path.write_text("\n".join("\t".join(map(str, row)) for row in rows))
    return path


def records(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    options = dict(task="trees", label_column="label", numeric=True, width=8, steps=20, lr=0.02)
    data = prices(folder / "train.tsv", 120, 0)
    return engine.train("tree-rnn", data=data, out=folder / "prices", **options)


def test_every_figure_of_a_regression_follows_from_its_predictions(regression, cli, tmp_path):
    data, file = prices(tmp_path / "new.tsv", 40, 1), tmp_path / "said.csv"
    command = "eval", regression.run.path, "--data", data, "--by", "shop", "--by", "town"
    found = json.loads(cli(*command, "--json", "--predictions", file))
    given = [line.split("\t") for line in data.read_text().splitlines()[1:]]
    said = records(file)
    assert [float(row["truth"]) for row in said] == [float(row[0]) for row in given]
    assert [[row["shop"], row["town"]] for row in said] == [row[2:] for row in given]
    values = [verdict.value for verdict in regression.predict([row[1] for row in given])]
    close([float(row["prediction"]) for row in said], values, 1e-4)

    groups = [(found, said)]
    for by in ("shop", "town", "size"):
        assert found[f"by_{by}"].keys() == {row[by] for row in said}
        for name, figures in found[f"by_{by}"].items():
            groups.append((figures, [row for row in said if row[by] == name]))
    for figures, rows in groups:
        true, predicted = np.array([(row["truth"], row["prediction"]) for row in rows], float).T
        expected = np.corrcoef(true, predicted)[0, 1], np.mean((true - predicted) ** 2), true.var()
        close([figures[name] for name in ("pearson", "mse", "variance")], expected, 1e-6)
    assert found == regression.evaluate(data, by=["shop", "town"])

    printed = cli(*command)
    assert "Shop" in printed and "Town" in printed and f"{found['pearson']:.4f}" in printed
    assert "accuracy" not in (printed + json.dumps(found)).lower()
    # Each new item's name is unknown, and no other word is.
    assert found["unknown_words"] == 40 / sum(int(row["size"]) for row in said)
    assert f"Unknown words: {found['unknown_words']:.2%}" in printed


def test_a_report_of_a_regression_has_no_accuracy_in_any_form(regression, cli, tmp_path, qapp):
    files = [tmp_path / f"report.{suffix}" for suffix in ("csv", "tex", "svg")]
    printed = cli("report", regression.run.path, *(word for f in files for word in ("-o", f)))
    found = regression.evaluate()
    total = records(files[0])[-1]
    assert (total["model"], total["size"]) == ("prices", "all")
    close([float(total["pearson"]), float(total["mse"])], [found["pearson"], found["mse"]])
    table, latex, figure = (file.read_text("utf-8") for file in files)
    for text in (printed, latex):
        assert f"{found['pearson']:.3f}" in text and f"{found['mse']:,.0f}" in text
    for text in (printed, table, latex):
        assert "accuracy" not in text.lower() and "the tree" in text and "train.tsv" in text
    assert "mean squared error" in figure and "accuracy" not in figure


def test_a_report_does_not_write_over_its_data(cli, tmp_path):
    (file := tmp_path / "mine.csv").write_text(text := "label,left,right\n=,a,a\n")
    assert "overwrite" in cli("report", "lstm", "--data", file, "-o", file, code=2)
    assert file.read_text() == text


def test_training_a_regression_speaks_of_no_accuracy(cli, tmp_path):
    options = "--task trees --model tree-rnn,lstm --steps 8 --set numeric=true --set width=8"
    data = prices(tmp_path / "prices.tsv", 60, 2)
    printed = cli("train", "--data", data, "--out", tmp_path / "study", *options.split())
    assert "accuracy" not in printed.lower() and "majority" not in printed.lower()
    assert "MSE" in printed and "the tree" in printed and "Unknown words" in printed
    # A constant answer is nearly always in the right grade, and must not win the checkpoint.
    assert Validation(1, 0.1, 0.996, mse=9.0).score < Validation(2, 0.1, 0.5, None, 0.3, 8.0).score


def test_a_lesson_holds_the_totals_of_a_regression_and_none_of_its_numbers(regression):
    results = regression.results()
    packed = pack(regression.config, regression.network.state_dict(), 1, results).results
    assert not packed["numbers"] and packed["squared_error"] == results.overall().mse


def test_numbers_and_labels_are_not_compared(regression):
    numbers = comparison.TestedRun.of(regression.config, regression.results())
    labels = comparison.TestedRun.of(tiny_config(task="trees", data=STORED), Results(Counter(), 0))
    assert "predict numbers" in comparison.why_not_comparable(numbers, labels)


@pytest.mark.parametrize("numeric", [False, True])
def test_an_example_that_is_too_long_cannot_improve_a_figure(numeric, tmp_path):
    rows = [f"{1 + 4 * (n % 2)}\t( {'ab'[n % 2]} w{n % 30} )" for n in range(60)]
    (tmp_path / "train.tsv").write_text("\n".join(["label\ttree", *rows]))
    small = dict(width=8, heads=1, layers=1, positions="absolute", context=6, steps=40, lr=0.03)
    options = dict(task="trees", data=tmp_path / "train.tsv", numeric=numeric, **small)
    model = engine.train("transformer", **options)
    long = "5\t" + "( b " * 9 + "b" + " )" * 9
    found = []
    for name, more in (("short.tsv", []), ("long.tsv", [long])):
        (tmp_path / name).write_text("\n".join(["label\ttree", "1\t( a a )", "5\t( b b )", *more]))
        found.append(model.evaluate(tmp_path / name))
    short, both = found
    assert both["n"] == 3 and both["loss"] > short["loss"]
    assert both["mse"] > short["mse"] if numeric else both["accuracy"] < short["accuracy"]


def test_shared_sizes_are_marked_and_stay_out_of_every_overall_figure(capsys, tmp_path):
    model = engine.load("lstm")
    examples = held_out_examples(model, None)[0]
    results = score(model, examples, "generated", shared_sizes=[1, 2, 99])
    found = results.summary()
    expected = score(model, [each for each in examples if each.size > 2], "generated").summary()
    for key in ("n", "accuracy", "majority", "confusion"):
        assert found[key] == expected[key]
    close(found["loss"], expected["loss"], 1e-5)
    assert [size for size, each in found["by_size"].items() if each.get("shared")] == ["1", "2"]

    by_size, by_label = (broken_down(model, results, by, examples) for by in ("size", "label"))
    assert by_size.shared == {"1", "2"} and by_size.measures["1"] == results.by_size()[1]
    assert sum(measure.n for measure in by_label.measures.values()) == expected["n"]

    show_results(model.task, results)
    printed = capsys.readouterr().out
    assert "‡2" in printed and "‡3" not in printed and "read words and brackets" in printed
    results.save(tmp_path / "results.json")
    tested = comparison.TestedRun.of(model.config, Results.load(tmp_path / "results.json"))
    curves = comparison.curves([tested])
    assert report.printed(curves)[0][1:4] == ["1‡", "2‡", "3"]
    assert report.table_bytes(curves, ".tex").isascii()

    nothing = score(model, [each for each in examples if each.size == 1], "", shared_sizes=[1])
    assert [nothing.summary()[key] for key in ("n", "accuracy", "loss")] == [0, None, None]


def test_no_bin_mixes_shared_sizes_with_others():
    counts = Counter({(size, "#", "#"): 10 for size in range(1, 51)})
    config = tiny_config(task="listops").changed(max_size=None)
    tested = comparison.TestedRun.of(config, Results(counts, 0.0, shared_sizes=[1, 2]))
    points = comparison.curves([tested])[0].points
    assert [(point.label, point.examples) for point in points[:2]] == [("1–2‡", 20), ("3–5", 30)]


def test_stored_results_of_each_format_open(regression):
    new = Results.load(STORED / "results-format-2.json")
    held_out = [row[1:] for row in new.numbers if row[0] != 2]
    assert new.shared_sizes == [2] and new.overall().n == len(held_out) < len(new.numbers)
    close(new.overall().pearson, np.corrcoef(np.array(held_out).T)[0, 1])

    file = STORED / "results-format-1-numbers.json"
    stored = json.loads(file.read_text("utf-8"))
    curves = comparison.curves([comparison.TestedRun.of(regression.config, Results.load(file))])
    assert report.printed(curves)[1] == ["tree-rnn: r", f"{stored['pearson']:.3f}"]
    assert "ccuracy" not in report.table_bytes(curves, ".tex").decode()


def test_old_results_leave_out_of_their_total_what_training_may_hold():
    old = Results.load(STORED / "results-format-1-generated.json")
    assert old.shared_sizes == [1, 2, 3, 4, 5, 6] and old.overall().n == 3000
    assert sum(score.n for score in old.by_size().values()) == 6000


def test_an_interval_is_wide_for_few_examples_and_holds_the_truth():
    close(Score(3, 2 / 3, 0).interval, (0.2077, 0.9385), 1e-4)  # Wilson's, as tables give it
    rng = np.random.default_rng(0)
    intervals = [Fit.of([(0, error) for error in rng.normal(size=20)]).interval for _ in range(400)]
    assert 0.92 < np.mean([low < 1 < high for low, high in intervals]) < 0.99
    assert math.isnan(Fit.of([(1, 2), (3, 2)]).pearson)


def test_runs_of_two_versions_of_a_task_are_compared_only_on_one_test(cli, tmp_path):
    source = ARITHMETIC.read_text("utf-8")
    texts = source, f"{source}# A remark.\n", source.replace("left + right", "left + 2 * right")
    runs = []
    for number, text in enumerate(texts):
        (file := tmp_path / "arithmetic.py").write_text(text, "utf-8")
        small = dict(steps=1, width=8, examples=50, validation_size=10)
        runs.append(engine.train("tree-rnn", code=file, out=tmp_path / f"v{number}", **small).run)
    assert "v1" in cli("report", runs[0].path, runs[1].path)
    assert "give --code FILE" in cli("report", runs[0].path, runs[2].path, code=2)
    assert cli("report", runs[0].path, runs[2].path, "--code", file).count("Majority") == 1


def copied(name, folder):
    run = Run(shutil.copytree(Run.find(name).path, folder))
    run.events_file.write_text('{"kind": "end", "step": 1, "state": "finished"}\n')
    return run


def test_a_report_calls_each_run_by_a_name_of_its_own(cli, tmp_path):
    runs = [copied(name, tmp_path / name / "seed=0") for name in ("tree-rnn", "lstm")]
    cli("report", *(run.path for run in runs), "worlds", "-o", tmp_path / "report.csv")
    assert {row["model"]: row["reads"] for row in records(tmp_path / "report.csv")} == {
        "tree-rnn/seed=0": "the tree",
        "lstm/seed=0": "words and brackets",
        "worlds": "the tree",
    }
    assert "tree-gated" not in cli("report", "listops")


@pytest.mark.parametrize("name", ["config.json", "results.json"])
def test_a_report_goes_on_without_a_run_whose_file_is_cut_short(name, tmp_path, capsys):
    copied("lstm", tmp_path / "study" / "whole")
    file = copied("tree-rnn", tmp_path / "study" / "cut").path / name
    file.write_bytes(file.read_bytes()[:200])
    assert main(["report", str(tmp_path / "study")]) == 0
    out, err = capsys.readouterr()
    assert "whole" in out and "74.6" in out and "cut is left out" in err and name in err
    assert ("train --resume" if name == "results.json" else "Put back a copy") in err
