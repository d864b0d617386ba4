"""What ordinary PyTorch code does, in a person's own encoder or cell."""

import numpy as np
import pytest
import torch

import engine
from engine import nn
from engine.models.encoder import Capability
from engine.user.encoder import UserEncoder
from engine.user.torch_module import TorchModule
from tests.support import close

SMALL = dict(width=8, head_width=8, examples=100, batch_size=8, validation_size=20, steps=3)
ENCODER = """
import torch

class Encoder(torch.nn.Module):
    def __init__(self, vocabulary_size, width):
        super().__init__()
        self.embedding = torch.nn.Embedding(vocabulary_size, width)
        self.attend = torch.nn.MultiheadAttention(width, 2, batch_first=True)
        self.out = torch.nn.Linear(width, width)
        self.table = None
        {init}

    def forward(self, ids, padding_mask):
        x, time = self.embedding(ids), ids.shape[1]
        {before}
        with torch.autocast("cpu", torch.bfloat16, enabled={autocast}):
            x, heads = self.attend(x, x, x, padding_mask, average_attn_weights=False)
            x = self.out(x)
        return dict(vector=x[:, 0], states=x, attention={attention})
"""
CELL = """
import torch

class Cell(torch.nn.Linear):
    def __init__(self, hidden_size, dropout):
        super().__init__(2 * hidden_size, hidden_size)

    @torch.autocast("cpu", torch.bfloat16)
    def forward(self, left, right):
        return super().forward(torch.cat([left, right], -1)).tanh()
"""


def source(init="", before="", autocast=False, attention="[heads]"):
    return ENCODER.format(init=init, before=before, autocast=autocast, attention=attention)


def build(text):
    names = {}
    exec(text, names)
    with nn.seeded(0):
        return UserEncoder(names["Encoder"], 10, 8)


def train(text, folder, preset="own"):
    (folder / "own.py").write_text(text)
    return engine.train(preset, code=folder / "own.py", out=folder / "run", **SMALL)


@pytest.mark.parametrize(("preset", "text"), [("own", source(autocast=True)), ("tree-rnn", CELL)])
def test_autocast_trains_and_is_shown(preset, text, tmp_path):
    model = train(text, tmp_path, preset)
    start = engine.load(model.run.path, code=tmp_path / "own.py", checkpoint=0)
    end = engine.load(model.run.path, code=tmp_path / "own.py", checkpoint=3)
    before, after = (each.trace("not a", "a").sides[0].states for each in (start, end))
    assert after.dtype == np.float32 and np.isfinite(after).all() and (after != before).any()
    assert not model.network.encoder.faults


@pytest.mark.parametrize("init", ["", "del self.table; self.register_buffer('table', None)"])
def test_a_table_is_cached_on_the_device_that_is_used(init):
    """The device "meta" stands in for a GPU."""
    cache = "self.table = torch.ones(99, 8, device=x.device) if self.table is None else self.table"
    encoder = build(source(init, f"{cache}; x = x + self.table[:time]"))
    assert encoder.to("torch", "meta")(np.ones((2, 5), int)).is_meta


def test_a_transient_buffer_may_grow_or_be_of_any_type():
    init = "self.register_buffer('ramp', torch.zeros(0), persistent=False); self.known = 0; "
    init += "self.register_buffer('turn', torch.tensor([1j]), persistent=False)"
    before = "if time > self.known: self.ramp, self.known = torch.arange(time) / 9, time\n"
    before += "        x = x * self.turn.imag + self.ramp[:time, None]"
    growing = build(source(init, before))
    plain = build(source(before="x = x + torch.arange(time)[:, None] / 9"))
    for time in (3, 12, 10, 20):
        close(growing(np.ones((2, time), int)), plain(np.ones((2, time), int)), 1e-6)


@pytest.mark.parametrize("dtype", ["torch.bfloat16", "torch.complex64"])
def test_what_cannot_be_stored_is_refused_before_training(dtype, tmp_path):
    with pytest.raises(ValueError, match=f"cannot store odd, which is {dtype}"):
        train(source(f"self.register_buffer('odd', torch.ones(2, dtype={dtype}))"), tmp_path)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("attention", "layers"),
    [
        ("[heads]", 1),
        ("torch.stack([heads] * 3, 1)", 3),
        ("heads", 0),
        ("[heads.mean(1)] * 2", 0),
        ("torch.stack([heads.mean(1)] * 2, 1)", 0),
        ("heads.mean(1)", 0),
    ],
)
def test_attention_is_shown_only_if_it_has_axes_for_layers_and_heads(attention, layers):
    encoder = build(source(attention=attention))
    assert (Capability.ATTENTION in encoder.offers) == bool(layers) != bool(encoder.faults)
    if layers:
        assert (encoder.attention_layers, encoder.heads) == (layers, 2)


def test_building_a_module_leaves_every_generator_alone(monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    monkeypatch.setattr(torch.mps, "manual_seed", seeded.append)
    state = torch.get_rng_state()
    weights = []
    for seed in (0, 0, 1):
        with nn.seeded(seed):
            weights.append(TorchModule(lambda: torch.nn.Linear(2, 2), "").weights["bias"].tolist())
    assert weights[0] == weights[1] != weights[2]
    assert not seeded and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "mask", ["above.bool()", "above.byte()", "above.short()", "(1 - above).log()"]
)
def test_a_run_with_a_mask_for_a_buffer_loads(mask, tmp_path):
    init = f"above = torch.ones(99, 99).triu(1); self.register_buffer('mask', {mask})"
    model = train(source(init, "x = x * (self.mask[:time, :1] == 0)"), tmp_path)
    assert np.count_nonzero(model.network.state_dict()["encoder.own.weights.mask"]) == 99 * 49
    assert model.run.status().state == "finished"


def test_unclear_attention_stops_a_new_run_but_not_a_stored_one(tmp_path):
    with pytest.raises(ValueError, match=r"\[attention\]"):
        train(source(attention="heads"), tmp_path)
    assert not (tmp_path / "run").exists()
    model = train(source(), tmp_path)
    (tmp_path / "own.py").write_text(source(attention="heads"))
    trace = engine.load(model.run.path, code=tmp_path / "own.py").trace("a", "b")
    assert trace.sides[0].attention is None
    assert trace.verdict.probabilities == model.trace("a", "b").verdict.probabilities


def test_the_device_s_cache_is_trimmed_in_training_and_in_testing(tmp_path, monkeypatch):
    shapes = []
    monkeypatch.setattr("engine.backends.on_torch.trim_cache", lambda x: shapes.append(x.ndim))
    train(source(), tmp_path)
    assert shapes.count(0) == SMALL["steps"] and 2 in shapes  # losses, and logits


def test_a_table_is_known_by_its_layer_and_only_a_bare_one_by_its_name():
    def make():
        module = torch.nn.Module()
        module.tok = torch.nn.Embedding(5, 2)
        module.embedding_mixer = torch.nn.Linear(2, 3)
        module.positions = torch.nn.Parameter(torch.zeros(7, 2))
        return module

    assert sorted(t.shape for t in TorchModule(make, "Encoder").lookup_tables()) == [(5, 2), (7, 2)]
