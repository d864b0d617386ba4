"""Treelens from Python: loading, verdicts, traces and training."""

import inspect
import json
import re
import subprocess
import sys
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine import autograd
from engine.runs.sweep import configure_all
from engine.tasks.logic import TASK as LOGIC
from tests.support import CASES, CELL, ROOT, bundled, close

PAIR = "not (a and b)", "not a or not b"
LOGIC_MODELS = "worlds", "tree-rnn", "tree-lstm", "tree-gated", "lstm", "transformer"
SMALL = dict(examples=400, width=12, batch_size=16, validation_size=30)


def test_importing_loads_nothing_heavy():
    code = "import engine, explorer, sys; print({'numpy', 'torch', 'PySide6'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert set(engine.__all__) <= set(dir(engine))


@pytest.mark.parametrize("name", LOGIC_MODELS)
def test_a_batch_gives_what_the_command_gives_for_each(name, cli):
    too_many_variables = "a & b & c & d & e & f & g", "a"
    pairs = [PAIR, ("rain -> wet", "wet"), too_many_variables, ("( not ( not a ) )", "a"), PAIR]
    for pair, verdict in zip(pairs, engine.load(name).predict(pairs), strict=True):
        printed = json.loads(cli("predict", *pair, "--model", name, "--json"))
        assert [verdict.prediction, verdict.truth] == [printed["prediction"], printed["truth"]]
        assert list(verdict.notes) == printed["notes"]
        assert verdict.probabilities == pytest.approx(printed["probabilities"], abs=1e-5)


@given(st.integers(0, 10**6), st.integers(0, 9), st.integers(1, 6))
def test_a_pair_read_quickly_is_the_same_pair(seed, size, variables):
    example = next(LOGIC.generator.generate(size, size, Random(seed), variables))
    texts = [" ".join(side) for side in example.sides]
    for pair in (texts, [f"( {texts[0]} ( and ( not {texts[0]} ) ) )", texts[1]]):
        quick, full = LOGIC.read_quickly(*pair), LOGIC.read(*pair)
        assert not quick.trees
        for field in ("sides", "truth", "size", "notes", "variables", "texts"):
            assert getattr(quick, field) == getattr(full, field)


def test_inputs_come_in_any_usual_container():
    model, pairs = bundled("tree-rnn"), [("a and b", "a"), ("a", "b")]
    for inputs in (pairs, iter(pairs), np.array(pairs), pd.DataFrame(pairs, columns=["x", "y"])):
        assert [verdict.prediction for verdict in model.predict(inputs)] == ["<", "#"]
    assert model.predict([]) == []
    assert list(pd.DataFrame(model.predict(pairs))["truth"]) == ["<", "#"]
    for inputs in ("[MAX 2 9 ]", ["[MAX 2 9 ]"], [("[MAX 2 9 ]",)]):
        assert [verdict.prediction for verdict in bundled("listops").predict(inputs)] == ["9"]


def test_prompts_of_different_lengths_share_a_batch():
    model, prompts = bundled("shakespeare"), ["KING RICHAR", "To be, or not to b", "("]
    for prompt, verdict in zip(prompts, model.predict(prompts), strict=True):
        alone = model.trace(prompt).verdict
        assert verdict.probabilities == pytest.approx(alone.probabilities, abs=1e-5)


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda m: m.predict([PAIR, ("a and", "b")]), "item 1: A, character 6"),
        (lambda m: m.predict([PAIR, ("a", None)]), "item 1: an input is a string, not NoneType"),
        (lambda m: m.predict([PAIR, ("a", "b", "c")]), "item 1: logic takes 2"),
        (lambda m: m.predict(PAIR), "item 0: transformer takes a list of pairs"),
        (lambda m: m.predict({"a": "b"}), "a list of inputs, not dict"),
        (lambda m: m.trace("a"), "takes 2"),
        (lambda m: m.trace("a&b&c&d&e&f&g", "a"), "six variables"),
        (lambda m: m.trace(" & ".join("a" * 400), "a"), "at most 1,024 tokens, not 1,597"),
        (lambda m: m.trace(*PAIR).continuation(), "cannot continue"),
        (lambda m: bundled("shakespeare").trace("To").continuation(5.5), "whole number"),
        (lambda m: engine.train(model="lstm", set=[1]), "KEY=VALUE"),
        (lambda m: m.evaluate("missing.tsv"), "no such file"),
        (lambda m: m.evaluate([PAIR]), "not list"),
        (lambda m: m.evaluate(by=["depth", 2]), "by is one name"),
        (lambda m: m.evaluate("pairs.tsv", label_column=0), "a number from 1, not 0"),
        (lambda m: engine.rank_heads("feedback"), "takes a model"),
        (lambda m: engine.relation_heads("english", "dev.conllu"), "takes a model"),
        (lambda m: engine.by_word(m.trace(*PAIR)), "`sides`, not Trace"),
        (lambda m: engine.load("transfomer"), "neither a run folder nor a bundled model"),
        (lambda m: engine.load("lstm", checkpoint=3), "no checkpoint 3"),
        (lambda m: engine.train(model="lstm", colour=3), "unknown setting 'colour'"),
        (lambda m: engine.train(model="lstm", seed=1.5), "seed must be a whole number"),
        (lambda m: engine.train(model="lstm", lr=float("nan")), "lr must be a number"),
    ],
)
def test_bad_input_is_a_value_error_that_names_its_cause(act, cause):
    with pytest.raises(ValueError, match=cause):
        act(bundled("transformer"))


def test_every_option_that_a_message_names_is_an_argument():
    source = "\n".join(file.read_text("utf-8") for file in (ROOT / "engine").rglob("*.py"))
    named = set(re.findall(r"""\boption\(["'](\w+)""", source))
    functions = engine.load, engine.train, engine.Model.evaluate, engine.explain
    assert (
        {"data", "slots"} < named <= {p for f in functions for p in inspect.signature(f).parameters}
    )


@pytest.mark.parametrize("name", LOGIC_MODELS)
def test_a_trace_holds_the_states_that_gave_its_verdict(name):
    model = bundled(name)
    trace = model.trace(*PAIR)
    side, encoder = trace.sides[0], model.network.encoder
    written = "( not ( a ( and b ) ) )"
    assert side.tree == written
    assert list(side.tokens) == [t for t in written.split() if t != "(" or name == "lstm"]
    typed = [PAIR[0][start:stop] for start, stop in side.spans]
    assert [typed[side.tokens.index(word)] for word in ("not", "a", "b")] == ["not", "a", "b"]
    assert typed[-1] == PAIR[0]
    assert side.states.shape == (9 if name == "transformer" else 1, len(side), encoder.width)
    assert (side.attention is None) == (name != "transformer")
    assert bool(side.gates) == ("gates" in model.offers)

    final_norm = getattr(encoder, "norm", lambda vector: vector)
    roots = [final_norm(autograd.tensor(each.states[-1, -1:])) for each in trace.sides]
    probabilities = model.network.head(*roots).softmax(-1)[0]
    close(probabilities, [trace.verdict.probabilities[label] for label in model.labels], 1e-5)
    assert name in repr(model) and name in repr(trace) and "position" in repr(side)


def test_the_lstm_gates_are_those_that_made_its_states():
    side = bundled("lstm").trace(*PAIR).sides[0]
    h, c = np.split(side.states[0], 2, -1)
    close(h, side.gates["output"] * np.tanh(c), 1e-5)
    written = c[1:] - side.gates["forget"][1:] * c[:-1]  # the input gate times a tanh
    assert (np.abs(written) <= side.gates["input"][1:] + 1e-5).all()
    assert side.steps == ("read",) * len(side)


def test_a_text_trace_has_characters_and_no_tree():
    side = bundled("shakespeare").trace("To (be").sides[0]
    assert ("".join(side.tokens), side.tree, side.spans[3].tolist()) == ("To (be", None, [3, 4])
    assert not np.triu(side.attention, 1).any()
    assert (side.mask == ~np.tri(6, dtype=bool)).all()
    close(side.attention.sum(-1), np.ones(side.attention.shape[:3]), 1e-5)


def test_evaluate_is_what_the_command_prints(cli):
    file = CASES / "files" / "clean.tsv"
    printed = json.loads(cli("eval", "tree-gated", "--data", file, "--json"))
    model = engine.load("tree-gated")
    assert model.evaluate(str(file), label_column=1) == printed
    assert model.evaluate(file, backend="torch")["confusion"] == printed["confusion"]
    assert model.trace(*PAIR).sides[0].states.any()  # it is still on numpy


def test_training_from_python_is_the_command(cli, tmp_path):
    model = engine.train(model="tree-rnn", steps=6, seed=2, out=tmp_path / "python", **SMALL)
    cli(*model.config.command.split()[1:], "--out", tmp_path / "command")
    twin = engine.load(tmp_path / "command")
    for key, weights in model.network.state_dict().items():
        assert (weights == twin.network.state_dict()[key]).all()
    assert "untrained" in engine.load(model.run.path, checkpoint=0).predict([PAIR])[0].notes[0]
    assert engine.train(resume=model.run.path).step == model.step


def test_an_own_cell_is_named_again_to_load_it(tmp_path):
    model = engine.train("tree-rnn", steps=2, code=CELL, out=tmp_path / "run", set=SMALL)
    with pytest.raises(ValueError, match="code=FILE"):
        engine.load(model.run.path)
    assert list(engine.load(model.run.path, code=CELL).trace(*PAIR).sides[0].gates) == ["new"]


def test_a_diverged_run_is_an_error():
    with pytest.raises(RuntimeError, match="stopped being finite"):
        engine.train("tree-gated", steps=20, lr=1e30, **SMALL)


@pytest.mark.parametrize(
    ("models", "task", "key", "value", "what"),
    [
        ("tree-rnn", "logic", "slots", 4, "tree-rnn"),
        ("lstm,feedback", "logic", "dropout", 0.5, "lstm or feedback"),
        ("lstm", "listops", "wide", 1, "the listops task"),
    ],
)
def test_a_setting_that_applies_to_no_model_is_refused(models, task, key, value, what, cli, home):
    cause = f"the setting {key} does not apply to {what}"
    options = "--model", models, "--task", task, "--set", f"{key}={value}"
    assert cli("train", *options, code=2) == f"treelens: {cause}\n"
    with pytest.raises(ValueError, match=cause):
        engine.sweep(models, task=task, **{key: value})
    assert not home.exists()


def test_a_setting_multiplies_only_the_runs_that_it_applies_to():
    changes = {"slots": "4,8", "composer": "gated,worlds"}
    configs = configure_all(["lstm", "learned-stack"], "logic", [0], changes)
    found = [(c.preset, c.settings.as_dict().get("composer")) for c in configs]
    assert Counter(found) == {
        ("lstm", None): 1,
        ("learned-stack", "gated"): 1,  # which has no slots
        ("learned-stack", "worlds"): 2,
    }


def test_a_fault_of_ours_is_not_called_a_damaged_file(monkeypatch):
    def broken(*_):
        raise KeyError("ours")

    monkeypatch.setattr("engine.models.lstm.with_head", broken)
    with pytest.raises(KeyError, match="ours"):
        engine.load("lstm")
