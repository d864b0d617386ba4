"""The second process gives the verdicts that the window's own thread would."""

import sys
from contextlib import closing

import pytest

import engine
from engine.inference.verdict import ask
from engine.runs.folder import bundled_runs
from explorer.state.models import bundled_model
from explorer.state.second_core import SecondCore
from tests.support import ROOT


@pytest.fixture
def second_core(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    (tmp_path / "pickle.py").write_text("raise SystemExit('a stranger was executed')")
    with closing(SecondCore()) as core:
        yield core


def test_it_answers_for_every_bundled_model_and_leaves_the_rest(second_core):
    models = [bundled_model(source) for source in bundled_runs()]
    questions = {model: model.reader.read(*model.task.samples[0].texts) for model in models}
    verdicts = second_core.ask(questions)
    assert verdicts == {model: ask(model, question) for model, question in questions.items()}

    own, worlds = engine.load(ROOT / "tests" / "stored" / "run-format-1"), engine.load("worlds")
    left = {own: own.reader.read("a", "b"), worlds: worlds.reader.read("~" * 200 + "a", "b")}
    assert second_core.ask(left) == {}


def test_the_window_has_the_right_verdicts_with_edits_and_after_it_is_killed(window, second_core):
    document = window.document
    document.second_core = second_core
    transformer = next(model for model in document.models if model.name == "transformer")
    document.switch(transformer, engine.Ablate(layer=0, part="attention"))
    for text in ("a and not c", "b or c"):
        document.type_text(0, text)
        window.settle()
        assert document.question.texts[0] == text
        assert document.verdicts == {
            model: ask(model, document.question, document.edits_of(model))
            for model in document.models
        }
        second_core.process.kill()
