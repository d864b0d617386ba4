"""A person's encoder has sites, settings and a name, as our own models do."""

import json

import numpy as np
import pandas
import pytest

import engine
import explorer
from engine.inference.gradients import Outcome
from engine.runs.folder import runs_in
from tests.support import ARITHMETIC, ENCODER, ROOT, TINY, close, sets

# It shares a layer, changes a site's output in place, and writes into a new tensor.
STOCK = """
import torch
from torch import nn

class Encoder(nn.Module):
    def __init__(self, vocabulary_size, width, depth=1, scale=1.0, twice=False, act="relu"):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        layer = nn.TransformerEncoderLayer(width, 2, 8, 0.0, act, batch_first=True)
        self.stack = nn.TransformerEncoder(layer, depth)
        self.turns = 1 + twice
        self.register_buffer("places", scale * torch.randn(99, width))

    def sites(self):
        return [self.embedding, *self.turns * list(self.stack.layers)]

    def forward(self, ids, padding_mask):
        x = self.embedding(ids)
        x += self.places[: ids.shape[1]]
        for _ in range(self.turns):
            x = self.stack(x, src_key_padding_mask=padding_mask)
        first = torch.zeros(len(x), x.shape[2])
        first[:] = x[:, 0]
        return first
"""


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    (file := tmp_path_factory.mktemp("code") / "stock.py").write_text(STOCK)
    return file


@pytest.fixture(scope="module", params=["example", "stock"])
def model(request, stock, tmp_path_factory):
    own = dict(code=[ENCODER, ARITHMETIC])
    if request.param == "stock":
        own = dict(code=[stock, ARITHMETIC], twice=True)
    return engine.train("own", steps=5, out=tmp_path_factory.mktemp("run"), **own, **TINY)


def test_a_whole_layer_of_another_input_brings_its_answer(model):
    donor = model.trace("3 * 4")
    states = donor.sides[0].states
    close(states[0], model.network.encoder.own.weights["embedding.weight"].data[donor.sides[0].ids])
    assert model.trace("1 + 2").verdict.probabilities != donor.verdict.probabilities
    for layer, rows in enumerate(states):
        edits = [engine.Patch(0, layer, place, row) for place, row in enumerate(rows)]
        patched = model.predict(["1 + 2", "1 + 2 * 3", "0 - 7"], edits=edits)  # with padding
        for verdict in patched[::2]:
            assert verdict.probabilities == pytest.approx(donor.verdict.probabilities, abs=1e-5)


def test_its_gradients_are_true(model):
    side = model.trace("(3 + 4) * 2").sides[0]
    assert side.gradients.shape == side.states.shape and side.gradients[:-1].all()
    for layer in range(len(side.states)):
        assert side.backward.check(layer, 0).outcome == Outcome.AGREE

    def loss(step):
        patch = engine.Patch(0, 1, 0, side.states[1, 0] + step * np.eye(12)[3])
        verdict = model.trace("(3 + 4) * 2", edits=[patch]).verdict
        return -np.log(verdict.probabilities[verdict.truth])

    assert side.gradients[1, 0, 3] == pytest.approx((loss(0.01) - loss(-0.01)) / 0.02, rel=0.05)


def test_it_has_the_views_of_our_own_models(model, qapp):
    trace = model.trace("(3 + 4) * 2")
    assert explorer.figure(trace, "gradients").table()[1:]
    assert len(explorer.figure(trace, "why").table()) > len(trace.sides[0].states)
    if "attention" in model.offers:
        assert explorer.figure(trace, "attention").table()[1:]
    nodes, _ = model.vectors(["(3 + 4) * 2", "1 + 2 + 3 + 4 + 5"], nodes=True)
    close(nodes.vectors, trace.sides[0].states[-1], 1e-5)


def test_two_encoders_stand_in_one_study_and_a_sweep_varies_their_arguments(stock, cli, tmp_path):
    code = [word for file in (ARITHMETIC, ENCODER, stock) for word in ("--code", file)]
    command = "train", *code, "--steps", 1, *sets(depth="1,2", layers=1), "--out", tmp_path / "s"
    assert "Best of 2 for stock" in cli(*command, "--model", "own")
    names = [run.name for run in runs_in(tmp_path / "s")]
    assert names == ["mini-transformer", "stock_depth=1", "stock_depth=2"]
    cli(*command, "--model", "stock,mini-transformer")  # which are the same runs
    assert len(runs_in(tmp_path / "s")) == 3

    tidy = tmp_path / "tidy.csv"
    found = json.loads(cli("report", tmp_path / "s", "--by", "depth", "--tidy", tidy, "--json"))
    assert list(pandas.read_csv(tidy))[:4] == ["model", "seed", "set_depth", "depth"]
    deep = engine.load(tmp_path / "s" / "stock_depth=2", code=[ENCODER, stock, ARITHMETIC])
    assert len(deep.trace("1 + 2").sides[0].states) == 3
    stored = sum(weights.size for weights in deep.network.state_dict().values())
    assert found["models"][2]["parameters"] == stored - 99 * 12  # a buffer is no parameter
    with pytest.raises(ValueError, match=r"takes its Encoder from stock\.py"):
        engine.load(deep.run.path, code=[ENCODER, ARITHMETIC])


@pytest.mark.parametrize(
    ("old", "new", "words", "cause"),
    [
        ("", "", "--set depth=deep", "depth must be a number"),
        ("", "", "--set twice=2", "twice must be one of false, true"),
        ("", "", "--set act=relu,none", "stock.py, line 9"),
        ("", "", "--set dept=2", "depth, scale, twice, act"),
        ("", "", "--model stok", "choose from stock, worlds"),
        ("return [self.embedding, *", "return [3, *", "", "a list of its modules"),
        ("*self.turns * list", "*list", "--set twice=true", "once for each call"),
        ("*self.turns", "self.stack.layers[0].linear1, *self.turns", "", "[1] must be"),
        ("def sites", "name = 'mini transformer'\n    def sites", "ENCODER", "another `name`"),
    ],
)
def test_a_fault_is_named_before_any_run_is_made(old, new, words, cause, cli, tmp_path):
    (file := tmp_path / "stock.py").write_text(STOCK.replace(old, new))
    more = ["--code", ENCODER] if words == "ENCODER" else words.split()
    command = "train", "--model", "own", "--code", file, "--out", tmp_path / "run"
    assert cause in cli(*command, *sets(), *more, code=2)
    assert not (tmp_path / "run").exists()


def test_a_lone_encoder_keeps_its_name_and_a_clash_of_names_is_told(cli, tmp_path):
    text = ENCODER.read_text().replace(
        "vocabulary_size, width", "vocabulary_size, width, seed=7", 1
    )
    (tmp_path / "mine.py").write_text(text)
    code = "--code", ARITHMETIC, "--code", tmp_path / "mine.py"
    command = "train", *code, "--steps", 1, "--seed", "0-1", *sets(), "--out", tmp_path / "s"
    cli(*command, "--model", "own")
    assert "argument seed stays 7" in runs_in(tmp_path / "s")[0].events_file.read_text()
    cli(*command, "--model", "mini-transformer")
    (model,) = json.loads(cli("report", tmp_path / "s", "--json"))["models"]
    assert (model["name"], model["seeds"]) == ("mini-transformer", [0, 1])


def test_a_stored_run_with_a_named_encoder_and_a_depth_opens_whole(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored")
    model = engine.load("run-format-3-encoder", code="bag.py")
    config = model.config
    assert (config.encoder, config.encoder_settings, config.max_depth) == ("bag", {"scale": 2}, 2)
    (stored,) = json.loads(cli("report", "run-format-3-encoder", "--json"))["models"]
    again = model.evaluate(by="depth")["by_depth"]
    assert {depth: (each["n"], each["accuracy"]) for depth, each in again.items()} == {
        depth: (each["n"], each["accuracy"]) for depth, each in stored["groups"].items()
    }
