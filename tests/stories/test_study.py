"""A study that goes on while the window is closed."""

import csv

import numpy as np

from engine.runs.results import Results
from tests.support import close


def test_a_study(window, tmp_path):
    window.go("Train").form.split.setCurrentText("C")
    runs = window.queue("tree-rnn", "tree-lstm", seeds="0-2", steps=10)
    assert [run.config().split for run in runs] == ["C"] * 6
    window.close("Leave them running")

    window.open()
    tab = window.go("Results")
    window.wait_for_state(runs, "finished")
    for run in runs:
        window.click_row(tab.table_of_runs, run.name, extend=run != runs[0])
    for command in ("Picture as SVG", "Numbers as CSV", "Table as LaTeX"):
        window.menu(command)
        window.reply(tmp_path / "curve")

    rows = csv.DictReader((tmp_path / "curve.csv").read_text("utf-8-sig").splitlines())
    row = next(r for r in rows if (r["model"], r["size"]) == ("tree-rnn (3 seeds)", "9"))
    own = [Results.load(r.results_file).score(9, 9).accuracy for r in runs if "rnn" in r.name]
    close([float(row["accuracy"]), float(row["spread"])], [np.mean(own), np.std(own, ddof=1)])
    assert (
        rf"{100 * np.mean(own):.1f} $\pm$ {100 * np.std(own, ddof=1):.1f}"
        in (tmp_path / "curve.tex").read_text()
    )
    svg = (tmp_path / "curve.svg").read_text("utf-8")
    assert "tree-lstm (3 seeds)" in svg and svg.count('fill-opacity="0.215') >= 2  # the bands
