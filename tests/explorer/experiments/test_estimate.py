"""The Train tab says how long its runs will take."""

import itertools

import pytest

from engine.runs.request import configure
from engine.training import timing
from tests.support import TINY


def estimate(monkeypatch, **changes):
    """By a clock on which all that is timed takes one second."""
    monkeypatch.setattr(timing.time, "perf_counter", itertools.count().__next__)
    return timing.seconds_of_one_start(configure("lstm", changes=TINY | changes, max_size=3))


def test_a_trial_is_scaled_up_to_the_run(monkeypatch):
    preparing, validating = 1, 20
    assert estimate(monkeypatch, steps=1000) == preparing + 1000 + validating
    large = estimate(monkeypatch, steps=1000, batch_size=256 * 400, extra_pairs=0)
    assert large == preparing + 400 * 1000 + validating


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("steps=1000000000 starts=2", "hours of training, or up to"),
        ("width=4096", "Could not be timed: the settings describe a larger model"),
    ],
)
def test_the_form_is_timed_once_it_is_left_alone(window, settings, said):
    window.go("Train")
    tab = window.tab
    for name, box in tab.form.presets.items():
        box.setChecked(name == "lstm")
    window.fill(tab.form.settings, f"examples=200 {settings}")
    tab.estimate._pause.start(0)
    window.until(lambda: "Timing" not in tab.estimate.label.text())
    assert said in tab.estimate.label.text()
    window.fill(tab.form.seeds, "x")
    assert tab.estimate.label.text() == ""
