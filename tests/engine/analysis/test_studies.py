"""Budgets, intervals, the best setting, and the files of `report`."""

import itertools
import json
import math
import re
import statistics
from collections import Counter
from random import Random

import numpy as np
import pandas
import pytest
from PIL import Image

import engine
from engine.analysis import best_setting, comparison, naming, records, report
from engine.analysis.differences import Difference, outcomes, t_quantile
from engine.analysis.findings import findings
from engine.data import writing
from engine.inference.evaluation import score
from engine.runs.events import History
from engine.runs.items import Items
from engine.runs.results import Results, Training
from explorer.experiments.paper import PaperFigure
from tests.support import ROOT, TINY, close, tiny_config

TRAINING = Training(1000, 6400, {"accuracy": 0.5})


def run_with(right, preset="tree-rnn", seed=0, digest=1, training=TRAINING, inputs=(), **settings):
    """Make up a run that got these examples right. Their sizes go round from 1 to 7."""
    sizes = [1 + row % 7 for row in range(len(right))]
    counts = Counter((n, "0", "0" if each else "1") for n, each in zip(sizes, right, strict=True))
    items = Items(digest, sizes, [0] * len(right), list(map(int, right)), {}, list(inputs))
    config = tiny_config(preset, "listops", seed=seed, **settings).changed(max_size=3)
    return comparison.TestedRun.of(config, Results(counts, 0.0, items=items, training=training))


def test_the_quantiles_are_those_of_the_tables():
    found = [t_quantile(degrees) for degrees in (1, 2, 2.5, 10, 1e6)]
    close(found, [12.706, 4.303, 3.575, 2.228, 1.960], 1e-3)


def test_the_interval_is_welch_s_over_seeds_and_paired_items():
    rng = np.random.default_rng(0)
    a, b = rng.random((3, 70)) < 0.8, rng.random((2, 70)) < 0.5
    samples = [outcomes([run_with(row, seed=n) for n, row in enumerate(each)]) for each in (a, b)]
    found = Difference.of(*samples)
    parts = a.mean(1), b.mean(1), a.mean(0) - b.mean(0)
    variances = np.array([statistics.variance(part) / len(part) for part in parts])
    variances[2] += 2 / 70**2
    degrees = variances.sum() ** 2 / (variances**2 / [2, 1, 69]).sum()
    half = t_quantile(degrees) * variances.sum() ** 0.5
    close(found.interval, a.mean() - b.mean() + np.array([-half, half]))

    tests_by_seed = outcomes([run_with(row, seed=n, digest=n) for n, row in enumerate(b)])
    assert found.paired and not Difference.of(samples[0], tests_by_seed).paired
    one_seed_twice = outcomes([run_with(row) for row in b])
    assert Difference.of(samples[0], one_seed_twice).interval is None


def test_the_interval_of_two_equal_models_includes_0_even_if_seeds_differ_widely():
    rng = np.random.default_rng(0)
    runs = [run_with([1], seed=seed) for seed in range(3)]

    def model(ease):
        right = rng.logistic(size=(3, len(ease))) < ease + rng.normal(0, 0.5, (3, 1))
        items = [Items(1, [1] * 200, [0] * 200, row.tolist()) for row in right]
        results = [Results(Counter(), 0.0, items=each) for each in items]
        pairs = zip(runs, results, strict=True)
        return outcomes([comparison.TestedRun.of(run.config, each) for run, each in pairs])

    tests = rng.normal(1, 1, (400, 200))
    intervals = [Difference.of(model(ease), model(ease)).interval for ease in tests]
    assert 0.93 <= np.mean([low <= 0 <= high for low, high in intervals]) < 0.995


@pytest.mark.parametrize(("parameters", "seen", "warned"), [(1250, 8000, 0), (1251, 12800, 2)])
def test_budgets_that_differ_by_more_than_a_quarter_are_pointed_out(parameters, seen, warned):
    other = run_with([1, 0], "lstm", training=Training(parameters, seen, {}))
    lines = findings(comparison.curves([run_with([1, 1]), other]))
    assert sum("budgets differ" in line for line in lines) == warned
    assert "One seed supports no claim" in " ".join(lines) and "95%" not in " ".join(lines)


def test_a_sweep_is_in_order_and_its_best_is_chosen_without_the_test():
    runs = [
        run_with(right, width=width, training=Training(1, 1, {"accuracy": validation}))
        for width, right, validation in [(128, [1, 1], 0.6), (16, [0, 0], 0.7), (8, [1, 0], 0.1)]
    ]
    curves = comparison.curves([*runs, run_with([1, 0], "lstm", width=16)])
    assert best_setting.best_settings(curves) == [
        "Best of 3 for tree-rnn, by validation (70.0%): width=16."
    ]
    line, other = best_setting.by_setting(curves, *best_setting.swept_settings(curves))
    points = [(p.label, p.mean, p.means["validation"]) for p in line.points]
    assert points == [("8", 0.5, 0.1), ("16", 0, 0.7), ("128", 1, 0.6)]
    assert [point.size for point in other.points] == [1]


def test_two_models_by_seven_depths_are_one_block_in_which_text_stays_text():
    runs = [
        run_with([1] * 7 + [n] * 7, m, n) for m in ("tree-gated", "transformer") for n in (0, 1)
    ]
    curves = comparison.curves(runs)
    for found in (curves, naming.renamed(curves, [r"tree-gated=50% of a_b & \x -- ¬c=d"])):
        latex = report.table_bytes(found, ".tex").decode()
        assert latex.isascii() and latex.count(r"\hline") == 3
        assert latex.count(r"75.0 $\pm$ 35.4") == 14 and "Parameters: 1,000" in latex
        assert latex.count("+0.0 (-100.0 to +100.0) &") == 7
    assert r"50\% of a\_b \& \textbackslash{}x -{}- $\neg$c=d" in latex


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study of two models, one of them at two widths, on a file with a column."""
    folder = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    rows = ["label\ttree\tgenre"]
    for number in range(300):
        words = rng.choice(["a", "b"], 1 + number % 3)
        tree = f"w{number}"
        for word in words:
            tree = f"( {word} {tree} )"
        rows.append(f"{words[0]}\t{tree}\t{rng.choice(['news', 'R&D', '=1+1'])}")
    (folder / "rows.tsv").write_text("\n".join(rows))
    options = dict(task="trees", data=folder / "rows.tsv", out=folder / "runs", seed=[0, 1])
    options |= dict(steps=6, batch_size=8, width=8, head_width=8)
    engine.sweep(["tree-lstm", "lstm"], forget_bias=[10, 2], **options)
    return folder


@pytest.mark.parametrize("by", ["genre", "depth", "label"])
def test_every_number_of_a_report_follows_from_the_runs(by, folder, cli, tmp_path):
    command = "report", folder / "runs", "--by", by, "--tidy", tmp_path / "tidy.csv"
    found = json.loads(cli(*command, "--json"))
    tidy = pandas.read_csv(tmp_path / "tidy.csv", dtype={by: str})
    assert list(tidy)[:3] == ["model", "seed", "forget_bias"]
    assert list(tidy)[-10:-7] == [by, "n", "accuracy"]
    for name, rows in tidy.groupby("run"):
        model = engine.load(folder / "runs" / name)
        groups = model.evaluate(by=by)[f"by_{by}"]
        expected = [[each["n"], each["accuracy"], each["majority"]] for each in groups.values()]
        close(rows[["n", "accuracy", "majority"]], expected)
        history = History(model.run.events_file)
        history.refresh()
        assert set(rows.validation.round(6)) == {round(max(history.scores.values()), 6)}
        chosen = model.run.results(model.config).training.validation
        best = max((history.scores[step], -loss) for step, loss, _ in history.validations)
        close([chosen["score"], -chosen["loss"]], best)
        assert set(rows.parameters) == {sum(w.size for w in model.network.state_dict().values())}

    names = [model["name"] for model in found["models"]]
    assert names == ["lstm", "tree-lstm (forget_bias=2.0)", "tree-lstm (forget_bias=10.0)"]
    tidy["right"] = tidy.n * tidy.accuracy
    sums = tidy.groupby(["model", "forget_bias"], dropna=False)[["right", "n"]].sum()
    close([model["accuracy"] for model in found["models"]], sums.right / sums.n)
    lstm = found["models"][0]
    assert (lstm["seeds"], lstm["reads"], lstm["examples_seen"]) == ([0, 1], "words", 48)
    assert [each["paired"] for each in found["differences"]] == [True] * 3
    first = found["differences"][0]
    close(first["difference"], lstm["accuracy"] - found["models"][1]["accuracy"])
    assert first["interval"][0] <= first["difference"] <= first["interval"][1]
    assert first["groups"].keys() == lstm["groups"].keys() == groups.keys()


def test_a_figure_is_white_of_the_size_asked_for_and_has_the_names_given(
    folder, cli, tmp_path, qapp
):
    files = [tmp_path / f"figure.{suffix}" for suffix in ("svg", "png", "pdf")]
    command = "report", folder / "runs", *(word for file in files for word in ("-o", file))
    printed = cli(*command, "--size", "4x3", "--name", "tree-lstm=A <tree>")
    assert "Best of 2 for A <tree>, by validation" in printed
    texts = re.findall(r">([^<>]+)</text>", files[0].read_text("utf-8"))
    assert {"A &lt;tree&gt;, validation", "lstm, test", "forget_bias"} <= set(texts)
    assert texts.index("2.0") < texts.index("10.0")
    with Image.open(files[1]) as image:
        pixels = np.array(image)
    assert (
        pixels.shape[:2] == (900, 1200) and pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255
    )
    assert re.search(rb"MediaBox \[0 0 288\.0* 216\.0*\]", files[2].read_bytes())
    cli(*command, "--by", "genre")
    assert ">R&amp;D<" in files[0].read_text("utf-8")
    for option, value, cause in [
        ("--size", "800x600", "2 to 20 inches"),
        ("--name", "gru=GRU", "the names are: lstm, tree-lstm"),
        ("--by", "topic", "'genre'"),
        ("--tidy", folder / "rows.tsv", ".csv"),
    ]:
        assert cause in cli(*command, option, value, code=2)


def test_an_older_run_and_a_bundled_one_have_their_budgets_too(cli):
    older = ROOT / "tests" / "stored" / "run-format-2"
    (model,) = json.loads(cli("report", older, "--json"))["models"]
    loaded = engine.load(older)
    assert model["parameters"] == loaded.network.weight_count() and model["validation"] == 1
    found = json.loads(cli("report", "tree-rnn", "lstm", "--json"))
    settings = engine.load("lstm").config.settings
    in_a_step = settings.batch_size + settings.extra_pairs
    assert found["models"][1]["examples_seen"] == settings.steps * in_a_step
    assert found["models"][1]["validation"] is found["differences"][0]["interval"] is None


def test_a_stored_run_with_a_split_of_its_own_reports_and_tests_as_it_did(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored")
    (stored,) = json.loads(cli("report", "run-format-3-held-out", "--by", "label", "--json"))[
        "models"
    ]
    again = engine.load("run-format-3-held-out").evaluate(by="label")
    assert stored["tested_on"] == "sentences.csv with verified=no" and stored["n"] == again["n"]
    for label, figures in again["by_label"].items():
        assert stored["groups"][label]["accuracy"] == figures["accuracy"]


def test_of_many_settings_the_best_of_each_model_are_compared_first():
    runs = [
        run_with([1, 0], preset, lr=lr, training=Training(1, 1, {"accuracy": 1 - abs(lr - best)}))
        for preset, best in (("tree-rnn", 0.2), ("lstm", 0.3))
        for lr in (0.1, 0.2, 0.3)
    ]
    lines = findings(comparison.curves(runs))[2:]
    assert lines[0].startswith("tree-rnn (lr=0.2) minus lstm (lr=0.3): ")
    assert sum(" minus " in line for line in lines) == 5


def test_two_models_have_a_difference_at_each_size():
    tree = [run_with([1] * 14, seed=seed) for seed in range(3)]
    lstm = [
        run_with([1, 0] * 7 if seed else [1, 0, 0, 0] * 3 + [1, 0], "lstm", seed)
        for seed in range(3)
    ]
    curves = comparison.curves(tree + lstm)
    cells = report.printed(curves)[3][1:]
    groups = records.summary(curves)["differences"][0]["groups"].values()
    for cell, found, point in zip(cells, groups, curves[1].points, strict=True):
        numbers = [float(number) / 100 for number in re.findall(r"[+-][\d.]+", cell)]
        close(numbers, [1 - point.mean, *found["interval"]], 1e-3)


def seeds(right, preset="tree-rnn", **options):
    return [run_with(right, preset, seed, **options) for seed in range(3)]


def test_rows_that_repeat_an_input_count_once():
    a, b = [1, 1, 1, 0, 1, 0, 1, 1, 1], [0, 1, 0, 0, 1, 1, 0, 0, 1]
    once = Difference.of(outcomes(seeds(a)), outcomes(seeds(b)))
    repeated = (outcomes(seeds(each * 5, inputs=[*range(9)] * 5)) for each in (a, b))
    close(Difference.of(*repeated).interval, once.interval)
    model = engine.load("tree-rnn")
    pair, other = itertools.islice(model.task.generator.generate(3, 4, Random(0)), 2)
    assert score(model, [pair, other, pair], "").items.inputs == [0, 1, 0]


def test_a_few_examples_that_agree_prove_little():
    def interval(a, b):
        return Difference.of(outcomes(seeds(a)), outcomes(seeds(b))).interval

    assert interval([1], [0]) is None and interval([1, 1], [0, 0]) == (-1, 1)
    # A perfect model against one that errs on a share of the examples, over all possible tests.
    for n, share in (10, 0.2), (30, 0.05), (30, 0.08):
        chances = [math.comb(n, k) * share**k * (1 - share) ** (n - k) for k in range(9)]
        found = [interval([1] * n, [0] * k + [1] * (n - k)) for k in range(9)]
        assert np.dot(chances, [low <= share <= high for low, high in found]) > 0.95


def test_models_that_took_different_tests_get_no_difference():
    curves = comparison.curves(seeds([1, 1] * 7) + seeds([1, 0] * 7, "lstm", digest=2))
    assert records.summary(curves)["differences"] == []
    assert "took different tests" in findings(curves)[0]
    assert "minus" not in report.table_bytes(curves, ".tex").decode()


@pytest.mark.parametrize(
    ("losses", "end"),
    [((0.2, 0.1), "ranked as checkpoints are): lr=0.2."), ((0, 0), "the first is named): lr=0.1.")],
)
def test_a_tie_in_validation_goes_to_the_lower_loss_and_is_told(losses, end):
    runs = [
        run_with([1], lr=lr, training=Training(1, 1, dict(accuracy=1, score=1, loss=loss)))
        for lr, loss in zip((0.1, 0.2), losses, strict=True)
    ]
    assert best_setting.best_settings(comparison.curves(runs))[0].endswith(f"a tie of 2, {end}")


def test_the_budgets_of_the_pair_that_is_compared_are_checked():
    runs = [
        run_with([1, 0], preset, width=width, training=Training(width * size, 1, {"accuracy": fit}))
        for preset, size in (("tree-rnn", 10), ("lstm", 20))
        for width, fit in ((8, 0.1), (16, 0.9), (32, 0.2))
    ]
    assert findings(comparison.curves(runs))[3] == (
        "Warning: the budgets differ. lstm (width=16) has 320 parameters, "
        "2.0 times the 160 of tree-rnn (width=16)."
    )


def test_a_model_that_gives_one_answer_is_pointed_out():
    lines = findings(comparison.curves(seeds([0] * 7) + seeds([1] * 7, "lstm")))
    assert [line for line in lines if "nearly every" in line] == [
        "Warning: tree-rnn answers '1' to nearly every example, in 3 of its 3 runs."
    ]


def test_none_is_a_value_and_a_setting_that_differs_between_models_has_a_column(qapp):
    runs = [run_with([1, 0], "lstm", lr=0.1)]
    for cap in (None, 1):
        run = run_with([1, cap is None], lr=0.2)
        config = run.config.changed(encoder_settings={"cap": cap})
        runs.append(comparison.TestedRun.of(config, run.results))
    curves = comparison.curves(runs)
    headings, *rows = records.tidy(curves, "size")
    cells = [(row[headings.index("cap")], row[headings.index("lr")]) for row in rows[::2]]
    assert cells == [(None, 0.1), (1, 0.2), ("none", 0.2)]
    lines = best_setting.by_setting(curves, "cap")
    assert [(point.label, point.mean) for point in lines[1].points] == [("1", 0.5), ("none", 1)]
    marked = [series.name for series in PaperFigure(lines).series if series.symbol]
    assert marked == ["tree-rnn, test", "tree-rnn, best"]


def test_extra_pairs_are_counted_once():
    model = engine.train("tree-rnn", steps=2, **TINY | dict(batch_size=8, extra_pairs=100))
    assert model.run.results(model.config).training.examples_seen == 216


def test_greek_is_set_by_plain_latex_and_other_alphabets_are_named():
    latex = writing.latex_text([["", "a"], ["λ-Ω Α ä 树", 1]], comments=["one\nline"])
    assert r"$\lambda$-$\Omega$ A ä" in latex and latex.endswith("% one line\n")
    assert writing.beyond_pdflatex(latex) == "树"
