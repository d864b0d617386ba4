"""Several runs from one command, and comparing them."""

import csv
import json
import os
import re
import shlex
import signal
import statistics
from collections import Counter

import pytest

import engine
from engine.analysis import comparison, report
from engine.runs import cores, launcher, sweep
from engine.runs.folder import Run, runs_in, user_runs
from engine.runs.results import Results
from engine.training.state import TrainState
from tests.support import engine_process, tiny_config, wait_for

SMALL = "--steps 4 --set width=8 --set validation_size=20".split()


@pytest.fixture
def pairs(cli, tmp_path):
    (tmp_path / "pairs.tsv").write_text(cli("generate", "--size", "1-8", "--count", 300))
    return tmp_path / "pairs.tsv"


def test_an_interrupted_sweep_goes_on_where_it_was(cli, pairs, tmp_path, monkeypatch):
    out = tmp_path / "study"
    command = ["train", "--model", "tree-rnn", "--seed", "0-1", "--set", "lr=0.01,0.003", *SMALL]
    command += ["--data", pairs, "--out", out]
    steps, begin_step = [], TrainState.begin_step

    def stopping(state, step):
        steps.append(step)
        if len(steps) == 6:
            signal.raise_signal(signal.SIGINT)
        return begin_step(state, step)

    monkeypatch.setattr(TrainState, "begin_step", stopping)
    assert "The same command goes on" in cli(*command)
    assert {run.name: run.status().state for run in runs_in(out)} == {
        "lr=0.01_seed=0": "finished",
        "lr=0.003_seed=0": "stopped",
        "lr=0.01_seed=1": "new",
        "lr=0.003_seed=1": "new",
    }
    cli("report", out, "-o", tmp_path / "early.csv")
    assert f"one of them: {out / 'lr=0.003_seed=0'}, " in cli("eval", out, code=2)
    cli(*command)
    cli("train", "--resume", out)
    assert steps == [0, 1, 2, 3] * 4
    config = Run(out / "lr=0.003_seed=1").config()
    assert (config.seed, config.settings.lr) == (1, 0.003)
    assert "another clip" in cli(*command, "--set", "clip=2", code=2)


@pytest.mark.skipif(os.name == "nt", reason="shlex reads a POSIX command")
def test_the_command_to_continue_can_be_pasted(cli, tmp_path, monkeypatch):
    def interrupted_step(state, step, begin_step=TrainState.begin_step):
        signal.raise_signal(signal.SIGINT)
        return begin_step(state, step)

    out = tmp_path / "my runs" / "first"
    with monkeypatch.context() as patch:
        patch.setattr(TrainState, "begin_step", interrupted_step)
        printed = cli("train", "--model", "tree-rnn", *SMALL, "--set", "examples=300", "--out", out)
    command = re.search("To continue: treelens (.*)", printed)[1]
    cli(*shlex.split(command))
    assert Run(out).status().state == "finished"


def test_runs_side_by_side_end_as_they_do_in_turn(cli, pairs, tmp_path):
    command = ["train", "--model", "tree-rnn", "--seed", "0-2", *SMALL, "--data", pairs]
    cli(*command, "--out", tmp_path / "one")
    printed = cli(*command, "--out", tmp_path / "two", "--jobs", 2)
    assert "seed=2: step       4" in printed
    for one, two in zip(runs_in(tmp_path / "one"), runs_in(tmp_path / "two"), strict=True):
        assert one.model_file.read_bytes() == two.model_file.read_bytes()
        assert one.results_file.read_bytes() == two.results_file.read_bytes()
    refusal = cli(*command, "--out", tmp_path / "none", "--jobs", 2, "--label-column", "x", code=2)
    assert "'x'" in refusal and not (tmp_path / "none").exists()
    assert "--jobs must be" in cli(*command, "--jobs", 0, code=2)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_runs_side_by_side_are_saved_however_their_sweep_ends(ending, pairs, tmp_path):
    command = ["train", "--model", "tree-rnn", "--seed", "0-2", *SMALL, "--steps", 10**8]
    process = engine_process(*command, "--data", pairs, "--out", tmp_path / "study", "--jobs", 2)
    runs = [Run(tmp_path / "study" / f"seed={seed}") for seed in range(3)]
    try:
        wait_for(lambda: all(run.state_file.exists() for run in runs[:2]))
    finally:
        process.send_signal(getattr(signal, ending))
    assert (process.wait() == 0) == (ending == "SIGINT")
    wait_for(lambda: [run.status().state for run in runs] == ["stopped", "stopped", "new"])


def test_a_sweep_takes_the_free_cores_unless_a_run_wants_them_all(monkeypatch):
    assert 1 <= cores.free_cores() <= os.cpu_count()
    monkeypatch.setattr(cores, "free_cores", lambda: 8)
    plain = [tiny_config()] * 20
    assert [cores.runs_at_once(plain, None), cores.runs_at_once(plain[:3], None)] == [8, 3]
    assert cores.runs_at_once([tiny_config(threads=3)] * 20, None) == 2
    assert cores.runs_at_once([tiny_config().changed(device="cuda")] * 20, None) == 1


def test_the_queue_trains_runs_side_by_side(pairs, monkeypatch):
    monkeypatch.setenv("TREELENS_JOBS", "2")
    runs = [Run.create(tiny_config(data=pairs, seed=seed, steps=10**8)) for seed in range(3)]
    for run in runs:
        launcher.enqueue(run)
    worker = launcher.wake_worker()
    try:
        wait_for(lambda: [run.status().state for run in runs] == ["running", "running", "queued"])
    finally:
        for run in reversed(runs):
            run.request_stop()
    assert worker.wait() == 0 and not any(run.is_running() for run in runs)


def test_a_widened_sweep_keeps_its_runs(pairs, tmp_path):
    options = dict(data=pairs, steps=1, width=8, seed=[0, 1], out=tmp_path / "study")
    engine.sweep("tree-rnn", **options)
    models = engine.sweep(["tree-rnn", "tree-lstm"], **options)
    assert [m.name for m in models] == ["seed=0", "tree-lstm_seed=0", "seed=1", "tree-lstm_seed=1"]


def test_a_column_s_values_are_grouped_as_written(tmp_path):
    rows = [f"#,a,b,{kind}" for kind in ("Flat", "flat", "3.1", "3.10", "01", "1")]
    (tmp_path / "rows.csv").write_text("\n".join(["label,left,right,kind", *rows]))
    found = engine.load("tree-rnn").evaluate(tmp_path / "rows.csv", by="kind")
    counts = {name: score["n"] for name, score in found["by_kind"].items()}
    assert counts == {"01": 1, "1": 1, "3.1": 1, "3.10": 1, "Flat": 1, "flat": 1}


def test_a_sweep_that_learned_nothing_says_so_wherever_it_is_scored(cli, tmp_path):
    file, out = tmp_path / "scores.tsv", tmp_path / "study"
    rows = [f"{n % 7 / 2}\t( a w{n} )" for n in range(40)]
    file.write_text("\n".join(["label\ttree", *rows]))
    options = "--task trees --seed 0-1 --steps 1 --set lr=0 --set width=8 --set numeric=true"
    summary = cli("train", "--model", "tree-rnn", "--data", file, "--out", out, *options.split())
    compared = cli("report", out)
    for printed in (summary, compared, cli("eval", out / "seed=1")):
        assert printed.count("seed=1 is untrained") == 1
    assert "test sets differ" not in compared  # the seeds share one split
    errors = [run.results(run.config()).squared_error for run in runs_in(out)]
    assert f"{errors[1]:.4g}" in summary
    assert f"{statistics.mean(errors):.4g} ± {statistics.stdev(errors):.3g}" in compared


def test_plain_words_have_no_depth(cli, tmp_path):
    (tmp_path / "rows.tsv").write_text("label\tsentence\n3\tA fine film.\n1\tIt drags on.\n")
    said = cli("eval", "english", "--data", tmp_path / "rows.tsv", "--by", "depth", code=2)
    assert "has no tree" in said


def test_a_sweep_without_a_folder_finds_its_runs_again(pairs):
    options = dict(data=pairs, steps=2, width=8, forget_bias=[0, 1])
    for _ in range(2):
        models = engine.sweep(["tree-rnn", "tree-lstm"], **options)
    names = [model.name.rpartition("_")[0] for model in models]
    assert names == ["tree-rnn", "tree-lstm_forget_bias=0.0", "tree-lstm_forget_bias=1.0"]
    assert len(user_runs()) == 3
    with pytest.raises(ValueError, match=r"engine\.sweep"):
        engine.train("tree-rnn", seed=[0, 1])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--seed 4-0", "from 1 to 500 seeds"),
        ("--seed 0-999999999", "from 1 to 500 seeds"),
        ("--seed one", "whole number"),
        ("--set lr=0,01", "write 0.01"),
        ("--set lr=0.01,fast", "lr"),
        ("--seed 0-99 --set lr=1,2,3 --set clip=1,2", "the limit is 500"),
    ],
)
def test_a_bad_sweep_makes_no_run(words, cause, cli, tmp_path):
    command = "train", "--model", "tree-rnn", "--out", tmp_path / "study"
    assert cause in cli(*command, *words.split(), code=2)
    assert not (tmp_path / "study").exists()


def test_accuracy_by_depth_or_by_a_column_agrees_with_the_predictions(cli, tmp_path):
    rows = [
        ("a and b", "a", "short", 1),
        ("not (a or (b and c))", "not a", "long", 3),
        ("(a and b) or (c and d)", "not not e", "long", 2),
        ("a", "a", "", 0),
    ]
    lines = ["left,right,Kind", *(",".join(row[:3]) for row in rows)]
    (tmp_path / "test.csv").write_text("\n".join(lines))
    command = "eval", "transformer", "--data", tmp_path / "test.csv", "--json"
    verdicts = engine.load("transformer").predict([row[:2] for row in rows])
    for by, column in (("kind", 2), ("depth", 3)):
        found = json.loads(cli(*command, "--by", by, "--predictions", tmp_path / "out.csv"))
        with (tmp_path / "out.csv").open(encoding="utf-8") as file:
            written = list(csv.DictReader(file))
        assert [line[by] for line in written] == [str(row[column]) for row in rows]
        for line, verdict in zip(written, verdicts, strict=True):
            assert (line["truth"], line["prediction"]) == (verdict.truth, verdict.prediction)
            assert float(line["probability"]) == pytest.approx(verdict.confidence, abs=1e-4)
        for name, score in found[f"by_{by}"].items():
            rights = [line["truth"] == line["prediction"] for line in written if line[by] == name]
            assert (score["n"], score["accuracy"]) == (len(rights), statistics.mean(rights))
    assert "'left', 'right', 'Kind'" in cli(*command, "--by", "genre", code=2)
    assert "overwrite" in cli(*command, "--predictions", tmp_path / "test.csv", code=2)


def made_up(seed, sizes, wrong):
    counts = Counter({(size, "#", "#"): 10 - wrong for size in sizes})
    counts.update({(size, "<", "#"): wrong for size in sizes})
    config = tiny_config(task="listops", seed=seed).changed(max_size=12)
    return comparison.TestedRun.of(config, Results(counts, 0.0))


def test_many_sizes_are_binned_on_either_side_of_the_cut_off():
    curves = comparison.curves([made_up(0, range(1, 51), 2), made_up(1, range(1, 51), 4)])
    headings, accuracy, majority, examples = report.printed(curves)
    assert headings[:6] == ["Levels", "1–5", "6–10", "11–12", "13–15†", "16–20†"]
    assert accuracy[:2] == ["tree-rnn (2 seeds)", "70.0 ± 14.1"] and majority[1] == "70.0"
    assert examples[:5] == ["Examples", "50", "50", "20", "30"]
    latex = report.table_bytes(curves, ".tex").decode()
    assert latex.isascii() and "cut-off of 12" in latex
    assert len(re.findall(r"70\.0 \$\\pm\$ 14\.1", latex)) == 11
    assert max(line.count("&") for line in latex.splitlines()) <= 4


def test_a_report_says_when_the_seeds_had_different_tests():
    same = comparison.curves([made_up(0, [1, 2], 2), made_up(1, [1, 2], 2)])
    assert "differ" not in report.remark(same)
    curves = comparison.curves([made_up(0, [1, 2], 2), made_up(1, [1], 4)])
    assert report.printed(curves)[1] == ["tree-rnn (2 seeds)", "70.0 ± 14.1", "80.0*"]
    latex = report.table_bytes(curves, ".tex").decode()
    assert "test sets differ" in latex and "* From only some of the runs" in latex


def test_a_report_needs_no_window(cli, tmp_path, qapp):
    files = [tmp_path / f"report.{suffix}" for suffix in ("csv", "tex", "svg", "pdf", "png")]
    cli("report", "tree-rnn", "lstm", *(word for file in files for word in ("-o", file)))
    with files[0].open(encoding="utf-8") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["model"], last["size"], last["examples"], last["cut_off"]) == (
        "lstm",
        "12",
        "853",
        "6",
    )
    assert "74.6" in files[1].read_text() and ">cut-off<" in files[2].read_text("utf-8")
    assert files[3].read_bytes().startswith(b"%PDF") and files[4].stat().st_size > 20_000
    assert "one task" in cli("report", "lstm", "listops", code=2)
    assert "use .pdf" in cli("report", "lstm", "-o", tmp_path / "report.doc", code=2)


def test_a_sweep_finds_the_folders_of_the_last_release():
    configs = sweep.configure_all(["tree-lstm"], "logic", [0, 1], {})
    assert sweep._folder(configs[0], configs, None).name == "tree-lstm_seed=0_a09a84"
