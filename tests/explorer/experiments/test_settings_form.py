"""The Train tab's form of settings."""

from engine.runs.code import Code
from engine.runs.open_settings import open_settings

ENCODER = """
import torch
class Encoder(torch.nn.Module):
    def __init__(self, vocabulary_size, width, depth=2, gated=True): ...
    def forward(self, ids, lengths): ...
"""


def tick(form, *names):
    for name, box in form.presets.items():
        box.setChecked(name in names)


def commands(tab):
    return [line.removeprefix("treelens train ") for line in tab.command.toPlainText().split("\n")]


def test_a_setting_shows_its_default_and_its_error_and_is_never_lost(window):
    tab = window.go("Train")
    form, fields = tab.form, tab.form.settings.fields
    tick(form, "tree-lstm")
    window.press("Settings")
    (config,) = form.configs()
    assert fields["lr"].control.placeholderText() == f"default: {config.settings.lr}"
    assert fields["lr"].isVisible() and not fields["forget_bias"].isVisible()
    window.press("Show all")
    window.fill(fields["forget_bias"].control, "0, 99")
    assert fields["forget_bias"].note.text().endswith("from -20 to 20, not '99'")
    assert not tab.start.isEnabled()
    window.fill(fields["forget_bias"].control, "1, 2")
    swept = [f"--model tree-lstm --set forget_bias={value}" for value in (1.0, 2.0)]
    assert commands(tab) == swept and not fields["forget_bias"].note.isVisible()

    tick(form, "tree-rnn")
    assert commands(tab) == ["--model tree-rnn"]
    assert fields["forget_bias"].note.text().startswith("Kept, but not used")
    tick(form, "tree-lstm")
    window.press("Back to defaults")
    assert commands(tab) == ["--model tree-lstm"]
    window.press("Undo")
    assert commands(tab) == swept

    window.set_settings("optimiser=adamw,muon")
    assert [each.settings.optimiser for each in form.configs()] == ["adamw", "muon"]


def test_deep_trees_and_rows_can_be_held_out(window, tmp_path):
    form = window.go("Train").form
    window.fill(form.max_depth, "3")
    (tmp_path / "pairs.tsv").write_text("=\ta\ta\n")
    window.fill(form.data, str(tmp_path / "pairs.tsv"))
    window.fill(form.hold_out, "genre=free verse")
    (config,) = form.configs()
    assert (config.max_depth, config.hold_out) == (3, "genre=free verse")


def test_an_error_stands_under_its_own_field(window, tmp_path):
    form = window.go("Train").form
    form.data.setText(str(tmp_path / "pairs.tsv"))
    said = {form.seeds: "a seed is", form.steps: "steps", form.hold_out: "column=value"}
    for entry, words in (said | {form.max_size: "Larger", form.max_depth: "Deeper"}).items():
        entry.setText("x")
        (note,) = (note for note in form.problems.values() if not note.isHidden())
        assert note is form.problems[entry] and words in note.text()
        entry.clear()


def test_which_settings_are_open(tmp_path):
    (tmp_path / "mine.py").write_text(ENCODER)
    code = Code.open([tmp_path / "mine.py"])
    found = open_settings(["own"], "logic", {}, None, code)
    assert found["depth"].defaults == {"own": 2} and found["gated"].choices == ("false", "true")
    assert found["depth"].problem("2, deep") == "depth must be a number, not 'deep'"
    assert not {"good_enough", "forget_bias", "numeric"} & found.keys()
    assert "good_enough" in open_settings(["own"], "logic", {"starts": "1,3"}, None, code)


def test_turning_the_form_s_page_keeps_the_focus_in_the_form(window):
    form = window.go("Train").form
    form.steps.setFocus()
    form.page.buttons[-1].click()
    assert window.window.focusWidget() is form.page.buttons[-1]
