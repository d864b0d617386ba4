"""The Train tab says how long its runs will take."""

import itertools

import pytest

from engine.runs.request import configure
from engine.runs.sweep import configure_all
from engine.training import timing
from explorer.experiments.estimate import describe
from tests.support import TINY


def estimate(monkeypatch, **changes):
    """By a clock on which all that is timed takes one second."""
    monkeypatch.setattr(timing.time, "perf_counter", itertools.count().__next__)
    return timing.seconds_of_one_start(configure("lstm", changes=TINY | changes, max_size=3))


def test_a_trial_is_scaled_up_to_the_run(monkeypatch):
    preparing, validating = 1, 26
    assert estimate(monkeypatch, steps=1000) == preparing + 1000 + validating
    large = estimate(monkeypatch, steps=1000, batch_size=256 * 400, extra_pairs=0)
    assert large == preparing + 400 * 1000 + validating


def test_a_sweep_is_timed_by_all_its_kinds_of_run(monkeypatch):
    monkeypatch.setenv("TREELENS_JOBS", "4")
    configs = configure_all(["lstm"], "logic", [0, 1, 2], {"steps": "10,50", "starts": "1"}, None)
    assert describe(configs, lambda each: each.settings.steps) == (
        "About 60 s of training, then a test."  # two turns, of 30 s on average
    )


@pytest.mark.parametrize(
    ("settings", "most_bytes", "said"),
    [
        ("steps=1000000000 starts=2", 1.5e9, "hours of training (up to"),
        ("steps=5", 5e6, "Too large to time"),
    ],
)
def test_the_form_is_timed_once_it_is_left_alone(window, monkeypatch, settings, most_bytes, said):
    monkeypatch.setattr("explorer.experiments.estimate._MOST_BYTES", most_bytes)
    window.go("Train")
    tab = window.tab
    for name, box in tab.form.presets.items():
        box.setChecked(name == "lstm")
    steps, _, others = settings.removeprefix("steps=").partition(" ")
    window.fill(tab.form.steps, steps)
    window.set_settings(f"examples=200 {others}")
    tab.estimate._pause.start(0)
    window.until(lambda: "Timing" not in tab.estimate.label.text())
    assert said in tab.estimate.label.text()
    window.fill(tab.form.seeds, "x")
    assert tab.estimate.label.text() == ""
